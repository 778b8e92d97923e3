//! What a merged table remembers, and holds later loads to.

use std::collections::HashMap;

use driftline_contract::Contract;
use driftline_core::ledger::TableSettings;
use driftline_core::target::{Deletes, Mode, TargetState};
use driftline_core::{Column, Error, ErrorCode, Opt, Result};

use super::repeated_replace::settings_hash;
use super::spec::{Load, stored_contract};
use crate::plan::TablePlan;

fn key_of(columns: &[Column]) -> Vec<String> {
    let mut key: Vec<String> = columns.iter().filter(|column| column.key).map(|column| column.name.clone()).collect();
    key.sort();
    key
}

pub(super) fn check_dataset(load: &Load, settings: &TableSettings) -> Result<()> {
    let own =
        load.request.contract.as_ref().map(|contract| &contract.dataset).filter(|_| load.mode() != Mode::Recreate);
    let Some((own, stored)) = own.zip(settings.dataset.as_ref()).filter(|(own, stored)| own != stored) else {
        return Ok(());
    };
    Err(Error::new(
        ErrorCode::OtherDataset,
        format!("it holds the dataset {stored}, and the contract is that of {own}"),
    )
    .with_field("expected", stored)
    .with_field("found", own)
    .with_hint(format!("check the target and the contract; {} starts the table afresh", Opt::Mode.with("recreate"))))
}

/// Refuses options that contradict each other, or what the table remembers.
pub(super) fn check_options(load: &Load, state: &TargetState) -> Result<()> {
    let refuse = |cause: String, hint: String| Err(Error::new(ErrorCode::ConflictingOptions, cause).with_hint(hint));
    let options = &load.options;
    let deletes_rows = |contract: &Contract| contract.delete_when.is_some();
    let by_key = options.history || load.request.contract.as_deref().is_some_and(deletes_rows);
    if options.max_removed_percent.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
        return Err(Error::new(ErrorCode::InvalidOption, format!("{} must be from 0 to 100", Opt::MaxRemovedPercent)));
    }
    if load.is_reconciled(state) && !load.request.sections().is_empty() {
        let cause = format!(
            "a file of sections cannot be loaded as a snapshot, with {} or with {}",
            Opt::History,
            Opt::ReplaceBy
        );
        return refuse(cause, format!("{} matches each section's rows by its key", Opt::Mode.with("merge")));
    }
    if !options.replace_by.is_empty() && (by_key || load.mode() == Mode::Merge || load.order_column().is_some()) {
        return refuse(
            format!("{} does not go with matching rows by key", Opt::ReplaceBy),
            "leave out one of the two".into(),
        );
    }
    if by_key && load.mode() == Mode::Append {
        let cause =
            format!("a history and `delete_when` match rows by key, and do not go with {}", Opt::Mode.with("append"));
        return refuse(cause, format!("leave out {}", Opt::Mode));
    }
    let had_deletes = || stored_contract(&state.ledger.settings).as_ref().is_some_and(deletes_rows);
    if load.request.contract.is_none() && matches!(load.mode(), Mode::Merge | Mode::Replace) && had_deletes() {
        let error =
            Error::new(ErrorCode::MissingOption, "only its contract tells which of its files' rows are deletes");
        return Err(error.with_hint(format!("give it with {}", Opt::Contract)));
    }
    Ok(())
}

/// Refuses a column of the source's or the table's own that has the name of one which the load needs.
pub(super) fn check_names(load: &Load, settings: &TableSettings, plan: &TablePlan) -> Result<()> {
    let is_taken = |name: &&str| plan.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
    let Some(name) = load.version_columns(settings).into_iter().find(is_taken) else { return Ok(()) };
    let cause = format!(
        "it has a column `{name}` of its own, and {} and {} need that name",
        Opt::History,
        Opt::Deletes.with("mark")
    );
    let hint =
        format!("give that column another name, with a contract's `aliases` or {}", driftline_core::command("migrate"));
    Err(Error::new(ErrorCode::NameClash, cause).with_column(name).with_hint(hint))
}

pub(super) fn check_key(settings: &TableSettings, plans: &[TablePlan]) -> Result<()> {
    for (stored, own) in settings.merge_keys.iter().zip(plans.iter().map(|plan| key_of(&plan.columns))) {
        if !stored.is_empty() && *stored != own {
            let [stored, own] = [stored, &own].map(|key| format!("`{}`", key.join("`, `")));
            let hint = format!("mend the contract, or swap all rows with {}", Opt::Mode.with("replace"));
            return Err(Error::new(
                ErrorCode::KeyChanged,
                format!("it is merged by {stored}, and this load's key is {own}"),
            )
            .with_hint(hint));
        }
    }
    Ok(())
}

/// Brings the settings up to date with a load that commits these tables.
pub(super) fn update<'a>(
    settings: &mut TableSettings,
    load: &Load,
    state: &TargetState,
    plans: impl Iterator<Item = &'a TablePlan>,
) {
    settings.replaced_under = settings_hash(load, state);
    if load.replaces(state) {
        settings.shapes.clear();
    }
    if load.mode() == Mode::Merge || load.options.history || (load.replaces(state) && !settings.merge_keys.is_empty()) {
        settings.merge_keys = plans.map(|plan| key_of(&plan.columns)).collect();
        if settings.merge_keys.iter().all(Vec::is_empty) {
            settings.merge_keys.clear();
        }
        if let Some(contract) = &load.request.contract {
            settings.dataset = Some(contract.dataset.clone());
            settings.contract = contract.text_without_alerts();
        }
    }
    // Rows that were there before may be someone's archive.
    let is_true = load.is_mirror && (load.replaces(state) || state.tables.iter().all(|table| !table.has_rows));
    settings.deletes = load.options.deletes.or(is_true.then_some(Deletes::Apply));
    settings.version_columns = load.version_columns(&state.ledger.settings).into_iter().map(String::from).collect();
    settings.keeps_history = load.options.history;
    settings.replace_by.clone_from(&load.options.replace_by);
    settings.takes_snapshots = load.is_snapshot || (settings.takes_snapshots && load.mode() == Mode::Append);
    settings.is_reconciled = load.is_reconciled(state) || (settings.is_reconciled && !load.replaces(state));
    if let Some(order) = &load.asked_order {
        settings.merge_order = Some(order.clone());
    }
}

/// The columns that each staged source has, by its name.
pub(super) struct Shapes<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Shapes<'a> {
    pub(super) fn of(plans: impl Iterator<Item = &'a TablePlan>) -> Self {
        let mut shapes: HashMap<&str, Vec<&str>> = HashMap::new();
        for plan in plans {
            for source in plan.sources.iter() {
                let given = plan.columns.iter().zip(plan.sent_by(source)).filter(|(_, is_given)| *is_given);
                shapes.entry(source.name()).or_default().extend(given.map(|(column, _)| column.name.as_str()));
            }
        }
        Self(shapes)
    }

    /// Remembers the columns of these sources, and gives the position of those that they all have.
    pub(super) fn note(&self, sources: &[String], settings: &mut TableSettings) -> usize {
        let shapes: Vec<&Vec<&str>> = sources.iter().filter_map(|name| self.0.get(name.as_str())).collect();
        let mut common = shapes.first().map_or(Vec::new(), |first| (*first).clone());
        for shape in shapes {
            position_among(&mut settings.shapes, shape);
            if *shape != common {
                common.retain(|name| shape.contains(name));
            }
        }
        position_among(&mut settings.shapes, &common)
    }
}

fn position_among(shapes: &mut Vec<Vec<String>>, columns: &[&str]) -> usize {
    shapes.iter().position(|known| known == columns).unwrap_or_else(|| {
        shapes.push(columns.iter().map(|name| (*name).to_owned()).collect());
        shapes.len() - 1
    })
}
