//! `contract-keys.md`.

use clap::CommandFactory;
use serde_json::Value;

use super::{assert_current, code, table};
use crate::commands::Cli;
use crate::render::escape_markdown;

const INTRODUCTION: &str = "\
# The keys of a contract

A contract is YAML or JSON. Keys in **bold** are required. `driftline contract schema` prints all of this as a JSON Schema,
for editors.
";

#[test]
fn the_page_is_current() {
    let schema = serde_json::to_value(driftline::json_schema()).unwrap();
    let mut page = Page { definitions: &schema["definitions"], objects: vec![("contract", &schema)] };
    let mut text = INTRODUCTION.to_owned();
    let mut done = 0;
    while let Some(&(name, object)) = page.objects.get(done) {
        let properties = object["properties"].as_object().unwrap();
        let rows: Vec<_> = properties.iter().map(|(key, value)| page.row(object, key, value)).collect();
        text += &format!("\n## {name}\n{}", table(["Key", "Value", "Meaning"], rows));
        done += 1;
    }
    assert_current("contract-keys.md", &text);
}

struct Page<'a> {
    definitions: &'a Value,
    /// Each gets a section, named for the first key that holds it.
    objects: Vec<(&'a str, &'a Value)>,
}

impl<'a> Page<'a> {
    fn row(&mut self, object: &Value, key: &'a str, schema: &'a Value) -> [String; 3] {
        let is_required = object["required"].as_array().is_some_and(|required| required.contains(&key.into()));
        let name = if is_required { format!("**{}**", code(key)) } else { code(key) };
        let meaning = schema["description"].as_str().map(|text| text.replace('\n', " "));
        let meaning = meaning.or_else(|| help_of_flag(key).filter(|_| *object == self.definitions["Read"]));
        [name, self.values(key, schema).join(", "), meaning.unwrap_or_default()]
    }

    /// Each form that a key's value may have.
    fn values(&mut self, key: &'a str, schema: &'a Value) -> Vec<String> {
        if let Some(reference) = schema["$ref"].as_str() {
            let definition = &self.definitions[reference.rsplit('/').next().unwrap()];
            if definition["properties"].is_null() {
                return self.values(key, definition);
            }
            let name = match self.objects.iter().find(|(_, known)| *known == definition) {
                Some((name, _)) => *name,
                None => self.objects.push_mut((key, definition)).0,
            };
            return vec![format!("[keys](#{name})")];
        }
        if let Some(forms) = ["anyOf", "oneOf", "allOf"].iter().find_map(|word| schema[word].as_array()) {
            return forms.iter().flat_map(|form| self.values(key, form)).collect();
        }
        if let Some(words) = schema["enum"].as_array() {
            return words.iter().map(|word| code(word.as_str().unwrap())).collect();
        }
        if let Some(word) = schema["const"].as_str() {
            return vec![code(word)];
        }
        if let Some(properties) = schema["properties"].as_object() {
            return properties.keys().map(|inner| code(format!("{{{inner}: …}}"))).collect();
        }
        if schema["type"] == "array" {
            return vec![format!("list of {}", self.values(key, &schema["items"]).join(" or "))];
        }
        if schema["format"] == "date" {
            return vec!["date".into()];
        }
        let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        types.iter().filter(|ty| *ty != "null").map(|ty| ty.as_str().unwrap().replace("string", "text")).collect()
    }
}

/// The keys of `read` are the flags for reading.
fn help_of_flag(key: &str) -> Option<String> {
    let cli = Cli::command();
    let flag = cli.find_subcommand("load")?.get_arguments().find(|flag| flag.get_id() == key)?;
    Some(escape_markdown(&flag.get_help()?.to_string().replace(" [default: ", ". Default: ").replace(']', "")) + ".")
}
