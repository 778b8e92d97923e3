//! The flags that `load` and `copy` share.

use clap::Args;
use driftline::{Compression, Deletes, LoadOptions, LookBack, MissingRows, Mode, TargetFormat};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Writing")]
pub(crate) struct WriteFlags {
    /// Add what is new, swap all rows, start the schema afresh too, match rows by key, or take each file for the whole truth
    /// [default: the contract's, else append for a load and replace for a copy]
    #[arg(long, value_name = "append|replace|recreate|merge|snapshot")]
    mode: Option<Mode>,
    /// Copy only what has changed in a database table, deletes included
    #[arg(long, value_name = "COLUMN", num_args = 0..=1, default_missing_value = "")]
    cursor: Option<String>,
    /// Under --deletes keep, how far back the cursor's column is read again [default: 15m, or 0 for numbers]
    #[arg(long, value_name = "TIME|NUMBER")]
    look_back: Option<LookBack>,
    /// Read all rows in spite of a cursor or a log
    #[arg(long)]
    full_refresh: bool,

    /// What becomes of a row that has left the source [default: as before, else apply]
    #[arg(long, value_name = "apply|mark|keep")]
    deletes: Option<Deletes>,

    /// Refuse a snapshot or a cursor that would delete more of a table than this [default: 50]
    #[arg(long, value_name = "PERCENT")]
    max_removed_percent: Option<f64>,

    /// Keep every version of a key, with _valid_from and _valid_to
    #[arg(long)]
    history: bool,
    /// What to do about a loaded file whose rows another program has taken out
    #[arg(long, value_name = "reload|accept")]
    missing_rows: Option<MissingRows>,
    /// The name that rejects are kept under [default: the dataset's or the target's]
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Judge everything, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Exit with 4 if nothing is new
    #[arg(long)]
    require_new: bool,
    /// Make a new table without _load_id, _loaded_at, _source_file and _source_row
    #[arg(long)]
    no_audit: bool,
    /// Add _row_hash, over each row's names and values
    #[arg(long)]
    row_hash: bool,
    /// How Parquet pages are compressed
    #[arg(long, value_name = "snappy|zstd|none", default_value_t)]
    compression: Compression,
    /// Divide the files into folders by these columns' values
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// Make a folder a lake table, or plain files for Hive and for readers that glob
    #[arg(long, value_name = "delta|parquet|csv", default_value_t)]
    format: TargetFormat,
    /// Write delimited files without a header
    #[arg(long)]
    no_header: bool,
    /// What separates the values of delimited files; \t is a tab [default: ,]
    #[arg(long, value_name = "CHAR", allow_hyphen_values = true)]
    out_delimiter: Option<String>,
}

impl From<WriteFlags> for LoadOptions {
    fn from(flags: WriteFlags) -> Self {
        let mut options = Self::default();
        options.mode = flags.mode;
        options.cursor = flags.cursor;
        options.look_back = flags.look_back;
        options.full_refresh = flags.full_refresh;
        options.deletes = flags.deletes;
        options.max_removed_percent = flags.max_removed_percent;
        options.history = flags.history;
        options.missing_rows = flags.missing_rows;
        options.job = flags.job;
        options.dry_run = flags.dry_run;
        options.require_new = flags.require_new;
        options.no_audit = flags.no_audit;
        options.row_hash = flags.row_hash;
        options.compression = flags.compression;
        options.partition_by = flags.partition_by.iter().map(|name| name.trim().into()).collect();
        options.format = flags.format;
        options.no_header = flags.no_header;
        options.out_delimiter = flags.out_delimiter;
        options
    }
}
