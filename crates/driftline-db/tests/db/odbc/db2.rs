//! Through `db2_driver.c`, with PostgreSQL as the server and tables of the test's own as Db2's catalogue.

use std::process::Command;

use driftline_testing::TestDatabase;
use tempfile::TempDir;

use crate::support::{connect, read_table};

struct Db2 {
    database: TestDatabase,
    address: String,
    _folder: TempDir,
}

impl Db2 {
    /// `tables` are names in the schema `public`, each with what `SQLTables` calls it.
    fn new(tables: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let library = folder.path().join("libdb2.so");
        let drivers = format!("/usr/lib/{}-linux-gnu/odbc", std::env::consts::ARCH);
        let compiled = Command::new("cc")
            .args(["-shared", "-fPIC", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/db/odbc/db2_driver.c")])
            .args([format!("-L{drivers}"), format!("-Wl,-rpath,{drivers},--no-as-needed"), "-l:psqlodbcw.so".into()])
            .arg("-o")
            .arg(&library)
            .status();
        assert!(compiled.unwrap().success());

        let database = TestDatabase::postgres();
        database.execute(
            "create schema sysibm; create table sysibm.sysdummy1 as select 1;
             create table sysibm.sqltables (catalog text, schema text, name text, kind text, remarks text);
             create schema syscat; create table syscat.tables (tabschema text, tabname text, control char);
             create table syscat.hierarchies (metatype char, sub_schema text, sub_name text, super_schema text, super_name text)",
        );
        for (name, kind) in tables {
            database.execute(&format!("insert into sysibm.sqltables values (null, 'public', '{name}', '{kind}')"));
        }
        let address = database.odbc().replace("{PostgreSQL Unicode}", library.to_str().unwrap());
        Self { database, address, _folder: folder }
    }
}

#[tokio::test]
async fn nulls_and_lengths_are_right_with_indicators_of_32_bits() {
    let db2 = Db2::new(&[("short", "TABLE"), ("long", "TABLE")]);
    db2.database.execute(
        r"create table short (n int, code varchar(3), fee numeric(2,2), ratio float8);
          insert into short values (7, 'é👍x', -0.99, 0.1), (null, null, null, null), (-1, '', 0, 2);
          create table long (body text, bytes bytea);
          insert into long values (repeat('é👍', 9000), '\x00ff'), (null, null), ('', '')",
    );
    for table in ["short", "long"] {
        let through = read_table(&db2.address, table).await.unwrap();
        assert!(through.rows == read_table(&db2.database.url(), table).await.unwrap().rows, "{:.200}", through.rows[1]);
    }
}

#[tokio::test]
async fn every_kind_of_table_is_listed_and_has_its_own_rows() {
    let db2 = Db2::new(&[
        ("people", "TYPED TABLE"),
        ("staff", "TYPED TABLE"),
        ("people_hierarchy", "HIERARCHY TABLE"),
        ("totals", "MATERIALIZED QUERY TABLE"),
        ("remote", "NICKNAME"),
    ]);
    db2.database.execute(
        "create table people (id int); create table staff () inherits (people);
         insert into people values (1); insert into staff values (2)",
    );
    let tables = connect(&db2.address).await.unwrap().tables().await.unwrap();
    let listed: Vec<_> = tables.iter().map(|table| (table.name.as_str(), table.is_view)).collect();
    assert_eq!(listed, [("people", false), ("staff", false), ("totals", false), ("remote", true)]);
    assert_eq!(read_table(&db2.address, "people").await.unwrap().rows, ["1"]);
}

#[tokio::test]
async fn a_typed_table_is_the_heir_of_all_above_it() {
    let db2 = Db2::new(&[]);
    db2.database.execute(
        "insert into syscat.hierarchies values ('U', 's', 'staff', 's', 'people'), ('U', 's', 'clerks', 's', 'staff')",
    );
    let heirs = connect(&db2.address).await.unwrap().heirs().await.unwrap();
    let pairs: Vec<_> = heirs.iter().map(|heir| format!("{} {}", heir.name, heir.ancestor_name)).collect();
    assert_eq!(pairs, ["staff people", "clerks staff", "clerks people"]);
}

#[tokio::test]
async fn a_table_with_row_permissions_is_refused() {
    let db2 = Db2::new(&[("guarded", "TABLE"), ("plain", "TABLE")]);
    db2.database.execute(
        "create table guarded (id int); create table plain (id int);
         insert into syscat.tables values ('public', 'guarded', 'R'), ('public', 'plain', ' ')",
    );
    let error = read_table(&db2.address, "guarded").await.unwrap_err().with_remedy();
    assert!(error.contains("row-level") && error.ends_with("copy a query with queries"), "{error}");
    read_table(&db2.address, "plain").await.unwrap();
}
