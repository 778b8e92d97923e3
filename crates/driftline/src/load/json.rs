//! JSON in one spelling, since a warehouse may keep a document's keys in another order and without its spaces.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use serde_json::value::RawValue;

/// What is nested deeper keeps its spelling.
const MOST_DEPTH: usize = 64;

/// Numbers keep their digits, and text that is not JSON stays as it is.
pub(super) fn canonical(documents: &ArrayRef) -> ArrayRef {
    let respelled = |text: &str| respelled(text, 0).unwrap_or_else(|| text.into());
    Arc::new(documents.as_string::<i32>().iter().map(|text| text.map(respelled)).collect::<StringArray>())
}

fn respelled(text: &str, depth: usize) -> Option<String> {
    let text = text.trim();
    let inner = |value: &RawValue| respelled(value.get(), depth + 1);
    Some(match text.as_bytes().first().filter(|_| depth < MOST_DEPTH) {
        Some(b'{') => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let fields = fields.into_iter().map(|(name, value)| Some(format!("{name:?}:{}", inner(value)?)));
            format!("{{{}}}", fields.collect::<Option<Vec<_>>>()?.join(","))
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            format!("[{}]", items.into_iter().map(inner).collect::<Option<Vec<_>>>()?.join(","))
        }
        Some(b'"') => format!("{:?}", serde_json::from_str::<String>(text).ok()?),
        _ => text.into(),
    })
}
