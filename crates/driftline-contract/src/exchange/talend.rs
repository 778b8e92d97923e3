//! A schema as Talend Studio exports it.

use driftline_core::Result;
use driftline_core::names::normalize;
use roxmltree::{Document, Node};
use serde_json::{Value, json};

use crate::contract::invalid;

const CARRIED: [&str; 11] = [
    "label",
    "talendType",
    "key",
    "nullable",
    "length",
    "precision",
    "pattern",
    "default",
    "comment",
    "originalDbColumnName",
    "type",
];

/// A document with a DTD is refused, so no entity is ever resolved.
pub(super) fn read(text: &str, dataset: &str, left_out: &mut Vec<String>) -> Result<Value> {
    const EXPORT: &str = "in Talend Studio, open the schema and choose `Export all rows into xml file`";
    let document = Document::parse(text).map_err(|error| {
        invalid(format!("this is not a Talend schema: {error}"))
            .at_line(error.pos().row.into())
            .with_hint(EXPORT)
            .with_source(error)
    })?;
    let nodes = document.descendants().filter(|node| node.has_tag_name("column") && node.has_attribute("label"));
    let columns: Vec<Value> = nodes.map(|node| column(node, left_out)).collect();
    if columns.is_empty() {
        return Err(invalid("this XML has no <column> with a label").with_hint(EXPORT));
    }
    Ok(json!({"dataset": dataset, "version": 1, "columns": columns}))
}

fn column(node: Node, left_out: &mut Vec<String>) -> Value {
    // Talend writes every attribute, with nothing or -1 for those that are not set.
    let get = |name: &str| node.attribute(name).filter(|value| !["", "-1", "\"\""].contains(value));
    let name = get("label").unwrap_or_default();
    // A pattern or a default is Java source.
    let unquoted = |source: &str| serde_json::from_str::<String>(source).unwrap_or_else(|_| source.into());
    let is_text = matches!(get("talendType"), None | Some("id_String" | "id_Character"));
    let is_call = |default: &&str| {
        is_text && !default.starts_with('"') && (default.contains('(') || default.starts_with("context."))
    };
    let size = |name: &str| get(name)?.parse::<u32>().ok().map(Value::from);
    let facts = [
        ("nullable", (get("nullable") == Some("false")).then(|| json!(false))),
        ("key", (get("key") == Some("true")).then(|| json!(true))),
        ("length", size("length")),
        ("precision", size("precision")),
        ("pattern", get("pattern").map(|pattern| json!(unquoted(pattern)))),
        (
            "default",
            get("default")
                .filter(|default| *default != "null" && !is_call(default))
                .map(|default| json!(unquoted(default))),
        ),
        ("db_name", get("originalDbColumnName").filter(|own| *own != normalize(name)).map(Value::from)),
        ("db_type", get("type").map(Value::from)),
        ("comment", get("comment").map(Value::from)),
    ];
    let others = node
        .attributes()
        .map(|attribute| attribute.name())
        .filter(|name| !CARRIED.contains(name) && get(name).is_some());
    let others: Vec<&str> = others.chain(get("default").filter(is_call).map(|_| "default")).collect();
    if !others.is_empty() {
        left_out.push(format!("column `{name}`: {}", others.join(", ")));
    }
    let named = [("name", json!(name)), ("type", json!(get("talendType").unwrap_or("id_String")))];
    named.into_iter().chain(facts.into_iter().filter_map(|(key, value)| Some((key, value?)))).collect()
}
