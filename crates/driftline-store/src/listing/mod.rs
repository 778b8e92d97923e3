//! From a source to its files.

mod disk;
mod pattern;
mod remote;
mod rules;

use std::time::Duration;

use driftline_core::{Error, Result, Warning};

use crate::address::{Address, Place};
use crate::{Location, SourceFile};

/// What a listing leaves out, besides junk and sidecars.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Globs, each tried on the name, the path below the source and the shown path of files and folders.
    pub exclude: Vec<String>,
    /// Files modified more recently than this wait for a later run, even one that is named outright.
    pub min_age: Option<Duration>,
    /// The load's own target, which may lie inside the source. Its side files are left out too.
    pub without: Option<Location>,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// In path order.
    pub files: Vec<SourceFile>,
    /// What messages call the files that [`Filter::min_age`] held back.
    pub too_young: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// Lists a file, a folder with its subfolders, or a glob.
pub async fn list(source: &str, filter: &Filter) -> Result<Listing> {
    let Address { shown, place } = Address::parse(source)?;
    let filter = filter.clone();
    match place {
        Place::Local(path) => {
            tokio::task::spawn_blocking(move || disk::list(&path, &shown, &filter)).await.map_err(Error::internal)?
        }
        Place::Remote { bucket, key } => {
            remote::list(&bucket, &key, &shown, &filter).await.map_err(|error| error.in_file(&shown))
        }
    }
}
