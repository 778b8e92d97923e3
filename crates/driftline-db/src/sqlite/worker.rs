//! The thread that owns the connection. Its jobs are futures, so one that waits for its reader lets the others run.

use std::path::PathBuf;
use std::thread;

use driftline_core::{Error, ErrorCode, Result};
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::future::LocalBoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt, executor};
use rusqlite::Connection;
use tokio::sync::mpsc;

use super::connection::Snapshot;
use crate::{Address, blocking};

type Job = Box<dyn for<'a> FnOnce(&'a Snapshot) -> LocalBoxFuture<'a, ()> + Send>;

/// The thread ends, and the transaction with it, once this and its streams are dropped.
#[derive(Debug)]
pub(super) struct Worker {
    address: Address,
    jobs: UnboundedSender<Job>,
}

/// Where a job puts its results. `None` marks the end, to tell it from a thread that has died.
pub(super) struct ResultSender<T>(mpsc::Sender<Result<Option<T>>>);

impl<T> ResultSender<T> {
    pub(super) async fn send(&self, item: T) -> Result<()> {
        self.0.send(Ok(Some(item))).await.map_err(|_| Error::new(ErrorCode::Cancelled, "nobody is reading"))
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.0.is_closed()
    }
}

impl Worker {
    pub(super) async fn start(address: &Address, path: PathBuf) -> Result<Self> {
        let snapshot = blocking::run(move || Snapshot::open(&path)).await.map_err(|error| error.in_file(address))?;
        let (jobs, queue) = unbounded::<Job>();
        let serve = move || executor::block_on(queue.for_each_concurrent(None, |job| job(&snapshot)));
        thread::Builder::new()
            .name("sqlite".into())
            .spawn(serve)
            .map_err(|error| address.failed(&error).with_source(error))?;
        Ok(Self { address: address.clone(), jobs })
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let results = self.stream(async move |connection, results| results.send(work(connection)?).await);
        results.try_collect::<Vec<_>>().await?.pop().ok_or_else(|| self.address.failed("SQLite gave no answer"))
    }

    pub(super) fn stream<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Connection, &ResultSender<T>) -> Result<()> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let (sender, receiver) = mpsc::channel(1);
        let job: Job = Box::new(move |snapshot| {
            async move {
                let results = ResultSender(sender);
                let outcome = work(&snapshot.connection, &results).await;
                let _ = results.0.send(outcome.and_then(|()| snapshot.verify()).map(|()| None)).await;
            }
            .boxed_local()
        });
        // A job that cannot be queued is dropped, which the stream reports.
        let _ = self.jobs.unbounded_send(job);
        let address = self.address.clone();
        stream::try_unfold(receiver, |mut receiver| async move {
            let item =
                receiver.recv().await.ok_or_else(|| Error::internal("the thread that reads SQLite has stopped"))?;
            Ok(item?.map(|item| (item, receiver)))
        })
        .map_err(move |error: Error| error.in_file(&address))
        .boxed()
    }
}
