//! A contract's life outside loads: drafting, accepting drift, review and exchange.

use std::sync::Arc;

use driftline_contract::draft::{self, Table};
use driftline_contract::{Amendment, Contract, Difference, Purpose, exchange};
use driftline_core::names::normalize;
use driftline_core::sections::SectionRule;
use driftline_core::{Drift, DriftKind, Error, Result, Verdict};

use crate::feed::chronology::dates_in;
use crate::feed::{Conformed, Content, Feed, File, Intake, read_text};
use crate::{Engine, OnBadFile, SourceOptions};

/// Each edit can uncover more drift, as a rename does a wider type.
const MOST_PASSES: usize = 20;

/// The text of a contract that has been written, changed or converted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ContractText {
    /// The whole of it.
    pub text: String,
    /// What it was before, if it is a change.
    pub before: Option<String>,
    /// Each change, in words.
    pub changes: Vec<String>,
    /// What a person should look at, such as what could not be carried over.
    pub warnings: Vec<String>,
}

/// The last part of a path that is no glob, without its extensions.
pub fn stem(source: &str) -> &str {
    let mut names = source.rsplit('/').filter_map(|part| part.split('.').next());
    names.find(|name| name.contains(char::is_alphanumeric) && !name.contains(['*', '?', '[', '{'])).unwrap_or("data")
}

impl Engine {
    /// Writes a contract under which the source loads. Each guess has a comment.
    pub async fn draft_contract(&self, source: &str, options: &SourceOptions) -> Result<ContractText> {
        self.monitor
            .unless_cancelled(async {
                let (feed, mut warnings) = (Feed::under(None, self, options).await?, Vec::new());
                let files = feed.list(source, None, &mut warnings).await?;
                let dates = dates_in(&files.iter().map(|file| file.shown.as_str()).collect::<Vec<_>>());
                let mut dated: Vec<_> = dates.into_iter().zip(files).collect();
                dated.sort_by_key(|(date, _)| *date);
                let files: Vec<File> = dated.into_iter().map(|(_, file)| file).collect();

                let mut intake = Intake::new(&feed, Purpose::Query, &[]);
                let sections = guess_sections(files.first(), &intake, options).await;
                intake.assume_sections(&sections);
                intake.open(files.clone(), &[]).await?;
                intake.profile(false).await?;
                intake.go_on()?;
                let table = |(at, section)| {
                    let parts = intake.files.iter().flat_map(|file| {
                        file.parts.iter().filter(move |part| part.table == at).map(move |part| (file, part))
                    });
                    Table { section, inputs: parts.map(|(file, part)| file.input(part)).collect() }
                };
                let tables: Vec<Table> = if sections.is_empty() {
                    vec![table((0, None))]
                } else {
                    sections.iter().map(Some).enumerate().map(table).collect()
                };
                let dataset = normalize(
                    options.table.as_deref().map_or(stem(source), |table| table.rsplit('.').next().unwrap_or(table)),
                );
                let draft = draft::draft(&dataset, &tables, &options.read)
                    .map_err(|error| error.in_file(driftline_db::without_password(source)))?;
                warnings.extend(intake.warnings().into_iter().chain(draft.warnings));
                if options.table.is_none() {
                    let contract = Contract::parse(&draft.text, "the draft")?;
                    warnings.extend(
                        objections(&Feed::under(Some(Arc::new(contract)), self, options).await?, files, true).await?,
                    );
                }
                Ok(ContractText { text: draft.text, warnings, ..ContractText::default() })
            })
            .await
    }

    /// The contract in `options`, edited so that it names the source's drift, with a higher version. Nothing is written.
    pub async fn accept_drift(&self, source: &str, options: &SourceOptions) -> Result<ContractText> {
        self.monitor
            .unless_cancelled(async {
                let (mut feed, mut warnings) = (Feed::new(self, options).await?, Vec::new());
                let old = feed.contract.clone().ok_or_else(|| Error::wrong_call("there is no contract to edit"))?;
                let (files, mut amendment) = (feed.list(source, None, &mut warnings).await?, Amendment::new(&old));
                let mut contract = Contract::clone(&old);
                for _ in 0..MOST_PASSES {
                    feed.contract = Some(Arc::new(contract.clone().lenient()));
                    let mut intake = Intake::new(&feed, Purpose::Load, &[]);
                    intake.open(files.clone(), &[]).await?;
                    intake.profile(false).await?;
                    let (tables, before) = (intake.judge(&[])?, amendment.text().to_owned());
                    amend(&mut amendment, &contract, intake.drift_by_table(), &tables)
                        .map_err(|error| error.in_file(&old.origin))?;
                    if amendment.text() == before {
                        break;
                    }
                    contract = Contract::parse_for_table(amendment.text(), &old.origin)?;
                }
                if !amendment.changes.is_empty() {
                    let version = amendment.raise_version(old.version)?;
                    amendment.changes.push(format!("the version is {version}"));
                }
                warnings.extend(
                    objections(&Feed::under(Some(Arc::new(contract)), self, options).await?, files, false).await?,
                );
                Ok(ContractText {
                    text: amendment.text().into(),
                    before: Some(old.text.to_string()),
                    changes: amendment.changes,
                    warnings,
                })
            })
            .await
    }

    /// Fails if the contract or its SQL is invalid. Otherwise it gives what is only unwise.
    pub async fn lint_contract(&self, path: &str) -> Result<Vec<String>> {
        let contract = self.contract_at(path).await?;
        let columns = || contract.tables().into_iter().flat_map(|(_, table)| &table.columns);
        let today = chrono::Local::now().date_naive();
        let derived =
            || contract.tables().into_iter().flat_map(|(_, table)| &table.derived).map(|derived| &derived.column);
        let names: Vec<&str> =
            columns().map(|rule| &rule.column).chain(derived()).map(|column| column.name.as_str()).collect();
        let is_unknown = |name: &&String| {
            !names.is_empty() && !names.contains(&normalize(name).as_str()) && !driftline_core::audit::is_audit(name)
        };
        let mut warnings: Vec<String> = [
            names.is_empty().then_some("it names no column, so it suits only a database table"),
            contract.version.is_none().then_some("it has no `version`"),
            contract.owner.is_none().then_some("it has no `owner`, whom a refusal could name"),
        ]
        .into_iter()
        .flatten()
        .map(String::from)
        .collect();
        for name in contract.merge_order.iter().chain(&contract.partition_by).filter(is_unknown) {
            warnings
                .push(format!("`{name}` is not among its columns; {}", driftline_contract::choices_hint(name, &names)));
        }
        for (rule, day) in columns().filter_map(|rule| Some((rule, rule.deprecated_until.filter(|day| *day < today)?)))
        {
            warnings.push(format!("the deprecation of `{}` ended on {day}, so it can be dropped", rule.column.name));
        }
        Ok(warnings)
    }

    /// How the contract at `new` differs from the one at `old`.
    pub async fn diff_contracts(&self, old: &str, new: &str) -> Result<Vec<Difference>> {
        let (old, new) = (self.contract_at(old).await?, self.contract_at(new).await?);
        Ok(driftline_contract::diff(&old, &new, chrono::Local::now().date_naive()))
    }

    /// Converts an Open Data Contract Standard 3 file, or Talend Studio's XML. `table` chooses among the tables of the first.
    pub async fn import_contract(&self, path: &str, table: Option<&str>) -> Result<ContractText> {
        let converted = exchange::import(&read_text(path, "file").await?, &normalize(stem(path)), table)
            .map_err(|error| error.in_file(path))?;
        let warnings = converted.left_out.iter().map(|what| format!("not carried over, {what}")).collect();
        Ok(ContractText { text: converted.text, warnings, ..ContractText::default() })
    }

    /// A contract in the Open Data Contract Standard 3.1, which imports again without loss.
    pub async fn export_contract(&self, path: &str) -> Result<ContractText> {
        Ok(ContractText { text: exchange::to_odcs(&*self.contract_at(path).await?)?, ..ContractText::default() })
    }

    async fn contract_at(&self, path: &str) -> Result<Arc<Contract>> {
        let contract = Arc::new(Contract::parse_for_table(&read_text(path, "contract").await?, path)?);
        Feed::under(Some(Arc::clone(&contract)), self, &SourceOptions::default()).await.map(|_| contract)
    }
}

/// A file that cannot be read this way has its say when it is opened.
async fn guess_sections(first: Option<&File>, intake: &Intake<'_>, options: &SourceOptions) -> Vec<SectionRule> {
    let Some(File { shown, content: Content::Bytes(blob), .. }) = first.filter(|_| options.read.skip.is_none()) else {
        return Vec::new();
    };
    driftline_formats::guess_sections(shown, Arc::clone(blob), &options.read, &intake.context).await.unwrap_or_default()
}

/// Renames come first and alone, since the other drift is another once they are known.
fn amend(amendment: &mut Amendment, contract: &Contract, drift: &[(usize, Drift)], tables: &[Conformed]) -> Result<()> {
    let absorbed = || drift.iter().filter(|(_, drift)| drift.verdict == Verdict::Absorb);
    let rename = absorbed().find(|(_, drift)| drift.kind == DriftKind::Renamed).map(|(_, first)| &first.file);
    let mut seen = Vec::new();
    for (at, drift) in absorbed()
        .filter(|(_, drift)| rename.is_none_or(|file| drift.kind == DriftKind::Renamed && drift.file == *file))
    {
        let (section, table) = contract.tables()[*at];
        let is_derived = table.derived.iter().any(|derived| derived.column.name == drift.column);
        if !is_derived && !seen.contains(&(at, drift.kind, &drift.column)) {
            seen.push((at, drift.kind, &drift.column));
            amendment.accept(section.map(|_| *at), table, drift, &tables[*at].columns)?;
        }
    }
    Ok(())
}

/// What would still stand in the way of these files under the feed's contract.
async fn objections(feed: &Feed, files: Vec<File>, counts_rejects: bool) -> Result<Vec<String>> {
    let mut feed = feed.clone();
    feed.options.on_bad_file = OnBadFile::Skip;
    let (mut intake, mut rejected) = (Intake::new(&feed, Purpose::Load, &[]), 0);
    intake.open(files, &[]).await?;
    intake.profile(false).await?;
    if counts_rejects {
        intake.validate(100.0, "", &mut rejected).await?;
    } else {
        intake.judge(&[])?;
    }
    let refused = intake
        .refusal()
        .map(|refusal| format!("under this contract, files are still {}", refusal.with_remedy().replace('\n', " ")));
    Ok(refused
        .into_iter()
        .chain((rejected > 0).then(|| {
            format!("{rejected} row(s) are rejects under any contract; `driftline check --rows` shows the first")
        }))
        .collect())
}
