//! Finds the sheets, rows and cells in an ods workbook's `content.xml`.

use std::io::BufRead;

use driftline_core::Result;

use super::styles::Styles;
use super::{Ods, RowRun, Runs};
use crate::workbook::area::Area;
use crate::workbook::book::Tab;
use crate::workbook::broken;
use crate::workbook::lines::past_limit;
use crate::workbook::number_format::NumberFormat;
use crate::workbook::row::Row;
use crate::workbook::value::{Epoch, Value};
use crate::workbook::xml::{Node, Tag, Xml};

/// As many as a spreadsheet has.
const SHEET_COLUMNS: u32 = 1 << 14;
/// The most spaces that one tag stands for.
const MAX_SPACES: u32 = 255;

#[derive(Default)]
struct Reader {
    book: Ods,
    styles: Styles,
    /// The open sheet.
    sheet: Option<Runs>,
    /// Where each run of the open sheet's columns ends, and the style of its cells.
    column_styles: Vec<(u32, Option<String>)>,
    row: Row,
    row_style: Option<String>,
    widths: Vec<u32>,
    height: u32,
    column: u32,
    cell: Option<OpenCell>,
    /// How deep it is in a comment or a drawing, whose text is not a cell's.
    aside_depth: usize,
}

#[derive(Default)]
struct OpenCell {
    kind: String,
    /// Its value, where an attribute gives one.
    stored: Option<String>,
    format: NumberFormat,
    is_formula: bool,
    width: u32,
    /// Its paragraphs so far.
    text: Option<String>,
    is_in_paragraph: bool,
}

pub(super) fn read(mut xml: Xml<impl BufRead>, styles: Styles) -> Result<Ods> {
    let mut reader = Reader { styles, ..Reader::default() };
    while let Some(node) = xml.next_node()? {
        reader.take(&node)?;
    }
    if reader.sheet.is_some() { Err(broken("a sheet has no end")) } else { Ok(reader.book) }
}

impl Reader {
    fn take(&mut self, node: &Node) -> Result<()> {
        match node {
            Node::Open(_) if self.aside_depth > 0 => self.aside_depth += 1,
            Node::Close(_) if self.aside_depth > 0 => self.aside_depth -= 1,
            _ if self.aside_depth > 0 => {}
            Node::Close(tag) if matches!(tag.name(), "table-cell" | "covered-table-cell") => self.close_cell()?,
            _ if self.cell.is_some() => self.take_in_cell(node),
            Node::Open(tag) if tag.name() == "table" && self.sheet.is_none() => self.open_sheet(tag),
            Node::Open(tag) if tag.name() == "dde-links" => self.aside_depth = 1,
            _ if self.sheet.is_none() => self.styles.take(node),
            Node::Open(tag) => match tag.name() {
                "table-column" => self.add_columns(tag),
                "table-row" => self.open_row(tag),
                "table-cell" | "covered-table-cell" => self.open_cell(tag),
                "shapes" => self.aside_depth = 1,
                _ => {}
            },
            Node::Close(tag) if tag.name() == "table-row" => self.close_row(),
            Node::Close(tag) if tag.name() == "table" => self.book.sheets.extend(self.sheet.take()),
            _ => {}
        }
        Ok(())
    }

    fn open_sheet(&mut self, tag: &Tag) {
        let is_hidden = tag.get("style-name").is_some_and(|style| self.styles.hides_sheet(&style));
        self.book.tabs.push(Tab { name: tag.string("name").unwrap_or_default(), is_hidden });
        self.sheet = Some(Runs::default());
        self.column_styles.clear();
        self.row.reset(0);
    }

    fn add_columns(&mut self, tag: &Tag) {
        let start = self.column_styles.last().map_or(0, |(end, _)| *end);
        let end = start.saturating_add(count(tag, "number-columns-repeated"));
        self.column_styles.push((end, tag.string("default-cell-style-name")));
    }

    fn open_row(&mut self, tag: &Tag) {
        self.height = count(tag, "number-rows-repeated");
        self.row_style = tag.string("default-cell-style-name");
    }

    fn close_row(&mut self) {
        let next = self.row.index.saturating_add(self.height);
        let run = RowRun {
            first: std::mem::take(&mut self.row),
            widths: std::mem::take(&mut self.widths),
            height: self.height,
        };
        if let Some(sheet) = self.sheet.as_mut().filter(|_| !run.widths.is_empty()) {
            sheet.rows.push(run);
        }
        self.row.reset(next);
        self.column = 0;
    }

    fn open_cell(&mut self, tag: &Tag) {
        let mut cell = OpenCell { width: 1, ..OpenCell::default() };
        let mut height = 1;
        let mut has_style = false;
        let mut currency = None;
        for (name, value) in tag.raw_attributes() {
            match name {
                // LibreOffice gives an error a second type, under a prefix of its own.
                "value-type" if cell.kind != "error" => cell.kind = value.into_owned(),
                "value" | "date-value" | "time-value" | "boolean-value" | "string-value" => {
                    cell.stored = cell.stored.take().or_else(|| tag.string(name));
                }
                "formula" => cell.is_formula = true,
                "currency" if !value.is_empty() => currency = Some(NumberFormat::money(&value)),
                "style-name" => {
                    has_style = true;
                    cell.format = self.styles.format(&value);
                }
                "number-columns-repeated" => cell.width = count(tag, name),
                "number-rows-spanned" => height = count(tag, name),
                _ => {}
            }
        }
        if !has_style && cell.stored.is_some() {
            cell.format = self.default_format();
        }
        cell.format = currency.unwrap_or(cell.format);
        let span = count(tag, "number-columns-spanned");
        if let Some(sheet) = self.sheet.as_mut().filter(|_| height > 1 || span > 1) {
            let last = (self.row.index.saturating_add(height - 1), self.column.saturating_add(span - 1));
            sheet.merged.push(Area { first: (self.row.index, self.column), last });
        }
        self.cell = Some(cell);
    }

    fn default_format(&self) -> NumberFormat {
        let run = self.column_styles.partition_point(|(end, _)| *end <= self.column);
        let style = self.row_style.as_ref().or_else(|| self.column_styles.get(run)?.1.as_ref());
        style.map(|style| self.styles.format(style)).unwrap_or_default()
    }

    fn take_in_cell(&mut self, node: &Node) {
        let Some(cell) = &mut self.cell else { return };
        match (node, cell.text.as_mut().filter(|_| cell.is_in_paragraph)) {
            (Node::Text(piece), Some(text)) => text.push_str(piece),
            (Node::Open(tag), Some(text)) => match tag.name() {
                "s" => text.extend(std::iter::repeat_n(' ', count(tag, "c").min(MAX_SPACES) as usize)),
                "tab" => text.push('\t'),
                "line-break" => text.push('\n'),
                "annotation" | "frame" | "ruby-text" => self.aside_depth = 1,
                _ => {}
            },
            (Node::Open(tag), None) if matches!(tag.name(), "p" | "h") => {
                cell.text = Some(cell.text.take().map_or_else(String::new, |text| text + "\n"));
                cell.is_in_paragraph = true;
            }
            (Node::Open(_), None) => self.aside_depth = 1,
            (Node::Close(tag), _) if matches!(tag.name(), "p" | "h") => cell.is_in_paragraph = false,
            _ => {}
        }
    }

    fn close_cell(&mut self) -> Result<()> {
        let Some(cell) = self.cell.take() else { return Ok(()) };
        let end = self.column.saturating_add(cell.width);
        self.row.push(self.column, &cell.value(), cell.is_formula, Epoch::default())?;
        if self.row.cells.len() > self.widths.len() {
            if end > SHEET_COLUMNS {
                return Err(past_limit((self.row.index, end - 1)));
            }
            self.widths.push(cell.width);
        }
        self.column = end;
        Ok(())
    }
}

impl OpenCell {
    fn value(&self) -> Value<'_> {
        let shown = self.text.as_deref();
        match (self.kind.as_str(), self.stored.as_deref()) {
            ("error", stored) => Value::Error(shown.or(stored).unwrap_or_default()),
            ("date" | "time", Some(stored)) => Value::Iso(stored),
            ("boolean", Some(stored)) => Value::Boolean(stored.eq_ignore_ascii_case("true") || stored == "1"),
            ("string", Some(stored)) => Value::Text(stored),
            (_, Some(stored)) => Value::Digits(stored, &self.format),
            (_, None) if self.is_formula && shown.is_none() => Value::Missing,
            (_, None) => Value::Text(shown.unwrap_or_default()),
        }
    }
}

/// At least 1.
fn count(tag: &Tag, name: &str) -> u32 {
    tag.get(name).map_or(1, |count| count.trim().parse().unwrap_or(u32::MAX)).max(1)
}
