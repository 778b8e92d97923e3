//! Globs: the one that is a source, and those that exclude.

use std::path::{Path, is_separator};

use driftline_core::{Error, Result};
use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// The part of a glob below the folder that it names literally.
#[derive(Debug)]
pub(super) struct Pattern {
    whole: GlobMatcher,
    /// One for each leading part that stands for exactly one level.
    levels: Vec<GlobMatcher>,
    /// Whether matches can lie below those levels.
    goes_deeper: bool,
}

impl Pattern {
    /// Splits a glob into its folder, which may be empty, and the rest. A folder that exists is
    /// taken literally, whatever its name.
    pub(super) fn split(source: &str) -> Result<Option<(&str, Self)>> {
        let mut folder_end = 0;
        for part in source.split_inclusive(is_separator) {
            let end = folder_end + part.len();
            if part.contains(WILDCARDS) && !Path::new(&source[..end]).is_dir() {
                let (folder, rest) = source.split_at(folder_end);
                return Ok(Some((folder, Self::new(rest)?)));
            }
            folder_end = end;
        }
        Ok(None)
    }

    fn new(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split(is_separator).filter(|part| !matches!(*part, "" | ".")).collect();
        // A part that does not compile alone opens braces that span levels.
        let levels = parts.iter().take_while(|part| !part.contains("**")).map_while(|part| compile(part).ok());
        let levels: Vec<_> = levels.map(|glob| glob.compile_matcher()).collect();
        let goes_deeper = levels.len() < parts.len();
        Ok(Self { whole: compile(&parts.join("/"))?.compile_matcher(), levels, goes_deeper })
    }

    pub(super) fn matches(&self, below: &str) -> bool {
        self.whole.is_match(below)
    }

    /// Whether an entry with `depth` folders above it could match, or hold a match.
    pub(super) fn may_lead_through(&self, depth: usize, name: &str) -> bool {
        self.levels.get(depth).map_or(self.goes_deeper, |level| level.is_match(name))
    }
}

pub(super) fn exclusions(globs: &[String]) -> Result<GlobSet> {
    let globs = globs.iter().map(|glob| compile(glob.trim_end_matches('/'))).collect::<Result<Vec<_>>>()?;
    GlobSet::new(globs).map_err(Error::wrong_call)
}

fn compile(glob: &str) -> Result<Glob> {
    GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build().map_err(|error| {
        Error::wrong_call(format!("`{glob}` is not a valid glob: {}", error.kind()))
            .with_hint("put a character in brackets to mean it literally, as in `[[]`")
    })
}
