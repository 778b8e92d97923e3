//! Reads the Open Data Contract Standard 3.0 and 3.1, and forgives what strays from it.

use std::collections::BTreeSet;

use driftline_core::names::normalize;
use driftline_core::{Error, ErrorCode, Opt, Result, Type};
use serde_json::{Map, Value, json};

use super::OWN;
use crate::choices_hint;
use crate::contract::invalid;

/// The keys that are carried over, or that say nothing of the data.
const OF_CONTRACT: &str = "apiVersion kind id status name version schema description team customProperties";
const OF_TABLE: &str = "name physicalName logicalType physicalType properties description customProperties";
const OF_COLUMN: &str = "name physicalName logicalType physicalType logicalTypeOptions description required unique primaryKey \
                         primaryKeyPosition partitioned partitionKeyPosition items properties customProperties";
const OF_OPTIONS: &str =
    "format timezone minLength maxLength pattern minimum maximum exclusiveMinimum exclusiveMaximum";

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(String::from)
        .or_else(|| value.as_number().map(ToString::to_string))
        .filter(|text| !text.is_empty())
}

/// The keys of Driftline's own that an export put among the custom properties.
fn own(object: &Value) -> impl Iterator<Item = (String, Value)> {
    let custom = list(&object["customProperties"]).iter();
    custom.filter_map(|custom| Some((custom["property"].as_str()?.strip_prefix(OWN)?.into(), custom["value"].clone())))
}

/// The keys that have values, and are not among the `known`.
fn others<'a>(object: &'a Value, known: &'a str) -> impl Iterator<Item = &'a str> {
    let has_foreign_custom = own(object).count() < list(&object["customProperties"]).len();
    let keys = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null() && **value != json!([]) && **value != false);
    keys.map(|(key, _)| key.as_str()).filter(move |key| {
        known.split(' ').all(|known| known != *key) || (*key == "customProperties" && has_foreign_custom)
    })
}

fn note<'a>(what: &str, keys: impl IntoIterator<Item = &'a str>, left_out: &mut Vec<String>) {
    let keys: Vec<&str> = keys.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    if !keys.is_empty() {
        left_out.push(format!("{what}: {}", keys.join(", ")));
    }
}

pub(super) fn read(source: &str, name: &str, wanted: Option<&str>, left_out: &mut Vec<String>) -> Result<Value> {
    let odcs: Value = serde_saphyr::from_str(source).map_err(|error| {
        let cause = invalid(format!("this is neither YAML nor XML: {}", error.without_snippet()));
        match error.location() {
            Some(place) => cause.at_line(place.line()),
            None => cause,
        }
    })?;
    let tables: Vec<&Value> =
        list(&odcs["schema"]).iter().filter(|table| !list(&table["properties"]).is_empty()).collect();
    let names: Vec<&str> = tables.iter().map(|table| table["name"].as_str().unwrap_or_default()).collect();
    let is_section = |table: &&Value| own(table).any(|(key, _)| key == "section");
    let has_sections = wanted.is_none() && !tables.is_empty() && tables.iter().all(is_section);
    let chosen = match wanted {
        Some(wanted) => {
            names.iter().position(|name| name.eq_ignore_ascii_case(wanted)).map(|at| tables[at]).ok_or_else(|| {
                Error::new(ErrorCode::TableNotFound, format!("its schema has no table `{wanted}`"))
                    .with_field("table", wanted)
                    .with_hint(choices_hint(wanted, &names))
            })?
        }
        None if tables.is_empty() && own(&odcs).next().is_some() => &odcs["schema"][0],
        None => *tables.first().ok_or_else(|| {
            invalid("it describes no columns")
                .with_hint("give an ODCS 3 contract whose `schema` has `properties`, or Talend's XML")
        })?,
    };
    let dataset = if has_sections { None } else { text(&chosen["name"]) };
    let mut contract = json!({"dataset": dataset.or_else(|| text(&odcs["name"])).unwrap_or_else(|| name.into())});
    let version = text(&odcs["version"]).unwrap_or_default();
    let number = version.trim_start_matches('v');
    let (major, rest) = number.split_once('.').unwrap_or((number, ""));
    if let Some(major) = major.parse::<u64>().ok().filter(|major| *major > 0) {
        contract["version"] = json!(major);
    }
    if rest.contains(|c| !"0.".contains(c)) {
        left_out.push(format!("the version {version}, but for its first number"));
    }
    let members = odcs["team"].get("members").unwrap_or(&odcs["team"]);
    let present = || list(members).iter().filter(|member| member["dateOut"].is_null());
    let owner =
        present().find(|member| member["role"].as_str().is_some_and(|role| role.to_lowercase().contains("owner")));
    if present().count() > usize::from(owner.is_some()) {
        left_out.push("the team, but for its owner".into());
    }
    let description = text(&odcs["description"]["purpose"]).or_else(|| text(&chosen["description"]));
    for (key, value) in [("owner", owner.and_then(|owner| text(&owner["username"]))), ("description", description)] {
        if let Some(value) = value {
            contract[key] = json!(value);
        }
    }
    note("of the contract", others(&odcs, OF_CONTRACT).chain(others(&odcs["description"], "purpose")), left_out);

    if has_sections {
        let section = |table: &&Value| {
            let keys = [("name".into(), table["name"].clone())]
                .into_iter()
                .chain(own(table).filter(|(key, _)| key != "section"));
            keys.chain([("columns".into(), columns(table, left_out))]).collect::<Value>()
        };
        contract["sections"] = tables.iter().map(section).collect();
    } else {
        contract["columns"] = columns(chosen, left_out);
        let rest = names.iter().copied().filter(|name| chosen["name"] != *name && wanted.is_none());
        note(&format!("the other tables, which {} chooses", Opt::Table), rest, left_out);
        let mut partitions: Vec<&Value> =
            list(&chosen["properties"]).iter().filter(|property| property["partitioned"] == true).collect();
        partitions.sort_by_key(|property| property["partitionKeyPosition"].as_i64());
        if !partitions.is_empty() {
            contract["partition_by"] = partitions.iter().map(|property| property["name"].clone()).collect();
        }
    }
    own(&odcs).for_each(|(key, value)| contract[key] = value);
    Ok(contract)
}

fn columns(table: &Value, left_out: &mut Vec<String>) -> Value {
    let properties = list(&table["properties"]);
    note("of the table", others(table, OF_TABLE), left_out);
    let of_column = |property| others(property, OF_COLUMN).chain(others(&property["logicalTypeOptions"], OF_OPTIONS));
    note("of its columns", properties.iter().flat_map(of_column), left_out);
    properties.iter().map(column).collect()
}

fn column(property: &Value) -> Value {
    let name = text(&property["name"]).unwrap_or_default();
    let ty = type_of(property);
    let options = &property["logicalTypeOptions"];
    let parsed = ty.parse::<Type>().unwrap_or(Type::Json);
    let is = |key: &str| (property[key] == true).then(|| json!(true));
    let facts = [
        ("nullable", is("required").map(|_| json!(false))),
        ("key", is("primaryKey")),
        ("unique", is("unique")),
        ("pattern", text(&options["format"]).filter(|_| parsed.has_date() || parsed == Type::Time).map(Value::from)),
        ("check", check(&normalize(&name), &parsed, options).map(Value::from)),
        ("db_name", text(&property["physicalName"]).map(Value::from)),
        ("comment", text(&property["description"]).map(Value::from)),
    ];
    let mut column = Map::from_iter([("name".into(), json!(name)), ("type".into(), json!(ty))]);
    column.extend(facts.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).chain(own(property)));
    column.into()
}

/// The physical type says more, so it is taken if Driftline knows it and it is of the logical type's kind.
fn type_of(property: &Value) -> String {
    let options = &property["logicalTypeOptions"];
    let physical = text(&property["physicalType"]).unwrap_or_default();
    let kind = property["logicalType"].as_str().unwrap_or_default().to_ascii_lowercase();
    let is_of_kind = |ty: &Type| match kind.as_str() {
        "integer" | "number" => ty.is_number(),
        "date" | "timestamp" => ty.has_date(),
        "string" => ty.is_textual(),
        "time" => *ty == Type::Time,
        "boolean" => *ty == Type::Boolean,
        _ => true,
    };
    let is_unsized = ["decimal", "numeric", "number"].contains(&physical.to_ascii_lowercase().as_str());
    let length = options["maxLength"].as_u64().and_then(|length| u32::try_from(length).ok());
    let known = physical.parse::<Type>().ok().filter(is_of_kind);
    let format = options["format"].as_str().unwrap_or_default();
    let is_sized_elsewhere = own(property).any(|(key, _)| key == "length");
    let nested = |property: &Value| type_of(property).parse().unwrap_or(Type::TEXT);
    let ty = match (kind.as_str(), known) {
        _ if physical.starts_with("id_") || (is_unsized && kind != "integer") || is_sized_elsewhere => return physical,
        (_, Some(Type::String(None))) => Type::String(length),
        (_, Some(Type::Timestamp) | None) if options["timezone"] == true && kind != "time" => Type::TimestampTz,
        ("integer", _) if format == "i64" => Type::Int64,
        (_, Some(known)) => known,
        ("integer", _) if ["i8", "u8", "i16"].contains(&format) => Type::Int16,
        ("integer", _) if ["u16", "i32"].contains(&format) => Type::Int32,
        ("integer", _) if format == "u64" || format.ends_with("128") => Type::Decimal(38, 0),
        ("integer", _) => Type::Int64,
        ("number", _) if format == "f32" || format == "f64" => Type::Float64,
        ("number", _) => return "decimal".into(),
        ("array", _) if property["items"].is_object() => Type::List(Box::new(nested(&property["items"]))),
        ("object", _) if !list(&property["properties"]).is_empty() => Type::Struct(
            list(&property["properties"])
                .iter()
                .map(|field| (text(&field["name"]).unwrap_or_default(), nested(field)))
                .collect(),
        ),
        ("array" | "object", _) => Type::Json,
        (other, _) => other.parse().ok().filter(|ty| *ty != Type::TEXT).unwrap_or(Type::String(length)),
    };
    ty.to_string()
}

/// The bounds and the pattern of a column's values, as SQL.
fn check(name: &str, ty: &Type, options: &Value) -> Option<String> {
    let name = format!("\"{name}\"");
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let literal = |bound: &Value| if bound.is_number() { Some(bound.to_string()) } else { bound.as_str().map(quoted) };
    // In 3.0, `exclusiveMinimum` is a switch on `minimum`. In 3.1 it is a bound.
    let bound = |key: &str, exclusive: &str, sign: &str| {
        let closed = literal(&options[key])
            .map(|bound| format!("{name} {sign}{} {bound}", if options[exclusive] == true { "" } else { "=" }));
        [closed, literal(&options[exclusive]).map(|bound| format!("{name} {sign} {bound}"))]
    };
    let conditions: Vec<String> = match ty {
        Type::String(_) => {
            let least = options["minLength"]
                .as_u64()
                .filter(|least| *least > 0)
                .map(|least| format!("length({name}) >= {least}"));
            least
                .into_iter()
                .chain(options["pattern"].as_str().map(|pattern| format!("regexp_like({name}, {})", quoted(pattern))))
                .collect()
        }
        _ => [bound("minimum", "exclusiveMinimum", ">"), bound("maximum", "exclusiveMaximum", "<")]
            .into_iter()
            .flatten()
            .flatten()
            .collect(),
    };
    (!conditions.is_empty()).then(|| conditions.join(" and "))
}
