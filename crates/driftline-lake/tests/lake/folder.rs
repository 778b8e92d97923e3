//! How a folder of plain files is replaced, also by loads that are killed or come at once.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use driftline_core::{ErrorCode, ErrorKind};
use driftline_lake::folder::{FileFormat, FolderTarget};
use driftline_store::Location;
use futures::{FutureExt, TryStreamExt, future};
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use object_store::throttle::{ThrottleConfig, ThrottledStore};
use tempfile::TempDir;

use crate::support::{Load, Place, integers};

/// Lines with no header, in a folder for each `p`.
fn at(location: Location, disk: Option<TempDir>) -> Place {
    let format = FileFormat::Csv { header: false, delimiter: None };
    Place {
        target: Arc::new(FolderTarget::new(location.clone(), "t", format, vec!["p".into()]).unwrap()),
        location,
        disk,
    }
}

fn on_disk() -> Place {
    let disk = TempDir::new().unwrap();
    at(Location::parse(disk.path().join("out #1 a%20b").to_str().unwrap()).unwrap(), Some(disk))
}

/// Another program's hidden file keeps the folder from being swapped.
async fn on_disk_with_a_hidden_file() -> Place {
    let place = on_disk();
    place.put(".gitkeep", "").await;
    place
}

/// Each write waits, so that a load can be stopped before it, or another come between.
fn in_an_object_store() -> Place {
    let pause = Duration::from_micros(1);
    let config = ThrottleConfig { wait_put_per_call: pause, wait_delete_per_call: pause, ..ThrottleConfig::default() };
    let store = Arc::new(ThrottledStore::new(InMemory::new(), config));
    at(Location::new(store, "memory:///".parse().unwrap(), "all/out".into()), None)
}

async fn places() -> [Place; 3] {
    [on_disk(), on_disk_with_a_hidden_file().await, in_an_object_store()]
}

/// Gives each number a partition of its own.
async fn staged(place: &Place, numbers: &[i64], rejected_rows: &[u64]) -> Load {
    let mut load = place.begin().await.columns(&[("n", "int64"), ("p", "int64")]);
    load.write(vec![integers(numbers), integers(numbers)], &load.rejects("a.csv", rejected_rows)).await.unwrap();
    load
}

/// What a reader that passes over hidden names finds.
async fn visible(place: &Place) -> Vec<i64> {
    let mut numbers = Vec::new();
    for path in place.files("/p=").await {
        if path
            .prefix_match(&place.location.path)
            .is_some_and(|mut parts| parts.all(|part| !part.as_ref().starts_with('.')))
        {
            let bytes = place.location.store.get(&path).await.unwrap().bytes().await.unwrap();
            numbers.extend(str::from_utf8(&bytes).unwrap().lines().map(|line| line.parse::<i64>().unwrap()));
        }
    }
    numbers.sort_unstable();
    numbers
}

async fn rejected_rows(place: &Place) -> Option<Vec<u64>> {
    let rejects = match place.existing().await.rejects().await {
        Err(error) if error.code() == ErrorCode::NotFound => return None,
        rejects => rejects.unwrap(),
    };
    Some(rejects.map_ok(|reject| reject.row_number).try_collect().await.unwrap())
}

#[tokio::test]
async fn a_load_replaces_rows_partitions_and_rejects() {
    for place in places().await {
        assert_eq!(rejected_rows(&place).await, None);
        let hidden_files = place.files("").await.len();
        staged(&place, &[1, 2], &[7]).await.land().await;
        let load = staged(&place, &[2, 3, 4], &[]).await;
        assert_eq!((visible(&place).await, rejected_rows(&place).await), (vec![1, 2], Some(vec![7])));
        load.land().await;
        assert_eq!((visible(&place).await, rejected_rows(&place).await), (vec![2, 3, 4], Some(vec![])));
        assert!(place.existing().await.peek().await.unwrap().tables[0].has_rows);
        // The manifest and the statements are all that there is besides.
        assert_eq!(place.files("").await.len(), hidden_files + 3 + 2);
        assert!(place.state().await.has_rows && !fs::exists(place.location.child("p=1").canonical()).unwrap());
        assert!(place.disk.as_ref().is_none_or(|disk| fs::read_dir(disk).unwrap().count() == 1));

        staged(&place, &[], &[]).await.land().await;
        assert!(!place.state().await.has_rows && place.files("p=__HIVE_DEFAULT_PARTITION__/part-").await.len() == 1);
    }
}

#[tokio::test]
async fn a_load_that_does_not_commit_leaves_only_its_rejects() {
    for place in places().await {
        let before = place.files("").await;
        staged(&place, &[1], &[2]).await.session.close().await;
        assert_eq!(place.files("").await, before);
        staged(&place, &[1], &[2]).await.refuse().await;
        assert_eq!((place.files("").await.len(), rejected_rows(&place).await), (before.len() + 1, Some(vec![2])));
    }
}

#[tokio::test]
async fn a_foreign_file_is_never_replaced() {
    for name in ["notes.txt", "notes.tmp", "p=1/mine.csv", "p=9", "part-00001-00000-0badf00d.csv", "_delta_log/0.json"]
    {
        for place in places().await {
            staged(&place, &[1], &[]).await.land().await;
            let mut load = staged(&place, &[2], &[]).await;
            place.put(name, "1").await;
            assert_eq!(load.commit().await.unwrap_err().kind(), ErrorKind::WrongCall, "{name}");
            load.session.close().await;
            assert_eq!(place.target.open().await.err().unwrap().kind(), ErrorKind::WrongCall);
            place.location.store.delete(&place.location.child(name).path).await.unwrap();
            assert_eq!(visible(&place).await, [1]);
        }
    }
}

#[tokio::test]
async fn a_newer_format_is_left_alone() {
    let place = in_an_object_store();
    place.put(".driftline-00001.json", r#"{"format": 2, "content": []}"#).await;
    assert!(place.target.open().await.err().unwrap().to_string().contains("format 2"));
}

#[tokio::test]
async fn a_commit_that_stops_at_any_write_is_completed_or_never_seen() {
    let mut outcomes = BTreeSet::new();
    for steps in 1.. {
        let place = in_an_object_store();
        staged(&place, &[1, 2], &[]).await.land().await;
        let mut load = staged(&place, &[3, 4], &[]).await;
        let mut commit = load.commit().boxed();
        let mut polls = 0..steps;
        let stopped = future::poll_fn(|context| match polls.next() {
            Some(_) => commit.poll_unpin(context).map(Some),
            None => Poll::Ready(None),
        });
        let has_ended = stopped.await.is_some();
        drop(commit);
        // As after Ctrl-C. A load that is killed leaves no less.
        load.session.close().await;
        let meanwhile = visible(&place).await;
        assert!(meanwhile.iter().all(|n| *n <= 2) || meanwhile.iter().all(|n| *n > 2), "{meanwhile:?}");
        place.target.open().await.unwrap().close().await;
        outcomes.insert((meanwhile.len() < 2, visible(&place).await));
        if has_ended {
            break;
        }
    }
    assert_eq!(outcomes, [(false, vec![1, 2]), (false, vec![3, 4]), (true, vec![3, 4])].into());
}

#[tokio::test]
async fn a_load_killed_between_its_two_renames_is_undone() {
    let place = on_disk();
    staged(&place, &[1], &[]).await.land().await;
    let before = place.files("").await;
    let running = staged(&place, &[2], &[]).await;
    let beside = || fs::read_dir(place.disk.as_ref().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let workspace = beside().min().unwrap();
    place.target.open().await.unwrap().close().await;
    assert!(workspace.exists(), "a load that still runs keeps its drafts");

    fs::create_dir(workspace.join("new")).unwrap();
    fs::rename(&place.location.shown, workspace.join("old000")).unwrap();
    drop(running);
    assert!(place.target.open().await.unwrap().state().tables[0].has_rows);
    assert_eq!((place.files("").await, beside().count()), (before, 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn loads_at_once_leave_the_files_of_one() {
    for place in places().await.map(Arc::new) {
        for _ in 0..5 {
            let loads = (0..4).map(|load| {
                let place = place.clone();
                tokio::spawn(async move { staged(&place, &[0, 1, 2].map(|n| 10 * load + n), &[]).await.land().await })
            });
            future::try_join_all(loads).await.unwrap();
            let found = visible(&place).await;
            assert_eq!(found, [0, 1, 2].map(|n| found[0] + n));
            assert_eq!(place.files("drafts").await, []);
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_swapped_folder_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let place = on_disk();
    staged(&place, &[1], &[]).await.land().await;
    fs::set_permissions(&place.location.shown, fs::Permissions::from_mode(0o750)).unwrap();
    staged(&place, &[2], &[]).await.land().await;
    assert_eq!(fs::metadata(&place.location.shown).unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn a_folder_that_is_half_replaced_is_not_read() {
    let place = on_disk_with_a_hidden_file().await;
    staged(&place, &[1, 2], &[]).await.land().await;
    let check = async || {
        let listed = driftline_store::list(&place.location.shown, &Default::default()).await.unwrap();
        driftline_lake::folder::check_whole(&place.location, &listed.files).await.map_err(|error| error.code())
    };
    assert_eq!(check().await, Ok(()));
    let manifest = fs::read(place.location.child(".driftline-00001.json").canonical()).unwrap();
    let manifest = &serde_json::from_slice::<serde_json::Value>(&manifest).unwrap()["content"];
    let file = place.files(manifest["files"][0]["partition"].as_str().unwrap()).await.remove(0);
    place.location.store.delete(&file).await.unwrap();
    assert_eq!(check().await, Ok(()));
    let [workspace, draft] = [&manifest["workspace"], &manifest["files"][0]["draft"]].map(|it| it.as_str().unwrap());
    let home = if workspace.contains(".drafts-") { place.location.parent() } else { place.location.clone() };
    place.location.store.put(&home.child(workspace).child(draft).path, "1".into()).await.unwrap();
    assert_eq!(check().await, Err(ErrorCode::SourceChanged));
}
