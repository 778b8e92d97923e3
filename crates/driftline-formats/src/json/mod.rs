//! JSON Lines and JSON documents.
//!
//! `layout` tells the two apart. Lines are cut into splits wherever one ends, and a document by
//! `document`, once `envelope` has found its records in its `outline`.
//! Either way `records` feeds a block of records to `parse`, which files each value
//! under its path in a `tree`. From there `survey` gathers evidence, `keys` settles the columns,
//! and `arrays` builds them. A `sketch` leaves most evidence to be gathered while splits are decoded.

mod arrays;
mod decode;
mod document;
mod envelope;
mod keys;
mod layout;
mod outline;
mod parse;
mod profile;
mod records;
mod scalars;
mod sketch;
mod survey;
#[cfg(test)]
mod tests;
mod texts;
mod tree;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::source::{Decoded, MAX_COLUMNS, Profile, ReadRequest, Source, Split};
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result};
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::OnceCell;

use self::arrays::MAX_RECORD_CELLS;
pub use self::arrays::decode_json_cells;
use self::keys::Keys;
use self::layout::{Framing, Layout};
use self::sketch::{Sketch, SplitObserver};
use crate::limits::{MAX_LEVELS, record_too_long};
use crate::sketch::Pending;
use crate::{Blob, Context};

#[derive(Debug)]
struct JsonSource {
    file: Arc<File>,
    /// A plan goes by position, and only the whole file says which key has which.
    profiled: OnceCell<(Profile, Arc<Keys>)>,
    recalled: OnceCell<Arc<Keys>>,
    sketch: Pending<Sketch>,
}

#[derive(Debug)]
struct File {
    name: String,
    blob: Arc<dyn Blob>,
    layout: Layout,
    null_values: Vec<String>,
    context: Context,
}

pub(crate) async fn open(
    name: &str,
    blob: Arc<dyn Blob>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    let layout = Layout::find(name, blob.as_ref(), options).await.map_err(|error| error.in_file(name))?;
    let null_values = options.null_values.clone().unwrap_or_default();
    let file = Arc::new(File { name: name.into(), blob, layout, null_values, context: context.clone() });
    Ok(Arc::new(JsonSource { file, profiled: OnceCell::new(), recalled: OnceCell::new(), sketch: Pending::default() }))
}

impl JsonSource {
    async fn profiled(&self) -> Result<&(Profile, Arc<Keys>)> {
        let profiled = self.profiled.get_or_try_init(async || match self.sketch.take() {
            Some(sketch) => sketch.complete(&self.file).await,
            None => profile::profile(&self.file).await,
        });
        profiled.await.map_err(|error| error.in_file(self.name()))
    }
}

#[async_trait]
impl Source for JsonSource {
    fn name(&self) -> &str {
        &self.file.name
    }

    fn discover(&self) -> Option<Profile> {
        None
    }

    async fn profile(&self) -> Result<Profile> {
        Ok(self.profiled().await?.0.clone())
    }

    async fn sketch(&self, sample_bytes: usize) -> Result<Option<Profile>> {
        let is_small = self.file.blob.size() <= 4 * sample_bytes as u64;
        if is_small || self.file.layout.framing == Framing::Document || self.profiled.initialized() {
            return Ok(None);
        }
        // The first fault of a sample may not be the file's first.
        let Ok((profile, sketch)) = Sketch::of(&self.file, sample_bytes).await else { return Ok(None) };
        self.sketch.set(sketch);
        Ok(Some(profile))
    }

    fn recall(&self, memo: &str) -> Result<()> {
        let _ = self
            .recalled
            .set(Arc::new(serde_json::from_str(memo).map_err(|error| Error::wrap(ErrorCode::Internal, error))?));
        Ok(())
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        let (keys, split_observer) = match self.sketch.get() {
            Some(sketch) => (Arc::clone(&sketch.keys), SplitObserver::of(sketch, split)),
            None if let Some(keys) = self.recalled.get() => (Arc::clone(keys), None),
            None => (Arc::clone(&self.profiled().await?.1), None),
        };
        let file = Arc::clone(&self.file);
        let text = self.file.blob.read(split.start..split.end).await?;
        Ok(stream::iter(decode::SplitDecoder::new(file, keys, text, split, request, split_observer)).boxed())
    }
}

fn too_deep() -> Error {
    Error::new(ErrorCode::LimitExceeded, format!("values are nested deeper than the limit of {MAX_LEVELS} levels"))
        .with_field("limit", MAX_LEVELS)
        .with_hint("flatten the records, or write their deepest parts as strings")
}

fn too_many_keys() -> Error {
    Error::new(
        ErrorCode::LimitExceeded,
        format!("counting nested keys, there are more than the limit of {MAX_COLUMNS} columns"),
    )
    .with_field("limit", MAX_COLUMNS)
    .with_hint("where keys are data, such as ids or dates, write a list of objects instead")
}

fn too_many_cells() -> Error {
    Error::new(
        ErrorCode::LimitExceeded,
        format!("a record's lists have more than the limit of {MAX_RECORD_CELLS} values, counting absent keys"),
    )
    .with_field("limit", MAX_RECORD_CELLS)
    .with_hint(format!("give the column the type json in a contract, or name the list with {}", Opt::Records))
}

fn too_long() -> Error {
    record_too_long("write the rows as one array of objects, or as one object to a line")
}

fn malformed(why: &str) -> Error {
    Error::new(ErrorCode::DamagedFile, format!("the JSON is malformed: {why}")).with_hint(format!(
        "have the file sent again, or give {} if each line is meant to be a record",
        Opt::ReadAs.with("jsonl")
    ))
}
