//! The hidden folder in which one load's files wait, and what becomes of it if the load is killed.

use std::fs::{self, File};
use std::path::Path;

use bytes::Bytes;
use chrono::{TimeDelta, Utc};
use driftline_core::Result;
use driftline_store::Location;
use futures::TryStreamExt;
use uuid::Uuid;

use super::contents::parse_data_name;
use crate::objects;
use crate::write::HIDDEN;

/// A workspace's name is [`HIDDEN`], a UUID and this. If it lies beside its folder, that one's name follows.
const MARK: &str = ".drafts";
/// In place of a folder's name, for a load into any one file that lies beside it.
const FOR_A_FILE: &str = "-.parquet";
const LOCK: &str = ".driftline-lock";
/// Where no lock tells, a workspace that has been left alone for so long has no owner.
const MOST_IDLE: TimeDelta = TimeDelta::days(1);

#[derive(Debug)]
pub(crate) struct Workspace {
    pub(super) name: String,
    pub(crate) place: Location,
    /// On a local disk. The system lets go of it when the process ends.
    lock: Option<File>,
}

impl Workspace {
    pub(super) fn at(folder: &Location, name: &str) -> Self {
        let home = if is_beside(name) { folder.parent() } else { folder.clone() };
        Self { name: name.into(), place: home.child(name), lock: None }
    }

    /// Makes one beside the folder if that can be swapped for another, and else inside it.
    pub(super) async fn create(folder: &Location) -> Result<Self> {
        let name = fresh_name();
        let Some(path) = folder.on_disk() else { return Ok(Self::at(folder, &name)) };
        if can_be_swapped(&path) {
            let mut beside = Self::at(folder, &format!("{name}{}", beside_suffix(folder)));
            if beside.take_lock(folder).await.is_ok() && beside.restrict_like(&path) {
                return Ok(beside);
            }
            beside.remove().await;
        }
        let mut inside = Self::at(folder, &name);
        inside.take_lock(folder).await?;
        Ok(inside)
    }

    /// Makes one beside a target that is one file, and removes those that killed loads have left there.
    pub(crate) async fn beside(file: &Location) -> Result<Self> {
        for abandoned in Self::unowned(file, names_in(&file.parent(), FOR_A_FILE).await).await {
            abandoned.remove().await;
        }
        let mut workspace = Self::at(file, &format!("{}{FOR_A_FILE}", fresh_name()));
        if file.is_local() {
            workspace.take_lock(file).await?;
        }
        Ok(workspace)
    }

    /// The lock gets its name only once it is held, so that nobody finds it free.
    async fn take_lock(&mut self, target: &Location) -> Result<()> {
        let mut unheld = self.place.child(&format!("{LOCK}.part"));
        unheld.shown.clone_from(&target.shown);
        objects::overwrite(&unheld, Bytes::new()).await?;
        self.lock = unheld.on_disk().and_then(|path| {
            let lock = try_lock(&path)?;
            fs::rename(&path, path.with_file_name(LOCK)).ok().map(|()| lock)
        });
        Ok(())
    }

    /// Rows are no more open here than they will be in the folder.
    fn restrict_like(&self, folder: &Path) -> bool {
        self.place.on_disk().is_some_and(|path| copy_access(folder, &path).is_ok())
    }

    pub(super) fn is_beside(&self) -> bool {
        is_beside(&self.name)
    }

    /// The workspaces of this folder's loads that were killed.
    pub(super) async fn abandoned(folder: &Location) -> Vec<Self> {
        let mut names = names_in(folder, "").await;
        if folder.is_local() {
            names.extend(names_in(&folder.parent(), &beside_suffix(folder)).await);
        }
        Self::unowned(folder, names).await
    }

    async fn unowned(folder: &Location, names: Vec<String>) -> Vec<Self> {
        let mut abandoned = Vec::new();
        for mut workspace in names.iter().map(|name| Self::at(folder, name)) {
            let lock = workspace.place.child(LOCK).on_disk().filter(|lock| lock.exists());
            workspace.lock = lock.as_deref().and_then(try_lock);
            if workspace.lock.is_some() || (lock.is_none() && workspace.is_idle().await) {
                abandoned.push(workspace);
            }
        }
        abandoned
    }

    async fn files(&self) -> Vec<object_store::ObjectMeta> {
        self.place.store.list(Some(&self.place.path)).try_collect().await.unwrap_or_default()
    }

    async fn is_idle(&self) -> bool {
        let newest = self.files().await.iter().map(|file| file.last_modified).max();
        newest.is_some_and(|newest| Utc::now() - newest > MOST_IDLE)
    }

    /// Best effort.
    pub(crate) async fn remove(self) {
        if let Some(path) = self.place.on_disk() {
            clear(&path);
            // Through the store, which then removes the folders that it made for it.
            let _ = objects::remove(&self.place.child(LOCK)).await;
        } else {
            let files = self.files().await.into_iter().map(|file| Ok(file.location));
            let removed = self.place.store.delete_stream(Box::pin(futures::stream::iter(files)));
            let _ = removed.try_collect::<Vec<_>>().await;
        }
        remove_if_empty(&self.place).await;
    }
}

fn fresh_name() -> String {
    format!("{HIDDEN}{}{MARK}", Uuid::new_v4().simple())
}

async fn names_in(home: &Location, suffix: &str) -> Vec<String> {
    let names = objects::children(home).await.unwrap_or_default();
    names.into_iter().filter(|name| name.starts_with(HIDDEN) && suffix_of(name) == Some(suffix)).collect()
}

fn suffix_of(name: &str) -> Option<&str> {
    name.split_once(MARK).map(|(_, suffix)| suffix)
}

fn is_beside(name: &str) -> bool {
    suffix_of(name).is_some_and(|suffix| !suffix.is_empty())
}

fn beside_suffix(folder: &Location) -> String {
    format!("-{}", folder.path.filename().unwrap_or_default())
}

fn try_lock(path: &Path) -> Option<File> {
    File::options().write(true).open(path).ok().filter(|file| file.try_lock().is_ok())
}

/// A mount point cannot be renamed, and a shell would be left in the old folder.
fn can_be_swapped(folder: &Path) -> bool {
    #[cfg(unix)]
    let device = |path: &Path| path.metadata().ok().map(|found| std::os::unix::fs::MetadataExt::dev(&found));
    #[cfg(not(unix))]
    let device = |_: &Path| Some(0);
    let is_mount_point = folder.exists() && device(folder) != folder.parent().and_then(device);
    let is_read_only = folder.metadata().is_ok_and(|found| found.permissions().readonly());
    !is_mount_point && !is_read_only && !std::env::current_dir().is_ok_and(|current| current.starts_with(folder))
}

/// Gives `to` the owner, group and mode of `from`, if that exists.
pub(super) fn copy_access(from: &Path, to: &Path) -> std::io::Result<()> {
    let Ok(model) = from.metadata() else { return Ok(()) };
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        chown(to, Some(model.uid()), Some(model.gid()))?;
    }
    fs::set_permissions(to, model.permissions())
}

/// Removes only what Driftline wrote, since a file may have come into a folder just before it was swapped out.
fn clear(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            clear(&path);
            let _ = fs::remove_dir(path);
        } else if name != LOCK && (name.starts_with(HIDDEN) || parse_data_name(&name).is_some()) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Only a local disk and HDFS have folders that outlast their files.
pub(super) async fn remove_if_empty(folder: &Location) {
    if let Some(path) = folder.on_disk() {
        let _ = fs::remove_dir(path);
    } else if folder.url().scheme() == "hdfs" {
        let _ = objects::remove(folder).await;
    }
}
