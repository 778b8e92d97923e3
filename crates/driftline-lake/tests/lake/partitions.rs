//! A partitioned table.

use arrow::array::new_null_array;
use driftline_core::Type;
use driftline_lake::Partitioning;

use crate::support::{Place, integers};

#[tokio::test]
async fn scattered_rows_that_outgrow_memory_make_one_file_for_each_partition() {
    const PARTITIONS: i64 = 40;
    const NESTED: &str = "list<struct<a: string>>";
    let mut place = Place::delta_in_memory();
    let partitioning = Partitioning { columns: vec!["p".into()], may_change: false };
    place.target = driftline_lake::tables(place.location.clone(), Vec::new(), partitioning).into();
    let mut load = place.begin().await.columns(&[("n", "int64"), ("p", "int64"), ("nested", NESTED)]);
    let numbers: Vec<i64> = (0..60_000).collect();
    let partitions: Vec<i64> = numbers.iter().map(|number| number % PARTITIONS).collect();
    let nested = new_null_array(&NESTED.parse::<Type>().unwrap().to_arrow(), numbers.len());
    load.write(vec![integers(&numbers), integers(&partitions), nested], &[]).await.unwrap();
    load.land().await;

    let files = place.state().await.files.unwrap().live;
    assert_eq!(files.len(), PARTITIONS as usize);
    let mut expected = Vec::new();
    for file in files {
        let partition: i64 = file.partition_values[0].as_ref().unwrap().parse().unwrap();
        expected.extend(numbers.iter().copied().filter(|number| number % PARTITIONS == partition));
    }
    assert!(place.numbers().await == expected);
}
