//! Each mistake gets its exit code, and a message that helps to mend it.

use crate::support::{DATA, Scratch, WRONG_CALL, each};

#[test]
fn wrong_calls() {
    let cases: [(_, &[_]); 13] = [
        ("load absent.csv lake", &["absent.csv"]),
        ("load drops/*.json lake", &["drops/*.json"]),
        ("load drops lake --contract absent.yaml", &["absent.yaml"]),
        ("load drops lake --encoding klingon", &["klingon"]),
        ("load drops lake --max-reject-percent 101", &["100"]),
        ("load drops lake --min-age soon", &["--min-age"]),
        ("load drops lake --threads 0", &["--threads"]),
        ("load drops lake --memory-limit lots", &["--memory-limit"]),
        ("load drops papers", &["papers"]),
        ("load drops papers/will.txt", &["will.txt"]),
        ("check drops", &["--contract"]),
        ("rejects absent", &["absent"]),
        ("sql -f absent.sql", &["absent.sql"]),
    ];
    each(cases, |scratch, (command, words)| {
        scratch.write("drops/a.csv", "id\n1\n");
        scratch.write("papers/will.txt", "kept");
        assert_eq!(scratch.run(command).exits(WRONG_CALL).says(words).stdout, "");
        assert!(!scratch.path("lake").exists());
        assert_eq!((scratch.files("papers").len(), scratch.read("papers/will.txt").as_str()), (1, "kept"));
    });
}

#[test]
fn wrong_queries() {
    let cases: [(_, &[_]); 5] = [
        ("selec 1", &["selec"]),
        ("select wieght from 'a.csv'", &["wieght", "weight"]),
        ("select * from 'absent.csv'", &["absent.csv"]),
        ("select * from parcels", &["parcels"]),
        ("select nothing(id) from 'a.csv'", &["nothing"]),
    ];
    each(cases, |scratch, (query, words)| {
        scratch.write("a.csv", "id,weight\n1,2\n");
        scratch.sql(query, "").exits(WRONG_CALL).says(words);
    });
}

fn nested(depth: usize) -> String {
    format!("{}1{}\n", "{\"a\":".repeat(depth), "}".repeat(depth))
}

#[test]
fn a_lake_holds_less_nesting_than_a_query() {
    let scratch = Scratch::new();
    scratch.deliver("deep.jsonl", &nested(50), "").exits(DATA).says(&["`a`", "40"]);
    assert_eq!(scratch.query("select count(*) from 'drops'"), ["1"]);
}

#[test]
fn unreadable_files() {
    let wide = |cell: fn(usize) -> String| (0..10_001).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let cases: [(_, Vec<u8>, &[_]); 5] = [
        ("picture.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01".into(), &["binary data"]),
        ("text.parquet", b"PAR1\x15\x04\x15\0\0\x15 and no more".into(), &["Parquet"]),
        ("broken.json", b"[\n{\"id\": 1},\n{\"id\": ".into(), &["line"]),
        (
            "wide.csv",
            (wide(|n| format!("c{n}")) + &wide(|n| n.to_string())).into(),
            &["10001 columns", "limit is 10000"],
        ),
        ("deep.jsonl", nested(120).into(), &["100 levels"]),
    ];
    each(0..cases.len(), |scratch, case| {
        let (name, content, words) = &cases[case];
        scratch.write(&format!("drops/{name}"), content);
        scratch.load("").exits(DATA).says(&[name]).says(words);
        assert!(!scratch.has_table());
    });
}

#[test]
fn a_damaged_header_stops_a_load_and_any_query_that_must_be_whole() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,\"bay,kg\n1,A,10\n2,B,20\n", "").exits(DATA).says(&["a.csv", "header"]);
    let count = |flags: &str| scratch.sql("select count(*) from 'drops'", flags);
    count("").exits(DATA).says(&["a.csv", "header"]);
    assert_eq!(count("--format csv --max-reject-percent 100").succeeds().says(&["a.csv"]).lines(), ["2"]);
}

#[test]
fn a_target_that_cannot_be_written_is_named() {
    each(["plain/lake", "plain/all.parquet"], |scratch, target| {
        scratch.write("drops/a.csv", "id\n1\n");
        scratch.write("plain", "a file, not a folder");
        scratch.run(&format!("load drops {target}")).exits(1).says(&[target]);
    });
}

#[test]
fn a_target_inside_its_source_is_not_read_as_a_drop() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id\n1\n");
    for status in ["loaded", "unchanged"] {
        assert_eq!(scratch.run("load drops drops/lake --json").succeeds().status(), status);
    }
}

#[test]
fn a_target_is_neither_its_own_source_nor_a_text_file() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    scratch.run("load lake ./lake").exits(2).says(&["both the source and the target"]);
    scratch.run("load drops all.csv").exits(2).says(&["all.csv", "-o"]);
}
