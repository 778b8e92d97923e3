//! Reads every value of a file, a chunk to a task.
//!
//! A task cannot know whether its chunk starts inside quotes, so it guesses where its first record
//! is. The chunks are then folded in order, and one whose guess was wrong is read again from where
//! the chunk before it really ended.

use std::sync::Arc;

use driftline_core::evidence::Evidence;
use driftline_core::source::{Offer, Profile, Split};
use driftline_core::{Error, Result};
use futures::TryStreamExt;

use super::chunk::{Chunk, LastRow, read_chunk};
use super::witness::Sketch;
use super::{Table, totals};
use crate::hash::{LEAF_BYTES, Leaves};
use crate::sketch::Runs;

pub(super) async fn profile(table: &Arc<Table>) -> Result<Profile> {
    let (mut whole, mut profile) = outline(table, usize::MAX).await?;
    if let Some(last) = whole.sum.last_row.take() {
        let verdict = totals::judge(table, &last, &whole.sum.full, &whole.splits).await?;
        profile.warnings.extend(verdict.warning);
        if verdict.set_aside {
            whole = fold(table, last.start, usize::MAX).await?.0;
        }
    }
    whole.describe(&mut profile);
    Ok(with_evidence(table, profile, whole.sum.full, whole.sum.short))
}

/// Gives `None` if it takes every value to tell whether the last row is a total.
pub(super) async fn sketch(table: &Arc<Table>, sample_bytes: usize) -> Result<Option<Profile>> {
    let (mut whole, mut profile) = outline(table, sample_bytes).await?;
    if whole.sum.last_row.as_ref().is_some_and(|last| totals::is_possible(table, last, &whole.sum.full)) {
        return Ok(None);
    }
    whole.describe(&mut profile);
    table.sketch.set(Sketch { runs: Runs::new(profile.clone()), short: whole.sum.short.clone() });
    Ok(Some(with_evidence(table, profile, whole.sum.full, whole.sum.short)))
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

/// Reads the whole file, and says what does not depend on its last row being data.
async fn outline(table: &Arc<Table>, sample_bytes: usize) -> Result<(Whole, Profile)> {
    let (whole, hash) = fold(table, table.blob.size(), sample_bytes).await?;
    let mut profile = table.outline();
    profile.hash = hash;
    profile.final_line_end =
        Some(whole.sum.ends_with_line_end).filter(|_| whole.sum.rows > 0 && table.layout.grid.is_none());
    if let Some(header) = &whole.sum.other_header {
        let cause = format!("another table starts here, with the header `{header}`");
        if !table.context.forgiving {
            let error = Error::data(cause).at_line(whole.next_line);
            return Err(
                error.with_hint("put each table in a file of its own, or describe them as `sections` in a contract")
            );
        }
        profile.warnings.push(format!("line {} and all after it were set aside: {cause}", whole.next_line));
    }
    if let (Some(last), Some(line)) = (&whole.sum.last_row, whole.sum.late_total)
        && line < last.line
        && last.values.iter().skip(1).all(Vec::is_empty)
    {
        let warning = format!("line {line} may be a totals row, but was read as data, as are the notes under it");
        profile.warnings.push(warning);
    }
    Ok((whole, profile))
}

/// The chunks so far.
struct Whole {
    /// Its lines are the file's own.
    sum: Chunk,
    splits: Vec<Split>,
    next_line: u64,
}

/// Reads the records that start before `end`, and hashes the file if that comes free.
async fn fold(table: &Arc<Table>, end: u64, sample_bytes: usize) -> Result<(Whole, Option<String>)> {
    let (layout, chunk_bytes) = (&table.layout, table.context.tuning.chunk_bytes);
    let range_of = move |index: usize| index as u64 * chunk_bytes..end.min((index as u64 + 1) * chunk_bytes);
    let jobs = (0..end.div_ceil(chunk_bytes) as usize).map(|index| {
        let (table, range) = (Arc::clone(table), range_of(index));
        let start = Some(table.layout.start).filter(|start| *start >= range.start);
        async move { read_chunk(&table, range, start, sample_bytes).await }
    });
    let full = vec![Evidence::default(); layout.headers.len()];
    let sum = Chunk { end: layout.start, full, ..Chunk::default() };
    let mut whole = Whole { sum, splits: Vec::new(), next_line: layout.first_line };
    let (mut chunks, mut leaves, mut index) = (table.context.in_parallel(jobs), Leaves::default(), 0);
    while let Some(read) = chunks.try_next().await? {
        let ((mut chunk, hashed), range) = (read?, range_of(index));
        leaves.append(hashed);
        table.context.count_profiled(range.end - range.start);
        index += 1;
        if whole.sum.end >= range.end {
            continue;
        }
        if chunk.start != whole.sum.end {
            chunk = read_chunk(table, range, Some(whole.sum.end), sample_bytes).await?.0;
        }
        whole.push(chunk)?;
        if whole.sum.other_header.is_some() {
            return Ok((whole, None));
        }
    }
    Ok((whole, chunk_bytes.is_multiple_of(LEAF_BYTES).then(|| leaves.finish())))
}

impl Whole {
    fn describe(&mut self, profile: &mut Profile) {
        let sum = &self.sum;
        for (what, found) in [("comment line(s)", sum.comments), ("repeat(s) of the header", sum.repeated_headers)] {
            if let Some(line) = found.first_line {
                profile.warnings.push(format!("set aside {} {what}, the first on line {line}", found.count));
            }
        }
        (profile.splits, profile.short_rows, profile.first_short_row) =
            (std::mem::take(&mut self.splits), sum.short_rows.count, sum.short_rows.first_line);
    }

    fn push(&mut self, chunk: Chunk) -> Result<()> {
        let (sum, first_line) = (&mut self.sum, self.next_line);
        if let Some((line, error)) = chunk.fault {
            return Err(error.at_line(first_line + line));
        }
        if chunk.rows > 0 {
            let Chunk { start, end, rows, irregular, .. } = chunk;
            self.splits.push(Split { start, end, first_line, rows, bytes: end - start, irregular });
        }
        if !chunk.short.is_empty() {
            sum.short.resize(chunk.short.len(), Evidence::default());
        }
        for (ours, theirs) in sum.full.iter_mut().zip(&chunk.full).chain(sum.short.iter_mut().zip(&chunk.short)) {
            ours.merge(theirs, first_line);
        }
        for (ours, theirs) in [
            (&mut sum.short_rows, chunk.short_rows),
            (&mut sum.comments, chunk.comments),
            (&mut sum.repeated_headers, chunk.repeated_headers),
        ] {
            ours.add(theirs.count, theirs.first_line.map(|line| first_line + line));
        }
        if let Some(last) = chunk.last_row {
            sum.last_row = Some(LastRow { line: first_line + last.line, ..last });
        }
        sum.late_total = chunk.late_total.map(|line| first_line + line).or(sum.late_total);
        sum.rows += chunk.rows;
        (sum.end, sum.ends_with_line_end, sum.other_header) = (chunk.end, chunk.ends_with_line_end, chunk.other_header);
        self.next_line += chunk.lines;
        Ok(())
    }
}
