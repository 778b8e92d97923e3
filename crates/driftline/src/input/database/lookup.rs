//! The table that a typed name means.

use driftline_contract::nearest;
use driftline_core::names::normalize;
use driftline_core::{Error, ErrorCode, Result};
use driftline_db::Listed;

/// An exact name comes before one that only differs in case or punctuation.
pub(super) fn find(wanted: &str, tables: Vec<Listed>, search_path: &[String]) -> Result<Listed> {
    let unquoted = wanted.replace(['"', '`', '[', ']'], "");
    let spellings: [fn(&str) -> String; 3] =
        [str::to_owned, str::to_lowercase, |name| name.split('.').map(normalize).collect::<Vec<_>>().join(".")];
    for spell in spellings {
        let wanted = [spell(wanted), spell(&unquoted)];
        let is_meant =
            |table: &&Listed| wanted.contains(&spell(&table.name)) || wanted.contains(&spell(&table.to_string()));
        let mut found: Vec<&Listed> = tables.iter().filter(is_meant).collect();
        if let Some(schema) = search_path.iter().find(|schema| found.iter().any(|table| table.schema == **schema)) {
            found.retain(|table| table.schema == *schema);
        }
        match found[..] {
            [] => {}
            [only] => return Ok(only.clone()),
            _ => {
                let names: Vec<String> = found.iter().map(ToString::to_string).collect();
                let error =
                    Error::new(ErrorCode::TableNotFound, format!("`{unquoted}` could be {}", names.join(" or ")));
                return Err(error.with_hint("give the one that is meant, as it is written here"));
            }
        }
    }
    Err(no_such_table(wanted, &tables))
}

pub(crate) fn no_such_table(wanted: &str, tables: &[Listed]) -> Error {
    let spell = |table: &Listed| if wanted.contains('.') { table.to_string() } else { table.name.clone() };
    let names: Vec<String> = tables.iter().map(spell).collect();
    let hint = match nearest(wanted, names.iter().map(String::as_str)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "check the name, and that the login may see the table".into(),
    };
    Error::new(ErrorCode::TableNotFound, format!("there is no table `{wanted}`"))
        .with_field("table", wanted)
        .with_hint(hint)
}
