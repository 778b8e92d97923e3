//! Files that get their names only once they are whole and on the disk.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use tempfile::NamedTempFile;

use super::Syncing;

const TEMPORARY_PREFIX: &str = ".driftline-";
const TEMPORARY_SUFFIX: &str = ".upload";
/// Syncing starts in the background after this much, so that little is left to wait for at the end.
const EARLY_SYNC_BYTES: usize = 8 << 20;
/// Another process may prune a folder between our making it and using it.
const FOLDER_TRIES: usize = 8;

/// Whether this is the name of a local file that is still being written, which the store does not list.
pub fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

/// The folders that one store made. Only those are removed again when they fall empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Folders(Arc<Mutex<HashSet<PathBuf>>>);

impl Folders {
    /// Runs `create`, which makes an entry in `folder`, and makes the folder if it is missing.
    pub(super) fn create_in<T>(
        &self,
        folder: &Path,
        syncing: &Syncing,
        create: &dyn Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        for _ in 0..FOLDER_TRIES {
            match create() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => self.make(folder, syncing)?,
                outcome => return outcome,
            }
        }
        create()
    }

    fn make(&self, folder: &Path, syncing: &Syncing) -> io::Result<()> {
        let parent = parent_of(folder)?;
        match self.create_in(parent, syncing, &|| fs::create_dir(folder)) {
            Ok(()) => drop(self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.into())),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        if syncing.defers(parent) {
            return Ok(());
        }
        match sync_folder(parent) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) fn prune_above(&self, file: &Path) {
        let mut made = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for folder in file.ancestors().skip(1) {
            if !made.contains(folder) || fs::remove_dir(folder).is_err() {
                break;
            }
            made.remove(folder);
        }
    }
}

pub(super) fn parent_of(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or_else(|| io::ErrorKind::IsADirectory.into())
}

/// Windows cannot sync a folder, and some network file systems decline to.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(folder)?.sync_all() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        outcome => outcome,
    }
}

/// A file under a temporary name. Dropping it leaves nothing.
#[derive(Debug)]
pub(super) struct StagedFile {
    file: NamedTempFile,
    // After `file`, since fields are dropped in order and the folder must be empty by then.
    destination: Destination,
    syncing: Syncing,
    unsynced_bytes: usize,
    early_sync: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Debug)]
struct Destination {
    path: PathBuf,
    folders: Folders,
}

impl Drop for Destination {
    fn drop(&mut self) {
        self.folders.prune_above(&self.path);
    }
}

impl StagedFile {
    pub(super) fn create(path: PathBuf, folders: &Folders, syncing: Syncing) -> io::Result<Self> {
        let destination = Destination { path, folders: folders.clone() };
        let folder = parent_of(&destination.path)?;
        let mut names = tempfile::Builder::new();
        names.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX).rand_bytes(12);
        // `tempfile_in` would make a file that only its owner can read.
        let file = folders.create_in(folder, &syncing, &|| names.make_in(folder, |path| File::create_new(path)))?;
        Ok(Self { file, destination, syncing, unsynced_bytes: 0, early_sync: None })
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_file().write_all(bytes)?;
        self.unsynced_bytes += bytes.len();
        if self.unsynced_bytes >= EARLY_SYNC_BYTES && self.early_sync.as_ref().is_none_or(JoinHandle::is_finished) {
            self.await_early_sync()?;
            let file = self.file.as_file().try_clone()?;
            self.early_sync = thread::Builder::new().spawn(move || file.sync_data()).ok();
            self.unsynced_bytes = 0;
        }
        Ok(())
    }

    /// The system reports a failed write only once, so an early sync's outcome must not be lost.
    fn await_early_sync(&mut self) -> io::Result<()> {
        self.early_sync.take().map_or(Ok(()), |sync| sync.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())))
    }

    /// Without `overwrite`, fails with `AlreadyExists` if the name is taken.
    pub(super) fn publish(mut self, overwrite: bool) -> io::Result<Metadata> {
        self.await_early_sync()?;
        if !matches!(self.syncing, Syncing::Nothing { .. }) {
            self.file.as_file().sync_all()?;
        }
        let path = &self.destination.path;
        let home = parent_of(path)?;
        // After the file, since a journalling file system has then little left to write for them.
        self.syncing.folders_before(home).iter().try_for_each(|folder| sync_folder(folder))?;
        let file = if overwrite { self.file.persist(path) } else { self.file.persist_noclobber(path) }?;
        if matches!(self.syncing, Syncing::Whole | Syncing::After { .. }) {
            sync_folder(home)?;
        }
        file.metadata()
    }
}
