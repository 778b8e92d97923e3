//! Merges a staging table into its target, and counts what the target took.

mod comparing;
mod counting;
mod keys;
mod mariadb;
mod sqlite;
mod statements;

use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_db::Warehouse;
use driftline_ddl::spec::{BeforeMerge, UpdateCount};
use driftline_ddl::{Definition, Dialect, TableName};

pub(crate) use self::comparing::{constant, same_value};
use self::counting::Found;
pub(crate) use self::counting::Origin;
pub(crate) use self::statements::create_stage;

/// The staging table's column for the order in which its rows came.
pub(crate) const ARRIVAL: &str = "_driftline_arrival";

/// Columns are named as the catalogue has them.
pub(crate) struct Merge<'a> {
    pub table: &'a TableName,
    /// The table as it follows `FROM` or `UPDATE`.
    pub own_rows: String,
    pub stage: &'a TableName,
    pub key: Vec<MergedColumn<'a>>,
    pub order: Option<MergedColumn<'a>>,
    /// What a new row gets.
    pub inserted: Vec<&'a str>,
    /// What a stored row gets, and what it gets only where it has a null.
    pub updated: Vec<&'a str>,
    pub filled: Vec<&'a str>,
    /// A condition for stored rows that give way whatever their order.
    pub retired: Option<String>,
    /// If the table has audit columns.
    pub origin: Option<Origin<'a>>,
    /// Another program made the table, and may have spelled its values otherwise.
    pub is_foreign: bool,
    /// The key is that of a source's table, where no two rows share it.
    pub has_source_key: bool,
    /// The staged rows are all that the table is to have.
    pub is_replacement: bool,
    pub overrides_conflict_policy: bool,
}

/// A column that rows are matched or ordered by.
pub(crate) struct MergedColumn<'a> {
    ty: &'a Type,
    definition: &'a Definition,
    /// Where the staging table has not taken it from the target.
    collation: Option<String>,
}

impl<'a> MergedColumn<'a> {
    pub(crate) fn new(ty: &'a Type, definition: &'a Definition) -> Self {
        Self { ty, definition, collation: None }
    }

    /// `value` as this column compares it.
    fn collated(&self, value: String) -> String {
        match &self.collation {
            Some(collation) => format!("{value} COLLATE {collation}"),
            None => value,
        }
    }
}

impl Merge<'_> {
    /// The staging table has `staged` rows.
    pub(crate) async fn run(mut self, database: &dyn Warehouse, staged: u64) -> Result<Found> {
        match self.dialect().spec().dml().before_merge {
            BeforeMerge::Nothing => {}
            BeforeMerge::ReadCollations => self.fit_to_sqlite(database).await?,
            BeforeMerge::Analyze => database.execute(&format!("ANALYZE {}", self.stage)).await.map(drop)?,
            BeforeMerge::CheckHashJoins => {
                if self.misleads_hash_joins(database).await? {
                    return mariadb::without_hash_joins(database, self.apply(database, staged)).await;
                }
            }
        }
        self.apply(database, staged).await
    }

    async fn apply(&mut self, database: &dyn Warehouse, staged: u64) -> Result<Found> {
        self.check_distinct_keys(database).await?;

        let counts = self.count(database, false).await?;
        let found = self.found(database, &counts, staged).await?;
        let new = counts.new;
        let changed = counts.changed;
        let dml = self.dialect().spec().dml();
        if dml.has_local_timestamps && changed > 0 {
            for name in std::mem::take(&mut self.filled) {
                database.execute(&self.fill_nulls(name)).await?;
            }
        }
        if changed > 0
            && let Some(update) = self.update()
        {
            let taken = database.execute(&update).await?;
            let is_whole = match dml.update_count {
                UpdateCount::Exact => taken >= changed,
                UpdateCount::OnlyChanged => true,
                UpdateCount::Recheck { .. } => taken >= changed || self.count(database, true).await?.changed == 0,
            };
            if !is_whole {
                return Err(self.skipped_rows("update", changed, taken));
            }
        }
        if new > 0 {
            let taken = database.execute(&self.insert()).await?;
            if taken < new {
                return Err(self.skipped_rows("add", new, taken));
            }
        }
        Ok(found)
    }

    fn dialect(&self) -> Dialect {
        self.table.dialect()
    }

    fn skipped_rows(&self, verb: &str, sent: u64, taken: u64) -> Error {
        Error::new(ErrorCode::RowCountMismatch, format!("it was to {verb} {sent} row(s), and took {taken}"))
            .in_file(self.table)
            .with_field("expected", sent)
            .with_field("found", taken)
            .with_hint("look for a trigger or a rule that passes over rows")
    }
}
