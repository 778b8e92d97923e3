//! One try at a load, against the target as it is now.

use std::collections::HashSet;

use driftline_contract::Purpose;
use driftline_core::ledger::{Attempt, EntryKey, Ledger, LedgerEntry, RefusedFile};
use driftline_core::target::{Commit, RejectFile, TableChange, TableState, Written};
use driftline_core::{Error, Report, Result, Status, audit};

use super::duplicates::Known;
use super::rewrite::unsafe_widenings;
use super::select::{Selection, warn_of_unended_files};
use super::stage::{Staged, has_column, own_columns, shape};
use super::table::{is_known, restates};
use super::{Loader, conclude};
use crate::Mode;
use crate::feed::database::position_of;
use crate::feed::{Conformed, File, Intake, Stored, Surveyed, dialect};
use crate::plan::Receipt;
use crate::plan::stored::StoredTable;

pub(super) struct Round<'a> {
    intake: Intake<'a>,
    stored: Vec<Stored>,
    selection: Selection,
    report: Report,
    /// The files that were read and then refused, and their rejects.
    refused: Vec<RefusedFile>,
    refused_rejects: Vec<RejectFile>,
    /// The entries whose rejects are this load's files.
    replayed: Vec<EntryKey>,
}

impl<'a> Round<'a> {
    pub(super) fn new(loader: &Loader<'a>, report: Report) -> Self {
        let has_loads = loader.session.state().ledger.entries().next().is_some();
        let stored = |table: &TableState| match loader.options.mode {
            Mode::Recreate => Stored::default(),
            _ => Stored {
                columns: own_columns(table),
                foreign: table.foreign,
                keeps_rows: table.has_rows && !loader.replaces() && (has_loads || !table.foreign),
                ruled_out: Vec::new(),
                read: loader.remembered(),
            },
        };
        let stored: Vec<Stored> = loader.session.state().tables.iter().map(stored).collect();
        let mut intake = Intake::new(loader.feed, Purpose::Load, &stored);
        intake.dataset = report.dataset.clone();
        intake.merges = loader.options.mode == Mode::Merge;
        intake.replaces = loader.replaces();
        intake.skips_bad_files &= matches!(loader.options.mode, Mode::Append | Mode::Merge) && loader.replays.is_none();
        Self {
            intake,
            stored,
            selection: Selection::default(),
            report,
            refused: Vec::new(),
            refused_rejects: Vec::new(),
            replayed: Vec::new(),
        }
    }

    /// Does everything but commit. Gives `None` if there is nothing to commit.
    pub(super) async fn prepare(
        &mut self,
        loader: &mut Loader<'_>,
        files: &[File],
    ) -> Result<Option<Vec<TableChange>>> {
        for (contract, stored) in loader.feed.tables().into_iter().zip(&mut self.stored) {
            contract.map(|contract| dialect::reconcile(contract, stored)).transpose()?;
        }
        self.take_in(loader, files).await?;
        let mut guessed = match self.intake.guess(&self.stored) {
            Some(tables) if check_merge(loader, &tables).is_ok() => loader.stage_guess(tables).await,
            _ => None,
        };
        self.intake.prove().await?;
        let staged = loop {
            let tables = self.judge(loader).await?;
            if let Some(guessed) = guessed.take() {
                loader.staged = guessed.confirmed_by(&tables);
            }
            let has_table = loader.session.state().tables.iter().any(|table| table.columns.is_some() || table.has_rows);
            let is_empty = self.intake.files.is_empty() || tables.iter().all(|table| table.columns.is_empty());
            if is_empty && !(loader.replaces() && has_table && self.intake.refused == 0) {
                return self.nothing_new(loader);
            }
            check_merge(loader, &tables)?;
            let staged = loader.stage(tables).await?;
            if self.pass_over_known_table(loader, &staged)? {
                return self.nothing_new(loader);
            }
            self.report.bytes = self.intake.bytes();
            if self.weigh(loader, &staged).await? {
                break staged;
            }
        };
        self.intake.warn_of_padding(&staged.tables);
        let rows = self.intake.rows();
        let rejected: u64 = staged.receipts.iter().map(Receipt::rejected).sum();
        if staged.receipts.iter().map(|receipt| receipt.rows).sum::<u64>() + rejected != rows {
            return Err(Error::failed(format!("{rows} row(s) were counted, but not as many were read"))
                .with_hint("run the load again with --no-cache"));
        }
        if loader.replays.is_some() && rows == rejected {
            self.report.rows.rejected = rejected;
            return Ok(None);
        }
        let is_filled = loader.session.state().tables.iter().any(|table| table.has_rows);
        if loader.replaces() && is_filled && rows == rejected && !loader.options.allow_empty {
            return Err(Error::data("the source has no rows, and would empty this table")
                .in_file(&loader.target)
                .with_hint("if that is meant, give --allow-empty"));
        }

        let retired = self.retired(&loader.session.state().ledger);
        let changes = loader.changes(&staged, &retired, &mut self.report.warnings).await?;
        self.report.statements = loader.opened.statements(loader.session.state(), &changes).await?;
        loader.staged = Some(staged);
        let report = &mut self.report;
        (report.rows.loaded, report.rows.rejected, report.files.loaded) =
            (rows - rejected, rejected, self.intake.files.len() as u64);
        report.status = if loader.options.dry_run { Status::Passed } else { Status::Loaded };
        Ok(Some(changes))
    }

    fn nothing_new<T>(&self, loader: &Loader) -> Result<Option<T>> {
        if loader.options.require_new && self.intake.refused == 0 {
            return Err(Error::data("there is no new file, and --require-new was given")
                .with_hint("ask the sender whether the feed has stopped"));
        }
        Ok(None)
    }

    /// Only reading a database table shows whether it has anything new. Says whether it has not.
    fn pass_over_known_table(&mut self, loader: &Loader, staged: &Staged) -> Result<bool> {
        let Some(file) = self.intake.files.first().map(|file| file.file.clone()) else { return Ok(false) };
        let Some(table) = file.table().filter(|_| !loader.replaces()) else { return Ok(false) };
        let keeps_shape = staged.tables[0].columns.iter().map(shape).eq(self.stored[0].columns.iter().map(shape));
        match is_known(table, loader.session.state().ledger.at_path(&file.canonical), &loader.options) {
            Ok(is_known) => {
                let is_known = is_known && (keeps_shape || loader.options.mode == Mode::Append);
                self.selection.skipped += u64::from(is_known);
                Ok(is_known)
            }
            Err(error) => self.intake.refuse(&file.shown, error).map(|()| true),
        }
    }

    /// Finds the new files, and profiles them.
    async fn take_in(&mut self, loader: &Loader<'_>, files: &[File]) -> Result<()> {
        let (state, afresh) = (loader.session.state(), Ledger::default());
        let ledger = if loader.replaces() { &afresh } else { &state.ledger };
        let mut known = Known::new(loader, ledger, files);
        let new = if loader.replays.is_some() {
            let files;
            (files, self.replayed) = loader.rejects_as_files(&mut self.report.warnings).await?;
            files
        } else if loader.reads_table {
            let known =
                files.iter().filter(|table| restates(&loader.options) && !ledger.at_path(&table.canonical).is_empty());
            self.selection.restated.extend(known.map(|table| table.canonical.clone()));
            files.to_vec()
        } else {
            let no_cache = loader.feed.engine.settings.no_cache;
            let new =
                self.selection.sift(files, ledger, &mut known, &loader.options, no_cache, &mut self.intake).await?;
            if !new.is_empty() {
                loader.refuse_rewritten_lake(files, ledger).await?;
            }
            new
        };
        self.intake.go_on()?;
        if !self.selection.restated.is_empty()
            && !state.tables.iter().all(|table| {
                (loader.reads_table || has_column(table, audit::SOURCE_FILE)) && has_column(table, audit::LOAD_ID)
            })
        {
            let cause = "--restated replace needs the audit columns to find a file's rows, and this table has none";
            return Err(Error::wrong_call(cause)
                .in_file(&loader.target)
                .with_hint("use --mode replace, or --restated append"));
        }
        self.intake.open(new, &self.stored).await?;
        // A second round may well commit the files of the first.
        if loader.staged.is_none() { self.intake.sketch().await } else { self.intake.profile(false).await }?;
        if !loader.reads_table && loader.replays.is_none() && !self.intake.files.is_empty() {
            self.selection.weed_duplicates(ledger, known, &mut self.intake)?;
        }
        warn_of_unended_files(&state.ledger, &mut self.intake);
        self.report.bytes = self.intake.bytes();
        Ok(())
    }

    /// Judges until every stored value is known to survive its column's new type.
    async fn judge(&mut self, loader: &Loader<'_>) -> Result<Vec<Conformed>> {
        loop {
            let (tables, mut is_settled) = (self.intake.judge(&self.stored)?, true);
            for ((state, table), stored) in loader.session.state().tables.iter().zip(&tables).zip(&mut self.stored) {
                if let Some(kept) =
                    StoredTable::of(state).filter(|_| !loader.replaces() && !self.intake.files.is_empty())
                {
                    let mut found = unsafe_widenings(&loader.feed.engine, &kept, &table.columns).await?;
                    if let Some((column, ty)) = found.iter().find(|found| stored.ruled_out.contains(found)) {
                        let cause = format!("the column `{column}` has stored values that {ty} cannot hold");
                        return Err(Error::drift(cause)
                            .in_file(&loader.target)
                            .with_hint("--mode recreate starts the table afresh"));
                    }
                    is_settled &= found.is_empty();
                    stored.ruled_out.append(&mut found);
                }
            }
            if is_settled {
                return Ok(tables);
            }
        }
    }

    /// Says whether every file passed. If not, the rest must be judged and written again without it.
    async fn weigh(&mut self, loader: &Loader<'_>, staged: &Staged) -> Result<bool> {
        let mut all = Receipt::default();
        staged.receipts.iter().for_each(|receipt| all.append(receipt.clone()));
        let threshold = loader.feed.max_reject_percent(Purpose::Load);
        let listing = if loader.options.dry_run {
            String::new()
        } else {
            format!("`driftline rejects {}` lists them; ", loader.target)
        };
        let bad = self
            .intake
            .weigh(&staged.tables, &all, threshold, &format!("{listing}--max-reject-percent sets the threshold"))
            .await?;
        if bad.is_empty() {
            return Ok(true);
        }
        let held_back = self.intake.files.iter().filter(|_| !self.intake.skips_bad_files);
        let refused = bad
            .iter()
            .chain(held_back)
            .map(|file| RefusedFile { path: file.file.canonical.clone(), source_files: file.source_files() });
        let refused: Vec<RefusedFile> = refused.collect();
        let names: HashSet<&String> = refused.iter().flat_map(|file| &file.source_files).collect();
        for mut rejects in all.written.rejects {
            rejects.counts.retain(|name, _| names.contains(name));
            self.refused_rejects.extend((!rejects.counts.is_empty()).then_some(rejects));
        }
        self.report.rows.rejected +=
            all.rejects.iter().filter(|(name, _)| names.contains(name)).map(|(_, found)| found.count).sum::<u64>();
        self.refused.extend(refused);
        self.intake.go_on().map(|()| false)
    }

    /// The entries whose rows this load takes out.
    fn retired<'l>(&self, ledger: &'l Ledger) -> Vec<&'l LedgerEntry> {
        let paths = self
            .intake
            .files
            .iter()
            .map(|file| &file.file.canonical)
            .filter(|path| self.selection.restated.contains(*path));
        paths.flat_map(|path| ledger.at_path(path)).collect()
    }

    /// Why files were passed over.
    pub(super) fn refusal(&self) -> Option<Error> {
        self.intake.refusal()
    }

    pub(super) fn report(&self, loader: &Loader, error: Option<&Error>) -> Report {
        let mut report = self.report.clone();
        report.load_id = loader.load_id().filter(|_| report.status == Status::Loaded);
        report.files.skipped = self.selection.skipped + self.intake.passed_over();
        (report.drift, report.faults) = (self.intake.drift(), self.intake.faults());
        report.warnings.splice(..0, self.intake.warnings());
        report.warnings.extend(loader.warning_of_remembered().filter(|_| self.intake.refused > 0));
        conclude(&mut report, loader.started, error);
        report
    }

    fn attempt(&self, loader: &Loader, report: Report) -> Attempt {
        Attempt { refused: self.refused.clone(), ..loader.attempt(report) }
    }

    pub(super) fn commit(&self, loader: &Loader, mut tables: Vec<TableChange>, report: Report) -> Commit {
        let mut restated: Vec<String> =
            self.retired(&loader.session.state().ledger).iter().map(|entry| entry.file.path.clone()).collect();
        restated.dedup();
        if let Some(Written { rejects, .. }) = tables.first_mut().map(|table| &mut table.written) {
            rejects.extend(self.refused_rejects.iter().cloned());
        }
        let entry = |file: &Surveyed| loader.entry_for(file, self.selection.restated.contains(&file.file.canonical));
        let attempt = Attempt {
            read: loader.to_remember(),
            fresh_ledger: loader.replaces(),
            restated,
            loaded: self.intake.files.iter().map(entry).collect(),
            replayed: self.replayed.clone(),
            columns: loader.column_changes(&self.stored),
            ..self.attempt(loader, report)
        };
        Commit { tables, attempt }
    }

    /// A refusal that concerns no file, such as that nothing is new, leaves no record.
    pub(super) async fn record_refusal(&self, loader: &mut Loader<'_>, report: &mut Report) -> Result<()> {
        if self.intake.refused == 0 {
            return Ok(());
        }
        loader.claim_load_id().await?;
        report.load_id = loader.load_id();
        let attempt = self.attempt(loader, report.clone());
        loader.session.refuse(&attempt, &self.refused_rejects).await
    }

    /// Losing these only means reading the files again.
    pub(super) async fn note_sightings(&self, loader: &mut Loader<'_>) {
        if !self.selection.sightings.is_empty() {
            let _ = loader.session.note_sightings(&self.selection.sightings).await;
        }
    }
}

/// Refuses a merge that has nothing to match or to order rows by. A section with no key is appended.
fn check_merge(loader: &Loader, tables: &[Conformed]) -> Result<()> {
    if loader.options.mode != Mode::Merge {
        return Ok(());
    }
    if !tables.iter().flat_map(|table| &table.columns).any(|column| column.key) {
        return Err(Error::wrong_call("a merge needs a key to match rows by")
            .with_hint("give a --contract in which the key's columns have `key: true`"));
    }
    let order =
        loader.feed.contract.as_ref().and_then(|contract| Some((contract.merge_order.as_ref()?, &contract.origin)));
    match order.filter(|(name, _)| tables.iter().all(|table| position_of(name, &table.columns).is_none())) {
        Some((name, origin)) => Err(Error::wrong_call(format!("`merge_order` names `{name}`, which is not a column"))
            .in_file(origin)
            .with_hint("name a column whose greatest value marks the row to keep")),
        None => Ok(()),
    }
}
