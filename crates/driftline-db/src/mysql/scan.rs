//! Plans a table's scan: its conditions, its measured types and its splits.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{Datelike, TimeDelta};
use driftline_core::{Column, Result, Type, Warning};

use super::Source;
use super::catalogue::Described;
use super::connection::Connection;
use super::errors::{explain, explain_reading};
use super::read::MySqlScan;
use super::selects::Selects;
use super::snapshot::{Snapshot, release_reader};
use super::swaps::PlannedRead;
use super::types::{CLOCK_CHANGE_SECONDS, Field, Form};
use super::{digests, logged};
use crate::in_order::InOrder;
use crate::measure::{Digits, retyped};
use crate::sql::where_all;
use crate::{Bucketing, Digests, Rows};
use crate::{CursorValue, Relation, Scan, Selection, Since, Table};

const SPLIT_BYTES: u64 = 16 << 20;
const MOST_SPLITS: u64 = 4096;

#[derive(Debug)]
pub(super) struct MySqlTable {
    pub relation: Relation,
    pub described: Described,
    pub source: Arc<Source>,
}

#[async_trait]
impl Table for MySqlTable {
    fn columns(&self) -> &[Column] {
        &self.described.columns
    }

    async fn scan(&self, selection: &Selection) -> Result<Arc<dyn Scan>> {
        let mut scan = self.plan(selection).await.map_err(|error| self.source.locate(error))?;
        let first = match &selection.rows {
            Rows::All | Rows::InBuckets(_) => Vec::new(),
            Rows::Logged(changes) => {
                scan.selects.ranges = logged::lookups(&self.described, changes)?;
                logged::chunks(&scan.columns, &selection.columns, changes.versions.iter().map(|it| &it.values))?
            }
            Rows::Given(rows) => {
                scan.selects.ranges.clear();
                logged::chunks(&scan.columns, &Vec::from_iter(0..scan.columns.len()), rows.iter())?
            }
        };
        Ok(if first.is_empty() { Arc::new(scan) } else { Arc::new(InOrder { first, rest: Arc::new(scan) }) })
    }

    async fn digests(&self, selection: &Selection, column: usize, finest: Bucketing) -> Result<Option<Digests>> {
        // Its types are not measured, as only the key is selected.
        let find = async {
            let scan = self.plan(&Selection { columns: vec![column], ..selection.clone() }).await?;
            digests::find(&scan, &self.described, &selection.columns, column, finest).await
        };
        find.await.map_err(|error| self.source.locate(error))
    }
}

impl MySqlTable {
    async fn plan(&self, selection: &Selection) -> Result<MySqlScan> {
        let Described { columns, fields, .. } = &self.described;
        let planned = PlannedRead::new(&self.relation, selection.filter.as_deref());
        self.source.add_planned(planned.clone());
        let snapshot = self.source.snapshot().await?;
        let is_covered = self.is_covered_by(snapshot);
        let has_ambiguous_instants = self.source.connector.server.has_ambiguous_instants && !self.described.is_stored;
        let since = match &selection.since {
            Some(Since::Value { column, least: CursorValue::Instant(least) }) if has_ambiguous_instants => {
                let least = CursorValue::Instant(*least - TimeDelta::seconds(CLOCK_CHANGE_SECONDS));
                at_least(&columns[*column].ty, &fields[*column].sql, &least)
            }
            Some(Since::Value { column, least }) => at_least(&columns[*column].ty, &fields[*column].sql, least),
            Some(Since::Position(_)) | None => None,
        };
        // What has changed is mostly little, and found by another index than the key's.
        let is_whole = since.is_none() && matches!(selection.rows, Rows::All);
        let may_split = snapshot.is_shared && is_covered && is_whole && self.described.bytes > SPLIT_BYTES;
        let key = self.described.split_by.filter(|_| may_split).map(|at| fields[at].sql.as_str());
        let buckets = match &selection.rows {
            Rows::InBuckets(buckets) => {
                digests::spelling(&self.described, buckets.column, buckets.bucketing).map(|sql| buckets.condition(&sql))
            }
            _ => None,
        };
        let conditions: Vec<_> = selection.filter.iter().cloned().chain(since).chain(buckets).collect();
        if selection.filter.is_some() {
            // Found here, an unknown name is the filter's fault and no sign of an altered table.
            let mut control = self.source.control().await?;
            let checked = control.describe(&self.select("1", &conditions)).await;
            control.release();
            checked.map_err(explain)?;
        }
        let mut columns: Vec<_> = selection.columns.iter().map(|at| columns[*at].clone()).collect();
        let fields: Vec<_> = selection.columns.iter().map(|at| &fields[*at]).collect();
        let mut warnings = Vec::new();
        let mut ranges = vec![None];
        if key.is_some() || columns.iter().any(|column| column.annotations.measured) {
            let mut reader = self.source.reader().await?;
            let probed = async {
                warnings = self.measure(&mut reader, &mut columns, &fields, &conditions).await?;
                if let Some(key) = key {
                    ranges = self.ranges(&mut reader, key).await?;
                }
                Ok(())
            };
            let probed = probed.await;
            release_reader(reader).await;
            probed.map_err(explain_reading)?;
        }
        // Measured values come as text in any case.
        for column in columns.iter_mut().filter(|column| column.annotations.measured && !column.annotations.untyped) {
            if selection.earlier_types.get(&column.name) == Some(&Type::TEXT) {
                column.ty = Type::TEXT;
            }
        }
        let selects = Selects {
            with: self.described.with.clone(),
            from: self.described.from.clone(),
            is_stored: self.described.is_stored,
            has_ambiguous_instants,
            fields: fields.into_iter().cloned().collect(),
            conditions,
            ranges,
            limit_clause: String::new(),
        };
        let source = Arc::clone(&self.source);
        Ok(MySqlScan { columns, selects, planned, bytes: self.described.bytes, warnings, source })
    }

    fn select<'a>(&self, list: &str, conditions: impl IntoIterator<Item = &'a String>) -> String {
        format!("{}select {list} from {}{}", self.described.with, self.described.from, where_all(conditions))
    }

    /// Warns if it is not. What a view or a query reads is not known.
    fn is_covered_by(&self, snapshot: &Snapshot) -> bool {
        let Described { is_stored, from, .. } = &self.described;
        let found =
            if *is_stored { snapshot.uncovered.get_key_value(from) } else { snapshot.uncovered.first_key_value() };
        if let Some((table, engine)) = found {
            let what =
                if *is_stored { "its rows are".into() } else { format!("a view or query that reads {table} is") };
            self.source.warn(&format!(
                "{table} is stored by {engine}, which has no transactions, so {what} not of the same moment as the rest"
            ));
        }
        found.is_none()
    }

    /// Settles the measured types in one pass on the server, and gives warnings for those that become text.
    async fn measure(
        &self,
        reader: &mut Connection,
        columns: &mut [Column],
        fields: &[&Field],
        conditions: &[String],
    ) -> mysql_async::Result<Vec<Warning>> {
        let measured: Vec<_> =
            columns.iter_mut().zip(fields).filter(|(column, _)| column.annotations.measured).collect();
        if measured.is_empty() {
            return Ok(Vec::new());
        }
        let list = measured.iter().map(|(_, field)| measuring_sql(field)).collect::<Vec<_>>().join(", ");
        let rows: Vec<mysql_async::Row> = reader.rows(&self.select(&list, conditions), ()).await?;
        let mut warnings = Vec::new();
        for (at, (column, field)) in measured.into_iter().enumerate() {
            let Some(found) = rows.first().and_then(|row| row.get_opt::<String, _>(at)?.ok()) else {
                column.annotations.untyped = true;
                continue;
            };
            let cause = if field.form == Form::Span {
                column.ty = if found.is_empty() { Type::Time } else { Type::TEXT };
                format!("holds `{found}`, which is no time of day")
            } else {
                let mut counts = found.split(' ').map(|count| count.parse().unwrap_or(u32::MAX));
                let whole = counts.next().unwrap_or_default();
                let places = counts.next().unwrap_or_default();
                column.ty = Digits { whole, places }.to_type();
                format!("needs {whole} digits before the point and {places} after it, which is more than 38")
            };
            if column.ty == Type::TEXT {
                warnings.push(retyped(format!("column `{}` {cause}, so it is string", column.name)));
            }
        }
        Ok(warnings)
    }

    /// Conditions that divide the key's values evenly. The first and the last are open, so none is missed.
    async fn ranges(&self, reader: &mut Connection, key: &str) -> mysql_async::Result<Vec<Option<String>>> {
        let ends = self.select(&format!("min({key}), max({key})"), []);
        let Some((Some(least), Some(most))) = reader.rows::<(Option<i128>, Option<i128>)>(&ends, ()).await?.pop()
        else {
            return Ok(vec![None]);
        };
        let width = most - least + 1;
        let count = i128::from(self.described.bytes.div_ceil(SPLIT_BYTES).min(MOST_SPLITS)).min(width);
        let range = |at: i128| {
            let mut bounds = Vec::new();
            if at > 0 {
                bounds.push(format!("{key} >= {}", least + width * at / count));
            }
            if at + 1 < count {
                bounds.push(format!("{key} < {}", least + width * (at + 1) / count));
            }
            (!bounds.is_empty()).then(|| bounds.join(" and "))
        };
        Ok((0..count).map(range).collect())
    }
}

/// An aggregate that is null for a column of nulls. For a `TIME` it gives a value that is no time of day, or
/// empty text; for a decimal, the most digits before and after the point.
fn measuring_sql(Field { sql: name, form }: &Field) -> String {
    if *form == Form::Span {
        return format!(
            "max(case when {name} + 0 < 0 or {name} + 0 >= 240000 then cast({name} as char)
                when {name} is not null then '' end)"
        );
    }
    let whole = format!("trim(leading '0' from trim(leading '-' from substring_index({name}, '.', 1)))");
    let places = format!("trim(trailing '0' from substring({name}, locate('.', concat({name}, '.')) + 1))");
    format!("concat(max(length({whole})), ' ', max(length({places})))")
}

/// A condition that leaves out only rows known to be below `least`.
fn at_least(ty: &Type, name: &str, least: &CursorValue) -> Option<String> {
    let moment = match least {
        CursorValue::Number(digits) => {
            let is_plain = digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.'));
            // The float that prints as 0.7 is less than 0.7.
            let margin = if ty.is_float() { format!(" - abs({digits}) * 1e-6") } else { String::new() };
            return (is_plain && ty.is_number()).then(|| format!("{name} >= {digits}{margin} or {name} is null"));
        }
        _ => least.moment()?,
    };
    if *ty == Type::TimestampTz {
        return instants_from(name, moment.and_utc().timestamp());
    }
    let comes_as_null = format!("(year({name}) > 0 and day({name}) between 1 and day(last_day({name}))) is not true");
    (ty.has_date() && (1..=9999).contains(&moment.year()))
        .then(|| format!("{name} >= '{}' or {comes_as_null}", moment.format("%F %T%.6f")))
}

/// The server compares local times, which can use an index but repeat when clocks go back. So they only narrow the
/// search. A zero date is below all others.
fn instants_from(name: &str, second: i64) -> Option<String> {
    let earlier = second - CLOCK_CHANGE_SECONDS;
    // Not every server has local times past this.
    (0..=i32::MAX.into()).contains(&earlier).then(|| {
        format!(
            "{name} >= from_unixtime({earlier}) and unix_timestamp({name}) >= {second}
             or {name} is null or {name} < from_unixtime({CLOCK_CHANGE_SECONDS})"
        )
    })
}
