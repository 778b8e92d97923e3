//! Widening, restating and merging are one operation: scan files, cast or drop rows, and write
//! them again for the same commit.

use driftline_core::target::{DataFile, Sink};
use driftline_core::{Error, Result};
use futures::TryStreamExt;
use tokio::task::JoinSet;

use super::remainder::Remainder;
use crate::load::stored::Batches;

/// Fewer bytes than these are not worth a file of their own.
pub(super) const SMALL_FILE: u64 = 8 << 20;

/// Rows to be written again, which are not read until then.
pub(in crate::load) struct Piece {
    /// About how much they will take.
    pub bytes: u64,
    /// Their partition values, if they all have the same.
    pub partition: Option<Vec<Option<String>>>,
    pub rows: Rows,
}

pub(in crate::load) enum Rows {
    Decoded(Batches),
    Remaining(Remainder),
}

/// Writes the pieces with up to `threads` writers, but no more than have enough to write.
pub(in crate::load) async fn rewrite(mut pieces: Vec<Piece>, sink: &dyn Sink, threads: usize) -> Result<Vec<DataFile>> {
    pieces.sort_by(|one, other| {
        (one.partition.is_none(), &one.partition).cmp(&(other.partition.is_none(), &other.partition))
    });
    let mut left: u64 = pieces.iter().map(|piece| piece.bytes).sum();
    let share = (left / threads as u64).max(SMALL_FILE);
    let mut runs = Vec::<(u64, Vec<Rows>)>::new();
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
        async move {
            for rows in run {
                match rows {
                    Rows::Remaining(remainder) => remainder.write_to(&mut *writer).await?,
                    Rows::Decoded(mut batches) => {
                        while let Some(batch) = batches.try_next().await? {
                            writer.write(&batch).await?;
                        }
                    }
                }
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
