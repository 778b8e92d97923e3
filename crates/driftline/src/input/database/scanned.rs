//! Plans a table's scan so that, under a cursor, its values are spelled as those that were read before.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftline_core::{Column, Result, Type};
use driftline_db::{Rows, Scan, Selection, Table};

use super::{Incremental, Reading};

#[derive(Clone, Debug)]
pub(super) struct Scanned {
    pub scan: Arc<dyn Scan>,
    /// By name, the types that this scan or an earlier one has settled.
    pub measured: BTreeMap<String, Type>,
    /// It has all the selected rows, and not only those that may have changed.
    pub is_whole: bool,
}

impl Scanned {
    pub(super) async fn plan(table: &dyn Table, all: &Selection, reading: &Reading) -> Result<Self> {
        let part = reading.part_of(all);
        if is_whole(&part) {
            return Self::with(table, all).await;
        }
        let of_cursor = reading.incremental.as_ref().and_then(Incremental::earlier_types);
        let is_measured = all.columns.iter().any(|at| table.columns()[*at].annotations.measured);
        let earlier_types = match of_cursor.or_else(|| reading.mirror.as_ref()?.earlier_types()) {
            None if is_measured => Self::with(table, all).await?.measured,
            recorded => recorded.cloned().unwrap_or_default(),
        };
        let selection = Selection { earlier_types, ..part };
        let changed = Self::with(table, &selection).await?;
        // The stored values would be turned into text in Driftline's spelling, and the new ones come in the database's.
        let turns_to_text = |(name, earlier): (&String, &Type)| {
            !matches!(earlier, Type::String(_)) && changed.measured.get(name) == Some(&Type::TEXT)
        };
        if selection.earlier_types.iter().any(turns_to_text) { Self::with(table, all).await } else { Ok(changed) }
    }

    async fn with(table: &dyn Table, selection: &Selection) -> Result<Self> {
        let scan = table.scan(selection).await?;
        let is_settled = |column: &&Column| column.annotations.measured && !column.annotations.untyped;
        let mut measured = selection.earlier_types.clone();
        measured
            .extend(scan.columns().iter().filter(is_settled).map(|column| (column.name.clone(), column.ty.clone())));
        Ok(Self { scan, measured, is_whole: is_whole(selection) })
    }
}

fn is_whole(selection: &Selection) -> bool {
    selection.since.is_none() && matches!(selection.rows, Rows::All)
}

impl Reading {
    /// The rows that may have changed.
    pub(super) fn part_of(&self, all: &Selection) -> Selection {
        Selection {
            since: self.incremental.as_ref().and_then(|incremental| incremental.since.clone()),
            rows: self.mirror.as_ref().map(|mirror| mirror.rows.clone()).unwrap_or_default(),
            ..all.clone()
        }
    }
}
