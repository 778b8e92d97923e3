//! `${NAME}` in a contract's SQL. Filled in, a variable could be more than text; left alone, it would match nothing.

use driftline_core::Result;

use crate::Contract;
use crate::contract::invalid;

pub(super) fn refuse_in_sql(contract: &Contract) -> Result<()> {
    for (_, table) in contract.tables() {
        for rule in &table.columns {
            if let Some(check) = &rule.check {
                refuse_variables(&check.text, &format!("the `check` of `{}`", rule.column.name), Some(check.line))?;
            }
        }
        for derived in &table.derived {
            refuse_variables(
                &derived.sql.text,
                &format!("the `sql` of `{}`", derived.column.name),
                Some(derived.sql.line),
            )?;
        }
    }
    if let Some(sql) = &contract.delete_when {
        refuse_variables(&sql.text, "`delete_when`", Some(sql.line))?;
    }
    for control in &contract.controls {
        for query in [&control.actual, &control.expected] {
            refuse_variables(query, &format!("the control `{}`", control.name), Some(control.line))?;
        }
    }
    contract.table_rules.filter.as_ref().map_or(Ok(()), |filter| refuse_variables(filter, "`where`", None))
}

/// `place` is what a message calls the SQL.
pub fn refuse_variables(sql: &str, place: &str, line: Option<u64>) -> Result<()> {
    let mut enclosed = sql.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    // In a regular expression, `\${2}` is two dollar signs.
    let Some(name) = enclosed.find(|name| name.trim_start().starts_with(|c: char| c.is_alphabetic() || c == '_'))
    else {
        return Ok(());
    };
    let error = invalid(format!("{place} has `${{{name}}}`, but variables are not filled in SQL"))
        .with_field("variable", name)
        .with_hint(format!("write the value itself; for those very characters, write concat('$', '{{{name}}}')"));
    Err(line.into_iter().fold(error, |error, line| error.at_line(line)))
}
