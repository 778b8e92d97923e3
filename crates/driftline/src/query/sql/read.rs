//! `read(…)` and its kin, which give one table its own settings.

use driftline_contract::nearest;
use driftline_core::syntax::option_named;
use driftline_core::{Error, ErrorCode, ReadOptions, Result};
use driftline_sql::TableArgument;
use serde_json::{Value, json};

use crate::plan::checked_request;
use crate::request::Request;

/// Each function, and the format that it reads.
const READERS: [(&str, Option<&str>); 10] = [
    ("read", None),
    ("read_csv", Some("csv")),
    ("read_csv_auto", Some("csv")),
    ("read_json", Some("json")),
    ("read_json_auto", Some("json")),
    ("read_ndjson", Some("json")),
    ("read_ndjson_auto", Some("json")),
    ("read_parquet", Some("parquet")),
    ("parquet_scan", Some("parquet")),
    ("read_xlsx", Some("xlsx")),
];
/// DuckDB's names for our settings.
const SYNONYMS: [(&str, &str); 5] = [
    ("delim", "delimiter"),
    ("sep", "delimiter"),
    ("all_varchar", "all_text"),
    ("nullstr", "null_values"),
    ("decimal_separator", "decimal_mark"),
];
/// DuckDB's switches for what is always done here.
const ALWAYS_ON: [&str; 4] = ["auto_detect", "hive_partitioning", "normalize_names", "union_by_name"];
const JSON_LAYOUTS: [&str; 4] = ["array", "auto", "newline_delimited", "nd"];
const BESIDE_READING: [&str; 4] = ["contract", "exclude", "max_reject_percent", "table"];

pub(super) fn is_reader(function: &str) -> bool {
    READERS.iter().any(|(name, _)| *name == function)
}

/// The arguments that have names come before the session's own settings.
pub(super) async fn request_for(session: &Request, function: &str, arguments: &[TableArgument]) -> Result<Request> {
    let mut options = session.options.clone();
    let mut own = ReadOptions::default();
    own.read_as = READERS.iter().find(|(name, _)| *name == function).and_then(|(_, format)| format.map(String::from));
    for (written, values) in arguments.iter().filter_map(|argument| Some((argument.name.as_deref()?, &argument.values)))
    {
        let key = SYNONYMS.iter().find(|(theirs, _)| *theirs == written).map_or(written, |(_, ours)| ours);
        match (key, &values[..]) {
            ("contract", [path]) => options.contract = Some(path.clone()),
            ("table", [table]) => options.table = Some(table.clone()),
            ("format", [layout]) if function.contains("json") && JSON_LAYOUTS.contains(&layout.as_str()) => {}
            ("ignore_errors", [switch]) if switch == "true" => options.max_reject_percent = Some(100.0),
            ("exclude", globs) => options.exclude.extend_from_slice(globs),
            ("max_reject_percent", [number]) if let Ok(percent) = number.parse() => {
                options.max_reject_percent = Some(percent)
            }
            (_, [switch]) if ALWAYS_ON.contains(&key) && ["true", "1"].contains(&switch.as_str()) => {}
            _ => own = setting(key, values)?.or(&own),
        }
    }
    options.read = own.or(&options.read);
    checked_request(&session.runtime, &options).await
}

/// The values are text, and the setting may want a list, a number or a truth.
fn setting(key: &str, values: &[String]) -> Result<ReadOptions> {
    let all = json!(ReadOptions::default());
    let keys =
        || all.as_object().into_iter().flat_map(|all| all.keys()).map(String::as_str).filter(|key| *key != "files");
    if key == "names" && values.len() > 1 {
        return Err(Error::new(ErrorCode::InvalidOption, "`names` is a style of names")
            .with_hint("name the columns after the table, as in read(…) AS t(a, b)"));
    } else if !keys().any(|known| known == key) {
        let hint = match (key, nearest(key, keys().chain(BESIDE_READING))) {
            ("filename", _) => "select _source_file".into(),
            ("columns" | "types" | "dtypes", _) => "cast the columns, or give a contract".into(),
            ("dateformat" | "timestampformat", _) => {
                "give date_order => 'dmy', or all_text => true and use strptime".into()
            }
            (_, Some(known)) if known != key => format!("did you mean `{known}`?"),
            _ => format!("the settings are: {}", keys().chain(BESIDE_READING).collect::<Vec<_>>().join(", ")),
        };
        return Err(Error::new(ErrorCode::InvalidOption, format!("a table has no setting `{key}`")).with_hint(hint));
    }
    let read = |value: Value| serde_json::from_value::<ReadOptions>(json!({key: value}));
    let [only] = values else { return read(json!(values)).map_err(|_| misfit(key)) };
    let others = [serde_json::from_str(only).unwrap_or(json!(only)), json!(values), json!(only == "1")];
    let mut others = others.into_iter().take(if ["0", "1"].contains(&only.as_str()) { 3 } else { 2 });
    read(json!(only)).or_else(|_| others.find_map(|value| read(value).ok()).ok_or_else(|| misfit(key)))
}

fn misfit(key: &str) -> Error {
    Error::new(ErrorCode::InvalidOption, format!("the setting `{key}` cannot have this value"))
        .with_hint(format!("it takes what {} does", option_named(key, None)))
}
