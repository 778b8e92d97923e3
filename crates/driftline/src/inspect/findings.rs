//! What has been found of an operation's parts, and many such findings put in few words.

use std::fmt::Write;

use driftline_contract::Contract;
use driftline_core::{Drift, Error, ErrorCode, ErrorKind, Result, Verdict, Warning, WarningCode, named_files};

/// How many of each a message spells out.
const MOST_FAULTS: usize = 10;
const MOST_FILE_WARNINGS: usize = 50;
const MOST_COLUMN_WARNINGS: usize = 100;

pub(crate) struct Findings {
    /// How a refusal begins.
    heading: String,
    /// A refused part does not hold back the others.
    pub skips_bad_parts: bool,
    /// How many parts have been refused.
    pub refused: u64,
    /// Each with the name of its source.
    faults: Vec<(String, Error)>,
    /// The drift for which parts have been refused.
    failed_drift: Vec<Drift>,
    /// That of the last judgement, each with its table.
    pub drift_by_table: Vec<(usize, Drift)>,
    file_warnings: Vec<Warning>,
    /// Those of the last judgement.
    pub column_warnings: Vec<Warning>,
}

impl Findings {
    pub(super) fn new(contract: Option<&Contract>, dataset: Option<&str>, skips_bad_parts: bool) -> Self {
        Self {
            heading: heading(contract, dataset),
            skips_bad_parts,
            refused: 0,
            faults: Vec::new(),
            failed_drift: Vec::new(),
            drift_by_table: Vec::new(),
            file_warnings: Vec::new(),
            column_warnings: Vec::new(),
        }
    }

    /// Refuses a part that has not been taken in, for a fault of its own. Any other error is handed back.
    pub(crate) fn refuse(&mut self, name: &str, error: Error) -> Result<()> {
        if !error.is_refusal() {
            return Err(error);
        }
        self.refused += 1;
        self.note_fault(name, error);
        Ok(())
    }

    /// For a part that is then taken out.
    pub(crate) fn note_fault(&mut self, name: &str, error: Error) {
        tracing::info!(source = name, code = %error.code(), "refused");
        self.faults.push((name.into(), error));
    }

    /// The warning names one file.
    pub(crate) fn warn(&mut self, warning: Warning) {
        self.file_warnings.push(warning);
    }

    /// The next judgement will not see the parts that showed it.
    pub(super) fn keep_failed_drift(&mut self) {
        let drift = self.drift_by_table.drain(..).map(|(_, drift)| drift);
        self.failed_drift.extend(drift.filter(|drift| drift.verdict == Verdict::Fail));
    }

    pub(crate) fn drift(&self) -> Vec<Drift> {
        self.failed_drift.iter().chain(self.drift_by_table.iter().map(|(_, drift)| drift)).cloned().collect()
    }

    /// How many refused parts did not hold back the others.
    pub(crate) fn passed_over(&self) -> u64 {
        if self.skips_bad_parts { self.refused } else { 0 }
    }

    /// Fails if a refused part holds back the others.
    pub(crate) fn check(&self) -> Result<()> {
        self.refusal().filter(|_| !self.skips_bad_parts).map_or(Ok(()), Err)
    }

    /// One error for all refused parts. It has the code and the fields of the first of the gravest faults.
    pub(crate) fn refusal(&self) -> Option<Error> {
        let (first_file, gravest) = self.faults.iter().rev().max_by_key(|(_, error)| error.kind().exit_code())?;
        let mut text = self.heading.clone();
        let mut hints: Vec<&str> = Vec::new();
        let (groups, left_out) = grouped(self.faults.iter().map(|(file, error)| (error, file.as_str())), MOST_FAULTS);
        for (error, files) in groups {
            let _ = write!(text, "\n  {}", error.clone().in_file(named_files(&files)).marked());
            hints.extend(error.marked_hint().filter(|hint| !hints.contains(hint)));
        }
        if left_out > 0 {
            let _ = write!(text, "\n  and {left_out} more fault(s)");
        }
        let error = gravest.clone().reworded(|_| text).with_field("file", first_file);
        Some(if hints.is_empty() { error } else { error.with_hint(hints.join("\nhint: ")) })
    }

    /// For [`driftline_core::Report::faults`].
    pub(crate) fn summaries(&self) -> Vec<(String, String)> {
        let mut summaries: Vec<_> = self.faults.iter().map(|(file, error)| (file.clone(), summary(error))).collect();
        summaries.dedup();
        summaries
    }

    /// These warnings and then its own, each given once for all its files.
    pub(super) fn file_warnings_after(&self, first: impl Iterator<Item = Warning>) -> Vec<Warning> {
        let all = first.chain(self.file_warnings.iter().cloned());
        let (groups, left_out) =
            grouped(all.map(|warning| ((warning.code, warning.text), warning.files)), MOST_FILE_WARNINGS);
        let joined =
            |((code, text), files): (_, Vec<Vec<String>>)| Warning { code, text, files: files.concat(), column: None };
        groups.into_iter().map(joined).chain(more_warnings(left_out, "files")).collect()
    }
}

/// The first of these warnings about columns.
pub(crate) fn readable_number_of<'a>(warnings: impl IntoIterator<Item = &'a Warning>) -> Vec<Warning> {
    let mut warnings = warnings.into_iter();
    let mut shown: Vec<Warning> = warnings.by_ref().take(MOST_COLUMN_WARNINGS).cloned().collect();
    shown.extend(more_warnings(warnings.count(), "columns"));
    shown
}

fn more_warnings(count: usize, about: &str) -> Option<Warning> {
    (count > 0).then(|| Warning::new(WarningCode::MoreWarnings, format!("and {count} more warning(s) about {about}")))
}

fn heading(contract: Option<&Contract>, dataset: Option<&str>) -> String {
    let Some(contract) = contract else {
        return dataset.map_or("refused:".into(), |dataset| format!("refused for the dataset {dataset}:"));
    };
    let version = contract.version.map(|version| format!("contract version {version}"));
    let owner = contract.owner.as_ref().map(|owner| format!("owner {owner}"));
    let about: Vec<String> = version.into_iter().chain(owner).collect();
    let about = if about.is_empty() { String::new() } else { format!(" ({})", about.join(", ")) };
    format!("refused for the dataset {}{about}:", contract.dataset)
}

/// In words that quote no value.
fn summary(error: &Error) -> String {
    let field = |name: &str| error.fields().get(name);
    match (error.code(), field("rejects").zip(field("rows"))) {
        (ErrorCode::TooManyRejects, Some((rejects, rows))) => {
            let column = field("column").map(|column| format!(", the first in the column `{column}`"));
            format!("{rejects} of its {rows} row(s) are rejects{}", column.unwrap_or_default())
        }
        (ErrorCode::ControlFailed, _) => "a control total does not agree".into(),
        _ if error.kind() == ErrorKind::Drift => "its columns drifted".into(),
        _ => "it is unreadable or ambiguous, or was loaded before and has changed".into(),
    }
}

/// The values of the first `most` keys, in the order in which those came, and how many values have other keys.
fn grouped<Key: PartialEq, Value>(
    items: impl Iterator<Item = (Key, Value)>,
    most: usize,
) -> (Vec<(Key, Vec<Value>)>, usize) {
    let mut groups: Vec<(Key, Vec<Value>)> = Vec::new();
    let mut left_out = 0;
    for (key, value) in items {
        match groups.iter().position(|(known, _)| *known == key) {
            Some(position) => groups[position].1.push(value),
            None if groups.len() < most => groups.push((key, vec![value])),
            None => left_out += 1,
        }
    }
    (groups, left_out)
}
