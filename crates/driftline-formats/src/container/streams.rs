//! Compressed streams. A file may hold several in a row, and zeros after each, as a tape or a block device leaves them.

use std::io::{self, BufRead, Read};

use driftline_core::{Error, ErrorCode};

use super::UNPACK_IT;
use crate::blocking::damaged;

/// A decoder may use 2 to this power of bytes, which is four times what `xz -9` needs.
const MEMORY_BITS: u32 = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Compression {
    pub(super) fn described(self) -> &'static str {
        match self {
            Self::Gzip => "the gzip data",
            Self::Zstd => "the zstd data",
            Self::Bzip2 => "the bzip2 data",
            Self::Xz => "the xz data",
        }
    }
}

/// Gives the content of all the streams that a reader holds.
pub(super) struct Streams<R: BufRead> {
    compression: Compression,
    /// `None` after the last stream.
    state: Option<State<R>>,
}

enum State<R: BufRead> {
    Between(R),
    Gzip(Box<flate2::bufread::GzDecoder<R>>),
    Zstd(zstd::Decoder<'static, R>),
    Bzip2(bzip2::bufread::BzDecoder<R>),
    Xz(Box<lzma_rust2::XzReader<R>>),
}

impl<R: BufRead> Streams<R> {
    pub(super) fn new(compression: Compression, packed: R) -> Self {
        Self { compression, state: Some(State::Between(packed)) }
    }

    /// Starts the next stream, or ends this one.
    fn advance(&self, state: State<R>) -> io::Result<Option<State<R>>> {
        let mut packed = match state {
            State::Between(packed) => packed,
            State::Gzip(decoder) => decoder.into_inner(),
            State::Zstd(decoder) => decoder.finish(),
            State::Bzip2(decoder) => decoder.into_inner(),
            State::Xz(decoder) => decoder.into_inner(),
        };
        if !skip_zeros(&mut packed)? {
            return Ok(None);
        }
        Ok(Some(match self.compression {
            Compression::Gzip => State::Gzip(Box::new(flate2::bufread::GzDecoder::new(packed))),
            Compression::Bzip2 => State::Bzip2(bzip2::bufread::BzDecoder::new(packed)),
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?.single_frame();
                decoder.window_log_max(MEMORY_BITS)?;
                State::Zstd(decoder)
            }
            Compression::Xz => {
                let kibibytes = 1 << (MEMORY_BITS - 10);
                State::Xz(Box::new(lzma_rust2::XzReader::new_mem_limit(packed, false, kibibytes)))
            }
        }))
    }
}

impl<R: BufRead> Read for Streams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = match &mut self.state {
                None => return Ok(0),
                Some(State::Between(_)) => 0,
                Some(State::Gzip(decoder)) => decoder.read(buffer)?,
                Some(State::Zstd(decoder)) => decoder.read(buffer)?,
                Some(State::Bzip2(decoder)) => decoder.read(buffer)?,
                Some(State::Xz(decoder)) => decoder.read(buffer)?,
            };
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if let Some(ended) = self.state.take() {
                self.state = self.advance(ended)?;
            }
        }
    }
}

/// Whether anything follows them.
fn skip_zeros(packed: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = packed.fill_buf()?;
        match bytes.iter().take_while(|byte| **byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => packed.consume(zeros),
        }
    }
}

/// A decoder's failure, as a limit if it is one and else as damage.
pub(super) fn explain(what: &str, cause: io::Error) -> Error {
    // zstd gives only its message.
    if cause.kind() == io::ErrorKind::OutOfMemory || cause.to_string().contains("too much memory") {
        let mebibytes = 1 << (MEMORY_BITS - 20);
        return Error::new(
            ErrorCode::LimitExceeded,
            format!("{what} needs more than the limit of {mebibytes} MiB of memory to unpack"),
        )
        .with_field("limit", 1_u64 << MEMORY_BITS)
        .with_source(cause)
        .with_hint(UNPACK_IT);
    }
    damaged(what, &cause).with_source(cause)
}
