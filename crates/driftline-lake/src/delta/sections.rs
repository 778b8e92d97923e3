//! A target of one table for each section. Delta has no commit across tables, so its commit point is
//! a [`Step`], which the tables then take one by one.

use std::collections::HashSet;

use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::target::TargetState;
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{Location, is_junk};

use super::log::{Change, Mark, is_table};
use super::step::{PendingChange, Step};
use super::table::Table;
use crate::ledger::document::damaged;
use crate::ledger::journal::Journal;
use crate::table::format::CommitPoint;
use crate::table::{new_folder, session};

/// A folder of Delta tables that share their load numbers, ledger and rejects.
#[derive(Clone, Debug)]
pub(super) struct SectionTables {
    pub(super) folder: Location,
    /// Each is that of a subfolder. The list may differ from one load to the next.
    pub(super) names: Vec<String>,
}

impl SectionTables {
    fn check_names(&self) -> Result<()> {
        let is_unusable = |name: &str| {
            name.is_empty() || is_junk(name) || name.contains(|c: char| c.is_control() || "/\\".contains(c))
        };
        let mut seen = HashSet::new();
        let cause = if let Some(name) = self.names.iter().find(|name| is_unusable(name)) {
            format!("`{}` cannot name the folder of a section's table", name.escape_debug())
        } else if let Some(name) = self.names.iter().find(|name| !seen.insert(name.to_lowercase())) {
            format!("two sections would go to the table `{name}`")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::InvalidContract, cause)
            .in_file(&self.folder.shown)
            .with_hint("give each section a plain `table` name of its own in the contract"))
    }

    async fn read_table(&self, name: &str) -> Result<Table> {
        let table = Table::section(&self.folder, name).await?;
        if table.snapshot.is_none() {
            new_folder::check_for_table(&table.folder).await?;
        } else if table.step().is_none() {
            return Err(plain_table(&table.folder, "give the section another `table`, or load into another folder"));
        }
        Ok(table)
    }

    /// The tables as they are, which may be one step behind.
    async fn read(&self) -> Result<Sections> {
        self.check_names()?;
        if is_table(&self.folder).await? {
            return Err(plain_table(&self.folder, "give a new or empty folder as the target"));
        }
        let journal = Journal::new(&self.folder);
        loop {
            let last = Step::last(&self.folder).await?;
            if last.is_none() {
                new_folder::check_for_sections(&self.folder).await?;
                journal.check_last_refusal().await?;
            }
            let mut sections = Sections { target: self.clone(), last, tables: Vec::new() };
            for name in &self.names {
                sections.tables.push(self.read_table(name).await?);
            }
            let number = sections.step_number();
            let Some(ahead) = sections.tables.iter().find(|table| table.step() > Some(number)) else {
                return Ok(sections);
            };
            // Unless another writer has committed since the step was read, a step is lost.
            if !Step::exists_after(&self.folder, number).await? {
                return Err(damaged(&ahead.folder, "it lacks a load that this table holds"));
            }
        }
    }

    /// Shows a step that is not complete as if it were.
    pub(super) async fn peek(&self) -> Result<TargetState> {
        let sections = self.read().await?;
        let (mut state, _) = session::read_state(&sections, &Journal::new(&self.folder)).await?;
        for ((name, table), state) in sections.named().zip(&mut state.tables) {
            if let Some(step) = &sections.last
                && !step.is_taken_by(table)
                && let Some(pending) = step.pending_changes.iter().find(|pending| pending.table == *name)
            {
                pending.preview(&table.folder, state)?;
            }
        }
        Ok(state)
    }

    pub(super) async fn read_completed(&self) -> Result<Sections> {
        loop {
            let sections = self.read().await?;
            match &sections.last {
                Some(step) if !sections.has_taken(step).await? => step.complete(&self.folder).await?,
                _ => return Ok(sections),
            }
        }
    }
}

fn plain_table(folder: &Location, hint: &str) -> Error {
    Error::new(ErrorCode::InvalidTarget, "this is a lake table of its own, and cannot take a file with sections")
        .in_file(&folder.shown)
        .with_hint(hint)
}

pub(super) struct Sections {
    target: SectionTables,
    last: Option<Step>,
    tables: Vec<Table>,
}

impl Sections {
    fn step_number(&self) -> u64 {
        self.last.as_ref().map_or(0, |step| step.number)
    }

    fn named(&self) -> impl Iterator<Item = (&String, &Table)> {
        self.target.names.iter().zip(&self.tables)
    }

    /// Asks every table of the step, also those that are no longer among the sections.
    async fn has_taken(&self, step: &Step) -> Result<bool> {
        for pending in &step.pending_changes {
            let is_taken = match self.named().find(|(name, _)| **name == pending.table) {
                Some((_, table)) => step.is_taken_by(table),
                None => step.is_taken_by(&Table::section(&self.target.folder, &pending.table).await?),
            };
            if !is_taken {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[async_trait]
impl CommitPoint for Sections {
    type Table = Table;

    async fn read_again(&self) -> Result<Self> {
        self.target.read_completed().await
    }

    fn record(&self) -> Option<u64> {
        self.last.as_ref().map(|step| step.record)
    }

    fn tables(&self) -> &[Table] {
        &self.tables
    }

    async fn is_behind(&self) -> Result<bool> {
        for table in &self.tables {
            if table.is_behind().await? {
                return Ok(true);
            }
        }
        let folder = &self.target.folder;
        Ok(Step::exists_after(folder, self.step_number()).await? || self.last.is_none() && is_table(folder).await?)
    }

    fn propose(&self, changes: &[Change], record: u64) -> Result<(Location, Bytes)> {
        let number = self.step_number() + 1;
        let pending_changes = self.named().zip(changes).map(|((name, table), change)| {
            // A trial, since past the commit point it is too late for a table to refuse.
            table.next_entry(change, Mark::Step(number))?;
            PendingChange::new(name, table, change)
        });
        Step { number, record, pending_changes: pending_changes.collect::<Result<_>>()? }.encode(&self.target.folder)
    }

    async fn follow_up(&self, _: u64) -> Result<()> {
        let folder = &self.target.folder;
        let completed = async { Step::read(folder, self.step_number() + 1).await?.complete(folder).await };
        completed.await.map_err(|error| match error.marked_hint() {
            Some(remedy) => {
                let hint = format!("{remedy}; {COMPLETED_BY_NEXT_RUN}");
                error.commit_unknown().with_hint(hint)
            }
            None => error.commit_unknown().with_hint(COMPLETED_BY_NEXT_RUN),
        })
    }
}

const COMPLETED_BY_NEXT_RUN: &str = "the load is committed, and the next run completes its tables";
