//! Divides a table into pieces that one statement can read, and those into ranges of pages.

use driftline_core::Result;
use driftline_core::source::Split;
use serde::{Deserialize, Serialize};

use super::catalogue::{Entry, RelationKind};
use super::changes::Changes;
use super::connection::Connection;
use super::guard::Guard;
use super::snapshot::Server;
use super::sql::{identifier, numbers, operator, qualified};
use crate::Listed;

const SPLIT_BYTES: u64 = 64 << 20;
const OPEN_END: u64 = u64::MAX;
/// The version that brought TID range scans, and partitions that are half detached.
const RANGE_SCANS: u32 = 14;

const LEAVES: &str = "
    with recursive tree (oid, is_parent) as (
        select oid, relkind = 'p' from pg_class where oid = $1
        union all
        select inhrelid, true from tree join pg_inherits on inhparent = tree.oid where is_parent {attached}
    )
    select c.oid::int8, relfilenode::int8 as file, nspname as schema, relname as name, relkind = 'f' as is_foreign,
           coalesce(relam = (select oid from pg_am where amname = 'heap'), false) as is_heap,
           coalesce(pg_catalog.has_table_privilege(c.oid, 'select') and has_schema_privilege(n.oid, 'usage')
                    and not row_security_active(c.oid) and not row_security_active($1), false) as is_readable,
           coalesce(pg_catalog.pg_relation_size(c.oid), 0) as main_bytes,
           coalesce(pg_catalog.pg_relation_size(nullif(reltoastrelid, 0)), 0) as toast_bytes
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid = any (array(select oid from tree)) and relkind <> 'p' order by c.oid";

/// A table or a partition that holds rows itself.
#[derive(Debug, Deserialize)]
pub(super) struct Leaf {
    oid: u32,
    file: u32,
    schema: String,
    name: String,
    pub is_foreign: bool,
    /// Only rows in the usual kind of storage are sure to have a `ctid` and an `xmin`.
    is_heap: bool,
    /// It can be read by its own name, with no policy passed over.
    is_readable: bool,
    main_bytes: u64,
    toast_bytes: u64,
}

impl Leaf {
    pub(super) fn file(&self) -> Option<(u32, u32)> {
        self.is_heap.then_some((self.oid, self.file))
    }
}

pub(super) async fn leaves(connection: &Connection, server: &Server, table: u32) -> Result<Vec<Leaf>> {
    let attached = if server.version >= RANGE_SCANS { "and not inhdetachpending" } else { "" };
    connection.rows(&LEAVES.replace("{attached}", attached), &[&table]).await
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Piece {
    pub guard: Guard,
    from: String,
    /// Each in brackets.
    pub conditions: Vec<String>,
    /// 0 if it cannot be read by ranges.
    pages: u64,
    bytes: u64,
}

impl Piece {
    pub(super) fn whole(guard: Guard, from: String) -> Self {
        Self { guard, from, conditions: Vec::new(), pages: 0, bytes: 0 }
    }

    /// Each partition is a piece, which keeps its rows together and locks no other. A user who may read only
    /// the parent has one piece, whose ranges take the same pages of every partition.
    pub(super) fn of_table(
        table: &Listed,
        entry: &Entry,
        leaves: &[Leaf],
        changes: Option<&Changes>,
        server: &Server,
    ) -> Vec<Self> {
        let piece = |oid, schema: &str, name: &str, leaves: &[Leaf], has_partitions| {
            let shown = format!("{schema}.{name}");
            let quoted = qualified(schema, name);
            let from = format!("{}{quoted} as {}", if has_partitions { "" } else { "only " }, identifier(&table.name));
            let parts = leaves.iter().map(|leaf| leaf.oid).chain([oid]).collect();
            let mut piece = Self::whole(Guard::Stored { oid, shown, quoted, has_partitions, parts }, from);
            piece.bytes = leaves.iter().map(|leaf| leaf.main_bytes + leaf.toast_bytes).sum();
            if entry.is_readable && leaves.iter().all(|leaf| leaf.is_heap) {
                piece.use_system_columns(leaves, has_partitions, changes, server);
            }
            piece
        };
        let has_partitions = entry.kind == RelationKind::Partitioned;
        if has_partitions && entry.is_readable && !leaves.is_empty() && leaves.iter().all(|leaf| leaf.is_readable) {
            leaves
                .iter()
                .map(|leaf| piece(leaf.oid, &leaf.schema, &leaf.name, std::slice::from_ref(leaf), false))
                .collect()
        } else {
            vec![piece(entry.oid, &table.schema, &table.name, leaves, has_partitions)]
        }
    }

    /// All of a table, for rows that are found by its index.
    pub(super) fn for_lookups(table: &Listed, entry: &Entry, leaves: &[Leaf]) -> Self {
        let has_partitions = entry.kind == RelationKind::Partitioned;
        let quoted = qualified(&table.schema, &table.name);
        let from = format!("{}{quoted} as {}", if has_partitions { "" } else { "only " }, identifier(&table.name));
        let parts = leaves.iter().map(|leaf| leaf.oid).chain([entry.oid]).collect();
        Self::whole(Guard::Stored { oid: entry.oid, shown: table.to_string(), quoted, has_partitions, parts }, from)
    }

    fn use_system_columns(
        &mut self,
        leaves: &[Leaf],
        has_partitions: bool,
        changes: Option<&Changes>,
        server: &Server,
    ) {
        let equals = operator("=");
        let among =
            |leaves: Vec<&Leaf>| format!("tableoid {equals} any ({})", numbers(leaves.iter().map(|leaf| leaf.oid)));
        if server.version >= RANGE_SCANS {
            self.pages = leaves.iter().map(|leaf| leaf.main_bytes / server.page_bytes.max(1)).max().unwrap_or(0);
        }
        if has_partitions {
            // One that is attached meanwhile would show in the later ranges only.
            self.conditions.push(format!("({})", among(leaves.iter().collect())));
        }
        let Some(changes) = changes else { return };
        let new: Vec<_> = leaves.iter().filter(|leaf| !changes.knows((leaf.oid, leaf.file))).collect();
        if new.is_empty() {
            self.conditions.push(format!("({})", changes.condition));
        } else if new.len() < leaves.len() {
            self.conditions.push(format!("({} or {})", among(new), changes.condition));
        }
    }

    pub(super) fn all_splits(pieces: &[Self]) -> impl Iterator<Item = Split> {
        pieces.iter().enumerate().flat_map(|(number, piece)| piece.splits(number))
    }

    /// Ranges of pages of equal size. Each has the piece's number as its `first_line`.
    pub(super) fn splits(&self, number: usize) -> impl Iterator<Item = Split> {
        let count = self.bytes.div_ceil(SPLIT_BYTES).min(self.pages).max(1);
        (0..count).map(move |at| Split {
            start: self.pages * at / count,
            end: if at + 1 == count { OPEN_END } else { self.pages * (at + 1) / count },
            first_line: number as u64,
            bytes: self.bytes / count,
            ..Split::default()
        })
    }

    /// What follows a select list, for all of the piece or for one of its splits.
    pub(super) fn rows(&self, split: Option<&Split>) -> String {
        let bound = |symbol: &str, page: u64| format!("ctid {} '({page},0)'", operator(symbol));
        let mut conditions = Vec::new();
        if let Some(split) = split {
            if split.start > 0 {
                conditions.push(bound(">=", split.start));
            }
            if split.end != OPEN_END {
                conditions.push(bound("<", split.end));
            }
        }
        conditions.extend_from_slice(&self.conditions);
        format!("from {}{}{}", self.from, if conditions.is_empty() { "" } else { " where " }, conditions.join(" and "))
    }
}
