//! A target's last commit, the records that lead up to it, and the targets in a folder.

use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{LEDGER_FOLDER, Location};
use futures::{StreamExt, TryStreamExt, stream};

use super::expired;
use super::log::{Snapshot, is_table};
use super::step::Step;
use crate::ledger::journal::Journal;
use crate::ledger::records::Records;
use crate::objects::{self, AT_ONCE};

/// What a target's last commit point is.
pub(super) enum Latest {
    Table(Box<Snapshot>),
    Step(Step),
    /// No load has committed.
    Nothing,
}

/// Gives nothing for a folder that has never been a target.
pub(super) async fn read(folder: &Location) -> Result<Option<(Latest, Records)>> {
    let journal = Journal::new(folder);
    // Refusals come first, so that the commits are read as no older than any of them saw.
    let refusals = journal.refusals().await?;
    let latest = match expired::load(folder).await? {
        Some(snapshot) if snapshot.step.is_some() => {
            let cause = "this table is one section of a target, which keeps the records of all";
            return Err(Error::new(ErrorCode::InvalidTarget, cause)
                .in_file(&folder.shown)
                .with_hint("give the folder above it"));
        }
        Some(snapshot) => Latest::Table(snapshot.into()),
        None if has_ledger(folder).await? => Step::last(folder).await?.map_or(Latest::Nothing, Latest::Step),
        None => return Ok(None),
    };
    let head = match &latest {
        Latest::Table(snapshot) => snapshot.record,
        Latest::Step(step) => Some(step.record),
        Latest::Nothing => None,
    };
    Ok(Some((latest, Records { head, commits: journal.commits(head).await?, refusals })))
}

/// For a command that takes one target.
pub(super) async fn of_target(folder: &Location) -> Result<(Latest, Records)> {
    let found = read(folder).await?;
    let is_blank =
        found.as_ref().is_none_or(|(latest, records)| matches!(latest, Latest::Nothing) && records.refusals.is_empty());
    let below = if is_blank { targets_below(folder).await? } else { Vec::new() };
    if let Some(first) = below.first() {
        return Err(Error::new(
            ErrorCode::InvalidTarget,
            format!("this folder is not a table, but holds {}", below.len()),
        )
        .in_file(&folder.shown)
        .with_hint(format!("give the folder of one, such as {}", first.shown)));
    }
    found.ok_or_else(|| no_table(folder))
}

pub(super) fn no_table(folder: &Location) -> Error {
    Error::new(ErrorCode::NotFound, "there is no lake table here")
        .in_file(&folder.shown)
        .with_hint("give the target of a load")
}

/// The folder itself if it is a lake target, and else the targets in it. There is at least one.
pub async fn targets_in(folder: &Location) -> Result<Vec<Location>> {
    if is_target(folder).await? {
        return Ok(vec![folder.clone()]);
    }
    let below = targets_below(folder).await?;
    if below.is_empty() { Err(no_table(folder)) } else { Ok(below) }
}

async fn has_ledger(folder: &Location) -> Result<bool> {
    Ok(objects::children(folder).await?.iter().any(|name| name == LEDGER_FOLDER))
}

/// Whether the folder is a table, or holds the tables of sections.
async fn is_target(folder: &Location) -> Result<bool> {
    Ok(is_table(folder).await? || Step::exists_after(folder, 0).await?)
}

enum Subfolder {
    Target(Location),
    /// A table that only other programs have written.
    ForeignTable,
    Other(Location),
}

async fn classify(folder: Location) -> Result<Subfolder> {
    Ok(if !is_target(&folder).await? {
        Subfolder::Other(folder)
    } else if has_ledger(&folder).await? {
        Subfolder::Target(folder)
    } else {
        Subfolder::ForeignTable
    })
}

/// Driftline's targets in the subfolders and in theirs, where a copy of a database puts them.
async fn targets_below(folder: &Location) -> Result<Vec<Location>> {
    let mut targets = Vec::new();
    let mut others = vec![folder.clone()];
    for _ in 0..2 {
        let mut candidates = Vec::new();
        for parent in others.drain(..) {
            let listed = parent.store.list_with_delimiter(Some(&parent.path)).await;
            let folders = listed.map_err(objects::failed_at(&parent))?.common_prefixes;
            let names = folders.iter().filter_map(|path| path.filename()).filter(|name| *name != LEDGER_FOLDER);
            candidates.extend(names.map(|name| parent.child(name)));
        }
        let subfolders: Vec<_> = stream::iter(candidates).map(classify).buffered(AT_ONCE).try_collect().await?;
        for subfolder in subfolders {
            match subfolder {
                Subfolder::Target(folder) => targets.push(folder),
                Subfolder::Other(folder) => others.push(folder),
                Subfolder::ForeignTable => {}
            }
        }
    }
    targets.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(targets)
}
