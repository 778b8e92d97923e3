//! The library as a caller uses it, and the samples in `testdata/` and `queries/`.

use std::fs;
use std::path::Path;

use driftline::arrow::util::pretty::pretty_format_batches;
use driftline::datafusion::prelude::SessionContext;
use driftline::{Engine, ErrorCode, LoadOptions, RejectsOptions, Rows, SourceOptions, Status, TextFormat};
use driftline_testing::copy_folder;
use futures::TryStreamExt;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn sample(path: &str) -> String {
    format!("{ROOT}/testdata/{path}")
}

fn under(contract: &str) -> SourceOptions {
    let mut options = SourceOptions::default();
    options.contract = Some(sample(contract));
    options
}

async fn csv(rows: Rows) -> String {
    let pieces: Vec<_> = rows.into_text(TextFormat::Csv).try_collect().await.unwrap();
    String::from_utf8(pieces.concat()).unwrap()
}

async fn query(text: &str) -> String {
    csv(Engine::default().sql(text, &[], &SourceOptions::default()).await.unwrap()).await
}

#[tokio::test]
async fn every_batch_has_the_conformed_schema() {
    let table = Engine::default().open(&sample("customers/drops"), &under("customers/contract.yaml")).await.unwrap();
    let rows = table.rows().await.unwrap();
    let schema = rows.schema();
    let batches: Vec<_> = rows.try_collect().await.unwrap();
    assert!(batches.iter().all(|batch| batch.schema() == schema));
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 8);
    assert_eq!(schema.field(0).metadata()["driftline.original_name"], "Customer ID");
    assert!(table.schema().warnings.iter().any(|warning| warning.contains("30/02/2031")));
}

#[tokio::test]
async fn a_folder_joins_the_callers_own_session() {
    let table = Engine::default().open(&sample("customers/drops"), &under("customers/contract.yaml")).await.unwrap();
    let session = SessionContext::new();
    table.register(&session, "customers").unwrap();
    let frame = session.sql("select sum(balance) as owed from customers where segment = 'unknown'").await.unwrap();
    let printed = pretty_format_batches(&frame.collect().await.unwrap()).unwrap().to_string();
    assert!(printed.contains("| 2108.50 |"), "{printed}");
}

#[tokio::test]
async fn a_cancelled_load_writes_nothing_and_leaves_the_engine_usable() {
    let engine = Engine::default();
    let scratch = tempfile::tempdir().unwrap();
    let target = scratch.path().join("lake");
    let source = sample("customers/drops");
    let options = under("customers/contract.yaml");
    let load_options = LoadOptions::default();
    let load = || engine.load(&source, target.to_str().unwrap(), &options, &load_options);
    let table = engine.open(&source, &options).await.unwrap();
    let unread = table.rows().await.unwrap();

    // The load is polled first, and so is running when it is cancelled.
    let (cancelled, ()) = tokio::join!(biased; load(), async { engine.cancel() });
    assert_eq!(cancelled.error.unwrap().code(), ErrorCode::Cancelled);
    assert_eq!(cancelled.report.error_code.as_deref(), Some("cancelled"));
    assert!(!target.exists());
    assert_eq!(unread.try_collect::<Vec<_>>().await.unwrap_err().code(), ErrorCode::Cancelled);

    assert_eq!(load().await.into_result().unwrap().rows.loaded, 8);
    assert_eq!(csv(table.rows().await.unwrap()).await.lines().count(), 9);
}

#[tokio::test]
async fn a_refusal_has_a_code_and_fields_and_spells_no_flag() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
    let load = async || {
        Engine::default().load(&at("a.csv"), &at("lake"), &SourceOptions::default(), &LoadOptions::default()).await
    };
    fs::write(at("a.csv"), "id\n1\n").unwrap();
    load().await.into_result().unwrap();
    fs::write(at("a.csv"), "id\n1\n2\n").unwrap();

    let outcome = load().await;
    let error = outcome.error.unwrap();
    assert_eq!(error.code(), ErrorCode::RestatedFile);
    assert_eq!(error.fields()["file"], at("a.csv"));
    assert_eq!(error.fields()["load_id"], "1");
    assert!(error.hint().unwrap().starts_with("restated=replace swaps"), "{error:?}");
    assert_eq!(outcome.report.error_code.as_deref(), Some("restated_file"));
}

#[tokio::test]
async fn checks_and_derivations_are_in_the_plan_and_are_worked_out_once() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
    let rows: String = (0..400).map(|id| format!("{id}\n")).collect();
    fs::write(at("a.csv"), format!("id\n{rows}")).unwrap();
    // Half of the values do not fit. Worked out again after the check, half of the rest would be null.
    let contract = "dataset: a\ncolumns:\n  - {name: id, type: int64, check: id >= 0}\nderive:\n  \
                    - {name: coin, type: int16, sql: 'case when random() < 0.5 then 1 else 100000 end'}\n";
    fs::write(at("a.yaml"), contract).unwrap();
    let mut options = SourceOptions::default();
    options.contract = Some(at("a.yaml"));
    options.max_reject_percent = Some(100.0);
    let engine = Engine::default();

    let plan = csv(engine.sql(&format!("explain from '{}'", at("a.csv")), &[], &options).await.unwrap()).await;
    assert!(plan.contains("check=[id >= 0]") && plan.contains("as coin]"), "{plan}");

    let report = engine.load(&at("a.csv"), &at("lake"), &options, &LoadOptions::default()).await.into_result().unwrap();
    assert!(report.rows.loaded > 0 && report.rows.rejected > 0);
    assert_eq!(
        query(&format!("select sum(coin) as n from '{}'", at("lake"))).await,
        format!("n\n{}\n", report.rows.loaded)
    );
}

/// Each sample was written by the release that introduced its format, and is never written again.
#[tokio::test]
async fn stored_formats_still_open_and_take_new_rows() {
    let engine = Engine::default();
    let scratch = tempfile::tempdir().unwrap();
    copy_folder(Path::new(&sample("stored/format-1")), scratch.path());
    let at = |name: &str| scratch.path().join(name).to_str().unwrap().to_owned();
    let load = async |source: String, target: &str, contract: &str| {
        let mut options = LoadOptions::default();
        options.duplicates = driftline::Duplicates::Skip;
        let outcome = engine.load(&source, &at(target), &under(&format!("stored/format-1/{contract}")), &options).await;
        outcome.into_result().unwrap()
    };

    let totals =
        format!("select count(*) as n, sum(balance) as owed, max(_load_id) as last from '{}'", at("customers"));
    assert_eq!(query(&totals).await, "n,owed,last\n8,2216.45,3\n");
    assert!(
        csv(engine.rejects(&at("customers"), &RejectsOptions::default()).await.unwrap())
            .await
            .contains("\"YRK,00421,30/02/2031,310.00,retail,phone\",joined")
    );
    // The files are known by their content, wherever they now are.
    assert_eq!(load(sample("customers/drops"), "customers", "customers.yaml").await.status, Status::Unchanged);
    fs::write(at("next.csv"), "customer_id,branch,joined,balance\n00426,LDS,03/03/2031,1.00\n").unwrap();
    load(at("next.csv"), "customers", "customers.yaml").await;
    assert_eq!(query(&totals).await, "n,owed,last\n9,2217.45,4\n");

    let payments = format!("select count(*) as n, max(_load_id) as last from '{}'", at("payments/footer"));
    assert_eq!(query(&payments).await, "n,last\n2,1\n");
    assert_eq!(load(sample("payments/drops"), "payments", "payments.yaml").await.status, Status::Unchanged);

    assert!(
        csv(engine.rejects(&at("plain.parquet"), &RejectsOptions::default()).await.unwrap())
            .await
            .contains("30/02/2031")
    );

    // Only its manifest tells that a plain folder is Driftline's to replace.
    let mut plain = LoadOptions::default();
    plain.format = driftline::TargetFormat::Parquet;
    engine.load(&at("next.csv"), &at("folder"), &SourceOptions::default(), &plain).await.into_result().unwrap();
    assert_eq!(query(&format!("select customer_id from '{}'", at("folder"))).await, "customer_id\n00426\n");
}
