//! What a flag takes, for those who give it otherwise than in words: Python, and a file of feeds.

use std::any::TypeId;

use clap::{Arg, ArgAction};

/// What kind of value an argument takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// It is given or not.
    Switch,
    Boolean,
    Integer,
    Number,
    List,
    Mapping,
    Text,
}

pub fn value_name(argument: &Arg) -> &str {
    argument.get_value_names().and_then(|names| names.first()).map_or("", |name| name.as_str())
}

pub fn shape(argument: &Arg) -> Shape {
    let parsed = argument.get_value_parser().type_id();
    let integers = [TypeId::of::<u16>(), TypeId::of::<u64>(), TypeId::of::<usize>()];
    match argument.get_action() {
        ArgAction::Append if value_name(argument).contains('=') => Shape::Mapping,
        ArgAction::Append => Shape::List,
        ArgAction::Set if parsed == TypeId::of::<bool>() => Shape::Boolean,
        ArgAction::Set if parsed == TypeId::of::<f64>() => Shape::Number,
        ArgAction::Set if integers.iter().any(|integer| parsed == *integer) => Shape::Integer,
        ArgAction::Set => Shape::Text,
        _ => Shape::Switch,
    }
}
