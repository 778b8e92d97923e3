//! Finds a source's files on the local disk, with one `stat` for each.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Opt, Result};
use object_store::ObjectStore;

use super::pattern::Pattern;
use super::rules::{Name, Rules, no_such_source};
use super::{Filter, Listing};
use crate::error::{io_error, unusable_name};
use crate::local::{e_tag, paths};

use crate::{LocalStore, Location, SourceFile};

pub(super) fn list(path: &Path, source: &str, filter: &Filter) -> Result<Listing> {
    let spelled = path.to_string_lossy();
    let mut walk = Walk::new(Rules::new(filter)?);
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => walk.run(&spelled)?,
        Ok(metadata) if metadata.is_file() => walk.take(&walk.root(&spelled)?, &metadata)?,
        Ok(_) => {
            return Err(Error::new(ErrorCode::InvalidAddress, "it is a pipe or a device, not a file")
                .in_file(source)
                .with_hint("pipe it to standard input, and give `-` as the source"));
        }
        // Windows calls a path with wildcards an invalid name.
        Err(error) if paths::is_absent(&error) || error.kind() == io::ErrorKind::InvalidFilename => {
            walk.run_glob(&spelled).map_err(|error| error.in_file(source))?;
        }
        Err(error) => return Err(io_error(&error, source)),
    }
    walk.rules.finish().map_err(|error| error.in_file(source))
}

/// A file or folder on the way.
struct Entry {
    name: Name,
    /// Resolved, unless it is a link that has yet to be followed.
    path: PathBuf,
    /// The folders that held the links which led here.
    linked_from: Vec<PathBuf>,
}

struct Walk {
    store: Arc<dyn ObjectStore>,
    rules: Rules,
    own_output: Vec<PathBuf>,
    folders: Vec<Entry>,
    /// Followed last and in path order, so that a file reached twice is known by its own name.
    links: BTreeMap<String, Entry>,
    taken: HashSet<PathBuf>,
    /// Files that no link led to. Only a link can lead to one again, so they join `taken` when one is followed.
    taken_directly: Vec<PathBuf>,
}

impl Walk {
    fn new(rules: Rules) -> Self {
        Self {
            store: Arc::new(LocalStore::default()),
            own_output: rules.own_output.iter().filter_map(Location::on_disk).collect(),
            rules,
            folders: Vec::new(),
            links: BTreeMap::new(),
            taken: HashSet::new(),
            taken_directly: Vec::new(),
        }
    }

    fn root(&self, shown: &str) -> Result<Entry> {
        let path = paths::resolve(&Path::new(".").join(shown)).map_err(|error| io_error(&error, shown))?;
        Ok(Entry { name: self.rules.root(shown), path, linked_from: Vec::new() })
    }

    fn run_glob(&mut self, glob: &str) -> Result<()> {
        let (folder, _) =
            Pattern::starts(glob).find(|(_, part)| !Path::new(part).is_dir()).ok_or_else(no_such_source)?;
        self.rules.match_only(&glob[folder.len()..])?;
        self.run(folder)
    }

    fn run(&mut self, root: &str) -> Result<()> {
        self.folders.push(self.root(root)?);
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
        if folder.name.wanted && !self.taken.insert(folder.path.clone()) {
            return Ok(());
        }
        let named = |child: io::Result<DirEntry>| child.map(|child| (child.file_name(), child));
        let children = fs::read_dir(&folder.path).and_then(|children| children.map(named).collect());
        let mut children: Vec<_> = match children {
            Err(error) if paths::is_absent(&error) => return Ok(()),
            children => children.map_err(|error| io_error(&error, &folder.name.shown))?,
        };
        if !self.rules.enters(&folder.name, children.iter().filter_map(|(name, _)| name.to_str())) {
            return Ok(());
        }
        // Going in order leaves little to sort, and lays the files out in memory as they will be visited.
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let waiting = self.folders.len();
        children.iter().try_for_each(|(name, child)| self.consider(folder, name, child))?;
        self.folders[waiting..].reverse();
        Ok(())
    }

    fn consider(&mut self, folder: &Entry, name: &OsStr, child: &DirEntry) -> Result<()> {
        let is_folder = child.file_type().is_ok_and(|kind| kind.is_dir());
        let Some(known) = self.rules.child(&folder.name, &paths::spell(name), is_folder) else { return Ok(()) };
        let mut path = PathBuf::with_capacity(folder.path.as_os_str().len() + 1 + name.len());
        path.extend([folder.path.as_os_str(), name]);
        let entry = Entry { name: known, path, linked_from: folder.linked_from.clone() };
        // Both are resolved, so they need not be compared part by part.
        if self.own_output.iter().any(|output| output.as_os_str() == entry.path.as_os_str()) {
            return Ok(());
        }
        match child.metadata() {
            Ok(metadata) if metadata.is_symlink() => drop(self.links.insert(entry.name.shown.clone(), entry)),
            Ok(metadata) => self.visit(entry, &metadata)?,
            // Renamed or removed since the folder was read.
            Err(error) if paths::is_absent(&error) => {}
            Err(error) => return Err(io_error(&error, &entry.name.shown)),
        }
        Ok(())
    }

    fn follow(&mut self, mut link: Entry) -> Result<()> {
        let (path, metadata) = match fs::canonicalize(&link.path).and_then(|path| Ok((path, link.path.metadata()?))) {
            Ok(found) => found,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(io_error(&error, &link.name.shown));
            }
            Err(_) => {
                self.rules.warn(&link.name, "it is a link that leads nowhere");
                return Ok(());
            }
        };
        self.taken.extend(self.taken_directly.drain(..));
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
            self.rules.warn(&entry.name, "it is not a regular file");
        } else if entry.name.wanted && entry.linked_from.is_empty() {
            self.take(&entry, metadata)?;
            self.taken_directly.push(entry.path);
        } else if entry.name.wanted && self.taken.insert(entry.path.clone()) {
            self.take(&entry, metadata)?;
        }
        Ok(())
    }

    fn take(&mut self, file: &Entry, metadata: &Metadata) -> Result<()> {
        let unusable =
            |shown| unusable_name(shown).with_hint(format!("rename it, or leave it out with {}", Opt::Exclude));
        self.rules.take(metadata.modified().ok(), || {
            Ok(SourceFile {
                store: self.store.clone(),
                path: paths::to_store(&file.path).ok_or_else(|| unusable(&file.name.shown))?,
                shown: file.name.shown.clone(),
                canonical: paths::spell(file.path.as_os_str()).into_owned(),
                size: metadata.len(),
                version: e_tag(metadata),
            })
        })
    }
}
