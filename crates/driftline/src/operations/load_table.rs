//! Loading a database table: what its cursor comes to, and trying again when its connection is lost.

use std::sync::atomic::{AtomicBool, Ordering};

use driftline_core::target::Mode;
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};
use futures::FutureExt;

use crate::input::Listing;
use crate::input::database::{FoundTable, Incremental, OpenTable, PAUSES, Reading, Slots, TablePart};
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
    check_cursor(&mut load, &table, copy.is_some(), reporter).map_err(|error| error.in_file(&found.name))?;
    let target = destination.begin_as_before(&mut load, name).await?;
    let last = target.state().ledger.at_path(&table.canonical).last();
    if copy.zip(last).is_some_and(|(copy, last)| last.file.version == copy.name) {
        reporter.report.files.skipped = 1;
        target.close().await;
        return Ok(());
    }

    let replaces = load.replaces(target.state());
    let mut reading = Reading { hashes: load.mode() == Mode::Append && !replaces, ..Reading::default() };
    if let Some(column) = &load.options.cursor {
        // A cursor says nothing of a table that has been emptied.
        let is_emptied = last.is_some_and(|last| last.rows_read > 0) && !target.state().tables[0].has_rows;
        let cursor = last.and_then(|entry| entry.cursor.as_ref());
        let earlier = cursor.filter(|cursor| table.continues(cursor) && !replaces && !is_emptied);
        let incremental = Incremental::new(&table, column, load.options.look_back, earlier);
        let incremental = incremental.map_err(|error| error.in_file(&found.name))?;
        reading.hashes = incremental.overlaps();
        reading.incremental = Some(incremental);
        if earlier.is_none() && (copy.is_some() || is_emptied) && load.mode() == Mode::Merge {
            load.options.mode = Some(Mode::Replace);
        }
    }
    if let Some(copy) = copy {
        let is_large_merge = load.mode() == Mode::Merge && found.bytes() > LARGE_MERGE_BYTES;
        reading.is_preview = load.options.dry_run;
        reading.run = copy.name.clone();
        reading.slots = Some(Slots { least: if is_large_merge { copy.slots.all } else { 1 }, ..copy.slots.clone() });
    }
    load::run(&load, &Listing::of(TablePart::new(table, reading, runtime)), target, reporter).await
}

/// A copy drops a cursor that the table cannot follow.
fn check_cursor(load: &mut Load, table: &OpenTable, is_copy: bool, reporter: &mut Reporter) -> Result<()> {
    let Some(cursor) = &load.options.cursor else { return Ok(()) };
    if load.mode() == Mode::Append {
        let cause = format!("a cursor merges what changed, and does not go with {}", Opt::Mode.with("append"));
        return Err(Error::new(ErrorCode::ConflictingOptions, cause).with_hint("leave out one of the two"));
    }
    let has_agreed_key =
        load.request.contract.iter().flat_map(|contract| &contract.columns).any(|rule| rule.column.key);
    let lack = if !table.has_column(cursor) {
        Some(
            Error::new(ErrorCode::ColumnNotFound, format!("it has no column `{cursor}` for the cursor"))
                .with_column(cursor),
        )
    } else if !table.has_key() && !has_agreed_key {
        Some(Error::new(ErrorCode::MissingKey, "it has no key for the cursor to merge by"))
    } else {
        None
    };
    if load.mode() == Mode::Merge && (lack.is_some() || load.options.full_refresh) {
        load.options.mode = Some(Mode::Replace);
    }
    let Some(lack) = lack else { return Ok(()) };
    if !is_copy {
        return Err(lack.with_hint("check the cursor's name, and give the table a primary key or the contract a `key`"));
    }
    reporter.warn([
        Warning::new(WarningCode::CursorUnusable, format!("{lack}, so it is replaced whole")).in_file(&table.name)
    ]);
    load.options.cursor = None;
    Ok(())
}
