//! The codes, fields and sources of errors.

use std::error::Error as _;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use driftline_core::{Error, ErrorCode, Opt, Syntax};
use driftline_sql::{Fault, Limits, Session, Tables};

use crate::records::rows_of;

async fn error_of(sql: &str) -> Error {
    let host = Tables { tables: Vec::new(), limits: Limits { threads: 1, memory: None } };
    rows_of(&mut Session::default(), sql, &host).await.unwrap_err().error
}

#[tokio::test]
async fn each_mistake_has_its_code() {
    for (sql, code) in [
        ("select 1 +", ErrorCode::InvalidSql),
        ("select lower(1, 2)", ErrorCode::InvalidSql),
        ("select 'a' collate nocase", ErrorCode::UnsupportedSql),
        ("from orders", ErrorCode::TableNotFound),
        ("drop table orders", ErrorCode::TableNotFound),
        ("select total from range(1)", ErrorCode::ColumnNotFound),
        ("select i from range(1) a(i), range(1) b(i)", ErrorCode::ColumnNotFound),
        ("select 1 // i from range(1) t(i)", ErrorCode::QueryFailed),
        ("select 'a'::int", ErrorCode::QueryFailed),
    ] {
        assert_eq!(error_of(sql).await.code(), code, "{sql}");
    }
    assert_eq!(error_of("from orders").await.fields()["table"], "orders");
    assert_eq!(error_of("select total from range(1)").await.fields()["column"], "total");
}

#[test]
fn datafusions_error_is_the_source() {
    let error = Fault::from(DataFusionError::ResourcesExhausted("a join".into())).error;
    assert_eq!(error.code(), ErrorCode::OutOfMemory);
    assert!(error.source().unwrap().is::<DataFusionError>());
    let shouting = Syntax { option: |name, _| name.to_uppercase(), ..Syntax::default() };
    assert_eq!(error.spelled(shouting).hint(), Some("raise MEMORY_LIMIT"));
}

#[test]
fn our_own_error_comes_back_as_it_was() {
    let ours = Error::new(ErrorCode::DamagedFile, format!("see {}", Opt::Skip))
        .in_file("a.csv")
        .with_source(DataFusionError::Plan("its source".into()));
    let direct = DataFusionError::External(Box::new(ours.clone()));
    let through_arrow = DataFusionError::from(ArrowError::ExternalError(Box::new(ours.clone())));
    for wrapped in [direct, through_arrow] {
        assert_eq!(Fault::from(wrapped.context("a step")).error, ours);
    }
}
