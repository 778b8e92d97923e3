//! Arrow IPC, as a file or as a stream. A split is a run of batches that share their dictionaries.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::convert::fb_to_schema;
use arrow::ipc::reader::{FileDecoder, read_footer_length};
use arrow::ipc::{Block, MetadataVersion, root_as_footer, root_as_message};
use driftline_core::source::Split;
use driftline_core::{Error, ErrorCode, Result};
use futures::stream::{self, StreamExt, TryStreamExt};

use super::ipc_sizes::{check_claims, shared_row_bytes};
use super::{Batches, Container, damaged, fetch, guarded, rows_per_batch, unreadable};
use crate::Blob;

const FILE_MAGIC: &[u8] = b"ARROW1";
/// Comes before a message's length, except from the oldest writers.
const CONTINUATION: [u8; 4] = [0xFF; 4];

#[derive(Debug)]
pub(super) struct IpcFile {
    blob: Arc<dyn Blob>,
    schema: SchemaRef,
    runs: Vec<Run>,
}

#[derive(Clone, Debug, Default)]
struct Run {
    dictionaries: Arc<Vec<(i64, Block)>>,
    batches: Vec<Block>,
    rows: u64,
    bytes: u64,
}

enum Message {
    Schema(SchemaRef),
    Dictionary { id: i64, is_delta: bool },
    Batch { rows: u64 },
}

impl IpcFile {
    pub(super) async fn open(blob: Arc<dyn Blob>, run_bytes: u64) -> Result<Self> {
        let is_file = blob.read(0..FILE_MAGIC.len() as u64).await? == FILE_MAGIC;
        let messages = if is_file { list_file(blob.as_ref()).await? } else { list_stream(blob.as_ref()).await? };
        let mut schema = None;
        let mut runs = Vec::<Run>::new();
        let mut dictionaries = Arc::new(Vec::new());
        for (message, block) in messages {
            match message {
                Message::Schema(found) if schema.is_none() => schema = Some(found),
                Message::Schema(_) => return Err(damaged("it has a second schema")),
                Message::Dictionary { id, is_delta } => {
                    let dictionaries = Arc::make_mut(&mut dictionaries);
                    dictionaries.retain(|(known, _)| is_delta || *known != id);
                    dictionaries.push((id, block));
                }
                Message::Batch { rows: 0 } => {}
                Message::Batch { rows } => {
                    let has_room = |run: &Run| run.bytes < run_bytes && Arc::ptr_eq(&run.dictionaries, &dictionaries);
                    let mut run = (runs.pop_if(|run| has_room(run)))
                        .unwrap_or_else(|| Run { dictionaries: Arc::clone(&dictionaries), ..Run::default() });
                    run.batches.push(block);
                    run.rows = run.rows.saturating_add(rows);
                    run.bytes += block.bodyLength().cast_unsigned();
                    runs.push(run);
                }
            }
        }
        Ok(Self { blob, schema: schema.ok_or_else(|| damaged("it has no schema"))?, runs })
    }
}

impl Container for IpcFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn splits(&self) -> Vec<Split> {
        let split = |(run, start): (&Run, u64)| Split {
            start,
            end: start + 1,
            rows: run.rows,
            bytes: run.bytes,
            ..Split::default()
        };
        self.runs.iter().zip(0..).map(split).collect()
    }

    fn batches(&self, split: &Split, columns: &[usize]) -> Result<Batches> {
        let run = self.runs.get(split.start as usize).ok_or_else(|| damaged("a batch is missing"))?;
        let dictionaries = run.dictionaries.iter().map(|(_, block)| (true, *block));
        let blocks: Vec<_> = dictionaries.chain(run.batches.iter().map(|block| (false, *block))).collect();
        // With this version the decoder takes each message's word for its own.
        let mut decoder =
            FileDecoder::new(Arc::clone(&self.schema), MetadataVersion::V1).with_projection(columns.into());
        let blob = Arc::clone(&self.blob);
        let fetched = stream::iter(blocks).then(move |(is_dictionary, block)| {
            let blob = Arc::clone(&blob);
            async move { Ok::<_, Error>((is_dictionary, block, fetch(blob.as_ref(), range_of(&block)).await?)) }
        });
        let decoded = fetched.map(move |fetched| {
            let (is_dictionary, block, bytes) = fetched?;
            let (header, body) = bytes.split_at(block.metaDataLength() as usize);
            let message = header.strip_prefix(&CONTINUATION).unwrap_or(header).get(4..).unwrap_or_default();
            check_claims(root_as_message(message).map_err(damaged)?, body)?;
            let buffer = Buffer::from(bytes);
            let batch = guarded(|| match is_dictionary {
                true => decoder.read_dictionary(&block, &buffer).map(|()| None),
                false => decoder.read_record_batch(&block, &buffer),
            })?;
            Ok::<_, Error>(stream::iter(batch.into_iter().flat_map(slices).map(Ok)))
        });
        Ok(decoded.try_flatten().boxed())
    }
}

pub(super) fn slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    let most = rows_per_batch(batch.columns().iter().map(shared_row_bytes).fold(0, u64::saturating_add));
    (0..rows).step_by(most).map(move |start| batch.slice(start, most.min(rows - start)))
}

fn range_of(block: &Block) -> Range<u64> {
    let start = block.offset().cast_unsigned();
    start..start + u64::from(block.metaDataLength().cast_unsigned()) + block.bodyLength().cast_unsigned()
}

async fn list_file(blob: &dyn Blob) -> Result<Vec<(Message, Block)>> {
    let not_ended = || damaged("it does not end as an Arrow file does");
    let end = blob.size().checked_sub(10).ok_or_else(not_ended)?;
    let ending = blob.read(end..blob.size()).await?;
    let length = ending.first_chunk().and_then(|bytes| read_footer_length(*bytes).ok()).ok_or_else(not_ended)?;
    let bytes = blob.read(end.checked_sub(length as u64).ok_or_else(not_ended)?..end).await?;
    let (schema, offsets) = {
        let footer = root_as_footer(&bytes).map_err(damaged)?;
        let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
        let offsets: Vec<u64> = blocks.map(|block| block.offset().cast_unsigned()).collect();
        (read_schema(footer.schema().ok_or_else(not_ended)?)?, offsets)
    };
    let mut messages = vec![(schema, Block::default())];
    for offset in offsets {
        messages.push(read_message(blob, offset).await?.ok_or_else(|| damaged("a batch is missing"))?);
    }
    Ok(messages)
}

/// A stream that lacks its end mark is taken to be cut off.
async fn list_stream(blob: &dyn Blob) -> Result<Vec<(Message, Block)>> {
    let mut messages = Vec::new();
    let mut offset = 0;
    while let Some((message, block)) = read_message(blob, offset).await? {
        offset = range_of(&block).end;
        messages.push((message, block));
    }
    if blob.size() - offset > 8 { Err(damaged("more follows the end of the stream")) } else { Ok(messages) }
}

/// Gives `None` at the end mark.
async fn read_message(blob: &dyn Blob, offset: u64) -> Result<Option<(Message, Block)>> {
    let opening = blob.read(offset..offset.saturating_add(8)).await?;
    let (prefix, rest) = opening.strip_prefix(&CONTINUATION).map_or((4, &opening[..]), |rest| (8, rest));
    let length = u32::from_le_bytes(*rest.first_chunk().ok_or_else(|| damaged("it lacks its end mark"))?);
    if length == 0 {
        return Ok(None);
    }
    let body_start = offset + prefix + u64::from(length);
    let bytes = fetch(blob, offset + prefix..body_start).await?;
    let header = root_as_message(&bytes).map_err(damaged)?;
    if header.bodyLength().cast_unsigned() > blob.size() - body_start {
        return Err(damaged("it ends inside a batch"));
    }
    let message = if let Some(schema) = header.header_as_schema() {
        read_schema(schema)?
    } else if let Some(dictionary) = header.header_as_dictionary_batch() {
        Message::Dictionary { id: dictionary.id(), is_delta: dictionary.isDelta() }
    } else {
        // A count of rows reads no column, so it must not rest on one number.
        let is_agreed = |batch: &arrow::ipc::RecordBatch| {
            batch.nodes().into_iter().flatten().next().is_none_or(|first| first.length() == batch.length())
        };
        let rows = header.header_as_record_batch().filter(is_agreed).and_then(|batch| batch.length().try_into().ok());
        Message::Batch { rows: rows.ok_or_else(|| damaged("a message is not a batch of rows"))? }
    };
    let header_bytes = (body_start - offset).try_into().map_err(unreadable)?;
    Ok(Some((message, Block::new(offset.cast_signed(), header_bytes, header.bodyLength()))))
}

fn read_schema(schema: arrow::ipc::Schema) -> Result<Message> {
    if !schema.endianness().equals_to_target_endianness() {
        return Err(Error::new(ErrorCode::UnsupportedFile, "the file has another machine's byte order")
            .with_hint("have it sent as Parquet"));
    }
    guarded(|| Ok::<_, Infallible>(Message::Schema(Arc::new(fb_to_schema(schema)))))
}
