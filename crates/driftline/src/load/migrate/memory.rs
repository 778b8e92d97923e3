//! What the target remembers of its loads, in the new names.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftline_contract::Contract;
use driftline_core::ledger::TableSettings;
use driftline_core::names::normalize;
use driftline_core::{Alias, Column, Error, ErrorCode, Opt, Result};

use super::groups::{find, header_of, last_of_chain};
use super::table::TableMigration;
use crate::load::spec::stored_contract;

/// The aliases that lead each old header to its column from now on. `earlier` are those given or remembered.
pub(super) fn aliases(earlier: &[Alias], tables: &[Arc<TableMigration>]) -> Vec<Alias> {
    let renamed: Vec<(&Column, &Column)> =
        tables.iter().flat_map(|table| table.pairs()).filter(|(old, new)| old.name != new.name).collect();
    let before: Vec<Column> = tables.iter().flat_map(|table| table.stored.clone()).collect();
    let after: Vec<Column> = tables.iter().flat_map(|table| table.new_columns()).collect();
    let new_name = |name: &str| {
        let stored = &before[find(&before, name)?];
        renamed.iter().find(|(old, _)| old.name == stored.name).map(|(_, new)| new.name.as_str())
    };
    let mut aliases = Vec::<Alias>::new();
    let mut lead = |header: &str, column: &str| {
        if find(&after, header)
            .is_none_or(|place| after[place].name == column && !Alias::new(header, "").is_for(column))
            && aliases.iter().all(|known| !known.is_for(header))
        {
            aliases.push(Alias::new(header, column));
        }
    };
    for (old, new) in &renamed {
        lead(header_of(old), &new.name);
    }
    let mut untouched = Vec::new();
    for alias in earlier {
        let last = last_of_chain(alias, earlier).unwrap_or(&alias.column);
        let names = [alias.header.as_str(), &alias.column, last];
        match names.into_iter().find_map(new_name) {
            Some(column) => names.into_iter().for_each(|header| lead(header, column)),
            // A header that has become a column's name means that column.
            None if find(&after, &alias.header).is_some() && find(&before, &alias.header).is_none() => {}
            None => untouched.push(alias.clone()),
        }
    }
    untouched.retain(|alias| aliases.iter().all(|known| !known.is_for(&alias.header)));
    [untouched, aliases].concat()
}

/// Refuses a migration after which a merged table would not be one by the same key, and has its key tried on the rows.
pub(super) fn keep_key(
    settings: &TableSettings,
    before: &[Column],
    contract: Option<&Contract>,
    table: &mut TableMigration,
) -> Result<()> {
    let is_merged = !settings.merge_keys.is_empty();
    // The first release noted only the key of a table, and not that it was merged.
    let is_needed = |column: &&Column| column.key && (is_merged || contract.is_none());
    if let Some(Column { name, .. }) =
        before.iter().filter(is_needed).find(|column| table.dropped.contains(&column.name))
    {
        let hint = if is_merged {
            format!("for another key, load every file with {}", Opt::Mode.with("recreate"))
        } else {
            format!("give a {} that says what the key is", Opt::Contract)
        };
        let cause = format!("the column `{name}` is part of the key that rows are merged by");
        return Err(Error::new(ErrorCode::KeyChanged, cause).with_column(name).with_hint(hint));
    }
    if !is_merged {
        return Ok(());
    }
    if let Some((contract, dataset)) = contract.zip(settings.dataset.as_ref()).filter(|(new, old)| new.dataset != **old)
    {
        let cause = format!(
            "the table was merged under the dataset `{dataset}`, and the contract is of `{}`",
            contract.dataset
        );
        return Err(Error::new(ErrorCode::OtherDataset, cause).with_hint("give that dataset's contract"));
    }
    let old: BTreeSet<&str> = table.pairs().filter(|(old, _)| old.key).map(|(_, new)| new.name.as_str()).collect();
    let places: Vec<usize> = (0..table.columns.len()).filter(|place| table.columns[*place].column.key).collect();
    let new: BTreeSet<&str> = places.iter().map(|place| table.columns[*place].column.name.as_str()).collect();
    if old != new {
        let [old, new] = [old, new].map(|names| Vec::from_iter(names).join(", "));
        let cause = format!("the table was merged by ({old}), and the contract's key is ({new})");
        let hint = format!("keep the key, or load every file with {}", Opt::Mode.with("recreate"));
        return Err(Error::new(ErrorCode::KeyChanged, cause).with_hint(hint));
    }
    if table.pairs().any(|(old, new)| new.key && (old.ty != new.ty || !old.key)) {
        table.unique.push(places);
    }
    Ok(())
}

/// With each column under its new name, and without those that are dropped.
pub(super) fn settings(
    mut settings: TableSettings,
    contract: Option<&Contract>,
    tables: &[Arc<TableMigration>],
) -> TableSettings {
    let names: Vec<_> = tables.iter().map(|table| (table.names(), &table.dropped)).collect();
    let renamed = |list: &[String]| {
        let is_known = |name: &String, at: usize| names[at].0.contains_key(name) || names[at].1.contains(name);
        // Sections may share a name, so the list is that of the table which has most of them.
        let own = (0..names.len()).rev().max_by_key(|at| list.iter().filter(|name| is_known(name, *at)).count());
        let Some((names, dropped)) = own.map(|at| &names[at]) else { return list.to_vec() };
        let mut seen = BTreeSet::new();
        let kept = list.iter().filter(|name| !dropped.contains(name)).map(|name| names.get(name).unwrap_or(name));
        kept.filter(|name| seen.insert(*name)).cloned().collect()
    };
    for list in settings.merge_keys.iter_mut().chain(&mut settings.shapes).chain([&mut settings.replace_by]) {
        *list = renamed(list);
    }
    settings.merge_keys.iter_mut().for_each(|key| key.sort());
    // The contract that the target keeps goes on calling that column by its old name.
    if let Some(agreed) = stored_contract(&settings).and_then(|kept| kept.merge_order).filter(|_| contract.is_none()) {
        let agreed = [normalize(&agreed)];
        settings.merge_order = settings.merge_order.or(Some(agreed[0].clone()).filter(|_| renamed(&agreed) != agreed));
    }
    settings.merge_order = settings.merge_order.and_then(|column| renamed(&[column]).pop());
    if let Some(contract) = contract.filter(|_| !settings.merge_keys.is_empty()) {
        settings.contract = contract.text_without_alerts();
    }
    settings
}
