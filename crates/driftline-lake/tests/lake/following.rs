//! What a table has gained, for a ledger that knows it by its single files.

use driftline_core::ledger::{Ledger, LedgerEntry};
use driftline_lake::LakeTable;

use crate::support::Place;

#[tokio::test]
async fn files_that_have_entries_of_their_own_are_not_new() {
    let place = Place::delta_in_memory();
    place.load("a.csv", &[1], &[]).await;
    let first = place.state().await.files.unwrap().live.remove(0).path;
    let model = place.ledger().await.entries().next().unwrap().clone();
    place.load("b.csv", &[2], &[]).await;
    let table = LakeTable::at(&place.location).await.unwrap().unwrap();
    for folder in [place.location.canonical(), "/where/it/was".into()] {
        let mut entry = LedgerEntry::clone(&model);
        entry.file.path = format!("{folder}/{}", table.name_of(&first));
        let mut ledger = Ledger::default();
        ledger.insert(entry);
        let news = table.news(&ledger, &|_| true, false).await.unwrap().unwrap();
        assert!(news.files.len() == 1 && news.files[0].file.path != first && !news.has_lost_rows && news.is_latest);

        ledger.insert(LedgerEntry { slice: Some(news.slice.into()), ..model.clone() });
        assert!(table.news(&ledger, &|_| true, false).await.unwrap().is_none());
    }
}
