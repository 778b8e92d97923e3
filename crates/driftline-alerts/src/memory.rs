//! What each channel has been told, and what it is still owed. A channel goes by a hash, as a webhook's URL is a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io, mem};

use driftline_store::private;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::message::{Item, Message};

const FORMAT: u64 = 1;
/// For a channel that stays broken, the oldest give way.
const MOST_OWED: usize = 100;

pub(crate) fn hash(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Memory {
    format: u64,
    /// The hashes of the items that are sent or owed. Every channel that has been seen has an entry.
    told: BTreeMap<String, BTreeSet<String>>,
    /// The oldest first.
    #[serde(default)]
    owed: BTreeMap<String, Vec<Message>>,
}

impl Memory {
    /// Of a file that is missing or damaged, nothing is known.
    pub(crate) fn read(file: Option<&Path>) -> Self {
        let stored = file.and_then(|file| serde_json::from_slice::<Self>(&fs::read(file).ok()?).ok());
        let empty = Self { format: FORMAT, told: BTreeMap::new(), owed: BTreeMap::new() };
        stored.filter(|memory| memory.format == FORMAT).unwrap_or(empty)
    }

    pub(crate) fn write(&self, file: Option<&Path>) -> io::Result<()> {
        let file = file.ok_or_else(|| io::Error::other("there is no state folder"))?;
        private::write(file, &serde_json::to_vec(self)?)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.owed.is_empty() && self.told.values().all(BTreeSet::is_empty)
    }

    /// Forgets all other channels. What they were owed goes to the new ones, as when a wrong address has been mended.
    pub(crate) fn keep_only(&mut self, channels: &BTreeSet<&str>) {
        let (kept, orphans): (BTreeMap<_, _>, _) =
            mem::take(&mut self.owed).into_iter().partition(|(channel, _)| channels.contains(channel.as_str()));
        self.owed = kept;
        let orphans: BTreeSet<Message> = orphans.into_values().flatten().collect();
        let (kept, gone): (BTreeMap<_, _>, _) =
            mem::take(&mut self.told).into_iter().partition(|(channel, _)| channels.contains(channel.as_str()));
        self.told = kept;
        if orphans.is_empty() {
            return;
        }
        let told: BTreeSet<String> = gone.into_values().flatten().collect();
        for channel in channels {
            if !self.told.contains_key(*channel) {
                self.told.insert((*channel).into(), told.clone());
                self.owed.insert((*channel).into(), orphans.iter().cloned().collect());
            }
        }
    }

    /// Gives the items that are news to the channel. If they are all that holds now, the rest is forgotten, so that it is
    /// news if it comes back.
    pub(crate) fn note<'a>(&mut self, channel: &str, items: &'a [Item], is_all: bool) -> Vec<&'a Item> {
        let told = self.told.entry(channel.into()).or_default();
        let fresh = items.iter().filter(|item| !told.contains(&hash(&item.identity))).collect();
        if is_all {
            told.clear();
        }
        told.extend(items.iter().map(|item| hash(&item.identity)));
        fresh
    }

    pub(crate) fn owe(&mut self, channel: &str, message: Message) {
        let owed = self.owed.entry(channel.into()).or_default();
        owed.push(message);
        owed.drain(..owed.len().saturating_sub(MOST_OWED));
    }

    pub(crate) fn owed(&self, channel: &str) -> &[Message] {
        self.owed.get(channel).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn owe_only(&mut self, channel: &str, messages: Vec<Message>) {
        if messages.is_empty() {
            self.owed.remove(channel);
        } else {
            self.owed.insert(channel.into(), messages);
        }
    }
}
