//! Finishes or undoes a change of a column that was cut short, where each of its statements commits by itself.

use driftline_core::Result;
use driftline_db::{Alteration, LiveColumn, LiveTable, Retyping, Warehouse};
use driftline_ddl::Table;

use crate::manifest::StoredTable;

/// The statements that repair the table. `live` becomes what they will leave.
pub(crate) async fn repair(
    database: &dyn Warehouse,
    live: &mut LiveTable,
    recorded: Option<&StoredTable>,
    revision: u64,
) -> Result<Vec<String>> {
    let known = recorded.into_iter().flat_map(|table| table.columns.iter().chain(&table.planned));
    let known: Vec<&str> = known.map(|kept| kept.db_name.as_str()).collect();
    let columns = live.columns.iter().map(|column| column.definition.clone()).collect();
    let mut table = Table { name: live.name.clone(), columns, comment: None, revision };
    let repair = table.repair(&known)?;

    let mut statements = Vec::new();
    if recorded.is_some_and(|table| !table.planned.is_empty()) && awaits_reorganizing(database, live).await? {
        statements.extend(table.reorganize());
    }
    if repair.statements.is_empty() {
        return Ok(statements);
    }
    let retyping = |(old, new)| Retyping { old, new, is_replaced: true, statements: Vec::new() };
    let retypings: Vec<Retyping> = repair.replaced.into_iter().map(retyping).collect();
    let alteration = Alteration { table: &table, is_new: false, statements: &repair.statements, retypings: &retypings };
    statements.extend(alteration.prepare(database).await?);

    let repaired = |definition| match live.columns.iter().find(|column| column.definition == definition) {
        Some(column) => column.clone(),
        None => LiveColumn { definition, is_generated: false, limit: None },
    };
    live.columns = table.columns.into_iter().map(repaired).collect();
    Ok(statements)
}

async fn awaits_reorganizing(database: &dyn Warehouse, live: &LiveTable) -> Result<bool> {
    let Some(reorganize) = live.name.dialect().spec().ddl().reorganize else { return Ok(false) };
    Ok(!database.query(&(reorganize.is_pending)(live.name.parts())).await?.is_empty())
}
