//! How a load or a check ended, for its caller.

use std::time::Instant;

use driftline_contract::Contract;
use driftline_core::{Changes, Error, FileOutcome, Report, Result, RowCounts, Seconds, Status, Syntax, Warning};
use serde::{Serialize, Serializer};

use crate::inspect::Inspection;

/// How a load or a check ended. There is a report whatever happened.
#[derive(Clone, Debug)]
#[must_use]
#[non_exhaustive]
pub struct Outcome {
    /// What was read, loaded, rejected and found.
    pub report: Report,
    /// Why it was refused or failed. Under [`crate::OnBadFile::Skip`], rows may have loaded all the same.
    pub error: Option<Error>,
}

impl Outcome {
    /// The report, unless there is an error.
    pub fn into_result(self) -> Result<Report> {
        self.error.map_or(Ok(self.report), Err)
    }

    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>, syntax: Syntax) {
        add_warnings(&mut self.report, warnings, syntax);
    }

    /// For a load that had passed, and whose commit then failed.
    pub(crate) fn fail(&mut self, error: Error) {
        take_back_counts(&mut self.report, &error);
        note_error(&mut self.report, &error);
        self.error = Some(error);
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        let mut report = Report::default();
        note_error(&mut report, &error);
        Self { report, error: Some(error) }
    }
}

/// A report that is being written, in the caller's spelling.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub report: Report,
    started: Instant,
    syntax: Syntax,
}

impl Reporter {
    pub(crate) fn new(syntax: Syntax) -> Self {
        Self { report: Report::default(), started: Instant::now(), syntax }
    }

    pub(crate) fn name_contract(&mut self, contract: Option<&Contract>) {
        if let Some(contract) = contract {
            self.report.dataset = Some(contract.dataset.clone());
            self.report.contract_version = contract.version;
            self.report.owner = contract.owner.clone();
        }
    }

    /// Gives the dataset's name, which is this one unless a contract gave another.
    pub(crate) fn name_dataset(&mut self, name: String) -> String {
        self.report.dataset.get_or_insert(name).clone()
    }

    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        add_warnings(&mut self.report, warnings, self.syntax);
    }

    /// Their warnings come after those that it has.
    pub(crate) fn take_findings(&mut self, inspection: &Inspection) {
        self.warn(inspection.warnings());
        self.report.drift = inspection.findings.drift();
        self.report.faults = inspection.findings.summaries();
        self.report.files.skipped += inspection.findings.passed_over();
    }

    /// For rejects of rows that were not loaded.
    pub(crate) fn count_rejects_alone(&mut self, rejects: u64) {
        self.report.rows.read += rejects;
        self.report.rows.rejected += rejects;
    }

    pub(crate) fn take_back_counts(&mut self, error: &Error) {
        take_back_counts(&mut self.report, error);
    }

    pub(crate) fn conclude(&mut self, error: Option<&Error>) {
        self.report.seconds = seconds_since(self.started);
        if let Some(error) = error {
            note_error(&mut self.report, &error.clone().spelled(self.syntax));
        }
    }

    pub(crate) fn into_outcome(mut self, result: Result<()>) -> Outcome {
        let error = result.err().map(|error| error.spelled(self.syntax));
        self.conclude(error.as_ref());
        let Report { status, rows, seconds, error_code, .. } = &self.report;
        tracing::info!(%status, rows.read, rows.loaded, rows.rejected, seconds = seconds.total, error_code, "ended");
        Outcome { report: self.report, error }
    }
}

pub(crate) fn seconds_since(started: Instant) -> Seconds {
    let mut seconds = Seconds::default();
    seconds.total = (started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
    seconds
}

fn add_warnings(report: &mut Report, warnings: impl IntoIterator<Item = Warning>, syntax: Syntax) {
    for warning in warnings {
        report.warnings.push(warning.spelled(syntax));
        report.warning_codes.push(warning.code.to_string());
    }
}

fn note_error(report: &mut Report, error: &Error) {
    report.status = if error.is_refusal() { Status::Refused } else { Status::Failed };
    report.error = Some(error.with_remedy());
    report.error_code = Some(error.code().to_string());
}

/// After a commit that failed. Where the rows may have landed, the report does not say that none did.
fn take_back_counts(report: &mut Report, error: &Error) {
    if !error.is_commit_unknown() {
        report.files.loaded = 0;
        report.rows = RowCounts::default();
        report.changes = Changes::default();
        for source in report.sources.iter_mut().filter(|source| source.outcome == FileOutcome::Loaded) {
            source.outcome = held_back_by(error);
        }
    }
}

/// What becomes of a file that would have loaded.
pub(super) fn held_back_by(error: &Error) -> FileOutcome {
    if error.is_refusal() { FileOutcome::Refused } else { FileOutcome::Waiting }
}

/// An error in JSON has the two keys that it has in a [`Report`].
pub(crate) fn error_as_text<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Keys {
        error: Option<String>,
        error_code: Option<&'static str>,
    }
    let error_code = error.as_ref().map(|error| error.code().as_str());
    Keys { error: error.as_ref().map(Error::with_remedy), error_code }.serialize(serializer)
}
