//! What a load says of one key, in order.

use driftline_core::{Error, ErrorCode, Opt, Result};

use super::events::{Kind, NO_TIME, Row};
use super::table::Table;

pub(super) enum Step<'r, 'a> {
    /// A put or a delete that takes its place among the others by its order.
    Ordered(&'r Row<'a>),
    /// One that a log has, at its time.
    Logged(&'r Row<'a>),
    /// What the source has now, whatever came before. `time` is [`NO_TIME`] unless the source tells it.
    Truth { unit: usize, row: Option<&'r Row<'a>>, time: i64 },
}

pub(super) fn steps<'r, 'a>(table: &Table, new: &'r [Row<'a>]) -> Vec<Step<'r, 'a>> {
    let mut steps = Vec::new();
    // Only the first of several snapshots that lack the key does anything to it.
    let lacking = |units: std::ops::Range<usize>| {
        let unit = units.into_iter().find(|unit| table.units[*unit].is_complete)?;
        Some(Step::Truth { unit, row: None, time: NO_TIME })
    };
    let mut next = 0;
    for rows in new.chunk_by(|one, other| table.unit_of(one) == table.unit_of(other)) {
        let unit = table.unit_of(&rows[0]);
        steps.extend(lacking(next..unit));
        next = unit + 1;
        let own = rows.iter().filter(|row| matches!(row.kind, Kind::Put | Kind::Delete));
        if !table.units[unit].is_complete && table.database.is_none() {
            steps.extend(own.map(Step::Ordered));
            continue;
        }
        let mut logged: Vec<&Row> =
            rows.iter().filter(|row| matches!(row.kind, Kind::LoggedPut | Kind::LoggedDelete)).collect();
        logged.sort_by_key(|row| row.line);
        steps.extend(logged.into_iter().map(Step::Logged));
        let winner = own.max_by_key(|row| table.priority(row).0);
        let change = rows.iter().find(|row| row.kind == Kind::Changed);
        if winner.is_some() || change.is_some() {
            let time = winner.into_iter().chain(change).map(|row| row.time).find(|time| *time != NO_TIME);
            steps.push(Step::Truth {
                unit,
                row: winner.filter(|row| row.kind == Kind::Put),
                time: time.unwrap_or(NO_TIME),
            });
        }
    }
    steps.extend(lacking(next..table.units.len()));
    steps
}

/// The row, with the values that its key had in the columns that its file lacks.
pub(super) fn filled<'a>(table: &Table, row: &Row<'a>, before: Option<&Row<'a>>) -> Result<Row<'a>> {
    let mut row = Row { kind: Kind::Put, ..row.clone() };
    let Some(before) = before.filter(|_| !table.is_whole) else { return Ok(row) };
    let layout = &table.layout;
    let sender = &table.senders[row.sender];
    for place in (0..layout.columns.len()).filter(|place| !sender.is_given[*place] && layout.order != Some(*place)) {
        if layout.is_null(before, place) {
            continue;
        }
        if sender.unseen.contains(&place) {
            let name = &layout.columns[place].name;
            let cause = format!(
                "it lacks the column `{name}`, which a `derive` or a `check` needs and its keys have values in"
            );
            let hint =
                format!("have it sent with that column; only a plain {} works them out anew", Opt::Mode.with("merge"));
            return Err(Error::new(ErrorCode::ColumnRemoved, cause)
                .in_file(&table.units[sender.unit].name)
                .with_column(name)
                .with_hint(hint));
        }
        layout.take_value(&mut row, before, place);
    }
    Ok(row)
}

/// A row that comes late would have handed its values, or as a delete its nulls, on to a later file that lacks their columns.
pub(super) fn check_gives_nothing(table: &Table, late: &Row, leader: Option<&Row>) -> Result<()> {
    check_columns(table, late, leader, |is_own, is_later| (is_own || late.kind == Kind::Delete) && !is_later)
}

/// A row that comes late and wins would never have met the values of a later file.
pub(super) fn check_takes_nothing(table: &Table, late: &Row, loser: Option<&Row>) -> Result<()> {
    check_columns(table, late, loser, |is_own, is_later| !is_own && is_later)
}

/// `matters` is told whether the late file has a column, and whether the later one has.
fn check_columns(table: &Table, late: &Row, stored: Option<&Row>, matters: impl Fn(bool, bool) -> bool) -> Result<()> {
    let Some(stored) = stored.filter(|stored| stored.kind == Kind::Stored) else { return Ok(()) };
    let [own, later] = [late, stored].map(|row| &table.senders[row.sender]);
    let Some(place) = (0..own.is_given.len()).find(|place| matters(own.is_given[*place], later.is_given[*place]))
    else {
        return Ok(());
    };
    let column = &table.layout.columns[place].name;
    let cause = format!(
        "it comes before {}, which has rows of its keys, and one of the two lacks the column `{column}`",
        table.name_of(later.rank)
    );
    Err(table.too_late(late, cause))
}
