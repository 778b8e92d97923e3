//! A target of one table, whose commit point is the next entry of its Delta log.

use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::Location;

use super::expired;
use super::log::{Change, Mark};
use super::step::Step;
use super::table::Table;
use crate::ledger::journal::Journal;
use crate::table::format::CommitPoint;
use crate::table::new_folder;

pub(super) struct Single {
    table: Table,
    is_section: bool,
}

impl Single {
    pub(super) async fn read(folder: &Location) -> Result<Self> {
        let table = Table::whole(folder).await?;
        if table.snapshot.is_some() {
            return Ok(Self { is_section: table.step().is_some(), table });
        }
        // At once, since a copy makes hundreds of tables, and each look is a round trip to an object store.
        let journal = Journal::new(folder);
        let (step, is_usable, refusal, is_section) = futures::join!(
            Step::last(folder),
            new_folder::check_for_table(folder),
            journal.check_last_refusal(),
            is_pending_section(folder)
        );
        match step? {
            Some(step) => Err(holds_sections(folder, &step)),
            None => is_usable.and(refusal).map(|()| Self { table, is_section }),
        }
    }
}

/// Whether a load of sections has committed to making a table here, and was cut short.
async fn is_pending_section(folder: &Location) -> bool {
    // The folder above need not be ours, nor readable.
    let step = Step::last(&folder.parent()).await.ok().flatten();
    step.is_some_and(|step| step.pending_changes.iter().any(|pending| folder.path.filename() == Some(&pending.table)))
}

fn holds_sections(folder: &Location, step: &Step) -> Error {
    let names = step.tables().join("`, `");
    Error::new(ErrorCode::InvalidTarget, format!("this folder is not one table, but holds the sections `{names}`"))
        .in_file(&folder.shown)
        .with_hint("load it under a contract with `sections`, and read each section from its subfolder")
}

#[async_trait]
impl CommitPoint for Single {
    type Table = Table;

    async fn read_again(&self) -> Result<Self> {
        Self::read(&self.table.folder).await
    }

    fn record(&self) -> Option<u64> {
        self.table.snapshot.as_ref()?.record
    }

    fn tables(&self) -> &[Table] {
        std::slice::from_ref(&self.table)
    }

    fn check_loadable(&self) -> Result<()> {
        if !self.is_section {
            return Ok(());
        }
        Err(Error::new(
            ErrorCode::InvalidTarget,
            "this table is one section of a target, and is loaded only with the others",
        )
        .in_file(&self.table.folder.shown)
        .with_hint("load into the folder above it, under the contract with `sections`"))
    }

    async fn is_behind(&self) -> Result<bool> {
        let has_step = async { Ok(self.table.snapshot.is_none() && Step::exists_after(&self.table.folder, 0).await?) };
        let (is_behind, has_step) = futures::try_join!(self.table.is_behind(), has_step)?;
        Ok(is_behind || has_step)
    }

    fn propose(&self, changes: &[Change], record: u64) -> Result<(Location, Bytes)> {
        self.table.next_entry(&changes[0], Mark::Record(record))
    }

    async fn follow_up(&self, record: u64) -> Result<()> {
        if self.table.snapshot.as_ref().is_some_and(|snapshot| snapshot.property(expired::RETENTION).is_some()) {
            // It is only the last of several ways to tell that the record counts.
            expired::note_landed(&self.table.folder, record).await.ok();
        }
        self.table.checkpoint_if_due().await;
        Ok(())
    }
}
