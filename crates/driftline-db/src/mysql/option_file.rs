//! An option file such as `~/.my.cnf`, whose bare keys, comments and includes are not INI's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use driftline_core::Result;

use crate::errors::invalid_address;

/// As deep as the servers' own clients go.
const MOST_INCLUDES: usize = 10;

pub(super) struct Setting {
    /// In lower case.
    pub group: String,
    pub key: String,
    pub value: Option<String>,
}

/// A file's settings in order, with those of the files that it includes. One that does not exist has none.
pub(super) fn read(path: &Path) -> Result<Vec<Setting>> {
    read_included(path, 0)
}

fn read_included(path: &Path, depth: usize) -> Result<Vec<Setting>> {
    let bytes = unless_missing(path, fs::read(path))?;
    if depth < MOST_INCLUDES { parse(&String::from_utf8_lossy(&bytes), depth) } else { Ok(Vec::new()) }
}

pub(super) fn parse(text: &str, depth: usize) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    let mut group = String::new();
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some(folder) = line.strip_prefix("!includedir") {
            let mut files = files_in(Path::new(folder.trim()))?;
            files.retain(|file| file.extension().is_some_and(|extension| extension == "cnf"));
            for file in files {
                settings.extend(read_included(&file, depth + 1)?);
            }
        } else if let Some(file) = line.strip_prefix("!include") {
            settings.extend(read_included(Path::new(file.trim()), depth + 1)?);
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            group = name.trim().to_ascii_lowercase();
        } else if !line.is_empty() && !line.starts_with(['#', ';', '!']) {
            let (key, rest) = line.split_at(line.find(['=', '#']).unwrap_or(line.len()));
            let value = rest.strip_prefix('=').map(|value| unquote(value.trim()));
            settings.push(Setting { group: group.clone(), key: key.trim().into(), value });
        }
    }
    Ok(settings)
}

/// In order of name. A folder that does not exist has none.
pub(super) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = unless_missing(folder, files)?;
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}

/// What cannot be read may ask for TLS. A home that cannot even be entered, as under `sudo`, is somebody else's.
fn unless_missing<T: Default>(path: &Path, read: io::Result<T>) -> Result<T> {
    match read {
        Err(error) if path.exists() => Err(invalid_address(format!("cannot read `{}`: {error}", path.display()))
            .with_hint("it may hold options for TLS: let this user read it, or move it away")
            .with_source(error)),
        read => Ok(read.unwrap_or_default()),
    }
}

fn unquote(written: &str) -> String {
    let mut chars = written.chars().peekable();
    let quote = chars.next_if(|first| matches!(first, '"' | '\''));
    let mut value = String::new();
    let mut kept = 0;
    while let Some(next) = chars.next().filter(|next| *next != quote.unwrap_or('#')) {
        let escape = chars.next_if(|after| next == '\\' && "btnrs\\\"'".contains(*after));
        value.push(escape.map_or(next, |escape| match escape {
            'b' => '\u{8}',
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            's' => ' ',
            itself => itself,
        }));
        if quote.is_some() || !next.is_whitespace() {
            kept = value.len();
        }
    }
    value.truncate(kept);
    value
}
