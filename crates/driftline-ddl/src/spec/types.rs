//! The SQL type for each of Driftline's, and the values that a system keeps.

use driftline_core::Type;

use super::Length;
use crate::definition::SqlType;
use crate::{Definition, Identifier, QualifiedName};

/// A sign, a zero and a point, and 38 digits.
pub(crate) const DECIMAL_CHARS: u32 = 41;
/// As in `23:59:59.999999`.
pub(crate) const TIME_CHARS: u32 = 15;

/// Values whose type is `None` are kept as text.
#[derive(Clone, Copy, Debug)]
pub struct Types {
    pub boolean: &'static str,
    /// Of 16, 32 and 64 bits. One that has the name of the widest holds as much.
    pub integers: [&'static str; 3],
    /// Of 32 and 64 bits, likewise.
    pub floats: [&'static str; 2],
    /// From its precision and its scale.
    pub decimal: fn(u8, u8) -> Option<String>,
    /// The type of a decimal whose size was only inferred, if the system has one that takes any.
    pub unsized_decimal: Option<&'static str>,
    /// A type that holds any so many characters, however the system counts them. `None` if they are too many.
    pub varchar: fn(u32) -> Option<String>,
    pub varchar_counts_bytes: bool,
    /// For text of any length.
    pub text: &'static str,
    /// What that holds, where it is little enough to matter.
    pub most_text_bytes: Option<u32>,
    /// Columns of that type can be compared and grouped by.
    pub compares_text: bool,
    pub binary: &'static str,
    pub date: &'static str,
    pub time: Option<&'static str>,
    pub timestamp: &'static str,
    pub timestamp_tz: &'static str,
    pub json: Option<&'static str>,
    pub nested: Nested,
    /// Another type for a column of a primary key, where the usual one cannot be indexed.
    pub in_key: fn(&Type) -> Option<&'static str>,
    /// Whether the system turns stored values of this type into the text that a file would have.
    pub casts_to_text: fn(&Type) -> bool,
    pub keeps: Keeps,
    pub stand_ins: StandIns,
    /// `None` where a column has no default.
    pub defaults: Option<Defaults>,
    /// `None` where a column holds only values of its type.
    pub affinity: Option<Affinity>,
}

/// How lists and structs are kept.
#[derive(Clone, Copy, Debug)]
pub enum Nested {
    /// As JSON in a column of text.
    Text,
    /// A list of plain values is an array, whose items have the limits of their type. Anything else is a `document`.
    Arrays { document: &'static str },
    /// In types that take any content.
    Documents { list: &'static str, record: &'static str },
    /// In a type that spells out all that is in it.
    Typed(fn(&Type) -> String),
}

/// The odd values that a column keeps as they are. Any other is a reject.
#[derive(Clone, Copy, Debug)]
pub struct Keeps {
    pub nul: bool,
    pub empty_text: bool,
    pub nan: bool,
    pub infinity: bool,
}

/// Types that the catalogue shows as others.
#[derive(Clone, Copy, Debug)]
pub struct StandIns {
    /// As timestamps with no zone.
    pub instants: bool,
    /// As numbers.
    pub booleans: bool,
    /// As decimals.
    pub integers: bool,
}

/// How constants are spelled after `DEFAULT`.
#[derive(Clone, Copy, Debug)]
pub struct Defaults {
    /// With its quotes.
    pub longest: Length,
    /// False and true.
    pub booleans: [&'static str; 2],
    /// A string literal will do for a column of JSON.
    pub takes_json: bool,
    /// Each is given its value as in `2031-01-02 03:04:05`, and an instant in UTC.
    pub date: fn(&str) -> String,
    pub time: fn(&str) -> String,
    pub timestamp: fn(&str) -> String,
    pub timestamp_tz: fn(&str) -> String,
}

/// A column holds any value in any spelling. Its type only says what some are turned into, and no size is heeded.
#[derive(Clone, Copy, Debug)]
pub struct Affinity {
    /// Whether a SQL type leaves text that looks like a number as it is.
    pub keeps_text: fn(&str) -> bool,
    /// Whether the column stores values of a wider type as it is declared.
    pub stores: fn(&Definition, &Type) -> bool,
    /// The statement that gives each decimal in a column of text this many places.
    pub pad_places: fn(&QualifiedName, &Identifier, usize) -> String,
}

impl Types {
    pub(crate) fn keeps_as_text(&self, ty: &Type) -> bool {
        match ty {
            Type::Decimal(..) | Type::Time | Type::Json | Type::List(_) | Type::Struct(_) => {
                self.own_type(ty).is_none()
            }
            _ => false,
        }
    }

    /// Whether a column that holds this type is one of text.
    pub(crate) fn is_text(&self, ty: &Type) -> bool {
        matches!(ty, Type::String(_)) || self.keeps_as_text(ty)
    }

    pub(crate) fn sql_type(&self, ty: &Type) -> SqlType {
        match (ty, self.own_type(ty)) {
            (_, Some(sql)) if ty.is_integer() && sql == self.integers[2] => SqlType::new(sql, Type::Int64),
            (_, Some(sql)) if ty.is_float() && sql == self.floats[1] => SqlType::new(sql, Type::Float64),
            (_, Some(sql)) => SqlType::new(sql, ty.clone()),
            (Type::Decimal(..), None) => SqlType::new(self.ascii_type(DECIMAL_CHARS), ty.clone()),
            (Type::Time, None) => SqlType::new(self.ascii_type(TIME_CHARS), ty.clone()),
            (Type::Json | Type::List(_) | Type::Struct(_), None) => SqlType::new(self.text, ty.clone()),
            (Type::String(length), None) => self.text_type(*length),
            (_, None) => self.text_type(None),
        }
    }

    pub(crate) fn text_type(&self, length: Option<u32>) -> SqlType {
        match length.and_then(self.varchar) {
            Some(sql) => SqlType::new(sql, Type::String(length)),
            None => SqlType { most_bytes: self.most_text_bytes, ..SqlType::new(self.text, Type::TEXT) },
        }
    }

    /// `None` for text, and for what is kept as text.
    fn own_type(&self, ty: &Type) -> Option<String> {
        let sql = match ty {
            Type::Boolean => self.boolean,
            Type::Int16 => self.integers[0],
            Type::Int32 => self.integers[1],
            Type::Int64 => self.integers[2],
            Type::Float32 => self.floats[0],
            Type::Float64 => self.floats[1],
            Type::Decimal(precision, scale) => return (self.decimal)(*precision, *scale),
            Type::Binary => self.binary,
            Type::Date => self.date,
            Type::Time => self.time?,
            Type::Timestamp => self.timestamp,
            Type::TimestampTz => self.timestamp_tz,
            Type::Json => self.json?,
            Type::List(_) | Type::Struct(_) => return self.nested_type(ty),
            _ => return None,
        };
        Some(sql.into())
    }

    fn nested_type(&self, ty: &Type) -> Option<String> {
        Some(match (self.nested, ty) {
            (Nested::Text, _) => return None,
            (Nested::Arrays { .. }, Type::List(item)) if !matches!(**item, Type::List(_) | Type::Struct(_)) => {
                format!("{}[]", self.sql_type(item).sql)
            }
            (Nested::Arrays { document }, _) => document.into(),
            (Nested::Documents { list, .. }, Type::List(_)) => list.into(),
            (Nested::Documents { record, .. }, _) => record.into(),
            (Nested::Typed(spell), _) => spell(ty),
        })
    }

    fn ascii_type(&self, chars: u32) -> String {
        if self.varchar_counts_bytes { format!("VARCHAR({chars})") } else { self.text_type(Some(chars)).sql }
    }
}
