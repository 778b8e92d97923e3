//! HDFS, through a client that needs no Java.

use std::path::PathBuf;
use std::sync::Arc;

use driftline_core::Result;
use hdfs_native_object_store::HdfsObjectStoreBuilder;

use super::fault::misconfigured;
use super::{RemoteStore, network};
use crate::Variables;
use crate::address::Service;
use crate::error::invalid_address;

const DEFAULT_PORT: u16 = 8020;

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
        invalid_address("the URL names no cluster, and no core-site.xml has one in fs.defaultFS")
            .with_hint("write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR")
    })
}
