//! A place in a store, and the user's spelling of it.

use std::path::PathBuf;
use std::sync::Arc;

use driftline_core::{Error, Result};
use object_store::ObjectStore;
use object_store::path::{Path, PathPart};
use url::Url;

use crate::address::{Address, Place, key_path};
use crate::error::{io_error, unusable_name};
use crate::local::paths;
use crate::{LocalStore, SourceFile, Variables, remote};

/// A file or folder, which need not exist.
#[derive(Clone, Debug)]
pub struct Location {
    pub store: Arc<dyn ObjectStore>,
    /// The whole path in the store.
    pub path: Path,
    /// As the user spelled it, with its variables filled and without any secret.
    pub shown: String,
    store_url: Url,
}

impl Location {
    /// Takes a local path or a store's URL, and fills in each `${NAME}`. It sends no request.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, Variables::of_process)
    }

    /// As [`Self::parse`], but a store that is not in use yet takes its settings from `variables`.
    /// The AWS SDK still reads those of web identities, containers and its own services from the process.
    pub fn parse_with(text: &str, variables: impl FnOnce() -> Variables) -> Result<Self> {
        let Address { shown, place } = Address::parse(text)?;
        match place {
            Place::Local(path) => {
                let resolved = paths::resolve(&path).map_err(|error| io_error(&error, &shown))?;
                let path = paths::to_store(&resolved).ok_or_else(|| unusable_name(&shown))?;
                let store_url = Url::parse("file:///").map_err(Error::internal)?;
                Ok(Self { store: Arc::new(LocalStore::default()), path, shown, store_url })
            }
            Place::Remote { bucket, key } => {
                let store = remote::shared(&bucket, variables).map_err(|error| error.in_file(&shown))?;
                Ok(Self { store_url: store.url.clone(), store, path: key_path(&key, &shown)?, shown })
            }
        }
    }

    /// Where a listed file is, with the store and the credentials that listed it.
    pub fn of(file: &SourceFile) -> Result<Self> {
        let root = file.canonical.strip_suffix(file.path.as_ref()).filter(|root| root.contains("://"));
        let store_url = Url::parse(root.unwrap_or("file:///")).map_err(Error::internal)?;
        Ok(Self { store: file.store.clone(), path: file.path.clone(), shown: file.shown.clone(), store_url })
    }

    /// A place in any store. `store_url` stands for the store's root, as `memory:///` might.
    pub fn new(store: Arc<dyn ObjectStore>, store_url: Url, path: Path) -> Self {
        let mut location = Self { store, path, shown: String::new(), store_url };
        location.shown = location.url().into();
        location
    }

    /// The same however the place was spelled: symbolic links and `..` are resolved.
    pub fn url(&self) -> Url {
        let mut url = self.store_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(self.path.parts());
        }
        url
    }

    /// What [`crate::SourceFile::canonical`] is for a file here. Unlike [`Self::url`], it escapes nothing.
    pub fn canonical(&self) -> String {
        match self.on_disk() {
            Some(path) => paths::spell(path.as_os_str()).into_owned(),
            None => join_shown(self.store_url.as_str(), self.path.as_ref()),
        }
    }

    /// The address of its store's root, with no secret in it.
    pub fn root(&self) -> String {
        self.store_url.to_string()
    }

    /// The place that another process knows by its [`Self::root`] and its path, reached with our own credentials.
    pub fn under(root: &str, path: &str, shown: &str) -> Result<Self> {
        Ok(Self { path: Path::parse(path).map_err(Error::internal)?, shown: shown.into(), ..Self::parse(root)? })
    }

    /// Whether it is on a disk of this machine, where an operation that has failed cannot land later.
    pub fn is_local(&self) -> bool {
        self.store_url.scheme() == "file"
    }

    /// Its path in the file system, if it [is local](Self::is_local).
    pub fn on_disk(&self) -> Option<PathBuf> {
        self.is_local().then(|| paths::to_disk(&self.path))
    }

    /// The place at `name` below this one. The name is taken literally, and may have several parts.
    #[must_use]
    pub fn child(&self, name: &str) -> Self {
        let mut path = self.path.clone();
        path.extend(name.split('/').map(literal_part));
        Self {
            store: self.store.clone(),
            path,
            shown: join_shown(&self.shown, name),
            store_url: self.store_url.clone(),
        }
    }

    /// The folder that holds this place.
    #[must_use]
    pub fn parent(&self) -> Self {
        if self.path == Path::ROOT {
            return self.clone();
        }
        let shown = std::path::Path::new(&self.shown).parent().map(|folder| folder.to_string_lossy().into_owned());
        Self { path: self.path.parent().unwrap_or_default(), shown: shown.unwrap_or_default(), ..self.clone() }
    }

    /// The place in the same folder whose name is this one's followed by `suffix`.
    #[must_use]
    pub fn with_suffix(&self, suffix: &str) -> Self {
        let name = format!("{}{suffix}", self.path.filename().unwrap_or_default());
        let path = self.path.parent().unwrap_or_default().join(literal_part(&name));
        Self { path, shown: format!("{}{suffix}", self.shown.trim_end_matches('/')), ..self.clone() }
    }
}

/// `PathPart::from` would escape `%` and `#`, and so name another file.
fn literal_part(name: &str) -> PathPart<'_> {
    PathPart::parse(name).unwrap_or_else(|_| name.into())
}

pub(crate) fn join_shown(folder: &str, name: &str) -> String {
    let separator = if folder.is_empty() || folder.ends_with(std::path::is_separator) { "" } else { "/" };
    [folder, separator, name].concat()
}
