//! Sets the profiles of files against a contract and a target, and says what the table's columns
//! become, how each file is read, what drifted and which files are refused.
//!
//! `shape` gives each column of each file its place in the table. For each place, `conventions`
//! then settles decimal marks and date orders, `typing` says what types the values fit,
//! `type_drift` judges each change of type, and `doubts` marks text that is meant as something else.
//! `column` puts those together, `folders` adds what the paths say, `keys` marks the key,
//! and `partners` notes the columns that look renamed.

mod any_number;
mod column;
mod conventions;
mod doubts;
pub mod explain;
mod file_column;
mod findings;
mod folders;
mod keys;
mod leaves;
mod marks;
mod partners;
mod plans;
mod shape;
mod spellings;
mod type_drift;
mod typing;
mod warnings;

use std::sync::Arc;

use arrow::array::ArrayRef;

use driftline_core::source::{Profile, ReadPlan};
use driftline_core::{Column, Drift, Error, ReadOptions, ShortRows, Type, Warning};

use self::findings::Findings;

pub use self::folders::folder_values;
pub(crate) use self::partners::differ_by_signs;
pub(crate) use self::shape::similarity as name_similarity;
use crate::{ColumnRule, Rules};

/// One source to be judged.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub name: &'a str,
    pub profile: &'a Profile,
    pub options: &'a ReadOptions,
    /// It is a database table, whose catalogue is trusted for keys, nullability and comments.
    pub has_catalogue: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    /// The target's columns first, in their order, then the new ones.
    pub columns: Vec<Column>,
    /// For each column, the one value that fills its nulls.
    pub defaults: Vec<Option<ArrayRef>>,
    /// For each of the contract's columns, its position.
    pub agreed: Vec<usize>,
    /// One for each input. Only good if there is no refusal.
    pub files: Vec<FilePlan>,
    pub drift: Vec<Drift>,
    pub warnings: Vec<Warning>,
    /// In order of input.
    pub refusals: Vec<Refusal>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FilePlan {
    pub read: Arc<ReadPlan>,
    /// For each of the file's columns, its position in [`Judgement::columns`].
    pub places: Vec<Option<usize>>,
    /// The one value that its folders give to each of these columns, by position.
    pub constants: Vec<(usize, ArrayRef)>,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub input: usize,
    /// It does not name the file, so that files with one fault can be listed together.
    pub error: Error,
}

/// A column of the table while it is being judged.
#[derive(Clone, Debug)]
struct Slot<'a> {
    column: Column,
    rule: Option<&'a ColumnRule>,
    /// The target already has it.
    stored: bool,
    /// Its `original_name` is a header from a file.
    has_header: bool,
}

impl Slot<'_> {
    fn stored_type(&self) -> Option<&Type> {
        (self.stored && !self.column.annotations.untyped).then_some(&self.column.ty)
    }

    /// The contract's type, or else the target's.
    fn given_type(&self) -> Option<&Type> {
        self.rule.map(|rule| &rule.column.ty).or(self.stored_type())
    }
}

/// Profiles whose values are unread are judged by their headers alone.
pub fn judge(inputs: &[Input], rules: &Rules) -> Judgement {
    let mut findings = Findings::default();
    let (mut slots, places) = shape::place_columns(inputs, rules, &mut findings);

    let mut files: Vec<FilePlan> = (inputs.iter().zip(places))
        .map(|(input, places)| {
            let pad_short_rows =
                input.options.short_rows.map_or(!rules.names_columns(), |choice| choice == ShortRows::Pad);
            FilePlan { read: Arc::new(ReadPlan { columns: Vec::new(), pad_short_rows }), places, constants: Vec::new() }
        })
        .collect();
    let mut sources = vec![Vec::new(); slots.len()];
    for (input, file) in files.iter().enumerate() {
        for (position, place) in file.places.iter().enumerate() {
            if let Some(place) = place {
                sources[*place].push((input, position));
            }
        }
    }

    let feed = conventions::Feed::new(inputs, &files, &slots, rules);
    let mut plans = plans::Plans::new(slots.len(), &files);
    for (place, (slot, sources)) in slots.iter_mut().zip(sources).enumerate() {
        let readings = column::judge(slot, &sources, inputs, &feed, rules, &mut findings);
        slot.column.annotations.curated = crate::is_curated(rules.contract, rules.target);
        for (source, reading) in sources.into_iter().zip(readings) {
            plans.add(place, source, reading);
        }
    }
    plans.give_to(&mut files);
    for (input, file) in inputs.iter().zip(&files) {
        for (position, warning) in &input.profile.column_warnings {
            if let Some(Some(place)) = file.places.get(*position) {
                findings.warn_in(input.name, warning.clone().with_column(&slots[*place].column.name));
            }
        }
    }

    folders::resolve(&mut slots, inputs, &mut files, rules, &mut findings);
    partners::resolve(&mut slots, inputs, &files, rules);
    keys::resolve(&mut slots, inputs, &mut files, rules, &mut findings);

    let defaults = slots.iter().map(|slot| slot.rule.and_then(|rule| rule.default.clone())).collect();
    let place = |rule: &ColumnRule| slots.iter().position(|slot| slot.rule.is_some_and(|own| std::ptr::eq(own, rule)));
    Judgement {
        agreed: rules.contract.iter().flat_map(|contract| &contract.columns).filter_map(place).collect(),
        columns: slots.into_iter().map(|slot| slot.column).collect(),
        defaults,
        files,
        ..findings.finish()
    }
}
