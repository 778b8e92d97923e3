//! Loading a database table: what its cursor comes to, whether its rows are news, and trying again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use driftline_core::ledger::LedgerEntry;
use driftline_core::{Error, Report, Result};

use super::{Job, Loader};
use crate::feed::database::{Found, Incremental, Lanes, Opened, Reading, TableSource};
use crate::retry::PAUSES;
use crate::{LoadOptions, Mode, Restated};

/// A merge into a larger table than this has the memory of the whole copy.
const LARGE_MERGE_BYTES: u64 = 32 << 20;

pub(super) const INSTEAD_OF_REPEATING: &str =
    "--mode replace swaps the rows, --mode merge matches them by key, and --restated append keeps both";

/// What a copy adds to the load of one table.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableJob {
    /// The target mirrors the table, so it may be replaced where a cursor cannot be followed.
    pub is_copy: bool,
    /// The copy's own name. A table that the ledger has under it is done.
    pub run: String,
    pub lanes: Option<Lanes>,
    /// The last table used up its tries, so the fault is not one that passes.
    pub is_hopeless: Arc<AtomicBool>,
}

impl Job {
    pub(crate) async fn load_table(&self, table: &Found, copy: &TableJob, report: &mut Report) -> Result<()> {
        let (mut start, mut pauses) = (report.clone(), PAUSES.into_iter());
        loop {
            let result = self.try_table(table, copy, report).await;
            let fault = result.as_ref().err().filter(|error| error.is_transient());
            let (Some(fault), Some(pause), false) = (fault, pauses.next(), copy.is_hopeless.load(Ordering::Relaxed))
            else {
                copy.is_hopeless.store(fault.is_some(), Ordering::Relaxed);
                return result;
            };
            start.warnings.push(format!("tried again after: {fault}"));
            *report = start.clone();
            let wait = async {
                tokio::time::sleep(pause).await;
                Ok(())
            };
            self.feed.engine.monitor.unless_cancelled(wait).await?;
        }
    }

    async fn try_table(&self, found: &Found, copy: &TableJob, report: &mut Report) -> Result<()> {
        let table = self.feed.engine.monitor.unless_cancelled(found.open(&self.feed)).await?;
        let options =
            self.options_for(&table, copy, &mut report.warnings).map_err(|error| error.in_file(&found.name))?;
        let mut loader = Loader::open(self, &options).await?;
        loader.reads_table = true;
        let last = loader.session.state().ledger.at_path(&table.canonical).last().cloned();
        if copy.is_copy && last.as_ref().is_some_and(|entry| entry.file.version == copy.run) {
            report.files.skipped = 1;
            return Ok(());
        }

        let mut incremental = None;
        if let Some(column) = &options.cursor {
            let earlier =
                last.and_then(|entry| entry.cursor).filter(|cursor| table.continues(cursor) && !loader.replaces());
            if earlier.is_none() && copy.is_copy && options.mode == Mode::Merge {
                loader.options.mode = Mode::Replace;
            }
            let read = Incremental::new(&table, column, options.look_back, earlier.as_ref());
            incremental = Some(read.map_err(|error| error.in_file(&found.name))?);
        }
        let is_large_merge = loader.options.mode == Mode::Merge && found.bytes() > LARGE_MERGE_BYTES;
        let reading = Reading {
            hashes: incremental
                .as_ref()
                .map_or(options.mode == Mode::Append && !loader.replaces(), Incremental::overlaps),
            incremental,
            is_preview: copy.is_copy && options.dry_run,
            run: copy.run.clone(),
            lanes: copy.lanes.clone().map(|lanes| Lanes { least: if is_large_merge { lanes.all } else { 1 }, ..lanes }),
        };
        loader.load(&[table.into_file(&self.feed, reading)], report).await
    }

    /// Drops a cursor that the table cannot follow.
    fn options_for(&self, table: &Opened, copy: &TableJob, warnings: &mut Vec<String>) -> Result<LoadOptions> {
        let mut options = self.options.clone();
        let Some(cursor) = options.cursor.clone() else { return Ok(options) };
        if options.mode == Mode::Append {
            let error = Error::wrong_call("a cursor merges what changed, and does not go with --mode append");
            return Err(error.with_hint("leave out one of the two"));
        }
        let has_agreed_key =
            self.feed.contract.iter().flat_map(|contract| &contract.columns).any(|rule| rule.column.key);
        let lack = if !table.has_column(&cursor) {
            Some(format!("it has no column `{cursor}` for the cursor"))
        } else {
            (!table.has_key() && !has_agreed_key).then(|| "it has no key for the cursor to merge by".to_owned())
        };
        if let Some(lack) = &lack {
            if !copy.is_copy {
                let hint = "check the cursor's name, and give the table a primary key or the contract a `key`";
                return Err(Error::wrong_call(lack).with_hint(hint));
            }
            warnings.push(format!("{}: {lack}, so it is replaced whole", table.name));
            options.cursor = None;
        }
        if options.mode == Mode::Merge && (lack.is_some() || options.full_refresh) {
            options.mode = Mode::Replace;
        }
        Ok(options)
    }
}

/// Whether the rows that were read are all in the target already. Appending others needs to be asked for.
pub(super) fn is_known(table: &TableSource, earlier: &[LedgerEntry], options: &LoadOptions) -> Result<bool> {
    let Some(last) = earlier.last() else { return Ok(false) };
    let is_same = table.hash().is_some_and(|hash| hash == last.file.hash);
    if let (Some(cursor), Some(before)) = (table.cursor(), &last.cursor) {
        return Ok(cursor.columns == before.columns && (is_same || table.tally().rows == 0));
    }
    if options.mode == Mode::Append && !is_same && last.rows_read > 0 && options.restated.is_none() {
        let cause = format!("it was loaded in load {}, and appending it would repeat rows", last.load_id);
        return Err(Error::data(cause).with_hint(INSTEAD_OF_REPEATING));
    }
    Ok(is_same)
}

/// Whether the table's earlier rows give way.
pub(super) fn restates(options: &LoadOptions) -> bool {
    options.mode == Mode::Append && options.restated == Some(Restated::Replace)
}
