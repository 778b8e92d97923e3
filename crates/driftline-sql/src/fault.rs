//! An error with its place in the query, and DataFusion's errors in Driftline's words.

use std::fmt;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use driftline_core::{Error, ErrorCode, Opt};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// How much of a message that is not our own is shown.
const MOST_FOREIGN_CHARS: usize = 200;
/// How DataFusion says that one of its own rules has broken a plan.
const BROKEN_PLANS: [&str; 4] = [
    "PhysicalExpr Column references column",
    "Ordering direction required",
    "does not satisfy order requirements",
    "PARTITION BY expression to be ordered",
];

const ARROW_NAMES: [(&str, &str); 14] = [
    ("Utf8View", "string"),
    ("LargeUtf8", "string"),
    ("Utf8", "string"),
    ("Decimal128", "decimal"),
    ("Float64", "float64"),
    ("Float32", "float32"),
    ("Int64", "int64"),
    ("Int32", "int32"),
    ("Int16", "int16"),
    ("Date32", "date"),
    ("Time64", "time"),
    ("Timestamp", "timestamp"),
    ("Boolean", "boolean"),
    ("DataFusion", "the engine"),
];

#[derive(Clone, Debug)]
pub struct Fault {
    pub error: Error,
    /// The offset in bytes, in the statement's text, of what is at fault.
    pub place: Option<usize>,

    /// DataFusion has found that its own plan has lost an order, or a column, which a step needs.
    pub(crate) is_out_of_order: bool,
}

impl Fault {
    pub(crate) fn new(code: ErrorCode, cause: impl fmt::Display) -> Self {
        Error::new(code, cause).into()
    }

    /// A mistake in the query.
    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::InvalidSql, cause)
    }

    /// A query that is right, but that this dialect cannot answer.
    pub(crate) fn unsupported(cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::UnsupportedSql, cause)
    }

    /// A query that is larger than this dialect takes.
    pub(crate) fn past_limit(limit: usize, cause: impl fmt::Display) -> Self {
        Self::unsupported(cause).with_field("limit", limit)
    }

    /// A name that means no column, or several.
    pub(crate) fn no_column(name: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::ColumnNotFound, cause).with_field("column", name)
    }

    pub(crate) fn no_table(name: &str, cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::TableNotFound, cause).with_field("table", name)
    }

    /// A value that the query cannot work with.
    pub(crate) fn failed(cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::QueryFailed, cause)
    }

    pub(crate) fn overflow(what: impl fmt::Display) -> Self {
        Self::failed(format!("{what} does not fit its type"))
            .with_hint("cast the values to a wider type, such as decimal(38,0) or double")
    }

    pub(crate) fn with_hint(self, hint: impl fmt::Display) -> Self {
        Self { error: self.error.with_hint(hint), ..self }
    }

    pub(crate) fn with_field(self, name: &str, value: impl fmt::Display) -> Self {
        Self { error: self.error.with_field(name, value), ..self }
    }

    pub(crate) fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { error: self.error.with_source(source), ..self }
    }

    /// A place that it has already is the more exact one, and stays.
    pub(crate) fn at(self, place: usize) -> Self {
        self.at_any(Some(place))
    }

    pub(crate) fn at_any(self, place: Option<usize>) -> Self {
        Self { place: self.place.or(place), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fault {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, place: None, is_out_of_order: false }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

impl From<Fault> for DataFusionError {
    fn from(fault: Fault) -> Self {
        Self::External(Box::new(fault))
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        own_within(&error).unwrap_or_else(|| of_arrow(&error).with_source(error))
    }
}

/// Gives back an error of our own as it was, and sorts DataFusion's by whose move it is.
impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Self {
        own_within(&error).unwrap_or_else(|| of_datafusion(&error).with_source(error))
    }
}

/// The outermost error of our own among the sources. One that is further in has lost what was added on the way out.
fn own_within(error: &(dyn std::error::Error + 'static)) -> Option<Fault> {
    let mut chain = std::iter::successors(Some(error), |error| error.source());
    chain.find_map(|error| match error.downcast_ref::<Error>() {
        Some(ours) => Some(ours.clone().into()),
        None => error.downcast_ref::<Fault>().cloned(),
    })
}

fn of_datafusion(error: &DataFusionError) -> Fault {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(_) => {
            Fault::new(ErrorCode::OutOfMemory, "the query needs more memory than it may use")
                .with_hint(format!("raise {}", Opt::MemoryLimit))
        }
        // Sources and targets give errors of their own, so the only files that DataFusion has are its spills.
        DataFusionError::IoError(cause) => cannot_spill(cause),
        DataFusionError::ArrowError(inner, _) => of_arrow(inner),
        DataFusionError::Plan(text) | DataFusionError::Execution(text) | DataFusionError::Internal(text)
            if BROKEN_PLANS.iter().any(|words| text.contains(words)) =>
        {
            Fault { is_out_of_order: true, ..cannot_be_run("no sound plan was found for it") }
        }
        DataFusionError::Plan(text) => Fault::invalid(in_our_words(text)),
        DataFusionError::NotImplemented(text) => Fault::unsupported(in_our_words(text)),
        DataFusionError::Internal(text) => cannot_be_run(text),
        DataFusionError::SchemaError(cause, _) => cannot_be_run(&cause.to_string()),
        root => Fault::failed(in_our_words(&root.message())),
    }
}

fn of_arrow(error: &ArrowError) -> Fault {
    match error {
        ArrowError::IoError(_, cause) => cannot_spill(cause),
        ArrowError::ArithmeticOverflow(_) => Fault::overflow("a result"),
        ArrowError::DivideByZero => division_by_zero(),
        ArrowError::CastError(text)
        | ArrowError::ParseError(text)
        | ArrowError::ComputeError(text)
        | ArrowError::InvalidArgumentError(text) => Fault::failed(in_our_words(text)),
        other => Fault::failed(in_our_words(&other.to_string())),
    }
}

pub(crate) fn division_by_zero() -> Fault {
    Fault::failed("division by zero").with_hint("x / nullif(y, 0) gives null where y is zero")
}

pub(crate) fn cannot_spill(cause: &std::io::Error) -> Fault {
    let cause = format!("cannot use a temporary file in {}: {cause}", std::env::temp_dir().display());
    Fault::new(ErrorCode::TemporaryFile, cause)
        .with_hint(format!("set TMPDIR to a folder with room, or raise {}", Opt::MemoryLimit))
}

fn cannot_be_run(detail: &str) -> Fault {
    Fault::unsupported(format!("the query cannot be run as it is written ({})", in_our_words(detail)))
        .with_hint("cast its values to one type, or do a part of it first with CREATE TABLE … AS")
}

/// Without any dump of a plan or a type that follows the message.
fn in_our_words(text: &str) -> String {
    let sentence = text.split(['\n', '{']).next().unwrap_or_default().replace("Internal error: ", "");
    let short: String = sentence.trim().chars().take(MOST_FOREIGN_CHARS).collect();
    ARROW_NAMES.iter().fold(short, |text, (theirs, ours)| text.replace(theirs, ours))
}

pub(crate) fn out_of_range() -> Fault {
    Fault::failed("a date or a time is out of range").with_hint("years from 1 to 9999 always work")
}
