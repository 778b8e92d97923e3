//! Compressed files and archives, which are known by their content alone and unpacked into the spool.

mod archive;
mod streams;
mod tarball;

use std::io::{BufRead, Read};
use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Result};

use self::streams::{Compression, Streams};
use crate::blocking::{BlobReader, read_blocking};
use crate::hash::Leaves;
use crate::read_ahead::{self, read_ahead};
use crate::spool::{Spool, SpoolWriter, Spooled};
use crate::{Blob, Context};

/// The most containers that may be one inside another.
const MAX_DEPTH: usize = 4;
const MAX_MEMBERS: usize = 100_000;
/// A file may unpack to this many times its size, or to `EXPANSION_FLOOR` if that is more.
const MAX_EXPANSION: u64 = 5_000;
const EXPANSION_FLOOR: u64 = 1 << 30;
const UNPACK_IT: &str = "if the file is what you expect, unpack it first";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Container {
    Compressed(Compression),
    Zip,
    Tar,
}

impl Container {
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1F, 0x8B, ..] => Self::Compressed(Compression::Gzip),
            // The second is a frame of metadata, which parallel compressors write first.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Self::Compressed(Compression::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] | [b'B', b'Z', b'h', _, 0x17, ..] => {
                Self::Compressed(Compression::Bzip2)
            }
            [0xFD, b'7', b'z', b'X', b'Z', ..] => Self::Compressed(Compression::Xz),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ if tarball::is_tar(head) => Self::Tar,
            _ => return None,
        })
    }
}

/// A file that is not itself a container.
pub(crate) struct Member {
    /// Where it is in the container, with `/` before each name. Empty if it is merely compressed.
    pub path: String,
    pub content: Spooled,
}

pub(crate) struct Unpacked {
    pub members: Vec<Member>,
    /// The paths of the members that are hidden, or sidecars of the data.
    pub left_out: Vec<String>,
    pub hash: String,
}

/// Gives `None` for a file that is not a container. A workbook is not one, though it may be a zip.
pub(crate) async fn unpack(
    name: &str,
    blob: &Arc<dyn Blob>,
    head: &[u8],
    context: &Context,
) -> Result<Option<Unpacked>> {
    if Container::of(head).is_none() {
        return Ok(None);
    }
    let mut unpacker = Unpacker::new(name, blob.size(), context);
    read_blocking(blob, move |reader| {
        let hash = unpacker.unpack("", reader, 1)?;
        Ok(hash.map(|hash| Unpacked { members: unpacker.members, left_out: unpacker.left_out, hash }))
    })
    .await
}

/// Refuses a file of `size` bytes that unpacks to `unpacked`, if that is past the limit.
pub(crate) fn check_expansion(size: u64, unpacked: u64) -> Result<()> {
    let most_bytes = size.saturating_mul(MAX_EXPANSION).max(EXPANSION_FLOOR);
    if unpacked <= most_bytes {
        return Ok(());
    }
    let limit = format!("{MAX_EXPANSION} times its size, or {} GiB if that is more", EXPANSION_FLOOR >> 30);
    Err(Error::new(ErrorCode::LimitExceeded, format!("the file unpacks to more than the limit of {limit}"))
        .with_field("limit", most_bytes)
        .with_hint(UNPACK_IT))
}

struct Unpacker {
    name: String,
    size: u64,
    spool: Arc<Spool>,
    threads: usize,
    /// Counts every level, so that nesting does not multiply the limit.
    unpacked_bytes: u64,
    members: Vec<Member>,
    left_out: Vec<String>,
}

impl Unpacker {
    fn new(name: &str, size: u64, context: &Context) -> Self {
        Self {
            name: name.into(),
            size,
            spool: Arc::clone(&context.spool),
            threads: context.threads,
            unpacked_bytes: 0,
            members: Vec::new(),
            left_out: Vec::new(),
        }
    }

    /// Adds the members of what `reader` holds and gives their hash, if it is a container.
    fn unpack(&mut self, path: &str, mut reader: BlobReader, depth: usize) -> Result<Option<String>> {
        let head = reader.fill_buf().map_err(|error| Error::wrap(ErrorCode::StorageFailed, error))?;
        let Some(container) = Container::of(head) else { return Ok(None) };
        if depth > MAX_DEPTH {
            let cause = format!("compressed files are nested deeper than the limit of {MAX_DEPTH} levels");
            return Err(Error::new(ErrorCode::LimitExceeded, cause)
                .with_field("limit", MAX_DEPTH)
                .with_hint(UNPACK_IT));
        }
        let compression = match container {
            Container::Compressed(compression) => compression,
            Container::Zip => return Ok(self.unpack_zip(path, reader, depth)?.map(hash_of_hashes)),
            Container::Tar => return Ok(Some(hash_of_hashes(self.unpack_tar(path, reader, depth)?))),
        };
        let content =
            self.spool(compression.described(), reader.size(), &mut Streams::new(compression, reader.clone()))?;
        self.add(path, content, &reader, depth).map(Some)
    }

    fn spool(&mut self, what: &str, packed_bytes: u64, decoder: &mut (dyn Read + Send)) -> Result<Spooled> {
        let mut writer = SpoolWriter::new(&self.spool);
        let is_ahead = read_ahead::pays(packed_bytes, self.threads);
        let count = |piece: &[u8]| {
            self.unpacked_bytes += piece.len() as u64;
            check_expansion(self.size, self.unpacked_bytes)
        };
        read_ahead(decoder, is_ahead, |unpacked| writer.copy(unpacked, count))?
            .map_err(|cause| streams::explain(what, cause))?;
        writer.finish()
    }

    /// Adds what came out of a container, or what is inside that in turn, and gives its hash.
    fn add(&mut self, path: &str, content: Spooled, outer: &BlobReader, depth: usize) -> Result<String> {
        if let Some(hash) = self.unpack(path, outer.of(&content.blob), depth + 1)? {
            return Ok(hash);
        }
        let hash = content.hash.clone();
        self.members.push(Member { path: path.into(), content });
        Ok(hash)
    }
}

fn check_members(count: usize) -> Result<()> {
    if count <= MAX_MEMBERS {
        return Ok(());
    }
    let cause = format!("the archive has more than the limit of {MAX_MEMBERS} members");
    Err(Error::new(ErrorCode::LimitExceeded, cause).with_field("limit", MAX_MEMBERS).with_hint(UNPACK_IT))
}

/// No name leads out of its archive.
fn member_parts(name: &str) -> Vec<&str> {
    name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect()
}

fn repeated_name() -> Error {
    Error::new(ErrorCode::UnsupportedFile, "two members of the archive have the same name")
        .with_hint("ask for an archive in which each file has its own name")
}

fn hash_of_hashes(hashes: Vec<String>) -> String {
    match <[String; 1]>::try_from(hashes) {
        Ok([only]) => only,
        Err(hashes) => Leaves::of(hashes.concat().as_bytes()).finish(),
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn an_endless_stream_stops_at_the_limit() {
        let mut unpacker = Unpacker::new("a.gz", 100, &Context::new(1));
        unpacker.unpacked_bytes = EXPANSION_FLOOR - 100_000;
        let error = unpacker.spool("the gzip data", 100, &mut io::repeat(b'0')).err().unwrap();
        assert!(error.to_string().contains("limit of 5000 times its size"), "{error}");
    }
}
