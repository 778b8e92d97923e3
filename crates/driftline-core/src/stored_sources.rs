//! A stored report leaves out the `sources` that the rest of its attempt names anyway.

use crate::ledger::Attempt;
use crate::{FileOutcome, SourceReport};

const NAMED_ELSEWHERE: [FileOutcome; 2] = [FileOutcome::Loaded, FileOutcome::Refused];

impl Attempt {
    /// Where the names differ, as an archive's do from its members', the report keeps its own.
    pub fn drop_repeated_sources(&mut self) {
        for outcome in NAMED_ELSEWHERE {
            let reported = self.report.sources.iter().filter(|source| source.outcome == outcome);
            if reported.map(|source| &source.path).eq(self.names_of(outcome)) {
                self.report.sources.retain(|source| source.outcome != outcome);
            }
        }
    }

    /// As the load reported them.
    pub fn sources(&self) -> Vec<SourceReport> {
        let mut sources = self.report.sources.clone();
        for outcome in NAMED_ELSEWHERE {
            if sources.iter().all(|source| source.outcome != outcome) {
                sources.extend(self.names_of(outcome).into_iter().map(|name| SourceReport::new(name, outcome)));
            }
        }
        sources.sort_by(|one, other| one.path.cmp(&other.path));
        sources
    }

    fn names_of(&self, outcome: FileOutcome) -> Vec<&String> {
        let loaded = self.loaded.iter().filter(|entry| !entry.is_replay).flat_map(|entry| &entry.source_files);
        let refused = self.refused.iter().flat_map(|file| &file.source_files);
        let mut names: Vec<&String> = if outcome == FileOutcome::Loaded { loaded.collect() } else { refused.collect() };
        names.sort();
        names
    }
}
