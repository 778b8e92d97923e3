//! A target's own rejects as an input. Each path that has some is one part.

mod source;
mod store;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use driftline_contract::Contract;
use driftline_core::ledger::{Attempt, EntryKey, KeptLayout, Ledger, LedgerEntry, MergePlace};
use driftline_core::target::Target;
use driftline_core::{ReadOptions, Result, Warning, WarningCode};
use driftline_formats::OpenedFile;
use futures::TryStreamExt;

use self::source::{SourceRejects, can_pass};
pub(crate) use self::source::{layout_of, load_again};
use self::store::{RejectStore, RejectWriter, Spilled};
use super::{Input, Part, PartId};
use crate::request::OpenSettings;

pub(crate) struct Replay {
    pub target: Box<dyn Target>,
    /// Only the rejects of this load.
    pub load_id: Option<u64>,
    pub contract: Option<Arc<Contract>>,
}

/// The rejects of one source in one load.
#[derive(Default)]
struct Found<'a> {
    layout: Option<&'a KeptLayout>,
    tried: Vec<Spilled>,
    held: Vec<Spilled>,
}

/// By the number of the load, and the name of the source.
type FoundBySource<'a> = HashMap<(u64, String), Found<'a>>;

/// The rejects of one path, while they are gathered from its loads.
struct PathRejects<'a> {
    first: &'a LedgerEntry,
    sources: Vec<SourceRejects>,
    entries: Vec<EntryKey>,
    places: Vec<MergePlace>,
}

#[derive(Debug)]
struct RejectsPart {
    id: PartId,
    sources: Vec<Arc<SourceRejects>>,
    /// Those that these are all the rejects of.
    entries: Vec<EntryKey>,
    places: Vec<MergePlace>,
}

#[async_trait]
impl Input for Replay {
    async fn parts(&self, ledger: &Ledger, warnings: &mut Vec<Warning>) -> Result<Vec<Arc<dyn Part>>> {
        let is_wanted = |entry: &&LedgerEntry| self.load_id.is_none_or(|load| load == entry.load_id);
        let mut entries: Vec<&LedgerEntry> = ledger.entries().filter(is_wanted).collect();
        entries.sort_by_key(|entry| entry.load_id);
        let (mut found, store) = self.spill(&entries).await?;

        let mut paths: BTreeMap<&str, PathRejects> = BTreeMap::new();
        for entry in entries {
            let new_path = PathRejects { first: entry, sources: Vec::new(), entries: Vec::new(), places: Vec::new() };
            let path = paths.entry(&entry.file.path).or_insert(new_path);
            match take_rejects(entry, &mut found, &store) {
                Some(sources) if sources.iter().all(|source| path.can_take(source)) => path.take(entry, sources),
                _ => {
                    let text = format!("its rejects of load {} cannot be read again; {}", entry.load_id, load_again());
                    warnings
                        .push(Warning::new(WarningCode::NotReplayable, text).in_file(entry.source_files.join(", ")));
                }
            }
        }
        Ok(paths.into_values().filter_map(PathRejects::into_part).collect())
    }

    fn is_kept_as_rejects(&self) -> bool {
        true
    }
}

impl Replay {
    /// Copies the rejects of these entries to a temporary file.
    async fn spill<'a>(&self, entries: &[&'a LedgerEntry]) -> Result<(FoundBySource<'a>, RejectStore)> {
        let mut found = FoundBySource::new();
        for entry in entries {
            let layouts: HashMap<_, _> =
                entry.layouts.iter().rev().map(|layout| (&layout.source_file, layout)).collect();
            for name in &entry.source_files {
                found.insert(
                    (entry.load_id, name.clone()),
                    Found { layout: layouts.get(name).copied(), ..Found::default() },
                );
            }
        }
        let mut writer = RejectWriter::new();
        let mut rejects = self.target.rejects().await?;
        while let Some(reject) = rejects.try_next().await? {
            let Some(own) = found.get_mut(&(reject.load_id, reject.source_file.clone())) else { continue };
            let spilled = writer.push(&reject)?;
            if own.layout.is_some_and(|layout| can_pass(&reject, layout, self.contract.as_deref())) {
                own.tried.push(spilled);
            } else {
                own.held.push(spilled);
            }
        }
        Ok((found, writer.finish()?))
    }
}

/// Those of each of the entry's sources that has any. `None` if the ledger does not say how one was written.
fn take_rejects(entry: &LedgerEntry, found: &mut FoundBySource, store: &RejectStore) -> Option<Vec<SourceRejects>> {
    let own = entry.source_files.iter().filter_map(|name| found.remove(&(entry.load_id, name.clone())));
    own.filter(|own| own.tried.len() + own.held.len() > 0)
        .map(|Found { layout, tried, held }| {
            Some(SourceRejects { layout: layout?.clone(), store: store.clone(), tried, held })
        })
        .collect()
}

impl PathRejects<'_> {
    fn can_take(&self, source: &SourceRejects) -> bool {
        let layout = &source.layout;
        let clashes = |other: &SourceRejects| other.layout.source_file == layout.source_file && other.layout != *layout;
        !layout.is_opaque && !self.sources.iter().any(clashes)
    }

    fn take(&mut self, entry: &LedgerEntry, sources: Vec<SourceRejects>) {
        if !sources.is_empty() {
            self.entries.push(entry.key());
            if !self.places.contains(&entry.merge_place()) {
                self.places.push(entry.merge_place());
            }
        }
        for source in sources {
            match self.sources.iter_mut().find(|other| other.layout == source.layout) {
                Some(other) => {
                    other.tried.extend(source.tried);
                    other.held.extend(source.held);
                }
                None => self.sources.push(source),
            }
        }
    }

    /// `None` if no reject is worth trying.
    fn into_part(self) -> Option<Arc<dyn Part>> {
        let name = self.sources.iter().find(|source| !source.tried.is_empty())?.layout.source_file.clone();
        let id = PartId { name, path: self.first.file.path.clone(), version: self.first.file.version.clone() };
        Some(Arc::new(RejectsPart {
            id,
            sources: self.sources.into_iter().map(Arc::new).collect(),
            entries: self.entries,
            places: self.places,
        }))
    }
}

#[async_trait]
impl Part for RejectsPart {
    fn id(&self) -> &PartId {
        &self.id
    }

    fn size(&self) -> u64 {
        self.sources.iter().map(|source| source.bytes()).sum()
    }

    async fn open(&self, options: &ReadOptions, settings: &OpenSettings) -> Result<OpenedFile> {
        let mut sources = Vec::new();
        for rejects in &self.sources {
            sources.push(Arc::clone(rejects).open(options, &settings.context).await?);
        }
        Ok(OpenedFile { sources, hash: None })
    }

    fn places(&self) -> &[MergePlace] {
        &self.places
    }

    /// The path stays as it was last loaded.
    fn record(&self, mut entry: LedgerEntry, earlier: &[LedgerEntry], attempt: &mut Attempt) {
        if let Some(last) = earlier.last() {
            entry.file = last.file.clone();
            entry.cursor = last.cursor.clone();
            entry.is_replay = true;
            entry.layouts = self.sources.iter().map(|source| source.layout.clone()).collect();
        }
        attempt.loaded.push(entry);
        attempt.replayed.extend_from_slice(&self.entries);
    }
}
