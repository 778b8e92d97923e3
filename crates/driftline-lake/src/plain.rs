//! One plain Parquet file as a target.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::target::{
    Commit, CommitOutcome, Compression, DataFile, RejectFile, Session, Sink, TableState, Target, TargetState,
    WriteOptions,
};
use driftline_core::{Column, Error, ErrorCode, Result, arrow_schema};
use driftline_parquet::{FileWriter, row_group_range};
use driftline_store::{Location, REJECTS_SUFFIX};
use futures::{StreamExt, stream};
use object_store::ObjectStoreExt;

use crate::folder::workspace::Workspace;
use crate::objects::{self, failed_at, read_footer, read_range};
use crate::plain_rejects;
use crate::rejects::Rejects;
use crate::write::{FileLimits, FileSink, Names, Staging};

const WAIT: Duration = Duration::from_millis(2);
const MOST_WAITS: usize = 2500;

/// A Parquet file that each load replaces whole. Its rejects lie beside it.
#[derive(Clone, Debug)]
pub struct ParquetTarget {
    file: Location,
}

impl ParquetTarget {
    pub fn new(file: Location) -> Self {
        Self { file }
    }
}

#[async_trait]
impl Target for ParquetTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        let file = self.file.clone();
        let has_rows = match objects::size(&file).await? {
            Some(0) => false,
            // What cannot be read as Parquet may still be something that its owner wants.
            Some(size) => match read_footer(&file, size).await {
                Ok(footer) => footer.row_groups().iter().any(|group| group.num_rows() > 0),
                Err(_) => true,
            },
            None if objects::children(&file).await?.is_empty() => false,
            None => {
                return Err(Error::new(
                    ErrorCode::InvalidTarget,
                    "a target that ends in .parquet is one file, but this is a folder",
                )
                .in_file(&file.shown)
                .with_hint("choose another name"));
            }
        };
        let tables = vec![TableState { has_rows, ..TableState::default() }];
        let state = TargetState { replaced_whole: true, tables, ..TargetState::default() };
        Ok(Box::new(ParquetSession { file, state, work: None }))
    }

    async fn rejects(&self) -> Result<Rejects> {
        let file = &self.file;
        if let Some(rejects) = plain_rejects::beside(file).await? {
            Ok(rejects)
        } else if objects::size(file).await?.is_some() {
            Ok(stream::empty().boxed())
        } else {
            Err(Error::new(ErrorCode::NotFound, "no such file")
                .in_file(&file.shown)
                .with_hint("give the target of a load"))
        }
    }
}

struct ParquetSession {
    file: Location,
    state: TargetState,
    /// From when the load has its number.
    work: Option<(Workspace, Arc<Staging>)>,
}

impl ParquetSession {
    fn staging(&self) -> Result<&Arc<Staging>> {
        let staging = self.work.as_ref().map(|(_, staging)| staging);
        staging.ok_or_else(|| Error::internal("the load has no number yet").in_file(&self.file.shown))
    }

    /// Gives the name of a staged file that holds the rows of all the parts.
    async fn join(&self, parts: &[DataFile], schema: SchemaRef) -> Result<String> {
        let mut upload = self.staging()?.begin(Names::hidden().fresh(), None).await?;
        // Row groups are copied as they are, so nothing is compressed or held back.
        let mut joined =
            FileWriter::new(schema, WriteOptions { compression: Compression::None, memory_per_writer: 0 })?;
        for part in parts {
            let file = self.staging()?.folder.child(&part.name);
            for group in read_footer(&file, part.bytes).await?.row_groups() {
                joined.append_row_group(group, read_range(&file, row_group_range(group)).await?)?;
                upload.append(joined.take_output()).await?;
            }
        }
        upload.append(joined.finish()?.0).await?;
        Ok(upload.finish().await?.0)
    }
}

async fn put_in_place(staged: &Location, place: &Location) -> Result<()> {
    place.store.rename(&staged.path, &place.path).await.map_err(failed_at(place))
}

/// Keeps other loads from coming between a file's rename and that of its rejects, for as long as it is held.
/// It is a lock on their folder, where the storage has such locks.
async fn lock_folder(file: &Location) -> Option<File> {
    let folder = File::open(file.parent().on_disk()?).ok()?;
    // Some other program may keep the folder locked.
    for _ in 0..MOST_WAITS {
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => tokio::time::sleep(WAIT).await,
            outcome => return outcome.ok().map(|()| folder),
        }
    }
    None
}

#[async_trait]
impl Session for ParquetSession {
    fn state(&self) -> &TargetState {
        &self.state
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        if self.work.is_none() {
            let workspace = Workspace::beside(&self.file).await?;
            let staging = Staging::new(workspace.place.clone(), &self.file);
            self.work = Some((workspace, staging));
        }
        Ok(1)
    }

    fn sink(&self, _: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>> {
        let schema = arrow_schema(columns);
        Ok(Arc::new(FileSink {
            staging: self.staging()?.clone(),
            incoming: schema.clone(),
            stored: schema,
            options,
            data_names: Names::hidden(),
            reject_names: Names::hidden(),
            limits: FileLimits { bytes: u64::MAX, ..FileLimits::LAKE },
        }))
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        let [change] = commit.tables.as_slice() else {
            return Err(Error::internal("a Parquet file holds exactly one table").in_file(&self.file.shown));
        };
        let schema = arrow_schema(&change.columns);
        let shape = |schema: &SchemaRef| -> Vec<_> {
            schema.fields().iter().map(|field| (field.name().clone(), field.data_type().clone())).collect()
        };
        let names = change.written.data.iter().map(|part| part.name.as_str()).collect();
        if self.staging()?.schemas_of(&names).await.iter().any(|written| shape(written) != shape(&schema)) {
            return Err(Error::internal("the rows were written with other columns than the file is to have")
                .in_file(&self.file.shown));
        }
        let rows = match change.written.data.as_slice() {
            [only] => only.name.clone(),
            parts => self.join(parts, schema).await.map_err(|error| error.in_file(&self.file.shown))?,
        };
        let rejects = plain_rejects::gather(self.staging()?, &change.written.rejects).await?;
        let rows = self.staging()?.folder.child(&rows);
        let _lock = lock_folder(&self.file).await;
        let moved = put_in_place(&rows, &self.file).await;
        // A rename can land and still fail, as when its folder cannot be synced.
        if moved.is_err() && objects::size(&rows).await != Ok(None) {
            moved.clone()?;
        }
        let beside = self.file.with_suffix(REJECTS_SUFFIX);
        let kept = match rejects {
            Some(staged) => put_in_place(&staged, &beside).await,
            None => objects::remove(&beside).await,
        };
        plain_rejects::forget_refusal(&self.file).await;
        moved.and(kept).map_err(Error::commit_unknown)?;
        Ok(CommitOutcome::Committed)
    }

    async fn refuse(&mut self, _: &Attempt, rejects: &[RejectFile]) -> Result<()> {
        let Some(staged) = plain_rejects::gather(self.staging()?, rejects).await? else { return Ok(()) };
        let _lock = lock_folder(&self.file).await;
        let has_load = objects::size(&self.file).await?.is_some();
        put_in_place(&staged, &plain_rejects::of_refusal(&self.file, has_load)).await
    }

    /// With no ledger, every file is read each time.
    async fn note_sightings(&mut self, _: &[Fingerprint]) -> Result<()> {
        Ok(())
    }

    async fn close(self: Box<Self>) {
        if let Some((workspace, staging)) = self.work {
            staging.discard_except(&HashSet::new()).await;
            workspace.remove().await;
        }
    }
}
