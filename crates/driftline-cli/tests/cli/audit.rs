//! Audit columns, the row hash, and the metadata that reaches Parquet files.

use std::fs::File;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::{Scratch, each, fields};

fn parquet_in_lake(scratch: &Scratch) -> ParquetRecordBatchReaderBuilder<File> {
    let path = scratch.files("lake").into_iter().find(|path| path.extension().is_some_and(|end| end == "parquet"));
    ParquetRecordBatchReaderBuilder::try_new(File::open(path.unwrap()).unwrap()).unwrap()
}

#[test]
fn each_row_names_its_load_its_file_and_its_first_line() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id,note\n1,\"a\nb\nc\"\n\n2,d\n");
    scratch.deliver("b.csv", "id,note\n3,e\n", "").succeeds();
    scratch.deliver("c.csv", "id,note\n4,f\n", "").succeeds();
    assert_eq!(
        scratch.stored("_load_id, _source_file, _source_row"),
        ["1,drops/a.csv,2", "1,drops/a.csv,6", "1,drops/b.csv,2", "2,drops/c.csv,2"]
    );
    assert_eq!(scratch.query("select count(distinct _loaded_at) from 'lake'"), ["2"]);
}

#[test]
fn flags_choose_the_audit_columns() {
    let cases = [
        ("", "id,_load_id,_loaded_at,_source_file,_source_row"),
        ("--row-hash", "id,_load_id,_loaded_at,_source_file,_source_row,_row_hash"),
        ("--no-audit", "id"),
        ("--no-audit --row-hash", "id,_row_hash"),
    ];
    each(cases, |scratch, (flags, header)| {
        scratch.deliver("a.csv", "id\n1\n", flags).succeeds();
        assert_eq!(scratch.sql("select * from 'lake'", "--format csv").succeeds().stdout.lines().next(), Some(header));
    });
}

#[test]
fn the_row_hash_is_the_same_across_order_format_and_widening() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "kg,due,bay\n4,2032-03-04,A\n", "--row-hash").succeeds();
    scratch.deliver("b.csv", "bay,van,due,kg\nA,,2032-03-04,4\nB,V,2032-03-04 05:06:07,2.5\n", "--row-hash").succeeds();
    let json = "{\"due\":\"2032-03-04\",\"bay\":\"A\",\"kg\":4}\n{\"bay\":\"B\",\"kg\":2.5e-3}\n";
    scratch.deliver("c.jsonl", json, "--row-hash").succeeds();
    // Hashes are stored, so this one must never change.
    assert_eq!(scratch.query("select _row_hash from 'lake' where bay = 'A'"), ["f1367ee000bda7fc1283a86b83b4d893"; 3]);
}

#[test]
fn the_row_hash_tells_rows_apart() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "left,right\nx,y\ny,x\nxy,\n,xy\nx,x\ny,y\n", "--row-hash").succeeds();
    assert_eq!(scratch.query("select count(distinct _row_hash) from 'lake'"), ["6"]);
}

#[test]
fn column_metadata_reaches_the_table_and_its_parquet_files() {
    let scratch = Scratch::new();
    let columns = "{name: parcel_id, type: string(8), key: true, nullable: false, comment: On the label}, \
        {name: fee, type: 'decimal(9,2)', default: 0}, {name: due, type: date, pattern: dd/MM/yyyy}";
    scratch.contract(columns, "");
    scratch.deliver("a.csv", "Parcel ID,Fee (£),Due\nP1,2.50,03/04/2032\n", "").succeeds();
    let facts = [
        (0, "original_name", "Parcel ID"),
        (0, "key", "true"),
        (0, "nullable", "false"),
        (0, "length", "8"),
        (0, "comment", "On the label"),
        (1, "original_name", "Fee (£)"),
        (1, "precision", "9"),
        (1, "scale", "2"),
        (1, "default", "0"),
        (2, "pattern", "dd/MM/yyyy"),
    ];
    let table = scratch.run("schema lake --json").succeeds().json();
    let file = parquet_in_lake(&scratch);
    for (column, key, value) in facts {
        assert_eq!(fields(&table["columns"][column], key), value);
        let metadata = file.schema().field(column).metadata();
        assert_eq!(metadata.get(&format!("driftline.{key}")).or(metadata.get(key)).unwrap(), value);
    }
}

#[test]
fn pages_are_compressed_as_asked() {
    let cases = [("", "SNAPPY"), ("--compression zstd", "ZSTD"), ("--compression none", "UNCOMPRESSED")];
    each(cases, |scratch, (flags, codec)| {
        scratch.deliver("a.csv", "id\n1\n", flags).succeeds();
        let used = parquet_in_lake(scratch).metadata().row_group(0).column(0).compression();
        assert!(format!("{used:?}").starts_with(codec), "{used:?}");
    });
}
