//! Refuses a merge in which the database would take two keys for one, and so lose a row.
//!
//! A contract's key is compared as its column's collation says, since the table's owner chose that. But a source table's
//! keys are distinct whatever the target thinks, and some systems pass over trailing spaces under every collation.

use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_db::Warehouse;

use super::{Merge, MergedColumn};
use crate::sql::first_row_of;

impl Merge<'_> {
    pub(super) async fn check_distinct_keys(&self, database: &dyn Warehouse) -> Result<()> {
        for column in self.key.iter().filter(|column| matches!(column.ty, Type::String(_))) {
            for query in self.clashes(column) {
                if !database.query(&query).await?.is_empty() {
                    let cause = format!(
                        "two keys differ only by letter case, accents or trailing spaces in `{}`, and {} takes them for one",
                        column.definition.name,
                        self.dialect()
                    );
                    let hint = "mend the keys at their source, or give the column a collation that tells them apart; \
                                if a key was only respelled, replace the table";
                    return Err(Error::new(ErrorCode::TargetConstraint, cause)
                        .in_file(self.table)
                        .with_column(&column.definition.name)
                        .with_hint(hint));
                }
            }
        }
        Ok(())
    }

    /// Queries that find a row if two staged keys clash, or a staged and a stored one.
    fn clashes(&self, column: &MergedColumn) -> Vec<String> {
        let dialect = self.dialect();
        let name = self.name(column);
        // Driftline's own tables compare bytes wherever a system can.
        let heeds_letters = self.has_source_key && self.is_foreign;
        let dml = dialect.spec().dml();
        let Some(exact) = (if heeds_letters { dml.exact_text } else { dml.padded_length }) else { return Vec::new() };
        let staged = exact(&name);
        let old = exact(&format!("driftline_old.{name}"));
        let new = exact(&format!("driftline_new.{name}"));
        let among_staged = format!("{} GROUP BY {} HAVING COUNT(DISTINCT {staged}) > 1", self.stage, self.key_list());
        let with_stored = format!(
            "{} driftline_new JOIN {} driftline_old ON {} WHERE {old} <> {new}",
            self.stage,
            self.own_rows,
            self.same_key("driftline_old", "driftline_new")
        );
        vec![first_row_of(dialect, &among_staged), first_row_of(dialect, &with_stored)]
    }
}
