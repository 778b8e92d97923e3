//! The operations that a lake table rests on.

use driftline_testing::Bucket;
use futures::TryStreamExt;
use object_store::{Error, ObjectStoreExt, PutMode};

use super::{Place, in_every_store};

in_every_store![
    odd_names_are_stored_listed_and_read_as_they_are,
    listings_are_in_path_order_and_start_after_their_offset,
    a_folder_is_not_a_file,
    one_of_many_creators_wins,
    an_upload_takes_any_pieces_and_is_unseen_until_it_is_complete,
    an_aborted_upload_leaves_nothing,
    copies_and_renames_can_refuse_to_overwrite,
];

async fn odd_names_are_stored_listed_and_read_as_they_are(place: &Place) {
    let names = ["a (1).csv", "a%20b", "a+b&c=d", "invoice#123", "größe/日本.csv"];
    place.fill(&names).await;
    let store = &place.root.store;
    for name in names {
        let path = place.root.child(name).path;
        let listed = store.list_with_delimiter(path.parent().as_ref()).await.unwrap().objects;
        let listed = listed.into_iter().find(|file| file.location == path).unwrap();
        assert_eq!(store.head(&path).await.unwrap().e_tag.unwrap(), listed.e_tag.unwrap());
        assert_eq!(store.get_ranges(&path, &[2..4, 0..99]).await.unwrap(), [&name[2..4], name]);
        store.delete(&path).await.unwrap();
    }
    assert!(place.names().await.is_empty());
}

async fn listings_are_in_path_order_and_start_after_their_offset(place: &Place) {
    let names = ["log-1", "log.json", "log/1.json", "log/2.json", "log/25/a", "log/3.json", "log0"];
    place.fill(&names).await;
    assert_eq!(place.names().await, names);
    let store = &place.root.store;
    let log = place.root.child("log");
    for (offset, expected) in [("0", &names[2..6]), ("2", &names[3..6]), ("2.json", &names[4..6]), ("4", &[])] {
        let later = store.list_with_offset(Some(&log.path), &log.child(offset).path);
        assert_eq!(later.map_ok(|file| place.below(&file.location)).try_collect::<Vec<_>>().await.unwrap(), expected);
    }
    let children = store.list_with_delimiter(Some(&log.path)).await.unwrap();
    assert_eq!((children.common_prefixes, children.objects.len()), (vec![log.child("25").path], 3));
}

async fn a_folder_is_not_a_file(place: &Place) {
    place.fill(&["folder/file"]).await;
    let store = &place.root.store;
    for name in ["folder", "missing", "folder/file/below"] {
        let outcome = store.head(&place.root.child(name).path).await;
        assert!(matches!(outcome, Err(Error::NotFound { .. })), "{name}: {outcome:?}");
    }
    for name in ["folder/file", "missing", "folder/file/below"] {
        let path = place.root.child(name).path;
        assert!(store.list(Some(&path)).try_next().await.unwrap().is_none(), "{name}");
        assert!(store.list_with_delimiter(Some(&path)).await.unwrap().objects.is_empty(), "{name}");
    }
    let removal = store.delete(&place.root.child("missing").path).await;
    assert!(matches!(removal, Ok(()) | Err(Error::NotFound { .. })), "{removal:?}");
}

async fn one_of_many_creators_wins(place: &Place) {
    let names = ["claims/1", "claims/2", "claims/3"];
    for name in names {
        let racers = (0..8).map(|racer| {
            let claim = place.root.child(name);
            let content = vec![racer; 100_000];
            tokio::spawn(async move {
                let put = claim.store.put_opts(&claim.path, content.clone().into(), PutMode::Create.into()).await;
                let seen = claim.store.get(&claim.path).await.unwrap().bytes().await.unwrap();
                assert_eq!(seen.len(), content.len(), "a loser must find the winner's file whole");
                match put {
                    Err(Error::AlreadyExists { .. }) => None,
                    outcome => outcome.map(|_| Some(content)).unwrap(),
                }
            })
        });
        let winners: Vec<_> = futures::future::try_join_all(racers).await.unwrap().into_iter().flatten().collect();
        assert!(winners == [place.read(name).await], "{} winners", winners.len());
    }
    assert_eq!(place.names().await, names);
}

async fn an_upload_takes_any_pieces_and_is_unseen_until_it_is_complete(place: &Place) {
    let file = place.root.child("big.parquet");
    for lengths in [&[3, 9 << 20, 0, 1 << 20, 7 << 20, 5][..], &[8 << 20], &[2, 1], &[]] {
        let pieces: Vec<_> = lengths.iter().zip(1..).map(|(length, byte)| vec![byte; *length]).collect();
        let mut upload = file.store.put_multipart(&file.path).await.unwrap();
        let sending: Vec<_> = pieces.iter().map(|piece| upload.put_part(piece.clone().into())).collect();
        futures::future::try_join_all(sending.into_iter().rev()).await.unwrap();
        assert!(place.names().await.is_empty());
        upload.complete().await.unwrap();
        assert!(place.read("big.parquet").await == pieces.concat(), "{lengths:?}");
        file.store.delete(&file.path).await.unwrap();
    }
}

async fn an_aborted_upload_leaves_nothing(place: &Place) {
    let file = place.root.child("new/big.parquet");
    let mut upload = file.store.put_multipart(&file.path).await.unwrap();
    upload.put_part(vec![1; 9 << 20].into()).await.unwrap();
    upload.abort().await.unwrap();
    assert!(upload.complete().await.is_err() && place.names().await.is_empty());
}

async fn copies_and_renames_can_refuse_to_overwrite(place: &Place) {
    place.fill(&["a +%20#é", "b"]).await;
    let store = &place.root.store;
    let [a, b, c] = ["a +%20#é", "b", "sub/c"].map(|name| place.root.child(name).path);
    assert!(matches!(store.copy_if_not_exists(&a, &b).await, Err(Error::AlreadyExists { .. })));
    assert!(matches!(store.rename_if_not_exists(&a, &b).await, Err(Error::AlreadyExists { .. })));
    store.rename(&a, &c).await.unwrap();
    assert!(matches!(store.rename(&a, &c).await, Err(Error::NotFound { .. })));
    store.copy(&c, &b).await.unwrap();
    store.rename(&b, &c).await.unwrap();
    assert_eq!((place.names().await, place.read("sub/c").await), (vec!["sub/c".into()], "a +%20#é".into()));
}
