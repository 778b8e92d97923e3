//! Stands in for the engine: makes loads, and reads what they left.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use chrono::DateTime;
use driftline_core::ledger::{Attempt, Fingerprint, Ledger, LedgerEntry, RefusedFile};
use driftline_core::target::{
    Commit, CommitOutcome, Compression, Removal, Session, TableChange, TableState, Target, WriteOptions, Written,
};
use driftline_core::{Column, KeptReject, RejectCode, Report, Result, Type};
use driftline_lake::{ParquetTarget, Partitioning};
use driftline_store::Location;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const OPTIONS: WriteOptions = WriteOptions { compression: Compression::Snappy, memory_per_writer: 1 << 20 };
pub(crate) const SECTIONS: [&str; 2] = ["header", "body"];

/// A target, alone in its store or its folder.
pub(crate) struct Place {
    pub(crate) target: Arc<dyn Target>,
    pub(crate) location: Location,
    pub(crate) disk: Option<TempDir>,
}

impl Place {
    pub(crate) fn delta_in(store: Arc<dyn ObjectStore>) -> Self {
        Self::delta_at(Location::new(store, "memory:///".parse().unwrap(), "all/table".into()))
    }

    fn delta_at(location: Location) -> Self {
        Self { target: tables(location.clone(), &[]), location, disk: None }
    }

    pub(crate) fn delta_in_memory() -> Self {
        Self::delta_in(Arc::new(InMemory::new()))
    }

    pub(crate) fn delta_on_disk() -> Self {
        Self::on_disk("table #1 a%20b", |location| tables(location, &[]))
    }

    pub(crate) fn sections_in(store: Arc<dyn ObjectStore>, names: &[&str]) -> Self {
        let place = Self::delta_in(store);
        Self { target: tables(place.location.clone(), names), ..place }
    }

    pub(crate) fn sections_in_memory() -> Self {
        Self::sections_in(Arc::new(InMemory::new()), &SECTIONS)
    }

    pub(crate) fn sections_on_disk() -> Self {
        Self::on_disk("sections #1 a%20b", |location| tables(location, &SECTIONS))
    }

    /// One section's table, opened as any other.
    pub(crate) fn section(&self, name: &str) -> Self {
        Self::delta_at(self.location.child(name))
    }

    pub(crate) fn parquet_on_disk() -> Self {
        Self::on_disk("out #1.parquet", |location| Arc::new(ParquetTarget::new(location)))
    }

    fn on_disk(name: &str, target: fn(Location) -> Arc<dyn Target>) -> Self {
        let disk = TempDir::new().unwrap();
        let location = Location::parse(disk.path().join(name).to_str().unwrap()).unwrap();
        Self { target: target(location.clone()), location, disk: Some(disk) }
    }

    /// As a command finds it, which knows only where it is.
    pub(crate) async fn existing(&self) -> Box<dyn Target> {
        driftline_lake::open(&self.location).await.unwrap()
    }

    pub(crate) async fn begin(&self) -> Load {
        Load::claim(self.target.open().await.unwrap()).await.unwrap()
    }

    pub(crate) async fn load(&self, file: &str, numbers: &[i64], rejected_rows: &[u64]) {
        self.begin().await.file(file, numbers, rejected_rows).await.land().await;
    }

    pub(crate) async fn state(&self) -> TableState {
        self.target.peek().await.unwrap().tables.remove(0)
    }

    pub(crate) async fn ledger(&self) -> Ledger {
        self.target.peek().await.unwrap().ledger
    }

    pub(crate) async fn batches(&self) -> Vec<RecordBatch> {
        let paths = match self.state().await.files {
            Some(files) => files.live.into_iter().map(|file| file.path).collect(),
            None => vec![self.location.path.clone()],
        };
        let mut batches = Vec::new();
        for path in paths {
            let Ok(file) = self.location.store.get(&path).await else { continue };
            let reader = ParquetRecordBatchReaderBuilder::try_new(file.bytes().await.unwrap()).unwrap();
            batches.extend(reader.build().unwrap().map(Result::unwrap));
        }
        batches
    }

    pub(crate) async fn numbers(&self) -> Vec<i64> {
        let batches = self.batches().await;
        batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec()).collect()
    }

    /// Each as `file:row`.
    pub(crate) async fn rejects(&self) -> Vec<String> {
        let rejects = self.existing().await.rejects().await.unwrap();
        rejects.map_ok(|reject| format!("{}:{}", reject.source_file, reject.row_number)).try_collect().await.unwrap()
    }

    /// Every file in the target and beside it whose path holds this text.
    pub(crate) async fn files(&self, with: &str) -> Vec<Path> {
        let all = self.location.store.list(Some(&self.location.parent().path)).map_ok(|object| object.location);
        let all: Vec<_> = all.try_collect().await.unwrap();
        all.into_iter().filter(|path| path.as_ref().contains(with)).collect()
    }

    pub(crate) async fn put(&self, name: &str, text: impl ToString) {
        self.location.store.put(&self.location.child(name).path, text.to_string().into()).await.unwrap();
    }

    /// The first action of this kind in a version of the log.
    pub(crate) async fn action(&self, version: u64, kind: &str) -> Value {
        let path = self.location.child(&format!("_delta_log/{version:020}.json")).path;
        let entry = self.location.store.get(&path).await.unwrap().bytes().await.unwrap();
        let mut actions = serde_json::Deserializer::from_slice(&entry).into_iter::<Value>().map(Result::unwrap);
        actions.find_map(|action| action.get(kind).cloned()).unwrap_or_default()
    }
}

pub(crate) fn tables(location: Location, names: &[&str]) -> Arc<dyn Target> {
    driftline_lake::tables(location, names.iter().map(ToString::to_string).collect(), Partitioning::default()).into()
}

pub(crate) struct Load {
    pub(crate) session: Box<dyn Session>,
    pub(crate) commit: Commit,
}

impl Load {
    pub(crate) async fn claim(mut session: Box<dyn Session>) -> Result<Self> {
        let attempt = Attempt {
            load_id: session.claim_load_id().await?,
            loaded_at: DateTime::UNIX_EPOCH,
            job: "job".into(),
            report: Report::default(),
            ..Attempt::default()
        };
        let columns = vec![Column::new("n", Type::Int64)];
        let change = TableChange {
            columns,
            written: Written::default(),
            removed: Removal::Files(Vec::new()),
            runs: Vec::new(),
            ..TableChange::default()
        };
        Ok(Self { commit: Commit { tables: vec![change; session.state().tables.len()], attempt }, session })
    }

    pub(crate) fn columns(mut self, columns: &[(&str, &str)]) -> Self {
        self.commit.tables[0].columns =
            columns.iter().map(|(name, ty)| Column::new(*name, ty.parse().unwrap())).collect();
        self
    }

    pub(crate) async fn write(&mut self, arrays: Vec<ArrayRef>, rejects: &[KeptReject]) -> Result<()> {
        self.write_to(0, arrays, rejects).await
    }

    pub(crate) async fn write_to(&mut self, table: usize, arrays: Vec<ArrayRef>, rejects: &[KeptReject]) -> Result<()> {
        let change = &mut self.commit.tables[table];
        let mut writer = self.session.sink(table, &change.columns, OPTIONS)?.writer();
        let names = change.columns.iter().map(|column| &column.name);
        writer.write(&RecordBatch::try_from_iter(names.zip(arrays))?).await?;
        writer.reject(rejects).await?;
        let written = writer.finish().await?;
        change.written.data.extend(written.data);
        change.written.rejects.extend(written.rejects);
        Ok(())
    }

    pub(crate) async fn file(mut self, name: &str, numbers: &[i64], rejected_rows: &[u64]) -> Self {
        self.write(vec![integers(numbers)], &self.rejects(name, rejected_rows)).await.unwrap();
        self.note_loaded(name, numbers.len() + rejected_rows.len());
        self
    }

    pub(crate) fn note_loaded(&mut self, name: &str, rows_read: usize) {
        self.commit.attempt.loaded.push(LedgerEntry {
            cursor: None,
            is_replay: false,
            earlier_hashes: Vec::new(),
            layouts: Vec::new(),
            place: None,
            shape: None,
            slice: None,
            tombstones: None,
            file: fingerprint(name),
            load_id: self.commit.attempt.load_id,
            source_files: vec![name.into()],
            rows_read: rows_read as u64,
            standing_rows: None,
            final_line_end: Some(true),
        });
    }

    pub(crate) async fn bad_file(mut self, name: &str, rejected_rows: &[u64]) -> Self {
        self.write(vec![integers(&[])], &self.rejects(name, rejected_rows)).await.unwrap();
        self.commit.attempt.refused.push(RefusedFile { path: fingerprint(name).path, source_files: vec![name.into()] });
        self
    }

    pub(crate) fn rejects(&self, file: &str, rows: &[u64]) -> Vec<KeptReject> {
        let reject = |row_number: &u64| KeptReject {
            job: "job".into(),
            load_id: self.commit.attempt.load_id,
            loaded_at: self.commit.attempt.loaded_at,
            source_file: file.into(),
            row_number: *row_number,
            raw_line: "\"two\nlines\", é".repeat(20),
            column_name: None,
            reason: "too many values".into(),
            reason_code: RejectCode::WrongFieldCount,
        };
        rows.iter().map(reject).collect()
    }

    pub(crate) async fn commit(&mut self) -> Result<CommitOutcome> {
        self.session.commit(&self.commit).await
    }

    pub(crate) async fn land(mut self) {
        assert_eq!(self.commit().await.unwrap(), CommitOutcome::Committed);
        self.session.close().await;
    }

    pub(crate) async fn refuse(mut self) {
        self.session.refuse(&self.commit.attempt, &self.commit.tables[0].written.rejects).await.unwrap();
        self.session.close().await;
    }
}

pub(crate) fn integers(numbers: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(numbers.to_vec()))
}

/// Values of any type, from their text.
pub(crate) fn parsed(ty: &str, values: &[Option<&str>]) -> ArrayRef {
    let text = arrow::array::StringArray::from(values.to_vec());
    arrow::compute::cast(&text, &ty.parse::<Type>().unwrap().to_arrow()).unwrap()
}

pub(crate) fn fingerprint(name: &str) -> Fingerprint {
    Fingerprint { path: format!("/drops/{name}"), size: 1, version: "v1".into(), hash: format!("hash of {name}") }
}
