//! Which columns are the key, and what a merge asks of them.

use std::sync::Arc;

use driftline_core::source::Offer;
use driftline_core::{Drift, DriftKind, Verdict};

use super::findings::{Findings, drift_error};
use super::{FilePlan, Input, Slot};
use crate::Rules;

/// The key is the contract's, or else a database's, or else the one that the target remembers.
pub(super) fn resolve(
    slots: &mut [Slot],
    inputs: &[Input],
    files: &mut [FilePlan],
    rules: &Rules,
    findings: &mut Findings,
) {
    let agreed = |slot: &Slot| slot.rule.is_some_and(|rule| rule.column.key);
    if slots.iter().any(agreed) {
        slots.iter_mut().for_each(|slot| slot.column.key = agreed(slot));
    } else if let Some((table, file)) = inputs.iter().zip(&*files).find(|(input, _)| input.has_catalogue) {
        let columns = table.profile.columns.iter().zip(&file.places);
        let primary = columns.filter(|(column, _)| matches!(&column.offer, Offer::Declared(column) if column.key));
        // A part of a key is no key.
        let places: Vec<usize> = primary.map(|(_, place)| *place).collect::<Option<_>>().unwrap_or_default();
        slots.iter_mut().enumerate().for_each(|(place, slot)| slot.column.key = places.contains(&place));
    }
    if !rules.merges {
        return;
    }
    let has_default = |slot: &Slot| slot.rule.is_some_and(|rule| rule.default.is_some());
    for (place, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.column.key && !has_default(slot)) {
        for (at, file) in files.iter_mut().enumerate().filter(|(_, file)| !file.places.is_empty()) {
            let position = file.places.iter().position(|found| *found == Some(place));
            if let Some(reading) =
                position.and_then(|position| Arc::make_mut(&mut file.read).columns[position].as_mut())
            {
                reading.required = true;
                reading.may_reject = true;
            } else if file.constants.iter().all(|(given, value)| *given != place || value.is_null(0)) {
                let name = &slot.column.name;
                findings.drift(at, Drift::new(DriftKind::Removed, name, Verdict::Fail, inputs[at].name));
                let cause = format!("it lacks the column `{name}`, which a merge matches rows by");
                let error = drift_error(DriftKind::Removed, name, cause);
                findings.refuse(at, error.with_hint("ask the sender for the column"));
            }
        }
    }
}
