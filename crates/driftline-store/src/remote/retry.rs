//! Timeouts and retries: how long a store is waited for.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use driftline_core::Error;
use object_store::{BackoffConfig, RetryConfig};

use crate::error::Fault;

/// A connection that is silent for this long is dead.
pub(super) const SILENCE: Duration = Duration::from_secs(15);
/// For a request that makes the store join or copy a large file.
pub(super) const LONG_WORK: Duration = Duration::from_secs(600);
pub(super) const RETRIES: usize = 10;
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// An upload shows no progress until it ends, so it is given the time that it takes at this rate.
const SLOWEST_BYTES_A_SECOND: u64 = 16 << 10;
/// A server that has given no answer for this long is given up on.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);
/// For this long afterwards, nothing more is sent to it.
const COOL_DOWN: Duration = Duration::from_secs(5);

pub(super) fn for_sending(bytes: usize) -> Duration {
    SILENCE + Duration::from_secs(bytes as u64 / SLOWEST_BYTES_A_SECOND)
}

/// Ten retries pause for some ten seconds in all. Time is left to [`Outage`], since a limit here
/// would deny a second try to a slow upload.
pub(super) fn retries(max_retries: usize) -> RetryConfig {
    RetryConfig {
        backoff: BackoffConfig { init_backoff: FIRST_PAUSE, max_backoff: LONGEST_PAUSE, base: 3.0 },
        max_retries,
        retry_timeout: Duration::MAX,
    }
}

pub(super) fn silent(server: &str) -> Fault {
    Fault::unreachable(server, "it does not answer")
}

/// One time limit for all requests to a server. With one each, a load's probes, its writers and its
/// cleaning up would wait out the same outage one after another.
#[derive(Debug, Default)]
pub(super) struct Outage(Mutex<Option<Failures>>);

#[derive(Debug)]
struct Failures {
    first: Instant,
    last: Instant,
    error: Error,
}

impl Outage {
    /// Fails while the server is given up on.
    pub(super) fn check(&self) -> Result<(), Fault> {
        match &*self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(run) if run.last - run.first >= GIVE_UP_AFTER && run.last.elapsed() < COOL_DOWN => {
                Err(run.error.clone().into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn end(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Notes that a request, begun at `started`, got no answer.
    pub(super) fn note(&self, started: Instant, fault: &Fault) {
        let mut run = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        // A long transfer was presumably alive until lately.
        let began = now.checked_sub(SILENCE).map_or(started, |lately| lately.max(started));
        let ongoing = run.as_ref().filter(|run| began.saturating_duration_since(run.last) < COOL_DOWN);
        *run = Some(Failures { first: ongoing.map_or(began, |run| run.first), last: now, error: fault.error.clone() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_given_up_on_only_after_a_run_of_failures() {
        let outage = Outage::default();
        let fault = silent("nas:9000");
        let ago = |seconds| Instant::now() - Duration::from_secs(seconds);
        outage.note(ago(25), &fault);
        assert!(outage.check().is_ok(), "one long transfer has failed");
        for (last, is_given_up) in [(ago(16), true), (ago(25), false)] {
            *outage.0.lock().unwrap() = Some(Failures { first: ago(30), last, error: fault.error.clone() });
            outage.note(ago(15), &fault);
            assert_eq!(outage.check().is_err(), is_given_up);
        }
    }
}
