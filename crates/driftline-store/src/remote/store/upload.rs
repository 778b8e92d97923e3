//! An upload that takes pieces of any size. A small file is one request, and a large one goes in
//! parts of a size that every store accepts.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload, PutResult, Result, UploadPart};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::RemoteStore;
use crate::error::Fault;
use crate::remote::network;
use crate::remote::retry::{self, LONG_WORK, SILENCE};

/// S3 takes no part under 5 MiB but the last, and Cloudflare R2 wants them all of one size.
const PART_BYTES: usize = 8 << 20;
/// S3 takes 10,000 parts, so those past the first half are larger.
const SMALL_PARTS: usize = 5_000;
const LARGE_PART_BYTES: usize = 64 << 20;
const PARTS_IN_FLIGHT: usize = 2;

#[derive(Debug)]
pub(super) struct Upload {
    /// Filled as `put_part` is called, which fixes the order however its futures are polled.
    pending: Arc<std::sync::Mutex<Pending>>,
    sender: Arc<Mutex<Sender>>,
}

#[derive(Debug, Default)]
struct Pending {
    pieces: VecDeque<Bytes>,
    length: usize,
}

impl Pending {
    /// Gives nothing until there is that much.
    fn take(&mut self, length: usize) -> Option<PutPayload> {
        self.length = self.length.checked_sub(length)?;
        let mut part = Vec::new();
        let mut lacking = length;
        while lacking > 0 {
            let first = self.pieces.front_mut()?;
            let piece = if first.len() > lacking { first.split_to(lacking) } else { self.pieces.pop_front()? };
            lacking -= piece.len();
            part.push(piece);
        }
        Some(part.into_iter().collect())
    }
}

#[derive(Debug)]
struct Sender {
    store: RemoteStore,
    location: Path,
    /// Begun with the first whole part.
    upload: Option<Box<dyn MultipartUpload>>,
    parts: usize,
    in_flight: JoinSet<Result<()>>,
    /// Set during each step too, so that one that fails or is dropped cannot leave a file with a gap.
    has_ended: bool,
}

impl Upload {
    pub(super) fn new(store: RemoteStore, location: Path) -> Self {
        let sender = Sender { store, location, upload: None, parts: 0, in_flight: JoinSet::new(), has_ended: false };
        Self { pending: Arc::default(), sender: Arc::new(Mutex::new(sender)) }
    }
}

impl Sender {
    async fn send_whole_parts(&mut self, pending: &std::sync::Mutex<Pending>) -> Result<()> {
        if mem::replace(&mut self.has_ended, true) {
            return Err(ended());
        }
        loop {
            let length = if self.parts < SMALL_PARTS { PART_BYTES } else { LARGE_PART_BYTES };
            let Some(part) = pending.lock().unwrap_or_else(PoisonError::into_inner).take(length) else { return Ok(()) };
            self.send(part).await?;
        }
    }

    async fn send(&mut self, part: PutPayload) -> Result<()> {
        self.await_parts(PARTS_IN_FLIGHT - 1).await?;
        let store = self.store.clone();
        let location = &self.location;
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => none.insert(store.repeatable(SILENCE, || store.inner.put_multipart(location)).await?),
        };
        let limit = retry::for_sending(PARTS_IN_FLIGHT * part.content_length());
        let sending = upload.put_part(part);
        self.in_flight.spawn(async move { store.once(limit, sending).await });
        self.parts += 1;
        Ok(())
    }

    async fn await_parts(&mut self, most_left: usize) -> Result<()> {
        while self.in_flight.len() > most_left {
            self.in_flight.join_next().await.transpose()?.transpose()?;
        }
        Ok(())
    }
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        pending.length += data.content_length();
        pending.pieces.extend(data);
        let pending = self.pending.clone();
        let sender = self.sender.clone();
        async move {
            let mut sender = sender.lock().await;
            sender.send_whole_parts(&pending).await?;
            sender.has_ended = false;
            Ok(())
        }
        .boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let sender = &mut *self.sender.lock().await;
        sender.send_whole_parts(&self.pending).await?;
        let rest = mem::take(&mut *self.pending.lock().unwrap_or_else(PoisonError::into_inner));
        if sender.upload.is_none() {
            return sender.store.put(&sender.location, rest.pieces.into_iter().collect()).await;
        }
        if rest.length > 0 {
            sender.send(rest.pieces.into_iter().collect()).await?;
        }
        sender.await_parts(0).await?;
        let done = sender.store.once(LONG_WORK, sender.upload.as_mut().ok_or_else(ended)?.complete()).await?;
        sender.upload = None;
        Ok(done)
    }

    async fn abort(&mut self) -> Result<()> {
        let mut sender = self.sender.lock().await;
        sender.has_ended = true;
        sender.in_flight.shutdown().await;
        match sender.upload.take() {
            Some(mut upload) => sender.store.once(SILENCE, upload.abort()).await,
            None => Ok(()),
        }
    }
}

/// Parts that are left behind are not listed, but are paid for.
impl Drop for Sender {
    fn drop(&mut self) {
        if let Some(mut upload) = self.upload.take()
            && let Ok(network) = network()
        {
            network.spawn(async move { upload.abort().await });
        }
    }
}

fn ended() -> object_store::Error {
    Fault::from(driftline_core::Error::internal("the upload has already ended")).into()
}
