//! Works out how much of a database table a mirror must read.

use std::sync::Mutex;

use driftline_core::ledger::{Cursor, LogMark};
use driftline_core::target::{Deletes, Mode, TargetState};
use driftline_core::{Column, Result};
use driftline_db::{Bucketing, Changed, Rows};

use crate::input::database::{Mirror, OpenTable, hash_of, position_of};
use crate::load::{Load, is_as_left};
use crate::request::{LoadOptions, Request};

/// What a change log says of one table.
#[derive(Debug)]
pub(super) struct TableInLog {
    pub changed: Changed,
    /// What the table's ledger is to keep.
    pub mark: LogMark,
    /// `changed` holds for a table that was last loaded in this round or a later one.
    pub since_round: u64,
    /// The source's own time.
    pub moment: i64,
    /// What the load has found the target to remember.
    pub found: Mutex<Option<Remembered>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Remembered {
    pub keeps_history: bool,
    pub deletes: Option<Deletes>,
    /// The round of its last commit.
    pub round: u64,
}

/// A hash of the options that decide a table's rows, but for those that its target remembers.
pub(super) fn options_hash(request: &Request, options: &LoadOptions) -> String {
    let contract = request.contract.as_ref().map(|contract| &contract.text);
    let source = &request.options;
    let reading = (contract, source.read.names, &source.drift, source.max_reject_percent);
    hash_of(&format!("{reading:?} {} {:?}", options.row_hash, options.partition_by))
}

/// `None` if the target is as it should be. The load becomes a replace where that is the quicker way to the same rows.
pub(super) async fn plan(
    load: &mut Load,
    table: &OpenTable,
    state: &TargetState,
    earlier: Option<&Cursor>,
    log: Option<&TableInLog>,
) -> Result<Option<Mirror>> {
    let options = &load.options;
    let mut mirror = Mirror::new(table, options.cursor.as_deref().unwrap_or_default(), earlier);
    let is_settled =
        options.deletes == state.ledger.settings.deletes && options.history == state.ledger.settings.keeps_history;
    // Another program may have changed any row. But a log's versions would be lost in comparing them all.
    let is_disturbed = load.owns_target
        && state.tables[0].files.is_some()
        && !is_as_left(state)
        && !(options.history && log.is_some());
    if !is_settled || is_disturbed {
        mirror.earlier = None;
    }
    mirror.state.basis = options_hash(&load.request, options);
    mirror.state.log = log.map(|log| log.mark.clone());
    mirror.moment = log.map(|log| log.moment);
    mirror.is_guarded = log.is_none();

    let key = key_of(load, table);
    let can_merge = !key.is_empty();
    match log.filter(|log| !table.has_filter() && !matches!(log.changed, Changed::Unlogged)) {
        Some(log) => {
            let is_ours = |mark: &LogMark| mark.reader == log.mark.reader && mark.round >= log.since_round;
            let is_in_step = mirror
                .earlier_state()
                .is_some_and(|it| it.basis == mirror.state.basis && it.log.as_ref().is_some_and(is_ours));
            let has_own_key = can_merge
                && key
                    .iter()
                    .map(|(at, _)| *at)
                    .eq(table.numbered_columns().filter(|(_, it)| it.key).map(|(at, _)| at));
            match &log.changed {
                Changed::Nothing if is_in_step => return Ok(None),
                Changed::Keys(logged) if is_in_step && has_own_key => mirror.narrow_to(logged),
                _ => {}
            }
        }
        None => {
            let (column, finest) = bucket_column(table, &key, state);
            if !mirror.narrow_by_digests(table, column, finest).await? {
                return Ok(None);
            }
        }
    }

    if let Some(before) = earlier
        .and_then(|cursor| cursor.mirrored.as_ref())
        .filter(|_| !can_merge && log.is_none() && !options.full_refresh)
    {
        load.check_removed_share(before.rows.saturating_sub(mirror.state.rows), before.rows)?;
    }
    // A cursor's deletes are counted before they are allowed, and an archive's are asked about.
    let is_counted = earlier.is_some() && (log.is_none() || options.deletes.is_none());
    let may_replace = load.owns_target || options.full_refresh || !state.tables[0].has_rows;
    let is_anew =
        matches!(mirror.rows, Rows::All) && !is_counted && may_replace && !load.keeps_old_rows() && !load.is_snapshot;
    if load.mode() == Mode::Merge
        && (!can_merge || (is_anew && (load.owns_target || state.tables[0].columns.is_some())))
    {
        load.options.mode = Some(Mode::Replace);
    }
    if load.replaces(state) {
        mirror.rows = Rows::All;
    }
    load.is_mirror = true;
    Ok(Some(mirror))
}

/// The columns by which rows are merged, each with its position in the table, and in the type that the contract gives it.
fn key_of(load: &Load, table: &OpenTable) -> Vec<(usize, Column)> {
    let rules = load.request.contract.iter().flat_map(|contract| &contract.columns);
    let agreed: Vec<Column> = rules.map(|rule| rule.column.clone()).collect();
    let has_agreed_key = agreed.iter().any(|column| column.key);
    let as_key = |(at, mut column): (usize, Column)| {
        if let Some(agreed) = position_of(&column.name, &agreed).map(|place| &agreed[place]) {
            column.ty =
                if Bucketing::of(&column.ty).suits(&agreed.ty) { column.ty } else { driftline_core::Type::Binary };
            column.key = if has_agreed_key { agreed.key } else { column.key };
        } else if has_agreed_key {
            column.key = false;
        }
        column.key.then_some((at, column))
    };
    let key: Vec<_> = table.numbered_columns().filter_map(as_key).collect();
    // A key that is known by an alias is still one, but divides no buckets.
    let unknown = || {
        table
            .numbered_columns()
            .take(1)
            .map(|(at, column)| (at, Column::new(column.name, driftline_core::Type::Binary)))
    };
    if key.is_empty() && has_agreed_key { unknown().collect() } else { key }
}

/// A part of the key that falls into the same buckets in the source and in the target. Numbers divide best.
fn bucket_column(table: &OpenTable, key: &[(usize, Column)], state: &TargetState) -> (usize, Bucketing) {
    let stored = state.tables[0].columns.as_deref();
    let usable = |(at, column): &(usize, Column)| {
        let bucketing = Bucketing::of(&column.ty);
        let is_stored_alike = |stored: &[Column]| {
            position_of(&column.name, stored).is_some_and(|place| bucketing.suits(&stored[place].ty))
        };
        (bucketing != Bucketing::Whole && stored.is_none_or(is_stored_alike)).then_some((*at, bucketing))
    };
    let any = || (table.numbered_columns().next().map_or(0, |(at, _)| at), Bucketing::Whole);
    key.iter().filter_map(usable).min_by_key(|(_, bucketing)| *bucketing == Bucketing::Letters).unwrap_or_else(any)
}
