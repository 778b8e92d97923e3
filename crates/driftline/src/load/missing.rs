//! Finds the files whose rows another program has taken out of the target, and those whose rows it has brought back.
//!
//! The ledger says how many rows each file has in the table, so one that later merges overwrote is not missed. The table is
//! counted only if someone else may have written to it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use driftline_core::census::Census;
use driftline_core::ledger::{Attempt, EntryKey, Fingerprint, Ledger, LedgerEntry};
use driftline_core::target::{Commit, CommitOutcome, Mode, TargetState};
use driftline_core::{Error, ErrorCode, Opt, Result, Status, audit, named_files};
use driftline_formats::{Context, content_hash};

use super::census::{Survey, account, census_of, files_hash, is_as_left};
use super::duplicates::described;
use super::revise::revise;
use super::round::{Round, Selection};
use super::spec::Load;
use super::stage::{Staged, StagedTable};
use super::transaction::{Transaction, has_column};
use crate::input::{Input, Part};
use crate::request::MissingRows;

/// The path of the sighting which says that the table was whole at some mark. No file has it.
const TABLE: &str = "driftline:table";

/// What is wrong with a table.
#[derive(Default)]
struct Damage<'a> {
    census: Census,
    /// The entries that should have rows, and have none.
    absent: Vec<&'a LedgerEntry>,
    returned: Vec<LedgerEntry>,
}

/// Gives the paths of the listed parts that are to be loaded again.
pub(super) async fn check(
    load: &Load,
    input: &dyn Input,
    target: &Transaction,
    listed: &[Arc<dyn Part>],
    context: &Context,
    selection: &mut Selection,
) -> Result<HashSet<String>> {
    let state = target.state();
    // Only an append takes a database table for known without looking at the target's rows.
    let is_merged_table = load.mode() != Mode::Append && listed.iter().any(|part| part.database_table().is_some());
    if load.replaces(state) || input.is_kept_as_rejects() || is_merged_table || accepts(load, state) {
        return Ok(HashSet::new());
    }
    let damage = survey(load, target, selection).await?;
    let missing = damage.missing_parts(load, &state.ledger, listed, context).await?;
    let unlisted: Vec<&LedgerEntry> = damage.absent.iter().copied().filter(|entry| input.has_rows_of(entry)).collect();
    if missing.is_empty() && unlisted.is_empty() && damage.returned.is_empty() {
        return Ok(HashSet::new());
    }
    // What such rows have overwritten cannot be told from what the other program did.
    let can_reload = damage.returned.is_empty() || load.mode() != Mode::Merge;
    if load.options.missing_rows != Some(MissingRows::Reload) || !can_reload {
        let new = listed.iter().filter(|part| state.ledger.at_path(&part.id().path).is_empty());
        selection.unknown.extend(new.map(|part| part.id().name.clone()));
        let names =
            missing.iter().map(|part| part.id().name.clone()).chain(unlisted.iter().map(|entry| described(entry)));
        return Err(refusal(&names.collect::<Vec<_>>(), &damage.returned, can_reload).in_file(&target.shown));
    }
    selection.survey.returned = damage.returned;
    selection.forgotten = unlisted.iter().map(|entry| entry.key()).collect();
    selection.is_reloading = !missing.is_empty();
    Ok(missing.iter().map(|part| part.id().path.clone()).collect())
}

/// Whether no other program has taken a file's rows out, or brought any back, unless that is accepted.
pub(super) async fn is_whole(load: &Load, target: &Transaction, selection: &mut Selection) -> Result<bool> {
    if accepts(load, target.state()) {
        return Ok(true);
    }
    let Damage { absent, returned, .. } = survey(load, target, selection).await?;
    Ok(absent.is_empty() && returned.is_empty())
}

fn accepts(load: &Load, state: &TargetState) -> bool {
    let answer = load.options.missing_rows;
    answer.map_or(state.ledger.settings.accepts_missing_rows, |answer| answer == MissingRows::Accept)
}

async fn survey<'a>(load: &Load, target: &'a Transaction, selection: &mut Selection) -> Result<Damage<'a>> {
    let state = target.state();
    let has_rows = state.tables.iter().any(|table| table.has_rows);
    if is_as_left(state) || (has_rows && !tells_whose_rows(state)) {
        return Ok(Damage::default());
    }
    let mark = mark(target).await?;
    if has_rows && mark.as_ref().is_some_and(|mark| state.ledger.has_sighted(TABLE, mark)) {
        selection.survey.is_whole = true;
        return Ok(Damage::default());
    }
    let mut census = Census::default();
    for index in 0..state.tables.len() {
        census.include(&census_of(load, target, index, |_| true).await?);
    }
    let counts: Vec<(&LedgerEntry, u64)> =
        state.ledger.entries().map(|entry| (entry, census.rows_of([entry]).unsigned_abs())).collect();
    let damage = Damage::find(target, census, &counts).await?;
    tracing::info!(absent = damage.absent.len(), returned = damage.returned.len(), "counted the stored rows");

    let has_changed = |(entry, rows): &&(&LedgerEntry, u64)| *rows > 0 && entry.standing_rows != Some(*rows);
    let changed = || counts.iter().filter(has_changed);
    selection.survey.recounted = changed().map(|(entry, rows)| (entry.key(), *rows)).collect();
    selection.survey.is_whole = damage.absent.is_empty() && damage.returned.is_empty();
    // A count that is wrong must be found again, until a commit mends it.
    let is_settled = selection.survey.is_whole && changed().all(|(entry, _)| entry.standing_rows.is_none());
    let sighting = |hash| Fingerprint { path: TABLE.into(), size: 0, version: String::new(), hash };
    selection.sightings.extend(mark.filter(|_| is_settled && !counts.is_empty()).map(sighting));
    Ok(damage)
}

fn has_key(state: &TargetState) -> bool {
    state.tables.iter().flat_map(|table| &table.columns).flatten().any(|column| column.key)
}

/// Without `_source_file` a merge does not count whose rows it overwrites.
fn tells_whose_rows(state: &TargetState) -> bool {
    let all_have = |name| state.tables.iter().all(|table| !table.has_rows || has_column(table, name));
    all_have(audit::LOAD_ID) && (all_have(audit::SOURCE_FILE) || !has_key(state))
}

/// While this stays the same, a table that was whole still is.
async fn mark(target: &Transaction) -> Result<Option<String>> {
    let Some(files) = files_hash(target.state()) else { return target.target.deletion_mark().await };
    let loads = target.state().ledger.entries().map(|entry| entry.load_id).fold(0, u64::wrapping_add);
    Ok(Some(format!("{files:x} {loads}")))
}

impl<'a> Damage<'a> {
    async fn find(target: &'a Transaction, census: Census, counts: &[(&'a LedgerEntry, u64)]) -> Result<Self> {
        let state = target.state();
        let without_rows = || counts.iter().filter(|(_, rows)| *rows == 0).map(|(entry, _)| *entry);
        let mut absent: Vec<_> = without_rows().filter(|entry| entry.standing_rows > Some(0)).collect();
        let ours = census.rows_of(state.ledger.entries());
        // An earlier release kept no counts, and may have merged their rows away.
        let can_tell = ours == 0 || !has_key(state);
        let is_uncounted = |entry: &&LedgerEntry| entry.standing_rows.is_none() && entry.rows_read > 0 && can_tell;
        let uncounted: Vec<_> = without_rows().filter(is_uncounted).collect();
        let mut returned = Vec::new();
        if !uncounted.is_empty() || census.rows_of_loads() > ours {
            let history = target.target.history().await?;
            let rejects: HashMap<u64, u64> = history.iter().map(|it| (it.load_id, it.report.rows.rejected)).collect();
            let had_rows = |entry: &&LedgerEntry| rejects.get(&entry.load_id).is_some_and(|it| entry.rows_read > *it);
            absent.extend(uncounted.into_iter().filter(had_rows));
            returned = taken_out(&history);
            returned.retain(|entry| state.ledger.find(&entry.key()).is_none() && census.rows_of([entry]) > 0);
        }
        Ok(Self { census, absent, returned })
    }

    async fn missing_parts<'p>(
        &self,
        load: &Load,
        ledger: &Ledger,
        listed: &'p [Arc<dyn Part>],
        context: &Context,
    ) -> Result<Vec<&'p dyn Part>> {
        if self.absent.is_empty() {
            return Ok(Vec::new());
        }
        let absent: HashSet<EntryKey> = self.absent.iter().map(|entry| entry.key()).collect();
        // The files that were overwritten may have given values to the rows that stood.
        let is_merged_away = load.mode() == Mode::Merge && self.census.rows_of(ledger.entries()) == 0;
        let mut missing = Vec::new();
        let mut is_any_absent = false;
        for part in listed {
            let entries = last_content(ledger, &**part);
            let is_absent = entries.iter().any(|entry| absent.contains(&entry.key()));
            if let Some(loaded) = entries.first().filter(|_| is_absent || is_merged_away)
                && self.census.rows_of(entries) == 0
                && has_content(ledger, &**part, loaded, context).await?
            {
                is_any_absent |= is_absent;
                missing.push(&**part);
            }
        }
        Ok(if is_any_absent { missing } else { Vec::new() })
    }
}

/// The entries that have left the ledger with their rows.
fn taken_out(history: &[Attempt]) -> Vec<LedgerEntry> {
    let mut ledger = Ledger::default();
    let mut left = Vec::new();
    for attempt in history {
        let leaving = if attempt.fresh_ledger { ledger.entries().collect() } else { ledger.leaving(attempt) };
        left.extend(leaving.into_iter().filter(|entry| !attempt.purged.contains(entry)).cloned());
        ledger.apply(attempt);
    }
    left
}

/// The entry of what the part's path last held, and those of the replays since.
fn last_content<'a>(ledger: &'a Ledger, part: &dyn Part) -> &'a [LedgerEntry] {
    let entries = ledger.at_path(&part.id().path);
    &entries[entries.iter().rposition(|entry| !entry.is_replay).unwrap_or(entries.len())..]
}

async fn has_content(ledger: &Ledger, part: &dyn Part, entry: &LedgerEntry, context: &Context) -> Result<bool> {
    let Some(bytes) = part.bytes() else { return Ok(part.database_table().is_some() && entry.cursor.is_none()) };
    let id = part.id();
    if let Some(hash) = ledger.known_hash(&id.path, part.size(), &id.version) {
        return Ok(hash == entry.file.hash);
    }
    match content_hash(Arc::clone(bytes), context).await {
        // The load refuses it in its turn.
        Err(error) if error.is_refusal() => Ok(false),
        hash => Ok(hash.map_err(|error| error.in_file(&id.name))? == entry.file.hash),
    }
}

fn refusal(missing: &[String], returned: &[LedgerEntry], can_reload: bool) -> Error {
    let missing: Vec<&str> = missing.iter().map(String::as_str).collect();
    let returned: Vec<&str> = returned.iter().flat_map(|entry| &entry.source_files).map(String::as_str).collect();
    let deeds = [(&missing, "taken out all the rows of"), (&returned, "brought back the unloaded rows of")];
    let deeds = deeds.iter().filter(|(files, _)| !files.is_empty());
    let deeds: Vec<String> = deeds.map(|(files, deed)| format!("{deed} {}", named_files(files))).collect();
    let mend = match can_reload {
        true => format!("{} makes the table true to its files again", Opt::MissingRows.with("reload")),
        false => format!("{} with all the files makes the table anew", Opt::Mode.with("recreate")),
    };
    Error::new(ErrorCode::MissingRows, format!("another program has {}", deeds.join(", and has ")))
        .with_field("file", missing.first().or(returned.first()).unwrap_or(&""))
        .with_hint(format!("{mend}, and {} leaves it as it is from now on", Opt::MissingRows.with("accept")))
}

/// Commits what the answer asks of a load that has nothing else to commit.
pub(super) async fn settle(load: &Load, target: &mut Transaction, round: &mut Round<'_>) -> Result<()> {
    let survey = &round.selection.survey;
    let returned: Vec<&LedgerEntry> = survey.returned.iter().collect();
    loop {
        let state = target.state();
        let is_remembered = load.options.dry_run || accepts(load, state) == state.ledger.settings.accepts_missing_rows;
        let has_tables = state.tables.iter().all(|table| table.columns.is_some());
        if (is_remembered && returned.is_empty()) || !has_tables || load.replaces(state) {
            return Ok(());
        }
        let staged = Staged::without_rows(
            state.tables.iter().map(|table| StagedTable::unchanged(table, &target.state().ledger.settings)).collect(),
        );
        target.claim_load_id().await?;
        let mut done = round.reporter.clone();
        let tables =
            load.request.runtime.unless_cancelled(revise(load, target, &staged, None, &returned, &mut done)).await?;
        if !returned.is_empty() {
            done.report.status = if load.options.dry_run { Status::Passed } else { Status::Unloaded };
            done.report.unloaded_files = returned.iter().flat_map(|entry| entry.source_files.iter().cloned()).collect();
        }
        let mut commit = Commit { tables, attempt: target.attempt(load, done.report.clone()) };
        // The counts would not hold after a conflict.
        account(load, target, &Survey { returned: survey.returned.clone(), ..Survey::default() }, &mut commit).await?;
        if target.commit(load, &commit).await? == CommitOutcome::Committed {
            round.reporter = done;
            return Ok(());
        }
    }
}
