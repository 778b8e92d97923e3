//! The grammar of a record, a byte at a time.

use super::{Block, Dialect, Record, Stop, Tokenizer, without_line_end};
use crate::limits::MAX_RECORD_BYTES;

/// Takes one record. If its quoting is broken, only its first line is taken, so that the fault
/// costs one row and the next line gets its own chance.
pub(super) fn take_record(tokenizer: &mut Tokenizer, block: &mut Block) -> Result<(), Stop> {
    let Tokenizer { text, dialect, position: start, .. } = *tokenizer;
    let capped = text.len() > start + MAX_RECORD_BYTES;
    let window = &text[..text.len().min(start + MAX_RECORD_BYTES)];
    let out_of_text = if capped { Err(Stop::TooLong) } else { tokenizer.is_whole.then_some(()).ok_or(Stop::NeedMore) };
    let line_end = |from: usize| memchr::memchr(dialect.newline, &window[from..]).map(|length| from + length);

    let first = block.start_record(start);
    let mut end = match split(window, start, dialect, |bound| block.push_bound(bound)) {
        Split::Ended(end) => Some(end),
        Split::Unended => out_of_text.map(|()| Some(window.len()))?,
        Split::Unclosed if out_of_text == Err(Stop::NeedMore) => return Err(Stop::NeedMore),
        Split::Unclosed | Split::Stray => None,
    };
    let mut fields = block.used - first;

    // A quote that was never closed can pair up with a later one, and swallow sound rows.
    if let Some(record_end) = end.filter(|_| !tokenizer.full.contains(&fields))
        && let Some(second_line) = line_end(start).filter(|at| *at < record_end).map(|at| at + 1)
    {
        let mut count = 1;
        let alone = split(&window[..line_end(second_line).unwrap_or(record_end)], second_line, dialect, |_| count += 1);
        end = end.filter(|_| alone != Split::Unended || !tokenizer.full.contains(&count));
    }
    let end = match end {
        Some(end) => end,
        None => {
            fields = 0;
            line_end(start).map_or_else(|| out_of_text.map(|()| window.len()), Ok)?
        }
    };

    block.push_bound(end + dialect.delimiter.len());
    block.has_escapes = true;
    let raw = without_line_end(text, start, end);
    block.records.push(Record { raw, first: first as u32, fields: fields as u32, line: tokenizer.line });
    tokenizer.position = (end + 1).min(text.len());
    tokenizer.line += memchr::memchr_iter(dialect.newline, &text[start..tokenizer.position]).count() as u32;
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Split {
    /// At this line end.
    Ended(usize),
    /// The text ran out, outside quotes.
    Unended,
    /// The text ran out inside quotes.
    Unclosed,
    /// Something other than a separator follows a closing quote.
    Stray,
}

/// Reports where each field after the first starts, in the record at `at`.
fn split(text: &[u8], mut at: usize, dialect: &Dialect, mut field_starts: impl FnMut(usize)) -> Split {
    let is_delimiter = |at: usize| text[at] == dialect.delimiter[0] && text[at..].starts_with(&dialect.delimiter);
    let skip_spaces = |mut at: usize| {
        while matches!(text.get(at), Some(b' ' | b'\t')) && !is_delimiter(at) {
            at += 1;
        }
        at
    };
    loop {
        at = skip_spaces(at);
        let quoted = text.get(at).is_some_and(|byte| Some(*byte) == dialect.quote);
        if quoted {
            let Some(closed) = after_closing_quote(text, at, dialect) else { return Split::Unclosed };
            at = skip_spaces(closed);
            let after_returns =
                at + text[at..].iter().take_while(|byte| **byte == b'\r' && dialect.newline != b'\r').count();
            match text.get(after_returns) {
                Some(byte) if *byte == dialect.newline => return Split::Ended(after_returns),
                Some(_) if is_delimiter(at) => {}
                // The rest of a long delimiter may be yet to come.
                Some(_) if !dialect.delimiter.starts_with(&text[at..]) => return Split::Stray,
                Some(_) => return Split::Unclosed,
                None => return Split::Unended,
            }
        }
        loop {
            match text.get(at) {
                None => return Split::Unended,
                Some(byte) if *byte == dialect.newline => return Split::Ended(at),
                Some(_) if is_delimiter(at) => break,
                Some(_) => at += 1 + usize::from(dialect.starts_escape(&text[at..], false)),
            }
        }
        at += dialect.delimiter.len();
        field_starts(at);
    }
}

fn after_closing_quote(text: &[u8], opening: usize, dialect: &Dialect) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += dialect.find_escape(&text[at..], true)?;
        if text[at] != text[opening] {
            at += 1 + usize::from(dialect.starts_escape(&text[at..], true));
        } else if text.get(at + 1) == Some(&text[opening]) {
            at += 2;
        } else {
            return Some(at + 1);
        }
    }
}
