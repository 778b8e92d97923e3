//! The files under a target's folder, and what their names say of them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use chrono::{DateTime, Utc};
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{DELTA_LOG, LEDGER_FOLDER, Location, is_temporary};
use futures::TryStreamExt;

use crate::ledger::journal::{CLAIMS, COMMITS, REJECTS, TRIES_PER_LOAD};
use crate::objects::{failed_at, name_below};
use crate::table::DATA_PREFIX;
use crate::table::partitioning::is_partition_folder;

#[derive(Clone, Debug)]
pub(crate) struct ListedFile {
    /// Below the folder that was listed.
    pub(crate) name: String,
    pub(crate) bytes: u64,
    pub(crate) modified: DateTime<Utc>,
}

/// What Driftline would have written under a name. Each number is that of a load, but a record's is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Claim(u64),
    Record(u64),
    Rejects(u64),
    Data(u64),
    Temporary,
    Other,
}

impl ListedFile {
    /// The folders, each with its slash, and the rest.
    pub(crate) fn split(&self) -> (&str, &str) {
        self.name.split_at(self.name.rfind('/').map_or(0, |slash| slash + 1))
    }

    pub(crate) fn kind(&self) -> Kind {
        let (folder, name) = self.split();
        let number = |text: &str| text.parse().ok();
        let in_ledger = folder.strip_prefix(LEDGER_FOLDER).map(|rest| rest.trim_matches('/'));
        let kind = match in_ledger {
            _ if is_temporary(name) => Some(Kind::Temporary),
            Some(CLAIMS) => number(name).map(Kind::Claim),
            Some(COMMITS) => name.strip_suffix(".json").and_then(number).map(Kind::Record),
            Some(REJECTS) => name.strip_suffix(".jsonl").and_then(load_of).map(Kind::Rejects),
            _ => name.strip_suffix(".parquet").and_then(load_of).map(Kind::Data),
        };
        kind.unwrap_or(Kind::Other)
    }

    /// The load that wrote it after taking its number.
    pub(crate) fn load_id(&self) -> Option<u64> {
        match self.kind() {
            Kind::Record(record) => Some(record / TRIES_PER_LOAD),
            Kind::Rejects(load_id) | Kind::Data(load_id) => Some(load_id),
            Kind::Claim(_) | Kind::Temporary | Kind::Other => None,
        }
    }

    /// Whether it is where the table whose names begin with `prefix` keeps its rows.
    pub(crate) fn is_among_rows(&self, prefix: &str) -> bool {
        self.split().0.strip_prefix(prefix).is_some_and(|rest| rest.split_terminator('/').all(is_partition_folder))
    }
}

/// What tells a table's file from the others. One of ours goes by its own name, since a disk that ignores
/// case or accents may list its folder in another spelling than the log has.
pub(crate) fn identity(name: &str) -> &str {
    let own = name.rsplit('/').next().filter(|own| own.strip_suffix(".parquet").and_then(load_of).is_some());
    own.unwrap_or(name)
}

/// Takes `load-<load>-<uuid>` and nothing else.
fn load_of(stem: &str) -> Option<u64> {
    let (number, uuid) = stem.strip_prefix(DATA_PREFIX)?.split_once('-')?;
    number.parse().ok().filter(|_| uuid.len() == 32 && uuid.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Every file below the folder, in the order of their names.
pub(crate) async fn list(folder: &Location) -> Result<Vec<ListedFile>> {
    let mut found = match folder.on_disk() {
        // The store would hide its temporary files, and follow links out of the folder.
        Some(root) => {
            walk(root).map_err(|cause| Error::wrap(ErrorCode::StorageFailed, cause).in_file(&folder.shown))?
        }
        None => {
            let listed = folder.store.list(Some(&folder.path)).map_ok(|object| ListedFile {
                name: name_below(folder, &object.location),
                bytes: object.size,
                modified: object.last_modified,
            });
            listed.try_collect().await.map_err(failed_at(folder))?
        }
    };
    found.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}

fn walk(root: PathBuf) -> io::Result<Vec<ListedFile>> {
    fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
        outcome.map(Some).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) })
    }

    let mut found = Vec::new();
    let mut folders = vec![(root, String::new())];
    while let Some((folder, prefix)) = folders.pop() {
        for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
            let entry = entry?;
            let Some(metadata) = unless_gone(entry.metadata())? else { continue };
            let Ok(name) = entry.file_name().into_string() else { continue };
            if metadata.is_dir() {
                folders.push((entry.path(), format!("{prefix}{name}/")));
            } else if metadata.is_file() {
                found.push(ListedFile {
                    name: prefix.clone() + &name,
                    bytes: metadata.len(),
                    modified: metadata.modified()?.into(),
                });
            }
        }
    }
    Ok(found)
}

/// The folders below the listed one that have a log or a ledger, each with its slash.
pub(crate) fn inner_tables(files: &[ListedFile]) -> Vec<&str> {
    let markers = [DELTA_LOG, LEDGER_FOLDER].map(|marker| format!("/{marker}/"));
    let folders = files.iter().filter_map(|file| {
        markers.iter().filter_map(|marker| file.name.find(marker)).min().map(|slash| &file.name[..=slash])
    });
    let mut folders: Vec<&str> = folders.collect();
    folders.dedup();
    folders
}

/// Removes the partition folders that a removed file has left empty. A writer makes them again if need be.
pub(crate) fn prune_above(target: &Location, file: &ListedFile) {
    let Some(root) = target.on_disk() else { return };
    let is_partition =
        |folder: &&Path| folder.file_name().and_then(|name| name.to_str()).is_some_and(is_partition_folder);
    let mut folders = Path::new(&file.name).ancestors().skip(1).take_while(is_partition);
    folders.try_for_each(|folder| fs::remove_dir(root.join(folder))).ok();
}
