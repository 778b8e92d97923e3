//! Watches the records of a chunk for any sign that the file needs a `walk`. A clean file shows none.

use driftline_core::Totals;
use driftline_values::{Shape, shape};

use super::Kind;
use super::cell::Cell;
use super::finder::Mentions;
use super::row::{Line, is_year};
use super::totals::label_of;
use super::words::names_footer;
use crate::Scanner;
use crate::delimited::Layout;
use crate::delimited::tokenizer::Block;

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::delimited) struct Signs {
    /// Some row may be a total, a note, a title or another table's header.
    is_marked: bool,
    /// Whether the first row would be such a row, if the chunk before this ends in a break.
    opens_oddly: bool,
    /// Whether the last record is a break. `None` until there has been one other than a comment.
    ends_in_break: Option<bool>,
    /// Whether the last row has a gap, as a total with no label does, or a note beneath one.
    ends_in_gap: Option<bool>,
}

impl Signs {
    pub(in crate::delimited) fn call_for_a_walk(&self, layout: &Layout) -> bool {
        self.is_marked || self.ends_in_gap == Some(true) || layout.preview.has_row_of_names
    }

    /// Whether words for total would tell anything new.
    pub(in crate::delimited) fn wants_words(&self, layout: &Layout) -> bool {
        !self.is_marked && layout.totals != Some(Totals::Keep)
    }

    /// Whether the next record, if it is a full row, need not be shown.
    #[inline(always)]
    pub(in crate::delimited) fn is_amid_rows(&self) -> bool {
        self.ends_in_break == Some(false)
    }

    #[inline(never)]
    pub(in crate::delimited) fn see(&mut self, layout: &Layout, kind: Kind, line: Line) {
        if kind == Kind::Comment {
            return;
        }
        let before = self.ends_in_break.replace(kind.is_break());
        if self.is_marked {
            return;
        }
        let is_odd = || kind.is_row() && (may_be_note(layout, line) || may_be_header(line));
        self.opens_oddly |= before.is_none() && is_odd();
        self.is_marked = match kind {
            Kind::OtherHeader => true,
            Kind::SameHeader => !layout.preview.titles.is_empty(),
            _ if before == Some(true) => is_odd(),
            Kind::Short | Kind::TooMany => may_be_header(line),
            _ => false,
        };
    }

    /// Looks for totals among the records of a block.
    pub(in crate::delimited) fn see_block(&mut self, layout: &Layout, text: &[u8], block: &Block, scanner: Scanner) {
        let (Some(first), Some(last)) = (block.records.first(), block.records.last()) else { return };
        if !self.wants_words(layout) {
            return;
        }
        let mentions = Mentions::find(text, first.raw.start as usize..last.raw.end as usize, scanner);
        if !mentions.is_empty() {
            let mut mentioning = block.records.iter().filter(|record| mentions.is_any_in(record.raw));
            self.is_marked =
                mentioning.any(|record| label_of(&layout.preview, layout.line(text, block, record)).is_some());
        }
    }

    pub(in crate::delimited) fn see_last_row(&mut self, layout: &Layout, line: Line) {
        let preview = &layout.preview;
        let has_name = |column: usize| Cell::of(&line.value(column)).is_other();
        let has_gap = preview.filled_columns.iter().any(|column| line.value(*column).is_empty());
        let lacks_name = has_gap || preview.name_columns.iter().any(|column| !has_name(*column));
        let is_of_group = |column: usize| preview.group_columns.binary_search(&column).is_ok();
        let is_bare = lacks_name && (0..preview.width).all(|column| is_of_group(column) || !has_name(column));
        let is_odd = is_bare || (has_gap && may_be_note(layout, line));
        self.ends_in_gap = Some(is_odd && layout.totals != Some(Totals::Keep));
    }

    /// Takes in those of the next chunk.
    pub(in crate::delimited) fn append(&mut self, next: Self) {
        self.is_marked |= next.is_marked || (self.ends_in_break == Some(true) && next.opens_oddly);
        self.ends_in_break = next.ends_in_break.or(self.ends_in_break);
        self.ends_in_gap = next.ends_in_gap.or(self.ends_in_gap);
    }
}

fn may_be_note(layout: &Layout, line: Line) -> bool {
    let first = line.values().position(|value| !value.is_empty()).unwrap_or(0);
    let filled = line.values().filter(|value| !value.is_empty()).count();
    layout.preview.is_thin(filled, first) || line.is_prose() || (filled == 2 && names_footer(&line.value(first)))
}

pub(super) fn may_be_header(line: Line) -> bool {
    line.values().all(|value| shape(&value) != Shape::Number || is_year(&value))
        && line.values().filter(|value| !value.is_empty()).count() > 1
}
