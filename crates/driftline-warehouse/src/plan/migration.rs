//! The DDL of a migration. Types change first, under the old names, so that views can be made again as they were.

use driftline_core::target::Run;
use driftline_core::{Column, Error, ErrorCode, NewNames, Opt, Result, audit};
use driftline_db::{LiveTable, Retyping};
use driftline_ddl::spec::{Migration, MigrationMethod};
use driftline_ddl::{Dialect, Rules, Table};

use super::{Plan, spare_of};

/// What a migration's plan has beside its statements.
#[derive(Debug)]
pub(crate) struct Migrating {
    pub how: Migration,
    /// The table once its types have changed, and how many of the statements go that far.
    pub(super) retyped: Table,
    pub(super) retyping_statements: usize,
    /// The table as it is, without the columns that go.
    pub kept: LiveTable,
    /// The catalogue's names of the columns that go, and of those that get another.
    pub removed: Vec<String>,
    pub renamed: Vec<String>,
}

/// A table, and what is to become of it.
pub(super) struct Wanted<'a> {
    pub live: &'a LiveTable,
    pub stored: &'a [Column],
    pub is_foreign: bool,
    pub revision: u64,
    pub names: &'a NewNames,
    pub columns: &'a [Column],
    pub agreed: &'a [Column],
}

pub(crate) fn migration_in(dialect: Dialect) -> Result<Migration> {
    dialect.spec().ddl().migration.ok_or_else(|| {
        Error::new(ErrorCode::UnsupportedTarget, format!("a table of {dialect} cannot be migrated in one commit"))
            .with_hint(format!("alter the table yourself, or load every file with {}", Opt::Mode.with("recreate")))
    })
}

impl Plan {
    /// With no `runs`, the stored rows stay as they are.
    pub(super) fn of_migration(wanted: &Wanted, runs: &[Run]) -> Result<Self> {
        let name = &wanted.live.name;
        let how = migration_in(name.dialect())?;
        let in_place = Self::migrated(wanted, how, Self::unchanged(wanted.live, wanted.stored, wanted.revision))?;
        let MigrationMethod::OnCopy { create_like } = how.method else { return Ok(in_place) };
        if in_place.statements.is_empty() && runs.is_empty() {
            return Ok(in_place);
        }
        let mut copy = Self::unchanged(wanted.live, wanted.stored, wanted.revision);
        copy.table.name = spare_of(name);
        copy.statements.push(create_like(copy.table.name.parts(), name.parts()));
        let mut copy = Self::migrated(wanted, how, copy)?;
        if runs.is_empty() {
            let copy_rows = copy.copy_rows();
            copy.statements.extend(copy_rows);
        }
        Ok(Self { is_new: true, is_spare: true, ..copy })
    }

    fn migrated(wanted: &Wanted, how: Migration, mut plan: Self) -> Result<Self> {
        let mut fates = wanted.fates();
        for (place, fate) in fates.iter().enumerate() {
            if let Some(column) = fate.filter(|new| new.ty != wanted.stored[place].ty && !audit::is_audit(&new.name)) {
                plan.retype(wanted, &how, place, column)?;
            }
        }
        let mut migrating = Migrating {
            how,
            retyped: Table { name: wanted.live.name.clone(), ..plan.table.clone() },
            retyping_statements: plan.statements.len(),
            kept: wanted.live.clone(),
            removed: Vec::new(),
            renamed: Vec::new(),
        };

        let mut stored = wanted.stored.to_vec();
        while let Some(place) = fates.iter().position(Option::is_none) {
            plan.statements.push(plan.table.remove_column(place));
            migrating.removed.push(migrating.kept.columns.remove(place).definition.name);
            stored.remove(place);
            fates.remove(place);
        }
        for (place, (stored, column)) in stored.iter_mut().zip(fates.into_iter().flatten()).enumerate() {
            let name = plan.table.dialect().column_name(column);
            if stored.name != column.name && name != plan.table.columns[place].name {
                migrating.renamed.push(plan.table.columns[place].name.clone());
                plan.statements.push(plan.table.give_column_name(&how, place, &name)?);
            }
            stored.name.clone_from(&column.name);
            stored.ty = column.ty.clone();
        }
        plan.evolve(&stored, wanted.columns, wanted.agreed, wanted.is_foreign)?;
        Ok(Self { migrating: Some(migrating), ..plan })
    }

    fn retype(&mut self, wanted: &Wanted, how: &Migration, place: usize, column: &Column) -> Result<()> {
        let old = self.table.columns[place].clone();
        let mut column = column.clone();
        column.key = old.primary_key;
        let rules = Rules { primary_key: true, not_null: false, contract: wanted.agreed };
        let designed = Table::design(self.table.name.clone(), &[column], rules)?;
        let has_own_default = !wanted.is_foreign && wanted.stored[place].default.is_some();
        let takes_default = old.default.is_none() || has_own_default;
        let statements = self.table.redefine_column(how, place, &designed.columns[0], takes_default)?;
        if !statements.is_empty() {
            let new = self.table.columns[place].clone();
            let is_replaced = self.table.takes_new_column(&old, &new, true);
            self.statements.extend(statements.iter().cloned());
            self.retypings.push(Retyping { old, new, is_replaced, statements });
        }
        Ok(())
    }

    /// The statement that gives the copy the table's own rows.
    fn copy_rows(&self) -> Option<String> {
        let kept = &self.migrating.as_ref()?.kept;
        let quote = |name: &str| self.table.dialect().quote(name);
        let pairs = kept.columns.iter().zip(&self.table.columns).filter(|(old, _)| !old.is_generated);
        let (from, to): (Vec<String>, Vec<String>) =
            pairs.map(|(old, new)| (quote(&old.definition.name), quote(&new.name))).unzip();
        Some(format!(
            "INSERT INTO {} ({}) SELECT {} FROM {}",
            self.table.name,
            to.join(", "),
            from.join(", "),
            kept.name
        ))
    }
}

impl<'a> Wanted<'a> {
    /// What each stored column becomes, unless it goes. Of those that are joined, one stays.
    fn fates(&self) -> Vec<Option<&'a Column>> {
        let mut fates = vec![None; self.stored.len()];
        for column in self.columns {
            let is_source = |place: &usize| self.names.get(&self.stored[*place].name) == Some(&column.name);
            let rank = |place: &usize| {
                (!self.live.columns[*place].definition.primary_key, self.stored[*place].name != column.name)
            };
            if let Some(place) = (0..fates.len()).filter(is_source).min_by_key(rank) {
                fates[place] = Some(column);
            }
        }
        fates
    }
}
