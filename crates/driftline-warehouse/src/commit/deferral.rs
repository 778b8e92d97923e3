//! Puts off the checks of foreign keys that no order of the tables can satisfy, until all rows are in.

use driftline_core::{Error, ErrorCode, Result};
use driftline_db::Warehouse;
use driftline_ddl::{Dialect, Identifier, spec};

use crate::relations::{ForeignKey, Relations};

/// Statements for before the first row is touched, and for after the last.
#[derive(Default)]
pub(super) struct Deferral {
    before: Vec<String>,
    after: Vec<String>,
    /// What must come before `after`, since a table with checks still to come cannot be altered.
    check_now: Option<&'static str>,
    /// The database will not check the rows at all.
    pub leaves_rows_unchecked: bool,
}

impl Deferral {
    /// What the login may not put off stays as it is: the rows may still come in an order that passes.
    pub(super) fn new(dialect: Dialect, circular: &[&ForeignKey]) -> Self {
        let mut deferral = Self::default();
        let Some(keys) = dialect.spec().foreign_keys() else { return deferral };
        match keys.deferral {
            spec::Deferral::Always(statement) => deferral.before.push(statement.into()),
            spec::Deferral::SetConstraints => {
                deferral.check_now = Some("SET CONSTRAINTS ALL IMMEDIATE");
                deferral.alter_keys(
                    circular,
                    |key| format!("ALTER CONSTRAINT {key} DEFERRABLE"),
                    |key| format!("ALTER CONSTRAINT {key} NOT DEFERRABLE"),
                );
                if !circular.is_empty() {
                    deferral.before.push("SET CONSTRAINTS ALL DEFERRED".into());
                }
            }
            spec::Deferral::PerKey { off, on } => deferral.alter_keys(circular, off, on),
            spec::Deferral::Unchecked { .. } if circular.is_empty() => {}
            spec::Deferral::Unchecked { off, on } => {
                deferral.before.push(off.into());
                deferral.after.push(on.into());
                deferral.leaves_rows_unchecked = true;
            }
        }
        deferral
    }

    fn alter_keys(&mut self, keys: &[&ForeignKey], off: fn(&Identifier) -> String, on: fn(&Identifier) -> String) {
        for key in keys.iter().filter(|key| key.may_alter && !key.is_deferrable) {
            let name = key.child.dialect().identifier(&key.name);
            self.before.push(format!("ALTER TABLE {} {}", key.child, off(&name)));
            self.after.push(format!("ALTER TABLE {} {}", key.child, on(&name)));
        }
    }

    /// Gives the child an index for the while, if each row deleted from its parent would have all of it read.
    pub(super) async fn index_if_needed(&mut self, database: &dyn Warehouse, key: &ForeignKey) -> Result<()> {
        let dialect = database.dialect();
        if let Some(lacks_index) = dialect.spec().foreign_keys().and_then(|keys| keys.lacks_index)
            && let Some((first, _)) = key.columns.first()
            && key.may_alter
            && !database.query_own(&lacks_index(key.child.parts(), first)).await?.is_empty()
        {
            let index = key.child.beside(&format!("_driftline_{}_{}", key.child.name(), key.name));
            let columns: Vec<String> = key.columns.iter().map(|(name, _)| dialect.quote(name)).collect();
            let create =
                format!("CREATE INDEX {} ON {} ({})", dialect.quote(index.name()), key.child, columns.join(", "));
            self.before.insert(0, create);
            self.after.push(format!("DROP INDEX {index}"));
        }
        Ok(())
    }

    pub(super) async fn begin(&self, database: &dyn Warehouse) -> Result<()> {
        for statement in &self.before {
            database.execute(statement).await?;
        }
        Ok(())
    }

    pub(super) async fn end(&self, database: &dyn Warehouse) -> Result<()> {
        if let Some(check_now) = self.check_now
            && !self.after.is_empty()
        {
            database.execute(check_now).await?;
        }
        for statement in &self.after {
            database.execute(statement).await?;
        }
        Ok(())
    }
}

/// Does the check that the database was told to leave out.
pub(super) async fn check_key(database: &dyn Warehouse, relations: &Relations, key: &ForeignKey) -> Result<()> {
    let is_orphan = format!(
        "{} AND NOT EXISTS (SELECT 1 FROM {} driftline_parent WHERE {})",
        key.is_set("driftline_child"),
        key.parent,
        key.join("driftline_child", "driftline_parent")
    );
    if !relations.has_row(database, &key.child, "driftline_child", &is_orphan).await? {
        return Ok(());
    }
    let columns: Vec<&str> = key.columns.iter().map(|(name, _)| name.as_str()).collect();
    let cause = format!("its foreign key ({}) would refer to a row that {} lacks", columns.join(", "), key.parent);
    Err(Error::new(ErrorCode::DatabaseFailed, cause)
        .in_file(&key.child)
        .with_hint("correct the rows at their source, or change the table's constraint"))
}
