//! A lake table as the source of an append. The ledger knows it by its files, and a merge, a widening or a compaction
//! moves old rows into new ones.

use std::collections::HashSet;

use driftline_core::ledger::{Ledger, LedgerEntry};
use driftline_core::{Error, Result};

use super::Loader;
use super::table::INSTEAD_OF_REPEATING;
use crate::feed::File;
use crate::{Mode, Restated};

impl Loader<'_> {
    /// Fails if the source is a lake table whose live `files` no longer include one that was loaded.
    pub(super) async fn refuse_rewritten_lake(&self, files: &[File], ledger: &Ledger) -> Result<()> {
        let may_repeat = self.options.mode == Mode::Append
            && self.options.restated != Some(Restated::Append)
            && files.iter().all(|file| file.canonical.ends_with(".parquet"));
        let Some(source) = self.source.as_ref().filter(|_| may_repeat) else { return Ok(()) };
        let (folder, live) = (source.canonical(), files.iter().map(|file| &file.canonical).collect::<HashSet<_>>());
        let has_left = |entry: &&LedgerEntry| {
            let below = entry.file.path.strip_prefix(folder.trim_end_matches('/'));
            entry.rows_read > 0
                && below.is_some_and(|below| below.starts_with(['/', '\\']))
                && !live.contains(&entry.file.path)
        };
        match ledger.entries().filter(has_left).map(|entry| entry.load_id).max() {
            Some(load) if driftline_lake::is_table(source).await? => {
                let cause = format!("it has been rewritten since load {load}, and appending it may repeat rows");
                Err(Error::data(cause).in_file(&source.shown).with_hint(INSTEAD_OF_REPEATING))
            }
            _ => Ok(()),
        }
    }
}
