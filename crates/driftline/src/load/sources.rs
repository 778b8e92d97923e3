//! What became of each file that the target did not know.

use std::collections::HashSet;

use driftline_core::{Error, FileOutcome, SourceReport};

use super::report::held_back_by;
use crate::inspect::Profiled;

/// The names of the parts of a source, as a load has sorted them.
pub(super) struct Sorted<'a> {
    /// Those that were to be read, or were refused first.
    pub unknown: &'a [String],
    pub duplicates: &'a [String],
    pub waiting: &'a [String],
    /// None, unless there is a commit.
    pub loaded: &'a [Profiled],
}

impl Sorted<'_> {
    /// In order of name. With no error, one that is not loaded has turned out to be known.
    pub(super) fn outcomes(&self, error: Option<&Error>) -> Vec<SourceReport> {
        let loaded: HashSet<&String> = self.loaded.iter().map(|part| &part.id().name).collect();
        let duplicates: HashSet<&String> = self.duplicates.iter().collect();
        let outcome = |name: &String| match loaded.contains(name) {
            true => Some(FileOutcome::Loaded),
            false => error.filter(|_| !duplicates.contains(name)).map(held_back_by),
        };
        let read = self.unknown.iter().filter_map(|name| Some(SourceReport::new(name, outcome(name)?)));
        let skipped = self.duplicates.iter().map(|name| SourceReport::new(name, FileOutcome::Duplicate));
        let waiting = self.waiting.iter().map(|name| SourceReport::new(name, FileOutcome::Waiting));
        let mut sources: Vec<SourceReport> = read.chain(skipped).chain(waiting).collect();
        sources.sort_by(|one, other| one.path.cmp(&other.path));
        sources
    }
}
