//! `--partition-by`, and the files that a query passes over.

use std::fs;
use std::path::PathBuf;

use driftline_testing::python;

use crate::support::{DATA, Scratch, WRONG_CALL, each, numbered};

fn data_files(scratch: &Scratch) -> Vec<PathBuf> {
    let is_data = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with("load-");
    scratch.files("lake").into_iter().filter(|path| is_data(path) && path.extension().unwrap() == "parquet").collect()
}

fn folders(scratch: &Scratch) -> Vec<String> {
    let folder =
        |file: &PathBuf| file.parent().unwrap().strip_prefix(scratch.path("lake")).unwrap().display().to_string();
    let mut folders: Vec<_> = data_files(scratch).iter().map(folder).collect();
    folders.dedup();
    folders
}

/// Runs Python with `lake`, a path, and `table()`, which opens it with deltalake.
fn with_deltalake(scratch: &Scratch, script: &str) -> String {
    let head = "import sys, deltalake, pyarrow as pa, pyarrow.parquet as pq\nlake = sys.argv[1]\n\
                table = lambda: deltalake.DeltaTable(lake)\n";
    python(&format!("{head}{script}"), &[scratch.path("lake").to_str().unwrap()]).trim().into()
}

#[test]
fn values_of_every_type_come_back_as_they_were() {
    let long = format!("'{}'", "é".repeat(300));
    let texts = ["'a/b=c'", "'50% #1?'", "'%20'", "' Zürich. '", "'..'", "'a:b*\\'", "'x' || chr(10)", "'null'", &long];
    let cases: [(&str, &[&str]); 8] = [
        ("varchar", &texts),
        ("boolean", &["true", "false"]),
        ("smallint", &["-32768", "0"]),
        ("bigint", &["9223372036854775807", "-1"]),
        ("decimal(30,4)", &["'12345678901234567890.0001'", "0.05", "-3"]),
        ("date", &["'0001-01-01'", "'9999-12-31'"]),
        ("timestamp", &["'1969-12-31 23:59:59.999999'", "'2024-02-29 00:00:00'"]),
        ("timestamptz", &["'2024-02-29 01:02:03.000004+02:00'"]),
    ];
    each(cases, |scratch, (ty, values)| {
        let typed = |value: &str| match ty {
            "timestamp" => format!("arrow_cast({value}, 'Timestamp(Microsecond, None)')"),
            "timestamptz" => format!("arrow_cast({value}, 'Timestamp(Microsecond, Some(\"UTC\"))')"),
            _ => format!("cast({value} as {ty})"),
        };
        let rows =
            values.iter().chain(&["null"]).enumerate().map(|(n, value)| format!("select {n} n, {} p", typed(value)));
        scratch.save("drops/a.parquet", &rows.collect::<Vec<_>>().join(" union all "));
        scratch.load("--partition-by p").succeeds();
        assert!(folders(scratch).contains(&"p=__HIVE_DEFAULT_PARTITION__".into()));
        let rows_of = |source| scratch.query(&format!("select n, p from '{source}' order by n"));
        assert_eq!(rows_of("lake"), rows_of("drops"));
        scratch.run("load lake second").succeeds();
        assert_eq!((rows_of("second"), scratch.types("second")), (rows_of("drops"), scratch.types("drops")));
        let script = "rows = lambda t: t.select(['n', 'p']).sort_by('n').to_pylist()
ours, theirs = rows(table().to_pyarrow_table()), rows(pq.read_table(lake + '/../drops/a.parquet'))
print(table().metadata().partition_columns, ours == theirs or ours)";
        assert_eq!(with_deltalake(scratch, script), "['p'] True");
    });
}

#[test]
fn later_loads_keep_the_partitions_through_widening_restating_and_checkpoints() {
    let scratch = Scratch::new();
    scratch
        .deliver("a.csv", "Sales Region,Tier,id\nnorth,1,1\na/b,2,2\n", "--partition-by SalesRegion,TIER")
        .succeeds();
    assert_eq!(folders(&scratch), ["sales_region=a%2Fb/tier=2", "sales_region=north/tier=1"]);
    scratch.deliver("b.csv", "Sales Region,Tier,id\nnorth,1.5,3\n", "").succeeds();
    scratch.deliver("a.csv", "Sales Region,Tier,id\na/b,2,4\n", "--restated replace").succeeds();
    for id in 5..23 {
        scratch.deliver(&format!("c{id}.csv"), &format!("Sales Region,Tier,id\nwest,7,{id}\n"), "").succeeds();
    }
    assert!(scratch.path("lake/_delta_log/00000000000000000020.checkpoint.parquet").exists());
    (0..20).for_each(|version| fs::remove_file(scratch.path(&format!("lake/_delta_log/{version:020}.json"))).unwrap());
    scratch.deliver("b.csv", "Tier,id,Sales Region\n3,0,\n", "--restated replace").succeeds();
    assert_eq!(
        scratch.query("select sales_region, tier, id from 'lake' where id < 6"),
        ["a/b,2.0,4", "west,7.0,5", ",3.0,0"]
    );
    let script = "t = table().to_pyarrow_table(filters=[('sales_region', '=', 'a/b')])
print(t['tier'][0], t['id'].to_pylist(), table().to_pyarrow_table().num_rows)";
    assert_eq!(with_deltalake(&scratch, script), "2.0 [4] 20");
}

#[test]
fn only_a_replacing_load_changes_the_partitions() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "a,b,c\nx,y,z\n", "--partition-by a").succeeds();
    scratch.load("--partition-by b").exits(WRONG_CALL).says(&["partitioned by `a`", "--mode replace"]);
    let partitions = || with_deltalake(&scratch, "print(table().metadata().partition_columns)");
    for (flags, expected) in [("--partition-by b", "['b']"), ("", "['b']"), ("--partition-by=", "[]")] {
        scratch.load(&format!("--mode replace {flags}")).succeeds();
        assert_eq!((partitions().as_str(), scratch.stored("a, b, c")), (expected, vec!["x,y,z".into()]));
    }
    scratch.load("--partition-by a").exits(WRONG_CALL).says(&["is unpartitioned"]);
}

#[test]
fn what_cannot_be_a_partition_is_refused_by_name() {
    let cases = [
        ("--partition-by nothing", WRONG_CALL, "`nothing`: there is no such column"),
        ("--partition-by nothing --dry-run", WRONG_CALL, "`nothing`: there is no such column"),
        ("--partition-by ratio", WRONG_CALL, "float64"),
        ("--partition-by tags", WRONG_CALL, "list<"),
        ("--partition-by id,ID", WRONG_CALL, "twice"),
        ("--partition-by note", DATA, "`note` holds empty text"),
        ("--partition-by hive", DATA, "take for null"),
    ];
    each(cases, |scratch, (flags, code, words)| {
        let columns = "1 id, cast(1 as double) ratio, [1] tags, '' note, '__HIVE_DEFAULT_PARTITION__' hive";
        scratch.save("drops/a.parquet", &format!("select {columns}"));
        scratch.load(flags).exits(code).says(&[words]);
        assert!(!scratch.has_table() && data_files(scratch).is_empty());
    });
    Scratch::new()
        .deliver("a.csv", "id\n1\n", "--partition-by id --no-audit")
        .exits(WRONG_CALL)
        .says(&["every column"]);
}

#[test]
fn scattered_values_make_one_file_each_in_little_memory() {
    let scratch = Scratch::new();
    let rows: String = (0..60_000).map(|id| format!("{id},{}\n", id * 7 % 300)).collect();
    scratch.deliver("a.csv", &format!("id,shop\n{rows}"), "--partition-by shop --memory-limit 8MB").succeeds();
    assert_eq!(data_files(&scratch).len(), 300);
    assert_eq!(scratch.query("select count(distinct id) from 'lake' where shop = id * 7 % 300"), ["60000"]);
}

#[test]
fn the_partitions_of_a_killed_first_load_leave_the_folder_free() {
    let scratch = Scratch::new();
    scratch.write("lake/day=1/shop=2/load-000001-0123456789abcdef0123456789abcdef.parquet", "");
    scratch.write("lake/day=2/theirs.parquet", "");
    scratch.deliver("a.csv", "id\n1\n", "").exits(WRONG_CALL).says(&["`day=2`"]);
    fs::remove_file(scratch.path("lake/day=2/theirs.parquet")).unwrap();
    scratch.load("").succeeds();
}

#[test]
fn sections_that_have_the_columns_are_partitioned() {
    let scratch = Scratch::new();
    let sections = "- {name: head, until: blank_row, columns: [{name: bank, type: string}]}
- {name: body, columns: [{name: payee, type: string}, {name: amount, type: int64}]}";
    scratch.write("contract.yaml", format!("dataset: payments\nsections:\n{sections}\n"));
    scratch.deliver("a.csv", "bank\nX\n\npayee,amount\nann,1\n", "--partition-by payer").exits(WRONG_CALL);
    scratch.load("--partition-by payee").succeeds();
    scratch.deliver("b.csv", "bank\nY\n\npayee,amount\nbob,2\n", "").succeeds();
    assert_eq!(folders(&scratch), ["body/payee=ann", "body/payee=bob", "head"]);
    assert_eq!(scratch.query("select payee, amount from 'lake/body'"), ["ann,1", "bob,2"]);
}

#[test]
fn another_programs_partitioned_table_is_appended_to_and_replaced() {
    let scratch = Scratch::new();
    let script =
        "deltalake.write_deltalake(lake, pa.table({'city': ['Zürich', 'a b'], 'id': [1, 2]}), partition_by=['city'])";
    with_deltalake(&scratch, script);
    // Spark leaves letters unescaped in the log.
    let entry = "lake/_delta_log/00000000000000000000.json";
    scratch.write(entry, scratch.read(entry).replace("Z%25C3%25BCrich", "Zürich"));
    fs::rename(scratch.path("lake/city=Z%C3%BCrich"), scratch.path("lake/city=Zürich")).unwrap();
    let rows = || with_deltalake(&scratch, "print(*table().to_pyarrow_table().sort_by('id')['city'], sep='|')");
    scratch.deliver("a.csv", "id,city\n3,a b\n", "").succeeds();
    assert_eq!(rows(), "Zürich|a b|a b");
    scratch.load("--mode replace").succeeds();
    assert_eq!((rows(), scratch.query("select city, id from 'lake'")), ("a b".into(), vec!["a b,3".into()]));
}

#[test]
fn a_query_never_opens_the_files_that_its_filter_rules_out() {
    let scratch = Scratch::new();
    let header = "shop,id,day,at,price,name,note\n";
    let first = numbered("north,#,2024-01-0#,10:00:0#,#.25,ann#,", 9);
    scratch
        .deliver("a.csv", &format!("{header}{first}north,0,2024-01-01,10:00:00,0.25,ann,x\n"), "--partition-by shop")
        .succeeds();
    let damaged = data_files(&scratch).remove(0);
    scratch.deliver("b.csv", &format!("{header},50,2025-01-01,11:00:00,99.5,zoe,y\n"), "").succeeds();
    fs::write(damaged, "not Parquet").unwrap();
    let ruled_out = [
        "shop is null",
        "shop <> 'north' or id = 50",
        "id in (50, 60)",
        "day > '2024-06-01'",
        "\"at\" > time '10:30:00'",
        "price > 9.25",
        "name like 'z%'",
        "_load_id = 2",
    ];
    for filter in ruled_out {
        assert_eq!(scratch.query(&format!("select id from 'lake' where {filter}")), ["50"], "{filter}");
    }
    for filter in ["price >= 9.25", "note is null", "shop = 'north'"] {
        scratch.sql(&format!("select id from 'lake' where {filter}"), "").exits(1);
    }
}

#[test]
fn another_writers_rough_statistics_hide_no_row() {
    let scratch = Scratch::new();
    let script = "import datetime, decimal
deltalake.write_deltalake(lake, pa.table({
    'moment': [datetime.datetime(2024, 1, 1, 0, 0, 0, 999)] * 2,
    'exact': pa.array([decimal.Decimal('12345678901234567890.01')] * 2, pa.decimal128(22, 2)),
    'ratio': [1.0, float('nan')],
    'name': ['z' * 200] * 2}))";
    with_deltalake(&scratch, script);
    let name = format!("name = '{}'", "z".repeat(200));
    for filter in ["moment > '2024-01-01 00:00:00.0005'", "exact = 12345678901234567890.01", "ratio > 2", &name] {
        assert!(!scratch.query(&format!("select 1 from 'lake' where {filter}")).is_empty(), "{filter}");
    }
}

#[test]
fn equal_files_in_two_partitions_of_a_source_are_not_duplicates() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,p\n1,a\n1,b\n", "--partition-by p --no-audit").succeeds();
    assert_eq!(scratch.run("load lake second --json").succeeds().rows(), [2, 2, 0]);
    scratch.deliver("b.csv", "id,p\n1,c\n1,\n", "").succeeds();
    scratch
        .contract("{name: id, type: int64}, {name: p, type: string, nullable: false}", "rejects: {max_percent: 100}");
    assert_eq!(scratch.run("load lake second --json --contract contract.yaml").succeeds().rows(), [2, 1, 1]);
    assert_eq!(scratch.query("select p from 'second' order by p"), ["a", "b", "c"]);
    assert_eq!(scratch.run("rejects second --format json").succeeds().json()[0]["column_name"], "p");
}
