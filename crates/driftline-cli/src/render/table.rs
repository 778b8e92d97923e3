//! A table whose rows are all at hand, and the text of a result's values.

pub(crate) use comfy_table::CellAlignment as Align;
use comfy_table::{TableComponent, presets};
use driftline::arrow::array::RecordBatch;
use driftline::arrow::datatypes::Field;
use driftline::arrow::util::display::{ArrayFormatter, FormatOptions};
use driftline::{Column, Result};

use super::printable;

pub(super) const GAP: &str = "  ";
/// A border is one character, so this stands for the gap until the lines are made. No printable cell holds it.
const BORDER: char = '\t';

#[derive(Debug)]
pub(crate) struct Table(comfy_table::Table);

impl Table {
    pub(crate) fn new(columns: impl IntoIterator<Item = (impl AsRef<str>, Align)>) -> Self {
        let (headings, alignments): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).set_header(headings.iter().map(|heading| printable(heading.as_ref())));
        table.set_style(TableComponent::HeaderLines, '─');
        table.set_style(TableComponent::VerticalLines, BORDER);
        table.set_style(TableComponent::MiddleHeaderIntersections, BORDER);
        for (column, alignment) in table.column_iter_mut().zip(alignments) {
            column.set_padding((0, 0)).set_cell_alignment(alignment);
        }
        Self(table)
    }

    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.0.add_row(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()));
    }

    /// The headings, a rule, and a line for each row.
    pub(crate) fn lines(&self) -> impl Iterator<Item = String> {
        self.0.lines().map(|line| line.trim_end().replace(BORDER, GAP))
    }
}

pub(super) fn alignment(field: &Field) -> Align {
    if field.data_type().is_numeric() { Align::Right } else { Align::Left }
}

pub(super) fn type_name(field: &Field) -> String {
    Column::from_field(field).ty.to_string()
}

/// Each row's values. A null is blank.
pub(super) fn cells(batch: &RecordBatch) -> Result<Vec<Vec<String>>> {
    let options =
        FormatOptions::new().with_timestamp_format(Some("%F %T%.f")).with_timestamp_tz_format(Some("%F %T%.f%:z"));
    let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    Ok((0..batch.num_rows()).map(|row| columns.iter().map(|column| column.value(row).to_string()).collect()).collect())
}
