//! A vacuum with no retention, run between any two steps of a load.

use std::fs::{self, File};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use driftline_core::target::{CommitOutcome, Removal, Vacuumed};
use driftline_core::{ErrorKind, Result};

use driftline_store::{LocalStore, Location};
use object_store::ObjectStoreExt;
use tempfile::TempDir;

use crate::paused::Paused;
use crate::support::{Load, Place, SECTIONS, integers};

async fn vacuum(place: &Place) -> Vacuumed {
    place.existing().await.vacuum(Some(Duration::ZERO), false).await.unwrap()
}

/// A store that gives no locks, and whose files' times can be set.
struct Remote(TempDir);

impl Remote {
    fn place(&self, store: Arc<dyn object_store::ObjectStore>, has_sections: bool) -> Place {
        let path = Location::parse(self.0.path().to_str().unwrap()).unwrap().path;
        let store = Arc::new(object_store::prefix::PrefixStore::new(store, path));
        if has_sections { Place::sections_in(store, &SECTIONS) } else { Place::delta_in(store) }
    }

    /// As if no load had given a sign of life for two hours.
    async fn let_time_pass(&self, place: &Place) {
        for path in place.files("").await {
            let file = File::options().write(true).open(self.0.path().join(path.as_ref())).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
        }
    }
}

/// Loads one row into each table, with one reject, or is refused.
async fn load(place: &Place, number: i64, is_refused: bool) -> Result<()> {
    let mut load = Load::claim(place.target.open().await?).await?;
    let outcome = async {
        let name = format!("{number}.csv");
        for table in 0..load.commit.tables.len() {
            load.write_to(table, vec![integers(&[number])], &load.rejects(&name, &[7][..usize::from(table == 0)]))
                .await?;
        }
        if is_refused {
            return load.session.refuse(&load.commit.attempt, &load.commit.tables[0].written.rejects).await;
        }
        load.note_loaded(&name, 2);
        while load.commit().await? == CommitOutcome::Conflict {}
        Ok(())
    };
    let outcome = outcome.await;
    load.session.close().await;
    outcome
}

async fn numbers(place: &Place, has_sections: bool) -> Vec<i64> {
    if !has_sections {
        return place.numbers().await;
    }
    let [first, second] = SECTIONS.map(|name| place.section(name));
    assert_eq!(first.numbers().await, second.numbers().await);
    first.numbers().await
}

/// The load stalls before each of its writes in turn, for so long that it is taken for dead.
async fn stall_everywhere(has_sections: bool, is_refused: bool, is_overtaken: bool) {
    let mut fenced = 0;
    let mut landed = 0;
    for writes in 0.. {
        let remote = Remote(TempDir::new().unwrap());
        let paused = Arc::new(Paused::before_write(writes));
        let place = remote.place(Arc::new(LocalStore::default()), has_sections);
        load(&place, 1, false).await.unwrap();
        let meanwhile = async {
            if is_overtaken {
                load(&place, 3, false).await.unwrap();
            }
            remote.let_time_pass(&place).await;
            vacuum(&place).await;
        };
        let stalled = remote.place(paused.clone(), has_sections);
        let Some(outcome) = paused.interleave(load(&stalled, 2, is_refused), meanwhile).await else { break };

        let case = format!("stalled before write {writes}: {outcome:?}");
        match &outcome {
            Ok(()) => landed += 1,
            Err(error) if error.to_string().contains("took it for dead") => fenced += 1,
            Err(_) => panic!("{case}"),
        }
        load(&place, 4, false).await.unwrap();
        remote.let_time_pass(&place).await;
        vacuum(&place).await;
        let took_place = |number: &i64| [true, outcome.is_ok(), is_overtaken, true][*number as usize - 1];
        let mut rejects = place.rejects().await;
        rejects.sort();
        assert_eq!(rejects, (1..=4).filter(took_place).map(|n| format!("{n}.csv:7")).collect::<Vec<_>>(), "{case}");
        let expected: Vec<i64> = (1..=4).filter(|n| took_place(n) && !(is_refused && *n == 2)).collect();
        let mut stored = numbers(&place, has_sections).await;
        stored.sort();
        assert_eq!(stored, expected, "{case}");
        assert_eq!(place.files(".parquet").await.len(), expected.len() * (1 + usize::from(has_sections)), "{case}");
    }
    assert!(fenced > 0 && landed > 0, "{fenced} were fenced and {landed} landed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_load_that_is_taken_for_dead_lands_whole_or_fails() {
    for (has_sections, is_refused) in [(false, false), (false, true), (true, false)] {
        stall_everywhere(has_sections, is_refused, false).await;
        stall_everywhere(has_sections, is_refused, true).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_load_that_commits_just_before_its_fence_keeps_its_files() {
    let remote = Remote(TempDir::new().unwrap());
    let paused = Arc::new(Paused::before_write(0));
    let place = remote.place(Arc::new(LocalStore::default()), false);
    place.load("a.csv", &[1], &[]).await;
    let mut slow = place.begin().await.file("b.csv", &[2], &[7]).await;
    place.load("c.csv", &[3], &[]).await;
    remote.let_time_pass(&place).await;
    let meanwhile = async {
        assert_eq!(slow.commit().await.unwrap(), CommitOutcome::Conflict);
        slow.land().await;
    };
    let vacuumed = paused.interleave(vacuum(&remote.place(paused.clone(), false)), meanwhile).await.unwrap();
    assert!(vacuumed.removed.is_empty());
    assert_eq!((place.numbers().await, place.rejects().await), (vec![1, 3, 2], vec!["b.csv:7".into()]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_load_keeps_what_it_wrote_and_what_it_reads() {
    for place in [Place::delta_on_disk(), Place::delta_in_memory()] {
        place.load("a.csv", &[1], &[]).await;
        let mut running = place.begin().await.file("b.csv", &[2], &[7]).await;
        let read = running.session.state().tables[0].files.clone().unwrap().live.remove(0).path;
        let mut replacing = place.begin().await.file("c.csv", &[3], &[]).await;
        replacing.commit.tables[0].removed = Removal::Everything;
        replacing.land().await;

        let vacuumed = vacuum(&place).await;
        assert_eq!((vacuumed.removed.len(), vacuumed.running_loads), (0, 1));
        assert_eq!(running.commit().await.unwrap(), CommitOutcome::Conflict);
        running.land().await;
        assert_eq!(vacuum(&place).await.removed.iter().map(|file| file.kind).collect::<Vec<_>>(), ["data"]);
        assert!(place.location.store.head(&read).await.is_err());
        assert_eq!((place.numbers().await, place.rejects().await), (vec![3, 2], vec!["b.csv:7".into()]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_loads_leavings_go_and_its_number_is_not_used_again() {
    let place = Place::sections_on_disk();
    load(&place, 1, false).await.unwrap();
    drop(place.begin().await.file("b.csv", &[2], &[7]).await);
    let temporary = place.location.url().to_file_path().unwrap().join("body/.driftline-0123456789ab.upload");
    fs::write(&temporary, "half").unwrap();
    assert!(place.existing().await.vacuum(None, false).await.unwrap().removed.is_empty());
    assert_eq!(vacuum(&place).await.removed.iter().map(|file| file.kind).collect::<Vec<_>>(), ["leftover"; 3]);
    assert!(!temporary.exists() && place.files("load-000002").await.is_empty());
    assert_eq!(place.begin().await.commit.attempt.load_id, 3);

    let error = place.section("body").existing().await.vacuum(None, false).await.unwrap_err();
    assert!(error.kind() == ErrorKind::WrongCall && error.to_string().contains("one section"), "{error}");
}
