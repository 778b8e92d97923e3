//! Timeouts, retries and readable errors for HDFS, whose client has none of them.

use std::time::{Duration, Instant};

use driftline_core::{Error, ErrorCode};

use crate::error::{Fault, cause_of};
use crate::remote::fault::{innermost, quoted};
use crate::remote::retry::{self, Outage};

const PAUSE: Duration = Duration::from_secs(1);

/// Names the temporary files of the client, and those of [`temporary_name`].
pub(super) fn is_temporary(name: &str) -> bool {
    let numbered = name.rsplit_once(".tmp.").is_some_and(|(_, number)| number.parse::<u128>().is_ok());
    name.starts_with('.') && numbered
}

pub(super) fn temporary_name() -> String {
    format!(".driftline.tmp.{}", uuid::Uuid::new_v4().as_u128())
}

#[derive(Debug)]
pub(super) struct Cluster {
    name: String,
    outage: Outage,
}

impl Cluster {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), outage: Outage::default() }
    }

    /// Runs an operation that is safe to repeat, until the cluster answers or is given up on.
    pub(super) async fn with_retries<T, Operation>(
        &self,
        limit: Duration,
        operation: impl Fn() -> Operation,
    ) -> object_store::Result<T>
    where
        Operation: Future<Output = object_store::Result<T>>,
    {
        let mut retries = 0..retry::RETRIES;
        loop {
            self.outage.check()?;
            let started = Instant::now();
            let outcome = self.once(limit, operation()).await;
            match outcome.as_ref().err().and_then(|error| cause_of::<Fault>(error)) {
                Some(fault) if fault.error.is_transient() => self.outage.note(started, fault),
                _ => {
                    self.outage.end();
                    return outcome;
                }
            }
            if retries.next().is_none() {
                return outcome;
            }
            drop(outcome);
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub(super) async fn once<T>(
        &self,
        limit: Duration,
        operation: impl Future<Output = object_store::Result<T>>,
    ) -> object_store::Result<T> {
        let outcome = tokio::time::timeout(limit, operation).await.map_err(|_| retry::silent(&self.name))?;
        outcome.map_err(|error| self.diagnosed(error))
    }

    /// The name node's exceptions reach us only as text.
    fn diagnosed(&self, error: object_store::Error) -> object_store::Error {
        let object_store::Error::Generic { source, .. } = &error else { return error };
        let text = source.to_string();
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let said = quoted(text.split_once("Exception ").map_or(&text, |(_, message)| message));
        let fault = if cause_of::<std::io::Error>(&error).is_some() || has(&["data transfer error"]) {
            Fault::unreachable(&self.name, &innermost(&error))
        } else if has(&["FileNotFoundException"]) {
            return object_store::Error::NotFound { path: String::new(), source: said.into() };
        } else if has(&["ParentNotDirectoryException", "is not a directory"]) {
            let source = "part of the path is a file".into();
            return object_store::Error::NotFound { path: String::new(), source };
        } else if has(&["StandbyException", "SafeModeException", "RetriableException"]) {
            Fault::new(
                ErrorCode::StorageFailed,
                format!("the name node is not serving: {said}"),
                "run the command again later",
            )
            .transient()
        } else if has(&["GSSAPI", "SASL", "authentication is not enabled"]) {
            Fault::new(
                ErrorCode::AccessDenied,
                format!("the cluster did not accept the login: {said}"),
                "run `kinit`, and set HADOOP_CONF_DIR",
            )
        } else if has(&["AccessControlException"]) {
            Fault::new(
                ErrorCode::AccessDenied,
                format!("access denied ({said})"),
                "check the path's owner and mode, and HADOOP_USER_NAME",
            )
        } else {
            Error::new(ErrorCode::StorageFailed, said).into()
        };
        fault.into()
    }
}
