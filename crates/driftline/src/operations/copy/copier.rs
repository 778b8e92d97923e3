//! Loads the tables of a copy, several at once.

use std::sync::Arc;

use driftline_alerts::Alerts;
use driftline_core::Error;
use driftline_core::target::Mode;
use driftline_warehouse::{LinkedLoads, Named};
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use tracing::Instrument;

use super::choice::Chosen;
use super::report::CopiedTable;
use super::root::Root;
use crate::input::database::retried;
use crate::load::{Load, Outcome, Reporter};
use crate::operations::alerts::{alerting, alerts_of, check_alerts};
use crate::operations::load_table::{CopyRun, load_table};
use crate::plan::check_contract;
use crate::request::{LoadOptions, Request, Restated, Runtime};
use crate::target::Destination;

/// What the loads of all tables have in common.
pub(super) struct Copier {
    pub request: Request,
    pub load: LoadOptions,
    pub shared: CopyRun,
    pub follows_log: bool,
}

/// A table whose load has ended.
struct Ended {
    name: String,
    target: String,
    /// As [`Root::linked_name`].
    linked: Option<Named>,
    outcome: Outcome,
    /// Those of a linked table wait for its commit.
    alerts: Option<Alerts>,
}

impl Copier {
    pub(super) async fn copy_all(self: &Arc<Self>, chosen: &[Chosen], root: &Root) -> Vec<CopiedTable> {
        let runtime = &self.request.runtime;
        runtime.monitor.begin_copy(chosen.len());
        let spawn = |table| Arc::clone(self).spawn(table, root);
        let mut ended: Vec<Ended> =
            stream::iter(chosen.to_vec()).map(spawn).buffer_unordered(runtime.threads()).collect().await;
        for loads in root.targets().map(|targets| targets.take_waiting()).unwrap_or_default() {
            commit_linked(runtime, &loads, &mut ended).await;
        }
        let mut tables = Vec::new();
        for Ended { name, target, outcome, alerts, .. } in ended {
            let Outcome { report, error } = alerting(alerts, outcome).await;
            tables.push(CopiedTable { table: name, target, report, error });
        }
        tables
    }

    fn spawn(self: Arc<Self>, table: Chosen, root: &Root) -> BoxFuture<'static, Ended> {
        let name = table.found.name.clone();
        let linked = root.linked_name(&table);
        let destination = root.destination_of(&table);
        let target = shown(&*destination);
        let task = tokio::spawn(self.copy_table(table, destination).instrument(tracing::info_span!("table", name)));
        Box::pin(async move {
            let (mut outcome, mut alerts) = task.await.unwrap_or_else(|lost| (Error::internal(lost).into(), None));
            if linked.is_none() {
                outcome = alerting(alerts.take(), outcome).await;
            }
            Ended { name, target, linked, outcome, alerts }
        })
    }

    async fn copy_table(
        self: Arc<Self>,
        table: Chosen,
        destination: Arc<dyn Destination>,
    ) -> (Outcome, Option<Alerts>) {
        let Chosen { found, folder, contract } = table;
        let whole = &self.request.runtime;
        let own_monitor = whole.monitor.begin_table(&found.name);
        let mut request = Request { contract, ..self.request.clone() };
        request.runtime.monitor = Arc::clone(&own_monitor);
        let mut reporter = Reporter::new(whole.settings.syntax);
        let alerts = alerts_of(&request, &found.name, Some(&whole.settings.syntax.spell(&destination.shown())));
        let copying = async {
            check_contract(&request).await?;
            reporter.name_contract(request.contract.as_deref());
            check_alerts(alerts.as_ref())?;
            reporter.name_dataset(found.name.clone());
            let mut load = Load::new(request, &self.load, if self.follows_log { Mode::Merge } else { Mode::Replace });
            load.options.allow_empty = true;
            load.options.restated.get_or_insert(Restated::Append);
            load_table(&load, &found, &*destination, &folder.replace('/', "."), Some(&self.shared), &mut reporter).await
        };
        let result = copying.await.map_err(|error| naming(&found.name, error));
        whole.monitor.end_table(&own_monitor);
        (reporter.into_outcome(result), alerts.filter(|_| !self.load.dry_run))
    }
}

/// A failure is that of each of the tables.
async fn commit_linked(runtime: &Runtime, loads: &LinkedLoads, ended: &mut [Ended]) {
    let commit = async {
        runtime.begin_commit().await?;
        retried(|| loads.commit()).await
    };
    let Err(mut error) = commit.await else {
        for Ended { linked, outcome, .. } in ended {
            linked.iter().for_each(|named| loads.matched(named).apply_to(&mut outcome.report.changes));
        }
        return;
    };
    let count = loads.tables().count();
    if count > 1 {
        error = error.followed_by(format!("; {count} tables that foreign keys join are committed together"));
    }
    for table in ended.iter_mut().filter(|table| loads.tables().any(|named| Some(named) == table.linked.as_ref())) {
        table.outcome.fail(naming(&table.name, error.clone()).spelled(runtime.settings.syntax));
    }
}

/// Among many tables' errors, one that only names the database or the target is of little use.
pub(super) fn naming(table: &str, error: Error) -> Error {
    if error.file() == Some(table) || error.is_refusal() { error } else { error.reworded(str::to_owned).in_file(table) }
}

pub(super) fn shown(destination: &dyn Destination) -> String {
    destination.location().map_or_else(|| destination.name(), |location| location.shown.clone())
}
