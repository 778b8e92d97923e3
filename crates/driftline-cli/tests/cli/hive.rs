//! Folders of plain files, and the statements that read them.

use driftline_testing::{Bucket, python, spark_sql};
use serde_json::json;

use crate::support::{DATA, Run, Scratch, WRONG_CALL, each};

const HIVE_TEXT: &str = r"--format csv --no-header --out-delimiter \x01";
/// What every format holds.
const TEXTS: [&str; 9] =
    ["a,b|c", "say \"hi\"", "\"", r"C:\new\", r"\N", " padded ", "\u{feff}é👍\t\x01", "\",\"\\\"", "${x};'"];

/// The text of each file that a glob would find, in order.
fn texts(scratch: &Scratch, folder: &str) -> Vec<String> {
    let files = scratch.files(folder).into_iter().filter(|path| path.extension().is_some_and(|it| it == "csv"));
    files.map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

/// Makes a source whose column `note` has exactly these values, and a null after them.
fn save_notes(scratch: &Scratch, name: &str, notes: &[&str]) {
    let script = "import json, sys, pyarrow as pa, pyarrow.parquet as pq
notes = json.loads(sys.argv[2]) + [None]
pq.write_table(pa.table({'id': range(len(notes)), 'note': notes}), sys.argv[1])";
    python(script, &[scratch.path(name).to_str().unwrap(), &json!(notes).to_string()]);
}

#[test]
fn parquet_files_come_with_their_statement() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int32, comment: Its number}, {name: day, type: date}", "");
    let ended = scratch.deliver("a.csv", "id,day\n1,2031-01-02\n", "--format parquet --partition-by day --no-audit");
    let create = format!(
        "CREATE EXTERNAL TABLE `parcels` (\n  `id` INT COMMENT 'Its number'\n)\nPARTITIONED BY (\n  `day` DATE\n)\n\
         STORED AS PARQUET\nLOCATION 'file://{}'",
        scratch.path("lake").canonicalize().unwrap().display()
    );
    assert_eq!(ended.succeeds().json()["statements"], json!([create, "MSCK REPAIR TABLE `parcels`"]));
    assert_eq!(scratch.read("lake/.driftline-table.sql"), format!("{create};\nMSCK REPAIR TABLE `parcels`;\n"));
    assert_eq!(scratch.query("select id from 'lake/day=2031-01-02'"), ["1"]);
}

#[test]
fn driftline_reads_back_what_it_wrote() {
    let rows = ["1,4.20,9999-12-31T23:59:59.999999,1500-01-02T03:04:05Z,\"a,\"\"b\"", "2,,,,"];
    each(["parquet", "csv"], |scratch, format| {
        scratch.deliver("old.csv", "other\nx\n", &format!("--format {format}")).succeeds();
        scratch.write("new.csv", format!("id,fee,until,sent,note\n{}\n", rows.join("\n")));
        scratch.run(&format!("load new.csv lake --format {format}")).succeeds();
        assert_eq!(scratch.types("lake"), scratch.types("new.csv"));
        assert_eq!(scratch.query("select id, fee, until, sent, note from 'lake'"), scratch.query("from 'new.csv'"));
    });
}

#[test]
fn a_partition_named_like_an_unfinished_upload_is_read_back() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,file\n1,a.tmp\n2,b\n", "--format csv --partition-by file").succeeds();
    assert_eq!(scratch.query("select id, file from 'lake' order by id"), ["1,a.tmp", "2,b"]);
}

#[test]
fn a_blank_partition_column_is_none() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "--format csv --no-audit --partition-by=").succeeds();
    assert_eq!(texts(&scratch, "lake"), ["id\n1\n"]);
}

#[test]
fn pythons_csv_module_reads_every_text() {
    each(
        [(",", ""), ("|", "--no-header --out-delimiter |"), ("\t", r"--out-delimiter \t")],
        |scratch, (mark, flags)| {
            save_notes(scratch, "drops/a.parquet", &TEXTS);
            scratch.load(&format!("--format csv --no-audit {flags}")).succeeds();
            let script = "import csv, glob, json, sys
[file] = glob.glob(sys.argv[1] + '/*')
print(json.dumps([row[1] for row in csv.reader(open(file, newline=''), delimiter=sys.argv[2], strict=True)]))";
            let found: Vec<String> =
                serde_json::from_str(&python(script, &[scratch.path("lake").to_str().unwrap(), mark])).unwrap();
            assert_eq!(found, [if mark == "|" { &[][..] } else { &["note"] }, &TEXTS, &[""]].concat());
        },
    );
}

#[test]
fn null_is_not_written_as_empty_text() {
    let cases = [("--format csv", "id,note\n0,\"\"\n1,\"\\N\"\n2,\n"), (HIVE_TEXT, "0\x01\n1\x01\\\\N\n2\x01\\N\n")];
    each(cases, |scratch, (flags, expected)| {
        save_notes(scratch, "drops/a.parquet", &["", r"\N"]);
        scratch.load(&format!("--no-audit {flags}")).succeeds();
        assert_eq!(texts(scratch, "lake"), [expected]);
    });
}

#[test]
fn a_line_break_is_refused_in_csv_and_escaped_for_hive() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,note\n1,fine\n", "--format csv").succeeds();
    let before = scratch.files("");
    let refused = scratch.deliver("a.csv", "id,note\n1,fine\n2,\"two\nlines\"\n", "--format csv --no-cache");
    refused.exits(DATA).says(&["drops/a.csv, line 3", "`note`", "line break", "--format parquet"]);
    assert_eq!(scratch.files(""), before);
    scratch.load(&format!("--no-audit {HIVE_TEXT}")).succeeds();
    assert_eq!(texts(&scratch, "lake"), ["1\x01fine\n2\x01two\\nlines\n"]);
}

#[test]
fn a_source_with_no_rows_gives_an_empty_table() {
    each(["parquet", "csv"], |scratch, format| {
        scratch.deliver("a.csv", "id,note\n", &format!("--format {format}")).succeeds();
        assert_eq!(scratch.query("select count(note) from 'lake'"), ["0"]);
        scratch.deliver("a.csv", "id,note\n1,x\n", &format!("--format {format}")).succeeds();
        scratch.deliver("a.csv", "id,note\n", &format!("--format {format}")).exits(DATA).says(&["--allow-empty"]);
    });
}

#[test]
fn wrong_calls_change_nothing() {
    let cases = [
        ("--format csv", "", "which Driftline did not write"),
        ("", "--format parquet", "is a lake table"),
        ("--format csv", "--format csv --out-delimiter ab", "cannot be the --out-delimiter"),
        ("--format csv", r"--format csv --out-delimiter \x01", "--no-header"),
        ("--format csv", "--format csv --partition-by other", "no such column"),
    ];
    each(cases, |scratch, (first, second, message)| {
        scratch.deliver("a.csv", "id\n1\n", first).succeeds();
        let before = scratch.files("lake");
        scratch.load(second).exits(WRONG_CALL).says(&[message]);
        assert_eq!(scratch.files("lake"), before);
    });
}

fn a_bucket_is_replaced(bucket: &Bucket, scheme: &str) {
    let scratch = Scratch::new();
    let url = format!("{}/out", bucket.url());
    let run = |words: &[&str]| {
        Run::of(scratch.command("").args(words).envs(bucket.environment()).output().unwrap()).succeeds()
    };
    for (format, rows) in [("parquet", "1,a\n2,b/c\n"), ("csv", "3,b/c\n4,d\n5,d\n")] {
        scratch.write("a.csv", format!("id,p\n{rows}"));
        let loaded = run(&["load", "a.csv", &url, "--format", format, "--partition-by", "p"]);
        assert!(loaded.stdout.contains(&format!("LOCATION '{scheme}://")), "{loaded:?}");
    }
    assert_eq!(
        run(&["sql", "--format", "csv", &format!("select id from '{url}' order by id")]).lines(),
        ["3", "4", "5"]
    );
}

#[test]
fn a_folder_in_s3_is_replaced() {
    a_bucket_is_replaced(&Bucket::s3(), "s3a");
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_folders_in_hdfs_and_azure_are_replaced() {
    a_bucket_is_replaced(&Bucket::hdfs(), "hdfs");
    a_bucket_is_replaced(&Bucket::azure(), "abfss");
}

/// A row of edge values, a row of nulls, and enough others that no dictionary pays.
const SAVE_TYPES: &str = r#"
import datetime as dt, sys, pyarrow as pa, pyarrow.parquet as pq
from decimal import Decimal as D
moment = dt.datetime(2031, 1, 2, 3, 4, 5, 123456)
edges = {
    "flag": (False, pa.bool_()), "small": (-32768, pa.int16()), "big": (-2**63, pa.int64()),
    "ratio": (float("-inf"), pa.float32()), "weight": (1.5e-300, pa.float64()), "odd": (float("nan"), pa.float64()),
    "fee": (D("-9999999.99"), pa.decimal128(9, 2)), "huge": (D("9" * 30 + ".00000001"), pa.decimal128(38, 8)),
    "photo": (b"\0\n,\xff", pa.binary()), "due": (dt.date(9999, 12, 31), pa.date32()),
    "opens": (moment.time(), pa.time64("us")), "seen": (moment.replace(year=1960), pa.timestamp("us")),
    "sent": (moment, pa.timestamp("us", "UTC")),
    "Place, Größe": ({"a b": [D("1.50")], "at": moment},
                     pa.struct({"a b": pa.list_(pa.decimal128(5, 2)), "at": pa.timestamp("us")})),
    "part": ("a/b=c %", pa.string()), "day": (moment.date(), pa.date32()),
}
columns = {name: pa.array([value] + [None] * 2999, ty) for name, (value, ty) in edges.items()}
if sys.argv[2] == "false":
    columns |= {name: columns[name].fill_null(edges[name][0]) for name in ("part", "day")}
pq.write_table(pa.table({"id": range(3000), "word": [f"w{n}" for n in range(3000)], **columns}), sys.argv[1])
"#;

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_spark_and_hive_read_each_format_through_its_statements() {
    let scratch = Scratch::new();
    scratch.write("empty.csv", "id,part\n");
    let mut script = String::new();
    let mut expected = String::new();
    let formats = [
        ("spark", "--format parquet"),
        ("hive", "--format parquet"),
        ("csv", "--format csv"),
        ("bare", "--format csv --no-header --out-delimiter ;"),
        ("text", HIVE_TEXT),
    ];
    for (name, flags) in formats {
        // Spark does not know a null partition when it reads through a SerDe.
        let has_null_partition = name == "spark";
        python(SAVE_TYPES, &[scratch.path("types.parquet").to_str().unwrap(), &has_null_partition.to_string()]);
        let load = |source: &str, more: &str| {
            let target = format!("#{name}%{}", source.split('.').next().unwrap());
            scratch.run(&format!("load {source} {target} --names original {flags} {more}")).succeeds();
            scratch.read(&format!("{target}/.driftline-table.sql"))
        };
        let is_csv = ["csv", "bare"].contains(&name);
        let notes = [&TEXTS[..], if is_csv { &[] } else { &["two\r\nlines\n", ""] }].concat();
        save_notes(&scratch, "notes.parquet", &notes);
        script += &format!("SET spark.sql.hive.convertMetastoreParquet={};\n", name == "spark");
        script += &[
            load("types.parquet", "--partition-by part,day"),
            load("notes.parquet", ""),
            load("empty.csv", "--partition-by part"),
        ]
        .concat();
        let place = if flags.contains("parquet") { "to_json(`place_größe`)" } else { "`place_größe`" };
        script += &format!(
            "SELECT flag, small, big, ratio, weight, odd, fee, huge, hex(photo), due, opens, seen, sent, {place}, part, day \
             FROM {name}_types WHERE id < 2 ORDER BY id;
             SELECT count(*), sum(id), max(word), count(_loaded_at) FROM {name}_types;
             SELECT id, hex(note) FROM {name}_notes ORDER BY id;
             SELECT count(*) FROM {name}_empty;\n"
        );
        expected += &format!(
            "spark.sql.hive.convertMetastoreParquet\t{}\n\
             false\t-32768\t-9223372036854775808\t-Infinity\t1.5E-300\tNaN\t-9999999.99\t{}.00000001\t000A2CFF\t9999-12-31\t\
             03:04:05.123456\t1960-01-02 03:04:05.123456\t2031-01-02 03:04:05.123456\t\
             {{\"{}\":[1.50],\"at\":\"2031-01-02T03:04:05.123456\"}}\ta/b=c %\t2031-01-02\n{}\n3000\t4498500\tw999\t3000\n",
            name == "spark",
            "9".repeat(30),
            if flags.contains("parquet") { "a_b" } else { "a b" },
            "NULL\t".repeat(14) + if has_null_partition { "NULL\tNULL" } else { "a/b=c %\t2031-01-02" }
        );
        for (id, note) in notes.iter().enumerate() {
            expected += &format!("{id}\t{}\n", note.bytes().map(|byte| format!("{byte:02X}")).collect::<String>());
        }
        expected += &format!("{}\tNULL\n0\n", notes.len());
    }
    // A lake table's files have newer types and encodings.
    scratch.run("load types.parquet lake").succeeds();
    let lake = format!("parquet.`{}`", scratch.path("lake").display());
    script += &format!(
        "SELECT big, fee, huge, hex(photo), due, opens, seen, sent FROM {lake} WHERE id = 0;
         SELECT count(*), sum(id), sum(_source_row) FROM {lake} WHERE word = concat('w', id);\n"
    );
    expected += &format!(
        "-9223372036854775808\t-9999999.99\t{}.00000001\t000A2CFF\t9999-12-31\t03:04:05.123456\t\
         1960-01-02 03:04:05.123456\t2031-01-02 03:04:05.123456\n3000\t4498500\t4501500\n",
        "9".repeat(30)
    );
    let found = spark_sql(&script);
    assert!(found == expected, "found:\n{found}\nexpected:\n{expected}");
}
