//! Which of the files and folders below a source it takes, whatever the store.

use std::time::SystemTime;

use driftline_core::ignored::{DELTA_LOG, LEDGER_FOLDER, is_hidden_data, is_junk, is_sidecar, left_out_warning};
use driftline_core::{Error, ErrorCode, Result, Warning, WarningCode};
use globset::GlobSet;

use super::pattern::{Pattern, exclusions};
use super::{Filter, Listing};
use crate::location::join_shown;
use crate::{Location, REJECTS_SUFFIX, SourceFile};

/// What the rules know of a file or folder.
pub(super) struct Name {
    pub(super) shown: String,
    /// Its path below the source.
    below: String,
    /// The source takes it, or all that it holds.
    pub(super) wanted: bool,
}

pub(super) struct Rules {
    exclude: GlobSet,
    /// With a `min_age`, the moment after which a file is too young.
    cutoff: Option<SystemTime>,
    /// The target, its side files, and the archive.
    pub(super) own_output: Vec<Location>,
    pattern: Option<Pattern>,
    /// Whether the pattern matched anything, even what was then left out.
    matched: bool,
    /// The pattern asks for sidecars, as `*.ctl` does.
    wants_sidecars: bool,
    /// The sidecars and the hidden data that the source would have taken.
    left_out: Vec<String>,
    listing: Listing,
}

impl Rules {
    pub(super) fn new(filter: &Filter) -> Result<Self> {
        let own_output = filter.without.iter().flat_map(|target| [target.clone(), target.with_suffix(REJECTS_SUFFIX)]);
        Ok(Self {
            exclude: exclusions(&filter.exclude)?,
            cutoff: filter.min_age.map(|age| SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH)),
            own_output: own_output.chain(filter.archive.clone()).collect(),
            pattern: None,
            matched: false,
            wants_sidecars: false,
            left_out: Vec::new(),
            listing: Listing::default(),
        })
    }

    /// Makes the source a glob, of which this is the part below its root.
    pub(super) fn match_only(&mut self, pattern: &str) -> Result<()> {
        self.pattern = Some(Pattern::new(pattern)?);
        let name = pattern.rsplit(std::path::is_separator).next().unwrap_or_default();
        self.wants_sidecars =
            name.split(['{', ',', '}']).any(|piece| is_sidecar(piece) || is_sidecar(&format!(".{piece}")));
        Ok(())
    }

    /// The source itself, or the folder that its glob starts in.
    pub(super) fn root(&self, shown: &str) -> Name {
        Name { shown: shown.into(), below: String::new(), wanted: self.pattern.is_none() }
    }

    /// Whether a folder with these children is looked into. A lake table below the source is not.
    pub(super) fn enters(&mut self, folder: &Name, mut children: impl Iterator<Item = impl AsRef<str>>) -> bool {
        let is_table =
            !folder.below.is_empty() && children.any(|name| [DELTA_LOG, LEDGER_FOLDER].contains(&name.as_ref()));
        if is_table {
            self.warn(folder, "it is a lake table");
        }
        !is_table
    }

    /// Gives nothing for a child that is left out.
    pub(super) fn child(&mut self, folder: &Name, name: &str, is_folder: bool) -> Option<Name> {
        let pattern = self.pattern.as_ref().filter(|_| !folder.wanted);
        let depth = || folder.below.split_terminator('/').count();
        let is_hidden = name.starts_with('.');
        let is_passed_over = is_hidden && (is_folder || !is_hidden_data(name));
        if is_passed_over || pattern.is_some_and(|pattern| !pattern.may_lead_through(depth(), name)) {
            return None;
        }
        let below = join_shown(&folder.below, name);
        let shown = join_shown(&folder.shown, name);
        let wanted = pattern.is_none_or(|pattern| pattern.matches(&below));
        self.matched |= wanted && !is_hidden;
        let is_excluded =
            !self.exclude.is_empty() && [name, &below, &shown].iter().any(|text| self.exclude.is_match(text));
        if is_hidden || (!is_folder && !self.wants_sidecars && !is_junk(name) && is_sidecar(name)) {
            if wanted && !is_excluded {
                self.left_out.push(shown);
            }
            return None;
        }
        // The folder of a partition is named by its rows, as in `file=a.tmp`.
        let is_data = is_folder && name.contains('=') || !is_junk(name);
        (is_data && !is_excluded).then_some(Name { shown, below, wanted })
    }

    /// Takes a file, unless it is too young.
    pub(super) fn take(
        &mut self,
        modified: Option<SystemTime>,
        file: impl FnOnce() -> Result<SourceFile>,
    ) -> Result<()> {
        if self.cutoff.zip(modified).is_some_and(|(cutoff, modified)| modified > cutoff) {
            self.listing.too_young.push(file()?.shown);
        } else {
            self.listing.files.push(file()?);
        }
        Ok(())
    }

    pub(super) fn warn(&mut self, name: &Name, reason: &str) {
        if name.wanted {
            let text = format!("{} was left out: {reason}", name.shown);
            self.listing.warnings.push(Warning::new(WarningCode::FileLeftOut, text));
        }
    }

    pub(super) fn finish(mut self) -> Result<Listing> {
        if self.pattern.is_some() && !self.matched {
            return Err(Error::new(ErrorCode::NotFound, "the glob matches no file")
                .with_hint("check its spelling, or name the folder if it may be empty"));
        }
        // Each folder's files come in order, which this kind of sort makes use of.
        self.listing.files.sort_by(|a, b| a.shown.cmp(&b.shown));
        self.listing.warnings.sort_unstable_by(|a, b| a.text.cmp(&b.text));
        self.listing.warnings.extend(left_out_warning(self.left_out));
        Ok(self.listing)
    }
}

pub(super) fn no_such_source() -> Error {
    Error::new(ErrorCode::NotFound, "no such file or folder").with_hint("check the spelling of the source")
}
