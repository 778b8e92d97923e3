//! A contract in the Open Data Contract Standard 3.1. What that has no place for goes into custom properties.

use driftline_core::{Result, Type};
use serde_json::{Map, Value, json};

use super::{OWN, SIZED};
use crate::parse::as_written;
use crate::{ColumnRule, Contract, yaml};

pub fn to_odcs(contract: &Contract) -> Result<String> {
    let mut own = object(as_written(&contract.text)?);
    let version = own.shift_remove("version").map_or("0.0.0".into(), |version| format!("{version}.0.0"));
    let dataset = own.shift_remove("dataset");
    let mut odcs = json!({"apiVersion": "v3.1.0", "kind": "DataContract", "id": dataset, "name": dataset, "version": version, "status": "active"});
    if let Some(purpose) = own.shift_remove("description") {
        odcs["description"] = json!({"purpose": purpose});
    }
    if let Some(owner) = own.shift_remove("owner") {
        odcs["team"] = json!({"members": [{"username": owner, "role": "owner"}]});
    }
    odcs["schema"] = match own.shift_remove("sections") {
        Some(Value::Array(sections)) => {
            let section = |(section, parsed): (Value, &crate::Section)| {
                let mut own = object(section);
                own.insert("section".into(), json!(true));
                table(own.shift_remove("name"), own.shift_remove("columns"), &parsed.contract.columns, own)
            };
            sections.into_iter().zip(&contract.sections).map(section).collect()
        }
        _ => json!([table(dataset, own.shift_remove("columns"), &contract.columns, Map::new())]),
    };
    Ok(yaml::document(&with_custom(odcs, own)))
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(object) = value { object } else { Map::new() }
}

fn with_custom(mut standard: Value, own: Map<String, Value>) -> Value {
    if !own.is_empty() {
        standard["customProperties"] =
            own.into_iter().map(|(key, value)| json!({"property": format!("{OWN}{key}"), "value": value})).collect();
    }
    standard
}

fn table(name: Option<Value>, columns: Option<Value>, rules: &[ColumnRule], own: Map<String, Value>) -> Value {
    let mut key_position = 0;
    let mut property = |column: &Value| {
        let rule = rules.iter().find(|rule| column["name"] == rule.column.original_name);
        let mut own = object(column.clone());
        let mut property = logical(rule.map_or(&Type::TEXT, |rule| &rule.column.ty));
        property.shift_insert(0, "name".into(), own.shift_remove("name").into());
        for (ours, theirs) in [
            ("type", "physicalType"),
            ("db_name", "physicalName"),
            ("comment", "description"),
            ("unique", "unique"),
            ("key", "primaryKey"),
        ] {
            property.extend(own.shift_remove(ours).map(|value| (theirs.into(), value)));
        }
        if property.contains_key("primaryKey") {
            key_position += 1;
            property.insert("primaryKeyPosition".into(), json!(key_position));
        }
        property.extend(own.shift_remove("nullable").map(|nullable| ("required".into(), json!(nullable == false))));
        if rule.is_some_and(|rule| has_sized_text(&rule.column.ty)) {
            own.insert(SIZED.into(), json!(true));
        }
        with_custom(property.into(), own)
    };
    let properties: Vec<Value> = columns.iter().filter_map(Value::as_array).flatten().map(&mut property).collect();
    with_custom(json!({"name": name, "logicalType": "object", "physicalType": "table", "properties": properties}), own)
}

fn has_sized_text(ty: &Type) -> bool {
    match ty {
        Type::List(item) => has_sized_text(item),
        Type::Struct(fields) => fields.iter().any(|(_, ty)| has_sized_text(ty)),
        _ => matches!(ty, Type::String(Some(_))),
    }
}

/// The keys that give a type in the standard's own terms.
fn logical(ty: &Type) -> Map<String, Value> {
    let options = |kind: &str, options: Value| json!({"logicalType": kind, "logicalTypeOptions": options});
    object(match ty {
        Type::Boolean => json!({"logicalType": "boolean"}),
        _ if ty.is_integer() => json!({"logicalType": "integer"}),
        _ if ty.is_number() => json!({"logicalType": "number"}),
        Type::String(Some(length)) => options("string", json!({"maxLength": length})),
        Type::Date => json!({"logicalType": "date"}),
        Type::Time => json!({"logicalType": "time"}),
        Type::Timestamp | Type::TimestampTz => options("timestamp", json!({"timezone": *ty == Type::TimestampTz})),
        Type::Json => json!({"logicalType": "object"}),
        Type::List(item) => json!({"logicalType": "array", "items": logical(item)}),
        Type::Struct(fields) => {
            let field = |(name, ty): &(String, Type)| {
                [("name".into(), json!(name))].into_iter().chain(logical(ty)).collect::<Map<_, _>>()
            };
            json!({"logicalType": "object", "properties": fields.iter().map(field).collect::<Vec<_>>()})
        }
        _ => json!({"logicalType": "string"}),
    })
}
