//! What the columns of each file, taken together, say about its decimal mark.

use std::collections::HashMap;

use driftline_core::DecimalMark::{self, Comma, Point};
use driftline_core::evidence::{Evidence, Trait, Votes};
use driftline_core::source::{Offer, Profile};

use super::{FilePlan, Input, Slot};

/// The marks that one file and the others show.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    /// The votes of its columns of numbers.
    pub own: Votes,
    /// The same without the columns in which the mark [depends on an outlier](depends_on_outlier).
    pub firm: Votes,
    /// Where some of its columns have one mark and some the other, the mark that is the file's.
    pub prevailing: Option<DecimalMark>,
    /// The votes of all the files that have its delimiter.
    pub alike: Votes,
    pub all: Votes,
}

/// One for each input.
pub(super) fn of_files(inputs: &[Input], files: &[FilePlan], slots: &[Slot]) -> Vec<Marks> {
    let mut marks: Vec<Marks> =
        inputs.iter().zip(files).map(|(input, file)| of_file(input.profile, file, slots)).collect();
    let mut by_delimiter: HashMap<Option<&str>, Votes> = HashMap::new();
    for (input, marks) in inputs.iter().zip(&marks) {
        let votes = by_delimiter.entry(delimiter(input.profile)).or_default();
        *votes = votes.with(marks.own);
    }
    let all = by_delimiter.values().copied().fold(Votes::default(), Votes::with);
    for (input, marks) in inputs.iter().zip(&mut marks) {
        marks.alike = by_delimiter.get(&delimiter(input.profile)).copied().unwrap_or_default();
        marks.all = all;
    }
    marks
}

fn delimiter(profile: &Profile) -> Option<&str> {
    profile.settings.iter().find(|setting| setting.name == "delimiter").map(|setting| setting.value.as_str())
}

fn of_file(profile: &Profile, file: &FilePlan, slots: &[Slot]) -> Marks {
    let is_given_as_text = |slot: usize| slots[slot].given_type().is_some_and(|ty| !ty.is_number());
    let columns = profile.columns.iter().zip(&file.places).filter_map(|(column, place)| match &column.offer {
        Offer::Text(evidence) if !place.is_some_and(is_given_as_text) => Some(&**evidence),
        _ => None,
    });
    let is_numeric = |evidence: &&Evidence| {
        !evidence.native_fractions && evidence.numbers.iter().any(|numbers| 2 * numbers.count > evidence.values)
    };
    let numeric: Vec<&Evidence> = columns.filter(is_numeric).collect();
    let own = numeric.iter().map(|evidence| evidence.mark_votes()).fold(Votes::default(), Votes::with);
    let firm = numeric.iter().filter(|evidence| !depends_on_outlier(evidence)).map(|evidence| evidence.mark_votes());
    Marks {
        own,
        firm: firm.fold(Votes::default(), Votes::with),
        prevailing: prevailing(profile, &numeric),
        ..Marks::default()
    }
}

/// Whether only an outlier such as `12,50`, among many like `7,500`, makes the mark a decimal one.
pub(super) fn depends_on_outlier(evidence: &Evidence) -> bool {
    /// Of values with up to three places, one in ten has fewer.
    const RARE: u64 = 20;
    const LEAST_OTHERS: u64 = 3;
    let votes = evidence.mark_votes();
    let Some(other) = votes.winner(Comma, Point).filter(|_| votes.either) else { return false };
    let others = evidence.numbers(other).count;
    let shown = evidence.numbers(if other == Point { Comma } else { Point });
    let outliers = shown.count.saturating_sub(others);
    // Under the other mark the rest are whole, and under this one they have three places.
    shown.places == 3
        && evidence.numbers(other).places == 0
        && others >= LEAST_OTHERS
        && (outliers == 1 || RARE * outliers < others)
}

/// Beside `7.25`, a column of `1,4` is more likely lists. Beside `7,25`, one of `1.4` is more likely clauses.
fn prevailing(profile: &Profile, columns: &[&Evidence]) -> Option<DecimalMark> {
    // How many columns need the mark, and how many of their values do.
    let support = |mark: DecimalMark, other: DecimalMark| {
        let needs_it = |evidence: &&&Evidence| {
            evidence.mark_votes().winner(Point, Comma) == Some(mark)
                && evidence.numbers(mark).count == evidence.values
                && !evidence.shows(Trait::LeadingZero)
        };
        let values = columns.iter().filter(needs_it).map(|evidence| evidence.values - evidence.numbers(other).count);
        Some((values.clone().count(), values.sum::<u64>())).filter(|(columns, _)| *columns > 0)
    };
    let for_point = support(Point, Comma)?;
    let for_comma = support(Comma, Point)?;
    let has_commas = for_comma > for_point || (for_comma == for_point && delimiter(profile) == Some(";"));
    Some(if has_commas && profile.allows_decimal_commas { Comma } else { Point })
}
