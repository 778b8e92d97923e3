//! How a running load shows that it lives: on a local disk by a lock on its claim, which ends with the
//! process however that ends, and elsewhere by writing the claim again every few minutes.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use driftline_store::Location;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use crate::objects;

const HEARTBEAT: Duration = Duration::from_secs(5 * 60);
/// A load that has been silent for this long is taken for dead.
pub(crate) const SILENCE: TimeDelta = TimeDelta::hours(1);

/// What a claim holds. Those of earlier builds are empty, and are neither locked nor renewed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ReadVersions {
    /// The version that the load saw of each table, by what comes before the names of its files.
    pub(crate) versions: BTreeMap<String, u64>,
}

pub(crate) enum Lease {
    Lock(File),
    Heartbeat(JoinHandle<()>),
}

impl Lease {
    pub(crate) fn hold(claim: Location, content: Bytes) -> Self {
        // A shared lock leaves the claim readable on Windows.
        let lock = |path| File::open(path).ok().filter(|file| file.lock_shared().is_ok());
        if let Some(file) = claim.on_disk().and_then(lock) {
            return Self::Lock(file);
        }
        Self::Heartbeat(tokio::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                // The next beat makes up for a failure.
                objects::overwrite(&claim, content.clone()).await.ok();
            }
        }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        match self {
            // A child process that is just starting may share the file, so closing it is not enough.
            Self::Lock(file) => drop(file.unlock()),
            Self::Heartbeat(task) => task.abort(),
        }
    }
}

/// Whether the load that made this claim may be running. It was last seen to write at `last_written`.
pub(crate) fn is_held(claim: &Location, claim_bytes: u64, last_written: DateTime<Utc>) -> bool {
    let file = claim.on_disk().filter(|_| claim_bytes > 0).and_then(|path| File::options().write(true).open(path).ok());
    match file.map(|file| file.try_lock().map(|()| file.unlock())) {
        Some(Ok(_)) => false,
        Some(Err(TryLockError::WouldBlock)) => true,
        Some(Err(TryLockError::Error(_))) | None => Utc::now() - last_written < SILENCE,
    }
}
