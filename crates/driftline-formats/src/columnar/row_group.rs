//! Decodes one Parquet row group, in batches of bounded size and without holding all of a large one.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result};
use futures::stream::{self, StreamExt};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Type as Physical;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use tokio::runtime::Handle;

use super::chunk::{Chunk, Failure, Supply, range_of};
use super::{BATCH_BYTES, Batches, fetch, guarded, rows_per_batch};
use crate::Blob;

/// Columns this close to each other are fetched in one read.
const GAP_BYTES: u64 = 64 << 10;
/// The most that is fetched at once. The columns of a larger group share half as much, in pieces.
const WHOLE_BYTES: u64 = 64 << 20;
const LEAST_PIECE_BYTES: u64 = 16 << 10;
const MOST_PIECE_BYTES: u64 = 8 << 20;
/// About what a decoded value takes, besides the bytes of a text.
const VALUE_BYTES: u64 = 8;

/// Gives the batches, and the rows in each but the last: `batch_rows`, or as many as suit the values.
pub(super) async fn read(
    blob: Arc<dyn Blob>,
    file: ArrowReaderMetadata,
    group: usize,
    columns: &[usize],
    batch_rows: Option<usize>,
) -> Result<(Batches, usize)> {
    let mask = ProjectionMask::roots(file.parquet_schema(), columns.iter().copied());
    let leaves: Vec<usize> =
        (0..file.parquet_schema().num_columns()).filter(|leaf| mask.leaf_included(*leaf)).collect();
    let ranges: Vec<Range<u64>> = guarded(|| {
        let stored = file.metadata().row_group(group);
        Ok::<_, Infallible>(leaves.iter().map(|leaf| range_of(stored.column(*leaf))).collect())
    })?;
    let bytes = ranges.iter().map(|range| range.end - range.start).fold(0, u64::saturating_add);
    let runner = Runner { may_block: bytes > WHOLE_BYTES, failure: Failure::default() };
    let supplies: Vec<Supply> = if runner.may_block {
        let piece_bytes = (WHOLE_BYTES / 2 / leaves.len() as u64).clamp(LEAST_PIECE_BYTES, MOST_PIECE_BYTES);
        let in_pieces = |_| Supply::InPieces { blob: Arc::clone(&blob), runtime: Handle::current(), piece_bytes };
        leaves.iter().map(in_pieces).collect()
    } else {
        fetch_all(blob.as_ref(), &ranges).await?.into_iter().map(Supply::Whole).collect()
    };

    let failure = Arc::clone(&runner.failure);
    let begin = move || {
        let (opened, row_bytes) = OpenGroup::new(file.metadata(), group, leaves.into_iter().zip(supplies), &failure)?;
        let rows = batch_rows.unwrap_or_else(|| rows_per_batch(row_bytes));
        let levels = parquet_to_arrow_field_levels(file.parquet_schema(), mask, Some(file.schema().fields()))?;
        Ok::<_, ParquetError>((ParquetRecordBatchReader::try_new_with_row_groups(&levels, &opened, rows, None)?, rows))
    };
    let (reader, rows) = runner.run(begin).await?;
    let step = move |mut reader: ParquetRecordBatchReader| {
        let runner = runner.clone();
        async move { runner.run(move || reader.next().transpose().map(|batch| batch.zip(Some(reader)))).await }
    };
    Ok((stream::try_unfold(reader, step).boxed(), rows))
}

/// Runs the decoder's steps: where they are if all bytes are at hand, and else where they can wait for more.
#[derive(Clone)]
struct Runner {
    may_block: bool,
    failure: Failure,
}

impl Runner {
    async fn run<T: Send + 'static, E: std::error::Error + Send + Sync + 'static>(
        &self,
        step: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T> {
        let outcome = if self.may_block {
            tokio::task::spawn_blocking(|| guarded(step))
                .await
                .map_err(|error| Error::wrap(ErrorCode::Internal, error))?
        } else {
            guarded(step)
        };
        outcome.map_err(|error| self.failure.get().cloned().unwrap_or(error))
    }
}

async fn fetch_all(blob: &dyn Blob, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    let mut buffers = Vec::with_capacity(ranges.len());
    for run in ranges.chunk_by(|a, b| b.start.checked_sub(a.end).is_some_and(|gap| gap <= GAP_BYTES)) {
        let start = run[0].start;
        let bytes = fetch(blob, start..run[run.len() - 1].end).await?;
        buffers
            .extend(run.iter().map(|range| bytes.slice((range.start - start) as usize..(range.end - start) as usize)));
    }
    Ok(buffers)
}

/// A row group whose wanted columns have been begun.
struct OpenGroup<'a> {
    file: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    pages: Mutex<HashMap<usize, Pages>>,
}

impl<'a> OpenGroup<'a> {
    /// Also gives the bytes that a decoded row may take.
    fn new(
        file: &'a ParquetMetaData,
        group: usize,
        leaves: impl Iterator<Item = (usize, Supply)>,
        failure: &Failure,
    ) -> ParquetResult<(Self, u64)> {
        let group = file.row_group(group);
        let rows = group.num_rows().unsigned_abs().max(1);
        let mut pages = HashMap::new();
        let mut bytes = 0_u64;
        for (leaf, supply) in leaves {
            let metadata = group.column(leaf);
            let chunk = Arc::new(Chunk::new(metadata, supply, failure));
            let mut rest = SerializedPageReader::new(chunk, metadata, rows as usize, None)?;
            let first = rest.get_next_page()?;
            bytes = bytes.saturating_add(decoded_bytes(metadata, first.as_ref())?);
            pages.insert(leaf, Pages { first, rest });
        }
        Ok((Self { file, group, pages: Mutex::new(pages) }, bytes / rows))
    }
}

/// The size of a chunk's values, if each that comes from its dictionary is the longest there.
fn decoded_bytes(metadata: &ColumnChunkMetaData, first: Option<&Page>) -> ParquetResult<u64> {
    let declared = metadata.unencoded_byte_array_data_bytes().map(i64::unsigned_abs);
    let value_bytes = match (metadata.column_type(), first) {
        // The decoder makes room for as many entries as the page claims.
        (_, Some(Page::DictionaryPage { buf, num_values, .. })) if *num_values as usize > 8 * buf.len() + 1 => {
            return Err(ParquetError::General("a dictionary has fewer entries than it claims".into()));
        }
        (Physical::BYTE_ARRAY, Some(Page::DictionaryPage { buf, .. }))
            if declared.is_none_or(|bytes| bytes > BATCH_BYTES) =>
        {
            longest_entry(buf)
        }
        (Physical::FIXED_LEN_BYTE_ARRAY, _) => metadata.column_descr().type_length().unsigned_abs().into(),
        _ => 0,
    };
    let by_values = metadata.num_values().unsigned_abs().saturating_mul(value_bytes + VALUE_BYTES);
    Ok(by_values.max(metadata.uncompressed_size().unsigned_abs()).max(declared.unwrap_or(0)))
}

/// Each entry comes after its length.
fn longest_entry(mut entries: &[u8]) -> u64 {
    let mut longest = 0;
    while let Some((length, rest)) = entries.split_first_chunk() {
        let length = u32::from_le_bytes(*length);
        longest = longest.max(length);
        entries = rest.get(length as usize..).unwrap_or_default();
    }
    longest.into()
}

impl RowGroups for OpenGroup<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(self.pages.lock().unwrap_or_else(PoisonError::into_inner).remove(&leaf))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.file
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

/// A chunk's pages, of which the first has been looked at.
struct Pages {
    first: Option<Page>,
    rest: SerializedPageReader<Chunk>,
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.first.take().map_or_else(|| self.rest.get_next_page(), |first| Ok(Some(first)))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let Some(first) = &self.first else { return self.rest.peek_next_page() };
        let is_dict = first.is_dictionary_page();
        Ok(Some(PageMetadata { num_rows: None, num_levels: (!is_dict).then(|| first.num_values() as usize), is_dict }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}
