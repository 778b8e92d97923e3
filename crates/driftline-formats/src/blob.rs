//! Bytes that can be read by range.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::Result;

/// The content of one version of a file.
#[async_trait]
pub trait Blob: Any + Debug + Send + Sync {
    fn size(&self) -> u64;

    /// All of a range that is not empty and lies within the size.
    async fn read_exact(&self, range: Range<u64>) -> Result<Bytes>;

    /// The part of a range that lies within the size.
    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let range = range.start..range.end.min(self.size());
        if range.is_empty() { Ok(Bytes::new()) } else { self.read_exact(range).await }
    }
}

#[async_trait]
impl Blob for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    async fn read_exact(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}
