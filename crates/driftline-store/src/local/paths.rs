//! Between the paths of the operating system and those of the store.

use std::path::{Component, PathBuf};
use std::{fs, io};

use object_store::path::Path;

/// Windows gives canonical paths in this form, for drives (`C:\…`) and shares (`UNC\…`) alike.
const VERBATIM: &str = r"\\?\";

pub(crate) fn to_disk(path: &Path) -> PathBuf {
    if cfg!(windows) { format!("{VERBATIM}{}", path.as_ref().replace('/', r"\")) } else { format!("/{path}") }.into()
}

/// Takes a resolved path. Gives nothing for one that is not UTF-8 or holds a control character.
pub(crate) fn to_store(resolved: &std::path::Path) -> Option<Path> {
    let text = resolved.to_str()?;
    if cfg!(windows) { Path::parse(text.trim_start_matches(VERBATIM).replace('\\', "/")) } else { Path::parse(text) }
        .ok()
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// As `fs::canonicalize`, but the end of the path need not exist.
pub(crate) fn resolve(path: &std::path::Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let mut existing = path.components();
    let mut missing = Vec::new();
    let mut resolved = loop {
        match fs::canonicalize(existing.as_path()) {
            Ok(resolved) => break resolved,
            Err(error) if is_absent(&error) => missing.push(existing.next_back().ok_or(error)?),
            Err(error) => return Err(error),
        }
    };
    for component in missing.into_iter().rev() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            // After `missing/..` the path may exist again.
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    Ok(resolved)
}
