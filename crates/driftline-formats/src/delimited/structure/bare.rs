//! Totals and subtotals that have no label: rows of sums and counts, with a gap where every other row has a value.

use super::Place;
use super::above::Above;
use super::cell::{Cell, readings};
use super::row::YEARS;
use super::running_sums::RunningSums;

/// With fewer rows above it, a row could add up by chance.
pub(super) const ROWS_TO_RULE_OUT_CHANCE: u64 = 5;
/// The same for amounts with a fraction, though not surely enough to set the row aside.
const AMOUNTS_TO_DOUBT_CHANCE: u64 = 3;

/// A row that is shaped as such a total.
pub(super) struct Candidate {
    place: Place,
    rows_above: u64,
    /// Its cells, less the names that were filled down into it.
    figures: Vec<Cell>,
    /// It has nothing but numbers and empty cells, which no row of data would.
    is_nameless: bool,
}

impl Candidate {
    pub(super) fn of(above: &Above, place: Place, cells: &[Cell]) -> Option<Self> {
        let columns = || 0..above.filled.len();
        let is_left_empty = |column: usize| is_empty(cells, column) && above.all_fill(column);
        // A count may stand where the names do.
        let lacks_name = |column: usize| above.all_name(column) && !cells.get(column).is_some_and(Cell::is_other);
        let gap = columns().find(|column| is_left_empty(*column) || lacks_name(*column))?;
        if cells.iter().any(Cell::is_other) && !columns().any(lacks_name) {
            return None;
        }
        let as_figure = |(column, cell): (usize, &Cell)| match cell {
            Cell::Other(_) => above.ends_with(column, cell).then_some(Cell::Empty),
            _ if column < gap && is_year(cell) && above.ends_with(column, cell) => Some(Cell::Empty),
            _ => Some(*cell),
        };
        let figures: Vec<Cell> = cells.iter().enumerate().map(as_figure).collect::<Option<_>>()?;
        let is_nameless =
            columns().any(is_left_empty) && cells.iter().all(|cell| matches!(cell, Cell::Empty | Cell::Number(_)));
        Some(Self { place, rows_above: above.rows, figures, is_nameless })
    }
}

pub(super) fn is_empty(cells: &[Cell], column: usize) -> bool {
    matches!(cells.get(column), None | Some(Cell::Empty))
}

fn is_year(cell: &Cell) -> bool {
    matches!(cell, Cell::Number([Some(year), _]) if year.places == 0 && YEARS.contains(&(year.value as u32)))
}

/// A candidate that sums a group of rows exactly.
struct Summing {
    place: Place,
    rows_above: u64,
    /// How many values it sums.
    terms: u64,
    has_fraction: bool,
}

enum Finding {
    Data,
    Totals,
    Doubtful(Place),
}

/// The candidates so far.
pub(super) struct Unlabelled {
    /// The user has said that the file has totals.
    are_declared: bool,
    summing: Vec<Summing>,
    /// The latest one that is a total only if it is the last row, after the count of rows above it.
    closing: Option<(u64, Place)>,
}

impl Unlabelled {
    pub(super) fn new(are_declared: bool) -> Self {
        Self { are_declared, summing: Vec::new(), closing: None }
    }

    /// Takes a candidate if it sums a group, and says whether it did.
    pub(super) fn take_summing(&mut self, running_sums: &mut RunningSums, candidate: &Candidate) -> bool {
        let Some(terms) = running_sums.enter_bare(&candidate.figures) else { return false };
        let has_fraction = readings(&candidate.figures).any(|(.., total)| total.places > 0);
        self.summing.push(Summing { place: candidate.place, rows_above: candidate.rows_above, terms, has_fraction });
        true
    }

    /// Notes one that is counted as data for now. Says whether it sums the whole table: to zero, or with rows in doubt.
    pub(super) fn note_closing(&mut self, running_sums: &RunningSums, candidate: &Candidate) -> bool {
        let Candidate { place, rows_above, ref figures, is_nameless } = *candidate;
        let sums = rows_above >= ROWS_TO_RULE_OUT_CHANCE
            && running_sums.terms_of_whole(figures).is_some_and(|terms| terms > 0 || is_nameless);
        if sums || (is_nameless && self.are_declared) {
            self.closing = Some((rows_above, place));
        }
        sums
    }

    /// Forgets the summing rows from the byte `start` on.
    pub(super) fn forget_from(&mut self, start: u64) {
        self.summing.retain(|row| row.place.start < start);
    }

    /// The totals of a table of `rows` rows, or else a row that is in doubt. `last_labelled` is the last row with a
    /// label that sums.
    pub(super) fn finish(&self, rows: u64, last_labelled: Option<Place>) -> Result<Vec<Place>, Place> {
        let is_left_out = |row: &Summing| last_labelled.is_some_and(|total| total.start > row.place.start);
        let is_last = |row: &&Summing| row.rows_above == rows;
        let mut totals: Vec<Place> = match weigh(&self.summing, rows, self.summing.first().is_some_and(is_left_out)) {
            Finding::Doubtful(place) if !self.are_declared => return Err(place),
            Finding::Totals | Finding::Doubtful(_) => self.summing.iter().map(|row| row.place).collect(),
            Finding::Data if self.are_declared => {
                self.summing.last().filter(is_last).map(|row| row.place).into_iter().collect()
            }
            Finding::Data => Vec::new(),
        };
        totals.extend(self.closing.filter(|(rows_above, _)| rows_above + 1 == rows).map(|(_, place)| place));
        Ok(totals)
    }
}

/// One such row proves little, but they bear each other out. So does a labelled total that leaves them out of its sum.
fn weigh(found: &[Summing], rows: u64, has_labelled_total: bool) -> Finding {
    let sums_several = found.iter().any(|row| row.terms > 1);
    match found {
        [] => Finding::Data,
        _ if has_labelled_total => Finding::Totals,
        [only] if only.rows_above < rows => Finding::Data,
        [_] if rows >= ROWS_TO_RULE_OUT_CHANCE && sums_several => Finding::Totals,
        [only] if only.terms >= AMOUNTS_TO_DOUBT_CHANCE && only.has_fraction => Finding::Doubtful(only.place),
        [_, .., last] if sums_several && last.rows_above == rows => Finding::Totals,
        [first, _, ..] if found.iter().filter(|row| row.terms > 1).count() > 1 => Finding::Doubtful(first.place),
        _ => Finding::Data,
    }
}
