//! A path or a glob inside a lake table's folder, which also holds files whose rows have been replaced.

use driftline_core::{Error, ErrorCode, Result};
use driftline_lake::LakeTable;
use driftline_store::{Location, SourceFile};
use globset::{GlobBuilder, GlobMatcher};

use super::LakeSource;
use crate::input::{Input, Wanted};

/// The name of a table's file has a UUID in it, or else Hadoop's prefix.
const UUID_LENGTH: usize = 32;

/// Which of a table's files a source takes, by their names below its folder. The default is all.
#[derive(Default)]
pub(super) struct Selection {
    path: String,
    glob: Option<GlobMatcher>,
    exclude: Vec<GlobMatcher>,
    /// The table's folder as the source spells it.
    shown: String,
}

impl Selection {
    fn new(table: &LakeTable, named: &Location, exclude: &[String]) -> Result<Self> {
        let path = table.name_of(&named.path);
        let exclude = exclude.iter().map(|glob| matcher(glob.trim_end_matches('/'))).collect::<Result<_>>()?;
        Ok(Self { glob: matcher(&path).ok(), path, exclude, shown: table.folder.shown.clone() })
    }

    /// A path that takes or excludes a folder does so for all that is in it.
    pub(super) fn takes(&self, name: &str) -> bool {
        let paths = || name.match_indices('/').map(|(end, _)| &name[..end]).chain([name]);
        let is_named = |path: &str| path == self.path || self.glob.as_ref().is_some_and(|glob| glob.is_match(path));
        let is_excluded = |path: &str| {
            let last = path.rsplit('/').next().unwrap_or(path);
            let shown = || format!("{}/{path}", self.shown);
            self.exclude.iter().any(|glob| glob.is_match(path) || glob.is_match(last) || glob.is_match(shown()))
        };
        (self.path.is_empty() || paths().any(is_named)) && !paths().any(is_excluded)
    }
}

fn matcher(glob: &str) -> Result<GlobMatcher> {
    let built = GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build();
    built.map(|glob| glob.compile_matcher()).map_err(|error| Error::wrap(ErrorCode::InvalidOption, error))
}

/// The table that a source lies in, if the `listed` files are a table's.
pub(in crate::input) async fn around(wanted: &Wanted<'_>, listed: &[SourceFile]) -> Result<Option<Box<dyn Input>>> {
    let parquet: Vec<&SourceFile> = listed.iter().filter(|file| file.path.as_ref().ends_with(".parquet")).collect();
    if parquet.is_empty() {
        return Ok(None);
    }
    let named = Location::parse(wanted.source)?;
    let Some(table) = nearest_table(&named, &parquet).await? else { return Ok(None) };
    let selection = Selection::new(&table, &named, &wanted.request.options.exclude)?;
    let mut live = table.state.files.iter().flat_map(|files| &files.live);
    let has_live = live.any(|file| selection.takes(&table.name_of(&file.path)));
    // Someone may keep other files in a table's folder.
    if !has_live && !parquet.iter().any(|file| may_be_data(&table.name_of(&file.path))) {
        return Ok(None);
    }
    Ok(Some(Box::new(LakeSource::new(table, named, selection, &wanted.request.runtime))))
}

async fn nearest_table(named: &Location, files: &[&SourceFile]) -> Result<Option<LakeTable>> {
    let mut folder = named.clone();
    loop {
        let holds_files = files.iter().any(|file| file.path != folder.path && file.path.prefix_matches(&folder.path));
        if holds_files && let Some(table) = LakeTable::at(&folder).await? {
            return Ok(Some(table));
        }
        let parent = folder.parent();
        if parent.path == folder.path {
            return Ok(None);
        }
        folder = parent;
    }
}

/// Whether it is named and placed as a table's own files are.
fn may_be_data(name: &str) -> bool {
    let mut parts = name.rsplit('/');
    let file = parts.next().unwrap_or(name);
    let has_uuid = file.chars().filter(char::is_ascii_hexdigit).count() >= UUID_LENGTH;
    // Spark can scatter the files over folders with two random letters.
    (has_uuid || file.starts_with("part-")) && parts.all(|folder| folder.contains('=') || folder.len() == 2)
}
