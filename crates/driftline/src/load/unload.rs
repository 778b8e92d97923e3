//! `unload`: a commit that takes a file's or a load's rows out again.

use std::sync::Arc;

use driftline_core::ledger::{Attempt, Ledger, LedgerEntry};
use driftline_core::target::{Commit, CommitOutcome, TableState, TargetState};
use driftline_core::{Error, ErrorCode, Opt, Result, Status, audit, command};
use driftline_store::Location;

use super::census::{Survey, account};
use super::order::MergedTable;
use super::report::Reporter;
use super::revise::revise;
use super::spec::{Load, stored_contract};
use super::stage::{Staged, StagedTable};
use super::transaction::{Transaction, has_column};
use super::undoing;

/// Whose rows to take out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unload {
    /// A path, or what the rows have in `_source_file`.
    File(String),
    /// A load's number.
    Load(u64),
}

pub(crate) async fn unload(
    load: &Load,
    target: &mut Transaction,
    which: &Unload,
    reporter: &mut Reporter,
) -> Result<()> {
    loop {
        let state = target.state().clone();
        let entries = which.entries(&state.ledger).map_err(|error| error.in_file(&target.shown))?;
        check_rows_can_be_found(&state, &entries).map_err(|error| error.in_file(&target.shown))?;
        undoing::check(target, &entries).await?;
        let staged = load.request.runtime.unless_cancelled(what_is_left(load, target, &entries)).await?;
        target.claim_load_id().await?;
        let mut done = reporter.clone();
        let tables =
            load.request.runtime.unless_cancelled(revise(load, target, &staged, None, &entries, &mut done)).await?;
        done.report.status = Status::Unloaded;
        done.report.load_id = target.load_id();
        done.report.unloaded_files = entries.iter().flat_map(|entry| entry.source_files.iter().cloned()).collect();
        done.report.unloaded_files.dedup();
        done.conclude(None);
        let unloaded = entries.iter().map(|entry| entry.key()).collect();
        let attempt = Attempt { unloaded, ..target.attempt(load, done.report.clone()) };
        let mut commit = Commit { tables, attempt };
        account(load, target, &Survey::default(), &mut commit).await?;
        if target.commit(load, &commit).await? == CommitOutcome::Committed {
            *reporter = done;
            return Ok(());
        }
    }
}

fn check_rows_can_be_found(state: &TargetState, entries: &[&LedgerEntry]) -> Result<()> {
    let is_whole_load = |entry: &&LedgerEntry| {
        state.ledger.entries().filter(|other| other.load_id == entry.load_id).all(|other| entries.contains(&other))
    };
    let can_find_rows = |table: &TableState| {
        has_column(table, audit::LOAD_ID)
            && (has_column(table, audit::SOURCE_FILE) || entries.iter().all(is_whole_load))
    };
    if state.tables.iter().all(can_find_rows) {
        return Ok(());
    }
    let error = Error::new(
        ErrorCode::MissingAuditColumns,
        "unload needs the audit columns to find the rows, and this table has none",
    );
    Err(error.with_hint(format!("load the right files with {}", Opt::Mode.with("replace"))))
}

/// The tables as they are, with no new rows but those that the retired ones had overwritten.
async fn what_is_left(load: &Load, target: &Transaction, retired: &[&LedgerEntry]) -> Result<Staged> {
    let state = target.state();
    let mut load = load.clone();
    load.follow(&state.ledger.settings);
    load.request.contract = stored_contract(&state.ledger.settings).map(Arc::new);
    let mut tables = Vec::new();
    for (index, stored) in state.tables.iter().enumerate() {
        let mut table = StagedTable::unchanged(stored, &target.state().ledger.settings);
        let merged = MergedTable { load: &load, target, index, columns: table.columns(), retired };
        let decided = merged.decide(&mut table.plan, &[]).await;
        table.restored = decided.map_err(|error| error.in_file(&target.shown))?.restored;
        tables.push(table);
    }
    Ok(Staged::without_rows(tables))
}

impl Unload {
    /// With the replays of their rejects, in order of path.
    fn entries<'a>(&self, ledger: &'a Ledger) -> Result<Vec<&'a LedgerEntry>> {
        let mut entries = match self {
            Self::File(path) => ledger.at_path(&path_in(ledger, path)?).iter().collect(),
            Self::Load(load_id) => of_load(ledger, *load_id)?,
        };
        entries.sort_by_key(|entry| (&entry.file.path, entry.load_id));
        Ok(entries)
    }
}

/// The file need not be there any more, nor the command be run where the load was.
fn path_in(ledger: &Ledger, typed: &str) -> Result<String> {
    let canonical = Location::parse(typed).map(|location| location.canonical()).unwrap_or_default();
    if !ledger.at_path(&canonical).is_empty() {
        return Ok(canonical);
    }
    let named = ledger.entries().filter(|entry| entry.source_files.iter().any(|name| name == typed));
    let mut paths: Vec<&str> = named.map(|entry| entry.file.path.as_str()).collect();
    paths.sort_unstable();
    paths.dedup();
    match paths[..] {
        [path] => Ok(path.into()),
        [] => {
            let names = ledger.entries().flat_map(|entry| &entry.source_files).map(String::as_str);
            let hint = driftline_contract::nearest(typed, names)
                .map_or(format!("{} lists the files", command(format!("history {}", Opt::Json))), |name| {
                    format!("did you mean `{name}`?")
                });
            Err(Error::new(ErrorCode::LoadNotFound, format!("it has no rows from `{typed}`")).with_hint(hint))
        }
        _ => Err(Error::new(ErrorCode::LoadNotFound, format!("`{typed}` could be {}", paths.join(" or ")))
            .with_hint(format!("give the whole path, or {}", Opt::Load))),
    }
}

fn of_load(ledger: &Ledger, load_id: u64) -> Result<Vec<&LedgerEntry>> {
    let mut entries = Vec::new();
    for entry in ledger.entries().filter(|entry| entry.load_id == load_id) {
        let (replays, loads): (Vec<_>, Vec<_>) =
            ledger.at_path(&entry.file.path).iter().partition(|entry| entry.is_replay);
        if entry.is_replay || (!replays.is_empty() && loads.len() > 1) {
            let cause = format!(
                "the rows of {} in load {load_id} cannot be parted from its others, as rejects were replayed",
                entry.source_files.join(", ")
            );
            return Err(Error::new(ErrorCode::CannotUnload, cause)
                .with_hint(format!("take all of them out with {}", Opt::File)));
        }
        entries.extend(replays.into_iter().chain([entry]));
    }
    if entries.is_empty() {
        return Err(Error::new(ErrorCode::LoadNotFound, format!("it has no rows from load {load_id}"))
            .with_hint(format!("{} lists the loads", command("history"))));
    }
    Ok(entries)
}
