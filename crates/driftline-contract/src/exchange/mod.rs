//! Other people's contracts: the Open Data Contract Standard, and Talend Studio's schemas.

mod odcs_document;
mod odcs_export;
mod odcs_import;
mod odcs_rules;
mod odcs_types;
mod odcs_values;
mod talend;

use driftline_core::{Result, Warning, WarningCode};
use serde_json::{Value, json};

pub use self::odcs_export::to_odcs;
use crate::{Contract, yaml};

/// The prefix of the custom properties that hold what the standard has no place for.
const OWN: &str = "driftline.";
/// The one among them which says that `maxLength` is the size of a type, and no rule.
const SIZED: &str = "sized";

#[derive(Debug)]
pub struct Converted {
    pub text: String,
    /// What could not be carried over.
    pub warnings: Vec<Warning>,
}

/// `table` chooses among the several that a standard contract may have. `name` stands in for a dataset's.
pub fn import(text: &str, name: &str, table: Option<&str>) -> Result<Converted> {
    let mut left_out = Vec::new();
    let is_xml = text.trim_start().starts_with('<');
    let mut contract = if is_xml {
        talend::read(text, name, &mut left_out)?
    } else {
        odcs_import::read(text, name, table, &mut left_out)?
    };
    for column in contract.get_mut("columns").and_then(Value::as_array_mut).into_iter().flatten() {
        drop_what_does_not_fit(column, &mut left_out);
    }
    let text = yaml::document(&contract);
    Contract::parse_for_table(&text, "the imported contract")?;
    let warning = |what| Warning::new(WarningCode::ContractAdvice, format!("not carried over, {what}"));
    Ok(Converted { text, warnings: left_out.into_iter().map(warning).collect() })
}

/// Such as a default that is a call in Java, or a pattern on a column of text.
fn drop_what_does_not_fit(column: &mut Value, left_out: &mut Vec<String>) {
    let is_valid =
        |column: &Value| Contract::parse(&json!({"dataset": "d", "columns": [column]}).to_string(), "").is_ok();
    let without = |column: &Value, keys: &[&str]| {
        column
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !keys.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    let choices: [&[&str]; 5] =
        [&[], &["default"], &["pattern"], &["length", "precision"], &["default", "pattern", "length", "precision"]];
    if let Some(keys) = choices.into_iter().find(|keys| is_valid(&without(column, keys))) {
        let dropped = keys.iter().filter(|key| !column[key].is_null());
        left_out.extend(
            dropped.map(|key| format!("column {}: its {key}, {}, does not suit its type", column["name"], column[key])),
        );
        *column = without(column, keys);
    }
}
