//! Writes again the rows of a file that stay. A row group that loses none is copied as bytes.

use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use driftline_core::target::Writer;
use driftline_core::{Column, Result};
use futures::TryStreamExt;

use crate::load::keys::Bits;
use crate::load::retired::Retired;
use crate::load::row_groups::{RowGroups, runs_of};
use crate::load::stored::{NumberedBatches, TableFile};

/// A smaller row group is joined to its neighbours, or each merge would leave one more of them.
const LEAST_COPIED_BYTES: i64 = 512 << 10;

pub(in crate::load) struct Remainder {
    pub(super) file: TableFile,
    pub(super) columns: Arc<[Column]>,
    /// The positions of the rows that have lost a merge.
    pub(super) lost: Bits,
    pub(super) retired: Arc<Retired>,
    /// No column changes its type, as one may while Parquet's stays the same.
    pub(super) keeps_types: bool,
}

impl Remainder {
    pub(super) async fn write_to(self, writer: &mut dyn Writer) -> Result<()> {
        let may_copy = self.keeps_types && !self.retired.may_be_in(&self.file.live);
        let groups = if may_copy { RowGroups::of(&self.file).await? } else { None };
        let Some(groups) = groups.filter(|groups| writer.can_copy_from(&groups.footer)) else {
            return self.write_decoded(self.file.clone().read(Arc::clone(&self.columns)), writer).await;
        };
        let is_copied = |group: usize| {
            groups.footer.row_group(group).compressed_size() >= LEAST_COPIED_BYTES
                && !self.lost.may_contain_any(groups.rows_of(group))
        };
        let flags: Vec<bool> = (0..groups.footer.num_row_groups()).map(is_copied).collect();
        for (is_copied, run) in runs_of(&flags) {
            if !is_copied {
                self.write_decoded(groups.read(run, &self.columns), writer).await?;
                continue;
            }
            for group in run {
                writer.copy(groups.footer.row_group(group), groups.bytes_of(group).await?).await?;
                // Local reads never wait, so this is where a cancelled load stops.
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    async fn write_decoded(&self, mut batches: NumberedBatches, writer: &mut dyn Writer) -> Result<()> {
        while let Some((first, batch)) = batches.try_next().await? {
            let rows = batch.num_rows();
            let mut stays = BooleanBuffer::collect_bool(rows, |row| !self.lost.contains(first + row as u64));
            if !self.retired.is_empty() {
                let is_retired = self.retired.rows_of(&batch);
                stays = &stays & &BooleanBuffer::collect_bool(rows, |row| !is_retired(row));
            }
            writer.write(&filter_record_batch(&batch, &BooleanArray::new(stays, None))?).await?;
        }
        Ok(())
    }
}
