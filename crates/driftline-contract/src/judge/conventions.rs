//! Settles the decimal mark and the order of day and month for one column of one file.

use std::borrow::Cow;

use driftline_core::evidence::{Conventions, DOTTED_SPELLINGS, Evidence, Example, Moments, ShortDates, Trait, Votes};
use driftline_core::{Annotations, DateOrder, DecimalMark, Error, ErrorCode, Opt};
use driftline_values::{EITHER_CENTURY, give_first_year};

use super::marks::{self, Marks, depends_on_outlier};
use super::{FilePlan, Input, Slot};
use crate::Rules;

/// What the other columns say about decimal marks.
pub(super) struct Feed {
    /// One for each input.
    marks: Vec<Marks>,
    /// The mark of every column for which the target remembers one.
    remembered_mark: Option<DecimalMark>,
    /// What options told earlier loads. They also speak for the columns that those loads did not put to the test.
    given_mark: Option<DecimalMark>,
    given_order: Option<DateOrder>,
}

impl Feed {
    pub(super) fn new(inputs: &[Input], files: &[FilePlan], slots: &[Slot], rules: &Rules) -> Self {
        let remembered_mark = unanimous(slots.iter().filter_map(|slot| slot.column.annotations.decimal_mark));
        Self {
            marks: marks::of_files(inputs, files, slots),
            remembered_mark,
            given_mark: rules.remembered.and_then(|given| given.decimal_mark),
            given_order: rules.remembered.and_then(|given| given.date_order),
        }
    }
}

pub(super) fn unanimous<T: PartialEq>(mut choices: impl Iterator<Item = T>) -> Option<T> {
    choices.next().filter(|first| choices.all(|other| other == *first))
}

/// How a file's column is to be read.
#[derive(Default)]
pub(super) struct Resolved {
    pub conventions: Conventions,
    /// The mark to remember: some value's meaning hangs on it, or an option has replaced the old one.
    pub mark: Option<DecimalMark>,
    /// The orders to remember, likewise.
    pub orders: Vec<DateOrder>,
    /// Why the values cannot be read as numbers.
    pub mark_doubt: Option<Ambiguity>,
    /// Why the values cannot be read as dates.
    pub order_doubt: Option<Ambiguity>,
}

/// The evidence of a column's fields and items.
fn parts(evidence: &Evidence) -> impl Iterator<Item = &Evidence> {
    evidence.nested.iter().flat_map(|nested| nested.fields.iter().map(|(_, field)| field).chain([&nested.item]))
}

/// What the values at any depth of a column say about the order of day and month.
pub(super) fn order_votes(evidence: &Evidence) -> Moments {
    let mut moments = evidence.moments();
    parts(evidence).for_each(|inner| moments.merge(&order_votes(inner)));
    moments
}

/// The first value, at any depth, that shows it.
pub(super) fn example_within(evidence: &Evidence, shows: Trait) -> Option<&Example> {
    evidence.example(shows).or_else(|| parts(evidence).find_map(|inner| example_within(inner, shows)))
}

/// A value that can be read in two ways.
#[derive(Clone, Debug)]
pub(super) struct Ambiguity {
    example: Option<Example>,
    /// It follows the value in a sentence.
    cause: String,
    pub remedy: String,
}

impl Ambiguity {
    pub(super) fn century(evidence: &Evidence, conventions: &Conventions) -> Option<Self> {
        let example = evidence.example(Trait::EitherCentury).filter(|_| conventions.first_year.is_none())?;
        Some(Self { example: Some(example.clone()), cause: EITHER_CENTURY.into(), remedy: give_first_year() })
    }

    pub(super) fn error(&self, column: &str) -> Error {
        let value = self.example.as_ref().map_or("a value".into(), |example| format!("`{}`", example.value));
        let cause = format!("in the column `{column}`, {value} {}", self.cause);
        let error = Error::new(ErrorCode::AmbiguousValues, cause).with_column(column).with_hint(&self.remedy);
        match &self.example {
            Some(example) => error.at_line(example.line),
            None => error,
        }
    }

    /// It follows "because".
    pub(super) fn reason(&self, file: &str) -> String {
        match &self.example {
            Some(example) => format!("`{}` ({file}, line {}) {}", example.value, example.line, self.cause),
            None => format!("a value in {file} {}", self.cause),
        }
    }
}

pub(super) struct Resolver<'a> {
    /// A contract types the column, or the target has had fractions in it, whatever mark the rest of the file has.
    pub keeps_own_mark: bool,
    pub evidence: &'a Evidence,
    pub at: usize,
    pub input: &'a Input<'a>,
    pub annotations: &'a Annotations,
    /// The dates of this column in every file.
    pub siblings: &'a Moments,
    pub feed: &'a Feed,
}

impl Resolver<'_> {
    pub(super) fn resolve(&self) -> Resolved {
        let mut resolved = Resolved::default();
        resolved.conventions.first_year = self.input.options.first_year;
        self.resolve_mark(&mut resolved);
        self.resolve_orders(&mut resolved);
        resolved.order_doubt = self.doubt_of_year().or(resolved.order_doubt);
        resolved
    }

    fn doubt(&self, about: &[Trait], cause: &str, remedy: &str) -> Ambiguity {
        let example = about.iter().find_map(|shows| example_within(self.evidence, *shows)).cloned();
        Ambiguity { example, cause: cause.into(), remedy: remedy.into() }
    }

    /// Whether `1.234` or `1,234` is in doubt, where nothing shows the mark.
    fn is_mark_open(&self) -> bool {
        let marks = &self.feed.marks[self.at];
        let has_comma = self.evidence.example(Trait::EitherMark).is_some_and(|example| example.value.contains(','));
        let others_have_commas = (marks.alike.second && marks.prevailing.is_none()) || (marks.all.second && has_comma);
        self.input.profile.allows_decimal_commas || self.evidence.shows(Trait::PointMark) || others_have_commas
    }

    /// Dates with points nearly always have the day first, whatever the feed's other dates have had.
    fn is_month_first_unlikely(&self, spelling: usize) -> bool {
        let is_given = self.input.options.date_order.or(self.feed.given_order) == Some(DateOrder::Mdy);
        DOTTED_SPELLINGS.contains(&spelling) && !is_given && !self.siblings.orders[spelling].second
    }

    fn resolve_mark(&self, resolved: &mut Resolved) {
        use DecimalMark::{Comma, Point};
        if self.evidence.native_fractions || self.evidence.nested.is_some() {
            return;
        }
        let own = self.evidence.mark_votes();
        let marks = &self.feed.marks[self.at];
        let is_shown = own.first || own.second;
        let shown = if is_shown { own.winner(Point, Comma) } else { marks.own.winner(Point, Comma) };
        // Under the file's mark, a column that has the other is not numbers.
        let by_file = marks.prevailing.filter(|_| is_shown && !self.keeps_own_mark);
        let by_others = self.feed.remembered_mark.or(marks.alike.winner(Point, Comma).filter(|_| !is_shown));
        let mark = match (self.input.options.decimal_mark, self.annotations.decimal_mark.or(self.feed.given_mark)) {
            (Some(given), _) => given,
            (None, Some(remembered)) => {
                if let Some(other) = shown.filter(|shown| *shown != remembered && own.any()) {
                    let cause = format!("has the decimal mark `{other}`, but this feed has had `{remembered}`");
                    let about = [if other == Point { Trait::PointMark } else { Trait::CommaMark }, Trait::EitherMark];
                    resolved.mark_doubt = Some(self.doubt(
                        &about,
                        &cause,
                        &format!("if the feed has changed, say so with {}", Opt::DecimalMark.with(other)),
                    ));
                }
                shown.unwrap_or(remembered)
            }
            (None, None) => by_file.or(shown).or(by_others).unwrap_or_else(|| {
                if own.either && self.is_mark_open() {
                    let hint = &give_decimal_mark();
                    resolved.mark_doubt =
                        Some(self.doubt(&[Trait::EitherMark], "could have a decimal mark or a thousands mark", hint));
                }
                let is_mostly_commas =
                    own.second && self.evidence.numbers(Comma).count > self.evidence.numbers(Point).count;
                if is_mostly_commas { Comma } else { Point }
            }),
        };
        let is_given =
            self.input.options.decimal_mark.or(self.annotations.decimal_mark).or(self.feed.given_mark).is_some();
        let is_usual = mark == Point && !self.is_mark_open();
        let is_borne_out = marks.firm.winner(Point, Comma).or(self.feed.remembered_mark) == Some(mark);
        if shown == Some(mark) && !is_given && !is_usual && !is_borne_out && depends_on_outlier(self.evidence) {
            let about = [if mark == Point { Trait::PointMark } else { Trait::CommaMark }];
            let cause = "has a decimal mark where nearly all the others could have a thousands mark";
            resolved.mark_doubt = Some(self.doubt(&about, cause, &give_decimal_mark()));
        }
        // An option speaks for the whole feed, so it also replaces what this file does not put to the test.
        let is_overruled = self.input.options.decimal_mark.is_some() && self.annotations.decimal_mark.is_some();
        resolved.conventions.mark = mark;
        resolved.mark = (own.any() || is_overruled).then_some(mark);
    }

    fn doubt_of_year(&self) -> Option<Ambiguity> {
        let is_known =
            self.input.options.date_order.or(self.annotations.date_order).or(self.feed.given_order).is_some();
        let is_open = !is_known
            && may_start_with_year(self.siblings.short_dates)
            && order_votes(self.evidence).short_dates != ShortDates::default();
        if !is_open {
            return None;
        }
        let hint = format!(
            "{} if the year is last; if it is first, give the column a pattern such as yy/MM/dd in a contract",
            give_date_order()
        );
        Some(self.doubt(&[Trait::TwoDigitYear], "could have the year first or last", &hint))
    }

    fn resolve_orders(&self, resolved: &mut Resolved) {
        use DateOrder::{Dmy, Mdy};

        let own = order_votes(self.evidence).orders;
        let by_column = own.into_iter().fold(Votes::default(), Votes::with).winner(Dmy, Mdy);
        let given = self.input.options.date_order;
        let mut remembered = self.annotations.date_order.or(self.feed.given_order);
        resolved.orders.extend(given.filter(|_| self.annotations.date_order.is_some()));
        if let (None, Some(old), Some(other)) = (given, remembered, by_column)
            && old != other
        {
            let cause = format!("has the date order {other}, but this feed has had {old}");
            let about = [if other == Dmy { Trait::DayFirst } else { Trait::MonthFirst }];
            resolved.order_doubt = Some(self.doubt(
                &about,
                &cause,
                &format!("if the feed has changed, say so with {}", Opt::DateOrder.with(other)),
            ));
            remembered = Some(other);
        }
        for (spelling, votes) in own.into_iter().enumerate() {
            let by_others = || by_column.or(self.siblings.orders[spelling].winner(Dmy, Mdy));
            let by_values = if votes.first || votes.second { votes.winner(Dmy, Mdy) } else { by_others() };
            let order = given.or(remembered).or(by_values);
            resolved.conventions.orders[spelling] = order;
            resolved.orders.extend(order.filter(|_| votes.any()));
            if order.is_none() && votes.first {
                resolved.order_doubt = Some(self.doubt(
                    &[Trait::MonthFirst],
                    "has the month first, but other dates have the day first",
                    &give_date_order(),
                ));
            } else if votes.either && order.is_none_or(|order| order == Mdy && self.is_month_first_unlikely(spelling)) {
                resolved.order_doubt = Some(self.doubt(
                    &[Trait::EitherOrder],
                    "could have the day or the month first",
                    &give_date_order(),
                ));
            }
        }
    }
}

fn give_decimal_mark() -> String {
    format!("give {} or {}", Opt::DecimalMark.with(','), Opt::DecimalMark.with('.'))
}

fn give_date_order() -> String {
    format!("give {} or {}", Opt::DateOrder.with(DateOrder::Dmy), Opt::DateOrder.with(DateOrder::Mdy))
}

/// Whether each date could have its year first, and the last number varies as days do while the first hardly does.
fn may_start_with_year(dates: ShortDates) -> bool {
    const NO_DAY: u32 = 1;
    const MONTHS: u32 = (1 << 13) - 2;
    const LAST_DAYS: u32 = 0b1111 << 28;
    let ShortDates { firsts, middles, lasts } = dates;
    let could_be = lasts != 0 && lasts & NO_DAY == 0 && middles & !MONTHS == 0;
    let varies_as_days = lasts.count_ones() >= middles.count_ones().max(2 * firsts.count_ones());
    let are_month_ends = firsts & !LAST_DAYS == 0 && firsts.count_ones() > 1;
    let are_year_ends = firsts == 1 << 31 && middles == 1 << 12;
    could_be && varies_as_days && !are_month_ends && !are_year_ends
}

/// The evidence as these conventions read it: the numbers are those under the decimal point, and
/// dates count only if the orders fit them all. Dates that merely await an order still count.
pub(super) fn as_read<'a>(evidence: &'a Evidence, conventions: &Conventions) -> Cow<'a, Evidence> {
    let mut read = Cow::Borrowed(evidence);
    if is_changed_by(evidence, conventions) {
        apply(read.to_mut(), conventions);
    }
    read
}

fn is_changed_by(evidence: &Evidence, conventions: &Conventions) -> bool {
    evidence.numbers[0] != *evidence.numbers(conventions.mark)
        || has_misfit_dates(evidence, conventions)
        || parts(evidence).any(|inner| is_changed_by(inner, conventions))
}

fn has_misfit_dates(evidence: &Evidence, conventions: &Conventions) -> bool {
    evidence.moments().orders.iter().zip(conventions.orders).any(|(votes, order)| match order {
        Some(DateOrder::Dmy) => votes.second,
        Some(DateOrder::Mdy) => votes.first,
        None => votes.first || votes.second,
    })
}

fn apply(evidence: &mut Evidence, conventions: &Conventions) {
    evidence.numbers[0] = *evidence.numbers(conventions.mark);
    if has_misfit_dates(evidence, conventions) {
        evidence.moments = None;
    }
    if let Some(nested) = &mut evidence.nested {
        nested.fields.iter_mut().for_each(|(_, field)| apply(field, conventions));
        apply(&mut nested.item, conventions);
    }
}
