//! Second thoughts about earlier loads: `unload`, and the replay of rejects.

use std::sync::Arc;

use driftline_contract::Contract;
use driftline_core::target::Mode;
use driftline_core::{Error, ErrorCode, Result};
use futures::FutureExt;

use super::Engine;
use crate::input::replay::{Replay, load_again};
use crate::load::{self, Load, Outcome, Reporter, Unload};
use crate::plan::checked_request;
use crate::request::{LoadOptions, OnBadFile, RejectsOptions, Request, Runtime, SourceOptions};
use crate::target::parse_alone;

impl Engine {
    /// Takes rows out of a target, with their rejects. The ledger forgets their files, so a later load takes them again.
    pub async fn unload(&self, target: &str, table: Option<&str>, which: &Unload) -> Outcome {
        let runtime = self.begin();
        let mut reporter = Reporter::new(runtime.settings.syntax);
        let result = unload(&runtime, target, table, which, &mut reporter).boxed().await;
        reporter.into_outcome(result)
    }

    /// Loads the rejects of loaded files that now pass under `options`, each once, and keeps the rest.
    pub async fn replay(&self, target: &str, which: &RejectsOptions, options: &SourceOptions) -> Outcome {
        let runtime = self.begin();
        let mut reporter = Reporter::new(runtime.settings.syntax);
        let result = replay(&runtime, target, which, options, &mut reporter).boxed().await;
        reporter.into_outcome(result)
    }
}

async fn unload(
    runtime: &Runtime,
    target: &str,
    table: Option<&str>,
    which: &Unload,
    reporter: &mut Reporter,
) -> Result<()> {
    let destination = parse_alone(target, table)?;
    let sections = destination.existing().await?.sections().await?;
    let name = reporter.name_dataset(destination.name());
    let load =
        Load::new(Request::new(runtime, &SourceOptions::default(), None)?, &LoadOptions::default(), Mode::Append);
    let mut transaction = destination.begin_with(&load, sections, &name).await?;
    let result = load::unload(&load, &mut transaction, which, reporter).await;
    transaction.close().await;
    result
}

async fn replay(
    runtime: &Runtime,
    target: &str,
    which: &RejectsOptions,
    options: &SourceOptions,
    reporter: &mut Reporter,
) -> Result<()> {
    let mut request = checked_request(runtime, options).await?;
    reporter.name_contract(request.contract.as_deref());
    let cannot_replay = |cause| Error::new(ErrorCode::CannotReplay, cause).with_hint(load_again());
    if !request.sections().is_empty() {
        return Err(cannot_replay("a reject does not say which section it is of, so it cannot be replayed"));
    }
    // Controls and thresholds are about whole files.
    request.options.max_reject_percent = Some(100.0);
    request.options.on_bad_file = OnBadFile::Fail;
    request.contract = request.contract.map(|contract| Arc::new(Contract::clone(&contract).without_controls()));

    let destination = parse_alone(target, which.table.as_deref())?;
    let existing = destination.existing().await?;
    if !existing.sections().await?.is_empty() {
        let shown = runtime.settings.syntax.spell(&destination.shown());
        return Err(cannot_replay("the rejects of sections cannot be replayed").in_file(shown));
    }
    let name = reporter.name_dataset(destination.name());
    let history = existing.history().await?;
    let layouts = history.iter().flat_map(|attempt| &attempt.loaded).flat_map(|entry| &entry.layouts);
    let mode = if layouts.last().is_some_and(|layout| layout.is_merged) { Mode::Merge } else { Mode::Append };
    let job = history.iter().rfind(|attempt| !attempt.loaded.is_empty()).map(|attempt| attempt.job.clone());
    let input = Replay { target: existing, load_id: which.load, contract: request.contract.clone() };
    let mut load = Load::new(request, &LoadOptions { mode: Some(mode), job, ..LoadOptions::default() }, mode);
    // Rejects have no cursor to follow.
    load.options.cursor = None;
    let transaction = destination.begin_as_before(&mut load, &name).await?;
    load.is_snapshot = transaction.state().ledger.settings.takes_snapshots;
    load::run(&load, &input, transaction, reporter).await
}
