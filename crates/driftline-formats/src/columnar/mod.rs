//! Parquet, Arrow IPC and frames. Each is a [`Container`] of typed batches; `columns` says what types they
//! declare, and `decode` converts the batches to the types that a plan asks for.

mod calendar;
mod chunk;
mod columns;
mod decode;
mod digest;
mod frame;
mod int96;
mod interpreted;
mod ipc;
mod ipc_sizes;
mod leaves;
mod meaning;
mod pandas;
mod parquet;
mod row_group;
mod statistics;
mod table;
#[cfg(test)]
mod tests;
mod whole_rows;

use std::fmt::{Debug, Display};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::source::{Bounds, Decoded, Offer, Profile, ReadRequest, Setting, Source, SourceColumn, Split};
use driftline_core::{Column, Error, ReadOptions, Result, Warning, WarningCode};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::OnceCell;

pub use self::frame::{Frame, FrameWriter, bytes_in};
use self::interpreted::{Interpreted, Meanings};
pub use self::table::{TableFile, TableRows};
use crate::{Blob, Context};

/// The most rows in a batch.
const BATCH_ROWS: usize = 8192;
/// Batches of wide rows have fewer rows, to stay near this size once decoded.
const BATCH_BYTES: u64 = 16 << 20;

type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A file of typed columns.
trait Container: Debug + Send + Sync {
    fn schema(&self) -> &SchemaRef;

    /// None is empty, and their `first_line` is not set.
    fn splits(&self) -> Vec<Split>;

    /// `columns` is ascending and not empty.
    fn batches(&self, split: &Split, columns: &[usize]) -> Result<Batches>;

    /// A column's bounds in its own Arrow type.
    fn bounds(&self, _column: usize) -> Option<Bounds> {
        None
    }

    fn nulls(&self, _column: usize) -> Option<u64> {
        None
    }

    /// Whether a column is stored more finely than its Arrow type says.
    fn hides_digits(&self, _column: usize) -> bool {
        false
    }
}

#[derive(Debug)]
struct ColumnarSource {
    name: String,
    container: Arc<dyn Container>,
    setting: Setting,
    declared: Vec<Column>,
    /// The columns once their values have had their say.
    settled: OnceCell<Vec<Column>>,
    context: Context,
}

pub(crate) async fn open_parquet(
    name: &str,
    blob: Arc<dyn Blob>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    let file = parquet::ParquetFile::open(blob).await;
    let file = file.and_then(|(file, meanings)| Ok(Arc::new(Interpreted::new(file, meanings)?) as _));
    ColumnarSource::over(file, "parquet", name, options, context)
}

pub(crate) async fn open_ipc(
    name: &str,
    blob: Arc<dyn Blob>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    let file = ipc::IpcFile::open(blob, context.tuning.chunk_bytes).await;
    let file = file.and_then(|file| Ok(Arc::new(Interpreted::new(file, Meanings::new())?) as _));
    ColumnarSource::over(file, "arrow", name, options, context)
}

impl ColumnarSource {
    fn over(
        container: Result<Arc<dyn Container>>,
        format: &str,
        name: &str,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Arc<dyn Source>> {
        let container = container.map_err(|error| error.in_file(name))?;
        Ok(Arc::new(Self {
            name: name.into(),
            declared: columns::declared(container.schema()).map_err(|error| error.in_file(name))?,
            container,
            setting: Setting::new("read_as", format, options.read_as.is_some()),
            settled: OnceCell::new(),
            context: context.clone(),
        }))
    }

    fn outline(&self, columns: &[Column]) -> Profile {
        let offer = |column: &Column| SourceColumn {
            header: column.name.clone(),
            offer: Offer::Declared(Box::new(column.clone())),
        };
        let settings = vec![self.setting.clone()];
        Profile { columns: columns.iter().map(offer).collect(), settings, ..Profile::default() }
    }
}

#[async_trait]
impl Source for ColumnarSource {
    fn name(&self) -> &str {
        &self.name
    }

    fn discover(&self) -> Option<Profile> {
        Some(self.outline(&self.declared))
    }

    async fn profile(&self) -> Result<Profile> {
        let settle = || columns::settle(&self.container, &self.declared, &self.context);
        let settled = self.settled.get_or_try_init(settle).await.map_err(|error| error.in_file(&self.name))?;
        let mut profile = self.outline(settled);
        let mut first_line = 1_u64;
        for split in self.container.splits() {
            profile.splits.push(Split { first_line, ..split });
            self.context.count_profiled(split.bytes);
            first_line = first_line.saturating_add(split.rows);
        }
        for (position, (declared, settled)) in self.declared.iter().zip(settled).enumerate() {
            if declared.ty == settled.ty {
                continue;
            }
            let Column { name, ty, .. } = declared;
            let why = format!("some of its values are finer or further off than {ty} holds");
            let text = format!("column `{name}` is read as {}: {why}", settled.ty);
            profile.column_warnings.push((position, Warning::new(WarningCode::ReadAsText, text)));
        }
        Ok(profile)
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        let name = self.name.clone();
        let decoded = decode::decode(&name, &self.container, *split, request, self.context.forgiving);
        Ok(decoded.map_err(|error| error.in_file(&name))?.map_err(move |error| error.in_file(&name)).boxed())
    }

    fn bounds(&self, column: usize) -> Option<Bounds> {
        columns::bounds(self.container.as_ref(), column, &self.settled.get()?.get(column)?.ty)
    }

    fn nulls(&self, column: usize) -> Option<u64> {
        self.container.nulls(column)
    }
}

fn rows_per_batch(row_bytes: u64) -> usize {
    ((BATCH_BYTES / row_bytes.max(1)) as usize).clamp(1, BATCH_ROWS)
}

/// Batches of no columns.
fn only_counts(rows: u64) -> Batches {
    let batches = (0..rows).step_by(BATCH_ROWS).map(move |start| {
        let options = RecordBatchOptions::new().with_row_count(Some((rows - start).min(BATCH_ROWS as u64) as usize));
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?)
    });
    stream::iter(batches).boxed()
}

fn damaged(cause: impl Display) -> Error {
    crate::blocking::damaged("the file", cause)
}

/// A library's error, as damage.
fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    damaged(&error).with_source(error)
}

/// Runs a step of Arrow's decoders, which panic on some damaged input.
fn guarded<T, E: std::error::Error + Send + Sync + 'static>(step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(step)).map_err(|_| damaged("its structure does not hold together"))?;
    outcome.map_err(unreadable)
}

/// Reads a range that the file itself names.
async fn fetch(blob: &dyn Blob, range: Range<u64>) -> Result<Bytes> {
    if range.start > range.end || range.end > blob.size() {
        return Err(damaged("it points past its own end"));
    }
    blob.read(range).await
}
