//! Reads every value of a file, a chunk to a task.
//!
//! A task cannot know whether its chunk starts inside quotes, so it guesses where its first record
//! is. The chunks are then folded in order, and one whose guess was wrong is read again from where
//! the chunk before it really ended.

use std::sync::Arc;

use driftline_core::evidence::Evidence;
use driftline_core::source::{Offer, Profile, Split};
use driftline_core::{Result, Warning, WarningCode};
use futures::TryStreamExt;

use super::chunk::{Chunk, PASSED_OVER, read_chunk};
use super::{Memo, Table, structure};
use crate::hash::{LEAF_BYTES, Leaves};

/// Gives the table as it must be read, now that all of it has been seen.
pub(super) async fn profile(table: &Arc<Table>) -> Result<(Arc<Table>, Profile)> {
    let Outline { table, profile, sum } = outline(table, usize::MAX).await?;
    let profile = with_evidence(&table, profile, sum.full, sum.short);
    Ok((table, profile))
}

/// Of the full rows of a split. Its lines are counted from 0.
pub(super) async fn evidence_of(table: &Table, split: &Split) -> Result<Vec<Evidence>> {
    Ok(read_chunk(table, split.start..split.end, Some(split.start), usize::MAX).await?.0.full)
}

pub(super) fn with_evidence(table: &Table, mut profile: Profile, full: Vec<Evidence>, short: Vec<Evidence>) -> Profile {
    let mut short = short.into_iter();
    let mut fractions = table.layout.grid.iter().flat_map(|grid| &grid.fractions);
    for (column, mut full) in profile.columns.iter_mut().zip(full) {
        full.native_fractions = fractions.next() == Some(&true);
        // Short rows must fit the types of the full rows, and have a say only where those give none.
        let short = short.next().filter(|_| full.is_blank());
        column.offer = Offer::Text(Box::new(short.unwrap_or(full)));
    }
    profile
}

pub(super) struct Outline {
    /// As it must be read.
    pub table: Arc<Table>,
    /// It has no evidence yet.
    pub profile: Profile,
    pub sum: Chunk,
}

/// Reads the whole file, and again if that changes what its records are.
pub(super) async fn outline(first: &Arc<Table>, sample_bytes: usize) -> Result<Outline> {
    let mut table = Arc::clone(first);
    let mut memo = Memo::default();
    let mut warnings = Vec::new();
    let (mut whole, hash) = fold(&table, sample_bytes, true).await?;
    if let Some(choice) = &table.layout.dump_choice
        && whole.sum.backslashes.show_dump(choice.is_shaped_as_dump) != table.layout.dialect.is_dump
    {
        memo.has_other_dialect = true;
        table = first.revised(memo.clone());
        whole = fold(&table, sample_bytes, false).await?.0;
    }
    if whole.sum.signs.call_for_a_walk(&table.layout) && table.layout.section.is_none() {
        (memo.structure, warnings) = structure::find(&table, &whole.pieces).await?;
        if !memo.structure.is_plain() {
            table = first.revised(memo.clone());
            whole = fold(&table, sample_bytes, false).await?.0;
        }
    }
    let mut profile = table.outline();
    profile.hash = hash;
    profile.memo = memo.encode()?;
    profile.final_line_end =
        Some(whole.sum.ends_with_line_end).filter(|_| whole.sum.rows > 0 && table.layout.grid.is_none());
    profile.warnings.extend(warnings);
    whole.describe(&mut profile);
    Ok(Outline { table, profile, sum: whole.sum })
}

/// The chunks so far.
struct Whole {
    /// Its lines are the file's own.
    sum: Chunk,
    /// Those that have rows are the splits.
    pieces: Vec<Split>,
    next_line: u64,
}

/// Reads every record, and hashes the file if that comes free. Only the first reading counts as progress.
async fn fold(table: &Arc<Table>, sample_bytes: usize, is_first: bool) -> Result<(Whole, Option<String>)> {
    let end = table.blob.size();
    let layout = &table.layout;
    let chunk_bytes = table.context.tuning.chunk_bytes;
    let range_of = move |index: usize| index as u64 * chunk_bytes..end.min((index as u64 + 1) * chunk_bytes);
    let jobs = (0..end.div_ceil(chunk_bytes) as usize).map(|index| {
        let table = Arc::clone(table);
        let range = range_of(index);
        let start = Some(table.layout.start).filter(|start| *start >= range.start);
        async move { read_chunk(&table, range, start, sample_bytes).await }
    });
    let full = vec![Evidence::default(); layout.headers.len()];
    let sum = Chunk { end: layout.start, full, ..Chunk::default() };
    let mut whole = Whole { sum, pieces: Vec::new(), next_line: layout.first_line };
    let mut chunks = table.context.in_parallel(jobs);
    let mut leaves = Leaves::default();
    let mut index = 0;
    while let Some(read) = chunks.try_next().await? {
        let (mut chunk, hashed) = read?;
        let range = range_of(index);
        leaves.append(hashed);
        table.context.count_profiled(if is_first { range.end - range.start } else { 0 });
        index += 1;
        if whole.sum.end >= range.end {
            continue;
        }
        if chunk.start != whole.sum.end {
            chunk = read_chunk(table, range, Some(whole.sum.end), sample_bytes).await?.0;
        }
        whole.push(chunk)?;
    }
    Ok((whole, chunk_bytes.is_multiple_of(LEAF_BYTES).then(|| leaves.finish())))
}

impl Whole {
    fn describe(&self, profile: &mut Profile) {
        let sum = &self.sum;
        for ((_, what), found) in PASSED_OVER.iter().zip(sum.passed_over) {
            if let Some(line) = found.first_line {
                let text = format!("set aside {} {what}, the first on line {line}", found.count);
                profile.warnings.push(Warning::new(WarningCode::RowsSetAside, text));
            }
        }
        profile.splits = self.pieces.iter().copied().filter(|piece| piece.rows > 0).collect();
        profile.short_rows = sum.short_rows.count;
        profile.first_short_row = sum.short_rows.first_line;
    }

    fn push(&mut self, chunk: Chunk) -> Result<()> {
        let sum = &mut self.sum;
        let first_line = self.next_line;
        if let Some((line, error)) = chunk.fault {
            return Err(error.at_line(first_line + line));
        }
        let Chunk { start, end, rows, irregular, .. } = chunk;
        self.pieces.push(Split { start, end, first_line, rows, bytes: end - start, irregular });
        if !chunk.short.is_empty() {
            sum.short.resize(chunk.short.len(), Evidence::default());
        }
        for (ours, theirs) in sum.full.iter_mut().zip(&chunk.full).chain(sum.short.iter_mut().zip(&chunk.short)) {
            ours.merge(theirs, first_line);
        }
        let passed_over = sum.passed_over.iter_mut().zip(chunk.passed_over);
        for (ours, theirs) in passed_over.chain([(&mut sum.short_rows, chunk.short_rows)]) {
            ours.add(theirs.count, theirs.first_line.map(|line| first_line + line));
        }
        sum.signs.append(chunk.signs);
        sum.backslashes.add(chunk.backslashes);
        sum.rows += chunk.rows;
        sum.end = chunk.end;
        sum.ends_with_line_end = chunk.ends_with_line_end;
        self.next_line += chunk.lines;
        Ok(())
    }
}
