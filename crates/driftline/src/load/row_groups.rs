//! A stored file by its row groups, so that a small change reads and decodes few of them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::nullif;
use bytes::Bytes;
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use driftline_core::source::Bounds;
use driftline_core::{Column, Result};
use driftline_parquet::{is_own, row_group_range};
use driftline_store::storage_error;
use futures::{StreamExt, stream};
use object_store::ObjectStoreExt;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};

use super::keys::KeySpans;
use super::stored::{NumberedBatches, TableFile};

/// A smaller file is not worth the two more requests for its footer.
const LEAST_FILE_BYTES: u64 = 2 << 20;

pub(super) struct RowGroups {
    file: TableFile,
    pub footer: ParquetMetaData,
    /// The number of rows before each group, and then that of all.
    starts: Vec<u64>,
}

impl RowGroups {
    /// `None` for a file that is to be read whole: a small one, another program's, or one whose damage reading will name.
    pub(super) async fn of(file: &TableFile) -> Result<Option<Self>> {
        if file.live.bytes < LEAST_FILE_BYTES {
            return Ok(None);
        }
        let end = file.live.bytes - FOOTER_SIZE as u64;
        let tail = FooterTail::try_from(&fetch(file, end..file.live.bytes).await?[..]);
        let Some(start) = tail.ok().and_then(|tail| end.checked_sub(tail.metadata_length() as u64)) else {
            return Ok(None);
        };
        let footer = ParquetMetaDataReader::decode_metadata(&fetch(file, start..end).await?);
        let Some(footer) = footer.ok().filter(is_own) else { return Ok(None) };
        let mut starts = vec![0];
        for (at, group) in footer.row_groups().iter().enumerate() {
            starts.push(starts[at] + group.num_rows().unsigned_abs());
        }
        Ok(Some(Self { file: file.clone(), footer, starts }))
    }

    pub(super) fn rows_of(&self, group: usize) -> Range<u64> {
        self.starts[group]..self.starts[group + 1]
    }

    pub(super) async fn bytes_of(&self, group: usize) -> Result<Bytes> {
        fetch(&self.file, row_group_range(self.footer.row_group(group))).await
    }

    /// As [`TableFile::read`], for the groups that are `wanted`.
    pub(super) fn read_only(&self, wanted: &[bool], columns: &Arc<[Column]>) -> NumberedBatches {
        let runs = runs_of(wanted).into_iter().filter(|(is_wanted, _)| *is_wanted);
        let reads: Vec<_> = runs.map(|(_, run)| self.read(run, columns)).collect();
        stream::iter(reads).flatten().boxed()
    }

    /// The same for consecutive groups.
    pub(super) fn read(&self, groups: Range<usize>, columns: &Arc<[Column]>) -> NumberedBatches {
        let mut part = ParquetAccessPlan::new_none(self.footer.num_row_groups());
        groups.clone().for_each(|group| part.scan(group));
        self.file.clone().read_part(Arc::clone(columns), Some(part), self.starts[groups.start])
    }

    /// For each group, the value that all its rows have in a column, and null if its statistics do not show one.
    pub(super) fn only_values(&self, column: &Column) -> Option<ArrayRef> {
        let Bounds { least, greatest } = self.bounds(column)?;
        let nulls = self.statistics(column)?.row_group_null_counts(self.footer.row_groups()).ok()?;
        let same = eq(&least, &greatest).ok()?;
        let varies = same.iter().zip(&nulls).map(|known| known != (Some(true), Some(0)));
        nullif(&least, &BooleanArray::new(varies.collect(), None)).ok()
    }

    /// `None` unless the file holds the column in that very type, since another may sort otherwise.
    fn bounds(&self, column: &Column) -> Option<Bounds> {
        let values = self.statistics(column)?;
        let groups = self.footer.row_groups();
        let in_type = |bounds: &ArrayRef| *bounds.data_type() == column.ty.to_arrow();
        let least = values.row_group_mins(groups).ok().filter(in_type)?;
        Some(Bounds { least, greatest: values.row_group_maxes(groups).ok()? })
    }

    fn statistics(&self, column: &Column) -> Option<StatisticsConverter<'_>> {
        let stored = &self.file.table_files().stored_schema;
        let values = StatisticsConverter::try_new(&column.name, stored, self.footer.file_metadata().schema_descr());
        Some(values.ok()?.with_missing_null_counts_as_zero(false))
    }
}

async fn fetch(file: &TableFile, range: Range<u64>) -> Result<Bytes> {
    let path = &file.live.path;
    file.table_files().store.get_range(path, range).await.map_err(|error| storage_error(error, path.as_ref()))
}

/// Each run of equal flags, with its positions.
pub(super) fn runs_of(flags: &[bool]) -> Vec<(bool, Range<usize>)> {
    let mut end = 0;
    let run = |alike: &[bool]| {
        end += alike.len();
        (alike[0], end - alike.len()..end)
    };
    flags.chunk_by(|a, b| a == b).map(run).collect()
}

/// At least the rows whose keys lie within `spans`, and the count of all the file's rows unless every one is read.
pub(super) async fn rows_within(
    file: TableFile,
    columns: Arc<[Column]>,
    spans: &KeySpans,
) -> Result<(NumberedBatches, Option<u64>)> {
    let groups = if spans.is_empty() { None } else { RowGroups::of(&file).await? };
    let Some(groups) = groups else { return Ok((file.read(columns), None)) };
    let may_hold = spans.overlap(groups.footer.num_row_groups(), |column| groups.bounds(column))?;
    Ok((groups.read_only(&may_hold, &columns), groups.starts.last().copied()))
}
