//! Where an incremental read begins, and where it leaves the next one.

use std::collections::BTreeMap;
use std::time::Duration;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, TimestampMicrosecondType};
use chrono::{DateTime, NaiveDateTime, SecondsFormat, TimeDelta, Utc};
use driftline_contract::LookBack;
use driftline_core::ledger::Cursor;
use driftline_core::{Column, Error, ErrorCode, Opt, Result, Type, Warning, WarningCode};
use driftline_db::{CursorValue, Since};
use driftline_values::convert;

use super::{OpenTable, position_of};

const DEFAULT_LOOK_BACK: Duration = Duration::from_secs(15 * 60);
/// A time with no zone may be in any, whatever the database's own is. None is further behind UTC, or further ahead.
const FURTHEST_BEHIND: TimeDelta = TimeDelta::hours(12);
const FURTHEST_AHEAD: TimeDelta = TimeDelta::hours(14);

/// A value of a cursor. A number is cut to a whole one, and a date is its midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Watermark {
    Number(i128),
    Timestamp(NaiveDateTime),
    Instant(DateTime<Utc>),
}

/// One read of a table under a cursor.
#[derive(Debug)]
pub(crate) struct Incremental {
    /// Its position among the selected columns.
    pub(super) column: usize,
    pub(super) since: Option<Since>,
    /// As it would be left if no row came.
    start: Cursor,
    /// `None` where the database itself tells what changed.
    look_back: Option<Option<LookBack>>,
    /// The rows are of this moment, or a later one.
    connected: DateTime<Utc>,
    follows_earlier: bool,
}

pub(super) fn described(column: &Column) -> String {
    format!("{} {}", column.name, column.db_type.as_deref().unwrap_or_default())
}

impl Incremental {
    /// Reads all rows if the columns are not those of `earlier`: a new column has values in old rows too.
    pub(crate) fn new(
        table: &OpenTable,
        name: &str,
        look_back: Option<LookBack>,
        earlier: Option<&Cursor>,
    ) -> Result<Self> {
        let columns = table.columns();
        let column = position_of(name, &columns)
            .ok_or_else(|| Error::new(ErrorCode::ColumnNotFound, format!("it has no column `{name}`")))?;
        let Column { name, ty, .. } = &columns[column];
        let mut start = Cursor {
            column: name.clone(),
            greatest: None,
            position: None,
            filter: table.selection.filter.clone(),
            columns: columns.iter().map(described).collect(),
            measured: Some(BTreeMap::new()),
            mirrored: None,
        };
        let earlier = earlier.filter(|earlier| earlier.column == start.column && earlier.columns == start.columns);
        if let Some(earlier) = earlier {
            start.measured.clone_from(&earlier.measured);
        }
        let tracks_changes = table.table.tracks_changes();
        let since = if tracks_changes {
            earlier.and_then(|earlier| earlier.position.clone()).map(Since::Position)
        } else {
            let mark = earlier.and_then(Watermark::of);
            start.greatest = mark.map(Watermark::text);
            let least = mark.map(|mark| mark.less(look_back, ty));
            least.transpose()?.map(|least| Since::Value { column: table.selection.columns[column], least })
        };
        let look_back = (!tracks_changes).then_some(look_back);
        Ok(Self { column, since, start, look_back, connected: table.connected, follows_earlier: earlier.is_some() })
    }

    /// Whether rows that an earlier read has seen come again.
    pub(crate) fn overlaps(&self) -> bool {
        self.follows_earlier && self.goes_by_values()
    }

    /// The types that earlier reads settled. `None` if they were not recorded.
    pub(super) fn earlier_types(&self) -> Option<&BTreeMap<String, Type>> {
        self.start.measured.as_ref()
    }

    /// Whether the next read begins from the values of this one.
    pub(super) fn goes_by_values(&self) -> bool {
        self.look_back.is_some()
    }

    /// The greatest of these values. One that may be in the future is passed over, as it would hide every row until then.
    pub(super) fn greatest_of(&self, values: &ArrayRef) -> Result<Option<Watermark>> {
        if !self.goes_by_values() {
            return Ok(None);
        }
        if values.data_type().is_numeric() {
            let whole = cast(values, &DataType::Decimal128(38, 0))?;
            let is_rounded = !values.data_type().is_integer();
            let greatest = arrow::compute::max(whole.as_primitive::<Decimal128Type>());
            return Ok(greatest.map(|number| Watermark::Number(number - i128::from(is_rounded))));
        }
        let has_zone = matches!(values.data_type(), DataType::Timestamp(_, Some(_)));
        if !matches!(values.data_type(), DataType::Timestamp(..) | DataType::Date32) {
            return Ok(None);
        }
        let ty = if has_zone { Type::TimestampTz } else { Type::Timestamp };
        let now = if has_zone { self.connected } else { self.connected - FURTHEST_BEHIND }.timestamp_micros();
        let moments = convert(values, &ty, &mut Vec::new())?;
        let past = moments.as_primitive::<TimestampMicrosecondType>().iter().flatten().filter(|moment| *moment <= now);
        let greatest = past.max().and_then(DateTime::from_timestamp_micros);
        Ok(greatest
            .map(|moment| if has_zone { Watermark::Instant(moment) } else { Watermark::Timestamp(moment.naive_utc()) }))
    }

    /// What the target keeps with the rows.
    pub(super) fn end(
        &self,
        greatest: Option<Watermark>,
        position: Option<String>,
        measured: BTreeMap<String, Type>,
    ) -> Cursor {
        let earlier = self.start.greatest.as_deref().and_then(Watermark::parse);
        Cursor {
            greatest: earlier.max(greatest).map(Watermark::text),
            position,
            measured: Some(measured),
            ..self.start.clone()
        }
    }

    /// Says what cannot be promised.
    pub(super) fn warning(&self, ty: &Type) -> Option<Warning> {
        let look_back = self.look_back?;
        let name = &self.start.column;
        let window = match ty {
            _ if ty.is_number() => look_back.unwrap_or(LookBack::Values(0)),
            _ if ty.has_date() => look_back.unwrap_or(LookBack::Time(DEFAULT_LOOK_BACK)),
            _ => {
                let text =
                    format!("the cursor `{name}` is neither a number nor a date, so all rows are read each time");
                return Some(Warning::new(WarningCode::CursorUnusable, text));
            }
        };
        let text = format!(
            "this source cannot tell what committed late, so the cursor `{name}` has a look-back window of {window}; \
             a row that commits later than that is missed until {}, and {} sets the window",
            Opt::FullRefresh,
            Opt::LookBack
        );
        Some(Warning::new(WarningCode::CursorWindow, text))
    }
}

impl Watermark {
    /// Where a stored cursor stands. One that may have run ahead goes back to before all rows that it has hidden.
    fn of(cursor: &Cursor) -> Option<Self> {
        match Self::parse(cursor.greatest.as_deref()?)? {
            Self::Timestamp(moment) if cursor.measured.is_none() => {
                moment.checked_sub_signed(FURTHEST_AHEAD + FURTHEST_BEHIND).map(Self::Timestamp)
            }
            mark => Some(mark),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let number = text.parse().map(Self::Number).ok();
        number.or_else(|| text.parse().map(Self::Timestamp).or_else(|_| text.parse().map(Self::Instant)).ok())
    }

    fn text(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Timestamp(moment) => moment.format("%Y-%m-%dT%H:%M:%S%.f").to_string(),
            Self::Instant(moment) => moment.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        }
    }

    /// The least value that the next read takes.
    fn less(self, look_back: Option<LookBack>, ty: &Type) -> Result<CursorValue> {
        let unfit = |unit: &str| {
            Err(Error::new(ErrorCode::InvalidOption, "the look-back does not suit the cursor's type")
                .with_hint(format!("give {unit}")))
        };
        let (moment, time) = match (self, look_back) {
            (Self::Number(number), None) => return Ok(CursorValue::Number(number.to_string())),
            (Self::Number(number), Some(LookBack::Values(count))) => {
                return Ok(CursorValue::Number((number - i128::from(count)).to_string()));
            }
            (Self::Number(_), Some(_)) => return unfit("a whole number, such as 1000"),
            (Self::Timestamp(moment), _) => (moment.and_utc(), look_back),
            (Self::Instant(moment), _) => (moment, look_back),
        };
        let time = match time {
            None => DEFAULT_LOOK_BACK,
            Some(LookBack::Time(time)) => time,
            Some(LookBack::Values(0)) => Duration::ZERO,
            Some(_) => return unfit("a time, such as 15m"),
        };
        let least = TimeDelta::from_std(time).ok().and_then(|time| moment.checked_sub_signed(time));
        let Some(least) = least else { return unfit("a shorter time") };
        Ok(match self {
            Self::Instant(_) => CursorValue::Instant(least),
            _ if *ty == Type::Date => CursorValue::Date(least.date_naive()),
            _ => CursorValue::Timestamp(least.naive_utc()),
        })
    }
}
