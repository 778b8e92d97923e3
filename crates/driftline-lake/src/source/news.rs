//! What a table has gained since a target last took its rows.

use std::collections::{HashMap, HashSet};

use driftline_core::ledger::{Ledger, TableSlice};
use driftline_core::target::LiveFile;
use driftline_core::{Error, ErrorCode, Result, Type, audit};
use driftline_store::{Location, SourceFile};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;

use super::LakeTable;
use super::balance::Balance;
use crate::delta::commits_from;
use crate::objects::{self, AT_ONCE};
use crate::table::is_ours;
use crate::table::logged::{Effect, LoggedCommit, LoggedFile, PartitionValues};

/// Whether a source takes in the file of this name, below the table's folder.
type IsWanted<'a> = &'a (dyn Fn(&str) -> bool + Sync);

#[derive(Debug)]
pub struct News {
    /// What the ledger is to keep.
    pub slice: TableSlice,
    /// In the order of their commits.
    pub files: Vec<FoundFile>,
    pub filter: RowFilter,
    /// Rows that the target took have left the table, or it cannot be told that they have not.
    pub has_lost_rows: bool,
    /// If any did, they gave way to later rows of their keys.
    pub was_only_merged: bool,
    /// Nothing that the target took came after these rows.
    pub is_latest: bool,
    /// The audit columns, or else the order of the files, tell which of two rows came later.
    pub is_order_known: bool,
}

#[derive(Debug)]
pub struct FoundFile {
    pub file: SourceFile,
    pub partition: PartitionValues,
}

/// Which rows of the files are new.
#[derive(Debug)]
pub enum RowFilter {
    All,
    /// By their `_load_id`.
    OfLoads(HashSet<u64>),
    /// Those that are left when each row of these files has cancelled an equal one.
    NotIn(Vec<FoundFile>),
}

/// The commits since the target last took all the rows, the newest first.
#[derive(Default)]
struct Since {
    commits: Vec<LoggedCommit>,
    /// They lead back to just the files that it took.
    is_whole: bool,
}

impl LakeTable {
    pub fn has_load_ids(&self) -> bool {
        self.state.columns.iter().flatten().any(|column| column.name == audit::LOAD_ID && column.ty == Type::Int64)
    }

    /// `None` if the target has the table's rows. A first load reads the whole log only if it `needs_order`.
    pub async fn news(&self, ledger: &Ledger, is_wanted: IsWanted<'_>, needs_order: bool) -> Result<Option<News>> {
        let mut live = self.live_files();
        let folder = self.folder.canonical();
        let mut taken = Balance::taken(ledger, &self.id, &folder, &live.iter().map(|file| &*file.name).collect());
        live.retain(|file| is_wanted(&file.name));
        taken.0.retain(|name, _| is_wanted(name));
        let mut balance = Balance::default();
        live.iter().for_each(|file| balance.add(&file.name, 1));
        taken.0.iter().for_each(|(name, count)| balance.add(name, -count));
        let slice = TableSlice { table_id: self.id.clone(), folder, version: self.version, files: balance.0.clone() };

        let is_first = taken.0.is_empty();
        let needs_log = !is_first || needs_order && !self.has_load_ids();
        let since = if needs_log { self.since(balance.clone(), is_wanted).await? } else { Since::default() };
        balance.pass_over_known(&since.commits);
        if balance.0.is_empty() {
            return Ok(None);
        }
        let finder = Finder::new(self, &live, &since.commits);
        if balance.lost().next().is_some() || !self.has_load_ids() {
            let uncompacted = balance.uncompacted(&since.commits);
            if finder.is_all_there(&uncompacted).await? {
                balance = uncompacted;
            }
        }
        let (names, is_order_known) = in_order(&balance, &live, &since.commits);
        let (filter, has_lost_rows) = self.filter(&balance, &since, &finder).await?;
        let files = finder.find(&names).await?;
        Ok(Some(News {
            slice,
            has_lost_rows: has_lost_rows || files.len() < names.len(),
            files,
            filter,
            was_only_merged: since.has_only(&[Effect::Appends, Effect::Rearranges, Effect::Merges]),
            is_latest: is_first || since.is_whole,
            is_order_known: is_order_known || self.has_load_ids(),
        }))
    }

    fn live_files(&self) -> Vec<LoggedFile> {
        let Some(files) = &self.state.files else { return Vec::new() };
        let logged = |file: &LiveFile| LoggedFile {
            name: self.name_of(&file.path),
            partition: files.partition_columns.iter().cloned().zip(file.partition_values.iter().cloned()).collect(),
        };
        // Rows that no load brought come last.
        let (with_loads, others): (Vec<_>, Vec<_>) = files.live.iter().partition(|file| file.load_ids.is_some());
        with_loads.into_iter().chain(others).map(logged).collect()
    }

    async fn since(&self, mut open: Balance, is_wanted: IsWanted<'_>) -> Result<Since> {
        let mut commits = Vec::new();
        let mut log = commits_from(&self.folder, self.version);
        while !open.0.is_empty()
            && let Some(commit) = log.try_next().await?
        {
            let commit = restricted(commit, is_wanted);
            open.undo(&commit);
            if !commit.added.is_empty() || !commit.removed.is_empty() {
                commits.push(commit);
            }
        }
        Ok(Since { commits, is_whole: open.0.is_empty() })
    }

    /// With whether rows are lost.
    async fn filter(&self, balance: &Balance, since: &Since, finder: &Finder<'_>) -> Result<(RowFilter, bool)> {
        let lost: Vec<&str> = balance.lost().collect();
        if lost.is_empty() {
            return Ok((RowFilter::All, false));
        }
        if let Some(loads) = since.loads().filter(|_| self.has_load_ids()) {
            return Ok((RowFilter::OfLoads(loads), !since.has_only(&[Effect::Appends, Effect::Rearranges])));
        }
        let found = finder.find(&lost).await?;
        let is_gone = found.len() < lost.len();
        Ok((RowFilter::NotIn(found), is_gone))
    }
}

impl Since {
    fn has_only(&self, effects: &[Effect]) -> bool {
        self.is_whole && self.commits.iter().all(|commit| effects.contains(&commit.effect))
    }

    /// The loads that brought all the new rows, and gave each their number.
    fn loads(&self) -> Option<HashSet<u64>> {
        let with_rows = self.commits.iter().filter(|commit| commit.effect != Effect::Rearranges);
        let loads: Option<HashSet<u64>> = with_rows.map(|commit| commit.load_id).collect();
        loads.filter(|_| self.has_only(&[Effect::Appends, Effect::Rearranges, Effect::Merges]))
    }
}

/// Rows stay in their partition, so what a commit does to a whole one is what it does to the table.
fn restricted(mut commit: LoggedCommit, is_wanted: IsWanted) -> LoggedCommit {
    let mut left_out = HashSet::new();
    for files in [&mut commit.added, &mut commit.removed] {
        left_out.extend(files.extract_if(.., |file| !is_wanted(&file.name)).map(|file| file.partition));
    }
    let is_divided = commit.added.iter().chain(&commit.removed).any(|file| left_out.contains(&file.partition));
    if is_divided && commit.effect != Effect::Appends {
        commit.effect = Effect::Unknown;
    }
    commit
}

/// The gained files in the order of their commits, and whether that is surely the order of their rows.
fn in_order<'a>(balance: &'a Balance, live: &[LoggedFile], commits: &[LoggedCommit]) -> (Vec<&'a str>, bool) {
    // What is older than the log has only the times of its files.
    let by_time =
        live.iter().enumerate().map(|(at, file)| (&*file.name, ((None, at), is_ours(&Path::from(&*file.name)))));
    let mut places: HashMap<&str, ((Option<u64>, usize), bool)> = by_time.collect();
    for commit in commits.iter().rev() {
        let inherited = match (commit.effect, &commit.removed[..]) {
            (Effect::Amends | Effect::Rearranges, [only]) => Some(places.get(&*only.name).copied().unwrap_or_default()),
            _ => None,
        };
        let is_sure = matches!(commit.effect, Effect::Appends | Effect::Replaces);
        for (at, file) in commit.added.iter().enumerate() {
            places.insert(&file.name, inherited.unwrap_or(((Some(commit.version), at), is_sure)));
        }
    }
    let mut names: Vec<&str> = balance.gained().collect();
    names.sort_by_key(|name| places.get(name).map(|(place, _)| *place));
    let is_sure = names.iter().all(|name| places.get(name).is_some_and(|(_, is_sure)| *is_sure));
    (names, is_sure)
}

/// Finds the table's files in its store, also those that have left it.
struct Finder<'a> {
    folder: &'a Location,
    partition_columns: &'a [String],
    partitions: HashMap<&'a str, &'a PartitionValues>,
    live: HashSet<&'a str>,
}

impl<'a> Finder<'a> {
    fn new(table: &'a LakeTable, live: &'a [LoggedFile], commits: &'a [LoggedCommit]) -> Self {
        let removed = commits.iter().flat_map(|commit| &commit.removed);
        let files = removed.chain(commits.iter().flat_map(|commit| &commit.added)).chain(live);
        Self {
            folder: &table.folder,
            partition_columns: table.state.files.as_ref().map_or(&[], |files| &files.partition_columns),
            partitions: files.map(|file| (&*file.name, &file.partition)).collect(),
            live: live.iter().map(|file| &*file.name).collect(),
        }
    }

    async fn is_all_there(&self, balance: &Balance) -> Result<bool> {
        let dead: Vec<&str> = balance.gained().filter(|name| !self.live.contains(name)).collect();
        for names in dead.chunks(AT_ONCE) {
            if self.find(names).await?.len() < names.len() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// In order, without those that have been vacuumed, or whose partition the log no longer gives.
    async fn find(&self, names: &[&str]) -> Result<Vec<FoundFile>> {
        let mut looks = Vec::new();
        for name in names {
            let partition = self.partitions.get(name).copied().cloned().unwrap_or_default();
            if !partition.is_empty() || self.partition_columns.is_empty() {
                looks.push(find_file(self.folder.child(name), partition, self.live.contains(name)));
            }
        }
        let found: Vec<Option<FoundFile>> = stream::iter(looks).buffered(AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}

async fn find_file(place: Location, partition: PartitionValues, is_live: bool) -> Result<Option<FoundFile>> {
    let Some(meta) = objects::head(&place).await? else {
        let error = Error::new(ErrorCode::SourceChanged, "the table's log has this file, but it is gone");
        let error = error.in_file(&place.shown).with_hint("run the command again, or restore the file");
        return if is_live { Err(error) } else { Ok(None) };
    };
    let canonical = place.canonical();
    let Location { store, path, shown, .. } = place;
    let file = SourceFile { store, path, shown, canonical, size: meta.size, version: meta.e_tag.unwrap_or_default() };
    Ok(Some(FoundFile { file, partition }))
}
