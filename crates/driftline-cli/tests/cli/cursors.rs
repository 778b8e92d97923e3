//! Incremental copies.

use driftline_testing::TestDatabase;

use crate::copy::Copy;

/// A hundred rows, a day apart and the last at the start of 2020.
fn dated(database: TestDatabase, timestamp: &str) -> Copy {
    let day = |id: u32| format!("({id}, 'old', '2019-{:02}-{:02} 00:00:00')", 1 + id / 25, 1 + id % 25);
    let rows: Vec<String> = (1..100).map(day).chain(["(100, 'old', '2020-01-01 00:00:00')".into()]).collect();
    let table = format!("create table t (id int primary key, v varchar(9), changed {timestamp})");
    Copy::of(database, &format!("{table}; insert into t values {}", rows.join(", ")))
}

impl Copy {
    /// Makes the change and copies, checks that the lake has the table's rows, and says how many were read.
    #[track_caller]
    fn follow(&self, change: &str, flags: &str) -> u64 {
        self.database.execute(change);
        let table = self.run(&format!("--cursor changed {flags}")).succeeds().first_table();
        let copied = self.scratch.query(&format!("select id, v from {} order by 1", table["target"]).replace('"', "'"));
        assert_eq!(copied.join(" ").replace(',', "|"), self.database.query("select id, v from t order by 1").join(" "));
        table["rows"]["read"].as_u64().unwrap()
    }
}

#[test]
fn ties_updates_nulls_and_future_values_are_all_followed() {
    let systems = [
        (TestDatabase::postgres(), "timestamp"),
        (TestDatabase::mariadb(), "datetime"),
        (TestDatabase::sqlite(), "datetime"),
    ];
    for (database, timestamp) in systems {
        let copy = dated(database, timestamp);
        assert_eq!(copy.follow("select 1", ""), 100);
        for change in [
            "insert into t values (101, 'tie', '2020-01-01 00:00:00')",
            "insert into t values (102, 'late', '2019-12-31 23:50:00')",
            "insert into t values (103, 'typo', '2999-01-01 00:00:00')",
            "update t set v = 'new', changed = '2020-02-01 00:00:00' where id = 5",
            "insert into t values (104, 'none', null)",
        ] {
            assert!(copy.follow(change, "") < 6, "{change}");
        }
        assert_eq!(copy.follow("select 1", ""), 0);
        assert_eq!(copy.run("--cursor changed").succeeds().status(), "unchanged");
        assert_eq!(copy.follow("delete from t where id < 11", "--full-refresh"), 94);
        assert!(copy.follow("insert into t values (105, 'next', '2020-03-01 00:00:00')", "") < 7);
    }
}

#[test]
fn postgres_misses_no_commit_however_late() {
    let copy = dated(TestDatabase::postgres(), "timestamp");
    let slow = copy.database.session();
    slow.execute("begin; insert into t values (200, 'slow', '2001-01-01')");
    copy.follow("select 1", "");
    copy.follow("insert into t values (201, 'quick', '2020-06-01')", "");
    slow.execute("commit");
    assert!(copy.follow("select 1", "") < 3);
}

#[test]
fn a_cursor_that_only_adds_names_its_window() {
    let copy = dated(TestDatabase::mariadb(), "datetime");
    copy.run("--cursor changed --deletes keep").succeeds().says(&["look-back", "15m"]);
    copy.follow("insert into t values (200, 'slow', '2019-12-30 00:00:00')", "--look-back 3d");
    copy.run("--cursor changed --look-back 100").exits(1).says(&["such as 15m"]);

    copy.run("--cursor id").succeeds();
    copy.database.execute("insert into t values (195, 'slow', null)");
    assert_eq!(copy.run("--cursor id --look-back 10").succeeds().first_table()["rows"]["read"], 2);
}

#[test]
fn a_new_column_brings_its_values_in_old_rows() {
    let copy = dated(TestDatabase::postgres(), "timestamp");
    copy.follow("select 1", "");
    assert_eq!(copy.follow("alter table t add tier int default 3", ""), 100);
    assert_eq!(copy.rows("public/t", "count(tier)"), ["100"]);
}

#[test]
fn a_new_filter_or_exclusion_takes_old_rows_and_values_out() {
    let copy = dated(TestDatabase::postgres(), "timestamp");
    let under = |keys: &str| {
        copy.scratch.write("rules/public.t.yaml", format!("dataset: t\ncursor: changed\n{keys}"));
        copy.run("--contracts rules").succeeds();
        copy.rows("public/t", "count(*), count(v)")
    };
    assert_eq!(under(""), ["100,100"]);
    assert_eq!(under("where: id <= 10"), ["10,10"]);
    assert_eq!(under("where: id <= 10\nexclude_columns: v"), ["10,0"]);
}

#[test]
fn a_table_needs_neither_a_key_nor_the_cursor() {
    let copy = Copy::of(
        TestDatabase::sqlite(),
        "create table keyless (id int, changed int); create table undated (id int primary key);
         insert into keyless values (1, 1); insert into undated values (1)",
    );
    copy.run("--cursor changed").succeeds();
    copy.database.execute("update keyless set id = 2; update undated set id = 2");
    copy.run("--cursor changed").succeeds().says(&["main.keyless: it has no key"]);
    assert_eq!([copy.rows("main/keyless", "id"), copy.rows("main/undated", "id")], [["2"], ["2"]]);
}
