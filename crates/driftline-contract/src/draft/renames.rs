//! Which columns of a feed are one column under several names.

use std::collections::{BTreeSet, HashMap};

use driftline_core::Column;
use driftline_core::evidence::Evidence;
use driftline_core::source::{Naming, Offer};

use crate::judge::{differ_by_signs, name_similarity};
use crate::{Input, Judgement};

/// Past this many columns that come and go, the files are not one feed.
const MOST_CANDIDATES: usize = 500;

#[derive(Debug)]
pub(super) struct Rename {
    /// Positions among the judged columns.
    pub old: usize,
    pub new: usize,
    /// The first that has the new name.
    pub file: String,
    pub why: &'static str,
}

/// A column's place in the files that have it.
#[derive(Default)]
struct Occurrences {
    files: BTreeSet<usize>,
    first_position: Option<usize>,
    last_position: Option<usize>,
    values: Evidence,
}

pub(super) fn find(inputs: &[Input], judgement: &Judgement) -> Vec<Rename> {
    let mut columns: HashMap<usize, Occurrences> = HashMap::new();
    for (at, (input, file)) in inputs.iter().zip(&judgement.files).enumerate() {
        for (position, place) in
            file.places.iter().enumerate().filter_map(|(position, place)| Some((position, (*place)?)))
        {
            let column = columns.entry(place).or_default();
            let ordered = (input.profile.naming == Naming::Header).then_some(position);
            column.first_position = if column.files.is_empty() { ordered } else { column.first_position };
            column.last_position = ordered;
            column.files.insert(at);
            if let Offer::Text(evidence) = &input.profile.columns[position].offer {
                column.values.merge(evidence, 0);
            }
        }
    }
    columns.retain(|_, column| column.files.len() < inputs.len());
    if columns.len() > MOST_CANDIDATES {
        return Vec::new();
    }

    let mut candidates = Vec::new();
    for ((old, was), (new, is)) in columns.iter().flat_map(|old| columns.iter().map(move |new| (old, new))) {
        let before = &judgement.columns[*old];
        let after = &judgement.columns[*new];
        let (Some(last), Some(first)) = (was.files.last(), is.files.first()) else { continue };
        if was.files.first() >= Some(first) || !was.files.is_disjoint(&is.files) || !are_of_a_kind(before, after) {
            continue;
        }
        let takes_its_place =
            last + 1 == *first && was.last_position.is_some() && was.last_position == is.first_position;
        let (score, why) = match name_similarity(&before.name, &after.name) {
            0.0 if takes_its_place && look_alike(&was.values, &is.values) => {
                (0.5, "it takes its place, with values of the same kind and size")
            }
            0.0 => continue,
            alike => (alike + f64::from(takes_its_place), "the names are alike, and no file has both"),
        };
        candidates.push((
            score,
            Rename {
                old: *old,
                new: *new,
                file: inputs[*first].name.rsplit('/').next().unwrap_or_default().into(),
                why,
            },
        ));
    }
    candidates.sort_by(|(a, one), (b, other)| b.total_cmp(a).then((one.old, one.new).cmp(&(other.old, other.new))));
    let mut renames: Vec<Rename> = Vec::new();
    for (_, rename) in candidates {
        // No file may have two names of one chain.
        let earlier =
            std::iter::successors(Some(rename.old), |place| Some(renames.iter().find(|it| it.new == *place)?.old));
        let later =
            || std::iter::successors(Some(rename.new), |place| Some(renames.iter().find(|it| it.old == *place)?.new));
        let is_apart =
            earlier.into_iter().all(|old| later().all(|new| columns[&old].files.is_disjoint(&columns[&new].files)));
        if is_apart && renames.iter().all(|taken| taken.old != rename.old && taken.new != rename.new) {
            renames.push(rename);
        }
    }
    renames
}

fn are_of_a_kind(one: &Column, other: &Column) -> bool {
    let is_unknown = one.annotations.untyped || other.annotations.untyped;
    let a = &one.ty;
    let b = &other.ty;
    !differ_by_signs(one, other)
        && (is_unknown || (a.is_number() && b.is_number()) || a.widen_across_kinds(b).is_some())
}

/// Neither's longest value is more than twice as long as the other's.
fn look_alike(one: &Evidence, other: &Evidence) -> bool {
    one.longest.max(other.longest) <= 2 * one.longest.min(other.longest) + 2 && one.currencies == other.currencies
}
