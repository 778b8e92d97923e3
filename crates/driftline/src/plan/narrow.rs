//! Leaves in a database the rows and columns that a query does not need.

use std::sync::Arc;

use datafusion::logical_expr::Expr;
use driftline_core::source::ReadPlan;
use driftline_core::{Column, Type};
use driftline_db::Narrowing;

use super::batches::Output;
use super::filters::Translator;
use super::table::TablePlan;
use crate::input::SharedTable;
use crate::input::database::Queried;
use crate::inspect::{JudgedSource, Origin};

/// The table with a source that reads no more than it must. The filters and the limit are still to be applied.
pub(super) fn narrowed(
    database: &Queried,
    table: &TablePlan,
    outputs: &[Output],
    filters: &[Expr],
    limit: Option<usize>,
) -> Option<TablePlan> {
    let [whole] = &*table.sources else { return None };
    let scanned = database.whole.scanned_columns();
    // Rows are numbered as they arrive, and even fewer columns can change their order, by way of an index.
    let needs_all = outputs.contains(&Output::SourceRow) || table.rules.depend_on_order();
    let narrowing = if needs_all {
        Narrowing { columns: (0..scanned.len()).collect(), ..Narrowing::default() }
    } else {
        let find = |name: &str| column_read_as_it_is(name, table, whole, scanned);
        let mut translator = Translator::new(&find);
        Narrowing {
            columns: needed_columns(table, whole, outputs, scanned),
            filters: filters.iter().filter_map(|filter| translator.translate(filter)).collect(),
            limit: limit.filter(|_| filters.is_empty() && !table.may_reject()),
        }
    };
    let part = database.narrowed(&narrowing)?;
    let readings = narrowing.columns.iter().map(|at| whole.plan.columns.get(*at).cloned().flatten());
    let source = JudgedSource {
        origin: whole.origin.as_ref().and_then(|_| SharedTable::of(&part)).map(|shared| Origin::Table(shared.into())),
        source: Arc::new(part),
        splits: whole.splits.clone(),
        plan: Arc::new(ReadPlan { columns: readings.collect(), pad_short_rows: whole.plan.pad_short_rows }),
        places: narrowing.columns.iter().map(|at| whole.places.get(*at).copied().flatten()).collect(),
        constants: whole.constants.clone(),
    };
    Some(TablePlan { sources: [Arc::new(source)].into(), ..table.clone() })
}

/// Those that are shown, and those that can make a row a reject.
fn needed_columns(table: &TablePlan, source: &JudgedSource, outputs: &[Output], scanned: &[Column]) -> Vec<usize> {
    let checked = table.rules.inputs();
    let is_used = |place: usize| checked.contains(&place) || outputs.contains(&Output::Column(place));
    let mut needed = Vec::new();
    for (at, (place, reading)) in source.places.iter().zip(&source.plan.columns).enumerate() {
        if place.is_some_and(is_used) || reading.as_ref().is_some_and(|reading| reading.may_reject) {
            needed.push(at);
        }
    }
    if needed.is_empty() {
        // To count the rows, any small column will do.
        needed.push(scanned.iter().position(|column| column.ty.is_integer()).unwrap_or(0));
    }
    needed
}

/// Its position in the database's scan, and its type, unless a contract changes its values or fills its nulls.
fn column_read_as_it_is(
    name: &str,
    table: &TablePlan,
    source: &JudgedSource,
    scanned: &[Column],
) -> Option<(usize, Type)> {
    let place = table.columns.iter().position(|column| column.name == name)?;
    let at = source.places.iter().position(|own| *own == Some(place))?;
    let sent = &scanned.get(at)?.ty;
    let read = &source.plan.columns.get(at)?.as_ref()?.ty;
    let shown = &table.columns.get(place)?.ty;
    let keeps_values = |ty: &Type| {
        ty == sent || (ty.is_integer() && sent.is_integer()) || matches!((ty, sent), (Type::String(_), Type::String(_)))
    };
    let has_default = table.defaults.get(place)?.is_some();
    (keeps_values(read) && keeps_values(shown) && !has_default).then(|| (at, shown.clone()))
}
