//! From an input to one commit, or to a refusal. [`steps`] is the whole of a load.

mod archive;
mod arrivals;
mod census;
mod commit;
mod compare;
mod derivations;
mod dry_run;
mod duplicates;
mod holding;
mod json;
mod keys;
mod matching;
mod migrate;
mod missing;
mod order;
mod places;
mod reconcile;
mod repeated_replace;
mod report;
mod retired;
mod revise;
mod round;
mod row_groups;
mod select;
mod settings;
mod sources;
mod spec;
mod stage;
mod stored;
mod transaction;
mod undoing;
mod unended;
mod unique;
mod unload;
mod unordered;
mod verify;
mod widening;

use driftline_core::target::CommitOutcome;
use driftline_core::{Error, Result, Warning, WarningCode};

use futures::FutureExt;

pub(crate) use self::census::is_as_left;
use self::commit::{Revised, commit, record_refusal};
pub(crate) use self::compare::{StoredSide, compare, judged};
pub(crate) use self::migrate::Migration;
use self::reconcile::reconcile;
pub use self::report::Outcome;
pub(crate) use self::report::{Reporter, error_as_text, seconds_since};
use self::revise::revise;
use self::round::Round;
use self::select::select;
pub(crate) use self::spec::Load;
use self::stage::stage;
pub(crate) use self::transaction::{Transaction, own_columns};
pub use self::unload::Unload;
pub(crate) use self::unload::unload;
use self::verify::{Verified, nothing_new, verify};
use crate::input::Input;
use crate::request::Unfinished;

enum Ending {
    NothingToCommit,
    /// The report is that of the commit.
    Commit(Result<()>),
}

/// The report says what became of the load, also if it fails. Whatever was written and not kept is removed.
pub(crate) async fn run(
    load: &Load,
    input: &dyn Input,
    mut target: Transaction,
    reporter: &mut Reporter,
) -> Result<()> {
    let mut round = Round::new(load, target.state(), reporter.clone());
    let mut ending = steps(load, input, &mut target, &mut round, reporter).await;
    if matches!(ending, Ok(Ending::NothingToCommit)) && round.inspection.findings.refused == 0 {
        ending = missing::settle(load, &mut target, &mut round).await.and(ending);
    }
    let error = match ending {
        Ok(Ending::Commit(Ok(()))) => round.inspection.findings.refusal(),
        Ok(Ending::Commit(Err(error))) => {
            reporter.take_back_counts(&error);
            Some(error)
        }
        Ok(Ending::NothingToCommit) | Err(_) => {
            let error = ending.err().or_else(|| round.inspection.findings.refusal());
            *reporter = round.report(load, &target, error.as_ref());
            // The refusal matters more than a failure to record it.
            if error.as_ref().is_some_and(Error::is_refusal)
                && !input.is_kept_as_rejects()
                && let Err(failure) = record_refusal(load, &mut target, &round, reporter).await
            {
                let text = format!("the refusal and its rejects could not be kept: {}", failure.marked());
                reporter.warn([Warning::new(WarningCode::RefusalNotKept, text)]);
            }
            error
        }
    };
    target.note_sightings(&round.selection.sightings).await;
    load.request.runtime.monitor.note_unfinished(Unfinished::CleanUp);
    let has_loaded = reporter.report.files.loaded > 0;
    if let Some(archive) = &load.archive
        && !load.options.dry_run
        && error.as_ref().is_none_or(|error| error.is_refusal() && has_loaded)
    {
        let warnings = archive::move_loaded(archive, &mut target, &round, &reporter.report).boxed().await;
        reporter.warn(warnings);
    }
    target.close().await;
    error.map_or(Ok(()), Err)
}

/// It goes round again for the parts that are left when one is refused, and when another writer has committed first.
async fn steps<'a>(
    load: &'a Load,
    input: &dyn Input,
    target: &mut Transaction,
    round: &mut Round<'a>,
    reporter: &mut Reporter,
) -> Result<Ending> {
    let runtime = &load.request.runtime;
    let first_report = reporter.clone();
    // The files of a round that lost, which the next commits if it would write the same.
    let mut earlier = None;
    runtime.unless_cancelled(select(load, input, target, round, false)).await?;
    loop {
        let Some(staged) = runtime.unless_cancelled(stage(load, target, round, earlier.take())).await? else {
            return nothing_new(load, round).map(|()| Ending::NothingToCommit);
        };
        let rows = match runtime.unless_cancelled(verify(load, input, target, round, &staged)).await? {
            Verified::Passed(rows) => rows,
            Verified::WithoutSomeParts | Verified::WithRescued => continue,
            Verified::NothingNew => return Ok(Ending::NothingToCommit),
        };
        runtime.unless_cancelled(unordered::check(load, &round.inspection, &staged)).await?;
        let mut retired = round.retired(&target.state().ledger);
        retired.extend(&round.selection.survey.returned);
        let reconciled =
            runtime.unless_cancelled(reconcile(load, input, target, round, &staged, &retired).boxed()).await?;
        let revising = revise(load, target, &staged, reconciled.as_ref(), &retired, &mut round.reporter);
        let tables = runtime.unless_cancelled(revising).await?;
        match commit(load, target, round, &staged, Revised { tables, rows, reconciled }, reporter).await {
            Ok(CommitOutcome::Conflict) => {
                earlier = Some(staged);
                *round = Round::new(load, target.state(), first_report.clone());
                runtime.unless_cancelled(select(load, input, target, round, true)).await?;
            }
            outcome => return Ok(Ending::Commit(outcome.map(drop))),
        }
    }
}
