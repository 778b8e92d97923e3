//! Numbers the sources of a merge, stored and new, in the order of their places.

use std::collections::{BTreeMap, HashMap};

use driftline_core::audit;
use driftline_core::ledger::LedgerEntry;

use super::MergedTable;
use crate::load::places::{SortKey, sort_key_of};
use crate::load::transaction::has_column;

/// Whose a stored row is.
#[derive(Clone, Copy)]
pub(crate) enum Owner<'a> {
    /// With the name of its source.
    Entry(&'a LedgerEntry, &'a str),
    /// The table has no audit columns to tell.
    Unknown,
    /// Another program's, or this load's.
    None,
}

/// Rank 0 is that of another program's rows. Sources with one place and one name, such as a file and the replay of its
/// rejects, have one rank.
pub(crate) struct Ranks<'a> {
    owners: Vec<Owner<'a>>,
    /// By load and then by source. A retired source has none.
    stored: HashMap<u64, HashMap<&'a str, Option<u32>>>,
    new: Vec<u32>,
    /// That of all stored rows, where they cannot be told apart.
    of_all: Option<u32>,
}

impl<'a> Ranks<'a> {
    pub(crate) fn new<'n>(table: &'a MergedTable, new: impl Iterator<Item = (SortKey<'n>, &'n str)>) -> Self {
        let new: Vec<_> = new.collect();
        let sources_of = |entry: &'a LedgerEntry| entry.source_files.iter().map(move |name| (entry, name.as_str()));
        let standing = || table.standing_entries().flat_map(sources_of);
        let mut ranks: BTreeMap<(SortKey, &str), u32> = new.iter().map(|source| (*source, 0)).collect();
        ranks.extend(standing().map(|(entry, name)| ((sort_key_of(table.load, entry), name), 0)));
        ranks.values_mut().zip(1..).for_each(|(rank, number)| *rank = number);

        let mut owners = vec![Owner::None; ranks.len() + 1];
        let mut stored: HashMap<u64, HashMap<&str, Option<u32>>> = HashMap::new();
        let mut last = 0;
        for (entry, name) in standing() {
            let rank = ranks[&(sort_key_of(table.load, entry), name)];
            owners[rank as usize] = Owner::Entry(entry, name);
            stored.entry(entry.load_id).or_default().insert(name, Some(rank));
            last = last.max(rank);
        }
        for (entry, name) in table.retired.iter().copied().flat_map(sources_of) {
            stored.entry(entry.load_id).or_default().insert(name, None);
        }
        let of_all = (!has_column(&table.target.state().tables[table.index], audit::LOAD_ID)).then_some(last);
        if let Some(last) = of_all {
            owners[last as usize] = Owner::Unknown;
        }
        Self { owners, stored, new: new.iter().map(|source| ranks[source]).collect(), of_all }
    }

    pub(crate) fn of_new(&self, position: usize) -> u32 {
        self.new[position]
    }

    /// `None` if the row is retired. A row from a database has no file, and its load no other source.
    pub(crate) fn of_stored(&self, load_id: Option<i64>, file: Option<&str>) -> Option<u32> {
        let Some(sources) = load_id.and_then(|load_id| self.stored.get(&load_id.cast_unsigned())) else {
            return Some(self.of_all.unwrap_or(0));
        };
        file.map_or_else(|| sources.values().next(), |file| sources.get(file)).copied().unwrap_or(Some(0))
    }

    pub(crate) fn owner(&self, rank: u32) -> Owner<'a> {
        self.owners[rank as usize]
    }
}
