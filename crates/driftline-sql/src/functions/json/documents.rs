//! Functions of whole documents.

use super::parse::{parse, parse_if_valid};
use super::tree::{Json, Member};
use super::{document, of_documents};
use crate::Result;
use crate::functions::{self, Call, Library};
use crate::value::Value;

pub(super) fn define(library: &mut Library) {
    library.custom("json(text)", |call| of_documents(call, 1, "json without spaces"));
    library.scalar("json_valid(text)", |text: &str| parse_if_valid(text).map(|json| json.is_some()));
    library.scalar("json_pretty(json)", |text: &str| parse(text).map(|json| format!("{json:#}")));
    library.scalar("json_contains(json, part)", |whole: &str, part: &str| -> Result<bool> {
        Ok(contains(&parse(whole)?, &parse(part)?))
    });
    library.custom("json_structure(json)", |call| of_documents(call, 1, "json of types"));
    library.custom("json_strip_nulls(json)", |call| of_documents(call, 1, "json without nulls"));
    library.custom("json_merge_patch(json, patch, …)", merge_all);

    library.section("");
    library.custom("cast to json", |call| of_documents(call, 1, "json as it is"));
    library.scalar("json as it is", |text: &str| parse(text).map(|_| text.to_owned()));
    library.scalar("json without spaces", |text: &str| parse(text).map(|json| json.to_string()));
    library.scalar("json of types", |text: &str| parse(text).map(|json| structure(&[&json]).to_string()));
    library.scalar("json without nulls", |text: &str| parse(text).map(|json| without_nulls(json).to_string()));
    library.scalar("json with patch", |text: Option<&str>, patch: &str| -> Result<String> {
        let patch = parse(patch)?;
        Ok(match text {
            Some(text) => merged(parse(text)?, patch).to_string(),
            None => patch.to_string(),
        })
    });
    library.section("JSON");
}

fn contains(whole: &Json, part: &Json) -> bool {
    covers(whole, part) || whole.children().any(|child| contains(child, part))
}

/// Whether it has all that the part has, in any order.
fn covers(whole: &Json, part: &Json) -> bool {
    match (whole, part) {
        (Json::Array(items), Json::Array(wanted)) => {
            wanted.iter().all(|wanted| items.iter().any(|item| covers(item, wanted)))
        }
        (Json::Object(_), Json::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| whole.get(key).is_some_and(|value| covers(value, wanted)))
        }
        (Json::Number(a), Json::Number(b)) if [a, b].iter().all(|digits| digits.contains(['.', 'e', 'E'])) => {
            a.parse::<f64>() == b.parse::<f64>()
        }
        _ => whole == part,
    }
}

fn without_nulls(json: Json) -> Json {
    match json {
        Json::Array(items) => Json::Array(items.into_iter().map(without_nulls).collect()),
        Json::Object(members) => {
            let present = members.into_iter().filter(|(_, value)| *value != Json::Null);
            Json::Object(present.map(|(key, value)| (key, without_nulls(value))).collect())
        }
        scalar => scalar,
    }
}

fn merge_all(call: &Call) -> Result<Option<Value>> {
    let [first, patches @ ..] = call.arguments else { return Ok(None) };
    let merge = |json, patch| functions::call("json with patch", [json, document(patch)?]);
    (!patches.is_empty()).then(|| Ok(patches.iter().try_fold(document(first)?, merge)?.into_json())).transpose()
}

/// By RFC 7396. The keys of the patch come last.
fn merged<'a>(json: Json<'a>, patch: Json<'a>) -> Json<'a> {
    let Json::Object(changes) = patch else { return patch };
    let mut members: Vec<Member> = if let Json::Object(members) = json { members } else { Vec::new() };
    for (key, change) in changes {
        let old = members.extract_if(.., |(its, _)| *its == key).reduce(|first, _| first);
        if change != Json::Null {
            members.push((key, merged(old.map_or(Json::Null, |(_, value)| value), change)));
        }
    }
    Json::Object(members)
}

/// The types that hold all of these values, as `from_json` takes them.
fn structure<'a>(values: &[&'a Json<'a>]) -> Json<'a> {
    let mut names: Vec<&str> = values.iter().filter_map(|value| Some(value.unless_null()?.type_name())).collect();
    names.sort_unstable();
    names.dedup();
    let name = match names[..] {
        ["ARRAY"] => return Json::Array(vec![structure(&Vec::from_iter(values.iter().flat_map(|it| it.items())))]),
        ["OBJECT"] => return structure_of_objects(values),
        [] => "NULL",
        [only] => only,
        ["BIGINT", "UBIGINT"] => "HUGEINT",
        _ if names.iter().all(|name| ["BIGINT", "UBIGINT", "DOUBLE"].contains(name)) => "DOUBLE",
        _ => "JSON",
    };
    Json::Text(name.into())
}

fn structure_of_objects<'a>(objects: &[&'a Json<'a>]) -> Json<'a> {
    let mut keys = Vec::new();
    let mut values = std::collections::HashMap::<&str, Vec<&Json>>::new();
    for (key, value) in objects.iter().flat_map(|object| object.members()) {
        let of_key = values.entry(key).or_default();
        if of_key.is_empty() {
            keys.push(key.as_ref());
        }
        of_key.push(value);
    }
    if keys.is_empty() {
        return Json::Text("JSON".into());
    }
    Json::Object(keys.into_iter().map(|key: &str| (key.into(), structure(&values[key]))).collect())
}
