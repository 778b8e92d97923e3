//! A contract's columns, with their types in any of the accepted spellings.

use std::collections::HashMap;

use driftline_core::names::normalize;
use driftline_core::{Column, Result, Type, audit};
use driftline_values::Pattern;
use serde_saphyr::Spanned;

use super::document::{ColumnEntry, DeriveEntry};
use super::line_of;
use crate::contract::invalid;
use crate::suggest::choices_hint;
use crate::value::value_of;
use crate::{ColumnRule, Derivation, Sql};

const DYNAMIC: &str = "id_Dynamic";
const TALEND_TYPES: [(&str, &str); 15] = [
    ("id_Boolean", "boolean"),
    ("id_Byte", "int16"),
    ("id_Short", "int16"),
    ("id_Integer", "int32"),
    ("id_Long", "int64"),
    ("id_Float", "float32"),
    ("id_Double", "float64"),
    ("id_BigDecimal", "decimal"),
    ("id_Character", "string(1)"),
    ("id_String", "string"),
    ("id_Document", "text"),
    ("id_byte[]", "binary"),
    ("id_Date", "timestamp"),
    ("id_List", "json"),
    ("id_Object", "json"),
];
const OWN_TYPES: [&str; 14] = [
    "boolean",
    "int16",
    "int32",
    "int64",
    "float32",
    "float64",
    "decimal(p,s)",
    "string",
    "binary",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "json",
];
/// Stands in for a decimal with no sizes until its values are known.
const UNSIZED_DECIMAL: Type = Type::Decimal(18, 0);

pub(super) fn is_dynamic(entry: &ColumnEntry) -> bool {
    entry.ty.value.eq_ignore_ascii_case(DYNAMIC)
}

pub(super) fn rules(entries: &[ColumnEntry]) -> Result<Vec<ColumnRule>> {
    let mut owners: HashMap<String, usize> = HashMap::new();
    let mut rules: Vec<ColumnRule> = Vec::new();
    for entry in entries.iter().filter(|entry| !is_dynamic(entry)) {
        let fault = |cause: String| invalid(cause).at_line(line_of(&entry.name));
        let rule = rule(entry)?;
        if rule.column.name.is_empty() || audit::is_audit(&rule.column.name) {
            return Err(fault(format!("`{}` cannot be a column's name", entry.name.value))
                .with_hint("give another, and put this one under `aliases`"));
        }
        // Aliases are compared whole: `Fee (£)` and `Fee ($)` may well belong to two columns.
        for spelling in rule.aliases.iter().map(|alias| alias.to_lowercase()).chain([rule.column.name.clone()]) {
            let owner = *owners.entry(spelling.clone()).or_insert(rules.len());
            if let Some(other) = rules.get(owner) {
                let cause = format!("`{spelling}` already stands for the column `{}`", other.column.name);
                return Err(fault(cause).with_hint("each name and alias may belong to one column"));
            }
        }
        rules.push(rule);
    }
    Ok(rules)
}

fn rule(entry: &ColumnEntry) -> Result<ColumnRule> {
    let name = &entry.name.value;
    let line = line_of(&entry.name);
    let talend = TALEND_TYPES.iter().find(|(talend, _)| talend.eq_ignore_ascii_case(&entry.ty.value));
    let ty =
        sized_type(entry, talend.map(|(_, spelled)| *spelled)).map_err(|error| error.at_line(line_of(&entry.ty)))?;

    let mut column = Column::new(normalize(name), ty.clone().unwrap_or(UNSIZED_DECIMAL));
    column.original_name = name.clone();
    column.nullable = entry.nullable.unwrap_or(true);
    column.key = entry.key;
    column.talend_type = talend.map(|(talend, _)| (*talend).into()).or_else(|| entry.talend_type.clone());
    // Talend keeps a pattern as Java source, quotes and all, and keeps an empty one on every column.
    column.pattern = entry
        .pattern
        .as_deref()
        .map(|pattern| pattern.trim_matches('"'))
        .filter(|pattern| !pattern.is_empty())
        .map(String::from);
    column.default =
        entry.default.clone().filter(|default| !default.is_empty() || (talend.is_none() && column.ty.is_textual()));
    column.comment = entry.comment.clone();
    column.db_name = entry.db_name.clone();
    column.db_type = entry.db_type.clone();

    let fault = |cause: String| invalid(format!("column `{name}`: {cause}")).with_column(name).at_line(line);
    if let Some(pattern) = &column.pattern {
        let compiled = Pattern::new(pattern).map_err(|why| fault(format!("in the pattern `{pattern}`, {why}")))?;
        let suits = if compiled.has_date() { column.ty.has_date() } else { column.ty == Type::Time };
        if !suits {
            return Err(fault(format!("the pattern `{pattern}` cannot give a {}", column.ty))
                .with_hint("change the type, or take the pattern out"));
        }
    }
    if let (None, Some(default)) = (&ty, &column.default) {
        let places = default.split_once('.').map_or(0, |(_, places)| places.len().min(18));
        column.ty = Type::Decimal(18, places as u8);
    }
    let default = column
        .default
        .as_ref()
        .map(|default| value_of(default, &column).map_err(|why| fault(format!("the default {why}"))));
    Ok(ColumnRule {
        default: default.transpose()?,
        column,
        sized_by_values: ty.is_none(),
        aliases: entry.aliases.clone(),
        optional: entry.optional,
        deprecated_until: entry.deprecated_until,
        check: entry.check.as_ref().map(|check| Sql { text: check.value.clone(), line: line_of(check) }),
        unique: entry.unique,
        line,
    })
}

pub(super) fn derivations(entries: &[DeriveEntry], columns: &[ColumnRule]) -> Result<Vec<Derivation>> {
    let mut derived: Vec<Derivation> = Vec::new();
    for DeriveEntry { name, sql, ty, comment } in entries {
        let parse = |ty: &Spanned<String>| {
            let fault =
                |why| invalid(format!("column `{}`: {why}", name.value)).with_column(&name.value).at_line(line_of(ty));
            ty.value.parse().map_err(|why: String| fault(why).with_hint(choices_hint(&ty.value, &OWN_TYPES)))
        };
        let mut column = Column::new(normalize(&name.value), ty.as_ref().map_or(Ok(Type::TEXT), parse)?);
        column.original_name = name.value.clone();
        column.comment = comment.clone();
        let mut taken = columns.iter().map(|rule| &rule.column).chain(derived.iter().map(|earlier| &earlier.column));
        if column.name.is_empty() || audit::is_audit(&column.name) || taken.any(|other| other.name == column.name) {
            let error = invalid(format!("`{}` cannot be a derived column's name", name.value));
            return Err(error.at_line(line_of(name)).with_hint("give one that no other column has"));
        }
        derived.push(Derivation {
            column,
            is_typed: ty.is_some(),
            sql: Sql { text: sql.value.clone(), line: line_of(sql) },
        });
    }
    Ok(derived)
}

/// The type with the sizes that other keys give it. `None` is a decimal that has none.
fn sized_type(entry: &ColumnEntry, talend: Option<&str>) -> Result<Option<Type>> {
    let positive = |size: Option<i64>| size.filter(|size| *size > 0);
    // In a fixed-width line, `length` is the width and says nothing of the type.
    let length = entry.length.filter(|_| entry.start.is_none());
    let bare = talend.map_or_else(|| entry.ty.value.trim().to_ascii_lowercase(), String::from);
    let spelled = match bare.as_str() {
        "decimal" | "numeric" | "number" => {
            let (digits, places) =
                if talend.is_some() { (length, entry.precision) } else { (entry.precision, entry.scale) };
            match (positive(digits), positive(places)) {
                (None, None) => return Ok(None),
                (digits, places) => format!("decimal({},{})", digits.unwrap_or(38), places.unwrap_or(0)),
            }
        }
        "string" | "varchar" => positive(length).map_or(bare, |length| format!("string({length})")),
        _ => talend.unwrap_or(&entry.ty.value).into(),
    };
    spelled.parse().map(Some).map_err(|why: String| {
        let error = invalid(format!("column `{}`: {why}", entry.name.value)).with_column(&entry.name.value);
        if !why.starts_with("unknown") {
            error
        } else if spelled.starts_with("id_") {
            error.with_hint(choices_hint(&spelled, &TALEND_TYPES.map(|(talend, _)| talend)))
        } else {
            error.with_hint(choices_hint(&spelled, &OWN_TYPES))
        }
    })
}
