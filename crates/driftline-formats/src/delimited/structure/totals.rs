//! Which rows are totals. `running_sums` weighs each, and the verdict is on all of them together.

use driftline_core::Totals;
use driftline_values::{Shape, shape};

use super::above::Above;
use super::bare::{Candidate, Unlabelled, is_empty};
use super::cell::Cell;
use super::pivot::Pivot;
use super::row::Line;
use super::running_sums::{Claim, Fit, Match, RunningSums};
use super::words::{self, Label};
use super::{Place, Preview};

/// A row that has no gap, and this many texts or dates beside one such as `Total Care Ltd`, is no total.
const CELLS_OF_A_RECORD: usize = 3;

/// The best label in a row that has a figure, after its column.
pub(super) fn label_of(preview: &Preview, line: Line) -> Option<(usize, Label)> {
    let mut best: Option<(usize, Label)> = None;
    let mut has_number = false;
    let mut has_measure = false;
    let mut others = 0;
    for (column, value) in line.values().take(preview.width).enumerate() {
        match Cell::of(&value) {
            Cell::Empty => {}
            Cell::Number(_) => has_number = true,
            Cell::Measure(_) => {
                has_measure = true;
                others += 1;
            }
            Cell::Other(_) => match words::label(&value) {
                Some(label) if best.is_none_or(|(_, known)| label > known) => best = Some((column, label)),
                Some(_) => {}
                None => others += usize::from(shape(&value) != Shape::Null),
            },
        }
    }
    let (column, label) = best?;
    let is_full = preview.filled_columns.iter().all(|column| !line.value(*column).is_empty());
    let has_figure = has_number || (has_measure && (!is_full || words::is_no_product(&line.value(column))));
    let is_record = label == Label::Leading && others >= CELLS_OF_A_RECORD && is_full;
    best.filter(|_| has_figure && !is_record)
}

/// A row with a word for total.
#[derive(Clone, Copy)]
struct Entry {
    place: Place,
    rows_above: u64,
    label: Label,
    claim: Claim,
    fit: Fit,
    matched: Match,
    /// Though it may sum nothing, it follows an empty row, is spelled as no name is, or is near a sum.
    stands_out: bool,
    /// The rows above it sum to two or three times as much.
    is_exceeded: bool,
}

impl Entry {
    /// Whether it sums, and is unlike a row of data besides.
    fn is_convincing(&self) -> bool {
        let is_dated_as_data = self.claim.is_dated && !self.claim.ends_day;
        self.fit >= Fit::Follows && !is_dated_as_data && (self.claim.has_gap || !self.matched.is_partial)
    }

    /// As with `2, Colgate Total, 3.10` beneath two quantities of 1.
    fn may_be_chance(&self) -> bool {
        self.label != Label::Plain && self.matched.is_partial && self.matched.is_small
    }
}

/// A row with a word for total, as the walk sees it.
#[derive(Clone, Copy)]
pub(super) struct Labelled {
    pub column: usize,
    pub label: Label,
    /// It follows an empty row, or its label is more than a name could be.
    pub stands_out: bool,
    pub is_no_product: bool,
}

pub(super) enum Verdict {
    /// These are the totals.
    Totals(Vec<Place>),
    /// There are none, though the last row may have a word for total.
    None { last: Option<Place> },
    /// Some sum, and others do not.
    Mixed { sums: Place, misses: Place },
    /// The last row is like no other, but sums nothing.
    Unexplained(Place),
    /// A row sums, but may do so by chance.
    Doubtful(Place),
    /// The rows above this total hold it several times over, and it is not clear which are subtotals.
    Exceeded(Place),
}

/// The rows that may be totals, from the first row on.
pub(super) struct Tally {
    declared: Option<Totals>,
    running_sums: RunningSums,
    entries: Vec<Entry>,
    /// The cells of the first row, if it has a word for total.
    on_top: Option<Vec<Cell>>,
    unlabelled: Unlabelled,
    pivot: Pivot,
    /// The last row with a label, if it missed: its position among the entries, and its cells.
    heading: Option<(usize, Vec<Cell>)>,
    /// The positions of those that sum the rows beneath them.
    headings: Vec<usize>,
    /// The first row that has a word for total only as part of a name, and sums nothing. The rest are not kept.
    first_name: Option<Place>,
    /// The last row, if it is labelled as an average.
    last_average: Option<Place>,
    /// Those that stand right above a total which does not count them.
    averages: Vec<Place>,
}

impl Tally {
    pub(super) fn new(columns: usize, declared: Option<Totals>) -> Self {
        let running_sums = RunningSums::new(columns);
        Self {
            declared,
            running_sums,
            entries: Vec::new(),
            on_top: None,
            unlabelled: Unlabelled::new(declared == Some(Totals::Skip)),
            pivot: Pivot::default(),
            heading: None,
            headings: Vec::new(),
            first_name: None,
            last_average: None,
            averages: Vec::new(),
        }
    }

    pub(super) fn mark_break(&mut self) {
        if self.declared != Some(Totals::Keep) {
            self.running_sums.mark();
        }
    }

    /// Takes a row with no label if it sums a group of rows, and says whether it did.
    pub(super) fn take_bare(&mut self, candidate: &Candidate) -> bool {
        self.declared != Some(Totals::Keep) && self.unlabelled.take_summing(&mut self.running_sums, candidate)
    }

    /// Takes any other row with no label, and says whether it would be a total if it were the last.
    pub(super) fn take_data(&mut self, above: &Above, place: Place, cells: &[Cell], bare: Option<&Candidate>) -> bool {
        if self.declared == Some(Totals::Keep) {
            return false;
        }
        self.last_average = None;
        self.follow_days(above, cells);
        let may_close = bare.is_some_and(|candidate| self.unlabelled.note_closing(&self.running_sums, candidate));
        self.running_sums.add(cells);
        self.pivot.add(place, cells);
        may_close
    }

    /// A day's total comes after the last of its rows.
    fn follow_days(&mut self, above: &Above, cells: &[Cell]) {
        match (above.has_day_of(cells), self.entries.last_mut()) {
            (Some(false), _) => self.running_sums.start_day(),
            (Some(true), Some(entry)) if entry.rows_above == above.rows => entry.claim.ends_day = false,
            _ => {}
        }
    }

    /// Takes a row with a label, and says whether it is likely to be set aside.
    pub(super) fn take_labelled(&mut self, above: &Above, place: Place, cells: &[Cell], labelled: Labelled) -> bool {
        if self.declared == Some(Totals::Keep) {
            return false;
        }
        let Labelled { column: label_column, label, stands_out, is_no_product } = labelled;
        let is_gap = |column: usize| is_empty(cells, column) && above.nearly_all_fill(column);
        let has_gap = above.is_typed(label_column) || (0..above.filled.len()).any(is_gap);
        let is_dated = !above.is_typed(label_column) && texts(cells).any(|column| above.is_typed(column));
        let claim = Claim {
            label_column,
            has_gap,
            seems_total: label != Label::Leading || has_gap || texts(cells).count() == 1,
            is_dated,
            ends_day: is_dated && label != Label::Leading && above.has_day_of(cells) == Some(true),
            may_sum_measures: has_gap || is_no_product || !cells.iter().any(Cell::is_number),
        };
        let stands_out = stands_out || self.running_sums.nearly_sums(cells);
        let is_exceeded = self.running_sums.sums_to_multiple(cells);
        self.close_heading();
        let fit = self.running_sums.enter(cells, claim);
        let average = self.last_average.take();
        if fit == Fit::Sums && !self.running_sums.has_summed_doubts {
            self.averages.extend(average);
        }
        if above.rows == 0 && self.entries.is_empty() && claim.seems_total {
            self.on_top = Some(cells.to_vec());
        }
        if fit == Fit::Misses && !claim.seems_total {
            self.first_name.get_or_insert(place);
            self.pivot.add(place, cells);
            return false;
        }
        if fit == Fit::Misses && label == Label::Plain {
            self.heading = Some((self.entries.len(), cells.to_vec()));
            self.pivot.close(place, cells);
        }
        let matched = self.running_sums.last_match;
        self.entries.push(Entry { place, rows_above: above.rows, label, claim, fit, matched, stands_out, is_exceeded });
        fit != Fit::Misses || self.declared == Some(Totals::Skip)
    }

    /// Some tables put each group's total above its rows.
    fn close_heading(&mut self) {
        if let Some((at, cells)) = self.heading.take()
            && self.entries.get(at).is_some_and(|entry| self.running_sums.sums_rows_since_miss(&cells, entry.claim))
        {
            self.headings.push(at);
        }
    }

    pub(super) fn take_average(&mut self, place: Place, cells: &[Cell]) {
        self.running_sums.add_in_doubt(cells);
        self.pivot.add(place, cells);
        self.last_average = Some(place);
    }

    /// Forgets the last row with a label, which has turned out to be a note.
    pub(super) fn withdraw(&mut self, place: Place) {
        self.entries.pop_if(|entry| entry.place == place);
    }

    /// The table has `rows` rows that were not likely to be set aside, and ends before the byte `end`.
    pub(super) fn finish(mut self, rows: u64, end: u64) -> Verdict {
        self.close_heading();
        if self.headings.len() > 1 {
            for at in &self.headings {
                if let Some(entry) = self.entries.get_mut(*at) {
                    entry.fit = Fit::Sums;
                }
            }
        }
        self.entries.retain(|entry| entry.place.start < end);
        self.unlabelled.forget_from(if self.running_sums.has_summed_doubts { 0 } else { end });
        if let Some(verdict) = self.as_pivot(rows) {
            return verdict;
        }
        if let (Some(cells), Some(first)) = (&self.on_top, self.entries.first_mut())
            && self.running_sums.sums_rows_below(cells, first.claim)
        {
            first.fit = Fit::Sums;
            // No row above it showed which columns hold dates.
            first.matched.is_partial = texts(cells).count() > 1 && first.label != Label::Plain;
        }
        if self.entries.iter().all(|entry| entry.fit != Fit::Sums) {
            self.entries.iter_mut().filter(|entry| entry.claim.is_dated).for_each(|entry| entry.fit = Fit::Misses);
        }
        if self.running_sums.has_summed_doubts {
            self.entries.iter_mut().filter(|entry| entry.fit == Fit::Repeats).for_each(|entry| entry.fit = Fit::Misses);
        }
        let mut totals = match self.declared {
            Some(Totals::Skip) => self.skipped(),
            _ if self.has_totals(rows) => match self.contradiction().or_else(|| self.doubt(rows)) {
                Some(refusal) => return refusal,
                None => self.entries.iter().filter(|entry| entry.fit != Fit::Misses).map(|entry| entry.place).collect(),
            },
            _ => Vec::new(),
        };
        let last_labelled = self.entries.iter().rfind(|entry| entry.fit == Fit::Sums).map(|entry| entry.place);
        match self.unlabelled.finish(rows, last_labelled) {
            Ok(unlabelled) => totals.extend(unlabelled),
            Err(doubtful) => return Verdict::Doubtful(doubtful),
        }
        totals.extend(self.averages.iter().filter(|place| place.start < end));
        let last = self.entries.last().filter(|entry| entry.fit == Fit::Misses && entry.rows_above + 1 == rows);
        let is_unexplained = |last: &&Entry| {
            let is_unlike = (last.claim.has_gap || last.stands_out) && !last.claim.is_dated;
            self.declared.is_none() && last.label == Label::Plain && is_unlike && last.rows_above > 1
        };
        match last.filter(is_unexplained) {
            Some(last) => Verdict::Unexplained(last.place),
            None if totals.is_empty() => Verdict::None { last: last.map(|entry| entry.place) },
            None => Verdict::Totals(totals),
        }
    }

    /// The verdict on a table whose only total is last, and is a fraction of the sum of the rows.
    fn as_pivot(&self, rows: u64) -> Option<Verdict> {
        let [total] = &self.entries[..] else { return None };
        // Unless it was to be skipped, it has been counted as a row.
        let is_last = total.rows_above + u64::from(self.declared.is_none()) == rows;
        if !is_last || total.fit != Fit::Misses {
            return None;
        }
        match self.pivot.groups(total.place) {
            Some(groups) => Some(Verdict::Totals([groups, vec![total.place]].concat())),
            None => (total.is_exceeded && self.declared.is_some()).then_some(Verdict::Exceeded(total.place)),
        }
    }

    /// Rows that are like the others but for their sum must close the table, or bear each other out.
    fn doubt(&self, rows: u64) -> Option<Verdict> {
        let summing = || self.entries.iter().filter(|entry| entry.fit >= Fit::Follows);
        let likely = || summing().filter(|entry| !entry.may_be_chance());
        let is_sure = summing().any(Entry::is_convincing)
            || likely().any(|entry| entry.rows_above == rows)
            || likely().count() > 1;
        summing().next().filter(|_| !is_sure).map(|entry| Verdict::Doubtful(entry.place))
    }

    /// A row that repeats the one above it, or follows a miss, may do so by chance. Most such rows do not.
    fn has_totals(&self, rows: u64) -> bool {
        let count = |fit: Fit| self.entries.iter().filter(|entry| entry.fit == fit && entry.claim.seems_total).count();
        let likely = count(Fit::Repeats) + count(Fit::Follows);
        let is_last = |entry: &Entry| entry.fit == Fit::Repeats && entry.rows_above == rows;
        let is_enough = likely > 1 || count(Fit::Follows) > 0 || self.entries.last().is_some_and(is_last);
        self.entries.iter().any(|entry| entry.fit == Fit::Sums) || (is_enough && likely >= count(Fit::Misses).max(1))
    }

    fn contradiction(&self) -> Option<Verdict> {
        let best = self.entries.iter().rev().max_by_key(|entry| entry.fit)?;
        let missing = self.entries.iter().find(|entry| entry.fit == Fit::Misses && entry.claim.seems_total);
        let mixed = missing.map(|entry| Verdict::Mixed { sums: best.place, misses: entry.place });
        // A name that sums is in doubt if others do not.
        let named = self.entries.iter().find(|entry| entry.fit >= Fit::Repeats && !entry.claim.seems_total);
        mixed.or(named.zip(self.first_name).map(|(entry, misses)| Verdict::Mixed { sums: entry.place, misses }))
    }

    /// What [`Totals::Skip`] sets aside: all but the rows whose word for total seems to be part of a name.
    fn skipped(&self) -> Vec<Place> {
        let leads = |entry: &&Entry| entry.label == Label::Leading && entry.fit >= Fit::Follows;
        let do_labels_lead = self.entries.iter().filter(leads).any(|entry| entry.claim.seems_total);
        let mut summing = self.entries.iter().filter(|entry| entry.fit == Fit::Sums).peekable();
        let do_totals_have_gaps = summing.peek().is_some() && summing.all(|entry| entry.claim.has_gap);
        let is_skipped = |entry: &&Entry| match entry.claim {
            Claim { seems_total: false, .. } => entry.fit >= Fit::Repeats && self.first_name.is_none(),
            Claim { has_gap: false, .. } if do_totals_have_gaps && entry.fit == Fit::Misses => false,
            Claim { has_gap, .. } => {
                entry.fit == Fit::Sums || entry.label != Label::Leading || has_gap || do_labels_lead
            }
        };
        self.entries.iter().filter(is_skipped).map(|entry| entry.place).collect()
    }
}

/// The columns in which a row has text or a date. Beside a number, a measure is more likely a size or a time of day.
fn texts(cells: &[Cell]) -> impl Iterator<Item = usize> {
    let has_number = cells.iter().any(Cell::is_number);
    let is_text = move |cell: &Cell| cell.is_other() || (has_number && matches!(cell, Cell::Measure(_)));
    (0..cells.len()).filter(move |column| is_text(&cells[*column]))
}
