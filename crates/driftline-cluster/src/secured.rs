//! A scheduler and an executor under mutual TLS.
//!
//! Ballista opens the port on which an executor takes tasks itself, and in the clear. So here an executor has no such
//! port, and asks the scheduler for its tasks.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_core::utils::{GrpcServerConfig, create_grpc_server, default_config_producer};
use ballista_executor::ArrowFlightServerProvider;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::shutdown::Shutdown;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use driftline::{Error, ErrorCode, Opt, Result};
use driftline_core::command;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::tls::{Tls, Unreached};
use crate::{Address, MOST_MESSAGE_BYTES};

const MOST_BYTES: usize = MOST_MESSAGE_BYTES as usize;
/// A busy executor asks only every five seconds, and that is all that is heard of it.
pub(crate) const LEAST_EXECUTOR_TIMEOUT: u64 = 10;
const WAIT_FOR_SCHEDULER: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);

pub(crate) async fn serve_scheduler(
    mut config: SchedulerConfig,
    listen: SocketAddr,
    tls: &Tls,
) -> Result<(), BallistaError> {
    config.scheduling_policy = TaskSchedulingPolicy::PullStaged;
    config.override_create_grpc_client_endpoint = Some(Arc::new(|_| Err("an executor takes no calls".into())));
    config.validate()?;
    let listener = TcpListener::bind(listen).await?;
    let cluster = BallistaCluster::new_from_config(&config).await?;
    let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config)).await?;
    let service =
        SchedulerGrpcServer::new(scheduler).max_encoding_message_size(MOST_BYTES).max_decoding_message_size(MOST_BYTES);
    let server = tonic::transport::Server::builder().add_service(service);
    server.serve_with_incoming(tls.incoming(listener)).await.map_err(BallistaError::TonicError)
}

pub(crate) async fn serve_executor(
    mut config: ExecutorProcessConfig,
    listen: SocketAddr,
    scheduler: &Address,
    tls: &Tls,
) -> Result<()> {
    let listener = TcpListener::bind(listen).await.and_then(TcpListener::into_std).map_err(|error| {
        let hint = format!("{} gives another address", Opt::Listen);
        Error::new(ErrorCode::ClusterFailed, error).in_file(listen).with_hint(hint)
    })?;
    wait_for(scheduler, tls).await?;
    let lost = Arc::new(Notify::new());
    let to_executors = tls.redirection(None);
    config.task_scheduling_policy = TaskSchedulingPolicy::PullStaged;
    // With a timeout, Ballista would try for ever.
    config.scheduler_connect_timeout_seconds = 0;
    config.override_create_grpc_client_endpoint = Some(tls.redirection(Some(Arc::clone(&lost))));
    config.override_config_producer = Some(Arc::new(move || {
        default_config_producer().with_ballista_override_create_grpc_client_endpoint(Arc::clone(&to_executors))
    }));
    config.override_arrow_flight_service = Some(results_server(listener, tls.clone()));
    tokio::select! {
        biased;
        ended = start_executor_process(Arc::new(config)) => {
            ended.map_err(|error| Error::new(ErrorCode::ClusterFailed, error).in_file(listen))
        }
        // Tasks or their results may have been lost on the way, and only an executor's end makes the scheduler redo them.
        () = lost.notified() => {
            Err(Error::new(ErrorCode::ClusterFailed, "the connection to the scheduler was lost")
                .in_file(scheduler)
                .with_hint(format!("start {} again", command("cluster executor"))))
        }
    }
}

/// The scheduler may start later. A certificate that is refused will stay so.
async fn wait_for(scheduler: &Address, tls: &Tls) -> Result<()> {
    let started = Instant::now();
    loop {
        match tls.connect(&scheduler.host, scheduler.port).await {
            Ok(_) => return Ok(()),
            Err(Unreached::Absent(error)) if started.elapsed() < WAIT_FOR_SCHEDULER => {
                tracing::warn!(%scheduler, %error, "waiting for the scheduler");
            }
            Err(why) => return Err(why.into_error("the scheduler").in_file(scheduler)),
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn results_server(listener: std::net::TcpListener, tls: Tls) -> Arc<ArrowFlightServerProvider> {
    Arc::new(move |work_dir: String, _: SocketAddr, mut shutdown: Shutdown, config: GrpcServerConfig| {
        let incoming = listener.try_clone().and_then(TcpListener::from_std).map(|listener| tls.incoming(listener));
        let service = FlightServiceServer::new(BallistaFlightService::new(work_dir))
            .max_encoding_message_size(MOST_BYTES)
            .max_decoding_message_size(MOST_BYTES);
        tokio::spawn(async move {
            let server = create_grpc_server(&config).add_service(service);
            server.serve_with_incoming_shutdown(incoming?, shutdown.recv()).await.map_err(BallistaError::TonicError)
        })
    })
}
