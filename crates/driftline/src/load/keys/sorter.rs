//! Sorts byte strings within a fixed memory, through temporary files if need be.
//!
//! DataFusion's sort sizes its batches in rows, and fails when its pool cannot hold those that it
//! must merge. This one counts bytes, so no width of row and no limit makes it fail.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Seek, Write};

use driftline_core::{Error, ErrorCode, Result};

/// This many runs of one size become one run of the next, which bounds open files and their buffers.
const FAN_IN: usize = 32;
const BUFFER_BYTES: usize = 32 << 10;

/// Sorted records, each after its length.
type Run = Box<dyn BufRead + Send>;

struct Slot {
    /// The record's first bytes, which settle most comparisons.
    head: [u64; 2],
    start: usize,
    end: usize,
}

pub(crate) struct Sorter {
    memory: usize,
    bytes: Vec<u8>,
    slots: Vec<Slot>,
    /// The runs on disk, by how often they have been merged.
    levels: Vec<Vec<Run>>,
}

impl Sorter {
    /// `memory` is exceeded by one record at most, and doubled while the sorter finishes.
    pub(crate) fn new(memory: usize) -> Self {
        Self { memory, bytes: Vec::new(), slots: Vec::new(), levels: Vec::new() }
    }

    /// Adds the record that these parts make up.
    pub(crate) fn push(&mut self, parts: &[&[u8]]) -> Result<()> {
        let start = self.bytes.len();
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let mut head = [0; 16];
        let length = (self.bytes.len() - start).min(16);
        head[..length].copy_from_slice(&self.bytes[start..start + length]);
        let head = u128::from_be_bytes(head);
        self.slots.push(Slot { head: [(head >> 64) as u64, head as u64], start, end: self.bytes.len() });
        if self.bytes.len() + size_of_val(self.slots.as_slice()) > self.memory {
            self.spill().map_err(spill_error)?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Sorted> {
        let mut last = Vec::with_capacity(self.bytes.len() + size_of::<u32>() * self.slots.len());
        self.drain_into(&mut last).map_err(spill_error)?;
        let runs = self.levels.into_iter().flatten().chain([Box::new(Cursor::new(last)) as Run]);
        Sorted::new(runs.collect()).map_err(spill_error)
    }

    fn drain_into(&mut self, run: &mut impl Write) -> io::Result<()> {
        let record = |slot: &Slot| &self.bytes[slot.start..slot.end];
        self.slots
            .sort_unstable_by(|one, other| one.head.cmp(&other.head).then_with(|| record(one).cmp(record(other))));
        self.slots.drain(..).try_for_each(|slot| write_record(run, record(&slot)))?;
        self.bytes.clear();
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut run = on_disk(|file| self.drain_into(file))?;
        for level in &mut self.levels {
            level.push(run);
            if level.len() < FAN_IN {
                return Ok(());
            }
            let mut merged = Sorted::new(std::mem::take(level))?;
            let mut record = Vec::new();
            run = on_disk(|file| {
                while merged.take(&mut record)? {
                    write_record(file, &record)?;
                }
                Ok(())
            })?;
        }
        self.levels.push(vec![run]);
        Ok(())
    }
}

pub(crate) struct Sorted {
    runs: Vec<Run>,
    /// The next record of each run that has one.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

impl Sorted {
    fn new(mut runs: Vec<Run>) -> io::Result<Self> {
        let mut heads = BinaryHeap::new();
        for (at, run) in runs.iter_mut().enumerate() {
            let mut record = Vec::new();
            if read_record(run, &mut record)? {
                heads.push(Reverse((record, at)));
            }
        }
        Ok(Self { runs, heads })
    }

    /// Puts the least record that is left in `record`, and says whether there was one.
    pub(crate) fn next(&mut self, record: &mut Vec<u8>) -> Result<bool> {
        self.take(record).map_err(spill_error)
    }

    fn take(&mut self, record: &mut Vec<u8>) -> io::Result<bool> {
        let Some(mut least) = self.heads.peek_mut() else { return Ok(false) };
        let Reverse((head, run)) = &mut *least;
        std::mem::swap(head, record);
        if !read_record(&mut self.runs[*run], head)? {
            PeekMut::pop(least);
        }
        Ok(true)
    }
}

/// The file has no name, so it goes however the process ends.
fn on_disk(fill: impl FnOnce(&mut BufWriter<std::fs::File>) -> io::Result<()>) -> io::Result<Run> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?);
    fill(&mut writer)?;
    let mut file = writer.into_inner()?;
    file.rewind()?;
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, file)))
}

fn write_record(run: &mut impl Write, record: &[u8]) -> io::Result<()> {
    run.write_all(&u32::try_from(record.len()).map_err(io::Error::other)?.to_le_bytes())?;
    run.write_all(record)
}

fn read_record(run: &mut Run, record: &mut Vec<u8>) -> io::Result<bool> {
    if run.fill_buf()?.is_empty() {
        return Ok(false);
    }
    let mut length = [0; 4];
    run.read_exact(&mut length)?;
    record.resize(u32::from_le_bytes(length) as usize, 0);
    run.read_exact(record).map(|()| true)
}

fn spill_error(error: io::Error) -> Error {
    Error::new(
        ErrorCode::TemporaryFile,
        format!("the load cannot keep its temporary files in {}: {error}", std::env::temp_dir().display()),
    )
    .with_hint("set TMPDIR to a folder that has room")
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn agrees_with_a_sort_in_memory() {
        // Two byte values make long shared heads, repeats, and records that are heads of others.
        let record = |seed: u64| {
            let random = xxh3_64(&seed.to_le_bytes());
            (0..random % 40).map(|bit| u8::from((random >> (bit + 8)).is_multiple_of(8))).collect::<Vec<u8>>()
        };
        for (memory, count, levels) in [(1 << 20, 0, 0), (1 << 20, 3000, 0), (20_000, 3000, 1), (60, 3000, 3)] {
            let mut records: Vec<Vec<u8>> = (0..count).map(record).collect();
            let mut sorter = Sorter::new(memory);
            records.iter().for_each(|record| sorter.push(&[record]).unwrap());
            assert_eq!(sorter.levels.len(), levels);
            let mut sorted = sorter.finish().unwrap();
            let mut next = Vec::new();
            let mut found = Vec::new();
            while sorted.next(&mut next).unwrap() {
                found.push(next.clone());
            }
            records.sort();
            assert_eq!(found, records);
        }
    }
}
