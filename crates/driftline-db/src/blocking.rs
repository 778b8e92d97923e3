//! Runs the drivers that block on threads of their own.

use driftline_core::{Error, ErrorCode, Result};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, future};
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinHandle};

pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(panicked)?
}

/// The result of async work that calls only a driver that blocks, and so never waits.
pub(crate) fn at_once<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    work.now_or_never().unwrap_or_else(|| Err(Error::internal("the catalogue did not answer")))
}

/// Streams what `work` hands to its argument, which waits for the reader, and fails once the reader has gone.
pub(crate) fn stream<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn(T) -> Result<()>) -> Result<()> + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let (sender, receiver) = mpsc::channel(1);
    let task = tokio::task::spawn_blocking(move || {
        work(&|item| sender.blocking_send(item).map_err(|_| Error::new(ErrorCode::Cancelled, "nobody is reading")))
    });
    received(receiver, task)
}

/// All that a task sends, and then its error if it ends in one.
pub(crate) fn received<T: Send + 'static>(
    mut receiver: mpsc::Receiver<T>,
    task: JoinHandle<Result<()>>,
) -> BoxStream<'static, Result<T>> {
    let ending = stream::once(task).filter_map(|ended| future::ready(ended.map_err(panicked).flatten().err()));
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(ending.map(Err)).boxed()
}

fn panicked(error: JoinError) -> Error {
    Error::wrap(ErrorCode::Internal, error)
}
