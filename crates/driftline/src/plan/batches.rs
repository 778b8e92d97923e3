//! From the few columns that a source has to batches of all of a scan's, at a cost in line with the source.
//!
//! Each column of a batch has a fixed cost and a cost for each row, even if it is null. So small pieces are gathered,
//! long ones are cut, and the columns that a batch lacks share their nulls.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, DictionaryArray, Int32Array, Int64Array, RecordBatch, RecordBatchOptions, StringArray,
    new_null_array,
};
use arrow::compute::concat;
use arrow::datatypes::{DataType, SchemaRef};
use driftline_core::{Error, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use crate::inspect::JudgedSource;

/// The most values in a batch, nulls and nested fields included.
const MOST_CELLS: usize = 4 << 20;
/// A piece of fewer rows waits for the next, until there are so many rows or bytes.
const SMALL_ROWS: usize = 128;
const GATHERED_ROWS: usize = 2048;
const GATHERED_BYTES: usize = 4 << 20;

/// What a column of the scan holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output {
    /// The table's column at this position.
    Column(usize),
    /// `_source_file` as text, or as a dictionary, which costs next to nothing for each row.
    SourceFile {
        dictionary: bool,
    },
    SourceRow,
    /// Null, except in a reject. Without this column, rejects are left out.
    Reject,
}

/// Rows, or else rejects, of one source.
pub(super) struct Piece {
    pub source: Arc<JudgedSource>,
    pub lines: Int64Array,
    /// By their position among the table's.
    pub columns: Vec<(usize, ArrayRef)>,
    /// What [`Output::Reject`] holds, if these are rejects.
    pub marks: Option<ArrayRef>,
}

impl Piece {
    fn rows(&self) -> usize {
        self.lines.len()
    }

    fn bytes(&self) -> usize {
        self.columns.iter().map(|(_, array)| array.get_array_memory_size()).sum()
    }

    fn slice(&self, start: usize, most: usize) -> Self {
        let rows = most.min(self.rows() - start);
        Self {
            source: Arc::clone(&self.source),
            lines: self.lines.slice(start, rows),
            columns: self.columns.iter().map(|(place, array)| (*place, array.slice(start, rows))).collect(),
            marks: self.marks.as_ref().map(|marks| marks.slice(start, rows)),
        }
    }
}

/// The shape of a scan's batches.
#[derive(Debug)]
pub(super) struct Layout {
    pub outputs: Vec<Output>,
    pub schema: SchemaRef,
    /// For each output, the first that has the same type.
    first_alike: Vec<usize>,
    most_rows: usize,
}

impl Layout {
    pub(super) fn new(outputs: Vec<Output>, schema: SchemaRef) -> Self {
        let mut firsts: HashMap<&DataType, usize> = HashMap::new();
        let fields = schema.fields().iter().enumerate();
        let first_alike = fields.map(|(index, field)| *firsts.entry(field.data_type()).or_insert(index)).collect();
        let most_rows = (MOST_CELLS / schema.flattened_fields().len().max(1)).max(1);
        Self { outputs, schema, first_alike, most_rows }
    }

    /// Rows keep their order, and so do rejects. A batch of rejects is of one source.
    pub(super) fn batches(
        self: Arc<Self>,
        pieces: BoxStream<'static, Result<Piece>>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let most_rows = self.most_rows;
        let cut = move |piece: Piece| {
            if piece.rows() <= most_rows {
                return stream::iter([Ok::<_, Error>(piece)]).left_stream();
            }
            let starts = (0..piece.rows()).step_by(most_rows);
            stream::iter(starts.map(move |start| Ok(piece.slice(start, most_rows)))).right_stream()
        };
        let mut waiting = Waiting { most_rows: most_rows.min(GATHERED_ROWS), pieces: Vec::new(), rows: 0, bytes: 0 };
        let then_end = pieces.map_ok(cut).try_flatten().map_ok(Some).chain(stream::iter([Ok(None)]));
        let groups = then_end.map_ok(move |piece| stream::iter(waiting.offer(piece)).map(Ok::<_, Error>)).try_flatten();
        groups.map(move |pieces: Result<Vec<Piece>>| self.batch(&pieces?)).boxed()
    }

    fn batch(&self, pieces: &[Piece]) -> Result<RecordBatch> {
        let mut rows = 0;
        let mut parts: HashMap<usize, Vec<(usize, &ArrayRef)>> = HashMap::new();
        for piece in pieces {
            piece.columns.iter().for_each(|(place, array)| parts.entry(*place).or_default().push((rows, array)));
            rows += piece.rows();
        }
        let mut shared_nulls: HashMap<usize, ArrayRef> = HashMap::new();
        let mut columns = Vec::with_capacity(self.outputs.len());
        for (output, alike) in self.outputs.iter().zip(&self.first_alike) {
            let mut nulls = || {
                let make = || new_null_array(self.schema.field(*alike).data_type(), rows);
                Arc::clone(shared_nulls.entry(*alike).or_insert_with(make))
            };
            columns.push(match *output {
                Output::Column(place) => match parts.get(&place).map(Vec::as_slice) {
                    None => nulls(),
                    Some([(_, whole)]) if whole.len() == rows => Arc::clone(whole),
                    Some(parts) => among_nulls(parts, &nulls())?,
                },
                Output::SourceFile { dictionary } => source_files(pieces, rows, dictionary)?,
                Output::SourceRow => concat(&pieces.iter().map(|piece| &piece.lines as _).collect::<Vec<_>>())?,
                Output::Reject => pieces.first().and_then(|piece| piece.marks.clone()).unwrap_or_else(nulls),
            });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?)
    }
}

/// Small pieces that are to be one batch.
struct Waiting {
    most_rows: usize,
    pieces: Vec<Piece>,
    rows: usize,
    bytes: usize,
}

impl Waiting {
    /// Takes the next piece, or the end. Gives the pieces of each batch that is ready.
    fn offer(&mut self, piece: Option<Piece>) -> Vec<Vec<Piece>> {
        match piece {
            None => Vec::from_iter(self.take()),
            Some(rejects) if rejects.marks.is_some() => vec![vec![rejects]],
            Some(large) if large.rows() >= SMALL_ROWS => self.take().into_iter().chain([vec![large]]).collect(),
            Some(small) => {
                let bytes = small.bytes();
                let is_full = self.rows + small.rows() > self.most_rows || self.bytes + bytes > GATHERED_BYTES;
                let ready = if is_full { self.take() } else { None };
                self.rows += small.rows();
                self.bytes += bytes;
                self.pieces.push(small);
                Vec::from_iter(ready)
            }
        }
    }

    fn take(&mut self) -> Option<Vec<Piece>> {
        self.rows = 0;
        self.bytes = 0;
        Some(std::mem::take(&mut self.pieces)).filter(|pieces| !pieces.is_empty())
    }
}

/// `nulls`, with each part in place from its row on.
fn among_nulls(parts: &[(usize, &ArrayRef)], nulls: &ArrayRef) -> Result<ArrayRef> {
    let mut runs = Vec::new();
    let mut done = 0;
    for (start, part) in parts {
        runs.extend((*start > done).then(|| nulls.slice(done, start - done)));
        runs.push(Arc::clone(part));
        done = start + part.len();
    }
    runs.push(nulls.slice(done, nulls.len() - done));
    Ok(concat(&runs.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

fn source_files(pieces: &[Piece], rows: usize, as_dictionary: bool) -> Result<ArrayRef> {
    if as_dictionary {
        let mut keys = Vec::with_capacity(rows);
        (0..).zip(pieces).for_each(|(key, piece)| keys.resize(keys.len() + piece.rows(), key));
        let names = StringArray::from_iter_values(pieces.iter().map(|piece| piece.source.name()));
        return Ok(Arc::new(DictionaryArray::try_new(Int32Array::from(keys), Arc::new(names))?));
    }
    let runs: Vec<_> =
        pieces.iter().map(|piece| StringArray::new_repeated(piece.source.name(), piece.rows())).collect();
    Ok(concat(&runs.iter().map(|run| run as _).collect::<Vec<_>>())?)
}
