//! What a merged table remembers, and holds later loads to.

use std::collections::HashMap;

use driftline_core::ledger::TableSettings;
use driftline_core::target::{Mode, TargetState};
use driftline_core::{Column, Error, ErrorCode, Opt, Result};

use super::repeated_replace::settings_hash;
use super::spec::Load;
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
    if load.mode() == Mode::Merge || (load.replaces(state) && !settings.merge_keys.is_empty()) {
        settings.merge_keys = plans.map(|plan| key_of(&plan.columns)).collect();
        if settings.merge_keys.iter().all(Vec::is_empty) {
            settings.merge_keys.clear();
        }
        if let Some(contract) = &load.request.contract {
            settings.dataset = Some(contract.dataset.clone());
            settings.contract = contract.text_without_alerts();
        }
    }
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
