//! One job, from its submission to where its results lie.
//!
//! Ballista's own client gives partitions in the order in which they ended, gives one twice if its task ran twice, and
//! lets a job run on when its caller has gone.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::client::BallistaClient;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, ExecuteQueryParams, GetJobStatusParams, KeyValuePair, PartitionLocation, execute_query_params,
    execute_query_result, job_status,
};
use ballista_core::version::insert_version_header;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SendableRecordBatchStream;
use driftline::{Error, ErrorCode};
use driftline_core::command;
use tonic::transport::{Channel, Endpoint};

use crate::errors::from_text;
use crate::tls::{self, Tls};
use crate::{Address, MOST_MESSAGE_BYTES};

const POLL: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(20);
/// So that a task which runs again has the same rows, and its receipt is its own.
const SETTINGS: [(&str, &str); 3] = [
    ("ballista.scheduler.max_partitions_per_task", "1"),
    ("ballista.optimizer.broadcast_join_threshold_bytes", "0"),
    ("ballista.optimizer.broadcast_join_threshold_rows", "0"),
];

pub(crate) struct Plan {
    pub encoded: Vec<u8>,
    /// The scheduler optimizes each stage again. With any other count it would put an exchange inside a stage, whose
    /// tasks would then miss some rows and double others.
    pub hash_partitions: usize,
}

async fn connect(
    scheduler: &Address,
    tls: Option<&Tls>,
    timeout: Duration,
) -> Result<SchedulerGrpcClient<Channel>, Box<dyn std::error::Error + Send + Sync>> {
    let endpoint = match tls {
        Some(tls) => tls.endpoint(&scheduler.host, scheduler.port, None)?,
        None => Endpoint::from_shared(format!("http://{}:{}", scheduler.host, scheduler.port))?,
    };
    let channel = endpoint.connect_timeout(timeout).timeout(timeout * 6).connect().await?;
    let most = MOST_MESSAGE_BYTES as usize;
    Ok(SchedulerGrpcClient::new(channel).max_encoding_message_size(most).max_decoding_message_size(most))
}

fn unanswered(scheduler: &Address, cause: impl Display) -> DataFusionError {
    let error =
        Error::new(ErrorCode::ClusterFailed, format!("the scheduler does not answer: {cause}")).in_file(scheduler);
    let hint = format!("check the address, and that {} runs there", command("cluster scheduler"));
    DataFusionError::External(Box::new(error.with_hint(format!("{hint}; one with TLS needs {}", tls::options()))))
}

/// Ballista would see no more of a refused certificate than a connection that ends.
async fn check_tls(tls: Option<&Tls>, host: &str, port: u16, peer: &str) -> Result<()> {
    let Some(tls) = tls else { return Ok(()) };
    let connected = tls.connect(host, port).await.map(drop);
    connected
        .map_err(|why| DataFusionError::External(Box::new(why.into_error(peer).in_file(format!("df://{host}:{port}")))))
}

/// Gives each partition's result once. One with no rows may have none.
pub(crate) async fn run(
    scheduler: &Address,
    tls: Option<&Tls>,
    plan: &Plan,
) -> Result<BTreeMap<u32, PartitionLocation>> {
    check_tls(tls, &scheduler.host, scheduler.port, "the scheduler").await?;
    let mut client = connect(scheduler, tls, TIMEOUT).await.map_err(|error| unanswered(scheduler, error))?;
    let mut request = tonic::Request::new(ExecuteQueryParams {
        query: Some(execute_query_params::Query::PhysicalPlan(plan.encoded.clone())),
        settings: (SETTINGS
            .into_iter()
            .chain([("datafusion.execution.target_partitions", &*plan.hash_partitions.to_string())]))
        .map(|(key, value)| KeyValuePair { key: key.into(), value: Some(value.into()) })
        .collect(),
        session_id: format!("driftline-{}", plan.hash_partitions),
        operation_id: uuid::Uuid::new_v4().to_string(),
    });
    insert_version_header(request.metadata_mut());
    let answer = client.execute_query(request).await.map_err(|status| unanswered(scheduler, status.message()))?;
    let mut job = match answer.into_inner().result {
        Some(execute_query_result::Result::Success(taken)) => {
            Running { scheduler, tls, id: taken.job_id, has_ended: false }
        }
        refusal => return Err(DataFusionError::Execution(format!("the scheduler refused the plan: {refusal:?}"))),
    };
    let submitted = Instant::now();
    loop {
        let answer = client.get_job_status(GetJobStatusParams { job_id: job.id.clone() }).await;
        let status = answer.map_err(|status| unanswered(scheduler, status.message()))?.into_inner().status;
        let outcome = match status.map(|status| status.status) {
            // The last run of a task is the one whose executor is still there.
            Some(Some(job_status::Status::Successful(done))) => Ok((done.partition_location.into_iter())
                .filter_map(|location| Some((location.partition_id.as_ref()?.partition_id, location)))
                .collect()),
            Some(Some(job_status::Status::Failed(failed))) => Err(from_text(failed.error)),
            // A job that has just been taken is not known at once.
            None if submitted.elapsed() > TIMEOUT => Err(unanswered(scheduler, "it has forgotten the job")),
            _ => {
                tokio::time::sleep(POLL).await;
                continue;
            }
        };
        job.has_ended = true;
        return outcome;
    }
}

pub(crate) async fn fetch(location: &PartitionLocation, tls: Option<&Tls>) -> Result<SendableRecordBatchStream> {
    let executor = location.executor_meta.clone();
    let partition = location.partition_id.clone();
    let executor = executor.unwrap_or_default();
    let partition = partition.unwrap_or_default();
    let port = executor.port as u16;
    let redirection = tls.map(|tls| Arc::new(BallistaConfigGrpcEndpoint::new(tls.redirection(None))));
    let fetching = async {
        let most = MOST_MESSAGE_BYTES as usize;
        let mut client = BallistaClient::try_new(&executor.host, port, most, false, redirection, 2, 200, 0, 0).await?;
        client.fetch_partition(&executor.id, &partition.into(), location.file_id, location.layout(), true).await
    };
    let fetched = fetching.await;
    if fetched.is_err() {
        check_tls(tls, &executor.host, port, "an executor").await?;
    }
    fetched.map_err(|error| {
        let error = Error::new(
            ErrorCode::ClusterFailed,
            format!("a result cannot be fetched from the executor on {}: {error}", executor.host),
        );
        DataFusionError::External(Box::new(error.with_hint("run the command again")))
    })
}

/// Cancels the job if it is dropped before that has ended.
struct Running<'a> {
    scheduler: &'a Address,
    tls: Option<&'a Tls>,
    id: String,
    has_ended: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.has_ended {
            return;
        }
        let cancel = async {
            let mut client = connect(self.scheduler, self.tls, Duration::from_millis(300)).await.ok()?;
            client.cancel_job(CancelJobParams { job_id: self.id.clone() }).await.ok()
        };
        // The caller's runtime may be shutting down.
        std::thread::scope(|scope| {
            scope.spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?.block_on(cancel));
        });
    }
}
