//! MariaDB's hash join takes `a` and `a ` for two keys under a `_bin` collation, where its indexes take them for one.

use driftline_core::Result;
use driftline_db::Warehouse;

use super::{Merge, MergedColumn};
use crate::sql::first_row;

impl Merge<'_> {
    /// Whether a staged or a stored key has such spaces. Other joins are slow without an index, so this is worth asking.
    pub(super) async fn misleads_hash_joins(&self, database: &dyn Warehouse) -> Result<bool> {
        let pads_bytes = |column: &&MergedColumn| {
            let declared = &column.definition.attributes;
            declared.contains("_bin") && !declared.contains("_nopad_") && !declared.contains("_0900_")
        };
        for column in self.key.iter().filter(pads_bytes) {
            let clause = format!(" WHERE {} LIKE '% '", self.name(column));
            for table in [self.stage, self.table] {
                if !database.query(&first_row(table, &clause)).await?.is_empty() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// MySQL passes over what is in `/*M! */`.
pub(super) async fn without_hash_joins<T>(
    database: &dyn Warehouse,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    database.execute("SET @driftline = 0 /*M! , @driftline = @@join_cache_level, join_cache_level = 2 */").await?;
    let done = work.await?;
    database.execute("SET /*M! join_cache_level = @driftline, */ @driftline = NULL").await.map(|_| done)
}
