//! Whether stored values survive their column's new type.

use std::sync::Arc;

use datafusion::logical_expr::ident;
use driftline_core::{Column, ErrorKind, Result, Type};

use crate::plan::{Nowhere, Stamp, StoredTable, converted, from_datafusion, write};
use crate::request::Runtime;

/// The new types that some stored value does not survive. Most widenings are safe by their types
/// alone; the others, such as integer to float, are tried on the rows.
pub(super) async fn lossy_types(
    runtime: &Runtime,
    table: &StoredTable,
    after: &[Column],
) -> Result<Vec<(String, Type)>> {
    let mut found = Vec::new();
    for old in table.columns.iter().filter(|old| !old.annotations.untyped && !table.files.live.is_empty()) {
        let Some(new) = after.iter().find(|new| new.name == old.name && new.ty != Type::TEXT && !new.ty.holds(&old.ty))
        else {
            continue;
        };
        if old.ty.to_arrow() == new.ty.to_arrow() {
            continue;
        }
        let frame = runtime.session()?.read_table(Arc::new(table.clone())).map_err(from_datafusion)?;
        let context = Arc::new(frame.task_ctx());
        let value = converted(&new.ty).call(vec![ident(&old.name)]);
        let plan = async { frame.select([value])?.create_physical_plan().await }.await.map_err(from_datafusion)?;
        match write(runtime, plan, Arc::new(Nowhere), &Stamp::default(), context).await {
            Err(error) if error.kind() == ErrorKind::Data => found.push((new.name.clone(), new.ty.clone())),
            other => drop(other?),
        }
    }
    Ok(found)
}
