//! The words that mean something: null markers, booleans, months and weekdays.

pub(crate) const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
pub(crate) const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    /// Null, unless the column is text.
    Marker,
    True,
    False,
    Yes,
    No,
}

/// What a trimmed value means as a word. Nothing at all is a marker: it was only spaces.
pub(crate) fn word(value: &[u8]) -> Option<Word> {
    let is = |word: &str| value.eq_ignore_ascii_case(word.as_bytes());
    match value.len() {
        0 => Some(Word::Marker),
        2 if value == b"NA" || value == b"\\N" => Some(Word::Marker),
        2 if is("no") => Some(Word::No),
        3 if is("n/a") => Some(Word::Marker),
        3 if is("yes") => Some(Word::Yes),
        4 if is("null") || is("#n/a") => Some(Word::Marker),
        4 if is("true") => Some(Word::True),
        5 if is("false") => Some(Word::False),
        _ => None,
    }
}

/// The position of a name, whole or shortened to three letters or more (`Sept`, `Thurs`).
pub(crate) fn position(names: &[&str], letters: &[u8]) -> Option<usize> {
    let shortens =
        |name: &&str| name.as_bytes().get(..letters.len()).is_some_and(|start| start.eq_ignore_ascii_case(letters));
    if letters.len() < 3 { None } else { names.iter().position(shortens) }
}
