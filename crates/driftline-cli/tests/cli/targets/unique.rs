//! `unique` against the rows that are stored.

use super::{Target, on_targets};

on_targets!(all [a_stored_value_is_taken_until_its_row_leaves, in_a_merge_a_value_belongs_to_its_key]);
on_targets!(
    [undoing_in_lake = Target::lake(), undoing_in_sqlite = Target::direct(driftline_testing::TestDatabase::sqlite()),]
        [a_row_does_not_come_back_to_a_value_that_is_taken]
);
on_targets!([on_lake = Target::lake()][a_unique_key_repeats_only_within_a_file]);

const LENIENT: &str = "rejects: {max_percent: 100}";

fn a_stored_value_is_taken_until_its_row_leaves(target: &Target) {
    target.scratch.contract("{name: id, type: int64, unique: true}, {name: v, type: string}", LENIENT);
    target.deliver("a.csv", "id,v\n1,a\n2,a\n,a\n", "").succeeds();
    for flags in ["--dry-run", ""] {
        assert_eq!(target.deliver("b.csv", "id,v\n2,b\n3,b\n,b\n", flags).succeeds().rows(), [3, 2, 1]);
    }
    assert!(target.listed("rejects", "raw_line reason")[0].starts_with("2,b the value is stored already"));
    assert_eq!(target.run("rejects", "--replay + --json").succeeds().rows(), [1, 0, 1]);

    assert_eq!(target.deliver("a.csv", "id,v\n1,c\n", "--restated replace").succeeds().rows(), [1, 1, 0]);
    assert_eq!(target.run("rejects", "--replay + --json").succeeds().rows(), [1, 1, 0]);
    assert_eq!(target.query("select id, v from t where id > 0 order by id"), ["1,c", "2,b", "3,b"]);
    assert_eq!(target.load("--mode replace").succeeds().rows(), [4, 4, 0]);
}

fn in_a_merge_a_value_belongs_to_its_key(target: &Target) {
    let columns =
        "{name: id, type: int64, key: true}, {name: mail, type: string, unique: true}, {name: v, type: int64}";
    target.scratch.contract(columns, &format!("mode: merge\n{LENIENT}"));
    target.deliver("a.csv", "id,mail,v\n1,ann,1\n", "").succeeds();
    target.scratch.write("drops/b.csv", "id,mail,v\n2,ann,2\n1,ann,2\n3,bo,2\n");
    target.deliver("c.csv", "id,mail,v\n4,bo,3\n3,bo,3\n", "").succeeds();
    assert_eq!(target.query("select id, mail, v from t order by id"), ["1,ann,2", "3,bo,3"]);
    assert_eq!(target.listed("rejects", "raw_line"), ["2,ann,2", "4,bo,3"]);
}

fn a_row_does_not_come_back_to_a_value_that_is_taken(target: &Target) {
    target
        .scratch
        .contract("{name: id, type: int64, key: true}, {name: mail, type: string, unique: true}", "mode: merge");
    for (name, row) in [("a.csv", "1,ann"), ("b.csv", "1,bo"), ("c.csv", "2,ann")] {
        target.deliver(name, &format!("id,mail\n{row}\n"), "").succeeds();
    }
    target.run("unload", "--file drops/b.csv").exits(4).says(&["unique column `mail`"]);
    for name in ["c", "b"] {
        target.run("unload", &format!("--file drops/{name}.csv")).succeeds();
    }
    assert_eq!(target.query("select id, mail from t"), ["1,ann"]);
}

fn a_unique_key_repeats_only_within_a_file(target: &Target) {
    let columns = "{name: id, type: int64, key: true, unique: true}, {name: v, type: int64}";
    target.scratch.contract(columns, &format!("mode: merge\n{LENIENT}"));
    target.scratch.write("drops/a.csv", "id,v\n1,1\n");
    target.deliver("b.csv", "id,v\n1,2\n1,3\n", "").succeeds();
    target.run("rejects", "--replay +").succeeds();
    assert_eq!([target.query("select v from t"), target.listed("rejects", "raw_line")], [["2"], ["1,3"]]);
}
