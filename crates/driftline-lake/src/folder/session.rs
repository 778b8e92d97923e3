//! One load into a folder.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::target::{
    Commit, CommitOutcome, Compression, DataFile, RejectFile, Session, Sink, TargetState, WriteOptions,
};
use driftline_core::{Column, Error, ErrorKind, Result, arrow_schema};
use driftline_parquet::{FileWriter, for_hive};
use driftline_store::Location;
use uuid::Uuid;

use super::FolderTarget;
use super::contents::{Contents, Entry, Manifest};
use super::layout::{Encoding, Layout};
use super::lines::{self, LineSink};
use super::publish::{move_file, publish};
use super::rejects::{RejectsCopy, mirror};
use super::workspace::Workspace;
use crate::write::{FileLimits, FileSink, HIDDEN, Names, PartitionedSink, Staging};
use crate::{objects, plain_rejects};

pub(super) struct FolderSession {
    target: FolderTarget,
    state: TargetState,
    /// From when the load has its number.
    work: Option<(Workspace, Arc<Staging>)>,
    /// The columns of the last sink.
    written: Mutex<Option<Vec<Column>>>,
    /// A manifest may name the staged files, which the next load then needs.
    keeps_workspace: bool,
}

fn parquet_schema(layout: &Layout) -> SchemaRef {
    for_hive(&arrow_schema(&layout.stored))
}

impl FolderSession {
    pub(super) fn new(target: FolderTarget, state: TargetState) -> Self {
        Self { target, state, work: None, written: Mutex::default(), keeps_workspace: false }
    }

    fn work(&self) -> Result<&(Workspace, Arc<Staging>)> {
        self.work
            .as_ref()
            .ok_or_else(|| Error::internal("the load has no number yet").in_file(&self.target.folder.shown))
    }

    /// A table with no rows still has a file, from which readers learn its columns.
    async fn write_empty(&self, layout: &Layout) -> Result<DataFile> {
        let bytes: Bytes = match self.target.encoding {
            Encoding::Text(format) => lines::header(layout, format)?.into(),
            Encoding::Parquet => {
                let schema = Arc::new(parquet_schema(layout).project(&layout.kept())?);
                let options = WriteOptions { compression: Compression::None, memory_per_writer: 0 };
                FileWriter::new(schema, options)?.finish()?.0.concat().into()
            }
        };
        let name = Names::hidden().fresh();
        let size = bytes.len() as u64;
        objects::overwrite(&self.work()?.0.place.child(&name), bytes).await?;
        Ok(DataFile { name, bytes: size, rows: 0, statistics: None, partition_values: Vec::new() })
    }

    async fn manifest(&self, columns: &[Column], data: &[DataFile], rejects: Option<&Location>) -> Result<Manifest> {
        let layout = Layout::new(&self.target, columns)?;
        let data = if data.is_empty() { &[self.write_empty(&layout).await?] } else { data };
        let entry = |file: &DataFile| {
            let partition = layout.partition_path(&file.partition_values)?;
            Ok(Entry { staged: file.name.clone(), partition, extension: self.target.encoding.extension().into() })
        };
        Ok(Manifest {
            id: format!("{:08x}", Uuid::new_v4().as_fields().0),
            generation: 1,
            rows: data.iter().map(|file| file.rows).sum(),
            workspace: self.work()?.0.name.clone(),
            files: data.iter().map(entry).collect::<Result<_>>()?,
            script: layout.statements(&self.target)?.iter().map(|statement| format!("{statement};\n")).collect(),
            rejects: rejects.and_then(|staged| staged.path.filename()).map(String::from),
        })
    }
}

#[async_trait]
impl Session for FolderSession {
    fn state(&self) -> &TargetState {
        &self.state
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        if self.work.is_none() {
            let workspace = Workspace::create(&self.target.folder).await?;
            let staging = Staging::new(workspace.place.clone(), &self.target.folder);
            self.work = Some((workspace, staging));
        }
        Ok(1)
    }

    fn sink(&self, _: usize, columns: &[Column], options: WriteOptions) -> Result<Arc<dyn Sink>> {
        let layout = Layout::new(&self.target, columns)?;
        *self.written.lock().unwrap_or_else(PoisonError::into_inner) = Some(columns.to_vec());
        let files = FileSink {
            staging: self.work()?.1.clone(),
            incoming: arrow_schema(columns),
            stored: parquet_schema(&layout),
            options,
            data_names: Names::hidden(),
            reject_names: Names::hidden(),
            limits: FileLimits::LAKE,
        };
        Ok(match self.target.encoding {
            Encoding::Text(format) => Arc::new(LineSink::new(files, layout, format)?),
            Encoding::Parquet if layout.partitions.is_empty() => Arc::new(files),
            Encoding::Parquet => Arc::new(PartitionedSink::new(files, layout.partitions, Arc::new(|_| HIDDEN.into()))?),
        })
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        let folder = self.target.folder.clone();
        let written = self.written.get_mut().unwrap_or_else(PoisonError::into_inner);
        let shape = |columns: &[Column]| columns.iter().map(|it| (it.name.clone(), it.ty.clone())).collect::<Vec<_>>();
        let change = match commit.tables.as_slice() {
            [change] if written.as_ref().is_none_or(|written| shape(written) == shape(&change.columns)) => change,
            _ => {
                let cause = "the rows were written with other columns than the folder is to have";
                return Err(Error::internal(cause).in_file(&folder.shown));
            }
        };
        let staging = &self.work()?.1;
        let kept = plain_rejects::gather(staging, &change.written.rejects).await?;
        let copy = plain_rejects::gather(staging, &change.written.rejects).await?;
        let manifest = self.manifest(&change.columns, &change.written.data, kept.as_ref()).await;
        let manifest = manifest.map_err(|error| error.in_file(&folder.shown))?;
        self.keeps_workspace = true;
        let published = publish(&folder, &self.work()?.0, manifest).await;
        self.keeps_workspace = published.as_ref().is_err_and(|error| error.kind() == ErrorKind::Failed);
        let workspace = self.work()?.0.name.as_str();
        let is_own = |contents: Contents| contents.latest.is_some_and(|latest| latest.workspace == workspace);
        let mirrored = if published.is_ok() || Contents::of(&folder).await.is_ok_and(is_own) {
            mirror(&folder, copy.map(|file| RejectsCopy { workspace, file })).await
        } else {
            Ok(())
        };
        self.keeps_workspace |= mirrored.is_err();
        published?;
        mirrored.map_err(|error| error.commit_unknown().with_hint("run the load again, to complete the folder"))?;
        plain_rejects::forget_refusal(&folder).await;
        Ok(CommitOutcome::Committed)
    }

    async fn refuse(&mut self, _: &Attempt, rejects: &[RejectFile]) -> Result<()> {
        let folder = &self.target.folder;
        let Some((_, staging)) = &self.work else { return Ok(()) };
        let Some(staged) = plain_rejects::gather(staging, rejects).await? else { return Ok(()) };
        let has_load = Contents::of(folder).await?.latest.is_some();
        move_file(&staged, &plain_rejects::of_refusal(folder, has_load)).await?;
        // A first load may have committed meanwhile.
        if has_load { Ok(()) } else { mirror(folder, None).await }
    }

    /// With no ledger, every file is read each time.
    async fn note_sightings(&mut self, _: &[Fingerprint]) -> Result<()> {
        Ok(())
    }

    async fn close(self: Box<Self>) {
        if let Some((workspace, staging)) = self.work.filter(|_| !self.keeps_workspace) {
            staging.discard_except(&HashSet::new()).await;
            workspace.remove().await;
        }
    }
}
