//! Regular records, 64 bytes at a time. Each byte of interest becomes a bit, and a running XOR of
//! the quote bits says which bytes are inside quotes.

use super::bits::Bits;
use super::{Block, Record, Tokenizer, without_line_end};
use crate::limits::MAX_RECORD_BYTES;

/// How many words are indexed before their records are taken.
const STRETCH_WORDS: usize = 16;

/// For each line end outside quotes in a stretch, its place in [`Block::bounds`], the count of line
/// ends up to it, and its position. There is room for one more than a stretch can have, to write ahead in.
#[derive(Debug)]
pub(super) struct RecordEnds(Box<[(u32, u32, u32); 64 * STRETCH_WORDS + 1]>);

impl Default for RecordEnds {
    fn default() -> Self {
        Self(Box::new([(0, 0, 0); _]))
    }
}

/// A bit for each byte of a word.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// The delimiters and line ends outside quotes.
    separators: u64,
    newlines: u64,
}

/// Takes records until one is irregular, one starts at or after `until`, or under 64 bytes are left.
/// With [`Block::skipping`], it only counts them.
#[inline(always)]
pub(super) fn take_regular(tokenizer: &mut Tokenizer, block: &mut Block, until: usize, bits: impl Bits) {
    let Tokenizer { text, dialect, .. } = *tokenizer;
    let delimiter = dialect.delimiter[0];
    let newline = dialect.newline;
    let quote = dialect.quote;
    let escape = dialect.escape;
    let mut first = block.start_record(tokenizer.position);
    let mut quotes = Quotes { may_open: 1, ..Quotes::default() };
    let mut base = tokenizer.position;
    let mut lines = tokenizer.line;
    let mut irregular = 0;
    let mut has_quotes = false;

    let mut is_dense = false;
    let is_skipping = block.skipping.is_some();
    let mut marks = [Marks::default(); STRETCH_WORDS];

    // Indexing has no branch that depends on where a word's separators are, as none could be predicted.
    'stretches: while irregular == 0 && text.len() - base >= 64 {
        let words = text[base..].as_chunks::<64>().0;
        let words = &words[..words.len().min(STRETCH_WORDS).min(until.saturating_sub(base) / 64 + 2)];
        block.make_room(64 * words.len());
        // All are marked before any is indexed. In one loop, each word's steps would wait on its quotes.
        let mut marked = 0;
        for (word, mark) in words.iter().zip(&mut marks) {
            let newlines = bits.find(word, newline);
            let mut separators = bits.find(word, delimiter) | newlines;
            let quote_bits = if let Some(quote) = quote { bits.find(word, quote) } else { 0 };
            irregular = if let Some(escape) = escape { bits.find(word, escape) } else { 0 };
            has_quotes |= quote_bits != 0;
            if has_quotes {
                irregular |= quotes.advance(bits, word, quote_bits, &mut separators, newlines);
            } else {
                quotes.may_open = separators >> 63;
            }
            *mark = Marks { separators, newlines };
            marked += 1;
            if irregular != 0 {
                mark.separators &= (irregular - 1) & !irregular;
                break;
            }
        }

        let bounds = &mut block.bounds[..];
        let ends = &mut block.ends.0;
        let mut used = block.used;
        let mut found = 0;
        for &Marks { separators, newlines } in &marks[..marked] {
            if let Some(room) = bounds[used..].first_chunk_mut().filter(|_| !is_skipping) {
                bits.write_positions(room, separators, base as u32 + 1, is_dense);
            }
            let mut record_ends = separators & newlines;
            loop {
                let through_end = record_ends ^ record_ends.wrapping_sub(1);
                let bound = (used as u32 + (separators & through_end).count_ones()).wrapping_sub(1);
                ends[found] =
                    (bound, lines + (newlines & through_end).count_ones(), base as u32 + record_ends.trailing_zeros());
                found += usize::from(record_ends != 0);
                record_ends &= record_ends.wrapping_sub(1);
                if record_ends == 0 {
                    break;
                }
            }
            used += separators.count_ones() as usize;
            lines += newlines.count_ones();
            base += 64;
        }
        is_dense = used - block.used > 6 * words.len();
        block.used = used;

        for &(last, next_line, end) in &ends[..found] {
            let fields = last as usize - first;
            let end = end as usize;
            let doubtful = next_line - tokenizer.line > 1 && !tokenizer.full.contains(&fields);
            if doubtful || end - tokenizer.position >= MAX_RECORD_BYTES {
                break 'stretches;
            }
            if let Some(skipping) = &mut block.skipping {
                if !skipping.starts[usize::from(text[tokenizer.position])] || !tokenizer.full.contains(&fields) {
                    break 'stretches;
                }
                skipping.rows += 1;
                skipping.last = (tokenizer.position, tokenizer.line);
            } else {
                let raw = without_line_end(text, tokenizer.position, end);
                block.records.push(Record { raw, first: first as u32, fields: fields as u32, line: tokenizer.line });
            }
            first = last as usize;
            tokenizer.position = end + 1;
            tokenizer.line = next_line;
            if tokenizer.position >= until {
                break 'stretches;
            }
        }
    }
    block.used = first + 1;
    block.has_escapes |= quotes.doubled != 0;
}

/// What the last word leaves for the next.
#[derive(Default)]
struct Quotes {
    /// All ones while inside quotes.
    inside: u64,
    /// The next three are 1 if they hold for the next word's first byte.
    may_open: u64,
    after_close: u64,
    after_return: u64,
    doubled: u64,
    /// Something other than a separator has followed a closing quote, as a CR may.
    may_have_returns: bool,
}

impl Quotes {
    /// Takes quoted bytes out of `separators`, and gives the bits at which quoting is irregular.
    #[inline(always)]
    fn advance(&mut self, bits: impl Bits, word: &[u8; 64], quotes: u64, separators: &mut u64, newlines: u64) -> u64 {
        let inside = bits.running_xor(quotes) ^ self.inside;
        self.inside = (inside.cast_signed() >> 63).cast_unsigned();
        *separators &= !inside;
        let opening = quotes & inside;
        let closing = quotes & !inside;
        let following = |bits: u64, carry: &mut u64| (bits << 1) | std::mem::replace(carry, bits >> 63);
        let may_open = following(*separators | closing, &mut self.may_open);
        let after_close = following(closing, &mut self.after_close);
        self.doubled |= after_close & quotes;
        let misplaced = opening & !may_open;
        let trailing = after_close & !(*separators | quotes);
        self.may_have_returns |= trailing != 0;
        if !self.may_have_returns {
            return misplaced;
        }
        let returns = bits.find(word, b'\r');
        let after_return = following(trailing & returns, &mut self.after_return);
        misplaced | (trailing & !returns) | (after_return & !newlines)
    }
}
