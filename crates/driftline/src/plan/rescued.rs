//! Has a scan give `_rescued` as if it were the table's last column.

use std::sync::Arc;

use driftline_core::audit;
use driftline_core::source::Reading;

use super::table::TablePlan;
use crate::inspect::JudgedSource;

/// It is null in the rows of a source that rescues nothing.
pub(super) fn with_rescued(table: &TablePlan) -> TablePlan {
    let column = audit::column(audit::RESCUED);
    let extend = |source: &Arc<JudgedSource>| {
        let mut source = Arc::clone(source);
        if source.source.rescues_values() {
            let JudgedSource { plan, places, .. } = Arc::make_mut(&mut source);
            Arc::make_mut(plan).columns.push(Some(Reading::new(&column.name, column.ty.clone())));
            places.push(Some(table.columns.len()));
        }
        source
    };
    let mut extended = TablePlan { sources: table.sources.iter().map(extend).collect(), ..table.clone() };
    extended.columns.push(column);
    extended.defaults.push(None);
    extended
}
