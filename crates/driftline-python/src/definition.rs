//! The program's commands and arguments, as `python/generate.py` needs them to write the package's functions.

use std::collections::HashMap;
use std::sync::LazyLock;

use clap::{Arg, Command};
use driftline_cli::{Shape, leaves, shape, value_name};
use pyo3::prelude::*;
use serde_json::{Value, json};

/// Of a flag, by its name in Python.
pub(crate) fn shape_of(name: &str) -> Shape {
    static SHAPES: LazyLock<HashMap<String, Shape>> = LazyLock::new(|| {
        let whole = driftline_cli::definition();
        let arguments = leaves(&whole).into_iter().flat_map(Command::get_arguments);
        arguments.filter_map(|argument| Some((argument.get_long()?.replace('-', "_"), shape(argument)))).collect()
    });
    SHAPES.get(name).copied().unwrap_or(Shape::Text)
}

/// As JSON.
#[pyfunction]
pub(crate) fn commands() -> String {
    let argument = |argument: &Arg| {
        json!({
            "id": argument.get_id().as_str(),
            "flag": argument.get_long(),
            "shape": format!("{:?}", shape(argument)).to_lowercase(),
            "value": value_name(argument),
            "choices": argument.get_possible_values().iter().map(|choice| choice.get_name()).collect::<Vec<_>>(),
            "default": argument.get_default_values().first().map(|value| value.to_string_lossy()),
            "is_required": argument.is_required_set(),
            "may_lack_value": argument.get_num_args().is_some_and(|count| count.min_values() == 0),
            "is_hidden": argument.is_hide_set(),
            "is_global": argument.is_global_set(),
            "help": argument.get_help().map(ToString::to_string),
        })
    };
    let command = |command: &Command| {
        json!({
            "words": command.get_bin_name().unwrap_or_default().split(' ').skip(1).collect::<Vec<_>>(),
            "about": command.get_about().map(ToString::to_string),
            "arguments": command.get_arguments().map(argument).collect::<Vec<_>>(),
        })
    };
    leaves(&driftline_cli::definition()).into_iter().map(command).collect::<Value>().to_string()
}
