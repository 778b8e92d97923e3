//! One run of a query, whose batches come from its own threads to whichever thread reads them.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Instant;

use driftline::arrow::array::{RecordBatch, RecordBatchOptions};
use driftline::arrow::datatypes::SchemaRef;
use driftline::{Error, ErrorCode, Result, Rows};
use driftline_cli::{Again, command_thread, panic_as_error, shut_down, workers};
use futures::TryStreamExt;
use tokio::sync::watch;

const BATCHES_READY: usize = 4;

pub(crate) enum Piece {
    Batch(RecordBatch),
    /// With the warnings that only reading the rows could bring.
    End(Vec<String>),
}

/// To drop it stops the query.
pub(crate) struct Feed {
    pieces: Receiver<Result<Piece>>,
    wants_all: watch::Sender<bool>,
    process: u32,
}

pub(crate) struct Feeder {
    schema: SchemaRef,
    pieces: SyncSender<Result<Piece>>,
    wants_all: watch::Receiver<bool>,
}

impl Feed {
    pub(crate) fn new(schema: &SchemaRef) -> (Self, Feeder) {
        let (sender, pieces) = sync_channel(BATCHES_READY);
        let (wants_all, wanted) = watch::channel(false);
        let feeder = Feeder { schema: Arc::clone(schema), pieces: sender, wants_all: wanted };
        (Self { pieces, wants_all, process: std::process::id() }, feeder)
    }

    pub(crate) fn run(again: &Again, schema: &SchemaRef, threads: usize) -> Result<Self> {
        let (feed, feeder) = Self::new(schema);
        let workers = workers(Some(threads)).build().map_err(Error::internal)?;
        let rows = again();
        let work = move || {
            workers.block_on(feeder.give(rows));
            shut_down(workers, None);
        };
        command_thread().spawn(work).map_err(Error::internal)?;
        Ok(feed)
    }

    /// After a fork, its threads are only in the parent.
    pub(crate) fn is_of_this_process(&self) -> bool {
        self.process == std::process::id()
    }

    /// Lets the query work ahead without limit, for a reader that holds all of its rows anyway.
    pub(crate) fn want_all(&self) {
        self.wants_all.send_replace(true);
    }

    /// `None` if nothing has come by then.
    pub(crate) fn next(&self, deadline: Instant) -> Result<Option<Piece>> {
        if !self.is_of_this_process() {
            let error = Error::new(ErrorCode::QueryFailed, "these rows were half read when the process was forked");
            return Err(error.with_hint("read the result again from its start"));
        }
        match self.pieces.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(piece) => piece.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(panic_as_error()),
        }
    }
}

impl Feeder {
    /// It blocks while the reader is behind, and so is not for a worker.
    pub(crate) async fn give(self, rows: impl Future<Output = Result<Rows>>) {
        let mut is_read = self.wants_all.clone();
        tokio::select! {
            ending = self.give_batches(rows) => drop(self.pieces.send(ending.map(Piece::End))),
            _ = is_read.wait_for(|_| false) => {}
        }
    }

    async fn give_batches(&self, rows: impl Future<Output = Result<Rows>>) -> Result<Vec<String>> {
        let mut rows = rows.await?;
        self.check_columns(&rows)?;
        let mut wants_all = self.wants_all.clone();
        let read_ahead = rows.read_ahead.clone();
        tokio::spawn(async move { wants_all.wait_for(|wants_all| *wants_all).await.map(|_| read_ahead.lift()).ok() });

        while let Some(batch) = rows.try_next().await? {
            let (_, columns, count) = batch.into_parts();
            let options = RecordBatchOptions::new().with_row_count(Some(count));
            let named = RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?;
            if count > 0 && self.pieces.send(Ok(Piece::Batch(named))).is_err() {
                break;
            }
        }
        Ok(rows.late_warnings().take())
    }

    fn check_columns(&self, rows: &Rows) -> Result<()> {
        let columns = |schema: &SchemaRef| -> Vec<_> {
            schema.fields().iter().map(|field| (field.name().clone(), field.data_type().clone())).collect()
        };
        if columns(&rows.with_distinct_names()) == columns(&self.schema) {
            return Ok(());
        }
        let error = Error::new(ErrorCode::SourceChanged, "the query has other columns than when it was first run");
        Err(error.with_hint("run it anew"))
    }
}
