//! Whom to tell that a contract cannot be used.

use serde_json::{Value, json};

use crate::Contract;

impl Contract {
    /// A contract with just the `dataset`, `owner` and `alerts` of a text that may be wrong in any other way.
    /// `None` if no alert can be made out.
    pub fn only_alerts(text: &str, origin: &str) -> Option<Self> {
        let whole = serde_saphyr::from_str::<Value>(text).ok().filter(Value::is_object);
        let value = |key: &str| whole.as_ref().map_or_else(|| alone(text, key), |whole| whole.get(key).cloned());
        let word = |key: &str| Some(value(key)?.as_str()?.to_owned());
        let alerts = match value("alerts")? {
            Value::Array(alerts) => alerts,
            one => vec![one],
        };
        let alerts: Vec<String> = alerts.iter().filter_map(Value::as_str).map(String::from).collect();
        let bare = Self::parse_for_table(&json!({"dataset": "-"}).to_string(), origin).ok()?;
        let dataset = word("dataset").unwrap_or_else(|| origin.into());
        (!alerts.is_empty()).then(|| Self { dataset, owner: word("owner"), alerts, ..bare })
    }
}

/// The value of one key, read apart from the rest.
fn alone(text: &str, key: &str) -> Option<Value> {
    if text.trim_start().starts_with('{') {
        let after = text.split_once(&format!("\"{key}\""))?.1.trim_start().strip_prefix(':')?;
        return serde_json::Deserializer::from_str(after).into_iter::<Value>().next()?.ok();
    }
    let mut lines = text.lines().skip_while(|line| !line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')));
    let first = lines.next()?;
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '-', '#', ']']));
    let block: Vec<&str> = [first].into_iter().chain(rest).collect();
    serde_saphyr::from_str::<Value>(&block.join("\n")).ok()?.get(key).cloned()
}
