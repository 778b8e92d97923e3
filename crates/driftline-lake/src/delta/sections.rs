//! A target of one table for each section. Delta has no commit across tables, so its commit point is
//! a [`Step`], which the tables then take one by one.

use std::collections::HashSet;

use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::target::{Session, TableChange, Target, TargetState};
use driftline_core::{Error, Result};
use driftline_store::{Location, is_junk};

use super::journal::{self, Journal};
use super::log::{Change, Mark};
use super::point::CommitPoint;
use super::session::{self, DeltaSession};
use super::step::{Promise, Step};
use super::table::Table;
use super::{Partitioning, is_table, vacancy};

/// A folder of Delta tables that share their load numbers, ledger and rejects.
#[derive(Clone, Debug)]
pub struct SectionsTarget {
    folder: Location,
    names: Vec<String>,
    partitioning: Partitioning,
}

impl SectionsTarget {
    /// Each of `tables` is the name of a subfolder. The list may differ from one load to the next.
    pub fn new(location: Location, tables: Vec<String>) -> Self {
        Self { folder: location, names: tables, partitioning: Partitioning::default() }
    }

    #[must_use]
    pub fn partitioned(self, partitioning: Partitioning) -> Self {
        Self { partitioning, ..self }
    }

    fn check_names(&self) -> Result<()> {
        let is_unusable = |name: &str| {
            name.is_empty() || is_junk(name) || name.contains(|c: char| c.is_control() || "/\\".contains(c))
        };
        let mut seen = HashSet::new();
        let cause = if self.names.is_empty() {
            "there are no sections to load".into()
        } else if let Some(name) = self.names.iter().find(|name| is_unusable(name)) {
            format!("`{}` cannot name the folder of a section's table", name.escape_debug())
        } else if let Some(name) = self.names.iter().find(|name| !seen.insert(name.to_lowercase())) {
            format!("two sections would go to the table `{name}`")
        } else {
            return Ok(());
        };
        Err(Error::wrong_call(cause)
            .in_file(&self.folder.shown)
            .with_hint("give each section a plain `table` name of its own in the contract"))
    }

    async fn read_table(&self, name: &str) -> Result<Table> {
        let table = Table::section(&self.folder, name).await?;
        if table.snapshot.is_none() {
            vacancy::check_for_table(&table.folder).await?;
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
            let last = journal.last_step().await?;
            if last.is_none() {
                vacancy::check_for_sections(&self.folder).await?;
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
            if !journal.has_step_after(number).await? {
                return Err(journal::damaged(&ahead.folder, "it lacks a load that this table holds"));
            }
        }
    }

    async fn read_completed(&self) -> Result<Sections> {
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
    Error::wrong_call("this is a lake table of its own, and cannot take a file with sections")
        .in_file(&folder.shown)
        .with_hint(hint)
}

#[async_trait]
impl Target for SectionsTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        DeltaSession::open(&self.folder, self.read_completed().await?, &self.partitioning).await
    }

    async fn statements(&self, before: &TargetState, tables: &[TableChange]) -> Result<Vec<String>> {
        // A dry run has no sink to tell it this.
        self.partitioning.check(&before.tables, tables).map_err(|error| error.in_file(&self.folder.shown))?;
        Ok(Vec::new())
    }

    async fn peek(&self) -> Result<TargetState> {
        let sections = self.read().await?;
        let (mut state, _) = session::read_state(&sections, &Journal::new(&self.folder)).await?;
        for ((name, table), state) in sections.named().zip(&mut state.tables) {
            let step = sections.last.iter().filter(|step| !step.is_taken_by(table));
            if let Some(promise) = step.flat_map(|step| &step.promises).find(|promise| promise.table == *name) {
                promise.preview(&table.folder, state)?;
            }
        }
        Ok(state)
    }
}

struct Sections {
    target: SectionsTarget,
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
        for promise in &step.promises {
            let is_taken = match self.named().find(|(name, _)| **name == promise.table) {
                Some((_, table)) => step.is_taken_by(table),
                None => step.is_taken_by(&Table::section(&self.target.folder, &promise.table).await?),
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
        Ok(Journal::new(folder).has_step_after(self.step_number()).await?
            || self.last.is_none() && is_table(folder).await?)
    }

    fn propose(&self, changes: &[Change], record: u64) -> Result<(Location, Bytes)> {
        let number = self.step_number() + 1;
        let promises = self.named().zip(changes).map(|((name, table), change)| {
            // A trial, since past the commit point it is too late for a table to refuse.
            table.next_entry(change, Mark::Step(number))?;
            Promise::new(name, table, change)
        });
        Journal::new(&self.target.folder).propose_step(&Step {
            number,
            record,
            promises: promises.collect::<Result<_>>()?,
        })
    }

    async fn follow_up(&self) -> Result<()> {
        let folder = &self.target.folder;
        let completed = async { Journal::new(folder).step(self.step_number() + 1).await?.complete(folder).await };
        completed.await.map_err(|error| match error.hint() {
            Some(remedy) => {
                let hint = format!("{remedy}; {COMPLETED_BY_NEXT_RUN}");
                error.with_hint(hint)
            }
            None => error.with_hint(COMPLETED_BY_NEXT_RUN),
        })
    }
}

const COMPLETED_BY_NEXT_RUN: &str = "the load is committed, and the next run completes its tables";
