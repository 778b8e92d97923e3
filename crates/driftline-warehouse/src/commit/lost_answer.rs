//! Finds out, on a new connection, what became of a commit that gave no answer.

use std::time::Duration;

use driftline_core::{Error, Result};
use driftline_db::{Address, connect_warehouse};

use super::load::Load;
use super::swap::swap;
use crate::books::Books;
use crate::memory::Memory;

/// The waits before each try to connect.
const PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(300), Duration::from_secs(2), Duration::from_secs(6)];
/// A server that has not noticed the loss keeps the old transaction open.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Succeeds if the load was committed after all.
pub(super) async fn settle(address: &Address, load: &Load<'_>, error: Error) -> Result<()> {
    let ask = async { reconnect(address, load).await?.is_committed(load.load_id()).await };
    match tokio::time::timeout(LONGEST_WAIT, ask).await {
        Ok(Ok(true)) => Ok(()),
        Ok(Ok(false)) => Err(error),
        _ => Err(Error::failed(format!("whether load {} was committed is not known: {error}", load.load_id()))
            .with_hint("`driftline history` lists it if it was; to run the command again loads nothing twice")
            .commit_unknown()),
    }
}

/// For a recreated table whose rows are committed.
pub(super) async fn finish_swap(address: &Address, load: &Load<'_>, memory: &Memory) -> Result<()> {
    let again = async { swap(&reconnect(address, load).await?, memory).await };
    again.await.map_err(|error| {
        Error::failed(format!("the new table has its rows, but has yet to take the old one's name: {error}"))
            .in_file(&load.books.table)
            .with_hint("the next load completes that")
            .commit_unknown()
    })
}

async fn reconnect(address: &Address, load: &Load<'_>) -> Result<Books> {
    let mut connected = Err(Error::failed("no connection was tried").transient());
    for pause in PAUSES {
        if connected.as_ref().is_err_and(Error::is_transient) {
            tokio::time::sleep(pause).await;
            connected = connect_warehouse(address, false).await;
        }
    }
    Ok(load.books.on(connected?))
}
