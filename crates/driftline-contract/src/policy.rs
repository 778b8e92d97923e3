//! What files are judged against, and which verdict each kind of drift gets.

use chrono::NaiveDate;
use driftline_core::{Column, DriftKind, Error, ErrorCode, Opt, ReadOptions, Result, Type, Verdict};

use crate::Contract;

/// What files are judged against.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules<'a> {
    pub purpose: Purpose,
    pub contract: Option<&'a Contract>,
    /// Verdicts that override the contract's.
    pub verdicts: &'a [(DriftKind, Verdict)],
    /// The target's columns, without its audit columns. Empty if there is no table yet.
    pub target: &'a [Column],
    /// Another program created the target.
    pub foreign: bool,
    /// Types that some stored value of the named column was found not to survive.
    pub ruled_out: &'a [(String, Type)],
    /// Rows are matched by their key, so each must have one.
    pub merges: bool,
    /// No stored row stays.
    pub replaces: bool,
    /// The options that earlier loads of the target were given.
    pub remembered: Option<&'a ReadOptions>,
    /// A query has been told to go on however many rows are lost.
    pub allows_all_rejects: bool,
    pub today: NaiveDate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// What is in doubt is kept as text, with a warning.
    #[default]
    Query,
    /// What is in doubt is refused.
    Load,
}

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
    Err(Error::new(ErrorCode::InvalidOption, format!("`{verdict}` is not a verdict for `{kind}`"))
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

    /// The verdict that an option, or else the contract, gives in so many words.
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
        let absorb = verdict_option(kind, Verdict::Absorb);
        match kind {
            DriftKind::Added | DriftKind::Widened if self.is_curated() => {
                "the layer is curated, so only a new version of its contract can change its columns".into()
            }
            DriftKind::Removed if self.names_columns() => {
                "ask the sender for the column, or mark it `optional: true` in the contract".into()
            }
            DriftKind::Added => {
                format!("{absorb} takes the columns in, and {} leaves them out", verdict_option(kind, Verdict::Ignore))
            }
            DriftKind::Widened => format!(
                "{absorb} widens the column, and {} keeps those rows as rejects",
                verdict_option(kind, Verdict::Reject)
            ),
            DriftKind::Changed if !self.names_columns() => {
                format!("{absorb} makes the column text; under a {}, such rows would be kept as rejects", Opt::Contract)
            }
            _ => format!("{absorb} accepts it"),
        }
    }
}

/// The option that gives this verdict, for a message.
pub(crate) fn verdict_option(kind: DriftKind, verdict: Verdict) -> String {
    Opt::Drift.with(format!("{kind}={verdict}"))
}
