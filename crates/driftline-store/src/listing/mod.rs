//! From a source to its files.

mod disk;
mod pattern;
mod remote;
mod rules;

use std::time::Duration;

use driftline_core::ignored::is_hidden_data;
use driftline_core::{Error, ErrorCode, Result, Warning};
use futures::StreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use self::pattern::Pattern;
use crate::address::{Address, Place};
use crate::{Location, SourceFile, storage_error};

/// What a listing leaves out, besides junk and sidecars.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Globs, each tried on the name, the path below the source and the shown path of files and folders.
    pub exclude: Vec<String>,
    /// Files modified more recently than this wait for a later run, even one that is named outright.
    pub min_age: Option<Duration>,
    /// The load's own target, which may lie inside the source. Its side files are left out too.
    pub without: Option<Location>,
    /// Where the load moves its files to, which may lie there too.
    pub archive: Option<Location>,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// In path order.
    pub files: Vec<SourceFile>,
    /// What messages call the files that [`Filter::min_age`] held back.
    pub too_young: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// The folder that a source is, that holds it if it is a file, or that its glob starts in.
pub async fn folder_of(source: &str) -> Result<Location> {
    let place = Location::parse(source)?;
    let is_file = match place.on_disk() {
        Some(path) if path.is_dir() => return Ok(place),
        Some(path) => path.exists(),
        None => match place.store.head(&place.path).await {
            Ok(_) => true,
            Err(error @ object_store::Error::Generic { .. }) if place.path != Path::ROOT => {
                return Err(storage_error(error, &place.shown));
            }
            Err(_) => false,
        },
    };
    let is_folder = |part: &str| place.is_local() && std::path::Path::new(part).is_dir();
    let glob = Pattern::starts(&place.shown).find(|(_, part)| !is_folder(part));
    Ok(match glob {
        _ if is_file => place.parent(),
        Some((folder, _)) => {
            let levels = place.shown[folder.len()..].split(std::path::is_separator).filter(|part| !part.is_empty());
            levels.fold(place.clone(), |below, _| below.parent())
        }
        // A file that has been moved away.
        None if place.path.extension().is_some_and(is_data_extension) => place.parent(),
        None => place,
    })
}

fn is_data_extension(extension: &str) -> bool {
    is_hidden_data(&format!(".file.{extension}"))
}

/// Lists a file, a folder with its subfolders, or a glob.
pub async fn list(source: &str, filter: &Filter) -> Result<Listing> {
    match (list_all(source, filter).await, &filter.archive) {
        // A file or a glob finds nothing once it has been archived. Without an archive, that may be a slip.
        (Err(error), Some(archive)) if error.code() == ErrorCode::NotFound => {
            let is_emptied = match archive.on_disk() {
                Some(folder) => folder.is_dir() && folder_of(source).await?.on_disk().is_some_and(|own| own.is_dir()),
                None => archive.store.list(Some(&archive.path)).next().await.is_some_and(|file| file.is_ok()),
            };
            if is_emptied { Ok(Listing::default()) } else { Err(error) }
        }
        (listing, _) => listing,
    }
}

async fn list_all(source: &str, filter: &Filter) -> Result<Listing> {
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
