//! Which cells of a sheet are read: all, a range or a defined table, and the rows that run on beneath those.

use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result, Totals, Warning, WarningCode};

use super::area::Area;
use super::book::DefinedTable;
use super::choice::{is_named, listed};
use super::row::{Cell, Row};
use super::sample::{Expected, Sample, is_sentence, keep_fitting};
use super::tally::Tally;
use super::value::CellKind;
use crate::delimited::names_summary;

#[derive(Clone)]
pub(super) struct Extent {
    pub area: Area,
    pub table: Option<DefinedTable>,
    /// Rows may run on beneath the area down to this one, which they do not reach.
    floor: Option<u32>,
    /// A defined table's own totals, if they are set aside.
    totals_row: Option<u32>,
    /// No option chose it.
    is_guessed: bool,
}

impl Extent {
    fn of_area(area: Area) -> Self {
        Self { area, table: None, floor: None, totals_row: None, is_guessed: false }
    }

    /// `tables` are the sheet's.
    pub(super) fn choose(tables: &[DefinedTable], options: &ReadOptions, expected: &Expected) -> Result<Self> {
        let mut candidates: Vec<&DefinedTable> = tables.iter().collect();
        match options.range.as_deref() {
            Some(range) if range.contains(':') => return Self::of_range(range, tables),
            Some(name) => candidates.retain(|table| is_named(&table.name, name)),
            None => keep_fitting(&mut candidates, |table| fit(table, expected)),
        }
        match candidates[..] {
            [] => Ok(Self::of_area(Area::WHOLE_SHEET)),
            [table] => Ok(Self {
                area: table.area,
                table: Some(table.clone()),
                floor: Some(floor_beneath(table.area, tables)),
                totals_row: (table.has_totals && options.totals != Some(Totals::Keep)).then_some(table.area.last.0),
                is_guessed: options.range.is_none(),
            }),
            _ => Err(Error::new(
                ErrorCode::AmbiguousLayout,
                format!("there are the defined tables {}", listed(candidates.iter().map(|table| &table.name))),
            )
            .with_hint(format!("give {} the name of one, or two corners such as A5:F15", Opt::Range))),
        }
    }

    fn of_range(range: &str, tables: &[DefinedTable]) -> Result<Self> {
        let corners = range.trim_end().strip_suffix('+');
        let area = Area::parse(corners.unwrap_or(range)).ok_or_else(|| {
            Error::new(ErrorCode::InvalidOption, format!("`{range}` is not a range of cells"))
                .with_hint(format!("give {} two corners, such as A5:F15, or the name of a defined table", Opt::Range))
        })?;
        Ok(Self { floor: corners.map(|_| floor_beneath(area, tables)), ..Self::of_area(area) })
    }

    /// No row beneath it matters.
    pub(super) fn last_row(&self) -> u32 {
        if self.floor.is_some() { u32::MAX } else { self.area.last.0 }
    }

    pub(super) fn cells<'a>(&self, row: &'a Row) -> &'a [Cell] {
        let start = row.cells.partition_point(|cell| cell.column < self.area.first.1);
        let end = row.cells.partition_point(|cell| cell.column <= self.area.last.1);
        &row.cells[start..end]
    }
}

fn fit(table: &DefinedTable, expected: &Expected) -> usize {
    expected.fit(table.headers.iter().map(String::as_str))
}

/// Where the next defined table starts.
fn floor_beneath(area: Area, tables: &[DefinedTable]) -> u32 {
    let is_beneath =
        |other: &Area| other.first.0 > area.last.0 && other.first.1 <= area.last.1 && area.first.1 <= other.last.1;
    tables.iter().map(|table| table.area).filter(is_beneath).map(|other| other.first.0).min().unwrap_or(u32::MAX)
}

/// Follows a sheet's rows, and keeps account of what an extent leaves out.
pub(super) struct Walk<'a> {
    extent: &'a Extent,
    /// The other defined tables, whose cells were left out on purpose.
    others: Vec<Area>,
    /// The row that would run on.
    next_row: u32,
    /// What each of the area's columns held last.
    kinds: Vec<Option<CellKind>>,
    outside: Tally,
    outside_rows: Sample,
    /// The first row that is like the table's, but apart from it.
    stray: Option<u32>,
    /// A row of names comes between the table and that row, which is then another table's.
    has_later_header: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn new(extent: &'a Extent, tables: &[DefinedTable]) -> Self {
        Self {
            extent,
            others: tables.iter().map(|table| table.area).filter(|area| *area != extent.area).collect(),
            next_row: extent.area.last.0.saturating_add(1),
            kinds: Vec::new(),
            outside: Tally::default(),
            outside_rows: Sample::default(),
            stray: None,
            has_later_header: false,
        }
    }

    /// Whether the row is read, as far as it lies in the extent's columns.
    pub(super) fn takes(&mut self, row: &Row) -> bool {
        let area = self.extent.area;
        let is_inside = (area.first.0..=area.last.0).contains(&row.index) && Some(row.index) != self.extent.totals_row;
        let Some(floor) = self.extent.floor else { return is_inside };
        let cells = self.extent.cells(row);
        let runs_on =
            row.index == self.next_row && row.index < floor && self.is_full(cells) && !self.is_note(row, cells);
        if runs_on {
            self.next_row += 1;
        } else if (self.next_row..floor).contains(&row.index) && self.stray.is_none() && self.is_like_rows(row, cells) {
            self.stray = Some(row.index);
        } else if row.index >= self.next_row && self.stray.is_none() {
            self.has_later_header |= cells.len() > 1 && cells.iter().all(|cell| cell.kind == CellKind::Text);
        }
        let is_taken = is_inside || runs_on;
        if is_taken {
            self.remember(cells);
        }
        if !is_taken || cells.len() < row.cells.len() {
            self.set_aside(row, is_taken);
        }
        is_taken
    }

    fn remember(&mut self, cells: &[Cell]) {
        for cell in cells {
            let place = (cell.column - self.extent.area.first.1) as usize;
            if self.kinds.len() <= place {
                self.kinds.resize(place + 1, None);
            }
            self.kinds[place] = Some(cell.kind);
        }
    }

    fn is_full(&self, cells: &[Cell]) -> bool {
        !cells.is_empty() && 2 * cells.len() >= self.kinds.len()
    }

    fn is_as_above(&self, cell: &Cell) -> bool {
        self.kinds.get((cell.column - self.extent.area.first.1) as usize) == Some(&Some(cell.kind))
    }

    /// A note may fill half of a table of two columns.
    fn is_note(&self, row: &Row, cells: &[Cell]) -> bool {
        let [only] = cells else { return false };
        let is_first = only.column == self.extent.area.first.1 && self.kinds.len() > 1;
        is_first && only.kind == CellKind::Text && (!self.is_as_above(only) || is_sentence(row.text(only)))
    }

    fn is_like_rows(&self, row: &Row, cells: &[Cell]) -> bool {
        let is_summary = |cell: &Cell| {
            let text = row.text(cell);
            cell.kind == CellKind::Text && (text.ends_with(':') || names_summary(text.as_bytes()))
        };
        let has_values =
            cells.iter().any(|cell| cell.kind != CellKind::Text && !cell.is_formula && self.is_as_above(cell));
        let fills_all =
            cells.len() == self.kinds.len() && cells.len() > 1 && cells.iter().all(|cell| self.is_as_above(cell));
        self.is_full(cells) && (has_values || fills_all) && !cells.iter().any(is_summary)
    }

    fn set_aside(&mut self, row: &Row, is_taken: bool) {
        let extent = self.extent;
        // Whoever gave a range knows what is above it and beside it.
        let is_beneath = |cell: &Cell| row.index > extent.area.last.0 && extent.area.has_column(cell.column);
        let is_outside =
            |cell: &Cell| !(is_taken && extent.area.has_column(cell.column)) && (extent.is_guessed || is_beneath(cell));
        row.cells.iter().filter(|cell| is_outside(cell)).for_each(|cell| self.outside.add(row, cell));
        if extent.is_guessed && !self.outside_rows.is_full() {
            let is_in_table = |cell: &Cell| self.others.iter().any(|other| other.contains((row.index, cell.column)));
            let rest = row.only(|cell| is_outside(cell) && !is_in_table(cell));
            if rest.cells.len() >= 2 {
                self.outside_rows.push(rest);
            }
        }
    }

    /// Refuses to leave out rows unasked, and gives the warning about what else was left out.
    pub(super) fn finish(&self, expected: &Expected) -> Result<Option<Warning>> {
        let area = self.extent.area;
        let name = match &self.extent.table {
            Some(table) => format!("the table `{}` ({area})", table.name),
            None => format!("the range {area}"),
        };
        if let Some(table) = self.extent.table.as_ref().filter(|_| self.extent.is_guessed) {
            let is_the_one = 2 * self.outside_rows.fit(expected) < fit(table, expected);
            let found = match self.other_table() {
                Some(header) => Some(header).filter(|_| !is_the_one),
                None => self.stray,
            };
            if let Some(row) = found {
                let hint = format!(
                    "give {} to read only the table, or two corners such as A5:F15",
                    Opt::Range.with(&table.name)
                );
                return Err(Error::new(ErrorCode::AmbiguousLayout, format!("there are rows outside {name}"))
                    .at_line(u64::from(row) + 1)
                    .with_hint(hint));
            }
        }
        let has_values = self.kinds.iter().flatten().any(|kind| *kind != CellKind::Text);
        if let Some(row) = self.stray.filter(|_| self.extent.table.is_none() && has_values && !self.has_later_header) {
            return Err(Error::new(
                ErrorCode::AmbiguousLayout,
                format!("there are more rows beneath {name}, after a gap"),
            )
            .at_line(u64::from(row) + 1)
            .with_hint(format!("give {} two corners, with no `+`, that take them in or leave them out", Opt::Range)));
        }
        let what = format!("outside the rows of {name} were set aside");
        Ok(self.outside.warning(WarningCode::RowsSetAside, &what, || format!("{} reads other cells", Opt::Range)))
    }

    /// The first row outside the extent that is a header over two rows of values.
    fn other_table(&self) -> Option<u32> {
        let has_values = |row: &Row| row.cells.iter().any(|cell| cell.kind != CellKind::Text && !cell.is_formula);
        let is_table = |rows: &&[Row]| {
            rows[0].is_all_text() && rows[2].index == rows[0].index + 2 && rows[1..].iter().all(has_values)
        };
        let header = self.outside_rows.rows.windows(3).find(is_table)?[0].index;
        self.outside_rows.holds_table("").then_some(header)
    }
}
