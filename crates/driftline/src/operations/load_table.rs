//! Loading a database table: what its cursor comes to, and trying again when its connection is lost.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};

use async_trait::async_trait;
use driftline_core::ledger::Ledger;
use driftline_core::target::{Deletes, Mode, TargetState};
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};
use futures::FutureExt;

use super::mirror::{self, Remembered, TableInLog};
use crate::input::database::{FoundTable, Incremental, OpenTable, PAUSES, Reading, Slots, TablePart};
use crate::input::{Input, Part};
use crate::load::{self, Load, Reporter};
use crate::target::Destination;

/// A merge into a larger table than this has the memory of the whole copy.
const LARGE_MERGE_BYTES: u64 = 32 << 20;

/// What the tables of one copy share. Their targets mirror them, and so may be replaced where a cursor cannot be followed.
#[derive(Debug)]
pub(super) struct CopyRun {
    /// A table that the ledger has under this name is done.
    pub name: String,
    pub slots: Slots,
    /// The last table used up its tries, so the fault is not one that passes.
    pub is_hopeless: AtomicBool,
    /// By name, if the copy follows a log.
    pub log: HashMap<String, TableInLog>,
}

/// `name` is what a statement calls the target's table.
pub(super) async fn load_table(
    load: &Load,
    table: &FoundTable,
    destination: &dyn Destination,
    name: &str,
    copy: Option<&CopyRun>,
    reporter: &mut Reporter,
) -> Result<()> {
    let mut first_report = reporter.clone();
    let mut pauses = PAUSES.into_iter();
    loop {
        let result = try_table(load, table, destination, name, copy, reporter).boxed().await;
        let fault = result.as_ref().err().filter(|error| error.is_transient());
        let is_hopeless = copy.is_some_and(|copy| copy.is_hopeless.load(Ordering::Relaxed));
        let Some((fault, pause)) = fault.zip(pauses.next()).filter(|_| !is_hopeless) else {
            copy.inspect(|copy| copy.is_hopeless.store(fault.is_some(), Ordering::Relaxed));
            return result;
        };
        tracing::info!(code = %fault.code(), ?pause, "trying again");
        first_report.warn([Warning::new(WarningCode::Retried, format!("tried again after: {}", fault.marked()))]);
        *reporter = first_report.clone();
        load.request.runtime.unless_cancelled(tokio::time::sleep(pause).map(Ok)).await?;
    }
}

async fn try_table(
    asked: &Load,
    found: &FoundTable,
    destination: &dyn Destination,
    name: &str,
    copy: Option<&CopyRun>,
    reporter: &mut Reporter,
) -> Result<()> {
    let runtime = &asked.request.runtime;
    let table = runtime.unless_cancelled(found.open(&asked.request)).await?;
    let mut load = asked.clone();
    load.owns_target = copy.is_some();
    let log = copy.and_then(|copy| copy.log.get(&found.name));
    let is_tracked = load.options.cursor.is_some() || log.is_some();
    check_key(&mut load, &table, log.is_some(), reporter).map_err(|error| error.in_file(&found.name))?;
    let has_no_key = load.mode() != asked.mode();
    let target = destination.begin_as_before(&mut load, name).await?;
    let state = target.state();
    if has_no_key {
        check_keeps_nothing(asked, state).map_err(|error| error.in_file(&found.name))?;
    }
    let last = state.ledger.at_path(&table.canonical).last();
    let is_done = copy.zip(last).is_some_and(|(copy, last)| last.file.version == copy.name);

    let cursor = last.and_then(|entry| entry.cursor.as_ref());
    let counted = cursor.and_then(|cursor| cursor.mirrored.as_ref()).map_or(0, |mirrored| mirrored.rows);
    // A cursor says nothing of a table that has been emptied.
    let is_emptied = last.is_some_and(|last| last.standing_rows.unwrap_or(last.rows_read).max(counted) > 0)
        && !state.tables[0].has_rows;
    let is_afresh = asked.replaces(state) && load.replaces(state) || is_emptied || load.options.full_refresh;
    let earlier = cursor.filter(|cursor| table.continues(cursor) && !is_afresh);
    let mut reading = Reading { hashes: load.mode() == Mode::Append && !load.replaces(state), ..Reading::default() };
    reading.is_preview = copy.is_some() && load.options.dry_run;
    let has_deletes = load.is_snapshot || load.keeps_old_rows() || asked.options.deletes.is_some();
    let only_adds = load.options.deletes == Some(Deletes::Keep) && !load.options.history && log.is_none();
    let mut is_due = !is_done;
    if reading.is_preview || is_done {
        load.is_snapshot = false;
    } else if let Some(column) = load.options.cursor.as_ref().filter(|column| only_adds && table.has_column(column)) {
        let incremental = Incremental::new(&table, column, load.options.look_back, earlier);
        let incremental = incremental.map_err(|error| error.in_file(&found.name))?;
        reading.hashes = incremental.overlaps();
        reading.incremental = Some(incremental);
    } else if is_tracked || (has_deletes && load.mode() == Mode::Merge) {
        let planned = runtime.unless_cancelled(mirror::plan(&mut load, &table, state, earlier, log).boxed()).await;
        reading.mirror = planned.map_err(|error| error.in_file(&found.name))?;
        is_due = reading.mirror.is_some();
    }
    if let Some(log) = log {
        let last_round = || cursor?.mirrored.as_ref()?.log.as_ref().map(|mark| mark.round);
        let round = if is_due { log.mark.round } else { last_round().unwrap_or(0) };
        let deletes = load.options.deletes.or(load.replaces(state).then_some(Deletes::Apply));
        *log.found.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(Remembered { keeps_history: load.options.history, deletes, round });
    }
    if !is_due {
        reporter.report.files.skipped = 1;
        target.close().await;
        return if is_done { Ok(()) } else { load.check_nothing_is_required() };
    }
    if let Some(copy) = copy {
        let is_large_merge = load.mode() == Mode::Merge && found.bytes() > LARGE_MERGE_BYTES;
        reading.run = copy.name.clone();
        reading.slots = Some(Slots { least: if is_large_merge { copy.slots.all } else { 1 }, ..copy.slots.clone() });
    }
    let planned_on = reading.mirror.is_some().then(|| last.map(|last| last.load_id));
    let input = TableInput { part: Arc::new(TablePart::new(table, reading, runtime)), planned_on };
    load::run(&load, &input, target, reporter).await
}

struct TableInput {
    part: Arc<dyn Part>,
    /// Of a mirror, the load that it follows.
    planned_on: Option<Option<u64>>,
}

#[async_trait]
impl Input for TableInput {
    async fn parts(&self, ledger: &Ledger, _: &mut Vec<Warning>) -> Result<Vec<Arc<dyn Part>>> {
        let last = ledger.at_path(&self.part.id().path).last().map(|last| last.load_id);
        if last.is_some() && self.planned_on.is_some_and(|planned_on| planned_on != last) {
            let error = Error::new(ErrorCode::CommitConflict, "another copy of it came first");
            return Err(error.with_hint("run the command again").transient());
        }
        Ok(vec![Arc::clone(&self.part)])
    }
}

/// For a table that is to be replaced for lack of a key.
fn check_keeps_nothing(asked: &Load, state: &TargetState) -> Result<()> {
    let settings = &state.ledger.settings;
    let deletes = settings.deletes.filter(|_| asked.options.deletes != Some(Deletes::Apply));
    if !settings.keeps_history && deletes.is_none_or(|deletes| deletes == Deletes::Apply) {
        return Ok(());
    }
    let error = Error::new(
        ErrorCode::KeyChanged,
        "it has lost its key, and to replace it would lose the old rows that the target keeps",
    );
    Err(error.with_hint(format!(
        "give it a contract with a `key`, or give those rows up with {}",
        Opt::Mode.with("recreate")
    )))
}

/// A copy replaces a table that has no key, where a load is refused.
fn check_key(load: &mut Load, table: &OpenTable, is_logged: bool, reporter: &mut Reporter) -> Result<()> {
    let cursor = load.options.cursor.as_deref();
    if cursor.is_none() && !is_logged && !load.is_snapshot && !load.keeps_old_rows() {
        return Ok(());
    }
    if load.mode() == Mode::Append && (cursor.is_some() || is_logged) {
        let cause = format!("only what changed is merged, which does not go with {}", Opt::Mode.with("append"));
        return Err(Error::new(ErrorCode::ConflictingOptions, cause).with_hint("leave out one of the two"));
    }
    let hint = "check the cursor's name, and give the table a primary key or the contract a `key`";
    if let Some(name) = cursor.filter(|name| !name.is_empty() && !load.owns_target && !table.has_column(name)) {
        let error = Error::new(ErrorCode::ColumnNotFound, format!("it has no column `{name}` for the cursor"));
        return Err(error.with_column(name).with_hint(hint));
    }
    let mut agreed = load.request.contract.iter().flat_map(|contract| &contract.columns);
    if table.has_key() || agreed.any(|rule| rule.column.key) {
        return Ok(());
    }
    let lack = Error::new(ErrorCode::MissingKey, "it has no key to merge by");
    if !load.owns_target {
        return Err(lack.with_hint(hint));
    }
    if !is_logged || load.keeps_old_rows() {
        reporter
            .warn([Warning::new(WarningCode::CursorUnusable, format!("{lack}, so it is replaced whole"))
                .in_file(&table.name)]);
    }
    if load.mode() == Mode::Merge {
        load.options.mode = Some(Mode::Replace);
    }
    load.is_snapshot = false;
    load.options.history = false;
    load.options.deletes = Some(Deletes::Apply);
    Ok(())
}
