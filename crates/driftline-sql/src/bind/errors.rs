//! The errors that several kinds of call share.

use driftline_contract::nearest;

use crate::functions::{LIBRARY, borrowed};
use crate::value::Value;
use crate::{Fault, aggregates};

pub(super) fn no_list(value: &Value) -> Fault {
    let hint = match value.type_name().as_str() {
        "string" => "string_split(text, ';') makes a list of text",
        "json" => "cast it to one, as in value::varchar[]",
        _ => "a list is written [1, 2, 3]",
    };
    Fault::invalid(format!("a list is wanted, but this is {}", value.type_name())).with_hint(hint)
}

pub(super) fn no_such_function(name: &str) -> Fault {
    let special = super::SPECIAL_FORMS.iter().filter_map(|(_, usage, _)| usage.split('(').next());
    let mut names: Vec<&str> =
        LIBRARY.names().chain(aggregates::names()).chain(borrowed::names()).chain(special).collect();
    names.sort_unstable();
    let closest = names.iter().copied().filter(|known| strsim::damerau_levenshtein(known, name) == 1);
    let hint = match nearest(name, closest).or_else(|| nearest(name, names.iter().copied())) {
        Some(known) => format!("did you mean `{known}`?"),
        None => "the manual lists the functions".into(),
    };
    Fault::invalid(format!("there is no function `{name}`")).with_hint(hint)
}
