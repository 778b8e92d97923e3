//! How much of a Parquet or Arrow file is held at once, and what the library's reader alone would lose.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, BinaryArray, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrow::ipc::writer::FileWriter;
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::source::{Decoded, ReadPlan, ReadRequest, Reading};
use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_formats::{Blob, Context, open};
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::data_type::FixedLenByteArrayType;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::{blob, options, read, run};

#[derive(Debug)]
struct Watched {
    content: Bytes,
    longest_read: AtomicU64,
    /// A read that includes this byte fails.
    fault: u64,
}

#[async_trait]
impl Blob for Watched {
    fn size(&self) -> u64 {
        self.content.size()
    }

    async fn read_exact(&self, range: Range<u64>) -> Result<Bytes> {
        self.longest_read.fetch_max(range.end - range.start, Ordering::Relaxed);
        if range.contains(&self.fault) {
            Err(Error::new(ErrorCode::StorageFailed, "no answer"))
        } else {
            self.content.read_exact(range).await
        }
    }
}

pub(crate) fn parquet_of(batch: &RecordBatch, properties: WriterProperties) -> Vec<u8> {
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// Shows `look` each batch of a file of one split.
fn scan(blob: Arc<dyn Blob>, columns: Vec<Option<Reading>>, mut look: impl FnMut(Decoded)) -> Result<()> {
    run(async {
        let source = open("drop", blob, &options(""), &Context::new(1)).await?.sources.remove(0);
        let [split] = source.profile().await?.splits.try_into().unwrap();
        let request = ReadRequest::new(ReadPlan { columns, pad_short_rows: false }, [0]);
        let mut batches = source.read(&split, request).await?;
        while let Some(batch) = batches.try_next().await? {
            look(batch);
        }
        Ok(())
    })
}

#[test]
fn a_large_row_group_is_fetched_in_pieces() {
    let values = BinaryArray::from_iter_values((0..70_u8).map(|row| vec![row; 1 << 20]));
    let batch = RecordBatch::try_from_iter([("picture", Arc::new(values.clone()) as ArrayRef)]).unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_write_batch_size(1);
    let content = Bytes::from(parquet_of(&batch, properties.build()));
    let watched = |fault| Arc::new(Watched { content: content.clone(), longest_read: AtomicU64::new(0), fault });
    let plan = || vec![Some(Reading::new("picture", Type::Binary))];

    let sound = watched(u64::MAX);
    let mut rows = 0;
    let compare = |batch: Decoded| {
        assert!(batch.columns[0].to_data() == values.slice(rows, batch.lines.len()).to_data());
        rows += batch.lines.len();
    };
    scan(sound.clone(), plan(), compare).unwrap();
    assert_eq!(rows, 70);
    assert!(sound.longest_read.load(Ordering::Relaxed) < 16 << 20);
    assert_eq!(
        scan(watched(40 << 20), plan(), drop),
        Err(Error::new(ErrorCode::StorageFailed, "no answer").in_file("drop"))
    );
}

/// A long text that is stored once for 200 rows, after their numbers.
fn with_a_repeated_text() -> [Vec<u8>; 2] {
    let long = Arc::new(StringArray::from(vec!["x".repeat(200_000)]));
    let texts: ArrayRef = Arc::new(DictionaryArray::new(Int32Array::from(vec![0; 200]), long));
    let numbers = Int32Array::from_iter_values((0..200).map(|row| if row % 90 == 0 { 70_000 + row } else { row }));
    let batch = RecordBatch::try_from_iter([("n", Arc::new(numbers) as ArrayRef), ("terms", texts)]).unwrap();
    let mut ipc = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    ipc.write(&batch).unwrap();
    [parquet_of(&batch, WriterProperties::new()), ipc.into_inner().unwrap()]
}

#[test]
fn a_batch_is_bounded_by_its_decoded_size() {
    for file in with_a_repeated_text() {
        let terms = Reading { may_reject: true, ..Reading::new("terms", Type::TEXT) };
        let mut sizes = Vec::new();
        let plan = vec![Some(Reading::new("n", Type::Int32)), Some(terms)];
        scan(blob(file), plan, |batch| sizes.push(batch.lines.len())).unwrap();
        assert_eq!(sizes, [83, 83, 34]);
    }
}

#[test]
fn a_reject_has_its_own_row_where_whole_rows_come_in_shorter_batches() {
    for file in with_a_repeated_text() {
        let mut starts = Vec::new();
        let look = |batch: Decoded| starts.extend(batch.rejects.iter().map(|reject| reject.raw_line[..11].to_owned()));
        scan(blob(file), vec![Some(Reading::new("n", Type::Int16)), None], look).unwrap();
        assert_eq!(starts, [r#"{"n":70000,"#, r#"{"n":70090,"#, r#"{"n":70180,"#]);
    }
}

#[test]
fn an_interval_keeps_its_months() {
    let schema = "message m { required fixed_len_byte_array(12) term (INTERVAL);
        required group g { required fixed_len_byte_array(12) inner (INTERVAL); } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::new(WriterProperties::new())).unwrap();
    let mut group = file.next_row_group().unwrap();
    for parts in [[14, 2, 0], [1, 0, 3_600_000_000_u32]] {
        let mut column = group.next_column().unwrap().unwrap();
        let value = parts.map(u32::to_le_bytes).concat();
        column.typed::<FixedLenByteArrayType>().write_batch(&[value.into()], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let table = read("a.parquet", file.into_inner().unwrap(), "");
    assert_eq!(table.rows, [["14 mons 2 days", r#"{"inner":"1 mons 1000 hours"}"#]]);
}
