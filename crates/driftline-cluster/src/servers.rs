//! Ballista's scheduler and executor, with Driftline's codec and stores.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionContext;
use driftline::{Error, ErrorCode, Opt, Result, Settings};
use driftline_store::private;

use crate::codec::Codec;
use crate::stores::Stores;
use crate::tls::{Tls, check_listening};
use crate::{Address, MOST_MESSAGE_BYTES, secured};

fn runtime() -> datafusion::error::Result<Arc<RuntimeEnv>> {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(Stores)).build_arc()
}

#[derive(Debug)]
pub struct Scheduler {
    pub listen: SocketAddr,
    /// The name by which executors reach it.
    pub host: String,
    /// An executor that is silent for so long is taken for lost.
    pub executor_timeout: Duration,
    pub tls: Option<Tls>,
}

impl Scheduler {
    /// Ends only if it fails.
    pub async fn serve(self) -> Result<()> {
        check_listening(self.listen, self.tls.as_ref())?;
        let least_timeout = if self.tls.is_some() { secured::LEAST_EXECUTOR_TIMEOUT } else { 3 };
        let timeout = self.executor_timeout.as_secs().max(least_timeout);
        let config = SchedulerConfig {
            bind_host: self.listen.ip().to_string(),
            bind_port: self.listen.port(),
            external_host: self.host,
            executor_timeout_seconds: timeout,
            expire_dead_executor_interval_seconds: 1,
            no_executors_grace_period_seconds: timeout * 2,
            grpc_server_max_decoding_message_size: MOST_MESSAGE_BYTES,
            grpc_server_max_encoding_message_size: MOST_MESSAGE_BYTES,
            grpc_client_max_message_size: MOST_MESSAGE_BYTES,
            override_physical_codec: Some(Arc::new(Codec::default())),
            // Decoding a scan of Parquet files asks for their store.
            override_session_builder: Some(Arc::new(|config| {
                Ok(SessionContext::new_with_config_rt(config, runtime()?).state())
            })),
            ..SchedulerConfig::default()
        };
        let serving = async {
            match &self.tls {
                Some(tls) => secured::serve_scheduler(config, self.listen, tls).await,
                None => {
                    start_server(BallistaCluster::new_from_config(&config).await?, self.listen, config.into()).await
                }
            }
        };
        serving.await.map_err(|error| {
            Error::new(ErrorCode::ClusterFailed, error)
                .in_file(self.listen)
                .with_hint(format!("{} gives another address", Opt::Listen))
        })
    }
}

#[derive(Debug)]
pub struct Executor {
    pub scheduler: Address,
    /// Where it hands out results. Without TLS, it takes its tasks on the next port.
    pub listen: SocketAddr,
    /// The name by which the others reach it.
    pub host: String,
    pub tls: Option<Tls>,
}

impl Executor {
    /// Ends on an interrupt, once its tasks have.
    pub async fn serve(self, settings: &Settings) -> Result<()> {
        check_listening(self.listen, self.tls.as_ref())?;
        let ip = self.listen.ip();
        // Ballista's own is gone before it is used, and is then made again with no one to remove it.
        let work_dir = private::temporary_folder().map_err(|error| {
            Error::new(ErrorCode::TemporaryFile, format!("cannot make a folder for results: {error}"))
                .with_hint("set TMPDIR to one with room")
        })?;
        let config = ExecutorProcessConfig {
            work_dir: Some(work_dir.path().to_string_lossy().into()),
            bind_host: if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() },
            external_host: Some(self.host),
            port: self.listen.port(),
            grpc_port: self.listen.port().wrapping_add(1),
            scheduler_host: self.scheduler.host.clone(),
            scheduler_port: self.scheduler.port,
            scheduler_connect_timeout_seconds: 60,
            vcores: settings.threads.unwrap_or(0),
            memory_pool_size: settings.memory_limit.map(|bytes| bytes as u64),
            executor_heartbeat_interval_seconds: 1,
            job_data_clean_up_interval_seconds: 600,
            grpc_max_decoding_message_size: MOST_MESSAGE_BYTES,
            grpc_max_encoding_message_size: MOST_MESSAGE_BYTES,
            override_function_registry: Some(Arc::new(BallistaFunctionRegistry::from(&SessionContext::new().state()))),
            override_runtime_producer: Some(Arc::new(|_| runtime())),
            override_physical_codec: Some(Arc::new(Codec::default())),
            ..ExecutorProcessConfig::default()
        };
        if let Some(tls) = &self.tls {
            return secured::serve_executor(config, self.listen, &self.scheduler, tls).await;
        }
        start_executor_process(Arc::new(config))
            .await
            .map_err(|error| Error::new(ErrorCode::ClusterFailed, error).in_file(self.listen))
    }
}
