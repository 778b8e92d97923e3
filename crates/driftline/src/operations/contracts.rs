//! A contract's life outside loads: drafting, accepting drift, review and exchange.

use std::sync::Arc;

use driftline_contract::draft::{self, Table};
use driftline_contract::{Amendment, Contract, Difference, Purpose, exchange};
use driftline_core::names::normalize;
use driftline_core::sections::SectionRule;
use driftline_core::{Drift, DriftKind, Error, ErrorCode, Opt, Result, Verdict, Warning, WarningCode, command};
use driftline_store::dates_in_names;

use super::Engine;
use crate::input::{self, Part};
use crate::inspect::{Expected, Inspection, Inspector, JudgedTable, Pass};
use crate::plan::{Receipt, Threshold, check_contract, checked_request, compile_all, validate};
use crate::request::{OnBadFile, Request, Runtime, SourceOptions, read_contract, read_text};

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
    /// The [`crate::WarningCode`] of each of them.
    pub warning_codes: Vec<String>,
}

impl ContractText {
    fn new(runtime: &Runtime, text: String, warnings: &[Warning]) -> Self {
        let (warnings, warning_codes) = runtime.spell(warnings);
        Self { text, warnings, warning_codes, ..Self::default() }
    }
}

/// The last part of a path that is no glob, without its extensions.
pub fn stem(source: &str) -> &str {
    let mut names = source.rsplit('/').filter_map(|part| part.split('.').next());
    names.find(|name| name.contains(char::is_alphanumeric) && !name.contains(['*', '?', '[', '{'])).unwrap_or("data")
}

impl Engine {
    /// Writes a contract under which the source loads. Each guess has a comment.
    pub async fn draft_contract(&self, source: &str, options: &SourceOptions) -> Result<ContractText> {
        let request = Request::new(&self.begin(), options, None)?;
        request.runtime.unless_cancelled(Box::pin(draft_contract(&request, source))).await
    }

    /// The contract in `options`, edited so that it names the source's drift, with a higher version. Nothing is written.
    pub async fn accept_drift(&self, source: &str, options: &SourceOptions) -> Result<ContractText> {
        let request = checked_request(&self.begin(), options).await?;
        request.runtime.unless_cancelled(Box::pin(accept_drift(&request, source))).await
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
        let old = self.contract_at(old).await?;
        let new = self.contract_at(new).await?;
        Ok(driftline_contract::diff(&old, &new, chrono::Local::now().date_naive()))
    }

    /// Converts an Open Data Contract Standard 3 file, or Talend Studio's XML. `table` chooses among the tables of the first.
    pub async fn import_contract(&self, path: &str, table: Option<&str>) -> Result<ContractText> {
        let converted = exchange::import(&read_text(path, "file").await?, &normalize(stem(path)), table);
        let converted = converted.map_err(|error| error.in_file(path))?;
        Ok(ContractText::new(&self.begin(), converted.text, &converted.warnings))
    }

    /// A contract in the Open Data Contract Standard 3.1, which imports again without loss.
    pub async fn export_contract(&self, path: &str) -> Result<ContractText> {
        Ok(ContractText { text: exchange::to_odcs(&*self.contract_at(path).await?)?, ..ContractText::default() })
    }

    async fn contract_at(&self, path: &str) -> Result<Arc<Contract>> {
        let runtime = self.begin();
        let contract = Arc::new(Contract::parse_for_table(&read_contract(&runtime, path).await?, path)?);
        check_contract(&Request::new(&runtime, &SourceOptions::default(), Some(Arc::clone(&contract)))?).await?;
        Ok(contract)
    }
}

async fn draft_contract(request: &Request, source: &str) -> Result<ContractText> {
    let options = &request.options;
    let mut warnings = Vec::new();
    let parts = input::list(request, source, &mut warnings).await?;
    let dates = dates_in_names(&parts.iter().map(|part| part.id().name.as_str()).collect::<Vec<_>>());
    let mut dated: Vec<_> = dates.into_iter().zip(parts).collect();
    dated.sort_by_key(|(date, _)| *date);
    let parts: Vec<Arc<dyn Part>> = dated.into_iter().map(|(_, part)| part).collect();

    let mut inspector = Inspector::new(request, Purpose::Query, Expected::default());
    let sections = guess_sections(parts.first(), &inspector).await;
    Arc::make_mut(&mut inspector.settings).sections.clone_from(&sections);
    let inspection = profiled(&inspector, parts.clone()).await?;
    inspection.findings.check()?;
    let table = |index: usize| {
        let inputs = inspection.sources_of(index).map(|(part, own)| part.for_judge(own)).collect();
        Table { section: sections.get(index), inputs }
    };
    let tables: Vec<Table> = (0..sections.len().max(1)).map(table).collect();
    let dataset =
        normalize(options.table.as_deref().map_or(stem(source), |table| table.rsplit('.').next().unwrap_or(table)));
    let draft = draft::draft(&dataset, &tables, &options.read);
    let draft = draft.map_err(|error| error.in_file(driftline_db::without_password(source)))?;
    warnings.extend(inspection.warnings().into_iter().chain(draft.warnings));
    if options.table.is_none() {
        warnings.extend(obstacles(request, Contract::parse(&draft.text, "the draft")?, parts, true).await?);
    }
    Ok(ContractText::new(&request.runtime, draft.text, &warnings))
}

async fn accept_drift(request: &Request, source: &str) -> Result<ContractText> {
    let old = request
        .contract
        .as_deref()
        .ok_or_else(|| Error::new(ErrorCode::MissingOption, "there is no contract to edit"))?;
    let mut warnings = Vec::new();
    let parts = input::list(request, source, &mut warnings).await?;
    let mut amendment = Amendment::new(old);
    let mut contract = old.clone();
    for _ in 0..MOST_PASSES {
        let lenient = Request { contract: Some(Arc::new(contract.clone().lenient())), ..request.clone() };
        let inspector = Inspector::new(&lenient, Purpose::Load, Expected::default());
        let mut inspection = profiled(&inspector, parts.clone()).await?;
        let tables = inspector.judge(&mut inspection)?;
        let before = amendment.text().to_owned();
        amend(&mut amendment, &contract, &inspection.findings.drift_by_table, &tables)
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
    warnings.extend(obstacles(request, contract, parts, false).await?);
    let text = ContractText::new(&request.runtime, amendment.text().into(), &warnings);
    Ok(ContractText { before: Some(old.text.to_string()), changes: amendment.changes, ..text })
}

async fn profiled(inspector: &Inspector<'_>, parts: Vec<Arc<dyn Part>>) -> Result<Inspection> {
    let mut inspection = Inspection::new(inspector.request, None);
    inspector.open(parts, &mut inspection).await?;
    inspector.profile(Pass::Values, &mut inspection).await?;
    Ok(inspection)
}

/// A file that cannot be read this way has its say when it is opened.
async fn guess_sections(first: Option<&Arc<dyn Part>>, inspector: &Inspector<'_>) -> Vec<SectionRule> {
    let options = &inspector.request.options.read;
    let Some(first) = first.filter(|_| options.skip.is_none()) else { return Vec::new() };
    let Some(bytes) = first.bytes().cloned() else { return Vec::new() };
    driftline_formats::guess_sections(&first.id().name, bytes, options, &inspector.settings.context)
        .await
        .unwrap_or_default()
}

/// Renames come first and alone, since the other drift is another once they are known.
fn amend(
    amendment: &mut Amendment,
    contract: &Contract,
    drift: &[(usize, Drift)],
    tables: &[JudgedTable],
) -> Result<()> {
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

/// What would still stand in the way of these parts under the contract.
async fn obstacles(
    request: &Request,
    contract: Contract,
    parts: Vec<Arc<dyn Part>>,
    counts_rejects: bool,
) -> Result<Vec<Warning>> {
    let mut request = Request { contract: Some(Arc::new(contract)), ..request.clone() };
    request.options.on_bad_file = OnBadFile::Skip;
    check_contract(&request).await?;
    let inspector = Inspector::new(&request, Purpose::Load, Expected::default());
    let mut inspection = profiled(&inspector, parts).await?;
    let mut receipt = Receipt::default();
    if counts_rejects {
        validate(&inspector, &mut inspection, &Threshold { percent: 100.0, hint: String::new() }, &mut receipt).await?;
    } else {
        compile_all(inspector.judge(&mut inspection)?)?;
    }
    let mut texts = Vec::new();
    if let Some(refusal) = inspection.findings.refusal() {
        let refusal = refusal.spelled(request.runtime.settings.syntax).with_remedy().replace('\n', " ");
        texts.push(format!("under this contract, files are still {refusal}"));
    }
    if let count @ 1.. = receipt.rejected() {
        let check = command(format!("check {}", Opt::Rows));
        texts.push(format!("{count} row(s) are rejects under any contract; {check} shows the first"));
    }
    Ok(texts.into_iter().map(|text| Warning::new(WarningCode::ContractAdvice, text)).collect())
}
