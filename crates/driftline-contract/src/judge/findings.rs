//! What the judge has found so far.

use std::collections::{HashMap, HashSet};

use driftline_core::{Drift, DriftKind, Error, ErrorCode, Verdict, Warning};

use super::{Judgement, Refusal};

#[derive(Default)]
pub(super) struct Findings {
    drift: Vec<(usize, Drift)>,
    reported: HashSet<(DriftKind, String, Option<String>, Verdict)>,
    warnings: Vec<Warning>,
    /// The position of each warning that files can share, by the warning without its files.
    shared: HashMap<Warning, usize>,
    refusals: Vec<Refusal>,
}

impl Findings {
    /// Reports drift, unless an earlier file showed the same. Says whether it was new.
    pub(super) fn drift(&mut self, input: usize, drift: Drift) -> bool {
        let is_new = self.reported.insert((drift.kind, drift.column.clone(), drift.to.clone(), drift.verdict));
        if is_new {
            self.drift.push((input, drift));
        }
        is_new
    }

    pub(super) fn warn(&mut self, warning: Warning) {
        self.warnings.push(warning);
    }

    /// It is given once for all the files that it is true of.
    pub(super) fn warn_in(&mut self, file: &str, warning: Warning) {
        let place = *self.shared.entry(warning).or_insert_with_key(|warning| {
            self.warnings.push(warning.clone());
            self.warnings.len() - 1
        });
        self.warnings[place].files.push(file.into());
    }

    pub(super) fn refuse(&mut self, input: usize, error: Error) {
        self.refusals.push(Refusal { input, error });
    }

    /// A judgement of just these findings.
    pub(super) fn finish(mut self) -> Judgement {
        self.drift.sort_by_key(|(input, _)| *input);
        self.refusals.sort_by_key(|refusal| refusal.input);
        Judgement {
            drift: self.drift.into_iter().map(|(_, drift)| drift).collect(),
            warnings: self.warnings,
            refusals: self.refusals,
            ..Judgement::default()
        }
    }
}

/// Names for a message: `a`, `b` and so on, up to a readable number.
pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(MOST).map(|name| format!("`{name}`")).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The refusal of a file for drift of this kind. Where several columns drifted, `column` is the first.
pub(super) fn drift_error(kind: DriftKind, column: &str, cause: impl std::fmt::Display) -> Error {
    let code = match kind {
        DriftKind::Added => ErrorCode::ColumnAdded,
        DriftKind::Removed => ErrorCode::ColumnRemoved,
        DriftKind::Renamed => ErrorCode::ColumnRenamed,
        DriftKind::Reordered => ErrorCode::ColumnsReordered,
        DriftKind::Widened => ErrorCode::TypeWidened,
        _ => ErrorCode::TypeChanged,
    };
    Error::new(code, cause).with_column(column)
}
