//! Step 1: finds the parts that are new to the ledger, and profiles them.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::ledger::{Attempt, Ledger, LedgerEntry};
use driftline_core::target::{Mode, TableState};
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode, audit};
use driftline_formats::Context;
use futures::TryStreamExt;

use super::duplicates::{Known, Repeat, described, has_rows};
use super::migrate::refuse_what_needs_migration;
use super::places::{self, last_content};
use super::round::{Round, Selection};
use super::spec::Load;
use super::transaction::{Transaction, has_column};
use super::{archive, derivations, missing, repeated_replace, settings, undoing, unended};
use crate::input::{Input, Part};
use crate::inspect::{Findings, Inspection, Pass, Profiled};
use crate::request::{Duplicates, Restated};

type Parts = Vec<Arc<dyn Part>>;

/// After a conflict, the files that were written may well serve again, so there is no use in guessing types.
pub(super) async fn select(
    load: &Load,
    input: &dyn Input,
    target: &Transaction,
    round: &mut Round<'_>,
    follows_conflict: bool,
) -> Result<()> {
    let Round { inspector, inspection, selection, reporter, .. } = round;
    for (contract, stored) in load.request.tables().into_iter().zip(&mut inspector.expected.tables) {
        refuse_what_needs_migration(contract, load.request.options.read.alias.as_deref().unwrap_or_default(), stored)?;
        contract.map(|contract| derivations::reconcile(contract, stored)).transpose()?;
    }
    let state = target.state();
    settings::check_dataset(load, &state.ledger.settings).map_err(|error| error.in_file(&target.shown))?;
    settings::check_options(load, state).map_err(|error| error.in_file(&target.shown))?;
    let afresh = Ledger::default();
    let ledger = if load.replaces(state) { &afresh } else { &state.ledger };
    let mut warnings = Vec::new();
    let mut listed = parts_for(load, input, ledger, &mut warnings).await?;
    reporter.warn(warnings);

    selection.waiting = input.waiting().to_vec();
    if load.archive.is_some() {
        archive::check(load, state, &listed)?;
        selection.listed.clone_from(&listed);
        // The files that the table was replaced by have been moved, and it is not meant to be emptied.
        if listed.is_empty() && load.replaces(state) {
            selection.leaves_table = true;
            return Ok(());
        }
    }
    let context = &inspector.settings.context;
    if load.replaces(state) {
        let is_repeated = repeated_replace::is_repeated(load, state, &listed, context).await?
            && missing::is_whole(load, target, selection).await?;
        if is_repeated || !input.waiting().is_empty() {
            let held_back =
                listed.iter().filter(|part| !is_repeated && !is_settled(load, &state.ledger, part.as_ref()));
            selection.waiting.extend(held_back.map(|part| part.id().name.clone()));
            selection.skipped = listed.len() as u64;
            selection.leaves_table = true;
            return Ok(());
        }
    }
    let reloaded = missing::check(load, input, target, &listed, context, selection).await?;
    if !selection.forgotten.is_empty() {
        let mut without = ledger.clone();
        without.apply(&Attempt { unloaded: selection.forgotten.clone(), ..Attempt::default() });
        listed = parts_for(load, input, &without, &mut Vec::new()).await?;
    }
    let is_due = |part: &&Arc<dyn Part>| reloaded.contains(&part.id().path) || !is_settled(load, ledger, part.as_ref());
    let unsettled: Parts = listed.iter().filter(is_due).cloned().collect();
    selection.skipped = (listed.len() - unsettled.len()) as u64;
    let hashes = hash_if_could_be_known(load, ledger, &unsettled, context).await?;
    let mut known = Known::new(load, &state.ledger, ledger)?;
    let mut new = Parts::new();
    for (part, hash) in unsettled.into_iter().zip(hashes) {
        let is_new = match reloaded.contains(&part.id().path) {
            true => restate(ledger.at_path(&part.id().path), &*part, selection).map(|()| true),
            false => hash
                .and_then(|hash| is_new(load, ledger, &*part, hash, &mut known, selection, &mut inspection.findings)),
        };
        if is_new != Ok(false) && !input.is_kept_as_rejects() {
            selection.unknown.push(part.id().name.clone());
        }
        match is_new {
            Ok(true) => new.push(part),
            Ok(false) => selection.skipped += 1,
            Err(error) => inspection.findings.refuse(&part.id().name, error)?,
        }
    }
    inspection.findings.check()?;
    check_restating(target, selection, &new)?;

    // A snapshot leaves nothing of an earlier one, unless old rows are kept.
    if !selection.is_reloading && (!load.is_snapshot || load.keeps_old_rows()) {
        let restated: Vec<_> = selection.restated.values().flatten().filter_map(|key| ledger.find(key)).collect();
        undoing::check(target, &restated).await?;
    }
    selection.places = places::assign(load, ledger, &selection.restated, &mut new)?;
    inspector.open(new, inspection).await?;
    inspector.profile(if follows_conflict { Pass::Values } else { Pass::Sketch }, inspection).await?;
    take_out_duplicates(load, ledger, &listed, known, selection, inspection)?;
    unended::check(load, &state.ledger, inspection)?;
    reporter.report.bytes = inspection.bytes();
    tracing::info!(listed = listed.len(), new = inspection.parts.len(), skipped = selection.skipped, "selected");
    Ok(())
}

async fn parts_for(load: &Load, input: &dyn Input, ledger: &Ledger, warnings: &mut Vec<Warning>) -> Result<Parts> {
    match load.is_snapshot {
        true => input.whole_parts(&load.options, ledger, warnings).await,
        false => input.parts_to_load(&load.options, ledger, warnings).await,
    }
}

/// Content that comes back after another is new.
fn is_loaded(ledger: &Ledger, part: &dyn Part, hash: &str) -> bool {
    let last = match part.stream() {
        Some(kind) => {
            let contents = ledger.entries().filter(|entry| !entry.is_replay && entry.file.path.starts_with(kind));
            contents.max_by_key(|entry| entry.load_id)
        }
        None => ledger.last_at_path(&part.id().path),
    };
    last.is_some_and(|entry| entry.file.hash == hash)
}

/// Most known files are as they were loaded, which shows without reading them.
fn is_settled(load: &Load, ledger: &Ledger, part: &dyn Part) -> bool {
    load.seen_hash(ledger, part).is_some_and(|hash| is_loaded(ledger, part, hash))
}

/// A file that could be known is hashed and not parsed: it may date from another contract, or have needed other options.
async fn hash_if_could_be_known(
    load: &Load,
    ledger: &Ledger,
    parts: &[Arc<dyn Part>],
    context: &Context,
) -> Result<Vec<Result<Option<String>>>> {
    if parts.is_empty() {
        return Ok(Vec::new());
    }
    let sizes: HashSet<u64> = ledger.entries().map(|entry| entry.file.size).collect();
    let mut jobs = Vec::new();
    for part in parts {
        let seen = load.seen_hash(ledger, &**part).map(String::from);
        let could_be_known = sizes.contains(&part.size()) || !ledger.at_path(&part.id().path).is_empty();
        let part = Arc::clone(part);
        let context = context.clone();
        jobs.push(async move {
            let Some(bytes) = part.bytes().filter(|_| seen.is_none() && could_be_known) else { return Ok(seen) };
            let hash = driftline_formats::content_hash(Arc::clone(bytes), &context).await;
            hash.map(Some).map_err(|error| error.in_file(&part.id().name))
        });
    }
    context.in_parallel(jobs.into_iter()).try_collect().await
}

/// Whether a part is to be read. It fails for a file that was loaded and has changed, unless the options say what then.
fn is_new(
    load: &Load,
    ledger: &Ledger,
    part: &dyn Part,
    hash: Option<String>,
    known: &mut Known,
    selection: &mut Selection,
    findings: &mut Findings,
) -> Result<bool> {
    let entries = ledger.at_path(&part.id().path);
    let is_name_free = ledger.is_archived(&part.id().path);
    let restates = load.options.restated == Some(Restated::Replace) && !is_name_free;
    let Some(hash) = hash else {
        if restates && load.mode() == Mode::Append && !entries.is_empty() {
            restate(entries, part, selection)?;
        }
        return Ok(true);
    };
    let earlier = entries.iter().rfind(has_rows);
    let is_loaded = is_loaded(ledger, part, &hash);
    let original = if earlier.is_none() && !is_loaded { known.original_of_unread(part, &hash) } else { None };
    if is_loaded || original.is_some() {
        if load.seen_hash(ledger, part).is_none() {
            selection.sightings.push(part.fingerprint(&hash));
        }
        if let Some(original) = original {
            pass_over(part, &original, selection, findings);
        }
        return Ok(false);
    }
    let earlier = if is_name_free { entries.iter().filter(has_rows).rfind(|it| it.file.hash == hash) } else { earlier };
    match earlier {
        Some(earlier) if part.stream().is_some() || is_name_free => match load.options.duplicates {
            Duplicates::Refuse if load.mode() == Mode::Append => return Err(duplicate(&described(earlier))),
            Duplicates::Skip if load.mode() == Mode::Append => {
                selection.skipped_hashes.push((part.id().path.clone(), hash));
                pass_over(part, &described(earlier), selection, findings);
                return Ok(false);
            }
            _ => {}
        },
        // The same name each night is how snapshots are sent.
        Some(earlier) if load.is_snapshot && is_last(load, ledger, earlier) && !(restates && load.keeps_old_rows()) => {
        }
        Some(earlier) if load.options.restated.is_none() => return Err(restated(earlier)),
        Some(_) if restates => restate(entries, part, selection)?,
        _ => {}
    }
    Ok(true)
}

fn is_last(load: &Load, ledger: &Ledger, entry: &LedgerEntry) -> bool {
    ledger.entries().all(|other| places::sort_key_of(load, other) <= places::sort_key_of(load, entry))
}

fn restate(entries: &[LedgerEntry], part: &dyn Part, selection: &mut Selection) -> Result<()> {
    let keys = last_content(entries)?.into_iter().map(LedgerEntry::key).collect();
    selection.restated.insert(part.id().path.clone(), keys);
    Ok(())
}

fn restated(earlier: &LedgerEntry) -> Error {
    let cause = format!("it was loaded in load {}, and has changed since", earlier.load_id);
    Error::new(ErrorCode::RestatedFile, cause).with_field("load_id", earlier.load_id).with_hint(format!(
        "{} swaps the file's rows for its new ones, and {} keeps both",
        Opt::Restated.with("replace"),
        Opt::Restated.with("append")
    ))
}

fn check_restating(target: &Transaction, selection: &Selection, parts: &[Arc<dyn Part>]) -> Result<()> {
    let has_lines = parts.iter().any(|part| part.has_lines());
    let can_find_rows = |table: &TableState| {
        !table.has_rows || has_column(table, audit::LOAD_ID) && (!has_lines || has_column(table, audit::SOURCE_FILE))
    };
    if selection.restated.is_empty() || target.state().tables.iter().all(can_find_rows) {
        return Ok(());
    }
    let option = Opt::Restated.with("replace");
    let cause = format!("{option} needs the audit columns to find a file's rows, and this table has none");
    let hint = format!("use {}, or {}", Opt::Mode.with("replace"), Opt::Restated.with("append"));
    Err(Error::new(ErrorCode::MissingAuditColumns, cause).in_file(&target.shown).with_hint(hint))
}

/// Takes out the profiled files whose content turns out to be known, or to come twice in this load.
fn take_out_duplicates(
    load: &Load,
    ledger: &Ledger,
    listed: &Parts,
    mut known: Known,
    selection: &mut Selection,
    inspection: &mut Inspection,
) -> Result<()> {
    if inspection.parts.is_empty() {
        return Ok(());
    }
    let parts = std::mem::take(&mut inspection.parts);
    let is_new_path = |at: usize| {
        let path = &parts[at].id().path;
        // Under an archived name, only content that the name has had before has been judged already.
        let is_judged =
            |entry: &LedgerEntry| !ledger.is_archived(path) || Some(&entry.file.hash) == parts[at].hash.as_ref();
        !ledger.at_path(path).iter().any(|entry| has_rows(&entry) && is_judged(entry))
    };
    let mut repeats: Vec<Option<Repeat>> = vec![None; parts.len()];
    // Of a file and its copy, the file is the one to load, however the two sort.
    let mut order: Vec<usize> =
        (0..parts.len()).filter(|at| parts[*at].part.bytes().is_some() && parts[*at].rows() > 0).collect();
    order.sort_by_cached_key(|at| (is_new_path(*at), Known::is_marked(&parts[*at].id().path)));
    for at in order {
        repeats[at] = known.take_in(&parts[at]).filter(|_| is_new_path(at));
    }

    // An answer is for the files that are in question. Only where none is does `load` reach those that are settled.
    let has_question = repeats.iter().flatten().any(|repeat| !repeat.is_settled);
    for (profiled, repeat) in parts.into_iter().zip(repeats) {
        match (repeat, load.options.duplicates) {
            (None, _) => inspection.parts.push(profiled),
            (Some(repeat), Duplicates::Load) if !repeat.is_settled || !has_question => inspection.parts.push(profiled),
            (Some(repeat), Duplicates::Refuse)
                if load.is_snapshot && !repeat.is_settled && is_another_day(load, ledger, listed, &profiled) =>
            {
                inspection.parts.push(profiled)
            }
            (Some(Repeat { original, is_settled: false }), Duplicates::Refuse) => {
                inspection.findings.refuse(&profiled.id().name, duplicate(&original))?;
            }
            (Some(repeat), _) => {
                selection.skipped += 1;
                selection.sightings.push(profiled.part.fingerprint(profiled.hash.as_deref().unwrap_or_default()));
                pass_over(&*profiled.part, &repeat.original, selection, &mut inspection.findings);
            }
        }
    }
    inspection.findings.check()
}

/// A snapshot may well be as an earlier one was. But if that has gone or has its name, it may only have been moved.
fn is_another_day(load: &Load, ledger: &Ledger, listed: &Parts, profiled: &Profiled) -> bool {
    let file_name = |path: &str| path.rsplit('/').next().map(String::from);
    let is_in_place = |entry: &&LedgerEntry| {
        file_name(&entry.file.path) != file_name(&profiled.id().path)
            && listed.iter().any(|part| part.id().path == entry.file.path)
    };
    let same: Vec<&LedgerEntry> =
        ledger.entries().filter(|entry| Some(&entry.file.hash) == profiled.hash.as_ref()).collect();
    same.iter().all(is_in_place) || same.iter().any(|entry| is_last(load, ledger, entry))
}

fn duplicate(original: &str) -> Error {
    Error::new(ErrorCode::DuplicateFile, format!("its content is that of {original}")).with_hint(format!(
        "{} if it was sent twice, and {} if its rows are new",
        Opt::Duplicates.with("skip"),
        Opt::Duplicates.with("load")
    ))
}

fn pass_over(part: &dyn Part, original: &str, selection: &mut Selection, findings: &mut Findings) {
    let text =
        format!("skipped, as its content is that of {original}; {} would load it again", Opt::Duplicates.with("load"));
    findings.warn(Warning::new(WarningCode::DuplicateSkipped, text).in_file(&part.id().name));
    selection.duplicates.push(part.id().name.clone());
}
