//! What an event of rows says of a table's keys. Values are read by the catalogue, since the log need not describe them.

use driftline_core::{Column, Type};
use mysql_async::Value;
use mysql_async::binlog::events::{RowsEventData, TableMapEvent};
use mysql_async::binlog::row::BinlogRow;
use mysql_async::binlog::value::BinlogValue;

use crate::change_log::Collector;
use crate::logged::{Values, to_values};
use crate::mysql::catalogue::Described;
use crate::mysql::sql::{token, unquote};
use crate::mysql::types::Form;
use crate::sql::Token;

/// For each of the table's columns, its value if the event has it.
type Image<'a> = Vec<Option<&'a BinlogValue<'a>>>;

pub(super) struct LoggedTable {
    described: Described,
    key: Vec<usize>,
    /// For each column, whether an update may have changed it.
    is_updated: Vec<bool>,
}

impl LoggedTable {
    pub(super) fn new(described: Described) -> Self {
        let columns = &described.columns;
        let mut key: Vec<usize> = (0..columns.len()).filter(|at| columns[*at].key).collect();
        // A literal need not find these by their index, or at all.
        if key.iter().any(|at| columns[*at].ty.is_float() || columns[*at].ty == Type::TimestampTz) {
            key.clear();
        }
        Self { is_updated: vec![false; columns.len()], key, described }
    }

    pub(super) fn updated_columns(&self) -> Vec<String> {
        let names = self.described.fields.iter().zip(&self.is_updated);
        names.filter(|(_, is_updated)| **is_updated).map(|(field, _)| field.sql.clone()).collect()
    }

    /// `None` if the event does not show its keys.
    pub(super) fn collect(
        &mut self,
        position: usize,
        event: &RowsEventData,
        map: &TableMapEvent,
        collector: &mut Collector,
    ) -> Option<()> {
        let width = self.described.columns.len();
        if self.key.is_empty() || event.num_columns() != width as u64 {
            return None;
        }
        let [in_before, in_after] = [event.columns_before_image(), event.columns_after_image()]
            .map(|bits| bits.map(|bits| bits.iter().by_vals().take(width).collect::<Vec<bool>>()).unwrap_or_default());
        for rows in event.rows(map) {
            let (before, after) = rows.ok()?;
            let before = before.as_ref().map(|row| image(row, &in_before));
            let mut after = after.as_ref().map(|row| image(row, &in_after));
            if let Some((before, after)) = before.as_ref().zip(after.as_mut()) {
                for ((old, new), is_updated) in before.iter().zip(after).zip(&mut self.is_updated) {
                    *is_updated |= new.is_some() && new != old;
                    *new = new.or(*old);
                }
            }
            let key_in = |image: &Option<Image>| {
                image.as_ref().map_or(Some(None), |image| self.values(image, self.key.iter().copied()).map(Some))
            };
            let old_key = key_in(&before)?;
            let new_key = key_in(&after)?;
            if let Some(old_key) = old_key.filter(|old| Some(old) != new_key.as_ref()) {
                collector.delete(position, old_key);
            }
            if let Some((key, after)) = new_key.zip(after) {
                let row = collector.wants_versions(position).then(|| self.values(&after, 0..width));
                collector.put(position, key, row.flatten());
            }
        }
        Some(())
    }

    fn values(&self, image: &Image, columns: impl Iterator<Item = usize>) -> Option<Values> {
        let Described { columns: all, fields, charsets, .. } = &self.described;
        let cell = |at: usize| match (*image.get(at)?)? {
            BinlogValue::Value(Value::NULL) if !all[at].annotations.measured && fields[at].form != Form::Legacy => {
                Some(None)
            }
            BinlogValue::Value(value) => text(value, &all[at], &fields[at].form, charsets[at].as_deref()).map(Some),
            _ => None,
        };
        Some(to_values(&columns.map(cell).collect::<Option<Vec<_>>>()?))
    }
}

fn image<'a>(row: &'a BinlogRow, is_present: &[bool]) -> Image<'a> {
    let mut positions = 0..;
    is_present.iter().map(|is_present| row.as_ref(is_present.then(|| positions.next())??)).collect()
}

/// In the spelling of [`crate::mysql::logged`]. `None` for a value that the server would have had to spell.
fn text(value: &Value, column: &Column, form: &Form, charset: Option<&str>) -> Option<String> {
    let declared = column.db_type.as_deref()?;
    let base = declared.split(['(', ' ']).next()?;
    match (value, form) {
        (Value::Int(number), Form::Integer) => Some(integer((*number).into(), base, declared.contains(" unsigned"))),
        (Value::UInt(number), Form::Integer) => Some(integer((*number).into(), base, declared.contains(" unsigned"))),
        (Value::Bytes(bits), Form::Bits) => {
            Some(bits.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)).to_string())
        }
        // The log's seconds have 32 bits and no sign.
        (Value::Bytes(seconds), Form::Instant) if !seconds.starts_with(b"-") => String::from_utf8(seconds.clone()).ok(),
        (Value::Float(number), Form::Plain) => Some(number.to_string()),
        (Value::Double(number), Form::Plain) => Some(number.to_string()),
        (Value::Date(year, month, day, hour, minute, second, micros), Form::Plain) => {
            Some(format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}"))
        }
        (Value::Int(0), Form::Plain) if base == "enum" => Some(String::new()),
        (Value::Int(index), Form::Plain) if base == "enum" => {
            labels(declared)?.into_iter().nth(usize::try_from(index - 1).ok()?)
        }
        (Value::Bytes(bytes), Form::Plain) => match base {
            "year" if bytes == b"1900" => Some("0".into()),
            "year" | "decimal" => String::from_utf8(bytes.clone()).ok(),
            "set" => {
                let is_member = |at: usize| bytes.get(at / 8).is_some_and(|byte| byte >> (at % 8) & 1 == 1);
                let members = labels(declared)?.into_iter().enumerate().filter(|(at, _)| is_member(*at));
                Some(members.map(|(_, label)| label).collect::<Vec<_>>().join(","))
            }
            // The log leaves out the padding.
            "binary" => {
                let length: usize = declared.split(['(', ')']).nth(1)?.parse().ok()?;
                Some(format!("{:0<1$}", hex::encode(bytes), 2 * length))
            }
            _ if column.ty == Type::Binary => Some(hex::encode(bytes)),
            _ => {
                let is_utf8 = charset?.starts_with("utf8") || (charset? == "latin1" && bytes.is_ascii());
                String::from_utf8(bytes.clone()).ok().filter(|_| is_utf8)
            }
        },
        (Value::Bytes(bytes), Form::Legacy) if charset == Some("ascii") && bytes.is_ascii() && column.key => {
            String::from_utf8(bytes.clone()).ok()
        }
        _ => None,
    }
}

/// The log may have been read with the wrong sign.
fn integer(number: i128, base: &str, is_unsigned: bool) -> String {
    let bits = match base {
        "tinyint" => 8,
        "smallint" => 16,
        "mediumint" => 24,
        "int" => 32,
        _ => 64,
    };
    let low = number.rem_euclid(1 << bits);
    if is_unsigned || low < 1 << (bits - 1) { low } else { low - (1 << bits) }.to_string()
}

/// Of an enum or a set. The catalogue shows `?` for a letter that it cannot hold.
fn labels(declared: &str) -> Option<Vec<String>> {
    let mut rest = declared.split_once('(').filter(|_| !declared.contains('?'))?.1;
    let mut labels = Vec::new();
    while rest.starts_with('\'') {
        let mut end = 0;
        // A doubled quote reads as two strings.
        while let (true, Token::Code(length)) = (rest[end..].starts_with('\''), token(&rest.as_bytes()[end..])) {
            end += length;
        }
        labels.push(unquote(&rest[..end])?);
        rest = rest[end..].trim_start_matches(',');
    }
    Some(labels)
}
