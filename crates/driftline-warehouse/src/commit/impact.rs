//! Refuses a load that would change, or break, a table that it was not given.

use driftline_core::{Error, ErrorCode, Opt, Result, command};
use driftline_db::Warehouse;
use driftline_ddl::TableName;
use driftline_ddl::spec::TableLock;

use super::effect::{Effect, Phase, Removed};
use super::swap::old_of;
use crate::relations::{Action, ForeignKey, Relations};

pub(crate) struct Impact<'a> {
    pub database: &'a dyn Warehouse,
    pub relations: &'a Relations,
    /// On the tables of one commit.
    pub effects: &'a [&'a Effect],
    /// All the tables of the copy that this commit is a part of.
    pub copied: &'a [TableName],
}

impl Impact<'_> {
    /// What can be told before anything is written.
    pub(crate) async fn check(&self) -> Result<()> {
        for effect in self.effects {
            if matches!(effect.removed, Removed::Table) {
                self.check_drop(&effect.table).await?;
            }
            self.check_descendants(effect).await?;
            for key in self.relations.keys_to(&effect.table) {
                self.check_update(effect, key).await?;
                // What becomes of the copy's other tables is not known yet.
                if self.effect_on(&key.child).is_some() || !self.is_given(&key.child) {
                    self.check_delete(effect, key, Phase::BeforeInserting).await?;
                }
            }
        }
        Ok(())
    }

    /// Within the transaction, just before the table's rows of this phase are deleted.
    pub(crate) async fn check_deletes(&self, effect: &Effect, phase: Phase) -> Result<()> {
        let keys: Vec<&ForeignKey> = self.relations.keys_to(&effect.table).collect();
        if keys.iter().any(|key| key.on_delete == Action::Change) {
            self.lock_out_new_references(&effect.table).await?;
        }
        for key in keys {
            self.check_delete(effect, key, phase).await?;
        }
        Ok(())
    }

    /// Whether a row refers to one that is deleted in this phase, and is not deleted with it.
    pub(crate) async fn orphans_rows(&self, effect: &Effect, key: &ForeignKey, phase: Phase) -> Result<bool> {
        let deleted = effect.deleted(phase, "driftline_parent");
        let child = self.effect_on(&key.child);
        if deleted.is_empty() || child.is_some_and(|child| matches!(child.removed, Removed::AllRows | Removed::Table)) {
            return Ok(false);
        }
        let mut condition = format!(
            "EXISTS (SELECT 1 FROM {} driftline_parent WHERE {} AND ({}))",
            self.relations.own_rows(self.narrower(&effect.table, &key.parent)),
            key.join("driftline_child", "driftline_parent"),
            deleted.join(" OR ")
        );
        let deleted_too = child.map(|child| child.deleted(phase, "driftline_child")).unwrap_or_default();
        if !deleted_too.is_empty() {
            condition += &format!(" AND CASE WHEN {} THEN 1 ELSE 0 END = 0", deleted_too.join(" OR "));
        }
        self.has_row(&key.child, &condition).await
    }

    pub(crate) fn is_given(&self, table: &TableName) -> bool {
        self.effect_on(table).is_some() || self.copied.iter().any(|copied| self.relations.contains(copied, table))
    }

    fn effect_on(&self, table: &TableName) -> Option<&Effect> {
        self.effects.iter().copied().find(|effect| self.relations.contains(&effect.table, table))
    }

    /// Of a partitioned table and its partition, the partition.
    fn narrower<'t>(&self, one: &'t TableName, other: &'t TableName) -> &'t TableName {
        if self.relations.contains(other, one) { one } else { other }
    }

    async fn check_delete(&self, effect: &Effect, key: &ForeignKey, phase: Phase) -> Result<()> {
        // The new rows may bring the keys back before the database looks.
        let is_checked_later = key.on_delete == Action::Check && key.is_deferred && phase == Phase::BeforeInserting;
        if is_checked_later || !self.orphans_rows(effect, key, phase).await? {
            return Ok(());
        }
        let outcome = match key.on_delete {
            Action::Change => "would cascade to them",
            Action::Check | Action::Restrict => "forbids that",
        };
        let cause =
            format!("rows of {} refer to rows that would be deleted, and their foreign key {outcome}", key.child);
        let hint = match effect.removed {
            Removed::AllRows => format!(
                "{} keeps the rows in place; or replace both tables in one {}",
                Opt::Mode.with("merge"),
                command("copy")
            ),
            Removed::Unmatched => format!("copy the table that refers whole, with {}", Opt::FullRefresh),
            _ => "delete or unload the rows that refer to them first".into(),
        };
        Err(Error::new(ErrorCode::TargetConstraint, cause).in_file(&effect.table).with_hint(hint))
    }

    /// A merge may update any column but its key.
    async fn check_update(&self, effect: &Effect, key: &ForeignKey) -> Result<()> {
        let Some(merge) = effect.merge.as_ref().filter(|_| key.on_update == Action::Change) else { return Ok(()) };
        let is_merge_key = |name: &String| merge.key.iter().any(|key| key.name.eq_ignore_ascii_case(name));
        let Some((_, column)) = key.columns.iter().find(|(_, name)| !is_merge_key(name)) else { return Ok(()) };
        if self.is_given(&key.child) || !self.has_row(&key.child, &key.is_set("driftline_child")).await? {
            return Ok(());
        }
        let cause = format!("a merge may change `{column}`, and a foreign key would cascade that to {}", key.child);
        let hint = format!("merge by `{column}`, or make the foreign key ON UPDATE NO ACTION");
        Err(Error::new(ErrorCode::TargetConstraint, cause).with_column(column).in_file(&effect.table).with_hint(hint))
    }

    /// To whoever reads a table, its descendants' rows are its own. So it is not replaced or merged without them.
    async fn check_descendants(&self, effect: &Effect) -> Result<()> {
        let meets_their_rows = effect.merge.is_some() || matches!(effect.removed, Removed::AllRows);
        for descendant in
            self.relations.descendants(&effect.table).into_iter().filter(|descendant| !self.is_given(descendant))
        {
            let refuse = |error: Error, hint: &str| Err(error.in_file(&effect.table).with_hint(hint));
            if effect.is_altered {
                let error = Error::new(
                    ErrorCode::TargetCannotChange,
                    format!("its columns would change, and so would those of {descendant}, which inherits from it"),
                );
                return refuse(error, "alter the table yourself, and run the load again");
            }
            if meets_their_rows && self.has_row(descendant, "1 = 1").await? {
                let error = Error::new(
                    ErrorCode::TargetConstraint,
                    format!("some of its rows are in {descendant}, which inherits from it"),
                );
                return refuse(error, &format!("load that table by its own name, or both in one {}", command("copy")));
            }
        }
        Ok(())
    }

    async fn check_drop(&self, table: &TableName) -> Result<()> {
        let refuse = |cause: String| {
            let [replace, merge] = ["replace", "merge"].map(|mode| Opt::Mode.with(mode));
            Err(Error::new(ErrorCode::TargetConstraint, format!("it cannot be recreated, since {cause}"))
                .in_file(table)
                .with_hint(format!("{replace} and {merge} keep the table; or drop what depends on it first")))
        };
        let old = old_of(table);
        let mut keys = self.relations.keys_to(table).chain(self.relations.keys_to(&old));
        if let Some(key) = keys.find(|key| !self.relations.overlaps(&key.child, &key.parent)) {
            return refuse(format!("a foreign key of {} refers to {}", key.child, key.parent));
        }
        if let Some(descendant) = self.relations.descendants(table).first() {
            return refuse(format!("{descendant} inherits from it"));
        }
        if let Some(whole) = self.relations.partitioned_table_of(table) {
            return refuse(format!("it is a partition of {whole}"));
        }
        if let Some(dependent_view) = table.dialect().spec().ddl().dependent_view
            && let Some(view) = self.database.query_own(&dependent_view(table.parts())).await?.concat().pop().flatten()
        {
            return refuse(format!("the view {view} depends on it"));
        }
        Ok(())
    }

    /// The table's alias in the condition is `driftline_child`.
    async fn has_row(&self, table: &TableName, condition: &str) -> Result<bool> {
        let found = self.relations.has_row(self.database, table, "driftline_child", condition).await;
        found.map_err(|error| error.followed_by(format!("; {table} must be read, since the load could change it")))
    }

    /// A row that came between the check and the delete would be cascaded to.
    async fn lock_out_new_references(&self, table: &TableName) -> Result<()> {
        let rows = self.relations.own_rows(table);
        match table.dialect().spec().foreign_keys().map(|keys| keys.lock) {
            Some(TableLock::Query(lock)) => self.database.query(&lock(&rows)).await.map(drop),
            Some(TableLock::Statement(lock)) => self.database.execute(&lock(&rows)).await.map(drop),
            Some(TableLock::Needless) | None => Ok(()),
        }
    }
}
