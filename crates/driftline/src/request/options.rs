//! What a caller can choose. Start from `default()` and set fields.

use std::time::Duration;

use driftline_contract::LookBack;
use driftline_core::target::{Compression, Deletes, Mode};
use driftline_core::{Alias, DateOrder, DecimalMark, DriftKind, ReadOptions, Syntax, Verdict, keyword_enum};

/// What holds for every operation of an [`crate::Engine`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// How many parts work is divided into. The default is one for each core.
    pub threads: Option<usize>,
    /// The bytes that sorts, joins, groups and Parquet writers may hold between them.
    pub memory_limit: Option<usize>,
    /// Read every file afresh, even one whose size and version are as last seen.
    pub no_cache: bool,
    /// How reports and warnings name options.
    #[doc(hidden)]
    pub syntax: Syntax,
}

/// Which files of a source are taken, how they are read, and what they are held to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceOptions {
    /// The path of a contract.
    pub contract: Option<String>,
    /// Which table of a database is meant, as `name` or `schema.name`.
    pub table: Option<String>,
    /// These cover every file, and override the contract's `read:`.
    pub read: ReadOptions,
    /// Globs of files to leave out, or in a copy, of tables.
    pub exclude: Vec<String>,
    /// Files modified more recently than this are left for the next run.
    pub min_age: Option<Duration>,
    /// Verdicts that override the contract's, or the defaults.
    pub drift: Vec<(DriftKind, Verdict)>,
    /// A file with a greater share of rejects is refused. The default is 1, or 0 for a query with no contract.
    pub max_reject_percent: Option<f64>,
    /// Whether a refused file holds back the others.
    pub on_bad_file: OnBadFile,
    /// The folder that remembers which alerts have been sent. The default is in the user's state folder.
    pub state: Option<String>,
    /// What `_source_file` and the ledger call standard input or a query.
    pub source_name: Option<String>,
}

/// How a load treats its target.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// Whether rows are added, swapped or merged. The default is the contract's `mode`, or else `Append`, and in a copy
    /// `Replace`.
    pub mode: Option<Mode>,
    /// Copy only the changes of a database table. It names the column that shows them, or is empty.
    pub cursor: Option<String>,
    /// How far back a cursor's column is read again under [`Deletes::Keep`], for rows that committed late.
    pub look_back: Option<LookBack>,
    /// Read all rows in spite of a cursor or a log.
    pub full_refresh: bool,
    /// What becomes of a row that has left the source. The target remembers it.
    pub deletes: Option<Deletes>,
    /// The greatest share of a table of 100 rows or more that a snapshot or a cursor may delete. The default is 50.
    pub max_removed_percent: Option<f64>,
    /// Keep every version of a key, with `_valid_from` and `_valid_to`. The target remembers it.
    pub history: bool,
    /// A file's rows replace the stored ones that have the same values in these columns. The target remembers them.
    pub replace_by: Vec<String>,
    /// The folder that each file is moved to after its commit, relative to the source's own.
    pub archive: Option<String>,
    /// What a known path with new content means. Unset, such a file is refused.
    pub restated: Option<Restated>,
    /// What known content under a new path means.
    pub duplicates: Duplicates,
    /// What decides between rows of one key: a column, `_source_file`, or `_load_id` for the order of arrival. It
    /// overrides the contract's, and the target remembers it.
    pub merge_order: Option<String>,
    /// What it means that another program took out a loaded file's rows. Unset, the load is refused.
    pub missing_rows: Option<MissingRows>,
    /// The table of a warehouse, where it is not [`SourceOptions::table`].
    pub target_table: Option<String>,
    /// The name that rejects are kept under. The default is the dataset's, or else the target's.
    pub job: Option<String>,
    /// Read and judge everything, but write nothing.
    pub dry_run: bool,
    /// Let a source with no rows replace a table that has some.
    pub allow_empty: bool,
    /// Load a file that lacks the final line end which its feed has always had.
    pub allow_unended: bool,
    /// Refuse the load if nothing is new.
    pub require_new: bool,
    /// Make a new table without `_load_id`, `_loaded_at`, `_source_file` and `_source_row`.
    pub no_audit: bool,
    /// Add `_row_hash`.
    pub row_hash: bool,
    /// How Parquet pages are compressed.
    pub compression: Compression,
    /// The columns whose values divide the table's files into folders.
    pub partition_by: Vec<String>,
    /// What a target folder holds.
    pub format: TargetFormat,
    /// Write delimited files without a header.
    pub no_header: bool,
    /// What separates the values of delimited files. The default is a comma.
    pub out_delimiter: Option<String>,
}

impl LoadOptions {
    pub(crate) fn mode(&self) -> Mode {
        self.mode.unwrap_or_default()
    }
}

/// Which of a target's rejects are meant.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RejectsOptions {
    /// The table, where the target is a database.
    pub table: Option<String>,
    /// Only those of this load.
    pub load: Option<u64>,
    /// Give a count for each file, column and reason, in place of the rows.
    pub summary: bool,
}

/// What a migration makes of a target's columns. The target remembers the aliases and the reading settings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MigrateOptions {
    /// The table, where the target is a database.
    pub table: Option<String>,
    /// The path of the contract whose names, types, defaults and derived columns the rows are to have.
    pub contract: Option<String>,
    /// Each renames a column, or joins it to another.
    pub alias: Vec<Alias>,
    /// The columns to take out, with their values.
    pub drop: Vec<String>,
    /// Read and judge everything, but write nothing.
    pub dry_run: bool,
    /// The zone of values with no offset that become `timestamptz`, such as `Europe/London`.
    pub time_zone: Option<String>,
    /// Whether the day or the month comes first in text that becomes a date.
    pub date_order: Option<DateOrder>,
    /// The character before the fraction in text that becomes a number.
    pub decimal_mark: Option<DecimalMark>,
    /// The first of the hundred years that two-digit years fall in.
    pub first_year: Option<u16>,
    /// Text that becomes null where its column gets another type.
    pub null_values: Option<Vec<String>>,
}

/// Which tables a copy takes, and how many at once.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CopyOptions {
    /// Globs of `name` or `schema.name`. With none, all tables, unless there are `queries`.
    pub tables: Vec<String>,
    /// A folder in which each `.sql` file is a SELECT statement to copy.
    pub queries: Option<String>,
    /// A folder with a `<schema>.<table>.yaml` for each table that has rules of its own.
    pub contracts: Option<String>,
    /// In a warehouse, the schema that all tables go to.
    pub target_schema: Option<String>,
    /// How many connections read at once. The default is one for each thread, from 4 to 16.
    pub connections: Option<usize>,
    /// Pass over the tables that the last copy finished, if it did not finish them all.
    pub resume: bool,
    /// Find the changes in the database's own log.
    pub changes: bool,
}

keyword_enum! {
    /// What a target folder holds.
    #[derive(Default)]
    #[non_exhaustive]
    TargetFormat {
        /// A Delta Lake table, with a ledger.
        #[default]
        Delta = "delta",
        /// Plain Parquet files, which each load replaces.
        Parquet = "parquet",
        /// Plain delimited files, which each load replaces.
        Csv = "csv",
    }
}

keyword_enum! {
    /// What is meant by a file that was loaded, and has changed since.
    #[non_exhaustive]
    Restated {
        /// Its new rows take the place of its old ones.
        Replace = "replace",
        /// Its new rows join its old ones.
        Append = "append",
    }
}

keyword_enum! {
    /// What to do about a loaded file whose rows another program has taken out.
    #[non_exhaustive]
    MissingRows {
        /// Load it again.
        Reload = "reload",
        /// Leave them out, now and later.
        Accept = "accept",
    }
}

keyword_enum! {
    /// What to do with a file whose content was loaded under another name.
    #[derive(Default)]
    #[non_exhaustive]
    Duplicates {
        /// Skip it if it is plainly the same file, and otherwise refuse it.
        #[default]
        Refuse = "refuse",
        /// Skip it, with a warning.
        Skip = "skip",
        /// Load it again.
        Load = "load",
    }
}

keyword_enum! {
    /// What a file that is refused does to the others.
    #[derive(Default)]
    #[non_exhaustive]
    OnBadFile {
        /// None is read.
        #[default]
        Fail = "fail",
        /// They are read, and the refusal is still reported.
        Skip = "skip",
    }
}
