//! A database table as an input.

mod cursor;
mod decoder;
mod lookup;
mod mirror;
mod part;
mod queried;
mod rescued;
mod retry;
mod scanned;
mod shared;
mod source;
mod tally;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use driftline_contract::{TableRules, choices_hint};
use driftline_core::ledger::Cursor;
use driftline_core::names::{Spelling, match_columns, normalize};
use driftline_core::{Column, Error, ErrorCode, Opt, Result, command};
use driftline_db::{Address, Database, Relation, Selection, Table};
use tokio::sync::Semaphore;

pub(crate) use self::cursor::Incremental;
pub(crate) use self::lookup::no_such_table;
pub(crate) use self::mirror::{Mirror, hash_of};
pub(crate) use self::part::TablePart;
pub use self::queried::LateWarnings;
pub(crate) use self::queried::Queried;
pub(crate) use self::retry::{PAUSES, retried};
pub use self::shared::SharedTable;
pub(crate) use self::source::TableSource;
use super::{Input, Listing, Wanted};
use crate::request::Request;

/// A table or a query, not yet looked into.
#[derive(Clone, Debug)]
pub(crate) struct FoundTable {
    pub database: Arc<dyn Database>,
    pub relation: Relation,
    /// `schema.table`, or a query's name.
    pub name: String,
    /// When the database was connected to. Its rows are of no earlier moment.
    pub connected: DateTime<Utc>,
    /// The contracts of the tables that it inherits from: where each is, and what it asks of this table.
    pub inherited: Vec<(String, TableRules)>,
}

/// A table whose columns are known.
pub(crate) struct OpenTable {
    pub name: String,
    /// What the ledger knows it by.
    pub canonical: String,
    bytes: u64,
    connected: DateTime<Utc>,
    table: Arc<dyn Table>,
    /// What the contract takes of it.
    selection: Selection,
}

/// What a load asks of a table's source.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub incremental: Option<Incremental>,
    pub mirror: Option<Mirror>,
    /// Hash the rows, to tell whether they are those of an earlier load.
    pub hashes: bool,
    /// Read the catalogue, and no row.
    pub is_preview: bool,
    /// What the ledger records as its version.
    pub run: String,
    pub slots: Option<Slots>,
}

/// A bound on the partitions that all the tables of a copy run at once, and so on their memory.
#[derive(Clone, Debug)]
pub(crate) struct Slots {
    pub free: Arc<Semaphore>,
    pub all: usize,
    /// How many this table takes even if it has fewer splits.
    pub least: usize,
}

/// All of a table, with nothing asked of it that only a load needs.
pub(super) async fn open(wanted: &Wanted<'_>) -> Result<Option<Box<dyn Input>>> {
    let Some(found) = find(wanted.request, wanted.source).await? else { return Ok(None) };
    let table = found.open(wanted.request).await?;
    Ok(Some(Box::new(Listing::of(TablePart::new(table, Reading::default(), &wanted.request.runtime)))))
}

/// The table that the options name, if `source` is a database.
pub(crate) async fn find(request: &Request, source: &str) -> Result<Option<FoundTable>> {
    let Some(address) = Address::parse(source)? else { return Ok(None) };
    let Some(wanted) = &request.options.table else {
        let error = Error::new(ErrorCode::MissingOption, "a database has many tables").in_file(&address);
        return Err(error.with_hint(format!(
            "name one with {}, or take them all with {}",
            Opt::Table,
            command("copy")
        )));
    };
    let find = || async {
        let connected = Utc::now();
        let database = driftline_db::connect(&address, request.runtime.threads()).await?;
        let listed = lookup::find(wanted, database.tables().await?, &database.search_path());
        let listed = listed.map_err(|error| error.in_file(&address))?;
        let name = listed.to_string();
        Ok(FoundTable { database, name, relation: Relation::Table(listed), connected, inherited: Vec::new() })
    };
    request.runtime.unless_cancelled(retried(find)).await.map(Some)
}

impl FoundTable {
    /// The catalogue's estimate, or 0.
    pub(crate) fn bytes(&self) -> u64 {
        match &self.relation {
            Relation::Table(listed) => listed.bytes,
            Relation::Query(_) => 0,
        }
    }

    pub(crate) async fn open(&self, request: &Request) -> Result<OpenTable> {
        let origin = request.contract.as_ref().map_or("", |contract| contract.origin.as_str());
        if !request.sections().is_empty() {
            return Err(Error::new(ErrorCode::InvalidContract, "a database table has no sections").in_file(origin));
        }
        let table = self.database.open(&self.relation).await.map_err(|error| error.in_file(&self.name))?;
        let own = (origin.to_owned(), request.table_rules());
        let all_rules = || [&own].into_iter().chain(&self.inherited);
        let filters: Vec<&str> = all_rules().filter_map(|(_, rules)| rules.filter.as_deref()).collect();
        // Each may end in a comment.
        let enclosed = |filter: &&str| format!("({}\n)", filter.trim_end().trim_end_matches(';'));
        let filter = match filters[..] {
            [] => None,
            [only] => Some(only.into()),
            _ => Some(filters.iter().map(enclosed).collect::<Vec<_>>().join(" and ")),
        };
        let exclusions =
            all_rules().flat_map(|(origin, rules)| rules.exclude_columns.iter().map(move |name| (origin, name)));
        let mut columns: Vec<usize> = (0..table.columns().len()).collect();
        for (origin, name) in exclusions {
            // A misspelt name must not let the column through.
            let excluded = position_of(name, table.columns()).ok_or_else(|| {
                let names: Vec<&str> = table.columns().iter().map(|column| column.name.as_str()).collect();
                Error::new(
                    ErrorCode::ColumnNotFound,
                    format!("`exclude_columns` names `{name}`, which {} does not have", self.name),
                )
                .in_file(origin)
                .with_column(name)
                .with_hint(choices_hint(name, &names))
            })?;
            columns.retain(|column| *column != excluded);
        }
        if columns.is_empty() {
            let error = Error::new(ErrorCode::UnreadableTable, "it has no column to read").in_file(&self.name);
            return Err(error.with_hint(format!("leave the table out with {}", Opt::Exclude)));
        }
        Ok(OpenTable {
            name: self.name.clone(),
            canonical: format!("{}#{}", self.database.identity(), self.name),
            bytes: self.bytes(),
            connected: self.connected,
            table,
            selection: Selection { columns, filter, ..Selection::default() },
        })
    }
}

impl OpenTable {
    /// The selected columns. Where a part of the key is left out, none is marked as key.
    fn columns(&self) -> Vec<Column> {
        let all = self.table.columns();
        let has_whole_key = (0..all.len()).all(|at| !all[at].key || self.selection.columns.contains(&at));
        let selected = self.selection.columns.iter().map(|at| {
            let mut column = all[*at].clone();
            column.key &= has_whole_key;
            column
        });
        selected.collect()
    }

    pub(crate) fn has_key(&self) -> bool {
        self.columns().iter().any(|column| column.key)
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        position_of(name, &self.columns()).is_some()
    }

    /// Whether the rows that were read under this cursor are still the ones that the target should have.
    pub(crate) fn continues(&self, earlier: &Cursor) -> bool {
        let columns = self.table.columns().iter().enumerate();
        let mut left_out = columns.filter(|(at, _)| !self.selection.columns.contains(at));
        earlier.filter == self.selection.filter
            && left_out.all(|(_, column)| !earlier.columns.contains(&cursor::described(column)))
    }
}

/// The column that an option or a contract means by this name.
pub(crate) fn position_of(name: &str, columns: &[Column]) -> Option<usize> {
    let names: Vec<String> = columns.iter().map(|column| normalize(&column.name)).collect();
    let known = columns.iter().zip(&names).map(|(column, name)| Spelling::of_header(&column.name, name));
    match_columns(&known.collect::<Vec<_>>(), &[Spelling { name: &normalize(name), ..Spelling::of_name(name) }])[0]
}
