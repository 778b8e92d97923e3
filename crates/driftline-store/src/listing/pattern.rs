//! Globs: the one that is a source, and those that exclude.

use std::path::is_separator;

use driftline_core::{Error, ErrorCode, Result};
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
    /// For each part of a glob that has wildcards, the folder above it, which may be empty, and the glob up
    /// to its end. The pattern starts at the first that is no folder: one that exists is taken literally.
    pub(super) fn starts(source: &str) -> impl Iterator<Item = (&str, &str)> {
        let mut end = 0;
        source.split_inclusive(is_separator).filter_map(move |part| {
            end += part.len();
            part.contains(WILDCARDS).then(|| (&source[..end - part.len()], &source[..end]))
        })
    }

    pub(super) fn new(text: &str) -> Result<Self> {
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
    GlobSet::new(globs).map_err(|error| Error::wrap(ErrorCode::InvalidOption, error))
}

fn compile(glob: &str) -> Result<Glob> {
    GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build().map_err(|error| {
        Error::new(ErrorCode::InvalidOption, format!("`{glob}` is not a valid glob: {}", error.kind()))
            .with_hint("put a character in brackets to mean it literally, as in `[[]`")
    })
}
