//! One target's rows in Driftline's own tables: its load numbers, its revision, its documents and its loads.

mod documents;
mod parts;
mod rejects;
mod tables;

use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Result};
use driftline_db::Warehouse;
use driftline_ddl::spec::{SearchPath, TableCase};
use driftline_ddl::{Dialect, TableName};

pub(crate) use self::documents::Document;
use self::tables::MetadataTables;
pub(crate) use self::tables::file_name_type;
use crate::Named;
use crate::manifest::Manifest;
use crate::sql::{allow_deletes, number};

/// The `kind` of the row that has the counters. Every change to a target updates it first, and so holds its lock.
const COUNTERS: &str = "counters";

#[derive(Debug)]
pub(crate) struct Metadata {
    pub database: Arc<dyn Warehouse>,
    /// As the catalogue has it, if it exists.
    pub table: TableName,
    /// The `table_name` of its rows, the same however the name is spelled.
    table_key: String,
    tables: Option<MetadataTables>,
}

impl Metadata {
    pub(crate) async fn open(database: Arc<dyn Warehouse>, named: &Named) -> Result<Self> {
        let dialect = database.dialect();
        let mut table = named.in_dialect(dialect)?;
        let mut live = database.describe(&table).await?;
        // Someone may have made it with the very capitals that were typed.
        if let (None, Named::Typed(text)) = (&live, named)
            && !text.contains(['"', '`', '['])
        {
            let exact = text.split('.').map(|part| dialect.quote(part.trim())).collect::<Vec<_>>().join(".");
            live = database.describe(&TableName::parse(dialect, &exact)?).await?;
        }
        table = live.map_or(table, |live| live.name);
        let names = dialect.spec().names();
        let ignores_case = match names.table_case {
            TableCase::Heeded => false,
            TableCase::Ignored => true,
            TableCase::BySetting(query) => number(database.query_own(query).await?.concat().first()) != Some(0),
        };
        let table_key = if ignores_case { table.name().to_lowercase() } else { table.name().into() };
        let mut metadata = Self { tables: MetadataTables::find(&*database, &table).await?, database, table, table_key };
        if let Some(path) = names.search_path
            && metadata.table.schema().is_none()
        {
            metadata.keep_beside_new_table(path).await?;
        }
        Ok(metadata)
    }

    /// PostgreSQL finds these tables anywhere on its search path, but makes a table in the path's first schema, where
    /// the next load would look for its ledger in vain. Sections are always found along the path, and so stay.
    async fn keep_beside_new_table(&mut self, path: SearchPath) -> Result<()> {
        let Some(MetadataTables { state, .. }) = &self.tables else { return Ok(()) };
        let first = self.database.query(path.first_schema).await?.concat().pop().flatten();
        let Some(first) = first.filter(|first| state.name.schema() != Some(first)) else { return Ok(()) };
        let manifest: Manifest = self.read(Document::Manifest).await?.unwrap_or_default();
        if manifest.tables.keys().all(String::is_empty) {
            self.table = TableName::parse(self.dialect(), &format!("{}.{}", self.dialect().quote(&first), self.table))?;
            self.tables = MetadataTables::find(&*self.database, &self.table).await?;
        }
        Ok(())
    }

    /// The same on another connection.
    pub(crate) fn on(&self, database: Arc<dyn Warehouse>) -> Self {
        Self { database, table: self.table.clone(), table_key: self.table_key.clone(), tables: self.tables.clone() }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.database.dialect()
    }

    /// A column of these tables, as SQL.
    fn column(&self, name: &str) -> String {
        self.dialect().quote(&self.dialect().fold(name))
    }

    fn is_of_target(&self) -> String {
        format!("{} = {}", self.column("table_name"), self.dialect().text(&self.table_key))
    }

    fn is_kind(&self, kind: &str) -> String {
        format!("{} AND {} = '{kind}'", self.is_of_target(), self.column("kind"))
    }

    fn tables(&self) -> Result<&MetadataTables> {
        let gone = || {
            Error::new(ErrorCode::DamagedTarget, "Driftline's own tables are missing").with_hint("run the load again")
        };
        self.tables.as_ref().ok_or_else(gone)
    }

    pub(crate) async fn create(&mut self) -> Result<()> {
        if self.tables.is_none() {
            MetadataTables::create(&*self.database, &self.table).await?;
            self.tables = MetadataTables::find(&*self.database, &self.table).await?;
        }
        let tables = self.tables()?;
        if tables.reject_number().is_none() {
            allow_deletes(&*self.database, &tables.rejects.name).await?;
        }
        Ok(())
    }

    pub(crate) async fn in_transaction<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.database.begin().await?;
        let done = async {
            if let Some(MetadataTables { state, loads, rejects }) = &self.tables
                && let Some(lock) = self.dialect().spec().dml().lock_own_tables
            {
                self.database.execute_own(&lock(&format!("{}, {}, {}", state.name, loads.name, rejects.name))).await?;
            }
            let outcome = work.await?;
            self.database.commit().await.map(|()| outcome)
        };
        let done = done.await;
        if done.is_err() {
            let _ = self.database.rollback().await;
        }
        done
    }

    /// Waits for other loaders of the target. Gives `false` where the system has no locks that outlast a transaction.
    pub(crate) async fn lock(&self) -> Result<bool> {
        self.database.lock(&format!("{}.{}", self.tables()?.state.name, self.table_key)).await
    }

    async fn counter(&self, name: &str) -> Result<Option<u64>> {
        let Some(MetadataTables { state, .. }) = &self.tables else { return Ok(None) };
        let select = format!("SELECT MAX({}) FROM {} WHERE {}", self.column(name), state.name, self.is_kind(COUNTERS));
        Ok(number(self.database.query_own(&select).await?.concat().first()))
    }

    /// Adds one to a counter, if `condition` holds. Says whether it did.
    async fn raise(&self, name: &str, condition: &str) -> Result<bool> {
        let state = &self.tables()?.state.name;
        let counter = self.column(name);
        let update =
            format!("UPDATE {state} SET {counter} = {counter} + 1 WHERE {}{condition}", self.is_kind(COUNTERS));
        Ok(self.database.execute_own(&update).await? > 0)
    }

    /// Of all the targets in these tables.
    pub(crate) async fn table_names(&self) -> Result<Vec<String>> {
        let Some(MetadataTables { state, .. }) = &self.tables else { return Ok(Vec::new()) };
        let select = format!(
            "SELECT {} FROM {} WHERE {} = '{COUNTERS}'",
            self.column("table_name"),
            state.name,
            self.column("kind")
        );
        Ok(self.database.query_own(&select).await?.into_iter().flatten().flatten().collect())
    }

    /// How often the target has changed. `None` if no load has tried it.
    pub(crate) async fn revision(&self) -> Result<Option<u64>> {
        self.counter("revision").await
    }

    /// Begins a change, within its transaction. Gives its revision, unless there has been another since `seen`.
    pub(crate) async fn advance(&self, seen: Option<u64>) -> Result<Option<u64>> {
        let condition = seen.map(|seen| format!(" AND {} = {seen}", self.column("revision")));
        match (self.raise("revision", &condition.unwrap_or_default()).await?, seen) {
            (false, _) => Ok(None),
            (true, Some(seen)) => Ok(Some(seen + 1)),
            (true, None) => self.revision().await,
        }
    }

    pub(crate) async fn claim_load_id(&mut self) -> Result<u64> {
        self.create().await?;
        if self.revision().await?.is_none() {
            let names = ["table_name", "kind", "last_load", "revision"].map(|name| self.column(name)).join(", ");
            let state = &self.tables()?.state.name;
            let table_key = self.dialect().text(&self.table_key);
            let insert = format!("INSERT INTO {state} ({names}) VALUES ({table_key}, '{COUNTERS}', 0, 0)");
            let insert_once = async {
                if self.revision().await?.is_none() { self.database.execute_own(&insert).await } else { Ok(0) }
            };
            let inserted = self.in_transaction(insert_once).await;
            // Another loader may have come first.
            if self.revision().await?.is_none() {
                inserted?;
            }
        }
        let claim = async {
            self.raise("last_load", "").await?;
            self.counter("last_load").await?.ok_or_else(|| self.damaged("its counters are missing"))
        };
        self.in_transaction(claim).await
    }

    /// Waits for any transaction that is changing the target to end, and says whether this load has been committed.
    pub(crate) async fn is_committed(&self, load_id: u64) -> Result<bool> {
        let MetadataTables { state, loads, .. } = self.tables()?;
        let revision = self.column("revision");
        let wait = format!("UPDATE {} SET {revision} = {revision} WHERE {}", state.name, self.is_kind(COUNTERS));
        self.in_transaction(self.database.execute_own(&wait)).await?;
        let is_wanted = format!("{} = {load_id} AND {} = 1", self.column("load_id"), self.column("committed"));
        let find = format!("SELECT 1 FROM {} WHERE {} AND {is_wanted}", loads.name, self.is_of_target());
        Ok(!self.database.query_own(&find).await?.is_empty())
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(ErrorCode::DamagedTarget, format!("the table's ledger is damaged: {cause}"))
            .in_file(&self.table)
            .with_hint("restore `_driftline_state` and `_driftline_loads` from a backup")
    }
}
