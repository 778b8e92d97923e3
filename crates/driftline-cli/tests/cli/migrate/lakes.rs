//! What only a lake has, and what is the same for every target.

use super::{ID, deliver, migrate, refused};
use crate::support::{DATA, DRIFT, numbered};
use crate::targets::Target;

#[test]
fn a_partition_column_is_renamed_cast_and_dropped() {
    let target = Target::lake();
    let is_divided_by = |folder: &str| {
        let files = target.scratch.files("lake");
        files.iter().any(|file| file.parent().unwrap().ends_with(folder))
    };
    deliver(&target, "a.csv", "id,day\n1,13.01.2031\n2,14.01.2031\n", "--all-text --partition-by day");
    target.scratch.contract(&format!("{ID}, {{name: sent, type: date, aliases: [day]}}"), "");
    migrate(&target, "+").succeeds();
    deliver(&target, "b.csv", "id,day\n3,15.01.2031\n", "");
    assert!(is_divided_by("sent=2031-01-13") && is_divided_by("sent=2031-01-15"));
    assert_eq!(target.query("select id from t where sent > date '2031-01-13' order by id"), ["2", "3"]);
    migrate(&target, "--drop sent").succeeds();
    assert_eq!(target.scratch.types("lake"), ["id int64"]);
    assert_eq!(target.query("select sum(id) from t"), ["6"]);
}

#[test]
fn dropped_values_do_not_come_back_with_their_name() {
    let target = Target::lake();
    deliver(&target, "a.csv", "id,fax\n1,5\n", "");
    migrate(&target, "--drop fax").succeeds();
    deliver(&target, "b.csv", "id,fax\n2,6\n", "");
    assert_eq!(target.scratch.stored("id, fax"), ["1,", "2,6"]);
    assert_eq!(target.scratch.query("select fax from as_of('lake', 1)"), ["5"]);
}

#[test]
fn timestamps_become_instants_in_a_zone_that_later_files_share() {
    let target = Target::lake();
    deliver(&target, "a.csv", "id,at\n1,2031-01-02 10:00:00\n2,2031-07-02 10:00:00\n", "");
    deliver(&target, "b.csv", "id,at\n3,2031-10-26 01:30:00\n", "");
    target.scratch.contract(&format!("{ID}, {{name: at, type: timestamptz}}"), "");
    target
        .deliver("c.csv", "id,at\n4,2131-07-02 10:00:00\n5,2031-07-02T10:00:00Z\n", "")
        .exits(DRIFT)
        .says(&["migrate"]);
    refused(&target, "+", DATA, &["`at`", "--time-zone"]);
    refused(&target, "+ --time-zone Europe/London", DATA, &["01:30", "twice"]);
    target.run("unload", "--file drops/b.csv").succeeds();
    migrate(&target, "+ --time-zone Europe/London").succeeds();
    target.run("load drops", "--exclude b.csv").succeeds();
    assert_eq!(target.scratch.stored("hour(\"at\")"), ["10", "9", "9", "10"]);
}

#[test]
fn a_query_is_refused_until_a_migration_settles_it() {
    let target = Target::lake();
    deliver(&target, "a.csv", &format!("id,fee\n{}none,1\n", numbered("#,1", 30)), "");
    deliver(&target, "b.csv", "id,net_fee\n31,2\n", "");
    target.scratch.sql("select max(id) from 'lake'", "").exits(DATA).says(&["migrate --contract"]);
    target.scratch.sql("select sum(fee) from 'lake'", "").exits(DRIFT).says(&["migrate --alias net_fee=fee"]);
    target.load("--alias net_fee=fee").exits(DRIFT).says(&["migrate --alias net_fee=fee"]);
    migrate(&target, "--alias net_fee=fee").succeeds();
    assert_eq!(target.query("select sum(fee) from t"), ["33"]);
    target.scratch.sql("select max(id) from 'lake'", "").exits(DATA);
    target.scratch.contract(ID, "");
    migrate(&target, "+ --null-values none").succeeds();
    assert_eq!(target.query("select max(id) from t"), ["31"]);
}

#[test]
fn text_that_absorbs_a_date_is_not_said_to_become_one() {
    let target = Target::lake();
    deliver(&target, "a.csv", "day\nsoon\n", "");
    target.scratch.contract("{name: day, type: date}", "");
    let loaded = target.deliver("b.csv", "day\n2031-01-02\n", "--drift changed=absorb").succeeds().says(&["migrate"]);
    assert_eq!(loaded.drift_with("kind from to"), ["changed date string"]);
    target.scratch.sql("select max(day) from 'lake'", "").exits(DATA).says(&["migrate"]);
}

#[test]
fn numbers_that_a_load_made_text_keep_their_point() {
    let target = Target::lake();
    deliver(&target, "a.csv", "id;kg\n1;1,234\n", "--decimal-mark ,");
    deliver(&target, "b.csv", "id;kg\n2;1.234\n3;tbc\n", "--drift changed=absorb");
    target.scratch.contract("{name: kg, type: 'decimal(9,3)'}", "");
    migrate(&target, "+ --null-values tbc").succeeds();
    assert_eq!(target.scratch.stored("kg"), ["1.234", "1234.000", ""]);
}

#[test]
fn two_keys_do_not_become_one() {
    let target = Target::lake();
    target.scratch.contract("{name: id, type: string, key: true}", "");
    target.deliver("a.csv", "id\n1\n1.0\n", "--mode merge").succeeds();
    target.scratch.contract(super::KEY, "");
    refused(&target, "+", DATA, &["`id`", "two rows"]);
}
