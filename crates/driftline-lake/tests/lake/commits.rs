//! Delta commits among other writers and under faults.

use std::fs;
use std::sync::Arc;

use driftline_core::ErrorKind;
use driftline_core::target::{CommitOutcome, Removal};
use driftline_lake::is_table;
use futures::FutureExt;
use object_store::ObjectStoreExt;

use crate::faulty::{Fault, Faulty};
use crate::support::{Load, Place, integers, tables};

/// A table that holds 1, and a load of 2 whose commit meets the fault.
async fn load_that_meets(fault: Fault) -> (Place, Load) {
    let store = Arc::new(Faulty::default());
    let place = Place::delta_in(store.clone());
    place.load("a.csv", &[1], &[]).await;
    let load = place.begin().await.file("b.csv", &[2], &[9]).await;
    *store.next_commit.lock().unwrap() = Some(fault);
    (place, load)
}

#[tokio::test]
async fn the_loser_sees_the_winner_and_commits_the_same_files() {
    let place = Place::delta_in_memory();
    let mut loser = place.begin().await.file("a.csv", &[1], &[]).await;
    place.load("b.csv", &[2], &[]).await;
    assert_eq!(loser.commit().await.unwrap(), CommitOutcome::Conflict);
    assert_eq!(loser.session.state().ledger.at_path("/drops/b.csv")[0].load_id, 2);
    loser.land().await;
    assert_eq!(place.numbers().await, [2, 1]);
    assert_eq!(place.begin().await.commit.attempt.load_id, 3);
}

#[tokio::test]
async fn a_race_lost_at_the_last_moment_leaves_no_record() {
    let (place, mut load) = load_that_meets(Fault::Beaten).await;
    assert_eq!(load.commit().await.unwrap(), CommitOutcome::Conflict);
    load.land().await;
    assert_eq!((place.numbers().await, place.files("commits/").await.len()), (vec![1, 2], 2));
}

#[tokio::test]
async fn a_commit_that_lands_but_reports_failure_is_committed() {
    for fault in [Fault::LandsAndFails, Fault::LandsAndSaysItExists] {
        let (place, load) = load_that_meets(fault).await;
        load.land().await;
        assert_eq!((place.numbers().await, place.rejects().await), (vec![1, 2], vec!["b.csv:9".into()]));
    }
}

#[tokio::test]
async fn a_commit_that_may_yet_land_keeps_its_files() {
    let (place, mut load) = load_that_meets(Fault::Fails).await;
    assert!(load.commit().await.unwrap_err().hint().unwrap().contains("may have landed"));
    let before = place.files("").await;
    load.session.close().await;
    assert_eq!(place.files("").await, before);
    assert!(place.rejects().await.is_empty());
    place.load("b.csv", &[2], &[]).await;
    assert_eq!(place.numbers().await, [1, 2]);
}

#[tokio::test]
async fn a_commit_whose_future_is_dropped_keeps_its_files() {
    let (place, mut load) = load_that_meets(Fault::LandsAndHangs).await;
    assert!(tokio::task::unconstrained(load.commit()).now_or_never().is_none());
    load.session.close().await;
    assert_eq!(place.numbers().await, [1, 2]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_loaders_each_land_once() {
    let place = Arc::new(Place::delta_on_disk());
    let racers = (0..6).map(|number| {
        let place = place.clone();
        tokio::spawn(async move {
            let mut load = place.begin().await.file(&format!("{number}.csv"), &[number], &[]).await;
            while load.commit().await.unwrap() == CommitOutcome::Conflict {}
            load.session.close().await;
            load.commit.attempt.load_id
        })
    });
    let mut load_ids = futures::future::try_join_all(racers).await.unwrap();
    let mut numbers = place.numbers().await;
    load_ids.sort_unstable();
    numbers.sort_unstable();
    assert_eq!((load_ids, numbers), ((1..7).collect(), (0..6).collect()));
    assert_eq!(place.ledger().await.entries().count(), 6);
}

#[tokio::test]
async fn named_files_are_removed_once() {
    let place = Place::delta_in_memory();
    place.begin().await.file("a.csv", &[1], &[]).await.file("b.csv", &[2], &[]).await.land().await;
    let removed = Removal::Files(vec![place.state().await.files.unwrap().live.remove(0).path]);
    let mut first = place.begin().await;
    let mut second = place.begin().await;
    first.commit.tables[0].removed = removed.clone();
    second.commit.tables[0].removed = removed;
    first.land().await;
    assert_eq!(place.numbers().await, [2]);
    assert_eq!(second.commit().await.unwrap(), CommitOutcome::Conflict);
    assert!(second.commit().await.unwrap_err().to_string().contains("has left the table"));
}

#[tokio::test]
async fn a_killed_first_load_leaves_an_empty_target_and_a_gap() {
    let place = Place::delta_on_disk();
    drop(place.begin().await.file("a.csv", &[1], &[2]).await);
    place.put(".DS_Store", "").await;
    assert!(!is_table(&place.location).await.unwrap());
    place.load("a.csv", &[1], &[]).await;
    assert_eq!(place.ledger().await.at_path("/drops/a.csv")[0].load_id, 2);
    assert!(is_table(&place.location).await.unwrap() && place.rejects().await.is_empty());
}

#[tokio::test]
async fn what_is_not_ours_is_a_wrong_call() {
    let place = Place::delta_on_disk();
    place.put("notes.txt", "mine").await;
    for location in [place.location.clone(), place.location.child("notes.txt")] {
        let error = tables(location, &[]).open().await.err().unwrap();
        assert!(error.kind() == ErrorKind::WrongCall && error.to_string().contains("notes.txt"), "{error}");
    }
}

#[tokio::test]
async fn a_table_can_be_moved() {
    let old = Place::delta_on_disk();
    let new = Place::delta_on_disk();
    old.load("a.csv", &[1], &[2]).await;
    fs::rename(&old.location.shown, &new.location.shown).unwrap();
    new.load("b.csv", &[2], &[]).await;
    assert_eq!((new.numbers().await, new.rejects().await), (vec![1, 2], vec!["a.csv:2".into()]));
}

#[tokio::test]
async fn a_load_whose_file_was_removed_commits_nothing() {
    let place = Place::delta_in_memory();
    place.load("a.csv", &[1], &[]).await;
    let mut load = place.begin().await;
    load.write(vec![integers(&[2])], &[]).await.unwrap();
    place.location.store.delete(&place.files("load-000002").await[0]).await.unwrap();
    assert!(load.commit().await.unwrap_err().to_string().contains("removed before the commit"));
    load.session.close().await;
    assert_eq!(place.numbers().await, [1]);
}
