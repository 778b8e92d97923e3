//! Finds a source's files in a remote store, with one listing for each folder that may hold some.

use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Result};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ListResult, ObjectMeta, ObjectStoreExt};

use super::pattern::Pattern;
use super::rules::{Name, Rules, no_such_source};
use super::{Filter, Listing};
use crate::address::{Bucket, key_path};
use crate::error::{Fault, cause_of};
use crate::location::join_shown;
use crate::remote::{self, RemoteStore};
use crate::{Location, SourceFile, Variables, storage_error};

const FOLDERS_AT_ONCE: usize = 16;

pub(super) async fn list(bucket: &Bucket, key: &str, shown: &str, filter: &Filter) -> Result<Listing> {
    let store = remote::shared(bucket, Variables::of_process)?;
    let rules = Rules::new(filter)?;
    let own_output = rules.own_output.iter().map(Location::canonical).collect();
    let mut walk = Walk { store, rules, own_output };
    let path = key_path(key, shown)?;
    let file = if key.ends_with('/') { None } else { walk.file(&path, shown).await? };
    // Some programs mark a folder with an empty file of the same name.
    let folder = match &file {
        Some(file) if file.size > 0 => None,
        _ => read_folder(&walk.store, &path, shown).await?,
    };
    match (folder, file) {
        (Some(children), _) => walk.run(shown, children).await?,
        (None, Some(file)) => walk.take(walk.rules.root(shown), file)?,
        (None, None) if Pattern::starts(key).next().is_some() => walk.run_glob(key, shown).await?,
        (None, None) if walk.store.has_empty_folder(&path).await => {}
        (None, None) => return Err(no_such_source()),
    }
    walk.rules.finish()
}

struct Walk {
    store: Arc<RemoteStore>,
    rules: Rules,
    /// By their canonical names.
    own_output: Vec<String>,
}

impl Walk {
    async fn file(&self, path: &Path, shown: &str) -> Result<Option<ObjectMeta>> {
        match self.store.head(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            file => file.map(Some).map_err(|error| source_error(error, shown)),
        }
    }

    async fn run_glob(&mut self, glob: &str, shown: &str) -> Result<()> {
        for (folder, part) in Pattern::starts(glob) {
            if part != glob && read_folder(&self.store, &key_path(part, shown)?, shown).await?.is_some() {
                continue;
            }
            let pattern = &glob[folder.len()..];
            self.rules.match_only(pattern)?;
            let root = &shown[..shown.len() - pattern.len()];
            return match read_folder(&self.store, &key_path(folder, shown)?, root).await? {
                Some(children) => self.run(root, children).await,
                None => Ok(()),
            };
        }
        Err(no_such_source())
    }

    async fn run(&mut self, root: &str, children: ListResult) -> Result<()> {
        let mut level = self.visit(&self.rules.root(root), children)?;
        while !level.is_empty() {
            let store = self.store.clone();
            let read = move |(name, path): (Name, Path)| {
                let store = store.clone();
                async move { read_folder(&store, &path, &name.shown).await.map(|children| (name, children)) }
            };
            let mut folders = stream::iter(std::mem::take(&mut level)).map(read).buffer_unordered(FOLDERS_AT_ONCE);
            while let Some((folder, children)) = folders.try_next().await? {
                if let Some(children) = children {
                    level.extend(self.visit(&folder, children)?);
                }
            }
        }
        Ok(())
    }

    /// Takes a folder's files, and gives the subfolders that are to be read.
    fn visit(&mut self, folder: &Name, children: ListResult) -> Result<Vec<(Name, Path)>> {
        if !self.rules.enters(folder, children.common_prefixes.iter().filter_map(Path::filename)) {
            return Ok(Vec::new());
        }
        for file in children.objects {
            if let Some(name) = self.child(folder, &file.location, false).filter(|name| name.wanted) {
                self.take(name, file)?;
            }
        }
        Ok(children
            .common_prefixes
            .into_iter()
            .filter_map(|path| Some((self.child(folder, &path, true)?, path)))
            .collect())
    }

    fn child(&mut self, folder: &Name, path: &Path, is_folder: bool) -> Option<Name> {
        self.rules
            .child(folder, path.filename()?, is_folder)
            .filter(|_| !self.own_output.contains(&self.canonical(path)))
    }

    fn canonical(&self, path: &Path) -> String {
        join_shown(self.store.url.as_str(), path.as_ref())
    }

    fn take(&mut self, name: Name, file: ObjectMeta) -> Result<()> {
        let store = self.store.clone();
        let canonical = self.canonical(&file.location);
        self.rules.take(Some(file.last_modified.into()), || {
            let version = file.e_tag.ok_or_else(|| {
                Error::new(
                    ErrorCode::StorageFailed,
                    "the store gives no ETag, so a change to the file could go unnoticed",
                )
                .in_file(&name.shown)
            })?;
            Ok(SourceFile { store, path: file.location, shown: name.shown, canonical, size: file.size, version })
        })
    }
}

async fn read_folder(store: &RemoteStore, path: &Path, shown: &str) -> Result<Option<ListResult>> {
    store.read_folder(path).await.map_err(|error| source_error(error, shown))
}

/// A source whose bucket does not exist is a wrong call, like any source that does not.
fn source_error(error: object_store::Error, shown: &str) -> Error {
    match cause_of::<Fault>(&error) {
        Some(fault) if fault.lacks_bucket => Error::new(ErrorCode::NotFound, fault)
            .in_file(shown)
            .with_hint("check the spelling of the source, and the endpoint"),
        _ => storage_error(error, shown),
    }
}
