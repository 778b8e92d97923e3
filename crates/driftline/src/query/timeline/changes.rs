//! What changed from each file to the next.

use std::collections::BTreeMap;

use driftline_contract::explain::{Side, pair_renames};
use driftline_core::source::{Naming, Profile};
use driftline_core::{Column, Type};

use super::{Change, ChangeKind, TimelineFile};

/// The others, such as a sheet's name, differ from file to file as a matter of course.
const SETTINGS: [&str; 6] = ["read_as", "delimiter", "quote", "encoding", "header", "skip"];

/// A column as one file has it.
pub(super) struct Seen<'a> {
    pub position: usize,
    pub header: &'a str,
    pub ty: Option<Type>,
    pub is_declared: bool,
}

/// By position in the table.
type Shape<'a> = BTreeMap<usize, Seen<'a>>;
type Found = (ChangeKind, Option<String>, Option<String>, Option<String>);

pub(super) struct ChangeFinder<'a> {
    columns: &'a [Column],
    last: Option<(&'a Profile, Shape<'a>)>,
    /// The type that each column was last told to have.
    types: Vec<Option<Type>>,
}

impl<'a> ChangeFinder<'a> {
    pub(super) fn new(columns: &'a [Column]) -> Self {
        Self { columns, last: None, types: vec![None; columns.len()] }
    }

    pub(super) fn next(
        &mut self,
        at: usize,
        file: &TimelineFile,
        profile: &'a Profile,
        shape: Shape<'a>,
    ) -> Vec<Change> {
        if shape.is_empty() {
            return Vec::new();
        }
        let mut found = Vec::new();
        if let Some((before, was)) = &self.last {
            found.extend(settings(before, profile));
            found.extend(self.headers(was, &shape, before.naming != Naming::Keys && profile.naming != Naming::Keys));
        }
        for (place, seen) in &shape {
            let (Some(ty), told) = (&seen.ty, &mut self.types[*place]) else { continue };
            if told.as_ref().is_none_or(|told| is_news(told, ty, seen.is_declared))
                && let Some(told) = told.replace(ty.clone())
            {
                let name = self.columns[*place].name.clone();
                found.push((ChangeKind::Retyped, Some(name), Some(told.to_string()), Some(ty.to_string())));
            }
        }
        self.last = Some((profile, shape));
        let change =
            |(kind, name, from, to)| Change { file: file.file.clone(), date: file.date, kind, name, from, to, at };
        found.into_iter().map(change).collect()
    }

    fn headers(&self, was: &Shape, is: &Shape, has_order: bool) -> Vec<Found> {
        let name = |place: usize| Some(self.columns[place].name.clone());
        let only_in = |shape: &Shape, other: &Shape| -> (Vec<usize>, Vec<Side<'a>>) {
            let side = |(place, seen): (&usize, &Seen)| {
                (
                    *place,
                    Side { name: &self.columns[*place].name, position: has_order.then_some(seen.position), ty: None },
                )
            };
            shape.iter().filter(|(place, _)| !other.contains_key(place)).map(side).unzip()
        };
        let (removed, old) = only_in(was, is);
        let (added, new) = only_in(is, was);
        let renames: Vec<_> =
            pair_renames(&old, &new).into_iter().map(|(old, new)| (removed[old], added[new])).collect();
        let mut kept: Vec<usize> = is.keys().copied().filter(|place| was.contains_key(place)).collect();
        kept.sort_by_key(|place| is[place].position);

        let respelled = kept.iter().filter(|place| was[place].header != is[place].header).map(|place| (*place, *place));
        let renamed = respelled.chain(renames.iter().copied()).map(|(old, new)| {
            (ChangeKind::Renamed, name(old), Some(was[&old].header.into()), Some(is[&new].header.into()))
        });
        let added = added.iter().filter(|place| renames.iter().all(|(_, new)| new != *place));
        let removed = removed.iter().filter(|place| renames.iter().all(|(old, _)| old != *place));
        let is_reordered = has_order && !kept.is_sorted_by_key(|place| was[place].position);
        (added.map(|place| (ChangeKind::Added, name(*place), None, None)))
            .chain(removed.map(|place| (ChangeKind::Removed, name(*place), None, None)))
            .chain(renamed)
            .chain(is_reordered.then_some((ChangeKind::Reordered, None, None, None)))
            .collect()
    }
}

/// A day on which amounts happen to be whole, or to have more places, is no news.
fn is_news(told: &Type, ty: &Type, is_declared: bool) -> bool {
    if !is_declared && told.is_number() && ty.is_number() { told.is_integer() && !ty.is_integer() } else { told != ty }
}

fn settings(was: &Profile, is: &Profile) -> impl Iterator<Item = Found> {
    let value = |profile: &Profile, name: &str| {
        let own = |name: &str| profile.settings.iter().find(|it| it.name == name).map(|it| it.value.clone());
        let implied = || own("sheet").map(|_| "workbook").or_else(|| own("delimiter").map(|_| "csv")).map(String::from);
        own(name).or_else(|| implied().filter(|_| name == "read_as"))
    };
    SETTINGS.into_iter().filter_map(move |name| {
        let (from, to) = value(was, name).zip(value(is, name)).filter(|(from, to)| from != to)?;
        Some((ChangeKind::Setting, Some(name.into()), Some(from), Some(to)))
    })
}
