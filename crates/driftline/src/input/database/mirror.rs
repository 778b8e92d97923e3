//! What one read of a mirrored table covers, and what it leaves the next one.

use std::collections::BTreeMap;
use std::sync::Arc;

use driftline_core::ledger::{Cursor, Mirrored};
use driftline_core::{Column, Result, Type};
use driftline_db::{Bucketing, Buckets, Digests, Logged, Rows};

use super::{OpenTable, cursor};

#[derive(Debug)]
pub(crate) struct Mirror {
    /// The target is to have just what the source has of these.
    pub rows: Rows,
    /// The source's own time, in microseconds, if it has told that.
    pub moment: Option<i64>,
    /// Only a log tells for certain that rows were deleted on purpose.
    pub is_guarded: bool,
    pub state: Mirrored,
    /// As it was left by the read that this one follows.
    pub earlier: Option<Cursor>,
    start: Cursor,
}

impl Mirror {
    /// It covers all rows.
    pub(crate) fn new(table: &OpenTable, column: &str, earlier: Option<&Cursor>) -> Self {
        let start = Cursor {
            column: column.into(),
            greatest: None,
            position: None,
            filter: table.selection.filter.clone(),
            columns: table.columns().iter().map(cursor::described).collect(),
            measured: None,
            mirrored: None,
        };
        let earlier = earlier.filter(|earlier| earlier.columns == start.columns).cloned();
        Self { rows: Rows::All, moment: None, is_guarded: true, state: Mirrored::default(), earlier, start }
    }

    pub(crate) fn earlier_state(&self) -> Option<&Mirrored> {
        self.earlier.as_ref()?.mirrored.as_ref()
    }

    pub(super) fn earlier_types(&self) -> Option<&BTreeMap<String, Type>> {
        self.earlier.as_ref()?.measured.as_ref()
    }

    /// Covers only the buckets whose digests have changed, if the earlier ones compare. Says whether any has.
    pub(crate) async fn narrow_by_digests(
        &mut self,
        table: &OpenTable,
        column: usize,
        finest: Bucketing,
    ) -> Result<bool> {
        let earlier = self
            .earlier_state()
            .and_then(digests_of)
            .filter(|it| it.bucketing.suits(&table.table.columns()[column].ty));
        let finest = earlier.as_ref().map(|it| it.bucketing).filter(|_| finest != Bucketing::Whole).unwrap_or(finest);
        let mut now = Digests::of(&*table.table, &table.selection, column, finest).await?;
        now.basis = hash_of(&format!("{} {column} {}", self.state.basis, now.basis));
        self.state = Mirrored { log: self.state.log.take(), ..state_of(&now) };
        let Some(numbers) = earlier.and_then(|earlier| now.changed_since(earlier)) else { return Ok(true) };
        let has_changed = !numbers.is_empty();
        if now.bucketing != Bucketing::Whole {
            self.rows = Rows::InBuckets(Arc::new(Buckets { column, bucketing: now.bucketing, numbers }));
        }
        Ok(has_changed)
    }

    pub(crate) fn narrow_to(&mut self, logged: &Arc<Logged>) {
        self.state.rows = self.earlier_state().map_or(0, |earlier| earlier.rows);
        self.rows = Rows::Logged(Arc::clone(logged));
    }

    /// What the target keeps with the rows. `counted` is there if all were read.
    pub(super) fn end(&self, measured: BTreeMap<String, Type>, counted: Option<u64>) -> Cursor {
        let state = Mirrored { rows: counted.unwrap_or(self.state.rows), ..self.state.clone() };
        Cursor { measured: Some(measured), mirrored: Some(state), ..self.start.clone() }
    }
}

impl OpenTable {
    /// Those that are selected, each with its position among all.
    pub(crate) fn numbered_columns(&self) -> impl Iterator<Item = (usize, Column)> {
        self.selection.columns.iter().copied().zip(self.columns())
    }

    pub(crate) fn has_filter(&self) -> bool {
        self.selection.filter.is_some()
    }
}

pub(crate) fn hash_of(text: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

fn state_of(digests: &Digests) -> Mirrored {
    let mut sums: Vec<(String, String)> = Vec::new();
    let mut next = None;
    for (bucket, sum) in &digests.sums {
        match sums.last_mut() {
            Some((_, run)) if next == Some(*bucket) => *run += &format!("{sum:016x}"),
            _ => sums.push((bucket.to_string(), format!("{sum:016x}"))),
        }
        next = Some(bucket + 1);
    }
    let buckets = match digests.bucketing {
        Bucketing::Whole => "whole".into(),
        Bucketing::Letters => "letters".into(),
        Bucketing::Ranges { shift } => shift.to_string(),
    };
    Mirrored { rows: digests.rows, basis: digests.basis.clone(), buckets, sums, log: None }
}

/// `None` if it has none that can be read, which only means that all rows are compared.
fn digests_of(state: &Mirrored) -> Option<Digests> {
    let bucketing = match state.buckets.as_str() {
        "whole" => Bucketing::Whole,
        "letters" => Bucketing::Letters,
        shift => Bucketing::Ranges { shift: shift.parse().ok().filter(|shift| *shift < 127)? },
    };
    let mut sums = BTreeMap::new();
    for (first, run) in &state.sums {
        for (bucket, digits) in (first.parse::<i128>().ok()?..).zip(run.as_bytes().chunks(16)) {
            sums.insert(bucket, u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?);
        }
    }
    Some(Digests { basis: state.basis.clone(), bucketing, rows: state.rows, sums })
}
