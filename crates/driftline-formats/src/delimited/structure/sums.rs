//! Running sums of every column, and whether a number is the sum of a stretch of rows.

use driftline_values::Amount;

use super::cell::Cell;

/// How far floats may be off, as a share of all that was added.
const FLOAT_ERROR: f64 = 1e-12;
/// However many rows were rounded, a sum is off by no more than this share of it.
const MOST_ROUNDING: f64 = 0.1;
/// The same for whole numbers, which are more often counted than rounded.
const MOST_ROUNDING_OF_INTEGERS: f64 = 0.01;

/// No one of so many values is likely to be near the sum of the others.
const TERMS_TO_RESEMBLE: u64 = 5;

/// Of one column under one mark.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sum {
    value: f64,
    /// The sum without signs, from the first row on.
    magnitude: f64,
    /// The most that rounding can have taken from the values, or added.
    rounding: f64,
    /// The values other than zero.
    pub terms: u64,
    fractions: u64,
    /// The values that are numbers only under the other mark.
    misread: u64,
}

fn half_of_last_place(amount: Amount) -> f64 {
    0.5 / 10_f64.powi(amount.places.cast_signed())
}

impl Sum {
    fn add(&mut self, amount: Option<Amount>) {
        let Some(amount) = amount else {
            self.misread += 1;
            return;
        };
        self.value += amount.value;
        self.magnitude += amount.value.abs();
        self.rounding += half_of_last_place(amount);
        self.terms += u64::from(amount.value != 0.0);
        self.fractions += u64::from(amount.places > 0);
    }

    /// What was added since it was `earlier`.
    pub(super) fn since(self, earlier: Self) -> Self {
        Self {
            value: self.value - earlier.value,
            magnitude: self.magnitude,
            rounding: self.rounding - earlier.rounding,
            terms: self.terms - earlier.terms,
            fractions: self.fractions - earlier.fractions,
            misread: self.misread - earlier.misread,
        }
    }

    pub(super) fn is_exactly(self, total: Amount) -> bool {
        self.is_within(total, 0.0)
    }

    pub(super) fn rounds_to(self, total: Amount) -> bool {
        let are_integers = self.fractions == 0 && total.places == 0;
        let most = total.value.abs() * if are_integers { MOST_ROUNDING_OF_INTEGERS } else { MOST_ROUNDING };
        // One value is copied to its total, which may show fewer places.
        let of_terms = if self.terms > 1 { self.rounding } else { 0.0 };
        self.is_within(total, most.min(of_terms + half_of_last_place(total)))
    }

    pub(super) fn resembles(self, total: Amount) -> bool {
        let is_close = self.is_within(total, self.value.abs() * MOST_ROUNDING);
        total.value != 0.0 && self.terms >= TERMS_TO_RESEMBLE && (is_close || self.is_multiple_of(total))
    }

    /// Whether it is two or three times the total, as where each group's sum stands among its rows.
    pub(super) fn is_multiple_of(self, total: Amount) -> bool {
        let is_times = |times: f64| {
            let multiple = Amount { value: total.value * times, ..total };
            if self.fractions > 0 { self.rounds_to(multiple) } else { self.is_exactly(multiple) }
        };
        total.value != 0.0 && self.terms >= TERMS_TO_RESEMBLE && (is_times(2.0) || is_times(3.0))
    }

    fn is_within(self, total: Amount, tolerance: f64) -> bool {
        self.misread == 0 && (self.value - total.value).abs() <= tolerance + self.magnitude * FLOAT_ERROR
    }
}

/// A sum for each column and mark.
#[derive(Clone, Debug)]
pub(super) struct Sums {
    pub rows: u64,
    columns: Vec<[Sum; 2]>,
}

impl Sums {
    pub(super) fn new(columns: usize) -> Self {
        Self { rows: 0, columns: vec![Default::default(); columns] }
    }

    pub(super) fn add(&mut self, cells: &[Cell]) {
        self.rows += 1;
        for (sums, cell) in self.columns.iter_mut().zip(cells) {
            if let Some(amounts) = cell.amounts() {
                sums.iter_mut().zip(amounts).for_each(|(sum, amount)| sum.add(amount));
            }
        }
    }

    /// `mark` is a position in a cell's [`Amounts`](super::cell::Amounts).
    pub(super) fn get(&self, column: usize, mark: usize) -> Sum {
        self.columns.get(column).map_or_else(Sum::default, |sums| sums[mark])
    }
}
