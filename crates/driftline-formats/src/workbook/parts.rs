//! The parts of a workbook that is a zip, and how they point to each other.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use driftline_core::{Error, ErrorCode, Result};
use zip::ZipArchive;

use super::xml::Xml;
use super::{broken, unreadable};
use crate::blocking::BlobReader;
use crate::container::check_expansion;
use crate::read_ahead;

/// The most that a part may hold if it is kept in memory, as shared strings and all of an ods are.
pub(super) const MAX_WHOLE_PART_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub(super) struct Parts {
    pub archive: ZipArchive<BlobReader>,
    /// By [`key`] of the name.
    indexes: HashMap<String, usize>,
}

pub(super) struct Relationship {
    pub id: String,
    /// The last word of its type, such as `worksheet`.
    pub kind: String,
    /// The name of the part that it points to.
    pub target: String,
}

pub(super) fn too_large(what: &str) -> Error {
    Error::new(
        ErrorCode::LimitExceeded,
        format!("{what} is larger than the limit of {} GiB", MAX_WHOLE_PART_BYTES >> 30),
    )
    .with_field("limit", MAX_WHOLE_PART_BYTES)
    .with_hint("save the sheet as CSV")
}

fn key(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_ascii_lowercase()
}

impl Parts {
    pub(super) fn open(reader: BlobReader) -> Result<Self> {
        let file_size = reader.size();
        let mut archive = ZipArchive::new(reader).map_err(unreadable)?;
        let mut indexes = HashMap::new();
        let mut total = 0_u64;
        for index in 0..archive.len() {
            let part = archive.by_index_raw(index).map_err(unreadable)?;
            let name = String::from_utf8_lossy(part.name_raw());
            if part.size() > MAX_WHOLE_PART_BYTES && !name.contains("worksheets") {
                return Err(too_large(&format!("the workbook's part `{name}`")));
            }
            total = total.saturating_add(part.size());
            indexes.insert(key(&name), index);
        }
        check_expansion(file_size, total)?;
        Ok(Self { archive, indexes })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.indexes.contains_key(&key(name))
    }

    /// Reading it to its end verifies its checksum.
    pub(super) fn read(&mut self, name: &str) -> Result<impl Read + Send + use<'_>> {
        let index = self.indexes.get(&key(name)).ok_or_else(|| broken(format!("it has no part `{name}`")))?;
        self.archive.by_index(*index).map_err(unreadable)
    }

    pub(super) fn xml(&mut self, name: &str) -> Result<Xml<impl BufRead + use<'_>>> {
        self.read(name).map(Xml::buffered)
    }

    /// Whether the part is large enough for a thread of its own.
    pub(super) fn is_worth_a_thread(&mut self, name: &str, threads: usize) -> bool {
        let part = self.indexes.get(&key(name)).and_then(|index| self.archive.by_index_raw(*index).ok());
        part.is_some_and(|part| read_ahead::pays(part.compressed_size(), threads))
    }

    pub(super) fn verify_all(&mut self) -> Result<()> {
        for index in 0..self.archive.len() {
            io::copy(&mut self.archive.by_index(index).map_err(unreadable)?, &mut io::sink()).map_err(unreadable)?;
        }
        Ok(())
    }

    /// Those of a part. The empty name stands for the whole workbook.
    pub(super) fn relationships(&mut self, part: &str) -> Result<Vec<Relationship>> {
        let (folder, file) = part.rsplit_once('/').unwrap_or(("", part));
        let list = format!("{folder}/_rels/{file}.rels");
        let mut found = Vec::new();
        if self.has(&list) {
            self.xml(&list)?.for_each_tag(|tag| {
                if let (Some(id), Some(kind), Some(target)) = (tag.string("Id"), tag.get("Type"), tag.get("Target")) {
                    let kind = kind.rsplit('/').next().unwrap_or_default().into();
                    found.push(Relationship { id, kind, target: resolve(folder, &target) });
                }
            })?;
        }
        Ok(found)
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let folder = if target.starts_with('/') { "" } else { folder };
    let mut steps = Vec::new();
    for step in folder.split('/').chain(target.split(['/', '\\'])) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}
