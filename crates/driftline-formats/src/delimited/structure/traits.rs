//! What sets the text of a note apart from a name or a code.

use super::words;

const WORDS_IN_A_SENTENCE: usize = 3;
const FOOTNOTE_MARKS: [char; 12] = ['(', '[', '*', '†', '‡', '©', '¹', '²', '³', '#', '<', '='];

pub(super) struct Traits {
    pub words: usize,
    pub has: [bool; Self::COUNT],
}

impl Traits {
    pub(super) const COUNT: usize = 5;

    pub(super) fn of(value: &[u8]) -> Self {
        let text = String::from_utf8_lossy(value);
        let words = text.split_whitespace().count();
        let in_lower_case = text.split_whitespace().skip(1).filter(|word| word.starts_with(char::is_lowercase)).count();
        let has = [
            text.starts_with(FOOTNOTE_MARKS),
            text.ends_with(':') || text.contains(": "),
            words >= WORDS_IN_A_SENTENCE && in_lower_case > 0 && text.ends_with(['.', '!']),
            // A name such as `Isle of Man` has capitals for most of its words.
            words >= WORDS_IN_A_SENTENCE && 2 * in_lower_case >= words,
            words::opens_note(value) || value.eq_ignore_ascii_case(b"end") || value.eq_ignore_ascii_case(b"eof"),
        ];
        Self { words, has }
    }
}
