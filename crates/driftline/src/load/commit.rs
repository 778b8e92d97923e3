//! Step 5: lands the rows together with what the ledger keeps of them, or keeps the account of a refusal.

use driftline_core::ledger::{Attempt, ColumnChange, LedgerEntry};
use driftline_core::target::{Commit, CommitOutcome, Mode, TableChange, TargetState};
use driftline_core::{Changes, ReadOptions, Result, RowCounts, Status};

use super::census::account;
use super::reconcile::Reconciled;
use super::report::Reporter;
use super::round::Round;
use super::settings::{self, Shapes};
use super::spec::Load;
use super::stage::{Staged, StagedTable};
use super::transaction::Transaction;
use super::verify::nothing_new;
use crate::input::replay::layout_of;
use crate::inspect::{Profiled, ProfiledSource, StoredColumns};

/// What the steps before the commit have come to.
pub(super) struct Revised {
    pub tables: Vec<TableChange>,
    pub rows: RowCounts,
    pub reconciled: Option<Reconciled>,
}

/// `reporter` gets the report that is committed with the rows.
pub(super) async fn commit(
    load: &Load,
    target: &mut Transaction,
    round: &mut Round<'_>,
    staged: &Staged,
    Revised { mut tables, mut rows, mut reconciled }: Revised,
    reporter: &mut Reporter,
) -> Result<CommitOutcome> {
    let columns = column_changes(load, staged, &round.inspector.expected.tables);
    // The rows that a mirror found as they were only served to compare.
    let unchanged = reconciled.as_ref().map_or(0, |reconciled| reconciled.unchanged);
    rows.read -= unchanged;
    rows.loaded -= unchanged;
    let is_idle = load.is_mirror && reconciled.is_some() && !load.replaces(target.state()) && rows.read == 0;
    let is_idle = is_idle
        && columns.is_empty()
        && tables.iter().all(|change| change.deleted.is_none())
        && round.reporter.report.changes == Changes::default();
    if is_idle {
        nothing_new(load, round)?;
        round.selection.skipped += 1;
    }
    let report = &mut round.reporter.report;
    report.rows = rows;
    report.files.loaded = if is_idle { 0 } else { round.inspection.parts.len() as u64 };
    report.status = match load.options.dry_run {
        // It still commits where it stands in its source.
        _ if is_idle => Status::Unchanged,
        true => Status::Passed,
        false => Status::Loaded,
    };
    *reporter = round.report(load, target, round.inspection.findings.refusal().as_ref());

    let state = target.state();
    let mut attempt = Attempt {
        read: to_remember(load, state),
        fresh_ledger: load.replaces(state),
        refused: round.refused.files.clone(),
        unloaded: round.selection.forgotten.clone(),
        columns,
        ..target.attempt(load, reporter.report.clone())
    };
    settings::update(&mut attempt.settings, load, state, staged.tables.iter().map(|table| &table.plan));
    let shapes = (load.mode() == Mode::Merge).then(|| Shapes::of(staged.tables.iter().map(|table| &table.plan)));
    for profiled in &round.inspection.parts {
        let path = &profiled.id().path;
        let earlier = state.ledger.at_path(path);
        let mut entry = entry_for(load, profiled, staged, attempt.load_id);
        entry.place = round.selection.places.to_store(path, attempt.load_id);
        entry.tombstones = reconciled.as_mut().and_then(|it| it.tombstones.remove(path)).map(Box::new);
        entry.shape = shapes.as_ref().map(|shapes| shapes.note(&entry.source_files, &mut attempt.settings));
        if let Some(retired) = round.selection.restated.get(path) {
            if profiled.part.bytes().is_some() {
                entry.earlier_hashes = hashes_of(retired.iter().filter_map(|key| state.ledger.find(key)));
            }
            if retired.len() == earlier.len() {
                attempt.restated.push(path.clone());
            } else {
                attempt.unloaded.extend_from_slice(retired);
            }
        }
        profiled.part.record(entry, earlier, &mut attempt);
    }
    if let Some(first) = tables.first_mut() {
        first.written.rejects.extend_from_slice(&round.refused.rejects);
    }
    attempt.drop_repeated_sources();
    let mut commit = Commit { tables, attempt };
    load.request.runtime.unless_cancelled(account(load, target, &round.selection.survey, &mut commit)).await?;
    if let Some(moves) = reconciled.and_then(|reconciled| reconciled.moves) {
        commit.attempt.loaded.iter_mut().for_each(|entry| entry.standing_rows = Some(0));
        moves.apply_to(&mut commit.attempt, &state.ledger);
    }
    let outcome = target.commit(load, &commit).await?;
    target.session.matched().apply_to(&mut reporter.report.changes);
    Ok(outcome)
}

/// A refusal that concerns no part, such as that nothing is new, leaves no record.
pub(super) async fn record_refusal(
    load: &Load,
    target: &mut Transaction,
    round: &Round<'_>,
    reporter: &mut Reporter,
) -> Result<()> {
    if round.inspection.findings.refused == 0 {
        return Ok(());
    }
    target.claim_load_id().await?;
    reporter.report.load_id = target.load_id();
    let mut attempt = Attempt { refused: round.refused.files.clone(), ..target.attempt(load, reporter.report.clone()) };
    attempt.drop_repeated_sources();
    target.session.refuse(&attempt, &round.refused.rejects).await
}

fn entry_for(load: &Load, profiled: &Profiled, staged: &Staged, load_id: u64) -> LedgerEntry {
    // The rejects of sections cannot be replayed.
    let has_rejects = |own: &&ProfiledSource| matches!(&staged.tables[..], [only] if only.receipt.rejects.contains_key(own.source.name()));
    let layout = |own: &ProfiledSource| layout_of(own.source.name(), &own.profile, load.mode() == Mode::Merge);
    let source_files = profiled.source_files();
    let unwritten = |table: &StagedTable| source_files.iter().map(|name| table.receipt.unwritten_in(name)).sum::<u64>();
    LedgerEntry {
        standing_rows: Some(profiled.rows().saturating_sub(staged.tables.iter().map(unwritten).sum())),
        file: profiled.part.fingerprint(profiled.hash.as_deref().unwrap_or_default()),
        load_id,
        source_files,
        rows_read: profiled.rows(),
        final_line_end: profiled.final_line_end(),
        cursor: None,
        is_replay: false,
        earlier_hashes: Vec::new(),
        place: None,
        shape: None,
        slice: None,
        tombstones: None,
        layouts: profiled.sources.iter().filter(has_rejects).map(layout).collect(),
    }
}

/// Content that is restated stays known.
fn hashes_of<'a>(entries: impl Iterator<Item = &'a LedgerEntry>) -> Vec<String> {
    let with_rows = entries.filter(|entry| entry.rows_read > 0);
    let mut hashes: Vec<String> = with_rows.flat_map(LedgerEntry::hashes).map(String::from).collect();
    hashes.sort();
    hashes.dedup();
    hashes
}

/// The staged columns that the tables lacked, or had in another type.
fn column_changes(load: &Load, staged: &Staged, stored: &[StoredColumns]) -> Vec<ColumnChange> {
    let mut changes = Vec::new();
    for (index, (table, stored)) in staged.tables.iter().zip(stored).enumerate() {
        let section = load.request.sections().get(index).map(|section| section.table.as_str());
        for (place, column) in table.plan.columns.iter().enumerate() {
            // A stored column keeps its position.
            if stored.columns.get(place).is_none_or(|old| old.ty != column.ty) {
                let first = table.plan.sources.iter().find(|source| source.given().any(|given| given == place));
                changes.push(ColumnChange::new(section, column, first.map(|source| source.name())));
            }
        }
    }
    changes
}

/// This load's reading settings over the earlier ones. A contract is given each time, and so its settings are not kept.
fn to_remember(load: &Load, state: &TargetState) -> ReadOptions {
    let mut given = load.request.options.read.clone();
    let names_last_row = |range: &&mut String| range.contains(':') && range.ends_with(|c: char| c.is_ascii_digit());
    // The next file may well have more rows than the cells that were named for this one.
    if let Some(range) = given.range.as_mut().filter(names_last_row) {
        range.push('+');
    }
    given.or(&load.remembered(state))
}
