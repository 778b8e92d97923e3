//! All that a migration is to do to one table.

use arrow::array::ArrayRef;
use driftline_core::{Column, MigrationKind, MigrationStep, NewNames, audit};

use super::cast::Cast;
use crate::plan::TablePlan;

#[derive(Debug)]
pub(super) struct TableMigration {
    pub section: Option<String>,
    /// The table's own columns that are not dropped.
    pub stored: Vec<Column>,
    pub dropped: Vec<String>,
    pub columns: Vec<NewColumn>,
    pub audit_columns: Vec<Column>,
    /// The contract's checks and derivations, over its own columns.
    pub agreed: TablePlan,
    /// The position in `columns` of each of those.
    pub agreed_places: Vec<usize>,
    /// The positions of columns, each set of which no two rows may share.
    pub unique: Vec<Vec<usize>>,
}

/// One of the table's own columns as it is to be.
#[derive(Debug)]
pub(super) struct NewColumn {
    pub column: Column,
    /// Positions in [`TableMigration::stored`].
    pub sources: Vec<(usize, Cast)>,
    pub default: Option<ArrayRef>,
    /// The contract allows it no null.
    pub is_required: bool,
    /// If the contract derives it.
    pub earlier_values: Option<EarlierValues>,
}

/// What the stored values of a derived column are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EarlierValues {
    /// The same SQL gave them, so they stand while its inputs do.
    Current,
    Outdated,
    /// Files gave them, so they may not be overwritten.
    Sent,
}

impl TableMigration {
    /// What is read of each row.
    pub(super) fn read_columns(&self) -> Vec<Column> {
        self.stored.iter().chain(&self.audit_columns).cloned().collect()
    }

    pub(super) fn new_columns(&self) -> Vec<Column> {
        self.columns.iter().map(|new| &new.column).chain(&self.audit_columns).cloned().collect()
    }

    /// Each stored column that stays, with the one that it becomes.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (&Column, &Column)> {
        self.columns.iter().flat_map(|new| new.sources.iter().map(|(place, _)| (&self.stored[*place], &new.column)))
    }

    pub(super) fn names(&self) -> NewNames {
        let audit = self.audit_columns.iter().map(|column| (column, column));
        self.pairs().chain(audit).map(|(old, new)| (old.name.clone(), new.name.clone())).collect()
    }

    /// Whether the rows must be written again, whatever their values. A file holds its columns' names, and any length
    /// of text.
    pub(super) fn reshapes_rows(&self, is_in_files: bool) -> bool {
        let depends_on_names = |column: &Column| [audit::ROW_HASH, audit::RESCUED].contains(&column.name.as_str());
        let has_names = is_in_files || self.audit_columns.iter().any(depends_on_names);
        let is_retyped = |old: &Column, new: &Column| {
            if is_in_files { old.ty.to_arrow() != new.ty.to_arrow() } else { old.ty != new.ty }
        };
        self.columns.iter().any(|new| new.sources.len() > 1)
            || self.pairs().any(|(old, new)| is_retyped(old, new) || (has_names && old.name != new.name))
            || (has_names && !self.dropped.is_empty())
    }

    /// Whether some value could change, or be refused.
    pub(super) fn depends_on_values(&self) -> bool {
        !self.agreed.rules.is_empty()
            || !self.unique.is_empty()
            || self.columns.iter().any(|new| new.default.is_some() || new.is_required)
            || self.pairs().any(|(old, new)| old.ty != new.ty)
    }

    /// Whether a column is to remember something else, on which loads or queries depend.
    pub(super) fn changes_marks(&self) -> bool {
        self.pairs().any(|(old, new)| {
            let [before, after] = [old, new].map(|column| &column.annotations);
            before.doubt != after.doubt
                || before.renamed != after.renamed
                || before.derivation != after.derivation
                || before.is_of_second_dialect != after.is_of_second_dialect
                || before.time_zone != after.time_zone
        })
    }

    /// `changed` counts, for each column, the rows that its default or its derivation gives another value.
    pub(super) fn steps(&self, changed: &[u64]) -> Vec<MigrationStep> {
        let mut steps = Vec::new();
        let mut step = |kind, column: &str, from: Option<String>, to: Option<String>, rows: Option<u64>| {
            let mut step = MigrationStep::new(self.section.as_deref(), kind, column);
            step.from = from;
            step.to = to;
            step.rows = rows;
            steps.push(step);
        };
        for name in &self.dropped {
            step(MigrationKind::Dropped, name, None, None, None);
        }
        for (NewColumn { column, sources, earlier_values, .. }, rows) in self.columns.iter().zip(changed) {
            let name = &column.name;
            let ty = column.ty.to_string();
            let sources: Vec<&Column> = sources.iter().map(|(place, _)| &self.stored[*place]).collect();
            let kind = if sources.len() > 1 { MigrationKind::Joined } else { MigrationKind::Renamed };
            for old in sources.iter().filter(|old| old.name != *name) {
                step(kind, name, Some(old.name.clone()), Some(name.clone()), None);
            }
            let mut old_types: Vec<String> = sources.iter().map(|old| old.ty.to_string()).collect();
            old_types.dedup();
            for old in old_types.into_iter().filter(|old| *old != ty) {
                step(MigrationKind::Cast, name, Some(old), Some(ty.clone()), None);
            }
            if sources.is_empty() {
                step(MigrationKind::Added, name, None, Some(ty), None);
            }
            match earlier_values {
                _ if *rows == 0 => {}
                Some(_) => step(MigrationKind::Derived, name, None, column.annotations.derivation.clone(), Some(*rows)),
                None => step(MigrationKind::Filled, name, None, column.default.clone(), Some(*rows)),
            }
        }
        steps
    }
}
