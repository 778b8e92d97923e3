//! PostgreSQL's patterns for dates and times. It copies letters that are no pattern, and here they are refused.

use super::pieces::{Case, Field, Format, Name, Named, Piece};
use crate::{Fault, Result};

/// That of `September` and `Wednesday`.
const LONGEST_NAME: usize = 9;
/// Before a pattern, it takes the padding away.
const FILL_MODE: &str = "FM";

/// Each comes before those that it begins with.
const PATTERNS: [(&str, Piece); 42] = [
    ("YYYY", Piece::Padded(Field::Year)),
    ("YY", Piece::Padded(Field::ShortYear)),
    ("IYYY", Piece::Padded(Field::IsoYear)),
    ("IY", Piece::Padded(Field::ShortIsoYear)),
    ("IW", Piece::Padded(Field::IsoWeek)),
    ("IDDD", Piece::Padded(Field::DayOfIsoYear)),
    ("ID", Piece::Padded(Field::IsoWeekday)),
    ("CC", Piece::Padded(Field::Century)),
    ("Q", Piece::Padded(Field::Quarter)),
    ("MONTH", Piece::Name(Name { width: LONGEST_NAME, ..Name::full(Named::Month) })),
    ("MON", Piece::Name(Name::short(Named::Month))),
    ("MM", Piece::Padded(Field::Month)),
    ("WW", Piece::Padded(Field::WeekOfYear)),
    ("W", Piece::Padded(Field::WeekOfMonth)),
    ("DAY", Piece::Name(Name { width: LONGEST_NAME, ..Name::full(Named::Day) })),
    ("DY", Piece::Name(Name::short(Named::Day))),
    ("DDD", Piece::Padded(Field::DayOfYear)),
    ("DD", Piece::Padded(Field::Day)),
    ("D", Piece::Padded(Field::WeekdayFromOne)),
    ("J", Piece::Padded(Field::JulianDay)),
    ("HH24", Piece::Padded(Field::Hour)),
    ("HH12", Piece::Padded(Field::HourOfHalf)),
    ("HH", Piece::Padded(Field::HourOfHalf)),
    ("MI", Piece::Padded(Field::Minute)),
    ("SSSSS", Piece::Padded(Field::SecondOfDay)),
    ("SSSS", Piece::Padded(Field::SecondOfDay)),
    ("SS", Piece::Padded(Field::Second)),
    ("MS", Piece::Fraction(3)),
    ("US", Piece::Fraction(6)),
    ("FF1", Piece::Fraction(1)),
    ("FF2", Piece::Fraction(2)),
    ("FF3", Piece::Fraction(3)),
    ("FF4", Piece::Fraction(4)),
    ("FF5", Piece::Fraction(5)),
    ("FF6", Piece::Fraction(6)),
    ("AM", Piece::Name(Name::full(Named::HalfOfDay))),
    ("PM", Piece::Name(Name::full(Named::HalfOfDay))),
    ("TZH:TZM", Piece::Offset("+00:00")),
    ("TZHTZM", Piece::Offset("+0000")),
    ("TZH", Piece::Offset("+00")),
    ("OF", Piece::Offset("+00")),
    ("TZ", Piece::Zone),
];

pub(super) fn parse(pattern: &str) -> Result<Format> {
    let mut pieces = Vec::new();
    let mut rest = pattern;
    while let Some(letter) = rest.chars().next() {
        if letter == '"' {
            pieces.extend(quoted(&mut rest).chars().map(Piece::Literal));
        } else if let Some(after) = rest.strip_prefix("\\\"") {
            pieces.push(Piece::Literal('"'));
            rest = after;
        } else if !letter.is_ascii_alphabetic() && letter != '%' {
            pieces.push(Piece::Literal(letter));
            rest = &rest[letter.len_utf8()..];
        } else {
            let piece = ordinal(&mut rest, pieces.last()).or_else(|| piece(&mut rest));
            pieces.push(piece.ok_or_else(|| unknown(pattern, rest, "'YYYY-MM-DD HH24:MI:SS'"))?);
        }
    }
    Ok(Format { pieces, is_loose: true })
}

pub(super) fn unknown(pattern: &str, rest: &str, example: &str) -> Fault {
    Fault::invalid(format!("the pattern '{pattern}' is not known from `{rest}` on"))
        .with_hint(format!("write one such as {example}, with any other text in double quotes"))
}

/// The text between the quote that `rest` begins with and the next.
pub(super) fn quoted(rest: &mut &str) -> String {
    let mut text = String::new();
    let mut letters = rest.chars();
    letters.next();
    while let Some(letter) = letters.next().filter(|letter| *letter != '"') {
        text.push(if letter == '\\' { letters.next().unwrap_or(letter) } else { letter });
    }
    *rest = letters.as_str();
    text
}

/// Takes the word from the start of `rest`, and gives the case that it has there.
pub(super) fn eat(rest: &mut &str, word: &str) -> Option<Case> {
    let (found, after) = rest.split_at_checked(word.len()).filter(|(found, _)| found.eq_ignore_ascii_case(word))?;
    let has_capitals = |text: &str| text.contains(|letter: char| letter.is_ascii_uppercase());
    let case = match (found == word, has_capitals(found), has_capitals(&found[1..])) {
        (true, ..) => Case::Upper,
        (_, false, _) => Case::Lower,
        (_, _, false) if ["MONTH", "MON", "DAY", "DY"].contains(&word) => Case::Title,
        _ => return None,
    };
    *rest = after;
    Some(case)
}

fn ordinal(rest: &mut &str, before: Option<&Piece>) -> Option<Piece> {
    before.filter(|piece| matches!(piece, Piece::Padded(_) | Piece::Bare(_)))?;
    eat(rest, "TH").map(Piece::Ordinal)
}

fn piece(rest: &mut &str) -> Option<Piece> {
    let mut after = *rest;
    let is_bare = eat(&mut after, FILL_MODE).is_some();
    let (piece, case) = PATTERNS.iter().find_map(|(word, piece)| Some((*piece, eat(&mut after, word)?)))?;
    let piece = match piece {
        Piece::Padded(field) if is_bare => Piece::Bare(field),
        Piece::Name(name) => Piece::Name(Name { case, width: if is_bare { 0 } else { name.width }, ..name }),
        Piece::Zone if case == Case::Lower => return None,
        other => other,
    };
    *rest = after;
    Some(piece)
}
