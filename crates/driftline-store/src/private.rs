//! Driftline's folders in the user's home. They hold sample values, statements and alerts, so no one else may read them.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const NAME: &str = "driftline";

/// For what can be made again.
pub fn cache_folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join(NAME))
}

/// For what should last.
pub fn state_folder() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join(NAME))
}

/// Shuts others out of whichever of the two exist.
pub fn close_folders() {
    for folder in [cache_folder(), state_folder()].into_iter().flatten() {
        let _ = close(&folder);
    }
}

/// Makes a folder that only this user can enter. One that exists is made so, with all that it holds.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    close(folder)
}

/// A folder in `TMPDIR` that only this user can enter, and that is removed when it is dropped.
pub fn temporary_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
}

/// Replaces a file in one step, with one that only this user can read.
pub fn write(file: &Path, content: &[u8]) -> io::Result<()> {
    let folder = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
    make_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.persist(file).map(drop).map_err(|failure| failure.error)
}

/// Shuts others out. A folder comes after what it holds, so a closed one need not be looked into.
#[cfg(unix)]
pub fn close(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let metadata = fs::metadata(path)?;
    let mode = metadata.permissions().mode();
    if mode & 0o077 == 0 {
        return Ok(());
    }
    if metadata.is_dir() {
        for entry in fs::read_dir(path)?.flatten() {
            // What a link leads to is not ours. A file that cannot be closed is behind its folder all the same.
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                let _ = close(&entry.path());
            }
        }
    }
    fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700))
}

/// On Windows, what is in a user's profile is private from the start.
#[cfg(not(unix))]
pub fn close(path: &Path) -> io::Result<()> {
    fs::metadata(path).map(drop)
}
