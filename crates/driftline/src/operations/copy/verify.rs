//! `verify`: whether the tables of a copy have the rows of their source.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use driftline_contract::Purpose;
use driftline_core::target::{Deletes, Mode};
use driftline_core::{Error, ErrorCode, Opt, Result, Seconds, Warning, command, keyword_enum};
use driftline_db::Listed;
use driftline_store::{Location, storage_error};
use driftline_warehouse::Named;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::{Map, Value};

use super::choice::{Choice, Chosen, folders};
use super::copier::naming;
use super::root::{Root, named};
use super::{for_copying, source_address};
use crate::input::database::{Reading, TablePart, retried};
use crate::inspect::{Expected, StoredColumns};
use crate::load::{Load, StoredSide, compare, judged, own_columns, seconds_since};
use crate::operations::Engine;
use crate::plan::{TablePlan, check_contract};
use crate::request::{CopyOptions, LoadOptions, Request, Runtime, SourceOptions};
use crate::target::{Destination, subfolders};

keyword_enum! {
    /// One end of a copy.
    #[non_exhaustive]
    Side {
        /// The database.
        Source = "source",
        /// The lake or the warehouse.
        Target = "target",
    }
}

/// What a comparison of a copy with its source found. It serializes as the `--json` report.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
#[non_exhaustive]
pub struct Verified {
    /// `same`, `different`, or `failed` if the two could not be compared.
    pub status: &'static str,
    /// In order of name.
    pub tables: Vec<VerifiedTable>,
    /// How long it took.
    pub seconds: Seconds,
    /// What concerns the whole.
    pub warnings: Vec<String>,
    /// The [`crate::WarningCode`] of each of them.
    pub warning_codes: Vec<String>,
    /// That tables differ, or why they could not be compared.
    #[serde(flatten, serialize_with = "crate::load::error_as_text")]
    pub error: Option<Error>,
}

/// How one table differs. Rows that are marked as deleted, and earlier versions, do not count.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct VerifiedTable {
    /// `schema.table`, or the name of a query.
    pub table: String,
    /// Set if the other side has no such table.
    pub only_in: Option<Side>,
    /// The rows that the source gives.
    pub rows: u64,
    /// Those that the target lacks.
    pub missing: u64,
    /// The target's rows that the source lacks.
    pub extra: u64,
    /// Those that have other values.
    pub different: u64,
    /// The first few of all those, by column. Where there is no key, they are whole rows.
    pub keys: Vec<Map<String, Value>>,
    /// Why a copy of it would be refused, in which case its rows were not compared.
    pub refusal: Option<String>,
}

impl VerifiedTable {
    /// Whether both sides have it, with the same rows.
    pub fn is_same(&self) -> bool {
        self.only_in.is_none() && self.refusal.is_none() && self.missing + self.extra + self.different == 0
    }
}

impl Engine {
    /// Compares every value of the tables that [`Self::copy`] would take with those in `target`. It writes nothing.
    pub async fn verify(&self, database: &str, target: &str, options: &SourceOptions, copy: &CopyOptions) -> Verified {
        let started = Instant::now();
        let runtime = for_copying(&self.begin(), copy);
        let mut warnings = Vec::new();
        let tables = runtime
            .unless_cancelled(verify_all(&runtime, database, target, options, copy, &mut warnings).boxed())
            .await;
        let mut verified = match tables {
            Err(error) => Verified { status: "failed", error: Some(error), ..Verified::default() },
            Ok(tables) => {
                let count = tables.iter().filter(|table| !table.is_same()).count();
                let hint = format!(
                    "a source that is in use moves on; {} mends the rest",
                    command(format!("copy {}", Opt::FullRefresh))
                );
                let error = Error::new(ErrorCode::TablesDiffer, format!("{count} of {} table(s) differ", tables.len()))
                    .with_hint(hint);
                let status = if count == 0 { "same" } else { "different" };
                Verified { status, tables, error: (count > 0).then_some(error), ..Verified::default() }
            }
        };
        verified.error = verified.error.map(|error| error.spelled(runtime.settings.syntax));
        verified.seconds = seconds_since(started);
        (verified.warnings, verified.warning_codes) = runtime.spell(&warnings);
        verified
    }
}

async fn verify_all(
    runtime: &Runtime,
    database: &str,
    target: &str,
    options: &SourceOptions,
    copy: &CopyOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<VerifiedTable>> {
    let address = source_address(database)?;
    let request = Request::new(runtime, options, None)?;
    let choice = Choice::read(copy, &options.exclude).await?;
    let root = Root::open(target, copy.target_schema.as_deref()).await?;
    let database = retried(|| driftline_db::connect(&address, runtime.threads())).await?;
    let listed = database.tables().await?;
    let chosen = choice.among(&listed, &database, chrono::Utc::now(), warnings).await?;
    let only_in_target = only_in_target(&root, &choice, &listed, &chosen).await?;

    let verify = |table: Chosen| {
        let request = Request { contract: table.contract.clone(), ..request.clone() };
        let destination = root.destination_of(&table);
        async move { verify_table(request, &table, &*destination).await.map_err(|error| naming(&table.found.name, error)) }.boxed()
    };
    // Each table keeps two threads busy.
    let mut tables: Vec<VerifiedTable> =
        stream::iter(chosen).map(verify).buffer_unordered(runtime.threads().div_ceil(2)).try_collect().await?;
    tables.extend(only_in_target.into_iter().map(|table| VerifiedTable {
        table,
        only_in: Some(Side::Target),
        ..VerifiedTable::default()
    }));
    tables.sort_by(|one, other| one.table.cmp(&other.table));
    warnings.extend(database.warnings());
    Ok(tables)
}

async fn verify_table(request: Request, table: &Chosen, destination: &dyn Destination) -> Result<VerifiedTable> {
    check_contract(&request).await?;
    let runtime = &request.runtime;
    let mut verified = VerifiedTable { table: table.found.name.clone(), ..VerifiedTable::default() };
    let mut expected = Expected {
        tables: vec![StoredColumns::default()],
        remembered: Default::default(),
        merges: false,
        replaces: true,
    };
    let mut ignores_extra = false;
    let target;
    let stored = match destination.location() {
        Some(folder) if !driftline_lake::is_table(folder).await? => {
            plain_files(runtime, folder).await?.map_or(StoredSide::Nowhere, |files| StoredSide::Files(files.into()))
        }
        _ => {
            let options = LoadOptions { dry_run: true, mode: Some(Mode::Append), ..LoadOptions::default() };
            let mut load = Load::new(request.clone(), &options, Mode::Append);
            load.options.history = false;
            target = destination.begin(&load, &verified.table).await?;
            let state = target.state();
            expected.tables[0].columns = own_columns(&state.tables[0], &state.ledger.settings);
            expected.tables[0].foreign = state.tables[0].foreign;
            expected.remembered = state.ledger.read.clone();
            ignores_extra = state.ledger.settings.deletes == Some(Deletes::Keep);
            if state.tables[0].columns.is_some() { StoredSide::Table(&target) } else { StoredSide::Nowhere }
        }
    };
    verified.only_in = matches!(stored, StoredSide::Nowhere).then_some(Side::Source);
    let part = Arc::new(TablePart::new(table.found.open(&request).await?, Reading::default(), runtime));
    let source = match judged(&request, Purpose::Load, expected, vec![part]).await {
        Err(error) if error.is_refusal() => {
            return Ok(VerifiedTable { refusal: Some(error.spelled(runtime.settings.syntax).to_string()), ..verified });
        }
        source => source?,
    };
    let found = compare(runtime, &source, &stored, ignores_extra).await?;
    Ok(VerifiedTable {
        rows: found.rows,
        missing: found.missing,
        extra: found.extra,
        different: found.different,
        keys: found.keys,
        ..verified
    })
}

/// `None` if there are none. Text is kept as it is, to be read in the source's types.
async fn plain_files(runtime: &Runtime, folder: &Location) -> Result<Option<TablePlan>> {
    let Some(files) = folder.store.list(Some(&folder.path)).next().await else { return Ok(None) };
    files.map_err(|error| storage_error(error, &folder.shown))?;
    let mut request = Request::new(runtime, &SourceOptions::default(), None)?;
    let parts = crate::input::list(&request, &folder.shown, &mut Vec::new()).await?;
    if parts.iter().all(|part| !part.id().name.ends_with(".parquet")) {
        request.options.read.all_text = Some(true);
    }
    request.options.read.names = Some(driftline_core::NameStyle::Original);
    let expected = Expected {
        tables: vec![StoredColumns::default()],
        remembered: Default::default(),
        merges: false,
        replaces: false,
    };
    judged(&request, Purpose::Query, expected, parts).await.map(Some)
}

/// The target's tables in the schemas that are copied, and that the source does not have.
async fn only_in_target(root: &Root, choice: &Choice, listed: &[Listed], chosen: &[Chosen]) -> Result<Vec<String>> {
    let known: HashSet<String> =
        folders(listed).into_iter().chain(chosen.iter().map(|table| table.folder.clone())).collect();
    let schemas: BTreeSet<&str> = chosen.iter().filter_map(|table| Some(table.folder.split_once('/')?.0)).collect();
    let mut found = BTreeSet::new();
    for schema in schemas {
        let names = match root {
            Root::Folder(folder) => subfolders(&folder.child(schema)).await?,
            Root::Warehouse { address, schema: given, .. } => {
                let Some(first) = chosen.iter().find(|table| table.folder.starts_with(&format!("{schema}/"))) else {
                    continue;
                };
                let beside: Named = named(first, given.clone());
                driftline_warehouse::loaded_tables(address, &beside).await?
            }
        };
        let is_known = |name: &str| match root {
            Root::Folder(_) => known.contains(&format!("{schema}/{name}")),
            // A table of another schema may have that in its name.
            Root::Warehouse { .. } => {
                known.iter().any(|folder| folder.rsplit('/').next() == Some(name) || folder.replace('/', "_") == name)
            }
        };
        let strays = names
            .into_iter()
            .map(|name| name.to_lowercase())
            .filter(|name| !is_known(name) && choice.would_take(schema, name));
        found.extend(strays.map(|name| format!("{schema}.{name}")));
    }
    Ok(found.into_iter().collect())
}
