//! A query's rows as the source of a load.

use std::io::{Seek, Write};

use driftline_core::{Error, ReadOptions, Result, audit};
use driftline_formats::Context;
use futures::TryStreamExt;

use crate::feed::File;
use crate::{Engine, OnBadFile, Script, SourceOptions};

/// What rejects and the ledger call it.
pub(super) const NAME: &str = "query";

/// The reading settings are for the query's files, and the contract is for its rows. No file may be passed over, as its
/// rows could not be loaded later.
pub(super) fn split_options(options: &SourceOptions) -> (SourceOptions, SourceOptions) {
    let of_files = SourceOptions { contract: None, table: None, on_bad_file: OnBadFile::default(), ..options.clone() };
    let mut read = ReadOptions::default();
    read.names = options.read.names;
    (of_files, SourceOptions { read, ..options.clone() })
}

/// Its rows as a Parquet file, which the ledger knows by its content, as it does standard input.
pub(super) async fn as_file(
    engine: &Engine,
    query: &str,
    sources: &[(String, String)],
    options: &SourceOptions,
    warnings: &mut Vec<String>,
) -> Result<File> {
    let is_path = query.to_lowercase().ends_with(".sql") && !query.contains('\n');
    let script = if is_path { Script::read(query).await? } else { Script::new(query, None) };
    let rows = engine.sql_session(sources, options).await?.stable_result(script).await?;
    if let Some(field) = rows.schema().fields().iter().find(|field| audit::is_audit(field.name())) {
        let name = field.name();
        return Err(Error::wrong_call(format!("the query gives `{name}`, which is a name for the load's own use"))
            .with_hint(format!("write {name} AS {}, or * EXCLUDE ({name})", name.trim_start_matches('_'))));
    }
    warnings.extend_from_slice(rows.warnings());
    let late_warnings = rows.late_warnings();
    let mut pieces = rows.in_even_batches().into_parquet(Default::default())?;

    let no_room = |cause: std::io::Error| {
        Error::failed(format!("cannot keep the query's rows in a temporary file: {cause}"))
            .with_hint("set TMPDIR to a folder with room")
    };
    let mut file = tempfile::tempfile().map_err(no_room)?;
    while let Some(piece) = pieces.try_next().await? {
        file.write_all(&piece).map_err(no_room)?;
    }
    warnings.extend(late_warnings.take());
    file.rewind().map_err(no_room)?;
    let context = Context::new(engine.threads());
    let blob = driftline_formats::spool(file, &context).await?;
    File::known_by_content(NAME, NAME, blob, &context).await
}
