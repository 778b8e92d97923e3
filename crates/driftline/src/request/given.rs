//! What a program hands over in memory, where a command line could only name a file.
// For the Python package alone, and hidden from the documentation.
#![allow(missing_docs)]

use std::collections::HashMap;

use driftline_formats::Frame;

#[derive(Debug, Default)]
pub struct Given {
    /// By the names that stand for them as sources.
    pub frames: HashMap<String, Frame>,
    /// The text of contracts, by the names that stand for their paths.
    pub contracts: HashMap<String, String>,
    pub parameters: Option<Parameters>,
}

/// The values of a script's placeholders, each as one operand of SQL.
#[derive(Debug, Default)]
pub struct Parameters {
    /// For `?` and `$1`.
    pub by_position: Vec<String>,
    /// For `$name`.
    pub by_name: HashMap<String, String>,
}
