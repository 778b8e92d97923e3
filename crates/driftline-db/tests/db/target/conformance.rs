//! What every [`Warehouse`] must do. A system runs it all with `conformance!(subject)`, or some of it with
//! `conformance!(subject; case, case)`. In `conformance!([#[ignore]] subject)`, the attributes go on each test.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema};
use driftline_core::{Column, ErrorCode, Result, Type};
use driftline_db::{Address, LiveTable, Warehouse};
use driftline_ddl::{Dialect, Rules, Table, TableName};
use driftline_testing::TestDatabase;
use futures::future::try_join_all;
use tokio::time::timeout;

macro_rules! conformance {
    ([$(#[$attribute:meta])+] $subject:expr) => {
        $crate::target::conformance::conformance!(@all [$(#[$attribute])+] $subject);
    };
    (@all $attributes:tt $subject:expr) => {
        $crate::target::conformance::conformance!(@each $attributes $subject;
            a_new_table_is_described_as_designed, a_view_is_not_a_table, statements_count_and_give_text,
            values_arrive_unchanged, text_stays_text, columns_go_by_name_and_the_rest_take_defaults,
            writers_share_a_transaction, only_a_commit_keeps_rows, a_refused_row_is_an_error,
            ddl_is_rolled_back_only_where_promised, a_lock_lasts_as_long_as_its_session, a_missing_schema_is_made);
    };
    (@each $attributes:tt $subject:expr; $($case:ident),+) => {
        $($crate::target::conformance::conformance!(@one $attributes $subject; $case);)+
    };
    (@one [$(#[$attribute:meta])*] $subject:expr; $case:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $case() {
            $crate::target::conformance::$case(&$subject).await;
        }
    };
    ($subject:expr) => {
        $crate::target::conformance::conformance!(@all [] $subject);
    };
    ($subject:expr; $($case:ident),+ $(,)?) => {
        $crate::target::conformance::conformance!(@each [] $subject; $($case),+);
    };
}
pub(crate) use conformance;

/// An empty database, and a client of it that is not Driftline's.
pub(crate) trait Subject {
    fn address(&self) -> String;

    /// As [`TestDatabase::query`].
    fn query(&self, sql: &str) -> Vec<String>;
}

impl Subject for TestDatabase {
    fn address(&self) -> String {
        self.url()
    }

    fn query(&self, sql: &str) -> Vec<String> {
        TestDatabase::query(self, sql)
    }
}

pub(crate) async fn connect(address: &str) -> Arc<dyn Warehouse> {
    driftline_db::connect_warehouse(&Address::parse(address).unwrap().unwrap(), false).await.unwrap()
}

pub(crate) fn name(warehouse: &Arc<dyn Warehouse>, table: &str) -> TableName {
    TableName::parse(warehouse.dialect(), table).unwrap()
}

pub(crate) async fn describe(warehouse: &Arc<dyn Warehouse>, table: &str) -> LiveTable {
    warehouse.describe(&name(warehouse, table)).await.unwrap().unwrap()
}

pub(crate) fn column(name: &str, ty: &str) -> Column {
    Column::new(name, ty.parse().unwrap())
}

/// Makes a table from Driftline's own DDL.
pub(crate) async fn create(warehouse: &Arc<dyn Warehouse>, table: &str, columns: &[Column]) -> LiveTable {
    let rules = Rules { primary_key: true, not_null: true, contract: columns };
    let designed = Table::design(name(warehouse, table), columns, rules).unwrap();
    for statement in designed.create() {
        warehouse.execute(&statement).await.unwrap();
    }
    describe(warehouse, table).await
}

pub(crate) fn batch(arrays: Vec<ArrayRef>) -> RecordBatch {
    let field = |(at, array): (usize, &ArrayRef)| Field::new(format!("c{at}"), array.data_type().clone(), true);
    let fields: Vec<_> = arrays.iter().enumerate().map(field).collect();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

/// Values of a type from their plain spellings, of which `null` is a null.
pub(crate) fn array(ty: &Type, texts: &[&str]) -> ArrayRef {
    let texts: StringArray = texts.iter().map(|text| Some(*text).filter(|text| *text != "null")).collect();
    arrow::compute::cast_with_options(
        &texts,
        &ty.to_arrow(),
        &arrow::compute::CastOptions { safe: false, ..Default::default() },
    )
    .unwrap()
}

/// Writes arrays into a table's first columns.
pub(crate) async fn write(warehouse: &Arc<dyn Warehouse>, table: &LiveTable, arrays: Vec<ArrayRef>) -> Result<u64> {
    let mut writer = Arc::clone(warehouse).writer(&table.name, &table.columns[..arrays.len()])?;
    writer.write(&batch(arrays)).await?;
    writer.finish().await
}

/// As [`write`], in a transaction of its own.
pub(crate) async fn load(warehouse: &Arc<dyn Warehouse>, table: &LiveTable, arrays: Vec<ArrayRef>) -> Result<u64> {
    warehouse.begin().await?;
    let outcome = match write(warehouse, table, arrays).await {
        Ok(rows) => warehouse.commit().await.map(|()| rows),
        Err(error) => Err(error),
    };
    warehouse.rollback().await?;
    outcome
}

pub(crate) fn ids(range: std::ops::Range<i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(range))
}

/// Numbers as the table's first column holds them, which in some systems is a decimal.
fn keys(table: &LiveTable, range: std::ops::Range<i64>) -> ArrayRef {
    arrow::compute::cast(&ids(range), &table.columns[0].definition.holds.to_arrow()).unwrap()
}

fn count(subject: &impl Subject, from: &str) -> String {
    subject.query(&format!("select count(*) from {from}")).concat()
}

pub(crate) async fn a_new_table_is_described_as_designed(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    assert_eq!(warehouse.describe(&name(&warehouse, "fees")).await.unwrap(), None);
    let mut columns = [column("id", "int64"), column("code", "string(8)"), column("due", "date")];
    columns[0].key = true;
    columns[1].nullable = false;
    columns[1].default = Some("none".into());
    let table = create(&warehouse, "fees", &columns).await;
    assert!(table.is_transactional && table.name.schema().is_some());
    assert_eq!(warehouse.describe(&table.name).await.unwrap().as_ref(), Some(&table));
    assert_eq!(table.columns.len(), columns.len());
    for (live, column) in table.columns.iter().zip(&columns) {
        let found = &live.definition;
        assert_eq!(found.name, warehouse.dialect().column_name(column));
        assert!(found.holds.holds(&column.ty) && !live.is_generated, "{live:?}");
        assert_eq!((found.primary_key, found.nullable), (column.key, column.nullable && !column.key), "{live:?}");
        assert_eq!(found.default.is_some(), column.default.is_some(), "{live:?}");
    }
}

pub(crate) async fn a_view_is_not_a_table(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    warehouse.execute("create view answers as select 42 as answer").await.unwrap();
    let error = warehouse.describe(&name(&warehouse, "answers")).await.unwrap_err();
    assert!(error.code() == ErrorCode::InvalidTarget && error.to_string().contains("view"), "{error}");
}

pub(crate) async fn statements_count_and_give_text(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    let table = create(&warehouse, "notes", &[column("id", "int64"), column("note", "string")]).await;
    let long = "é👍x".repeat(9000);
    load(&warehouse, &table, vec![keys(&table, 1..4), array(&Type::TEXT, &["a", "null", &long])]).await.unwrap();
    for _ in 0..2 {
        assert_eq!(warehouse.execute("update notes set id = -id where id < 3").await.unwrap(), 2);
    }
    assert_eq!(warehouse.execute("delete from notes where id > 3").await.unwrap(), 0);
    let row = |id: &str, note: Option<&str>| vec![Some(id.to_owned()), note.map(String::from)];
    let rows = warehouse.query("select id, note from notes order by id").await.unwrap();
    assert!(rows == [row("1", Some("a")), row("2", None), row("3", Some(&long))]);
    assert!(warehouse.execute("delete from absent").await.unwrap_err().to_string().to_lowercase().contains("absent"));
    assert_eq!(warehouse.query("select id from notes where id = 0").await.unwrap().len(), 0);
}

/// Each type with values as Arrow reads them. SQL reads them too, within quotes unless they are numbers or booleans.
const VALUES: [(&str, &[&str]); 12] = [
    ("boolean", &["true", "false"]),
    ("int16", &["-32768", "32767"]),
    ("int32", &["-2147483648", "2147483647"]),
    ("int64", &["-9223372036854775807", "9223372036854775807", "0"]),
    ("float32", &["-1.5", "16777216"]),
    ("float64", &["0.1e0", "-1.7976931348623157e308", "3.0000000000000004e-1"]),
    ("decimal(9,2)", &["0.00", "-0.01", "9999999.99", "10000.00"]),
    ("decimal(38,9)", &["-99999999999999999999999999999.999999999", "0.000000001", "12345678901234567.100000000"]),
    ("string(5)", &["00417", "1.50", "1e3", "é👍é👍é"]),
    ("date", &["1000-01-01", "1969-12-31", "2000-02-29", "9999-12-31"]),
    ("time", &["00:00:00", "23:59:59.999999"]),
    ("timestamp", &["1969-12-31 23:59:59.999999", "2031-03-30 02:30:00", "9999-12-31 23:59:59.999999"]),
];

pub(crate) async fn values_arrive_unchanged(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    let dialect = warehouse.dialect();
    let mut columns = vec![column("id", "int64"), column("bytes", "binary"), column("instant", "timestamptz")];
    columns.extend(VALUES.iter().enumerate().map(|(at, (ty, _))| column(&format!("v{at}"), ty)));
    let table = create(&warehouse, "samples", &columns).await;

    // The first row is sliced off, and after each column's values come nulls.
    let padded = |values: &[&'static str]| [&["null"], values, &["null"; 5][values.len()..]].concat();
    let bytes = [None, Some(&b"\0\xff\\\t\n'"[..]), Some(b""), None, None, None];
    let instants = array(&Type::TimestampTz, &padded(&["2031-03-04T05:06:07.123456+02:00"]));
    let mut arrays = vec![keys(&table, -1..5), Arc::new(BinaryArray::from_iter(bytes)), instants];
    let holds = table.columns[3..].iter().map(|column| &column.definition.holds);
    arrays.extend(VALUES.iter().zip(holds).map(|((_, values), holds)| array(holds, &padded(values))));
    arrays[2] = arrow::compute::cast(&arrays[2], &table.columns[2].definition.holds.to_arrow()).unwrap();
    assert_eq!(load(&warehouse, &table, arrays.iter().map(|array| array.slice(1, 5)).collect()).await.unwrap(), 5);

    let blob = |hex: &str| match dialect {
        Dialect::Postgres | Dialect::Redshift => format!("decode('{hex}', 'hex')"),
        _ => format!("x'{hex}'"),
    };
    let zone = if dialect == Dialect::Mysql { "" } else { "+00:00" };
    let mut checks = vec![
        format!("id = 0 and bytes = {}", blob("00ff5c090a27")),
        format!("id = 1 and bytes = {}", blob("")),
        format!("id = 0 and instant = '2031-03-04 03:06:07.123456{zone}'"),
        "id = 4 and bytes is null and instant is null".into(),
    ];
    for (at, (ty, values)) in VALUES.iter().enumerate() {
        let ty: Type = ty.parse().unwrap();
        let is_bare = (ty.is_number() || ty == Type::Boolean) && !dialect.keeps_as_text(&ty);
        let literal = |value: &str| if is_bare { value.into() } else { dialect.text(value) };
        checks.extend(values.iter().enumerate().map(|(id, value)| format!("id = {id} and v{at} = {}", literal(value))));
        checks.push(format!("id = 4 and v{at} is null"));
    }
    let counts: Vec<_> = checks.iter().map(|check| format!("count(case when {check} then 1 end)")).collect();
    let found = subject.query(&format!("select {} from samples", counts.join(", "))).concat();
    let failed: Vec<_> = checks.iter().zip(found.split('|')).filter(|(_, count)| *count != "1").collect();
    assert!(failed.is_empty() && found.split('|').count() == checks.len(), "{failed:#?}");
}

pub(crate) async fn text_stays_text(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    let mut odd = column("odd", "string");
    odd.db_name = Some("x\"`]); drop table y; -- ?".into());
    let table = create(&warehouse, "texts", &[column("id", "int64"), odd]).await;
    let texts = ["O'Neil'); drop table texts; --", r"\N", "NULL", "", " a ", "a\tb\nc\\", "\\.", "\"a\",b", "👍 ?"];
    let rows = texts.len() as i64;
    load(&warehouse, &table, vec![keys(&table, 0..rows), array(&Type::TEXT, &texts)]).await.unwrap();
    let odd = warehouse.dialect().quote(&table.columns[1].definition.name);
    assert_eq!(subject.query(&format!("select {odd} from texts order by id")), texts);
}

pub(crate) async fn columns_go_by_name_and_the_rest_take_defaults(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    let mut columns = [column("a", "string(4)"), column("b", "string(4)"), column("c", "string(4)")];
    columns[1].default = Some("none".into());
    let mut table = create(&warehouse, "letters", &columns).await;
    table.columns = vec![table.columns[2].clone(), table.columns[0].clone()];
    load(&warehouse, &table, vec![array(&Type::TEXT, &["c"]), array(&Type::TEXT, &["a"])]).await.unwrap();
    assert_eq!(subject.query("select a, b, c from letters"), ["a|none|c"]);
}

pub(crate) async fn writers_share_a_transaction(subject: &impl Subject) {
    const ROWS: i64 = 1500;
    let warehouse = connect(&subject.address()).await;
    let columns = [column("id", "int64"), column("note", "string(500)")];
    let tables = [create(&warehouse, "first", &columns).await, create(&warehouse, "second", &columns).await];
    let notes: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(500); ROWS as usize]));
    warehouse.begin().await.unwrap();
    let writers = [0, 0, 1, 0].into_iter().zip(0..).map(|(table, number)| {
        let warehouse = &warehouse;
        let table = &tables[table];
        let notes = &notes;
        async move {
            let mut writer = Arc::clone(warehouse).writer(&table.name, &table.columns)?;
            for start in [2 * number * ROWS, (2 * number + 1) * ROWS] {
                writer.write(&batch(vec![keys(table, start..start + ROWS), Arc::clone(notes)])).await?;
                warehouse.query("select 1").await?;
            }
            writer.write(&batch(vec![keys(table, 0..0), notes.slice(0, 0)])).await?;
            writer.finish().await
        }
    });
    assert_eq!(try_join_all(writers).await.unwrap(), [2 * ROWS as u64; 4]);
    let idle = Arc::clone(&warehouse).writer(&tables[0].name, &tables[0].columns).unwrap();
    assert_eq!(idle.finish().await.unwrap(), 0);
    warehouse.commit().await.unwrap();
    for (table, rows) in tables.iter().zip([6 * ROWS, 2 * ROWS]) {
        let found = subject.query(&format!("select count(*), count(distinct id) from {}", table.name));
        assert_eq!(found, [format!("{rows}|{rows}")]);
    }
}

pub(crate) async fn only_a_commit_keeps_rows(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    let table = create(&warehouse, "numbers", &[column("id", "int64")]).await;
    warehouse.rollback().await.unwrap();
    load(&warehouse, &table, vec![keys(&table, 0..2)]).await.unwrap();

    warehouse.begin().await.unwrap();
    assert_eq!(warehouse.execute("delete from numbers").await.unwrap(), 2);
    write(&warehouse, &table, vec![keys(&table, 0..5)]).await.unwrap();
    assert_eq!(count(subject, "numbers"), "2");
    let mut unfinished = Arc::clone(&warehouse).writer(&table.name, &table.columns).unwrap();
    unfinished.write(&batch(vec![keys(&table, 0..50_000)])).await.unwrap();
    drop(unfinished);
    warehouse.rollback().await.unwrap();
    assert_eq!(warehouse.query("select count(*) from numbers").await.unwrap(), [[Some("2".to_owned())]]);

    warehouse.begin().await.unwrap();
    write(&warehouse, &table, vec![keys(&table, 0..5)]).await.unwrap();
    drop(warehouse);
    assert_eq!(count(subject, "numbers"), "2");
}

pub(crate) async fn a_refused_row_is_an_error(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    let mut columns = [column("id", "int64"), column("code", "string(4)")];
    columns[0].key = true;
    columns[1].nullable = false;
    let table = create(&warehouse, "codes", &columns).await;
    let rows = |range, codes: &[&str]| vec![keys(&table, range), array(&Type::TEXT, codes)];
    load(&warehouse, &table, rows(1..2, &["a"])).await.unwrap();
    load(&warehouse, &table, rows(0..2, &["b", "c"])).await.unwrap_err();
    let error = load(&warehouse, &table, rows(2..4, &["b", "null"])).await.unwrap_err();
    assert!(error.to_string().to_lowercase().contains("code"), "{error}");
    load(&warehouse, &table, rows(5..6, &["d"])).await.unwrap();
    assert_eq!(subject.query("select id, code from codes order by id"), ["1|a", "5|d"]);
}

pub(crate) async fn ddl_is_rolled_back_only_where_promised(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    warehouse.begin().await.unwrap();
    let table = create(&warehouse, "brief", &[column("id", "int64")]).await;
    warehouse.rollback().await.unwrap();
    if warehouse.dialect().spec().ddl().is_transactional {
        assert_eq!(warehouse.describe(&table.name).await.unwrap(), None);
    } else {
        assert_eq!(count(subject, "brief"), "0");
    }
}

pub(crate) async fn a_lock_lasts_as_long_as_its_session(subject: &impl Subject) {
    let first = connect(&subject.address()).await;
    let second = connect(&subject.address()).await;
    let has_locks = first.lock("fees").await.unwrap();
    assert_eq!(second.lock("other").await.unwrap(), has_locks);
    first.begin().await.unwrap();
    first.rollback().await.unwrap();
    let mut waiting = second.lock("fees");
    if has_locks {
        assert!(timeout(Duration::from_millis(300), &mut waiting).await.is_err());
    }
    drop(first);
    assert_eq!(waiting.await.unwrap(), has_locks);
}

pub(crate) async fn a_missing_schema_is_made(subject: &impl Subject) {
    let warehouse = connect(&subject.address()).await;
    let table = create(&warehouse, "here", &[column("id", "int64")]).await;
    assert_eq!(warehouse.missing_schema(&table.name).await.unwrap(), None);
    assert_eq!(warehouse.missing_schema(&name(&warehouse, "here")).await.unwrap(), None);
    if warehouse.dialect() == Dialect::Sqlite {
        return;
    }
    // In MySQL a schema is a database, whose name must be no other test's.
    let schema = format!("{}_more", table.name.schema().unwrap());
    let there = format!("{schema}.there");
    assert_eq!(warehouse.describe(&name(&warehouse, &there)).await.unwrap(), None);
    let statement = warehouse.missing_schema(&name(&warehouse, &there)).await.unwrap().unwrap();
    warehouse.execute(&statement).await.unwrap();
    create(&warehouse, &there, &[column("id", "int64")]).await;
    assert_eq!(count(subject, &there), "0");
    warehouse.execute(&format!("drop table {there}")).await.unwrap();
    warehouse.execute(&format!("drop schema {schema}")).await.unwrap();
}
