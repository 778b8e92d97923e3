//! Compresses a page and puts its header in front.

use bytes::Bytes;
use driftline_core::target::Compression;
use parquet::basic::{self, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use crate::snappy::Snappy;

/// Enough for a header without statistics.
const HEADER_BYTES: usize = 40;

/// Below this, clearing the tables of two halves costs more than they save.
const LEAST_BYTES_FOR_HALVES: u32 = 32 << 10;

/// A page as the file holds it.
pub(crate) struct StoredPage {
    pub(crate) bytes: Bytes,
    /// With the header, as the footer counts it.
    pub(crate) uncompressed_size: usize,
}

enum Codec {
    None,
    Snappy { short: Box<snap::raw::Encoder>, long: Snappy },
    Zstd(zstd::bulk::Compressor<'static>),
}

/// One serves all the columns of a file, since a codec's tables are large.
pub(crate) struct PageCompressor {
    codec: Codec,
    body: Vec<u8>,
    compressed: Vec<u8>,
}

impl PageCompressor {
    pub(crate) fn new(compression: Compression) -> Result<Self> {
        let codec = match compression {
            Compression::None => Codec::None,
            Compression::Snappy => {
                Codec::Snappy { short: Box::new(snap::raw::Encoder::new()), long: Snappy::default() }
            }
            Compression::Zstd => Codec::Zstd(zstd::bulk::Compressor::new(ZstdLevel::default().compression_level())?),
            other => return Err(ParquetError::General(format!("there is no codec for {other}"))),
        };
        Ok(Self { codec, body: Vec::new(), compressed: Vec::new() })
    }

    pub(crate) fn codec(&self) -> basic::Compression {
        match self.codec {
            Codec::None => basic::Compression::UNCOMPRESSED,
            Codec::Snappy { .. } => basic::Compression::SNAPPY,
            Codec::Zstd(_) => basic::Compression::ZSTD(ZstdLevel::default()),
        }
    }

    /// An empty buffer for the body of the next page.
    pub(crate) fn start_page(&mut self) -> &mut Vec<u8> {
        self.body.clear();
        &mut self.body
    }

    pub(crate) fn end_data_page(&mut self, rows: usize, encoding: Encoding) -> Result<StoredPage> {
        let page = Page::DataPage {
            buf: self.compress()?,
            num_values: u32::try_from(rows)?,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.add_header(page)
    }

    pub(crate) fn end_dictionary_page(&mut self, entries: usize) -> Result<StoredPage> {
        let buf = self.compress()?;
        let num_values = u32::try_from(entries)?;
        self.add_header(Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false })
    }

    fn compress(&mut self) -> Result<Bytes> {
        let Self { codec, body, compressed } = self;
        let length = match codec {
            Codec::None => return Ok(Bytes::copy_from_slice(body)),
            Codec::Snappy { long, .. } if u32::try_from(body.len())? >= LEAST_BYTES_FOR_HALVES => {
                return Ok(long.compress(body).into());
            }
            Codec::Snappy { short, .. } => {
                short.compress(body, room(compressed, snap::raw::max_compress_len(body.len())))?
            }
            Codec::Zstd(zstd) => {
                zstd.compress_to_buffer(body, room(compressed, zstd::zstd_safe::compress_bound(body.len())))?
            }
        };
        Ok(Bytes::copy_from_slice(&compressed[..length]))
    }

    fn add_header(&self, page: Page) -> Result<StoredPage> {
        let mut stored = TrackedWrite::new(Vec::with_capacity(HEADER_BYTES + page.buffer().len()));
        let written = SerializedPageWriter::new(&mut stored).write_page(CompressedPage::new(page, self.body.len()))?;
        Ok(StoredPage { bytes: stored.into_inner()?.into(), uncompressed_size: written.uncompressed_size })
    }
}

/// Never shrinks the buffer, so that it is zeroed only once.
fn room(buffer: &mut Vec<u8>, bytes: usize) -> &mut [u8] {
    if buffer.len() < bytes {
        buffer.resize(bytes, 0);
    }
    buffer
}
