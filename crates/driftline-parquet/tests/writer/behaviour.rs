//! Sizes, limits, joining and refusals.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Int32Type, Schema};
use bytes::Bytes;
use driftline_core::target::WriteOptions;
use driftline_parquet::{FileWriter, row_group_range};
use parquet::basic::Encoding;
use xxhash_rust::xxh3::xxh3_64;

use crate::files::{ROOMY, footer, read, write};

fn batch<const N: usize>(columns: [ArrayRef; N]) -> RecordBatch {
    let columns = columns.into_iter().enumerate().map(|(index, array)| (format!("c{index}"), array, true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn texts(values: impl IntoIterator<Item = String>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

fn noise(row: i64) -> i64 {
    xxh3_64(&row.to_le_bytes()) as i64
}

fn write_whole(batch: &RecordBatch, options: WriteOptions) -> Bytes {
    write(&batch.schema(), std::slice::from_ref(batch), options)
}

#[test]
fn a_file_without_rows_keeps_its_fields_and_their_metadata() {
    let metadata = HashMap::from([("comment".into(), "Net of tax".into())]);
    let schema = Arc::new(Schema::new(vec![Field::new("fee", DataType::Int64, true).with_metadata(metadata)]));
    let empty = RecordBatch::new_empty(schema);
    assert_eq!(read(&write_whole(&empty, ROOMY)), empty);
}

#[test]
fn each_column_gets_the_encoding_that_suits_it() {
    let rows = || 0..2000;
    let table = batch([
        integers(rows()),
        integers(rows().map(|row| noise(row % 5))),
        integers(rows().map(noise)),
        texts(rows().map(|row| format!("kind {}", row % 5))),
        texts(rows().map(|row| format!("name {row}"))),
    ]);
    let footer = footer(&write_whole(&table, ROOMY));
    let special = |encoding: &Encoding| ![Encoding::PLAIN, Encoding::RLE].contains(encoding);
    let chosen: Vec<_> = footer.row_group(0).columns().iter().map(|chunk| chunk.encodings().find(special)).collect();
    let dictionary = Some(Encoding::RLE_DICTIONARY);
    let expected =
        [Some(Encoding::DELTA_BINARY_PACKED), dictionary, None, dictionary, Some(Encoding::DELTA_LENGTH_BYTE_ARRAY)];
    assert_eq!(chosen, expected);
}

#[test]
fn dictionaries_that_fill_in_mid_chunk_lose_nothing() {
    let values = || (0..100_000).map(|row| noise(if row < 40_000 { row % 3 } else { row }));
    let table = batch([integers(values()), texts(values().map(|value| value.to_string()))]);
    let batches: Vec<_> = (0..20).map(|index| table.slice(index * 5000, 5000)).collect();
    let file = write(&table.schema(), &batches, ROOMY);
    assert_eq!(read(&file), table);
    for chunk in footer(&file).row_group(0).columns() {
        assert!(chunk.dictionary_page_offset().is_some());
    }
}

#[test]
fn constants_counters_and_nulls_take_next_to_no_room() {
    let files = 100;
    let rows = 750;
    let file_batch = |number: usize| {
        let name = texts([format!("drop-{number}.csv")]);
        let name = DictionaryArray::<Int32Type>::new(vec![0; rows].into(), name);
        batch([
            integers(vec![7; rows]),
            Arc::new(name),
            integers(2..2 + rows as i64),
            new_null_array(&DataType::Utf8, rows),
        ])
    };
    let schema = batch([integers([]), texts([]), integers([]), texts([])]).schema();
    let file = write(&schema, &(0..files).map(file_batch).collect::<Vec<_>>(), ROOMY);
    assert!(file.len() < files * rows / 8, "{} bytes", file.len());
    assert_eq!(read(&file).column(1).as_string::<i32>().value(rows), "drop-1.csv");
}

#[test]
fn row_groups_fit_the_memory_even_when_one_batch_does_not() {
    let memory_per_writer = 200_000;
    let table = batch([integers((0..100_000).map(noise))]);
    let footer = footer(&write_whole(&table, WriteOptions { memory_per_writer, ..ROOMY }));
    assert!((4..10).contains(&footer.num_row_groups()), "{} row groups", footer.num_row_groups());
    assert!(footer.row_groups().iter().all(|group| group.compressed_size() < memory_per_writer as i64));
}

#[test]
fn ten_thousand_columns_share_a_row_group() {
    let kinds = [integers(0..20), texts((0..20).map(|row| format!("kind {}", row % 3)))];
    let columns = (0..10_000).map(|index| (format!("c{index}"), kinds[index % 2].clone()));
    let table = RecordBatch::try_from_iter(columns).unwrap();
    let file = write(&table.schema(), &[table.slice(0, 10), table.slice(10, 10)], ROOMY);
    assert_eq!(footer(&file).num_row_groups(), 1);
    assert_eq!(read(&file), table);
}

#[test]
fn joined_files_keep_their_rows_and_statistics() {
    let part = |start: i64| {
        let rows = || start..start + 100;
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(rows().map(|row| Some([Some(row as i32)])));
        batch([integers(rows()), texts(rows().map(|row| format!("{:é<70}", row % 2))), Arc::new(lists)])
    };
    let parts = [part(0), part(100), part(200)];
    let mut writer = FileWriter::new(parts[0].schema(), ROOMY).unwrap();
    writer.write(&parts[0]).unwrap();
    let sources = [write_whole(&parts[1], ROOMY), write_whole(&parts[2], ROOMY)];
    for source in &sources {
        let footer = footer(source);
        let range = row_group_range(footer.row_group(0));
        writer.append_row_group(footer.row_group(0), source.slice(range.start as usize..range.end as usize)).unwrap();
    }
    let mut pieces = writer.take_output();
    assert_eq!(pieces.concat().len() as u64, writer.bytes_written());
    pieces.extend(writer.finish().unwrap().0);

    let joined = pieces.concat().into();
    assert_eq!(read(&joined), concat_batches(&parts[0].schema(), &parts).unwrap());
    for (copy, source) in footer(&joined).row_groups()[1..].iter().zip(&sources) {
        for (copied, original) in copy.columns().iter().zip(footer(source).row_group(0).columns()) {
            assert_eq!(copied.statistics().unwrap(), original.statistics().unwrap());
        }
    }
}

#[test]
fn rows_that_do_not_fit_the_schema_are_errors() {
    let schema = Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, false)]));
    for (rows, cause) in [
        (batch([texts(["a".into()])]), "column `id` is Int64, but its rows are Utf8"),
        (batch([new_null_array(&DataType::Int64, 1)]), "column `id` is not nullable, but holds a null"),
        (batch([integers([1]), integers([2])]), "the file has 1 columns, but the rows have 2"),
    ] {
        let error = FileWriter::new(schema.clone(), ROOMY).unwrap().write(&rows).unwrap_err();
        assert_eq!(error.to_string(), format!("cannot write Parquet: {cause}"));
    }
}

#[test]
fn a_writer_moves_between_threads() {
    let writer = FileWriter::new(batch([integers([])]).schema(), ROOMY).unwrap();
    let (_, metadata) = std::thread::spawn(|| writer.finish().unwrap()).join().unwrap();
    assert_eq!(metadata.file_metadata().num_rows(), 0);
}
