//! A profile from a sample. The evidence that it leaves out is gathered as splits are decoded.

use std::ops::Range;
use std::sync::Arc;

use driftline_core::Result;
use driftline_core::evidence::Evidence;
use driftline_core::source::{Profile, Split};
use driftline_values::Observer;
use futures::TryStreamExt;

use super::Table;
use super::profile::{Outline, evidence_of, outline, with_evidence};
use crate::sketch::{Piece, Runs};

#[derive(Debug)]
pub(super) struct Sketch {
    pub runs: Runs<Vec<Observer>>,
    /// Short rows are few, so a sketch looks at them all.
    pub short: Vec<Evidence>,
}

/// Gives the table as it must be read, with a profile from a sample.
pub(super) async fn sketch(table: &Arc<Table>, sample_bytes: usize) -> Result<(Arc<Table>, Profile)> {
    let Outline { table, profile, sum } = outline(table, sample_bytes).await?;
    table.sketch.set(Sketch { runs: Runs::new(profile.clone()), short: sum.short.clone() });
    let profile = with_evidence(&table, profile, sum.full, sum.short);
    Ok((table, profile))
}

impl Sketch {
    /// The profile, for which it reads only the splits that have not been decoded.
    pub(super) async fn complete(&self, table: &Arc<Table>) -> Result<Profile> {
        let jobs = self.runs.pieces().into_iter().map(|piece| {
            let table = Arc::clone(table);
            async move {
                match piece {
                    Piece::Read(observers) => Ok((observers.into_iter().map(Observer::finish).collect(), 0)),
                    Piece::Unread(split) => evidence_of(&table, &split).await.map(|full| (full, split.first_line)),
                }
            }
        });
        let mut pieces = table.context.in_parallel(jobs);
        let mut full = Vec::new();
        while let Some(piece) = pieces.try_next().await? {
            let (later, first_line): (Vec<Evidence>, u64) = piece?;
            if full.is_empty() && first_line == 0 {
                full = later;
            } else {
                full.resize(later.len(), Evidence::default());
                full.iter_mut().zip(&later).for_each(|(ours, theirs)| ours.merge(theirs, first_line));
            }
        }
        full.resize(table.layout.headers.len(), Evidence::default());
        Ok(with_evidence(table, self.runs.outline.clone(), full, self.short.clone()))
    }
}

/// Is shown the full rows of one split.
pub(super) struct SplitObserver {
    sketch: Arc<Sketch>,
    run: Range<usize>,
    /// One for each field of a row.
    pub observers: Vec<Observer>,
}

impl SplitObserver {
    pub(super) fn of(sketch: Arc<Sketch>, table: &Table, split: &Split) -> Option<Self> {
        let (run, observers) = sketch.runs.resume(split)?;
        Some(Self { sketch, run, observers: observers.unwrap_or_else(|| table.observers()) })
    }

    /// For when it has seen the whole split.
    pub(super) fn finish(self) {
        self.sketch.runs.keep(self.run, self.observers);
    }
}
