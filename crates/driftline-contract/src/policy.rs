//! Which verdict each kind of drift gets.

use driftline_core::{Column, DriftKind, Error, Result, Verdict};

use crate::{Contract, Rules};

pub(crate) const DRIFT_KINDS: [DriftKind; 6] = {
    use DriftKind::{Added, Changed, Removed, Renamed, Reordered, Widened};
    [Added, Removed, Renamed, Widened, Changed, Reordered]
};

/// Refuses a verdict that makes no sense for its kind, such as `removed: reject`.
pub fn check_verdict(kind: DriftKind, verdict: Verdict) -> Result<()> {
    let special = match kind {
        DriftKind::Added => Some(Verdict::Ignore),
        DriftKind::Widened => Some(Verdict::Reject),
        _ => None,
    };
    if matches!(verdict, Verdict::Absorb | Verdict::Fail) || special == Some(verdict) {
        return Ok(());
    }
    let others = special.map_or(String::new(), |verdict| format!(", {verdict}"));
    Err(Error::wrong_call(format!("`{verdict}` is not a verdict for `{kind}`"))
        .with_hint(format!("the choices are: absorb, fail{others}")))
}

/// A contract says which layer a table is in. Without one, the table remembers.
pub fn is_curated(contract: Option<&Contract>, target: &[Column]) -> bool {
    contract.map_or_else(|| target.iter().any(|column| column.annotations.curated), |contract| contract.curated)
}

impl Rules<'_> {
    /// Whether a contract says what the columns are. If not, sources are compared with the target.
    pub(crate) fn names_columns(&self) -> bool {
        self.contract.is_some_and(|contract| !contract.columns.is_empty())
    }

    /// The verdict that a flag, or else the contract, gives in so many words.
    pub(crate) fn stated_verdict(&self, kind: DriftKind) -> Option<Verdict> {
        let stated = self.contract.into_iter().flat_map(|contract| &contract.verdicts).chain(self.verdicts);
        stated.filter(|(stated, _)| *stated == kind).map(|(_, verdict)| *verdict).next_back()
    }

    pub(crate) fn verdict(&self, kind: DriftKind) -> Verdict {
        let alters_target = matches!(kind, DriftKind::Added | DriftKind::Widened);
        if alters_target && self.is_curated() {
            return Verdict::Fail;
        }
        self.stated_verdict(kind).unwrap_or_else(|| {
            let fails = match kind {
                DriftKind::Removed => self.names_columns(),
                DriftKind::Renamed => {
                    self.names_columns()
                        || [DriftKind::Added, DriftKind::Removed]
                            .map(|part| self.verdict(part))
                            .contains(&Verdict::Fail)
                }
                DriftKind::Changed => true,
                _ => alters_target && self.foreign && self.contract.is_none(),
            };
            if fails { Verdict::Fail } else { Verdict::Absorb }
        })
    }

    fn is_curated(&self) -> bool {
        is_curated(self.contract, self.target)
    }

    /// How to get drift of this kind accepted.
    pub(crate) fn remedy(&self, kind: DriftKind) -> String {
        match kind {
            DriftKind::Added | DriftKind::Widened if self.is_curated() => {
                "the layer is curated, so only a new version of its contract can change its columns".into()
            }
            DriftKind::Removed if self.names_columns() => {
                "ask the sender for the column, or mark it `optional: true` in the contract".into()
            }
            DriftKind::Added => {
                "--drift added=absorb takes the columns in, and --drift added=ignore leaves them out".into()
            }
            DriftKind::Widened => {
                "--drift widened=absorb widens the column, and --drift widened=reject keeps those rows as rejects"
                    .into()
            }
            DriftKind::Changed if !self.names_columns() => {
                "--drift changed=absorb makes the column text; under a --contract, such rows would be kept as rejects"
                    .into()
            }
            _ => format!("--drift {kind}=absorb accepts it"),
        }
    }
}
