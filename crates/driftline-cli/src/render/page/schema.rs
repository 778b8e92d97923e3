//! A source's timeline as a page.

use driftline::{Column, ColumnFacts, Schema, Type, without_password};

use super::{Cell, Page, Part, Step, Track};
use crate::render::{counted, timeline};

impl Page {
    pub(crate) fn of_schema(source: &str, schema: &Schema) -> Self {
        let tables = if schema.sections.is_empty() { std::slice::from_ref(schema) } else { &schema.sections };
        let files = &tables[0].timeline.files;
        let dates = files.iter().filter_map(|file| file.date);
        let summary = [
            Some(counted(schema.files, "file")),
            dates.clone().min().zip(dates.max()).map(|(first, last)| format!("{first} to {last}")),
            schema.rows.map(|rows| counted(rows, "row")),
            Some(counted(tables.iter().map(|table| table.columns.len() as u64).sum(), "column")),
            (!schema.layouts.is_empty()).then(|| counted(schema.layouts.len() as u64, "layout")),
        ];
        Self {
            title: without_password(source),
            summary: summary.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            step_noun: "file",
            parts: tables.iter().map(part).collect(),
        }
    }
}

fn part(schema: &Schema) -> Part {
    let steps = schema.timeline.files.iter().map(|file| Step {
        label: file
            .date
            .map_or_else(|| file.file.rsplit('/').next().unwrap_or_default().into(), |date| date.to_string()),
        name: file.file.clone(),
        rows: file.rows,
        rejected: file.rejected,
        changes: Vec::new(),
    });
    let mut steps: Vec<Step> = steps.collect();
    for changes in schema.timeline.changes.chunk_by(|a, b| a.at == b.at) {
        steps[changes[0].at].changes = timeline::change_lines(changes);
    }
    let columns = schema.columns.iter().enumerate().map(|(at, column)| track(column, schema.timeline.columns.get(at)));
    let mut columns: Vec<Track> = columns.collect();
    columns.sort_by_key(|track| track.cells.first().map_or(usize::MAX, |(at, _)| *at));
    Part { name: schema.name.clone(), steps, columns }
}

fn track(column: &Column, facts: Option<&ColumnFacts>) -> Track {
    let track = Track { name: column.name.clone(), ty: column.ty.to_string(), ..Track::default() };
    let Some(facts) = facts else { return track };
    // A column that a few files spoiled is text, and those few are what should stand out.
    let kind = |ty: &Type| {
        if ty.is_number() {
            Type::Int64
        } else if ty.is_textual() {
            Type::String(None)
        } else {
            ty.clone()
        }
    };
    let mut kinds: Vec<(Type, usize)> = Vec::new();
    for own in facts.types.iter().filter_map(|(_, ty)| ty.as_ref()).map(kind) {
        match kinds.iter_mut().find(|(known, _)| *known == own) {
            Some((_, count)) => *count += 1,
            None => kinds.push((own, 1)),
        }
    }
    let usual = kinds.into_iter().rev().max_by_key(|(_, count)| *count).map(|(kind, _)| kind);
    let cell = |ty: &Option<Type>| match ty.as_ref().map(kind) {
        None => Cell::OnlyNulls,
        own if own == usual => Cell::Present,
        _ => Cell::OtherType,
    };
    Track {
        null_share: facts.null_share.map(|share| (share, timeline::null_share(facts))),
        reason: [Some(facts.reason.clone()), timeline::why_not_narrower(facts)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; "),
        cells: facts.types.iter().map(|(at, ty)| (*at, cell(ty))).collect(),
        ..track
    }
}
