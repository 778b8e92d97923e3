//! One Delta table of a target, as last read.

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use bytes::Bytes;
use deltalake_core::kernel::StructType;
use driftline_core::ledger::Attempt;
use driftline_core::target::{DataFile, Removal, TableChange, TableFiles, TableState};
use driftline_core::{Column, Error, ErrorCode, Result, arrow_schema};
use driftline_store::{DELTA_LOG, Location};
use object_store::path::Path;

use super::log::{self, Change, Mark, Snapshot, is_table};
use super::operation::Operation;
use super::{expired, schema, statistics};
use crate::objects;
use crate::table::format::TableFormat;
use crate::table::partitioning;
use crate::table::sink::check_storable;
use crate::write::Staging;

const CHECKPOINT_EVERY: u64 = 20;

pub(super) struct Table {
    pub(super) folder: Location,
    prefix: String,
    pub(super) snapshot: Option<Snapshot>,
}

impl Table {
    pub(super) async fn whole(target: &Location) -> Result<Self> {
        Ok(Self { snapshot: expired::load(target).await?, folder: target.clone(), prefix: String::new() })
    }

    pub(super) async fn section(target: &Location, name: &str) -> Result<Self> {
        Ok(Self { prefix: format!("{name}/"), ..Self::whole(&target.child(name)).await? })
    }

    pub(super) fn schema(&self) -> Option<&StructType> {
        self.snapshot.as_ref().map(|snapshot| &*snapshot.schema)
    }

    /// The last step of a target with sections that the table has taken.
    pub(super) fn step(&self) -> Option<u64> {
        self.snapshot.as_ref()?.step
    }

    /// The name of a file below the table's folder.
    pub(super) fn name_of(&self, path: &Path) -> String {
        objects::name_below(&self.folder, path)
    }

    pub(super) fn live_names(&self) -> impl Iterator<Item = String> {
        self.snapshot.iter().flat_map(Snapshot::paths).map(|path| self.name_of(path))
    }

    fn schema_for(&self, columns: &[Column]) -> Result<StructType> {
        self.snapshot.as_ref().map_or(Ok(()), Snapshot::check_writable)?;
        schema::to_delta(columns, self.schema())
    }

    fn operation(&self, change: &TableChange, attempt: &Attempt) -> Operation {
        Operation::of(attempt, change, !self.prefix.is_empty())
    }

    /// Refuses what writing and committing would, as far as that shows without any written file.
    pub(super) fn rehearse(&self, change: &TableChange, attempt: &Attempt) -> Result<()> {
        let check = || {
            check_storable(&arrow_schema(&change.columns), &*self.stored_schema(&change.columns)?)?;
            let Some(snapshot) = &self.snapshot else { return Ok(()) };
            snapshot.removals(&change.removed, &self.operation(change, attempt)).map(drop)
        };
        check().map_err(|error: Error| error.in_file(&self.folder.shown))
    }

    /// Put-if-absent alone would miss later commits if the next one had since been cleaned away.
    pub(super) async fn is_behind(&self) -> Result<bool> {
        match &self.snapshot {
            Some(seen) => objects::has_number_above(&self.folder.child(DELTA_LOG), seen.version).await,
            None => is_table(&self.folder).await,
        }
    }

    /// The next entry of the log: where it goes, and what it holds.
    pub(super) fn next_entry(&self, change: &Change, mark: Mark) -> Result<(Location, Bytes)> {
        let entry = log::encode(self.snapshot.as_ref(), change, mark);
        let file = self.folder.child(&log::commit_name(self.next_version()));
        Ok((file, entry.map_err(|error| error.in_file(&self.folder.shown))?))
    }

    /// For when the next entry has landed. A later checkpoint makes up for a failure.
    pub(super) async fn checkpoint_if_due(&self) {
        if self.snapshot.is_some()
            && self.next_version().is_multiple_of(CHECKPOINT_EVERY)
            && let Err(error) = log::checkpoint(&self.folder).await
        {
            tracing::debug!(table = self.folder.shown, %error, "no checkpoint was written");
        }
    }

    fn next_version(&self) -> u64 {
        self.snapshot.as_ref().map_or(0, |snapshot| snapshot.version + 1)
    }
}

#[async_trait]
impl TableFormat for Table {
    type Change = Change;

    fn folder(&self) -> &Location {
        &self.folder
    }

    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn version(&self) -> Option<u64> {
        self.snapshot.as_ref().map(|snapshot| snapshot.version)
    }

    fn state(&self) -> Result<TableState> {
        self.snapshot.as_ref().map_or(Ok(TableState::default()), |snapshot| snapshot.state(&self.folder))
    }

    fn stored_schema(&self, columns: &[Column]) -> Result<SchemaRef> {
        schema::to_arrow(&self.schema_for(columns)?)
    }

    fn written_files(
        target: &Location,
        stored_schema: SchemaRef,
        partition_columns: Vec<String>,
        data: &[DataFile],
    ) -> TableFiles {
        let live = data.iter().map(|file| statistics::as_live(file, target)).collect();
        statistics::table_files(target, stored_schema, partition_columns, live)
    }

    async fn change(
        &self,
        wanted: &TableChange,
        partition_columns: Vec<String>,
        attempt: &Attempt,
        staging: &Staging,
    ) -> Result<Change> {
        let schema = self.schema_for(&wanted.columns)?;
        let whole = schema::to_arrow(&schema)?;
        let in_files = whole.fields().iter().filter(|field| !partition_columns.contains(field.name()));
        let stored = Schema::new(in_files.cloned().collect::<Vec<_>>());
        let is_misplaced = |file: &DataFile| {
            let folders = partitioning::folders(&partition_columns, &file.partition_values);
            file.partition_values.len() != partition_columns.len() || !file.name.contains(&folders)
        };
        let changes = self.snapshot.as_ref().is_some_and(|before| before.partition_columns() != partition_columns);
        if wanted.written.data.iter().any(is_misplaced) || changes && wanted.removed != Removal::Everything {
            return Err(Error::new(
                ErrorCode::CommitConflict,
                "the rows were divided into other partitions than the table now has",
            )
            .with_hint("run the load again"));
        }
        let names = wanted.written.data.iter().map(|file| file.name.as_str()).collect();
        staging.schemas_of(&names).await.iter().try_for_each(|file| schema::check_file(file, &stored))?;
        let added = wanted.written.data.iter().map(|file| match file.name.strip_prefix(&self.prefix) {
            Some(name) => Ok(DataFile { name: name.into(), ..file.clone() }),
            None => Err(Error::internal(format!("the file {} was written for another table", file.name))),
        });
        let added = added.collect::<Result<_>>()?;
        let operation = self.operation(wanted, attempt);
        Ok(Change {
            load_id: attempt.load_id,
            operation,
            schema,
            partition_columns,
            added,
            removed: wanted.removed.clone(),
        })
    }
}
