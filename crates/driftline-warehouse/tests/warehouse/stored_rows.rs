//! What is read back is what was written.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, RecordBatch, StringArray, StructArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Int64Type};
use driftline_core::ledger::Attempt;
use driftline_core::target::{
    Commit, CommitOutcome, Compression, Mode, Removal, Run, TableChange, Target, WriteOptions,
};
use driftline_core::{Column, ErrorCode, Type, arrow_schema};
use driftline_testing::TestDatabase;
use driftline_warehouse::{LoadSpec, TableSpec, WarehouseTarget};
use futures::TryStreamExt;

use crate::support::{Staged, databases, target};

fn table(url: &str) -> WarehouseTarget {
    target(url, "t", LoadSpec { tables: vec![TableSpec::default()], ..LoadSpec::default() })
}

/// A value and a null.
fn sample(ty: &Type, text: &str) -> ArrayRef {
    cast(&StringArray::from(vec![Some(text), None]), &ty.to_arrow()).unwrap()
}

fn samples() -> Vec<(Type, ArrayRef)> {
    let scalars = [
        (Type::Int64, "9007199254740993"),
        (Type::Int16, "-7"),
        (Type::Boolean, "true"),
        (Type::Float32, "0.1"),
        (Type::Float64, "0.30000000000000004"),
        (Type::Decimal(30, 4), "-12345678901234567890123.4500"),
        (Type::TEXT, "007 'é'\n"),
        (Type::TEXT, "N/A"),
        (Type::Binary, "a\0b"),
        (Type::Date, "9999-12-31"),
        (Type::Time, "23:59:59.000001"),
        (Type::Timestamp, "2031-03-04T05:06:07.000008"),
        (Type::TimestampTz, "2031-03-04T05:06:07.000008Z"),
    ];
    let mut samples: Vec<_> = scalars.into_iter().map(|(ty, text)| (ty.clone(), sample(&ty, text))).collect();
    let list = Type::List(Box::new(Type::Int64));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(i64::MAX), None]), None]);
    samples.push((list.clone(), cast(&lists, &list.to_arrow()).unwrap()));
    let day = sample(&Type::Date, "2031-03-04");
    let fields = vec![Field::new("day", DataType::Date32, true)];
    let structs = StructArray::new(fields.into(), vec![Arc::clone(&day)], day.nulls().cloned());
    samples.push((Type::Struct(vec![("day".into(), Type::Date)]), Arc::new(structs)));
    samples
}

async fn append(url: &str, columns: &[Column], rows: &RecordBatch) {
    let mut session = table(url).open().await.unwrap();
    let attempt = Attempt { load_id: session.claim_load_id().await.unwrap(), ..Attempt::default() };
    let options = WriteOptions { compression: Compression::None, memory_per_writer: 1 << 20 };
    let mut writer = session.sink(0, columns, options).unwrap().writer();
    writer.write(rows).await.unwrap();
    let change = TableChange {
        columns: columns.into(),
        written: writer.finish().await.unwrap(),
        removed: Removal::Files(Vec::new()),
        runs: vec![Run { rows: rows.num_rows() as u64, lacking: Vec::new() }],
        ..TableChange::default()
    };
    assert_eq!(session.commit(&Commit { tables: vec![change], attempt }).await.unwrap(), CommitOutcome::Committed);
}

async fn read(url: &str, columns: &[Column]) -> driftline_core::Result<RecordBatch> {
    let table = table(url);
    table.peek().await?;
    let batches: Vec<RecordBatch> = table.stored_rows(0, columns).await?.try_collect().await?;
    Ok(concat_batches(&arrow_schema(columns), &batches)?)
}

#[tokio::test]
async fn each_type_comes_back_as_it_went_in() {
    let mut faults = Vec::new();
    for (url, _database) in databases() {
        // PostgreSQL's ODBC driver is sent a list as JSON, which it refuses.
        let can_write = |ty: &Type| !(url.starts_with("odbc:") && matches!(ty, Type::List(_)));
        let (types, arrays): (Vec<Type>, Vec<ArrayRef>) = samples().into_iter().filter(|(ty, _)| can_write(ty)).unzip();
        let columns: Vec<Column> =
            types.into_iter().zip(0..).map(|(ty, at)| Column::new(format!("c{at}"), ty)).collect();
        let rows = RecordBatch::try_new(arrow_schema(&columns), arrays).unwrap();
        append(&url, &columns, &rows).await;
        for (at, column) in columns.iter().enumerate() {
            let found = read(&url, std::slice::from_ref(column)).await.map(|batch| Arc::clone(batch.column(0)));
            if found.as_ref().ok() != Some(rows.column(at)) {
                faults.push(format!("{url}: {}: {found:?}", column.ty));
            }
        }
        assert!(read(&url, &columns).await.is_ok_and(|found| found == rows) || !faults.is_empty(), "{url}");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn columns_come_in_the_order_and_the_types_asked_for() {
    for (url, _database) in databases() {
        Staged::new(&url, "t", Mode::Append, &[[1, 70_000]], &[]).await.commit().await;
        let columns = [Column::new("v", Type::TEXT), Column::new("new", Type::Date), Column::new("id", Type::Int16)];
        let found = read(&url, &columns).await.unwrap();
        assert_eq!(found.column(0), &sample(&Type::TEXT, "70000").slice(0, 1));
        assert_eq!(found.column(1).null_count(), 1);
        assert_eq!(found.column(2), &sample(&Type::Int16, "1").slice(0, 1));
        assert_eq!(read(&url, &columns[1..2]).await.unwrap().num_rows(), 1);
        let narrower = read(&url, &[Column::new("v", Type::Int16)]).await;
        assert_eq!(narrower.unwrap_err().code(), ErrorCode::ValueDoesNotFit);
    }
}

#[tokio::test]
async fn a_value_that_would_change_is_refused() {
    let database = TestDatabase::postgres();
    database.execute("create table t (fee numeric(5,2)); insert into t values ('NaN')");
    let error = read(&database.url(), &[Column::new("fee", Type::Decimal(5, 2))]).await.unwrap_err();
    assert!(error.to_string().contains("`fee`") && error.to_string().contains("NaN"), "{error}");
}
