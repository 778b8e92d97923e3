//! The tables as the log knows them, and what each of its changes says of their keys.

use std::collections::HashMap;

use driftline_core::Result;
use serde::Deserialize;

use super::lines::{self, Cell, Tuple};
use crate::Followed;
use crate::change_log::Collector;
use crate::logged::{Values, to_values};
use crate::postgres::connection::Connection;

/// A definition has the transactions that wrote the catalogue, and so shows a change even if that has been undone. A
/// table's row type is written when it is renamed, and not by a grant. The `reg` types print names, which may change unseen.
const TABLES: &str = "
    with recursive tree (root, oid, is_parent) as (
        select oid, oid, relkind = 'p' from pg_class where relkind in ('r', 'p') and not relispartition and oid >= 16384
        union all
        select root, inhrelid, true from tree join pg_inherits on inhparent = tree.oid where is_parent
    ), uses (relation, type) as (
        select attrelid, atttypid from pg_attribute where attrelid >= 16384 and atttypid >= 16384
        union
        select relation, inner_type from uses join pg_type t on t.oid = type, pg_catalog.unnest(
            array[typelem, typbasetype] || array(select atttypid from pg_attribute where attrelid = typrelid)
            || array(select rngsubtype from pg_range g where t.oid::text in (rngtypid::text, to_jsonb(g) ->> 'rngmultitypid'))
        ) as inner_type where inner_type >= 16384
    ), types as (
        select relation, string_agg(pg_catalog.concat(
            (select string_agg(e.xmin::text, ',' order by e.oid) from pg_enum e where enumtypid = type),
            (select string_agg(a.xmin::text, ',' order by attnum) from pg_attribute a where attrelid = typrelid)
        ), ' ' order by type) as written
        from uses join pg_type t on t.oid = type group by 1
    )
    select rn.nspname as schema, r.relname as name, c.oid = root as is_root,
           pg_catalog.concat(quote_ident(n.nspname), '.', quote_ident(c.relname)) as logged_as,
           pg_catalog.concat_ws(' ', c.oid, c.relfilenode, t.xmin, n.xmin, k.oid, c.relreplident, a.written, types.written) as definition,
           c.relkind <> 'f' and c.relpersistence = 'p' and not c.relrowsecurity and not a.has_names as is_logged,
           c.relkind = 'p' or (not k.condeferrable and c.relreplident in ('d', 'f')) is true as shows_keys,
           coalesce(a.columns, '{}') as columns, coalesce(a.key, '{}') as key
    from tree join pg_class c on c.oid = tree.oid join pg_namespace n on n.oid = c.relnamespace
    join pg_class r on r.oid = root join pg_namespace rn on rn.oid = r.relnamespace
    left join pg_type t on t.oid = c.reltype
    left join pg_constraint k on k.conrelid = c.oid and k.contype = 'p'
    left join types on relation = c.oid
    cross join lateral (
        select string_agg(a.xmin::text, ',' order by attnum) as written,
               bool_or(atttypid < 16384 and format_type(atttypid, null) like 'reg%') is true as has_names,
               array_agg(case when attgenerated <> 'v' then quote_ident(attname) else '' end order by attnum)
                   filter (where not attisdropped) as columns,
               array_agg(quote_ident(attname) order by attnum) filter (where attnum = any (k.conkey)) as key
        from pg_attribute a where attrelid = c.oid and attnum > 0
    ) as a
    order by c.oid";

/// A table or a partition, under the name of its whole.
#[derive(Deserialize)]
struct Entry {
    schema: String,
    name: String,
    is_root: bool,
    logged_as: String,
    definition: String,
    is_logged: bool,
    shows_keys: bool,
    columns: Vec<String>,
    key: Vec<String>,
}

#[derive(Default)]
pub(super) struct LoggedTable {
    pub definition: String,
    /// All its partitions are in the log.
    pub is_logged: bool,
    /// Names are quoted. There is no key if the log would not show each change of it.
    columns: Vec<String>,
    key: Vec<String>,
}

pub(super) struct Tables {
    pub followed: Vec<LoggedTable>,
    positions: HashMap<String, usize>,
}

impl Tables {
    pub(super) async fn find(connection: &Connection, followed: &[Followed]) -> Result<Self> {
        let mut by_name: HashMap<(String, String), Vec<Entry>> = HashMap::new();
        for entry in connection.rows::<Entry>(TABLES, &[]).await? {
            by_name.entry((entry.schema.clone(), entry.name.clone())).or_default().push(entry);
        }
        let mut tables = Self { followed: Vec::new(), positions: HashMap::new() };
        for (position, Followed { table, .. }) in followed.iter().enumerate() {
            let parts = by_name.remove(&(table.schema.clone(), table.name.clone())).unwrap_or_default();
            let root = parts.iter().find(|part| part.is_root);
            let keyed = root.filter(|_| parts.iter().all(|part| part.shows_keys));
            tables.followed.push(LoggedTable {
                definition: parts.iter().map(|part| part.definition.as_str()).collect::<Vec<_>>().join(";"),
                is_logged: root.is_some() && parts.iter().all(|part| part.is_logged),
                columns: root.map(|root| root.columns.clone()).unwrap_or_default(),
                key: keyed.map(|root| root.key.clone()).unwrap_or_default(),
            });
            tables.positions.extend(parts.into_iter().map(|part| (part.logged_as, position)));
        }
        Ok(tables)
    }

    /// A truncation is left to the definitions, as it gives its tables new files.
    pub(super) fn position_of(&self, logged_as: &str) -> Option<usize> {
        self.positions.get(logged_as).copied()
    }

    pub(super) fn collect(&self, position: usize, action: &str, tuples: &str, collector: &mut Collector) {
        if !collector.is_unknown(position)
            && self.followed[position].collect(position, action, tuples, collector).is_none()
        {
            collector.lose_track_of(position);
        }
    }
}

impl LoggedTable {
    /// `None` if the change does not show its key.
    fn collect(&self, position: usize, action: &str, tuples: &str, collector: &mut Collector) -> Option<()> {
        let (old, own) = lines::tuples(tuples).filter(|_| !self.key.is_empty())?;
        let key = values(&self.key, &own, &old)?;
        if action == "DELETE" {
            collector.delete(position, key);
            return Some(());
        }
        if !old.is_empty() {
            let old_key = values(&self.key, &old, &old)?;
            if old_key != key {
                collector.delete(position, old_key);
            }
        }
        match collector.wants_versions(position).then(|| cells(&self.columns, &own, &old)).flatten() {
            Some(row) => {
                let kept = (0..row.len()).filter(|at| *row[*at] == Cell::Unchanged).collect();
                collector.put_keeping(
                    position,
                    key,
                    to_values(&row.into_iter().map(as_json).collect::<Vec<_>>()),
                    kept,
                );
            }
            None => collector.put(position, key, None),
        }
        Some(())
    }
}

/// `None` unless the tuple names them all. One that it leaves as it was is taken from the `old` tuple, if that has it.
fn cells<'t>(names: &[String], tuple: &'t Tuple, old: &'t Tuple) -> Option<Vec<&'t Cell<'t>>> {
    let find = |tuple: &'t Tuple, name: &str| tuple.iter().find(|(own, _)| *own == name).map(|(_, cell)| cell);
    let cell = |name: &String| {
        let own = find(tuple, name)?;
        Some(if *own == Cell::Unchanged { find(old, name).unwrap_or(own) } else { own })
    };
    names.iter().map(cell).collect()
}

/// `None` unless the value of each is known.
fn values(names: &[String], tuple: &Tuple, old: &Tuple) -> Option<Values> {
    let cells = cells(names, tuple, old).filter(|cells| !cells.contains(&&Cell::Unchanged))?;
    Some(to_values(&cells.into_iter().map(as_json).collect::<Vec<_>>()))
}

fn as_json(cell: &Cell) -> Option<serde_json::Value> {
    match cell {
        Cell::Null => None,
        Cell::Text(text) => Some(text.as_ref().into()),
        Cell::Unchanged => Some(true.into()),
    }
}
