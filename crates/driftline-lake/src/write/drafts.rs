//! The files that a session has begun, so that it can remove those that nothing kept.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use driftline_core::{Error, Result};
use driftline_store::{Location, storage_error};
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};
use tokio::sync::Mutex;

use crate::objects;

/// Object stores take no smaller part, other than the last.
const PART_BYTES: usize = 5 << 20;

/// Shared with the session, which can so end an upload whose writer was dropped or still runs.
type UploadSlot = Arc<Mutex<Option<Box<dyn MultipartUpload>>>>;

#[derive(Debug)]
struct Draft {
    name: String,
    /// For a Parquet file, its columns.
    schema: Option<SchemaRef>,
    upload: UploadSlot,
}

#[derive(Debug)]
pub(crate) struct Drafts {
    pub(crate) folder: Location,
    /// Errors name the target, since a draft's name means nothing to the user.
    pub(crate) target: String,
    /// Gone once the session is closed.
    drafts: Mutex<Option<Vec<Draft>>>,
}

impl Drafts {
    pub(crate) fn new(folder: Location, target: &Location) -> Arc<Self> {
        Arc::new(Self { folder, target: target.shown.clone(), drafts: Mutex::new(Some(Vec::new())) })
    }

    /// Answers for a file that is about to be written.
    pub(crate) async fn add(&self, name: &str, schema: Option<SchemaRef>) -> Result<UploadSlot> {
        let upload = UploadSlot::default();
        let mut drafts = self.drafts.lock().await;
        let drafts = drafts.as_mut().ok_or_else(|| ended(&self.target))?;
        drafts.push(Draft { name: name.into(), schema, upload: upload.clone() });
        Ok(upload)
    }

    pub(crate) async fn begin(&self, name: String, schema: Option<SchemaRef>) -> Result<Upload> {
        let file = self.folder.child(&name);
        let slot = self.add(&name, schema).await?;
        {
            // Held first, so that a `discard_except` from now on waits for the upload and then ends it.
            let mut upload = slot.lock().await;
            if self.drafts.lock().await.is_none() {
                return Err(ended(&self.target));
            }
            let begun = file.store.put_multipart(&file.path).await;
            *upload = Some(begun.map_err(|error| storage_error(error, &self.target))?);
        }
        Ok(Upload { name, target: self.target.clone(), slot, pending: Vec::new(), sent: 0, length: 0 })
    }

    /// The columns of those of the named Parquet files that were written here.
    pub(crate) async fn schemas_of(&self, names: &HashSet<&str>) -> Vec<SchemaRef> {
        let drafts = self.drafts.lock().await;
        let named = drafts.iter().flatten().filter(|draft| names.contains(draft.name.as_str()));
        let mut schemas: Vec<_> = named.filter_map(|draft| draft.schema.clone()).collect();
        schemas.dedup();
        schemas
    }

    /// Ends all writing. Gives whether everything that is not `kept` is gone.
    pub(crate) async fn discard_except(&self, kept: &HashSet<String>) -> bool {
        let drafts = self.drafts.lock().await.take().unwrap_or_default();
        let mut all_gone = true;
        for draft in drafts.iter().filter(|draft| !kept.contains(&draft.name)) {
            if let Some(mut upload) = draft.upload.lock().await.take() {
                all_gone &= upload.abort().await.is_ok();
            }
            all_gone &= objects::remove(&self.folder.child(&draft.name)).await.is_ok();
        }
        all_gone
    }
}

/// A draft on its way to the store.
#[derive(Debug)]
pub(crate) struct Upload {
    name: String,
    target: String,
    slot: UploadSlot,
    pending: Vec<Bytes>,
    sent: usize,
    length: usize,
}

impl Upload {
    pub(crate) async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        for bytes in pieces {
            self.length += bytes.len();
            self.pending.push(bytes);
        }
        if self.length - self.sent >= PART_BYTES { self.send_part().await } else { Ok(()) }
    }

    async fn send_part(&mut self) -> Result<()> {
        let part = PutPayload::from_iter(mem::take(&mut self.pending));
        self.sent = self.length;
        let sending = self.slot.lock().await.as_mut().ok_or_else(|| ended(&self.target))?.put_part(part);
        sending.await.map_err(|error| storage_error(error, &self.target))
    }

    /// Gives the file's name and size.
    pub(crate) async fn finish(mut self) -> Result<(String, u64)> {
        if !self.pending.is_empty() {
            self.send_part().await?;
        }
        let mut slot = self.slot.lock().await;
        let upload = slot.as_mut().ok_or_else(|| ended(&self.target))?;
        upload.complete().await.map_err(|error| storage_error(error, &self.target))?;
        *slot = None;
        Ok((self.name, self.length as u64))
    }
}

fn ended(target: &str) -> Error {
    Error::failed("the load has ended, and can write no more").in_file(target)
}
