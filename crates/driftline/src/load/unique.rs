//! Holds a `unique` column against the stored rows, and in a merge against the load's other keys.
//!
//! A value belongs to its first row, which is a stored one if there is any. In a merge it belongs to that row's key, whose
//! later rows may all have it. Only the values that someone else asks for are kept in memory.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use driftline_core::source::{RowRule, Violation};
use driftline_core::target::Deletes;
use driftline_core::{RejectCode, Result};

use super::keys::{Encoded, Entry, Origin, Place, Sorted};
use super::matching::Matching;
use super::retired::Retired;
use super::spec::Load;
use super::transaction::Transaction;
use crate::plan::{TablePlan, find_repeats};

pub(super) fn is_asked(load: &Load) -> bool {
    load.request.tables().into_iter().flatten().flat_map(|contract| &contract.columns).any(|rule| rule.unique)
}

/// Adds the rules for the table's unique columns.
pub(super) async fn hold(
    load: &Load,
    target: &Transaction,
    index: usize,
    plan: &mut TablePlan,
    retired: &Retired,
) -> Result<()> {
    let key = Matching { load, target, index, plan, retired }.key();
    // A stored row of a snapshot or a mirror may be as it was before a value moved.
    let is_whole = (load.is_snapshot && load.options.deletes != Some(Deletes::Keep)) || load.is_mirror;
    for place in plan.rules.unique.clone().into_iter().filter(|place| key != [*place] && !is_whole) {
        if let Some(owners) = owners(&Matching { load, target, index, plan, retired }, place, &key).await? {
            plan.rules.of_target.push(Arc::new(owners));
        }
    }
    if is_whole || !load.options.replace_by.is_empty() {
        plan.rules.is_unique_by_source = true;
    } else if !key.is_empty() {
        // A later file updates a key, so only one file can repeat it.
        plan.rules.unique.retain(|place| key == [*place]);
        plan.rules.is_unique_by_source = true;
    }
    find_repeats(&load.request.runtime, plan).await
}

/// The values of one column that a row asks for and may not have.
#[derive(Debug)]
struct Owners {
    /// The column's position, and then those of the key's other columns.
    places: Vec<usize>,
    column: String,
    by_value: HashMap<Box<[u8]>, Owner>,
    /// The name of each source whose lines stay the same from one reading to the next.
    sources: Vec<Option<String>>,
}

#[derive(Clone, Debug)]
struct Owner {
    /// The key whose rows may have the value.
    key: Option<Box<[u8]>>,
    /// The value's first row, unless it is stored.
    first: Option<Place>,
}

async fn owners(matching: &Matching<'_>, place: usize, key: &[usize]) -> Result<Option<Owners>> {
    if key.is_empty() && !matching.keeps_stored_rows() {
        return Ok(None);
    }
    // A default is no value of the row's own.
    let plan = TablePlan { defaults: vec![None; matching.plan.columns.len()], ..matching.plan.clone() };
    let others: Vec<usize> = key.iter().copied().filter(|other| *other != place).collect();
    let by_value = contested(matching.entries(&plan, &[place], &others).await?, !key.is_empty()).await?;
    Ok((!by_value.is_empty()).then(|| Owners {
        places: [place].into_iter().chain(others).collect(),
        column: plan.columns[place].name.clone(),
        by_value,
        sources: plan.sources.iter().map(|source| (source.rows() > 0).then(|| source.name().into())).collect(),
    }))
}

/// Where nothing is merged, what repeats within the load is left to [`find_repeats`].
async fn contested(mut entries: Sorted, merges: bool) -> Result<HashMap<Box<[u8]>, Owner>> {
    let mut contested = HashMap::new();
    let mut record = Vec::new();
    let mut value = Vec::new();
    let mut owner = Owner { key: None, first: None };
    while entries.next(&mut record)? {
        // This is where a cancelled load stops.
        tokio::task::coop::consume_budget().await;
        let entry = Entry::parse(&record);
        let is_new = entry.origin == Origin::Staged;
        if entry.origin == Origin::Retired {
            continue;
        }
        if entry.key != value {
            entry.key.clone_into(&mut value);
            owner = Owner { key: merges.then(|| entry.value.into()), first: is_new.then_some(entry.place) };
        } else if owner.key.as_deref() != Some(entry.value) {
            if !is_new {
                owner.key = None;
            } else if merges || owner.first.is_none() {
                contested.entry(entry.key.into()).or_insert_with(|| owner.clone());
            }
        }
    }
    Ok(contested)
}

impl Owners {
    fn reason(&self, owner: &Owner) -> String {
        let Some(Place { file, row }) = owner.first else {
            return "the value is stored already, and the column is unique".into();
        };
        let first = self.sources[file].as_ref().map(|file| format!("; it is first on line {row} of {file}"));
        format!("the value repeats in a unique column{}", first.unwrap_or_default())
    }
}

impl RowRule for Owners {
    fn columns(&self) -> &[usize] {
        &self.places
    }

    fn violations(&self, arrays: &[ArrayRef]) -> Result<Vec<Violation>> {
        let (column, key) = arrays.split_at(1);
        let values = Encoded::new(column)?;
        let keys = Encoded::new(key)?;
        let violation = |row: usize| {
            let owner = self.by_value.get(values.get(row))?;
            (owner.key.as_deref() != Some(keys.get(row))).then(|| Violation {
                row,
                column: self.column.clone(),
                code: RejectCode::NotUnique,
                reason: self.reason(owner),
            })
        };
        Ok((0..column[0].len()).filter_map(violation).collect())
    }
}
