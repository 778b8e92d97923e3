//! Decides one key of a table that keeps every version.

use driftline_core::Result;
use driftline_core::target::Deletes;

use super::events::{Kind, NO_TIME, Priority, Row};
use super::outcome::Outcome;
use super::steps::{Step, check_gives_nothing, filled, steps};
use super::table::Table;

/// A version begins here, or the key is deleted. It lasts until the next point.
struct Point<'a> {
    time: i64,
    priority: Priority<'a>,
    version: Option<Row<'a>>,
}

struct Timeline<'t, 'a> {
    table: &'t Table<'t>,
    points: Vec<Point<'a>>,
}

pub(super) fn decide<'a>(table: &'a Table, stored: &[Row<'a>], new: &[Row<'a>], outcome: &mut Outcome) -> Result<()> {
    let mut timeline = Timeline::of(table, stored, new.first());
    let known_until = timeline.points.last().map_or(NO_TIME, |point| point.time);
    let mut steps = steps(table, new);
    // The order of a column that is no time must become that of the times which the versions are given.
    steps.sort_by_key(|step| if let Step::Ordered(row) = step { table.priority(row).0 } else { &[] });
    for step in steps {
        match step {
            Step::Ordered(row) => timeline.take_ordered(row, outcome)?,
            // It is being read a second time.
            Step::Logged(row) if row.time <= known_until => {}
            Step::Logged(row) => {
                let version = Some(row).filter(|row| row.kind == Kind::LoggedPut);
                timeline.take_last(0, version, row.time, true, outcome)?;
            }
            Step::Truth { unit, row, time } => {
                let is_of_this_read = time != NO_TIME && time > known_until;
                timeline.take_last(
                    unit,
                    row,
                    if time == NO_TIME { table.now } else { time },
                    is_of_this_read,
                    outcome,
                )?;
            }
        }
    }
    timeline.finish(stored, outcome);
    Ok(())
}

impl<'t: 'a, 'a> Timeline<'t, 'a> {
    fn of(table: &'t Table, stored: &[Row<'a>], new: Option<&Row>) -> Self {
        let mut versions: Vec<&Row> = stored.iter().collect();
        versions.sort_by_key(|row| (row.time, row.valid_to == NO_TIME, row.valid_to, table.priority(row)));
        let mut points = Vec::new();
        for (at, row) in versions.iter().enumerate() {
            let priority = table.priority(row);
            points.push(Point { time: row.time, priority, version: Some((*row).clone()) });
            // A row that was marked before the history began has no end of its own.
            let end = if row.valid_to == NO_TIME { row.deleted_at } else { row.valid_to };
            if end != NO_TIME && versions.get(at + 1).is_none_or(|next| next.time != end) {
                points.push(Point { time: end, priority, version: None });
            }
        }
        let mut timeline = Self { table, points };
        for tombstone in new.map_or(&[][..], |row| table.deleted.of_key(row.key_hash)) {
            timeline.restore_delete(tombstone.priority(), tombstone.time);
        }
        timeline
    }

    /// The versions do not show a delete that met none, nor which file a delete came from.
    fn restore_delete(&mut self, priority: Priority<'a>, time: i64) {
        let at = self.place_of(priority, time);
        match at.checked_sub(1).map(|before| &mut self.points[before]) {
            Some(before) if before.version.is_none() && (time == NO_TIME || before.time == time) => {
                before.priority = before.priority.max(priority)
            }
            Some(before) if before.version.is_some() => {}
            _ => {
                let time =
                    if time == NO_TIME { self.points.get(at).map_or(self.table.now, |next| next.time) } else { time };
                self.points.insert(at, Point { time, priority, version: None });
            }
        }
    }

    /// After all that is no later.
    fn place_of(&self, priority: Priority, time: i64) -> usize {
        let is_earlier = |point: &Point| {
            if self.table.layout.has_timed_order() { point.time <= time } else { point.priority <= priority }
        };
        self.points.iter().rposition(is_earlier).map_or(0, |last| last + 1)
    }

    fn take_ordered(&mut self, row: &Row<'a>, outcome: &mut Outcome) -> Result<()> {
        let table = self.table;
        let priority = table.priority(row);
        let version = Some(row).filter(|row| row.kind == Kind::Put);
        if version.is_none() && table.deletes() == Deletes::Keep {
            return Ok(());
        }
        let mut at = self.place_of(priority, row.time);
        let mut time = row.time;
        if table.layout.has_timed_order() {
            if let Some(same) = at.checked_sub(1).filter(|before| self.points[*before].time == time) {
                let Point { priority: (_, rank, line), version: known, .. } = &self.points[same];
                let is_alike =
                    known.as_ref().zip(version).is_some_and(|(known, new)| table.layout.are_alike(known, new));
                if is_alike || (*rank, *line) > (priority.1, priority.2) {
                    return Ok(());
                }
                self.points.remove(same);
                at = same;
            }
        } else if let Some(later) = self.points.get(at) {
            // It was never the current one.
            table.check_order(row.sender, later.priority.1)?;
            time = later.time;
        } else {
            time = self.after_all(table.now);
        }
        check_gives_nothing(table, row, self.points.get(at).and_then(|later| later.version.as_ref()))?;
        match version {
            None => outcome.note_delete(table, row),
            Some(_) if self.version_before(at).is_none() => table.check_not_among_forgotten(row)?,
            Some(_) => {}
        }
        outcome.deleting_rows += u64::from(version.is_none() && self.version_before(at).is_some());
        self.insert(at, table.unit_of(row), Point { time, priority, version: version.cloned() }, outcome)
    }

    /// With `may_replace`, it takes the place of what the same transaction did before.
    fn take_last(
        &mut self,
        unit: usize,
        row: Option<&Row<'a>>,
        time: i64,
        may_replace: bool,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let table = self.table;
        let last = self.version_before(self.points.len());
        if row.is_none()
            && (table.deletes() == Deletes::Keep || last.is_none_or(|last| table.senders[last.sender].is_apart))
        {
            return Ok(());
        }
        self.points.pop_if(|last| may_replace && last.time == time);
        let priority = row.map_or((&[][..], 0, 0), |row| table.priority(row));
        let point = Point { time: self.after_all(time), priority, version: row.cloned() };
        self.insert(self.points.len(), unit, point, outcome)
    }

    fn after_all(&self, time: i64) -> i64 {
        self.points.last().map_or(time, |last| time.max(last.time + 1))
    }

    fn version_before(&self, at: usize) -> Option<&Row<'a>> {
        self.points[..at].last()?.version.as_ref()
    }

    /// A version that is as the one before it adds nothing.
    fn insert(&mut self, at: usize, unit: usize, mut point: Point<'a>, outcome: &mut Outcome) -> Result<()> {
        let before = self.version_before(at);
        point.version = point.version.map(|row| filled(self.table, &row, before)).transpose()?;
        match (before, &point.version) {
            (Some(before), Some(row)) if self.table.layout.are_alike(before, row) => return Ok(()),
            (None, Some(_)) => outcome.units[unit].added += 1,
            (Some(_), None) => outcome.units[unit].removed += 1,
            _ => {}
        }
        self.points.insert(at, point);
        Ok(())
    }

    /// Writes all of the key's versions again, if any has changed.
    fn finish(self, stored: &[Row], outcome: &mut Outcome) {
        let marks = self.table.deletes() == Deletes::Mark;
        let mut versions = Vec::new();
        let mut has_changed = false;
        for (at, point) in self.points.iter().enumerate() {
            let Some(old) = &point.version else { continue };
            let next = self.points.get(at + 1);
            let is_deleted = next.is_some_and(|next| next.version.is_none());
            let valid_to = next.map_or(NO_TIME, |next| next.time);
            let deleted_at = if is_deleted && (marks || old.deleted_at != NO_TIME) { valid_to } else { NO_TIME };
            let is_new = old.kind != Kind::Stored;
            if is_new && self.version_before(at).is_some() {
                outcome.changes.updated += 1;
            } else if is_new {
                outcome.changes.inserted += 1;
            }
            outcome.changes.removed += u64::from(is_deleted && (is_new || old.is_current()));
            has_changed |= is_new || valid_to != old.valid_to;
            versions.push(Row { time: point.time, valid_to, deleted_at, ..old.clone() });
        }
        if has_changed || versions.len() != stored.len() {
            stored.iter().for_each(|row| outcome.count_move(row.sender, -1));
            stored.first().into_iter().for_each(|row| outcome.gone.push(row.key));
            versions.iter().for_each(|row| outcome.write(row));
        }
    }
}
