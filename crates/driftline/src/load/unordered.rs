//! Refuses a merge that would have to guess which of a key's rows came last.

use arrow::row::{RowConverter, SortField};
use driftline_core::target::Mode;
use driftline_core::{Error, ErrorCode, Opt, Result};
use futures::TryStreamExt;
use xxhash_rust::xxh3::xxh3_128;

use super::spec::Load;
use super::stage::Staged;
use crate::inspect::Inspection;
use crate::plan::{TablePlan, read_columns};

pub(super) async fn check(load: &Load, inspection: &Inspection, staged: &Staged) -> Result<()> {
    if load.mode() != Mode::Merge || load.options.merge_order.is_some() {
        return Ok(());
    }
    let Some(part) = inspection.parts.iter().find(|profiled| !profiled.part.is_ordered()) else { return Ok(()) };
    for table in &staged.tables {
        if repeats_a_key(load, &table.plan).await? {
            let cause =
                "it has several rows for a key, and since its files were rewritten, nothing tells which came last";
            let hint = format!("give {} with a column whose greatest value marks the row to keep", Opt::MergeOrder);
            return Err(Error::new(ErrorCode::AmbiguousOrder, cause).in_file(&part.id().name).with_hint(hint));
        }
    }
    Ok(())
}

async fn repeats_a_key(load: &Load, plan: &TablePlan) -> Result<bool> {
    let key: Vec<usize> = (0..plan.columns.len()).filter(|place| plan.columns[*place].key).collect();
    let mut hashes = Vec::new();
    let mut batches = read_columns(&load.request.runtime, plan, &key)?;
    while let Some(batch) = batches.try_next().await? {
        let arrays = &batch.columns()[..key.len()];
        let fields = arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect();
        let rows = RowConverter::new(fields)?.convert_columns(arrays)?;
        hashes.extend(rows.iter().map(|row| xxh3_128(row.data())));
    }
    hashes.sort_unstable();
    Ok(hashes.windows(2).any(|pair| pair[0] == pair[1]))
}
