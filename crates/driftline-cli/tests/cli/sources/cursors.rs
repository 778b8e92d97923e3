//! Cursors whose values run ahead, and values whose spelling depends on the rest of their column.

use std::fs;

use driftline_testing::TestDatabase;

use crate::copy::Copy;

fn follow(copy: &Copy, change: &str, columns: &str) -> Vec<String> {
    copy.database.execute(change);
    let table = copy.run("--cursor at --drift changed=absorb").succeeds().first_table();
    copy.scratch.query(&format!("select {columns} from '{}' order by id", table["target"].as_str().unwrap()))
}

/// Rewrites the cursors in the lake as they are stored without their measured types.
fn forget_types(copy: &Copy, edit: impl Fn(String) -> String) {
    let mut count = 0;
    for file in copy.scratch.files("lake") {
        let Ok(text) = fs::read_to_string(&file) else { continue };
        count += text.matches("measured").count();
        fs::write(file, edit(text.replace("measured", "unknown"))).unwrap();
    }
    assert!(count > 0);
}

#[test]
fn a_value_some_hours_ahead_hides_no_row_in_any_zone() {
    for zone in [-11, 0, 13] {
        let copy = Copy::of(TestDatabase::sqlite(), "create table t (id integer primary key, at datetime)");
        copy.run("--cursor at --deletes keep").succeeds();
        let insert =
            |id, ahead: i32| format!("insert into t values ({id}, datetime('now', '{} hours'));", zone + ahead);
        follow(&copy, &(insert(1, -40) + &insert(2, 0) + &insert(3, 3)), "id");
        assert_eq!(follow(&copy, &insert(4, 0), "id"), ["1", "2", "3", "4"]);
        assert_eq!(copy.run("--cursor at").succeeds().status(), "unchanged");
    }
}

#[test]
fn a_stored_cursor_that_ran_ahead_finds_the_rows_that_it_hid() {
    let copy = Copy::of(TestDatabase::sqlite(), "create table t (id integer primary key, at datetime)");
    copy.run("--cursor at --deletes keep").succeeds();
    follow(&copy, "insert into t values (1, '2020-01-01 00:00:00')", "id");
    forget_types(&copy, |text| text.replace(r#"greatest\":\"2020-01-01T00"#, r#"greatest\":\"2020-01-01T13"#));
    assert_eq!(follow(&copy, "insert into t values (2, '2020-01-01 01:00:00')", "id"), ["1", "2"]);
}

#[test]
fn changed_rows_are_spelled_as_the_first_were() {
    let cases = [
        (TestDatabase::postgres(), "int[]", "'{{1},{2}}'", "'{7}'", "{7}"),
        (TestDatabase::postgres(), "timestamptz[]", "'[0:0]={2020-01-01}'", "'{infinity}'", "{infinity}"),
        (TestDatabase::postgres(), "numeric", "1e40", "'NaN'", "NaN"),
        (TestDatabase::mariadb(), "time(3)", "'100:00:00'", "'12:00:00'", "12:00:00.000"),
        (TestDatabase::sqlite(), "datetime", "'soon'", "'2020-01-01 05:06'", "2020-01-01 05:06"),
        (TestDatabase::sqlite(), "boolean", "7", "1", "1"),
    ];
    for (database, ty, first, later, spelled) in cases {
        let copy = Copy::of(database, &format!("create table t (id int primary key, v {ty}, at int)"));
        follow(&copy, &format!("insert into t values (1, {first}, 1), (2, null, 2)"), "v");
        assert_eq!(follow(&copy, &format!("insert into t values (3, {later}, 3)"), "v")[2], spelled, "{ty}");
        forget_types(&copy, |text| text);
        assert_eq!(follow(&copy, &format!("insert into t values (4, {later}, 4)"), "v")[3], spelled, "{ty}");
    }
}

#[test]
fn a_column_that_turns_to_text_is_spelled_one_way() {
    let copy = Copy::of(TestDatabase::postgres(), "create table t (id int primary key, v int[], at int)");
    follow(&copy, "insert into t values (1, '{7}', 1)", "v");
    assert_eq!(follow(&copy, "insert into t values (2, '{{8}}', 2)", "v"), ["{7}", "{{8}}"]);
}
