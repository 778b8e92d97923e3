//! Finds a database's file, and opens it at one moment.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use driftline_core::{Error, ErrorCode, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use url::Url;

use super::errors::explain;
use crate::Address;
use crate::errors::{database_failed, invalid_address, source_changed};

pub(crate) const PATH_HINT: &str = "write sqlite:relative/path.db or sqlite:/absolute/path.db";
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// The path in `sqlite:PATH` or `sqlite://PATH`. No shell expands a `~` in there.
pub(crate) fn path(address: &Address) -> PathBuf {
    let text = address.reveal().split_once(':').map_or("", |(_, rest)| rest);
    let text = text.strip_prefix("//").unwrap_or(text);
    text.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or_else(|| text.into())
}

pub(super) fn existing_path(address: &Address) -> Result<PathBuf> {
    let path = path(address);
    let wrong = |code, cause| Error::new(code, cause).with_hint(PATH_HINT);
    match fs::canonicalize(&path) {
        Ok(found) if found.is_file() => Ok(found),
        Ok(_) => Err(wrong(ErrorCode::InvalidAddress, format!("`{}` is not a file", path.display()))),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(wrong(ErrorCode::NotFound, format!("there is no file `{}`", path.display())))
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(Error::wrap(ErrorCode::AccessDenied, error)),
        Err(error) => Err(Error::wrap(ErrorCode::StorageFailed, error)),
    }
}

/// A connection that cannot write, in a read transaction.
pub(super) struct Snapshot {
    pub connection: Connection,
    /// Where no lock keeps writers away: the files as they were.
    unguarded: Vec<(PathBuf, Option<(u64, SystemTime)>)>,
}

impl Snapshot {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let url = Url::from_file_path(path).map_err(|()| invalid_address("SQLite cannot open this path"))?;
        let error = match begin(url.as_str(), "normal") {
            Ok(connection) => return Ok(Self { connection, unguarded: Vec::new() }),
            Err(error) => error,
        };
        // A reader in WAL mode needs an index file, which cannot be made on read-only media.
        let is_read_only =
            matches!(error.sqlite_error_code(), Some(rusqlite::ErrorCode::CannotOpen | rusqlite::ErrorCode::ReadOnly));
        let has_content = |path: &Path| stamp(path).is_some_and(|(length, _)| length > 0);
        if !is_read_only || has_content(&beside(path, "-journal")) {
            return Err(explain(error));
        }
        let log = beside(path, "-wal");
        let unguarded = [path.into(), log.clone()].map(|file: PathBuf| (file.clone(), stamp(&file))).into();
        // `immutable` would pass over the commits in the log. An exclusive reader keeps their index in memory.
        let connection = match has_content(&log) {
            true => begin(&format!("{url}?vfs=unix-none"), "exclusive"),
            false => begin(&format!("{url}?immutable=1"), "normal"),
        };
        Ok(Self { connection: connection.map_err(|_| explain(error))?, unguarded })
    }

    /// Fails if what has been read may not be of the moment at which the database was opened.
    pub(super) fn verify(&self) -> Result<()> {
        if self.unguarded.iter().any(|(path, before)| stamp(path) != *before) {
            return Err(source_changed("the database changed while it was read without locks")
                .with_hint("a database in WAL mode can be locked only by a user who may write to its folder"));
        }
        if self.connection.is_autocommit() {
            return Err(
                database_failed("an earlier error ended the read transaction").with_hint("run the command again")
            );
        }
        Ok(())
    }
}

fn begin(url: &str, locking_mode: &str) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(url, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.pragma_update(None, "locking_mode", locking_mode)?;
    connection.execute_batch("pragma query_only = on; begin")?;
    // A transaction takes its snapshot at its first read.
    connection.query_row("select count(*) from sqlite_schema", [], |_| Ok(()))?;
    Ok(connection)
}

pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(crate) fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
