//! Driftline's nodes, functions and errors as bytes.

use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use driftline_core::target::Sink;
use driftline_core::{Error, Result, Type};
use serde::{Deserialize, Serialize};

use super::errand::SurveyExec;
use super::{ScanTerms, Terms};
use crate::plan::{Convert, Nowhere, RowHash, ScanExec, Stamp, WriteExec, converted, row_hash};

/// Terms are no stored format, so all processes must be of one version.
const VERSION: &str = env!("CARGO_PKG_VERSION");
const ERROR_MARK: &str = "driftline-error:";

#[derive(Serialize, Deserialize)]
enum Node {
    Survey(Arc<Terms>),
    Scan(ScanTerms),
    Write { sink: String, stamp: Stamp },
}

#[derive(Serialize, Deserialize)]
enum Function {
    RowHash(Vec<String>),
    Convert(Type),
}

/// `None` unless it is one of Driftline's, and can run elsewhere.
pub fn encode_node(node: &Arc<dyn ExecutionPlan>) -> Option<Vec<u8>> {
    let node = if let Some(scan) = node.downcast_ref::<ScanExec>() {
        Node::Scan(scan.scanner.terms.clone()?)
    } else if let Some(write) = node.downcast_ref::<WriteExec>() {
        Node::Write { sink: write.sink.terms()?, stamp: write.stamp.clone() }
    } else {
        Node::Survey(Arc::clone(&node.downcast_ref::<SurveyExec>()?.terms))
    };
    Some([VERSION.as_bytes(), b" ", &serde_json::to_vec(&node).ok()?].concat())
}

/// The node that [`encode_node`] gave these bytes for. It opens nothing until it is run.
pub fn decode_node(bytes: &[u8], input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
    let decode = || {
        let json = bytes.strip_prefix(format!("{VERSION} ").as_bytes()).ok_or_else(|| {
            Error::wrong_call(format!("the cluster runs Driftline {VERSION}, and this is another version"))
                .with_hint("run one version everywhere")
        })?;
        Ok(match serde_json::from_slice(json).map_err(Error::failed)? {
            Node::Survey(terms) => SurveyExec::node(terms, input),
            Node::Scan(terms) => terms.node(input)?,
            Node::Write { sink, stamp } => {
                let sink: Arc<dyn Sink> =
                    if sink.is_empty() { Arc::new(Nowhere) } else { driftline_lake::sink_on(&sink)? };
                WriteExec::node(input, sink, stamp, to_executors_error)
            }
        })
    };
    decode().map_err(to_executors_error)
}

/// Nothing for a function that its name says all about.
pub fn encode_function(function: &ScalarUDF) -> Vec<u8> {
    let hash = function.inner().downcast_ref::<RowHash>().map(|hash| Function::RowHash(hash.names.clone()));
    let convert = function.inner().downcast_ref::<Convert>().map(|convert| Function::Convert(convert.to.clone()));
    hash.or(convert).and_then(|function| serde_json::to_vec(&function).ok()).unwrap_or_default()
}

/// `None` unless it is one of Driftline's.
pub fn decode_function(name: &str, bytes: &[u8]) -> Option<ScalarUDF> {
    match serde_json::from_slice(bytes) {
        Ok(Function::RowHash(names)) => Some(row_hash(names)),
        Ok(Function::Convert(to)) => Some(converted(&to)),
        Err(_) => driftline_sql::portable::scalar_function(name),
    }
}

/// A scheduler passes errors on as text, and quotes that again and again. Only an I/O error is tried again.
pub(crate) fn to_executors_error(error: Error) -> DataFusionError {
    let text = format!("{error} ({ERROR_MARK}{})", to_hex(&serde_json::to_string(&error).unwrap_or_default()));
    if error.is_transient() { std::io::Error::other(text).into() } else { DataFusionError::Execution(text) }
}

/// The error that an executor has put into this text.
pub(crate) fn error_in(text: &str) -> Option<Error> {
    let (digits, _) = text.rsplit_once(ERROR_MARK)?.1.split_once(')')?;
    serde_json::from_str(&from_hex(digits)?).ok()
}

pub(super) fn to_hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn from_hex(digits: &str) -> Option<String> {
    let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    String::from_utf8((0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?).ok()
}
