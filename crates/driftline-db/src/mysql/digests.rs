//! Has the server sum the hashes of each bucket's rows.

use driftline_core::{Column, Result, Type};
use futures::future::try_join_all;
use mysql_async::prelude::FromRow;

use super::catalogue::Described;
use super::errors::explain_reading;
use super::read::{MySqlScan, check_unswapped};
use super::snapshot::release_reader;
use super::types::{Field, Form};
use crate::buckets::BucketSql;
use crate::digests::wrapped_sum;
use crate::errors::database_failed;
use crate::sql::where_all;
use crate::{Bucketing, Digests};

/// Longer text is hashed by itself, since the server gives null for a value that is longer than a packet.
const LONGEST_JOINED: u32 = 255;

/// `None` where the server would not put each key in the bucket that Driftline does.
pub(super) fn spelling(table: &Described, column: usize, bucketing: Bucketing) -> Option<BucketSql> {
    let Field { sql, form } = &table.fields[column];
    let is_alike = match bucketing {
        Bucketing::Whole => true,
        Bucketing::Ranges { .. } => *form == Form::Integer,
        Bucketing::Letters => *form == Form::Plain,
    };
    is_alike.then(|| BucketSql {
        column: sql.clone(),
        divide: |column, width| format!("{column} div {width}"),
        weigh_letters,
        operator: |symbol| symbol.into(),
        is_among: |value, all| {
            format!("{value} in ({})", all.iter().map(i128::to_string).collect::<Vec<_>>().join(","))
        },
    })
}

fn weigh_letters(column: &str, weights: [i128; 5], buckets: i128) -> String {
    let text = format!("convert(rtrim({column}) using utf32)");
    let from_end = |count: u8| format!("right({text}, {count})");
    let starts = [text.clone(), format!("substr({text}, 2)"), from_end(1), from_end(2), from_end(3)];
    let weighed = starts.into_iter().zip(weights).map(|(start, weight)| format!("ord({start}) * {weight}"));
    format!("({}) % {buckets}", weighed.collect::<Vec<_>>().join(" + "))
}

/// Bytes that no other value of the column has, and that show where they end.
fn spelled(column: &Column, field: &Field) -> String {
    let name = &field.sql;
    let text = match (&column.ty, &field.form) {
        (_, Form::Geometry) => format!("sha2({name}, 256)"),
        // A float would be printed with six digits.
        (Type::Float32 | Type::Float64, _) => format!("{name} + 0e0"),
        (Type::String(Some(..=LONGEST_JOINED)), _) => format!("concat(length({name}), ':', cast({name} as binary))"),
        (Type::String(_) | Type::Json | Type::Binary, _) => format!("sha2(cast({name} as binary), 256)"),
        _ => field.value(),
    };
    format!("coalesce(cast({text} as binary), 'n')")
}

/// Of the `selected` columns, in the scan's rows.
pub(super) async fn find(
    scan: &MySqlScan,
    table: &Described,
    selected: &[usize],
    column: usize,
    finest: Bucketing,
) -> Result<Option<Digests>> {
    // A view's values may be cut short or respelled on their way through a temporary table.
    let Some(spelling) = spelling(table, column, finest).filter(|_| table.is_stored) else { return Ok(None) };
    let mut bucketing = finest;
    if let Bucketing::Ranges { .. } = finest {
        let ends = format!("select min({0}), max({0}) from {1}", spelling.column, table.from);
        if let Some((Some(least), Some(greatest))) = query::<(Option<i128>, Option<i128>)>(scan, ends).await?.pop() {
            bucketing = finest.for_span(greatest.abs_diff(least));
        }
    }
    let values: Vec<String> = selected.iter().map(|at| spelled(&table.columns[*at], &table.fields[*at])).collect();
    let hash = format!("cast(conv(left(sha2(concat_ws(',', {}), 256), 16), 16, 10) as unsigned)", values.join(", "));
    let list = format!("{}, cast(sum({hash}) as char), count(*)", bucketing.sql(&spelling));
    let selects = &scan.selects;
    let splits = selects.ranges.iter().map(|range| {
        let conditions = where_all(selects.conditions.iter().chain(range));
        query::<(i128, String, u64)>(scan, format!("select {list} from {}{conditions} group by 1", table.from))
    });
    let mut digests = Digests::new(format!("{:?}", table.charsets), bucketing);
    for (bucket, sum, rows) in try_join_all(splits).await?.into_iter().flatten() {
        digests.add(bucket, wrapped_sum(&sum).ok_or_else(|| database_failed("it sent a sum that is none"))?, rows);
    }
    Ok(Some(digests))
}

async fn query<T: FromRow>(scan: &MySqlScan, sql: String) -> Result<Vec<T>> {
    let mut reader = scan.source.reader().await?;
    let read = async {
        let rows = reader.rows(&sql, ()).await.map_err(explain_reading)?;
        check_unswapped(&scan.source, &mut reader, &scan.planned).await.map(|()| rows)
    };
    let rows = read.await;
    release_reader(reader).await;
    rows
}
