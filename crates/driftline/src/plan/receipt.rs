//! What a plan read and wrote. The scan counts the one and the write node the other, so a row lost between them shows.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use driftline_core::KeptReject;
use driftline_core::source::Source;
use driftline_core::target::Written;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// As the decoders gave them, rejects included.
    pub rows_read: u64,
    /// Not counting rejects.
    pub rows_written: u64,
    pub written: Written,
    /// By source file.
    pub rejects: BTreeMap<String, Rejected>,
    /// By source file, how many short rows were padded.
    pub padded: BTreeMap<String, u64>,
    /// By source file, the rows that were not written because they lose a merge.
    pub superseded: BTreeMap<String, u64>,
    /// By source file, the [`Source::counters`] of each executor's task.
    pub counters: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rejected {
    pub count: u64,
    first_line: u64,
    pub first_column: Option<String>,
    first_reason: String,
}

impl Rejected {
    pub(crate) fn first(&self) -> String {
        let column = self.first_column.as_ref().map_or(String::new(), |column| format!(", column `{column}`"));
        format!("the first is on line {}{column}: {}", self.first_line, self.first_reason)
    }
}

impl Receipt {
    /// Takes in the receipt for later rows.
    pub(crate) fn append(&mut self, later: Self) {
        self.rows_read += later.rows_read;
        self.rows_written += later.rows_written;
        self.written.data.extend(later.written.data);
        self.written.rejects.extend(later.written.rejects);
        for (file, rejected) in later.rejects {
            self.add_rejected(file, rejected);
        }
        for (file, count) in later.padded {
            *self.padded.entry(file).or_default() += count;
        }
        for (file, count) in later.superseded {
            *self.superseded.entry(file).or_default() += count;
        }
        for (file, counters) in later.counters {
            self.counters.entry(file).or_default().extend(counters);
        }
    }

    /// For rejects of one file.
    pub(super) fn count_rejects(&mut self, rejects: &[KeptReject]) {
        let Some(KeptReject { source_file, row_number, column_name, reason, .. }) = rejects.first().cloned() else {
            return;
        };
        let count = rejects.len() as u64;
        self.add_rejected(
            source_file,
            Rejected { count, first_line: row_number, first_column: column_name, first_reason: reason },
        );
    }

    fn add_rejected(&mut self, file: String, rejected: Rejected) {
        self.rejects.entry(file).and_modify(|known| known.count += rejected.count).or_insert(rejected);
    }

    pub(crate) fn rejected(&self) -> u64 {
        self.rejects.values().map(|rejected| rejected.count).sum()
    }

    /// Its rejects, and the rows that were held back as they lose a merge.
    pub(crate) fn unwritten_in(&self, file: &str) -> u64 {
        self.rejected_in(file) + self.superseded.get(file).copied().unwrap_or(0)
    }

    pub(crate) fn rejected_in(&self, file: &str) -> u64 {
        self.rejects.get(file).map_or(0, |rejected| rejected.count)
    }
}

/// What one partition of a scan has read. The write node hands it down in the task's context.
#[derive(Debug, Default)]
pub(super) struct ReadCounter(Mutex<Counted>);

#[derive(Debug, Default)]
struct Counted {
    receipt: Receipt,
    sources: Vec<Arc<dyn Source>>,
}

impl ReadCounter {
    pub(super) fn count(&self, source: &Arc<dyn Source>, rows: usize, padded: usize, superseded: usize) {
        let mut counted = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        counted.receipt.rows_read += rows as u64;
        if padded > 0 {
            *counted.receipt.padded.entry(source.name().into()).or_default() += padded as u64;
        }
        if superseded > 0 {
            *counted.receipt.superseded.entry(source.name().into()).or_default() += superseded as u64;
        }
        if !counted.sources.last().is_some_and(|last| Arc::ptr_eq(last, source)) {
            counted.sources.push(Arc::clone(source));
        }
    }

    pub(super) fn take(&self) -> Receipt {
        let Counted { mut receipt, sources } =
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for source in sources {
            receipt.counters.extend(source.counters().map(|counters| (source.name().into(), vec![counters])));
        }
        receipt
    }
}
