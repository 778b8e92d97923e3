//! Where each file's rows stand among those of the others, and which entries of the ledger are one content.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_core::ledger::{EntryKey, Ledger, LedgerEntry, MergePlace};
use driftline_core::{Error, ErrorCode, Opt, Result, command};

use super::spec::Load;
use crate::input::Part;

/// Stands for this load's number, which is claimed later.
const THIS_LOAD: u64 = u64::MAX;

/// Places compare as these do.
pub(super) type SortKey<'a> = (u64, &'a str, u64);

fn sort_key<'a>(load: &Load, path: &'a str, load_id: u64, place: Option<&'a MergePlace>) -> SortKey<'a> {
    let (load_id, path, sequence) = place.map_or((load_id, path, 0), |it| (it.load_id, it.path.as_str(), it.sequence));
    (if load.merges_by_arrival() { load_id } else { 0 }, path, sequence)
}

pub(super) fn sort_key_of<'a>(load: &Load, entry: &'a LedgerEntry) -> SortKey<'a> {
    sort_key(load, &entry.file.path, entry.load_id, entry.place.as_ref())
}

/// The places of this load's parts, by path, where they do not follow from that.
#[derive(Default)]
pub(super) struct Places(pub HashMap<String, MergePlace>);

impl Places {
    pub(super) fn sort_key<'a>(&'a self, load: &Load, path: &'a str) -> SortKey<'a> {
        sort_key(load, path, THIS_LOAD, self.0.get(path))
    }

    /// For the ledger, once the load has its number.
    pub(super) fn to_store(&self, path: &str, load_id: u64) -> Option<MergePlace> {
        let known = |number: u64| if number == THIS_LOAD { load_id } else { number };
        let place = self.0.get(path)?;
        Some(MergePlace { path: place.path.clone(), sequence: known(place.sequence), load_id: known(place.load_id) })
    }
}

/// Finds the places of the parts that do not stand where their paths sort, and puts the parts of a merge in order.
pub(super) fn assign(
    load: &Load,
    ledger: &Ledger,
    restated: &HashMap<String, Vec<EntryKey>>,
    parts: &mut [Arc<dyn Part>],
) -> Result<Places> {
    let merges = load.is_ordered();
    let mut places = Places::default();
    let mut last = None;
    for part in parts.iter() {
        let path = &part.id().path;
        let restated = restated.get(path).and_then(|keys| ledger.find(keys.first()?));
        let has_no_name = part.bytes().is_none() || part.stream().is_some() || part.is_slice_of_table();
        let place = match (part.places(), restated) {
            ([place], _) => place.clone(),
            // A file that is merged later comes after it, however the two names sort.
            ([], _) if !merges && (part.database_table().is_some() || part.is_slice_of_table()) => {
                last.get_or_insert_with(|| after_all(ledger)).clone()
            }
            _ if !merges => continue,
            ([_, _, ..], _) => return Err(several_contents(&**part)),
            (_, Some(entry)) => entry.merge_place(),
            _ if has_no_name || ledger.at_path(path).iter().any(|entry| entry.rows_read > 0) => {
                last.get_or_insert_with(|| after_all(ledger)).clone()
            }
            _ => continue,
        };
        places.0.insert(path.clone(), place);
    }
    if merges && !places.0.is_empty() {
        parts.sort_by(|a, b| places.sort_key(load, &a.id().path).cmp(&places.sort_key(load, &b.id().path)));
    }
    Ok(places)
}

fn after_all(ledger: &Ledger) -> MergePlace {
    let paths = ledger.entries().map(|entry| entry.place.as_ref().map_or(&entry.file.path, |place| &place.path));
    MergePlace { path: paths.max().cloned().unwrap_or_default(), sequence: THIS_LOAD, load_id: THIS_LOAD }
}

fn several_contents(part: &dyn Part) -> Error {
    let cause = "it was merged more than once with rejects, and the rows of each time have a place of their own";
    let hint = format!("replay one load at a time with {}", Opt::Load);
    Error::new(ErrorCode::CannotReplay, cause).in_file(&part.id().name).with_hint(hint)
}

/// Of the entries of one path, that of its last content, and then those of the replays of its rejects.
pub(super) fn last_content(entries: &[LedgerEntry]) -> Result<Vec<&LedgerEntry>> {
    let Some(position) = entries.iter().rposition(|entry| !entry.is_replay) else { return Ok(Vec::new()) };
    let last = &entries[position];
    let others_had_rejects = entries[..position].iter().any(|entry| !entry.layouts.is_empty());
    let mut own = vec![last];
    for replay in entries[position + 1..].iter().filter(|_| !last.layouts.is_empty()) {
        match &replay.place {
            Some(place) if *place != last.merge_place() => {}
            None if others_had_rejects => {
                let cause = "the rows of its last content cannot be parted from its others, as their rejects were replayed together";
                let hint = format!("take all of them out with {}", command(format!("unload {}", Opt::File)));
                return Err(Error::new(ErrorCode::CannotRestore, cause).with_hint(hint));
            }
            _ => own.push(replay),
        }
    }
    Ok(own)
}
