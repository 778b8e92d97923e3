//! The files that a session has begun, so that it can remove those that nothing kept.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{Location, Syncing, storage_error};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{MultipartUpload, ObjectStoreExt, PutMode, PutPayload};
use tokio::sync::Mutex;

use crate::objects::{self, AT_ONCE};

/// A file's bytes are held until there are this many. A remote store cuts them into parts of the size that it needs.
const HELD_BYTES: u64 = 5 << 20;

/// Shared with the session, which can so end an upload whose writer was dropped or still runs.
type UploadSlot = Arc<Mutex<Option<Box<dyn MultipartUpload>>>>;

#[derive(Debug)]
struct StagedFile {
    name: String,
    /// For a Parquet file, its columns.
    schema: Option<SchemaRef>,
    upload: UploadSlot,
}

#[derive(Debug)]
pub(crate) struct Staging {
    pub(crate) folder: Location,
    /// Errors name the target, since a staged file's name means nothing to the user.
    pub(crate) target: String,
    syncing: Syncing,
    /// Gone once the session is closed.
    files: Mutex<Option<Vec<StagedFile>>>,
}

impl Staging {
    pub(crate) fn new(folder: Location, target: &Location) -> Arc<Self> {
        Self::syncing(folder, target, Syncing::Whole)
    }

    pub(crate) fn syncing(folder: Location, target: &Location, syncing: Syncing) -> Arc<Self> {
        Arc::new(Self { folder, target: target.shown.clone(), syncing, files: Mutex::new(Some(Vec::new())) })
    }

    /// Answers for a file that is about to be written.
    pub(crate) async fn add(&self, name: &str, schema: Option<SchemaRef>) -> Result<UploadSlot> {
        let upload = UploadSlot::default();
        let mut files = self.files.lock().await;
        let files = files.as_mut().ok_or_else(|| ended(&self.target))?;
        files.push(StagedFile { name: name.into(), schema, upload: upload.clone() });
        Ok(upload)
    }

    pub(crate) async fn begin(self: &Arc<Self>, name: String, schema: Option<SchemaRef>) -> Result<Upload> {
        let slot = self.add(&name, schema).await?;
        Ok(Upload { staging: self.clone(), name, slot, pending: Vec::new(), sent: 0, length: 0 })
    }

    /// The columns of those of the named Parquet files that were written here.
    pub(crate) async fn schemas_of(&self, names: &HashSet<&str>) -> Vec<SchemaRef> {
        let files = self.files.lock().await;
        let named = files.iter().flatten().filter(|staged| names.contains(staged.name.as_str()));
        let mut schemas: Vec<_> = named.filter_map(|staged| staged.schema.clone()).collect();
        schemas.dedup();
        schemas
    }

    /// Another program's vacuum, or a person, may have removed files that no commit names yet.
    pub(crate) async fn check_present(&self, names: Vec<String>) -> Result<()> {
        let looks: Vec<_> = names.iter().map(|name| check_file_present(self.folder.child(name))).collect();
        stream::iter(looks).buffer_unordered(AT_ONCE).try_collect().await
    }

    /// Ends all writing. Gives whether everything that is not `kept` is gone.
    pub(crate) async fn discard_except(&self, kept: &HashSet<String>) -> bool {
        let files = self.files.lock().await.take().unwrap_or_default();
        let mut all_gone = true;
        for staged in files.iter().filter(|staged| !kept.contains(&staged.name)) {
            if let Some(mut upload) = staged.upload.lock().await.take() {
                all_gone &= upload.abort().await.is_ok();
            }
            all_gone &= objects::remove(&self.folder.child(&staged.name)).await.is_ok();
        }
        all_gone
    }
}

/// A staged file on its way to the store.
#[derive(Debug)]
pub(crate) struct Upload {
    staging: Arc<Staging>,
    name: String,
    /// Stays empty for a small file, which is one put and so can share its syncs with the commit.
    slot: UploadSlot,
    pending: Vec<Bytes>,
    sent: u64,
    length: u64,
}

impl Upload {
    pub(crate) fn length(&self) -> u64 {
        self.length
    }

    pub(crate) async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        self.length += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        self.pending.extend(pieces);
        if self.length - self.sent < HELD_BYTES { Ok(()) } else { self.send(false).await }
    }

    /// Gives the file's name and size.
    pub(crate) async fn finish(mut self) -> Result<(String, u64)> {
        self.send(true).await?;
        Ok((self.name, self.length))
    }

    async fn send(&mut self, is_last: bool) -> Result<()> {
        let part: PutPayload = self.pending.drain(..).collect();
        self.sent = self.length;
        // Held first, so that a `discard_except` from now on waits for this and then undoes it.
        let mut slot = self.slot.lock().await;
        if self.staging.files.lock().await.is_none() {
            return Err(ended(&self.staging.target));
        }
        let file = self.staging.folder.child(&self.name);
        let sending = async {
            let upload = match &mut *slot {
                Some(upload) => upload,
                None if is_last => {
                    let options = self.staging.syncing.clone().options(PutMode::Overwrite);
                    return file.store.put_opts(&file.path, part, options).await.map(drop);
                }
                none => none.insert(file.store.put_multipart(&file.path).await?),
            };
            upload.put_part(part).await?;
            if is_last {
                upload.complete().await?;
                *slot = None;
            }
            Ok(())
        };
        sending.await.map_err(|error| storage_error(error, &self.staging.target))
    }
}

async fn check_file_present(file: Location) -> Result<()> {
    objects::size(&file).await?.map(drop).ok_or_else(|| {
        Error::new(ErrorCode::StorageFailed, "this load wrote the file, and it was removed before the commit")
            .in_file(&file.shown)
            .with_hint("nothing was committed; run the load again, while no other program cleans the folder")
    })
}

fn ended(target: &str) -> Error {
    Error::internal("the load has ended, and can write no more").in_file(target)
}
