//! Streams the cells of an xlsx sheet.

use std::io::Read;

use driftline_core::Result;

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

pub(super) fn read(
    mut xml: Xml<impl Read>,
    strings: &SharedStrings,
    styles: &Styles,
    mut rows: Gatherer,
) -> Result<()> {
    let mut cell = OpenCell::default();
    let mut runs = Runs::default();
    // Where a cell is that does not say.
    let mut next: Position = (0, 0);
    let mut has_cells = false;
    while let Some(node) = xml.next_node()? {
        match &node {
            Node::Open(tag) => match tag.name() {
                "c" => cell.start(tag, next)?,
                "v" => {
                    cell.has_value_tag = true;
                    cell.is_in_value_tag = true;
                }
                "f" => cell.is_formula = true,
                "row" => next = (tag.number("r").map_or(next.0, |number| number.saturating_sub(1)), 0),
                "sheetData" => has_cells = true,
                _ => runs.take(&node, &mut cell.text),
            },
            Node::Text(piece) if cell.is_in_value_tag => cell.stored.push_str(piece),
            Node::Close(tag) => match tag.name() {
                "v" => cell.is_in_value_tag = false,
                "c" => {
                    let position = cell.position;
                    let is_formula = cell.is_formula;
                    next = (position.0, position.1.saturating_add(1));
                    if let Some(value) = cell.value(strings, styles)?
                        && rows.push(position, &value, is_formula)?.is_break()
                    {
                        return Ok(());
                    }
                }
                "row" => next.0 = next.0.saturating_add(1),
                "sheetData" => return rows.finish(),
                "worksheet" if !has_cells => return Ok(()),
                _ => runs.take(&node, &mut cell.text),
            },
            _ => runs.take(&node, &mut cell.text),
        }
    }
    Err(broken("a sheet has no end"))
}

impl OpenCell {
    fn start(&mut self, tag: &Tag, position: Position) -> Result<()> {
        let mut stored = std::mem::take(&mut self.stored);
        let mut text = std::mem::take(&mut self.text);
        stored.clear();
        text.clear();
        *self = Self { position, stored, text, ..Self::default() };
        for (name, value) in tag.raw_attributes() {
            match name {
                "r" => self.position = parse_cell(&value).ok_or_else(|| broken("a cell has no valid name"))?,
                "s" => self.style = value.parse().unwrap_or_default(),
                "t" => self.holds = holds(&value).ok_or_else(|| broken("a cell has no known type"))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// `None` if it is empty.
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

fn holds(word: &str) -> Option<Holds> {
    Some(match word {
        "n" | "" => Holds::Number,
        "s" => Holds::SharedText,
        "inlineStr" | "is" => Holds::InlineText,
        "str" => Holds::FormulaText,
        "b" => Holds::Boolean,
        "e" => Holds::Error,
        "d" => Holds::Iso,
        _ => return None,
    })
}
