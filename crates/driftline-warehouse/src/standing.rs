//! A target at one moment: its live tables, as Driftline's columns, and its ledger.

use driftline_core::ledger::{Fingerprint, Ledger};
use driftline_core::names::{first_free, name_columns};
use driftline_core::target::{TableState, TargetState};
use driftline_core::{Column, Error, NameStyle, Result, Type};
use driftline_db::LiveTable;
use driftline_ddl::{Definition, Dialect, TableName};

use crate::books::{Books, Document};
use crate::memory::{Memory, Remembered};
use crate::mending::mend;
use crate::row_size::most_row_bytes;
use crate::{TableTerms, Terms};

#[derive(Debug)]
pub(crate) struct Standing {
    pub revision: u64,
    pub memory: Memory,
    /// With [`TargetState::tables`], whose columns are in the order of the live ones.
    pub tables: Vec<Found>,
    pub state: TargetState,
    /// What a row may take in a page.
    pub most_row_bytes: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Found {
    pub name: TableName,
    pub live: Option<LiveTable>,
    /// The statement that makes its schema, if that is missing.
    pub missing_schema: Option<String>,
    /// The statements that make it what `live` says, after a change that was cut short.
    pub mending: Vec<String>,
}

impl TableTerms {
    pub(crate) fn key(&self) -> String {
        self.section.clone().unwrap_or_default()
    }
}

pub(crate) fn table_of(books: &Books, section: &str) -> TableName {
    if section.is_empty() { books.table.clone() } else { books.table.with_suffix(&format!("_{section}")) }
}

impl Standing {
    /// Reads again if a load commits meanwhile.
    pub(crate) async fn read(books: &Books, terms: &Terms) -> Result<Self> {
        loop {
            let standing = Self::read_once(books, terms).await?;
            if books.revision().await?.unwrap_or(0) == standing.revision {
                return Ok(standing);
            }
        }
    }

    /// As [`Self::read`], for a load, which first mends the tables.
    pub(crate) async fn read_mended(books: &Books, terms: &Terms) -> Result<Self> {
        let standing = Self::read(books, terms).await?;
        let statements: Vec<&String> = standing.tables.iter().flat_map(|table| &table.mending).collect();
        if statements.is_empty() {
            return Ok(standing);
        }
        // The spare columns are named for the revision, which is raised so that no other load uses the same.
        let has_books = books.revision().await?.is_some();
        if has_books && books.in_transaction(books.advance(Some(standing.revision))).await?.is_none() {
            return Box::pin(Self::read_mended(books, terms)).await;
        }
        for statement in statements {
            books.database.execute(statement).await?;
        }
        Self::read(books, terms).await
    }

    async fn read_once(books: &Books, terms: &Terms) -> Result<Self> {
        let (database, revision) = (&*books.database, books.revision().await?.unwrap_or(0));
        let memory: Memory = books.read(Document::Memory).await?.unwrap_or_default();
        let (mut tables, mut state) = (Vec::new(), TargetState::default());
        for table in &terms.tables {
            let name = table_of(books, &table.key());
            let Some(mut live) = database.describe(&name).await? else {
                let missing_schema = if tables.is_empty() { database.missing_schema(&name).await? } else { None };
                tables.push(Found { name, live: None, missing_schema, mending: Vec::new() });
                state.tables.push(TableState::default());
                continue;
            };
            if !live.is_transactional {
                let error = Error::wrong_call(format!(
                    "{name} takes no part in transactions, so a load could be left half done"
                ));
                return Err(error.with_hint(format!("run ALTER TABLE {name} ENGINE = InnoDB")));
            }
            let remembered = memory.tables.get(&table.key());
            let mending = mend(database, &mut live, remembered, revision).await?;
            state.tables.push(TableState {
                columns: Some(columns(&live, remembered, &table.agreed)),
                foreign: remembered.is_none_or(|remembered| remembered.foreign),
                has_rows: !database.query(&first_row(&live.name, "")).await?.is_empty(),
                files: None,
            });
            tables.push(Found { name: live.name.clone(), live: Some(live), missing_schema: None, mending });
        }
        let mut standing = Self { revision, memory, tables, state, most_row_bytes: most_row_bytes(database).await? };
        if standing.is_absent() {
            standing.check_no_other_tables(books).await?;
        } else {
            standing.state.ledger = ledger(books, standing.memory.since).await?;
        }
        Ok(standing)
    }

    /// A target whose tables were dropped starts afresh.
    pub(crate) fn is_absent(&self) -> bool {
        self.tables.iter().all(|table| table.live.is_none())
    }

    /// To start afresh would take the ledger from tables that still need it.
    async fn check_no_other_tables(&self, books: &Books) -> Result<()> {
        for section in self.memory.tables.keys() {
            if let Some(other) = books.database.describe(&table_of(books, section)).await? {
                let error = Error::wrong_call(format!("the loads of {} have gone to {}", books.table, other.name));
                return Err(error.with_hint("give the contract with the same sections, or another --table"));
            }
        }
        Ok(())
    }

    /// Whether neither a load nor anyone else has changed the target since.
    pub(crate) async fn is_current(&self, books: &Books) -> Result<bool> {
        for table in &self.tables {
            if books.database.describe(&table.name).await? != table.live {
                return Ok(false);
            }
        }
        Ok(books.revision().await?.unwrap_or(0) == self.revision)
    }
}

async fn ledger(books: &Books, since: u64) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    books.commits(since).await?.iter().for_each(|attempt| ledger.apply(attempt));
    // Sightings only save work, so a load does without those that it cannot read.
    let sightings = books.read::<Vec<Fingerprint>>(Document::Sightings).await.ok().flatten();
    sightings.into_iter().flatten().for_each(|file| ledger.note_sighting(file));
    Ok(ledger)
}

/// A query that gives a row if the table has one that passes the `WHERE` clause.
pub(crate) fn first_row(table: &TableName, clause: &str) -> String {
    first_row_of(table.dialect(), &format!("{table}{clause}"))
}

/// The same for any `rows` that may follow `FROM`.
pub(crate) fn first_row_of(dialect: Dialect, rows: &str) -> String {
    match dialect {
        Dialect::Mssql => format!("SELECT TOP 1 1 FROM {rows}"),
        Dialect::Oracle | Dialect::Db2 => format!("SELECT 1 FROM {rows} FETCH FIRST 1 ROWS ONLY"),
        _ => format!("SELECT 1 FROM {rows} LIMIT 1"),
    }
}

/// What was remembered of each live column holds for as long as its SQL type is the same.
fn columns(live: &LiveTable, remembered: Option<&Remembered>, agreed: &[Column]) -> Vec<Column> {
    let (dialect, mut columns) = (live.name.dialect(), Vec::<Column>::new());
    let db_names: Vec<&str> = live.columns.iter().map(|column| column.definition.name.as_str()).collect();
    for (live, plain_name) in
        live.columns.iter().map(|column| &column.definition).zip(name_columns(&db_names, NameStyle::Normalized))
    {
        let kept = remembered.and_then(|table| table.columns.iter().find(|kept| kept.db_name == live.name));
        let planned = remembered.and_then(|table| table.planned.iter().find(|kept| kept.db_name == live.name));
        let planned = planned
            .map(|planned| planned.column())
            .filter(|planned| stands_for(dialect, live, &planned.ty) || live.holds.holds(&planned.ty));
        let agreed = agreed.iter().find(|agreed| dialect.column_name(agreed).eq_ignore_ascii_case(&live.name));
        let mut column = match (kept, planned) {
            (Some(kept), _) if kept.sql_type == live.sql_type => kept.column(),
            (_, Some(planned)) => planned,
            (kept, None) => {
                let mut column = kept.map_or_else(|| Column::new(plain_name, Type::TEXT), |kept| kept.column());
                if kept.is_none() {
                    (column.original_name, column.nullable, column.key) =
                        (live.name.clone(), live.nullable, live.primary_key);
                }
                let meant = agreed.map(|agreed| &agreed.ty).filter(|ty| stands_for(dialect, live, ty));
                (column.ty, column.annotations.untyped) = (meant.unwrap_or(&live.holds).clone(), false);
                column
            }
        };
        if let Some(agreed) =
            agreed.filter(|agreed| agreed.name != column.name && (kept.is_none() || agreed.db_name.is_some()))
        {
            (column.name, column.original_name) = (agreed.name.clone(), agreed.original_name.clone());
        }
        column.annotations.any_number = live.is_unsized;
        // What stood for a column's values need not be all that it takes.
        let is_foreign = remembered.is_none_or(|table| table.foreign);
        let takes_longer_text = matches!(column.ty, Type::String(_)) && live.holds.holds(&column.ty);
        if (live.is_unsized && !is_exact(&column.ty)) || (is_foreign && takes_longer_text) {
            column.ty = live.holds.clone();
        }
        column.name = first_free(&column.name, |name| columns.iter().any(|earlier| earlier.name == name));
        columns.push(column);
    }
    columns
}

/// Whether it is a whole number or a decimal, or a list of them.
fn is_exact(ty: &Type) -> bool {
    if let Type::List(item) = ty { is_exact(item) } else { ty.digits().is_some() }
}

/// Whether the column is how this system keeps a type that it lacks.
fn stands_for(dialect: Dialect, live: &Definition, ty: &Type) -> bool {
    match (ty, &live.holds) {
        (_, Type::String(_) | Type::Json) if dialect.keeps_as_text(ty) => true,
        (Type::List(_) | Type::Struct(_), Type::Json) => true,
        (Type::TimestampTz, Type::Timestamp) => matches!(dialect, Dialect::Mysql | Dialect::Db2),
        (Type::Boolean, holds) => {
            holds.digits().is_some() && matches!(dialect, Dialect::Oracle | Dialect::Mysql | Dialect::Sqlite)
        }
        (_, Type::Decimal(_, 0)) => {
            ty.is_integer() && live.holds.holds(ty) && matches!(dialect, Dialect::Oracle | Dialect::Snowflake)
        }
        _ => false,
    }
}
