//! The files that a path, a folder or a glob names.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::ledger::LedgerEntry;
use driftline_core::{Opt, ReadOptions, Result, Warning, WarningCode};
use driftline_formats::{Blob, Context, OpenedFile};
use driftline_store::{Filter, Location, SourceFile};

use super::{Listing, Part, PartId, Wanted};
use crate::request::{FileAddress, OpenSettings};

/// One version of one file, in any format.
#[derive(Debug)]
pub struct File {
    id: PartId,
    bytes: Arc<dyn Blob>,
    /// The same bytes, if they are in a store.
    stored: Option<Arc<StoredFile>>,
}

#[derive(Debug)]
struct StoredFile {
    /// Without its canonical path, which the [`PartId`] has.
    file: SourceFile,
}

impl File {
    /// For bytes that have no path. The ledger knows them by their kind and their hash.
    pub(crate) async fn known_by_content(
        name: &str,
        kind: &str,
        bytes: Arc<dyn Blob>,
        context: &Context,
    ) -> Result<Self> {
        let hashing = driftline_formats::content_hash(Arc::clone(&bytes), context);
        let hash = hashing.await.map_err(|error| error.in_file(name))?;
        Ok(Self {
            id: PartId { name: name.into(), path: format!("{kind}:{hash}"), version: hash },
            bytes,
            stored: None,
        })
    }

    /// What is now at an entry's path, under the name that it was loaded by.
    pub(crate) async fn of_entry(entry: &LedgerEntry) -> Result<Option<Self>> {
        let path = &entry.file.path;
        let files = match driftline_store::list(path, &Filter::default()).await {
            Ok(listing) => listing.files,
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => return Ok(None),
        };
        let Some(mut file) = files.into_iter().find(|file| file.canonical == *path) else { return Ok(None) };
        // The name of an archive's member goes on after that of the file.
        let name = file.path.filename().unwrap_or_default();
        if let Some(source) = entry.source_files.first() {
            let start = source.find(name).filter(|_| !source.ends_with(name));
            file.shown = source[..start.map_or(source.len(), |start| start + name.len())].into();
        }
        Ok(Some(Self::in_store(file)))
    }

    pub fn at(address: &FileAddress) -> Result<Self> {
        let FileAddress { root, path, shown, canonical, size, version } = address.clone();
        let Location { store, path, .. } = Location::under(&root, &path, &shown)?;
        Ok(Self::in_store(SourceFile { store, path, shown, canonical, size, version }))
    }

    fn in_store(mut file: SourceFile) -> Self {
        let path = std::mem::take(&mut file.canonical);
        let id = PartId { name: file.shown.clone(), path, version: file.version.clone() };
        let stored = Arc::new(StoredFile { file });
        Self { id, bytes: stored.clone(), stored: Some(stored) }
    }
}

#[async_trait]
impl Part for File {
    fn id(&self) -> &PartId {
        &self.id
    }

    fn size(&self) -> u64 {
        self.bytes.size()
    }

    async fn open(&self, options: &ReadOptions, settings: &OpenSettings) -> Result<OpenedFile> {
        let OpenSettings { sections, context, .. } = settings;
        driftline_formats::open_sections(&self.id.name, Arc::clone(&self.bytes), options, sections, context).await
    }

    fn bytes(&self) -> Option<&Arc<dyn Blob>> {
        Some(&self.bytes)
    }

    fn stored_file(&self) -> Option<&SourceFile> {
        Some(&self.stored.as_ref()?.file)
    }

    fn stream(&self) -> Option<&str> {
        self.id.path.strip_suffix(&self.id.version).filter(|_| self.stored.is_none())
    }

    fn address(&self) -> Option<FileAddress> {
        let StoredFile { file } = self.stored.as_deref()?;
        let PartId { name, path: canonical, version } = self.id.clone();
        let root = Location::of(&SourceFile { canonical: canonical.clone(), ..file.clone() }).ok()?.root();
        Some(FileAddress { root, path: file.path.to_string(), shown: name, canonical, size: file.size, version })
    }
}

#[async_trait]
impl Blob for StoredFile {
    fn size(&self) -> u64 {
        self.file.size
    }

    async fn read_exact(&self, range: Range<u64>) -> Result<Bytes> {
        self.file.read(range).await
    }
}

pub(super) fn bytes_of(file: SourceFile) -> Arc<dyn Blob> {
    Arc::new(StoredFile { file })
}

/// In path order.
pub(super) async fn list(wanted: &Wanted<'_>) -> Result<driftline_store::Listing> {
    let options = &wanted.request.options;
    let filter = Filter {
        exclude: options.exclude.clone(),
        min_age: options.min_age,
        without: wanted.target.cloned(),
        archive: wanted.archive.cloned(),
    };
    let listing = driftline_store::list(wanted.source, &filter).await?;
    if let Ok(source) = Location::parse(wanted.source) {
        driftline_lake::folder::check_whole(&source, &listing.files).await?;
    }
    Ok(listing)
}

pub(super) fn input_of(listing: driftline_store::Listing) -> Listing {
    let mut warnings = listing.warnings;
    let mut waiting = listing.too_young;
    waiting.sort();
    if !waiting.is_empty() {
        let text = format!("{} file(s) are younger than {}, and are left for the next run", waiting.len(), Opt::MinAge);
        warnings.push(Warning::new(WarningCode::FilesWaiting, text));
    }
    let parts = listing.files.into_iter().map(|file| Arc::new(File::in_store(file)) as _).collect();
    Listing { parts, waiting, warnings }
}
