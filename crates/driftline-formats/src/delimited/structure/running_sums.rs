//! Whether a row with a word for total sums some stretch of the rows above it.

use std::collections::VecDeque;
use std::sync::Arc;

use driftline_values::Amount;

use super::cell::{Amounts, Cell, readings};
use super::sums::{Sum, Sums};

/// How deep subtotals may nest.
const LEVELS: usize = 8;
/// How many of the latest breaks and totals a group may start at, besides.
const RECENT_STARTS: usize = 8;

/// How a row fits the rows above it, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Misses,
    /// It is zero, as is the sum of its group.
    Zero,
    /// It sums the rows since one that seemed a total, but missed.
    Follows,
    /// It repeats the only row of its group.
    Repeats,
    Sums,
}

/// What is known of a row with a word for total, before any sum.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub label_column: usize,
    /// It lacks a value that the rows of data have.
    pub has_gap: bool,
    /// Its label and its cells are such that it should sum something.
    pub seems_total: bool,
    /// It has a date of its own, as a row of data does.
    pub is_dated: bool,
    /// That is the date of the row above it, and as far as is known not of the row beneath.
    pub ends_day: bool,
    /// Its label is no product's name, so a figure with a unit may be a sum, and not a size.
    pub may_sum_measures: bool,
}

/// How well a row that sums does so.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Match {
    /// Some of its numbers sum nothing, as an average or a price would not.
    pub is_partial: bool,
    /// The one that sums has one digit, and may well do so by chance.
    pub is_small: bool,
}

/// The sums at one row.
#[derive(Clone)]
struct Balance {
    /// Of the rows that are data for sure.
    sure: Sums,
    /// Of those and the rows that may yet turn out to be totals.
    all: Sums,
}

pub(super) struct RunningSums {
    now: Balance,
    opening: Arc<Balance>,
    /// Where the open group of each level starts, the innermost first.
    levels: Vec<Arc<Balance>>,
    recent: VecDeque<Arc<Balance>>,
    after_miss: Option<Arc<Balance>>,
    /// Where the date last changed.
    day_start: Option<Arc<Balance>>,
    /// The columns in which some total has been seen to sum.
    summed: Vec<bool>,
    /// A total has counted a row in doubt as data.
    pub has_summed_doubts: bool,
    /// Of the last row that was entered.
    pub last_match: Match,
}

/// The rows between two sums.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    from: &'a Sums,
    to: &'a Sums,
}

impl Stretch<'_> {
    fn sum(self, column: usize, mark: usize) -> Sum {
        self.to.get(column, mark).since(self.from.get(column, mark))
    }

    fn rows(self) -> u64 {
        self.to.rows - self.from.rows
    }

    /// The reading of a figure that is exactly the sum of its column, with that sum.
    fn exact(self, column: usize, amounts: Amounts) -> Option<(Amount, Sum)> {
        let mut pairs = (0..amounts.len()).filter_map(|mark| Some((amounts[mark]?, self.sum(column, mark))));
        pairs.find(|(total, sum)| sum.is_exactly(*total))
    }

    /// If each figure of a row is an exact sum or the count of the rows: the most values in a sum other than zero.
    fn terms_summed_by(self, cells: &[Cell]) -> Option<u64> {
        let mut terms = 0;
        let mut has_count = false;
        for (column, amounts) in cells.iter().enumerate().filter_map(|(at, cell)| Some((at, cell.amounts()?))) {
            match self.exact(column, amounts) {
                Some((total, sum)) if total.value != 0.0 => terms = terms.max(sum.terms),
                Some(_) => {}
                None if amounts[0].is_some_and(|count| count.value == self.rows() as f64) => has_count = true,
                None => return None,
            }
        }
        (!has_count || terms > 1).then_some(terms)
    }
}

impl RunningSums {
    pub(super) fn new(columns: usize) -> Self {
        let now = Balance { sure: Sums::new(columns), all: Sums::new(columns) };
        let opening = Arc::new(now.clone());
        Self {
            levels: vec![Arc::clone(&opening); LEVELS],
            opening,
            now,
            recent: VecDeque::new(),
            after_miss: None,
            day_start: None,
            summed: vec![false; columns],
            has_summed_doubts: false,
            last_match: Match::default(),
        }
    }

    pub(super) fn add(&mut self, cells: &[Cell]) {
        self.now.sure.add(cells);
        self.now.all.add(cells);
    }

    /// Adds a row that a total may or may not count.
    pub(super) fn add_in_doubt(&mut self, cells: &[Cell]) {
        self.now.all.add(cells);
    }

    /// Lets a group start here.
    pub(super) fn mark(&mut self) {
        self.new_start();
    }

    pub(super) fn start_day(&mut self) {
        self.day_start = Some(Arc::new(self.now.clone()));
    }

    fn new_start(&mut self) -> Arc<Balance> {
        if let Some(last) = self.recent.front().filter(|last| last.all.rows == self.now.all.rows) {
            return Arc::clone(last);
        }
        let here = Arc::new(self.now.clone());
        self.recent.truncate(RECENT_STARTS - 1);
        self.recent.push_front(Arc::clone(&here));
        here
    }

    /// If each figure of a row is exactly the sum or the count of its whole column, with or without the rows in doubt:
    /// the most values in a sum other than zero.
    pub(super) fn terms_of_whole(&self, cells: &[Cell]) -> Option<u64> {
        let sure = Stretch { from: &self.opening.sure, to: &self.now.sure };
        let all = Stretch { from: &self.opening.all, to: &self.now.all };
        sure.terms_summed_by(cells).or_else(|| all.terms_summed_by(cells))
    }

    /// Whether a row above all the others sums them.
    pub(super) fn sums_rows_below(&self, cells: &[Cell], claim: Claim) -> bool {
        let whole = Stretch { from: &self.opening.sure, to: &self.now.sure };
        self.fit(whole, cells, Claim { has_gap: false, ..claim }).0 == Fit::Sums
    }

    /// Whether a row that missed sums the rows that have come since.
    pub(super) fn sums_rows_since_miss(&self, cells: &[Cell], claim: Claim) -> bool {
        let sums = |start: &Arc<Balance>| {
            let stretch = Stretch { from: &start.sure, to: &self.now.sure };
            self.fit(stretch, cells, Claim { has_gap: false, ..claim }).0 == Fit::Sums
        };
        self.after_miss.as_ref().is_some_and(sums)
    }

    /// Whether the last row of the table is too like a total to be data: it is close to the sum of a column, or that
    /// is two or three times as much, as where each group's sum stands among its rows.
    pub(super) fn nearly_sums(&self, cells: &[Cell]) -> bool {
        let whole = Stretch { from: &self.opening.sure, to: &self.now.sure };
        readings(cells).any(|(column, mark, total)| whole.sum(column, mark).resembles(total))
    }

    /// Whether the rows above a total hold it two or three times over.
    pub(super) fn sums_to_multiple(&self, cells: &[Cell]) -> bool {
        let whole = Stretch { from: &self.opening.sure, to: &self.now.sure };
        let is_count = |total: Amount| total.value == whole.rows() as f64;
        readings(cells).any(|(column, mark, total)| whole.sum(column, mark).is_multiple_of(total) && !is_count(total))
    }

    /// Enters a row with no label, if each of its figures is exactly the sum or the count of an open group. Gives the
    /// count of values that were summed.
    pub(super) fn enter_bare(&mut self, cells: &[Cell]) -> Option<u64> {
        let starts = self.levels.iter().zip(0..).chain(self.recent.iter().zip(std::iter::repeat(0)));
        let (terms, level) = starts.chain([(&self.opening, LEVELS - 1)]).find_map(|(start, level)| {
            let stretch = Stretch { from: &start.sure, to: &self.now.sure };
            stretch.terms_summed_by(cells).filter(|terms| *terms > 0).map(|terms| (terms, level))
        })?;
        self.add_in_doubt(cells);
        let here = self.new_start();
        self.levels[..=level].fill(here);
        Some(terms)
    }

    /// Weighs a row against every group that is open, and enters it.
    pub(super) fn enter(&mut self, cells: &[Cell], claim: Claim) -> Fit {
        self.last_match = Match::default();
        let (fit, level) = self.best_fit(cells, claim);
        match fit {
            Fit::Sums | Fit::Zero => {}
            Fit::Misses if !claim.seems_total => self.add(cells),
            Fit::Repeats | Fit::Follows | Fit::Misses => self.now.all.add(cells),
        }
        if matches!(fit, Fit::Sums | Fit::Repeats | Fit::Zero) {
            let here = self.new_start();
            self.levels[..=level].fill(here);
            self.after_miss = None;
        } else if claim.seems_total {
            self.after_miss = Some(Arc::new(self.now.clone()));
        }
        fit
    }

    /// Gives the level of the group too.
    fn best_fit(&mut self, cells: &[Cell], claim: Claim) -> (Fit, usize) {
        let levels = self.levels.iter().zip(0..);
        let others = self.recent.iter().filter(|_| claim.seems_total).zip(std::iter::repeat(0));
        let day = self.day_start.iter().filter(|_| claim.ends_day).zip([0]);
        let mut starts: Vec<_> = levels.chain(others).chain([(&self.opening, LEVELS - 1)]).chain(day).collect();
        starts.dedup_by_key(|(start, _)| Arc::as_ptr(start));

        let mut best = (Fit::Misses, 0);
        for (start, level) in starts {
            let sure = Stretch { from: &start.sure, to: &self.now.sure };
            let all = Stretch { from: &start.all, to: &self.now.all };
            let has_doubts = all.rows() > sure.rows();
            let (fit, column) = self.fit(sure, cells, claim);
            let with_doubts = (fit != Fit::Sums && has_doubts).then(|| self.fit(all, cells, claim));
            let summed_doubts = with_doubts.filter(|(fit, _)| *fit == Fit::Sums);
            if let (Fit::Sums, column) = summed_doubts.unwrap_or((fit, column)) {
                self.has_summed_doubts |= summed_doubts.is_some();
                let stretch = if summed_doubts.is_some() { all } else { sure };
                let sums = |at: usize| {
                    readings(cells).any(|(column, mark, total)| column == at && stretch.sum(at, mark).rounds_to(total))
                };
                self.last_match = Match {
                    is_partial: readings(cells).any(|(column, ..)| cells[column].is_number() && !sums(column)),
                    is_small: readings(cells).all(|(column, _, total)| !sums(column) || total.value.abs() < 10.0),
                };
                self.summed[column] = true;
                return (Fit::Sums, level);
            }
            if fit > best.0 {
                best = (fit, level);
            }
        }
        let follows = |start: &Arc<Balance>| {
            self.fit(Stretch { from: &start.sure, to: &self.now.sure }, cells, claim).0 == Fit::Sums
        };
        let is_chained = best.0 < Fit::Follows && claim.seems_total && self.after_miss.as_ref().is_some_and(follows);
        if is_chained { (Fit::Follows, 0) } else { best }
    }

    /// Gives a column that fits too.
    fn fit(&self, stretch: Stretch, cells: &[Cell], claim: Claim) -> (Fit, usize) {
        let totals = || readings(cells).filter(|(column, ..)| claim.may_sum_measures || cells[*column].is_number());
        if stretch.rows() == 0 {
            return (Fit::Misses, 0);
        } else if totals().all(|(_, _, total)| total.value == 0.0) {
            return (if are_all_exact(stretch, cells) { Fit::Zero } else { Fit::Misses }, 0);
        }
        let mut best = (Fit::Misses, 0);
        for (column, mark, total) in totals() {
            let sum = stretch.sum(column, mark);
            // In rows that are numbered, 3 follows 1 and 2 by chance.
            let is_row_number = column < claim.label_column && sum.terms == 2 && total.value == 3.0;
            if total.value == 0.0 || is_row_number || !sum.rounds_to(total) {
                continue;
            } else if sum.terms > 1 || (claim.has_gap && claim.seems_total && are_all_exact(stretch, cells)) {
                return (Fit::Sums, column);
            } else if best.0 == Fit::Misses && (self.summed[column] || claim.has_gap || are_all_exact(stretch, cells)) {
                best = (Fit::Repeats, column);
            }
        }
        best
    }
}

/// Beside a number, a measure may be a size or a time of day, and has no say.
fn are_all_exact(stretch: Stretch, cells: &[Cell]) -> bool {
    let has_number = cells.iter().any(Cell::is_number);
    let figures = cells.iter().enumerate().filter(|(_, cell)| cell.is_number() || !has_number);
    let mut amounts = figures.filter_map(|(column, cell)| Some((column, cell.amounts()?)));
    amounts.all(|(column, amounts)| stretch.exact(column, amounts).is_some())
}
