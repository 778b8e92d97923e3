//! Which files are new to the ledger.

use std::collections::HashSet;

use driftline_core::ledger::{Fingerprint, Ledger, LedgerEntry};
use driftline_core::{Error, Result};
use futures::TryStreamExt;

use super::duplicates::{Known, Repeat};
use crate::feed::{Content, File, Intake};
use crate::{Duplicates, LoadOptions, Restated};

#[derive(Default)]
pub(super) struct Selection {
    pub skipped: u64,
    /// The paths whose earlier rows give way, if their new content loads.
    pub restated: HashSet<String>,
    /// Files that were read only to be found known.
    pub sightings: Vec<Fingerprint>,
}

/// A file with no rows is nobody's original: many days may be equally empty, and an upload may
/// first appear with no content.
pub(super) fn has_rows(entry: &&LedgerEntry) -> bool {
    entry.rows_read > 0
}

impl Selection {
    /// The files that may be new. One that could be known is hashed first, and not parsed: it may
    /// date from another contract, or have needed other flags.
    pub(super) async fn sift(
        &mut self,
        files: &[File],
        ledger: &Ledger,
        known: &mut Known<'_>,
        options: &LoadOptions,
        no_cache: bool,
        intake: &mut Intake<'_>,
    ) -> Result<Vec<File>> {
        let seen_hash =
            |file: &File| ledger.known_hash(&file.canonical, file.size(), &file.version).filter(|_| !no_cache);
        let is_loaded =
            |file: &File, hash: &str| ledger.at_path(&file.canonical).iter().any(|entry| entry.file.hash == hash);
        // Most known files are as they were loaded, which one look-up shows.
        let is_untouched = |file: &File| {
            let mut loaded = ledger.at_path(&file.canonical).iter().map(|entry| &entry.file);
            !no_cache && loaded.any(|loaded| loaded.size == file.size() && loaded.version == file.version)
        };
        let is_settled = |file: &File| is_untouched(file) || seen_hash(file).is_some_and(|hash| is_loaded(file, hash));
        let unsettled: Vec<&File> = files.iter().filter(|file| !is_settled(file)).collect();
        self.skipped = (files.len() - unsettled.len()) as u64;
        if unsettled.is_empty() {
            return Ok(Vec::new());
        }

        let context = intake.context.clone();
        let sizes: HashSet<u64> = ledger.entries().map(|entry| entry.file.size).collect();
        let mut jobs = Vec::new();
        for file in &unsettled {
            let could_be_known = sizes.contains(&file.size()) || !ledger.at_path(&file.canonical).is_empty();
            let (seen, content, context) = (seen_hash(file).map(String::from), file.content.clone(), context.clone());
            jobs.push(async move {
                match content {
                    Content::Bytes(blob) if seen.is_none() && could_be_known => {
                        driftline_formats::content_hash(blob, &context).await.map(Some)
                    }
                    _ => Ok(seen),
                }
            });
        }
        let hashes: Vec<_> = context.in_parallel(jobs.into_iter()).try_collect().await?;

        let mut new = Vec::new();
        for (file, hash) in unsettled.into_iter().zip(hashes) {
            let hash = match hash {
                Ok(Some(hash)) => hash,
                Ok(None) => {
                    new.push(file.clone());
                    continue;
                }
                Err(error) => {
                    intake.refuse(&file.shown, error.in_file(&file.shown))?;
                    continue;
                }
            };
            let earlier = ledger.at_path(&file.canonical).iter().rfind(has_rows);
            let original = earlier.is_none().then(|| known.passed_over_unread(file, &hash)).flatten();
            if is_loaded(file, &hash) || original.is_some() {
                self.skipped += 1;
                self.sightings.extend(seen_hash(file).is_none().then(|| file.fingerprint(&hash)));
                if let Some(original) = original.filter(|_| !is_loaded(file, &hash)) {
                    intake.warn(&file.shown, sent_again(&original));
                }
            } else if let (Some(earlier), None) = (earlier, options.restated) {
                let hint =
                    "--restated replace swaps the file's rows for its new ones, and --restated append keeps both";
                intake.refuse(
                    &file.shown,
                    Error::data(format!("it was loaded in load {}, and has changed since", earlier.load_id))
                        .with_hint(hint),
                )?;
            } else {
                self.restated.extend(
                    (earlier.is_some() && options.restated == Some(Restated::Replace)).then(|| file.canonical.clone()),
                );
                new.push(file.clone());
            }
        }
        Ok(new)
    }

    /// Takes out the profiled files whose content turns out to be known, or to come twice in this load.
    pub(super) fn weed_duplicates(&mut self, ledger: &Ledger, mut known: Known, intake: &mut Intake) -> Result<()> {
        let mut files = std::mem::take(&mut intake.files);
        let is_new_path = |file: &File| !ledger.at_path(&file.canonical).iter().any(|entry| has_rows(&entry));
        let mut repeats: Vec<Option<Repeat>> = vec![None; files.len()];
        // Of a file and its copy, the file is the one to load, however the two sort.
        let mut order: Vec<usize> = (0..files.len()).filter(|at| files[*at].rows() > 0).collect();
        order.sort_by_cached_key(|at| (is_new_path(&files[*at].file), Known::is_marked(&files[*at].file)));
        for at in order {
            repeats[at] = known.take_in(&files[at]).filter(|_| is_new_path(&files[at].file));
        }

        // An answer is for the files that are in question. Only where none is does `load` reach those that are settled.
        let has_question = repeats.iter().flatten().any(|repeat| !repeat.is_settled);
        for (surveyed, repeat) in files.drain(..).zip(repeats) {
            let file = &surveyed.file;
            match (repeat, known.answer) {
                (None, _) => intake.files.push(surveyed),
                (Some(repeat), Duplicates::Load) if !repeat.is_settled || !has_question => intake.files.push(surveyed),
                (Some(Repeat { original, is_settled: false }), Duplicates::Refuse) => {
                    let hint = "--duplicates skip if it was sent twice, and --duplicates load if its rows are new";
                    intake.refuse(
                        &file.shown,
                        Error::data(format!("its content is that of {original}")).with_hint(hint),
                    )?;
                }
                (Some(repeat), _) => {
                    self.skipped += 1;
                    self.sightings.push(file.fingerprint(surveyed.hash.as_deref().unwrap_or_default()));
                    intake.warn(&file.shown, sent_again(&repeat.original));
                }
            }
        }
        intake.go_on()
    }
}

fn sent_again(original: &str) -> String {
    format!("skipped, as its content is that of {original}; --duplicates load would load it again")
}

/// Warns of each file that lacks a final line end, if all before it had one: it may have been cut off.
pub(super) fn warn_of_unended_files(ledger: &Ledger, intake: &mut Intake) {
    if intake.files.is_empty() {
        return;
    }
    let mut always_ended = ledger.entries().filter_map(|entry| entry.final_line_end).reduce(|all, ended| all && ended);
    let mut unended = Vec::new();
    for surveyed in &intake.files {
        match (surveyed.final_line_end(), always_ended) {
            (Some(false), Some(true)) => unended.push(surveyed.file.shown.clone()),
            (ended, None) => always_ended = ended,
            _ => {}
        }
    }
    for file in unended {
        intake.warn(
            &file,
            "it lacks the final line end that this feed has always had, so it may have been cut off".into(),
        );
    }
}
