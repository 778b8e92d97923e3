//! The folder that a source's files are moved to once they are loaded.

use std::path::Path;

use driftline_core::{Error, ErrorCode, Opt, Result};
use driftline_store::{Location, SourceFile, folder_of};
use object_store::{Error as StoreError, ObjectStoreExt};

/// A store can only promise not to overwrite if the file passes through memory.
const MOST_BYTES_THROUGH_MEMORY: u64 = 16 << 20;
const MOST_NAMES: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct Archive {
    /// The source's folder.
    from: Location,
    pub folder: Location,
}

impl Archive {
    /// `folder` is below the source's own, or beside it by `..`, unless it is a whole path or URL.
    pub(crate) async fn of(source: &str, folder: &str) -> Result<Self> {
        let from = folder_of(source).await?;
        let is_whole = folder.contains("://") || (from.is_local() && Path::new(folder).is_absolute());
        let step = |place: Location, part: &str| match part {
            "" | "." => place,
            ".." => place.parent(),
            name => place.child(name),
        };
        let place = match from.on_disk() {
            _ if is_whole => Location::parse(folder)?,
            Some(path) => Location::parse(&path.join(folder).to_string_lossy())?,
            None => folder.split('/').fold(from.clone(), step),
        };
        let refuse = |cause: &str| {
            let error = Error::new(ErrorCode::InvalidOption, format!("{} {cause}", Opt::Archive));
            Err(error.with_hint("give a folder below or beside the source's, such as done"))
        };
        if place.root() != from.root() {
            return refuse("is on other storage than the source");
        } else if from.path.prefix_matches(&place.path) {
            return refuse("is the source's own folder, or holds it");
        }
        Ok(Self { from, folder: place })
    }

    /// Never over another file: a name that is taken gets a part of the content's hash, and then a number.
    pub(crate) async fn take(&self, file: &SourceFile, hash: &str) -> Result<(), StoreError> {
        let parts = file.path.prefix_match(&self.from.path).map(Iterator::collect::<Vec<_>>);
        let Some([folders @ .., name]) = parts.as_deref() else {
            return Err(StoreError::NotSupported { source: "a link leads to it from the source".into() });
        };
        if file.store.head(&file.path).await?.e_tag.is_some_and(|version| version != file.version) {
            return Err(StoreError::NotSupported { source: "it has changed since it was read".into() });
        }
        let folder = folders.iter().fold(self.folder.clone(), |folder, part| folder.child(part.as_ref()));
        let (stem, extensions) = name.as_ref().split_at(name.as_ref().find('.').unwrap_or(name.as_ref().len()));
        let mark = hash.get(..8).unwrap_or(hash);
        for attempt in 0..MOST_NAMES {
            let name = match attempt {
                0 => format!("{stem}{extensions}"),
                1 => format!("{stem}-{mark}{extensions}"),
                _ => format!("{stem}-{mark}-{attempt}{extensions}"),
            };
            match move_unless_taken(file, &folder.child(&name)).await {
                Err(StoreError::AlreadyExists { .. }) => {}
                moved => return moved,
            }
        }
        Err(StoreError::NotSupported { source: "the archive has too many copies of it".into() })
    }
}

async fn move_unless_taken(file: &SourceFile, to: &Location) -> Result<(), StoreError> {
    let SourceFile { store, path, size, .. } = file;
    if !to.is_local() && *size > MOST_BYTES_THROUGH_MEMORY {
        return match store.head(&to.path).await {
            Ok(_) => Err(StoreError::AlreadyExists { path: to.shown.clone(), source: "it is taken".into() }),
            Err(StoreError::NotFound { .. }) => store.rename(path, &to.path).await,
            Err(error) => Err(error),
        };
    }
    match store.rename_if_not_exists(path, &to.path).await {
        // Another disk, or one that has no hard links.
        Err(StoreError::Generic { .. }) if to.is_local() => {
            store.copy_if_not_exists(path, &to.path).await?;
            store.delete(path).await
        }
        moved => moved,
    }
}
