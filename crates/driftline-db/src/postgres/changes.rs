//! Finds the rows that an earlier scan did not read: by the transaction that wrote them, or by a cursor's value.
//!
//! A row's `xmin` is the number of the transaction, or subtransaction, that wrote it. A snapshot sees those that
//! had ended, so to know which had not is to know every row that it missed, however late they commit.

use chrono::Datelike;
use driftline_core::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::connection::Connection;
use super::decode::Format;
use super::field::Field;
use super::sql::{literal, numbers, operator};
use crate::CursorValue;

/// A row keeps only the low 32 bits of its transaction's number.
const WRAP: i64 = 1 << 32;
/// Beyond these, all transactions since the oldest open one count as unseen.
const MOST_TO_ASK_ABOUT: i64 = 100_000;
const MOST_TO_LIST: usize = 1000;

/// A restore rewinds the numbers, and they may have caught up by the next run. One from a disk's image keeps the
/// cluster's identifier and timeline too. What no restore or failover keeps is the time at which the server started.
const OPEN_TRANSACTIONS: &str = "
    select s::text as extent, txid_snapshot_xmin(s) as oldest, txid_snapshot_xmax(s) as next,
           pg_is_in_recovery() as is_standby,
           pg_catalog.concat(pg_postmaster_start_time(), ' ', d.oid) as history,
           array(
               select x from txid_snapshot_xip(s) as x where (x % 4294967296)::text not in (
                   select backend_xid::text from pg_stat_get_activity(null) where datid <> d.oid and backend_xid is not null
                   union all
                   select transaction::text from pg_prepared_xacts where database <> d.datname
               )
           ) as open
    from txid_current_snapshot() as s, pg_database d where d.datname = current_database()";

const IN_PROGRESS: &str = "
    select array(
        select x from generate_series($1::int8 - 1, $2::int8, -1) as x where txid_status(x) = 'in progress'
    ) as numbers";

#[derive(Deserialize)]
struct InProgress {
    numbers: Vec<i64>,
}

/// The transactions that were open when a snapshot was taken.
#[derive(Deserialize)]
pub(super) struct OpenTransactions {
    pub extent: String,
    oldest: i64,
    next: i64,
    is_standby: bool,
    history: String,
    /// Without subtransactions, and without those known to be in other databases. A standby lists none.
    open: Vec<i64>,
}

/// What a snapshot did not see: the transactions from `unseen_from` on, and those in `unseen`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Visibility {
    /// Numbers compare only within one history.
    history: String,
    unseen_from: i64,
    unseen: Vec<i64>,
    /// It saw nothing from this transaction on.
    next: i64,
}

impl OpenTransactions {
    pub(super) async fn find(connection: &Connection) -> Result<Self> {
        connection.rows(OPEN_TRANSACTIONS, &[]).await?.pop().ok_or_else(|| connection.failed("the database is gone"))
    }

    /// A snapshot does not list subtransactions, so the server is asked which numbers are still in progress. They
    /// are asked about from the highest down: a transaction that is then open was so when its own were asked about.
    pub(super) async fn into_visibility(self, connection: &Connection) -> Result<Visibility> {
        let Self { next, history, open, .. } = self;
        let oldest = if self.is_standby { self.oldest } else { open.iter().copied().min().unwrap_or(next) };
        let mut visibility = Visibility { history, unseen_from: oldest, unseen: Vec::new(), next };
        if !open.is_empty() && next - oldest <= MOST_TO_ASK_ABOUT {
            let found: Option<InProgress> = connection.rows(IN_PROGRESS, &[&next, &oldest]).await?.pop();
            let in_progress = found.ok_or_else(|| connection.failed("its transactions are not told"))?.numbers;
            if in_progress.len() <= MOST_TO_LIST {
                visibility.unseen_from = open.into_iter().filter(|x| !in_progress.contains(x)).min().unwrap_or(next);
                visibility.unseen = in_progress;
            }
        }
        Ok(visibility)
    }
}

/// What [`crate::Scan::position`] holds, as JSON.
#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Position {
    #[serde(flatten)]
    visibility: Visibility,
    /// A hash of the columns' definitions and the filter.
    selection: String,
    /// The table or its partitions, each with its file, in order. A rewrite makes a new file.
    files: Vec<(u32, u32)>,
}

/// How to tell the rows that are new since a [`Position`].
pub(super) struct Changes {
    pub condition: String,
    files: Vec<(u32, u32)>,
}

impl Changes {
    /// Whether the earlier scan read this file. If not, all its rows are new.
    pub(super) fn knows(&self, file: (u32, u32)) -> bool {
        self.files.binary_search(&file).is_ok()
    }
}

impl Position {
    pub(super) fn new(
        visibility: &Visibility,
        fields: &[Field],
        filter: Option<&str>,
        mut files: Vec<(u32, u32)>,
    ) -> Self {
        let parts: Vec<_> = fields.iter().map(|field| field.definition.as_str()).chain(filter).collect();
        files.sort_unstable();
        Self {
            visibility: visibility.clone(),
            selection: format!("{:016x}", xxh3_64(parts.join("\0").as_bytes())),
            files,
        }
    }

    /// While this stays the same, so do the values of a row that has the same place and transaction.
    pub(super) fn basis(&self) -> String {
        format!("{} {}", self.visibility.history, self.selection)
    }

    /// The changes since an earlier position, or why they cannot be told.
    pub(super) fn since(&self, earlier: &str) -> Result<Changes, &'static str> {
        let earlier: Self = serde_json::from_str(earlier).map_err(|_| "the last copy's position is not understood")?;
        let then = &earlier.visibility;
        let now = &self.visibility;
        let oldest = then.unseen.iter().copied().fold(then.unseen_from, i64::min);
        if then.history != now.history || then.next > now.next {
            Err("the server has been restarted, restored or replaced since the last copy")
        } else if !(0..WRAP / 2).contains(&now.next.saturating_sub(oldest)) {
            Err("over two billion transactions have passed since the last copy")
        } else if earlier.selection != self.selection {
            Err("the columns or the filter have changed since the last copy")
        } else {
            let [minus, and, below, equals] = ["-", "&", "<", "="].map(operator);
            let xmin = "xmin::pg_catalog.text::pg_catalog.int8";
            let span = now.next.saturating_sub(then.unseen_from);
            let mut condition = format!("(({xmin} {minus} {}) {and} {}) {below} {span}", then.unseen_from, WRAP - 1);
            if !then.unseen.is_empty() {
                condition += &format!(" or {xmin} {equals} any ({})", numbers(then.unseen.iter().map(|x| x % WRAP)));
            }
            Ok(Changes { condition, files: earlier.files })
        }
    }
}

/// The rows whose value is at least `least`, or comes out as null. `None`, for all rows, if the two do not compare.
pub(super) fn at_least(field: &Field, least: &CursorValue) -> Option<String> {
    let value = (!field.is_array).then(|| field.expression(None))?;
    let [from, below] = [">=", "<"].map(operator);
    match least {
        CursorValue::Number(digits) => {
            let least = literal(digits);
            let least = match field.format {
                // The scale of NaN and of the infinities is null.
                Format::Numeric(..) => {
                    return Some(format!("{value} {from} {least} or pg_catalog.scale({value}) is null"));
                }
                Format::Int16 | Format::Int32 | Format::Int64 if digits.parse::<i64>().is_ok() => {
                    least + "::pg_catalog.int8"
                }
                Format::Int16 | Format::Int32 | Format::Int64 => least + "::pg_catalog.numeric",
                Format::Float32 | Format::Float64 => least,
                _ => return None,
            };
            Some(format!("{value} {from} {least} or {value} is null"))
        }
        _ => {
            let is_dated = matches!(field.format, Format::Date | Format::Timestamp | Format::Instant);
            let least = least.moment().filter(|least| is_dated && (1..=9999).contains(&least.year()))?;
            let least = least.format("%F %T%.6f");
            // A timestamp with no zone passes over the offset.
            let ty = if field.format == Format::Instant { "timestamptz" } else { "timestamp" };
            let [least, first] =
                [least.to_string(), "0001-01-01 00:00".into()].map(|moment| format!("'{moment}+00'::pg_catalog.{ty}"));
            Some(format!("{value} {from} {least} or {value} {below} {first} or {value} is null"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn position(history: &str, next: i64) -> Position {
        let visibility = Visibility { history: history.into(), unseen_from: next, unseen: Vec::new(), next };
        Position::new(&visibility, &[], None, vec![(7, 8)])
    }

    #[test]
    fn a_position_keeps_its_stored_form() {
        let stored =
            r#"{"history":"a","unseen_from":9,"unseen":[],"next":9,"selection":"2d06800538d394c2","files":[[7,8]]}"#;
        assert_eq!(serde_json::to_string(&position("a", 9)).unwrap(), stored);
    }

    #[test]
    fn numbers_compare_only_within_one_history_and_half_a_wrap() {
        let earlier = serde_json::to_string(&position("a", WRAP - 5)).unwrap();
        let since = |history, next| position(history, next).since(&earlier).map(|changes| changes.condition);
        let plain = since("a", WRAP + 5).unwrap().replace("pg_catalog.", "").replace("operator", "");
        assert_eq!(plain, "((xmin::text::int8 (-) 4294967291) (&) 4294967295) (<) 10");
        assert!(since("b", WRAP + 5).unwrap_err().contains("restored"));
        assert!(since("a", WRAP - 6).unwrap_err().contains("restored"));
        assert!(since("a", 2 * WRAP).unwrap_err().contains("two billion"));
    }
}
