//! What a load asks of a table format: of each table, and of the one put that commits to them all.

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::ledger::Attempt;
use driftline_core::target::{DataFile, TableChange, TableFiles, TableState};
use driftline_core::{Column, Error, ErrorCode, Result};
use driftline_store::{Location, Syncing};

use crate::objects;
use crate::write::Staging;

/// One table of a target, as last read. It need not exist yet.
#[async_trait]
pub(crate) trait TableFormat: Send + Sync {
    /// What one load does to the table, checked and in the format's own terms.
    type Change: Send + Sync;

    fn folder(&self) -> &Location;

    /// What comes before the names of its files, as seen from the target's folder.
    fn prefix(&self) -> &str;

    /// It grows with each commit. A vacuum keeps the files of the version that a running load reads.
    fn version(&self) -> Option<u64>;

    fn state(&self) -> Result<TableState>;

    /// These columns as its files would hold them. Refuses what the table cannot take.
    fn stored_schema(&self, columns: &[Column]) -> Result<SchemaRef>;

    /// Written files as they will be once committed. They are named from the `target`'s folder.
    fn written_files(
        target: &Location,
        stored_schema: SchemaRef,
        partition_columns: Vec<String>,
        data: &[DataFile],
    ) -> TableFiles;

    /// Checks that the written files may join the table.
    async fn change(
        &self,
        wanted: &TableChange,
        partition_columns: Vec<String>,
        attempt: &Attempt,
        staging: &Staging,
    ) -> Result<Self::Change>;
}

/// A target as last read, and the way to commit on top of that.
#[async_trait]
pub(crate) trait CommitPoint: Send + Sync + Sized + 'static {
    type Table: TableFormat;

    async fn read_again(&self) -> Result<Self>;

    /// The last commit record.
    fn record(&self) -> Option<u64>;

    fn tables(&self) -> &[Self::Table];

    /// Refuses a target that may only be read.
    fn check_loadable(&self) -> Result<()> {
        Ok(())
    }

    async fn is_behind(&self) -> Result<bool>;

    /// The file whose creation commits these changes, one for each table, and what it is to hold.
    fn propose(&self, changes: &[<Self::Table as TableFormat>::Change], record: u64) -> Result<(Location, Bytes)>;

    /// Does what remains once the proposed file is there.
    async fn follow_up(&self, record: u64) -> Result<()>;
}

/// What became of a put-if-absent.
pub(crate) enum PutOutcome {
    Ours,
    Theirs,
    Failed(Error),
    Unknown(Error),
}

/// A put can land and still report failure, so only what the store then holds decides.
pub(crate) async fn put_if_absent(file: &Location, content: Bytes, syncing: Syncing) -> PutOutcome {
    let error = match objects::create_syncing(file, content.clone(), syncing).await {
        Ok(true) => return PutOutcome::Ours,
        Ok(false) => Error::new(ErrorCode::CommitConflict, "another writer was committing at the same moment"),
        Err(error) => error,
    };
    match objects::read(file).await {
        // On a local disk it was the sync that failed, so a power cut may yet take the file.
        Ok(Some(stored)) if stored == content && file.is_local() => PutOutcome::Unknown(error),
        Ok(Some(stored)) if stored == content => PutOutcome::Ours,
        Ok(Some(_)) => PutOutcome::Theirs,
        Ok(None) if file.is_local() => PutOutcome::Failed(error),
        Ok(None) | Err(_) => PutOutcome::Unknown(error),
    }
}
