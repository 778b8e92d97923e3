//! Notices what a snapshot does not hide.
//!
//! Names are looked up in today's catalogue, and `TRUNCATE` or a rewriting `ALTER TABLE` leaves an older snapshot
//! an empty table. So once a table is locked, the catalogue as of the snapshot, which a query of it gives, is
//! compared with today's, which the server's functions give.

use driftline_core::{Error, Result};
use futures::future;
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::connection::Connection;
use super::errors;
use super::wire::type_oid;
use crate::errors::source_changed;

const STORED: &str = "
    select * from (
        select pg_catalog.concat(nspname, '.', relname) as name, case
            when c.oid = $1 and to_regclass($2)::oid is distinct from c.oid then 'dropped or renamed'
            when c.oid <> $1 and pg_partition_root(c.oid) is distinct from pg_partition_root($1)
                then 'dropped or detached'
            when relfilenode <> 0 and relfilenode is distinct from pg_relation_filenode(c.oid)
                then 'truncated or rewritten'
            when c.oid = $1 and exists (
                select from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped
                  and (pg_identify_object_as_address(c.tableoid, c.oid, attnum)).object_names[3] <> attname
            ) then 'altered'
        end as how
        from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = any ($3)
    ) as tables where how is not null limit 1";

/// The tables that this transaction has read are those that it has locked. An index or a partition may be new.
/// One that has been renamed may stand in the place of another.
const TOUCHED: &str = "
    with locked as (
        select relation from pg_locks where pid = pg_backend_pid() and locktype = 'relation' and relation >= 16384
    )
    select relation::regclass::text as name,
           case when c.oid is null then 'created or replaced' else 'truncated or rewritten' end as how
    from locked left join pg_class c on c.oid = relation
    where case when c.oid is null
          then pg_get_indexdef(relation) is null and coalesce(pg_partition_root(relation) = relation, true)
          else relkind in ('r', 'm') and relfilenode <> pg_relation_filenode(c.oid) end
    union all
    select relname::text, 'renamed'
    from locked join pg_class c on c.oid = relation join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p', 'm', 'v')
      and (pg_identify_object_as_address(c.tableoid, c.oid, 0)).object_names <> array[nspname, relname]::text[]
    union all
    select relname::text, 'dropped or detached'
    from locked join pg_inherits on inhparent = relation join pg_class c on c.oid = inhrelid
    where relkind in ('r', 'p') and case when relispartition
          then pg_partition_root(c.oid) is distinct from pg_partition_root(relation)
          else pg_relation_filenode(c.oid) is null end
    limit 1";

#[derive(Deserialize)]
struct Change {
    name: String,
    how: String,
}

/// What must be as it was for some rows to be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Guard {
    /// A table, with the partitions that are read through it.
    Stored { oid: u32, shown: String, quoted: String, has_partitions: bool, parts: Vec<u32> },
    /// A view or a query, whose columns must have these names and types.
    Derived { shown: String, select: String, columns: Vec<(String, u32)> },
}

impl Guard {
    /// Locks the tables until the transaction ends, and checks them.
    pub(super) async fn enter(&self, connection: &Connection) -> Result<()> {
        let explain = |error: tokio_postgres::Error, shown: &str| {
            let how = match errors::state(&error) {
                "42P01" | "3F000" => "dropped or renamed",
                "42703" => "altered",
                _ => return connection.explain(&error),
            };
            changed(connection, shown, how).with_field("sqlstate", errors::state(&error)).with_source(error)
        };
        match self {
            Self::Stored { oid, shown, quoted, has_partitions, parts } => {
                // `LOCK` takes no materialized view, and no user who may read only some columns.
                let lock = format!("select from {} {quoted} limit 0", if *has_partitions { "" } else { "only" });
                let values: [&(dyn tokio_postgres::types::ToSql + Sync); 3] = [oid, quoted, parts];
                let (locked, found) =
                    future::join(connection.client.batch_execute(&lock), connection.rows(STORED, &values)).await;
                locked.map_err(|error| explain(error, shown))?;
                refuse_any(connection, found?)
            }
            Self::Derived { shown, select, columns } => {
                let statement = connection.client.prepare(select).await.map_err(|error| explain(error, shown))?;
                let now = statement.columns().iter().map(|column| (column.name(), type_oid(column)));
                let is_same = now.eq(columns.iter().map(|(name, oid)| (name.as_str(), *oid)));
                if is_same { Ok(()) } else { Err(changed(connection, shown, "altered")) }
            }
        }
    }
}

/// Checks, after the fact, every table that a view or a user's SQL has led to.
pub(crate) async fn check_touched(connection: &impl Catalogue) -> Result<()> {
    refuse_any(connection, connection.ask(TOUCHED, &[]).await?)
}

fn refuse_any(connection: &impl Catalogue, changes: Vec<Change>) -> Result<()> {
    match changes.first() {
        Some(change) => Err(changed(connection, &change.name, &change.how)),
        None => Ok(()),
    }
}

pub(super) fn changed(connection: &impl Catalogue, name: &str, how: &str) -> Error {
    let error = source_changed(format!("{name} was {how} during the copy, so the snapshot's rows cannot be read"));
    connection.locate(error).with_hint("run the command again")
}
