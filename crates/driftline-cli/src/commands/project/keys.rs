//! The keys that a feed may have: its own, and the flags of `load` or `copy`.

use std::sync::LazyLock;

use clap::{Arg, Args, Command};

use crate::commands::copy::Copy;
use crate::commands::load::Load;
use crate::flags::{Shape, shape, value_name};

/// They concern one run, or would never end.
const NOT_FOR_FEEDS: [&str; 3] = ["dry-run", "follow", "stop-changes"];
const OWN: [(&str, Shape, &str); 7] = [
    ("source", Shape::Text, "A file, folder, glob, URL or lake table, or a database with `table`"),
    ("copy", Shape::Text, "A database whose tables are copied"),
    ("target", Shape::Text, "Where the rows go"),
    ("after", Shape::List, "The feeds that must succeed first"),
    ("expect", Shape::Text, "The longest time without new rows, or a cron line of the times by which they are due"),
    ("time_zone", Shape::Text, "The zone of that cron line, such as Europe/London [default: UTC]"),
    ("alerts", Shape::List, "Whom to tell that the feed is late or has failed, in place of the file's `alerts`"),
];

#[derive(Debug)]
pub(super) struct Key {
    pub name: String,
    /// `None` for a key of feeds alone.
    pub flag: Option<String>,
    pub shape: Shape,
    /// It is relative to the file of feeds.
    pub is_path: bool,
    pub may_lack_value: bool,
    pub is_for_load: bool,
    pub is_for_copy: bool,
    #[cfg_attr(not(test), expect(dead_code))]
    help: String,
}

pub(super) fn load_command() -> Command {
    Load::augment_args(Command::new("load"))
}

pub(super) fn copy_command() -> Command {
    Copy::augment_args(Command::new("copy"))
}

pub(super) fn all() -> &'static [Key] {
    static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
        let own = OWN.map(|(name, shape, help)| Key {
            name: name.into(),
            flag: None,
            shape,
            is_path: ["source", "copy", "target"].contains(&name),
            may_lack_value: false,
            is_for_load: true,
            is_for_copy: true,
            help: help.into(),
        });
        let mut keys = Vec::from(own);
        for (mut command, is_copy) in [(load_command(), false), (copy_command(), true)] {
            command = command.disable_help_flag(true);
            command.build();
            for key in command.get_arguments().filter_map(of_flag) {
                let at = keys.iter().position(|known| known.name == key.name).unwrap_or(keys.len());
                keys.extend((at == keys.len()).then_some(key));
                *if is_copy { &mut keys[at].is_for_copy } else { &mut keys[at].is_for_load } = true;
            }
        }
        keys
    });
    &KEYS
}

pub(super) fn named(name: &str) -> Option<&'static Key> {
    all().iter().find(|key| key.name == name)
}

fn of_flag(argument: &Arg) -> Option<Key> {
    let flag = argument.get_long().filter(|flag| !NOT_FOR_FEEDS.contains(flag))?;
    Some(Key {
        name: if flag == "source" { "sources".into() } else { flag.replace('-', "_") },
        flag: Some(flag.into()),
        shape: shape(argument),
        is_path: ["FILE", "DIR"].contains(&value_name(argument)) && flag != "archive",
        may_lack_value: argument.get_num_args().is_some_and(|count| count.min_values() == 0),
        is_for_load: false,
        is_for_copy: false,
        help: argument.get_help().map(ToString::to_string).unwrap_or_default(),
    })
}

/// For editors. A test keeps `docs/project.schema.json` the same.
#[cfg(test)]
pub(crate) fn json_schema() -> serde_json::Value {
    use serde_json::{Map, Value, json};

    let scalar = json!({"type": ["string", "number"]});
    let list = json!({"type": ["array", "string"], "items": scalar});
    let mapping = json!({"type": "object", "additionalProperties": scalar});
    let property = |key: &Key| {
        let mut schema = match key.shape {
            Shape::Switch | Shape::Boolean => json!({"type": "boolean"}),
            Shape::List => list.clone(),
            Shape::Mapping => mapping.clone(),
            _ if key.may_lack_value => json!({"type": ["string", "boolean"]}),
            Shape::Text | Shape::Integer | Shape::Number => scalar.clone(),
        };
        schema["description"] = key.help.clone().into();
        (key.name.clone(), schema)
    };
    let keys = json!({"$ref": "#/definitions/keys"});
    let one_source = ["source", "copy", "query"].map(|key| json!({"required": [key]}));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Driftline's file of feeds",
        "type": "object",
        "required": ["feeds"],
        "additionalProperties": false,
        "properties": {
            "vars": mapping,
            "envs": {"type": "object", "additionalProperties": mapping},
            "alerts": list,
            "defaults": keys,
            "feeds": {"type": "object", "additionalProperties": {"allOf": [keys], "oneOf": one_source}},
        },
        "definitions": {
            "keys": {
                "type": "object",
                "additionalProperties": false,
                "properties": all().iter().map(property).collect::<Map<String, Value>>(),
            },
        },
    })
}
