//! Every load that a target has taken or refused, and which of their rejects are still live.

use std::collections::{HashMap, HashSet};

use driftline_core::target::RejectFile;

use super::record::Record;

pub(crate) struct Records {
    /// The last commit record.
    pub(crate) head: Option<u64>,
    /// Oldest first.
    pub(crate) commits: Vec<Record>,
    pub(crate) refusals: Vec<Record>,
}

/// A load that has ended.
#[derive(Clone, Copy)]
pub(crate) struct Load<'a> {
    pub(crate) record: &'a Record,
    is_commit: bool,
}

impl Records {
    /// A refusal comes after the commits that it saw and before those that it did not.
    pub(crate) fn in_order(&self) -> Vec<Load<'_>> {
        let commits = self.commits.iter().map(|record| Load { record, is_commit: true });
        let refusals = self.refusals.iter().map(|record| Load { record, is_commit: false });
        let mut loads: Vec<_> = commits.chain(refusals).collect();
        loads.sort_by_key(|load| (load.record.ancestors, load.is_commit, load.record.attempt.load_id));
        loads
    }

    pub(crate) fn load_ids(&self) -> HashSet<u64> {
        self.commits.iter().chain(&self.refusals).map(|record| record.attempt.load_id).collect()
    }
}

/// The reject files, oldest load first, with the counts of superseded and retired rejects taken out.
pub(crate) fn live_rejects(loads: &[Load]) -> Vec<RejectFile> {
    let mut last_tried = HashMap::new();
    let mut last_restated = HashMap::new();
    let mut retired = HashSet::new();
    for (index, Load { record, is_commit }) in loads.iter().enumerate() {
        if record.attempt.replayed.is_empty() {
            last_tried.extend(files_of(record).map(|file| (file.path, index)));
        }
        if *is_commit {
            last_restated.extend(record.attempt.restated.iter().map(|path| (path.as_str(), index)));
            let keys = record.attempt.unloaded.iter().chain(&record.attempt.replayed);
            retired.extend(keys.map(|key| (key.path.as_str(), key.load_id)));
        }
    }

    let mut live = Vec::new();
    for (index, Load { record, is_commit }) in loads.iter().enumerate() {
        if record.rejects.is_empty() {
            continue;
        }
        let is_later = |events: &HashMap<&str, usize>, path| events.get(path).is_some_and(|event| *event > index);
        let mut files = record.rejects.clone();
        let is_live: HashMap<_, _> = files_of(record)
            .flat_map(|file| {
                let can_be_superseded = !(*is_commit && file.loaded);
                let is_gone = is_later(&last_restated, file.path)
                    || retired.contains(&(file.path, record.attempt.load_id))
                    || can_be_superseded && is_later(&last_tried, file.path);
                file.source_files.iter().map(move |name| (name, !is_gone))
            })
            .collect();
        for file in &mut files {
            file.counts.retain(|source_file, _| is_live.get(source_file).copied().unwrap_or(true));
        }
        live.push((record.attempt.load_id, files));
    }
    live.sort_by_key(|(load_id, _)| *load_id);
    live.into_iter().flat_map(|(_, files)| files).collect()
}

struct TriedFile<'a> {
    path: &'a str,
    source_files: &'a [String],
    loaded: bool,
}

fn files_of(record: &Record) -> impl Iterator<Item = TriedFile<'_>> {
    let refused = record.attempt.refused.iter().map(|file| TriedFile {
        path: &file.path,
        source_files: &file.source_files,
        loaded: false,
    });
    let loaded = record.attempt.loaded.iter().map(|entry| TriedFile {
        path: &entry.file.path,
        source_files: &entry.source_files,
        loaded: true,
    });
    refused.chain(loaded)
}
