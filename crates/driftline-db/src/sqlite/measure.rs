//! Settles a column's type from what it declares and from every value.

use driftline_core::{Column, Type, Warning};
use driftline_values::excerpt;
use rusqlite::types::ValueRef;
use serde::de::IgnoredAny;

use super::builder::{self, spell};
use super::declared::Declared;
use super::iso::Iso;
use crate::measure::{Digits, retyped};
use crate::special_value::MICROS_PER_DAY;

/// A kind of value. Text is told apart only as far as the declared type asks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// 0 or 1.
    Bit,
    /// Another integer that a float holds.
    Integer,
    LongInteger,
    Real,
    Infinite,
    Date,
    Timestamp,
    Instant,
    Time,
    Json,
    Text,
    LongText,
    Blob,
}

use Kind::{Bit, Blob, Date, Infinite, Instant, Integer, Json, LongInteger, LongText, Real, Text, Time, Timestamp};

const INTEGERS: &[Kind] = &[Bit, Integer, LongInteger];
const FLOATS: &[Kind] = &[Bit, Integer, Real, Infinite];
const NUMBERS: &[Kind] = &[Bit, Integer, LongInteger, Real, Infinite];

pub(super) struct ValueStats {
    declared: Declared,
    /// The first value of each kind, in the order in which they came.
    examples: Vec<(Kind, String)>,
    digits: Digits,
    scratch: String,
}

impl ValueStats {
    pub(super) fn new(declared: Declared) -> Self {
        Self { declared, examples: Vec::new(), digits: Digits::default(), scratch: String::new() }
    }

    pub(super) fn observe(&mut self, value: ValueRef<'_>) {
        let kind = match (value, &self.declared) {
            (ValueRef::Null, _) => return,
            (_, Declared::As(Type::String(Some(most)))) => {
                let text = spell(value, &mut self.scratch);
                let most = *most as usize;
                if text.len() > most && text.chars().count() > most { LongText } else { Text }
            }
            (ValueRef::Integer(integer), _) => {
                let size = integer.unsigned_abs();
                self.digits.whole = self.digits.whole.max(size.checked_ilog10().map_or(0, |log| log + 1));
                match integer {
                    0 | 1 => Bit,
                    _ if size <= builder::LAST_EXACT_INTEGER => Integer,
                    _ => LongInteger,
                }
            }
            (ValueRef::Real(real), _) if real.is_infinite() => Infinite,
            // Such a column can be a decimal only in a compound query, which is not worth the digits' cost.
            (ValueRef::Real(_), Declared::As(Type::Float64)) => Real,
            (ValueRef::Real(real), _) => {
                let (whole, places) = builder::shortest_digits(real, &mut self.scratch);
                self.digits.whole = self.digits.whole.max(whole.len() as u32);
                self.digits.places = self.digits.places.max(places.len() as u32);
                Real
            }
            (ValueRef::Text(text), Declared::As(ty)) if ty.has_date() || *ty == Type::Time => match Iso::parse(text) {
                Some(Iso::Local(micros)) if micros % MICROS_PER_DAY == 0 => Date,
                Some(Iso::Local(_)) => Timestamp,
                Some(Iso::Instant(_)) => Instant,
                Some(Iso::Time(_)) => Time,
                None => Text,
            },
            (ValueRef::Text(text), Declared::As(Type::Json)) if is_json(text) => Json,
            (ValueRef::Text(_), _) => Text,
            (ValueRef::Blob(_), _) => Blob,
        };
        if !self.has(kind) {
            self.examples.push((kind, excerpt(spell(value, &mut self.scratch).as_bytes(), 60)));
        }
    }

    /// Gives the column its type, and says why if that is not the one to be expected. It keeps that of an
    /// `earlier` scan if that holds these values too.
    pub(super) fn settle(&self, column: &mut Column, earlier: Option<&Type>) -> Option<Warning> {
        let Some((first, _)) = self.examples.first() else {
            column.annotations.untyped = true;
            return None;
        };
        let least = self.least_type();
        if let Some(earlier) = earlier.filter(|earlier| **earlier != least && self.fits(earlier)) {
            column.ty = earlier.clone();
            return None;
        }
        let presumed = std::mem::replace(&mut column.ty, least);
        let name = &column.name;
        let ty = &column.ty;
        let db_type = column.db_type.as_deref().unwrap_or_default();
        let outside = |kinds: &[Kind]| self.examples.iter().find(|(kind, _)| !kinds.contains(kind));
        let (_, value) = match &self.declared {
            Declared::Anything if *ty != Type::TEXT => return None,
            Declared::Anything => {
                let (_, value) = outside(compatible(*first)).or(self.first_of(LongInteger))?;
                return Some(retyped(format!(
                    "column `{name}` mixes kinds of value, first at `{value}`, so it is {ty}"
                )));
            }
            _ if *ty == presumed => return None,
            Declared::Numeric if ty.is_number() => return None,
            Declared::As(Type::Timestamp) if *ty == Type::TimestampTz => return None,
            Declared::As(Type::Decimal(..)) if ty.is_number() => {
                return Some(retyped(format!(
                    "column `{name}` has more digits than its {db_type} allows, so it is {ty}"
                )));
            }
            _ => {
                let fitting = fitting(&presumed);
                let first_misfit =
                    self.examples.iter().find(|(kind, _)| !fitting.contains(kind) && !NUMBERS.contains(kind));
                first_misfit.or(outside(fitting)).or(self.examples.last())?
            }
        };
        Some(retyped(format!("column `{name}` is declared {db_type} but holds `{value}`, so it is {ty}")))
    }

    fn fits(&self, ty: &Type) -> bool {
        match ty {
            Type::String(length) => length.is_none(),
            Type::Decimal(precision, scale) => {
                let has_room = self.digits.places <= (*scale).into() && self.digits.whole <= (precision - scale).into();
                has_room && self.only(NUMBERS) && !self.has(Infinite) && self.declared != Declared::As(Type::Float64)
            }
            _ => self.only(fitting(ty)),
        }
    }

    fn least_type(&self) -> Type {
        match &self.declared {
            Declared::As(Type::Decimal(precision, scale)) if self.only(NUMBERS) => {
                let places = self.digits.places.max((*scale).into());
                let widened = Type::decimal(self.digits.whole.max((precision - scale).into()), places);
                widened.or_else(|| self.decimal()).or_else(|| self.float()).unwrap_or(Type::TEXT)
            }
            Declared::As(ty) if self.only(fitting(ty)) => ty.clone(),
            Declared::As(Type::Binary | Type::Json | Type::String(_)) => Type::TEXT,
            _ if self.only(INTEGERS) => Type::Int64,
            Declared::As(Type::Float64) => Type::TEXT,
            Declared::Numeric | Declared::As(Type::Int64) if self.only(NUMBERS) => {
                self.decimal().or_else(|| self.float()).unwrap_or(Type::TEXT)
            }
            _ if self.only(NUMBERS) => self.float().or_else(|| self.decimal()).unwrap_or(Type::TEXT),
            Declared::Anything if self.only(&[Blob]) => Type::Binary,
            _ => {
                let mut moments = [Type::Timestamp, Type::TimestampTz, Type::Time].into_iter();
                moments.find(|ty| self.only(fitting(ty))).unwrap_or(Type::TEXT)
            }
        }
    }

    fn decimal(&self) -> Option<Type> {
        Type::decimal(self.digits.whole, self.digits.places).filter(|_| !self.has(Infinite))
    }

    fn float(&self) -> Option<Type> {
        self.only(FLOATS).then_some(Type::Float64)
    }

    fn first_of(&self, wanted: Kind) -> Option<&(Kind, String)> {
        self.examples.iter().find(|(kind, _)| *kind == wanted)
    }

    fn has(&self, kind: Kind) -> bool {
        self.first_of(kind).is_some()
    }

    fn only(&self, kinds: &[Kind]) -> bool {
        self.examples.iter().all(|(kind, _)| kinds.contains(kind))
    }
}

/// The kinds that a declared type holds.
fn fitting(ty: &Type) -> &'static [Kind] {
    match ty {
        Type::Boolean => &[Bit],
        Type::Int64 => INTEGERS,
        Type::Float64 => FLOATS,
        Type::Decimal(..) => NUMBERS,
        Type::Date => &[Date],
        Type::Timestamp => &[Date, Timestamp],
        Type::TimestampTz => &[Instant],
        Type::Time => &[Time],
        // SQLite stores the JSON text `12` as a number.
        Type::Json => &[Json, Bit, Integer, LongInteger, Real],
        Type::Binary => &[Blob, Text],
        _ => &[Text],
    }
}

/// The kinds that can share a column of no declared type with this one.
fn compatible(kind: Kind) -> &'static [Kind] {
    match kind {
        Text => &[Text],
        Blob => &[Blob],
        _ => NUMBERS,
    }
}

fn is_json(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}
