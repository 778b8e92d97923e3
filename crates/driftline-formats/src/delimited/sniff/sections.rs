//! The dialect of a file whose sections have different widths, which no one count of fields explains.

use std::collections::BTreeSet;

use driftline_core::{ReadOptions, Result};

use super::sample::{Head, Sample};
use super::{refuse_binary, separators};
use crate::delimited::structure::Row;
use crate::delimited::{Dialect, Layout};
use crate::encoding::after_mark;
use crate::text::Origin;

/// Of those that tie, the first is chosen.
const CANDIDATES: [&str; 8] = ["\t", "|", ";", ",", "\x01", "\x1F", "^", "~"];
const SAMPLES: usize = 10;

/// The dialect, its settings and where the lines start. `widths` are those of the delimited sections.
pub(in crate::delimited) fn sniff_sections(
    text: &[u8],
    is_whole: bool,
    origin: &Origin,
    options: &ReadOptions,
    widths: &[usize],
) -> Result<Layout> {
    let start = after_mark(text);
    let no_names = BTreeSet::new();
    let choose = |delimiter: Option<&str>| -> Result<(Head, Dialect)> {
        let mut head = Head { text, origin, expected_names: &no_names, is_whole, start, line: 0 };
        let mut options = options.clone();
        options.header = Some(false);
        options.delimiter = delimiter.map(String::from);
        let dialect = separators::choose(&mut head, &options)?.sample.dialect;
        Ok((head, dialect))
    };
    let (head, mut dialect) = choose(options.delimiter.as_deref())?;
    if let Origin::File { .. } = origin {
        refuse_binary(text)?;
        let is_announced = text[start..head.start].to_ascii_lowercase().windows(4).any(|word| word == b"sep=");
        if options.delimiter.is_none() && !is_announced {
            let guessed = String::from_utf8_lossy(&dialect.delimiter);
            let mut best = (",", 0);
            for delimiter in CANDIDATES.into_iter().chain([&*guessed]) {
                let score = score(&head, Dialect { delimiter: delimiter.into(), ..dialect.clone() }, widths);
                best = if score > best.1 { (delimiter, score) } else { best };
            }
            dialect = choose(Some(best.0))?.1;
        }
    }
    let settings = if widths.is_empty() { Vec::new() } else { separators::settings(&dialect, options) };
    Ok(Layout { dialect, settings, start: head.start as u64, first_line: head.line + 1, ..Layout::default() })
}

/// A row counts for being cut at all, as drift may have changed its width, and more for fitting a section.
fn score(head: &Head, dialect: Dialect, widths: &[usize]) -> usize {
    if widths.iter().all(|width| *width == 1) {
        return 0;
    }
    let fits = |row: &Row| widths.iter().any(|width| (row.without_empty_end().len()..=row.width).contains(width));
    let mut score = 0;
    let mut start = head.start;
    for _ in 0..SAMPLES {
        let sample = Sample::take(&Head { start, ..*head }, dialect.clone());
        let cut = sample.rows.iter().filter(|row| row.width > 1 && !row.broken);
        score += cut.map(|row| if fits(row) { 2 } else { 1 }).sum::<usize>();
        start = sample.next_start;
    }
    score
}
