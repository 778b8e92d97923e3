//! The six kinds of drift and their verdicts.

use crate::support::{DATA, DRIFT, NONE, Scratch, WRONG_CALL, each};

const COLUMNS: &str = "{name: id, type: int32}, {name: bay, type: string(2)}, {name: kg, type: int32}";
const CLEAN: &str = "id,bay,kg\n1,A,10\n";
const ADDED: &str = "id,bay,kg,van\n2,B,20,V\n";
const REMOVED: &str = "id,bay\n2,B\n";
const RENAMED: &str = "id,bay,weight\n2,B,20\n";
const REORDERED: &str = "kg,bay,id\n20,B,2\n";
const LONGER: &str = "id,bay,kg\n2,B,20\n3,CCC,30\n";
const FINER: &str = "id,bay,kg\n2,B,20\n3,C,30.5\n";
const WORDY: &str = "id,bay,kg\n2,B,heavy\n";

/// A file, flags, the drift that it shows, and the table's rows afterwards.
type Case<'a> = (&'a str, &'a str, &'a str, &'a str);

/// Loads each file on top of [`CLEAN`].
#[track_caller]
fn assert_verdicts(contract_keys: Option<&str>, cases: &[Case]) {
    each(cases, |scratch, (text, flags, drift, rows)| {
        if let Some(keys) = contract_keys {
            scratch.contract(COLUMNS, keys);
        }
        scratch.deliver("a.csv", CLEAN, "--no-audit").succeeds();
        let load = scratch.deliver("b.csv", text, &format!("--no-audit --max-reject-percent 50 {flags}"));
        let load = if drift.ends_with("fail") {
            let named = if contract_keys.is_some() { ["parcels", "depot@example.com"] } else { ["lake"; 2] };
            load.exits(DRIFT).says(&named).says(&["b.csv", drift.split(' ').nth(1).unwrap()])
        } else {
            load.succeeds()
        };
        assert_eq!(load.drift(), [*drift]);
        assert_eq!(scratch.query("select * from 'lake' order by id").join("|"), *rows);
    });
}

#[test]
fn defaults_with_a_contract() {
    assert_verdicts(
        Some(""),
        &[
            (ADDED, "", "added van absorb", "1,A,10,|2,B,20,V"),
            (REMOVED, "", "removed kg fail", "1,A,10"),
            (RENAMED, "", "renamed kg fail", "1,A,10"),
            (LONGER, "", "widened bay absorb", "1,A,10|2,B,20|3,CCC,30"),
            ("id,bay,kg\n2,B,3000000000\n", "", "widened kg absorb", "1,A,10|2,B,3000000000"),
            (REORDERED, "", "reordered id absorb", "1,A,10|2,B,20"),
        ],
    );
}

#[test]
fn verdicts_in_a_contract_and_flags_over_them() {
    assert_verdicts(
        Some("drift: {added: ignore, widened: reject, reordered: fail}"),
        &[
            (ADDED, "", "added van ignore", "1,A,10|2,B,20"),
            (ADDED, "--drift added=fail", "added van fail", "1,A,10"),
            (LONGER, "", "widened bay reject", "1,A,10|2,B,20"),
            (LONGER, "--drift widened=fail", "widened bay fail", "1,A,10"),
            (REORDERED, "", "reordered id fail", "1,A,10"),
        ],
    );
}

#[test]
fn a_curated_layer_never_changes() {
    assert_verdicts(
        Some("layer: curated"),
        &[
            (ADDED, "--drift added=absorb", "added van fail", "1,A,10"),
            (LONGER, "--drift widened=absorb", "widened bay fail", "1,A,10"),
            (REORDERED, "", "reordered id absorb", "1,A,10|2,B,20"),
        ],
    );
}

#[test]
fn defaults_without_a_contract() {
    assert_verdicts(
        None,
        &[
            (ADDED, "", "added van absorb", "1,A,10,|2,B,20,V"),
            (REMOVED, "", "removed kg absorb", "1,A,10|2,B,"),
            (RENAMED, "", "renamed kg absorb", "1,A,10,|2,B,,20"),
            (FINER, "", "widened kg absorb", "1,A,10.0|2,B,20.0|3,C,30.5"),
            (WORDY, "", "changed kg fail", "1,A,10"),
            ("id,bay,kg\n2,B,020\n", "", "changed kg fail", "1,A,10"),
            (REORDERED, "", "reordered id absorb", "1,A,10|2,B,20"),
        ],
    );
}

#[test]
fn flags_without_a_contract() {
    assert_verdicts(
        None,
        &[
            (ADDED, "--drift added=fail", "added van fail", "1,A,10"),
            (ADDED, "--drift added=ignore", "added van ignore", "1,A,10|2,B,20"),
            (REMOVED, "--drift removed=fail", "removed kg fail", "1,A,10"),
            (RENAMED, "--drift renamed=fail", "renamed kg fail", "1,A,10"),
            (RENAMED, "--drift added=fail", "renamed kg fail", "1,A,10"),
            (FINER, "--drift widened=fail", "widened kg fail", "1,A,10"),
            (FINER, "--drift widened=reject", "widened kg reject", "1,A,10|2,B,20"),
            (WORDY, "--drift changed=absorb", "changed kg absorb", "1,A,10|2,B,heavy"),
            (REORDERED, "--drift reordered=fail", "reordered id fail", "1,A,10"),
        ],
    );
}

#[test]
fn a_verdict_must_suit_its_kind() {
    each(["removed=ignore", "added=reject", "shrunk=fail", "added"], |scratch, verdict| {
        scratch.deliver("a.csv", CLEAN, &format!("--drift {verdict}")).exits(WRONG_CALL);
    });
}

#[test]
fn the_line_that_a_rename_shows_accepts_it() {
    each([(RENAMED, "aliases: [weight]"), ("KGs,id,bay\n20,2,B\n", "aliases: [KGs]")], |scratch, (text, line)| {
        scratch.contract(COLUMNS, "");
        let refusal = scratch.deliver("a.csv", text, "").exits(DRIFT).says(&[line]);
        assert_eq!(refusal.drift_with("kind column from"), ["renamed kg kg"]);
        scratch.contract(&COLUMNS.replace("name: kg,", &format!("name: kg, {line},")), "");
        scratch.load("").succeeds();
        assert_eq!(scratch.stored("id, bay, kg"), ["2,B,20"]);
    });
}

#[test]
fn an_absorbed_rename_says_what_became_of_the_new_column() {
    each([("", "two columns"), ("--drift added=ignore", "ignored")], |scratch, (flags, outcome)| {
        scratch.deliver("a.csv", CLEAN, "").succeeds();
        scratch.deliver("b.csv", RENAMED, flags).succeeds().says(&["`kg`", "`weight`", outcome]);
    });
}

#[test]
fn the_cap_counts_the_columns_that_are_new_to_the_target_in_one_load() {
    let scratch = Scratch::new();
    scratch.contract(COLUMNS, "");
    scratch.write("drops/a.csv", "id,bay,kg,p,q\n1,A,10,1,1\n");
    scratch.deliver("b.csv", "id,bay,kg,q,r,s\n2,B,20,2,2,2\n", "").exits(DRIFT).says(&["b.csv", "max_new_columns"]);
    assert!(!scratch.has_table());
    scratch.load("--exclude b.csv").succeeds();
    assert_eq!(scratch.load("").succeeds().drift(), ["added r absorb", "added s absorb"]);
    scratch.contract(COLUMNS, "drift: {max_new_columns: 0}");
    scratch.deliver("c.csv", "id,bay,kg,p,q,r,s\n3,C,30,3,3,3,3\n", "").succeeds();
    scratch.deliver("d.csv", ADDED, "").exits(DRIFT);
}

#[test]
fn a_first_load_takes_the_union_of_its_files() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", ADDED);
    scratch.write("drops/b.csv", FINER);
    assert_eq!(scratch.deliver("c.csv", REMOVED, "").succeeds().drift(), NONE);
    assert_eq!(scratch.types("lake"), ["id int64", "bay string", "kg decimal(18,1)", "van string"]);
}

#[test]
fn a_stray_shares_less_than_half_on_both_sides() {
    let cases = [
        ("id,p,q\n2,1,1\n", "", DRIFT),
        ("id,p,q\n2,1,1\n", "--drift added=absorb", 0),
        ("id,p\n2,1\n", "", 0),
        ("id,bay,p,q,r,s,t\n2,B,1,1,1,1,1\n", "", 0),
    ];
    each(cases, |scratch, (text, flags, code)| {
        scratch.deliver("a.csv", CLEAN, "").succeeds();
        scratch.deliver("b.csv", text, flags).exits(code);
    });
}

#[test]
fn without_a_header_columns_go_by_position() {
    each([true, false], |scratch, has_contract| {
        if has_contract {
            scratch.contract(COLUMNS, "");
        }
        scratch.deliver("a.csv", CLEAN, "").succeeds();
        scratch.deliver("b.csv", "2,B,20\n3,C,30\n", "").succeeds();
        for text in ["4,D\n5,E\n", "4,D,40,1\n5,E,50,1\n"] {
            scratch.deliver("c.csv", text, "--header false").exits(DRIFT).says(&["c.csv"]);
        }
        assert_eq!(scratch.stored("id, bay, kg"), ["1,A,10", "2,B,20", "3,C,30"]);
    });
}

#[test]
fn a_typed_source_is_judged_by_what_it_declares() {
    let cases = [
        (true, "int", "bigint", "", "widened kg absorb", "int64"),
        (true, "decimal(5,1)", "decimal(8,2)", "", "widened kg absorb", "decimal(8,2)"),
        (true, "int", "smallint", "", "changed kg fail", "int32"),
        (true, "int", "decimal(8,2)", "", "changed kg fail", "int32"),
        (true, "int", "text", "", "changed kg fail", "int32"),
        (true, "int", "smallint", "--drift changed=absorb", "changed kg absorb", "int32"),
        (true, "int", "text", "--drift changed=absorb", "changed kg absorb", "string"),
        (false, "int", "bigint", "", "widened kg absorb", "int64"),
        (false, "int", "smallint", "", "changed kg absorb", "int32"),
        (false, "int", "smallint", "--drift changed=fail", "changed kg fail", "int32"),
        (false, "int", "text", "", "changed kg fail", "int32"),
        (false, "text", "int", "", "changed kg absorb", "string"),
    ];
    each(cases, |scratch, (has_contract, first, second, flags, drift, ty)| {
        if has_contract {
            scratch.contract(&format!("{{name: kg, type: '{first}'}}"), "");
        }
        scratch.save("drops/a.parquet", &format!("select cast(1 as {first}) as kg"));
        scratch.load("").succeeds();
        scratch.save("drops/b.parquet", &format!("select cast(2 as {second}) as kg"));
        let fails = drift.ends_with("fail");
        assert_eq!(scratch.load(flags).exits(if fails { DRIFT } else { 0 }).drift(), [drift]);
        assert_eq!(scratch.types("lake"), [format!("kg {ty}")]);
        assert_eq!(scratch.stored("cast(kg as int)").join("|"), if fails { "1" } else { "1|2" });
    });
}

#[test]
fn files_that_declare_different_kinds_fare_alike_in_either_order() {
    each([["7", "'7'"], ["'7'", "7"]], |scratch, [first, second]| {
        scratch.save("drops/a.parquet", &format!("select {first} as kg"));
        scratch.save("drops/b.parquet", &format!("select {second} as kg"));
        let query = scratch.sql("select length(kg) from 'drops'", "--format csv");
        assert_eq!(query.succeeds().says(&["b.parquet", "`kg`"]).lines(), ["1", "1"]);
        assert_eq!(scratch.load("").exits(DRIFT).drift(), ["changed kg fail"]);
    });
}

#[test]
fn another_declared_type_in_the_same_place_is_no_rename() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}, {name: kg, type: int64}", "");
    scratch.save("drops/a.parquet", "select 1 as id, 'V' as van");
    assert_eq!(scratch.load("").exits(DRIFT).drift(), ["removed kg fail", "added van absorb"]);
}

#[test]
fn a_file_without_a_header_is_not_placed_among_files_that_disagree_on_the_order() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", CLEAN);
    scratch.write("drops/b.csv", REORDERED);
    scratch.deliver("c.csv", "30,C,3\n40,D,4\n", "").exits(DATA).says(&["c.csv", "order", "--contract"]);
}
