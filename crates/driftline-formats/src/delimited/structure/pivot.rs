//! A pivot table's rows for its groups. They have a name like any other row, and no word for total, so they are known
//! only by this: each sums the rows beneath it, or above it, and together they make the grand total.

use driftline_values::Amount;

use super::Place;
use super::cell::{Cell, readings};
use super::sums::Sums;

/// The rows of a larger table are not kept.
const MAX_CELLS: usize = 200_000;
/// How deep groups may nest, counting their rows as a level.
const MAX_LEVELS: u32 = 5;

type Row = (Place, Vec<Cell>);

/// The rows down to the first total that does not sum them.
#[derive(Default)]
pub(super) struct Pivot {
    rows: Vec<Row>,
    cells: usize,
    total: Option<Row>,
}

impl Pivot {
    pub(super) fn add(&mut self, place: Place, cells: &[Cell]) {
        if self.total.is_none() && self.cells <= MAX_CELLS {
            self.cells += cells.len();
            self.rows.push((place, cells.to_vec()));
        }
    }

    pub(super) fn close(&mut self, place: Place, total: &[Cell]) {
        self.total.get_or_insert_with(|| (place, total.to_vec()));
    }

    /// The rows of the groups, if they explain the total at `place`.
    pub(super) fn groups(&self, place: Place) -> Option<Vec<Place>> {
        let (_, total) = self.total.as_ref().filter(|(own, _)| *own == place && self.cells <= MAX_CELLS)?;
        let mut whole = Sums::new(total.len());
        self.rows.iter().for_each(|(_, cells)| whole.add(cells));
        (2..=MAX_LEVELS).find_map(|levels| {
            // Each level holds the total once.
            let is_held = |(column, mark, own): &(usize, usize, Amount)| {
                let multiple = Amount { value: own.value * f64::from(levels), ..*own };
                own.value != 0.0 && whole.get(*column, *mark).is_exactly(multiple)
            };
            let columns: Vec<_> = readings(total).filter(is_held).map(|(column, mark, _)| (column, mark)).collect();
            // A row of zeros could belong to any level, and changes no sum.
            let has_amount = |(_, cells): &&Row| columns.iter().any(|column| amount_in(cells, *column).value != 0.0);
            let rows = || self.rows.iter().filter(has_amount);
            outline(rows(), &columns, total, levels).or_else(|| outline(rows().rev(), &columns, total, levels))
        })
    }
}

fn amount_in(cells: &[Cell], (column, mark): (usize, usize)) -> Amount {
    let amount = cells.get(column).and_then(Cell::amounts).and_then(|amounts| amounts[mark]);
    amount.unwrap_or(Amount { value: 0.0, places: 0 })
}

/// The rows of the groups, if each comes before its own rows and no row is left over.
fn outline<'a>(
    rows: impl Iterator<Item = &'a Row>,
    columns: &[(usize, usize)],
    total: &[Cell],
    levels: u32,
) -> Option<Vec<Place>> {
    let mut outline = Outline { rows, columns, width: total.len(), groups: Vec::new(), sums_several: false };
    outline.take_parts(total, levels)?;
    (outline.sums_several && outline.rows.next().is_none()).then_some(outline.groups)
}

struct Outline<'a, Rows> {
    rows: Rows,
    /// Those that are summed, each with the reading that is.
    columns: &'a [(usize, usize)],
    width: usize,
    groups: Vec<Place>,
    /// Some group has more than one row, so the table does not merely have each row twice.
    sums_several: bool,
}

impl<'a, Rows: Iterator<Item = &'a Row>> Outline<'_, Rows> {
    /// Takes rows until they add up to `total`. Above the lowest level each is a group, whose own rows come next.
    fn take_parts(&mut self, total: &[Cell], level: u32) -> Option<()> {
        let columns = self.columns;
        let is_reached = |sums: &Sums| columns.iter().all(|at| sums.get(at.0, at.1).is_exactly(amount_in(total, *at)));
        let mut sums = Sums::new(self.width);
        while !is_reached(&sums) {
            let (place, cells) = self.rows.next()?;
            sums.add(cells);
            if level > 1 {
                self.groups.push(*place);
                self.take_parts(cells, level - 1)?;
            }
        }
        self.sums_several |= level == 1 && sums.rows > 1;
        Some(())
    }
}
