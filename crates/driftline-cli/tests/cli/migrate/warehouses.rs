//! What a migration leaves of the things around a warehouse's table.

use driftline_testing::TestDatabase;

use super::{ID, deliver, migrate, refused};
use crate::support::{DATA, WRONG_CALL};
use crate::targets::{Target, on_targets};

fn indexes_and_views_stay_or_are_in_the_way(target: &Target) {
    deliver(target, "a.csv", "id,bay,fee,day\n1,7,5,soon\n", "");
    target.execute("create unique index by_bay on t (bay)");
    target.execute("create view fees as select id, fee from t");
    refused(target, "--drop bay", DATA, &["`bay`", "by_bay"]);
    refused(target, "--drop fee", DATA, &["`fee`", "fees"]);

    target
        .scratch
        .contract(&format!("{ID}, {{name: dock, type: int64, aliases: [bay]}}, {{name: day, type: date}}"), "");
    migrate(target, "+ --null-values soon").succeeds();
    assert_eq!(target.query("select * from fees"), ["1,5"]);
    refused(target, "--drop dock", DATA, &["by_bay"]);
}

fn rows_that_others_refer_to_are_not_written_again(target: &Target) {
    target.execute("create table t (id bigint primary key, fee bigint)");
    target.execute("create table orders (id bigint, foreign key (id) references t (id) on delete cascade)");
    deliver(target, "a.csv", "id,fee\n1,\n", "");
    target.execute("insert into orders values (1)");
    target.scratch.contract(&format!("{ID}, {{name: fee, type: int64, default: 0}}"), "");
    refused(target, "+", DATA, &["foreign key"]);
    assert_eq!(target.query("select id from orders"), ["1"]);
}

on_targets!(servers [indexes_and_views_stay_or_are_in_the_way, rows_that_others_refer_to_are_not_written_again]);

#[test]
fn a_trigger_is_in_the_way_only_of_new_values() {
    let target = Target::direct(TestDatabase::postgres());
    deliver(&target, "a.csv", "id,fee\n1,\n", "");
    target.execute("create function stamp() returns trigger language plpgsql as 'begin new.id = 0; return new; end'");
    target.execute("create trigger stamp before insert on t for each row execute function stamp()");
    target.scratch.contract("{name: fee, type: int64, default: 0}", "");
    refused(&target, "+", DATA, &["the trigger `stamp`"]);
    migrate(&target, "--alias id=number").succeeds();
    assert_eq!(target.query("select number from t"), ["1"]);
}

#[test]
fn a_value_of_another_program_is_kept_or_refuses_it() {
    for value in ["1.23456", "NaN"] {
        let target = Target::direct(TestDatabase::postgres());
        deliver(&target, "a.csv", "id,fee,day\n1,1.25,\n", "");
        target.execute(&format!("update t set fee = '{value}'"));
        target.scratch.contract("{name: day, type: date}", "");
        let code = migrate(&target, "+").code();
        assert!([0, DATA].contains(&code), "{code}");
        assert_eq!(target.query("select fee from t"), [value]);
    }
}

#[test]
fn a_system_that_cannot_migrate_says_so() {
    let target = Target::direct(TestDatabase::snowflake());
    deliver(&target, "a.csv", "id,fee\n1,5\n", "");
    refused(&target, "--drop fee", WRONG_CALL, &["cannot be migrated"]);
}
