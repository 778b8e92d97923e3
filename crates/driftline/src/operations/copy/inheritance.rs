//! Carries `where` and `exclude_columns` to the tables that hold a table's rows under other names.

use driftline_contract::{Contract, TableRules};
use driftline_core::{Error, ErrorCode, Result};
use driftline_db::Heir;

/// Whether it keeps rows or columns in the database.
pub(super) fn withholds(contract: &Contract) -> bool {
    contract.table_rules.filter.is_some() || !contract.table_rules.exclude_columns.is_empty()
}

/// What an ancestor's contract asks of an heir.
pub(super) fn inherited(heir: &Heir, contract: &Contract) -> TableRules {
    let mut rules = contract.table_rules.clone();
    rules.filter = rules.filter.map(|filter| heir.inherited_filter(filter.trim_end().trim_end_matches(';')));
    rules
}

/// A partition is read as part of its ancestor, under that one's rules, which must then withhold no less.
pub(super) fn check_partition(partition: &Heir, own: &Contract, ancestors: Option<&Contract>) -> Result<()> {
    let applied = ancestors.map(|contract| contract.table_rules.clone()).unwrap_or_default();
    let TableRules { filter, exclude_columns, .. } = &own.table_rules;
    let is_covered = (filter.is_none() || *filter == applied.filter)
        && exclude_columns.iter().all(|column| applied.exclude_columns.contains(column));
    if is_covered {
        return Ok(());
    }
    let Heir { schema, name, ancestor_schema, ancestor_name, .. } = partition;
    let ancestor = format!("{ancestor_schema}.{ancestor_name}");
    Err(Error::new(
        ErrorCode::InvalidContract,
        format!("{schema}.{name} is a partition, and its rows are copied with those of {ancestor}"),
    )
    .in_file(&own.origin)
    .with_hint(format!("put its `where` and `exclude_columns` in {ancestor}.yaml")))
}
