//! A contract, once it has been read and found valid.

use std::sync::Arc;

use arrow::array::ArrayRef;
use chrono::NaiveDate;
use driftline_core::sections::SectionRule;
use driftline_core::target::{Deletes, Mode};
use driftline_core::{Column, DriftKind, Error, ErrorCode, ReadOptions, Type, Verdict};
use driftline_values::excerpt;
use globset::GlobMatcher;

use crate::TableRules;

/// What a dataset's owner has agreed that its files look like.
#[derive(Clone, Debug)]
pub struct Contract {
    /// What messages call the contract's own file.
    pub origin: String,
    /// As it was written.
    pub text: Arc<str>,
    pub dataset: String,
    pub version: Option<u64>,
    pub owner: Option<String>,
    pub curated: bool,
    /// Empty if there are sections, or if the contract leaves the columns to a database.
    pub columns: Vec<ColumnRule>,
    pub derived: Vec<Derivation>,
    pub sections: Vec<Section>,
    pub controls: Vec<Control>,
    pub verdicts: Vec<(DriftKind, Verdict)>,
    /// `None` is no cap.
    pub max_new_columns: Option<usize>,
    pub max_reject_percent: Option<f64>,
    pub(crate) read: Vec<(Option<GlobMatcher>, ReadOptions)>,
    /// The column whose greatest value wins a merge, as the contract spells it.
    pub merge_order: Option<String>,
    pub mode: Option<Mode>,
    pub partition_by: Vec<String>,
    pub delete_when: Option<Sql>,
    pub deletes: Option<Deletes>,
    pub max_removed_percent: Option<f64>,
    pub keeps_history: bool,
    pub replace_by: Vec<String>,
    pub table_rules: TableRules,
    /// `mailto:` addresses and webhooks, in which `${NAME}` has yet to be filled in.
    pub alerts: Vec<String>,
}

/// One of the tables in a file.
#[derive(Clone, Debug)]
pub struct Section {
    /// A plain folder name.
    pub table: String,
    pub rule: SectionRule,
    /// The section's columns, with the settings of the whole. It has no sections or controls.
    pub contract: Contract,
}

/// Two queries over one file that must give the same value.
#[derive(Clone, Debug)]
pub struct Control {
    pub name: String,
    pub actual: String,
    pub expected: String,
    /// Where the contract states it.
    pub line: u64,
}

/// An expression over one row.
#[derive(Clone, Debug)]
pub struct Sql {
    pub text: String,
    /// Where the contract states it.
    pub line: u64,
}

/// A column that is computed from the others.
#[derive(Clone, Debug)]
pub struct Derivation {
    /// Its type counts only if `is_typed`.
    pub column: Column,
    pub is_typed: bool,
    pub sql: Sql,
}

/// What a contract says of one column.
#[derive(Clone, Debug)]
pub struct ColumnRule {
    /// Its `original_name` is the name as the contract spells it.
    pub column: Column,
    /// A decimal with no sizes, which has the digits that its values need.
    pub sized_by_values: bool,
    pub aliases: Vec<String>,
    pub optional: bool,
    pub deprecated_until: Option<NaiveDate>,
    /// The default as one value of the column's type.
    pub default: Option<ArrayRef>,
    /// A row for which it is false is a reject.
    pub check: Option<Sql>,
    pub unique: bool,
    /// Where the contract names it.
    pub line: u64,
}

impl Contract {
    /// The first entry of `read:` that is for this file.
    pub fn read_options(&self, file: &str) -> Option<&ReadOptions> {
        let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
        let applies = |glob: &Option<GlobMatcher>| {
            glob.as_ref().is_none_or(|glob| glob.is_match(if glob.glob().glob().contains('/') { file } else { name }))
        };
        self.read.iter().find(|(glob, _)| applies(glob)).map(|(_, options)| options)
    }

    /// An error in the contract itself, with the line at fault shown.
    pub fn fault(&self, error: Error) -> Error {
        with_quoted_line(&self.text, error).in_file(&self.origin)
    }

    /// The contract of each table that a file fills, with the name of its section.
    pub fn tables(&self) -> Vec<(Option<&str>, &Self)> {
        match &self.sections[..] {
            [] => vec![(None, self)],
            sections => sections.iter().map(|section| (Some(section.rule.name.as_str()), &section.contract)).collect(),
        }
    }

    #[must_use]
    pub fn without_controls(self) -> Self {
        Self { controls: Vec::new(), ..self }
    }

    /// The contract with each failing verdict turned to absorb, to see what all its drift comes to.
    #[must_use]
    pub fn lenient(self) -> Self {
        let mut contract = self.without_refusals();
        contract.derived = Vec::new();
        contract.sections.iter_mut().for_each(|section| section.contract.derived = Vec::new());
        contract
    }

    /// The contract that gives rows the same values, and holds neither them nor their files to anything.
    #[must_use]
    pub fn without_refusals(mut self) -> Self {
        self.verdicts.retain(|(_, verdict)| *verdict != Verdict::Fail);
        self.verdicts.splice(..0, DRIFT_KINDS.map(|kind| (kind, Verdict::Absorb)));
        self.curated = false;
        self.max_new_columns = None;
        for rule in &mut self.columns {
            rule.column.nullable = true;
            rule.check = None;
        }
        for section in &mut self.sections {
            section.contract = section.contract.clone().without_refusals();
        }
        self.without_controls()
    }

    /// Its text for another process or for a target, as a webhook's address is a secret. `None` if one is not written
    /// plainly.
    pub fn text_without_alerts(&self) -> Option<String> {
        let mut alerts: Vec<&String> = self.alerts.iter().collect();
        alerts.sort_by_key(|alert| std::cmp::Reverse(alert.len()));
        let is_plain = alerts.iter().all(|alert| self.text.contains(*alert));
        let hide = |text: String, alert: &String| text.replace(alert, "mailto:nobody@example.com");
        is_plain.then(|| alerts.into_iter().fold(self.text.to_string(), hide))
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.columns.iter().map(|rule| &rule.column.ty)
    }
}

impl ColumnRule {
    /// Whether a row that gives it no value breaks the contract.
    pub(crate) fn needs_a_value(&self) -> bool {
        !self.column.nullable && self.default.is_none()
    }

    pub(crate) fn is_required(&self, today: NaiveDate) -> bool {
        !self.optional && self.deprecated_until.is_none_or(|last_day| today <= last_day)
    }
}

pub(crate) const DRIFT_KINDS: [DriftKind; 6] = {
    use DriftKind::{Added, Changed, Removed, Renamed, Reordered, Widened};
    [Added, Removed, Renamed, Widened, Changed, Reordered]
};

/// The error with the line that it names.
pub(crate) fn with_quoted_line(text: &str, error: Error) -> Error {
    const LONGEST: usize = 160;
    let quoted = error.line().and_then(|line| Some((line, text.lines().nth(line.checked_sub(1)? as usize)?)));
    // A webhook's URL is a secret.
    match quoted.filter(|(_, text)| !text.contains("://")) {
        Some((line, text)) => error.followed_by(format!("\n  {line} | {}", excerpt(text.trim().as_bytes(), LONGEST))),
        None => error,
    }
}

pub(crate) fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidContract, cause)
}
