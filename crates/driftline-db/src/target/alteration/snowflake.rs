//! What a Snowflake column would lose if a new one took its place, and what would mask or hide the values that are copied.

use driftline_core::Result;
use driftline_ddl::Table;

use super::{Alteration, about, query_if_known};
use crate::Warehouse;

pub(super) async fn check(
    warehouse: &dyn Warehouse,
    Alteration { table, retypings, .. }: Alteration<'_>,
) -> Result<()> {
    for retyping in retypings.iter().filter(|retyping| retyping.is_replaced) {
        if let Some(what) = obstacle(warehouse, table, &retyping.old.name).await? {
            return Err(retyping.blocked_by(table, what));
        }
    }
    Ok(())
}

async fn obstacle(warehouse: &dyn Warehouse, table: &Table, column: &str) -> Result<Option<&'static str>> {
    /// The positions in a row of `DESCRIBE TABLE`.
    const DESCRIBED: [(usize, &str); 5] =
        [(5, "a primary key"), (6, "a unique key"), (7, "a check"), (10, "a masking policy"), (11, "a privacy domain")];
    /// Each with the position of the column's name in its rows.
    const KEYS: [(&str, usize, &str); 3] =
        [("PRIMARY", 4, "a primary key"), ("UNIQUE", 4, "a unique key"), ("IMPORTED", 8, "a foreign key")];
    /// A tag that the column only inherits can bring a masking policy too, which the role may not be shown.
    const REFERENCES: [(&str, &str); 2] = [
        (
            "a policy",
            "policy_references(ref_entity_name => $table, ref_entity_domain => 'table'))
            where ref_column_name is null or ref_column_name = $column",
        ),
        ("a tag", "tag_references_all_columns($table, 'table')) where column_name = $column"),
    ];
    let name = &table.name;
    let is_column = |row: &[Option<String>], at: usize| row.get(at).is_some_and(|name| name.as_deref() == Some(column));
    for row in warehouse.query(&format!("DESCRIBE TABLE {name}")).await?.iter().filter(|row| is_column(row, 0)) {
        let value = |at: usize| row.get(at)?.as_deref().filter(|value| !matches!(*value, "" | "N"));
        if let Some((_, what)) = DESCRIBED.iter().find(|(at, _)| value(*at).is_some()) {
            return Ok(Some(what));
        }
        let is_constant = |default: &str| default.starts_with('\'') || default.parse::<f64>().is_ok();
        if value(4).is_some_and(|default| !is_constant(default)) {
            return Ok(Some("an identity or a computed default"));
        }
    }
    for (kind, at, what) in KEYS {
        if warehouse.query(&format!("SHOW {kind} KEYS IN TABLE {name}")).await?.iter().any(|row| is_column(row, at)) {
            return Ok(Some(what));
        }
    }
    // This shows that there is a policy even to a role that may not see which.
    let Some(rows) = query_if_known(warehouse, &about("select get_ddl('table', $table)", table, column)).await? else {
        return Ok(None);
    };
    let ddl = rows.concat().into_iter().flatten().collect::<String>().to_ascii_uppercase();
    let clustering = ddl.lines().next().and_then(|line| line.split_once("CLUSTER BY")).map_or("", |(_, key)| key);
    if ddl.contains("ROW ACCESS POLICY") {
        return Ok(Some("a row access policy"));
    } else if clustering.contains(&column.to_ascii_uppercase()) {
        return Ok(Some("a clustering key"));
    }
    let database = name.parts().database_prefix();
    for (what, call) in REFERENCES {
        let call = about(call, table, column);
        let query = format!("select 1 from table({database}information_schema.{call}");
        if query_if_known(warehouse, &query).await?.is_some_and(|rows| !rows.is_empty()) {
            return Ok(Some(what));
        }
    }
    Ok(None)
}
