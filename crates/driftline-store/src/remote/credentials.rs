//! What is common to the clouds' credentials: a failure to get them is explained, and not repeated.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use driftline_core::ErrorCode;
use object_store::{CredentialProvider, RetryConfig};
use tokio::sync::Mutex;

use super::retry;
use crate::error::Fault;

const FAILURE_KEPT: Duration = Duration::from_secs(10);

pub(super) type Provider<T> = Arc<dyn CredentialProvider<Credential = T>>;

/// Off the cloud, the metadata address is a dead end, and the user should soon be told.
pub(super) fn retries(uses_metadata: bool) -> RetryConfig {
    retry::retries(if uses_metadata { 2 } else { retry::RETRIES })
}

/// `uses_metadata` says that nothing was configured, so that `inner` asks the metadata address.
pub(super) fn explained<T>(inner: Provider<T>, cloud: Cloud, uses_metadata: bool) -> Provider<T>
where
    T: Debug + Send + Sync + 'static,
{
    Arc::new(Explained { inner, cloud, uses_metadata, failure: Mutex::default() })
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cloud {
    pub(super) name: &'static str,
    /// How credentials are given.
    pub(super) remedy: &'static str,
}

impl Cloud {
    pub(super) fn no_credentials(self, why: &str) -> Fault {
        Fault::new(
            ErrorCode::AccessDenied,
            format!("no {} credentials were found: none are set, and {why}", self.name),
            self.remedy,
        )
    }
}

#[derive(Debug)]
struct Explained<T> {
    inner: Provider<T>,
    cloud: Cloud,
    uses_metadata: bool,
    /// Held during a lookup, so that requests which start together share one.
    failure: Mutex<Option<(Instant, Fault)>>,
}

#[async_trait]
impl<T: Debug + Send + Sync> CredentialProvider for Explained<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let mut failure = self.failure.lock().await;
        if let Some((_, fault)) = failure.as_ref().filter(|(at, _)| at.elapsed() < FAILURE_KEPT) {
            return Err(fault.clone().into());
        }
        let cause = match self.inner.get_credential().await {
            Ok(credential) => return Ok(credential),
            Err(error) => Fault::within(&error),
        };
        let fault = if self.uses_metadata {
            self.cloud.no_credentials("the machine's metadata service gave none")
        } else {
            let remedy = cause.error.hint().unwrap_or(self.cloud.remedy);
            let code = match cause.error.code() {
                ErrorCode::ConnectionFailed => ErrorCode::ConnectionFailed,
                _ if cause.error.is_transient() => ErrorCode::StorageFailed,
                _ => ErrorCode::AccessDenied,
            };
            let fault =
                Fault::new(code, format!("the {} credentials could not be had: {cause}", self.cloud.name), remedy);
            if cause.error.is_transient() { fault.transient() } else { fault }
        };
        *failure = Some((Instant::now(), fault.clone()));
        Err(fault.into())
    }
}
