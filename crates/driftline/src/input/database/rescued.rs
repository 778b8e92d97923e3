//! `_rescued`: for each row, a JSON object with the text of each value that its column cannot hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use driftline_core::source::ReadPlan;
use driftline_db::{Chunk, Original};
use serde_json::{Map, Value};

/// The originals of the columns that the plan reads, each with that column's name in the table.
pub(super) fn kept<'a>(chunk: &'a Chunk, plan: &'a ReadPlan) -> impl Iterator<Item = (&'a String, &'a Original)> {
    chunk.originals.iter().filter_map(|original| Some((&plan.columns.get(original.column)?.as_ref()?.name, original)))
}

pub(super) fn column(chunk: &Chunk, plan: &ReadPlan, rows: usize) -> ArrayRef {
    let mut originals: Vec<_> = kept(chunk, plan).collect();
    originals.sort_by_key(|(_, original)| original.column);
    let mut objects: BTreeMap<usize, Map<String, Value>> = BTreeMap::new();
    for (name, Original { row, text, .. }) in originals {
        let object = objects.entry(*row).or_default();
        // Several items of one list may each have come apart.
        let earlier = object.get(name).and_then(Value::as_str).map(|earlier| format!("{earlier},"));
        object.insert(name.clone(), (earlier.unwrap_or_default() + text).into());
    }
    let text = |row: usize| objects.remove(&row).map(|object| Value::Object(object).to_string());
    Arc::new((0..rows).map(text).collect::<StringArray>())
}
