//! What the first release stored, read by a location alone.

use driftline_core::target::Target;
use driftline_core::{ErrorCode, RejectCode};
use driftline_store::Location;
use futures::TryStreamExt;

async fn stored(name: &str) -> Box<dyn Target> {
    let path = format!("{}/../../testdata/stored/format-1/{name}", env!("CARGO_MANIFEST_DIR"));
    driftline_lake::open(&Location::parse(&path).unwrap()).await.unwrap()
}

#[tokio::test]
async fn rejects_that_have_no_code_get_one() {
    for name in ["customers", "plain.parquet"] {
        let rejects: Vec<_> = stored(name).await.rejects().await.unwrap().try_collect().await.unwrap();
        let codes: Vec<_> = rejects.iter().map(|reject| reject.reason_code).collect();
        assert_eq!(codes, [RejectCode::InvalidValue], "{name}");
    }
}

#[tokio::test]
async fn a_table_has_its_history_and_its_earlier_versions() {
    let table = stored("customers").await;
    let history = table.history().await.unwrap();
    let first = table.as_of(history[0].load_id).await.unwrap().files.unwrap();
    let now = table.peek().await.unwrap().tables.remove(0).files.unwrap();
    assert!(history.len() > 1 && first.live != now.live);
    assert_eq!(table.as_of(99).await.unwrap_err().code(), ErrorCode::LoadNotFound);
    assert!(table.sections().await.unwrap().is_empty());
}

#[tokio::test]
async fn sections_are_named_by_their_last_step() {
    let target = stored("payments").await;
    let sections = target.sections().await.unwrap();
    assert!(sections.len() > 1);
    assert_eq!(target.peek().await.unwrap().tables.len(), sections.len());
}
