//! Keeps values that were derived in the first release's SQL apart from those that the same text gives now.

use std::collections::HashSet;

use driftline_contract::{Contract, Derivation};
use driftline_core::{Column, Error, ErrorCode, Opt, Result, Type, command};
use driftline_sql::Change;

use crate::inspect::StoredColumns;
use crate::plan::Scope;

/// Marks the columns that will have no value from the first release once this load is done. Any of them may come to be
/// derived.
pub(super) fn mark(columns: &mut [Column], stored: &StoredColumns) {
    let earlier: HashSet<&str> =
        earlier_columns(stored).filter(|_| stored.keeps_rows).map(|column| column.name.as_str()).collect();
    for column in columns {
        column.annotations.is_of_second_dialect = !earlier.contains(column.name.as_str());
    }
}

/// Those that the first release made. A later table lacks the mark only on a column that someone else added or altered.
fn earlier_columns(stored: &StoredColumns) -> impl Iterator<Item = &Column> {
    let is_earlier = |column: &&Column| !column.annotations.is_of_second_dialect;
    let is_earlier_table = stored.columns.first().is_some_and(|first| is_earlier(&first));
    stored.columns.iter().filter(move |column| is_earlier_table && is_earlier(column))
}

/// Refuses a derivation whose new values would not mean what the stored ones do. Where none of those stay, its column is
/// free to take the type that the SQL gives now.
pub(super) fn reconcile(contract: &Contract, stored: &mut StoredColumns) -> Result<()> {
    if contract.derived.is_empty() || earlier_columns(stored).next().is_none() {
        return Ok(());
    }
    let columns: Vec<Column> = contract.columns.iter().map(|rule| rule.column.clone()).collect();
    let mut scope = Scope::new(columns.iter().map(|column| column.name.clone()).zip(0..).collect(), &columns, &[])?;
    for derivation @ Derivation { column, sql, .. } in &contract.derived {
        let (expression, bound) = scope.compile(&sql.text, None)?;
        let changes = scope.changes_in(&sql.text)?;
        scope.define(&column.name, &bound);
        let has_values = |earlier: &&Column| earlier.name == column.name && !earlier.annotations.untyped;
        let Some(earlier) = earlier_columns(stored).find(has_values) else { continue };
        let result = Type::from_arrow(&expression.data_type);
        let shows =
            |change: &Change| *change != Change::DateAndInterval || !keeps_kind(derivation, &result, &earlier.ty);
        let Some(change) = changes.into_iter().find(shows) else { continue };
        if stored.keeps_rows {
            return Err(contract.fault(refusal(derivation, change)));
        }
        for freed in stored.columns.iter_mut().filter(|earlier| earlier.name == column.name) {
            freed.annotations.untyped = true;
        }
    }
    Ok(())
}

/// A date's midnight compares and counts as the date did, and a declared type makes it a date again.
fn keeps_kind(derivation: &Derivation, result: &Type, stored: &Type) -> bool {
    let is_declared_date = derivation.is_typed && result.has_date() && stored.has_date();
    is_declared_date || result.to_arrow() == stored.to_arrow() || (result.is_number() && stored.is_number())
}

fn refusal(Derivation { column, sql, .. }: &Derivation, change: Change) -> Error {
    let cause = format!(
        "the derived column `{}` has values that an earlier release stored, and `{}` now gives others: {}",
        column.name,
        sql.text,
        change.cause()
    );
    let hint = format!(
        "to keep the old values, {}; or have the stored ones worked out anew, by {} with all the files, or by {}",
        change.remedy(),
        Opt::Mode.with("replace"),
        command("migrate")
    );
    Error::new(ErrorCode::DerivationChanged, cause).at_line(sql.line).with_column(&column.name).with_hint(hint)
}
