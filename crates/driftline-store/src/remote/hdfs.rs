//! HDFS, through a client that needs no Java. That client neither times out nor tries again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use driftline_core::{Error, Result};
use hdfs_native_object_store::HdfsObjectStoreBuilder;

use super::fault::{innermost, misconfigured, quoted};
use super::patience::{self, Outage};
use super::{Fault, RemoteStore, Variables, network};
use crate::address::Service;
use crate::error::cause_of;

const DEFAULT_PORT: u16 = 8020;
const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn open(authority: &str, variables: &Variables) -> Result<RemoteStore> {
    let runtime = network()?;
    let build = |url: &str| HdfsObjectStoreBuilder::new().with_url(url).with_io_runtime(runtime.clone()).build();
    let mut url = if authority.is_empty() { default_file_system(variables)? } else { format!("hdfs://{authority}") };
    let mut store = build(&url);
    // A name with no port is a name service if the configuration knows it, and else a host.
    if store.is_err() && url::Url::parse(&url).is_ok_and(|url| url.port().is_none()) {
        url = format!("{url}:{DEFAULT_PORT}");
        store = build(&url);
    }
    let store = store.map_err(|error| misconfigured("HDFS", &error))?;
    RemoteStore::new(Service::Hdfs, &format!("{}/", url.to_ascii_lowercase()), Arc::new(store))
}

/// The client could find this itself, but would not tell it, and the ledger needs the cluster's name.
fn default_file_system(variables: &Variables) -> Result<String> {
    let find = || {
        let in_home = || Some(PathBuf::from(variables.get("HADOOP_HOME")?).join("etc/hadoop"));
        let folder = variables.get("HADOOP_CONF_DIR").map(PathBuf::from).or_else(in_home)?;
        let text = std::fs::read_to_string(folder.join("core-site.xml")).ok()?;
        let document = roxmltree::Document::parse(&text).ok()?;
        let name = document
            .descendants()
            .rfind(|node| node.has_tag_name("name") && node.text().map(str::trim) == Some("fs.defaultFS"))?;
        let value = name.parent()?.children().find(|node| node.has_tag_name("value"))?.text()?;
        Some(value.trim().trim_end_matches('/').to_owned()).filter(|url| url.starts_with("hdfs://"))
    };
    find().ok_or_else(|| {
        Error::wrong_call("the URL names no cluster, and no core-site.xml has one in fs.defaultFS")
            .with_hint("write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR")
    })
}

/// Names the temporary files of the client, and those of [`draft_name`].
pub(super) fn is_draft(name: &str) -> bool {
    let numbered = name.rsplit_once(".tmp.").is_some_and(|(_, number)| number.parse::<u128>().is_ok());
    name.starts_with('.') && numbered
}

pub(super) fn draft_name() -> String {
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
    pub(super) async fn patiently<T, Operation>(
        &self,
        limit: Duration,
        operation: impl Fn() -> Operation,
    ) -> object_store::Result<T>
    where
        Operation: Future<Output = object_store::Result<T>>,
    {
        let mut retries = 0..patience::RETRIES;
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
        let outcome = tokio::time::timeout(limit, operation).await.map_err(|_| patience::silent(&self.name))?;
        outcome.map_err(|error| self.diagnosed(error))
    }

    /// The name node's exceptions reach us only as text.
    pub(super) fn diagnosed(&self, error: object_store::Error) -> object_store::Error {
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
            Fault::new(format!("the name node is not serving: {said}"), "run the command again later").transient()
        } else if has(&["GSSAPI", "SASL", "authentication is not enabled"]) {
            Fault::new(format!("the cluster did not accept the login: {said}"), "run `kinit`, and set HADOOP_CONF_DIR")
        } else if has(&["AccessControlException"]) {
            Fault::new(format!("access denied ({said})"), "check the path's owner and mode, and HADOOP_USER_NAME")
        } else {
            Error::failed(said).into()
        };
        fault.into()
    }
}
