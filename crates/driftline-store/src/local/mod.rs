//! An `ObjectStore` for the local disk.
//!
//! `object_store`'s own never syncs, leaves the change time out of its ETag, and hides names such as
//! `invoice#123`. Every operation here runs on the caller's thread: a read from the page cache costs
//! less than a hop to another thread, and a write whose future was dropped cannot land later.

pub(crate) mod paths;
mod staged;
mod syncing;

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::time::UNIX_EPOCH;
use std::{fmt, iter};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, future};
use object_store::path::{Path, PathPart};
use object_store::{
    CopyMode, CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions,
    RenameTargetMode, Result, UploadPart,
};

use self::paths::{is_absent, to_disk};
pub use self::staged::is_temporary;
use self::staged::{Folders, StagedFile, parent_of, sync_folder};
pub use self::syncing::Syncing;

const NAME: &str = "LocalStore";
/// A read with no range comes in pieces of this size.
const PIECE_BYTES: u64 = 4 << 20;

/// The whole local file system. Writes are atomic, and on the disk when they return, unless a [`Syncing`] says less.
#[derive(Debug, Default)]
pub struct LocalStore {
    folders: Folders,
}

impl fmt::Display for LocalStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAME)
    }
}

impl LocalStore {
    fn stage(&self, location: &Path, syncing: Syncing) -> Result<StagedFile> {
        StagedFile::create(to_disk(location), &self.folders, syncing).map_err(generic)
    }
}

#[async_trait]
impl ObjectStore for LocalStore {
    async fn put_opts(&self, location: &Path, payload: PutPayload, mut options: PutOptions) -> Result<PutResult> {
        if matches!(options.mode, PutMode::Update(_)) {
            return Err(Error::NotImplemented { operation: "a conditional update".into(), implementer: NAME.into() });
        }
        // A store that wraps this one may have moved the file out of the root.
        let syncing = options.extensions.remove().filter(|syncing: &Syncing| syncing.defers(&to_disk(location)));
        let mut file = self.stage(location, syncing.unwrap_or_default())?;
        payload.iter().try_for_each(|bytes| file.append(bytes)).map_err(generic)?;
        publish(file, location, options.mode == PutMode::Overwrite)
    }

    async fn put_multipart_opts(&self, location: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload { file: Some(self.stage(location, Syncing::Whole)?), location: location.clone() }))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (file, meta) = open(location)?;
        options.check_preconditions(&meta)?;
        let range = options.range.as_ref().map_or(Ok(0..meta.size), |range| range.as_range(meta.size));
        let range = range.map_err(generic)?;
        let pieces = if options.head {
            stream::empty().boxed()
        } else if options.range.is_some() {
            stream::iter(iter::once(read_range(&file, range.clone(), location))).boxed()
        } else {
            let size = meta.size;
            let location = location.clone();
            let starts = (0..size).step_by(PIECE_BYTES as usize);
            stream::iter(starts.map(move |at| read_range(&file, at..size.min(at + PIECE_BYTES), &location))).boxed()
        };
        Ok(GetResult { payload: GetResultPayload::Stream(pieces), meta, range, attributes: Default::default() })
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (file, meta) = open(location)?;
        let within_file = |range: &Range<u64>| GetRange::Bounded(range.clone()).as_range(meta.size).map_err(generic);
        ranges.iter().map(|range| read_range(&file, within_file(range)?, location)).collect()
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let folders = self.folders.clone();
        let delete = move |location: Path| {
            let file = to_disk(&location);
            fs::remove_file(&file).map_err(|error| classify(error, &location))?;
            folders.prune_above(&file);
            Ok(location)
        };
        locations.map(move |location| delete(location?)).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.list_with_offset(prefix, &Path::ROOT)
    }

    /// In path order, as cloud stores give it and as the reader of a Delta log expects it.
    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        let mut folders = vec![prefix.cloned().unwrap_or_default()];
        let mut objects = Vec::new();
        while let Some(folder) = folders.pop() {
            match read_folder(&folder, offset) {
                Ok(found) => {
                    objects.extend(found.objects);
                    folders.extend(found.common_prefixes.into_iter().filter(|folder| !links_upwards(folder)));
                }
                Err(error) => return stream::iter([Err(generic(error))]).boxed(),
            }
        }
        objects.sort_by(|a, b| a.location.cmp(&b.location));
        stream::iter(objects).map(Ok).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        read_folder(prefix.unwrap_or(&Path::ROOT), &Path::ROOT).map_err(generic)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let mut pieces = self.get_opts(from, GetOptions::default()).await?.into_stream();
        let mut file = self.stage(to, Syncing::Whole)?;
        while let Some(piece) = pieces.next().await {
            file.append(&piece?).map_err(generic)?;
        }
        publish(file, to, options.mode == CopyMode::Overwrite).map(drop)
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        open(from)?;
        let old = to_disk(from);
        let new = to_disk(to);
        let rename = || match options.target_mode {
            RenameTargetMode::Overwrite => fs::rename(&old, &new),
            RenameTargetMode::Create => fs::hard_link(&old, &new).and_then(|()| fs::remove_file(&old)),
        };
        let folder = parent_of(&new).map_err(generic)?;
        let renamed = self.folders.create_in(folder, &Syncing::Whole, &rename);
        renamed.and_then(|()| sync_folder(folder)).map_err(|error| classify(error, to))
    }
}

#[derive(Debug)]
struct Upload {
    /// Gone once the upload is completed or aborted, or a part has failed.
    file: Option<StagedFile>,
    location: Path,
}

impl Upload {
    fn take_file(&mut self) -> Result<StagedFile> {
        self.file.take().ok_or_else(|| generic("the upload has already ended"))
    }
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let outcome = self.take_file().and_then(|mut file| {
            data.iter().try_for_each(|bytes| file.append(bytes)).map_err(generic)?;
            self.file = Some(file);
            Ok(())
        });
        future::ready(outcome).boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        publish(self.take_file()?, &self.location, true)
    }

    async fn abort(&mut self) -> Result<()> {
        self.file = None;
        Ok(())
    }
}

fn publish(file: StagedFile, location: &Path, overwrite: bool) -> Result<PutResult> {
    let metadata = file.publish(overwrite).map_err(|error| classify(error, location))?;
    Ok(PutResult { e_tag: Some(e_tag(&metadata)), version: None })
}

fn open(location: &Path) -> Result<(File, ObjectMeta)> {
    let path = to_disk(location);
    let not_a_file = || Error::NotFound {
        path: location.to_string(),
        source: Box::new(io::Error::from(io::ErrorKind::IsADirectory)),
    };
    // Windows refuses to open a folder, where other systems open it.
    let file =
        File::open(&path).map_err(|error| if path.is_dir() { not_a_file() } else { classify(error, location) })?;
    let metadata = file.metadata().map_err(generic)?;
    if metadata.is_dir() { Err(not_a_file()) } else { Ok((file, describe(location.clone(), &metadata))) }
}

fn read_range(mut file: &File, range: Range<u64>, location: &Path) -> Result<Bytes> {
    let length = range.end - range.start;
    let mut bytes = Vec::with_capacity(usize::try_from(length).map_err(generic)?);
    file.seek(SeekFrom::Start(range.start)).and_then(|_| file.take(length).read_to_end(&mut bytes)).map_err(generic)?;
    if (bytes.len() as u64) < length {
        return Err(Error::Precondition { path: location.to_string(), source: "it shrank while it was read".into() });
    }
    Ok(bytes.into())
}

/// The subfolders, and the files whose paths come after `offset`.
fn read_folder(folder: &Path, offset: &Path) -> io::Result<ListResult> {
    let mut found = ListResult { common_prefixes: Vec::new(), objects: Vec::new() };
    let entries = match fs::read_dir(to_disk(folder)) {
        Err(error) if is_absent(&error) => return Ok(found),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_str().filter(|name| !is_temporary(name));
        let Some(part) = name.and_then(|name| PathPart::parse(name).ok()) else { continue };
        let location = folder.clone().join(part);
        if location <= *offset && entry.file_type().is_ok_and(|kind| kind.is_file()) {
            continue;
        }
        match fs::metadata(entry.path()) {
            Ok(metadata) if metadata.is_dir() => found.common_prefixes.push(location),
            Ok(metadata) if location > *offset => found.objects.push(describe(location, &metadata)),
            Err(error) if !is_absent(&error) => return Err(error),
            _ => {}
        }
    }
    found.common_prefixes.sort();
    found.objects.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(found)
}

/// Whether the folder is a symbolic link to one that its own path passes through.
fn links_upwards(folder: &Path) -> bool {
    let folder = to_disk(folder);
    let resolved = |path: &std::path::Path| fs::canonicalize(path).ok();
    folder.is_symlink() && folder.ancestors().skip(1).any(|above| resolved(above) == resolved(&folder))
}

fn describe(location: Path, metadata: &Metadata) -> ObjectMeta {
    let last_modified = metadata.modified().unwrap_or(UNIX_EPOCH).into();
    ObjectMeta { location, last_modified, size: metadata.len(), e_tag: Some(e_tag(metadata)), version: None }
}

/// A program can set the modification time back, but not the change time.
#[cfg(unix)]
pub(crate) fn e_tag(file: &Metadata) -> String {
    use std::fmt::Write;
    use std::os::unix::fs::MetadataExt;
    // `format!` would grow it three times for each file of a listing.
    let mut tag = String::with_capacity(48);
    let size = file.len();
    let modified = file.mtime();
    let changed = file.ctime();
    write!(tag, "{size:x}-{modified:x}.{:x}-{changed:x}.{:x}", file.mtime_nsec(), file.ctime_nsec()).ok();
    tag
}

/// Stable Rust gives no change time here, so the creation time stands in.
#[cfg(not(unix))]
pub(crate) fn e_tag(file: &Metadata) -> String {
    let nanos = |time: io::Result<std::time::SystemTime>| {
        time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_nanos()
    };
    format!("{:x}-{:x}-{:x}", file.len(), nanos(file.modified()), nanos(file.created()))
}

fn classify(error: io::Error, location: &Path) -> Error {
    let path = location.to_string();
    match error.kind() {
        io::ErrorKind::AlreadyExists => Error::AlreadyExists { path, source: error.into() },
        _ if is_absent(&error) => Error::NotFound { path, source: error.into() },
        _ => generic(error),
    }
}

fn generic(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic { store: NAME, source: error.into() }
}
