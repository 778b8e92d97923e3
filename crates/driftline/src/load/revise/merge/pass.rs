//! Reads files into a sorter, as entries.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use driftline_core::{Column, Result};
use futures::TryStreamExt;

use super::{Budget, Merge};
use crate::load::keys::{Encoded, Entry, KeySpans, Origin, Place, Sorted, Sorter};
use crate::load::revise::rewrite::in_parallel;
use crate::load::row_groups::rows_within;

/// Picks rows of a batch, given the place of its first row, and its keys as columns and as rows.
pub(super) trait Pick: Fn(Place, &[ArrayRef], &Encoded) -> Result<Vec<usize>> + Send + Sync + 'static {}

impl<T: Fn(Place, &[ArrayRef], &Encoded) -> Result<Vec<usize>> + Send + Sync + 'static> Pick for T {}

pub(super) struct Pass {
    merge: Arc<Merge>,
    /// The columns that make an entry's value.
    value: Vec<Column>,
    sorter: Mutex<Sorter>,
    threads: usize,
}

impl Pass {
    pub(super) fn new(merge: &Arc<Merge>, value: Vec<Column>, budget: Budget) -> Arc<Self> {
        let sorter = Mutex::new(Sorter::new(budget.sorter));
        Arc::new(Self { merge: Arc::clone(merge), value, sorter, threads: budget.threads })
    }

    /// Enters the picked rows of these files, none of which is outside `spans`. Gives the place at which each file ends.
    pub(super) async fn enter(
        self: &Arc<Self>,
        files: Vec<usize>,
        spans: KeySpans,
        pick: impl Pick,
    ) -> Result<Vec<Place>> {
        let pick = Arc::new(pick);
        let jobs = files.into_iter().map(|file| Arc::clone(self).enter_file(file, spans.clone(), Arc::clone(&pick)));
        in_parallel(jobs.collect(), self.threads).await
    }

    pub(super) fn finish(&self) -> Result<Sorted> {
        std::mem::replace(&mut *self.sorter(), Sorter::new(0)).finish()
    }

    async fn enter_file(self: Arc<Self>, file: usize, spans: KeySpans, pick: Arc<impl Pick>) -> Result<Place> {
        let merge = &self.merge;
        let ordering_columns = self.merge.ordering_columns(file);
        let wanted: HashSet<&str> =
            names(&merge.key).chain(names(&self.value)).chain(ordering_columns.iter().copied()).collect();
        let columns = merge.columns.iter().filter(|column| wanted.contains(column.name.as_str())).cloned().collect();
        let (mut batches, all_rows) = rows_within(merge.files[file].clone(), columns, &spans).await?;
        let mut rows = 0;
        while let Some((row, batch)) = batches.try_next().await? {
            self.enter_batch(Place { file, row }, &batch, &ordering_columns, &*pick)?;
            rows += batch.num_rows() as u64;
        }
        Ok(Place { file, row: all_rows.unwrap_or(rows) })
    }

    fn enter_batch(
        &self,
        first: Place,
        batch: &RecordBatch,
        ordering_columns: &[&str],
        pick: &impl Pick,
    ) -> Result<()> {
        let merge = &self.merge;
        let key = arrays(batch, names(&self.merge.key))?;
        let keys = Encoded::new(&key)?;
        let rows = pick(first, &key, &keys)?;
        let picked = match rows.len() {
            0 => return Ok(()),
            all if all == batch.num_rows() => batch.clone(),
            _ => take_record_batch(batch, &UInt64Array::from_iter_values(rows.iter().map(|row| *row as u64)))?,
        };
        let is_staged = first.file >= merge.first_staged;
        let (arrivals, shapes) = if is_staged {
            let (order, shapes) = merge.arrivals.of_rows(&picked)?;
            (Encoded::new(&order)?, shapes)
        } else {
            (
                Encoded::new(&arrays(&picked, ordering_columns.iter().copied())?)?,
                vec![merge.shapes.len() - 1; rows.len()],
            )
        };
        let values = Encoded::new(&arrays(&picked, names(&self.value))?)?;
        let is_retired = merge.retired.rows_of(&picked);
        let mut sorter = self.sorter();
        for (at, row) in rows.into_iter().enumerate() {
            let origin = match is_staged {
                true => Origin::Staged,
                false if is_retired(at) => Origin::Retired,
                false => Origin::Stored,
            };
            let place = Place { row: first.row + row as u64, ..first };
            Entry {
                key: keys.get(row),
                origin,
                arrival: arrivals.get(at),
                place,
                shape: shapes[at],
                value: values.get(at),
            }
            .push_to(&mut sorter)?;
        }
        Ok(())
    }

    fn sorter(&self) -> MutexGuard<'_, Sorter> {
        self.sorter.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn names(columns: &[Column]) -> impl Iterator<Item = &str> {
    columns.iter().map(|column| column.name.as_str())
}

fn arrays<'a>(batch: &RecordBatch, names: impl Iterator<Item = &'a str>) -> Result<Vec<ArrayRef>> {
    names.map(|name| Ok(Arc::clone(batch.column(batch.schema_ref().index_of(name)?)))).collect()
}
