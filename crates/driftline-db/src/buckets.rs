//! Divides a table's rows into buckets by their keys, in a way that a server and Driftline can both work out.
//!
//! Which bucket a key is in follows from stored digests, so it must never change.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type};
use driftline_core::{Result, Type};

/// Past so many ranges, a list of buckets is quicker to test than an index is to search.
const MOST_RANGES: usize = 64;
const TEXT_BUCKETS: i128 = 8191;
/// Of the first letter, the second, and the first of the last one, two and three.
const LETTER_WEIGHTS: [i128; 5] = [1, 7, 131, 779, 3757];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bucketing {
    /// All rows are in bucket 0.
    Whole,
    /// By a whole number, divided by two to this power.
    Ranges { shift: u32 },
    /// By some letters of a text, without its trailing spaces.
    Letters,
}

impl Bucketing {
    /// The finest for a column of this type.
    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::String(_) => Self::Letters,
            _ if ty.digits().is_some_and(|(_, places)| places == 0) => Self::Ranges { shift: 4 },
            _ => Self::Whole,
        }
    }

    /// Whether it can divide a column of this type.
    pub fn suits(self, ty: &Type) -> bool {
        self == Self::Whole || std::mem::discriminant(&self) == std::mem::discriminant(&Self::of(ty))
    }

    /// Wide enough for keys that lie so far apart. The buckets grow as the root of that, and so do the rows in each.
    pub(crate) fn for_span(self, span: u128) -> Self {
        let Self::Ranges { shift } = self else { return self };
        let bits = 128 - span.leading_zeros();
        Self::Ranges { shift: shift.max((bits / 2).saturating_sub(2)).max(bits.saturating_sub(14)) }
    }

    /// A null is in bucket 0.
    pub(crate) fn buckets(self, values: &ArrayRef) -> Result<Vec<i128>> {
        Ok(match self {
            Self::Whole => vec![0; values.len()],
            Self::Ranges { shift } => {
                let numbers = cast(values, &DataType::Decimal128(38, 0))?;
                let bucket = |key: i128| (key.abs() >> shift) * key.signum();
                numbers.as_primitive::<Decimal128Type>().iter().map(|key| key.map_or(0, bucket)).collect()
            }
            Self::Letters => {
                let texts = cast(values, &DataType::Utf8)?;
                texts.as_string::<i32>().iter().map(|key| key.map_or(0, bucket_of_text)).collect()
            }
        })
    }

    /// The same in SQL.
    pub(crate) fn sql(self, spelling: &BucketSql) -> String {
        let bucket = match self {
            Self::Whole => return "0".into(),
            Self::Ranges { shift } => (spelling.divide)(&spelling.column, 1 << shift),
            Self::Letters => (spelling.weigh_letters)(&spelling.column, LETTER_WEIGHTS, TEXT_BUCKETS),
        };
        format!("coalesce({bucket}, 0)")
    }
}

fn bucket_of_text(key: &str) -> i128 {
    let key = key.trim_end_matches(' ');
    let from_end = |count: usize| key.chars().rev().take(count).last();
    let letters = [key.chars().next(), key.chars().nth(1), from_end(1), from_end(2), from_end(3)];
    let weighed =
        letters.into_iter().zip(LETTER_WEIGHTS).map(|(letter, weight)| letter.map_or(0, u32::from) as i128 * weight);
    weighed.sum::<i128>() % TEXT_BUCKETS
}

/// How a system spells the arithmetic of buckets.
pub(crate) struct BucketSql {
    /// Quoted.
    pub column: String,
    /// It rounds towards zero.
    pub divide: fn(&str, i128) -> String,
    pub weigh_letters: fn(&str, [i128; 5], i128) -> String,
    pub operator: fn(&str) -> String,
    pub is_among: fn(&str, &BTreeSet<i128>) -> String,
}

/// Some buckets of a table.
#[derive(Clone, Debug)]
pub struct Buckets {
    /// The position in [`crate::Table::columns`] of the column that decides.
    pub column: usize,
    pub bucketing: Bucketing,
    pub numbers: BTreeSet<i128>,
}

impl Buckets {
    /// For each value, whether its row is in one of them.
    pub fn contain(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let buckets = self.bucketing.buckets(values)?;
        let mut last = None;
        let contains = |bucket: i128| match last {
            Some((known, is_in)) if known == bucket => is_in,
            _ => last.insert((bucket, self.numbers.contains(&bucket))).1,
        };
        Ok(BooleanArray::new(buckets.into_iter().map(contains).collect(), None))
    }

    /// For each pair of bounds, whether a value between them may be in one of the buckets.
    pub fn may_lie_within(&self, least: &ArrayRef, greatest: &ArrayRef) -> Result<Vec<bool>> {
        if !matches!(self.bucketing, Bucketing::Ranges { .. }) || self.numbers.contains(&0) {
            return Ok(vec![true; least.len()]);
        }
        let pairs = self.bucketing.buckets(least)?.into_iter().zip(self.bucketing.buckets(greatest)?);
        let may_hold = |(at, (first, last)): (usize, (i128, i128))| {
            least.is_null(at)
                || greatest.is_null(at)
                || self.numbers.range(first..).next().is_some_and(|next| *next <= last)
        };
        Ok(pairs.enumerate().map(may_hold).collect())
    }

    /// The keys of neighbouring buckets, where those are ranges.
    fn ranges(&self) -> Vec<RangeInclusive<i128>> {
        let Bucketing::Ranges { shift } = self.bucketing else { return Vec::new() };
        let rest = (1 << shift) - 1;
        let mut ranges: Vec<RangeInclusive<i128>> = Vec::new();
        for bucket in &self.numbers {
            let least = (bucket << shift) - if *bucket <= 0 { rest } else { 0 };
            let greatest = (bucket << shift) + if *bucket >= 0 { rest } else { 0 };
            match ranges.last_mut() {
                Some(last) if last.end() + 1 == least => *last = *last.start()..=greatest,
                _ => ranges.push(least..=greatest),
            }
        }
        ranges
    }

    /// In brackets.
    pub(crate) fn condition(&self, spelling: &BucketSql) -> String {
        let ranges = self.ranges();
        if ranges.is_empty() || ranges.len() > MOST_RANGES {
            return format!("({})", (spelling.is_among)(&self.bucketing.sql(spelling), &self.numbers));
        }
        let column = &spelling.column;
        let [from, up_to] = [">=", "<="].map(spelling.operator);
        let within = |range: &RangeInclusive<i128>| {
            format!("{column} {from} {} and {column} {up_to} {}", range.start(), range.end())
        };
        let nulls = self.numbers.contains(&0).then(|| format!("{column} is null"));
        format!("({})", ranges.iter().map(within).chain(nulls).collect::<Vec<_>>().join(" or "))
    }
}
