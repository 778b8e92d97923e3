//! What a Delta target remembers: files, rejects and sightings.

use driftline_core::ErrorKind;
use object_store::ObjectStoreExt;

use crate::support::{Place, fingerprint};

#[tokio::test(flavor = "multi_thread")]
async fn a_long_history_opens_from_a_fold_and_a_checkpoint() {
    let place = Place::delta_in_memory();
    for number in 0..66 {
        place.load(&format!("{number}.csv"), &[number], &[]).await;
    }
    let folds = place.files("folds/").await;
    assert_eq!(folds.len(), 1);
    let store = &place.location.store;
    let aside = "aside".into();
    store.rename(&folds[0], &aside).await.unwrap();
    assert_eq!(place.ledger().await.entries().count(), 66, "the chain tells what the fold did");
    store.rename(&aside, &folds[0]).await.unwrap();

    let log = place.files("_delta_log/0").await.into_iter().filter(|path| path.extension() == Some("json"));
    for path in log.take(60).chain(place.files("commits/").await.into_iter().take(64)) {
        store.delete(&path).await.unwrap();
    }
    place.load("66.csv", &[66], &[]).await;
    assert_eq!(place.ledger().await.entries().count(), 67);
    assert_eq!(place.numbers().await, (0..67).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_fresh_ledger_forgets_files_and_keeps_rejects() {
    let place = Place::delta_in_memory();
    place.load("a.csv", &[1], &[2]).await;
    let mut load = place.begin().await.file("b.csv", &[1], &[3]).await;
    load.commit.attempt.fresh_ledger = true;
    load.land().await;
    let ledger = place.ledger().await;
    assert_eq!(ledger.entries().map(|entry| &entry.file).collect::<Vec<_>>(), [&fingerprint("b.csv")]);
    assert_eq!(place.rejects().await, ["a.csv:2", "b.csv:3"]);
}

#[tokio::test]
async fn restating_retires_rejects_and_appending_does_not() {
    let place = Place::delta_in_memory();
    place.begin().await.file("a.csv", &[1], &[2]).await.file("b.csv", &[1], &[2]).await.land().await;
    place.load("a.csv", &[1], &[3]).await;
    assert_eq!(place.rejects().await, ["a.csv:2", "b.csv:2", "a.csv:3"]);
    let mut load = place.begin().await.file("a.csv", &[1], &[4]).await;
    load.commit.attempt.restated = vec![fingerprint("a.csv").path];
    load.land().await;
    assert_eq!(place.rejects().await, ["b.csv:2", "a.csv:4"]);
    assert_eq!(place.ledger().await.at_path("/drops/a.csv").len(), 1);
}

#[tokio::test]
async fn another_try_supersedes_a_refused_files_rejects() {
    let place = Place::delta_in_memory();
    place.begin().await.bad_file("a.csv", &[1]).await.bad_file("b.csv", &[1]).await.refuse().await;
    place.begin().await.file("c.csv", &[1], &[]).await.bad_file("a.csv", &[2]).await.land().await;
    assert_eq!(place.rejects().await, ["b.csv:1", "a.csv:2"]);
    place.begin().await.bad_file("a.csv", &[3]).await.refuse().await;
    assert_eq!(place.rejects().await, ["b.csv:1", "a.csv:3"]);
}

#[tokio::test]
async fn a_refusal_never_hides_a_loaded_files_rejects() {
    let place = Place::delta_in_memory();
    let winner = place.begin().await.file("a.csv", &[1], &[1]).await;
    let racer = place.begin().await.bad_file("a.csv", &[2]).await;
    winner.land().await;
    racer.refuse().await;
    assert_eq!(place.rejects().await, ["a.csv:1"]);
    let mut later = place.begin().await.bad_file("a.csv", &[3]).await;
    later.commit.attempt.restated = vec![fingerprint("a.csv").path];
    later.refuse().await;
    assert_eq!(place.rejects().await, ["a.csv:1", "a.csv:3"]);
}

#[tokio::test]
async fn sightings_add_up_and_take_no_load_number() {
    let place = Place::delta_in_memory();
    for name in ["a.csv", "b.csv"] {
        let mut session = place.target.open().await.unwrap();
        session.note_sightings(&[fingerprint(name)]).await.unwrap();
        session.close().await;
    }
    assert_eq!(place.ledger().await.known_hash("/drops/a.csv", 1, "v1"), Some("hash of a.csv"));
    assert_eq!(place.begin().await.commit.attempt.load_id, 1);
}

#[tokio::test]
async fn a_newer_or_damaged_record_is_refused_by_name() {
    let place = Place::delta_in_memory();
    place.load("a.csv", &[1], &[]).await;
    let record = place.files("commits/").await.remove(0);
    for (text, kind, words) in [
        (r#"{"format": 2, "other": []}"#, ErrorKind::WrongCall, "stored in format 2"),
        (r#"{"format": 1"#, ErrorKind::Failed, "ledger is damaged"),
    ] {
        place.location.store.put(&record, text.into()).await.unwrap();
        let error = place.target.open().await.err().unwrap();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
}
