//! S3, Azure, Google Cloud Storage and HDFS, each set up once and made to keep the same promises.

mod answer;
mod aws;
mod azure;
mod credentials;
mod fault;
mod google;
#[cfg(feature = "hdfs")]
mod hdfs;
mod http;
mod per_process;
mod retry;
mod store;

use std::collections::HashMap;
use std::sync::Arc;

use driftline_core::{Error, Result};
use tokio::runtime::{Handle, Runtime};

use self::per_process::PerProcess;
pub(crate) use self::store::RemoteStore;
use crate::Variables;
use crate::address::{Bucket, Service};

static STORES: PerProcess<HashMap<Bucket, Arc<RemoteStore>>> = PerProcess::new();

/// Has the next use of each bucket read its settings and credentials anew, as a new process would.
pub fn forget_stores() {
    STORES.with(HashMap::clear);
}

/// Makes `s3://{bucket}` stand for `store` in this process, so that a test can say what goes wrong with it.
pub fn mount(bucket: &str, store: Arc<dyn object_store::ObjectStore>) -> Result<()> {
    let store = Arc::new(RemoteStore::new(Service::S3, &format!("s3://{bucket}"), store)?);
    let bucket = Bucket { service: Service::S3, authority: bucket.into(), signature: None };
    STORES.with(|stores| stores.insert(bucket, store));
    Ok(())
}

/// The one store for a bucket, so that all its tables share connections and credentials.
pub(crate) fn shared(bucket: &Bucket, variables: impl FnOnce() -> Variables) -> Result<Arc<RemoteStore>> {
    if let Some(store) = STORES.with(|stores| stores.get(bucket).cloned()) {
        return Ok(store);
    }
    // Two providers are linked, so rustls picks none. This fails only if one has been installed.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let name = &bucket.authority;
    let variables = &variables();
    let store = Arc::new(match bucket.service {
        Service::S3 => aws::open(name, variables)?,
        Service::Azure => azure::open(name, bucket.signature.as_deref(), variables)?,
        Service::Google => google::open(name, variables)?,
        #[cfg(feature = "hdfs")]
        Service::Hdfs => hdfs::open(name, variables)?,
        #[cfg(not(feature = "hdfs"))]
        Service::Hdfs => {
            return Err(Error::new(
                driftline_core::ErrorCode::MissingFeature,
                "this build of Driftline cannot reach HDFS",
            )
            .with_field("feature", "hdfs")
            .with_hint("build it with the Cargo feature `hdfs`"));
        }
    });
    tracing::debug!(%store, "set up a store");
    Ok(STORES.with(|stores| stores.entry(bucket.clone()).or_insert(store).clone()))
}

/// Connections have threads of their own: a store outlives any caller's runtime, and a transfer
/// should not wait for a thread that is busy parsing.
fn network() -> Result<Handle> {
    static RUNTIME: PerProcess<Option<std::io::Result<Runtime>>> = PerProcess::new();
    let start = || {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).thread_name("network").enable_all().build()
    };
    RUNTIME.with(|own| own.get_or_insert_with(start).as_ref().map(|it| it.handle().clone()).map_err(Error::internal))
}
