//! The conditions that find the rows of logged keys, and the log's own values as chunks.

use driftline_core::{Column, Error, Result, Type};
use mysql_async::Value;

use super::catalogue::Described;
use super::read::Chunks;
use crate::logged::{Change, Values, cells_of};
use crate::narrowing::hexadecimal;
use crate::{Chunk, Logged};

/// With more, the server gives up its index for want of memory to plan.
const KEYS_AT_ONCE: usize = 5000;

/// One for each split.
pub(super) fn lookups(table: &Described, changes: &Logged) -> Result<Vec<Option<String>>> {
    let key: Vec<_> = table.columns.iter().zip(&table.fields).filter(|(column, _)| column.key).collect();
    let literals = |change: &Change| -> Result<Vec<String>> {
        let cells = cells_of(&change.values)?.into_iter().flatten();
        Ok(key.iter().zip(cells).map(|((column, _), text)| literal(&column.ty, &text)).collect())
    };
    let condition = |changes: &[Change]| {
        let keys: Vec<Vec<String>> = changes.iter().map(literals).collect::<Result<_>>()?;
        if let [(_, only)] = key[..] {
            return Ok(Some(format!("{} in ({})", only.sql, keys.concat().join(","))));
        }
        let is_key = |values: &Vec<String>| {
            let parts = key.iter().zip(values).map(|((_, field), value)| format!("{} = {value}", field.sql));
            parts.collect::<Vec<_>>().join(" and ")
        };
        Ok(Some(keys.iter().map(is_key).collect::<Vec<_>>().join(" or ")))
    };
    changes.keys.chunks(KEYS_AT_ONCE / key.len().max(1).pow(2)).map(condition).collect()
}

/// All but text has been spelled by Driftline, in digits and signs.
fn literal(ty: &Type, text: &str) -> String {
    match ty {
        Type::String(_) => format!("_utf8mb4 {}", hexadecimal(text)),
        Type::Binary => format!("X'{text}'"),
        _ if ty.has_date() => format!("'{text}'"),
        _ => text.into(),
    }
}

/// `positions` are those of the columns among each row's values.
pub(super) fn chunks<'a>(
    columns: &[Column],
    positions: &[usize],
    rows: impl Iterator<Item = &'a Values>,
) -> Result<Vec<Chunk>> {
    let mut builder = Chunks::new(columns, &[]);
    let mut chunks = Vec::new();
    let mut rows = rows.peekable();
    while let Some(row) = rows.next() {
        let cells = cells_of(row)?;
        let value = |(column, at): (&Column, &usize)| {
            cells.get(*at)?.as_deref().map_or(Some(Value::NULL), |text| as_sent(&column.ty, text))
        };
        let values: Option<Vec<Value>> = columns.iter().zip(positions).map(value).collect();
        builder.push(&values.ok_or_else(|| Error::internal("a logged row does not fit its table"))?)?;
        if builder.is_full() || rows.peek().is_none() {
            chunks.push(builder.finish());
        }
    }
    Ok(chunks)
}

/// As a SELECT would have given it.
fn as_sent(ty: &Type, text: &str) -> Option<Value> {
    Some(match ty {
        Type::Boolean | Type::Int16 | Type::Int32 | Type::Int64 => Value::Int(text.parse().ok()?),
        Type::Float32 => Value::Float(text.parse().ok()?),
        Type::Float64 => Value::Double(text.parse().ok()?),
        Type::Date | Type::Timestamp => {
            let parts: Vec<u32> =
                text.split(['-', ' ', ':', '.']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
            let [year, month, day, hour, minute, second, micros] = parts[..] else { return None };
            Value::Date(year as u16, month as u8, day as u8, hour as u8, minute as u8, second as u8, micros)
        }
        Type::Binary => Value::Bytes(hex::decode(text).ok()?),
        _ => Value::Bytes(text.into()),
    })
}
