//! `migrate`, and the loads that need it.

mod lakes;
mod warehouses;

use crate::support::{DATA, DRIFT, Ended, Run, WRONG_CALL, fields};
use crate::targets::{Target, on_targets};

const ID: &str = "{name: id, type: int64}";
const KEY: &str = "{name: id, type: int64, key: true}";

#[track_caller]
fn migrate(target: &Target, flags: &str) -> Run {
    target.run("migrate", &format!("--json {flags}"))
}

/// A dry run and the migration itself are refused alike.
#[track_caller]
fn refused(target: &Target, flags: &str, code: i32, words: &[&str]) {
    let loads = target.listed("history", "status");
    migrate(target, &format!("{flags} --dry-run")).exits(code).says(words);
    migrate(target, flags).exits(code).says(words);
    assert_eq!(target.listed("history", "status"), loads);
}

/// With no contract, even if there is one.
#[track_caller]
fn deliver(target: &Target, name: &str, content: &str, flags: &str) -> Ended {
    target.scratch.write(&format!("drops/{name}"), content);
    target.run("load drops", &format!("--json {flags}")).succeeds()
}

fn steps(ended: &Ended) -> Vec<String> {
    let report = ended.json();
    report["migration"].as_array().unwrap().iter().map(|step| fields(step, "kind column from to rows")).collect()
}

fn columns_are_joined_cast_and_dropped_in_one_commit(target: &Target) {
    deliver(
        target,
        "a.csv",
        "id,amount,day,fax\n1,10.25,13/01/2031,1\n9,1,1,1,1\n",
        "--all-text --max-reject-percent 50",
    );
    deliver(target, "b.csv", "id,net_amount,day,fax\n2,20.75,02/03/2031,2\n", "");
    let net = "{name: net, type: 'decimal(9,2)', aliases: [amount, net_amount]}";
    target.scratch.contract(&format!("{ID}, {net}, {{name: day, type: date}}"), "");
    target.load("").exits(DRIFT).says(&["two columns", "migrate"]);

    let dry_run = migrate(target, "+ --drop fax --dry-run").succeeds();
    assert_eq!(dry_run.status(), "passed");
    assert_eq!(target.query("select fax from t order by 1"), ["1", "2"]);
    let done = migrate(target, "+ --drop fax").succeeds();
    assert_eq!(steps(&done), steps(&dry_run));
    assert_eq!(steps(&done)[..3], ["dropped fax", "cast id string int64", "joined net amount net"]);

    let rows = "select id, net, day, _load_id, _source_file from t order by id";
    assert_eq!(target.query(rows), ["1,10.25,2031-01-13,1,drops/a.csv", "2,20.75,2031-03-02,2,drops/b.csv"]);
    assert_eq!(target.listed("history", "status"), ["loaded", "loaded", "migrated"]);
    assert_eq!(target.run("rejects", "--format csv").succeeds().lines().len(), 1);
    assert_eq!(migrate(target, "+ --drop fax").succeeds().status(), "unchanged");
    assert_eq!(target.run("load drops", "--json").succeeds().status(), "unchanged");

    let later = deliver(target, "c.csv", "id,amount,day\n3,5.25,04/05/2031\n", "");
    assert!(later.drift().iter().all(|drift| drift.starts_with("reordered")), "{later:?}");
    target.run("unload", "--file drops/a.csv").succeeds();
    assert_eq!(target.query("select id, net, day from t order by id"), ["2,20.75,2031-03-02", "3,5.25,2031-05-04"]);
}

fn a_rename_can_be_repeated_and_taken_back(target: &Target) {
    deliver(target, "a.csv", "id,fee\n1,5\n", "");
    assert_eq!(steps(&migrate(target, "--alias fee=charge").succeeds()), ["renamed charge fee charge"]);
    assert_eq!(migrate(target, "--alias fee=charge").succeeds().status(), "unchanged");
    migrate(target, "--alias charge=price").succeeds();
    deliver(target, "b.csv", "id,fee\n2,6\n", "");
    migrate(target, "--alias price=fee").succeeds();
    deliver(target, "c.csv", "id,charge\n3,7\n", "");
    deliver(target, "d.csv", "id,fee\n4,8\n", "");
    assert_eq!(target.query("select fee from t order by id"), ["5", "6", "7", "8"]);
}

fn a_value_that_would_be_lost_refuses_it(target: &Target) {
    let rows = "id,fee,net,day,zip,sent\n1,1.25,1.25,2031-01-02,00417,04/05/2031\n2,2.75,3.75,n/k,1,04/05/2031\n";
    deliver(target, "a.csv", rows, "--all-text");
    refused(target, "--alias net=fee", DATA, &["`net`", "2.75", "3.75", "a.csv, line 3"]);
    for (column, words) in [
        ("{name: day, type: date}", ["`day`", "n/k"]),
        ("{name: fee, type: 'decimal(9,1)'}", ["`fee`", "1.25"]),
        ("{name: zip, type: int64}", ["`zip`", "00417"]),
        ("{name: zip, type: string(4)}", ["`zip`", "00417"]),
        ("{name: sent, type: date}", ["`sent`", "--date-order"]),
        ("{name: zip, type: string, check: zip <> '1'}", ["`zip`", "line 3"]),
        ("{name: sent, type: string, unique: true}", ["`sent`", "04/05/2031"]),
        ("{name: tier, type: int64, nullable: false}", ["`tier`", "default"]),
    ] {
        target.scratch.contract(&format!("{ID}, {column}"), "");
        refused(target, "+", DATA, &words);
    }
    target.scratch.contract("{name: day, type: date}, {name: sent, type: date, pattern: MM/dd/yyyy}", "");
    migrate(target, "+ --null-values n/k").succeeds();
    assert_eq!(target.query("select day, sent from t order by id"), ["2031-01-02,2031-04-05", ",2031-04-05"]);
}

fn defaults_and_derived_columns_are_filled_and_hashed(target: &Target) {
    target.scratch.contract(ID, "derive: [{name: twice, sql: id * 2}]");
    target.deliver("a.csv", "id\n1\n2\n", "--row-hash").succeeds();
    target.scratch.contract(ID, "derive: [{name: twice, sql: ID*2}]");
    target.load("").succeeds();
    let columns = format!("{ID}, {{name: tier, type: int64, optional: true, default: 7}}");
    target.scratch.contract(&columns, "derive: [{name: twice, sql: id * tier}, {name: file, sql: _source_name}]");
    assert_eq!(target.load("").exits(DRIFT).says(&["`twice`", "migrate"]).json()["error_code"], "needs_migration");

    let done = steps(&migrate(target, "+").succeeds());
    assert_eq!(done[..3], ["derived twice id * tier 2", "added tier int64", "filled tier 7 2"]);
    assert_eq!(target.query("select tier, twice, file from t order by id"), ["7,7,a.csv", "7,14,a.csv"]);
    assert_eq!(target.load("").succeeds().status(), "unchanged");
    let hashes = target.query("select _row_hash from t order by id");
    target.load("--mode recreate --row-hash").succeeds();
    assert_eq!(target.query("select _row_hash from t order by id"), hashes);
}

fn what_a_file_gave_is_not_derived_over(target: &Target) {
    deliver(target, "a.csv", "id,twice\n1,2\n2,5\n", "");
    target.scratch.contract(ID, "derive: [{name: twice, sql: id * 2}]");
    refused(target, "+", DATA, &["`twice`", "`5`", "--drop twice"]);
    migrate(target, "+ --drop twice").succeeds();
    assert_eq!(target.query("select twice from t order by id"), ["2", "4"]);
}

fn a_decimal_with_a_default_is_narrowed_again(target: &Target) {
    let fee = |ty: &str| format!("{ID}, {{name: fee, type: '{ty}', default: 0}}");
    target.scratch.contract(&fee("decimal(12,4)"), "");
    target.deliver("a.csv", "id,fee\n1,1.25\n", "").succeeds();
    target.scratch.contract(&fee("decimal(5,2)"), "");
    assert_eq!(steps(&migrate(target, "+").succeeds()), ["cast fee decimal(12,4) decimal(5,2)"]);
    assert_eq!(target.deliver("b.csv", "id,fee\n2,3.75\n", "").succeeds().drift(), [""; 0]);
    assert_eq!(target.query("select fee from t order by id"), ["1.25", "3.75"]);
}

fn a_merged_table_keeps_its_key(target: &Target) {
    target.scratch.contract(&format!("{KEY}, {{name: tier, type: int64}}"), "");
    target.deliver("a.csv", "id,tier\n1,1\n2,1\n", "--mode merge").succeeds();
    refused(target, "--drop id", DRIFT, &["`id`", "key"]);
    migrate(target, "--alias id=customer --alias tier=level").succeeds();
    deliver(target, "b.csv", "id,tier\n2,5\n", "");
    assert_eq!(target.query("select customer, level from t order by 1"), ["1,1", "2,5"]);
    target.run("unload", "--file drops/b.csv").succeeds();
    assert_eq!(target.query("select customer, level from t order by 1"), ["1,1", "2,1"]);
    target.load("").succeeds().says(&["`level` in the target"]);
    assert_eq!(target.query("select customer, level from t order by 1"), ["1,1", "2,5"]);
    target.scratch.contract("{name: customer, type: int64}, {name: level, type: int64, key: true}", "");
    refused(target, "+", DRIFT, &["customer", "level"]);
}

fn sections_are_migrated_together(target: &Target) {
    let contract = |depot: &str, kg: &str| {
        let head = format!("{{name: head, until: blank_row, columns: [{depot}]}}");
        target
            .scratch
            .write("contract.yaml", format!("dataset: d\nsections: [{head}, {{name: items, columns: [{kg}]}}]"));
    };
    contract("{name: depot, type: string}", "{name: kg, type: string}");
    target.deliver("a.csv", "depot\nnorth\n\nkg\n25\n", "").succeeds();
    contract("{name: site, type: string, aliases: [depot]}", "{name: kg, type: date}");
    refused(target, "+", DATA, &["`kg`", "25"]);
    contract("{name: site, type: string, aliases: [depot]}", "{name: kg, type: int64}");
    migrate(target, "+").succeeds();
    migrate(target, "--alias kg=weight").succeeds();
    assert_eq!(target.query("select site from t_head"), ["north"]);
    assert_eq!(target.query("select weight + 1 from t_items"), ["26"]);
}

on_targets!(servers [
    columns_are_joined_cast_and_dropped_in_one_commit, a_rename_can_be_repeated_and_taken_back,
    a_value_that_would_be_lost_refuses_it, defaults_and_derived_columns_are_filled_and_hashed,
    what_a_file_gave_is_not_derived_over, a_decimal_with_a_default_is_narrowed_again, a_merged_table_keeps_its_key,
    sections_are_migrated_together,
] lake = Target::lake());

#[test]
fn a_wrong_call_changes_nothing() {
    let target = Target::lake();
    migrate(&target, "--drop fee").exits(WRONG_CALL);
    deliver(&target, "a.csv", "id,fee\n1,5\n", "");
    migrate(&target, "").exits(WRONG_CALL);
    refused(&target, "--drop fees", WRONG_CALL, &["did you mean `fee`"]);
    refused(&target, "--alias fees=id", WRONG_CALL, &["did you mean `fee`"]);
    refused(&target, "--drop _load_id", WRONG_CALL, &["audit"]);
    refused(&target, "--alias fee=_row_hash", WRONG_CALL, &["audit"]);
    refused(&target, "--drop id,fee", WRONG_CALL, &["no stored column"]);
    refused(&target, "--alias id=fee --alias fee=id", WRONG_CALL, &["circle"]);
    target.scratch.contract(ID, "");
    refused(&target, "+ --drop id", WRONG_CALL, &["`id`", "contract"]);
    refused(&target, "+ --time-zone Mars", WRONG_CALL, &["`Mars`"]);
    target.scratch.contract("{name: other, type: int64}", "");
    refused(&target, "+", WRONG_CALL, &["none of"]);
}
