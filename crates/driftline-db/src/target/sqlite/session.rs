//! The connection and its transaction, and waiting for others to be done with the file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, path};

use driftline_core::{Error, ErrorCode, Result};
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Mutex;

use crate::sqlite::connection::{self, beside, stamp};
use crate::sqlite::errors;
use crate::{Address, blocking};

/// How long to wait for a lock whose holder writes nothing.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(super) struct Shared {
    pub address: Address,
    path: PathBuf,
    session: Arc<Mutex<Session>>,
}

impl Shared {
    pub(super) async fn open(address: &Address, is_dry: bool) -> Result<Self> {
        // An absolute path is never taken for `:memory:` or a URI.
        let path = path::absolute(connection::path(address)).ok().filter(|path| !path.is_dir()).ok_or_else(|| {
            Error::new(ErrorCode::InvalidAddress, "this is not the path of a file")
                .in_file(address)
                .with_hint(connection::PATH_HINT)
        })?;
        let file = path.clone();
        let connection = blocking::run(move || open(&file, is_dry)).await.map_err(|error| error.in_file(address))?;
        let session = Session { connection, in_transaction: false, failure: None };
        Ok(Self { address: address.clone(), path, session: Arc::new(Mutex::new(session)) })
    }

    /// For one statement, or for several that only read.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with(move |session| session.run(&work)).await
    }

    /// Does `work` on a thread that may block, and again while the file is locked. SQLite's own waiting could not be
    /// cancelled, and would hold up each insert that finds a reader in the way of spilling the cache.
    pub(super) async fn with<T: Send + 'static>(
        &self,
        mut work: impl Fn(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut session = Arc::clone(&self.session).lock_owned().await;
        let mut seen = None;
        let mut since = Instant::now();
        loop {
            let outcome;
            (outcome, session, work) = blocking::run(move || Ok((work(&mut session), session, work))).await?;
            match outcome {
                Err(error) if error.is_transient() && since.elapsed() < LOCK_TIMEOUT => tokio::time::sleep(PAUSE).await,
                outcome => return outcome.map_err(|error| error.in_file(&self.address)),
            }
            let stamps = Some(["", "-wal", "-journal"].map(|suffix| stamp(&beside(&self.path, suffix))));
            if stamps != seen {
                seen = stamps;
                since = Instant::now();
            }
        }
    }
}

fn open(path: &Path, is_dry: bool) -> Result<Connection> {
    if is_dry && !path.exists() {
        return Connection::open_in_memory().map_err(explain);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(|error| Error::wrap(ErrorCode::StorageFailed, error))?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags).map_err(explain)?;
    connection.busy_timeout(Duration::ZERO).map_err(explain)?;
    connection.pragma_update(None, "query_only", is_dry).map_err(explain)?;
    Ok(connection)
}

#[derive(Debug)]
pub(super) struct Session {
    connection: Connection,
    in_transaction: bool,
    /// What broke the transaction: a batch that went in only in part, or an error at which SQLite rolled back. After
    /// that one, each statement would commit by itself.
    failure: Option<Error>,
}

impl Session {
    fn run<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.failure.clone().map_or(Ok(()), Err)?;
        work(&self.connection).map_err(explain).inspect_err(|error| {
            if self.in_transaction && self.connection.is_autocommit() {
                self.fail(error);
            }
        })
    }

    /// For many statements, which are never tried again.
    pub(super) fn write(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<u64>) -> Result<u64> {
        if !self.in_transaction {
            return Err(Error::internal("rows can be written only in a transaction"));
        }
        self.run(work).map_err(|error| self.fail(&error))
    }

    fn fail(&mut self, error: &Error) -> Error {
        let lasting = if error.is_transient() { Error::new(error.code(), error.marked()) } else { error.clone() };
        self.failure.get_or_insert(lasting).clone()
    }

    pub(super) fn begin(&mut self, sql: &str) -> Result<()> {
        self.run(|connection| connection.execute_batch(sql))?;
        self.in_transaction = true;
        Ok(())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.run(|connection| connection.execute_batch("commit"))?;
        self.in_transaction = false;
        Ok(())
    }

    pub(super) fn rollback(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.failure = None;
        if self.connection.is_autocommit() {
            Ok(())
        } else {
            self.connection.execute_batch("rollback").map_err(explain)
        }
    }
}

fn explain(error: rusqlite::Error) -> Error {
    let (code, hint) = match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::ReadOnly) => (
            ErrorCode::AccessDenied,
            "check the permissions of the file and of its folder, where SQLite keeps a journal",
        ),
        Some(rusqlite::ErrorCode::ConstraintViolation) => {
            (ErrorCode::DatabaseFailed, "correct the rows at their source, or change the table's constraint")
        }
        Some(rusqlite::ErrorCode::DiskFull) => {
            (ErrorCode::StorageFailed, "make room for the database, its journal and SQLite's temporary files")
        }
        _ => return errors::explain(error),
    };
    Error::wrap(code, error).with_hint(hint)
}
