//! Changes the rows of all the tables of a commit, in the order that their foreign keys ask for.

use driftline_core::{Error, ErrorCode, Result};
use driftline_db::Warehouse;
use driftline_ddl::TableName;
use driftline_ddl::spec::HiddenKeys;

use super::deferral::{Deferral, check_key};
use super::effect::{Phase, Removed};
use super::impact::Impact;
use super::table_load::TableLoad;
use crate::relations::{ForeignKey, Graph, Relations};
use crate::sql::{allow_deletes, number};

pub(super) struct Changes<'a> {
    pub impact: &'a Impact<'a>,
    pub tables: &'a [TableLoad<'a>],
}

impl Changes<'_> {
    /// Within a transaction.
    pub(super) async fn apply(&self) -> Result<()> {
        let names: Vec<&TableName> = self.tables.iter().map(|table| &table.effect.table).collect();
        let graph = Graph::new(self.relations(), &names);
        let parents_first: Vec<&TableLoad> = graph.parents_first().into_iter().map(|at| &self.tables[at]).collect();
        let children_first: Vec<&TableLoad> = parents_first.iter().rev().copied().collect();
        let deferral = self.deferral(&graph).await?;

        for table in self.tables.iter().filter(|table| !table.is_foreign && table.effect.changes_rows()) {
            allow_deletes(self.database(), &table.table).await?;
        }
        for table in self.tables {
            table.list_deletes().await?;
        }
        deferral.begin(self.database()).await?;
        self.delete(&children_first, Phase::BeforeInserting, &graph, &deferral).await?;
        for table in &parents_first {
            table.fill().await?;
        }
        self.delete(&children_first, Phase::AfterInserting, &graph, &deferral).await?;
        deferral.end(self.database()).await?;

        for key in self.unchecked_keys(&deferral) {
            check_key(self.database(), self.relations(), key).await?;
        }
        for table in self.tables {
            self.check_count(table).await?;
        }
        Ok(())
    }

    fn database(&self) -> &dyn Warehouse {
        self.impact.database
    }

    fn relations(&self) -> &Relations {
        self.impact.relations
    }

    async fn deferral(&self, graph: &Graph<'_>) -> Result<Deferral> {
        let mut circular = graph.circular_keys();
        let is_merged = |name: &TableName| {
            self.tables.iter().any(|table| table.effect.merge.is_some() && table.effect.table == *name)
        };
        // To alter a key keeps readers out, so it is not done without need.
        let at_once = self.database().inserts_in_one_statement();
        circular.retain(|key| !(at_once && key.child == key.parent && !is_merged(&key.child)));
        let mut deferral = Deferral::new(self.database().dialect(), &circular);
        let is_emptied = |name: &TableName| {
            let mut emptied = self.tables.iter().filter(|table| matches!(table.effect.removed, Removed::AllRows));
            emptied.any(|table| self.relations().contains(&table.effect.table, name))
        };
        for key in graph.keys().filter(|key| is_emptied(&key.parent)) {
            deferral.index_if_needed(self.database(), key).await?;
        }
        Ok(deferral)
    }

    /// The keys from the filled tables that the database was told not to check.
    fn unchecked_keys(&self, deferral: &Deferral) -> Vec<&ForeignKey> {
        let is_filled = |key: &&ForeignKey| self.tables.iter().any(|table| table.table == key.child);
        if deferral.leaves_rows_unchecked {
            self.relations().foreign_keys.iter().filter(is_filled).collect()
        } else {
            Vec::new()
        }
    }

    /// `TRUNCATE` would commit in some systems, and in PostgreSQL show older snapshots an empty table.
    async fn delete(
        &self,
        tables: &[&TableLoad<'_>],
        phase: Phase,
        graph: &Graph<'_>,
        deferral: &Deferral,
    ) -> Result<()> {
        let dialect = self.database().dialect();
        let mut deletes = Vec::new();
        for table in tables {
            // Not every DELETE takes an alias, but each takes the table's bare name.
            let conditions = table.effect.deleted(phase, &dialect.quote(table.table.name()));
            if !conditions.is_empty() {
                self.impact.check_deletes(table.effect, phase).await?;
            }
            deletes.extend(conditions.into_iter().map(|condition| (*table, condition)));
        }
        for table in tables {
            if !table.change.is_counted
                && table.effect.listed.as_ref().is_some_and(|listed| listed.phase == Some(phase))
            {
                let conditions = table.effect.deleted(phase, &dialect.quote(table.table.name()));
                let rows = self.relations().own_rows(&table.table);
                let count = format!("SELECT {}(*) FROM {rows} WHERE {}", dialect.spec().dml().count, conditions[0]);
                let deleted = number(self.database().query(&count).await?.concat().first()).unwrap_or(0);
                table.counts.get().matched.deleted += deleted;
            }
        }
        let statement = |(table, condition): &(&TableLoad, String)| {
            format!("DELETE FROM {} WHERE {condition}", self.relations().own_rows(&table.table))
        };
        if let Some(together) = dialect.spec().foreign_keys().and_then(|keys| keys.delete_together)
            && deletes.len() > 1
            && !graph.circular_keys().is_empty()
        {
            let statements: Vec<String> = deletes.iter().map(statement).collect();
            self.database().execute(&together(&statements)).await?;
        } else {
            for delete in &deletes {
                if let Some(hidden) = self.relations().hidden
                    && !deferral.leaves_rows_unchecked
                    && delete.0.may_be_referred_to()
                {
                    self.delete_without_cascades(hidden, &statement(delete)).await?;
                } else {
                    self.database().execute(&statement(delete)).await?;
                }
            }
        }
        for (table, condition) in deletes {
            let alias = dialect.quote(table.table.name());
            if self.relations().has_row(self.database(), &table.table, &alias, &condition).await? {
                return Err(Error::new(ErrorCode::DatabaseFailed, "it has kept rows that it was told to delete")
                    .in_file(&table.table)
                    .with_hint("look for a trigger, a rule or a policy that passes over rows"));
            }
        }
        Ok(())
    }

    /// For where a key may be hidden. A first try shows that none forbids the delete, and is undone.
    async fn delete_without_cascades(&self, hidden: HiddenKeys, delete: &str) -> Result<()> {
        let first_try = ["SAVEPOINT driftline", delete, "ROLLBACK TO SAVEPOINT driftline"];
        for statement in first_try.into_iter().chain([hidden.checks_off, delete, hidden.checks_on]) {
            self.database().execute(statement).await?;
        }
        Ok(())
    }

    /// A trigger can take rows out again after they have been counted as they went in.
    async fn check_count(&self, table: &TableLoad<'_>) -> Result<()> {
        let is_exactly_replaced = match table.effect.removed {
            Removed::AllRows => table.effect.merge.is_none(),
            Removed::Unmatched => true,
            _ => false,
        };
        if !is_exactly_replaced {
            return Ok(());
        }
        let sent: u64 = table.change.runs.iter().map(|run| run.rows).sum();
        let function = table.table.dialect().spec().dml().count;
        let count = format!("SELECT {function}(*) FROM {}", self.relations().own_rows(&table.table));
        let kept = number(self.database().query(&count).await?.concat().first()).unwrap_or(0);
        if kept < sent {
            return Err(Error::new(
                ErrorCode::RowCountMismatch,
                format!("it was sent {sent} row(s), and has kept {kept}"),
            )
            .in_file(&table.table)
            .with_field("expected", sent)
            .with_field("found", kept)
            .with_hint("look for a trigger that deletes rows, or for rows that share a key"));
        }
        Ok(())
    }
}
