//! The one error type: what went wrong, where, and what to do about it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::codes::{ErrorCode, ErrorKind};
use crate::syntax::Syntax;

/// The result of any Driftline operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error with its code, its place and its remedy. `Display` gives the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    code: ErrorCode,
    cause: Message,
    hint: Option<Message>,
    file: Option<String>,
    line: Option<u64>,
    fields: BTreeMap<String, String>,
    #[serde(skip)]
    source: Source,
    is_transient: bool,
    is_commit_unknown: bool,
}

/// Text that may name options. It keeps their marks, so that it can be spelled for another caller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Message {
    marked: String,
    shown: String,
}

impl Message {
    fn new(marked: String) -> Self {
        Self { shown: Syntax::default().spell(&marked), marked }
    }
}

/// The lower library's error. Its text is in the cause, so it has no say in whether two errors are equal.
#[derive(Clone, Debug, Default)]
struct Source(Option<Arc<dyn std::error::Error + Send + Sync>>);

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Source {}

impl Error {
    /// Which error it is. Unlike the message, it stays the same from release to release.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// Whose move it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.code.kind()
    }

    /// The file at fault, if there is one.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// Its other facts by name, such as `column`.
    pub fn fields(&self) -> &BTreeMap<String, String> {
        &self.0.fields
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_ref().map(|hint| hint.shown.as_str())
    }
}

// For Driftline's own crates.
#[doc(hidden)]
impl Error {
    pub fn new(code: ErrorCode, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            code,
            cause: Message::new(cause.to_string()),
            hint: None,
            file: None,
            line: None,
            fields: BTreeMap::new(),
            source: Source::default(),
            is_transient: false,
            is_commit_unknown: false,
        }))
    }

    /// Another library's error, in its own words.
    pub fn wrap(code: ErrorCode, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::new(code, &source).with_source(source)
    }

    /// For what no input can bring about.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::Internal, cause)
    }

    #[must_use]
    pub fn with_code(mut self, code: ErrorCode) -> Self {
        self.0.code = code;
        self
    }

    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Source(Some(Arc::new(source)));
        self
    }

    #[must_use]
    pub fn with_field(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.0.fields.insert(name.into(), value.to_string());
        self
    }

    #[must_use]
    pub fn with_column(self, column: &str) -> Self {
        self.with_field("column", column)
    }

    /// Names the file, unless a lower layer already has.
    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    #[must_use]
    pub fn at_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl fmt::Display) -> Self {
        self.0.hint = Some(Message::new(hint.to_string()));
        self
    }

    /// Adds to the cause.
    #[must_use]
    pub fn followed_by(mut self, more: impl AsRef<str>) -> Self {
        self.0.cause = Message::new(self.0.cause.marked + more.as_ref());
        self
    }

    /// The same error with another cause, made from [`Self::marked`]. That has its place, which is then free for another.
    #[must_use]
    pub fn reworded(mut self, cause: impl FnOnce(&str) -> String) -> Self {
        self.0.cause = Message::new(cause(&self.marked()));
        self.0.file = None;
        self.0.line = None;
        self
    }

    /// What `Display` gives, with its options still marked. It is for quoting in another message.
    pub fn marked(&self) -> String {
        self.place() + &self.0.cause.marked
    }

    /// The same for [`Self::hint`].
    pub fn marked_hint(&self) -> Option<&str> {
        self.0.hint.as_ref().map(|hint| hint.marked.as_str())
    }

    /// With its options as this caller spells them.
    #[must_use]
    pub fn spelled(mut self, syntax: Syntax) -> Self {
        for message in self.0.hint.iter_mut().chain([&mut self.0.cause]) {
            message.shown = syntax.spell(&message.marked);
        }
        self
    }

    /// Marks a fault that may be gone on another try, such as a lost connection.
    #[must_use]
    pub fn transient(mut self) -> Self {
        self.0.is_transient = true;
        self
    }

    pub fn is_transient(&self) -> bool {
        self.0.is_transient
    }

    /// Marks a failure after which the rows may be in the target all the same.
    #[must_use]
    pub fn commit_unknown(mut self) -> Self {
        self.0.is_commit_unknown = true;
        self
    }

    pub fn is_commit_unknown(&self) -> bool {
        self.0.is_commit_unknown
    }

    /// Whether the data is at fault, and not the call or the storage.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind(), ErrorKind::Drift | ErrorKind::Data)
    }

    /// The place, the cause and the remedy as one text.
    pub fn with_remedy(&self) -> String {
        match self.hint() {
            Some(hint) => format!("{self}\nhint: {hint}"),
            None => self.to_string(),
        }
    }

    fn place(&self) -> String {
        match (self.file(), self.line()) {
            (Some(file), Some(line)) => format!("{file}, line {line}: "),
            (Some(file), None) => format!("{file}: "),
            (None, Some(line)) => format!("line {line}: "),
            (None, None) => String::new(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.place(), self.0.cause.shown)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.0.as_deref().map(|source| source as _)
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::wrap(ErrorCode::Internal, error)
    }
}
