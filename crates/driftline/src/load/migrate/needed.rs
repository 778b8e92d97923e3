//! Refuses a load that asks for what only a migration does.

use driftline_contract::Contract;
use driftline_contract::explain::alias_option;
use driftline_core::{Alias, Column, Error, ErrorCode, NameStyle, Opt, Result, Type, command};

use super::groups::group;
use crate::inspect::StoredColumns;
use crate::plan::Scope;

/// `aliases` are those of the load's options. It is refused even if it has no new file, lest it seem to have worked.
pub(in crate::load) fn refuse_what_needs_migration(
    contract: Option<&Contract>,
    aliases: &[Alias],
    stored: &StoredColumns,
) -> Result<()> {
    refuse_joins(None, aliases, &stored.columns)?;
    let Some(contract) = contract.filter(|_| stored.keeps_rows) else { return Ok(()) };
    refuse_joins(Some(contract), &[], &stored.columns)?;
    refuse_other_derivations(contract, &stored.columns)
}

fn refuse_joins(contract: Option<&Contract>, aliases: &[Alias], stored: &[Column]) -> Result<()> {
    if aliases.is_empty() && contract.iter().flat_map(|contract| &contract.columns).all(|rule| rule.aliases.is_empty())
    {
        return Ok(());
    }
    // Aliases that swap names are the judge's to settle.
    let groups = group(stored, aliases, NameStyle::Normalized, contract).unwrap_or_default();
    let Some(joined) = groups.iter().find(|group| group.sources.len() > 1) else { return Ok(()) };
    let mut names = [0, 1].map(|at| &stored[joined.sources[at]].name);
    names.sort_by_key(|name| **name == joined.name);
    let [one, other] = names;
    let cause = format!("an alias joins `{one}` and `{other}`, which the target stores as two columns");
    let option = if contract.is_some() { Opt::Contract.to_string() } else { alias_option(one, other) };
    let hint = format!("{} makes them one", command(format!("migrate {option}")));
    let error = Error::new(ErrorCode::NeedsMigration, cause).with_column(one).with_hint(hint);
    Err(match contract.zip(joined.rule) {
        Some((contract, rule)) => contract.fault(error.at_line(contract.columns[rule].line)),
        None => error,
    })
}

fn refuse_other_derivations(contract: &Contract, stored: &[Column]) -> Result<()> {
    if contract.derived.is_empty() {
        return Ok(());
    }
    let columns: Vec<Column> = contract.columns.iter().map(|rule| rule.column.clone()).collect();
    let mut scope = Scope::new(columns.iter().map(|column| column.name.clone()).zip(0..).collect(), &columns, &[])?;
    for derivation in &contract.derived {
        let name = &derivation.column.name;
        let sql = &derivation.sql.text;
        let declared = derivation.is_typed.then_some(&derivation.column.ty);
        let is_float = scope.compile(sql, None)?.0.data_type.is_floating();
        let (_, bound) = scope.compile(sql, declared)?;
        scope.define(name, &bound);
        let Some(column) = stored.iter().find(|column| column.name == *name) else { continue };
        let Some(earlier) = &column.annotations.derivation else { continue };
        let cause = match (declared, &column.ty) {
            _ if !is_same_sql(earlier, sql) => format!("the stored values of `{name}` were derived by `{earlier}`"),
            (Some(Type::Decimal(_, wanted)), Type::Decimal(_, places)) if is_float && wanted != places => {
                format!("the stored values of `{name}` were rounded to {places} place(s)")
            }
            _ => continue,
        };
        let error = Error::new(ErrorCode::NeedsMigration, format!("{cause}, and the contract derives it otherwise"));
        let hint = format!("{} works them out anew", command(format!("migrate {}", Opt::Contract)));
        return Err(contract.fault(error.at_line(derivation.sql.line).with_column(name).with_hint(hint)));
    }
    Ok(())
}

/// Whether they differ at most in their spaces, comments and capitals.
pub(super) fn is_same_sql(one: &str, other: &str) -> bool {
    let words = |sql: &str| -> Vec<_> {
        let word = |token: driftline_sql::Token| {
            let text =
                if token.kind == driftline_sql::TokenKind::Word { token.text.to_lowercase() } else { token.text };
            (token.kind, text)
        };
        driftline_sql::tokens(sql).0.into_iter().map(word).collect()
    };
    one == other || words(one) == words(other)
}
