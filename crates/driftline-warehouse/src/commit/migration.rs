//! What keeps a migration from losing anything: its obstacles, and the rows that others write meanwhile.

use driftline_core::{Error, ErrorCode, Result};
use driftline_db::{LiveTable, Warehouse};
use driftline_ddl::TableName;
use driftline_ddl::spec::MigrationMethod;

use crate::plan::{Migrating, migration_in};
use crate::sql::allow_deletes;

/// One table of a migration.
pub(super) struct TableMigration<'a> {
    pub database: &'a dyn Warehouse,
    pub live: &'a LiveTable,
    pub plan: &'a Migrating,
    /// As it was before the rows were read.
    pub digest: &'a str,
    /// The commit brings all the rows anew.
    pub rewrites: bool,
    pub is_on_copy: bool,
}

/// It changes when another session changes the table's rows.
pub(crate) async fn digest(database: &dyn Warehouse, table: &TableName) -> Result<String> {
    let query = (migration_in(table.dialect())?.digest)(table.parts());
    // The answer may name the table, which can be renamed meanwhile.
    let is_name = |value: &String| value.ends_with(table.name()) && value.contains('.');
    let values = database.query_own(&query).await?.concat().into_iter().flatten().filter(|value| !is_name(value));
    Ok(values.collect::<Vec<_>>().join(" "))
}

impl TableMigration<'_> {
    /// It only reads.
    pub(super) async fn check(&self) -> Result<()> {
        let Migrating { how, kept, removed, renamed, .. } = self.plan;
        let table = self.live.name.parts();
        if self.rewrites || self.is_on_copy {
            let computed = kept.columns.iter().find(|column| column.is_generated && self.rewrites);
            let computed = computed.map(|column| format!("the generated column `{}`", column.definition.name));
            if let Some(what) = self.first(Some((how.rewrite_obstacles)(table))).await?.or(computed) {
                return Err(self.blocked("its rows would be written again", &what));
            }
        }
        for definition in self.live.columns.iter().map(|column| &column.definition) {
            let name = &definition.name;
            let (verb, obstacle) = if removed.contains(name) {
                let listed = self.first(how.drop_obstacles.map(|query| query(table, name))).await?;
                let key = definition.primary_key.then(|| "the primary key".to_owned());
                ("dropped", key.or(listed).or_else(|| definition.used_by.clone()))
            } else if renamed.contains(name) {
                ("renamed", self.first(how.rename_obstacles.map(|query| query(table, name))).await?)
            } else {
                continue;
            };
            if let Some(what) = obstacle {
                return Err(self.blocked(&format!("its column `{name}` would be {verb}"), &what).with_column(name));
            }
        }
        Ok(())
    }

    /// Within the transaction, before any DDL: empties a table whose rows come anew. Gives `false` if they have changed.
    pub(super) async fn empty(&self) -> Result<bool> {
        if !self.rewrites || self.is_on_copy {
            return Ok(true);
        }
        let table = &self.live.name;
        if let MigrationMethod::InPlace { lock: Some(lock) } = self.plan.how.method {
            self.database.execute(&lock(table.parts())).await?;
        }
        if digest(self.database, table).await? != self.digest {
            return Ok(false);
        }
        allow_deletes(self.database, table).await?;
        self.database.execute(&format!("DELETE FROM {table}")).await?;
        Ok(true)
    }

    /// Whether a copy that has been filled lacks what was written to the table meanwhile.
    pub(super) async fn is_copy_behind(&self) -> Result<bool> {
        Ok(self.is_on_copy && digest(self.database, &self.live.name).await? != self.digest)
    }

    async fn first(&self, query: Option<String>) -> Result<Option<String>> {
        let Some(query) = query else { return Ok(None) };
        Ok(self.database.query_own(&query).await?.concat().into_iter().flatten().next())
    }

    fn blocked(&self, change: &str, what: &str) -> Error {
        Error::new(ErrorCode::TargetConstraint, format!("{change}, and {what} is in the way"))
            .in_file(&self.live.name)
            .with_hint("take that away for the migration, or alter the table yourself")
    }
}
