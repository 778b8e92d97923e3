//! Decides one key of a table that has a row for each.

use driftline_core::Result;
use driftline_core::target::Deletes;

use super::events::{Kind, Row};
use super::outcome::Outcome;
use super::steps::{Step, check_gives_nothing, check_takes_nothing, filled, steps};
use super::table::Table;

pub(super) fn decide(table: &Table, stored: &[Row], new: &[Row], outcome: &mut Outcome) -> Result<()> {
    let before = stored.iter().max_by_key(|row| table.priority(row));
    let was_live = before.is_some_and(Row::is_current);
    let mut current = before.cloned();
    let mut leader = before.map(|row| table.priority(row));
    if let Some(first) = new.first().filter(|_| !was_live) {
        leader = leader.max(table.deleted.of_key(first.key_hash).iter().map(|it| it.priority()).max());
    }
    let mut is_deleted_by_row = false;
    for step in steps(table, new) {
        let (unit, row) = match step {
            Step::Logged(_) => continue,
            Step::Truth { unit, row, .. } => (unit, row),
            Step::Ordered(row) if row.kind == Kind::Delete && table.deletes() == Deletes::Keep => continue,
            Step::Ordered(row) => {
                let priority = table.priority(row);
                if let Some(leader) = leader.filter(|leader| *leader > priority) {
                    table.check_order(row.sender, leader.1)?;
                    check_gives_nothing(table, row, current.as_ref().filter(|_| leader.1 > priority.1))?;
                    // It is the last row that the key had before it was deleted.
                    let is_last = current.as_ref().is_none_or(|it| !it.is_current() && table.priority(it) < priority);
                    if row.kind == Kind::Put && table.deletes() == Deletes::Mark && is_last {
                        let deleted_at = current.as_ref().map_or(table.now, |marked| marked.deleted_at);
                        current = Some(Row { deleted_at, ..filled(table, row, current.as_ref())? });
                    }
                    continue;
                }
                if leader.is_none() && row.kind == Kind::Put {
                    table.check_not_among_forgotten(row)?;
                }
                if row.kind == Kind::Put && leader.is_some_and(|leader| leader.1 > priority.1) {
                    check_takes_nothing(table, row, current.as_ref().filter(|row| row.is_current()))?;
                }
                leader = Some(priority);
                is_deleted_by_row = row.kind == Kind::Delete;
                if is_deleted_by_row {
                    outcome.note_delete(table, row);
                }
                (table.unit_of(row), Some(row).filter(|_| !is_deleted_by_row))
            }
        };
        let live = current.as_ref().filter(|row| row.is_current());
        match (row, live) {
            (Some(row), _) => {
                outcome.units[unit].added += u64::from(live.is_none());
                outcome.has_returned_keys |= live.is_none() && before.is_some();
                current = Some(filled(table, row, live)?);
            }
            (None, Some(live)) if table.deletes() != Deletes::Keep && !table.senders[live.sender].is_apart => {
                outcome.units[unit].removed += 1;
                current = (table.deletes() == Deletes::Mark).then(|| Row { deleted_at: table.now, ..live.clone() });
            }
            (None, _) => {}
        }
    }

    let is_live = current.as_ref().is_some_and(Row::is_current);
    let is_new = current.as_ref().is_some_and(|row| row.kind != Kind::Stored);
    let is_alike = || current.as_ref().zip(before).is_some_and(|(now, before)| table.layout.are_alike(now, before));
    let is_as_mirrored = table.database.is_some() && was_live && is_live && stored.len() == 1 && is_alike();
    if is_as_mirrored || (!is_new && was_live == is_live) {
        return Ok(());
    }
    if was_live && !is_live {
        outcome.changes.removed += 1;
        outcome.deleting_rows += u64::from(is_deleted_by_row);
    } else if was_live {
        outcome.changes.updated += 1;
    } else {
        outcome.changes.inserted += 1;
    }
    if let Some(before) = before {
        outcome.changes.removed += stored.len() as u64 - 1;
        stored.iter().for_each(|row| outcome.count_move(row.sender, -1));
        // A warehouse's merge would update each repeat of the key.
        let list = if current.is_some() && stored.len() == 1 { &mut outcome.replaced } else { &mut outcome.gone };
        list.push(before.key);
    }
    current.iter().for_each(|row| outcome.write(row));
    Ok(())
}
