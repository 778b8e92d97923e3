//! Runs Driftline's plans on Apache DataFusion Ballista. `docs/guides/cluster.md` says how to use it.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod client;
mod codec;
mod errors;
mod job;
mod leaf;
mod node;
mod profile;
mod scan;
mod secured;
mod servers;
mod settings;
mod source;
mod stores;
mod tls;

use driftline::{Error, ErrorCode, Result};
use url::Url;

pub use self::client::Ballista;
pub use self::servers::{Executor, Scheduler};
pub use self::tls::{Tls, check_listening};

pub const SCHEDULER_PORT: u16 = 50050;
/// A plan names every file of a load.
const MOST_MESSAGE_BYTES: u32 = 1 << 30;

/// Where a scheduler listens.
#[derive(Clone, Debug)]
pub struct Address {
    host: String,
    port: u16,
}

impl std::str::FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(&if text.contains("://") { text.into() } else { format!("df://{text}") }).ok();
        let url = url.filter(|url| ["df", "http"].contains(&url.scheme()) && url.username().is_empty());
        let address = url.and_then(|url| {
            Some(Self { host: url.host_str()?.into(), port: url.port_or_known_default().unwrap_or(SCHEDULER_PORT) })
        });
        address.ok_or_else(|| Error::new(ErrorCode::InvalidAddress, "a scheduler's address is df://HOST:PORT"))
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "df://{}:{}", self.host, self.port)
    }
}
