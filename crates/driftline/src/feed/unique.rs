//! `unique`: a value's first row stays, and its later ones are rejects.
//!
//! A grouping, which spills to disk, finds the values that repeat. Only those are then held, each with its first row.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::{ident, lit};
use driftline_core::source::{Violation, RowRule};
use driftline_core::{Result, audit};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::Conformed;
use crate::plan::{FilesProvider, from_datafusion};
use crate::{Engine, Rows};

/// How the reason of such a reject begins.
pub(crate) const REPEATS: &str = "the value repeats in a unique column";

/// A source's position, and a line in it.
type Origin = (usize, i64);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Repeats {
    place: [usize; 1],
    column: String,
    /// By the value, in Arrow's row format.
    #[serde(with = "as_pairs")]
    firsts: HashMap<Box<[u8]>, Origin>,
    sources: Vec<String>,
    positions: HashMap<String, usize>,
    /// A database numbers its rows anew each time that it is read.
    has_steady_lines: bool,
}

/// JSON has only text for keys.
mod as_pairs {
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, HashMap, Origin};

    type Firsts = HashMap<Box<[u8]>, Origin>;

    pub(super) fn serialize<S: Serializer>(firsts: &Firsts, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(firsts)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Firsts, D::Error> {
        Vec::deserialize(deserializer).map(HashMap::from_iter)
    }
}

fn keys_of(values: &ArrayRef) -> Result<arrow::row::Rows> {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    Ok(converter.convert_columns(std::slice::from_ref(values))?)
}

#[derive(Debug)]
struct Unique {
    repeats: Arc<Repeats>,
    /// The values whose first row has come, for where lines cannot tell.
    taken: Mutex<HashSet<Box<[u8]>>>,
}

impl Conformed {
    /// Adds the rules for its unique columns. A row that another rule rejects is no value's first.
    pub(crate) async fn find_repeats(&mut self, engine: &Engine) -> Result<()> {
        for place in std::mem::take(&mut self.unique) {
            let repeats = Arc::new(self.repeats(&engine.within_default_memory(), place).await?);
            if !repeats.firsts.is_empty() {
                self.keep_to_firsts(repeats);
            }
        }
        Ok(())
    }

    pub(crate) fn keep_to_firsts(&mut self, repeats: Arc<Repeats>) {
        self.rules.push(Arc::new(Unique { repeats: Arc::clone(&repeats), taken: Mutex::default() }));
        self.repeats.push(repeats);
    }

    /// Whether processes that share nothing would keep the same first rows as one.
    pub(crate) fn knows_its_firsts(&self) -> bool {
        self.repeats.iter().all(|repeats| repeats.has_steady_lines && self.has_a_line_for_each_row())
    }

    async fn repeats(&self, engine: &Engine, place: usize) -> Result<Repeats> {
        let (column, sources) = (&self.columns[place], self.sources.iter().map(|source| source.name().to_owned()));
        let mut repeats = Repeats {
            place: [place],
            column: column.name.clone(),
            firsts: HashMap::new(),
            sources: sources.clone().collect(),
            positions: sources.zip(0..).collect(),
            has_steady_lines: self.sources.iter().flat_map(|source| &source.splits).any(|split| split.rows > 0),
        };
        let uncounted = self.sources.iter().map(|source| Arc::new(source.uncounted())).collect();
        // A default is no value of the row's own, and nulls do not repeat.
        let mut table = Self { sources: uncounted, defaults: vec![None; self.columns.len()], ..self.clone() };
        // In a query, a file's own column may have the name of an audit column.
        for column in table.columns.iter_mut().filter(|column| audit::is_audit(&column.name)) {
            column.name.insert(0, '\u{1}');
        }
        let name = table.columns[place].name.clone();
        let provider = FilesProvider::new(engine, table, &[audit::SOURCE_FILE, audit::SOURCE_ROW]);
        let rows = engine.session()?.read_table(Arc::new(provider)).map_err(from_datafusion)?;
        let value = || ident(&name);

        let grouped = rows.clone().aggregate(vec![value()], vec![count(value()).alias("\u{1}rows")]);
        let repeated = grouped.and_then(|grouped| grouped.filter(ident("\u{1}rows").gt(lit(1_i64))));
        let mut batches = Rows::of_frame(engine, repeated.map_err(from_datafusion)?).await?;
        while let Some(batch) = batches.try_next().await? {
            let keys = keys_of(batch.column(0))?;
            repeats.firsts.extend(keys.iter().map(|key| (key.as_ref().into(), (usize::MAX, 0))));
        }
        if repeats.firsts.is_empty() || !repeats.has_steady_lines {
            return Ok(repeats);
        }

        let placed = async {
            rows.select([value(), ident(audit::SOURCE_FILE), ident(audit::SOURCE_ROW)])?.execute_stream().await
        };
        let mut batches = placed.await.map_err(from_datafusion)?;
        while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
            let (files, lines) = (batch.column(1).as_string::<i32>(), batch.column(2).as_primitive::<Int64Type>());
            for (row, key) in keys_of(batch.column(0))?.iter().enumerate() {
                if let Some(first) = repeats.firsts.get_mut(key.as_ref()) {
                    *first = (repeats.positions[files.value(row)], lines.value(row)).min(*first);
                }
            }
        }
        Ok(repeats)
    }
}

impl RowRule for Unique {
    fn columns(&self) -> &[usize] {
        &self.repeats.place
    }

    fn objections(&self, source: &str, values: &[ArrayRef], lines: &Int64Array) -> Result<Vec<Violation>> {
        let Repeats { column, firsts, sources, positions, has_steady_lines, .. } = &*self.repeats;
        let (mut found, position) = (Vec::new(), positions.get(source).copied().unwrap_or(0));
        for (row, key) in keys_of(&values[0])?.iter().enumerate().filter(|(row, _)| values[0].is_valid(*row)) {
            let Some(first) = firsts.get(key.as_ref()) else { continue };
            let origin = if *has_steady_lines { (position, lines.value(row)) } else { *first };
            let is_taken = || !self.taken.lock().unwrap_or_else(PoisonError::into_inner).insert(key.as_ref().into());
            if origin > *first || (origin == *first && is_taken()) {
                let place = sources.get(first.0).map(|file| format!("; it is first on line {} of {file}", first.1));
                found.push(Violation {
                    row,
                    column: column.clone(),
                    reason: format!("{REPEATS}{}", place.unwrap_or_default()),
                });
            }
        }
        Ok(found)
    }

    fn afresh(&self) -> Option<Arc<dyn RowRule>> {
        Some(Arc::new(Self { repeats: Arc::clone(&self.repeats), taken: Mutex::default() }))
    }
}
