//! Drops and a lake in a store in memory, and a reader of Delta tables that shares no code with Driftline's.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftline::arrow::array::RecordBatch;
use driftline::arrow::util::display::array_value_to_string;
use driftline::{Engine, Settings, SourceOptions};
use driftline_testing::{Mishap, Unreliable};
use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

/// By custom it holds `drops`, `lake` and `contract.yaml`. Only the last one made or healed under a name is in use.
pub(crate) struct World {
    bucket: String,
    store: Arc<InMemory>,
}

/// One thread keeps the store's operations in much the same order each time.
pub(crate) fn engine() -> Engine {
    let mut settings = Settings::default();
    settings.threads = Some(1);
    Engine::new(settings)
}

impl World {
    pub(crate) fn new(bucket: &str) -> Self {
        Self { bucket: bucket.into(), store: Arc::default() }.fork()
    }

    pub(crate) fn fork(&self) -> Self {
        let world = Self { bucket: self.bucket.clone(), store: Arc::new(self.store.fork()) };
        world.heal();
        world
    }

    pub(crate) fn heal(&self) {
        self.spoil(Mishap::Fails, i64::MAX);
    }

    pub(crate) fn spoil(&self, mishap: Mishap, after: i64) -> Arc<Unreliable> {
        let store = Arc::new(Unreliable::new(self.store.clone(), mishap, after));
        driftline_store::mount(&self.bucket, store.clone()).unwrap();
        store
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("s3://{}/{path}", self.bucket)
    }

    pub(crate) async fn put(&self, path: &str, content: &str) {
        self.store.put(&path.into(), content.to_owned().into()).await.unwrap();
    }

    pub(crate) async fn remove(&self, path: &str) {
        self.store.delete(&path.into()).await.unwrap();
    }

    pub(crate) async fn paths(&self, folder: &str, extension: &str) -> Vec<Path> {
        let all: Vec<Path> =
            self.store.list(Some(&folder.into())).map_ok(|file| file.location).try_collect().await.unwrap();
        all.into_iter().filter(|path| path.extension() == Some(extension)).collect()
    }

    pub(crate) async fn options(&self) -> SourceOptions {
        let mut options = SourceOptions::default();
        options.contract = self.store.head(&"contract.yaml".into()).await.ok().map(|_| self.url("contract.yaml"));
        options
    }

    async fn get(&self, path: &Path) -> bytes::Bytes {
        self.store
            .get(path)
            .await
            .unwrap_or_else(|error| panic!("a reader misses a file: {error}"))
            .bytes()
            .await
            .unwrap()
    }

    /// The table's files, from its log.
    pub(crate) async fn live_files(&self, table: &str) -> BTreeSet<String> {
        let mut live = BTreeSet::new();
        for entry in self.paths(&format!("{table}/_delta_log"), "json").await {
            for action in serde_json::Deserializer::from_slice(&self.get(&entry).await).into_iter::<Value>() {
                let action = action.unwrap();
                action["remove"]["path"].as_str().map(|path| live.remove(path));
                live.extend(action["add"]["path"].as_str().map(String::from));
            }
        }
        live
    }

    /// A commit that takes out every file, and that adds each again under another name if it `keeps_rows`.
    pub(crate) async fn rewrite_as_another_program(&self, table: &str, keeps_rows: bool) {
        let version = self.paths(&format!("{table}/_delta_log"), "json").await.len();
        let mut actions = vec![json!({"commitInfo": {"operation": if keeps_rows { "OPTIMIZE" } else { "DELETE" }}})];
        for (at, path) in self.live_files(table).await.into_iter().enumerate() {
            actions.push(json!({"remove": {"path": path, "deletionTimestamp": 0, "dataChange": !keeps_rows}}));
            if keeps_rows {
                let name = format!("compacted-{version}-{at}.parquet");
                let content = self.get(&format!("{table}/{path}").into()).await;
                actions.push(json!({"add": {
                    "path": name, "size": content.len(), "partitionValues": {}, "modificationTime": 0, "dataChange": false,
                }}));
                self.store.put(&format!("{table}/{name}").into(), content.into()).await.unwrap();
            }
        }
        let lines: Vec<String> = actions.iter().map(Value::to_string).collect();
        self.put(&format!("{table}/_delta_log/{version:020}.json"), &lines.join("\n")).await;
    }

    /// Sorted, with the values that a row has in these columns.
    pub(crate) async fn rows(&self, table: &str, columns: &[&str]) -> Vec<String> {
        let mut rows = Vec::new();
        for file in self.live_files(table).await {
            let file = self.get(&format!("{table}/{file}").into()).await;
            for batch in ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap() {
                rows.extend(shown(&batch.unwrap(), columns));
            }
        }
        rows.sort();
        rows
    }

    /// Sorted. Only Driftline can say which stand.
    pub(crate) async fn rejects(&self) -> Vec<String> {
        if self.paths("lake/_driftline", "jsonl").await.is_empty() {
            return Vec::new();
        }
        let rejects = match engine().rejects(&self.url("lake"), &Default::default()).await {
            // No load has ended yet.
            Err(error) if error.kind() == driftline::ErrorKind::WrongCall => return Vec::new(),
            rejects => rejects.unwrap(),
        };
        let batches: Vec<RecordBatch> = rejects.try_collect().await.unwrap();
        let mut rows: Vec<String> = batches.iter().flat_map(|batch| shown(batch, &["raw_line"])).collect();
        rows.sort();
        rows
    }
}

fn shown(batch: &RecordBatch, columns: &[&str]) -> Vec<String> {
    let row = |row: usize| {
        let values = columns.iter().filter_map(|name| batch.column_by_name(name)).filter(|values| values.is_valid(row));
        values.map(|values| array_value_to_string(values, row).unwrap()).collect::<Vec<_>>().join(" ")
    };
    (0..batch.num_rows()).map(row).collect()
}
