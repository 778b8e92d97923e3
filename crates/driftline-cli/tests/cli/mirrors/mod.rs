//! A copy equals its source, by a cursor or by a log.

mod logs;
mod verify;
#[cfg(unix)]
mod workload;

use driftline_testing::TestDatabase;

use crate::copy::Copy;
use crate::support::{DATA, DRIFT, Ended, Run, numbered};

const WAYS: [&str; 2] = ["--cursor", "--changes"];

/// Each server with each way, and SQLite with a cursor.
fn on_each(sql: &str, test: impl Fn(&Copy, &str)) {
    for way in WAYS {
        test(&Copy::of(TestDatabase::postgres(), sql), way);
        test(&Copy::of(TestDatabase::mariadb(), sql), way);
    }
    test(&Copy::of(TestDatabase::sqlite(), sql), "--cursor");
}

/// The table `t`, with these many rows.
fn filled(rows: usize) -> String {
    let values = numbered("(#, 'old'),", rows);
    format!(
        "create table t (id int primary key, v varchar(9)); insert into t values {}",
        values.trim_end_matches([',', '\n'])
    )
}

impl Copy {
    fn schema(&self) -> &str {
        match &self.database.url()[..2] {
            "po" => "public",
            "my" => self.database.name(),
            _ => "main",
        }
    }

    #[track_caller]
    fn after(&self, change: &str, flags: &str) -> Run {
        self.database.execute(change);
        self.run(flags)
    }

    #[track_caller]
    fn mirrored(&self, table: &str, columns: &str) -> Vec<String> {
        self.rows(&format!("{}/{table}", self.schema()), columns)
    }

    /// Makes the change and copies. The lake must then have the `id` and the `v` of each row of `t`.
    #[track_caller]
    fn keeps_up(&self, change: &str, flags: &str) -> Ended {
        let ended = self.after(change, flags).succeeds();
        let mut copied = self.mirrored("t", "id, coalesce(v, 'null')");
        let mut source: Vec<String> =
            self.database.query("select id, v from t").iter().map(|row| row.replace('|', ",")).collect();
        copied.sort();
        source.sort();
        assert_eq!(copied, source, "{} {flags}: {change}", self.database.url());
        ended
    }

    #[track_caller]
    fn verify(&self, target: &str, flags: &str) -> Run {
        self.scratch.run(&format!("verify {} {target} --json {flags}", self.database.url()))
    }
}

impl Ended {
    fn rows_read(&self) -> u64 {
        self.json()["tables"].as_array().unwrap().iter().map(|table| table["rows"]["read"].as_u64().unwrap()).sum()
    }
}

#[test]
fn every_kind_of_change_arrives() {
    on_each(&filled(90), |copy, way| {
        copy.keeps_up("select 1", way);
        let changed = copy.keeps_up(
            "update t set v = 'new' where id = 1; update t set id = 900 where id = 2; delete from t where id = 3",
            way,
        );
        assert_eq!(crate::support::fields(&changed.first_table()["changes"], "inserted updated removed"), "1 1 2");
        assert_eq!(copy.keeps_up("select 1", way).status(), "unchanged");
        copy.keeps_up("alter table t add tier int default 7", way);
        assert_eq!(copy.mirrored("t", "sum(tier)"), ["623"]);
        copy.keeps_up(
            "create table other (id int primary key, v varchar(9), tier int); insert into other values (1, 'swapped', 1);
             drop table t; alter table other rename to t",
            way,
        );
        copy.keeps_up("delete from t", way);
        copy.keeps_up("insert into t values (1, null, null)", way);
        copy.verify("lake", "").succeeds();
    });
}

#[test]
fn few_rows_are_sent_for_few_changes() {
    for way in WAYS {
        let sql = "create table t as select g as id, 'old' as v from generate_series(1, 50000) g; alter table t add primary key (id)";
        let copy = Copy::of(TestDatabase::postgres(), sql);
        copy.run(way).succeeds();
        copy.database.execute("delete from t where id = 7; update t set v = 'new' where id = 40000");
        let ended = copy.run(way).succeeds();
        assert_eq!(ended.rows_read(), 1);
        assert!(ended.first_table()["bytes"].as_u64().unwrap() < 20_000, "{}", ended.stdout);
        assert_eq!(copy.mirrored("t", "count(*), count(*) filter (where v = 'new')"), ["49999,1"]);
    }
}

#[test]
fn keys_of_any_type_are_matched() {
    let keys = [
        ("varchar(9)", ["'a'", "'É''s \"'", "'b '", "''"]),
        ("decimal(30,2)", ["-1.50", "0", "1e25", "7.25"]),
        ("bigint", ["-9223372036854775807", "9223372036854775807", "0", "-1"]),
        ("date", ["'1901-01-01'", "'2031-01-01'", "'1970-01-01'", "'9999-12-31'"]),
        (
            "uuid",
            [
                "'00000000-0000-4000-8000-000000000001'",
                "'ffffffff-0000-4000-8000-000000000001'",
                "'0a000000-0000-1000-8000-000000000001'",
                "'0a000000-0000-4000-8000-000000000002'",
            ],
        ),
    ];
    for (ty, [first, second, third, fourth]) in keys {
        let sql = format!(
            "create table t (k {ty}, id int, v varchar(9), primary key (k, id));
             insert into t values ({first}, 1, 'a'), ({second}, 2, 'b'), ({third}, 3, 'c')"
        );
        for (database, way) in
            [TestDatabase::postgres, TestDatabase::mariadb].into_iter().flat_map(|it| WAYS.map(|way| (it(), way)))
        {
            let copy = Copy::of(database, &sql);
            copy.run(way).succeeds();
            let change = format!(
                "delete from t where id = 1; update t set v = 'z' where id = 2; update t set k = {fourth} where id = 3"
            );
            copy.keeps_up(&change, way);
        }
    }
}

#[test]
fn rows_enter_and_leave_a_filter() {
    on_each(&filled(4), |copy, way| {
        copy.scratch.write(&format!("rules/{}.t.yaml", copy.schema()), "dataset: t\nwhere: v = 'old'");
        let flags = format!("{way} --contracts rules");
        copy.after("update t set v = 'left' where id = 1", &flags).succeeds();
        copy.after("update t set v = case id when 1 then 'old' else 'left' end where id < 3", &flags).succeeds();
        assert_eq!(copy.mirrored("t", "id"), ["1", "3", "4"]);
    });
}

#[test]
fn deletes_are_marked_or_kept_and_that_is_remembered() {
    on_each(&filled(3), |copy, way| {
        copy.run(&format!("{way} --deletes mark")).succeeds();
        copy.after("delete from t where id < 3", way).succeeds();
        copy.after("insert into t values (1, 'back')", way).succeeds();
        assert_eq!(copy.mirrored("t", "id, v, _deleted_at is null"), ["1,back,true", "2,old,false", "3,old,true"]);
        copy.verify("lake", "").succeeds();
    });
    on_each(&filled(3), |copy, way| {
        copy.run(&format!("{way} --deletes keep")).succeeds();
        copy.after("delete from t; insert into t values (2, 'new')", way).succeeds();
        assert_eq!(copy.mirrored("t", "id, v"), ["1,old", "2,new", "3,old"]);
    });
}

#[test]
fn a_history_has_a_version_for_each_change() {
    on_each(&filled(3), |copy, way| {
        copy.run(&format!("{way} --history")).succeeds();
        copy.after(
            "update t set v = 'new' where id = 1; update t set v = v where id = 2; delete from t where id = 3",
            way,
        )
        .succeeds();
        let versions = copy.mirrored("t", "id || ' ' || v || ' ' || (_valid_to is null)");
        assert_eq!(versions, ["1 new true", "1 old false", "2 old true", "3 old false"]);
        assert_eq!(copy.mirrored("t", "max(_valid_from) = min(_valid_to) filter (where id = 1)"), ["true"]);
    });
}

#[test]
fn a_cursor_does_not_empty_a_table_unasked() {
    let copy = Copy::of(TestDatabase::postgres(), &filled(100));
    copy.run("--cursor").succeeds();
    copy.after("truncate t", "--cursor").exits(DATA).says(&["public.t", "100 of", "--max-removed-percent"]);
    assert_eq!(copy.mirrored("t", "count(*)"), ["100"]);
    copy.keeps_up("select 1", "--cursor --max-removed-percent 100");
}

#[test]
fn warehouses_are_mirrored_with_their_foreign_keys() {
    let sql = "create table shops (id int primary key, v varchar(9));
               create table tills (id int primary key, shop int, foreign key (shop) references shops (id) on delete cascade);
               insert into shops values (1, 'a'), (2, 'b'), (3, 'c'); insert into tills values (10, 1), (20, 2), (30, 3)";
    for (warehouse, way) in [TestDatabase::postgres, TestDatabase::mariadb, TestDatabase::sqlite]
        .into_iter()
        .flat_map(|it| WAYS.map(|way| (it(), way)))
    {
        let copy = Copy::of(TestDatabase::postgres(), sql);
        warehouse.execute(&sql[..sql.find("insert").unwrap()].replace(" on delete cascade", ""));
        let command = format!("copy {} {} {way}", copy.database.url(), warehouse.url());
        copy.scratch.run(&command).succeeds();
        copy.database.execute("insert into shops values (4, 'd'); update tills set shop = 4 where id = 10; delete from shops where id < 3");
        copy.scratch.run(&command).succeeds();
        for table in ["select id, v from shops order by 1", "select id, shop from tills order by 1"] {
            assert_eq!(warehouse.query(table), copy.database.query(table), "{command}");
        }
        copy.verify(&warehouse.url(), "").succeeds();
    }
}

#[test]
fn a_table_that_loses_its_key_loses_no_kept_rows() {
    let copy = Copy::of(TestDatabase::postgres(), &filled(200));
    copy.run("--cursor --deletes keep").succeeds();
    copy.after("delete from t where id = 1; alter table t drop constraint t_pkey", "--cursor")
        .exits(DRIFT)
        .says(&["lost its key"]);
    copy.keeps_up("select 1", "--cursor --deletes apply");
    copy.after("delete from t where id > 10", "--cursor").exits(DATA).says(&["--max-removed-percent"]);
}

#[test]
fn values_follow_what_postgres_renames() {
    for way in WAYS {
        for (ty, value, change) in [
            ("pair", "row('a')", "alter type mood rename value 'a' to 'z'"),
            ("moods", "'[a,b]'", "alter type mood rename value 'a' to 'z'"),
            ("regclass", "'other'", "alter table other rename to renamed"),
            (
                "text",
                "'a'",
                "alter schema public rename to away; update away.t set v = 'z'; alter schema away rename to public",
            ),
        ] {
            let types = "create type mood as enum ('a', 'b'); create type pair as (x mood); create type moods as range (subtype = mood)";
            let tables = format!(
                "create table other (id int); create table t (id int primary key, v {ty}); insert into t values (1, {value})"
            );
            let copy = Copy::of(TestDatabase::postgres(), &format!("{types}; {tables}"));
            let flags = format!("{way} --tables t");
            copy.run(&flags).succeeds();
            assert_eq!(copy.after(change, &flags).succeeds().first_table()["rows"]["read"], 1, "{ty} {way}");
            copy.verify("lake", "--tables t").succeeds();
        }
    }
}

#[test]
fn a_table_that_may_be_an_archive_is_asked_about() {
    let copy = Copy::of(TestDatabase::sqlite(), &filled(3));
    copy.run("--cursor").succeeds();
    // The first release stored neither of these.
    for file in copy.scratch.files("lake/main/t/_driftline/commits") {
        let record = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, record.replace("\"deletes\"", "\"unknown\"").replace("\"mirrored\"", "\"unknown\""))
            .unwrap();
    }
    copy.keeps_up("insert into t values (4, 'new')", "--cursor");
    copy.after("delete from t where id = 1", "--cursor").exits(DATA).says(&["archive", "--deletes"]);
    copy.keeps_up("select 1", "--cursor --deletes apply");
}

#[test]
fn what_another_program_does_to_a_lake_table_is_undone() {
    for way in WAYS {
        let copy = Copy::of(TestDatabase::postgres(), &filled(3));
        copy.run(way).succeeds();
        let script =
            "import sys, deltalake; deltalake.DeltaTable(sys.argv[1]).update({'v': \"'other'\"}, predicate='id = 2')";
        driftline_testing::python(script, &[copy.scratch.path("lake/public/t").to_str().unwrap()]);
        copy.keeps_up("select 1", way);
        assert_eq!(copy.run(way).succeeds().status(), "unchanged");
    }
}
