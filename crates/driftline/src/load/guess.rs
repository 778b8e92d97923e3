//! Writes rows under types guessed from a sample, so that each value is parsed once and not twice.
//!
//! A guess decides nothing. Decoding gathers the evidence of every value, and the files are then judged as ever. The rows
//! that were written are kept only if that judgement would write the very same.

use super::Loader;
use super::stage::Staged;
use crate::feed::Conformed;

impl Loader<'_> {
    /// Any failure is left for the write under the true types to meet again.
    pub(super) async fn stage_guess(&mut self, tables: Vec<Conformed>) -> Option<Staged> {
        let is_empty = tables.iter().all(|table| table.columns.is_empty());
        if is_empty { None } else { self.stage(tables).await.ok() }
    }
}

impl Staged {
    /// `None` if the columns were guessed wrong, even in the metadata that is written with the rows. Whether the files
    /// were read the right way is for [`Loader::stage`] to say.
    pub(super) fn confirmed_by(self, judged: &[Conformed]) -> Option<Self> {
        self.tables.iter().zip(judged).all(|(guessed, judged)| guessed.columns == judged.columns).then_some(self)
    }
}
