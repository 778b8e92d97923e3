//! Unpacks on one core while another works on what has been unpacked.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

/// A few of these stay in the cache that the cores share.
const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_AHEAD: usize = 4;
/// Less packed data than this is done before a thread has paid for itself.
const LEAST_PACKED_BYTES: u64 = 256 << 10;

/// Whether data of this size is worth a thread of its own.
pub(crate) fn pays(packed_bytes: u64, threads: usize) -> bool {
    threads > 1 && packed_bytes >= LEAST_PACKED_BYTES
}

/// Gives `work` what `source` reads: on a thread of its own if `is_ahead`, and else as it is asked for.
pub(crate) fn read_ahead<T>(
    mut source: impl Read + Send,
    is_ahead: bool,
    work: impl FnOnce(&mut dyn BufRead) -> T,
) -> T {
    if !is_ahead {
        return work(&mut BufReader::with_capacity(BLOCK_BYTES / 4, source));
    }
    let (full_sender, full) = mpsc::sync_channel(BLOCKS_AHEAD);
    let (emptied, reusable) = mpsc::channel::<Vec<u8>>();
    thread::scope(|scope| {
        scope.spawn(move || {
            loop {
                let mut block = reusable.try_recv().unwrap_or_default();
                block.resize(BLOCK_BYTES, 0);
                let read = source.read(&mut block).map(|length| {
                    block.truncate(length);
                    block
                });
                let goes_on = read.as_ref().is_ok_and(|block| !block.is_empty());
                if full_sender.send(read).is_err() || !goes_on {
                    break;
                }
            }
        });
        work(&mut Blocks { full, emptied, current: Vec::new(), position: 0 })
    })
}

struct Blocks {
    full: Receiver<io::Result<Vec<u8>>>,
    emptied: Sender<Vec<u8>>,
    current: Vec<u8>,
    position: usize,
}

impl BufRead for Blocks {
    /// If the other thread has panicked, this seems to be the end, and the scope then panics too.
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.current.len() {
            let next = self.full.recv().unwrap_or(Ok(Vec::new()))?;
            self.emptied.send(std::mem::replace(&mut self.current, next)).ok();
            self.position = 0;
        }
        Ok(&self.current[self.position..])
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount;
    }
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Broken;

    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("broken"))
        }
    }

    #[test]
    fn all_bytes_come_in_order_and_then_the_error() {
        let bytes: Vec<u8> = (0..10 * BLOCK_BYTES + 7).map(|at| (at % 251) as u8).collect();
        for is_ahead in [false, true] {
            let mut read = Vec::new();
            let outcome = read_ahead(bytes.chain(Broken), is_ahead, |blocks| blocks.read_to_end(&mut read));
            assert_eq!(outcome.unwrap_err().to_string(), "broken");
            assert!(read == bytes);
        }
    }

    #[test]
    fn the_thread_ends_with_the_work() {
        assert_eq!(read_ahead(io::repeat(7), true, |blocks| blocks.fill_buf().unwrap()[0]), 7);
    }
}
