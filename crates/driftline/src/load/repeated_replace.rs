//! Whether a replace would only write what the last one did.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_core::Result;
use driftline_core::target::{Mode, TargetState};
use driftline_formats::Context;
use xxhash_rust::xxh3::xxh3_128;

use super::spec::Load;
use crate::input::Part;

/// A hash of all that decides a replace's rows besides its files. `None` for any other load.
pub(super) fn settings_hash(load: &Load, state: &TargetState) -> Option<String> {
    let source = &load.request.options;
    let options = &load.options;
    let contract = load.request.contract.as_ref().map(|contract| &contract.text);
    let reading = (contract, source.read.or(&state.ledger.read), &source.drift, source.max_reject_percent);
    let writing = (options.duplicates, options.no_audit, options.row_hash, options.compression, &options.partition_by);
    let files = format!(
        "{:?}",
        (
            options.format,
            options.no_header,
            &options.out_delimiter,
            options.history,
            &options.replace_by,
            options.deletes
        )
    );
    let settings = serde_json::to_vec(&(reading, writing, files)).ok().filter(|_| load.mode() == Mode::Replace)?;
    Some(format!("{:032x}", xxh3_128(&settings)))
}

pub(super) async fn is_repeated(
    load: &Load,
    state: &TargetState,
    listed: &[Arc<dyn Part>],
    context: &Context,
) -> Result<bool> {
    let ledger = &state.ledger;
    let hash = settings_hash(load, state);
    let paths: HashSet<&String> = listed.iter().map(|part| &part.id().path).collect();
    if hash.is_none()
        || hash != ledger.settings.replaced_under
        || !state.tables.iter().any(|table| table.has_rows)
        || !ledger.entries().all(|entry| paths.contains(&entry.file.path))
    {
        return Ok(false);
    }
    for part in listed {
        // A slice's path names its table's version and files.
        let is_known_slice = || part.is_slice_of_table() && !ledger.at_path(&part.id().path).is_empty();
        let Some(bytes) = part.bytes() else { return Ok(is_known_slice()) };
        let id = part.id();
        let hash = match (load.seen_hash(ledger, &**part), ledger.at_path(&id.path)) {
            (Some(hash), _) => hash.to_owned(),
            (None, []) => return Ok(false),
            // What is wrong with it is better said by loading it.
            (None, _) => driftline_formats::content_hash(Arc::clone(bytes), context).await.unwrap_or_default(),
        };
        let is_same = match ledger.at_path(&id.path) {
            [] => ledger.has_sighted(&id.path, &hash) && ledger.entries().any(|entry| entry.file.hash == hash),
            entries => entries.iter().all(|entry| entry.file.hash == hash),
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}
