//! A source's columns, and how its files are read.

use driftline::{Column, ColumnFacts, DecimalMark, Layout, Opt, Schema, Setting};

use super::report::drift_lines;
use super::{Align, Table, counted, printable, timeline};

const MOST_LAYOUTS: usize = 20;

pub(crate) fn schema(schema: &Schema) -> String {
    let section = |section: &Schema| {
        format!("Section {}\n\n{}", printable(section.name.as_deref().unwrap_or_default()), table(section))
    };
    let tables = if schema.sections.is_empty() {
        table(schema)
    } else {
        schema.sections.iter().map(section).collect::<Vec<_>>().join("\n")
    };
    tables + &drift_lines(&schema.drift)
}

fn table(schema: &Schema) -> String {
    let alignment = |heading: &str| if heading == "nulls" { Align::Right } else { Align::Left };
    let mut table = Table::new(["name", "type", "header", "nulls", "notes"].map(|it| (it, alignment(it))));
    for (at, column) in schema.columns.iter().enumerate() {
        let facts = schema.timeline.columns.get(at);
        let nulls = facts.map(timeline::null_share).unwrap_or_default();
        table.push([&column.name, &column.ty.to_string(), &column.original_name, &nulls, &notes(column, facts)]);
    }
    let mut text: String = table.lines().map(|line| line + "\n").chain(["\n".into()]).collect();
    let explain = |facts: &ColumnFacts| Some(format!("{} is {}", facts.name, timeline::why_not_narrower(facts)?));
    let explanations: Vec<String> = schema.timeline.columns.iter().filter_map(explain).collect();
    if !explanations.is_empty() {
        text.extend(explanations.iter().map(|line| format!("{}\n", printable(line))));
        text.push('\n');
    }
    let rows = schema.rows.map_or(String::new(), |rows| format!(", {}", counted(rows, "row")));
    text += &format!("{}, {}{rows}\n", counted(schema.columns.len() as u64, "column"), counted(schema.files, "file"));
    text.extend(schema.layouts.iter().take(MOST_LAYOUTS).map(layout));
    if schema.layouts.len() > MOST_LAYOUTS {
        text += &format!(
            "  and {}; {} lists them all\n",
            counted((schema.layouts.len() - MOST_LAYOUTS) as u64, "more layout"),
            Opt::Json
        );
    }
    text + &timeline::changes(&schema.timeline)
}

fn notes(column: &Column, facts: Option<&ColumnFacts>) -> String {
    let notes = [
        facts.map(|facts| facts.reason.clone()),
        column.key.then(|| "key".into()),
        (!column.nullable).then(|| "not null".into()),
        column.pattern.as_ref().map(|pattern| format!("pattern {pattern}")),
        column.default.as_ref().map(|default| format!("default {default}")),
        column.annotations.date_order.map(|order| format!("date order {order}")),
        column.annotations.decimal_mark.filter(|mark| *mark == DecimalMark::Comma).map(|_| "decimal comma".into()),
        column.comment.clone(),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

const DECLARED: &str = "declared";
const DEFAULT: &str = "by default or by byte order mark";
const GUESSED: &str = "guessed";

/// An encoding is never guessed.
fn origin(setting: &Setting) -> &'static str {
    match setting.name.as_str() {
        _ if setting.declared => DECLARED,
        "encoding" => DEFAULT,
        _ => GUESSED,
    }
}

fn layout(layout: &Layout) -> String {
    let others = if layout.files > 1 { format!(" and {} more", layout.files - 1) } else { String::new() };
    let mut text =
        format!("  {}{others}: {}\n", printable(&layout.first_file), counted(layout.headers.len() as u64, "column"));
    for label in [DECLARED, DEFAULT, GUESSED] {
        let settings = layout.settings.iter().filter(|setting| origin(setting) == label);
        let settings: Vec<String> =
            settings.map(|setting| format!("{} `{}`", setting.name, printable(&setting.value))).collect();
        if !settings.is_empty() {
            text += &format!("    {label}: {}\n", settings.join(", "));
        }
    }
    text
}
