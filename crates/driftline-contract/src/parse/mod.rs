//! Reads a contract from YAML or JSON, and finds every fault that needs no data.

mod columns;
mod document;
mod fixed_width;
mod keywords;
mod salvage;
mod sections;
mod variables;

use driftline_core::target::Mode;
use driftline_core::{DriftKind, Error, ErrorCode, ReadOptions, Result, Verdict};

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::contract::{Sql, invalid, with_quoted_line};

use self::document::{ColumnEntry, DeriveEntry, Document, DriftEntry, Layer};
use crate::suggest::choices_hint;
use crate::{Contract, TableRules, check_verdict};

pub use self::variables::refuse_variables;

const DEFAULT_MAX_NEW_COLUMNS: usize = 3;
const QUOTE_COMMAS: &str = "inside { }, quote a type that has a comma, as in \"decimal(18,2)\"";

impl Contract {
    /// `origin` names the text in messages. JSON is read as the YAML that it also is.
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        parse(text, origin, false)
    }

    /// As [`Self::parse`], for a database table, whose catalogue can stand in for `columns`.
    pub fn parse_for_table(text: &str, origin: &str) -> Result<Self> {
        parse(text, origin, true)
    }
}

fn parse(text: &str, origin: &str, is_for_table: bool) -> Result<Contract> {
    let contract = read(text).and_then(|document| validate(document, text, origin, is_for_table));
    contract.map_err(|error| with_quoted_line(text, error).in_file(origin))
}

fn read(text: &str) -> Result<Document> {
    serde_saphyr::from_str(text).map_err(|error| syntax_error(&error))
}

/// The keys that a contract sets, with their values as it wrote them.
pub(crate) fn as_written(text: &str) -> Result<Value> {
    fn is_set(key: &str, value: &mut Value) -> bool {
        match value {
            Value::Object(keys) => keys.retain(|key, value| is_set(key, value)),
            Value::Array(items) => items.iter_mut().for_each(|item| _ = is_set("", item)),
            _ => {}
        }
        let is_empty = value.as_object().is_some_and(|keys| keys.is_empty())
            || (value.as_array().is_some_and(Vec::is_empty) && key != "null_values");
        !(value.is_null() || is_empty || (*value == false && ["key", "optional", "unique"].contains(&key)))
    }
    let mut value = serde_json::to_value(read(text)?).map_err(Error::internal)?;
    is_set("", &mut value);
    Ok(value)
}

/// The JSON Schema of a contract, for editors.
pub fn json_schema() -> Value {
    let mut schema =
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Document>().to_value();
    schema["properties"]["required"] = schema["properties"]["columns"].clone();
    schema
}

fn line_of<T>(spanned: &Spanned<T>) -> u64 {
    spanned.referenced.line()
}

fn syntax_error(error: &serde_saphyr::Error) -> Error {
    use serde_saphyr::Error::{SerdeMissingField, SerdeUnknownField, SerdeUnknownVariant};
    let error = error.without_snippet();
    let described = match error {
        SerdeUnknownField { field, .. } if field.ends_with(')') => {
            invalid(format!("unknown key `{field}`")).with_hint(QUOTE_COMMAS)
        }
        SerdeUnknownField { field, expected, .. } => {
            invalid(format!("unknown key `{field}`")).with_hint(choices_hint(field, expected))
        }
        SerdeUnknownVariant { variant, expected, .. } => {
            invalid(format!("unknown value `{variant}`")).with_hint(choices_hint(variant, expected))
        }
        SerdeMissingField { field, .. } => {
            invalid(format!("the key `{field}` is missing")).with_hint(format!("add `{field}: …`"))
        }
        other => invalid(format!("this is not a valid contract: {other}"))
            .with_hint("a contract is YAML or JSON, with `dataset`, `version` and `columns`"),
    };
    match error.location() {
        Some(location) => described.at_line(location.line()),
        None => described,
    }
}

fn check_alert(alert: &Spanned<String>) -> Result<String> {
    let is_mail = alert.value.strip_prefix("mailto:").is_some_and(|address| address.contains(['@', '$']));
    match is_mail || ["http://", "https://", "${"].iter().any(|start| alert.value.starts_with(start)) {
        true => Ok(alert.value.clone()),
        false => Err(invalid("an alert is neither a mail address nor a webhook")
            .at_line(line_of(alert))
            .with_hint("write mailto:NAME@HOST, an https:// URL, or ${VARIABLE}")),
    }
}

fn validate(document: Document, text: &str, origin: &str, is_for_table: bool) -> Result<Contract> {
    if let Some(derived) = document.derive.first()
        && !document.sections.is_empty()
    {
        return Err(invalid("with `sections`, each has its own `derive`")
            .at_line(line_of(&derived.name))
            .with_hint("move it into the section whose columns it uses"));
    }
    if let Some(section) = document.sections.first()
        && !document.columns.is_empty()
    {
        return Err(invalid("a contract has `columns` or `sections`, not both")
            .at_line(line_of(&section.name))
            .with_hint("move the columns into the section that they belong to"));
    }
    if let Some(sql) = document.delete_when.as_ref().filter(|_| document.columns.is_empty()) {
        let hint = "list the key and the columns that it uses under `columns`; sections cannot have it";
        return Err(invalid("`delete_when` needs the contract's `columns`").at_line(line_of(sql)).with_hint(hint));
    }
    let mut verdicts = verdicts(&document.drift)?;
    if document.allow_new_columns == Some(false) {
        verdicts.insert(0, (DriftKind::Added, Verdict::Fail));
    }
    if let Some(percent) =
        document.rejects.max_percent.as_ref().filter(|percent| !(0.0..=100.0).contains(&percent.value))
    {
        return Err(invalid("`max_percent` must be from 0 to 100").at_line(line_of(percent)));
    }
    if let Some(mode) = document.mode.as_ref().filter(|mode| mode.value != Mode::Merge && document.cursor.is_some()) {
        return Err(invalid(format!("a `cursor` merges what changed, and does not go with `{}`", mode.value))
            .at_line(line_of(mode))
            .with_hint("take out one of the two"));
    }
    let table_rules = TableRules {
        cursor: document
            .cursor
            .filter(|name| name != "false")
            .map(|name| if name == "true" { String::new() } else { name }),
        look_back: document.look_back,
        filter: document.filter,
        exclude_columns: document.exclude_columns.into(),
    };
    let names_no_column = document.columns.is_empty() && (is_for_table || table_rules != TableRules::default());
    let settings = Contract {
        origin: origin.into(),
        text: text.into(),
        dataset: document.dataset,
        version: document.version,
        owner: document.owner,
        curated: document.layer == Some(Layer::Curated),
        columns: Vec::new(),
        derived: Vec::new(),
        sections: Vec::new(),
        controls: Vec::new(),
        verdicts,
        max_new_columns: document.drift.max_new_columns,
        max_reject_percent: document.rejects.max_percent.map(|percent| percent.value),
        read: document.read.into_iter().map(with_glob).collect::<Result<_>>()?,
        merge_order: document.merge_order.map(|column| column.value),
        mode: document.mode.map(|mode| mode.value),
        partition_by: document.partition_by.into(),
        delete_when: document.delete_when.map(|sql| Sql { line: line_of(&sql), text: sql.value }),
        deletes: document.deletes,
        max_removed_percent: document.max_removed_percent,
        keeps_history: document.history == Some(true),
        replace_by: document.replace_by.into(),
        table_rules,
        alerts: document.alerts.iter().map(check_alert).collect::<Result<_>>()?,
    };
    let mut sections = Vec::new();
    for entry in &document.sections {
        let contract = with_columns(&settings, &entry.columns, &entry.derive).map_err(|error| match error.line() {
            Some(_) => error,
            None => error.at_line(line_of(&entry.name)),
        })?;
        sections.push(sections::section(entry, contract, &sections)?);
    }
    fixed_width::refuse_positions(&document.columns, "put the columns in a section, which may be the only one")?;
    let whole = if sections.is_empty() && (!names_no_column || !document.derive.is_empty()) {
        with_columns(&settings, &document.columns, &document.derive)?
    } else {
        settings
    };
    let controls = sections::controls(&document.controls)?;
    let contract = Contract { sections, controls, ..whole };
    variables::refuse_in_sql(&contract).map(|()| contract)
}

/// The contract for one table.
fn with_columns(settings: &Contract, entries: &[ColumnEntry], derive: &[DeriveEntry]) -> Result<Contract> {
    if entries.is_empty() {
        return Err(
            invalid("the contract names no column").with_hint("list them under `columns`, each with a name and a type")
        );
    }
    let is_dynamic = entries.iter().any(columns::is_dynamic);
    let columns = columns::rules(entries)?;
    Ok(Contract {
        derived: columns::derivations(derive, &columns)?,
        columns,
        max_new_columns: settings.max_new_columns.or((!is_dynamic).then_some(DEFAULT_MAX_NEW_COLUMNS)),
        ..settings.clone()
    })
}

fn verdicts(drift: &DriftEntry) -> Result<Vec<(DriftKind, Verdict)>> {
    let stated = [
        (DriftKind::Added, &drift.added),
        (DriftKind::Removed, &drift.removed),
        (DriftKind::Renamed, &drift.renamed),
        (DriftKind::Widened, &drift.widened),
        (DriftKind::Changed, &drift.changed),
        (DriftKind::Reordered, &drift.reordered),
    ];
    let mut verdicts = Vec::new();
    for (kind, verdict) in stated {
        let Some(verdict) = verdict else { continue };
        check_verdict(kind, verdict.value)
            .map_err(|error| error.with_code(ErrorCode::InvalidContract).at_line(line_of(verdict)))?;
        verdicts.push((kind, verdict.value));
    }
    Ok(verdicts)
}

fn with_glob(mut options: ReadOptions) -> Result<(Option<GlobMatcher>, ReadOptions)> {
    let compile =
        |files: String| GlobBuilder::new(&files).case_insensitive(true).build().map(|glob| glob.compile_matcher());
    let glob = options
        .files
        .take()
        .map(compile)
        .transpose()
        .map_err(|error| invalid(format!("`files` under `read`: {error}")).with_source(error))?;
    Ok((glob, options))
}

#[cfg(test)]
mod tests;
