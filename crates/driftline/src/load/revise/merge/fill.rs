//! Makes one row of a winner and the earlier rows that give the columns it lacks.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, SortField};
use driftline_core::{Column, Result, arrow_schema, audit};
use futures::{StreamExt, stream};

use crate::load::keys::{Bits, Entry, Sorted};
use crate::load::stored::Batches;
use crate::plan::RowHash;

const BATCH_BYTES: usize = 1 << 20;

/// The filled rows, from entries whose values are whole rows of `columns`. Each key's winner is its last.
pub(super) fn filled_rows(mut entries: Sorted, columns: &[Column], shapes: Vec<Bits>) -> Result<Batches> {
    let converter = RowConverter::new(columns.iter().map(|column| SortField::new(column.ty.to_arrow())).collect())?;
    let mut record = Vec::new();
    let has_record = entries.next(&mut record)?;
    let mut filler = Filler { entries, record, has_record, converter, schema: arrow_schema(columns), shapes };
    let batches = stream::iter(std::iter::from_fn(move || filler.has_record.then(|| filler.batch())));
    // Nothing here waits, so this is where a cancelled load stops.
    Ok(batches.then(async |batch| (tokio::task::yield_now().await, batch).1).boxed())
}

struct Filler {
    entries: Sorted,
    /// The next entry.
    record: Vec<u8>,
    has_record: bool,
    converter: RowConverter,
    schema: SchemaRef,
    shapes: Vec<Bits>,
}

impl Filler {
    fn batch(&mut self) -> Result<RecordBatch> {
        let parser = self.converter.parser();
        let mut rows = self.converter.empty_rows(0, 0);
        let mut key = Vec::new();
        let mut keys = Vec::<Range<usize>>::new();
        let mut shapes = Vec::new();
        let mut bytes = 0;
        while self.has_record {
            let entry = Entry::parse(&self.record);
            match keys.last_mut() {
                Some(of_key) if entry.key == key => of_key.end += 1,
                _ if bytes > BATCH_BYTES => break,
                _ => {
                    entry.key.clone_into(&mut key);
                    keys.push(shapes.len()..shapes.len() + 1);
                }
            }
            rows.push(parser.parse(entry.value));
            shapes.push(&self.shapes[entry.shape]);
            bytes += entry.value.len();
            self.has_record = self.entries.next(&mut self.record)?;
        }
        let fill = |(values, column): (ArrayRef, u64)| {
            let giver = |of_key: &Range<usize>| {
                // The winner holds the contract's default, or else null, in a column that it lacks.
                let last = of_key.clone().rfind(|row| shapes[*row].contains(column));
                last.filter(|row| values.is_valid(*row)).unwrap_or(of_key.end - 1) as u32
            };
            take(&values, &UInt32Array::from_iter_values(keys.iter().map(giver)), None)
        };
        let mut arrays =
            self.converter.convert_rows(&rows)?.into_iter().zip(0..).map(fill).collect::<Result<Vec<_>, _>>()?;
        if let Ok(hash) = self.schema.index_of(audit::ROW_HASH) {
            let named = self.schema.fields().iter().map(|field| field.name().as_str()).zip(&arrays);
            arrays[hash] = RowHash::of_columns(keys.len(), named.filter(|(name, _)| !audit::is_audit(name)))?;
        }
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), arrays)?)
    }
}
