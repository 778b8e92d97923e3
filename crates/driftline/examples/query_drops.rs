//! Discovers, streams, queries and loads a folder of drops. From the repository's root:
//!
//! ```sh
//! cargo run --example query_drops
//! ```
#![allow(clippy::print_stdout)]

use driftline::datafusion::prelude::SessionContext;
use driftline::{Engine, LoadOptions, Settings, SourceOptions};
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let drops = "testdata/customers/drops";
    let engine = Engine::new(Settings::default());
    let mut options = SourceOptions::default();
    options.contract = Some("testdata/customers/contract.yaml".into());

    for column in engine.schema(drops, &options).await?.columns {
        println!("{}: {}", column.name, column.ty);
    }

    let table = engine.open(drops, &options).await?;
    let mut batches = table.rows().await?;
    while let Some(batch) = batches.try_next().await? {
        println!("a batch of {} rows and {} columns", batch.num_rows(), batch.num_columns());
    }

    let session = SessionContext::new();
    table.register(&session, "customers")?;
    session.sql("select segment, sum(balance) from customers group by 1 order by 1").await?.show().await?;

    let lake = tempfile::tempdir()?;
    let outcome = engine.load(drops, &lake.path().to_string_lossy(), &options, &LoadOptions::default()).await;
    let rows = outcome.into_result()?.rows;
    println!("loaded {} rows, and kept {} as rejects", rows.loaded, rows.rejected);
    Ok(())
}
