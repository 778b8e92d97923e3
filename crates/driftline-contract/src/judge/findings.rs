//! What the judge has found so far.

use std::collections::HashSet;

use driftline_core::{Drift, DriftKind, Error, Verdict};

use super::Refusal;

#[derive(Default)]
pub(super) struct Findings {
    drift: Vec<(usize, Drift)>,
    reported: HashSet<(DriftKind, String, Option<String>, Verdict)>,
    warnings: Vec<String>,
    refusals: Vec<Refusal>,
}

impl Findings {
    /// Reports drift, unless an earlier file showed the same. Says whether it was new.
    pub(super) fn drift(&mut self, input: usize, drift: Drift) -> bool {
        let is_new = self.reported.insert((drift.kind, drift.column.clone(), drift.to.clone(), drift.verdict));
        self.drift.extend(is_new.then_some((input, drift)));
        is_new
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    pub(super) fn refuse(&mut self, input: usize, error: Error) {
        self.refusals.push(Refusal { input, error });
    }

    pub(super) fn finish(mut self) -> (Vec<Drift>, Vec<String>, Vec<Refusal>) {
        const MOST_WARNINGS: usize = 100;
        if let Some(more @ 1..) = self.warnings.len().checked_sub(MOST_WARNINGS) {
            self.warnings.splice(MOST_WARNINGS.., [format!("and {more} more warning(s) about columns")]);
        }
        self.drift.sort_by_key(|(input, _)| *input);
        self.refusals.sort_by_key(|refusal| refusal.input);
        (self.drift.into_iter().map(|(_, drift)| drift).collect(), self.warnings, self.refusals)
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
