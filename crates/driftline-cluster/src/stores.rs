//! DataFusion knows a store by the host of a URL, so that host spells out the store's own address.

use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::object_store::ObjectStore;
use driftline_store::Location;
use url::Url;

use crate::errors::to_text;

/// Opens any store that a plan names, with this process's own credentials.
#[derive(Debug)]
pub(crate) struct Stores;

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let root = url.host_str().and_then(|host| String::from_utf8(hex::decode(host).ok()?).ok());
        let root = root.ok_or_else(|| DataFusionError::Execution(format!("{url} is no store of Driftline's")))?;
        Ok(Location::parse(&root).map_err(to_text)?.store)
    }
}
