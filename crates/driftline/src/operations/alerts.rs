//! Tells a contract's `alerts` how an operation ended.

use std::sync::Arc;

use driftline_alerts::Alerts;
pub(super) use driftline_alerts::Subject;
use driftline_contract::Contract;
use driftline_core::{Error, Result, Status, Warning};
use driftline_store::Location;
use futures::{FutureExt, StreamExt, stream};

use crate::load::Outcome;
use crate::request::{Request, Runtime, SourceOptions, read_contract};

const CONTRACTS_AT_ONCE: usize = 16;

/// `None` if the contract has none. `target` is `None` for a check.
pub(super) fn alerts_of(request: &Request, source: &str, target: Option<&str>) -> Option<Alerts> {
    let subject = Subject { source, table: request.options.table.as_deref(), target };
    alerts_in(request.contract.as_ref()?, Some(subject), &request.runtime, &request.options)
}

fn alerts_in(
    contract: &Arc<Contract>,
    subject: Option<Subject>,
    runtime: &Runtime,
    options: &SourceOptions,
) -> Option<Alerts> {
    let alerts = || Alerts::new(contract, subject, options.state.as_deref(), runtime.settings.syntax);
    (!contract.alerts.is_empty()).then(alerts)
}

/// Fails for a variable that is not set, before any work is done.
pub(super) fn check_alerts(alerts: Option<&Alerts>) -> Result<()> {
    alerts.map_or(Ok(()), Alerts::check)
}

/// For a run that may have failed on its very contract, whose `alerts` can be sound all the same.
pub(super) async fn salvaged_alerts(
    runtime: &Runtime,
    options: &SourceOptions,
    source: &str,
    target: Option<&str>,
    outcome: &Outcome,
) -> Option<Alerts> {
    let path = options.contract.as_deref().filter(|_| outcome.report.status == Status::Failed)?;
    let contract = only_alerts(runtime, path).boxed().await?;
    alerts_in(&contract, Some(Subject { source, table: options.table.as_deref(), target }), runtime, options)
}

/// See [`Contract::only_alerts`].
pub(super) async fn only_alerts(runtime: &Runtime, path: &str) -> Option<Arc<Contract>> {
    let text = runtime.unless_cancelled(read_contract(runtime, path)).await.ok()?;
    Contract::only_alerts(&text, &Location::parse(path).ok()?.shown).map(Arc::new)
}

/// An alert that cannot be sent is a warning, and changes nothing else.
pub(super) async fn alerting(alerts: Option<Alerts>, mut outcome: Outcome) -> Outcome {
    if let Some(alerts) = alerts {
        let failures = Box::pin(alerts.send(&outcome.report, outcome.error.as_ref())).await;
        outcome.warn(failures, alerts.syntax());
    }
    outcome
}

/// Tells each of these contracts how work that they share has ended. `subject` is as for [`Alerts::new`].
pub(super) async fn alert_all(
    contracts: &[Arc<Contract>],
    subject: Option<Subject<'_>>,
    runtime: &Runtime,
    options: &SourceOptions,
    error: Option<&Error>,
) -> Vec<Warning> {
    let mut sending = Vec::new();
    for alerts in contracts.iter().filter_map(|contract| alerts_in(contract, subject, runtime, options)) {
        sending.push(async move { alerts.send_ending(error).await }.boxed());
    }
    let mut warnings: Vec<Warning> = stream::iter(sending).buffered(CONTRACTS_AT_ONCE).concat().await;
    warnings.dedup_by_key(|warning| warning.to_string());
    warnings
}
