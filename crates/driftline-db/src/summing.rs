//! Gets a table's digests: from its server, or else by reading its rows.

use arrow::row::{RowConverter, SortField};
use driftline_core::Result;
use futures::TryStreamExt;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Bucketing, Chunk, Digests, Selection, Table};

impl Digests {
    /// Of the selected rows, by the column at this position in [`Table::columns`]. Buckets are no finer than `finest`.
    /// Where the server cannot work them out, all rows are read.
    pub async fn of(table: &dyn Table, selection: &Selection, column: usize, finest: Bucketing) -> Result<Self> {
        if let Some(digests) = table.digests(selection, column, finest).await? {
            return Ok(digests);
        }
        let scan = table.scan(selection).await?;
        let position = selection.columns.binary_search(&column).unwrap_or_default();
        let bucketing = Some(finest).filter(|finest| finest.suits(&scan.columns()[position].ty));
        let mut digests = Self::new("values".into(), bucketing.unwrap_or(Bucketing::Whole));
        for split in scan.splits() {
            let mut chunks = scan.read(&split).await?;
            while let Some(chunk) = chunks.try_next().await? {
                digests.add_chunk(&chunk, position)?;
            }
        }
        Ok(digests)
    }

    fn add_chunk(&mut self, chunk: &Chunk, position: usize) -> Result<()> {
        let fields = chunk.columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let rows = RowConverter::new(fields)?.convert_columns(&chunk.columns)?;
        let mut hashes: Vec<u64> = rows.iter().map(|row| xxh3_64(row.as_ref())).collect();
        for original in &chunk.originals {
            let hash = &mut hashes[original.row];
            *hash = xxh3_64_with_seed(original.text.as_bytes(), *hash ^ original.column as u64);
        }
        for (bucket, hash) in self.bucketing.buckets(&chunk.columns[position])?.into_iter().zip(hashes) {
            self.add(bucket, hash, 1);
        }
        if let (Bucketing::Ranges { shift }, Some((first, last))) =
            (self.bucketing, self.sums.keys().next().zip(self.sums.keys().next_back()))
        {
            self.widen(self.bucketing.for_span(last.abs_diff(*first) << shift));
        }
        Ok(())
    }
}
