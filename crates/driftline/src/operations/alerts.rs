//! Tells a contract's `alerts` how an operation ended.

use driftline_alerts::{Alerts, Subject};
use driftline_core::Result;

use crate::load::Outcome;
use crate::request::Request;

/// `None` if the contract has none. `target` is `None` for a check.
pub(super) fn alerts_of(request: &Request, source: &str, target: Option<&str>) -> Result<Option<Alerts>> {
    let Some(contract) = request.contract.as_ref().filter(|contract| !contract.alerts.is_empty()) else {
        return Ok(None);
    };
    let subject = Subject { source, table: request.options.table.as_deref(), target };
    Alerts::new(contract, subject, request.options.state.as_deref(), request.runtime.settings.syntax).map(Some)
}

/// An alert that cannot be sent is a warning, and changes nothing else.
pub(super) async fn alerting(alerts: Option<Alerts>, mut outcome: Outcome) -> Outcome {
    if let Some(alerts) = alerts {
        let failures = Box::pin(alerts.send(&outcome.report)).await;
        outcome.warn(failures, alerts.syntax());
    }
    outcome
}
