//! Streams the cells of an xlsx sheet.

use std::io::BufRead;
use std::ops::ControlFlow;

use driftline_core::Result;

use super::regular::{self, Content, Item};
use super::strings::{Runs, SharedStrings, push_unescaped};
use crate::workbook::area::{Position, cell_name, parse_cell};
use crate::workbook::broken;
use crate::workbook::number_format::Styles;
use crate::workbook::row::Gatherer;
use crate::workbook::value::Value;
use crate::workbook::xml::{Node, Tag, Xml};

/// What a cell's `t` says that it holds.
#[derive(Clone, Copy, Default, PartialEq)]
enum Holds {
    #[default]
    Number,
    SharedText,
    InlineText,
    FormulaText,
    Boolean,
    Error,
    Iso,
}

#[derive(Default)]
struct OpenCell {
    position: Position,
    holds: Holds,
    style: usize,
    is_formula: bool,
    has_value_tag: bool,
    is_in_value_tag: bool,
    /// What its `v` holds.
    stored: String,
    /// What its `is` holds.
    text: String,
}

pub(super) struct Reader<'a> {
    strings: &'a SharedStrings,
    styles: &'a Styles,
    rows: Gatherer<'a>,
    cell: OpenCell,
    /// Where a cell is that does not say.
    next: Position,
}

impl<'a> Reader<'a> {
    pub(super) fn new(strings: &'a SharedStrings, styles: &'a Styles, rows: Gatherer<'a>) -> Self {
        Self { strings, styles, rows, cell: OpenCell::default(), next: (0, 0) }
    }

    /// With `scans`, what is [`regular`] after the end of a cell or a row is taken from under the XML reader.
    pub(super) fn read(mut self, mut xml: Xml<impl BufRead>, scans: bool) -> Result<()> {
        let mut runs = Runs::default();
        let mut has_cells = false;
        while let Some(node) = xml.next_node()? {
            let cell = &mut self.cell;
            let mut flow = None;
            match &node {
                Node::Open(tag) => match tag.name() {
                    "c" => cell.start(tag, self.next)?,
                    "v" => {
                        cell.has_value_tag = true;
                        cell.is_in_value_tag = true;
                    }
                    "f" => cell.is_formula = true,
                    "row" => self.start_row(tag.number("r")),
                    "sheetData" => has_cells = true,
                    _ => runs.take(&node, &mut cell.text),
                },
                Node::Text(piece) if cell.is_in_value_tag => cell.stored.push_str(piece),
                Node::Close(tag) => match tag.name() {
                    "v" => cell.is_in_value_tag = false,
                    "c" => flow = Some(self.end_cell()?),
                    "row" => flow = Some(self.end_row()),
                    "sheetData" => return self.rows.finish(),
                    "worksheet" if !has_cells => return Ok(()),
                    _ => runs.take(&node, &mut cell.text),
                },
                _ => runs.take(&node, &mut cell.text),
            }
            if flow.is_some_and(|flow| flow.is_continue()) && scans && runs.is_idle() {
                flow = Some(xml.scan(|bytes| self.scan(bytes))?);
            }
            if flow.is_some_and(|flow| flow.is_break()) {
                return Ok(());
            }
        }
        Err(broken("a sheet has no end"))
    }

    /// Takes the regular items that come first, and counts their bytes.
    fn scan(&mut self, xml: &[u8]) -> Result<(usize, ControlFlow<()>)> {
        let mut rest = xml;
        let mut flow = ControlFlow::Continue(());
        while flow.is_continue()
            && let Some((item, after)) = regular::item(rest)
        {
            match item {
                Item::RowStart(number) => self.start_row(Some(number)),
                Item::RowEnd => flow = self.end_row(),
                Item::Cell(cell) => {
                    let Some(holds) = holds(cell.holds) else { break };
                    self.cell.fill(holds, cell);
                    flow = self.end_cell()?;
                }
            }
            rest = after;
        }
        Ok((xml.len() - rest.len(), flow))
    }

    fn start_row(&mut self, number: Option<u32>) {
        self.next = (number.map_or(self.next.0, |number| number.saturating_sub(1)), 0);
    }

    fn end_row(&mut self) -> ControlFlow<()> {
        self.next.0 = self.next.0.saturating_add(1);
        ControlFlow::Continue(())
    }

    /// Breaks once the visitor has seen enough.
    #[inline(always)]
    fn end_cell(&mut self) -> Result<ControlFlow<()>> {
        let OpenCell { position, is_formula, .. } = self.cell;
        self.next = (position.0, position.1.saturating_add(1));
        match self.cell.value(self.strings, self.styles)? {
            Some(value) => self.rows.push(position, &value, is_formula),
            None => Ok(ControlFlow::Continue(())),
        }
    }
}

impl OpenCell {
    #[inline(always)]
    fn reset(&mut self, position: Position) {
        self.position = position;
        self.holds = Holds::default();
        self.style = 0;
        self.is_formula = false;
        self.has_value_tag = false;
        self.is_in_value_tag = false;
        self.stored.clear();
        self.text.clear();
    }

    #[inline(always)]
    fn fill(&mut self, holds: Holds, cell: regular::Cell) {
        self.reset(cell.position);
        self.holds = holds;
        self.style = cell.style as usize;
        match cell.content {
            Content::Nothing => {}
            Content::Stored(stored) => {
                self.has_value_tag = true;
                self.stored.push_str(stored);
            }
            Content::Inline(text) => push_unescaped(text, &mut self.text),
        }
    }

    fn start(&mut self, tag: &Tag, position: Position) -> Result<()> {
        self.reset(position);
        for (name, value) in tag.raw_attributes() {
            match name {
                "r" => self.position = parse_cell(&value).ok_or_else(|| broken("a cell has no valid name"))?,
                "s" => self.style = value.parse().unwrap_or_default(),
                "t" => self.holds = holds(value.as_bytes()).ok_or_else(|| broken("a cell has no known type"))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// `None` if it is empty.
    #[inline(always)]
    fn value<'a>(&'a mut self, strings: &'a SharedStrings, styles: &'a Styles) -> Result<Option<Value<'a>>> {
        if self.holds == Holds::FormulaText && self.has_value_tag {
            push_unescaped(&self.stored, &mut self.text);
            return Ok(Some(Value::Text(&self.text)));
        }
        if !self.text.is_empty() {
            return Ok(Some(Value::Text(&self.text)));
        }
        let stored = self.stored.trim_ascii();
        if stored.is_empty() {
            return Ok(self.is_formula.then_some(Value::Missing));
        }
        Ok(Some(match self.holds {
            Holds::Number => Value::Digits(stored, styles.format(self.style)),
            Holds::SharedText => {
                let text = stored.parse().ok().and_then(|index| strings.get(index));
                Value::Text(text.ok_or_else(|| broken(format!("the text of {} is lost", cell_name(self.position))))?)
            }
            Holds::InlineText | Holds::FormulaText => Value::Text(stored),
            Holds::Boolean => Value::Boolean(stored != "0" && !stored.eq_ignore_ascii_case("false")),
            Holds::Error => Value::Error(stored),
            Holds::Iso => Value::Iso(stored),
        }))
    }
}

#[inline(always)]
fn holds(word: &[u8]) -> Option<Holds> {
    Some(match word {
        b"n" | b"" => Holds::Number,
        b"s" => Holds::SharedText,
        b"inlineStr" | b"is" => Holds::InlineText,
        b"str" => Holds::FormulaText,
        b"b" => Holds::Boolean,
        b"e" => Holds::Error,
        b"d" => Holds::Iso,
        _ => return None,
    })
}
