//! Opens and profiles one part.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use driftline_contract::Input;
use driftline_core::source::{Profile, Source};
use driftline_core::{ReadOptions, Result, Warning, WarningCode};
use driftline_formats::OpenedFile;

use super::cache::{Entry, Slot};
use crate::input::{Part, PartId};
use crate::request::{OpenSettings, RemoteProfile};

/// A part that has been opened.
#[derive(Debug)]
pub struct Profiled {
    pub part: Arc<dyn Part>,
    pub options: ReadOptions,
    /// Known once it has been profiled, if it was wanted.
    pub hash: Option<String>,
    pub sources: Vec<ProfiledSource>,
    /// Its profiles have the evidence of only a sample.
    pub is_sketch: bool,
}

/// One table's worth of a part's rows.
#[derive(Debug)]
pub struct ProfiledSource {
    pub source: Arc<dyn Source>,
    /// Only its header, until the part has been profiled.
    pub profile: Profile,
    /// Its position among the request's tables.
    pub table: usize,
}

impl Profiled {
    pub async fn open(
        part: Arc<dyn Part>,
        options: ReadOptions,
        settings: &OpenSettings,
        remote: Option<RemoteProfile>,
    ) -> Result<Self> {
        let OpenedFile { sources, hash } = match remote {
            Some(RemoteProfile { hash, sources: Some(sources) }) => OpenedFile { sources, hash },
            Some(RemoteProfile { hash, sources: None }) => OpenedFile { hash, ..part.open(&options, settings).await? },
            None => part.open(&options, settings).await?,
        };
        let with_header = |(position, source): (usize, Arc<dyn Source>)| ProfiledSource {
            profile: source.discover().unwrap_or_default(),
            source,
            table: position % settings.sections.len().max(1),
        };
        let sources = sources.into_iter().enumerate().map(with_header).collect();
        Ok(Self { part, options, hash, sources, is_sketch: false })
    }

    /// With `sample_bytes`, it sketches what it can.
    pub async fn profile(&mut self, settings: &OpenSettings, sample_bytes: Option<usize>) -> Result<()> {
        let slot = Slot::of(&*self.part, &self.options, settings);
        let cached = match slot.as_ref().filter(|_| !self.is_sketch) {
            Some(slot) => slot.get().await.filter(|entry| entry.profiles.len() == self.sources.len()),
            None => None,
        };
        if let Some(entry) = cached {
            settings.context.profiled_bytes.fetch_add(self.part.size(), Ordering::Relaxed);
            return self.take_cached(entry);
        }
        self.is_sketch = false;
        for own in &mut self.sources {
            let sketch = match sample_bytes {
                Some(bytes) => own.source.sketch(bytes).await?,
                None => None,
            };
            self.is_sketch |= sketch.is_some();
            own.profile = match sketch {
                Some(sketch) => sketch,
                None => own.source.profile().await?,
            };
        }
        self.hash = self.hash.take().or_else(|| self.sources.first()?.profile.hash.clone());
        if let (Some(slot), Some(hash), false) = (slot, &self.hash, self.is_sketch) {
            slot.put(hash, self.sources.iter().map(|own| own.profile.clone()).collect()).await;
        }
        if let Some(bytes) = self.part.bytes().filter(|_| settings.needs_hash && self.hash.is_none()) {
            self.hash = Some(driftline_formats::content_hash(Arc::clone(bytes), &settings.context).await?);
        }
        Ok(())
    }

    fn take_cached(&mut self, entry: Entry) -> Result<()> {
        self.hash = Some(entry.hash);
        for (own, profile) in self.sources.iter_mut().zip(entry.profiles) {
            if let Some(memo) = &profile.memo {
                own.source.recall(memo)?;
            }
            own.profile = profile;
        }
        Ok(())
    }

    pub(crate) fn id(&self) -> &PartId {
        self.part.id()
    }

    pub(crate) fn for_judge<'a>(&'a self, own: &'a ProfiledSource) -> Input<'a> {
        let has_catalogue = self.part.database_table().is_some();
        Input { name: own.source.name(), profile: &own.profile, options: &self.options, has_catalogue }
    }

    /// Whether its columns are known without reading its rows.
    pub(super) fn has_headers(&self) -> bool {
        self.sources.iter().all(|own| own.source.discover().is_some())
    }

    /// Rejects included.
    pub(crate) fn rows(&self) -> u64 {
        self.sources.iter().map(|own| self.rows_of(own)).sum()
    }

    pub(crate) fn rows_of(&self, own: &ProfiledSource) -> u64 {
        self.part.rows_read().unwrap_or_else(|| own.profile.rows())
    }

    /// What its rows and rejects carry in `_source_file`.
    pub(crate) fn source_files(&self) -> Vec<String> {
        let mut names: Vec<String> = self.sources.iter().map(|own| own.source.name().into()).collect();
        names.dedup();
        names
    }

    pub(crate) fn final_line_end(&self) -> Option<bool> {
        self.sources.iter().rev().find_map(|own| own.profile.final_line_end)
    }

    /// What its readers had to say.
    pub(super) fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.sources.iter().flat_map(|own| {
            let is_empty = own.profile.columns.is_empty() && own.source.discover().is_some();
            let empty = is_empty.then(|| Warning::new(WarningCode::NothingToRead, "it has neither a header nor rows"));
            own.profile.warnings.iter().cloned().chain(empty).map(|warning| warning.in_file(own.source.name()))
        })
    }
}
