//! Finds a source's files on the local disk, with one `stat` for each.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use driftline_core::litter::is_litter;
use driftline_core::{Error, Result};
use globset::GlobSet;
use object_store::ObjectStore;

use super::pattern::{Pattern, exclusions};
use super::{Filter, Listing, SourceFile};
use crate::error::io_error;
use crate::local::{e_tag, paths};
use crate::location::{join_shown, local_path, unusable_name};
use crate::{DELTA_LOG, LEDGER_FOLDER, LocalStore, REJECTS_SUFFIX};

pub(super) fn list(source: &str, filter: &Filter) -> Result<Listing> {
    let path = local_path(source)?;
    let spelled = path.to_string_lossy();
    let mut walk = Walk::new(filter)?;
    match fs::metadata(&path) {
        Ok(metadata) if metadata.is_dir() => walk.run(Entry::root(&spelled, true)?)?,
        Ok(metadata) if metadata.is_file() => walk.take(Entry::root(&spelled, true)?, &metadata)?,
        Ok(_) => {
            return Err(Error::wrong_call("it is a pipe or a device, not a file")
                .in_file(source)
                .with_hint("pipe it to standard input, and give `-` as the source"));
        }
        // Windows calls a path with wildcards an invalid name.
        Err(error) if paths::is_absent(&error) || error.kind() == io::ErrorKind::InvalidFilename => {
            walk.run_glob(&spelled).map_err(|error| error.in_file(source))?;
        }
        Err(error) => return Err(io_error(&error, source)),
    }
    walk.listing.files.sort_unstable_by(|a, b| a.shown.cmp(&b.shown));
    walk.listing.warnings.sort_unstable();
    Ok(walk.listing)
}

/// A file or folder on the way.
struct Entry {
    /// Resolved, unless it is a link that has yet to be followed.
    path: PathBuf,
    shown: String,
    /// Its path below the source.
    below: String,
    /// The source takes it, or all that it holds.
    wanted: bool,
    /// The folders that held the links which led here.
    linked_from: Vec<PathBuf>,
}

impl Entry {
    fn root(shown: &str, wanted: bool) -> Result<Self> {
        let path = paths::resolve(&Path::new(".").join(shown)).map_err(|error| io_error(&error, shown))?;
        Ok(Self { path, shown: shown.into(), below: String::new(), wanted, linked_from: Vec::new() })
    }
}

struct Walk {
    store: Arc<dyn ObjectStore>,
    exclude: GlobSet,
    /// With a `min_age`, the moment after which a file is too young.
    cutoff: Option<SystemTime>,
    own_output: Vec<PathBuf>,
    pattern: Option<Pattern>,
    /// Whether the pattern matched anything, even what was then left out.
    matched: bool,
    folders: Vec<Entry>,
    /// Followed last and in path order, so that a file reached twice is known by its own name.
    links: BTreeMap<String, Entry>,
    taken: HashSet<PathBuf>,
    listing: Listing,
}

impl Walk {
    fn new(filter: &Filter) -> Result<Self> {
        let target = filter.without.iter().filter(|target| target.is_local());
        let own_output = target.flat_map(|target| [target.path.clone(), target.with_suffix(REJECTS_SUFFIX).path]);
        Ok(Self {
            store: Arc::new(LocalStore::default()),
            exclude: exclusions(&filter.exclude)?,
            cutoff: filter.min_age.map(|age| SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH)),
            own_output: own_output.map(|path| paths::to_disk(&path)).collect(),
            pattern: None,
            matched: false,
            folders: Vec::new(),
            links: BTreeMap::new(),
            taken: HashSet::new(),
            listing: Listing::default(),
        })
    }

    fn run_glob(&mut self, glob: &str) -> Result<()> {
        let Some((folder, pattern)) = Pattern::split(glob)? else {
            return Err(Error::wrong_call("no such file or folder").with_hint("check the spelling of the source"));
        };
        self.pattern = Some(pattern);
        self.run(Entry::root(folder, false)?)?;
        if self.matched {
            return Ok(());
        }
        Err(Error::wrong_call("the glob matches no file")
            .with_hint("check its spelling, or name the folder if it may be empty"))
    }

    fn run(&mut self, root: Entry) -> Result<()> {
        self.folders.push(root);
        loop {
            if let Some(folder) = self.folders.pop() {
                self.read(&folder)?;
            } else if let Some((_, link)) = self.links.pop_first() {
                self.follow(link)?;
            } else {
                return Ok(());
            }
        }
    }

    fn read(&mut self, folder: &Entry) -> Result<()> {
        if folder.wanted && !self.taken.insert(folder.path.clone()) {
            return Ok(());
        }
        let children = match fs::read_dir(&folder.path).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if paths::is_absent(&error) => return Ok(()),
            children => children.map_err(|error| io_error(&error, &folder.shown))?,
        };
        let marks_a_table = |child: &DirEntry| [DELTA_LOG, LEDGER_FOLDER].iter().any(|name| child.file_name() == *name);
        if !folder.below.is_empty() && children.iter().any(marks_a_table) {
            self.warn(folder, "it is a lake table");
            return Ok(());
        }
        let depth = folder.below.split_terminator('/').count();
        children.iter().try_for_each(|child| self.consider(folder, depth, child))
    }

    fn consider(&mut self, folder: &Entry, depth: usize, child: &DirEntry) -> Result<()> {
        let name = child.file_name();
        let name = name.to_string_lossy();
        let pattern = self.pattern.as_ref().filter(|_| !folder.wanted);
        if name.starts_with('.') || pattern.is_some_and(|pattern| !pattern.may_lead_through(depth, &name)) {
            return Ok(());
        }
        let below = join_shown(&folder.below, &name);
        let wanted = pattern.is_none_or(|pattern| pattern.matches(&below));
        self.matched |= wanted;
        let shown = join_shown(&folder.shown, &name);
        let entry = Entry { path: child.path(), shown, below, wanted, linked_from: folder.linked_from.clone() };
        let is_excluded = [&*name, &entry.below, &entry.shown].iter().any(|text| self.exclude.is_match(text));
        if is_litter(&name) || is_excluded || self.own_output.contains(&entry.path) {
            return Ok(());
        }
        match child.metadata() {
            Ok(metadata) if metadata.is_symlink() => drop(self.links.insert(entry.shown.clone(), entry)),
            Ok(metadata) => self.visit(entry, &metadata)?,
            // Renamed or removed since the folder was read.
            Err(error) if paths::is_absent(&error) => {}
            Err(error) => return Err(io_error(&error, &entry.shown)),
        }
        Ok(())
    }

    fn follow(&mut self, mut link: Entry) -> Result<()> {
        let (path, metadata) = match fs::canonicalize(&link.path).and_then(|path| Ok((path, link.path.metadata()?))) {
            Ok(found) => found,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(io_error(&error, &link.shown)),
            Err(_) => {
                self.warn(&link, "it is a link that leads nowhere");
                return Ok(());
            }
        };
        link.linked_from.extend(link.path.parent().map(PathBuf::from));
        let is_loop = link.linked_from.iter().any(|folder| folder.starts_with(&path));
        if is_loop || self.own_output.iter().any(|output| path.starts_with(output)) {
            return Ok(());
        }
        self.visit(Entry { path, ..link }, &metadata)
    }

    fn visit(&mut self, entry: Entry, metadata: &Metadata) -> Result<()> {
        if metadata.is_dir() {
            self.folders.push(entry);
        } else if !metadata.is_file() {
            self.warn(&entry, "it is not a regular file");
        } else if entry.wanted && self.taken.insert(entry.path.clone()) {
            self.take(entry, metadata)?;
        }
        Ok(())
    }

    fn take(&mut self, file: Entry, metadata: &Metadata) -> Result<()> {
        if self.cutoff.zip(metadata.modified().ok()).is_some_and(|(cutoff, modified)| modified > cutoff) {
            self.listing.too_young += 1;
            return Ok(());
        }
        let path = paths::to_store(&file.path)
            .ok_or_else(|| unusable_name(&file.shown).with_hint("rename it, or leave it out with --exclude"))?;
        self.listing.files.push(SourceFile {
            store: self.store.clone(),
            path,
            shown: file.shown,
            canonical: file.path.to_string_lossy().into_owned(),
            size: metadata.len(),
            version: e_tag(metadata),
        });
        Ok(())
    }

    fn warn(&mut self, entry: &Entry, reason: &str) {
        if entry.wanted {
            self.listing.warnings.push(format!("{} was left out: {reason}", entry.shown));
        }
    }
}
