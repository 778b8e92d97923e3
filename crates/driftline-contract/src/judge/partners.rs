//! Finds the columns that look like one column under two names, so that a query cannot miss half of it.
//!
//! Two are partners if no file has both, they hold the same kind of value, and either their names are alike or they are
//! the only ones that left and came between two files.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftline_core::evidence::Evidence;
use driftline_core::names::{comparisons, units};
use driftline_core::source::{Naming, Offer};
use driftline_core::{Column, DriftKind, Partner, Type, Verdict};

use super::shape::renames::{MAX_COMPARISONS, similarity};
use super::{FilePlan, Input, Slot};
use crate::{Purpose, Rules};

/// Up to this many layouts, each is compared with every other. Past it, each with the one before.
const MOST_LAYOUTS: usize = 64;

/// One set of columns, which some files have, or the target.
struct Layout<'a> {
    /// The first file. `None` for the target.
    file: Option<&'a str>,
    /// For each of its slots, its position, where columns have an order.
    slots: HashMap<usize, Option<usize>>,
}

pub(super) fn resolve(slots: &mut [Slot], inputs: &[Input], files: &[FilePlan], rules: &Rules) {
    let is_settled = rules.stated_verdict(DriftKind::Renamed) == Some(Verdict::Absorb)
        || (rules.purpose == Purpose::Load && rules.names_columns())
        || inputs.iter().any(|input| input.has_catalogue);
    if rules.replaces || (rules.purpose == Purpose::Load && rules.names_columns()) {
        slots.iter_mut().for_each(|slot| slot.column.annotations.renamed.clear());
    }
    let mut search = Search::new(slots, layouts(slots, inputs, files, rules));
    let parted = search.found_together();
    let mut pairs = BTreeSet::new();
    if !is_settled && search.layouts.len() > 1 {
        pairs = search.pairs();
        if search.ignore_outliers(inputs, files) {
            pairs.extend(search.pairs());
        }
    }
    let partner = |slot: usize| Partner {
        name: slots[slot].column.name.clone(),
        file: search.holders[slot].iter().find_map(|layout| search.layouts[*layout].file).map(String::from),
    };
    let mut added: Vec<(usize, Partner)> =
        pairs.iter().flat_map(|&(one, other)| [(one, partner(other)), (other, partner(one))]).collect();
    if !is_settled {
        added.extend(declared_pairs(slots, inputs, files));
    }

    for (slot, name) in parted {
        slots[slot].column.annotations.renamed.retain(|partner| partner.name != name);
    }
    for (slot, partner) in added {
        let partners = &mut slots[slot].column.annotations.renamed;
        if partners.iter().all(|known| known.name != partner.name) {
            partners.push(partner);
        }
    }
}

/// The pairs that a saved result or a lake's file brings along, in which each row still has just one of the two.
fn declared_pairs(slots: &[Slot], inputs: &[Input], files: &[FilePlan]) -> Vec<(usize, Partner)> {
    let mut pairs = Vec::new();
    for (input, file) in inputs.iter().zip(files) {
        for (column, slot) in input.profile.columns.iter().zip(&file.places) {
            let (Offer::Declared(declared), Some(slot)) = (&column.offer, slot) else { continue };
            let is_there = |partner: &&Partner| slots.iter().any(|other| other.column.name == partner.name);
            let partners = declared.annotations.renamed.iter().filter(|_| declared.name == slots[*slot].column.name);
            pairs.extend(partners.filter(is_there).map(|partner| (*slot, partner.clone())));
        }
    }
    pairs
}

fn layouts<'a>(slots: &[Slot], inputs: &[Input<'a>], files: &[FilePlan], rules: &Rules) -> Vec<Layout<'a>> {
    let mut layouts = Vec::new();
    if !rules.target.is_empty() && !rules.replaces {
        let stored = (0..slots.len()).filter(|slot| slots[*slot].stored).map(|slot| (slot, Some(slot)));
        layouts.push(Layout { file: None, slots: stored.collect() });
    }
    let mut seen = HashSet::new();
    for (input, file) in inputs.iter().zip(files).filter(|(input, _)| input.profile.rows() > 0) {
        let from_folders: Vec<usize> = file.constants.iter().map(|(slot, _)| *slot).collect();
        if file.places.is_empty() || !seen.insert((&file.places, from_folders.clone())) {
            continue;
        }
        let is_ordered = input.profile.naming != Naming::Keys;
        let own = file.places.iter().enumerate().filter_map(|(at, slot)| Some(((*slot)?, is_ordered.then_some(at))));
        let slots = own.chain(from_folders.into_iter().map(|slot| (slot, None))).collect();
        layouts.push(Layout { file: Some(input.name), slots });
    }
    layouts
}

struct Search<'a> {
    slots: &'a [Slot<'a>],
    layouts: Vec<Layout<'a>>,
    /// For each slot, the layouts that have it.
    holders: Vec<BTreeSet<usize>>,
    /// For each slot, the kind of its values.
    kinds: Vec<Option<Kind>>,
}

impl<'a> Search<'a> {
    fn new(slots: &'a [Slot<'a>], layouts: Vec<Layout<'a>>) -> Self {
        let mut holders = vec![BTreeSet::new(); slots.len()];
        for (at, layout) in layouts.iter().enumerate() {
            for slot in layout.slots.keys() {
                holders[*slot].insert(at);
            }
        }
        let kinds = slots.iter().map(|slot| kind_of(&slot.column)).collect();
        Self { slots, layouts, holders, kinds }
    }

    /// Takes each column of text for one of numbers or of dates, if half its values are such. Says whether any is.
    fn ignore_outliers(&mut self, inputs: &[Input], files: &[FilePlan]) -> bool {
        let mut counts = vec![Counts::default(); self.slots.len()];
        for (input, file) in inputs.iter().zip(files) {
            for (column, place) in input.profile.columns.iter().zip(&file.places) {
                if let (Offer::Text(evidence), Some(slot)) = (&column.offer, place) {
                    counts[*slot].add(evidence);
                }
            }
        }
        let mut has_changed = false;
        for (kind, counts) in self.kinds.iter_mut().zip(counts) {
            if let (Some(Kind::Text), Some(usual)) = (*kind, counts.usual_kind()) {
                *kind = Some(usual);
                has_changed = true;
            }
        }
        has_changed
    }

    /// The remembered partners that a file has now shown side by side: each slot, with the name of the other.
    fn found_together(&self) -> Vec<(usize, String)> {
        let with_partners =
            || self.slots.iter().enumerate().filter(|(_, slot)| !slot.column.annotations.renamed.is_empty());
        let places: HashMap<&str, usize> = with_partners().map(|(at, slot)| (slot.column.name.as_str(), at)).collect();
        let mut together = Vec::new();
        for (one, slot) in with_partners() {
            for Partner { name, .. } in &slot.column.annotations.renamed {
                let Some(other) = places.get(name.as_str()) else { continue };
                if self.holders[one].intersection(&self.holders[*other]).any(|at| self.layouts[*at].file.is_some()) {
                    together.push((one, name.clone()));
                }
            }
        }
        together
    }

    fn pairs(&self) -> BTreeSet<(usize, usize)> {
        let mut pairs = self.alike();
        let count = self.layouts.len();
        for later in 1..count {
            let first = if count <= MOST_LAYOUTS { 0 } else { later - 1 };
            for earlier in first..later {
                pairs.extend(self.left_and_came(&self.layouts[earlier], &self.layouts[later]));
            }
        }
        pairs.into_iter().collect()
    }

    fn alike(&self) -> Vec<(usize, usize)> {
        let is_in_some = |slot: &usize| (1..self.layouts.len()).contains(&self.holders[*slot].len());
        let candidates: Vec<usize> = (0..self.slots.len()).filter(is_in_some).collect();
        if candidates.len().pow(2) / 2 > MAX_COMPARISONS {
            return Vec::new();
        }
        let pairs =
            candidates.iter().enumerate().flat_map(|(at, one)| candidates[..at].iter().map(|other| (*other, *one)));
        let name = |slot: usize| self.slots[slot].column.name.as_str();
        pairs.filter(|&(one, other)| self.could_be_one(one, other) && are_alike(name(one), name(other))).collect()
    }

    /// The one column that left and the one that came. Where several did, those that are the only ones of their
    /// kind, and have the same position.
    fn left_and_came(&self, earlier: &Layout, later: &Layout) -> Vec<(usize, usize)> {
        let only_in = |layout: &Layout, other: &Layout| -> Vec<usize> {
            layout.slots.keys().copied().filter(|slot| !other.slots.contains_key(slot)).collect()
        };
        let left = only_in(earlier, later);
        let came = only_in(later, earlier);
        let are_alone = came.len() == 1 && self.is_one_column(&left);
        let came = self.by_kind(&came);
        let mut pairs = Vec::new();
        for (kind, left) in self.by_kind(&left) {
            let Some(&[new]) = came.get(&kind).map(Vec::as_slice) else { continue };
            let has_its_place = |old: &usize| earlier.slots[old].is_some() && earlier.slots[old] == later.slots[&new];
            if are_alone || (self.is_one_column(&left) && left.iter().any(has_its_place)) {
                pairs.extend(left.into_iter().filter(|old| self.could_be_one(*old, new)).map(|old| (old, new)));
            }
        }
        pairs
    }

    /// A target has every name that a column has had, and remembers them as partners.
    fn is_one_column(&self, slots: &[usize]) -> bool {
        let Some((first, rest)) = slots.split_first() else { return false };
        let partners = &self.slots[*first].column.annotations.renamed;
        rest.iter().all(|slot| partners.iter().any(|partner| partner.name == self.slots[*slot].column.name))
    }

    fn by_kind(&self, slots: &[usize]) -> HashMap<Kind, Vec<usize>> {
        let mut groups: HashMap<Kind, Vec<usize>> = HashMap::new();
        for slot in slots {
            if let Some(kind) = self.kinds[*slot] {
                groups.entry(kind).or_default().push(*slot);
            }
        }
        groups
    }

    fn could_be_one(&self, one: usize, other: usize) -> bool {
        let first = &self.slots[one];
        let second = &self.slots[other];
        // A contract that names both says that they are two.
        (first.rule.is_none() || second.rule.is_none())
            && self.kinds[one].is_some_and(|kind| Some(kind) == self.kinds[other])
            && self.holders[one].is_disjoint(&self.holders[other])
            && !differ_by_signs(&first.column, &second.column)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Number,
    Moment,
    Text,
    Other(std::mem::Discriminant<Type>),
}

#[derive(Clone, Copy, Default)]
struct Counts {
    values: u64,
    numbers: u64,
    dates: u64,
}

impl Counts {
    fn add(&mut self, evidence: &Evidence) {
        let [with_point, with_comma] = &evidence.numbers;
        self.values += evidence.values;
        self.numbers += with_point.count.max(with_comma.count);
        self.dates += evidence.moments().with_dates();
    }

    fn usual_kind(self) -> Option<Kind> {
        let kinds = [(self.numbers, Kind::Number), (self.dates, Kind::Moment)];
        kinds.into_iter().find(|(count, _)| *count > 0 && 2 * count >= self.values).map(|(_, kind)| kind)
    }
}

/// `None` for a column that has held only nulls. One that is text for a doubt is of the kind that it is meant as.
fn kind_of(column: &Column) -> Option<Kind> {
    let meant: Option<Type> = column.annotations.doubt.as_ref().and_then(|doubt| doubt.meant.parse().ok());
    Some(match meant.as_ref().unwrap_or(&column.ty) {
        _ if column.annotations.untyped => return None,
        ty if ty.is_number() => Kind::Number,
        ty if ty.has_date() => Kind::Moment,
        ty if ty.is_textual() => Kind::Text,
        ty => Kind::Other(std::mem::discriminant(ty)),
    })
}

/// Whether their headers say that they measure different things.
pub(crate) fn differ_by_signs(one: &Column, other: &Column) -> bool {
    let unit = |column: &Column| units(column.annotations.unit_header.as_ref().unwrap_or(&column.original_name));
    let ours = unit(one);
    let theirs = unit(other);
    comparisons(&one.original_name) != comparisons(&other.original_name)
        || (!ours.is_empty() && !theirs.is_empty() && ours != theirs)
}

/// Names that differ in their numbers, such as `sales_2030` and `sales_2031`, are a series.
fn are_alike(one: &str, other: &str) -> bool {
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    let ours = digits(one);
    let theirs = digits(other);
    let words = |name: &str| name.split('_').map(String::from).collect::<BTreeSet<_>>();
    let shares_words = words(one).is_subset(&words(other)) || words(other).is_subset(&words(one));
    (ours == theirs || ours.is_empty() || theirs.is_empty()) && (similarity(one, other) > 0.0 || shares_words)
}
