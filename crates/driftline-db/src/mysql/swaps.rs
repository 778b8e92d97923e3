//! Notices a table that has been swapped for another, which a snapshot does not hide.
//!
//! Names are looked up in today's catalogue. After `RENAME TABLE` or `EXCHANGE PARTITION` a name leads to another
//! table's rows as of the snapshot, when that one may have been empty. A login that only reads is shown no table's
//! identity, so two things stand in for it: the time at which it was created, and the count of its first rows.
//!
//! Those are counted just before the snapshot begins and just after, and not within it: a MariaDB with a binary log
//! would keep every table locked to the end of the copy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use driftline_core::Result;
use mysql_async::Row;
use mysql_async::prelude::Queryable;

use super::Source;
use super::catalogue::{self, Derived, Stored};
use super::connection::Connection;
use super::errors::{code, explain};
use super::sql::{qualified, quote};
use crate::Relation;
use crate::sql::mentions;

/// How many rows are counted, of a table and of a partition.
const TABLE_ROWS: u32 = 1000;
const PARTITION_ROWS: u32 = 100;
const TABLES_AT_ONCE: usize = 50;

/// Something that will be read.
#[derive(Clone, Debug)]
pub(super) struct PlannedRead {
    /// The quoted name of a table that is read itself.
    table: Option<String>,
    /// SQL that may lead to other tables.
    text: String,
}

impl PlannedRead {
    pub(super) fn new(relation: &Relation, filter: Option<&str>) -> Self {
        let (table, text) = match relation {
            Relation::Table(listed) if listed.is_view => (None, qualified(&listed.schema, &listed.name)),
            Relation::Table(listed) => (Some(qualified(&listed.schema, &listed.name)), String::new()),
            Relation::Query(query) => (None, query.clone()),
        };
        Self { table, text: format!("{text} {}", filter.unwrap_or_default()).trim().into() }
    }

    /// A user's SQL decides its rows.
    pub(super) fn is_open_ended(&self) -> bool {
        !self.text.is_empty()
    }
}

#[derive(Debug)]
struct TableState {
    stored: Stored,
    partitions: Vec<String>,
    /// The least that were seen, for each partition and then for the whole.
    counts: Option<Vec<u32>>,
}

/// The tables as they were when the snapshot began.
#[derive(Debug, Default)]
pub(super) struct SwapDetector {
    /// By quoted name.
    tables: BTreeMap<String, TableState>,
    derived: Vec<Derived>,
    /// The value of [`statements`].
    statements: Vec<(String, String)>,
}

impl SwapDetector {
    /// Reads the catalogue, before the snapshot begins. `tables` are those of `database`, or of all if it is `None`.
    pub(super) async fn prepare(
        connection: &mut Connection,
        database: Option<&str>,
        tables: &[Stored],
        planned: &[PlannedRead],
    ) -> mysql_async::Result<Self> {
        let mut detector = Self { statements: statements(connection).await?, ..Self::default() };
        detector.add(tables.iter().cloned());
        if planned.iter().any(PlannedRead::is_open_ended) {
            detector.derived = catalogue::definitions(connection, database).await?;
            let mut others = if database.is_some() { catalogue::databases(connection).await? } else { Vec::new() };
            others.retain(|other| Some(other.as_str()) != database);
            while let Some(at) = others.iter().position(|other| detector.leads_to(planned, other)) {
                let other = others.swap_remove(at);
                detector.add(catalogue::stored(connection, Some(&other)).await?);
                detector.derived.extend(catalogue::definitions(connection, Some(&other)).await?);
            }
        }
        for name in detector.reached_tables(planned) {
            if let Some(table) = detector.tables.get_mut(&name).filter(|table| table.stored.is_partitioned) {
                table.partitions = catalogue::partitions(connection, &table.stored).await?;
            }
        }
        detector.count(connection, planned).await?;
        Ok(detector)
    }

    /// Counts rows, outside the snapshot. It is called again once that has begun.
    pub(super) async fn count(
        &mut self,
        connection: &mut Connection,
        planned: &[PlannedRead],
    ) -> mysql_async::Result<()> {
        let names = self.reached_tables(planned);
        // A table that is locked goes uncounted, and holds up no other.
        connection.run("set @driftline_wait = @@lock_wait_timeout, lock_wait_timeout = 1").await?;
        let found = self.evaluate(connection, &names, TableState::counts_sql).await?;
        for (name, counts) in names.iter().zip(found) {
            if let (Some(table), Some(counts)) = (self.tables.get_mut(name), counts) {
                let before = table.counts.take().unwrap_or_else(|| numbers(&counts).collect());
                table.counts = Some(numbers(&counts).zip(before).map(|(now, before)| now.min(before)).collect());
            }
        }
        connection.run("set lock_wait_timeout = @driftline_wait").await
    }

    /// The first table that is not the one it was, among those that `planned` has read. The reader must still hold
    /// their locks.
    pub(super) async fn find_swapped(
        &self,
        source: &Source,
        reader: &mut Connection,
        planned: &PlannedRead,
    ) -> Result<Option<String>> {
        if statements(reader).await.map_err(explain)? == self.statements {
            return Ok(None);
        }
        if let Some(missing) = planned.table.as_ref().filter(|table| !self.tables.contains_key(*table)) {
            return Ok(Some(missing.clone()));
        }
        let names = self.reached_tables(std::slice::from_ref(planned));
        let counts = self.evaluate(reader, &names, TableState::counts_sql).await.map_err(explain)?;
        // MySQL would show the reader the catalogue as of its snapshot.
        let mut control = source.control().await?;
        let dates = self.evaluate(&mut control, &names, TableState::created_sql).await.map_err(explain)?;
        control.release();
        let has_first_snapshot = !source.is_renewed.load(Ordering::Relaxed);
        for (name, (counts, created)) in names.into_iter().zip(counts.into_iter().zip(dates)) {
            // What the reader cannot read now, it has not read before.
            let Some(counts) = counts else { continue };
            let table = &self.tables[&name];
            let has_fewer = numbers(&counts).zip(table.counts.iter().flatten()).any(|(now, least)| now < *least);
            if created.is_some_and(|created| created != table.stored.created) || (has_fewer && has_first_snapshot) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    fn add(&mut self, tables: impl IntoIterator<Item = Stored>) {
        let entry = |stored: Stored| (stored.quoted(), TableState { stored, partitions: Vec::new(), counts: None });
        self.tables.extend(tables.into_iter().map(entry));
    }

    /// The views and routines that some SQL may use, at any depth.
    fn used_by(&self, text: &str) -> Vec<&Derived> {
        let mut unused: Vec<&Derived> = self.derived.iter().collect();
        let mut used: Vec<&Derived> = unused.extract_if(.., |derived| mentions(text, &derived.name)).collect();
        let mut next = 0;
        while let Some(user) = used.get(next).copied() {
            used.extend(unused.extract_if(.., |derived| mentions(&user.definition, &derived.name)));
            next += 1;
        }
        used
    }

    fn leads_to(&self, planned: &[PlannedRead], database: &str) -> bool {
        let text = all_text(planned);
        mentions(&text, database) || self.used_by(&text).iter().any(|used| mentions(&used.definition, database))
    }

    /// The tables under the snapshot that may be read. To take too many is harmless.
    fn reached_tables(&self, planned: &[PlannedRead]) -> Vec<String> {
        let mut names: BTreeSet<&String> = planned.iter().filter_map(|planned| planned.table.as_ref()).collect();
        let text = all_text(planned);
        if !text.is_empty() {
            let used = self.used_by(&text);
            let is_reached = |Stored { schema, name, .. }: &Stored| {
                let reads = |derived: &&Derived| match derived.definition.as_str() {
                    "" => derived.schema == *schema,
                    definition => mentions(definition, name),
                };
                mentions(&text, name) || used.iter().any(reads)
            };
            names.extend(self.tables.iter().filter(|(_, table)| is_reached(&table.stored)).map(|(name, _)| name));
        }
        let is_covered = |name: &&String| self.tables.get(*name).is_some_and(|table| table.stored.has_transactions);
        names.into_iter().filter(is_covered).cloned().collect()
    }

    /// The value of an expression for each table. One that the server refuses to read has none.
    async fn evaluate(
        &self,
        reader: &mut Connection,
        names: &[String],
        expression: impl Fn(&TableState) -> String,
    ) -> mysql_async::Result<Vec<Option<String>>> {
        let expressions: Vec<String> = names.iter().map(|name| expression(&self.tables[name])).collect();
        let mut found = Vec::new();
        for some in expressions.chunks(TABLES_AT_ONCE) {
            if let Some(values) = select(reader, some).await? {
                found.extend(values);
                continue;
            }
            for one in some.chunks(1) {
                found.push(select(reader, one).await?.and_then(|mut values| values.pop().flatten()));
            }
        }
        Ok(found)
    }
}

impl TableState {
    fn counts_sql(&self) -> String {
        let table = self.stored.quoted();
        let count = |from: &str, rows: u32| format!("(select count(*) from (select 1 from {from} limit {rows}) as s)");
        let of_partition = |name: &String| count(&format!("{table} partition ({})", quote(name)), PARTITION_ROWS);
        let counts: Vec<_> = self.partitions.iter().map(of_partition).chain([count(&table, TABLE_ROWS)]).collect();
        format!("concat_ws(' ', {})", counts.join(", "))
    }

    fn created_sql(&self) -> String {
        // These read the same in every `sql_mode`.
        let text = |name: &str| format!("_utf8mb4 x'{}'", name.bytes().map(|b| format!("{b:02x}")).collect::<String>());
        format!(
            "(select max({}) from information_schema.tables where table_schema = {} and table_name = {})",
            catalogue::CREATED,
            text(&self.stored.schema),
            text(&self.stored.name)
        )
    }
}

/// How many statements that could swap a table the whole server has run.
async fn statements(connection: &mut Connection) -> mysql_async::Result<Vec<(String, String)>> {
    const COUNTERS: &str = "show global status where variable_name in ('Com_alter_table', 'Com_rename_table')";
    connection.rows(COUNTERS, ()).await
}

fn numbers(counts: &str) -> impl Iterator<Item = u32> {
    counts.split(' ').filter_map(|count| count.parse().ok())
}

fn all_text(planned: &[PlannedRead]) -> String {
    let texts: BTreeSet<&str> = planned.iter().map(|planned| planned.text.as_str()).collect();
    texts.into_iter().collect::<Vec<_>>().join(" ")
}

/// `None` if the server refuses it.
async fn select(reader: &mut Connection, expressions: &[String]) -> mysql_async::Result<Option<Vec<Option<String>>>> {
    let row = match reader.driver()?.query_first::<Row, _>(format!("select {}", expressions.join(", "))).await {
        Err(error) if code(&error).is_some() => None,
        row => row?,
    };
    Ok(row.map(|row| (0..row.len()).map(|at| row.get_opt(at)?.ok()).collect()))
}
