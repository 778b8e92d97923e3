//! Bytes held in pieces, so that no buffer has to grow by copying.

use std::io::{self, Read, Write};
use std::sync::{Mutex, PoisonError};
use std::{mem, vec};

use bytes::{Buf, Bytes};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedRowGroupWriter;

const BLOCK_BYTES: usize = 1 << 20;

pub(crate) type RowGroupWriter<'a> = SerializedRowGroupWriter<'a, Output>;

/// The bytes of the file that the caller has not taken yet.
#[derive(Default)]
pub(crate) struct Output {
    full: Vec<Bytes>,
    open: Vec<u8>,
}

impl Output {
    pub(crate) fn take(&mut self) -> Vec<Bytes> {
        if !self.open.is_empty() {
            self.full.push(mem::take(&mut self.open).into());
        }
        mem::take(&mut self.full)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.open.len() == BLOCK_BYTES {
            self.full.push(mem::replace(&mut self.open, Vec::with_capacity(BLOCK_BYTES)).into());
        }
        let count = bytes.len().min(BLOCK_BYTES - self.open.len());
        self.open.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Moves the pages of a column chunk into the file, freeing each as it goes.
pub(crate) fn append_chunk(
    group: &mut RowGroupWriter<'_>,
    pages: Vec<Bytes>,
    metadata: ColumnChunkMetaData,
    rows: u64,
) -> Result<()> {
    let (start, length) = metadata.byte_range();
    let chunk = Chunk { pages: Mutex::new(pages), end: start + length };
    let close = ColumnCloseResult {
        bytes_written: length,
        rows_written: rows,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    group.append_column(&chunk, close)
}

/// A column chunk that can be read once, from its start, which is all that `append_column` does.
struct Chunk {
    pages: Mutex<Vec<Bytes>>,
    end: u64,
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.end
    }
}

impl ChunkReader for Chunk {
    type T = PageStream;

    fn get_read(&self, _start: u64) -> Result<PageStream> {
        let pages = mem::take(&mut *self.pages.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(PageStream { current: Bytes::new(), rest: pages.into_iter() })
    }

    fn get_bytes(&self, _start: u64, _length: usize) -> Result<Bytes> {
        Err(ParquetError::General("a column chunk in memory can only be read whole".into()))
    }
}

struct PageStream {
    current: Bytes,
    rest: vec::IntoIter<Bytes>,
}

impl Read for PageStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            self.current = self.rest.next().unwrap_or_default();
        }
        let count = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}
