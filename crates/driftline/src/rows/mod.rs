//! A stream of result rows, and the files and text that it can become.

mod saving;
mod text;
mod workbook;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::{Schema as ArrowSchema, SchemaRef};
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use datafusion::prelude::DataFrame;
use driftline_core::names::name_columns;
use driftline_core::{Error, NameStyle, Result, keyword_enum};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

pub(crate) use self::saving::Saving;
use self::text::{to_array_items, to_csv, to_json_lines};
use crate::plan::from_datafusion;
use crate::{Engine, LateWarnings, Schema};

const ROWS_IN_AN_EVEN_BATCH: usize = 8192;

keyword_enum! {
    /// A way to write rows as text.
    #[non_exhaustive]
    TextFormat {
        /// Comma-separated, with a header.
        Csv = "csv",
        /// One array of objects.
        Json = "json",
        /// One object a line.
        Jsonl = "jsonl",
    }
}

/// A stream of Arrow batches that all have one schema.
pub struct Rows {
    engine: Engine,
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
    notes: Notes,
}

/// What sources have had to say of their files and their columns.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Notes {
    pub warnings: Vec<String>,
    /// Why files were passed over.
    pub refusal: Option<Error>,
    late: LateWarnings,
}

impl Notes {
    pub(crate) fn take_in(&mut self, source: &Schema, is_used: impl Fn(&str) -> bool) {
        let mut news = source.warnings_for(is_used);
        news.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(news);
        self.refusal = self.refusal.take().or_else(|| source.refusal.clone());
        self.late.include(&source.late_warnings);
    }

    /// For once the rows have been read.
    pub(crate) fn complete(&mut self) {
        self.warnings.extend(std::mem::take(&mut self.late).take());
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl Rows {
    pub(crate) fn new(engine: &Engine, schema: SchemaRef, batches: BoxStream<'static, Result<RecordBatch>>) -> Self {
        let until_cancelled =
            stream::try_unfold((batches, Arc::clone(&engine.monitor)), |(mut batches, monitor)| async move {
                Ok(monitor.unless_cancelled(batches.try_next()).await?.map(|batch| (batch, (batches, monitor))))
            });
        Self { engine: engine.clone(), schema, batches: until_cancelled.boxed(), notes: Notes::default() }
    }

    pub(crate) fn with_notes(self, notes: Notes) -> Self {
        Self { notes, ..self }
    }

    pub(crate) fn notes(&self) -> &Notes {
        &self.notes
    }

    pub(crate) async fn of_frame(engine: &Engine, frame: DataFrame) -> Result<Self> {
        let context = Arc::new(frame.task_ctx());
        let plan = frame.create_physical_plan().await.map_err(from_datafusion)?;
        let schema = plan.schema();
        let batches = match engine.stream_from_cluster(&plan) {
            Some(batches) => batches,
            None => driftline_sql::in_order(plan, &context)?.err_into().boxed(),
        };
        Ok(Self::new(engine, schema, batches))
    }

    /// With text for intervals and maps, which only Arrow's own format has.
    #[doc(hidden)]
    #[must_use]
    pub fn printable(self) -> Self {
        let schema = driftline_sql::printable_schema(&self.schema);
        if schema == self.schema {
            return self;
        }
        let plain = Arc::clone(&schema);
        let batches = self.batches.map(move |batch| Ok(driftline_sql::printable(&batch?, &plain)?)).boxed();
        Self { schema, batches, ..self }
    }

    /// In batches that do not depend on how the rows were read.
    pub(crate) fn in_even_batches(self) -> Self {
        let coalescer = BatchCoalescer::new(self.schema(), ROWS_IN_AN_EVEN_BATCH);
        let batches = stream::try_unfold((self.batches.fuse(), coalescer), |(mut batches, mut coalescer)| async move {
            while !coalescer.has_completed_batch() && !batches.is_done() {
                match batches.try_next().await? {
                    Some(batch) => coalescer.push_batch(batch)?,
                    None => coalescer.finish_buffered_batch()?,
                }
            }
            Ok::<_, Error>(coalescer.next_completed_batch().map(|batch| (batch, (batches, coalescer))))
        });
        Self { batches: batches.boxed(), ..self }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// What was set aside, assumed or left out in reading the sources.
    pub fn warnings(&self) -> &[String] {
        &self.notes.warnings
    }

    /// What is only known once the rows have been read.
    pub fn late_warnings(&self) -> LateWarnings {
        self.notes.late.clone()
    }

    /// Why files were passed over, under [`crate::OnBadFile::Skip`].
    pub fn refusal(&self) -> Option<&Error> {
        self.notes.refusal.as_ref()
    }

    /// The rows as pieces of text.
    pub fn into_text(self, format: TextFormat) -> impl Stream<Item = Result<Bytes>> + Send + Unpin {
        self.printable().into_text_as(format, &Saving::default())
    }

    /// The rows as pieces of a stream in Arrow's own format.
    pub fn into_arrow_stream(self) -> Result<impl Stream<Item = Result<Bytes>> + Send + Unpin> {
        let mut writer = StreamWriter::try_new(Vec::new(), &self.schema)?;
        Ok(self.map(Some).chain(stream::iter([None])).map(move |batch| {
            match batch {
                Some(batch) => writer.write(&batch?)?,
                None => writer.finish()?,
            }
            Ok(std::mem::take(writer.get_mut()).into())
        }))
    }

    fn into_text_as(
        self,
        format: TextFormat,
        saving: &Saving,
    ) -> impl Stream<Item = Result<Bytes>> + Send + Unpin + use<> {
        let has_header = !saving.has_no_header;
        let delimiter = saving.delimiter.unwrap_or(b',');
        // An empty batch comes first, so that a result with no rows still has its header.
        let (schema, mut rows_before) = (self.with_distinct_names(), None);
        let batches = stream::iter([Ok(RecordBatch::new_empty(self.schema()))]).chain(self);
        let pieces = batches.map(move |batch| {
            let batch = batch?;
            let piece = match format {
                TextFormat::Csv => to_csv(&batch, has_header && rows_before.is_none(), delimiter),
                TextFormat::Json => to_json_lines(&batch, &schema).map(|lines| to_array_items(&lines, rows_before)),
                TextFormat::Jsonl => to_json_lines(&batch, &schema),
            };
            rows_before = Some(rows_before.unwrap_or(0) + batch.num_rows());
            piece.map(Bytes::from)
        });
        pieces.chain(stream::iter((format == TextFormat::Json).then(|| Ok(Bytes::from_static(b"\n]\n")))))
    }

    /// A join can give two columns one name, which an object or a Parquet file cannot hold.
    fn with_distinct_names(&self) -> SchemaRef {
        let fields = self.schema.fields();
        let names =
            name_columns(&fields.iter().map(|field| field.name().as_str()).collect::<Vec<_>>(), NameStyle::Original);
        Arc::new(ArrowSchema::new(
            fields.iter().zip(names).map(|(field, name)| field.as_ref().clone().with_name(name)).collect::<Vec<_>>(),
        ))
    }
}
