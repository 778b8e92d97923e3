//! Plans a table's scan so that, under a cursor, its values are spelled as those that were read before.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftline_core::{Column, Result, Type};
use driftline_db::{Scan, Selection, Table};

use super::Incremental;

#[derive(Clone, Debug)]
pub(super) struct Scanned {
    pub scan: Arc<dyn Scan>,
    /// By name, the types that this scan or an earlier one has settled.
    pub measured: BTreeMap<String, Type>,
}

impl Scanned {
    pub(super) async fn plan(table: &dyn Table, all: &Selection, incremental: Option<&Incremental>) -> Result<Self> {
        let Some(incremental) = incremental.filter(|incremental| incremental.since.is_some()) else {
            return Self::with(table, all).await;
        };
        let is_measured = all.columns.iter().any(|at| table.columns()[*at].annotations.measured);
        let earlier_types = match incremental.earlier_types() {
            None if is_measured => Self::with(table, all).await?.measured,
            recorded => recorded.cloned().unwrap_or_default(),
        };
        let selection = Selection { since: incremental.since.clone(), earlier_types, ..all.clone() };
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
        Ok(Self { scan, measured })
    }
}
