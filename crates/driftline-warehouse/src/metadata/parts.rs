//! Documents that are longer than their column, as a large load's record is in Redshift.
//!
//! The column then holds `{"format": 2, "parts": N}`, and `_driftline_state` has the pieces under the kinds `NAME+0` on.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use driftline_core::{Result, Type};
use driftline_db::{LiveColumn, LiveTable};
use serde::{Deserialize, Serialize};

use super::Metadata;
use crate::inserter::Inserter;

/// The first format that has parts.
pub(super) const FORMAT: u64 = 2;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Parted {
    format: u64,
    parts: usize,
}

/// The bytes that the last column of `_driftline_state` or `_driftline_loads` takes for certain.
fn room(table: &LiveTable) -> usize {
    let bytes = |LiveColumn { definition, .. }: &LiveColumn| match definition.holds {
        Type::String(Some(letters)) => definition.most_bytes.or(Some(letters)),
        _ => definition.most_bytes,
    };
    table.columns.last().and_then(bytes).map_or(usize::MAX, |bytes| bytes as usize)
}

impl Metadata {
    /// Within a transaction. Gives what the last column of `table` is to hold for this document.
    pub(super) async fn fit(&self, name: &str, json: String, table: &LiveTable) -> Result<String> {
        if json.len() <= room(table) {
            return Ok(json);
        }
        let state = &self.tables()?.state;
        // A system may drop a value's trailing spaces, so each piece is closed by a mark.
        let most = room(state).min(room(table)).saturating_sub(1).max(char::MAX_LEN_UTF8);
        let mut pieces = Vec::new();
        let mut rest = json.as_str();
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(most));
            pieces.push(format!("{piece}+"));
            rest = after;
        }
        let parts = pieces.len();
        let texts = |texts: Vec<String>| Arc::new(StringArray::from(texts)) as ArrayRef;
        let none: ArrayRef = Arc::new(Int64Array::new_null(parts));
        let kinds = (0..parts).map(|at| format!("{name}+{at}")).collect();
        let rows =
            vec![texts(vec![self.table_key.clone(); parts]), texts(kinds), Arc::clone(&none), none, texts(pieces)];
        Inserter::put(&self.database, state, rows).await?;
        serde_json::to_string(&Parted { format: FORMAT, parts }).map_err(|cause| self.damaged(cause))
    }

    /// The document for which a column holds `stored`.
    pub(super) async fn whole(&self, name: &str, stored: String) -> Result<String> {
        let Ok(Parted { format: FORMAT, parts }) = serde_json::from_str(&stored) else { return Ok(stored) };
        let select = format!(
            "SELECT {}, {} FROM {} WHERE {}",
            self.column("kind"),
            self.column("content"),
            self.tables()?.state.name,
            self.is_part_of(name)
        );
        let rows = self.database.query_own(&select).await?;
        let pieces: HashMap<&str, &str> =
            rows.iter().filter_map(|row| row.first()?.as_deref().zip(row.get(1)?.as_deref())).collect();
        let piece = |at| pieces.get(format!("{name}+{at}").as_str())?.strip_suffix('+');
        (0..parts).map(piece).collect::<Option<String>>().ok_or_else(|| self.damaged("a part of a document is missing"))
    }

    pub(super) fn is_part_of(&self, name: &str) -> String {
        format!("{} AND {} LIKE '{name}+%'", self.is_of_target(), self.column("kind"))
    }
}
