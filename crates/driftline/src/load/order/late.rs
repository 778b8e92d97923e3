//! When a source cannot be merged at its place, before stored rows of its keys.

use driftline_core::ledger::LedgerEntry;
use driftline_core::{Error, ErrorCode, Opt, audit};

use super::ranks::Owner;
use super::{Arrival, MergedTable};
use crate::inspect::JudgedSource;
use crate::plan::TablePlan;

/// `later` are the owners of those rows.
pub(super) fn conflict<'a>(
    table: &MergedTable,
    plan: &TablePlan,
    source: &JudgedSource,
    arrival: &Arrival,
    mut later: impl Iterator<Item = Owner<'a>>,
) -> Option<Error> {
    let by_arrival = Opt::MergeOrder.with(audit::LOAD_ID);
    let refusal = |cause: String, hint: String| Some(Error::new(ErrorCode::LateFile, cause).with_hint(hint));
    later.find_map(|owner| match owner {
        Owner::None => None,
        Owner::Unknown if table.load.order_column().is_some() => None,
        Owner::Unknown => refusal(
            "it sorts before a merged file, and without audit columns it cannot be told whose rows it would overwrite"
                .into(),
            format!("{by_arrival} lets the last to arrive win"),
        ),
        Owner::Entry(entry, name) if arrival.is_new && table.load.options.merge_order.is_none() => refusal(
            format!("it sorts before {name}, which was merged in load {}, and would overwrite its rows", entry.load_id),
            format!(
                "{} lets the later name win, {by_arrival} the last to arrive, and {} the greatest value in a column",
                Opt::MergeOrder.with(audit::SOURCE_FILE),
                Opt::MergeOrder.with("COLUMN")
            ),
        ),
        Owner::Entry(entry, name) => {
            let column = column_in_doubt(table, plan, source, entry)?;
            refusal(
                format!("it comes before {name}, which has rows of its keys, and not both have the column `{column}`"),
                format!("load all the files again into a new table, or give {by_arrival}"),
            )
        }
    })
}

/// A column in which the source's rows would have changed what the later entry's rows keep, or the other way round.
fn column_in_doubt<'p>(
    table: &MergedTable,
    plan: &'p TablePlan,
    source: &JudgedSource,
    later: &LedgerEntry,
) -> Option<&'p str> {
    let shape = table.shape_of(later)?;
    let is_in_doubt = |name: &String, is_sent: bool| match (is_sent, shape.contains(name)) {
        (true, later_has_it) => !later_has_it,
        // Only a column's order lets the earlier row win, or keep a row between the two from giving its values.
        (false, _) => table.load.order_column().is_some() && table.was_ever_sent(name),
    };
    let mut columns = plan.columns.iter().zip(plan.sent_by(source));
    columns.find(|(column, is_sent)| is_in_doubt(&column.name, *is_sent)).map(|(column, _)| column.name.as_str())
}
