//! Keeps temporary credentials, and renews them before they expire.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

use super::credential;
use super::source::Issuer;
use crate::error::Fault;

const RENEWED_EARLY: TimeDelta = TimeDelta::minutes(10);

struct Cached {
    credential: Arc<AwsCredential>,
    renewal: DateTime<Utc>,
    expiry: DateTime<Utc>,
}

pub(super) struct Cache {
    issuer: Issuer,
    cached: Mutex<Option<Cached>>,
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").finish_non_exhaustive()
    }
}

impl Cache {
    pub(super) fn new(issuer: Issuer) -> Self {
        Self { issuer, cached: Mutex::default() }
    }

    async fn fetch(&self) -> Result<Cached, Fault> {
        let issued = self.issuer.issue().await?;
        let credential = credential(issued.access_key_id(), issued.secret_access_key(), issued.session_token())?;
        let expiry = issued.expiry().map(DateTime::<Utc>::from);
        tracing::debug!(?expiry, "got AWS credentials");
        let expiry = expiry.unwrap_or(DateTime::<Utc>::MAX_UTC);
        Ok(Cached { credential: Arc::new(credential), renewal: renewal(expiry), expiry })
    }
}

/// Short-lived credentials serve for half their time, so that not every request asks for new ones.
fn renewal(expiry: DateTime<Utc>) -> DateTime<Utc> {
    expiry - RENEWED_EARLY.min((expiry - Utc::now()) / 2)
}

#[async_trait]
impl CredentialProvider for Cache {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut cached = self.cached.lock().await;
        if let Some(cached) = cached.as_ref().filter(|cached| Utc::now() < cached.renewal) {
            return Ok(cached.credential.clone());
        }
        match (self.fetch().await, cached.as_mut()) {
            (Ok(fetched), _) => Ok(cached.insert(fetched).credential.clone()),
            (Err(_), Some(old)) if Utc::now() < old.expiry => {
                old.renewal = renewal(old.expiry);
                Ok(old.credential.clone())
            }
            (Err(fault), _) => Err(fault.into()),
        }
    }
}
