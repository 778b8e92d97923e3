//! Single store operations, with errors that name the place.

use std::ops::Range;

use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{Location, Syncing, storage_error};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt, PutMode};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};

/// How many small files are read at a time.
pub(crate) const AT_ONCE: usize = 16;

/// The name of a file below a folder.
pub(crate) fn name_below(folder: &Location, path: &Path) -> String {
    path.parts().skip(folder.path.parts().count()).collect::<Path>().into()
}

pub(crate) fn failed_at(location: &Location) -> impl Fn(object_store::Error) -> Error {
    |error| storage_error(error, &location.shown)
}

fn if_found<T>(outcome: object_store::Result<T>, location: &Location) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(failed_at(location)),
    }
}

pub(crate) async fn read(file: &Location) -> Result<Option<Bytes>> {
    if_found(async { file.store.get(&file.path).await?.bytes().await }.await, file)
}

/// Gives nothing unless there is a file here.
pub(crate) async fn head(file: &Location) -> Result<Option<ObjectMeta>> {
    if_found(file.store.head(&file.path).await, file)
}

pub(crate) async fn size(file: &Location) -> Result<Option<u64>> {
    Ok(head(file).await?.map(|meta| meta.size))
}

pub(crate) async fn overwrite(file: &Location, bytes: Bytes) -> Result<()> {
    file.store.put(&file.path, bytes.into()).await.map(drop).map_err(failed_at(file))
}

/// Gives false if the file was there already.
pub(crate) async fn create(file: &Location, bytes: Bytes) -> Result<bool> {
    create_syncing(file, bytes, Syncing::Whole).await
}

pub(crate) async fn create_syncing(file: &Location, bytes: Bytes, syncing: Syncing) -> Result<bool> {
    match file.store.put_opts(&file.path, bytes.into(), syncing.options(PutMode::Create)).await {
        Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
        outcome => outcome.map(|_| true).map_err(failed_at(file)),
    }
}

pub(crate) async fn remove(file: &Location) -> Result<()> {
    if_found(file.store.delete(&file.path).await, file).map(drop)
}

/// The names of a folder's files and subfolders.
pub(crate) async fn children(folder: &Location) -> Result<Vec<String>> {
    let listed = folder.store.list_with_delimiter(Some(&folder.path)).await.map_err(failed_at(folder))?;
    let paths = listed.common_prefixes.iter().chain(listed.objects.iter().map(|object| &object.location));
    Ok(paths.filter_map(|path| path.filename().map(String::from)).collect())
}

/// Numbers in names are padded, so that names sort as numbers do.
pub(crate) fn padded(number: u64) -> String {
    format!("{number:020}")
}

/// In order, the numbers greater than `floor` with which the names of a folder's files begin.
pub(crate) async fn numbers_above(folder: &Location, floor: u64) -> Result<Vec<u64>> {
    let mut numbers: Vec<u64> = listed_numbers(folder, floor).try_collect().await?;
    numbers.sort_unstable();
    Ok(numbers)
}

/// Lists no further than it must.
pub(crate) async fn has_number_above(folder: &Location, floor: u64) -> Result<bool> {
    Ok(listed_numbers(folder, floor).try_next().await?.is_some())
}

fn listed_numbers(folder: &Location, floor: u64) -> BoxStream<'_, Result<u64>> {
    let number = move |file: &Path| {
        let name = file.filename().filter(|_| file.parent().as_ref() == Some(&folder.path))?;
        name.split('.').next()?.parse().ok().filter(|number| *number > floor)
    };
    let listed = folder.store.list_with_offset(Some(&folder.path), &folder.child(&padded(floor)).path);
    listed.try_filter_map(move |file| future::ok(number(&file.location))).map_err(failed_at(folder)).boxed()
}

pub(crate) async fn read_range(file: &Location, range: Range<u64>) -> Result<Bytes> {
    file.store.get_range(&file.path, range).await.map_err(failed_at(file))
}

pub(crate) async fn read_footer(file: &Location, size: u64) -> Result<ParquetMetaData> {
    let end = size.saturating_sub(FOOTER_SIZE as u64);
    let tail = FooterTail::try_from(&read_range(file, end..size).await?[..])
        .map_err(|error| Error::wrap(ErrorCode::DamagedTarget, error))?;
    let footer = read_range(file, end.saturating_sub(tail.metadata_length() as u64)..end).await?;
    ParquetMetaDataReader::decode_metadata(&footer).map_err(|error| Error::wrap(ErrorCode::DamagedTarget, error))
}
