//! What meant something else in DataFusion's dialect, in which the first release stored its derived columns.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use crate::syntax::ast::{Call, Expr, Kind};
use crate::syntax::{TokenKind, tokens};
use crate::value::Value;
use crate::value::intervals::Interval;
use crate::value::types::{INTERVAL, TEXT, digits, timestamptz};

/// These give a whole number when they have one argument.
const ROUNDINGS: [&str; 4] = ["trunc", "round", "floor", "ceil"];
/// These read a timestamp's date and time, which for an instant were those in its own zone.
const CLOCK_READERS: [&str; 5] = ["date_part", "datepart", "to_char", "date_format", "to_date"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    IntegerDivision,
    DecimalDivision,
    RealDivision,
    CastToInteger,
    IntegerToDate,
    Xor,
    /// Only the type differs.
    DateAndInterval,
    InstantAndInterval,
    SpellingOfTime,
    SpellingOfFloat,
    PatternOfDate,
    TimeZone,
    BackslashInLike,
    SimilarTo,
    NegativeStart,
    EmptySeparator,
    Digest,
    Hexadecimal,
}

impl Change {
    pub fn cause(self) -> &'static str {
        match self {
            Self::IntegerDivision => "`/` dropped the remainder, where it now gives a float",
            Self::DecimalDivision => "`/` gave a decimal with four more places, where it now gives a float",
            Self::RealDivision => "`/` of a float32 gave a float32, where it now gives a float64",
            Self::CastToInteger => "a cast to an integer dropped the fraction, where it now rounds",
            Self::IntegerToDate => "an integer cast to a date was days since 1970, where it now spells the day",
            Self::Xor => "`^` was an exclusive or, where it is now a power",
            Self::DateAndInterval => "a date and whole days or months gave a date, where they now give a timestamp",
            Self::InstantAndInterval => {
                "an instant went back by months and then by time, where the time now comes first"
            }
            Self::SpellingOfTime => "timestamps, times and intervals are now spelled otherwise as text",
            Self::SpellingOfFloat => "a float as text was 1e20, where it is now 1e+20",
            Self::PatternOfDate => "`to_char` copied letters such as YYYY, where it now fills them in",
            Self::TimeZone => "AT TIME ZONE gave an instant that kept its zone, where it now converts to or from it",
            Self::BackslashInLike => "a backslash was an escape in LIKE, where it is now itself",
            Self::SimilarTo => "SIMILAR TO took a regular expression, where it now takes the standard's patterns",
            Self::NegativeStart => {
                "a negative start of a substring lay before the text, where it now counts from the end"
            }
            Self::EmptySeparator => "an empty separator left the text whole, where it now parts its characters",
            Self::Digest => "`sha256` gave bytes, where it now gives their digits",
            Self::Hexadecimal => "`to_hex` gave small letters, where it now gives capitals",
        }
    }

    /// It follows "to keep the old values,".
    pub fn remedy(self) -> &'static str {
        match self {
            Self::IntegerDivision | Self::CastToInteger => {
                "write a // b for a / b, and trunc(x) inside a cast to an integer"
            }
            Self::DecimalDivision => {
                "scale a // b, which drops the remainder as trunc does: (a * 1000000 // b) * 0.000001 has six places"
            }
            Self::RealDivision => "cast the quotient to real",
            Self::IntegerToDate => "write date '1970-01-01' + n",
            Self::Xor => "write xor(a, b) for a ^ b, as // gives the old / and trunc the old cast",
            Self::DateAndInterval => "cast the sum to a date",
            Self::InstantAndInterval => "add the months, and then the rest",
            Self::SpellingOfTime => "spell it out, as in strftime(t, '%Y-%m-%dT%H:%M:%S')",
            Self::SpellingOfFloat => "spell it out, with printf or a cast to a decimal",
            Self::PatternOfDate => "write the pattern as plain text",
            Self::TimeZone => "put AT TIME ZONE only on an instant whose date or time is read, or last on a local time",
            Self::BackslashInLike => "add ESCAPE '\\'",
            Self::SimilarTo => "write regexp_matches(text, pattern)",
            Self::NegativeStart => "start at 1",
            Self::EmptySeparator => "write [text]",
            Self::Digest => "write unhex(sha256(x))",
            Self::Hexadecimal => "write lower(to_hex(n))",
        }
    }
}

/// `bind` gives the value of a part of the expression.
pub(crate) fn changes_in(sql: &str, whole: &Expr, bind: &dyn Fn(&Expr) -> Option<Value>) -> Vec<Change> {
    let finder = Finder { bind };
    let has_xor = tokens(sql).0.iter().any(|token| token.kind == TokenKind::Symbol && token.text == "^");
    let mut changes = if has_xor { vec![Change::Xor] } else { Vec::new() };
    let mut unseen = vec![(whole, None)];
    while let Some((part, parent)) = unseen.pop() {
        match &part.kind {
            Kind::Cast { value, ty, .. } => {
                changes.extend(finder.in_cast(value, &ty.ty));
                unseen.push((value, Some(part)));
            }
            Kind::Call(call) => {
                changes.extend(finder.in_call(call, parent));
                unseen.extend(call.arguments.iter().map(|argument| (&argument.value, Some(part))));
            }
            _ => {}
        }
    }
    // An interval is stored as text.
    if finder.type_of(whole) == Some(INTERVAL) {
        changes.push(Change::SpellingOfTime);
    }
    changes
}

struct Finder<'a> {
    bind: &'a dyn Fn(&Expr) -> Option<Value>,
}

impl Finder<'_> {
    fn type_of(&self, expr: &Expr) -> Option<DataType> {
        (self.bind)(expr).map(|value| value.ty)
    }

    fn text_of(&self, expr: &Expr) -> Option<String> {
        (self.bind)(expr)?.constant_text().map(String::from)
    }

    fn in_cast(&self, value: &Expr, to: &DataType) -> Option<Change> {
        let from = self.type_of(value)?;
        let has_fraction = from.is_floating() || matches!(from, DataType::Decimal128(_, 1..));
        match to {
            _ if to.is_integer() => (has_fraction && !is_whole(value)).then_some(Change::CastToInteger),
            DataType::Date32 => from.is_integer().then_some(Change::IntegerToDate),
            _ if *to == TEXT => self.in_spelling(value),
            _ => None,
        }
    }

    fn in_spelling(&self, value: &Expr) -> Option<Change> {
        match self.type_of(value)? {
            DataType::Timestamp(..) | DataType::Time64(_) | DataType::Interval(_) => Some(Change::SpellingOfTime),
            ty => ty.is_floating().then_some(Change::SpellingOfFloat),
        }
    }

    fn in_call(&self, call: &Call, parent: Option<&Expr>) -> Option<Change> {
        let arguments: Vec<&Expr> = call.arguments.iter().map(|argument| &argument.value).collect();
        let is_within = |names: &[&str]| parent.is_some_and(|parent| is_call_of(parent, names));
        match (call.name.as_str(), &arguments[..]) {
            ("/", [left, right]) => in_division(&[self.type_of(left)?, self.type_of(right)?], parent),
            ("+" | "-", [left, right]) => {
                let types = [self.type_of(left)?, self.type_of(right)?];
                if types.contains(&timestamptz()) {
                    return [left, right].into_iter().find_map(|side| self.in_interval(side, call.name == "-"));
                }
                (types.contains(&INTERVAL) && types.contains(&DataType::Date32)).then_some(Change::DateAndInterval)
            }
            ("||" | "concat" | "concat_ws", _) => arguments.iter().find_map(|argument| self.in_spelling(argument)),
            ("to_char", [_, pattern]) => (!self.text_of(pattern)?.contains('%')).then_some(Change::PatternOfDate),
            ("timezone", [zone, moment]) => self.in_zone(zone, moment, parent),
            ("like" | "ilike", [_, pattern]) => {
                self.text_of(pattern)?.contains('\\').then_some(Change::BackslashInLike)
            }
            ("similar to", _) => Some(Change::SimilarTo),
            ("substr" | "substring", [_, start, ..]) => {
                ((self.bind)(start)?.constant_integer()? < 0).then_some(Change::NegativeStart)
            }
            ("string_to_array", [_, mark]) => self.text_of(mark)?.is_empty().then_some(Change::EmptySeparator),
            ("sha256", _) => (!is_within(&["encode", "unhex"])).then_some(Change::Digest),
            ("to_hex", _) => (!is_within(&["lower", "upper"])).then_some(Change::Hexadecimal),
            _ => None,
        }
    }

    /// For an interval by which an instant is moved.
    fn in_interval(&self, length: &Expr, is_subtracted: bool) -> Option<Change> {
        let length = (self.bind)(length)?;
        let ScalarValue::IntervalMonthDayNano(Some(length)) = length.constant()? else { return None };
        let length = Interval::from(*length).times(if is_subtracted { -1 } else { 1 }).ok()?;
        (length.months != 0 && length.micros != 0 && length.has_negative_part()).then_some(Change::InstantAndInterval)
    }

    /// It gave an instant whose clock was the zone's. Now an instant gives only that clock, and a local time only the instant.
    fn in_zone(&self, zone: &Expr, moment: &Expr, parent: Option<&Expr>) -> Option<Change> {
        let reads_clock = parent.is_some_and(|parent| self.reads_clock(parent));
        let is_changed = if matches!(self.type_of(moment)?, DataType::Timestamp(_, Some(_))) {
            !reads_clock
        } else {
            let is_utc = self.text_of(zone).is_some_and(|zone| zone.eq_ignore_ascii_case("utc"));
            !is_utc && (reads_clock || parent.is_some_and(|parent| is_call_of(parent, &["date_trunc"])))
        };
        is_changed.then_some(Change::TimeZone)
    }

    fn reads_clock(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Cast { ty, .. } => matches!(ty.ty, DataType::Date32 | DataType::Time64(_)),
            Kind::Call(call) if CLOCK_READERS.contains(&call.name.as_str()) => {
                let part = call.arguments.first().and_then(|part| self.text_of(&part.value));
                !part.is_some_and(|part| part.eq_ignore_ascii_case("epoch"))
            }
            _ => false,
        }
    }
}

fn in_division(types: &[DataType], parent: Option<&Expr>) -> Option<Change> {
    if types.iter().all(DataType::is_integer) {
        let is_truncated = parent.is_some_and(|parent| is_call_of(parent, &["trunc"]) && is_whole(parent));
        (!is_truncated).then_some(Change::IntegerDivision)
    } else if types.iter().all(|ty| *ty == DataType::Float32 || ty.is_integer()) {
        let is_real = |parent: &Expr| matches!(&parent.kind, Kind::Cast { ty, .. } if ty.ty == DataType::Float32);
        (!parent.is_some_and(is_real)).then_some(Change::RealDivision)
    } else {
        types.iter().all(|ty| digits(ty).is_some()).then_some(Change::DecimalDivision)
    }
}

fn is_call_of(expr: &Expr, names: &[&str]) -> bool {
    matches!(&expr.kind, Kind::Call(call) if names.contains(&call.name.as_str()))
}

/// Whether it has no fraction, whatever its type.
fn is_whole(expr: &Expr) -> bool {
    let Kind::Call(call) = &expr.kind else { return false };
    let has_no_places = match &call.arguments[..] {
        [_] => true,
        [_, places] => matches!(&places.value.kind, Kind::Number(digits) if digits == "0"),
        _ => false,
    };
    call.name == "//" || (has_no_places && ROUNDINGS.contains(&call.name.as_str()))
}
