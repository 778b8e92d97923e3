//! `cluster scheduler`, `cluster executor` and `--cluster`. Every build knows their arguments.

use std::net::SocketAddr;
use std::time::Duration;

use clap::Subcommand;
use driftline::{Engine, Error, ErrorCode, Result, Settings};
#[cfg(feature = "cluster")]
use driftline_cluster::{Address, Ballista, Executor, Scheduler, Tls, check_listening};

use crate::flags::TlsFlags;

#[cfg(not(feature = "cluster"))]
type Address = String;

#[derive(Debug, Subcommand)]
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) enum Cluster {
    /// Share out the work of commands that are given --cluster
    #[command(after_help = "Example:
  driftline cluster scheduler --listen 10.0.0.1:50050 --cluster-cert a.crt --cluster-key a.key --cluster-ca ca.crt")]
    Scheduler {
        /// Where to listen. Beyond loopback, it needs --cluster-cert, --cluster-key and --cluster-ca
        #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50050")]
        listen: SocketAddr,
        /// The name by which the others reach it [default: the address it listens on]
        #[arg(long)]
        host: Option<String>,
        /// How long an executor may be silent before its tasks go to others
        #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
        executor_timeout: Duration,
    },
    /// Read splits and write files for a scheduler, a task for each of --threads
    #[command(after_help = "Example:\n  driftline cluster executor df://127.0.0.1:50050 --listen 127.0.0.1:50061")]
    Executor {
        /// The scheduler
        #[arg(default_value = "df://127.0.0.1:50050")]
        scheduler: Address,
        /// Where to listen. Without TLS, it must be loopback, and the next port is taken too
        #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50051")]
        listen: SocketAddr,
        /// The name by which the others reach it [default: the address it listens on]
        #[arg(long)]
        host: Option<String>,
    },
}

#[cfg(feature = "cluster")]
impl Cluster {
    pub(super) async fn run(self, settings: &Settings, flags: &TlsFlags) -> Result<()> {
        let tls = read_tls(flags)?;
        let (Self::Scheduler { listen, .. } | Self::Executor { listen, .. }) = &self;
        check_listening(*listen, tls.as_ref())?;
        match self {
            Self::Scheduler { listen, host, executor_timeout } => {
                let serving = Scheduler { listen, host: host_of(listen, host)?, executor_timeout, tls }.serve();
                tokio::select! {
                    ended = serving => ended,
                    _ = tokio::signal::ctrl_c() => Ok(()),
                }
            }
            Self::Executor { scheduler, listen, host } => {
                Executor { scheduler, listen, host: host_of(listen, host)?, tls }.serve(settings).await
            }
        }
    }
}

#[cfg(feature = "cluster")]
fn read_tls(flags: &TlsFlags) -> Result<Option<Tls>> {
    Tls::read(flags.cluster_cert.as_deref(), flags.cluster_key.as_deref(), flags.cluster_ca.as_deref())
}

#[cfg(feature = "cluster")]
fn host_of(listen: SocketAddr, given: Option<String>) -> Result<String> {
    let own = listen.to_string().rsplit_once(':').map(|(host, _)| host.to_owned());
    given.or(own.filter(|_| !listen.ip().is_unspecified())).ok_or_else(|| {
        Error::new(ErrorCode::MissingOption, format!("the others cannot reach it at {listen}"))
            .with_hint("give its name with --host")
    })
}

#[cfg(feature = "cluster")]
pub(crate) fn on_cluster(engine: Engine, scheduler: &str, flags: &TlsFlags) -> Result<Engine> {
    Ok(engine.on_cluster(Ballista::new(scheduler.parse()?, read_tls(flags)?)))
}

#[cfg(not(feature = "cluster"))]
impl Cluster {
    pub(super) async fn run(self, _: &Settings, _: &TlsFlags) -> Result<()> {
        Err(not_built("cluster"))
    }
}

#[cfg(not(feature = "cluster"))]
pub(crate) fn on_cluster(_: Engine, _: &str, _: &TlsFlags) -> Result<Engine> {
    Err(not_built(&driftline::syntax::option_named("cluster", None)))
}

#[cfg(not(feature = "cluster"))]
fn not_built(name: &str) -> Error {
    Error::new(ErrorCode::MissingFeature, format!("this build has no {name}"))
        .with_hint("build it with --features cluster")
}
