//! Goes through a file's records in order, to find those whose role depends on the rows around them.

use std::collections::VecDeque;

use driftline_core::source::Split;
use driftline_core::{Result, Totals, Warning};

use super::above::Above;
use super::bare::{Candidate, ROWS_TO_RULE_OUT_CHANCE};
use super::cell::Cell;
use super::finder::Mentions;
use super::findings::{Findings, Opening};
use super::kind::without_mark;
use super::notes::{self, After};
use super::other_table::{PossibleHeader, ROWS_TO_TELL, may_start_table};
use super::row::{Line, Row};
use super::signs::may_be_header;
use super::totals::{Labelled, Tally, label_of};
use super::{Classifier, Kind, Place, Structure, words};
use crate::delimited::tokenizer::{Block, too_long};
use crate::delimited::{Layout, Table};

/// The most lines of title that another table may have.
const MAX_LEAD_ROWS: usize = 10;

/// The structure of a file, and a warning for each sort of row that it sets aside. `pieces` cover all its records.
pub(in crate::delimited) async fn find(table: &Table, pieces: &[Split]) -> Result<(Structure, Vec<Warning>)> {
    let mut walk = Walk::new(&table.layout);
    for piece in pieces {
        if walk.other_table.is_none() {
            walk.read(table, &table.blob.read(piece.start..piece.end).await?, piece)?;
            // A signal to stop is seen only between polls.
            tokio::task::yield_now().await;
        }
    }
    walk.settle_possible_header();
    let Walk { tally, notes, titles, other_table, above, .. } = walk;
    let verdict = match &other_table {
        Some(other) => tally.finish(other.rows_above, other.header.start),
        None => tally.finish(above.rows, u64::MAX),
    };
    Findings { verdict, notes, titles, other_table }.conclude(table).await
}

struct Walk<'a> {
    layout: &'a Layout,
    above: Above,
    tally: Tally,
    after: After,
    notes: Vec<Place>,
    titles: Vec<Place>,
    /// The last rows of data, for as long as they are like the titles of the file.
    like_titles: VecDeque<Place>,
    /// The rows of data since the last break, for as long as each is one text. They would be the titles of a table.
    lead: Option<Vec<Place>>,
    possible_header: Option<(PossibleHeader, Opening)>,
    other_table: Option<Opening>,
    cells: Vec<Cell>,
}

impl<'a> Walk<'a> {
    fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            above: Above::new(layout.preview.width),
            tally: Tally::new(layout.preview.width, layout.totals),
            after: After::Data,
            notes: Vec::new(),
            titles: Vec::new(),
            like_titles: VecDeque::new(),
            lead: None,
            possible_header: None,
            other_table: None,
            cells: Vec::new(),
        }
    }

    fn read(&mut self, table: &Table, text: &[u8], piece: &Split) -> Result<()> {
        let layout = self.layout;
        let tuning = table.context.tuning;
        let classifier = Classifier::new(layout);
        let mut tokenizer = layout.tokenizer(text, true, tuning.scanner);
        let mut block = Block::default();
        while tokenizer.position < text.len() {
            let start = tokenizer.position;
            tokenizer.fill(&mut block, start + tuning.block_bytes).map_err(|_| too_long())?;
            let mentions = Mentions::find(text, start..tokenizer.position, tuning.scanner);
            for record in &block.records {
                let line = layout.line(text, &block, record);
                let place = Place {
                    start: piece.start + u64::from(record.raw.start),
                    length: record.raw.len() as u32,
                    line: piece.first_line + u64::from(record.line),
                };
                self.step(classifier.kind(layout, line), line, place, mentions.is_any_in(record.raw));
                if self.other_table.is_some() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn step(&mut self, kind: Kind, line: Line, place: Place, mentions_total: bool) {
        let is_under_header =
            self.possible_header.as_ref().is_some_and(|(possible_header, _)| possible_header.below.is_empty());
        match kind {
            Kind::Comment => {}
            Kind::Rule if is_under_header => {}
            Kind::Blank | Kind::Rule | Kind::Count => {
                self.settle_possible_header();
                self.tally.mark_break();
                self.after = if self.after == After::Data { After::Break } else { self.after };
                self.lead.get_or_insert_default();
            }
            Kind::SameHeader => {
                self.settle_possible_header();
                self.tally.mark_break();
                self.titles.extend(self.like_titles.drain(..));
                self.after = After::Data;
                self.lead = None;
            }
            Kind::OtherHeader => {
                self.settle_possible_header();
                self.other_table = self.other_table.take().or_else(|| Some(self.opening_at(place)));
            }
            _ => self.take_row(kind, line, place, mentions_total),
        }
    }

    fn take_row(&mut self, kind: Kind, line: Line, place: Place, mentions_total: bool) {
        let preview = &self.layout.preview;
        self.cells.clear();
        self.cells.extend(line.values().take(preview.width).map(|value| Cell::of(&value)));
        self.watch_for_table(kind, line, place);

        let is_labelled = mentions_total || words::may_have_result(line.raw());
        let label = is_labelled.then(|| label_of(preview, line)).flatten().map(|(column, label)| {
            let value = line.value(column);
            let stands_out = self.after == After::Break || words::is_no_name(&value);
            Labelled { column, label, stands_out, is_no_product: words::is_no_product(&value) }
        });
        if label.is_some_and(|label| self.tally.take_labelled(&self.above, place, &self.cells, label)) {
            self.after = After::Total;
            self.lead = Some(Vec::new());
            return;
        }
        let bare = label.is_none().then(|| Candidate::of(&self.above, place, &self.cells)).flatten();
        if bare.as_ref().is_some_and(|candidate| self.tally.take_bare(candidate)) {
            self.after = if self.above.rows >= ROWS_TO_RULE_OUT_CHANCE { After::Total } else { After::Data };
            return;
        }
        let may_be_note = self.after != After::Data && (label.is_none() || self.layout.totals != Some(Totals::Keep));
        if may_be_note && notes::is_note(preview, &self.above, self.after, &Row::of(line), line.is_prose()) {
            self.tally.withdraw(place);
            self.notes.push(place);
            self.after = if self.after == After::Total && self.has_number() { After::Total } else { After::Note };
            return;
        }
        let is_average = label.is_none() && words::is_average(&line.value(preview.margin));
        if is_average {
            self.tally.take_average(place, &self.cells);
        }
        let may_be_total =
            label.is_none() && !is_average && self.tally.take_data(&self.above, place, &self.cells, bare.as_ref());
        self.after = if may_be_total { After::Total } else { After::Data };
        self.count_as_data(line, place);
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(Cell::is_number)
    }

    fn count_as_data(&mut self, line: Line, place: Place) {
        if self.above.is_studying() {
            self.above.study(&Row::of(line));
        }
        self.above.count(&self.cells);
        let filled = self.cells.iter().filter(|cell| **cell != Cell::Empty).count();
        let is_one_text = filled <= 1 && !self.has_number();
        self.lead.take_if(|lead| !is_one_text || lead.len() == MAX_LEAD_ROWS);
        if let Some(lead) = &mut self.lead {
            lead.push(place);
        }

        let titles = &self.layout.preview.titles;
        let repeats_title = || {
            let first = line.values().find(|value| !value.is_empty());
            first.is_some_and(|first| titles.iter().any(|title| title == without_mark(&first)))
        };
        if !titles.is_empty() && ((is_one_text && self.layout.preview.width > 1) || repeats_title()) {
            self.like_titles.push_front(place);
            self.like_titles.truncate(titles.len());
        } else {
            self.like_titles.clear();
        }
    }

    fn watch_for_table(&mut self, kind: Kind, line: Line, place: Place) {
        if let Some((possible_header, _)) = &mut self.possible_header {
            possible_header.below.push(Row::of(line));
            if possible_header.below.len() == ROWS_TO_TELL {
                self.settle_possible_header();
            }
        }
        let after_break = self.lead.is_some();
        let number_cell = self.layout.preview.number_column.and_then(|column| self.cells.get(column));
        let is_odd =
            after_break || kind != Kind::Full || matches!(number_cell, Some(Cell::Other(_) | Cell::Measure(_)));
        if self.possible_header.is_none() && is_odd && may_be_header(line) {
            let row = Row::of(line);
            if may_start_table(&self.above, &row) {
                let possible_header = PossibleHeader::new(&self.layout.preview, &self.above, row, after_break);
                self.possible_header = Some((possible_header, self.opening_at(place)));
            }
        }
    }

    fn opening_at(&self, header: Place) -> Opening {
        let titles = self.lead.clone().unwrap_or_default();
        Opening { header, rows_above: self.above.rows - titles.len() as u64, titles }
    }

    fn settle_possible_header(&mut self) {
        if let Some((possible_header, opening)) = self.possible_header.take()
            && possible_header.starts_table(&self.layout.preview)
        {
            self.other_table.get_or_insert(opening);
        }
    }
}
