//! Finds words for total in raw text, many bytes at a time, so that no other row needs a look.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::packed::Searcher;
use driftline_core::cpu::vectorized;
use driftline_values::Span;

use super::words::{TOTAL_SIGNS, has_total};
use crate::Scanner;
use crate::text::CELL_END;

/// Parts of the words for total. The vector search tells eight stems apart, whatever their case, and a ninth would slow
/// it. It gives each a lane by its place in the list, so they come first, or two would share one.
const LATIN: [&str; 8] = ["ota", "sum", "amt", "somm", "aze", "elk", "opl", "hteen"];
const LATIN_WITH_CAPITALS: [&str; 10] = ["OTA", "Sum", "SUM", "AMT", "Som", "SOM", "AZE", "ELK", "OPL", "HTEEN"];
const OTHER: [&str; 12] =
    ["тог", "ТОГ", "сего", "СЕГО", "сьог", "СЬОГ", "Össz", "össz", "ÖSSZ", "Σύνο", "σύνο", "ΣΎΝΟ"];
/// How far a word may reach on either side of its stem.
const WORD_BYTES: usize = 24;

static LATIN_STEMS: LazyLock<Stems> = LazyLock::new(|| Stems::new([&LATIN[..], &LATIN_WITH_CAPITALS].concat()));
static OTHER_STEMS: LazyLock<Stems> = LazyLock::new(|| Stems::new([&OTHER[..], &TOTAL_SIGNS].concat()));

struct Stems {
    stems: Vec<&'static str>,
    /// Not every processor has the instructions for one.
    searcher: Option<Searcher>,
}

impl Stems {
    fn new(stems: Vec<&'static str>) -> Self {
        Self { searcher: Searcher::new(&stems), stems }
    }

    fn find(&self, text: &[u8], scanner: Scanner, found: &mut Vec<usize>) {
        let is_total = |at: &usize| has_total(word_around(text, *at));
        match self.searcher.as_ref().filter(|_| scanner != Scanner::Plain) {
            Some(searcher) => found.extend(searcher.find_iter(text).map(|stem| stem.start()).filter(is_total)),
            None => {
                let places = self.stems.iter().flat_map(|stem| memchr::memmem::find_iter(text, stem));
                found.extend(places.filter(is_total));
            }
        }
    }
}

/// The standard library's test has only the narrowest vectors.
fn is_ascii(text: &[u8]) -> bool {
    vectorized(
        #[inline(always)]
        || text.iter().fold(0_u8, |all, byte| all | byte).is_ascii(),
    )
}

fn word_around(text: &[u8], at: usize) -> &[u8] {
    let is_letter = |byte: &&u8| byte.is_ascii_alphabetic() || (0x80..CELL_END).contains(*byte);
    let before = text[..at].iter().rev().take(WORD_BYTES).take_while(is_letter).count();
    let after = text[at..].iter().take(WORD_BYTES).take_while(is_letter).count();
    &text[at - before..at + after]
}

pub(in crate::delimited) fn has_word_for_total(text: &[u8], scanner: Scanner) -> bool {
    !Mentions::find(text, 0..text.len(), scanner).is_empty()
}

/// Where some lines of a text have words for total.
pub(super) struct Mentions(Vec<usize>);

impl Mentions {
    pub(super) fn find(text: &[u8], lines: Range<usize>, scanner: Scanner) -> Self {
        let mut found = Vec::new();
        let part = &text[lines.clone()];
        LATIN_STEMS.find(part, scanner, &mut found);
        if !is_ascii(part) {
            OTHER_STEMS.find(part, scanner, &mut found);
        }
        found.sort_unstable();
        Self(found.into_iter().map(|at| lines.start + at).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_any_in(&self, span: Span) -> bool {
        let next = self.0.partition_point(|at| *at < span.start as usize);
        self.0.get(next).is_some_and(|at| *at < span.end as usize)
    }
}
