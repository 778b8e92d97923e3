//! A store whose next write to a Delta log goes wrong.

use std::fmt;
use std::sync::Mutex;

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

#[derive(Debug)]
pub(crate) enum Fault {
    LandsAndFails,
    LandsAndSaysItExists,
    LandsAndHangs,
    Fails,
    /// Another writer's entry lands just before.
    Beaten,
}

#[derive(Debug, Default)]
pub(crate) struct Faulty {
    inner: InMemory,
    pub(crate) next_commit: Mutex<Option<Fault>>,
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Faulty")
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let fault = self.next_commit.lock().unwrap().take_if(|_| path.as_ref().contains("_delta_log"));
        let timeout = Error::Generic { store: "Faulty", source: "timed out".into() };
        let put = || self.inner.put_opts(path, payload.clone(), options.clone());
        match fault {
            None => put().await,
            Some(Fault::Fails) => Err(timeout),
            Some(Fault::LandsAndFails) => put().await.and(Err(timeout)),
            Some(Fault::LandsAndSaysItExists) => put().await.and(put().await),
            Some(Fault::LandsAndHangs) => put().await.and(futures::future::pending().await),
            Some(Fault::Beaten) => self.inner.put(path, r#"{"commitInfo":{}}"#.into()).await.and(put().await),
        }
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.inner.get_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}
