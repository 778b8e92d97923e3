//! Arrow batches, such as a query's, as an input.

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use driftline_core::Result;
use driftline_core::target::Compression;
use driftline_formats::Context;
use driftline_parquet::FileWriter;
use futures::{Stream, TryStreamExt};

use super::{File, Listing};
use crate::request::Runtime;

/// The same rows must give the same bytes, however they came in batches.
const ROWS_PER_BATCH: usize = 8192;

/// Keeps the rows as a temporary Parquet file, which the ledger knows by `name` and by its content.
pub(crate) async fn collect(
    runtime: &Runtime,
    name: &str,
    schema: SchemaRef,
    mut batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
) -> Result<Listing> {
    let context = Context::new(runtime.threads());
    let options = runtime.write_options(schema.fields().len(), Compression::default());
    let mut writer = FileWriter::new(schema.clone(), options)?;
    let mut even = BatchCoalescer::new(schema, ROWS_PER_BATCH);
    let mut file = context.spool_writer();
    let mut has_ended = false;
    while !has_ended {
        match batches.try_next().await? {
            Some(batch) => even.push_batch(batch)?,
            None => {
                even.finish_buffered_batch()?;
                has_ended = true;
            }
        }
        while let Some(batch) = even.next_completed_batch() {
            writer.write(&batch)?;
        }
        writer.take_output().iter().try_for_each(|piece| file.write(piece))?;
    }
    let (last_pieces, _) = writer.finish()?;
    last_pieces.iter().try_for_each(|piece| file.write(piece))?;
    Ok(Listing::of(File::known_by_content(name, name, file.into_blob()?, &context).await?))
}
