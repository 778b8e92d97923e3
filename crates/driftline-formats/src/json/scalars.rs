//! Where strings and numbers end, and what escapes stand for.

use super::tree::Kind;

/// Where the text stops being JSON, and why.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flaw {
    pub at: usize,
    pub why: &'static str,
}

/// Finds the closing quote of the string whose content starts at `at`.
#[inline(always)]
pub(super) fn string_end(text: &[u8], mut at: usize) -> Result<(usize, Kind), Flaw> {
    let mut kind = Kind::String;
    loop {
        at = next_special(text, at);
        match text.get(at) {
            Some(b'"') => return Ok((at, kind)),
            Some(b'\\') => {
                at += escape(&text[at..]).ok_or(Flaw { at, why: "an escape is not valid" })?.1;
                kind = Kind::Escaped;
            }
            Some(b'\n') | None => return Err(Flaw { at, why: "a string is not closed" }),
            Some(_) => return Err(Flaw { at, why: "a string holds a control character" }),
        }
    }
}

/// The next quote, backslash or control character, or else the end. Looks at eight bytes at once.
#[inline(always)]
fn next_special(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // A borrow can flag later bytes wrongly, but never the first.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    while let Some(bytes) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*bytes);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = (equal(b'"') | equal(b'\\') | below(word, b' ')) & (ONES << 7);
        if found != 0 {
            return at + (found.trailing_zeros() / 8) as usize;
        }
        at += 8;
    }
    while text.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
        at += 1;
    }
    at
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit: u16, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    };
    let simple = match *text.get(1)? {
        same @ (b'"' | b'\\' | b'/') => same.into(),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let character = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
    };
    Some((simple, 2))
}

/// Appends the meaning of a string that [`string_end`] has passed.
pub(super) fn unescape(mut written: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', written)
        && let Some((character, length)) = escape(&written[at..])
    {
        out.extend_from_slice(&written[..at]);
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        written = &written[at + length..];
    }
    out.extend_from_slice(written);
}

/// Finds the end of the number or word at `start`.
#[inline(always)]
pub(super) fn bare_end(text: &[u8], start: usize) -> Result<(usize, Kind), Flaw> {
    let digits_end = |from: usize| {
        let mut at = from;
        while text.get(at).is_some_and(u8::is_ascii_digit) {
            at += 1;
        }
        if at > from { Ok(at) } else { Err(Flaw { at, why: "a number lacks its digits" }) }
    };
    let first_digit = start + usize::from(text.get(start) == Some(&b'-'));
    let (mut at, mut kind) = match text.get(first_digit) {
        Some(b'0') => (first_digit + 1, Kind::Bare),
        Some(b'1'..=b'9') => (digits_end(first_digit)?, Kind::Bare),
        _ => return word_end(text, start),
    };
    if text.get(at) == Some(&b'.') {
        at = digits_end(at + 1)?;
        kind = Kind::Fraction;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = digits_end(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok((at, kind))
}

fn word_end(text: &[u8], at: usize) -> Result<(usize, Kind), Flaw> {
    let rest = &text[at..];
    if rest.starts_with(b"null") {
        return Ok((at + 4, Kind::Null));
    }
    // The last three are not JSON, but Python writes them.
    let words = ["true", "false", "NaN", "Infinity", "-Infinity"];
    let word = words.iter().find(|word| rest.starts_with(word.as_bytes()));
    word.map(|word| (at + word.len(), Kind::Bare)).ok_or(Flaw { at, why: "a value is expected" })
}
