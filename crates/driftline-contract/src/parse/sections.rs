//! A contract's sections and controls.

use driftline_core::sections::{Extent, Fields, PARENT_ROW, SectionRule};
use driftline_core::{Column, Error, Result, Type};
use serde_saphyr::Spanned;

use super::document::{ControlEntry, SectionEntry, Until};
use super::{fixed_width, line_of};
use crate::contract::invalid;
use crate::suggest::choices_hint;
use crate::{ColumnRule, Contract, Control, Section};

/// `contract` is the entry's own, and `earlier` are the sections above it.
pub(super) fn section(entry: &SectionEntry, mut contract: Contract, earlier: &[Section]) -> Result<Section> {
    let fields = match fixed_width::columns(&entry.columns, &contract.columns)? {
        Some(columns) => Fields::Fixed(columns),
        None => Fields::Delimited(contract.columns.len()),
    };
    let rule = SectionRule {
        name: entry.name.value.clone(),
        extent: extent(entry)?,
        header: entry.header.unwrap_or(matches!(fields, Fields::Delimited(_))),
        optional: entry.optional,
        sheet: entry.sheet.clone(),
        parent: entry.parent.as_ref().map(|parent| parent.value.clone()),
        fields,
    };
    let table = table(entry, earlier)?;
    let neighbours: Vec<&SectionRule> =
        earlier.iter().map(|section| &section.rule).filter(|other| other.sheet == rule.sheet).collect();
    if let Some(previous) = neighbours.last() {
        check_order(previous, &rule).map_err(|error| error.at_line(line_of(&entry.name)))?;
    }
    if let Some(parent) = &entry.parent {
        check_parent(parent, &neighbours)?;
        if contract.columns.iter().any(|rule| rule.column.name == PARENT_ROW) {
            let cause = format!("`parent` adds the column `{PARENT_ROW}`, which the section already names");
            return Err(fault(cause, parent).with_hint("take it out of `columns`"));
        }
        contract.columns.push(parent_row());
    }
    Ok(Section { table, rule, contract })
}

pub(super) fn controls(entries: &[ControlEntry]) -> Result<Vec<Control>> {
    let mut controls: Vec<Control> = Vec::new();
    for ControlEntry { name, actual, expected } in entries {
        if controls.iter().any(|other| other.name == name.value) {
            return Err(fault(format!("two controls are called `{}`", name.value), name).with_hint("rename one"));
        }
        let actual = actual.clone();
        let expected = expected.clone();
        controls.push(Control { name: name.value.clone(), actual, expected, line: line_of(name) });
    }
    Ok(controls)
}

fn fault<T>(cause: impl std::fmt::Display, place: &Spanned<T>) -> Error {
    invalid(cause).at_line(line_of(place))
}

fn extent(entry: &SectionEntry) -> Result<Extent> {
    match (&entry.until, &entry.matching) {
        (None, None) => Ok(Extent::ToEnd),
        (None, Some(pattern)) => checked_regex(&pattern.value, pattern).map(Extent::Matching),
        (Some(until), None) => match &until.value {
            Until::BlankRow => Ok(Extent::UntilBlankRow),
            Until::Rows(0) => Err(fault("a section cannot end after 0 rows", until).with_hint("give 1 or more")),
            Until::Rows(rows) => Ok(Extent::Rows(*rows)),
            Until::Match(pattern) => checked_regex(pattern, until).map(Extent::UntilMatch),
        },
        (Some(until), Some(_)) => {
            Err(fault(format!("the section `{}` has both `until` and `match`", entry.name.value), until)
                .with_hint("keep `until` if sections follow one another, or `match` if their lines are mixed"))
        }
    }
}

fn checked_regex<T>(pattern: &str, place: &Spanned<T>) -> Result<String> {
    regex::bytes::Regex::new(pattern).map(|_| pattern.into()).map_err(|error| {
        let explained = error.to_string();
        let why = explained.lines().last().unwrap_or_default().trim_start_matches("error: ");
        fault(format!("`{pattern}` is not a regular expression: {why}"), place)
            .with_hint(r"put it in single quotes, with \ before each of ( ) [ ] . * + ? | that stands for itself")
    })
}

fn table(entry: &SectionEntry, earlier: &[Section]) -> Result<String> {
    let name = &entry.name;
    let table = entry.table.as_ref().unwrap_or(&entry.name);
    // SQL and some file systems do not tell cases apart.
    let is_same = |ours: &Spanned<String>, theirs: &str| ours.value.to_lowercase() == theirs.to_lowercase();
    if earlier.iter().any(|other| is_same(name, &other.rule.name)) {
        return Err(fault(format!("two sections are called `{}`", name.value), name).with_hint("rename one"));
    }
    if let Some(other) = earlier.iter().find(|other| is_same(table, &other.table)) {
        let cause = format!("the section `{}` already loads into the table `{}`", other.rule.name, other.table);
        return Err(fault(cause, table).with_hint("give each section a `table` of its own"));
    }
    let is_plain = table.value.starts_with(char::is_alphanumeric)
        && table.value.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-'));
    if !is_plain {
        return Err(fault(format!("`{}` cannot be the name of a table's folder", table.value), table)
            .with_hint("give a `table` that starts with a letter or digit, and has only those, `_` and `-`"));
    }
    Ok(table.value.clone())
}

fn check_order(previous: &SectionRule, rule: &SectionRule) -> Result<()> {
    let first = &previous.name;
    let second = &rule.name;
    match (&previous.extent, &rule.extent) {
        (Extent::Matching(_), Extent::Matching(_)) => Ok(()),
        (Extent::Matching(_), _) | (_, Extent::Matching(_)) => {
            Err(invalid(format!("only one of the sections `{first}` and `{second}` has a `match`"))
                .with_hint("give every section a `match` (\".\" takes all other lines), or end each with `until`"))
        }
        (Extent::ToEnd, _) => {
            Err(invalid(format!("the section `{first}` has no end, so `{second}` would never start"))
                .with_hint(format!("give `{first}` an `until`: blank_row, {{rows: N}} or {{match: REGEX}}")))
        }
        _ => Ok(()),
    }
}

fn check_parent(parent: &Spanned<String>, candidates: &[&SectionRule]) -> Result<()> {
    let names: Vec<&str> = candidates.iter().map(|rule| rule.name.as_str()).collect();
    if names.contains(&parent.value.as_str()) {
        return Ok(());
    }
    let hint = match names[..] {
        [] => "list the parent first".into(),
        _ => format!("list the parent first; {}", choices_hint(&parent.value, &names)),
    };
    let cause = format!("the parent `{}` is not an earlier section of the same file or sheet", parent.value);
    Err(fault(cause, parent).with_hint(hint))
}

fn parent_row() -> ColumnRule {
    ColumnRule {
        column: Column::new(PARENT_ROW, Type::Int64),
        sized_by_values: false,
        aliases: Vec::new(),
        optional: false,
        deprecated_until: None,
        default: None,
        check: None,
        unique: false,
        line: 0,
    }
}
