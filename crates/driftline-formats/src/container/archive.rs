//! The members of a zip.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use driftline_core::ignored::{is_junk, is_sidecar};
use driftline_core::{Error, ErrorCode, Result};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::streams::{Compression, Streams};
use super::{UNPACK_IT, Unpacker, check_expansion, check_members, member_parts, repeated_name};
use crate::blocking::{BlobReader, damaged};
use crate::spool::Spooled;
use crate::workbook_kind::Kind;

const MEMBER: &str = "the member";

impl Unpacker {
    /// Adds the members in order of name and gives their hashes, unless the zip is a workbook.
    pub(super) fn unpack_zip(&mut self, path: &str, reader: BlobReader, depth: usize) -> Result<Option<Vec<String>>> {
        let mut archive = ZipArchive::new(reader.clone()).map_err(unreadable)?;
        if Kind::of_zip(&archive).is_some() {
            return Ok(None);
        }
        check_members(self.members.len() + archive.len())?;
        let listed = count_entries(reader.clone(), archive.central_directory_start());
        if listed.map_err(|cause| unreadable(cause.into()))? > archive.len() {
            return Err(repeated_name());
        }

        let mut members = Vec::new();
        let mut declared_bytes = self.unpacked_bytes;
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index).map_err(unreadable)?;
            let name = member.name().map_err(unreadable)?;
            let parts = member_parts(&name);
            if !member.is_file() {
                continue;
            }
            let path = format!("{path}/{}", parts.join("/"));
            if parts.iter().any(|part| is_junk(part)) {
                self.left_out.push(path);
            } else {
                declared_bytes = declared_bytes.saturating_add(member.size());
                members.push((path, index, member.encrypted()));
            }
        }
        check_expansion(self.size, declared_bytes)?;
        members.sort();

        let mut hashes = Vec::new();
        for (path, index, is_encrypted) in members {
            let name = format!("{}{path}", self.name);
            if is_encrypted {
                return Err(Error::new(ErrorCode::UnsupportedFile, "the member is encrypted")
                    .in_file(name)
                    .with_hint(UNPACK_IT));
            }
            let known = self.members.len();
            let content = self.spool_member(&mut archive, index);
            let hash = content.and_then(|content| self.add(&path, content, &reader, depth));
            hashes.push(hash.map_err(|error| error.in_file(name))?);
            // A sidecar is not read, but it has its part in the archive's hash, which ledgers store.
            if path.rsplit('/').next().is_some_and(is_sidecar) {
                self.members.truncate(known);
                self.left_out.push(path);
            }
        }
        Ok(Some(hashes))
    }

    fn spool_member(&mut self, archive: &mut ZipArchive<BlobReader>, index: usize) -> Result<Spooled> {
        let packed = archive.by_index_raw(index).map_err(unreadable)?;
        let packed_bytes = packed.compressed_size();
        // The library's own decoders of these two have no limit on memory.
        let compression = match packed.compression() {
            CompressionMethod::ZSTD => Compression::Zstd,
            CompressionMethod::XZ => Compression::Xz,
            _ => {
                drop(packed);
                return self.spool(MEMBER, packed_bytes, &mut archive.by_index(index).map_err(unreadable)?);
            }
        };
        let checksum = packed.crc32();
        let mut member = flate2::CrcReader::new(Streams::new(compression, BufReader::new(packed)));
        let content = self.spool(MEMBER, packed_bytes, &mut member)?;
        if member.crc().sum() == checksum { Ok(content) } else { Err(damaged(MEMBER, "its checksum is wrong")) }
    }
}

fn unreadable(cause: ZipError) -> Error {
    let error = match cause {
        ZipError::Io(_) | ZipError::InvalidArchive(_) => damaged("the zip archive or workbook", &cause),
        _ => Error::new(ErrorCode::UnsupportedFile, format!("the zip archive cannot be read: {cause}"))
            .with_hint(UNPACK_IT),
    };
    error.with_source(cause)
}

/// Counts the entries of the central directory. The library shows only one of those that share a name.
fn count_entries(mut reader: BlobReader, directory_start: u64) -> io::Result<usize> {
    reader.seek(SeekFrom::Start(directory_start))?;
    let mut entry = [0; 46];
    let mut count = 0;
    while reader.read_exact(&mut entry).is_ok() && entry.starts_with(b"PK\x01\x02") {
        let length_at = |at: usize| i64::from(u16::from_le_bytes([entry[at], entry[at + 1]]));
        let [name, extra, comment] = [28, 30, 32].map(length_at);
        reader.seek_relative(name + extra + comment)?;
        count += 1;
    }
    Ok(count)
}
