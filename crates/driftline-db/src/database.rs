//! What every system gives. A [`Database`] lists and opens [`Table`]s, and a table is read as a [`Scan`].

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::FilterBuilder;
use async_trait::async_trait;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use driftline_core::source::Split;
use driftline_core::{Column, Result, Type, Warning};
use driftline_ddl::Dialect;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::sql::mentions;
use crate::{Bucketing, Buckets, Digests, Logged, Narrowing, Original, SpecialValue, Values};

/// A database as of one moment, as far as its system can promise that. It is never written to.
#[async_trait]
pub trait Database: Debug + Send + Sync {
    /// Which database this is, the same however its address is spelled, and with no login or options.
    fn identity(&self) -> String;

    /// The schemas in which a table's bare name is looked for, in order.
    fn search_path(&self) -> Vec<String>;

    /// The users' tables and views, also those that may not be read. A partitioned table comes once, as the parent.
    async fn tables(&self) -> Result<Vec<Listed>>;

    /// The tables that inherit from others or are their partitions, once for each ancestor.
    async fn heirs(&self) -> Result<Vec<Heir>> {
        Ok(Vec::new())
    }

    /// Tells it, before any scan, of something that will be read, and under which filter.
    fn announce(&self, _relation: &Relation, _filter: Option<&str>) {}

    /// Reads the catalogue, or has a query described, and reads no row.
    async fn open(&self, relation: &Relation) -> Result<Arc<dyn Table>>;

    /// Where the rows read so far are not all of one moment, and anything else that concerns the whole.
    fn warnings(&self) -> Vec<Warning>;
}

/// A table or a view, named as the database spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub schema: String,
    pub name: String,
    /// A view, or something else whose rows are kept elsewhere. It is copied only when named.
    pub is_view: bool,
    /// The catalogue's estimate, or 0.
    pub bytes: u64,
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

/// A table with one of its ancestors, at any depth.
#[derive(Clone, Debug, Deserialize)]
pub struct Heir {
    pub schema: String,
    pub name: String,
    /// Its rows are read as its ancestor's, and it is not listed itself.
    pub is_partition: bool,
    pub ancestor_schema: String,
    pub ancestor_name: String,
}

impl Heir {
    /// A filter that was written for the ancestor, and may call it by name, as one for this table.
    pub fn inherited_filter(&self, filter: &str) -> String {
        if self.name == self.ancestor_name || !mentions(filter, &self.ancestor_name) {
            return filter.into();
        }
        let own = Dialect::Postgres.quote(&self.name);
        let ancestor = Dialect::Postgres.quote(&self.ancestor_name);
        format!("exists (select from (select {own}.*) as {ancestor} where ({filter}\n))")
    }
}

#[derive(Clone, Debug)]
pub enum Relation {
    Table(Listed),
    /// One SELECT as a user saved it, which may have comments and a closing `;`.
    Query(String),
}

#[async_trait]
pub trait Table: Debug + Send + Sync {
    /// Named as the database spells them, with `db_type` and whatever else the catalogue knows. A `default` that
    /// is a constant is given as its bare value. Where `annotations.measured` is set, only a scan settles the type.
    fn columns(&self) -> &[Column];

    /// Settles the measured types from the selected rows, and divides those rows into splits.
    async fn scan(&self, selection: &Selection) -> Result<Arc<dyn Scan>>;

    /// As [`Digests::of`], where the server can work them out.
    async fn digests(&self, _selection: &Selection, _column: usize, _finest: Bucketing) -> Result<Option<Digests>> {
        Ok(None)
    }

    /// Whether its scans have a [`Scan::position`], from which every later change can be found.
    fn tracks_changes(&self) -> bool {
        false
    }
}

/// Which part of a table to read. What is left out never leaves the database.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Positions in [`Table::columns`], ascending and not empty.
    pub columns: Vec<usize>,
    /// A condition in the database's own SQL, which may end in a comment.
    pub filter: Option<String>,
    pub since: Option<Since>,
    pub rows: Rows,
    /// By name, the types that earlier scans settled for measured columns. The selected rows alone may fit another,
    /// in which their values would be spelled otherwise than those that were read before.
    pub earlier_types: BTreeMap<String, Type>,
}

/// Which rows a mirror needs.
#[derive(Clone, Debug, Default)]
pub enum Rows {
    #[default]
    All,
    /// A system may send others too.
    InBuckets(Arc<Buckets>),
    /// First the logged versions, in their order, and then the rows that have the logged keys.
    Logged(Arc<Logged>),
    /// No rows of the table, but these values for the selected columns, in their order.
    Given(Arc<[Values]>),
}

/// Leaves out rows that an earlier scan has read. To read too many is harmless, and to miss one is not.
#[derive(Clone, Debug)]
pub enum Since {
    /// Rows written by anything that the scan with this [`Scan::position`] did not see. If that cannot
    /// be told any more, all rows.
    Position(String),
    /// Rows whose value at this position in [`Table::columns`] is at least `least`, or comes out as null.
    Value { column: usize, least: CursorValue },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CursorValue {
    /// Digits, with a sign and a point if need be.
    Number(String),
    Date(NaiveDate),
    Timestamp(NaiveDateTime),
    Instant(DateTime<Utc>),
}

impl CursorValue {
    /// A date is its midnight, and an instant its time in UTC. `None` for a number.
    pub(crate) fn moment(&self) -> Option<NaiveDateTime> {
        match self {
            Self::Number(_) => None,
            Self::Date(date) => Some(date.and_time(NaiveTime::MIN)),
            Self::Timestamp(moment) => Some(*moment),
            Self::Instant(instant) => Some(instant.naive_utc()),
        }
    }
}

#[async_trait]
pub trait Scan: Debug + Send + Sync {
    /// The selected columns. A measured one has the least type that holds its values, and is
    /// `annotations.untyped` if it has none.
    fn columns(&self) -> &[Column];

    /// At least one. Between them they hold each row once. `bytes` is an estimate, and `rows` is not used.
    fn splits(&self) -> Vec<Split>;

    /// Holds one connection until the stream is dropped. A split may be read again, and beside any other.
    async fn read(&self, split: &Split) -> Result<BoxStream<'static, Result<Chunk>>>;

    /// Some of its rows and columns, as of the same moment, in the same types and splits. It asks nothing of the database.
    fn narrowed(&self, narrowing: &Narrowing) -> Arc<dyn Scan>;

    /// What another process needs to read its splits as of the same moment, where the system allows that.
    fn share(&self) -> Option<SharedScan> {
        None
    }

    /// The point in the database's history that the rows show.
    fn position(&self) -> Option<String> {
        None
    }

    /// Such as why a column is text, though it was declared otherwise. They name the column, not the table.
    fn warnings(&self) -> Vec<Warning> {
        Vec::new()
    }
}

/// A scan for another process to read. It holds no password: a reader has its own, in `PGPASSWORD` or a password file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedScan {
    pub(crate) address: String,
    /// In the system's own form.
    pub(crate) plan: String,
}

/// Some rows: at most [`Self::ROWS`], and no more once they hold [`Self::BYTES`].
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    /// One for each of [`Scan::columns`], in its type. Values that may have changed since they were measured
    /// can come as text instead, and one that then does not fit makes its row a reject.
    pub columns: Vec<ArrayRef>,
    pub special_values: Vec<SpecialValue>,
    /// Of those special values, in any order.
    pub originals: Vec<Original>,
}

impl Chunk {
    pub const ROWS: usize = 8192;
    pub const BYTES: usize = 2 << 20;

    /// Only the rows that are marked.
    pub fn filtered(mut self, stays: &BooleanArray) -> Result<Self> {
        if stays.false_count() > 0 {
            let filter = FilterBuilder::new(stays).optimize().build();
            self.columns = self.columns.iter().map(|column| filter.filter(column)).collect::<Result<_, _>>()?;
            self.originals.retain(|original| stays.value(original.row));
            for original in &mut self.originals {
                original.row = stays.values().slice(0, original.row).count_set_bits();
            }
            self.special_values.retain(|special| self.originals.iter().any(|it| it.column == special.column));
        }
        Ok(self)
    }
}
