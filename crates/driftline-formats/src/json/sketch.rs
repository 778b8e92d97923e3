//! A profile from a sample. The evidence that it leaves out is gathered as splits are decoded.

use std::ops::Range;
use std::sync::Arc;

use driftline_core::Result;
use driftline_core::source::{Profile, Split};
use futures::TryStreamExt;

use super::File;
use super::keys::Keys;
use super::profile::{Chunk, Whole, fold_lines, survey};
use super::records::Records;
use super::survey::{Summary, Survey};
use crate::sketch::{Piece, Runs, wrong_guess};

#[derive(Debug)]
pub(super) struct Sketch {
    runs: Runs<Seen>,
    pub keys: Arc<Keys>,
}

/// Some splits, with their true counts of rows. Lines are the file's own.
#[derive(Debug, Default)]
struct Seen {
    splits: Vec<Split>,
    summary: Summary,
}

/// A [`Piece`], once all its records have been seen.
struct Surveyed {
    /// Those that `chunk` does not stand for.
    splits: Vec<Split>,
    chunk: Result<Chunk>,
    /// What the lines of `chunk` are counted from.
    first_line: u64,
}

impl Sketch {
    pub(super) async fn of(file: &Arc<File>, sample_bytes: usize) -> Result<(Profile, Self)> {
        let whole = fold_lines(file, sample_bytes).await?;
        let runs = Runs::new(whole.profile.clone());
        let (profile, keys) = whole.finish(file);
        // Which spellings are one key can depend on records that the sample lacks.
        keys.has_one_spelling_each().then_some((profile, Self { runs, keys })).ok_or_else(wrong_guess)
    }

    /// The profile, for which it reads only the splits that have not been decoded.
    pub(super) async fn complete(&self, file: &Arc<File>) -> Result<(Profile, Arc<Keys>)> {
        let jobs = self.runs.pieces().into_iter().map(|piece| {
            let file = Arc::clone(file);
            async move {
                match piece {
                    Piece::Read(Seen { splits, summary }) => {
                        Ok(Surveyed { splits, chunk: Ok(Chunk { summary, ..Chunk::default() }), first_line: 0 })
                    }
                    Piece::Unread(split) => {
                        let text = file.blob.read(split.start..split.end).await?;
                        let chunk = survey(&file, &text, split.start, usize::MAX);
                        Result::<_>::Ok(Surveyed { splits: Vec::new(), chunk, first_line: split.first_line })
                    }
                }
            }
        });
        let profile = Profile { splits: Vec::new(), ..self.runs.outline.clone() };
        let mut pieces = file.context.in_parallel(jobs);
        let mut whole = Whole { profile, ..Whole::default() };
        while let Some(piece) = pieces.try_next().await? {
            let Surveyed { splits, chunk, first_line } = piece?;
            whole.profile.splits.extend(splits);
            whole.push(chunk, first_line)?;
        }
        whole.profile.final_line_end.take_if(|_| whole.profile.splits.is_empty());
        Ok(whole.finish(file))
    }
}

/// Is shown the records of one split.
pub(super) struct SplitObserver {
    sketch: Arc<Sketch>,
    run: Range<usize>,
    earlier: Seen,
    split: Split,
    survey: Survey,
}

impl SplitObserver {
    pub(super) fn of(sketch: Arc<Sketch>, split: &Split) -> Option<Self> {
        let (run, earlier) = sketch.runs.resume(split)?;
        let split = Split { rows: 0, ..*split };
        Some(Self { sketch, run, earlier: earlier.unwrap_or_default(), split, survey: Survey::default() })
    }

    pub(super) fn observe(&mut self, file: &File, text: &[u8], records: &Records) {
        self.survey.observe(file, text, &records.tree, &records.lines);
        self.split.rows += (records.lines.len() + records.bad.len()) as u64;
        self.split.irregular |= !records.bad.is_empty();
    }

    /// For when it has seen the whole split. Fails if that has a key which the sample had not.
    pub(super) fn finish(mut self, records: &Records) -> Result<()> {
        let summary = self.survey.finish(&records.tree);
        let is_foreseen = self.sketch.keys.has_all_of(&summary);
        self.earlier.summary.merge(summary, 0);
        if self.split.rows > 0 {
            self.earlier.splits.push(self.split);
        }
        self.sketch.runs.keep(self.run, self.earlier);
        if is_foreseen { Ok(()) } else { Err(wrong_guess()) }
    }
}
