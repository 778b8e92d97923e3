//! Tells the stored rows that a load takes out.

use std::collections::{HashMap, HashSet};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use driftline_core::audit;
use driftline_core::ledger::LedgerEntry;
use driftline_core::target::LiveFile;

/// The source files whose rows a load takes out, by the number of the load that brought them.
#[derive(Debug, Default)]
pub(super) struct Retired(HashMap<u64, HashSet<String>>);

impl Retired {
    pub(super) fn new(entries: &[&LedgerEntry]) -> Self {
        let mut loads: HashMap<u64, HashSet<String>> = HashMap::new();
        for entry in entries {
            loads.entry(entry.load_id).or_default().extend(entry.source_files.iter().cloned());
        }
        Self(loads)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn may_be_in(&self, file: &LiveFile) -> bool {
        self.0.keys().any(|load| file.load_ids.is_none_or(|(least, greatest)| (least..=greatest).contains(load)))
    }

    /// Whether a row of the batch is retired. A row from a database has no `_source_file`, and its load no other source.
    pub(super) fn rows_of<'a>(&'a self, batch: &'a RecordBatch) -> impl Fn(usize) -> bool + 'a {
        let loads = batch.column_by_name(audit::LOAD_ID).and_then(|loads| loads.as_primitive_opt::<Int64Type>());
        let files = batch.column_by_name(audit::SOURCE_FILE).and_then(|files| files.as_string_opt::<i32>());
        move |row| {
            let load = loads.filter(|loads| loads.is_valid(row)).map(|loads| loads.value(row).cast_unsigned());
            let file = files.filter(|files| files.is_valid(row)).map(|files| files.value(row));
            load.and_then(|load| self.0.get(&load)).is_some_and(|names| file.is_none_or(|file| names.contains(file)))
        }
    }
}
