//! Columns from folders that are named `key=value`.

use std::collections::{BTreeMap, HashMap};

use arrow::array::{ArrayRef, new_null_array};
use chrono::NaiveDate;
use driftline_core::names::{Spelling, loose, match_columns, normalize};
use driftline_core::{Column, Drift, DriftKind, Type, Verdict, audit};
use percent_encoding::percent_decode_str;

use super::findings::{Findings, drift_error};
use super::{FilePlan, Input, Slot};
use crate::policy::verdict_option;
use crate::value::value_of;
use crate::{ColumnRule, Contract, Purpose, Rules, is_curated};

/// How Hive and Spark spell a null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// A file with one of these endings stands in its members' paths as a folder would.
const CONTAINERS: [&str; 6] = [".zip", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"];

/// By the name of its column, the value of each such folder in a path. The innermost of one name counts.
fn pairs(path: &str) -> Vec<(String, Option<String>)> {
    let folders = path.rsplit_once(['/', '\\']).map_or("", |(folders, _)| folders);
    let mut pairs: Vec<(String, Option<String>)> = Vec::new();
    for (key, value) in folders.split(['/', '\\']).filter_map(|folder| folder.split_once('=')) {
        let name = normalize(&percent_decode_str(key).decode_utf8_lossy());
        let is_container = CONTAINERS.iter().any(|ending| value.to_ascii_lowercase().ends_with(ending));
        if name.is_empty() || audit::is_audit(&name) || is_container {
            continue;
        }
        let value = percent_decode_str(value).decode_utf8().map_or_else(|_| value.into(), String::from);
        pairs.retain(|(earlier, _)| *earlier != name);
        pairs.push((name, Some(value).filter(|value| !value.is_empty() && value != NULL)));
    }
    pairs
}

pub(super) fn of_input(input: &Input) -> Vec<(String, Option<String>)> {
    if input.has_catalogue { Vec::new() } else { pairs(input.name) }
}

/// The values that its folders would give to the rows of a file with these headers.
pub fn folder_values(path: &str, headers: &[&str], contract: Option<&Contract>) -> BTreeMap<String, Option<String>> {
    let is_agreed = |contract: &Contract, name: &str| {
        let rules = contract.tables().into_iter().flat_map(|(_, table)| &table.columns);
        let agreed: Vec<Spelling> = rules.map(|rule| spelling_of(&rule.column, Some(rule))).collect();
        match_columns(&agreed, &[Spelling::of_name(name)])[0].is_some()
    };
    let is_taken = |(name, _): &(String, _)| {
        headers.iter().all(|header| loose(header) != loose(name)) && contract.is_none_or(|it| is_agreed(it, name))
    };
    pairs(path).into_iter().filter(is_taken).collect()
}

fn spelling_of<'a>(column: &'a Column, rule: Option<&'a ColumnRule>) -> Spelling<'a> {
    Spelling { aliases: rule.map_or(&[], |rule| &rule.aliases), ..Spelling::of_name(&column.name) }
}

/// The inputs that are in a folder of one name, each with its value.
type Values = Vec<(usize, Option<String>)>;

/// Gives each file the values of its folders, except in a column that it has itself.
pub(super) fn resolve(
    slots: &mut Vec<Slot>,
    inputs: &[Input],
    files: &mut [FilePlan],
    rules: &Rules,
    findings: &mut Findings,
) {
    let mut found: Vec<(String, Values)> = Vec::new();
    let mut positions = HashMap::new();
    for (at, input) in inputs.iter().enumerate().filter(|(at, _)| !files[*at].places.is_empty()) {
        for (name, value) in of_input(input) {
            let position = *positions.entry(loose(&name)).or_insert_with(|| {
                found.push((name, Vec::new()));
                found.len() - 1
            });
            found[position].1.push((at, value));
        }
    }

    for (name, mut values) in found {
        let known: Vec<Spelling> = slots.iter().map(|slot| spelling_of(&slot.column, slot.rule)).collect();
        let place = match_columns(&known, &[Spelling::of_name(&name)])[0];
        values.retain(|(at, _)| place.is_none() || !files[*at].places.contains(&place));
        let mut folder = Folder { name, values, inputs, rules, findings };
        let Some(place) = place.or_else(|| folder.add_to(slots)) else { continue };
        for (at, value) in folder.typed(&mut slots[place]) {
            files[at].constants.push((place, value));
        }
    }
}

/// The folders of one name.
struct Folder<'a> {
    name: String,
    values: Values,
    inputs: &'a [Input<'a>],
    rules: &'a Rules<'a>,
    findings: &'a mut Findings,
}

impl Folder<'_> {
    /// A contract, or a table that another program made, takes only the folders that it has columns for.
    fn add_to(&mut self, slots: &mut Vec<Slot>) -> Option<usize> {
        let rules = self.rules;
        if rules.names_columns() || rules.foreign {
            return None;
        }
        if !rules.target.is_empty() {
            let first = self.values.first()?.0;
            let verdict = rules.verdict(DriftKind::Added);
            self.findings.drift(first, Drift::new(DriftKind::Added, &self.name, verdict, self.inputs[first].name));
            if verdict == Verdict::Fail {
                let cause = format!("its folder gives it the unexpected column `{}`", self.name);
                let error = drift_error(DriftKind::Added, &self.name, cause).with_hint(rules.remedy(DriftKind::Added));
                for (at, _) in &self.values {
                    self.findings.refuse(*at, error.clone());
                }
            }
            if verdict != Verdict::Absorb {
                return None;
            }
        }
        let mut column = Column::new(&self.name, Type::TEXT);
        column.annotations.untyped = true;
        column.annotations.curated = is_curated(rules.contract, rules.target);
        slots.push(Slot { column, rule: None, stored: false, has_header: true });
        Some(slots.len() - 1)
    }

    /// A type only if every value reads back as it was written. `None` if all are null.
    fn own_type(&self) -> Option<Type> {
        fn is_exactly<T: std::str::FromStr + ToString>(text: &str) -> bool {
            text.parse::<T>().is_ok_and(|value| value.to_string() == text)
        }
        let texts = || self.values.iter().filter_map(|(_, value)| value.as_deref());
        let is_all_text = self.values.iter().any(|(at, _)| self.inputs[*at].options.all_text == Some(true));
        texts().next()?;
        Some(if is_all_text {
            Type::TEXT
        } else if texts().all(is_exactly::<i64>) {
            Type::Int64
        } else if texts().all(is_exactly::<NaiveDate>) {
            Type::Date
        } else {
            Type::TEXT
        })
    }

    /// Each value in the column's type. One that does not fit refuses its file, or makes the column text.
    fn typed(&mut self, slot: &mut Slot) -> Vec<(usize, ArrayRef)> {
        if let Some(ty) = self.own_type().filter(|_| slot.column.annotations.untyped) {
            slot.column.ty = ty;
            slot.column.annotations.untyped = false;
        }
        let is_required = slot.rule.is_some_and(ColumnRule::needs_a_value);
        let convert = |value: &Option<String>, column: &Column| match value {
            Some(text) => value_of(text, column),
            None if is_required => Err("it is null, and the contract requires a value".into()),
            None => Ok(new_null_array(&column.ty.to_arrow(), 1)),
        };
        if let Some((at, _)) = self.values.iter().find(|(_, value)| convert(value, &slot.column).is_err()) {
            let is_free = slot.rule.is_none();
            let verdict = if is_free { self.rules.verdict(DriftKind::Changed) } else { Verdict::Fail };
            if slot.stored || !is_free {
                let drift = Drift::new(DriftKind::Changed, &slot.column.name, verdict, self.inputs[*at].name);
                self.findings.drift(*at, drift.between(&slot.column.ty, &Type::TEXT));
            }
            if is_free && (verdict == Verdict::Absorb || self.rules.purpose == Purpose::Query) {
                slot.column.ty = Type::TEXT;
            }
        }

        let mut typed = Vec::new();
        for (at, value) in &self.values {
            match convert(value, &slot.column) {
                Ok(value) => typed.push((*at, value)),
                Err(why) => {
                    let cause = format!("its folder does not fit the column `{}`: {why}", slot.column.name);
                    let hint = match slot.rule {
                        Some(_) => "rename the folder, or change the column in the contract".into(),
                        None => format!(
                            "rename the folder; {} makes the column text",
                            verdict_option(DriftKind::Changed, Verdict::Absorb)
                        ),
                    };
                    self.findings
                        .refuse(*at, drift_error(DriftKind::Changed, &slot.column.name, cause).with_hint(hint));
                }
            }
        }
        typed
    }
}
