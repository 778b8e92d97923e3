//! Opens and profiles an input's parts, and has them judged. Nothing here writes to a target.

mod cache;
mod findings;
mod judge;
mod judged;
mod profiled;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use driftline_contract::Purpose;
use driftline_core::names::normalize;
use driftline_core::{ReadOptions, Result, Type, Warning};
use driftline_formats::Context;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

pub(crate) use self::findings::{Findings, readable_number_of};
pub(crate) use self::judge::{Expected, StoredColumns};
pub use self::judged::{JudgedSource, JudgedTable, Origin};
pub use self::profiled::{Profiled, ProfiledSource};
use crate::input::Part;
use crate::request::{OnBadFile, OpenSettings, Phase, RemoteProfile, Request};

/// Types are guessed from about this much text, taken evenly from all splits.
const SAMPLE_BYTES: u64 = 2 << 20;
const LEAST_SAMPLE_BYTES: u64 = 1 << 10;

/// How one operation reads and judges its parts.
pub(crate) struct Inspector<'a> {
    pub request: &'a Request,
    pub purpose: Purpose,
    pub expected: Expected,
    pub settings: Arc<OpenSettings>,
}

/// The parts that are still in, and what has been found so far. It outlives a failure, for the report.
pub(crate) struct Inspection {
    pub parts: Vec<Profiled>,
    pub findings: Findings,
}

/// How much of each part is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Nothing, unless its format has no header.
    Headers,
    /// Only enough values to guess types from. [`Self::Rest`] must follow.
    Sketch,
    /// What a sketch left out, most of which decoding has seen by then.
    Rest,
    Values,
}

/// Gives a part's name, and what became of it.
type Job = BoxFuture<'static, (String, Result<Profiled>)>;

impl<'a> Inspector<'a> {
    pub(crate) fn new(request: &'a Request, purpose: Purpose, expected: Expected) -> Self {
        let runtime = &request.runtime;
        let agreed_types = request.tables().into_iter().flatten().flat_map(|contract| contract.types());
        let mut context = Context::new(runtime.threads());
        context.forgiving = purpose == Purpose::Query;
        context.float32 = agreed_types.chain(expected.columns().map(|column| &column.ty)).any(Type::has_float32);
        context.expected_names = Arc::new(expected_names(request, &expected));
        context.profiled_bytes = Arc::clone(&runtime.monitor.done);
        let settings = OpenSettings {
            contract: request.contract.clone(),
            sections: request.sections().iter().map(|section| section.rule.clone()).collect(),
            context,
            uses_cache: !runtime.settings.no_cache,
            needs_hash: purpose == Purpose::Load,
        };
        Self { request, purpose, expected, settings: Arc::new(settings) }
    }

    /// Opens the parts, and under a contract judges their headers before any row is read.
    pub(crate) async fn open(&self, parts: Vec<Arc<dyn Part>>, inspection: &mut Inspection) -> Result<()> {
        self.request.runtime.monitor.begin(Phase::Profiling, parts.iter().map(|part| part.size()).sum());
        let mut from_cluster = self.profile_on_cluster(&parts).await?;
        let jobs = parts.into_iter().enumerate().map(|(position, part)| {
            let name = part.id().name.clone();
            let options = self.read_options(&name);
            let remote = from_cluster.remove(&position).transpose();
            let settings = Arc::clone(&self.settings);
            let open = async move { Profiled::open(part, options, &settings, remote?).await };
            open.map(|opened| (name, opened)).boxed()
        });
        self.gather(jobs, inspection).await?;
        if self.request.contract.is_some() {
            self.judge(inspection)?;
        }
        Ok(())
    }

    pub(crate) async fn profile(&self, pass: Pass, inspection: &mut Inspection) -> Result<()> {
        let is_due = |part: &Profiled| match pass {
            Pass::Headers => !part.has_headers(),
            Pass::Rest => part.is_sketch,
            Pass::Sketch | Pass::Values => true,
        };
        let sample_bytes = (pass == Pass::Sketch).then(|| self.sample_bytes(&inspection.parts));
        let jobs = std::mem::take(&mut inspection.parts).into_iter().map(|mut part| {
            let is_due = is_due(&part);
            let settings = Arc::clone(&self.settings);
            let profile = async move {
                let result = if is_due { part.profile(&settings, sample_bytes).await } else { Ok(()) };
                (part.id().name.clone(), result.map(|()| part))
            };
            profile.boxed()
        });
        self.gather(jobs, inspection).await
    }

    fn read_options(&self, name: &str) -> ReadOptions {
        self.request.read_options(name, &self.expected.remembered)
    }

    /// For each split.
    fn sample_bytes(&self, parts: &[Profiled]) -> usize {
        let chunk_bytes = self.settings.context.tuning.chunk_bytes;
        let splits: u64 = parts.iter().map(|profiled| profiled.part.size().div_ceil(chunk_bytes)).sum();
        (SAMPLE_BYTES / splits.max(1)).max(LEAST_SAMPLE_BYTES) as usize
    }

    /// By position. There is none for a part that only this process can read.
    async fn profile_on_cluster(&self, parts: &[Arc<dyn Part>]) -> Result<HashMap<usize, Result<RemoteProfile>>> {
        let Some(cluster) = &self.request.runtime.cluster else { return Ok(HashMap::new()) };
        let mut positions = Vec::new();
        let mut files = Vec::new();
        for (position, part) in parts.iter().enumerate() {
            if let Some(address) = part.address() {
                positions.push(position);
                files.push((address, self.read_options(&part.id().name)));
            }
        }
        let profiles = cluster.profile(files, &self.settings, self.request.runtime.threads()).await?;
        Ok(positions.into_iter().zip(profiles).collect())
    }

    /// Runs the jobs on all threads, and keeps their parts in order.
    async fn gather(
        &self,
        mut jobs: impl ExactSizeIterator<Item = Job> + Send,
        inspection: &mut Inspection,
    ) -> Result<()> {
        let context = &self.settings.context;
        // Waking for each of thousands of small files would cost as much as opening it.
        let per_task = (jobs.len() / (16 * context.threads)).clamp(1, 32);
        let tasks = (0..jobs.len().div_ceil(per_task)).map(|_| run_in_turn(jobs.by_ref().take(per_task).collect()));
        let mut results = context.in_parallel(tasks);
        while let Some(run) = results.try_next().await? {
            for (name, result) in run {
                match result {
                    Ok(part) => inspection.parts.push(part),
                    Err(error) => inspection.findings.refuse(&name, error)?,
                }
            }
        }
        Ok(())
    }
}

fn run_in_turn(jobs: Vec<Job>) -> BoxFuture<'static, Vec<(String, Result<Profiled>)>> {
    stream::iter(jobs).then(std::convert::identity).collect().boxed()
}

/// The headers that a reader may go by, where it cannot otherwise tell which line is the header.
fn expected_names(request: &Request, expected: &Expected) -> BTreeSet<String> {
    let rules = request.tables().into_iter().flatten().flat_map(|contract| &contract.columns);
    let agreed = rules.flat_map(|rule| rule.aliases.iter().chain([&rule.column.name]));
    let stored = expected.columns().map(|column| &column.original_name);
    let aliases = request.options.read.alias.iter().chain(&expected.remembered.alias).flatten();
    let aliased = aliases.flat_map(|alias| [&alias.header, &alias.column]);
    agreed.chain(stored).chain(aliased).map(|name| normalize(name)).filter(|name| !name.is_empty()).collect()
}

impl Inspection {
    /// `dataset` is what refusals call the data, where there is no contract.
    pub(crate) fn new(request: &Request, dataset: Option<&str>) -> Self {
        let skips_bad_parts = request.options.on_bad_file == OnBadFile::Skip;
        Self { parts: Vec::new(), findings: Findings::new(request.contract.as_deref(), dataset, skips_bad_parts) }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.parts.iter().map(|profiled| profiled.part.size()).sum()
    }

    /// Rejects included.
    pub(crate) fn rows(&self) -> u64 {
        self.parts.iter().map(Profiled::rows).sum()
    }

    /// The sources of one of the request's tables, each with its part.
    pub(crate) fn sources_of(&self, table: usize) -> impl Iterator<Item = (&Profiled, &ProfiledSource)> {
        let sources = self.parts.iter().flat_map(|part| part.sources.iter().map(move |source| (part, source)));
        sources.filter(move |(_, source)| source.table == table)
    }

    pub(crate) fn warnings(&self) -> Vec<Warning> {
        [self.file_warnings(), readable_number_of(&self.findings.column_warnings)].concat()
    }

    /// The readers' share of [`Self::warnings`].
    pub(crate) fn file_warnings(&self) -> Vec<Warning> {
        let of_parts = self.parts.iter().flat_map(|profiled| profiled.part.warnings());
        of_parts.chain(self.findings.file_warnings_after(self.parts.iter().flat_map(Profiled::warnings))).collect()
    }

    /// Takes out the parts at these positions, whose faults have been noted.
    pub(crate) fn take_out(&mut self, refused: &HashSet<usize>) -> Vec<Profiled> {
        self.findings.refused += refused.len() as u64;
        let mut positions = 0..;
        let is_refused = |_: &mut Profiled| positions.next().is_some_and(|position| refused.contains(&position));
        let taken: Vec<Profiled> = self.parts.extract_if(.., is_refused).collect();
        // How a file was read often explains why it was refused.
        taken.iter().flat_map(Profiled::warnings).for_each(|warning| self.findings.warn(warning));
        taken
    }
}
