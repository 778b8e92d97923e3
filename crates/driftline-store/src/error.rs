//! Storage errors in the user's terms.

use std::fmt;
use std::io::{self, ErrorKind};

use driftline_core::{Error, ErrorCode};

pub(crate) type AnyError = dyn std::error::Error + 'static;

const CHECK_ACCESS: &str = "check its owner and permissions, and those of the folders above it";

/// Carries a finished error through `object_store` to [`storage_error`].
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) error: Error,
    pub(crate) lacks_bucket: bool,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, lacks_bucket: false }
    }
}

impl From<Fault> for object_store::Error {
    fn from(fault: Fault) -> Self {
        Self::Generic { store: "storage", source: Box::new(fault) }
    }
}

/// The cause and the remedy of a failed operation on `shown`.
pub fn storage_error(error: object_store::Error, shown: &str) -> Error {
    use object_store::Error as Store;
    if let Some(fault) = cause_of::<Fault>(&error) {
        return fault.error.clone().in_file(shown);
    }
    if let Some(cause) = cause_of::<io::Error>(&error) {
        return io_error(cause, shown);
    }
    match error {
        Store::NotFound { .. } => io_error(&ErrorKind::NotFound.into(), shown),
        Store::AlreadyExists { .. } => io_error(&ErrorKind::AlreadyExists.into(), shown),
        Store::PermissionDenied { .. } => io_error(&ErrorKind::PermissionDenied.into(), shown),
        Store::Generic { source, .. } => Error::new(ErrorCode::StorageFailed, source).in_file(shown),
        other => Error::wrap(ErrorCode::StorageFailed, other).in_file(shown),
    }
}

/// An error, and then each that led to it.
pub(crate) fn causes(error: &AnyError) -> impl Iterator<Item = &AnyError> {
    std::iter::successors(Some(error), |error| error.source())
}

pub(crate) fn cause_of<T: std::error::Error + 'static>(error: &AnyError) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

pub(crate) fn io_error(error: &io::Error, shown: &str) -> Error {
    let code =
        if error.kind() == ErrorKind::PermissionDenied { ErrorCode::AccessDenied } else { ErrorCode::StorageFailed };
    // An `io::Error` cannot be cloned, and its text may name a temporary file.
    let source = error.raw_os_error().map_or_else(|| error.kind().into(), io::Error::from_raw_os_error);
    let failed = |cause: &str| Error::new(code, cause).with_source(source).in_file(shown);
    let (cause, remedy) = match error.kind() {
        ErrorKind::PermissionDenied => ("permission denied", CHECK_ACCESS),
        ErrorKind::StorageFull => ("the disk is full", "free some space and run the command again"),
        ErrorKind::QuotaExceeded => ("the disk quota is used up", "free some space and run the command again"),
        ErrorKind::FileTooLarge => ("the file is too large", "raise the limit on file size, or use another disk"),
        ErrorKind::ReadOnlyFilesystem => ("the file system is read-only", "choose a place that can be written"),
        ErrorKind::NotADirectory => ("part of the path is a file, not a directory", "choose another path"),
        ErrorKind::IsADirectory => ("it is a directory, not a file", "choose another path"),
        ErrorKind::NotFound => ("no such file or folder", "check the path, and that nothing else is removing it"),
        ErrorKind::AlreadyExists => ("it already exists", "choose another path"),
        _ => {
            let text = error.to_string();
            return failed(text.split(" (os error").next().unwrap_or(&text));
        }
    };
    failed(cause).with_hint(remedy)
}

/// A path, a URL or a store's setting that cannot be used.
pub(crate) fn invalid_address(cause: impl fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidAddress, cause)
}

pub(crate) fn unusable_name(shown: &str) -> Error {
    invalid_address("the path is not UTF-8, or holds a control character")
        .in_file(shown.escape_debug())
        .with_hint("rename it")
}
