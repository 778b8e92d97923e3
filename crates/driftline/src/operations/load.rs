//! `load`, of a source or of a query's rows.

use driftline_core::target::Mode;
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result, audit};
use driftline_db::without_password;
use driftline_formats::FrameWriter;
use driftline_store::Location;
use futures::{FutureExt, TryStreamExt};
use tracing::Instrument;

use super::Engine;
use super::alerts::{alerting, alerts_of, check_alerts, salvaged_alerts};
use super::load_table::load_table;
use crate::input::{self, Archive, Input, Wanted, database};
use crate::load::{self, Load, Outcome, Reporter};
use crate::plan::checked_request;
use crate::query::{Script, SqlSession};
use crate::request::{LoadOptions, OnBadFile, Runtime, SourceOptions};
use crate::target::{self, Destination};

/// What rejects and the ledger call a query's rows.
const QUERY: &str = "query";

struct Query<'a> {
    sql: &'a str,
    sources: &'a [(String, String)],
    /// For the files that it reads.
    options: SourceOptions,
}

impl Engine {
    /// Loads files or a database table into a lake or a warehouse, or into one file if `target` ends in `.parquet`. It
    /// is all or nothing, and each file's rows land once however often it is run.
    pub async fn load(&self, source: &str, target: &str, options: &SourceOptions, load: &LoadOptions) -> Outcome {
        self.load_from(source, None, target, options, load).await
    }

    /// Loads a query's rows, as [`Self::load`] does a file's. `query` is SQL as for [`Self::sql`], or the path of a `.sql`
    /// file. The contract in `options` is for its rows, and the other options are for the files that it reads.
    pub async fn load_query(
        &self,
        query: &str,
        sources: &[(String, String)],
        target: &str,
        options: &SourceOptions,
        load: &LoadOptions,
    ) -> Outcome {
        // No file may be passed over, as its rows could not be loaded later.
        let of_files = SourceOptions { contract: None, table: None, on_bad_file: OnBadFile::Fail, ..options.clone() };
        let mut of_rows = SourceOptions { read: ReadOptions::default(), ..options.clone() };
        of_rows.read.names = options.read.names;
        self.load_from(QUERY, Some(Query { sql: query, sources, options: of_files }), target, &of_rows, load).await
    }

    async fn load_from(
        &self,
        source: &str,
        query: Option<Query<'_>>,
        target: &str,
        options: &SourceOptions,
        load_options: &LoadOptions,
    ) -> Outcome {
        let runtime = self.begin();
        let mut reporter = Reporter::new(runtime.settings.syntax);
        let mut alerts = None;
        let loading = async {
            let request = checked_request(&runtime, options).await?;
            reporter.name_contract(request.contract.as_deref());
            alerts = alerts_of(&request, source, Some(target));
            check_alerts(alerts.as_ref())?;
            let destination = target::parse(target, load_options.target_table.as_deref().or(options.table.as_deref()))?;
            check_target(&*destination, query.is_none().then_some(source), load_options)?;
            let name = reporter.name_dataset(destination.name());
            let mut load = Load::new(request, load_options, Mode::Append);
            if let Some(table) = database::find(&load.request, source).await? {
                if load_options.archive.is_some() {
                    let cause = format!("{} is for a source of files", Opt::Archive);
                    return Err(Error::new(ErrorCode::ConflictingOptions, cause).with_hint("leave it out"));
                }
                let result = load_table(&load, &table, &*destination, &name, None, &mut reporter).await;
                reporter.warn(table.database.warnings());
                return result;
            }
            check_options_for_files(&*destination, options, load_options)?;
            if let Some(folder) = &load_options.archive {
                load.archive = Some(runtime.unless_cancelled(Archive::of(source, folder)).await?);
            }
            let archive = load.archive.as_ref().map(|archive| &archive.folder);
            let wanted =
                Wanted { source, request: &load.request, target: destination.location(), archive, is_for_load: true };
            let input = match &query {
                None => runtime.unless_cancelled(input::open(&wanted)).await?,
                Some(query) => runtime.unless_cancelled(query.run(&runtime).boxed()).await?,
            };
            let transaction = destination.begin_as_before(&mut load, &name).await?;
            load::run(&load, &*input, transaction, &mut reporter).await
        };
        let span = tracing::info_span!("load", source = without_password(source), target = without_password(target));
        let result = loading.instrument(span.clone()).boxed().await;
        let outcome = span.in_scope(|| reporter.into_outcome(result));
        if alerts.is_none() {
            alerts = salvaged_alerts(&runtime, options, source, Some(target), &outcome).await;
        }
        alerting(alerts.filter(|_| !load_options.dry_run), outcome).await
    }
}

impl Query<'_> {
    async fn run(&self, runtime: &Runtime) -> Result<Box<dyn Input>> {
        let is_path = Script::is_path(self.sql);
        let script = if is_path { Script::read(self.sql).await? } else { Script::new(self.sql, None) };
        let session = SqlSession::open(runtime, self.sources, &self.options).await?;
        let script = session.with_parameters(script)?;
        let mut rows = session.stable_result(script).await?.printable();
        let schema = rows.with_distinct_names();
        if let Some(name) = schema.fields().iter().map(|field| field.name()).find(|name| audit::is_audit(name)) {
            let cause = format!("the query gives `{name}`, which is a name for the load's own use");
            let hint = format!("write {name} AS {}, or * EXCLUDE ({name})", name.trim_start_matches('_'));
            return Err(Error::new(ErrorCode::NameClash, cause).with_column(name).with_hint(hint));
        }
        let mut notes = rows.notes().clone();
        let mut writer = FrameWriter::new(&schema)?;
        while let Some(batch) = rows.try_next().await? {
            writer.write(&batch)?;
        }
        let (kind, name) = input::stream_names(&self.options, QUERY, QUERY);
        let mut input = input::frame::to_load(&writer.finish()?, &name, &kind).await?;
        notes.complete();
        input.warnings = notes.warnings;
        Ok(Box::new(input))
    }
}

fn check_target(destination: &dyn Destination, source: Option<&str>, options: &LoadOptions) -> Result<()> {
    let source = source.and_then(|source| Location::parse(source).ok());
    match destination.location() {
        Some(location) if source.is_some_and(|source| source.url() == location.url()) => {
            let error = Error::new(ErrorCode::InvalidTarget, "it is both the source and the target");
            Err(error.in_file(&location.shown).with_hint("give the target a path of its own"))
        }
        None if !options.partition_by.is_empty() => {
            let cause = format!("{} is for a folder", Opt::PartitionBy);
            Err(Error::new(ErrorCode::ConflictingOptions, cause).with_hint("leave it out"))
        }
        _ => Ok(()),
    }
}

fn check_options_for_files(destination: &dyn Destination, options: &SourceOptions, load: &LoadOptions) -> Result<()> {
    if load.cursor.is_some() {
        let error = Error::new(ErrorCode::ConflictingOptions, format!("{} is for a database table", Opt::Cursor));
        return Err(error.with_hint(format!("for files, give {}", Opt::Mode.with("merge"))));
    }
    if destination.location().is_some() && (options.table.is_some() || load.target_table.is_some()) {
        let error =
            Error::new(ErrorCode::ConflictingOptions, format!("{} is for a database, and none is given", Opt::Table));
        return Err(error.with_hint("a database is postgres://…, mysql://…, sqlite:PATH or odbc:…"));
    }
    Ok(())
}
