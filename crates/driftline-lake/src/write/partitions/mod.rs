//! Divides rows by the values of some columns, in bounded memory and with one file open at a time.
//!
//! Rows are held until memory is full. Then those of the one partition that has a file open go to it,
//! and the others are spilled to buckets, each of which is divided in the same way at the end. So a
//! partition gets one file however its rows are scattered, or two if it had to give up the open one.

mod spill;
mod values;

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{cast, interleave_record_batch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use arrow::row::{RowConverter, SortField};
use driftline_core::target::{DataFile, Writer};
use driftline_core::{Error, Result};

use self::spill::Spill;
pub(crate) use self::values::{find_column, folder_name, given_names, partition_positions};

/// Each level of spilling tells partitions apart by this many more bits of their numbers.
const BUCKET_BITS: u32 = 5;
/// At this size the spilled rows are written out, so that a table need not fit the temporary folder.
const MOST_SPILL_BYTES: u64 = 4 << 30;
/// What sorting takes for each row that is held.
const SORT_BYTES_PER_ROW: usize = size_of::<HeldRow>() + size_of::<(usize, usize)>();

/// Gives a writer for the rows that have these partition values.
pub(crate) type OpenPartition = Box<dyn Fn(&[Option<String>]) -> Box<dyn Writer> + Send + Sync>;

pub(crate) struct Partitioner {
    schema: SchemaRef,
    positions: Vec<usize>,
    /// The other columns, and then each row's partition number.
    numbered: SchemaRef,
    numbers: HashMap<Box<[u8]>, u32>,
    level: Level,
    output: Output,
}

impl Partitioner {
    /// Writers get the columns of `schema` that are not at `positions`. Held rows take at most `memory` bytes,
    /// besides one batch and what the one open writer holds.
    pub(crate) fn new(schema: SchemaRef, positions: Vec<usize>, memory: usize, open: OpenPartition) -> Self {
        let kept = schema.fields().iter().enumerate().filter(|(position, _)| !positions.contains(position));
        let kept = kept.map(|(_, field)| Field::new(field.name(), field.data_type().clone(), true));
        let fields: Vec<_> = kept.chain([Field::new("", DataType::UInt32, false)]).collect();
        Self {
            numbered: Arc::new(Schema::new(fields)),
            schema,
            positions,
            numbers: HashMap::new(),
            // Sorting makes a copy.
            level: Level::new(0, memory / 2),
            output: Output { open, values: Vec::new(), current: None, files: Vec::new() },
        }
    }

    /// Any column may be a dictionary of its type.
    pub(crate) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let plain =
            batch.columns().iter().zip(self.schema.fields()).map(|(array, field)| cast(array, field.data_type()));
        let plain = plain.collect::<Result<Vec<_>, _>>()?;
        let numbers =
            self.number(&self.positions.iter().map(|position| plain[*position].clone()).collect::<Vec<_>>())?;
        let kept = plain.into_iter().enumerate().filter(|(position, _)| !self.positions.contains(position));
        let columns = kept.map(|(_, array)| array).chain([numbers]).collect();
        self.level.push(RecordBatch::try_new(self.numbered.clone(), columns)?, &mut self.output).await?;
        if self.level.spill.as_ref().is_some_and(|spill| spill.bytes >= MOST_SPILL_BYTES) {
            self.level.drain(&mut self.output).await?;
        }
        Ok(())
    }

    /// The files, with their partition values. Those of one partition are in the order of their rows.
    pub(crate) async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.level.drain(&mut self.output).await?;
        Ok(self.output.files)
    }

    /// Partitions are numbered as they first appear.
    fn number(&mut self, keys: &[ArrayRef]) -> Result<ArrayRef> {
        let fields = keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
        let rows = RowConverter::new(fields)?.convert_columns(keys)?;
        let mut numbers: Vec<u32> = Vec::with_capacity(rows.num_rows());
        for (index, row) in rows.iter().enumerate() {
            let number = if index > 0 && row == rows.row(index - 1) {
                numbers[index - 1]
            } else if let Some(number) = self.numbers.get(row.as_ref()) {
                *number
            } else {
                let number = u32::try_from(self.numbers.len()).map_err(Error::internal)?;
                let text =
                    |(key, position): (_, &usize)| values::to_text(self.schema.field(*position).name(), key, index);
                self.output.values.push(keys.iter().zip(&self.positions).map(text).collect::<Result<_>>()?);
                self.numbers.insert(row.as_ref().into(), number);
                number
            };
            numbers.push(number);
        }
        Ok(Arc::new(UInt32Array::from(numbers)))
    }
}

fn numbers_of(batch: &RecordBatch) -> &[u32] {
    batch.column(batch.num_columns() - 1).as_primitive::<UInt32Type>().values()
}

/// The one open file, and those that are finished.
struct Output {
    open: OpenPartition,
    /// By partition number.
    values: Vec<Vec<Option<String>>>,
    current: Option<(u32, Box<dyn Writer>)>,
    files: Vec<DataFile>,
}

impl Output {
    fn partition(&self) -> Option<u32> {
        self.current.as_ref().map(|(partition, _)| *partition)
    }

    async fn write(&mut self, partition: u32, batch: &RecordBatch) -> Result<()> {
        if self.partition() != Some(partition) {
            self.close().await?;
        }
        let (_, writer) =
            self.current.get_or_insert_with(|| (partition, (self.open)(&self.values[partition as usize])));
        writer.write(&batch.project(&(0..batch.num_columns() - 1).collect::<Vec<_>>())?).await
    }

    async fn close(&mut self) -> Result<()> {
        if let Some((partition, writer)) = self.current.take() {
            let files = writer.finish().await?.data;
            let values = &self.values[partition as usize];
            self.files.extend(files.into_iter().map(|file| DataFile { partition_values: values.clone(), ..file }));
        }
        Ok(())
    }
}

/// Where rows go next. They go there in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    OpenFile(u32),
    NewFile(u32),
    Bucket(u32),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeldRow {
    route: Route,
    batch: u32,
    /// Its position in that batch.
    row: u32,
}

/// The rows of all partitions, or at a greater depth those of one bucket.
struct Level {
    depth: u32,
    memory: usize,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    /// The partitions that have had rows written or spilled.
    begun: HashSet<u32>,
    spill: Option<Spill>,
}

impl Level {
    fn new(depth: u32, memory: usize) -> Self {
        Self { depth, memory, held: Vec::new(), held_bytes: 0, begun: HashSet::new(), spill: None }
    }

    async fn push(&mut self, batch: RecordBatch, output: &mut Output) -> Result<()> {
        // The columns of a batch that was spilled share one allocation, which each would count whole.
        let own = batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or_default());
        let bytes = if self.depth == 0 { batch.get_array_memory_size() } else { own.sum() };
        self.held_bytes += bytes + batch.num_rows() * SORT_BYTES_PER_ROW;
        let numbers = numbers_of(&batch);
        let next_partition = numbers.last().copied().filter(|last| {
            // Sorted rows are never spilled, if each partition that fills a batch takes over the open file.
            let takes_over = || self.depth == 0 && numbers.iter().all(|number| number == last);
            self.held_bytes >= self.memory
                && !self.begun.contains(last)
                && (output.partition().is_none() || takes_over())
        });
        self.held.push(batch);
        if self.held_bytes < self.memory {
            return Ok(());
        }
        self.flush(output, |partition| Some(partition) == next_partition).await
    }

    /// Sends on every held row: to its partition's file if that is open or `gets_file`, and else to a bucket.
    async fn flush(&mut self, output: &mut Output, gets_file: impl Fn(u32) -> bool) -> Result<()> {
        let held = mem::take(&mut self.held);
        let open = output.partition();
        let shift = self.depth * BUCKET_BITS;
        self.held_bytes = 0;
        let route = |partition: u32| match partition {
            _ if Some(partition) == open => Route::OpenFile(partition),
            _ if gets_file(partition) => Route::NewFile(partition),
            _ => Route::Bucket(partition.unbounded_shr(shift) % (1 << BUCKET_BITS)),
        };
        let mut rows: Vec<HeldRow> = Vec::with_capacity(held.iter().map(RecordBatch::num_rows).sum());
        for (index, batch) in (0..).zip(&held) {
            self.begun.extend(numbers_of(batch).chunk_by(|a, b| a == b).map(|run| run[0]));
            rows.extend((0..).zip(numbers_of(batch)).map(|(row, partition)| HeldRow {
                route: route(*partition),
                batch: index,
                row,
            }));
        }
        rows.sort_unstable();
        let held: Vec<&RecordBatch> = held.iter().collect();
        let runs: Vec<&[HeldRow]> = rows.chunk_by(|a, b| a.route == b.route).collect();
        for run in runs {
            let positions: Vec<_> = run.iter().map(|held| (held.batch as usize, held.row as usize)).collect();
            let batch = interleave_record_batch(&held, &positions)?;
            match (run[0].route, &mut self.spill) {
                (Route::OpenFile(partition) | Route::NewFile(partition), _) => output.write(partition, &batch).await?,
                (Route::Bucket(bucket), Some(spill)) => spill.write(bucket, &batch)?,
                (Route::Bucket(bucket), none) => none.insert(Spill::new(batch.schema_ref())?).write(bucket, &batch)?,
            }
        }
        Ok(())
    }

    /// Writes out every row, and leaves no file open.
    async fn drain(&mut self, output: &mut Output) -> Result<()> {
        let has_spilled = self.spill.is_some();
        self.flush(output, |_| !has_spilled).await?;
        output.close().await?;
        self.begun.clear();
        let Some(spill) = self.spill.take() else { return Ok(()) };
        let (buckets, mut reader) = spill.finish()?;
        for numbers in buckets {
            let mut bucket = Self::new(self.depth + 1, self.memory);
            for number in numbers {
                bucket.push(reader.read(number)?, output).await?;
            }
            Box::pin(bucket.drain(output)).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
