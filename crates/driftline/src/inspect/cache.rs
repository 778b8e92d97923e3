//! Profiles, kept by file version in the user's cache folder. A cache that cannot be read or
//! written is only a slower run.

use std::path::PathBuf;

use driftline_core::ReadOptions;
use driftline_core::source::Profile;
use driftline_store::private;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::input::{Part, PartId};
use crate::request::OpenSettings;

/// Raise it when the same file and options come to give another profile.
const FORMAT: u32 = 4;
/// A smaller file is profiled sooner than its entry is written.
const LEAST_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// All that the profiles depend on.
    key: String,
    pub hash: String,
    pub profiles: Vec<Profile>,
}

/// Where one file's entry is. A new version of the file takes the place of the old.
pub(super) struct Slot {
    file: PathBuf,
    key: String,
}

impl Slot {
    pub(super) fn of(part: &dyn Part, options: &ReadOptions, settings: &OpenSettings) -> Option<Self> {
        let PartId { path, version, .. } = part.id();
        let size = part.bytes()?.size();
        if !settings.uses_cache || !settings.sections.is_empty() || size < LEAST_BYTES || !path.contains(['/', '\\']) {
            return None;
        }
        let context = &settings.context;
        let name = format!("{:032x}-{}.json", xxh3_128(path.as_bytes()), u8::from(context.forgiving));
        // A profile holds sample values.
        let folder = private::cache_folder().filter(|folder| private::make_folder(folder).is_ok())?;
        let file = folder.join("profiles").join(name);
        let build = (FORMAT, env!("CARGO_PKG_VERSION"));
        let key = (build, path, version, size, options, context.float32, &context.expected_names);
        Some(Self { file, key: serde_json::to_string(&key).ok()? })
    }

    pub(super) async fn get(&self) -> Option<Entry> {
        let bytes = tokio::fs::read(&self.file).await.ok()?;
        serde_json::from_slice(&bytes).ok().filter(|entry: &Entry| entry.key == self.key)
    }

    /// Formats that declare their types need no entry, and do not serialize.
    pub(super) async fn put(self, hash: &str, profiles: Vec<Profile>) {
        let Self { file, key } = self;
        if let Ok(json) = serde_json::to_vec(&Entry { key, hash: hash.into(), profiles }) {
            let _ = tokio::task::spawn_blocking(move || private::write(&file, &json)).await;
        }
    }
}
