//! How the engine's messages name options and commands in Python.

use driftline::Syntax;
use driftline_cli::Shape;
use serde_json::Value;

use crate::definition::shape_of;

pub(crate) const SYNTAX: Syntax = Syntax { option: argument, command: function };

fn argument(name: &str, value: Option<&str>) -> String {
    let shape = shape_of(name);
    let name = match name {
        "json" => return "to_dict()".into(),
        "source" => "sources",
        other => other,
    };
    let Some(value) = value.map(unquoted) else {
        return if shape == Shape::Switch { format!("{name}=True") } else { name.into() };
    };
    let text = |text: &str| Value::from(text).to_string();
    let pair = if name == "alias" { value.rsplit_once('=') } else { value.split_once('=') };
    match (shape, pair) {
        (Shape::Boolean, _) => format!("{name}={}", if value == "true" { "True" } else { "False" }),
        (Shape::Integer | Shape::Number, _) => format!("{name}={value}"),
        (Shape::Mapping, Some((key, value))) => format!("{name}={{{}: {}}}", text(key), text(value)),
        (Shape::List, _) if !value.is_empty() => format!("{name}=[{}]", text(&value)),
        _ => format!("{name}={}", text(&value)),
    }
}

/// A message quotes for a shell what would need it there.
fn unquoted(value: &str) -> String {
    match value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inner) => inner.replace(r"'\''", "'"),
        None => value.into(),
    }
}

fn function(words: &str) -> String {
    let in_group = words.strip_prefix("contract ").map(|rest| format!("contract.{rest}"));
    let words = in_group.as_deref().unwrap_or(words);
    match words.split_once(' ') {
        _ if words.starts_with("cluster ") => format!("the command `{words}`"),
        Some((name, arguments)) => format!("driftline.{name}() with {arguments}"),
        None => format!("driftline.{words}()"),
    }
}
