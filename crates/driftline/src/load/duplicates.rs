//! Known content under a new path: another day's equal rows, a copy of the file, or a question for the user.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use driftline_contract::{Contract, folder_values};
use driftline_core::Result;
use driftline_core::ledger::{Ledger, LedgerEntry};
use driftline_store::without_copy_marks;

use super::spec::Load;
use crate::input::Part;
use crate::inspect::Profiled;
use crate::plan::{RowExpression, without_rows};
use crate::request::Duplicates;

/// A file whose rows would be those of another.
#[derive(Clone)]
pub(super) struct Repeat {
    /// That other, for a message.
    pub original: String,
    /// It is plainly a copy, or an earlier load was told to skip it.
    pub is_settled: bool,
}

/// What a path gives to a file's rows: by its folders, and by the contract's `derive`.
type PathValues = (BTreeMap<String, Option<String>>, Vec<Option<String>>);

/// A file with no rows is nobody's original: many days may be equally empty, and an upload may first appear with no content.
pub(super) fn has_rows(entry: &&LedgerEntry) -> bool {
    entry.rows_read > 0
}

/// The files that have one content, and take the same values from their paths.
#[derive(Default)]
struct Originals {
    /// The first, for a message.
    first: Option<String>,
    /// Each for a message, by its path without any marks of a copy.
    by_path: HashMap<String, String>,
}

/// The content that the target has, and that this load has brought so far.
pub(super) struct Known<'a> {
    answer: Duplicates,
    contract: Option<&'a Contract>,
    /// The parts of the contract's `derive` that depend only on a file's path.
    of_path: Vec<Arc<RowExpression>>,
    /// It has the sightings, also where a load starts the ledger afresh.
    sightings: &'a Ledger,
    ledger: &'a Ledger,
    /// By hash, oldest first. Made when first needed, as most loads of a large table have nothing new.
    entries: Option<HashMap<&'a str, Vec<&'a LedgerEntry>>>,
    /// By hash, once a file with that content has been read.
    originals: HashMap<String, HashMap<PathValues, Originals>>,
}

impl<'a> Known<'a> {
    pub(super) fn new(load: &'a Load, sightings: &'a Ledger, ledger: &'a Ledger) -> Result<Self> {
        let mut of_path = Vec::new();
        for contract in load.request.tables().into_iter().flatten().filter(|contract| !contract.derived.is_empty()) {
            of_path.extend(without_rows(contract)?.rules.of_path);
        }
        let answer = load.options.duplicates;
        let contract = load.request.contract.as_deref();
        Ok(Self { answer, contract, of_path, sightings, ledger, entries: None, originals: HashMap::new() })
    }

    pub(super) fn is_marked(path: &str) -> bool {
        without_copy_marks(path, None) != path
    }

    /// The original of a file that can be skipped without reading it. It may date from another contract.
    pub(super) fn original_of_unread(&mut self, file: &dyn Part, hash: &str) -> Option<String> {
        if self.answer == Duplicates::Load {
            return None;
        }
        let values = self.values_of(&file.id().name, &[]);
        let entries = self.entries_with(hash).to_vec();
        let has_its_values = |entry: &&LedgerEntry| self.values_of(first_source(entry), &[]) == values;
        let path = without_copy_marks(&file.id().path, None);
        let is_copy = |entry: &&LedgerEntry| without_copy_marks(&entry.file.path, None) == path;
        let is_answered = self.answer == Duplicates::Skip || self.sightings.has_sighted(&file.id().path, hash);
        let copied = entries.iter().copied().filter(is_copy).find(has_its_values);
        copied.or_else(|| entries.iter().copied().filter(|_| is_answered).find(has_its_values)).map(described)
    }

    /// Says whose rows a profiled file would repeat, and notes its content for the files after it.
    pub(super) fn take_in(&mut self, profiled: &Profiled) -> Option<Repeat> {
        let file = &*profiled.part;
        let hash = profiled.hash.as_deref()?;
        let first = profiled.sources.first()?;
        let headers: Vec<&str> = first.profile.columns.iter().map(|column| column.header.as_str()).collect();
        if !self.originals.contains_key(hash) {
            let originals = self.stored_originals(hash, &headers);
            self.originals.insert(hash.into(), originals);
        }
        let values = self.values_of(first.source.name(), &headers);
        let path = without_copy_marks(&file.id().path, Some(first.source.name()));
        let is_answered = self.sightings.has_sighted(&file.id().path, hash);
        let originals = self.originals.get_mut(hash)?.entry(values).or_default();
        let repeat = match originals.by_path.get(&path) {
            Some(original) => Some(Repeat { original: original.clone(), is_settled: true }),
            None => originals.first.clone().map(|original| Repeat { original, is_settled: is_answered }),
        };
        originals.add(path, file.id().name.clone());
        repeat
    }

    fn stored_originals(&mut self, hash: &str, headers: &[&str]) -> HashMap<PathValues, Originals> {
        let entries = self.entries_with(hash).to_vec();
        let mut originals: HashMap<PathValues, Originals> = HashMap::new();
        for entry in entries {
            let source = first_source(entry);
            let path = without_copy_marks(&entry.file.path, Some(source));
            originals.entry(self.values_of(source, headers)).or_default().add(path, described(entry));
        }
        originals
    }

    fn entries_with(&mut self, hash: &str) -> &[&'a LedgerEntry] {
        let ledger = self.ledger;
        let by_hash = self.entries.get_or_insert_with(|| {
            let mut by_hash: HashMap<&str, Vec<&LedgerEntry>> = HashMap::new();
            for entry in ledger.entries() {
                // An entry with no rows has no content of its own, though its path may have had some.
                for hash in entry.hashes().skip(usize::from(!has_rows(&entry))) {
                    by_hash.entry(hash).or_default().push(entry);
                }
            }
            by_hash.values_mut().for_each(|same| same.sort_by_key(|entry| (entry.load_id, &entry.file.path)));
            by_hash
        });
        by_hash.get(hash).map_or(&[], Vec::as_slice)
    }

    fn values_of(&self, source: &str, headers: &[&str]) -> PathValues {
        let derived = self.of_path.iter().map(|part| part.value_for_path(source)).collect();
        (folder_values(source, headers, self.contract), derived)
    }
}

impl Originals {
    fn add(&mut self, path: String, described: String) {
        self.first.get_or_insert_with(|| described.clone());
        self.by_path.entry(path).or_insert(described);
    }
}

fn first_source(entry: &LedgerEntry) -> &str {
    entry.source_files.first().unwrap_or(&entry.file.path)
}

pub(super) fn described(entry: &LedgerEntry) -> String {
    format!("{} in load {}", first_source(entry), entry.load_id)
}
