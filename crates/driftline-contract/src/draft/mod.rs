//! A first contract, from what a source was found to hold.

mod renames;

use std::collections::HashMap;

use driftline_core::names::{comparisons, normalize, units};
use driftline_core::sections::{Extent, SectionRule};
use driftline_core::source::{Naming, Offer, Profile};
use driftline_core::{Column, Error, ErrorCode, ReadOptions, Result, Type, Warning, WarningCode, audit};
use serde_json::{Map, Value, json};

use self::renames::Rename;
use crate::yaml::{self, COMMENT};
use crate::{Input, Judgement, Rules, judge};

/// One table's sources, oldest first.
#[derive(Debug)]
pub struct Table<'a> {
    pub section: Option<&'a SectionRule>,
    pub inputs: Vec<Input<'a>>,
}

#[derive(Debug)]
pub struct Draft {
    pub text: String,
    pub warnings: Vec<Warning>,
}

/// A unit or a comparison is part of what a column is, so a header that has one is its name.
pub(crate) fn name_of(column: &Column) -> &str {
    let header = &column.original_name;
    let has_signs = !units(header).is_empty() || !comparisons(header).is_empty();
    if has_signs && normalize(header) == column.name { header } else { &column.name }
}

fn judged(inputs: &[Input]) -> Result<Judgement> {
    let judgement = judge(inputs, &Rules::default());
    match judgement.refusals.first() {
        Some(refusal) => Err(refusal.error.clone().in_file(inputs[refusal.input].name)),
        None => Ok(judgement),
    }
}

/// `read` are the choices that the user made, which the contract keeps.
pub fn draft(dataset: &str, tables: &[Table], read: &ReadOptions) -> Result<Draft> {
    let mut contract = json!({"dataset": dataset, "version": 1});
    let mut warnings = Vec::new();
    contract[COMMENT] = json!([
        "A draft. Each comment below marks a guess to check. Add an `owner`, and `key`, `nullable` and `alerts` as needed."
    ]);
    let mut sections = Vec::new();
    let mut has_narrower = false;
    for table in tables {
        let Columns { entries: columns, warnings: found, is_mixed } = columns(&table.inputs)?;
        warnings.extend(found);
        has_narrower |= is_mixed;
        match table.section {
            Some(rule) => sections.push(section(rule, columns)),
            None if columns.is_empty() => {
                return Err(Error::new(ErrorCode::EmptySource, "there is no column to draft a contract from")
                    .with_hint("give files that have rows"));
            }
            None => contract["columns"] = columns.into(),
        }
    }
    if !sections.is_empty() {
        contract["sections"] = sections.into();
    }
    if has_narrower {
        contract["drift"] = json!({"changed": "absorb"});
        let text = "the files declare different types for a column, so the draft has `changed: absorb`";
        warnings.push(Warning::new(WarningCode::ContractAdvice, text));
    }
    let mut read = read.clone();
    if tables.iter().flat_map(|table| &table.inputs).any(|input| input.profile.short_rows > 0) {
        read.short_rows.get_or_insert(driftline_core::ShortRows::Pad);
    }
    let Ok(Value::Object(mut read)) = serde_json::to_value(read) else {
        return Err(Error::internal("no options"));
    };
    read.retain(|_, value| !value.is_null());
    if !read.is_empty() {
        contract["read"] = read.into();
    }
    Ok(Draft { text: yaml::document(&contract), warnings })
}

fn section(rule: &SectionRule, columns: Vec<Value>) -> Value {
    let mut section = json!({"name": rule.name, COMMENT: ["Guessed from the first file: name the section, and check where it ends."]});
    match &rule.extent {
        Extent::UntilBlankRow => section["until"] = json!("blank_row"),
        Extent::Matching(pattern) => section["match"] = json!(pattern),
        _ => {}
    }
    if rule.optional {
        section["optional"] = json!(true);
    }
    section["header"] = json!(rule.header);
    section["columns"] = columns.into();
    section
}

/// One table's `columns`.
struct Columns {
    entries: Vec<Value>,
    warnings: Vec<Warning>,
    /// The sources declare different types for one column.
    is_mixed: bool,
}

fn columns(inputs: &[Input]) -> Result<Columns> {
    let first = judged(inputs)?;
    let renames = renames::find(inputs, &first);
    // The values of all of a column's names have a say in its type.
    let latest = |mut place: usize| {
        while let Some(rename) = renames.iter().find(|rename| rename.old == place) {
            place = rename.new;
        }
        place
    };
    let united = |(input, file): (&Input, &crate::FilePlan)| {
        let mut profile = Profile::clone(input.profile);
        for (column, place) in profile.columns.iter_mut().zip(&file.places) {
            if let Some(place) = place.filter(|place| latest(*place) != *place) {
                column.header.clone_from(&first.columns[latest(place)].original_name);
            }
        }
        profile
    };
    let profiles: Vec<Profile> = inputs.iter().zip(&first.files).map(united).collect();
    let inputs: Vec<Input> = inputs.iter().zip(&profiles).map(|(input, profile)| Input { profile, ..*input }).collect();
    let judgement = judged(&inputs)?;

    let files: Vec<_> = inputs.iter().zip(&judgement.files).filter(|(_, file)| !file.places.is_empty()).collect();
    let mut counts = HashMap::<usize, usize>::new();
    let mut order = Vec::new();
    let mut is_mixed = false;
    for (input, file) in files.iter().rev() {
        for (column, place) in
            input.profile.columns.iter().zip(&file.places).filter_map(|(column, place)| Some((column, (*place)?)))
        {
            if !counts.contains_key(&place) {
                order.push(place);
            }
            *counts.entry(place).or_default() += 1;
            is_mixed |= !input.has_catalogue
                && matches!(&column.offer, Offer::Declared(own) if own.ty != judgement.columns[place].ty);
        }
    }
    for (place, _) in files.iter().flat_map(|(_, file)| &file.constants) {
        if !counts.contains_key(place) {
            order.push(*place);
        }
        *counts.entry(*place).or_default() += 1;
    }
    let entry = |place: usize| {
        let column = &judgement.columns[place];
        let own = renames.iter().filter(|rename| first.columns[latest(rename.new)].name == column.name);
        let is_unnamed = files.iter().all(|(input, _)| input.profile.naming == Naming::Position);
        let is_declared = files.iter().any(|(input, _)| input.has_catalogue);
        entry(column, &own.collect::<Vec<_>>(), &first.columns, (counts[&place], files.len()), is_unnamed, is_declared)
    };
    let entries =
        order.into_iter().filter(|place| !audit::is_audit(&judgement.columns[*place].name)).map(entry).collect();
    Ok(Columns { entries, warnings: judgement.warnings, is_mixed })
}

fn entry(
    column: &Column,
    renames: &[&Rename],
    before: &[Column],
    (count, all): (usize, usize),
    is_unnamed: bool,
    is_declared: bool,
) -> Value {
    let mut keys = Map::new();
    let mut guesses = Vec::new();
    let mut set = |key: &str, value: Value| drop(keys.insert(key.into(), value));
    set("name", json!(name_of(column)));
    set("type", json!(column.ty.to_string()));
    if is_declared && !column.nullable {
        set("nullable", json!(false));
    }
    if column.key {
        set("key", json!(true));
    }
    if count < all {
        set("optional", json!(true));
        guesses.push(format!("Only {count} of the {all} files have it."));
    }
    if !renames.is_empty() {
        set("aliases", renames.iter().map(|rename| before[rename.old].original_name.as_str()).collect());
    }
    for Rename { old, new, file, why } in renames {
        guesses.push(format!(
            "`{}` seems to have become `{}` in {file}: {why}.",
            before[*old].original_name, before[*new].original_name
        ));
    }
    if let Some(comment) = &column.comment {
        set("comment", json!(comment));
    }
    if column.annotations.untyped && column.ty == Type::TEXT {
        guesses.push("It has held only nulls, so its type is not known.".into());
    }
    if is_unnamed && column.name == "column_1" {
        guesses.push("There is no header, so these columns need names.".into());
    }
    if !guesses.is_empty() {
        set(COMMENT, json!([guesses.join(" ")]));
    }
    keys.into()
}
