//! The first rows of a result, for a caller that shows them itself.

use driftline::Result;
use driftline::arrow::array::{Array, RecordBatch};
use serde::Serialize;

use super::table::{Align, alignment, cells, type_name};
use super::{Excerpt, printable};

#[derive(Debug, Serialize)]
pub struct Preview {
    /// A table in plain text, without a count of its rows.
    text: String,
    columns: Vec<Heading>,
    rows: Vec<Vec<Option<String>>>,
}

#[derive(Debug, Serialize)]
struct Heading {
    name: String,
    #[serde(rename = "type")]
    ty: String,
    is_number: bool,
}

pub fn preview(batch: &RecordBatch, width: usize) -> Result<Preview> {
    let mut excerpt = Excerpt::new(batch.schema(), batch.num_rows());
    excerpt.push(batch);
    let columns = batch.schema_ref().fields().iter().map(|field| Heading {
        name: printable(field.name()).into(),
        ty: printable(&type_name(field)).into(),
        is_number: alignment(field) == Align::Right,
    });
    let rows = cells(batch)?.into_iter().enumerate().map(|(row, cells)| {
        let shown = |(cell, column): (&String, &dyn Array)| column.is_valid(row).then(|| printable(cell).into_owned());
        cells.iter().zip(batch.columns().iter().map(AsRef::as_ref)).map(shown).collect()
    });
    let text = excerpt.text(width, false)?;
    let text = text.trim_end().rsplit_once('\n').map_or("", |(table, _footer)| table).into();
    Ok(Preview { text, columns: columns.collect(), rows: rows.collect() })
}
