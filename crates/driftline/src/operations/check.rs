//! The verdicts of a load, with no target.

use driftline_contract::Purpose;
use driftline_core::{Opt, Result, Status};
use futures::FutureExt;

use super::Engine;
use super::alerts::{alerting, alerts_of, check_alerts, salvaged_alerts};
use crate::input;
use crate::inspect::{Expected, Inspection, Inspector, Pass};
use crate::load::{Outcome, Reporter};
use crate::plan::{Receipt, Threshold, checked_request, compile_all, validate};
use crate::request::{Request, SourceOptions};

impl Engine {
    /// Judges a source's headers against its contract. With `rows`, it reads every value too, and
    /// so also finds widening and rejects.
    pub async fn check(&self, source: &str, options: &SourceOptions, rows: bool) -> Outcome {
        let runtime = self.begin();
        let mut reporter = Reporter::new(runtime.settings.syntax);
        let mut alerts = None;
        let checking = async {
            let request = checked_request(&runtime, options).await?;
            reporter.name_contract(request.contract.as_deref());
            alerts = alerts_of(&request, source, None);
            check_alerts(alerts.as_ref())?;
            let mut inspection = Inspection::new(&request, None);
            let result = runtime.unless_cancelled(check(&request, source, rows, &mut inspection, &mut reporter)).await;
            reporter.take_findings(&inspection);
            result.and(inspection.findings.refusal().map_or(Ok(()), Err))
        };
        let result = checking.boxed().await;
        let outcome = reporter.into_outcome(result);
        if alerts.is_none() {
            alerts = salvaged_alerts(&runtime, options, source, None, &outcome).await;
        }
        alerting(alerts, outcome).await
    }
}

async fn check(
    request: &Request,
    source: &str,
    reads_rows: bool,
    inspection: &mut Inspection,
    reporter: &mut Reporter,
) -> Result<()> {
    let mut warnings = Vec::new();
    let parts = input::list(request, source, &mut warnings).await?;
    reporter.warn(warnings);
    let inspector = Inspector::new(request, Purpose::Load, Expected::default());
    inspector.open(parts, inspection).await?;
    inspector.profile(if reads_rows { Pass::Values } else { Pass::Headers }, inspection).await?;
    if reads_rows {
        let hint = format!("mend the file, or raise {}", Opt::MaxRejectPercent);
        let threshold = Threshold { percent: request.max_reject_percent(Purpose::Load), hint };
        let mut receipt = Receipt::default();
        let validated = validate(&inspector, inspection, &threshold, &mut receipt).await;
        reporter.count_rejects_alone(receipt.rejected());
        validated?;
        reporter.report.rows.read = inspection.rows();
        reporter.report.rows.loaded = inspection.rows() - receipt.rejected();
        reporter.report.bytes = inspection.bytes();
    } else {
        compile_all(inspector.judge(inspection)?)?;
    }
    reporter.report.status = Status::Passed;
    reporter.report.files.loaded = inspection.parts.len() as u64;
    Ok(())
}
