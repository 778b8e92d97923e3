//! `--mode merge` into a lake.

mod files;
mod model;

use driftline_testing::{TestDatabase, delta_rows, python};

use crate::support::{Ended, Run, Scratch, each, numbered};

const ID: &str = "{name: id, type: int64, key: true}";

impl Scratch {
    /// A contract of the key `id` and these optional text columns.
    fn keyed(&self, names: &str, other_keys: &str) -> &Self {
        let columns = names.split(' ').map(|name| format!(", {{name: {name}, type: string, optional: true}}"));
        self.contract(&format!("{ID}{}", columns.collect::<String>()), other_keys);
        self
    }

    #[track_caller]
    fn merge(&self, name: &str, content: &str, flags: &str) -> Ended {
        self.deliver(name, content, &format!("--mode merge {flags}")).succeeds()
    }

    #[track_caller]
    fn sorted(&self, columns: &str) -> Vec<String> {
        self.query(&format!("select {columns} from 'lake' order by {columns}"))
    }

    fn lake(&self) -> String {
        self.path("lake").display().to_string()
    }
}

#[test]
fn the_last_row_wins_with_its_audit_columns_and_losers_count_as_loaded() {
    let scratch = Scratch::new();
    let first = scratch.keyed("code", "").merge("a.csv", "id,code\n1,AA\n2,CD\n1,AB\n", "");
    assert_eq!(first.rows(), [3, 3, 0]);
    scratch.write("drops/c.csv", "id,code\n3,GH\n");
    assert_eq!(scratch.merge("b.csv", "id,code\n2,EF\n3,XX\n2,IJ\n", "").rows(), [4, 4, 0]);
    assert_eq!(
        delta_rows(&scratch.lake(), &["id", "code", "_load_id", "_source_file", "_source_row"], &[]),
        ["1|AB|1|drops/a.csv|4", "2|IJ|2|drops/b.csv|4", "3|GH|2|drops/c.csv|2"]
    );
    assert_eq!(scratch.load("--mode merge").succeeds().status(), "unchanged");
}

#[test]
fn the_greatest_order_wins_then_the_later_and_null_loses() {
    let scratch = Scratch::new();
    let columns = format!("{ID}, {{name: Seen At, type: int32}}, {{name: code, type: string}}");
    scratch.contract(&columns, "merge_order: Seen At");
    scratch.merge("a.csv", "id,seen_at,code\n1,10,old\n2,5,old\n3,-1,old\n4,,old\n5,,old\n6,9,old\n6,2,new\n", "");
    scratch.merge("b.csv", "id,seen_at,code\n1,9,new\n2,5,new\n3,,new\n4,-7,new\n5,,new\n", "");
    assert_eq!(scratch.sorted("id, code"), ["1,old", "2,new", "3,old", "4,new", "5,new", "6,old"]);
}

#[test]
fn a_lacking_column_keeps_its_value_and_a_default_fills_only_nulls() {
    let scratch = Scratch::new();
    let others =
        "{name: name, type: string, optional: true}, {name: tier, type: string, optional: true, default: basic}";
    scratch.contract(&format!("{ID}, {others}"), "");
    scratch.merge("a.csv", "id,name,tier\n1,Ann,gold\n2,Bob,gold\n3,Cy,gold\n", "");
    scratch.merge("b.csv", "id,name\n1,\n4,Di\n", "");
    scratch.merge("c.csv", "id,tier\n2,\n", "");
    assert_eq!(scratch.sorted("id, name, tier"), ["1,,gold", "2,Bob,basic", "3,Cy,gold", "4,Di,basic"]);
}

#[test]
fn a_json_file_lacks_only_the_keys_that_none_of_its_records_has() {
    let scratch = Scratch::new();
    scratch.keyed("a b c", "").merge("a.csv", "id,a,b,c\n1,x,y,z\n2,x,y,z\n", "");
    scratch.merge("b.jsonl", "{\"id\":1,\"a\":\"new\"}\n{\"id\":2,\"b\":null}\n", "");
    assert_eq!(scratch.sorted("id, a, b, c"), ["1,new,,z", "2,,,z"]);
}

#[test]
fn a_filled_row_keeps_every_type_and_hashes_as_the_whole_row_would() {
    let scratch = Scratch::new();
    let types =
        ["decimal(9,2)", "time", "timestamptz", "list<int64>", "struct<x: float64, y: list<string>>", "boolean"];
    let columns = types.iter().zip('a'..).map(|(ty, name)| format!(", {{name: {name}, type: '{ty}', optional: true}}"));
    scratch.contract(&format!("{ID}{}", columns.collect::<String>()), "");
    let rest = r#""b":"10:30:00","c":"2031-01-02T03:04:05Z","d":[1,null],"e":{"x":0.5,"y":["p"]},"f":true"#;
    scratch.merge("a.jsonl", &format!("{{\"id\":1,\"a\":1.25,{rest}}}\n"), "--row-hash");
    scratch.merge("b.csv", "id,a\n1,2.50\n", "");
    scratch.write("whole.jsonl", format!("{{\"id\":1,\"a\":2.50,{rest}}}\n"));
    scratch.run("load whole.jsonl twin --row-hash --contract contract.yaml").succeeds();
    let row = |table| scratch.sql(&format!("select a, b, c, d, e, f, _row_hash from '{table}'"), "--format jsonl");
    assert_eq!(row("lake").succeeds().stdout, row("twin").succeeds().stdout);
}

#[test]
fn a_key_stored_twice_ends_up_once_when_it_is_merged() {
    let scratch = Scratch::new();
    scratch.keyed("a b", "").deliver("a.csv", "id,a,b\n1,p,p\n2,p,p\n2,q,q\n", "").succeeds();
    scratch.deliver("b.csv", "id,a,b\n1,r,r\n", "").succeeds();
    scratch.merge("c.csv", "id,a\n1,s\n3,s\n", "");
    assert_eq!(scratch.sorted("id, a, b"), ["1,s,r", "2,p,p", "2,q,q", "3,s,"]);
}

#[test]
fn the_key_widens_and_a_column_is_added_in_the_same_load() {
    each([("int32", "int64", "3000000000"), ("int64", "'decimal(24,1)'", "2.5")], |scratch, (old, new, wide)| {
        let rest = "{name: a, type: string, optional: true}";
        scratch.contract(&format!("{{name: id, type: {old}, key: true}}, {rest}"), "");
        scratch.merge("a.csv", "id,a\n1,x\n2,y\n", "");
        scratch.merge("b.csv", "id,a\n0,w\n", "");
        scratch.contract(&format!("{{name: id, type: {new}, key: true}}, {rest}"), "");
        scratch.merge("c.csv", &format!("id,b\n2,new\n{wide},new\n"), "").says(&["rewrites the table's 2 file(s)"]);
        assert_eq!(scratch.query("select a, b from 'lake' order by id"), ["w,", "x,", "y,new", ",new"]);
    });
}

#[test]
fn a_restated_files_rows_give_way_but_pass_on_what_it_lacks() {
    let scratch = Scratch::new();
    scratch.keyed("seen name", "merge_order: seen").merge("a.csv", "id,seen,name\n1,1,Ann\n2,1,Bob\n", "");
    scratch.merge("b.csv", "id,seen\n1,9\n3,9\n4,9\n", "");
    scratch.merge("b.csv", "id,seen\n1,2\n2,0\n4,3\n", "--restated replace");
    assert_eq!(scratch.sorted("id, seen, name"), ["1,2,Ann", "2,1,Bob", "4,3,"]);
    scratch.merge("b.csv", "id,seen\n1,1\n4,4\n", "--restated append");
    assert_eq!(scratch.sorted("id, seen, name"), ["1,2,Ann", "2,1,Bob", "4,4,"]);
}

#[test]
fn a_dry_run_counts_and_writes_nothing() {
    let scratch = Scratch::new();
    scratch.keyed("a", "").merge("a.csv", "id,a\n1,x\n", "");
    let before = scratch.files("lake");
    let dry = scratch.merge("b.csv", "id\n1\n1\n", "--dry-run");
    assert_eq!((dry.status().as_str(), dry.rows()), ("passed", [2, 2, 0]));
    assert_eq!(scratch.files("lake"), before);
}

#[test]
fn a_section_without_a_key_is_appended() {
    let scratch = Scratch::new();
    let head = "{name: head, until: blank_row, columns: [{name: day, type: string}]}";
    let body = format!("{{name: body, columns: [{ID}, {{name: seen, type: int64}}]}}");
    scratch.write("contract.yaml", format!("dataset: stock\nmerge_order: seen\nsections: [{head}, {body}]\n"));
    scratch.merge("a.csv", "day\nMon\n\nid,seen\n1,5\n2,5\n", "");
    scratch.merge("b.csv", "day\nMon\n\nid,seen\n1,4\n2,6\n", "");
    assert_eq!(scratch.query("select day from 'lake/head'"), ["Mon", "Mon"]);
    assert_eq!(scratch.query("select id, seen from 'lake/body' order by id"), ["1,5", "2,6"]);
}

#[test]
fn another_programs_table_is_merged_into() {
    each(["", "zone"], |scratch, partition| {
        let make = "import sys, pyarrow as pa, deltalake\n\
            rows = pa.table({'id': pa.array([1, 2, None], pa.int8()), 'zone': ['n', 's', 's'], 'a': ['x', 'y', 'z']})\n\
            deltalake.write_deltalake(sys.argv[1], rows, partition_by=sys.argv[2].split() or None)";
        python(make, &[&scratch.lake(), partition]);
        let rest = "{name: zone, type: string}, {name: a, type: string, optional: true}";
        scratch.contract(&format!("{{name: id, type: int16, key: true}}, {rest}"), "");
        scratch.merge("a.csv", "id,zone\n2,w\n3,n\n2,e\n", "");
        assert_eq!(delta_rows(&scratch.lake(), &[], &[]), ["1|n|x", "2|e|y", "3|n|null", "null|s|z"]);
    });
}

#[test]
fn records_on_one_line_keep_their_order_across_partitions() {
    let scratch = Scratch::new();
    let records = r#"[{"id":1,"zone":"a"},{"id":2,"zone":"b"},{"id":1,"zone":"b"},{"id":2,"zone":"a"}]"#;
    scratch.keyed("zone", "").merge("a.json", records, "--partition-by zone");
    assert_eq!(delta_rows(&scratch.lake(), &["id", "zone"], &[]), ["1|b", "2|a"]);
}

#[test]
fn racing_loaders_each_add_their_column_to_the_same_rows() {
    let scratch = Scratch::new();
    scratch.contract(ID, "merge_order: _load_id");
    let names = ["a", "b", "c", "d"];
    for name in names {
        scratch.write(&format!("{name}.csv"), format!("id,{name}\n{}", numbered(&format!("#,{name}#"), 2000)));
    }
    let start = |name| scratch.command(&format!("load {name}.csv lake --mode merge --contract contract.yaml")).spawn();
    for loader in names.map(start) {
        Run::of(loader.unwrap().wait_with_output().unwrap()).succeeds();
    }
    let whole = "a = 'a' || id and b = 'b' || id and c = 'c' || id and d = 'd' || id";
    assert_eq!(scratch.query(&format!("select count(*), count(*) filter (where {whole}) from 'lake'")), ["2000,2000"]);
}

#[test]
fn a_merge_that_spills_gives_the_same_rows_on_any_threads() {
    let rows = |line: &str| numbered(line, 40_000).repeat(2);
    each(["--threads 1 --memory-limit 8MB", "--threads 4 --no-audit --partition-by b"], |scratch, flags| {
        scratch.keyed("a b", "").merge("a.csv", &format!("id,a,b\n{}", rows("#,a long enough text #,x")), flags);
        let later = format!("id,b\n{}{}", rows("#0,y"), numbered("#0,z", 20_000));
        scratch.merge("b.csv", &later, flags);
        let groups =
            "select b, count(*), count(*) filter (where a = 'a long enough text ' || id) from 'lake' group by b";
        assert_eq!(scratch.query(&format!("{groups} order by b")), ["x,36000,36000", "y,20000,0", "z,20000,4000"]);
    });
}

#[test]
fn a_merge_with_nowhere_to_spill_says_so_and_commits_nothing() {
    let scratch = Scratch::new();
    scratch.contract(ID, "");
    scratch.write("drops/a.csv", format!("id\n{}", numbered("#", 40_000)));
    let mut load = scratch.command("load drops lake --mode merge --contract contract.yaml --memory-limit 8MB");
    Run::of(load.env("TMPDIR", scratch.path("absent")).output().unwrap()).exits(1).says(&["absent", "TMPDIR"]);
    assert!(!scratch.has_table());
}

#[test]
fn racing_loaders_keep_their_values_under_their_own_names_in_a_warehouse() {
    // The first files agree on the columns but not on their order, and the next each bring one of their own.
    let scratch = Scratch::new();
    let database = TestDatabase::postgres();
    scratch.contract(ID, "merge_order: _load_id");
    for files in [[("a,b", "#,a#,b#"), ("b,a", "#,b#,a#")], [("c", "#,c#"), ("d", "#,d#")]] {
        let start = |(header, line): (&str, &str)| {
            scratch.write(&format!("{header}.csv"), format!("id,{header}\n{}", numbered(line, 2000)));
            let flags = "--table t --mode merge --contract contract.yaml";
            scratch.command(&format!("load {header}.csv {} {flags}", database.url())).spawn().unwrap()
        };
        for loader in files.map(start) {
            Run::of(loader.wait_with_output().unwrap()).succeeds();
        }
    }
    let whole = "a = 'a' || id and b = 'b' || id and c = 'c' || id and d = 'd' || id";
    assert_eq!(database.query(&format!("select count(*), count(*) filter (where {whole}) from t")), ["2000|2000"]);
}
