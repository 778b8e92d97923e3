//! The specifiers of `strftime` and `strptime`.

use super::pieces::{Field, Format, Name, Named, Piece};
use crate::{Fault, Result};

pub(super) fn parse(format: &str) -> Result<Format> {
    let mut pieces = Vec::new();
    let mut letters = format.chars();
    while let Some(letter) = letters.next() {
        if letter != '%' {
            pieces.push(Piece::Literal(letter));
            continue;
        }
        let is_bare = letters.as_str().starts_with('-');
        let letter = letters.nth(is_bare.into());
        match (letter.and_then(piece_of), letter.and_then(expansion_of), is_bare) {
            (Some(Piece::Padded(field)), _, true) => pieces.push(Piece::Bare(field)),
            (Some(piece), _, false) => pieces.push(piece),
            (_, Some(expansion), false) => pieces.extend(parse(expansion)?.pieces),
            _ => {
                let specifier = format!("%{}{}", if is_bare { "-" } else { "" }, String::from_iter(letter));
                return Err(Fault::invalid(format!("the format '{format}' has the unknown specifier `{specifier}`"))
                    .with_hint("write specifiers such as %Y-%m-%d %H:%M:%S, and %% for a percent sign"));
            }
        }
    }
    Ok(Format { pieces, is_loose: false })
}

fn piece_of(letter: char) -> Option<Piece> {
    Some(match letter {
        'Y' => Piece::Padded(Field::Year),
        'y' => Piece::Padded(Field::ShortYear),
        'G' => Piece::Padded(Field::IsoYear),
        'm' => Piece::Padded(Field::Month),
        'V' => Piece::Padded(Field::IsoWeek),
        'U' => Piece::Padded(Field::SundayWeek),
        'W' => Piece::Padded(Field::MondayWeek),
        'd' => Piece::Padded(Field::Day),
        'j' => Piece::Padded(Field::DayOfYear),
        'w' => Piece::Padded(Field::Weekday),
        'u' => Piece::Padded(Field::IsoWeekday),
        'H' => Piece::Padded(Field::Hour),
        'I' => Piece::Padded(Field::HourOfHalf),
        'M' => Piece::Padded(Field::Minute),
        'S' => Piece::Padded(Field::Second),
        'g' => Piece::Fraction(3),
        'f' => Piece::Fraction(6),
        'n' => Piece::Fraction(9),
        'a' => Piece::Name(Name::short(Named::Day)),
        'A' => Piece::Name(Name::full(Named::Day)),
        'b' | 'h' => Piece::Name(Name::short(Named::Month)),
        'B' => Piece::Name(Name::full(Named::Month)),
        'p' => Piece::Name(Name::full(Named::HalfOfDay)),
        'z' => Piece::Offset("+00"),
        'Z' => Piece::Zone,
        '%' => Piece::Literal('%'),
        _ => return None,
    })
}

fn expansion_of(letter: char) -> Option<&'static str> {
    Some(match letter {
        'c' => "%Y-%m-%d %H:%M:%S",
        'x' | 'F' => "%Y-%m-%d",
        'X' | 'T' => "%H:%M:%S",
        _ => return None,
    })
}
