//! What MySQL and MariaDB would refuse in a change of a table, or get round by changing an index.

use driftline_core::{Result, Type};
use driftline_ddl::{Dialect, Table};

use super::{Alteration, Retyping, about, column};
use crate::Warehouse;

const MOST_INDEX_BYTES: u32 = 3072;

const SERVER: &str = "select 1 from dual
    where version() not like '%MariaDB%' and @@innodb_strict_mode and @@innodb_page_size <= 16384";
const VERSIONED: &str = "select 1 from information_schema.tables
    where table_schema = $schema and table_name = $name and table_type = 'SYSTEM VERSIONED'";
const FOREIGN_KEYS: &str = "select constraint_name from information_schema.key_column_usage
    where referenced_table_name is not null and (
        table_schema = $schema and table_name = $name and column_name = $column
        or referenced_table_schema = $schema and referenced_table_name = $name and referenced_column_name = $column)";
const PARTITIONED: &str =
    "select 1 from information_schema.partitions where table_schema = $schema and table_name = $name
    and instr(concat_ws(',', partition_expression, subpartition_expression), concat('`', $column, '`'))";
const INDEXES: &str = "select index_name, column_name, sub_part from information_schema.statistics
    where table_schema = $schema and table_name = $name and index_type = 'BTREE'";

pub(super) async fn check(warehouse: &dyn Warehouse, alteration: Alteration<'_>) -> Result<()> {
    let table = alteration.table;
    if let Err(too_wide) = table.check_uncertain_limits()
        && !column(warehouse, SERVER).await?.is_empty()
    {
        return Err(too_wide);
    }
    for retyping in alteration.retypings {
        let ask = |sql| about(sql, table, &retyping.old.name);
        if !column(warehouse, &ask(VERSIONED)).await?.is_empty() {
            return Err(retyping.refusal(table, "the table is system-versioned, and its history would be changed too"));
        }
        let Retyping { old, new, .. } = retyping;
        if old.holds.is_integer() && !new.holds.is_integer() {
            if old.attributes.contains("AUTO_INCREMENT") {
                return Err(retyping.refusal(table, "it is AUTO_INCREMENT"));
            } else if !column(warehouse, &ask(PARTITIONED)).await?.is_empty() {
                return Err(retyping.refusal(table, "it is part of a partition key"));
            }
        }
        if let Some(key) = column(warehouse, &ask(FOREIGN_KEYS)).await?.first()
            && (!is_lengthened_in_place(retyping) || is_mariadb(warehouse).await?)
        {
            return Err(retyping.refusal(table, &format!("it is part of the foreign key `{key}`")));
        }
        if let Some(index) = overflowing_index(table, &warehouse.query(&ask(INDEXES)).await?, &retyping.old.name) {
            return Err(retyping.refusal(table, &format!("the index `{index}` could not hold it")));
        }
    }
    Ok(())
}

async fn is_mariadb(warehouse: &dyn Warehouse) -> Result<bool> {
    Ok(column(warehouse, "select version()").await?.concat().contains("MariaDB"))
}

/// MySQL lets a column of a foreign key grow while its values' lengths take as many bytes as before.
fn is_lengthened_in_place(Retyping { old, new, .. }: &Retyping) -> bool {
    let lengths = old.declared_bytes().zip(new.declared_bytes());
    old.sql_type.starts_with("varchar") && lengths.is_some_and(|(old, new)| (old < 256) == (new < 256))
}

fn overflowing_index<'a>(table: &Table, parts: &'a [Vec<Option<String>>], changed: &str) -> Option<&'a str> {
    let bytes = |part: &Vec<Option<String>>| {
        let mut column = table.columns.iter().find(|column| Some(&column.name) == part[1].as_ref())?.clone();
        if let Some(prefix) = &part[2] {
            column.holds = Type::String(prefix.parse().ok());
        }
        Some(column.fixed_bytes(Dialect::Mysql).or(column.declared_bytes()).or(column.most_bytes).unwrap_or(u32::MAX))
    };
    let whole_in = parts.iter().filter(|part| part[1].as_deref() == Some(changed) && part[2].is_none());
    whole_in.filter_map(|part| part[0].as_deref()).find(|index| {
        let own = parts.iter().filter(|part| part[0].as_deref() == Some(index));
        own.filter_map(bytes).fold(0, u32::saturating_add) > MOST_INDEX_BYTES
    })
}
