//! Finds out, on a new connection, what became of a commit that gave no answer.

use std::time::Duration;

use driftline_core::{Error, ErrorCode, Result, command};
use driftline_db::{Address, connect_warehouse};

use super::load::Load;
use super::swap::swap;
use crate::manifest::Manifest;
use crate::metadata::Metadata;

/// The waits before each further try to connect.
const PAUSES: [Duration; 3] = [Duration::from_millis(300), Duration::from_secs(2), Duration::from_secs(6)];
/// A server that has not noticed the loss keeps the old transaction open.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Succeeds if the load was committed after all.
pub(super) async fn settle(address: &Address, load: &Load<'_>, error: Error) -> Result<()> {
    tracing::debug!(load = load.load_id(), "a commit gave no answer; asking on a new connection");
    let ask = async { reconnect(address, load).await?.is_committed(load.load_id()).await };
    match tokio::time::timeout(LONGEST_WAIT, ask).await {
        Ok(Ok(true)) => Ok(()),
        Ok(Ok(false)) => Err(error),
        _ => {
            let cause = format!("whether load {} was committed is not known: {}", load.load_id(), error.marked());
            let hint =
                format!("{} lists it if it was; to run the command again loads nothing twice", command("history"));
            Err(Error::new(ErrorCode::ConnectionFailed, cause).with_source(error).with_hint(hint).commit_unknown())
        }
    }
}

/// For a recreated table whose rows are committed.
pub(super) async fn finish_swap(address: &Address, load: &Load<'_>, manifest: &Manifest) -> Result<()> {
    let again = async { swap(&reconnect(address, load).await?, manifest).await };
    again.await.map_err(|error| {
        if error.is_refusal() {
            return error;
        }
        let cause = format!("the new table has its rows, but has yet to take the old one's name: {}", error.marked());
        Error::new(ErrorCode::DatabaseFailed, cause)
            .with_source(error)
            .in_file(&load.metadata.table)
            .with_hint("the next load completes that")
            .commit_unknown()
    })
}

async fn reconnect(address: &Address, load: &Load<'_>) -> Result<Metadata> {
    let mut connected = connect_warehouse(address, false).await;
    for pause in PAUSES {
        if connected.as_ref().is_err_and(Error::is_transient) {
            tokio::time::sleep(pause).await;
            connected = connect_warehouse(address, false).await;
        }
    }
    Ok(load.metadata.on(connected?))
}
