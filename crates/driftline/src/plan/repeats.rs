//! The values that repeat in a `unique` column. A value's first row stays, and its later ones are rejects.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, Int64Array};
use arrow::row::{RowConverter, Rows, SortField};
use driftline_core::source::Violation;
use driftline_core::{RejectCode, Result};
use serde::{Deserialize, Serialize};

/// A source's position, and a line in it.
type RowId = (usize, i64);

#[derive(Debug, Serialize, Deserialize)]
pub struct Repeats {
    pub(super) place: usize,
    pub(super) column: String,
    /// By [`Self::id_of`] the value.
    #[serde(with = "as_pairs")]
    pub(super) firsts: HashMap<Box<[u8]>, RowId>,
    pub(super) sources: Vec<String>,
    pub(super) positions: HashMap<String, usize>,
    /// A database numbers its rows anew each time that it is read.
    pub(super) has_steady_lines: bool,
    /// A value repeats only within one source.
    pub(super) is_by_source: bool,
}

/// The values whose first row one scan has met, each with its column, for where lines cannot tell.
pub(super) type Taken = Mutex<HashSet<(usize, Box<[u8]>)>>;

/// JSON has only text for keys.
mod as_pairs {
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, HashMap, RowId};

    type Firsts = HashMap<Box<[u8]>, RowId>;

    pub(super) fn serialize<S: Serializer>(firsts: &Firsts, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(firsts)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Firsts, D::Error> {
        Vec::deserialize(deserializer).map(HashMap::from_iter)
    }
}

pub(super) fn keys_of(values: &ArrayRef) -> Result<Rows> {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    Ok(converter.convert_columns(std::slice::from_ref(values))?)
}

impl Repeats {
    /// For a value in Arrow's row format, of the source at this position.
    pub(super) fn id_of<'a>(&self, value: &'a [u8], position: usize) -> Cow<'a, [u8]> {
        if self.is_by_source { [value, &(position as u64).to_le_bytes()].concat().into() } else { value.into() }
    }

    /// A row that has a violation already is no value's first.
    pub(super) fn reject_later_rows(
        &self,
        source: &str,
        values: &ArrayRef,
        lines: &Int64Array,
        taken: &Taken,
        violations: &mut BTreeMap<usize, Violation>,
    ) -> Result<()> {
        let position = self.positions.get(source).copied().unwrap_or(0);
        for (row, key) in keys_of(values)?.iter().enumerate() {
            let key = self.id_of(key.data(), position);
            let Some(first) = self.firsts.get(&*key) else { continue };
            if values.is_null(row) || violations.contains_key(&row) {
                continue;
            }
            let id = if self.has_steady_lines { (position, lines.value(row)) } else { *first };
            let is_taken =
                || !taken.lock().unwrap_or_else(PoisonError::into_inner).insert((self.place, Box::from(&*key)));
            if id > *first || (id == *first && is_taken()) {
                let place =
                    self.sources.get(first.0).map(|file| format!("; it is first on line {} of {file}", first.1));
                let reason = format!("the value repeats in a unique column{}", place.unwrap_or_default());
                violations
                    .insert(row, Violation { row, column: self.column.clone(), code: RejectCode::NotUnique, reason });
            }
        }
        Ok(())
    }
}
