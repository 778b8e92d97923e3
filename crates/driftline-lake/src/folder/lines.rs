//! The writers of delimited files. Rows become lines before they are divided among partitions, while
//! a refusal can still say where each came from.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringBuilder};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::target::{DataFile, Sink, Writer, Written};
use driftline_core::{Error, ErrorCode, KeptReject, Opt, Result, audit};
use driftline_values::excerpt;

use super::layout::Layout;
use super::text::{TextFormat, other_formats};
use crate::write::partitions::Partitioner;
use crate::write::{FileSink, Upload};

/// The first line of each file, or nothing.
pub(super) fn header(layout: &Layout, format: TextFormat) -> Result<String> {
    let mut line = String::new();
    if let TextFormat::Csv { header: true, delimiter } = format {
        for name in layout.kept().into_iter().map(|position| &layout.incoming[position].name) {
            format.push(Some(name), &mut line).map_err(|what| {
                Error::new(
                    ErrorCode::ValueDoesNotFit,
                    format!("the name of the column `{}` holds {what}", name.escape_debug()),
                )
                .with_column(name)
                .with_hint(format!("give {}, or {}", Opt::Names.with("normalized"), Opt::NoHeader))
            })?;
            line.push(delimiter);
        }
        line.pop();
        line.push('\n');
    }
    Ok(line)
}

#[derive(Clone, Debug)]
pub(super) struct LineSink {
    /// Takes the rejects, and says where files go and how large they get.
    files: FileSink,
    layout: Arc<Layout>,
    format: TextFormat,
    header: Bytes,
    /// Each row's line, and then its partition values.
    schema: SchemaRef,
}

impl LineSink {
    pub(super) fn new(files: FileSink, layout: Layout, format: TextFormat) -> Result<Self> {
        let partitions = layout.partitions.iter().map(|position| layout.incoming[*position].to_field());
        let fields: Vec<_> = [Field::new("", DataType::Utf8, false)].into_iter().chain(partitions).collect();
        let header = header(&layout, format)?.into();
        Ok(Self { files, layout: Arc::new(layout), format, header, schema: Arc::new(Schema::new(fields)) })
    }

    fn lines(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for position in self.layout.kept() {
            let column = &self.layout.incoming[position];
            let mut misfits = Vec::new();
            columns.push((&column.name, self.format.spell(batch.column(position), &column.ty, &mut misfits)?));
            if let Some(misfit) = misfits.first() {
                let refusal =
                    Error::new(ErrorCode::ValueDoesNotFit, format!("column `{}`: {}", column.name, misfit.reason));
                return Err(self.located(
                    refusal.with_column(&column.name).with_hint(format!("give {}", Opt::Format.with("parquet"))),
                    batch,
                    misfit.row,
                ));
            }
        }
        let columns: Vec<_> = columns.iter().map(|(name, texts)| (name, texts.as_string::<i32>())).collect();
        let mut lines = StringBuilder::new();
        let mut line = String::new();
        let delimiter = self.format.delimiter();
        for row in 0..batch.num_rows() {
            line.clear();
            for (name, texts) in &columns {
                self.format.push(texts.is_valid(row).then(|| texts.value(row)), &mut line).map_err(|what| {
                    let value = excerpt(texts.value(row).as_bytes(), 40);
                    let cause = format!("column `{name}` holds {what}, which Hive cannot read from CSV: `{value}`");
                    self.located(
                        Error::new(ErrorCode::ValueDoesNotFit, cause).with_column(name).with_hint(other_formats()),
                        batch,
                        row,
                    )
                })?;
                line.push(delimiter);
            }
            line.pop();
            // CSV readers pass over a blank line.
            line.push_str(if line.is_empty() && self.format != TextFormat::Hive { "\"\"\n" } else { "\n" });
            if line == self.header {
                let refusal = Error::new(
                    ErrorCode::ValueDoesNotFit,
                    "a row repeats the header, and readers could not tell the two apart",
                );
                let hint = format!("give {}, or {}", Opt::NoHeader, Opt::Format.with("parquet"));
                return Err(self.located(refusal.with_hint(hint), batch, row));
            }
            lines.append_value(&line);
        }
        let partitions = self.layout.partitions.iter().map(|position| batch.column(*position).clone());
        let arrays = [Arc::new(lines.finish()) as ArrayRef].into_iter().chain(partitions);
        Ok(RecordBatch::try_from_iter(arrays.map(|array| ("", array)))?)
    }

    /// Names the row's file and line, if the audit columns tell them.
    fn located(&self, refusal: Error, batch: &RecordBatch, row: usize) -> Error {
        let audited = |name: &str| {
            let position = self.layout.incoming.iter().position(|column| column.name == name)?;
            array_value_to_string(batch.column(position), row).ok()
        };
        match (audited(audit::SOURCE_FILE), audited(audit::SOURCE_ROW).and_then(|line| line.parse().ok())) {
            (Some(file), Some(line)) => refusal.in_file(file).at_line(line),
            _ => refusal.in_file(&self.files.staging.target),
        }
    }

    fn file_writer(&self) -> Box<dyn Writer> {
        Box::new(LineFiles { sink: self.clone(), open: None, files: Vec::new() })
    }
}

impl Sink for LineSink {
    fn writer(&self) -> Box<dyn Writer> {
        let sink = self.clone();
        let positions = (1..self.schema.fields().len()).collect::<Vec<_>>();
        let rows = if positions.is_empty() {
            Rows::Whole(self.file_writer())
        } else {
            let memory = self.files.options.memory_per_writer / 2;
            Rows::Divided(Box::new(Partitioner::new(
                self.schema.clone(),
                positions,
                memory,
                Box::new(move |_| sink.file_writer()),
            )))
        };
        Box::new(LineWriter { sink: self.clone(), rows, rejects: self.files.writer() })
    }
}

enum Rows {
    Whole(Box<dyn Writer>),
    Divided(Box<Partitioner>),
}

struct LineWriter {
    sink: LineSink,
    rows: Rows,
    rejects: Box<dyn Writer>,
}

#[async_trait]
impl Writer for LineWriter {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let lines = self.sink.lines(batch)?;
        let written = match &mut self.rows {
            Rows::Whole(files) => files.write(&lines).await,
            Rows::Divided(partitioner) => partitioner.write(&lines).await,
        };
        written.map_err(|error| error.in_file(&self.sink.files.staging.target))
    }

    async fn reject(&mut self, rejects: &[KeptReject]) -> Result<()> {
        self.rejects.reject(rejects).await
    }

    async fn finish(self: Box<Self>) -> Result<Written> {
        let data = match self.rows {
            Rows::Whole(files) => files.finish().await?.data,
            Rows::Divided(partitioner) => partitioner.finish().await?,
        };
        Ok(Written { data, ..self.rejects.finish().await? })
    }
}

/// Writes batches of whole lines.
struct LineFiles {
    sink: LineSink,
    /// With its count of rows.
    open: Option<(Upload, u64)>,
    files: Vec<DataFile>,
}

impl LineFiles {
    async fn begin_file(&self) -> Result<Upload> {
        let mut upload = self.sink.files.staging.begin(self.sink.files.data_names.fresh(), None).await?;
        upload.append(vec![self.sink.header.clone()]).await?;
        Ok(upload)
    }

    async fn end_file(&mut self) -> Result<()> {
        if let Some((upload, rows)) = self.open.take() {
            let (name, bytes) = upload.finish().await?;
            self.files.push(DataFile { name, bytes, rows, statistics: None, partition_values: Vec::new() });
        }
        Ok(())
    }
}

#[async_trait]
impl Writer for LineFiles {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let lines = batch.column(0).as_string::<i32>();
        let ends = lines.value_offsets();
        let rows = lines.len();
        if rows == 0 {
            return Ok(());
        }
        let bytes = Bytes::copy_from_slice(&lines.value_data()[ends[0] as usize..ends[rows] as usize]);
        let (mut upload, rows_before) = match self.open.take() {
            Some(open) => open,
            None => (self.begin_file().await?, 0),
        };
        upload.append(vec![bytes]).await?;
        let is_full = upload.length() >= self.sink.files.limits.bytes;
        self.open = Some((upload, rows_before + rows as u64));
        if is_full { self.end_file().await } else { Ok(()) }
    }

    async fn reject(&mut self, _: &[KeptReject]) -> Result<()> {
        Err(Error::internal("a file of rows takes no rejects"))
    }

    async fn finish(mut self: Box<Self>) -> Result<Written> {
        self.end_file().await?;
        Ok(Written { data: self.files, rejects: Vec::new() })
    }
}
