//! An error with its place in the query, and DataFusion's errors in Driftline's words.

use std::fmt;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use driftline_core::Error;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// How much of a message that is not our own is shown.
const MOST_FOREIGN_CHARS: usize = 200;
/// How DataFusion says that one of its own rules has spoiled a plan.
const SPOILED_PLANS: [&str; 4] = [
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
    /// A step that cannot spill has used up the memory.
    pub(crate) is_out_of_memory: bool,
    /// DataFusion has found that its own plan has lost an order, or a column, which a step needs.
    pub(crate) is_out_of_order: bool,
}

impl Fault {
    /// A mistake in the query.
    pub(crate) fn wrong(cause: impl fmt::Display) -> Self {
        Error::wrong_call(cause).into()
    }

    /// A value that the query cannot work with.
    pub(crate) fn failed(cause: impl fmt::Display) -> Self {
        Error::failed(cause).into()
    }

    pub(crate) fn overflow(what: impl fmt::Display) -> Self {
        Self::failed(format!("{what} does not fit its type"))
            .with_hint("cast the values to a wider type, such as decimal(38,0) or double")
    }

    pub(crate) fn with_hint(self, hint: impl fmt::Display) -> Self {
        Self { error: self.error.with_hint(hint), ..self }
    }

    /// A place that it has already is the more exact one, and stays.
    pub(crate) fn at(self, place: usize) -> Self {
        Self { place: self.place.or(Some(place)), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, place: None, is_out_of_memory: false, is_out_of_order: false }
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
        of_arrow(&error)
    }
}

/// Gives back an error of our own as it was, and sorts DataFusion's by whose move it is.
impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::External(inner) if let Some(ours) = inner.downcast_ref::<Self>() => ours.clone(),
            DataFusionError::External(inner) if let Some(ours) = inner.downcast_ref::<Error>() => ours.clone().into(),
            DataFusionError::ResourcesExhausted(_) => {
                let fault = Self::failed("the query needs more memory than it may use");
                Self { is_out_of_memory: true, ..fault.with_hint("raise --memory-limit") }
            }
            // Sources and targets give errors of their own, so the only files that DataFusion has are its spills.
            DataFusionError::IoError(cause) => cannot_spill(cause),
            DataFusionError::ArrowError(inner, _) => of_arrow(inner),
            DataFusionError::Plan(text) | DataFusionError::Execution(text) | DataFusionError::Internal(text)
                if SPOILED_PLANS.iter().any(|words| text.contains(words)) =>
            {
                Self { is_out_of_order: true, ..unsupported("no sound plan was found for it") }
            }
            DataFusionError::Plan(text) | DataFusionError::NotImplemented(text) => Self::wrong(in_our_words(text)),
            DataFusionError::Internal(text) => unsupported(text),
            DataFusionError::SchemaError(cause, _) => unsupported(&cause.to_string()),
            root => Self::failed(in_our_words(&root.message())),
        }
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
    Fault::failed(format!("cannot use a temporary file in {}: {cause}", std::env::temp_dir().display()))
        .with_hint("set TMPDIR to a folder with room, or raise --memory-limit")
}

fn unsupported(detail: &str) -> Fault {
    Fault::wrong(format!("the query cannot be run as it is written ({})", in_our_words(detail)))
        .with_hint("cast its values to one type, or do a part of it first with CREATE TABLE … AS")
}

/// Without any dump of a plan or a type that follows the message.
fn in_our_words(text: &str) -> String {
    let sentence = text.split(['\n', '{']).next().unwrap_or_default().replace("Internal error: ", "");
    let short: String = sentence.trim().chars().take(MOST_FOREIGN_CHARS).collect();
    ARROW_NAMES.iter().fold(short, |text, (theirs, ours)| text.replace(theirs, ours))
}
