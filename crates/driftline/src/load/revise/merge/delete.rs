//! Finds the stored rows of the keys that a load has deleted or written anew.

use std::sync::{Arc, Mutex, PoisonError};

use driftline_core::census::Matched;
use driftline_core::{Column, Result};
use futures::TryStreamExt;

use super::{Budget, Losers, Merged};
use crate::load::keys::{Encoded, Entry, KeyFilter, Origin, Place, Sorter};
use crate::load::reconcile::Reconciled;
use crate::load::revise::rewrite::in_parallel;
use crate::load::row_groups::rows_within;
use crate::load::stored::TableFile;
use crate::plan::StoredTable;
use crate::request::Runtime;

/// The shapes of the entries that list a key.
const GONE: usize = 0;
const REPLACED: usize = 1;

/// All the `written` rows stay.
pub(in crate::load::revise) async fn without_keys(
    runtime: &Runtime,
    stored: &StoredTable,
    written: StoredTable,
    reconciled: &Reconciled,
) -> Result<Merged> {
    let budget = Budget::of(runtime);
    let key: Arc<[Column]> = reconciled.key.iter().map(|place| written.columns[*place].clone()).collect();
    let lists = [(GONE, &reconciled.gone), (REPLACED, &reconciled.replaced)];
    // Statistics do not say where a null is.
    let bounds = Some(&stored.files).filter(|_| lists.iter().all(|(_, keys)| !keys.has_nulls.contains(&true)));
    let count = reconciled.gone.count + reconciled.replaced.count;
    let mut filter = KeyFilter::new(&key, bounds, count, budget.key_filter)?;
    let mut sorter = Sorter::new(budget.sorter);
    for (shape, list) in lists {
        for batch in list.batches()? {
            let batch = batch?;
            let keys = Encoded::new(batch.columns())?;
            filter.observe(batch.columns(), &keys)?;
            for row in 0..batch.num_rows() {
                entry(keys.get(row), Origin::Staged, Place { file: 0, row: 0 }, shape).push_to(&mut sorter)?;
            }
        }
    }

    let files = TableFile::all(runtime, stored.clone())?;
    let mut losers = vec![Losers::default(); files.len()];
    let ruled_out = filter.ruled_out();
    let shared = Arc::new((filter, Mutex::new(sorter)));
    let wanted = files.into_iter().enumerate().filter(|(at, _)| count > 0 && !ruled_out.contains(*at as u64));
    let jobs = wanted.map(|(at, file)| enter_file(at, file, Arc::clone(&key), Arc::clone(&shared)));
    for end in in_parallel(jobs.collect(), budget.threads).await? {
        losers[end.file].rows = end.row;
    }

    let sorter = std::mem::replace(&mut *shared.1.lock().unwrap_or_else(PoisonError::into_inner), Sorter::new(0));
    let mut entries = sorter.finish()?;
    let mut matched = Matched::default();
    let mut record = Vec::new();
    let mut last_key = Vec::new();
    let mut places = Vec::new();
    while entries.next(&mut record)? {
        let entry = Entry::parse(&record);
        if entry.key != last_key {
            entry.key.clone_into(&mut last_key);
            places.clear();
        }
        if entry.origin == Origin::Stored {
            places.push(entry.place);
        } else if !places.is_empty() {
            let updated = u64::from(entry.shape == REPLACED);
            matched.updated += updated;
            matched.deleted += places.len() as u64 - updated;
            places.drain(..).for_each(|place| losers[place.file].lost.insert(place.row));
        }
    }
    let staged = TableFile::all(runtime, written)?.into_iter().map(|file| (file, Losers::default())).collect();
    let matched = if reconciled.is_counted() { Matched::default() } else { matched };
    Ok(Merged { stored: losers, staged, filled: None, matched })
}

/// Gives the place at which the file ends.
async fn enter_file(
    at: usize,
    file: TableFile,
    key: Arc<[Column]>,
    shared: Arc<(KeyFilter, Mutex<Sorter>)>,
) -> Result<Place> {
    let (filter, sorter) = &*shared;
    let (mut batches, all_rows) = rows_within(file, key, &filter.spans()).await?;
    let mut rows = 0;
    while let Some((first, batch)) = batches.try_next().await? {
        let keys = Encoded::new(batch.columns())?;
        let found: Vec<usize> = (0..batch.num_rows()).filter(|row| filter.may_be_staged(keys.get(*row))).collect();
        let mut sorter = sorter.lock().unwrap_or_else(PoisonError::into_inner);
        for row in found {
            entry(keys.get(row), Origin::Stored, Place { file: at, row: first + row as u64 }, 0)
                .push_to(&mut sorter)?;
        }
        rows += batch.num_rows() as u64;
    }
    Ok(Place { file: at, row: all_rows.unwrap_or(rows) })
}

fn entry(key: &[u8], origin: Origin, place: Place, shape: usize) -> Entry<'_> {
    Entry { key, origin, arrival: &[], place, shape, value: &[] }
}
