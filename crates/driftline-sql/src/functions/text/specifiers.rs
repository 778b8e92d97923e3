//! `printf` and `format`: writing one value.

use std::iter::repeat_n;

use super::columns::check_size;
use super::slices::between;
use crate::value::to_text::float_text;
use crate::{Fault, Result};

const USUAL_PRECISION: usize = 6;
const MOST_PRECISION: usize = 1000;
/// Below it, `g` writes an exponent.
const LEAST_PLAIN_EXPONENT: i64 = -4;

#[derive(Clone, Copy, Debug)]
pub(super) enum Argument<'a> {
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Align {
    Left,
    Center,
    Right,
}

#[derive(Debug, Default)]
pub(super) struct Specifier {
    pub fill: Option<char>,
    pub align: Option<Align>,
    /// For a number that is not negative.
    pub sign: Option<char>,
    /// Such as `0x`.
    pub has_prefix: bool,
    pub pads_with_zeros: bool,
    pub width: usize,
    /// Between thousands.
    pub separator: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

impl Specifier {
    pub(super) fn write(&self, argument: Argument, out: &mut String) -> Result<()> {
        check_size(out.len().saturating_add(self.width))?;
        match (argument, self.kind) {
            (Argument::Text(text), None | Some('s')) => {
                let most = self.precision.and_then(|most| i64::try_from(most).ok()).unwrap_or(i64::MAX);
                self.pad(between(text, 0, most), Align::Left, out);
            }
            (Argument::Text(text), Some(kind)) => {
                return Err(Fault::failed(format!("`{kind}` formats a number, and `{text}` is text"))
                    .with_hint("format it with s, or cast it to a number"));
            }
            _ if self.precision > Some(MOST_PRECISION) => {
                return Err(Fault::failed(format!("a number cannot be written with over {MOST_PRECISION} places")));
            }
            (Argument::Boolean(truth), None | Some('s')) => self.pad(&truth.to_string(), Align::Left, out),
            (Argument::Boolean(truth), _) => self.write_integer(truth.into(), out)?,
            (Argument::Integer(number), _) => self.write_integer(number, out)?,
            (Argument::Float(number), _) => self.write_float(number, out)?,
        }
        Ok(())
    }

    fn write_integer(&self, number: i128, out: &mut String) -> Result<()> {
        let size = number.unsigned_abs();
        let least = self.precision.unwrap_or(0);
        let (prefix, digits) = match self.kind {
            Some('x') => ("0x", format!("{size:0least$x}")),
            Some('X') => ("0X", format!("{size:0least$X}")),
            Some('o') => (if size == 0 { "" } else { "0" }, format!("{size:0least$o}")),
            Some('b') => ("0b", format!("{size:0least$b}")),
            Some('c') => {
                let character = u32::try_from(number).ok().and_then(char::from_u32);
                ("", character.ok_or_else(|| Fault::failed(format!("no character has the code {number}")))?.into())
            }
            Some('f' | 'F') => match self.precision.unwrap_or(USUAL_PRECISION) {
                0 => ("", self.grouped(&size.to_string())),
                places => ("", self.grouped(&format!("{size}.{}", "0".repeat(places)))),
            },
            Some('e' | 'E' | 'g' | 'G') => return self.write_float(number as f64, out),
            None if self.precision.is_some() => return Err(needs_kind()),
            _ => ("", self.grouped(&format!("{size:0least$}"))),
        };
        self.write_number(number < 0, if self.has_prefix { prefix } else { "" }, &digits, out);
        Ok(())
    }

    fn write_float(&self, number: f64, out: &mut String) -> Result<()> {
        let size = number.abs();
        let precision = self.precision.unwrap_or(USUAL_PRECISION);
        let digits = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            None | Some('s') if self.precision.is_some() => return Err(needs_kind()),
            None | Some('s') => float_text(size),
            Some('f' | 'e' | 'g') if !size.is_finite() => float_text(size),
            Some('f') if self.has_prefix && precision == 0 => format!("{size:.0}."),
            Some('f') => format!("{size:.precision$}"),
            Some('e') => {
                let (mantissa, exponent) = scientific(size, precision);
                format!("{mantissa}e{exponent:+03}")
            }
            Some('g') => general(size, precision.max(1), self.has_prefix),
            Some(kind) => {
                return Err(Fault::failed(format!("`{kind}` formats an integer, and {} is none", float_text(number)))
                    .with_hint("format it with .0f, or cast it to an integer"));
            }
        };
        let is_capital = self.kind.is_some_and(|kind| kind.is_ascii_uppercase());
        let digits = if is_capital { digits.to_uppercase() } else { digits };
        self.write_number(number.is_sign_negative(), "", &self.grouped(&digits), out);
        Ok(())
    }

    fn grouped(&self, number: &str) -> String {
        let whole = number.bytes().take_while(u8::is_ascii_digit).count();
        let mut grouped = String::new();
        for (index, character) in number.chars().enumerate() {
            grouped.extend(self.separator.filter(|_| (1..whole).contains(&index) && (whole - index).is_multiple_of(3)));
            grouped.push(character);
        }
        grouped
    }

    fn write_number(&self, is_negative: bool, prefix: &str, digits: &str, out: &mut String) {
        let mut text: String = if is_negative { Some('-') } else { self.sign }.into_iter().collect();
        text.push_str(prefix);
        if self.pads_with_zeros {
            text.extend(repeat_n('0', self.width.saturating_sub(text.len() + digits.chars().count())));
        }
        text.push_str(digits);
        self.pad(&text, Align::Right, out);
    }

    fn pad(&self, text: &str, usual: Align, out: &mut String) {
        let missing = self.width.saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(usual) {
            Align::Left => 0,
            Align::Center => missing / 2,
            Align::Right => missing,
        };
        let fill = self.fill.unwrap_or(' ');
        out.extend(repeat_n(fill, before));
        out.push_str(text);
        out.extend(repeat_n(fill, missing - before));
    }
}

fn needs_kind() -> Fault {
    Fault::failed("a number's precision needs a letter after it").with_hint(".2f gives two places, and .2g two digits")
}

fn scientific(number: f64, places: usize) -> (String, i64) {
    let text = format!("{number:.places$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
    (mantissa.into(), exponent.parse().unwrap_or(0))
}

/// With this many digits that count, and an exponent only if it needs one.
fn general(number: f64, digits: usize, keeps_zeros: bool) -> String {
    let trimmed = |text: String| {
        if keeps_zeros || !text.contains('.') { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
    };
    let (mantissa, exponent) = scientific(number, digits - 1);
    match usize::try_from(digits as i64 - 1 - exponent) {
        Ok(places) if exponent >= LEAST_PLAIN_EXPONENT => trimmed(format!("{number:.places$}")),
        _ => format!("{}e{exponent:+03}", trimmed(mantissa)),
    }
}
