//! What every target promises.

use std::sync::Arc;

use arrow::array::{DictionaryArray, RecordBatch};
use arrow::datatypes::Int32Type;
use driftline_core::target::Removal;
use driftline_core::{Column, ErrorKind};
use futures::TryStreamExt;

use crate::support::{OPTIONS, Place, integers};

macro_rules! for_every_target {
    ($($case:ident),+ $(,)?) => {
        for_every_target!(@ delta_in_memory: $($case),+);
        for_every_target!(@ delta_on_disk: $($case),+);
        for_every_target!(@ sections_in_memory: $($case),+);
        for_every_target!(@ sections_on_disk: $($case),+);
        for_every_target!(@ parquet_on_disk: $($case),+);
    };
    (@ $place:ident: $($case:ident),+) => {
        mod $place {
            $(#[tokio::test]
            async fn $case() {
                super::$case(crate::support::Place::$place()).await;
            })+
        }
    };
}

for_every_target!(
    a_new_target_is_empty_and_opening_writes_nothing,
    rows_appear_at_the_commit_and_in_order,
    a_commit_may_have_no_rows,
    it_is_found_by_its_location_alone,
    everything_can_be_replaced,
    text_may_come_as_a_dictionary_and_metadata_is_kept,
    rejects_come_back_whole,
    only_counted_rejects_are_kept,
    a_refusal_keeps_rejects_and_changes_no_row,
    closing_removes_what_was_not_committed,
    closing_ends_writers_that_were_left_midway,
    files_of_another_type_are_not_committed,
);

async fn a_new_target_is_empty_and_opening_writes_nothing(place: Place) {
    let state = place.state().await;
    assert!(
        state.columns.is_none() && !state.has_rows && !state.foreign && place.ledger().await.entries().count() == 0
    );
    assert_eq!(place.existing().await.rejects().await.err().unwrap().kind(), ErrorKind::WrongCall);
    assert_eq!(place.files("").await, []);
}

async fn rows_appear_at_the_commit_and_in_order(place: Place) {
    let mut load = place.begin().await;
    assert_eq!(load.commit.attempt.load_id, 1);
    for numbers in [&[5, 4][..], &[], &[3], &[2], &[1]] {
        load.write(vec![integers(numbers)], &[]).await.unwrap();
    }
    assert_eq!(load.commit.tables[0].written.data.len(), 4);
    assert!(place.numbers().await.is_empty());
    load.land().await;
    assert_eq!(place.numbers().await, [5, 4, 3, 2, 1]);
    assert!(place.state().await.has_rows && place.rejects().await.is_empty());
}

async fn a_commit_may_have_no_rows(place: Place) {
    place.load("empty.csv", &[], &[]).await;
    assert!(!place.state().await.has_rows && place.rejects().await.is_empty());
}

async fn it_is_found_by_its_location_alone(place: Place) {
    place.load("a.csv", &[1], &[]).await;
    let expected = place.target.peek().await.unwrap();
    let found = place.existing().await.peek().await.unwrap();
    assert!(found.tables[0].has_rows);
    assert_eq!((found.tables.len(), found.replaced_whole), (expected.tables.len(), expected.replaced_whole));
    let is_one_table = found.tables.len() == 1 && !found.replaced_whole;
    assert_eq!(driftline_lake::table_at(&place.location).await.unwrap().is_some(), is_one_table);
}

async fn everything_can_be_replaced(place: Place) {
    place.load("a.csv", &[1], &[]).await;
    let mut load = place.begin().await.file("b.csv", &[2], &[]).await;
    load.commit.tables[0].removed = Removal::Everything;
    load.land().await;
    assert_eq!(place.numbers().await, [2]);
}

async fn text_may_come_as_a_dictionary_and_metadata_is_kept(place: Place) {
    let mut load = place.begin().await.columns(&[("Amount (£), net", "string(8)")]);
    load.commit.tables[0].columns[0].comment = Some("123".into());
    let column = load.commit.tables[0].columns[0].clone();
    load.write(vec![Arc::new(DictionaryArray::<Int32Type>::from_iter(["x", "x"]))], &[]).await.unwrap();
    load.land().await;
    let batch = place.batches().await.remove(0);
    assert_eq!((Column::from_field(batch.schema().field(0)), batch.num_rows()), (column.clone(), 2));
    assert!(place.state().await.columns.is_none_or(|columns| columns == [column]));
}

async fn rejects_come_back_whole(place: Place) {
    // Enough to span several parts and pieces.
    let rows: Vec<_> = (0..12_000).collect();
    let load = place.begin().await.file("a.csv", &[1], &rows).await;
    let expected = load.rejects("a.csv", &rows);
    load.land().await;
    assert!(place.existing().await.rejects().await.unwrap().try_collect::<Vec<_>>().await.unwrap() == expected);
}

async fn only_counted_rejects_are_kept(place: Place) {
    let mut load = place.begin().await;
    let rejects = [load.rejects("a.csv", &[2]), load.rejects("b.csv", &[3, 4])].concat();
    load.write(vec![integers(&[1])], &rejects).await.unwrap();
    assert_eq!(load.commit.tables[0].written.rejects[0].counts.remove("b.csv"), Some(2));
    load.land().await;
    assert_eq!(place.rejects().await, ["a.csv:2"]);
}

async fn a_refusal_keeps_rejects_and_changes_no_row(place: Place) {
    place.begin().await.file("a.csv", &[1], &[]).await.bad_file("b.csv", &[7]).await.refuse().await;
    assert!(place.state().await.columns.is_none() && place.numbers().await.is_empty());
    assert_eq!(place.rejects().await, ["b.csv:7"]);
    assert!(place.files("").await.iter().all(|path| path.extension() != Some("parquet")));
    place.load("b.csv", &[2], &[]).await;
    assert!(place.rejects().await.is_empty());
}

async fn closing_removes_what_was_not_committed(place: Place) {
    place.load("a.csv", &[1], &[2]).await;
    let before = place.files("").await;
    place.begin().await.file("b.csv", &[2], &[3]).await.session.close().await;
    assert_eq!(place.files("").await, before);
}

async fn closing_ends_writers_that_were_left_midway(place: Place) {
    let load = place.begin().await;
    let sink = load.session.sink(0, &load.commit.tables[0].columns, OPTIONS).unwrap();
    let mut dropped = sink.writer();
    let mut running = sink.writer();
    let batch = RecordBatch::try_from_iter([("n", integers(&[1]))]).unwrap();
    for writer in [&mut dropped, &mut running] {
        writer.write(&batch).await.unwrap();
        writer.reject(&load.rejects("a.csv", &[2])).await.unwrap();
    }
    drop(dropped);
    load.session.close().await;
    assert!(place.disk.as_ref().is_none_or(|disk| std::fs::read_dir(disk).unwrap().count() == 0));
    assert!(running.finish().await.is_err() && sink.writer().write(&batch).await.is_err());
    assert_eq!(place.files("").await, []);
}

async fn files_of_another_type_are_not_committed(place: Place) {
    let mut load = place.begin().await.file("a.csv", &[1], &[]).await.columns(&[("n", "date")]);
    assert_eq!(load.commit().await.unwrap_err().kind(), ErrorKind::Failed);
    load.session.close().await;
    assert_eq!(place.files("").await, []);
}
