//! Whatever the rows, the file must read back as `ArrowWriter`'s does.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema};
use bytes::Bytes;
use driftline_core::target::{Compression, WriteOptions};
use driftline_parquet::for_hive;
use parquet::arrow::ArrowWriter;
use parquet::basic::{ConvertedType, Encoding, Type};
use parquet::file::metadata::ParquetMetaData;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::arrays::{Recipe, recipes};
use crate::files::{footer, read, write};

fn table(recipes: &[Recipe], rows: usize) -> RecordBatch {
    let fields: Vec<_> = recipes.iter().enumerate().map(|(index, recipe)| recipe.field(format!("c{index}"))).collect();
    let columns = recipes.iter().map(|recipe| recipe.array(rows)).collect();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap()
}

/// Slices of the given sizes in turn. In every third one, text comes as a dictionary.
fn cut(table: &RecordBatch, sizes: &[usize]) -> Vec<RecordBatch> {
    let mut batches = Vec::new();
    let mut start = 0;
    while start < table.num_rows() {
        let batch = table.slice(start, sizes[batches.len() % sizes.len()].min(table.num_rows() - start));
        start += batch.num_rows();
        batches.push(if batches.len() % 3 == 1 { with_dictionaries(&batch) } else { batch });
    }
    batches
}

fn with_dictionaries(batch: &RecordBatch) -> RecordBatch {
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let encode = |array: &ArrayRef| match array.data_type() {
        DataType::Utf8 => cast(array, &dictionary).unwrap(),
        _ => array.clone(),
    };
    RecordBatch::try_from_iter(batch.columns().iter().map(|array| ("matched by position", encode(array)))).unwrap()
}

/// Ends its row groups where `model` does, so that their statistics can be compared.
fn write_plainly(table: &RecordBatch, model: &ParquetMetaData) -> Bytes {
    let mut writer = ArrowWriter::try_new(Vec::new(), table.schema(), None).unwrap();
    let mut start = 0;
    for group in model.row_groups() {
        writer.write(&table.slice(start, group.num_rows() as usize)).unwrap();
        writer.flush().unwrap();
        start += group.num_rows() as usize;
    }
    writer.into_inner().unwrap().into()
}

/// As text, which tells the two zeros apart. Floats that have no bounds in `model`, for a NaN, get none here.
fn statistics(footer: &ParquetMetaData, model: &ParquetMetaData) -> Vec<String> {
    let chunks = |footer: &ParquetMetaData| -> Vec<_> {
        footer.row_groups().iter().flat_map(|group| group.columns().to_vec()).collect()
    };
    let mut texts = Vec::new();
    for (chunk, model) in chunks(footer).iter().zip(chunks(model)) {
        let statistics = chunk.statistics().unwrap();
        let is_float = matches!(chunk.column_type(), Type::FLOAT | Type::DOUBLE);
        texts.push(match model.statistics().unwrap().min_bytes_opt() {
            None if is_float => format!("{} {:?}", chunk.num_values(), statistics.null_count_opt()),
            _ => format!("{} {statistics:?}", chunk.num_values()),
        });
    }
    texts
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_and_statistics_are_those_of_arrow_writer(
        recipes in prop::collection::vec(recipes(), 1..6),
        rows in prop_oneof![1..70usize, 1..3000usize],
        sizes in prop::collection::vec(prop_oneof![1..10usize, 1..1500usize], 1..4),
        compression in prop::sample::select(vec![Compression::Snappy, Compression::Zstd, Compression::None]),
        memory_per_writer in prop::sample::select(vec![0, 100_000, 500_000, 64 << 20]),
    ) {
        let table = table(&recipes, rows);
        let fast = write(&table.schema(), &cut(&table, &sizes), WriteOptions { compression, memory_per_writer });
        let plain = write_plainly(&table, &footer(&fast));

        prop_assert_eq!(&read(&fast), &table);
        prop_assert_eq!(read(&fast), read(&plain));
        prop_assert_eq!(statistics(&footer(&fast), &footer(&fast)), statistics(&footer(&plain), &footer(&fast)));

        let older = write(&for_hive(&table.schema()), &cut(&table, &sizes), WriteOptions { compression, memory_per_writer });
        prop_assert_eq!(read(&older).columns().to_vec(), table.columns());
        for chunk in footer(&older).row_groups().iter().flat_map(|group| group.columns()) {
            prop_assert!(chunk.encodings().all(|it| matches!(it, Encoding::PLAIN | Encoding::RLE | Encoding::RLE_DICTIONARY)));
            let is_decimal = chunk.column_descr().converted_type() == ConvertedType::DECIMAL;
            prop_assert!(!is_decimal || chunk.column_type() == Type::FIXED_LEN_BYTE_ARRAY);
        }
    }
}
