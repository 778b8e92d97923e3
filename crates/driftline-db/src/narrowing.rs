//! The part of a scan that one query needs.

use chrono::{Datelike, NaiveDateTime};

/// The database may send more rows than are asked for, but never fewer.
#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    /// Positions in [`crate::Scan::columns`], ascending and not empty.
    pub columns: Vec<usize>,
    /// A row is wanted only if all of them are true of it, as Driftline reads it.
    pub filters: Vec<Filter>,
    /// So many rows of each split are enough. Only for where there is no filter.
    pub limit: Option<usize>,
}

/// It has no `NOT`, so to let more rows pass a part of it lets no fewer pass the whole.
#[derive(Clone, Debug)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    /// Of the column at this position in [`crate::Scan::columns`].
    Column(usize, Test),
}

#[derive(Clone, Debug)]
pub enum Test {
    IsNull,
    IsNotNull,
    Compare(Comparison, Constant),
    /// Not empty.
    Among(Vec<Constant>),
    /// The text has no `%`, `_` or `\`.
    StartsWith(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Differs,
    Below,
    AtMost,
    Above,
    AtLeast,
}

/// Of its column's type.
#[derive(Clone, Debug)]
pub enum Constant {
    Truth(bool),
    /// Digits, with a sign and a point if need be.
    Number(String),
    /// Finite.
    Float(f64),
    /// A date is its midnight, and an instant its time in UTC.
    Moment(NaiveDateTime),
    Text(String),
}

impl Narrowing {
    /// `spell` gives a system's condition for a test, if it has one that leaves out no row that passes.
    pub(crate) fn conditions(&self, spell: impl Fn(usize, &Test) -> Option<String>) -> Vec<String> {
        self.filters.iter().filter_map(|filter| filter.condition(&spell)).collect()
    }

    /// The chosen ones, of one for each of the scan's columns.
    pub(crate) fn pick<T: Clone>(&self, all: &[T]) -> Vec<T> {
        self.columns.iter().filter_map(|at| all.get(*at)).cloned().collect()
    }

    /// What ends a SELECT, in the systems that have `LIMIT`.
    pub(crate) fn limit_clause(&self) -> String {
        let limit = self.limit.and_then(|limit| i64::try_from(limit).ok());
        limit.map_or(String::new(), |limit| format!(" limit {limit}"))
    }
}

impl Filter {
    /// In brackets.
    fn condition(&self, spell: &impl Fn(usize, &Test) -> Option<String>) -> Option<String> {
        let condition = match self {
            Self::Column(at, test) => spell(*at, test)?,
            Self::All(parts) => joined(parts.iter().filter_map(|part| part.condition(spell)), "and")?,
            Self::Any(parts) => {
                joined(parts.iter().map(|part| part.condition(spell)).collect::<Option<Vec<_>>>()?, "or")?
            }
        };
        Some(format!("({condition})"))
    }
}

fn joined(conditions: impl IntoIterator<Item = String>, word: &str) -> Option<String> {
    conditions.into_iter().reduce(|earlier, next| format!("{earlier} {word} {next}"))
}

impl Test {
    /// For constants that the system compares just as Driftline does.
    pub(crate) fn exactly(&self, value: &str, literal: impl Fn(&Constant) -> Option<String>) -> Option<String> {
        match self {
            Self::Compare(comparison, bound) => Some(format!("{value} {} {}", comparison.symbol(), literal(bound)?)),
            Self::Among(constants) => Some(format!("{value} in ({})", list(constants, literal)?)),
            _ => None,
        }
    }

    /// For constants that it compares only roughly. `from` and `up_to` give conditions that the constant itself passes,
    /// as does all that lies on that side of it.
    pub(crate) fn roughly<T: Copy + PartialOrd>(
        &self,
        read: impl Fn(&Constant) -> Option<T>,
        from: impl Fn(T) -> Option<String>,
        up_to: impl Fn(T) -> Option<String>,
    ) -> Option<String> {
        match self {
            Self::Compare(Comparison::Above | Comparison::AtLeast, bound) => from(read(bound)?),
            Self::Compare(Comparison::Below | Comparison::AtMost, bound) => up_to(read(bound)?),
            Self::Among(constants) => {
                let values = constants.iter().map(read).collect::<Option<Vec<T>>>()?;
                let least = values.iter().copied().reduce(|a, b| if b < a { b } else { a })?;
                let greatest = values.iter().copied().reduce(|a, b| if b > a { b } else { a })?;
                joined(from(least).into_iter().chain(up_to(greatest)), "and")
            }
            _ => None,
        }
    }
}

/// With commas between them.
pub(crate) fn list(constants: &[Constant], literal: impl Fn(&Constant) -> Option<String>) -> Option<String> {
    Some(constants.iter().map(literal).collect::<Option<Vec<_>>>()?.join(", "))
}

/// No literal holds a zero byte, and U+FFFD may stand in for other bytes.
pub(crate) fn is_sendable(text: &str) -> bool {
    !text.contains(['\0', char::REPLACEMENT_CHARACTER])
}

pub(crate) fn hexadecimal(text: &str) -> String {
    format!("X'{}'", text.bytes().map(|byte| format!("{byte:02X}")).collect::<String>())
}

impl Comparison {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Differs => "<>",
            Self::Below => "<",
            Self::AtMost => "<=",
            Self::Above => ">",
            Self::AtLeast => ">=",
        }
    }
}

impl Constant {
    /// A truth is 1 or 0.
    pub(crate) fn digits(&self) -> Option<String> {
        match self {
            Self::Truth(truth) => Some(u8::from(*truth).to_string()),
            Self::Number(digits) => Some(digits.clone()),
            _ => None,
        }
    }

    /// The nearest one.
    pub(crate) fn float(&self) -> Option<f64> {
        match self {
            Self::Float(float) => Some(*float),
            Self::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    /// The first and the last year have the stand-ins for the infinities, which compare otherwise than those.
    pub(crate) fn moment(&self) -> Option<NaiveDateTime> {
        let Self::Moment(moment) = self else { return None };
        (2..9999).contains(&moment.year()).then_some(*moment)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        let Self::Text(text) = self else { return None };
        is_sendable(text).then_some(text)
    }
}
