use std::fs;

use driftline_store::{Location, storage_error};
use futures::TryStreamExt;
use object_store::{Error, ObjectStoreExt, PutMode};

use crate::Scratch;

async fn names_in(folder: &Location) -> Vec<String> {
    let objects = folder.store.list(Some(&folder.path));
    objects.map_ok(|object| object.location.filename().unwrap().to_owned()).try_collect().await.unwrap()
}

#[tokio::test]
async fn odd_names_are_stored_listed_and_read_as_they_are() {
    let scratch = Scratch::with(&[]);
    let folder = scratch.location("new/deep");
    let names = ["a (1).csv", "a%20b", "invoice#123"];
    for name in names {
        let path = folder.child(name).path;
        let put = folder.store.put(&path, name.into()).await.unwrap();
        assert_eq!(fs::read_to_string(scratch.path(&format!("new/deep/{name}"))).unwrap(), name);
        assert_eq!(folder.store.head(&path).await.unwrap().e_tag, put.e_tag);
        assert_eq!(folder.store.get_ranges(&path, &[2..4, 0..99]).await.unwrap(), [&name[2..4], name]);
    }
    assert_eq!(names_in(&folder).await, names);
    let later = folder.store.list_with_offset(Some(&folder.path), &folder.child("a%20b").path);
    assert_eq!(later.try_collect::<Vec<_>>().await.unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn one_of_many_creators_wins() {
    let scratch = Scratch::with(&[]);
    let racers = (0..8).map(|racer| {
        let claim = scratch.location("claims/1");
        tokio::spawn(async move {
            match claim.store.put_opts(&claim.path, racer.to_string().into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => None,
                outcome => outcome.map(|_| Some(racer.to_string())).unwrap(),
            }
        })
    });
    let winners: Vec<_> = futures::future::try_join_all(racers).await.unwrap().into_iter().flatten().collect();
    assert_eq!(winners, [fs::read_to_string(scratch.path("claims/1")).unwrap()]);
    assert_eq!(fs::read_dir(scratch.path("claims")).unwrap().count(), 1);
}

#[tokio::test]
async fn an_upload_is_unseen_until_it_is_complete() {
    let scratch = Scratch::with(&[]);
    let file = scratch.location("big.parquet");
    let mut upload = file.store.put_multipart(&file.path).await.unwrap();
    let parts = [vec![1; 9 << 20], vec![2; 9 << 20], vec![3]];
    for part in &parts {
        upload.put_part(part.clone().into()).await.unwrap();
    }
    assert!(!scratch.is_empty() && names_in(&scratch.location("")).await.is_empty());
    upload.complete().await.unwrap();
    assert!(file.store.get(&file.path).await.unwrap().bytes().await.unwrap() == parts.concat());
}

#[tokio::test]
async fn an_abandoned_upload_leaves_nothing() {
    let scratch = Scratch::with(&[]);
    let file = scratch.location("new/deep/a.parquet");
    let mut upload = file.store.put_multipart(&file.path).await.unwrap();
    upload.put_part("half".into()).await.unwrap();
    upload.abort().await.unwrap();
    assert!(scratch.is_empty() && upload.complete().await.is_err());
    drop(file.store.put_multipart(&file.path).await.unwrap());
    assert!(scratch.is_empty());
}

#[tokio::test]
async fn copies_and_renames_can_refuse_to_overwrite() {
    let scratch = Scratch::with(&["a", "b"]);
    let store = scratch.location("").store;
    let [a, b, c] = ["a", "b", "sub/c"].map(|name| scratch.location(name).path);
    assert!(matches!(store.copy_if_not_exists(&a, &b).await, Err(Error::AlreadyExists { .. })));
    assert!(matches!(store.rename_if_not_exists(&a, &b).await, Err(Error::AlreadyExists { .. })));
    store.rename(&a, &c).await.unwrap();
    store.copy(&c, &b).await.unwrap();
    assert!(matches!(store.head(&a).await, Err(Error::NotFound { .. })));
    assert_eq!(fs::read_to_string(scratch.path("b")).unwrap(), "a");
}

#[cfg(unix)]
#[tokio::test]
async fn an_error_gives_the_cause_and_no_temporary_name() {
    let scratch = Scratch::with(&["file"]);
    let below = scratch.location("file/lake/a");
    let error = storage_error(below.store.put(&below.path, "x".into()).await.unwrap_err(), "lake");
    assert_eq!(error.with_remedy(), "lake: part of the path is a file, not a directory\nhint: choose another path");
}
