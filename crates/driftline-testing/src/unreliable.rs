//! A store on which the nth operation, of whatever kind, goes wrong.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Fails,
    /// Counts only writes, since for a read it is the same as failing.
    LandsAndFails,
    /// So does every later operation, as if the process were killed. Counts only writes too.
    FailsForGood,
}

#[derive(Clone, Debug)]
pub struct Unreliable {
    inner: Arc<InMemory>,
    mishap: Mishap,
    /// Operations to go before the mishap, and negative after it.
    countdown: Arc<Mutex<i64>>,
}

impl Unreliable {
    pub fn new(inner: Arc<InMemory>, mishap: Mishap, after: i64) -> Self {
        Self { inner, mishap, countdown: Arc::new(Mutex::new(after)) }
    }

    pub fn has_struck(&self) -> bool {
        *self.countdown.lock().unwrap() < 0
    }

    fn strikes(&self, is_write: bool) -> bool {
        let mut countdown = self.countdown.lock().unwrap();
        if *countdown < 0 {
            return self.mishap == Mishap::FailsForGood;
        }
        *countdown -= i64::from(is_write || self.mishap == Mishap::Fails);
        *countdown < 0
    }

    async fn run<T>(&self, is_write: bool, operation: impl Future<Output = Result<T>>) -> Result<T> {
        if !self.strikes(is_write) {
            return operation.await;
        }
        if self.mishap == Mishap::LandsAndFails {
            operation.await?;
        }
        Err(timeout())
    }
}

fn timeout() -> Error {
    Error::Generic { store: "Unreliable", source: "timed out".into() }
}

impl fmt::Display for Unreliable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Unreliable")
    }
}

#[async_trait]
impl ObjectStore for Unreliable {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.run(true, self.inner.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        let inner = self.run(true, self.inner.put_multipart_opts(path, options)).await?;
        Ok(Box::new(Upload { store: self.clone(), inner }))
    }

    async fn get_opts(&self, path: &Path, mut options: GetOptions) -> Result<GetResult> {
        // HTTP quotes an ETag, and the store in memory does not.
        options.if_match = options.if_match.map(|tag| tag.trim_matches('"').into());
        self.run(false, self.inner.get_opts(path, options)).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move { store.run(true, store.inner.delete(&path)).await.map(|()| path) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        if self.strikes(false) { stream::iter([Err(timeout())]).boxed() } else { self.inner.list(prefix) }
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.run(false, self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.run(true, self.inner.copy_opts(from, to, options)).await
    }
}

#[derive(Debug)]
struct Upload {
    store: Unreliable,
    inner: Box<dyn MultipartUpload>,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let store = self.store.clone();
        let part = self.inner.put_part(data);
        async move { store.run(true, part).await }.boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.store.run(true, self.inner.complete()).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.store.run(true, self.inner.abort()).await
    }
}
