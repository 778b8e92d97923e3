//! Finds the values that repeat in a `unique` column.
//!
//! A grouping, which spills to disk, finds them. Only those are then held, each with its first row.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::{ident, lit};
use driftline_core::{Result, audit};
use futures::TryStreamExt;

use super::provider::FilesProvider;
use super::repeats::{Repeats, keys_of};
use super::table::TablePlan;
use super::{from_datafusion, rows_in_order};
use crate::request::Runtime;

/// Adds the rules for the table's unique columns.
pub(crate) async fn find_repeats(runtime: &Runtime, table: &mut TablePlan) -> Result<()> {
    for place in std::mem::take(&mut table.rules.unique) {
        let repeats = repeats_in(&runtime.within_default_memory(), table, place).await?;
        if !repeats.firsts.is_empty() {
            table.rules.repeats.push(Arc::new(repeats));
        }
    }
    Ok(())
}

async fn repeats_in(runtime: &Runtime, table: &TablePlan, place: usize) -> Result<Repeats> {
    let sources = table.sources.iter().map(|source| source.name().to_owned());
    let mut repeats = Repeats {
        place,
        column: table.columns[place].name.clone(),
        firsts: HashMap::new(),
        sources: sources.clone().collect(),
        positions: sources.zip(0..).collect(),
        has_steady_lines: table.sources.iter().any(|source| source.rows() > 0),
        is_by_source: table.rules.is_unique_by_source,
    };
    // A default is no value of the row's own, and nulls do not repeat.
    let mut table = TablePlan { defaults: vec![None; table.columns.len()], ..table.clone() };
    // In a query, a file's own column may have the name of an audit column.
    for column in table.columns.iter_mut().filter(|column| audit::is_audit(&column.name)) {
        column.name.insert(0, '\u{1}');
    }
    let name = table.columns[place].name.clone();
    let provider = FilesProvider::new(runtime, table, &[audit::SOURCE_FILE, audit::SOURCE_ROW]);
    let rows = runtime.session()?.read_table(Arc::new(provider)).map_err(from_datafusion)?;
    let value = || ident(&name);

    let groups = [value()].into_iter().chain(repeats.is_by_source.then(|| ident(audit::SOURCE_FILE))).collect();
    let grouped = rows.clone().aggregate(groups, vec![count(value()).alias("\u{1}rows")]);
    let repeated = grouped.and_then(|grouped| grouped.filter(ident("\u{1}rows").gt(lit(1_i64))));
    let (_, mut batches) = rows_in_order(runtime, repeated.map_err(from_datafusion)?).await?;
    while let Some(batch) = batches.try_next().await? {
        let files = batch.column(1).as_string_opt::<i32>();
        for (row, key) in keys_of(batch.column(0))?.iter().enumerate() {
            let position = files.map_or(0, |files| repeats.positions[files.value(row)]);
            let id = repeats.id_of(key.data(), position);
            repeats.firsts.insert(id.into(), (usize::MAX, 0));
        }
    }
    if repeats.firsts.is_empty() || !repeats.has_steady_lines {
        return Ok(repeats);
    }

    let placed =
        async { rows.select([value(), ident(audit::SOURCE_FILE), ident(audit::SOURCE_ROW)])?.execute_stream().await };
    let mut batches = placed.await.map_err(from_datafusion)?;
    while let Some(batch) = batches.try_next().await.map_err(from_datafusion)? {
        let files = batch.column(1).as_string::<i32>();
        let lines = batch.column(2).as_primitive::<Int64Type>();
        for (row, key) in keys_of(batch.column(0))?.iter().enumerate() {
            let position = if repeats.is_by_source { repeats.positions[files.value(row)] } else { 0 };
            let id = repeats.id_of(key.data(), position);
            if let Some(first) = repeats.firsts.get_mut(&*id) {
                *first = (repeats.positions[files.value(row)], lines.value(row)).min(*first);
            }
        }
    }
    Ok(repeats)
}
