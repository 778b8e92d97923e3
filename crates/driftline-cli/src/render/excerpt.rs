//! The first and last rows of a result, in a table that fits a terminal.

use std::collections::VecDeque;

use driftline::Result;
use driftline::arrow::array::RecordBatch;
use driftline::arrow::datatypes::SchemaRef;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::table::{Align, GAP, Table, alignment, cells, type_name};
use super::{counted, printable};

/// Before text is cut shorter than this, columns are left out.
const LEAST_WIDTH: usize = 20;
const BOLD: u8 = 1;
const DIM: u8 = 2;
const CUT: &str = "…";
/// A table would break a wider value over several lines.
const MOST_WIDTH: usize = u16::MAX as usize;

#[derive(Debug)]
pub(crate) struct Excerpt {
    schema: SchemaRef,
    most: usize,
    head: Vec<RecordBatch>,
    tail: VecDeque<RecordBatch>,
    rows: usize,
    in_tail: usize,
}

impl Excerpt {
    pub(crate) fn new(schema: SchemaRef, most: usize) -> Self {
        Self { schema, most, head: Vec::new(), tail: VecDeque::new(), rows: 0, in_tail: 0 }
    }

    pub(crate) fn push(&mut self, batch: &RecordBatch) {
        let for_head = self.most.div_ceil(2).saturating_sub(self.rows).min(batch.num_rows());
        if for_head > 0 {
            self.head.push(batch.slice(0, for_head));
        }
        self.tail.push_back(batch.slice(for_head, batch.num_rows() - for_head));
        self.rows += batch.num_rows();
        self.in_tail += batch.num_rows() - for_head;
        while let (extra @ 1.., Some(first)) = (self.in_tail.saturating_sub(self.most / 2), self.tail.front_mut()) {
            let dropped = extra.min(first.num_rows());
            self.in_tail -= dropped;
            *first = first.slice(dropped, first.num_rows() - dropped);
            self.tail.pop_front_if(|first| first.num_rows() == 0);
        }
    }

    pub(crate) fn text(&self, width: usize, has_colour: bool) -> Result<String> {
        let fields = self.schema.fields();
        let mut lines: Vec<Vec<String>> = vec![
            fields.iter().map(|field| field.name().clone()).collect(),
            fields.iter().map(|it| type_name(it)).collect(),
        ];
        for batch in &self.head {
            lines.extend(cells(batch)?);
        }
        if self.rows > self.most {
            lines.push(vec![CUT.to_owned(); fields.len()]);
        }
        for batch in &self.tail {
            lines.extend(cells(batch)?);
        }
        lines.iter_mut().flatten().for_each(|cell| *cell = printable(cell).into_owned());

        // A number that is cut would be a wrong number.
        let widest = |at: usize, from: usize| lines[from..].iter().map(|line| line[at].width()).fold(1, usize::max);
        let least = |at: usize| if fields[at].data_type().is_primitive() { widest(at, 2) } else { 0 };
        let widths = fit(&(0..fields.len()).map(|at| (least(at), widest(at, 0))).collect::<Vec<_>>(), width);
        let is_narrowed = widths.len() < fields.len();
        let shorten = |line: &Vec<String>| -> Vec<String> {
            let kept = line.iter().zip(&widths).map(|(cell, width)| shortened(cell, *width));
            kept.chain(is_narrowed.then(|| CUT.into())).collect()
        };
        let alignments = fields.iter().take(widths.len()).map(|field| alignment(field)).chain([Align::Left]);
        let mut table = Table::new(shorten(&lines[0]).into_iter().zip(alignments));
        lines[1..].iter().for_each(|line| table.push(shorten(line)));

        let mut footer = counted(self.rows as u64, "row");
        if self.rows > self.most {
            footer += &format!(", {} shown", self.most);
        }
        if is_narrowed {
            footer += &format!("; {} of {} columns shown", widths.len(), fields.len());
        }
        let paint = |code: u8, line: &str| {
            if has_colour { format!("\x1b[{code}m{line}\x1b[0m\n") } else { format!("{line}\n") }
        };
        let mut text = String::new();
        if let [names, rule, types, rows @ ..] = table.lines().collect::<Vec<_>>().as_slice() {
            text = paint(BOLD, names) + &paint(DIM, types) + &paint(DIM, rule);
            text.extend(rows.iter().map(|row| format!("{row}\n")));
        }
        Ok(text + &paint(DIM, &format!("({footer})")))
    }
}

/// The widths of as many of the first columns as fit. Each has the least that it needs, and the most that it can use.
fn fit(columns: &[(usize, usize)], width: usize) -> Vec<usize> {
    let capped = |count: usize, cap: usize| columns[..count].iter().map(move |&(least, most)| most.min(cap).max(least));
    let fits = |count: usize, cap: usize| {
        let mark = if count < columns.len() { GAP.len() + 1 } else { 0 };
        capped(count, cap).sum::<usize>() + GAP.len() * count.saturating_sub(1) + mark <= width
    };
    let count =
        (1..=columns.len().min(width)).rev().find(|count| fits(*count, LEAST_WIDTH)).unwrap_or(columns.len().min(1));
    let widest = columns.iter().map(|(_, most)| *most).fold(1, usize::max).min(width).min(MOST_WIDTH);
    capped(count, (1..=widest).rev().find(|cap| fits(count, *cap)).unwrap_or(1)).collect()
}

fn shortened(cell: &str, width: usize) -> String {
    if cell.width() <= width {
        return cell.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    cell.chars().take_while(fits).chain(CUT.chars()).collect()
}
