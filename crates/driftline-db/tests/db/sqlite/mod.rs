//! SQLite: files, the catalogue, queries and consistency.

mod types;

use std::path::{Path, PathBuf};

use driftline_core::{ErrorCode, ErrorKind};
use driftline_db::{Chunk, CursorValue, Relation, Selection, Since};
use driftline_testing::TestDatabase;
use futures::TryStreamExt;
use rusqlite::Connection;

use crate::support::{connect, everything, open, read, read_table};

fn database(sql: &str) -> TestDatabase {
    let database = TestDatabase::sqlite();
    database.execute(sql);
    database
}

fn url(path: &Path) -> String {
    format!("sqlite:{}", path.display())
}

/// A writer that is still at work, so that its commits are in the log.
fn writer_in_wal_mode(folder: &Path) -> (PathBuf, Connection) {
    let path = folder.join("odd ?#% name.db");
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch("pragma journal_mode = wal; create table t (n int); insert into t values (1)").unwrap();
    (path, writer)
}

#[tokio::test]
async fn spellings_of_a_path_are_one_database() {
    let folder = tempfile::tempdir().unwrap();
    let (path, _writer) = writer_in_wal_mode(folder.path());
    let identity = connect(&url(&path)).await.unwrap().identity();
    for prefix in ["sqlite://", "SQLite:///", "sqlite:/tmp/.."] {
        assert_eq!(connect(&format!("{prefix}{}", path.display())).await.unwrap().identity(), identity);
    }
}

#[tokio::test]
async fn what_is_no_database_is_named_and_not_created() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop.db");
    for address in [url(&path), url(folder.path()), "sqlite:".into(), "sqlite::memory:".into()] {
        assert_eq!(connect(&address).await.unwrap_err().kind(), ErrorKind::WrongCall, "{address}");
    }
    assert!(!path.exists());
    std::fs::write(&path, "id,name\n".repeat(100)).unwrap();
    let error = connect(&url(&path)).await.unwrap_err();
    assert!(error.to_string().ends_with("shop.db: the file is not a SQLite database, or is encrypted"), "{error}");
}

#[tokio::test]
async fn later_commits_are_not_seen() {
    let folder = tempfile::tempdir().unwrap();
    let (path, writer) = writer_in_wal_mode(folder.path());
    let source = connect(&url(&path)).await.unwrap();
    writer.execute_batch("insert into t values ('late'); drop table t").unwrap();
    let table = open(&source, "t").await.unwrap();
    assert_eq!(read(&table, &everything(&table)).await.unwrap().rows, ["1"]);
}

/// Permissions do not bind root, so a link that leads nowhere stands where the index file would be made.
#[cfg(unix)]
#[tokio::test]
async fn wal_mode_is_read_where_no_file_can_be_made() {
    let folder = tempfile::tempdir().unwrap();
    let (path, writer) = writer_in_wal_mode(folder.path());
    let with_log = folder.path().join("a");
    let without_log = folder.path().join("b");
    std::fs::copy(&path, &with_log).unwrap();
    std::fs::copy(format!("{}-wal", path.display()), folder.path().join("a-wal")).unwrap();
    drop(writer);
    std::fs::copy(&path, &without_log).unwrap();
    for copy in [with_log, without_log] {
        std::os::unix::fs::symlink("nowhere/index", format!("{}-shm", copy.display())).unwrap();
        let table = open(&connect(&url(&copy)).await.unwrap(), "t").await.unwrap();
        assert_eq!(read(&table, &everything(&table)).await.unwrap().rows, ["1"]);
        std::fs::File::open(&copy).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let error = read(&table, &everything(&table)).await.unwrap_err();
        assert!(error.to_string().contains("changed while it was read"), "{error}");
        assert_eq!(error.code(), ErrorCode::SourceChanged);
    }
}

#[tokio::test]
async fn open_streams_take_turns_and_chunks_are_bounded() {
    let db = database(
        "create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 40000)
         select i, zeroblob(case when i <= 3 then 1100000 else 0 end) as body from n",
    );
    let scan = {
        let table = open(&connect(&db.url()).await.unwrap(), "t").await.unwrap();
        table.scan(&everything(&table)).await.unwrap()
    };
    let split = scan.splits()[0];
    let mut first = scan.read(&split).await.unwrap();
    let second = scan.read(&split).await.unwrap();
    assert_eq!(first.try_next().await.unwrap().unwrap().columns[0].len(), 2);
    let sizes: Vec<_> = second.map_ok(|chunk| chunk.columns[0].len()).try_collect().await.unwrap();
    assert_eq!((sizes.iter().sum::<usize>(), sizes.iter().max()), (40000, Some(&Chunk::ROWS)));
    assert!(first.try_next().await.unwrap().is_some());
}

#[tokio::test]
async fn the_catalogue_is_read() {
    let db = database(
        r#"create table "a ""b" (id integer primary key autoincrement, code varchar(8) not null default 'it''s',
               n int default -1, twice int as (n * 2), at datetime default current_timestamp, bare default null);
           create table pairs (x int, y text, z any, primary key (x, y)) strict, without rowid;
           create virtual table notes using fts5(body);
           create view v as select code, bare, n + 1 as next from "a ""b";
           insert into "a ""b" (code, at) values ('x', null); insert into notes values ('hello')"#,
    );
    let source = connect(&db.url()).await.unwrap();
    let listed: Vec<_> = source.tables().await.unwrap().iter().map(|it| format!("{it} {}", it.is_view)).collect();
    assert_eq!(listed, ["main.a \"b false", "main.notes false", "main.pairs false", "main.v true"]);
    let describe = async |name| {
        let table = open(&source, name).await.unwrap();
        let facts = table.columns().iter().map(|it| {
            let flags = [(it.key, " key"), (!it.nullable, " required"), (it.annotations.measured, " measured")];
            let flags: String = flags.iter().filter(|(is, _)| *is).map(|(_, flag)| *flag).collect();
            format!("{} {}{flags}{}", it.name, it.ty, it.default.as_ref().map_or(String::new(), |it| format!(" ={it}")))
        });
        facts.collect::<Vec<_>>()
    };
    let expected = [
        "id int64 key required",
        "code string(8) required measured =it's",
        "n int64 measured =-1",
        "twice int64 measured",
        "at timestamp measured =current_timestamp",
        "bare string measured",
    ];
    assert_eq!(describe("a \"b").await, expected);
    assert_eq!(describe("pairs").await, ["x int64 key required", "y string key required", "z string measured"]);
    assert_eq!(describe("v").await, ["code string(8) measured", "bare string measured", "next string measured"]);
    assert_eq!(read_table(&db.url(), "a \"b").await.unwrap().rows, [r#"1|"x"|-1|-2|null|null"#]);
    assert_eq!(read_table(&db.url(), "notes").await.unwrap().rows, [r#""hello""#]);
}

#[tokio::test]
async fn a_query_is_one_select() {
    let db = database("create table t (n int); insert into t values (1), (2), (3)");
    let source = connect(&db.url()).await.unwrap();
    let query =
        "\u{feff}-- it's a report;\nwith u as (select n from t) select n, n / 2.0 as N, ';--' from u /* ; */; -- end";
    let table = source.open(&Relation::Query(query.into())).await.unwrap();
    let selection = Selection { filter: Some("n > 1 -- not the first".into()), ..everything(&table) };
    let found = read(&table, &selection).await.unwrap();
    assert_eq!(found.columns.iter().map(|column| &column.name).collect::<Vec<_>>(), ["n", "N", "';--'"]);
    assert_eq!(found.rows, [r#"2|1.0|";--""#, r#"3|1.5|";--""#]);
    for (query, cause) in [
        ("select 1; select 2", "several statements"),
        ("delete from t returning n", "not a SELECT"),
        ("pragma query_only = off", "not a SELECT"),
        ("with u as (select 1) delete from t returning n", "would write"),
        ("select * from t where n = :n", "has parameters"),
        (" ; -- nothing", "is empty"),
        ("select m from t", "no such column: m"),
    ] {
        let error = source.open(&Relation::Query(query.into())).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{query}: {error}");
    }
    assert_eq!(db.query("select count(*) from t"), ["3"]);
}

#[tokio::test]
async fn a_cursor_compares_moments_and_numbers() {
    let db = database(
        "create table t (id integer primary key, at datetime, n numeric(5,2));
         insert into t values (1, '2031-07-01T11:59:59Z', 0.1), (2, '2031-07-01 12:00:00.000400Z', 0.3),
             (3, '2031-07-01T07:30-05:00', 7), (4, '2031-07-01T13:00:00+02:00', null),
             (5, '2031-07-01 07:30:00-0500', -9e999), (6, null, 0.29)",
    );
    let table = open(&connect(&db.url()).await.unwrap(), "t").await.unwrap();
    let ids = async |column, least| {
        let selection =
            Selection { columns: vec![0], since: Some(Since::Value { column, least }), ..Selection::default() };
        read(&table, &selection).await.unwrap().rows.join(" ")
    };
    assert_eq!(ids(1, CursorValue::Instant("2031-07-01T12:00:00.000400Z".parse().unwrap())).await, "2 3 5 6");
    assert_eq!(ids(1, CursorValue::Date("2031-07-01".parse().unwrap())).await, "1 2 3 4 5 6");
    assert_eq!(ids(2, CursorValue::Number("0.30".into())).await, "2 3 4 5");
    assert_eq!(ids(0, CursorValue::Number("5".into())).await, "5 6");
}
