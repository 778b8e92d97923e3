use std::collections::HashMap;

use ::parquet::arrow::ArrowWriter;
use ::parquet::data_type::{Int96, Int96Type};
use ::parquet::file::properties::WriterProperties;
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;
use arrow::array::*;
use arrow::datatypes::{DataType, Field, Int32Type, Int64Type, Schema};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use driftline_core::ErrorKind;

use super::*;
use crate::sift::testing::{block_on, readings, rows};

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// The batch as Parquet, an IPC file and an IPC stream, each in pieces of two rows.
fn written(batch: &RecordBatch) -> [Vec<u8>; 3] {
    let mut parquet = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    for start in (0..batch.num_rows()).step_by(2) {
        let piece = batch.slice(start, 2.min(batch.num_rows() - start));
        parquet.write(&piece).unwrap();
        parquet.flush().unwrap();
        file.write(&piece).unwrap();
        stream.write(&piece).unwrap();
    }
    [parquet.into_inner().unwrap(), file.into_inner().unwrap(), stream.into_inner().unwrap()]
}

fn open(bytes: &[u8]) -> Result<Arc<dyn Source>> {
    let blob = Arc::new(Bytes::copy_from_slice(bytes));
    let options = ReadOptions::default();
    let context = Context::new(2);
    match bytes.starts_with(b"PAR1") {
        true => block_on(open_parquet("drop", blob, &options, &context)),
        false => block_on(open_ipc("drop", blob, &options, &context)),
    }
}

fn declared(source: &Arc<dyn Source>) -> Result<Vec<Column>> {
    let declared = |column: SourceColumn| match column.offer {
        Offer::Declared(column) => *column,
        other => panic!("{other:?} is not declared"),
    };
    Ok(block_on(source.profile())?.columns.into_iter().map(declared).collect())
}

/// The declared types, and then the rows in those types.
fn read(bytes: &[u8]) -> Result<Vec<String>> {
    let source = open(bytes)?;
    let types: Vec<String> = declared(&source)?.iter().map(|column| column.ty.to_string()).collect();
    let rows = rows(&source, readings(&types.iter().map(String::as_str).collect::<Vec<_>>()))?;
    Ok(std::iter::once(types.join("|")).chain(rows).collect())
}

fn orders() -> RecordBatch {
    batch(vec![
        ("id", Arc::new(UInt32Array::from(vec![Some(1), Some(70_000), None]))),
        ("zone", Arc::new(DictionaryArray::<Int32Type>::from_iter(["east", "west", "east"]))),
    ])
}

#[test]
fn every_container_gives_the_same_rows_and_rejects() {
    for bytes in written(&orders()) {
        assert_eq!(
            read(&bytes).unwrap(),
            ["int64|string", r#"1: 1|"east""#, r#"2: 70000|"west""#, r#"3: null|"east""#]
        );
        let mut plan = readings(&["int16"]);
        plan.columns.iter_mut().flatten().for_each(|id| (id.required, id.may_reject) = (true, true));
        assert_eq!(
            rows(&open(&bytes).unwrap(), plan).unwrap(),
            [
                "1: ",
                r#"2! {"id":70000,"zone":"west"} -> `70000` does not fit int16"#,
                r#"3! {"id":null,"zone":"east"} -> the value is null, and the column is not nullable"#,
            ]
        );
        assert_eq!(rows(&open(&bytes).unwrap(), readings(&[])).unwrap(), ["1: ", "2: ", "3: "]);
    }
}

#[test]
fn a_stream_may_replace_its_dictionary() {
    let zones = |zone| batch(vec![("zone", Arc::new(DictionaryArray::<Int32Type>::from_iter([zone])))]);
    let mut stream = StreamWriter::try_new(Vec::new(), &zones("east").schema()).unwrap();
    ["east", "west"].into_iter().for_each(|zone| stream.write(&zones(zone)).unwrap());
    assert_eq!(read(&stream.into_inner().unwrap()).unwrap(), ["string", r#"1: "east""#, r#"2: "west""#]);
}

#[test]
fn times_that_microseconds_cannot_hold_are_text() {
    let times = batch(vec![
        ("coarse", Arc::new(TimestampNanosecondArray::from(vec![0, 0, 1000]))),
        ("fine", Arc::new(TimestampNanosecondArray::from(vec![0, 0, 1001]))),
    ]);
    for bytes in written(&times) {
        let found = read(&bytes).unwrap();
        assert_eq!(found[0], "timestamp|string");
        assert_eq!(found[3], r#"3: "1970-01-01T00:00:00.000001"|"1970-01-01T00:00:00.000001001""#);
    }
}

#[test]
fn int96_keeps_its_range_and_its_digits() {
    const LAST_DAY_OF_9999: u32 = 5_373_484;
    let schema = "message m { required int96 far; required group g { repeated int96 fine; } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let properties = Arc::new(WriterProperties::new());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, properties).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (nanos, levels) in [(1000, None), (1001, Some((&[1][..], &[0][..])))] {
        let mut column = group.next_column().unwrap().unwrap();
        let value = Int96::from(vec![nanos, 0, LAST_DAY_OF_9999]);
        column.typed::<Int96Type>().write_batch(&[value], levels.unzip().0, levels.unzip().1).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    assert_eq!(
        read(&file.into_inner().unwrap()).unwrap(),
        [
            "timestamp|struct<fine: list<string>>",
            r#"1: "9999-12-31T00:00:00.000001"|{"fine":["9999-12-31T00:00:00.000001001"]}"#
        ]
    );
}

#[test]
fn a_stored_type_counts_only_where_the_values_agree() {
    let stored = |name: &str, data_type, ty: &str| {
        Field::new(name, data_type, true).with_metadata(HashMap::from([("driftline.type".into(), ty.into())]))
    };
    let fields = vec![
        stored("a", DataType::Utf8, "time"),
        stored("b", DataType::Float64, "int64"),
        Field::new("c", DataType::Null, true),
    ];
    for bytes in written(&RecordBatch::new_empty(Arc::new(Schema::new(fields)))) {
        assert_eq!(read(&bytes).unwrap(), ["time|float64|string"]);
        assert!(declared(&open(&bytes).unwrap()).unwrap()[2].annotations.untyped);
    }
}

#[test]
fn bounds_come_only_from_statistics_that_can_be_trusted() {
    let long = "z".repeat(200);
    let [parquet, ..] = written(&batch(vec![
        ("id", Arc::new(UInt32Array::from(vec![1, u32::MAX, 5]))),
        ("rate", Arc::new(Float64Array::from(vec![1.0, f64::NAN, 2.0]))),
        ("note", Arc::new(StringArray::from(vec!["a", "b", &long]))),
    ]));
    let source = open(&parquet).unwrap();
    block_on(source.profile()).unwrap();
    assert_eq!(source.bounds(0).unwrap().greatest.as_primitive::<Int64Type>().values(), &[u32::MAX.into(), 5]);
    assert!(source.bounds(1).is_none());
    assert_eq!(source.bounds(2).unwrap().greatest.as_string::<i32>().iter().collect::<Vec<_>>(), [Some("b"), None]);
}

#[test]
fn a_damaged_file_is_refused_by_name() {
    let is_refusal = |error: Error| error.kind() == ErrorKind::Data && error.file() == Some("drop");
    for bytes in written(&orders()) {
        for end in 0..bytes.len() {
            assert!(read(&bytes[..end]).is_err_and(is_refusal), "cut at {end}");
        }
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 0x81;
            // A flip in a value cannot be noticed.
            assert!(read(&flipped).err().is_none_or(is_refusal), "flipped at {at}");
        }
    }
}
