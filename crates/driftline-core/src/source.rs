//! Where rows come from. A [`Source`] is profiled, judged into a [`ReadPlan`], and read a
//! [`Split`] at a time.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::evidence::{Conventions, Evidence};
use crate::{Column, Reject, RejectCode, Result, Type, Warning};

/// The most columns that a source may have.
pub const MAX_COLUMNS: usize = 10_000;

/// One table's worth of rows, such as a file or a member of an archive.
#[async_trait]
pub trait Source: Debug + Send + Sync {
    /// The name that messages and `_source_file` give it.
    fn name(&self) -> &str;

    /// The columns, as far as they are known without reading rows. A format that has no header
    /// gives `None`. The profile has no splits.
    fn discover(&self) -> Option<Profile>;

    /// Reads every value that has a say in a type, and cuts the rows into splits.
    async fn profile(&self) -> Result<Profile>;

    /// As [`Self::profile`], but with the evidence of only the first `sample_bytes` of each split, to guess types from.
    /// Reading the splits then gathers the rest, which the next `profile` does not read again. Until then a read
    /// may fail because the guess was wrong. `None` where that would save nothing.
    async fn sketch(&self, _sample_bytes: usize) -> Result<Option<Profile>> {
        Ok(None)
    }

    /// Takes the [`Profile::memo`] of a profile that was made earlier or elsewhere, so that reading need not make another.
    fn recall(&self, _memo: &str) -> Result<()> {
        Ok(())
    }

    /// What reading it in this process has counted, for [`Self::merge_counters`] in another.
    fn counters(&self) -> Option<String> {
        None
    }

    /// Takes the counters of one whole reading that was done elsewhere.
    fn merge_counters(&self, _counters: &[&str]) -> Result<()> {
        Ok(())
    }

    /// Whether a [`ReadPlan`] may have one more column than the profile, for [`crate::audit::RESCUED`].
    fn rescues_values(&self) -> bool {
        false
    }

    /// Decodes one split of [`Self::profile`]. Every row comes out once, as values or as a reject,
    /// and which of the two does not depend on the columns that are wanted.
    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>>;

    /// What the source's own statistics say of a column, for skipping splits that a filter rules out.
    fn bounds(&self, _column: usize) -> Option<Bounds> {
        None
    }

    /// How many nulls the source's own statistics count in a column.
    fn nulls(&self, _column: usize) -> Option<u64> {
        None
    }
}

/// For each split, values that none of a column's values lie outside. Null means unknown.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub least: ArrayRef,
    pub greatest: ArrayRef,
}

/// What a source holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub columns: Vec<SourceColumn>,
    pub naming: Naming,
    /// The source is separated by semicolons, tabs or pipes, where `1.234` may well be a thousand and more.
    pub allows_decimal_commas: bool,
    /// How it is read, and who chose that.
    pub settings: Vec<Setting>,
    pub splits: Vec<Split>,
    /// Rows with too few values, which may yet be padded.
    pub short_rows: u64,
    /// The line of the first of them.
    pub first_short_row: Option<u64>,
    /// Whether the last line is ended. Formats without lines give `None`.
    pub final_line_end: Option<bool>,
    /// The hash of the content, where reading it gave one.
    pub hash: Option<String>,
    /// Why the header cannot be trusted to name the columns. Only a query that allows every reject reads past that.
    pub damaged_header: Option<String>,
    /// What the reader must know of the whole source to decode a split, in an encoding of its own.
    pub memo: Option<String>,
    /// What was set aside or assumed. They do not name the source.
    pub warnings: Vec<Warning>,
    /// The same for what concerns only the column at a position. A query shows them if it uses the column.
    pub column_warnings: Vec<(usize, Warning)>,
}

impl Profile {
    /// Rows of every sort, rejects included.
    pub fn rows(&self) -> u64 {
        self.splits.iter().map(|split| split.rows).sum()
    }
}

/// How a source tells its columns apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Naming {
    /// By names, in an order.
    #[default]
    Header,
    /// By names, in no order. A key that is absent is a null.
    Keys,
    /// By position alone.
    Position,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceColumn {
    /// As written. Empty if the column has none.
    pub header: String,
    pub offer: Offer,
}

/// What a source says of a column's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Offer {
    /// Its values have not been read.
    Unread,
    /// Its values are text, and this is what they show.
    Text(Box<Evidence>),
    /// The source declares it. Such a profile is quick to make, and is never stored.
    #[serde(skip)]
    Declared(Box<Column>),
}

/// One choice about how a source is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setting {
    /// Its key under a contract's `read:`.
    pub name: String,
    /// What was chosen.
    pub value: String,
    /// Whether the user gave it. If not, it was found from the file.
    pub declared: bool,
}

#[doc(hidden)]
impl Setting {
    pub fn new(name: &str, value: impl ToString, declared: bool) -> Self {
        Self { name: name.into(), value: value.to_string(), declared }
    }
}

/// A piece of work that can be read on its own, in any process. It holds no credentials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// Where it starts, in the source's own measure: bytes for text, row groups for Parquet.
    pub start: u64,
    pub end: u64,
    /// The line or row number at `start`.
    pub first_line: u64,
    pub rows: u64,
    /// How much there is to read, for sharing out work.
    pub bytes: u64,
    /// It has rows that may be rejects whatever the types are.
    pub irregular: bool,
}

/// How to read one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadPlan {
    /// One for each of [`Profile::columns`]; `None` for a column that is left out.
    pub columns: Vec<Option<Reading>>,
    pub pad_short_rows: bool,
}

impl ReadPlan {
    /// Whether a row of the right shape can still be a reject.
    pub fn may_reject(&self) -> bool {
        self.columns.iter().flatten().any(|reading| reading.may_reject)
    }
}

/// How to read one column of one source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The name that a reject gives the column.
    pub name: String,
    /// A value that this type cannot hold exactly makes its row a reject.
    pub ty: Type,
    pub conventions: Conventions,
    /// The only spelling that dates may have, in Java's letters.
    pub pattern: Option<String>,
    /// The zone of the instants that give no offset.
    pub time_zone: Option<String>,
    /// The only currency sign that numbers may have.
    pub currency: Option<char>,
    /// A contract gives the type, so `007` is a number and `Y` is true.
    pub declared: bool,
    /// A null makes its row a reject.
    pub required: bool,
    /// Some value may be refused, so the column is checked even where it is not wanted.
    pub may_reject: bool,
    /// The type that a short row's value must fit, where `ty` is text only by request.
    pub short_row_type: Option<Type>,
}

impl Reading {
    pub fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            conventions: Conventions::default(),
            pattern: None,
            time_zone: None,
            currency: None,
            declared: false,
            required: false,
            may_reject: false,
            short_row_type: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ReadRequest {
    pub plan: Arc<ReadPlan>,
    /// The positions in [`ReadPlan::columns`] to build arrays for, ascending. Each has a reading.
    pub wanted: Arc<[usize]>,
    /// A rule may yet reject some of the rows, and will then need [`Decoded::text`].
    pub keeps_text: bool,
}

impl ReadRequest {
    pub fn new(plan: impl Into<Arc<ReadPlan>>, wanted: impl Into<Arc<[usize]>>) -> Self {
        Self { plan: plan.into(), wanted: wanted.into(), keeps_text: false }
    }
}

/// The rows of one [`Decoded`] as their source has them. Most are never asked for, so nothing is spelled out until then.
#[async_trait]
pub trait RowText: Debug + Send + Sync {
    /// What [`Reject::raw_line`] would hold for these rows, which ascend. It is called at most once, and before the
    /// split's next rows are asked for.
    async fn raw_lines(&self, rows: &[usize]) -> Result<Vec<String>>;
}

/// What a target asks of a table's rows, beyond their types.
pub trait RowRule: Debug + Send + Sync {
    /// The positions, among the table's columns, of those that it looks at.
    fn columns(&self) -> &[usize];

    /// `values` are those columns in the table's types, before any default, and null where the source lacks one.
    fn violations(&self, values: &[ArrayRef]) -> Result<Vec<Violation>>;
}

/// Why a row is a reject. Only the first for a row is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Its position among the rows that were shown.
    pub row: usize,
    pub column: String,
    pub code: RejectCode,
    pub reason: String,
}

/// Some rows of a split.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// One array for each of [`ReadRequest::wanted`], in its reading's type, without the rejects.
    pub columns: Vec<ArrayRef>,
    /// The line on which each of those rows starts.
    pub lines: Int64Array,
    /// In order of line.
    pub rejects: Vec<Reject>,
    /// The positions of the rows that were short, and padded with nulls, ascending.
    pub padded: Vec<usize>,
    /// If [`ReadRequest::keeps_text`] asked for it.
    pub text: Option<Arc<dyn RowText>>,
}
