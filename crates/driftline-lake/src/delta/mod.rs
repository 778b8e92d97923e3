//! A Delta Lake table as a target.

mod features;
mod journal;
mod log;
mod schema;
mod session;
mod standing;

use async_trait::async_trait;
use driftline_core::target::{Session, Target};
use driftline_core::{Error, Result};
use driftline_store::{DELTA_LOG, LEDGER_FOLDER, Location};

use self::journal::Journal;
use self::log::Snapshot;
use self::session::DeltaSession;
use crate::objects;
use crate::rejects::{self, Rejects};

/// A folder that holds, or is to hold, a Delta table with its ledger and rejects.
#[derive(Clone, Debug)]
pub struct DeltaTarget {
    folder: Location,
}

impl DeltaTarget {
    pub fn new(folder: Location) -> Self {
        Self { folder }
    }
}

#[async_trait]
impl Target for DeltaTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(DeltaSession::open(self.folder.clone()).await?))
    }
}

pub(crate) async fn rejects(folder: &Location) -> Result<Rejects> {
    let journal = Journal::new(folder);
    // Refusals come first, so that the table is read as no older than any of them saw it.
    let refusals = journal.refusals().await?;
    let snapshot = Snapshot::load(folder).await?;
    if snapshot.is_none() && !objects::children(folder).await?.iter().any(|name| name == LEDGER_FOLDER) {
        return Err(Error::wrong_call("there is no lake table here")
            .in_file(&folder.shown)
            .with_hint("give the target of a load"));
    }
    let commits = journal.commits(snapshot.and_then(|snapshot| snapshot.record)).await?;
    Ok(rejects::read_counted(folder.clone(), standing::rejects(commits, refusals)))
}

/// Whether this is a folder with a Delta log.
pub async fn is_table(location: &Location) -> Result<bool> {
    let has_file = async |name: &str| objects::size(&location.child(name)).await.map(|size| size.is_some());
    // Only a log that has a checkpoint may lack its first commit.
    Ok(has_file(&log::commit_name(0)).await?
        || has_file(&format!("{DELTA_LOG}/_last_checkpoint")).await?
        || !objects::numbers_above(&location.child(DELTA_LOG), 0).await?.is_empty())
}
