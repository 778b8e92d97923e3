//! Keeps the keys of `_rescued` the names of columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use driftline_core::NewNames;
use serde_json::{Map, Value};

/// The objects with their keys renamed, and without those of dropped columns. Anything else stays as it is.
pub(super) fn with_new_names(values: &ArrayRef, names: &NewNames, dropped: &[String]) -> ArrayRef {
    let Some(texts) = values.as_string_opt::<i32>() else { return Arc::clone(values) };
    let changes = |key: &String| dropped.contains(key) || names.get(key).is_some_and(|name| name != key);
    let renamed = |text: &str| {
        let object = serde_json::from_str::<Map<String, Value>>(text).ok().filter(|object| object.keys().any(changes));
        let Some(object) = object else { return Some(text.to_owned()) };
        let kept = object.into_iter().filter(|(key, _)| !dropped.contains(key));
        let kept: Map<_, _> = kept.map(|(key, value)| (names.get(&key).cloned().unwrap_or(key), value)).collect();
        (!kept.is_empty()).then(|| Value::Object(kept).to_string())
    };
    Arc::new(texts.iter().map(|text| renamed(text?)).collect::<StringArray>())
}
