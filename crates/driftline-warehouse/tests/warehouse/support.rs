//! Loads of a few rows, without the engine.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use driftline_core::ledger::Attempt;
use driftline_core::target::{
    Commit, CommitOutcome, Compression, Mode, Removal, Run, Session, TableChange, Target, WriteOptions,
};
use driftline_core::{Column, KeptReject, RejectCode, Type};
use driftline_db::Address;
use driftline_testing::TestDatabase;
use driftline_warehouse::{Destination, LoadSpec, Named, TableSpec, WarehouseTarget};

/// A database of each kind, with the address to load it by.
pub(crate) fn databases() -> Vec<(String, TestDatabase)> {
    let direct = [TestDatabase::postgres(), TestDatabase::mariadb(), TestDatabase::sqlite(), TestDatabase::snowflake()];
    let by_odbc = [TestDatabase::postgres(), TestDatabase::mariadb()];
    direct.map(|it| (it.url(), it)).into_iter().chain(by_odbc.map(|it| (it.odbc(), it))).collect()
}

pub(crate) fn target(url: &str, table: &str, spec: LoadSpec) -> WarehouseTarget {
    let address = Address::parse(url).unwrap().unwrap();
    WarehouseTarget::new(Destination { address, table: Named::Typed(table.into()), copy: None }, spec)
}

/// A load that waits for its commit.
pub(crate) struct Staged {
    session: Box<dyn Session>,
    commit: Commit,
}

impl Staged {
    /// Each row is an `id`, which is the key, and a `v`. There is a reject for each code.
    pub(crate) async fn new(url: &str, table: &str, mode: Mode, rows: &[[i64; 2]], codes: &[RejectCode]) -> Self {
        let mut columns = vec![Column::new("id", Type::Int64), Column::new("v", Type::Int64)];
        columns[0].key = true;
        let tables = vec![TableSpec { section: None, agreed: columns.clone(), migration: None }];
        let mut session = target(url, table, LoadSpec { tables, mode, ..LoadSpec::default() }).open().await.unwrap();
        let attempt = Attempt { load_id: session.claim_load_id().await.unwrap(), ..Attempt::default() };

        let options = WriteOptions { compression: Compression::None, memory_per_writer: 1 << 20 };
        let mut writer = session.sink(0, &columns, options).unwrap().writer();
        let values = |at: usize| Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row[at]))) as ArrayRef;
        writer.write(&RecordBatch::try_from_iter([("id", values(0)), ("v", values(1))]).unwrap()).await.unwrap();
        for (row_number, code) in (1..).zip(codes) {
            let reject = KeptReject {
                job: attempt.job.clone(),
                load_id: attempt.load_id,
                loaded_at: attempt.loaded_at,
                source_file: "a.csv".into(),
                row_number,
                raw_line: "x".into(),
                column_name: Some("id".into()),
                reason: "words that tell no code".into(),
                reason_code: *code,
            };
            writer.reject(&[reject]).await.unwrap();
        }
        let change = TableChange {
            columns,
            written: writer.finish().await.unwrap(),
            removed: if mode == Mode::Replace { Removal::Everything } else { Removal::Files(Vec::new()) },
            runs: vec![Run { rows: rows.len() as u64, lacking: Vec::new() }],
            ..TableChange::default()
        };
        Self { session, commit: Commit { tables: vec![change], attempt } }
    }

    pub(crate) async fn commit(mut self) {
        assert_eq!(self.session.commit(&self.commit).await.unwrap(), CommitOutcome::Committed);
    }

    pub(crate) async fn refuse(mut self) {
        self.session.refuse(&self.commit.attempt, &self.commit.tables[0].written.rejects).await.unwrap();
    }
}
