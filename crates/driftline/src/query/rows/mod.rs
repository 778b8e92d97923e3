//! A stream of result rows, and the files and text that it can become.

mod notes;
mod saving;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema as ArrowSchema, SchemaRef};
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use driftline_core::names::name_columns;
use driftline_core::{Error, NameStyle, Result, WarningCode, keyword_enum};
use driftline_formats::write::{to_array_items, to_csv, to_json_lines};
use driftline_sql::ReadAhead;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

pub use self::notes::SourceNotes;
pub(crate) use self::saving::SaveOptions;
use crate::input::database::LateWarnings;
use crate::request::Runtime;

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
    runtime: Runtime,
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
    notes: SourceNotes,
    /// Those of `notes`, spelled.
    warnings: Vec<String>,
    #[doc(hidden)]
    pub read_ahead: ReadAhead,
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
    pub(crate) fn new(runtime: &Runtime, schema: SchemaRef, batches: BoxStream<'static, Result<RecordBatch>>) -> Self {
        let until_cancelled = stream::try_unfold((batches, runtime.clone()), |(mut batches, runtime)| async move {
            Ok(runtime.unless_cancelled(batches.try_next()).await?.map(|batch| (batch, (batches, runtime))))
        });
        let notes = SourceNotes::new(runtime);
        Self {
            runtime: runtime.clone(),
            schema,
            batches: until_cancelled.boxed(),
            notes,
            warnings: Vec::new(),
            read_ahead: ReadAhead::default(),
        }
    }

    pub(super) fn with_notes(self, notes: SourceNotes) -> Self {
        Self { warnings: notes.warnings(), notes, ..self }
    }

    #[doc(hidden)]
    pub fn notes(&self) -> &SourceNotes {
        &self.notes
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

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// What was set aside, assumed or left out in reading the sources.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The code of each of [`Self::warnings`].
    pub fn warning_codes(&self) -> Vec<WarningCode> {
        self.notes.warning_codes()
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
        self.printable().into_text_as(format, &SaveOptions::default())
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
        saving: &SaveOptions,
    ) -> impl Stream<Item = Result<Bytes>> + Send + Unpin + use<> {
        let has_header = !saving.has_no_header;
        let delimiter = saving.delimiter.unwrap_or(b',');
        // An empty batch comes first, so that a result with no rows still has its header.
        let schema = self.with_distinct_names();
        let mut rows_before = None;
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
    #[doc(hidden)]
    pub fn with_distinct_names(&self) -> SchemaRef {
        let fields = self.schema.fields();
        let names =
            name_columns(&fields.iter().map(|field| field.name().as_str()).collect::<Vec<_>>(), NameStyle::Original);
        Arc::new(ArrowSchema::new(
            fields.iter().zip(names).map(|(field, name)| field.as_ref().clone().with_name(name)).collect::<Vec<_>>(),
        ))
    }
}
