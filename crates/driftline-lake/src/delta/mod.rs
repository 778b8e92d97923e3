//! Delta Lake tables as a target: one, or one for each section of a file.

mod expired;
mod features;
mod history;
mod latest;
mod log;
mod operation;
mod retention;
mod schema;
mod sections;
mod single;
mod statistics;
mod step;
mod table;
mod time_travel;
mod vacuum;

use std::time::Duration;

use async_trait::async_trait;
use driftline_core::ledger::Attempt;
use driftline_core::target::{Commit, Session, TableChange, TableState, Target, TargetState, Vacuumed};
use driftline_core::{NewNames, Result};
use driftline_store::Location;

pub(crate) use self::history::commits_from;
use self::latest::Latest;
pub use self::latest::targets_in;
use self::log::Snapshot;
pub use self::log::is_table;
use self::sections::SectionTables;
use self::single::Single;
use self::step::Step;
use self::table::Table;
use crate::ledger::records::live_rejects;
use crate::rejects::{self, Rejects};
use crate::table::format::CommitPoint;
use crate::table::partitioning::Partitioning;
use crate::table::session::LakeSession;

/// A table's state, its id and its version.
pub(crate) async fn read_table(folder: &Location) -> Result<(TableState, String, u64)> {
    let snapshot = Snapshot::read(folder, None).await?;
    Ok((snapshot.state(folder)?, snapshot.id().into(), snapshot.version))
}

/// A folder that holds, or is to hold, Delta tables with their ledger and rejects.
#[derive(Clone, Debug)]
pub(crate) struct DeltaTarget {
    pub(crate) folder: Location,
    /// The subfolders of the sections' tables. With none, the folder is itself the table.
    pub(crate) sections: Vec<String>,
    pub(crate) partitioning: Partitioning,
}

impl DeltaTarget {
    pub(crate) fn one_table(folder: &Location) -> Self {
        Self { folder: folder.clone(), sections: Vec::new(), partitioning: Partitioning::default() }
    }

    /// With the sections of its last load, if that had any.
    pub(crate) async fn with_stored_sections(folder: &Location) -> Result<Option<Self>> {
        Ok(Step::last(folder).await?.map(|step| Self { sections: step.tables(), ..Self::one_table(folder) }))
    }

    fn section_tables(&self) -> SectionTables {
        SectionTables { folder: self.folder.clone(), names: self.sections.clone() }
    }
}

#[async_trait]
impl Target for DeltaTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        if self.sections.is_empty() {
            LakeSession::open(&self.folder, Single::read(&self.folder).await?, &self.partitioning).await
        } else {
            LakeSession::open(&self.folder, self.section_tables().read_completed().await?, &self.partitioning).await
        }
    }

    async fn peek(&self) -> Result<TargetState> {
        if self.sections.is_empty() {
            Ok(self.open().await?.state().clone())
        } else {
            self.section_tables().peek().await
        }
    }

    async fn rehearse(&self, commit: &Commit) -> Result<()> {
        if self.sections.is_empty() {
            let point = Single::read(&self.folder).await?;
            point.check_loadable()?;
            let mut tables = point.tables().iter().zip(&commit.tables);
            return tables.try_for_each(|(table, change)| table.rehearse(change, &commit.attempt));
        }
        for (name, change) in self.sections.iter().zip(&commit.tables) {
            Table::section(&self.folder, name).await?.rehearse(change, &commit.attempt)?;
        }
        Ok(())
    }

    async fn statements(&self, before: &TargetState, tables: &[TableChange]) -> Result<Vec<String>> {
        // A dry run has no sink to tell it this.
        self.partitioning.check(&before.tables, tables).map_err(|error| error.in_file(&self.folder.shown))?;
        Ok(Vec::new())
    }

    fn for_migration(&self, before: &TargetState, names: &[NewNames]) -> Result<Box<dyn Target>> {
        Ok(Box::new(Self { partitioning: Partitioning::after_migration(&before.tables, names)?, ..self.clone() }))
    }

    async fn history(&self) -> Result<Vec<Attempt>> {
        let (_, records) = latest::of_target(&self.folder).await?;
        Ok(records.in_order().into_iter().map(|load| load.record.attempt.clone()).collect())
    }

    async fn rejects(&self) -> Result<Rejects> {
        let (_, records) = latest::of_target(&self.folder).await?;
        Ok(rejects::read_counted(self.folder.clone(), live_rejects(&records.in_order())))
    }

    async fn sections(&self) -> Result<Vec<String>> {
        Ok(match latest::of_target(&self.folder).await? {
            (Latest::Step(step), _) => step.tables(),
            (Latest::Table(_) | Latest::Nothing, _) => Vec::new(),
        })
    }

    async fn as_of(&self, load_id: u64) -> Result<TableState> {
        time_travel::as_of(&self.folder, load_id).await
    }

    async fn vacuum(&self, retain: Option<Duration>, is_dry_run: bool) -> Result<Vacuumed> {
        crate::vacuum::run::<vacuum::Logs>(&self.folder, retain, is_dry_run).await
    }
}
