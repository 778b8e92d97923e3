//! Derived columns that the first release stored, in whose SQL some things meant something else.

use std::fs;
use std::path::Path;

use driftline_testing::{TestDatabase, copy_folder};

use crate::support::DRIFT;
use crate::targets::{Target, on_targets};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/stored/dialect-1");
const COLUMNS: &str = "{name: grams, type: int64}, {name: fee, type: 'decimal(6,2)'}, {name: sent, type: date}";
const NEXT_FILE: &str = "grams,fee,sent\n3700,1.99,2031-03-31\n";

/// What gives the values that the sample's contract gave.
const AS_BEFORE: [(&str, &str); 5] = [
    ("kilos", "grams // 1000"),
    ("pounds", "cast(trunc(fee) as bigint)"),
    ("share", "(fee * 1000000 // 3) * 0.000001"),
    ("due", "cast(sent + interval '1 month' as date)"),
    ("label", "'g' || grams"),
];

fn restore_sample(target: &Target) {
    let sample = Path::new(SAMPLE);
    match target.database {
        Some(_) => target.execute(&fs::read_to_string(sample.join("warehouse.sql")).unwrap()),
        None => copy_folder(&sample.join("lake"), &target.scratch.path("lake")),
    }
    target.scratch.write("drops/b.csv", NEXT_FILE);
}

fn use_sample_contract(target: &Target) {
    target.scratch.write("contract.yaml", fs::read(Path::new(SAMPLE).join("contract.yaml")).unwrap());
}

/// The contract derives this column so, and the sample's others as before.
fn derive(target: &Target, name: &str, sql: &str) {
    let others = AS_BEFORE.into_iter().filter(|(other, _)| *other != name);
    let entries = others.chain([(name, sql)]).map(|(name, sql)| format!("\n  - {{name: {name}, sql: {sql:?}}}"));
    target.scratch.contract(COLUMNS, &format!("derive:{}", entries.collect::<String>()));
}

fn a_changed_meaning_is_refused_until_the_sql_keeps_the_old_values(target: &Target) {
    restore_sample(target);
    use_sample_contract(target);
    target.load("").exits(DRIFT).says(&["`kilos`", "//", "trunc", "migrate", "--mode replace"]);
    assert_eq!(target.query("select count(*) from t"), ["1"]);

    derive(target, "tonnes", "grams / 1000000");
    target.load("").succeeds();
    let rows = target.query("select kilos, pounds, share, due, tonnes from t order by grams");
    assert_eq!(rows, ["2,2,0.916666,2031-02-28,", "3,1,0.663333,2031-04-30,0.0037"]);
    target.deliver("c.csv", "grams,fee,sent\n1,1,2031-01-01\n", "").succeeds();

    // The first row is still there.
    derive(target, "kilos", "grams / 1000");
    target.deliver("d.csv", "grams,fee,sent\n2,1,2031-01-01\n", "").exits(DRIFT).says(&["`kilos`"]);
}

fn replacing_the_rows_ends_the_refusal(target: &Target) {
    restore_sample(target);
    use_sample_contract(target);
    assert_eq!(target.load("--mode replace").succeeds().rows(), [1, 1, 0]);
    target.deliver("c.csv", "grams,fee,sent\n1500,1.50,2031-01-01\n", "").succeeds();
    assert_eq!(target.query("select kilos, pounds from t order by grams"), ["1.5,2", "3.7,2"]);
}

fn migrating_the_table_ends_the_refusal(target: &Target) {
    restore_sample(target);
    use_sample_contract(target);
    target.run("migrate", "+").succeeds();
    target.load("").succeeds();
    assert_eq!(target.query("select kilos, pounds from t order by grams"), ["2.5,3", "3.7,2"]);
}

fn recreating_the_table_ends_the_refusal(target: &Target) {
    restore_sample(target);
    use_sample_contract(target);
    target.load("--mode recreate").succeeds();
    target.deliver("c.csv", "grams,fee,sent\n1500,1.50,2031-01-01\n", "").succeeds();
    assert_eq!(target.query("select kilos from t order by grams"), ["1.5", "3.7"]);
}

fn a_table_of_this_release_is_never_refused(target: &Target) {
    target.deliver("a.csv", "grams,fee,sent,kilos\n2500,2.75,2031-01-31,2.5e0\n", "").succeeds();
    target.scratch.contract(COLUMNS, "derive: [{name: kilos, sql: grams / 1000}]");
    target.deliver("b.csv", NEXT_FILE, "").succeeds();
    target.deliver("c.csv", "grams,fee,sent\n1500,1.50,2031-01-01\n", "").succeeds();
    assert_eq!(target.query("select kilos from t order by grams"), ["1.5", "2.5", "3.7"]);
}

on_targets!([lake = Target::lake(), sqlite = Target::direct(TestDatabase::sqlite())] [
    a_changed_meaning_is_refused_until_the_sql_keeps_the_old_values,
    replacing_the_rows_ends_the_refusal,
    migrating_the_table_ends_the_refusal,
    recreating_the_table_ends_the_refusal,
    a_table_of_this_release_is_never_refused,
]);

#[test]
fn only_what_gives_other_values_is_refused() {
    let target = Target::lake();
    restore_sample(&target);
    let instant = "cast(sent as timestamptz) at time zone 'Asia/Tokyo'";
    for (name, sql, cause) in [
        ("kilos", "floor(grams / 1000)", "dropped the remainder"),
        ("kilos", "grams ^ 2", "exclusive or"),
        ("pounds", "cast(fee as int)", "now rounds"),
        ("share", "fee / 3", "four more places"),
        ("share", "cast(grams as real) / 3", "gave a float32"),
        ("due", "sent + interval '1 month'", "now give a timestamp"),
        ("due", "cast(grams as date)", "days since 1970"),
        ("label", "'at ' || cast(sent as timestamp)", "as text"),
        ("label", "cast(cast(fee as double) as text)", "as text"),
        ("label", "to_char(sent, 'YYYY')", "to_char"),
        ("label", instant, "AT TIME ZONE"),
        ("label", r"_source_name like 'a\_%'", "backslash"),
        ("label", "_source_name similar to 'a.*'", "SIMILAR TO"),
        ("label", "substr(_source_name, -3)", "negative start"),
        ("label", "string_to_array(_source_name, '')[1]", "empty separator"),
        ("label", "sha256(_source_name)", "sha256"),
        ("label", "to_hex(grams)", "to_hex"),
    ] {
        derive(&target, name, sql);
        target.load("--dry-run").exits(DRIFT).says(&["an earlier release", cause]);
    }
    for (name, sql) in [
        ("kilos", "trunc(grams / 1000)"),
        ("kilos", "cast(round(cast(grams as double) / 1000) as int)"),
        ("kilos", "case when sent + interval '1 day' > date '2031-01-01' then pow(2, 2) end"),
        ("due", &format!("cast({instant} as date)")),
        ("label", "'^' || to_char(sent, '%Y') || fee"),
    ] {
        derive(&target, name, sql);
        target.load("--dry-run").succeeds();
    }
    target.scratch.contract(COLUMNS, "derive: [{name: due, type: date, sql: sent + interval '1 month'}]");
    target.load("").succeeds();
    assert_eq!(target.query("select due from t order by 1"), ["2031-02-28", "2031-04-30"]);
}
