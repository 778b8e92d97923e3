//! The flags that say which files are taken, how they are read, and what they are held to.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use driftline::{
    Alias, DateOrder, DecimalMark, DriftKind, Formulas, Merged, NameStyle, OnBadFile, ReadOptions, ShortRows,
    SourceOptions, Totals, Verdict, without_password,
};

#[derive(Debug, Args)]
#[command(next_help_heading = "Files and drift")]
pub(crate) struct SourceFlags {
    /// The contract that the files are held to, in YAML or JSON
    #[arg(long, value_name = "FILE")]
    contract: Option<String>,
    /// The table of a database, as name or schema.name
    #[arg(long, value_name = "TABLE")]
    table: Option<String>,
    #[command(flatten)]
    verdicts: VerdictFlags,
    /// Whether a refused file holds back the others
    #[arg(long, value_name = "fail|skip", default_value_t)]
    on_bad_file: OnBadFile,
    /// Leave out the files that match these globs
    #[arg(long, value_name = "GLOBS")]
    exclude: Vec<String>,
    /// Leave files modified more recently than this for the next run, such as 2m
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    min_age: Option<Duration>,
    /// The folder that remembers which alerts were sent [default: the user's state folder]
    #[arg(long, value_name = "DIR")]
    state: Option<String>,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(Clone, Debug, Args)]
pub(crate) struct VerdictFlags {
    /// Override one verdict, such as added=fail
    #[arg(long, value_name = "KIND=VERDICT", value_delimiter = ',', value_parser = name_and_value::<DriftKind, Verdict>)]
    drift: Vec<(DriftKind, Verdict)>,
    /// Refuse a source with a greater share of rejects [default: 1, or 0 in a query with no contract]
    #[arg(long, value_name = "PERCENT")]
    max_reject_percent: Option<f64>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Reading (found from each file unless given)")]
struct ReadFlags {
    /// The format: csv, tsv, json, jsonl, parquet, arrow, xlsx, xls, xlsb or ods
    #[arg(long, value_name = "FORMAT")]
    read_as: Option<String>,
    /// What separates values; \t is a tab
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    delimiter: Option<String>,
    /// What encloses values, or none
    #[arg(long, value_name = "CHAR")]
    quote: Option<String>,
    /// What comes before a quote inside a value, or none
    #[arg(long, value_name = "CHAR")]
    escape: Option<String>,
    /// The encoding of text with no byte order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether the first row names the columns
    #[arg(long, value_name = "true|false", hide_possible_values = true, num_args = 0..=1, default_missing_value = "true")]
    header: Option<bool>,
    /// How many lines come before the header
    #[arg(long, value_name = "LINES")]
    skip: Option<u64>,
    /// What to do with rows that look like totals
    #[arg(long, value_name = "skip|keep")]
    totals: Option<Totals>,
    /// Values that are null in every column, separated by commas
    #[arg(long, value_name = "VALUES", value_delimiter = ',', allow_hyphen_values = true)]
    null_values: Option<Vec<String>>,
    /// The character before a number's fraction
    #[arg(long, value_name = ".|,")]
    decimal_mark: Option<DecimalMark>,
    /// Whether 04/05/2031 has the day or the month first
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// The first of the hundred years that two-digit years fall in, such as 1930
    #[arg(long, value_name = "YEAR")]
    first_year: Option<u16>,
    /// What to do with a row that has too few values
    #[arg(long, value_name = "pad|reject")]
    short_rows: Option<ShortRows>,
    /// Whether spaces around unquoted values are dropped [default: true]
    #[arg(long, value_name = "true|false", hide_possible_values = true, num_args = 0..=1, default_missing_value = "true")]
    trim: Option<bool>,
    /// The sheet of a workbook, by name, by number from 1, or a glob for several
    #[arg(long, value_name = "SHEET")]
    sheet: Option<String>,
    /// The cells of a sheet, such as A5:F15, or the name of a defined table
    #[arg(long, value_name = "RANGE")]
    range: Option<String>,
    /// Which rows get a number whose cell is merged down several
    #[arg(long, value_name = "fill|first")]
    merged: Option<Merged>,
    /// Read the saved results of formulas that were never calculated
    #[arg(long, value_name = "saved")]
    formulas: Option<Formulas>,
    /// The path to the records in a JSON document, such as data.items; $ is the document
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// How columns are named [default: normalized]
    #[arg(long, value_name = "normalized|original")]
    names: Option<NameStyle>,
    /// Read a header as another name of a column, such as net_amount=amount
    #[arg(long, value_name = "HEADER=COLUMN")]
    alias: Vec<Alias>,
    /// Keep every value as written
    #[arg(long)]
    all_text: bool,
}

impl From<VerdictFlags> for SourceOptions {
    fn from(flags: VerdictFlags) -> Self {
        let mut options = Self::default();
        options.drift = flags.drift;
        options.max_reject_percent = flags.max_reject_percent;
        options
    }
}

impl From<SourceFlags> for SourceOptions {
    fn from(flags: SourceFlags) -> Self {
        let mut options = Self::from(flags.verdicts);
        options.contract = flags.contract;
        options.table = flags.table;
        options.on_bad_file = flags.on_bad_file;
        options.exclude = split_globs(&flags.exclude);
        options.state = flags.state;
        options.min_age = flags.min_age;
        options.read = flags.read.into();
        options
    }
}

impl From<ReadFlags> for ReadOptions {
    fn from(flags: ReadFlags) -> Self {
        let mut options = Self::default();
        options.read_as = flags.read_as;
        options.delimiter = flags.delimiter;
        options.quote = flags.quote;
        options.escape = flags.escape;
        options.encoding = flags.encoding;
        options.header = flags.header;
        options.skip = flags.skip;
        options.totals = flags.totals;
        options.null_values = flags.null_values;
        options.decimal_mark = flags.decimal_mark;
        options.date_order = flags.date_order;
        options.first_year = flags.first_year;
        options.short_rows = flags.short_rows;
        options.trim = flags.trim;
        options.sheet = flags.sheet;
        options.range = flags.range;
        options.merged = flags.merged;
        options.formulas = flags.formulas;
        options.records = flags.records;
        options.names = flags.names;
        options.alias = Some(flags.alias).filter(|aliases| !aliases.is_empty());
        options.all_text = flags.all_text.then_some(true);
        options
    }
}

/// A source with no name is known by its file's. An `=` in a path or an address does not end a name.
pub(crate) fn named_source(text: &str) -> Result<(String, String), String> {
    if text.split_once('=').is_some_and(|(name, _)| !name.contains(['/', ':'])) {
        return name_and_value(text);
    }
    let shown = without_password(text);
    let place = if shown.contains("://") { shown.split('?').next().unwrap_or_default() } else { &shown };
    Ok((std::path::Path::new(place).file_stem().unwrap_or_default().to_string_lossy().into(), text.into()))
}

fn name_and_value<Name, Value>(text: &str) -> Result<(Name, Value), String>
where
    Name: FromStr<Err: Display>,
    Value: FromStr<Err: Display>,
{
    let (name, value) = text.split_once('=').ok_or("it needs an `=` between its two parts")?;
    Ok((
        name.trim().parse().map_err(|error: Name::Err| error.to_string())?,
        value.parse().map_err(|error: Value::Err| error.to_string())?,
    ))
}

/// Splits at commas, except those in a glob's own `{a,b}`.
pub(crate) fn split_globs(lists: &[String]) -> Vec<String> {
    let globs = lists.join(",");
    let mut depth = 0;
    let parts = globs.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    parts.map(|glob| glob.trim().to_owned()).filter(|glob| !glob.is_empty()).collect()
}
