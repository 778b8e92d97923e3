//! Requests that are sent again when the server is busy, or its answer is lost.

use std::time::{Duration, Instant};

use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result};
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, RequestBuilder, StatusCode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// No answer comes until a file has gone out, so its upload may take this many timeouts.
const UPLOAD_TIMEOUTS: u32 = 15;
const MOST_RETRIES: u32 = 6;
/// Each pause is twice the one before.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Http {
    pub client: Client,
    pub uploads: Client,
    /// The longest silence.
    timeout: Duration,
}

impl Http {
    pub(super) fn new(timeout: Duration) -> Result<Self> {
        let client = |timeout| {
            let builder = Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(timeout);
            builder.user_agent("Driftline").build().map_err(|error| Error::wrap(ErrorCode::ConnectionFailed, error))
        };
        Ok(Self { client: client(timeout)?, uploads: client(timeout * UPLOAD_TIMEOUTS)?, timeout })
    }

    /// The body of the answer. `request` is told how often it has been sent, and must be safe to repeat.
    pub(super) async fn send(&self, request: impl Fn(u32) -> RequestBuilder) -> Result<Bytes> {
        let deadline = Instant::now() + 2 * self.timeout;
        let mut retries = 0;
        loop {
            let mut pause = FIRST_PAUSE * 2_u32.pow(retries);
            let attempt = async {
                let answer = request(retries).send().await?;
                let asked = answer.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
                pause = pause.max(Duration::from_secs(asked.unwrap_or(0)).min(self.timeout));
                answer.error_for_status()?.bytes().await
            };
            match attempt.await {
                Ok(body) => return Ok(body),
                Err(error) if !is_transient(&error) || retries == MOST_RETRIES || Instant::now() >= deadline => {
                    return Err(explain(error));
                }
                Err(error) => {
                    tracing::debug!(status = ?error.status(), ?pause, "sending a request to Snowflake again");
                    tokio::time::sleep(pause).await;
                }
            }
            retries += 1;
        }
    }
}

fn is_transient(error: &reqwest::Error) -> bool {
    let is_busy = |status| [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
    error.status().map_or(!error.is_builder(), |status| status.is_server_error() || is_busy(status))
}

/// A URL may be signed, so none is quoted.
fn explain(error: reqwest::Error) -> Error {
    let is_transient = is_transient(&error);
    let hint = match error.status() {
        Some(_) if is_transient => "the service is busy or failing: run the command again later",
        None if error.is_timeout() => "check the network, or raise timeout=SECONDS in the URL",
        _ => "check the account's name and the network",
    };
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    let error = Error::new(
        ErrorCode::ConnectionFailed,
        format!("Snowflake did not answer: {}", causes.last().unwrap_or(&error)),
    )
    .with_hint(hint);
    if is_transient { error.transient() } else { error }
}
