//! What is particular to a plain Parquet file.

use std::fs::{self, File};

use driftline_core::ErrorKind;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::Place;

#[tokio::test]
async fn only_the_file_and_its_rejects_remain() {
    let place = Place::parquet_on_disk();
    place.begin().await.file("a.csv", &[1], &[2]).await.file("b.csv", &[2], &[3]).await.land().await;
    let files = place.files("").await;
    let names: Vec<_> = files.iter().filter_map(|path| path.filename()).collect();
    assert_eq!(names, ["out #1.parquet", "out #1.parquet.rejects.jsonl"]);
    let state = place.target.peek().await.unwrap();
    assert!(state.replaced_whole && state.ledger.entries().count() == 0);
}

#[tokio::test]
async fn a_file_with_no_rows_has_the_columns() {
    let place = Place::parquet_on_disk();
    place.begin().await.columns(&[("at", "time")]).land().await;
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&place.location.shown).unwrap()).unwrap();
    assert_eq!(reader.schema().field(0).data_type().to_string(), "Time64(µs)");
}

#[tokio::test]
async fn a_folder_is_not_replaced() {
    let place = Place::parquet_on_disk();
    fs::create_dir_all(place.location.child("part").shown).unwrap();
    assert_eq!(place.target.open().await.err().unwrap().kind(), ErrorKind::WrongCall);
}

#[tokio::test]
async fn the_next_load_removes_the_drafts_of_a_killed_one_and_of_no_other() {
    let place = Place::parquet_on_disk();
    let beside = || fs::read_dir(place.location.parent().on_disk().unwrap()).unwrap().count();
    let running = place.begin().await.file("a.csv", &[1], &[]).await;
    drop(place.begin().await.file("b.csv", &[2], &[]).await);
    assert_eq!(beside(), 2);
    place.begin().await.file("c.csv", &[3], &[]).await.land().await;
    running.land().await;
    assert_eq!(beside(), 1);
}
