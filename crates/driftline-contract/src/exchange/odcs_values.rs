//! Looking into a standard contract's objects.

use driftline_core::Error;
use serde_json::{Value, json};

use super::OWN;
use crate::contract::invalid;

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The keys of Driftline's own that an export put among the custom properties.
pub(super) fn own(object: &Value) -> impl Iterator<Item = (String, Value)> {
    let custom = list(&object["customProperties"]).iter();
    custom.filter_map(|custom| Some((custom["property"].as_str()?.strip_prefix(OWN)?.into(), custom["value"].clone())))
}

/// The keys that have values, and are not among the `known`.
pub(super) fn others<'a>(object: &'a Value, known: &'a str) -> impl Iterator<Item = &'a str> {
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

/// For a rule that a contract cannot hold as it is meant. `path` names its property, as in `lines[].price`.
pub(super) fn unfit(path: &str, key: &str, why: &str) -> Error {
    invalid(format!("the `{key}` of `{path}` cannot be carried over: {why}"))
        .with_column(path)
        .with_field("key", key)
        .with_hint("mend it or take it out, and import again")
}
