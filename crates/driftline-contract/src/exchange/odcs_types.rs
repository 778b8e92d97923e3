//! The type of a standard contract's property, and the spelling of its dates.

use driftline_core::names::field_name;
use driftline_core::{Result, Type};
use driftline_values::Pattern;
use serde_json::Value;

use super::odcs_values::{list, own, text, unfit};

/// Names for what is read without a pattern.
const ISO_FORMATS: [&str; 6] = ["date", "time", "date-time", "iso8601", "iso-8601", "rfc3339"];
/// Only a whole column can be a decimal with no sizes. This one widens as its values need.
const NESTED_DECIMAL: Type = Type::Decimal(18, 0);

/// As a contract spells it.
pub(super) fn type_of(property: &Value) -> String {
    let options = &property["logicalTypeOptions"];
    let physical = text(&property["physicalType"]).unwrap_or_default();
    let kind = property["logicalType"].as_str().unwrap_or_default().to_ascii_lowercase();
    let is_of_kind = |ty: &Type| match kind.as_str() {
        "integer" | "number" => ty.is_number(),
        "date" | "timestamp" => ty.has_date(),
        "string" => ty.is_textual(),
        "time" => *ty == Type::Time,
        "boolean" => *ty == Type::Boolean,
        "array" => matches!(ty, Type::List(_) | Type::Json),
        "object" => matches!(ty, Type::Struct(_) | Type::Json),
        _ => true,
    };
    let length = options["maxLength"].as_u64().and_then(|length| u32::try_from(length).ok()).filter(|most| *most > 0);
    // The physical type says more, so it is taken if Driftline knows it and it is of the logical type's kind.
    let known = physical.parse::<Type>().ok().filter(is_of_kind);
    let format = options["format"].as_str().unwrap_or_default();
    let is_sized_elsewhere = own(property).any(|(key, _)| key == "length");
    let is_bare = physical.starts_with("id_") || (is_unsized(&physical) && kind != "integer") || is_sized_elsewhere;
    let ty = match (kind.as_str(), known) {
        _ if is_bare => return physical,
        (_, Some(Type::String(None))) => Type::String(length),
        ("integer", _) if format == "i64" => Type::Int64,
        (_, Some(known)) => known,
        ("integer", _) if ["i8", "u8", "i16"].contains(&format) => Type::Int16,
        ("integer", _) if ["u16", "i32"].contains(&format) => Type::Int32,
        ("integer", _) if format == "u64" || format.ends_with("128") => Type::Decimal(38, 0),
        ("integer", _) => Type::Int64,
        ("number", _) if format == "f32" || format == "f64" => Type::Float64,
        ("number", _) => return "decimal".into(),
        ("array" | "", _) if property["items"].is_object() => Type::List(Box::new(nested_type(&property["items"]))),
        ("object" | "", _) if !list(&property["properties"]).is_empty() => {
            let field = |field: &Value| (field_name(&text(&field["name"]).unwrap_or_default()), nested_type(field));
            Type::Struct(list(&property["properties"]).iter().map(field).collect())
        }
        ("array" | "object", _) => Type::Json,
        (other, _) => other.parse().ok().filter(|ty| *ty != Type::TEXT).unwrap_or(Type::String(length)),
    };
    with_time_and_zone(ty, options).to_string()
}

fn is_unsized(spelled: &str) -> bool {
    ["decimal", "numeric", "number"].contains(&spelled.to_ascii_lowercase().as_str())
}

/// With a stand-in for a spelling that is no whole type.
pub(super) fn nested_type(property: &Value) -> Type {
    let spelled = type_of(property);
    let by_kind = || match property["logicalType"].as_str().unwrap_or_default() {
        kind if kind == "number" || is_unsized(&spelled) => NESTED_DECIMAL,
        "integer" => Type::Int64,
        "object" | "array" => Type::Json,
        kind => with_time_and_zone(kind.parse().unwrap_or(Type::TEXT), &property["logicalTypeOptions"]),
    };
    spelled.parse().unwrap_or_else(|_| by_kind())
}

/// Version 3.0 has only dates, whose format shows whether they have a time and an offset.
fn with_time_and_zone(ty: Type, options: &Value) -> Type {
    let pattern = java_pattern(options).unwrap_or_default();
    let is_rfc_3339 = ["date-time", "rfc3339"].iter().any(|name| options["format"] == *name);
    let has_zone = has_letter(&pattern, "XxZz") || options["timezone"].as_bool().unwrap_or(is_rfc_3339);
    match ty {
        Type::Date | Type::Timestamp if has_zone => Type::TimestampTz,
        Type::Date if has_letter(&pattern, "Hh") || is_rfc_3339 => Type::Timestamp,
        ty => ty,
    }
}

/// The parts of a pattern that are not in quotes.
fn unquoted(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split('\'').step_by(2)
}

fn has_letter(pattern: &str, letters: &str) -> bool {
    unquoted(pattern).any(|part| part.contains(|c| letters.contains(c)))
}

/// The standard's own examples leave `T` unquoted. In a timestamp with a zone, a last `'Z'` is its offset.
fn java_pattern(options: &Value) -> Option<String> {
    let format = text(&options["format"]).filter(|format| !ISO_FORMATS.contains(&format.to_lowercase().as_str()))?;
    let quote = |(at, part): (usize, &str)| if at % 2 == 0 { part.replace('T', "'T'") } else { part.into() };
    let pattern = format.split('\'').enumerate().map(quote).collect::<Vec<String>>().join("'");
    match pattern.strip_suffix("'Z'") {
        Some(start) if options["timezone"] == true => Some(format!("{start}X")),
        _ => Some(pattern),
    }
}

/// The pattern that reads its values. One that would misread or reject them is refused. `path` names it.
pub(super) fn pattern_of(property: &Value, ty: &Type, path: &str) -> Result<Option<String>> {
    let options = &property["logicalTypeOptions"];
    if *ty == Type::Time && options["timezone"] == true {
        return Err(unfit(path, "timezone", "a time of day has no zone in Driftline"));
    }
    let Some(pattern) = java_pattern(options).filter(|_| ty.has_date() || *ty == Type::Time) else { return Ok(None) };
    let refusal = |why: &str| unfit(path, "format", &format!("in `{pattern}`, {why}"));
    if has_letter(&pattern, "[]{}#") {
        return Err(refusal("a part is optional; with no format, every ISO spelling is read"));
    }
    let compiled = Pattern::new(&pattern).map_err(|why| refusal(&why))?;
    let has_offset = has_letter(&pattern, "XxZz");
    if compiled.has_date() != ty.has_date() || has_offset && *ty == Type::Time {
        Err(refusal(&format!("the letters do not spell a {ty}")))
    } else if has_offset && options["timezone"] == false {
        Err(refusal("there is an offset, though `timezone` is false"))
    } else if !has_offset && *ty == Type::TimestampTz {
        Err(refusal("there is no offset, which a timestamp with a zone needs"))
    } else {
        Ok(Some(pattern))
    }
}
