//! `contract init`, `accept`, `lint` and `diff`.

use driftline_testing::{TestDatabase, python};

use crate::support::{DRIFT, Scratch, WRONG_CALL, each, fields};

fn draft(scratch: &Scratch, source: &str) -> String {
    let text = scratch.run(&format!("contract init {source}")).succeeds().stdout;
    scratch.write("contract.yaml", &text);
    text
}

#[test]
fn a_draft_loads_its_own_files_and_marks_its_guesses() {
    let scratch = Scratch::new();
    scratch.write("drops/1.csv", "ID,Lat,Sent\n007,53.8,31/01/2031\n008,53.9,01/02/2031\n");
    scratch.write("drops/2.csv", "ID,Latitude,Sent,Depot\n009,53.8,14/02/2031,LDS\n");
    let text = draft(&scratch, "drops");
    assert!(text.contains("aliases") && text.contains("optional: true") && text.matches('#').count() > 2, "{text}");
    assert_eq!(scratch.load("").succeeds().rows(), [3, 3, 0]);
    assert_eq!(scratch.types("lake").len(), 4);
}

#[test]
fn a_draft_finds_sections() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", include_str!("../../../../testdata/payments/drops/batch_0041.csv"));
    assert!(draft(&scratch, "drops").contains("sections:"));
    assert_eq!(scratch.load("").succeeds().rows(), [6, 6, 0]);
}

#[test]
fn a_draft_of_a_table_has_its_key_and_lengths() {
    let scratch = Scratch::new();
    let database = TestDatabase::postgres();
    database.execute("create table parcels (id integer primary key, depot varchar(4) not null)");
    let source = format!("{} --table parcels", database.url());
    let text = draft(&scratch, &source);
    assert!(text.contains("key: true") && text.contains("string(4)") && text.contains("nullable: false"), "{text}");
    scratch.run(&format!("check {source} --contract contract.yaml")).succeeds();
}

#[test]
fn accept_edits_only_on_request_and_keeps_comments() {
    let scratch = Scratch::new();
    let before = "# Ours\ndataset: parcels\nversion: 2  # agreed\ncolumns:\n  # The key\n  - {name: id, type: string(2)}\n  \
                  - name: weight  # in kg\n    type: int64\n  - {name: fax, type: string}\nlayer: curated\n";
    scratch.write("contract.yaml", before);
    scratch.deliver("a.csv", "depot,id,weight_kg\nLDS,abcd,5\n", "").exits(DRIFT);
    assert!(scratch.run("contract accept contract.yaml drops").succeeds().stdout.contains("+version: 3"));
    assert_eq!(scratch.read("contract.yaml"), before);

    scratch.run("contract accept contract.yaml drops --write").succeeds();
    let after = scratch.read("contract.yaml");
    assert!(
        ["# Ours", "version: 3  # agreed", "# The key", "# in kg"].iter().all(|kept| after.contains(kept)),
        "{after}"
    );
    scratch.load("").succeeds();
    assert_eq!(scratch.stored("id, weight, depot"), ["abcd,5,LDS"]);
    scratch.run("contract accept contract.yaml drops --write").succeeds();
    assert_eq!(scratch.read("contract.yaml"), after);
}

#[test]
fn diff_sorts_changes_into_breaking_and_safe() {
    let cases = [
        ("{name: a, type: int32}", "{name: a, type: int64}", 0),
        ("{name: a, type: int64}", "{name: a, type: int32}", DRIFT),
        ("{name: a, type: int64}", "{name: a, type: int64, nullable: false}", DRIFT),
        ("{name: a, type: int64}", "{name: a, type: int64, check: a > 0}", DRIFT),
        ("{name: a, type: int64}", "{name: a, type: int64, aliases: [x]}", 0),
        ("", "{name: b, type: date, optional: true}", 0),
        ("", "{name: b, type: date}", DRIFT),
        ("{name: a, type: date}", "", DRIFT),
        ("{name: a, type: date}", "{name: a, type: date, deprecated_until: 2999-01-01}", 0),
        ("{name: a, type: date, deprecated_until: 2999-01-01}", "", DRIFT),
        ("{name: a, type: date, deprecated_until: 2001-01-01}", "", 0),
    ];
    each(cases, |scratch, (old, new, code)| {
        let contract = |version, more| {
            format!("{{dataset: d, version: {version}, columns: [{{name: id, type: string}}, {more}]}}")
        };
        scratch.write("old.yaml", contract(1, old));
        scratch.write("new.yaml", contract(2, new));
        scratch.run("contract diff old.yaml new.yaml").exits(code);
        scratch.write("new.yaml", contract(1, new));
        assert!(scratch.run("contract diff old.yaml new.yaml").exits(DRIFT).stdout.contains("without a new version"));
        assert_eq!(fields(&scratch.run("contract diff old.yaml old.yaml --json").succeeds().json(), "changes"), "[]");
    });
}

#[test]
fn reviews_write_junit_and_annotations() {
    let cases = [
        ("contract lint bad.yaml", WRONG_CALL, "::error file=bad.yaml,line=3::"),
        ("contract diff contract.yaml new.yaml", DRIFT, "::error file=new.yaml,line=3::"),
        ("check drops --contract contract.yaml", DRIFT, "::error file=drops/a.csv::"),
    ];
    each(cases, |scratch, (command, code, annotation)| {
        scratch.contract("{name: id, type: int64}", "drift: {added: fail}");
        scratch.write("bad.yaml", "dataset: d\ncolumns:\n  - {name: id, tpye: int64}\n");
        scratch.write("new.yaml", "dataset: parcels\ncolumns:\n  - {name: id, type: int32}\n");
        scratch.write("drops/a.csv", "id,\"<b>&\n::error::x\"\n1,2\n");
        let printed = scratch.run(&format!("{command} --github --junit out.xml")).exits(code).stdout;
        assert!(printed.lines().any(|line| line.starts_with(annotation)), "{printed}");
        assert!(!printed.contains("\n::error::x"), "{printed}");
        let script = "import sys, xml.etree.ElementTree as t\nr = t.parse(sys.argv[1]).getroot()\n\
                      print(int(r.get('failures')) == len(r.findall('.//failure')) > 0)";
        assert_eq!(python(script, &[scratch.path("out.xml").to_str().unwrap()]), "True\n");
    });
}

#[test]
fn the_shipped_json_schema_is_current_and_takes_our_contracts() {
    let schema = Scratch::new().run("contract schema").succeeds().stdout;
    assert!(schema == include_str!("../../../../docs/contract.schema.json"), "run `driftline contract schema` again");
    let script = "import sys, json, yaml, jsonschema\nv = jsonschema.Draft202012Validator(json.loads(sys.argv[1]))\n\
                  print([v.is_valid(yaml.safe_load(text)) for text in sys.argv[2:]])";
    let customers = include_str!("../../../../testdata/customers/contract.yaml");
    let payments = include_str!("../../../../testdata/payments/contract.yaml");
    let misspelt = customers.replace("nullable", "nulable");
    assert_eq!(python(script, &[&schema, customers, payments, &misspelt]), "[True, True, False]\n");
}
