//! The table function `json_each`, which has a row for each member of an object or item of an array.

use super::document;
use super::parse::parse;
use super::tree::Json;
use crate::functions::{self, Library};
use crate::value::Value;
use crate::{Fault, Result};

type Texts = Vec<Option<String>>;

pub(super) fn define(library: &mut Library) {
    library.scalar("json keys of entries", |text: &str| parse(text).map(|json| keys(&json)));
    library.scalar("json values of entries", |text: &str| parse(text).map(|json| each(&json, |it| it.to_string())));
    library
        .scalar("json types of entries", |text: &str| parse(text).map(|json| each(&json, |it| it.type_name().into())));
}

/// For each column, its name and the list of its values.
pub(crate) fn entries(arguments: &[Value]) -> Result<Vec<(String, Value)>> {
    let json = match arguments {
        [json] => document(json)?,
        [_, _] => document(&functions::call("json_extract", arguments)?)?,
        _ => return Err(Fault::invalid("`json_each` takes JSON, and perhaps a path")),
    };
    let list = |name: &str| functions::call(name, [json.clone()]);
    Ok(vec![
        ("key".into(), list("json keys of entries")?),
        ("value".into(), list("json values of entries")?.into_json()),
        ("type".into(), list("json types of entries")?),
    ])
}

fn keys(json: &Json) -> Texts {
    match json {
        Json::Array(items) => (0..items.len()).map(|index| Some(index.to_string())).collect(),
        Json::Object(members) => members.iter().map(|(key, _)| Some(key.to_string())).collect(),
        _ => vec![None],
    }
}

/// A scalar is its own only entry.
fn each(json: &Json, text: fn(&Json) -> String) -> Texts {
    match json {
        Json::Array(_) | Json::Object(_) => json.children().map(|child| Some(text(child))).collect(),
        scalar => vec![Some(text(scalar))],
    }
}
