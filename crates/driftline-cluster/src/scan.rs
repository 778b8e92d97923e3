//! A scan on its way to executors. What all its splits share goes in the node, and each source with its own splits.

use std::sync::Arc;

use driftline::Result;
use driftline::internal::{JudgedSource, JudgedTable, OpenSettings, Origin, Output, Repeats, ScanExec, Task, compile};
use driftline_core::ipc::Ipc;
use driftline_core::source::{ReadPlan, Split};
use serde::{Deserialize, Serialize};

use crate::settings::SentSettings;
use crate::source::{LazyFile, LazySource};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SentScan {
    settings: SentSettings,
    /// Its position among the contract's tables.
    index: usize,
    agreed: Vec<usize>,
    columns: Ipc,
    defaults: Vec<Option<Ipc>>,
    repeats: Vec<Arc<Repeats>>,
    outputs: Vec<Output>,
}

/// Consecutive splits of one source.
#[derive(Serialize, Deserialize)]
pub(crate) struct SentSource {
    origin: Origin,
    plan: Arc<ReadPlan>,
    places: Vec<Option<usize>>,
    constants: Vec<(usize, Ipc)>,
    splits: Vec<Split>,
}

impl SentScan {
    /// With the sources of each partition. `None` if the table has a source or a rule that only this process has.
    pub(crate) fn of(scan: &ScanExec) -> Option<(Self, Vec<Vec<SentSource>>)> {
        let table = scan.table();
        let recipe = table.recipe.as_ref().filter(|_| table.can_run_elsewhere())?;
        let defaults = table.defaults.iter().map(|default| default.as_ref().map(Ipc::of_array).transpose());
        let sent = Self {
            settings: SentSettings::of(&recipe.settings)?,
            index: recipe.index,
            agreed: recipe.agreed.clone(),
            columns: Ipc::of_columns(&table.columns),
            defaults: defaults.collect::<Result<_>>().ok()?,
            repeats: table.rules.repeats.clone(),
            outputs: scan.outputs().into(),
        };
        let sources = |run: &Vec<Task>| {
            let by_source = run.chunk_by(|a, b| a.source == b.source);
            by_source.map(|tasks| SentSource::of(&table.sources[tasks[0].source], tasks)).collect()
        };
        Some((sent, scan.runs.iter().map(sources).collect::<Option<_>>()?))
    }

    /// A scan of one partition.
    pub(crate) fn arrive(&self, sources: Vec<SentSource>) -> Result<ScanExec> {
        let settings = self.settings.arrive()?;
        let mut tasks = Vec::new();
        for (source, sent) in sources.iter().enumerate() {
            tasks.extend(sent.splits.iter().map(|&split| Task { source, split }));
        }
        let mut table = compile(JudgedTable {
            columns: self.columns.columns(),
            defaults: self.defaults.iter().map(|default| default.as_ref()?.array()).collect(),
            agreed: self.agreed.clone(),
            sources: sources.into_iter().map(|source| Arc::new(source.arrive(&settings))).collect(),
            settings,
            index: self.index,
        })?;
        table.columns = self.columns.columns();
        table.rules.repeats.clone_from(&self.repeats);
        Ok(ScanExec::new(table, self.outputs.clone(), vec![tasks], Arc::default()))
    }
}

impl SentSource {
    fn of(source: &JudgedSource, tasks: &[Task]) -> Option<Self> {
        let constants = source.constants.iter().map(|(place, value)| Some((*place, Ipc::of_array(value).ok()?)));
        Some(Self {
            origin: source.origin.clone()?,
            plan: Arc::clone(&source.plan),
            places: source.places.clone(),
            constants: constants.collect::<Option<_>>()?,
            splits: tasks.iter().map(|task| task.split).collect(),
        })
    }

    fn arrive(self, settings: &Arc<OpenSettings>) -> JudgedSource {
        let Self { origin, plan, places, constants, splits } = self;
        let source = match origin {
            Origin::Table(table) => Arc::unwrap_or_clone(table).into_source(),
            Origin::File { file, options, position, name, memo } => {
                Arc::new(LazySource::new(LazyFile::new(*file, *options, settings), position, name, memo))
            }
        };
        let constants = constants.iter().filter_map(|(place, value)| Some((*place, value.array()?))).collect();
        JudgedSource { source, splits, plan, places, constants, origin: None }
    }
}
