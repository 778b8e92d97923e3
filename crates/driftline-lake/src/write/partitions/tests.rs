use std::collections::BTreeMap;
use std::sync::Mutex;

use arrow::array::Int64Array;
use arrow::datatypes::Int64Type;
use async_trait::async_trait;
use driftline_core::KeptReject;
use driftline_core::target::Written;

use super::*;

#[derive(Default)]
struct Seen {
    is_open: bool,
    /// For each partition, the rows of each of its files.
    files: BTreeMap<i64, Vec<Vec<i64>>>,
}

struct Recorder {
    seen: Arc<Mutex<Seen>>,
    partition: i64,
    rows: Vec<i64>,
}

#[async_trait]
impl Writer for Recorder {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        assert_eq!(batch.num_columns(), 1);
        self.rows.extend(batch.column(0).as_primitive::<Int64Type>().values());
        Ok(())
    }

    async fn reject(&mut self, _: &[KeptReject]) -> Result<()> {
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<Written> {
        let mut seen = self.seen.lock().unwrap();
        seen.is_open = false;
        seen.files.entry(self.partition).or_default().push(self.rows);
        Ok(Written::default())
    }
}

/// Holds the partitioner to a plain grouping. Gives the most files of one partition, and whether it spilled.
async fn divide(memory: usize, partition_of: fn(i64) -> i64) -> (usize, bool) {
    let seen = Arc::new(Mutex::new(Seen::default()));
    let mut expected = BTreeMap::<i64, Vec<i64>>::new();
    let shared = seen.clone();
    let open = move |values: &[Option<String>]| -> Box<dyn Writer> {
        assert!(!mem::replace(&mut shared.lock().unwrap().is_open, true), "two files are open");
        let partition = values[0].as_ref().unwrap().parse().unwrap();
        Box::new(Recorder { seen: shared.clone(), partition, rows: Vec::new() })
    };
    let schema = Arc::new(Schema::new(["p", "n"].map(|name| Field::new(name, DataType::Int64, true)).to_vec()));
    let mut partitioner = Partitioner::new(schema.clone(), vec![0], memory, Box::new(open));
    for start in (0..40_000).step_by(250) {
        let rows = start..start + 250;
        rows.clone().for_each(|row| expected.entry(partition_of(row)).or_default().push(row));
        let columns = [Int64Array::from_iter_values(rows.clone().map(partition_of)), rows.collect()];
        let batch = RecordBatch::try_new(schema.clone(), columns.map(|array| Arc::new(array) as _).to_vec());
        partitioner.write(&batch.unwrap()).await.unwrap();
        assert!(partitioner.level.held_bytes < memory / 2);
    }
    let has_spilled = partitioner.level.spill.is_some();
    partitioner.finish().await.unwrap();
    let files = &seen.lock().unwrap().files;
    assert!(files.iter().map(|(partition, files)| (*partition, files.concat())).eq(expected));
    (files.values().map(Vec::len).max().unwrap(), has_spilled)
}

fn scattered(row: i64) -> i64 {
    (row.wrapping_mul(0x5851_f42d_4c95_7f2d) >> 32).rem_euclid(3000)
}

#[tokio::test]
async fn scattered_rows_make_one_file_for_each_partition() {
    assert_eq!(divide(40_000, scattered).await, (1, true));
    assert_eq!(divide(40_000, |row| row % 3).await, (1, true));
    assert_eq!(divide(64 << 20, scattered).await, (1, false));
}

#[tokio::test]
async fn sorted_rows_are_not_spilled() {
    assert_eq!(divide(40_000, |row| row / 5000).await, (1, false));
}

#[tokio::test]
async fn a_partition_that_comes_back_gets_one_more_file() {
    assert_eq!(divide(40_000, |row| row / 1100 % 4).await, (2, true));
}
