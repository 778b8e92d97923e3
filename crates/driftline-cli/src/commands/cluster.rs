//! `cluster scheduler`, `cluster executor` and `--cluster`. Every build knows their arguments.

use std::net::SocketAddr;
use std::time::Duration;

use clap::Subcommand;
use driftline::{Engine, Error, ErrorCode, Result, Settings};
#[cfg(feature = "cluster")]
use driftline_cluster::{Address, Ballista, Executor, Scheduler};

#[cfg(not(feature = "cluster"))]
type Address = String;

#[derive(Debug, Subcommand)]
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) enum Cluster {
    /// Share out the work of commands that are given --cluster
    #[command(after_help = "Example:\n  driftline cluster scheduler --listen 10.0.0.1:50050")]
    Scheduler {
        /// Where to listen. Anyone who can connect can read and write what the executors can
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
    #[command(after_help = "Example:\n  driftline cluster executor df://10.0.0.1:50050 --listen 10.0.0.2:50051")]
    Executor {
        /// The scheduler
        #[arg(default_value = "df://127.0.0.1:50050")]
        scheduler: Address,
        /// Where to listen. It takes the next port too
        #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:50051")]
        listen: SocketAddr,
        /// The name by which the others reach it [default: the address it listens on]
        #[arg(long)]
        host: Option<String>,
    },
}

#[cfg(feature = "cluster")]
impl Cluster {
    pub(super) async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Scheduler { listen, host, executor_timeout } => {
                let serving = Scheduler { listen, host: host_of(listen, host)?, executor_timeout }.serve();
                tokio::select! {
                    ended = serving => ended,
                    _ = tokio::signal::ctrl_c() => Ok(()),
                }
            }
            Self::Executor { scheduler, listen, host } => {
                Executor { scheduler, listen, host: host_of(listen, host)? }.serve(settings).await
            }
        }
    }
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
pub(crate) fn on_cluster(engine: Engine, scheduler: &str) -> Result<Engine> {
    Ok(engine.on_cluster(Ballista::new(scheduler.parse()?)))
}

#[cfg(not(feature = "cluster"))]
impl Cluster {
    pub(super) async fn run(self, _: &Settings) -> Result<()> {
        Err(not_built("cluster"))
    }
}

#[cfg(not(feature = "cluster"))]
pub(crate) fn on_cluster(_: Engine, _: &str) -> Result<Engine> {
    Err(not_built("--cluster"))
}

#[cfg(not(feature = "cluster"))]
fn not_built(name: &str) -> Error {
    Error::new(ErrorCode::MissingFeature, format!("this build has no {name}"))
        .with_hint("build it with --features cluster")
}
