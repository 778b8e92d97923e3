//! What one try at a load has found, against the target as it then was.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_contract::Purpose;
use driftline_core::ledger::{EntryKey, Fingerprint, Ledger, LedgerEntry, RefusedFile};
use driftline_core::syntax::option_named;
use driftline_core::target::{Mode, RejectFile, TableState, TargetState};
use driftline_core::{Changes, Error, Status, Warning, WarningCode};
use serde_json::Value;

use super::census::Survey;
use super::places::Places;
use super::report::Reporter;
use super::sources::Sorted;
use super::spec::Load;
use super::transaction::{Transaction, own_columns};
use crate::input::Part;
use crate::inspect::{Expected, Inspection, Inspector, StoredColumns};

pub(super) struct Round<'a> {
    pub inspector: Inspector<'a>,
    pub inspection: Inspection,
    pub selection: Selection,
    pub refused: Refused,
    pub reporter: Reporter,
}

/// What the ledger has to say of the parts.
#[derive(Default)]
pub(super) struct Selection {
    pub skipped: u64,
    /// By path, the entries whose rows give way if its new content loads.
    pub restated: HashMap<String, Vec<EntryKey>>,
    pub places: Places,
    /// The names of the files that were passed over for their content.
    pub duplicates: Vec<String>,
    /// Those of the parts that were to be read or were refused, and of those that are left for a later run.
    pub unknown: Vec<String>,
    pub waiting: Vec<String>,
    pub survey: Survey,
    /// Some parts are known, and are loaded again since their rows have gone.
    pub is_reloading: bool,
    /// Entries whose rows have gone, and that leave the ledger as this load's part brings those again.
    pub forgotten: Vec<EntryKey>,
    /// A replace that is not due.
    pub leaves_table: bool,
    /// Files that were read only to be found known.
    pub sightings: Vec<Fingerprint>,
    /// The paths and hashes of those that were passed over for what their names had before.
    pub skipped_hashes: Vec<(String, String)>,
    /// All the parts, if they are to be archived.
    pub listed: Vec<Arc<dyn Part>>,
}

impl Selection {
    pub(super) fn retired<'l>(&self, inspection: &Inspection, ledger: &'l Ledger) -> Vec<&'l LedgerEntry> {
        let keys = inspection.parts.iter().filter_map(|part| self.restated.get(&part.id().path)).flatten();
        keys.filter_map(|key| ledger.find(key)).collect()
    }
}

/// The parts that were read and then refused, and their rejects.
#[derive(Default)]
pub(super) struct Refused {
    pub files: Vec<RefusedFile>,
    pub rejects: Vec<RejectFile>,
}

impl<'a> Round<'a> {
    pub(super) fn new(load: &'a Load, state: &TargetState, reporter: Reporter) -> Self {
        let mut inspection = Inspection::new(&load.request, reporter.report.dataset.as_deref());
        inspection.findings.skips_bad_parts &= matches!(load.mode(), Mode::Append | Mode::Merge);
        let inspector = Inspector::new(&load.request, Purpose::Load, expected_by(state, load));
        Self { inspector, inspection, selection: Selection::default(), refused: Refused::default(), reporter }
    }

    /// The entries whose rows this load takes out.
    pub(super) fn retired<'l>(&self, ledger: &'l Ledger) -> Vec<&'l LedgerEntry> {
        self.selection.retired(&self.inspection, ledger)
    }

    pub(super) fn report(&self, load: &Load, target: &Transaction, error: Option<&Error>) -> Reporter {
        let mut reporter = self.reporter.clone();
        let earlier = reporter.report.warnings.len();
        let status = reporter.report.status;
        reporter.report.load_id = target.load_id().filter(|_| matches!(status, Status::Loaded | Status::Unloaded));
        if status == Status::Unchanged {
            reporter.report.changes = Changes::default();
        }
        let Selection { unknown, duplicates, waiting, .. } = &self.selection;
        let loaded = &self.inspection.parts[..reporter.report.files.loaded as usize];
        reporter.report.sources = Sorted { unknown, duplicates, waiting, loaded }.outcomes(error);
        reporter.report.files.skipped = self.selection.skipped;
        reporter.take_findings(&self.inspection);
        // What concerns the files comes first.
        reporter.report.warnings.rotate_left(earlier);
        reporter.report.warning_codes.rotate_left(earlier);
        if self.inspection.findings.refused > 0 {
            reporter.warn(remembered_settings(load, target.state()));
        }
        reporter.conclude(error);
        reporter
    }
}

fn expected_by(state: &TargetState, load: &Load) -> Expected {
    let has_loads = state.ledger.entries().next().is_some();
    let replaces = load.replaces(state);
    // Someone may have made an empty table with the columns of a history.
    let versions = load.version_columns(&state.ledger.settings);
    let columns = |table: &TableState| {
        let own = own_columns(table, &state.ledger.settings).into_iter();
        own.filter(|column| table.has_rows || !versions.contains(&column.name.as_str())).collect()
    };
    let stored = |table: &TableState| match load.mode() {
        Mode::Recreate => StoredColumns::default(),
        _ => StoredColumns {
            columns: columns(table),
            foreign: table.foreign,
            keeps_rows: table.has_rows && !replaces && (has_loads || !table.foreign),
            ruled_out: Vec::new(),
        },
    };
    let tables = state.tables.iter().map(stored).collect();
    Expected { tables, remembered: load.remembered(state), merges: load.mode() == Mode::Merge, replaces }
}

/// How a file was read often explains why it was refused.
fn remembered_settings(load: &Load, state: &TargetState) -> Option<Warning> {
    let overruled = load.request.options.read.given();
    let mut options = Vec::new();
    for (key, value) in load.remembered(state).given().into_iter().filter(|(key, _)| !overruled.contains_key(key)) {
        let with_value = |value: &Value| option_named(&key, Some(&value.to_string()));
        match &value {
            Value::Array(values) => options.extend(values.iter().map(with_value)),
            _ if key == "all_text" => options.push(option_named(&key, None)),
            _ => options.push(with_value(&value)),
        }
    }
    let text = format!("the target remembers {} from earlier loads; a flag overrules it", options.join(" "));
    (!options.is_empty()).then(|| Warning::new(WarningCode::RememberedSettings, text))
}
