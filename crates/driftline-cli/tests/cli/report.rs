//! The one object that `--json` prints, and which stream says what.

use serde_json::{Value, json};

use crate::support::{DATA, DRIFT, Scratch, WRONG_CALL, each, fields};

fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_outcome_has_the_same_keys() {
    let cases = [
        ("load good.csv lake", 0, "loaded"),
        ("load drops lake", 0, "unchanged"),
        ("load good.csv lake --dry-run", 0, "passed"),
        ("check good.csv", 0, "passed"),
        ("check good.csv --rows", 0, "passed"),
        ("load short.csv lake", DRIFT, "refused"),
        ("check short.csv", DRIFT, "refused"),
        ("load bad.csv lake", DATA, "refused"),
        ("load absent.csv lake", WRONG_CALL, "failed"),
        ("load good.csv lake --mode sideways", WRONG_CALL, "failed"),
    ];
    each(cases, |scratch, (command, code, status)| {
        scratch.contract("{name: id, type: int64}, {name: kg, type: int64}", "");
        scratch.write("good.csv", "id,kg\n1,10\n");
        scratch.write("short.csv", "id\n1\n");
        scratch.write("bad.csv", "id,kg\n1,heavy\n");
        let report = scratch.run(&format!("{command} --contract contract.yaml --json")).exits(code).json();
        assert_eq!(
            keys(&report),
            "status dataset contract_version owner load_id bytes seconds files rows changes sources drift warnings warning_codes error error_code"
        );
        assert_eq!([keys(&report["files"]), keys(&report["rows"])], ["loaded skipped", "read loaded rejected"]);
        assert_eq!(report["status"], status);
        assert_eq!([report["error"].is_null(), report["error_code"].is_null()], [code == 0; 2]);
        assert!(report["seconds"]["total"].is_number());
        if code != WRONG_CALL {
            assert_eq!(fields(&report, "dataset contract_version owner"), "parcels 2 depot@example.com");
        }
    });
}

#[test]
fn a_load_reports_its_number_its_bytes_and_its_drift() {
    let scratch = Scratch::new();
    scratch.contract("{name: bay, type: string(2)}", "");
    let report = scratch.deliver("a.csv", "bay\nABCDE\n", "").succeeds().json();
    assert_eq!(fields(&report, "load_id bytes"), "1 10");
    let widened = json!({"kind": "widened", "column": "bay", "from": "string(2)", "to": "string(5)",
        "verdict": "absorb", "file": "drops/a.csv"});
    assert_eq!(report["drift"], json!([widened]));
}

#[test]
fn warnings_go_to_standard_error_unless_quiet() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,fee\n1,£2.50\n");
    let loud = scratch.run("load a.csv loud").succeeds().says(&["£"]);
    assert!(loud.stdout.contains("1 row") && !loud.stdout.contains('£'), "{loud:?}");
    let quiet = scratch.run("load a.csv quiet --quiet --json").succeeds();
    assert_eq!(quiet.stderr, "");
    assert!(quiet.json()["warnings"][0].as_str().unwrap().contains('£'));
}
