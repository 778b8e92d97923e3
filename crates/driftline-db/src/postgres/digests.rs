//! Has the server sum the hashes of each bucket's rows.
//!
//! No value is hashed. A row that is written gets a new place and a new transaction, so those two stand for it.

use std::sync::Arc;

use driftline_core::Result;
use futures::future::try_join_all;
use tokio_postgres::Row;

use super::connection::Connection;
use super::decode::Format;
use super::field::{Cast, Field};
use super::guard;
use super::pieces::Piece;
use super::scan::PgScan;
use super::sql::{numbers, operator};
use crate::buckets::BucketSql;
use crate::digests::wrapped_sum;
use crate::{Bucketing, Digests};

/// `None` where the server would not put each key in the bucket that Driftline does.
pub(super) fn spelling(field: &Field, bucketing: Bucketing, scan: &PgScan) -> Option<BucketSql> {
    let is_alike = match bucketing {
        Bucketing::Whole => true,
        Bucketing::Ranges { .. } => matches!(field.format, Format::Int16 | Format::Int32 | Format::Int64),
        Bucketing::Letters => {
            matches!(field.format, Format::Text | Format::Uuid) && scan.snapshot.locals().encoding == "UTF8"
        }
    };
    let is_plain = bucketing == Bucketing::Whole || (field.cast == Cast::None && !field.is_array);
    (is_alike && is_plain).then(|| BucketSql {
        column: field.name.clone(),
        divide: |column, width| format!("{column} {} {width}::pg_catalog.int8", operator("/")),
        weigh_letters,
        operator,
        is_among: |value, all| {
            format!("{value}::pg_catalog.int8 {} any ({}::pg_catalog.int8[])", operator("="), numbers(all))
        },
    })
}

fn weigh_letters(column: &str, weights: [i128; 5], buckets: i128) -> String {
    let text = format!("pg_catalog.rtrim({column}::pg_catalog.text)");
    let from_end = |count: u8| format!("pg_catalog.right({text}, {count})");
    let starts = [text.clone(), format!("pg_catalog.substr({text}, 2)"), from_end(1), from_end(2), from_end(3)];
    let weigh = |(start, weight)| format!("(pg_catalog.ascii({start}) {} {weight}::pg_catalog.int8)", operator("*"));
    let sum = starts.into_iter().zip(weights).map(weigh).collect::<Vec<_>>().join(&format!(" {} ", operator("+")));
    format!("(({sum}) {} {buckets})", operator("%"))
}

pub(super) async fn find(scan: &PgScan, field: &Field, finest: Bucketing) -> Result<Option<Digests>> {
    let Some((basis, spelling)) = scan.basis.clone().zip(spelling(field, finest, scan)) else { return Ok(None) };
    let bucketing = match finest {
        Bucketing::Ranges { .. } => finest.for_span(span(scan, field).await?),
        _ => finest,
    };
    let [minus, plus, and, shifted] = ["-", "+", "&", "<<"].map(operator);
    // The difference of two ages is far quicker to get than the transaction's number as text.
    let age = |xid: &str| format!("pg_catalog.age({xid})::pg_catalog.int8");
    let transaction = format!("(({} {minus} {}) {and} 4294967295)", age("xmin"), age("'3'::pg_catalog.xid"));
    let hash =
        format!("pg_catalog.hashtidextended(ctid, {transaction} {plus} (tableoid::pg_catalog.int8 {shifted} 31))");
    let list = format!(
        "{}::pg_catalog.int8, pg_catalog.sum({hash})::pg_catalog.text, pg_catalog.count(*)",
        bucketing.sql(&spelling)
    );
    let splits = Piece::all_splits(&scan.pieces).map(|split| {
        let piece = &scan.pieces[split.first_line as usize];
        query(scan, piece, format!("select {list} {} group by 1", piece.rows(Some(&split))))
    });
    let mut digests = Digests::new(basis, bucketing);
    for row in try_join_all(splits).await?.into_iter().flatten() {
        let sum = wrapped_sum(row.get(1))
            .ok_or_else(|| scan.reader.connector.address.failed("it sent a sum that is none"))?;
        digests.add(row.get::<_, i64>(0).into(), sum, row.get::<_, i64>(2).unsigned_abs());
    }
    Ok(Some(digests))
}

/// How far apart the least and the greatest key are.
async fn span(scan: &PgScan, field: &Field) -> Result<u128> {
    let name = &field.name;
    let list = format!("pg_catalog.min({name})::pg_catalog.int8, pg_catalog.max({name})::pg_catalog.int8");
    let pieces = scan.pieces.iter().map(|piece| query(scan, piece, format!("select {list} {}", piece.rows(None))));
    let rows: Vec<Row> = try_join_all(pieces).await?.into_iter().flatten().collect();
    let ends = |at: usize| rows.iter().filter_map(move |row| row.get::<_, Option<i64>>(at));
    Ok(ends(0).min().zip(ends(1).max()).map_or(0, |(least, greatest)| greatest.abs_diff(least).into()))
}

async fn query(scan: &PgScan, piece: &Piece, sql: String) -> Result<Vec<Row>> {
    let sql = &sql;
    let work = |connection: Arc<Connection>| async move {
        piece.guard.enter(&connection).await?;
        let rows = connection.client.query_typed(sql, &[]).await.map_err(|error| connection.explain(&error))?;
        if scan.is_open_ended {
            guard::check_touched(&*connection).await?;
        }
        Ok(rows)
    };
    scan.reader.run(&scan.snapshot, work).await
}
