//! Whether a folder may be taken for a new target.

use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{DELTA_LOG, Location, is_junk};
use futures::{TryStreamExt, future};
use object_store::ObjectMeta;

use super::DATA_PREFIX;
use super::partitioning::is_partition_folder;
use crate::objects;

pub(crate) async fn check_for_table(folder: &Location) -> Result<()> {
    check_not_a_file(folder).await?;
    foreign_names(folder).await?.first().map_or(Ok(()), |name| Err(occupied(folder, name)))
}

/// Allows subfolders of our files too, which a killed load leaves, whatever its sections were.
pub(crate) async fn check_for_sections(folder: &Location) -> Result<()> {
    check_not_a_file(folder).await?;
    for name in foreign_names(folder).await? {
        let child = folder.child(&name);
        if objects::size(&child).await?.is_some() || !foreign_names(&child).await?.is_empty() {
            return Err(occupied(folder, &name));
        }
    }
    Ok(())
}

async fn check_not_a_file(folder: &Location) -> Result<()> {
    let size = objects::size(folder).await?;
    size.map_or(Ok(()), |_| Err(refusal(folder, "it is a file, and a lake table needs a folder")))
}

fn is_ours(name: &str) -> bool {
    is_junk(name) || name.starts_with(DATA_PREFIX) && name.ends_with(".parquet")
}

async fn foreign_names(folder: &Location) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for name in objects::children(folder).await?.into_iter().filter(|name| !is_ours(name)) {
        if !is_partition_folder(&name) || !is_left_over(&folder.child(&name)).await? {
            found.push(name);
        }
    }
    Ok(found)
}

/// Whether it is a folder that holds nothing but the partitions of a load that did not commit.
async fn is_left_over(folder: &Location) -> Result<bool> {
    if objects::size(folder).await?.is_some() {
        return Ok(false);
    }
    let is_foreign = |file: ObjectMeta| {
        let is_in_table = file.location.parts().any(|part| part.as_ref() == DELTA_LOG);
        future::ready(is_in_table || !file.location.filename().is_some_and(is_ours))
    };
    Ok(!folder.store.list(Some(&folder.path)).try_any(is_foreign).await.map_err(objects::failed_at(folder))?)
}

fn occupied(folder: &Location, name: &str) -> Error {
    refusal(folder, &format!("the folder is not a lake table, and holds `{name}`, which Driftline did not write"))
}

fn refusal(folder: &Location, cause: &str) -> Error {
    Error::new(ErrorCode::InvalidTarget, cause)
        .in_file(&folder.shown)
        .with_hint("give a new or empty folder as the target")
}
