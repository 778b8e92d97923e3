//! Finds the rows that a merge takes out of the stored and the staged files, in bounded memory.
//!
//! The staged rows' keys, orders and places go to a `sorter`, and then those of the stored rows that
//! get through the `key_filter`. `winners` decides each key, and marks its losers in a bitmap for each file. If a
//! winner lacks columns that earlier rows give, those rows alone are sorted whole, for `fill`.

mod delete;
mod fill;
mod forecast;
mod pass;
mod winners;

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock};

use arrow::array::ArrayRef;
use driftline_core::census::Matched;
use driftline_core::target::TableFiles;
use driftline_core::{Column, Result, audit};

pub(super) use self::delete::without_keys;
pub(super) use self::forecast::forecast;
use self::pass::Pass;
pub(super) use self::winners::Losers;
use super::rewrite::{Piece, Rows};
use crate::input::database::position_of;
use crate::load::arrivals::Arrivals;
use crate::load::keys::{Bits, Encoded, KeyFilter, KeySpans, Place};
use crate::load::retired::Retired;
use crate::load::stored::TableFile;
use crate::plan::StoredTable;
use crate::request::Runtime;

/// What orders the stored rows of one key.
const STORED_ORDER: [&str; 3] = [audit::LOAD_ID, audit::SOURCE_FILE, audit::SOURCE_ROW];

/// How a merge shares out its memory.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// Each holds a row group that it reads, and two that it writes.
    pub threads: usize,
    pub writer: usize,
    sorter: usize,
    key_filter: usize,
}

impl Budget {
    pub(super) fn of(runtime: &Runtime) -> Self {
        const MB: usize = 1 << 20;
        let whole = runtime.settings.memory_limit.unwrap_or(512 * MB);
        let threads = runtime.threads().min(whole / (256 * MB)).max(1);
        Self {
            threads,
            writer: (whole / 12 / threads).max(2 * MB),
            sorter: (whole / 8).max(MB),
            key_filter: whole / 16,
        }
    }
}

#[derive(Default)]
pub(super) struct Merged {
    /// For each stored file.
    pub stored: Vec<Losers>,
    pub staged: Vec<(TableFile, Losers)>,
    /// The winners that took values from earlier rows. They count as losers in their files.
    pub filled: Option<Piece>,
    pub matched: Matched,
}

pub(super) struct Merge {
    /// The table's columns, and then those that only the staged files carry.
    columns: Vec<Column>,
    key: Vec<Column>,
    order: Option<Column>,
    arrivals: Arrivals,
    /// The columns that rows give, other than the key, the order and the audit columns, which are always
    /// the winner's: a set for each shape of source, and then one for the stored rows.
    shapes: Vec<Bits>,
    /// The stored files, and from `first_staged` on the staged ones.
    files: Vec<TableFile>,
    first_staged: usize,
    stored: Option<TableFiles>,
    retired: Arc<Retired>,
}

impl Merge {
    pub(super) fn new(
        runtime: &Runtime,
        merge_order: Option<&str>,
        arrivals: &Arrivals,
        staged: StoredTable,
        stored: Option<&StoredTable>,
        retired: &Arc<Retired>,
    ) -> Result<Self> {
        let columns = staged.columns.clone();
        // A section need not have the column.
        let order = merge_order.and_then(|name| position_of(name, &columns)).map(|place| columns[place].clone());
        let may_be_lacking =
            |column: &Column| !column.key && !audit::is_audit(&column.name) && order.as_ref() != Some(column);
        let shape = |has: &dyn Fn(&String) -> bool| -> Bits {
            let given = columns.iter().zip(0..).filter(|(column, _)| may_be_lacking(column) && has(&column.name));
            given.map(|(_, place)| place).collect()
        };
        let held: HashSet<&String> =
            stored.iter().flat_map(|stored| &stored.columns).map(|column| &column.name).collect();
        let shapes = arrivals.shapes.iter().map(|names| shape(&|name| names.contains(name)));
        let mut files = stored.map_or(Ok(Vec::new()), |stored| TableFile::all(runtime, stored.clone()))?;
        let first_staged = files.len();
        files.extend(TableFile::all(runtime, staged)?);
        Ok(Self {
            shapes: shapes.chain([shape(&|name| held.contains(name))]).collect(),
            key: columns.iter().filter(|column| column.key).cloned().collect(),
            columns,
            order,
            arrivals: arrivals.clone(),
            files,
            first_staged,
            stored: stored.map(|stored| stored.files.clone()),
            retired: Arc::clone(retired),
        })
    }

    pub(super) async fn run(self, staged_rows: u64, budget: Budget) -> Result<Merged> {
        if self.first_staged == self.files.len() {
            return Ok(Merged::default());
        }
        let merge = Arc::new(self);
        let (mut stored, matched) = merge.find_losers(staged_rows, budget).await?;
        let filled = merge.fill(&stored, budget).await?;
        let staged = merge.files[merge.first_staged..].iter().cloned().zip(stored.split_off(merge.first_staged));
        Ok(Merged { staged: staged.collect(), stored, filled, matched })
    }

    /// For each file.
    async fn find_losers(self: &Arc<Self>, staged_rows: u64, budget: Budget) -> Result<(Vec<Losers>, Matched)> {
        let sought = if self.stored.is_some() { staged_rows } else { 0 };
        let key_filter =
            Arc::new(RwLock::new(KeyFilter::new(&self.key, self.stored.as_ref(), sought, budget.key_filter)?));
        let pass = Pass::new(self, self.order.iter().cloned().collect(), budget);
        let mut losers = vec![Losers::default(); self.files.len()];

        let staged = self.first_staged..self.files.len();
        let shared = Arc::clone(&key_filter);
        let observe = move |_: Place, key: &[ArrayRef], keys: &Encoded| {
            shared.write().unwrap_or_else(PoisonError::into_inner).observe(key, keys)?;
            Ok((0..key[0].len()).collect())
        };
        let mut sizes = pass.enter(staged.collect(), KeySpans::default(), observe).await?;

        let ruled_out = key_filter.read().unwrap_or_else(PoisonError::into_inner).ruled_out();
        let spans = key_filter.read().unwrap_or_else(PoisonError::into_inner).spans();
        let stored = (0..self.first_staged).filter(|file| !ruled_out.contains(*file as u64));
        let sift = move |_: Place, key: &[ArrayRef], keys: &Encoded| {
            let key_filter = key_filter.read().unwrap_or_else(PoisonError::into_inner);
            Ok((0..key[0].len()).filter(|row| key_filter.may_be_staged(keys.get(*row))).collect())
        };
        sizes.extend(pass.enter(stored.collect(), spans, sift).await?);

        sizes.into_iter().for_each(|end| losers[end.file].rows = end.row);
        let matched = winners::decide(pass.finish()?, &self.shapes, &mut losers).await?;
        Ok((losers, matched))
    }

    async fn fill(self: &Arc<Self>, losers: &[Losers], budget: Budget) -> Result<Option<Piece>> {
        let files: Vec<usize> = (0..losers.len()).filter(|file| !losers[*file].folded.is_empty()).collect();
        if files.is_empty() {
            return Ok(None);
        }
        let share = |file: &usize| self.files[*file].live.bytes / losers[*file].rows * losers[*file].folded.count();
        let bytes = files.iter().map(share).sum();
        let columns = &self.columns[..self.columns.len() - self.arrivals.carried().len()];
        let pass = Pass::new(self, columns.to_vec(), budget);
        let folded: Vec<Bits> = losers.iter().map(|losers| losers.folded.clone()).collect();
        let pick = move |first: Place, key: &[ArrayRef], _: &Encoded| {
            Ok((0..key[0].len()).filter(|row| folded[first.file].contains(first.row + *row as u64)).collect())
        };
        pass.enter(files, KeySpans::default(), pick).await?;
        let rows = fill::filled_rows(pass.finish()?, columns, self.shapes.clone())?;
        Ok(Some(Piece { bytes, partition: None, rows: Rows::Decoded(rows) }))
    }

    /// The columns that tell when a file's rows came. Among stored rows that matters only if one of
    /// them can win, give values, or be retired.
    fn ordering_columns(&self, file: usize) -> Vec<&'static str> {
        let is_whole = |shape: &Bits| self.shapes.last().is_some_and(|stored| shape.covers(stored));
        match file >= self.first_staged {
            true => self.arrivals.ordering_columns(),
            false if self.order.is_none() && self.retired.is_empty() && self.shapes.iter().all(is_whole) => Vec::new(),
            false => STORED_ORDER.into_iter().filter(|name| self.columns.iter().any(|has| has.name == *name)).collect(),
        }
    }
}
