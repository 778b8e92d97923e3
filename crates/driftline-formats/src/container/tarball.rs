//! The members of a tar.

use std::io::{self, Read, Seek, SeekFrom};

use driftline_core::ignored::{is_junk, is_sidecar};
use driftline_core::{Error, ErrorCode, Result};
use tar::EntryType;

use super::{UNPACK_IT, Unpacker, check_members, member_parts, repeated_name};
use crate::blocking::{BlobReader, damaged};

const BLOCK_BYTES: u64 = 512;
const MARK_OFFSET: usize = 257;
const ARCHIVE: &str = "the tar archive";

/// As POSIX and GNU write it. Text has no zero byte after the word.
pub(super) fn is_tar(head: &[u8]) -> bool {
    head.get(MARK_OFFSET..).is_some_and(|mark| mark.starts_with(b"ustar\0") || mark.starts_with(b"ustar  \0"))
}

impl Unpacker {
    /// Adds the members in order of name, and gives their hashes.
    pub(super) fn unpack_tar(&mut self, path: &str, reader: BlobReader, depth: usize) -> Result<Vec<String>> {
        let unreadable = |cause: io::Error| damaged(ARCHIVE, &cause).with_source(cause);
        let mut archive = tar::Archive::new(reader.clone());
        let mut members = Vec::new();
        let mut end = 0;
        for (count, entry) in archive.entries_with_seek().map_err(unreadable)?.enumerate() {
            let entry = entry.map_err(unreadable)?;
            check_members(self.members.len() + count + 1)?;
            let (start, size) = (entry.raw_file_position(), entry.size());
            end = start.saturating_add(size.div_ceil(BLOCK_BYTES).saturating_mul(BLOCK_BYTES));
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let parts = member_parts(&name);
            let path = format!("{path}/{}", parts.join("/"));
            let is_hidden = parts.iter().any(|part| is_junk(part)) || parts.last().copied().is_some_and(is_sidecar);
            match entry.header().entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => {}
                // Its bytes are not its content.
                kind if kind == EntryType::GNUSparse || name.contains("GNUSparseFile.") => {
                    let error = Error::new(ErrorCode::UnsupportedFile, "the member is stored as a sparse file");
                    return Err(error.in_file(format!("{}{path}", self.name)).with_hint(UNPACK_IT));
                }
                EntryType::Regular | EntryType::Continuous if !is_hidden => members.push((path, start, size)),
                _ => self.left_out.push(path),
            }
        }
        check_end(reader.clone(), end).map_err(unreadable)?;
        members.sort();
        if members.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(repeated_name());
        }

        let mut hashes = Vec::new();
        for (path, start, size) in members {
            let mut member = reader.clone();
            member.seek(SeekFrom::Start(start)).map_err(unreadable)?;
            let content = self.spool("the member", 0, &mut member.take(size));
            let hash = content.and_then(|content| self.add(&path, content, &reader, depth));
            hashes.push(hash.map_err(|error| error.in_file(format!("{}{path}", self.name)))?);
        }
        Ok(hashes)
    }
}

/// The library takes an archive that is cut off between two members for a whole one, and passes over a second behind it.
fn check_end(mut reader: BlobReader, end: u64) -> io::Result<()> {
    if reader.size() < end.saturating_add(BLOCK_BYTES) {
        return Err(io::Error::other("it lacks its end mark"));
    }
    reader.seek(SeekFrom::Start(end))?;
    let more = reader.bytes().find(|byte| !matches!(byte, Ok(0))).transpose()?;
    more.map_or(Ok(()), |_| Err(io::Error::other("more follows its end mark")))
}
