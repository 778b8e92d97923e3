//! Tries again after a transient failure.

use std::time::Duration;

use driftline_core::Result;

/// The waits before each further try.
pub(crate) const PAUSES: [Duration; 3] = [Duration::from_millis(300), Duration::from_secs(2), Duration::from_secs(6)];

pub(crate) async fn retried<T, Try: Future<Output = Result<T>>>(attempt: impl Fn() -> Try) -> Result<T> {
    for pause in PAUSES {
        match attempt().await {
            Err(error) if error.is_transient() => {
                tracing::info!(code = %error.code(), ?pause, "trying again");
                tokio::time::sleep(pause).await;
            }
            ended => return ended,
        }
    }
    attempt().await
}
