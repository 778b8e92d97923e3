//! The files of one operation, as they are opened, profiled, judged and weeded.

mod judging;
mod surveying;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use driftline_contract::{Purpose, Warning};
use driftline_core::names::normalize;
use driftline_core::sections::SectionRule;
use driftline_core::{Column, Drift, Error, ErrorKind, ReadOptions, Result, Type};
use driftline_formats::Context;

use super::database::TableSource;
use super::{Conformed, Feed, Surveyed, controls, refusals};
use crate::OnBadFile;
use crate::plan::{Receipt, find_rejects};
use crate::remote::Terms;

/// What a target's table already is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stored {
    /// Without the audit columns.
    pub columns: Vec<Column>,
    pub foreign: bool,
    /// It has rows from earlier loads, which this one leaves there.
    pub keeps_rows: bool,
    pub ruled_out: Vec<(String, Type)>,
    /// The reading settings that it remembers.
    pub read: ReadOptions,
}

pub(crate) struct Intake<'a> {
    feed: &'a Feed,
    purpose: Purpose,
    pub context: Context,
    sections: Arc<[SectionRule]>,
    uses_cache: bool,
    /// The ledger knows a file by the hash of its content.
    needs_hash: bool,
    /// What executors need of the above, if there is a cluster.
    terms: Option<Arc<Terms>>,
    /// What refusals call the data, where there is no contract.
    pub dataset: Option<String>,
    pub skips_bad_files: bool,
    pub merges: bool,
    pub replaces: bool,
    remembered: ReadOptions,
    /// Those that have not been refused or skipped.
    pub files: Vec<Surveyed>,
    /// How many files have been refused.
    pub refused: u64,
    faults: Vec<(String, Error)>,
    /// Why files were refused for their rows, without the values.
    summaries: HashMap<String, String>,
    /// The drift for which files have been refused.
    failed_drift: Vec<Drift>,
    /// Each with its table.
    drift: Vec<(usize, Drift)>,
    file_warnings: Vec<(String, String)>,
    column_warnings: Vec<Warning>,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(feed: &'a Feed, purpose: Purpose, stored: &[Stored]) -> Self {
        let remembered = stored.first().map(|table| table.read.clone()).unwrap_or_default();
        let agreed = feed.tables().into_iter().flatten().flat_map(|contract| contract.types());
        let mut context = Context::new(feed.engine.threads());
        context.forgiving = purpose == Purpose::Query;
        context.float32 = agreed
            .chain(stored.iter().flat_map(|table| &table.columns).map(|column| &column.ty))
            .any(Type::has_float32);
        let rules = feed.tables().into_iter().flatten().flat_map(|contract| &contract.columns);
        let agreed = rules.flat_map(|rule| rule.aliases.iter().chain([&rule.column.name]));
        let names = agreed.chain(stored.iter().flat_map(|table| &table.columns).map(|column| &column.original_name));
        let aliases = feed.options.read.alias.iter().chain(&remembered.alias).flatten();
        let names = names.chain(aliases.flat_map(|alias| [&alias.header, &alias.column]));
        context.expected_names = Arc::new(names.map(|name| normalize(name)).filter(|name| !name.is_empty()).collect());
        context.profiled_bytes = Arc::clone(&feed.engine.monitor.done);
        let uses_cache = !feed.engine.settings.no_cache && feed.sections().is_empty();
        let needs_hash = purpose == Purpose::Load;
        Self {
            feed,
            purpose,
            uses_cache,
            needs_hash,
            terms: Terms::of(feed, &context, uses_cache, needs_hash),
            context,
            sections: feed.sections().iter().map(|section| section.rule.clone()).collect(),
            dataset: feed.contract.as_ref().map(|contract| contract.dataset.clone()),
            skips_bad_files: feed.options.on_bad_file == OnBadFile::Skip,
            merges: false,
            replaces: false,
            remembered: remembered.clone(),
            files: Vec::new(),
            refused: 0,
            faults: Vec::new(),
            summaries: HashMap::new(),
            failed_drift: Vec::new(),
            drift: Vec::new(),
            file_warnings: Vec::new(),
            column_warnings: Vec::new(),
        }
    }

    /// Reads the files by sections that no contract has. Neither the cache nor an executor knows of them.
    pub(crate) fn assume_sections(&mut self, sections: &[SectionRule]) {
        if !sections.is_empty() {
            (self.sections, self.uses_cache, self.terms) = (sections.into(), false, None);
        }
    }

    /// The size of [`Self::files`].
    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.file.size()).sum()
    }

    /// The rows of [`Self::files`], rejects included.
    pub(crate) fn rows(&self) -> u64 {
        self.files.iter().map(Surveyed::rows).sum()
    }

    /// Notes a fault of one file's own. Any other error is handed back.
    pub(crate) fn refuse(&mut self, file: &str, error: Error) -> Result<()> {
        if !refusals::is_refusal(&error) {
            return Err(error);
        }
        self.refused += 1;
        self.faults.push((file.into(), error));
        Ok(())
    }

    pub(crate) fn warn(&mut self, file: &str, warning: String) {
        self.file_warnings.push((file.into(), warning));
    }

    /// Why files were refused, if any was.
    pub(crate) fn refusal(&self) -> Option<Error> {
        refusals::combine(&self.faults, self.dataset.as_deref(), self.feed.contract.as_deref())
    }

    /// For [`driftline_core::Report::faults`].
    pub(crate) fn faults(&self) -> Vec<(String, String)> {
        let summary = |(file, error): &(String, Error)| {
            let usual = if error.kind() == ErrorKind::Drift {
                "its columns drifted"
            } else {
                "it is unreadable or ambiguous, or was loaded before and has changed"
            };
            (file.clone(), self.summaries.get(file).map_or(usual, String::as_str).to_owned())
        };
        let mut faults: Vec<_> = self.faults.iter().map(summary).collect();
        faults.dedup();
        faults
    }

    /// How many refused files did not hold back the others.
    pub(crate) fn passed_over(&self) -> u64 {
        if self.skips_bad_files { self.refused } else { 0 }
    }

    /// Fails if a refused file holds back the others.
    pub(crate) fn go_on(&self) -> Result<()> {
        self.refusal().filter(|_| !self.skips_bad_files).map_or(Ok(()), Err)
    }

    pub(crate) fn drift(&self) -> Vec<Drift> {
        self.failed_drift.iter().chain(self.drift.iter().map(|(_, drift)| drift)).cloned().collect()
    }

    /// That of the files that passed.
    pub(crate) fn drift_by_table(&self) -> &[(usize, Drift)] {
        &self.drift
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.file_warnings().into_iter().chain(Warning::texts(&self.column_warnings)).collect()
    }

    /// The judge's part of [`Self::warnings`].
    pub(crate) fn column_warnings(&self) -> &[Warning] {
        &self.column_warnings
    }

    /// The readers' part of [`Self::warnings`].
    pub(crate) fn file_warnings(&self) -> Vec<String> {
        let noted = self.file_warnings.iter().map(|(file, warning)| (file.as_str(), warning.as_str()));
        let tables = self.files.iter().filter_map(|file| file.file.table());
        (tables.flat_map(TableSource::warnings))
            .chain(refusals::summarize(warnings_of(&self.files).chain(noted)))
            .collect()
    }

    fn take_out(&mut self, bad: &HashSet<usize>) -> Vec<Surveyed> {
        self.refused += bad.len() as u64;
        let mut positions = 0..;
        let taken: Vec<Surveyed> =
            self.files.extract_if(.., |_| positions.next().is_some_and(|at| bad.contains(&at))).collect();
        // How a file was read often explains why it was refused.
        self.file_warnings.extend(warnings_of(&taken).map(|(file, warning)| (file.into(), warning.into())));
        taken
    }

    /// Judges the files, and reads their rows only to weigh them, until all that are left pass.
    pub(crate) async fn validate(
        &mut self,
        max_percent: f64,
        hint: &str,
        rejected: &mut u64,
    ) -> Result<(Vec<Conformed>, Receipt)> {
        loop {
            let (mut tables, mut receipt) = (self.judge(&[])?, Receipt::default());
            for table in &mut tables {
                table.find_repeats(&self.feed.engine).await?;
                if table.may_reject() || !self.leaves_rows_to_queries() {
                    receipt.append(find_rejects(&self.feed.engine, table).await?);
                }
            }
            *rejected = receipt.rejected();
            if self.weigh(&tables, &receipt, max_percent, hint).await?.is_empty() {
                self.warn_of_padding(&tables);
                return Ok((tables, receipt));
            }
            self.go_on()?;
        }
    }

    /// A database's rows all have the right shape, and a query needs no count of them. But executors do not tell a query
    /// of the special values that they meet.
    fn leaves_rows_to_queries(&self) -> bool {
        let is_database = self.files.iter().all(|file| file.file.table().is_some());
        self.purpose == Purpose::Query && is_database && self.terms.is_none()
    }

    /// Takes out the files that have too many rejects or fail a control, and gives them back.
    pub(crate) async fn weigh(
        &mut self,
        tables: &[Conformed],
        receipt: &Receipt,
        max_percent: f64,
        hint: &str,
    ) -> Result<Vec<Surveyed>> {
        let database = self.files.first().and_then(|file| file.file.table());
        let (mut bad, mut failed_controls) = (HashSet::new(), controls::failures(self.feed, tables, database).await?);
        for (at, file) in self.files.iter().enumerate() {
            let mut rows_by_name: HashMap<&str, u64> = HashMap::new();
            for part in &file.parts {
                *rows_by_name.entry(part.source.name()).or_default() += file.rows_of(part);
            }
            for name in file.source_files() {
                let before = self.faults.len();
                let rows = rows_by_name.get(name.as_str()).copied().unwrap_or_default();
                if let Some(found) =
                    receipt.rejects.get(&name).filter(|found| found.count as f64 * 100.0 > max_percent * rows as f64)
                {
                    let cause = format!(
                        "{} of its {rows} row(s) are rejects, more than {max_percent}%; {}",
                        found.count,
                        found.first()
                    );
                    self.faults.push((name.clone(), Error::data(cause).with_hint(hint)));
                    self.summaries.insert(
                        name.clone(),
                        format!("{} of its {rows} row(s) are rejects{}", found.count, found.first_column()),
                    );
                }
                if failed_controls.contains_key(&name) {
                    self.summaries.entry(name.clone()).or_insert_with(|| "a control total does not agree".into());
                }
                self.faults
                    .extend(failed_controls.remove(&name).into_iter().flatten().map(|error| (name.clone(), error)));
                bad.extend((self.faults.len() > before).then_some(at));
            }
        }
        Ok(self.take_out(&bad))
    }

    /// Warns of the short rows that reading these tables padded.
    pub(crate) fn warn_of_padding(&mut self, tables: &[Conformed]) {
        let sources = tables.iter().flat_map(|table| table.sources.iter());
        let mut padded: HashMap<&str, u64> = HashMap::new();
        sources.for_each(|source| *padded.entry(source.name()).or_default() += source.padded.load(Ordering::Relaxed));
        for part in self.files.iter().flat_map(|file| &file.parts) {
            let name = part.source.name();
            if let (Some(count @ 1..), Some(line)) = (padded.get(name), part.profile.first_short_row) {
                let warning = format!(
                    "{count} short row(s), from line {line} on, were padded with nulls; --short-rows reject keeps them as rejects"
                );
                self.file_warnings.push((name.into(), warning));
            }
        }
    }
}

/// What their readers had to say, with the name of each source.
fn warnings_of(files: &[Surveyed]) -> impl Iterator<Item = (&str, &str)> {
    files.iter().flat_map(|file| &file.parts).flat_map(|part| {
        let is_empty = part.profile.columns.is_empty() && part.source.discover().is_some();
        let own = part
            .profile
            .warnings
            .iter()
            .map(String::as_str)
            .chain(is_empty.then_some("it has neither a header nor rows"));
        own.map(|warning| (part.source.name(), warning))
    })
}
