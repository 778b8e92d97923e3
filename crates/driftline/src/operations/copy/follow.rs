//! Following a log round after round, and ceasing to.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use driftline_core::{ErrorKind, Result};
use futures::FutureExt;

use super::log::reader_of;
use super::root::Root;
use super::{Call, Copied, source_address};
use crate::operations::Engine;
use crate::request::{CopyOptions, LoadOptions, SourceOptions};

const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// For a table that can only be read whole, or that was refused.
const REST: Duration = Duration::from_secs(60);

/// What one round tells the next.
#[derive(Default)]
pub(super) struct Rounds {
    /// The last round left all targets as the mark says.
    pub trusts_targets: bool,
    /// This round has made a slot.
    pub is_slot_new: bool,
    /// By name, when a table is to be tried again.
    resting: HashMap<String, Instant>,
}

impl Rounds {
    pub(super) fn is_resting(&self, table: &str) -> bool {
        self.resting.get(table).is_some_and(|until| Instant::now() < *until)
    }

    pub(super) fn rest(&mut self, table: &str) {
        self.resting.insert(table.into(), Instant::now() + REST);
    }
}

impl Engine {
    /// As [`Self::copy`] with `changes`, again and again until it is cancelled, which is no error. `each` is given each
    /// round. It goes on after a refusal and after a lost connection, and ends at a wrong call or if it cannot begin.
    pub async fn follow(
        &self,
        database: &str,
        target: &str,
        options: &SourceOptions,
        load: &LoadOptions,
        copy: &CopyOptions,
        mut each: impl FnMut(Copied) + Send,
    ) -> Result<()> {
        let runtime = self.begin();
        let copy = CopyOptions { changes: true, ..copy.clone() };
        let mut load = load.clone();
        let mut rounds = Rounds::default();
        let mut has_begun = false;
        loop {
            let copied = Call { database, target, options, load: &load, copy: &copy }.run(&runtime, &mut rounds).await;
            let failure = copied.error.clone().filter(|_| copied.log.is_none());
            match &failure {
                Some(error) if error.kind() == ErrorKind::Cancelled => return Ok(()),
                Some(error) if !has_begun || error.kind() == ErrorKind::WrongCall => return Err(error.clone()),
                _ => has_begun = true,
            }
            rounds.trusts_targets = failure.is_none();
            load.full_refresh &= failure.is_some();
            each(copied);
            let pause = tokio::time::sleep(if failure.is_some() { PAUSE_AFTER_FAILURE } else { PAUSE });
            if load.dry_run || runtime.unless_cancelled(pause.map(Ok)).await.is_err() {
                return Ok(());
            }
        }
    }

    /// Removes what copies with `changes` to this target have made on the server, and gives its name if there was any.
    /// The tables stay, and the next such copy fills them afresh.
    pub async fn stop_changes(&self, database: &str, target: &str, copy: &CopyOptions) -> Result<Option<String>> {
        let runtime = self.begin();
        let stop = drop_slot(database, target, copy);
        runtime.unless_cancelled(stop.boxed()).await.map_err(|error| error.spelled(runtime.settings.syntax))
    }
}

pub(super) async fn drop_slot(database: &str, target: &str, copy: &CopyOptions) -> Result<Option<String>> {
    let address = source_address(database)?;
    let root = Root::open(target, copy.target_schema.as_deref()).await?;
    driftline_db::stop_following(&address, &reader_of(&root)).await
}
