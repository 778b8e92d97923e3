//! Holds the rows that come back to the contract's `unique`: another key may have taken their values since.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef};
use driftline_core::{Error, ErrorCode, Opt, Result};
use futures::TryStreamExt;

use super::MergedTable;
use super::ranks::Ranks;
use super::restore::Restored;
use crate::input::database::position_of;
use crate::load::keys::Encoded;
use crate::plan::{TablePlan, read_columns};

pub(super) async fn check(
    table: &MergedTable<'_>,
    plan: &TablePlan,
    ranks: &Ranks<'_>,
    restored: Option<&Restored>,
) -> Result<()> {
    let contract = table.load.request.tables().get(table.index).copied().flatten();
    let Some((restored, contract)) = restored.zip(contract) else { return Ok(()) };
    let unique = contract.columns.iter().filter(|rule| rule.unique);
    for place in unique.filter_map(|rule| position_of(&rule.column.name, &plan.columns)) {
        let mut values = Values::default();
        values.add(restored.rows.column(place))?;
        table
            .read_stored(&[place], |rows| {
                let origins = rows.origins(ranks);
                values.look_for(rows.batch.column(0), |row| origins[row].is_some())
            })
            .await?;
        if !plan.sources.is_empty() {
            let mut batches = read_columns(&table.load.request.runtime, plan, &[place])?;
            while let Some(batch) = batches.try_next().await? {
                values.look_for(batch.column(0), |_| true)?;
            }
        }
        if values.has_repeat {
            let name = &plan.columns[place].name;
            let cause = format!("a row would come back whose value in the unique column `{name}` another row now has");
            let hint =
                format!("take that row's file out first, or load the right files with {}", Opt::Mode.with("recreate"));
            return Err(Error::new(ErrorCode::CannotRestore, cause).with_column(name).with_hint(hint));
        }
    }
    Ok(())
}

/// Those of the rows that come back.
#[derive(Default)]
struct Values {
    all: HashSet<Box<[u8]>>,
    has_repeat: bool,
}

impl Values {
    fn add(&mut self, column: &ArrayRef) -> Result<()> {
        let encoded = Encoded::new(std::slice::from_ref(column))?;
        for row in (0..column.len()).filter(|row| column.is_valid(*row)) {
            self.has_repeat |= !self.all.insert(encoded.get(row).into());
        }
        Ok(())
    }

    fn look_for(&mut self, column: &ArrayRef, stays: impl Fn(usize) -> bool) -> Result<()> {
        let encoded = Encoded::new(std::slice::from_ref(column))?;
        self.has_repeat |= (0..column.len()).any(|row| stays(row) && self.all.contains(encoded.get(row)));
        Ok(())
    }
}
