//! What is particular to a target with sections.

use std::sync::Arc;

use driftline_core::target::{CommitOutcome, Removal};
use driftline_core::{Column, ErrorKind, Result, Type};

use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use serde_json::json;

use crate::faulty::{Fault, Faulty};
use crate::support::{Load, Place, SECTIONS, fingerprint, integers, tables};

/// A load of `number` to the header, and of its negative to the body.
async fn begin(place: &Place, number: i64) -> Load {
    let mut load = place.begin().await.file(&format!("{number}.csv"), &[number], &[]).await;
    load.write_to(1, vec![integers(&[-number])], &[]).await.unwrap();
    load
}

/// What any reader of the two tables sees.
async fn rows(place: &Place) -> [Vec<i64>; 2] {
    [place.section("header").numbers().await, place.section("body").numbers().await]
}

fn faulty_place() -> (Arc<Faulty>, Place) {
    let store = Arc::new(Faulty::default());
    (store.clone(), Place::sections_in(store, &SECTIONS))
}

/// Takes the load past its commit point, and into no table.
async fn cut_short(store: &Faulty, mut load: Load) {
    *store.next_commit.lock().unwrap() = Some(Fault::Fails);
    assert!(load.commit().await.unwrap_err().hint().unwrap().contains("the next run completes"));
    load.session.close().await;
}

async fn commit_as_another_program(table: &Place, version: u64, action: serde_json::Value) {
    table.put(&format!("_delta_log/{version:020}.json"), action).await;
}

fn assert_refused<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.err().unwrap();
    assert!(error.kind() == kind && error.with_remedy().contains(words), "{}", error.with_remedy());
}

#[tokio::test]
async fn peeking_shows_an_unfinished_load_that_opening_then_completes() {
    let (store, place) = faulty_place();
    begin(&place, 1).await.land().await;
    let mut load = begin(&place, 2).await;
    let old = load.session.state().tables[0].files.as_ref().unwrap().live[0].path.clone();
    load.commit.tables[0].removed = Removal::Files(vec![old]);
    load.commit.tables[1].removed = Removal::Everything;
    load.commit.tables[1].columns.push(Column::new("day", Type::Date));
    cut_short(&store, load).await;

    let peeked = place.target.peek().await.unwrap();
    assert_eq!((peeked.ledger.entries().count(), rows(&place).await), (2, [vec![1], vec![-1]]));
    let session = place.target.open().await.unwrap();
    assert_eq!(rows(&place).await, [[2], [-2]]);
    for (peeked, opened) in peeked.tables.iter().zip(&session.state().tables) {
        assert_eq!((&peeked.columns, peeked.has_rows), (&opened.columns, opened.has_rows));
        assert_eq!(peeked.files.as_ref().unwrap().live, opened.files.as_ref().unwrap().live);
    }
}

#[tokio::test]
async fn an_unfinished_load_is_completed_though_the_sections_have_changed() {
    let (store, place) = faulty_place();
    cut_short(&store, begin(&place, 1).await).await;
    begin(&Place::sections_in(store, &["footer", "body"]), 2).await.land().await;
    assert_eq!((rows(&place).await, place.section("footer").numbers().await), ([vec![1], vec![-1, -2]], vec![2]));
    begin(&place, 3).await.land().await;
    assert_eq!(rows(&place).await, [vec![1, 3], vec![-1, -2, -3]]);
}

#[tokio::test]
async fn the_loser_completes_the_winner_and_commits_the_same_files() {
    let (store, place) = faulty_place();
    let mut loser = begin(&place, 1).await;
    cut_short(&store, begin(&place, 2).await).await;
    assert_eq!(loser.commit().await.unwrap(), CommitOutcome::Conflict);
    assert_eq!(loser.session.state().ledger.at_path("/drops/2.csv")[0].load_id, 2);
    loser.land().await;
    assert_eq!(rows(&place).await, [[2, 1], [-2, -1]]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_loaders_each_land_once_in_every_table() {
    let place = Arc::new(Place::sections_on_disk());
    let racers = (1..6).map(|number| {
        let place = place.clone();
        tokio::spawn(async move {
            let mut load = begin(&place, number).await;
            while load.commit().await.unwrap() == CommitOutcome::Conflict {}
            load.session.close().await;
        })
    });
    futures::future::try_join_all(racers).await.unwrap();
    let [mut header, body] = rows(&place).await;
    assert_eq!(header, body.iter().map(|number| -number).collect::<Vec<_>>());
    header.sort_unstable();
    assert_eq!((header, place.ledger().await.entries().count()), (vec![1, 2, 3, 4, 5], 5));
}

#[tokio::test]
async fn another_programs_commit_may_come_between() {
    let (store, place) = faulty_place();
    begin(&place, 1).await.land().await;
    let load = begin(&place, 2).await;
    *store.next_commit.lock().unwrap() = Some(Fault::Beaten);
    load.land().await;
    assert_eq!(rows(&place).await, [[1, 2], [-1, -2]]);
}

#[tokio::test]
async fn a_table_that_was_altered_or_vacuumed_meanwhile_is_not_overwritten() {
    let (store, place) = faulty_place();
    begin(&place, 1).await.land().await;
    cut_short(&store, begin(&place, 2).await).await;
    let body = place.section("body");
    let original = body.action(0, "metaData").await;
    let mut altered = original.clone();
    altered["schemaString"] = original["schemaString"].as_str().unwrap().replace("\"n\"", "\"m\"").into();
    commit_as_another_program(&body, 1, json!({"metaData": altered})).await;
    assert_refused(place.target.open().await, ErrorKind::Failed, "restore the table to its version 0");

    commit_as_another_program(&body, 2, json!({"metaData": original})).await;
    let file = place.files("body/load-000002").await.remove(0);
    let aside = "aside".into();
    store.rename(&file, &aside).await.unwrap();
    assert_refused(place.target.open().await, ErrorKind::Failed, "is gone");
    store.rename(&aside, &file).await.unwrap();
    place.target.open().await.unwrap();
    assert_eq!(rows(&place).await, [[1, 2], [-1, -2]]);
}

#[tokio::test]
async fn a_file_of_the_old_type_that_came_between_is_not_left_under_the_new() {
    let (store, place) = faulty_place();
    begin(&place, 1).await.land().await;
    let mut load = place.begin().await;
    let old = load.session.state().tables[1].files.as_ref().unwrap().live[0].path.clone();
    load.commit.tables[1].removed = Removal::Files(vec![old]);
    load.commit.tables[1].columns[0].ty = Type::Float64;
    cut_short(&store, load).await;
    let body = place.section("body");
    let mut file = body.action(0, "add").await;
    file["path"] = "theirs.parquet".into();
    commit_as_another_program(&body, 1, json!({"add": file})).await;
    assert_refused(place.target.open().await, ErrorKind::Failed, "in the old types");
    commit_as_another_program(&body, 2, json!({"remove": {"path": "theirs.parquet", "dataChange": true}})).await;
    place.target.open().await.unwrap();
    assert_eq!(body.state().await.columns.unwrap()[0].ty, Type::Float64);
}

#[tokio::test]
async fn what_the_last_table_refuses_reaches_no_table() {
    let place = Place::sections_in_memory();
    begin(&place, 1).await.land().await;
    let mut metadata = place.section("body").action(0, "metaData").await;
    metadata["configuration"]["delta.appendOnly"] = "true".into();
    commit_as_another_program(&place.section("body"), 1, json!({"metaData": metadata})).await;
    let before = place.files("").await;
    let mut load = begin(&place, 2).await;
    load.commit.tables[1].removed = Removal::Everything;
    assert_refused(load.commit().await, ErrorKind::WrongCall, "append-only");
    load.session.close().await;
    assert_eq!(place.files("").await, before);
}

#[tokio::test]
async fn a_plain_load_goes_neither_into_a_section_nor_into_their_folder() {
    let (store, place) = faulty_place();
    cut_short(&store, begin(&place, 1).await).await;
    // Before the table is made, and after.
    for _ in 0..2 {
        let mut session = place.section("body").target.open().await.unwrap();
        assert_refused(session.claim_load_id().await, ErrorKind::WrongCall, "one section of a target");
        assert_refused(session.note_sightings(&[fingerprint("a.csv")]).await, ErrorKind::WrongCall, "one section");
        let whole = tables(place.location.clone(), &[]);
        assert_refused(whole.open().await, ErrorKind::WrongCall, "holds the sections `header`, `body`");
        place.target.open().await.unwrap();
    }
    assert_refused(place.section("body").existing().await.rejects().await, ErrorKind::WrongCall, "folder above");
}

#[tokio::test]
async fn sections_go_neither_into_a_plain_table_nor_among_strange_files() {
    let store = Arc::new(InMemory::new());
    let plain = Place::delta_in(store.clone());
    let sections = Place::sections_in(store, &SECTIONS);
    let mut late = sections.begin().await;
    plain.load("a.csv", &[1], &[]).await;
    assert_refused(late.commit().await, ErrorKind::WrongCall, "a lake table of its own");

    let place = Place::sections_in_memory();
    place.section("body").load("a.csv", &[1], &[]).await;
    assert_refused(place.target.open().await, ErrorKind::WrongCall, "body: this is a lake table of its own");

    let place = Place::sections_in_memory();
    place.put("photos/cat.png", "mine").await;
    assert_refused(place.target.open().await, ErrorKind::WrongCall, "holds `photos`");
}

#[tokio::test]
async fn each_table_needs_a_folder_of_its_own() {
    let location = Place::sections_in_memory().location;
    for (names, words) in [
        (&[".."][..], "cannot name"),
        (&["a/b"], "cannot name"),
        (&["_driftline"], "cannot name"),
        (&["body", "Body"], "two sections"),
    ] {
        let target = tables(location.clone(), names);
        assert_refused(target.open().await, ErrorKind::WrongCall, words);
    }
}

#[tokio::test]
async fn a_lost_step_is_reported() {
    let place = Place::sections_in_memory();
    begin(&place, 1).await.land().await;
    place.location.store.delete(&place.files("steps/").await[0]).await.unwrap();
    assert_refused(place.target.open().await, ErrorKind::Failed, "ledger is damaged");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_checkpoint_keeps_the_step() {
    let place = Place::sections_in(Arc::new(InMemory::new()), &["body"]);
    for number in 0..21 {
        place.load(&format!("{number}.csv"), &[number], &[]).await;
    }
    for path in place.files("_delta_log/0").await.iter().filter(|path| path.extension() == Some("json")).take(20) {
        place.location.store.delete(path).await.unwrap();
    }
    place.load("21.csv", &[21], &[]).await;
    assert_eq!(place.section("body").numbers().await, (0..22).collect::<Vec<_>>());
}
