//! A remote store that keeps the promises of the local one, where its library alone would not.
//!
//! - A put-if-absent has one winner, and a file appears only when it is whole.
//! - Listings are in path order, start after their offset, and show neither folder markers nor temporary files.
//! - A file has one ETag, whether it is listed or read, and a read with `if_match` gets that version or fails.
//! - A copy or a rename is done when it returns, whatever the file's size.
//! - No error holds a secret.

mod cluster;
mod upload;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use driftline_core::ErrorCode;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyMode, CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions,
    RenameTargetMode, Result,
};
use url::Url;

use self::cluster::Cluster;
use self::upload::Upload;
use super::fault::{explained, misconfigured};

use super::retry::{self, LONG_WORK, SILENCE};

use crate::address::Service;
use crate::error::{Fault, cause_of};

/// The most that S3 copies in one request.
const MOST_COPIED_IN_PLACE: u64 = 5_000_000_000;
/// How older Hadoop clients mark a folder.
const FOLDER_MARKER: &str = "_$folder$";

#[derive(Clone)]
pub(crate) struct RemoteStore {
    /// Its root, the same however it was spelled.
    pub(crate) url: Url,
    service: Service,
    inner: Arc<dyn ObjectStore>,
    cluster: Option<Arc<Cluster>>,
    /// It has been seen to refuse a put-if-absent.
    honours_conditions: Arc<AtomicBool>,
}

impl fmt::Display for RemoteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

/// The inner store would show its keys.
impl fmt::Debug for RemoteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RemoteStore({self})")
    }
}

impl RemoteStore {
    pub(super) fn new(service: Service, url: &str, inner: Arc<dyn ObjectStore>) -> driftline_core::Result<Self> {
        let url = Url::parse(url).map_err(|error| misconfigured("the store", &error))?;
        let cluster = (service == Service::Hdfs).then(|| Arc::new(Cluster::new(url.authority())));
        Ok(Self { url, service, inner, cluster, honours_conditions: Arc::default() })
    }

    /// Runs an operation that is safe to repeat. `limit` is for HDFS: HTTP has its timeouts further down.
    async fn repeatable<T, Operation>(&self, limit: Duration, operation: impl Fn() -> Operation) -> Result<T>
    where
        Operation: Future<Output = Result<T>>,
    {
        match &self.cluster {
            Some(cluster) => cluster.with_retries(limit, operation).await.map_err(explained),
            None => operation().await.map_err(explained),
        }
    }

    async fn once<T>(&self, limit: Duration, operation: impl Future<Output = Result<T>>) -> Result<T> {
        match &self.cluster {
            Some(cluster) => cluster.once(limit, operation).await.map_err(explained),
            None => operation.await.map_err(explained),
        }
    }

    /// Gives nothing if no key or marker shows that the folder exists.
    pub(crate) async fn read_folder(&self, folder: &Path) -> Result<Option<ListResult>> {
        let mut found = self.listed(|| self.inner.list_with_delimiter(Some(folder))).await?;
        let exists = *folder == Path::ROOT || !found.objects.is_empty() || !found.common_prefixes.is_empty();
        found.common_prefixes.retain(|path| path != folder);
        found.common_prefixes.sort_unstable();
        let folders = found.common_prefixes.iter().chain([folder]).map(Path::as_ref).collect();
        found.objects = self.files_among(found.objects, &folders);
        Ok(exists.then_some(found))
    }

    /// Where folders are real, an empty one shows only in the folder above, which we may not be let into.
    pub(crate) async fn has_empty_folder(&self, folder: &Path) -> bool {
        let parent = folder.parent().unwrap_or_default();
        let marker = format!("{folder}{FOLDER_MARKER}");
        self.listed(|| self.inner.list_with_delimiter(Some(&parent))).await.is_ok_and(|above| {
            above.common_prefixes.contains(folder) || above.objects.iter().any(|file| file.location.as_ref() == marker)
        })
    }

    /// A listing may be long, so a cluster first shows with a short request that it answers.
    async fn listed<T, Listing: Future<Output = Result<T>>>(&self, listing: impl Fn() -> Listing) -> Result<T> {
        if self.cluster.is_some() {
            let root = Path::ROOT;
            match self.repeatable(SILENCE, || self.inner.head(&root)).await {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.repeatable(LONG_WORK, listing).await
    }

    fn files_among(&self, mut objects: Vec<ObjectMeta>, folders: &HashSet<&str>) -> Vec<ObjectMeta> {
        objects.retain(|object| {
            let key = object.location.as_ref();
            let name = object.location.filename().unwrap_or_default();
            let is_marker = object.size == 0 && (folders.contains(key) || key.ends_with(FOLDER_MARKER));
            !(is_marker || self.cluster.is_some() && cluster::is_temporary(name))
        });
        objects.iter_mut().for_each(|object| self.quote(&mut object.e_tag));
        objects.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        objects
    }

    /// Azure quotes an ETag in a header, but not in a listing.
    fn quote(&self, e_tag: &mut Option<String>) {
        if let Some(e_tag) = e_tag.as_mut().filter(|e_tag| self.cluster.is_none() && !e_tag.ends_with('"')) {
            *e_tag = format!("\"{e_tag}\"");
        }
    }

    async fn create(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let put = async || match self
            .once(LONG_WORK, self.inner.put_opts(location, payload.clone(), options.clone()))
            .await
        {
            Err(Error::Precondition { path, source }) => Err(Error::AlreadyExists { path, source }),
            outcome => outcome,
        };
        let created = put().await?;
        // Some stores that speak S3 ignore the condition. Writing the same bytes again shows it, and harms nothing.
        if !self.honours_conditions.load(Ordering::Relaxed) {
            match put().await {
                Err(Error::AlreadyExists { .. }) => self.honours_conditions.store(true, Ordering::Relaxed),
                Err(error) => return Err(error),
                Ok(_) => {
                    let cause =
                        "the store ignores conditional writes, so two loads could overwrite each other's commits";
                    return Err(Fault::new(
                        ErrorCode::StorageFailed,
                        cause,
                        "upgrade the store, or write one .parquet file instead of a lake table",
                    )
                    .into());
                }
            }
        }
        Ok(created)
    }

    /// The name node renames atomically, and can refuse to overwrite. The client's own put does the
    /// same, but leaves its temporary file behind if it loses.
    async fn create_by_rename(&self, location: &Path, payload: PutPayload) -> Result<PutResult> {
        let temporary = location.parent().unwrap_or_default().join(cluster::temporary_name());
        let created = async {
            let written = self.put(&temporary, payload).await?;
            self.rename_if_not_exists(&temporary, location).await.map(|()| written)
        };
        let created = created.await;
        if created.is_err() {
            let _ = self.delete(&temporary).await;
        }
        created
    }

    async fn copy_through_here(&self, from: &Path, to: &Path) -> Result<()> {
        let mut pieces = self.get(from).await?.into_stream();
        let mut upload = self.put_multipart(to).await?;
        let copied = async {
            while let Some(piece) = pieces.try_next().await? {
                upload.put_part(piece.into()).await?;
            }
            upload.complete().await.map(drop)
        };
        let copied = copied.await;
        if copied.is_err() {
            let _ = upload.abort().await;
        }
        copied
    }
}

#[async_trait]
impl ObjectStore for RemoteStore {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let limit = retry::for_sending(payload.content_length());
        let mut put = match options.mode {
            PutMode::Create if self.cluster.is_some() => self.create_by_rename(location, payload).await,
            PutMode::Create => self.create(location, payload, options).await,
            _ => self.repeatable(limit, || self.inner.put_opts(location, payload.clone(), options.clone())).await,
        }?;
        self.quote(&mut put.e_tag);
        Ok(put)
    }

    async fn put_multipart_opts(&self, location: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload::new(self.clone(), location.clone())))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        if *location == Path::ROOT {
            return Err(Error::NotFound { path: String::new(), source: "the root is not a file".into() });
        }
        let get =
            |options: GetOptions| self.repeatable(SILENCE, move || self.inner.get_opts(location, options.clone()));
        let is_refusal = |error: &Error| cause_of::<Fault>(error).is_some_and(|fault| !fault.error.is_transient());
        let mut got = match get(options.clone()).await {
            // The answer to a HEAD has no body, and so gives no reason.
            Err(error) if options.head && is_refusal(&error) => {
                return Err(get(GetOptions::new().with_range(Some(0..1)))
                    .await
                    .err()
                    .filter(is_refusal)
                    .unwrap_or(error));
            }
            // Some stores say this of a file that is gone, too.
            Err(error @ Error::Precondition { .. }) => {
                return Err(get(GetOptions::new().with_head(true)).await.err().unwrap_or(error));
            }
            got => got?,
        };
        self.quote(&mut got.meta.e_tag);
        // A store may ignore the condition, and HDFS tests it before it opens the file.
        if options.if_match.is_some() {
            let now = if self.cluster.is_some() {
                get(GetOptions::new().with_head(true)).await?.meta
            } else {
                got.meta.clone()
            };
            GetOptions::new().with_if_match(options.if_match).check_preconditions(&now).map_err(explained)?;
        }
        let meta = got.meta.clone();
        let range = got.range.clone();
        let attributes = got.attributes.clone();
        let pieces = stream::try_unfold((got.into_stream(), self.clone()), |(mut pieces, store)| async move {
            // Long enough for the library to resume a broken download.
            let piece = tokio::time::timeout(2 * SILENCE, store.once(2 * SILENCE, pieces.try_next())).await;
            let piece = piece.map_err(|_| retry::silent(store.url.as_str()))??;
            Ok(piece.map(|piece| (piece, (pieces, store))))
        });
        Ok(GetResult { payload: GetResultPayload::Stream(pieces.boxed()), meta, range, attributes })
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        if self.cluster.is_none() {
            return self.inner.delete_stream(locations).map_err(explained).boxed();
        }
        let store = self.clone();
        let delete = move |location: Path| {
            let store = store.clone();
            async move { store.repeatable(SILENCE, || store.inner.delete(&location)).await.map(|()| location) }
        };
        locations.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.list_with_offset(prefix, &Path::ROOT)
    }

    /// HDFS, S3 Express and Azure's hierarchical accounts have other orders, and Azurite ignores the offset.
    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        let store = self.clone();
        let prefix = prefix.cloned().unwrap_or_default();
        let offset = offset.clone();
        let files = async move {
            let list = || match offset == Path::ROOT {
                true => store.inner.list(Some(&prefix)).try_collect(),
                false => store.inner.list_with_offset(Some(&prefix), &offset).try_collect(),
            };
            let mut objects: Vec<ObjectMeta> = store.listed(list).await?;
            objects.retain(|object| object.location > offset);
            let parents: HashSet<Path> = objects.iter().filter_map(|object| object.location.parent()).collect();
            let folders = parents.iter().chain([&prefix]).map(Path::as_ref).collect();
            Ok(stream::iter(store.files_among(objects, &folders)).map(Ok))
        };
        files.try_flatten_stream().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let found = self.read_folder(prefix.unwrap_or(&Path::ROOT)).await?;
        Ok(found.unwrap_or(ListResult { common_prefixes: Vec::new(), objects: Vec::new() }))
    }

    /// Azure's own copy may still be running when it returns, and that of HDFS shows a partial file.
    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        if options.mode == CopyMode::Create {
            // Only a single put is conditional everywhere, so this is for small files.
            return self
                .put_opts(to, self.get(from).await?.bytes().await?.into(), PutMode::Create.into())
                .await
                .map(drop);
        }
        if matches!(self.service, Service::S3 | Service::Google) && self.head(from).await?.size <= MOST_COPIED_IN_PLACE
        {
            return self.once(LONG_WORK, self.inner.copy_opts(from, to, options)).await;
        }
        self.copy_through_here(from, to).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        if self.cluster.is_some() {
            return self.once(2 * SILENCE, self.inner.rename_opts(from, to, options)).await;
        }
        match options.target_mode {
            RenameTargetMode::Overwrite => self.copy(from, to).await?,
            RenameTargetMode::Create => self.copy_if_not_exists(from, to).await?,
        }
        self.delete(from).await
    }
}
