//! Widening and restating are one operation: scan the live files, cast or drop rows, and write
//! them again for the same commit.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, ident, lit};
use datafusion::prelude::DataFrame;
use driftline_core::ledger::LedgerEntry;
use driftline_core::target::{LiveFile, Sink};
use driftline_core::{Column, ErrorKind, Result, Type, audit};

use crate::Engine;
use crate::plan::stored::StoredTable;
use crate::plan::{Nowhere, Receipt, Stamp, converted, from_datafusion, write};

/// The stored rows that a commit must change.
pub(super) struct Rewrite<'a> {
    /// With only the files that are touched.
    pub table: StoredTable,
    /// The table's own columns, in their new types.
    pub columns: Vec<Column>,
    /// The names of those whose stored type changes.
    pub retyped: Vec<String>,
    retired: &'a [&'a LedgerEntry],
}

impl<'a> Rewrite<'a> {
    /// `None` if the stored files can all stay.
    pub(super) fn plan(mut table: StoredTable, after: &[Column], retired: &'a [&'a LedgerEntry]) -> Option<Self> {
        let columns: Vec<Column> = table
            .columns
            .iter()
            .map(|old| after.iter().find(|new| new.name == old.name).unwrap_or(old).clone())
            .collect();
        let changed = table.columns.iter().zip(&columns).filter(|(old, new)| old.ty.to_arrow() != new.ty.to_arrow());
        let retyped: Vec<String> = changed.map(|(old, _)| format!("`{}`", old.name)).collect();
        let may_hold = |file: &LiveFile, entry: &LedgerEntry| {
            file.load_ids.is_none_or(|(least, greatest)| (least..=greatest).contains(&entry.load_id))
        };
        table.files.live.retain(|file| !retyped.is_empty() || retired.iter().any(|entry| may_hold(file, entry)));
        (!table.files.live.is_empty()).then_some(Self { table, columns, retyped, retired })
    }

    pub(super) async fn run(&self, engine: &Engine, sink: Arc<dyn Sink>) -> Result<Receipt> {
        let is_of = |entry: &&LedgerEntry| {
            let files = entry.source_files.iter().map(|name| lit(name.as_str())).collect();
            ident(audit::LOAD_ID)
                .eq(lit(entry.load_id.cast_signed()))
                .and(ident(audit::SOURCE_FILE).in_list(files, false))
        };
        let mut frame = frame(engine, &self.table)?;
        if let Some(is_retired) = any_of(self.retired.iter().map(is_of).collect()) {
            frame = frame.filter(is_retired.is_not_true()).map_err(from_datafusion)?;
        }
        execute(
            frame,
            self.table.columns.iter().zip(&self.columns).map(|(old, new)| as_type(old, &new.ty)).collect(),
            sink,
        )
        .await
    }
}

/// The new types that some stored value does not survive. Most widenings are safe by their types
/// alone; the others, such as integer to float, are tried on the rows.
pub(super) async fn unsafe_widenings(
    engine: &Engine,
    table: &StoredTable,
    after: &[Column],
) -> Result<Vec<(String, Type)>> {
    let mut found = Vec::new();
    for old in table.columns.iter().filter(|old| !old.habits.untyped && !table.files.live.is_empty()) {
        let Some(new) = after.iter().find(|new| new.name == old.name && new.ty != Type::TEXT && !new.ty.holds(&old.ty))
        else {
            continue;
        };
        match execute(frame(engine, table)?, vec![as_type(old, &new.ty)], Arc::new(Nowhere)).await {
            Err(error) if error.kind() == ErrorKind::Data => found.push((new.name.clone(), new.ty.clone())),
            other => drop(other?),
        }
    }
    Ok(found)
}

/// A balanced tree of `or`, which a thousand restated files do not make deep.
fn any_of(mut conditions: Vec<Expr>) -> Option<Expr> {
    if conditions.len() <= 1 {
        return conditions.pop();
    }
    let later = conditions.split_off(conditions.len() / 2);
    Some(any_of(conditions)?.or(any_of(later)?))
}

fn as_type(column: &Column, ty: &Type) -> Expr {
    let value = ident(&column.name);
    if column.ty.to_arrow() == ty.to_arrow() { value } else { converted(ty).call(vec![value]).alias(&column.name) }
}

fn frame(engine: &Engine, table: &StoredTable) -> Result<DataFrame> {
    engine.session()?.read_table(Arc::new(table.clone())).map_err(from_datafusion)
}

async fn execute(frame: DataFrame, columns: Vec<Expr>, sink: Arc<dyn Sink>) -> Result<Receipt> {
    let context = Arc::new(frame.task_ctx());
    let plan = async { frame.select(columns)?.create_physical_plan().await }.await.map_err(from_datafusion)?;
    write(plan, sink, &Stamp::default(), context).await
}
