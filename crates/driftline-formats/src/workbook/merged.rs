//! Merged cells, which a workbook stores as a value in the first and nothing in the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use driftline_core::{Error, ErrorCode, Merged, Opt, Result};
use driftline_values::{Shape, shape};

use super::area::Area;
use super::row::{Cell, Row};
use super::value::CellKind;

/// Gives the value of a cell that is merged down to each row that it covers.
pub(super) struct Filler {
    rule: Option<Merged>,
    /// The areas that no row has reached, the next one last.
    waiting: Vec<Area>,
    /// By column.
    open: BTreeMap<u32, Open>,
    filled: Row,
}

struct Open {
    area: Area,
    cell: Cell,
    text: String,
    /// It is a number, and no option says which rows get it.
    is_in_doubt: bool,
}

impl Filler {
    pub(super) fn new(areas: impl Iterator<Item = Area>, rule: Option<Merged>) -> Self {
        let mut waiting: Vec<Area> = areas.filter(|area| area.last.0 > area.first.0).collect();
        waiting.sort_by_key(|area| Reverse(area.first));
        Self { rule, waiting, open: BTreeMap::new(), filled: Row::default() }
    }

    /// Takes each row in turn, with whether it has a cell of its own among those that are read. One that has
    /// none is only the lower half of a tall row. The error is the refusal that is due if the row is read.
    pub(super) fn fill<'a>(&'a mut self, row: &'a Row, has_cells: bool) -> Result<(&'a Row, Option<Error>)> {
        self.open.retain(|_, open| open.area.last.0 >= row.index);
        let is_covered = has_cells && !self.open.is_empty();
        let refusal = if is_covered { self.cover(row)? } else { None };
        while let Some(area) = self.waiting.pop_if(|area| area.first.0 <= row.index) {
            if let Some(cell) = row.at(area.first.1).filter(|_| area.first.0 == row.index) {
                self.start(area, cell, row.text(cell));
            }
        }
        Ok((if is_covered { &self.filled } else { row }, refusal))
    }

    fn start(&mut self, area: Area, cell: &Cell, text: &str) {
        let is_code = text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_written_number = cell.kind == CellKind::Text && !is_code && shape(text.as_bytes()) == Shape::Number;
        let is_number = cell.kind == CellKind::Number || is_written_number;
        if !is_number || self.rule != Some(Merged::First) {
            let is_in_doubt = is_number && self.rule.is_none();
            self.open.insert(cell.column, Open { area, cell: cell.clone(), text: text.into(), is_in_doubt });
        }
    }

    fn cover(&mut self, row: &Row) -> Result<Option<Error>> {
        self.filled.reset(row.index);
        let mut own = row.cells.iter().peekable();
        let mut refusal = None;
        for (&column, open) in &self.open {
            while let Some(cell) = own.next_if(|cell| cell.column < column) {
                self.filled.push_like(cell.column, cell, row.text(cell))?;
            }
            if own.peek().is_none_or(|cell| cell.column != column) {
                self.filled.push_like(column, &open.cell, &open.text)?;
                if open.is_in_doubt && refusal.is_none() {
                    refusal = Some(open.refusal());
                }
            }
        }
        own.try_for_each(|cell| self.filled.push_like(cell.column, cell, row.text(cell)))?;
        Ok(refusal)
    }
}

impl Open {
    fn refusal(&self) -> Error {
        Error::new(
            ErrorCode::AmbiguousLayout,
            format!("the number {} is merged down the cells {}", self.text, self.area),
        )
        .at_line(u64::from(self.area.first.0) + 1)
        .with_hint(format!(
            "give {} if each row has it, as with a year, or {} if they share it, as with an amount",
            Opt::Merged.with("fill"),
            Opt::Merged.with("first")
        ))
    }
}

/// Two rows, the upper of which has names that are merged across several columns.
pub(super) struct Tiers<'a> {
    upper: &'a Row,
    lower: &'a Row,
    areas: &'a [Area],
    /// The areas that lie in the upper row alone, from left to right.
    groups: Vec<Area>,
}

impl<'a> Tiers<'a> {
    pub(super) fn new(upper: &'a Row, lower: &'a Row, areas: &'a [Area]) -> Self {
        let is_group = |area: &Area| area.first.0 == upper.index && area.last.0 == upper.index;
        let mut groups: Vec<Area> = areas.iter().copied().filter(is_group).collect();
        groups.sort_by_key(|area| area.first);
        Self { upper, lower, areas, groups }
    }

    fn group_over(&self, cell: &Cell) -> Option<&'a Cell> {
        let group = self.groups[..self.groups.partition_point(|area| area.first.1 <= cell.column)].last()?;
        self.upper.at(group.first.1).filter(|_| group.has_column(cell.column))
    }

    /// Whether the lower row names the columns of each group. `below` is the row after it.
    pub(super) fn are_one_header(&self, below: Option<&Row>) -> bool {
        let Self { upper, lower, .. } = *self;
        let is_tall_from =
            |row: &Row| self.areas.iter().any(|area| area.first.0 == row.index && area.last.0 > row.index);
        let is_lone = |cell: &&Cell| self.group_over(cell).is_none();
        let grouped = || lower.cells.iter().filter(|cell| !is_lone(cell));
        let names: BTreeSet<&str> = grouped().map(|cell| lower.text(cell)).collect();
        if lower.index != upper.index + 1 || names.len() < 2 || is_tall_from(lower) {
            return false;
        }
        let heads_values = |cell: &Cell| {
            let value = below.and_then(|row| row.at(cell.column));
            shape(lower.text(cell).as_bytes()) == Shape::Text && value.is_some_and(|value| value.kind != CellKind::Text)
        };
        if lower.is_all_text() && grouped().filter(|cell| heads_values(cell)).count() >= 2 {
            return true;
        }
        // With no values to stand out against, each other column must have its name in just one of the rows.
        let has_two_names = lower.cells.iter().filter(is_lone).any(|cell| upper.at(cell.column).is_some());
        let has_lone_names = upper.cells.iter().chain(&lower.cells).any(|cell| is_lone(&cell));
        !has_two_names && (is_tall_from(upper) || (has_lone_names && lower.is_all_text()))
    }

    /// In the place of the upper row. Groups are left out where the lower row tells all columns apart, as in text.
    pub(super) fn joined(&self) -> Result<Row> {
        let Self { upper, lower, .. } = *self;
        let are_distinct = lower.texts().collect::<BTreeSet<_>>().len() == lower.cells.len();
        let is_enough = are_distinct && upper.cells.iter().all(|cell| lower.at(cell.column).is_some());
        let mut names: BTreeMap<u32, (&Cell, String)> =
            upper.cells.iter().map(|cell| (cell.column, (cell, upper.text(cell).into()))).collect();
        for cell in &lower.cells {
            let group = self.group_over(cell).filter(|_| !is_enough);
            let prefix = group.map(|group| format!("{} ", upper.text(group))).unwrap_or_default();
            names.insert(cell.column, (group.unwrap_or(cell), prefix + lower.text(cell)));
        }
        let mut joined = Row::default();
        joined.reset(upper.index);
        names.iter().try_for_each(|(column, (cell, name))| joined.push_like(*column, cell, name))?;
        Ok(joined)
    }
}
