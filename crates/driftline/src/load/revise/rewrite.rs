//! Widening, restating and merging are one operation: scan files, cast or drop rows, and write
//! them again for the same commit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use driftline_core::ledger::LedgerEntry;
use driftline_core::target::{DataFile, LiveFile, Sink};
use driftline_core::{Column, Error, Result, audit};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::JoinSet;

use crate::load::stored::{Batches, TableFile};

/// Fewer bytes than these are not worth a file of their own.
pub(super) const SMALL_FILE: u64 = 8 << 20;

impl TableFile {
    /// Its rows, but for those that are retired or whose position `has_lost`.
    pub(super) fn remainder(
        self,
        columns: &Arc<[Column]>,
        retired: Arc<Retired>,
        has_lost: impl Fn(u64) -> bool + Send + 'static,
    ) -> Piece {
        let bytes = self.live.bytes;
        let partition = Some(self.live.partition_values.clone());
        let rows = self.read(Arc::clone(columns)).map(move |read| {
            let (first, batch) = read?;
            let is_retired = retired.rows_of(&batch);
            let stays = (0..batch.num_rows()).map(|row| !is_retired(row) && !has_lost(first + row as u64));
            Ok(filter_record_batch(&batch, &BooleanArray::new(stays.collect(), None))?)
        });
        Piece { bytes, partition, rows: rows.boxed() }
    }
}

/// The source files whose rows a load takes out, by the number of the load that brought them.
#[derive(Debug, Default)]
pub(super) struct Retired(HashMap<u64, HashSet<String>>);

impl Retired {
    pub(super) fn new(entries: &[&LedgerEntry]) -> Self {
        let mut loads: HashMap<u64, HashSet<String>> = HashMap::new();
        for entry in entries {
            loads.entry(entry.load_id).or_default().extend(entry.source_files.iter().cloned());
        }
        Self(loads)
    }

    pub(super) fn may_be_in(&self, file: &LiveFile) -> bool {
        self.0.keys().any(|load| file.load_ids.is_none_or(|(least, greatest)| (least..=greatest).contains(load)))
    }

    /// Whether a row of the batch is retired. A row from a database has no `_source_file`, and its load no other source.
    pub(super) fn rows_of<'a>(&'a self, batch: &'a RecordBatch) -> impl Fn(usize) -> bool + 'a {
        let loads = batch.column_by_name(audit::LOAD_ID).and_then(|loads| loads.as_primitive_opt::<Int64Type>());
        let files = batch.column_by_name(audit::SOURCE_FILE).and_then(|files| files.as_string_opt::<i32>());
        move |row| {
            let load = loads.filter(|loads| loads.is_valid(row)).map(|loads| loads.value(row).cast_unsigned());
            let file = files.filter(|files| files.is_valid(row)).map(|files| files.value(row));
            load.and_then(|load| self.0.get(&load)).is_some_and(|names| file.is_none_or(|file| names.contains(file)))
        }
    }
}

/// Rows to be written again, which are not read until then.
pub(super) struct Piece {
    /// About how much they will take.
    pub bytes: u64,
    /// Their [`LiveFile::partition_values`], if they all have the same.
    pub partition: Option<Vec<Option<String>>>,
    pub rows: Batches,
}

/// Writes the pieces with up to `threads` writers, but no more than have enough to write.
pub(super) async fn rewrite(mut pieces: Vec<Piece>, sink: &dyn Sink, threads: usize) -> Result<Vec<DataFile>> {
    pieces.sort_by(|one, other| {
        (one.partition.is_none(), &one.partition).cmp(&(other.partition.is_none(), &other.partition))
    });
    let mut left: u64 = pieces.iter().map(|piece| piece.bytes).sum();
    let share = (left / threads as u64).max(SMALL_FILE);
    let mut runs = Vec::<(u64, Vec<Batches>)>::new();
    for Piece { bytes, rows, .. } in pieces {
        match runs.last_mut() {
            Some((size, run)) if *size + bytes / 2 < share || left < SMALL_FILE => {
                *size += bytes;
                run.push(rows);
            }
            _ => runs.push((bytes, vec![rows])),
        }
        left -= bytes;
    }
    let jobs = runs.into_iter().map(|(_, run)| {
        let mut writer = sink.writer();
        let mut batches = stream::iter(run).flatten();
        async move {
            while let Some(batch) = batches.try_next().await? {
                writer.write(&batch).await?;
            }
            Ok(writer.finish().await?.data)
        }
    });
    Ok(in_parallel(jobs.collect(), threads).await?.concat())
}

/// Runs `threads` of the jobs at a time, and gives their results in order. Dropping this stops them.
pub(super) async fn in_parallel<T: Send + 'static>(
    jobs: Vec<impl Future<Output = Result<T>> + Send + 'static>,
    threads: usize,
) -> Result<Vec<T>> {
    let mut waiting = jobs.into_iter().enumerate();
    let mut running = JoinSet::new();
    let mut results = Vec::new();
    loop {
        for (at, job) in waiting.by_ref().take(threads - running.len()) {
            running.spawn(async move { job.await.map(|result| (at, result)) });
        }
        let Some(joined) = running.join_next().await else { break };
        results.push(joined.map_err(Error::internal)??);
    }
    results.sort_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
