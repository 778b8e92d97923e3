//! Counts what a merge is about to do.

use driftline_core::census::{Census, Matched};
use driftline_core::{Error, ErrorCode, Result};
use driftline_db::Warehouse;

use super::comparing::constant;
use super::{ARRIVAL, Merge};
use crate::sql::number;

/// What tells whose a row is. Columns are named as the catalogue has them.
pub(crate) struct Origin<'a> {
    /// Of the load that merges.
    pub load_id: u64,
    pub load_column: &'a str,
    pub file_column: Option<&'a str>,
}

pub(super) struct Counts {
    /// Keys.
    pub new: u64,
    /// Stored rows that give way.
    pub changed: u64,
    /// Their keys, but for those whose row an earlier run of this load wrote.
    updated: u64,
    /// Those of them that would have been deleted.
    retired: u64,
}

pub(crate) struct Found {
    pub matched: Matched,
    /// The rows that come and go. `None` if those are just the staged ones, or if the table does not say whose they are.
    pub moves: Option<Census>,
}

impl Merge<'_> {
    pub(super) async fn count(&self, database: &dyn Warehouse, only_differing: bool) -> Result<Counts> {
        let dialect = self.dialect();
        let is_new = self.is_new();
        let gives_way = format!("NOT {is_new} AND {}", self.is_updated(only_differing));
        let is_own = self.origin.as_ref().map_or(constant(dialect, false), |origin| {
            let load = dialect.quote(origin.load_column);
            format!("{}.{load} {} {}", self.stored(), dialect.operator("="), origin.load_id)
        });
        let arrival = dialect.quote(&dialect.fold(ARRIVAL));
        let is_retired = self.retired.clone().unwrap_or(constant(dialect, false));
        let query = format!(
            "SELECT COUNT(CASE WHEN {is_new} THEN 1 END), COUNT(CASE WHEN {gives_way} THEN 1 END), \
             COUNT(DISTINCT CASE WHEN {is_own} THEN NULL WHEN {gives_way} THEN driftline_new.{arrival} END), \
             COUNT(CASE WHEN {is_retired} THEN 1 END) FROM {}",
            self.latest_with_stored_rows()
        );
        let row = database.query(&query).await?.concat();
        let at = |place: usize| number(row.get(place)).ok_or_else(|| self.uncounted());
        Ok(Counts { new: at(0)?, changed: at(1)?, updated: at(2)?, retired: at(3)? })
    }

    pub(super) async fn found(&self, database: &dyn Warehouse, counts: &Counts, staged: u64) -> Result<Found> {
        let superseded = staged.saturating_sub(counts.new + counts.updated);
        let matched = Matched { updated: counts.updated, superseded, retired: counts.retired, ..Matched::default() };
        let moves = match &self.origin {
            Some(Origin { load_column, file_column: Some(file_column), .. }) if counts.new < staged => {
                Some(self.moves(database, [*load_column, *file_column]).await?)
            }
            _ => None,
        };
        Ok(Found { matched, moves })
    }

    async fn moves(&self, database: &dyn Warehouse, columns: [&str; 2]) -> Result<Census> {
        let [load, file] = columns.map(|name| self.dialect().quote(name));
        let stored = self.stored();
        let list = format!("driftline_new.{load}, driftline_new.{file}, {stored}.{load}, {stored}.{file}");
        let query = format!(
            "SELECT COUNT(*), {list} FROM {} WHERE {} OR {} GROUP BY {list}",
            self.latest_with_stored_rows(),
            self.is_new(),
            self.is_updated(false)
        );
        let mut moves = Census::default();
        for row in database.query(&query).await? {
            let rows = number(row.first()).ok_or_else(|| self.uncounted())?.cast_signed();
            let file = |at: usize| row.get(at).and_then(Option::as_deref);
            moves.add(number(row.get(1)), file(2), rows);
            moves.add(number(row.get(3)), file(4), -rows);
        }
        Ok(moves)
    }

    fn uncounted(&self) -> Error {
        Error::new(ErrorCode::DatabaseFailed, "the rows of the merge could not be counted").in_file(self.table)
    }
}
