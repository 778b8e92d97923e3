//! A table whose log has lost the `txn` action that names its last record.

use std::sync::Arc;

use deltalake_core::logstore::{StorageConfig, default_logstore};
use deltalake_core::{DeltaTable, checkpoints};
use driftline_core::ErrorCode;
use object_store::ObjectStoreExt;
use object_store::prefix::PrefixStore;
use serde_json::Value;

use crate::support::Place;

async fn drop_transactions(place: &Place) {
    for path in place.files("_delta_log").await {
        let store = &place.location.store;
        let entry = store.get(&path).await.unwrap().bytes().await.unwrap();
        let actions = serde_json::Deserializer::from_slice(&entry).into_iter::<Value>().map(Result::unwrap);
        let lines: Vec<String> = actions.filter(|it| it.get("txn").is_none()).map(|it| it.to_string()).collect();
        store.put(&path, lines.join("\n").into()).await.unwrap();
    }
}

/// Another program commits, writes a checkpoint, and removes the entries before that.
async fn expire_entries(place: &Place, version: u64) {
    drop_transactions(place).await;
    place.put(&format!("_delta_log/{version:020}.json"), r#"{"commitInfo":{"timestamp":5}}"#).await;
    let store = Arc::new(PrefixStore::new(place.location.store.clone(), place.location.path.clone()));
    let root = "memory:///".parse().unwrap();
    let mut table = DeltaTable::new(default_logstore(store.clone(), store, &root, &StorageConfig::default()));
    table.load().await.unwrap();
    checkpoints::create_checkpoint(&table, None).await.unwrap();
    for earlier in 0..version {
        let entry = place.location.child(&format!("_delta_log/{earlier:020}.json"));
        place.location.store.delete(&entry.path).await.unwrap();
    }
}

#[tokio::test]
async fn the_log_says_which_load_was_the_last() {
    for place in [Place::delta_in_memory(), Place::sections_in_memory()] {
        place.load("a.csv", &[1], &[]).await;
        place.load("b.csv", &[2], &[]).await;
        drop_transactions(&place).await;
        assert_eq!(place.ledger().await.entries().count(), 2);
        place.load("c.csv", &[3], &[]).await;
        assert_eq!(place.numbers().await, [1, 2, 3]);
        assert_eq!(place.existing().await.history().await.unwrap().len(), 3);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn or_else_its_rows_do_or_it_is_refused() {
    for (last, is_known) in [(&[2_i64][..], true), (&[][..], false)] {
        let place = Place::delta_in_memory();
        place.load("a.csv", &[1], &[]).await;
        place.load("b.csv", last, &[]).await;
        expire_entries(&place, 2).await;
        if !is_known {
            assert_eq!(place.target.peek().await.unwrap_err().code(), ErrorCode::DamagedTarget);
            place.put(&format!("_driftline/landed/{:020}.json", 20_000), "").await;
        }
        assert_eq!(place.ledger().await.entries().count(), 2);
    }
}
