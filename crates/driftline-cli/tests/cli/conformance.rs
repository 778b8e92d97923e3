//! One small table, in every format, meets the same names, types, verdicts, rejects and ledger.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rust_xlsxwriter::Workbook;
use serde_json::Value;

use crate::support::{DATA, DRIFT, Scratch, each};

const FORMATS: [&str; 7] = ["csv", "tsv", "csv.gz", "json", "jsonl", "parquet", "xlsx"];
const FIRST: &str = "Parcel ID,Fee,Due,Paid,Zip\n1,2.25,2032-03-04,true,0071\n2,,2032-03-05,false,8000\n";

/// Writes `drops/{stem}.{format}` with the values of `csv`, whose zip codes are text.
fn send(scratch: &Scratch, stem: &str, format: &str, csv: &str) {
    let name = format!("drops/{stem}.{format}");
    let mut lines = csv.lines().map(|line| line.split(','));
    let headers: Vec<&str> = lines.next().unwrap().collect();
    let cell = |(header, text): (&&str, &str)| match text {
        "" => Value::Null,
        _ => text.parse().ok().filter(|_| *header != "Zip").unwrap_or_else(|| text.into()),
    };
    let rows: Vec<Vec<Value>> = lines.map(|line| headers.iter().zip(line).map(cell).collect()).collect();
    let objects = || rows.iter().map(|row| headers.iter().copied().zip(row.clone()).collect::<Value>());
    match format {
        "csv" => scratch.write(&name, csv),
        "tsv" => scratch.write(&name, csv.replace(',', "\t")),
        "csv.gz" => {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            gzip.write_all(csv.as_bytes()).unwrap();
            scratch.write(&name, gzip.finish().unwrap());
        }
        "json" => scratch.write(&name, format!("{:#}", objects().collect::<Value>())),
        "jsonl" => scratch.write(&name, objects().map(|object| format!("{object}\n")).collect::<String>()),
        "parquet" => {
            scratch.write("plain.csv", csv);
            scratch.save(&name, "select * from 'plain.csv'");
        }
        _ => scratch.write(&name, workbook(&headers, &rows)),
    }
}

fn workbook(headers: &[&str], rows: &[Vec<Value>]) -> Vec<u8> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, headers.iter().copied()).unwrap();
    for (row, values) in (1..).zip(rows) {
        for (column, value) in (0..).zip(values) {
            let written = match value {
                Value::Bool(value) => sheet.write(row, column, *value),
                Value::Number(value) => sheet.write(row, column, value.as_f64()),
                _ => sheet.write(row, column, value.as_str()),
            };
            written.unwrap();
        }
    }
    book.save_to_buffer().unwrap()
}

#[test]
fn names_types_drift_and_the_ledger() {
    each(FORMATS, |scratch, format| {
        send(scratch, "a", format, FIRST);
        assert_eq!(scratch.load("").succeeds().rows(), [2, 2, 0]);
        assert_eq!(
            scratch.types("lake"),
            ["parcel_id int64", "fee decimal(18,2)", "due date", "paid boolean", "zip string"]
        );
        send(scratch, "b", format, "Parcel ID,Fee,Due,Paid,Zip,Van\n3,0.1255,2032-03-06,true,0072,V\n");
        let second = scratch.load("").succeeds();
        assert_eq!(second.drift(), ["added van absorb", "widened fee absorb"]);
        assert_eq!(second.files(), [1, 1]);
        assert_eq!(
            scratch.stored("parcel_id, fee, due, paid, zip, van"),
            ["1,2.2500,2032-03-04,true,0071,", "2,,2032-03-05,false,8000,", "3,0.1255,2032-03-06,true,0072,V"]
        );
        send(scratch, "a", format, &FIRST.replace("2.25", "2.75"));
        scratch.load("").exits(DATA).says(&["--restated"]);
    });
}

#[test]
fn contracts_and_rejects() {
    each(FORMATS, |scratch, format| {
        let columns = "{name: parcel_id, type: int64}, {name: fee, type: 'decimal(18,2)', nullable: false}";
        scratch.contract(columns, "rejects: {max_percent: 50}");
        send(scratch, "a", format, FIRST);
        assert_eq!(scratch.load("").succeeds().rows(), [2, 1, 1]);
        let [reject] = scratch.rejects("column_name raw_line").try_into().unwrap();
        let raw_line = reject.strip_prefix("fee ").unwrap();
        assert!(raw_line.contains("8000"), "{raw_line}");
        let is_object = serde_json::from_str::<Value>(raw_line).is_ok_and(|row| row.is_object());
        assert_eq!(is_object, !format.contains("sv"), "{raw_line}");
        send(scratch, "b", format, "Parcel ID,Fees\n3,1.25\n");
        assert_eq!(scratch.load("").exits(DRIFT).drift(), ["renamed fee fail"]);
    });
}

#[test]
fn one_folder_may_mix_all_formats() {
    let scratch = Scratch::new();
    FORMATS.iter().for_each(|format| send(&scratch, "a", format, FIRST));
    assert_eq!(scratch.load("--row-hash --duplicates load").succeeds().files(), [7, 0]);
    assert_eq!(scratch.query("select count(*) from 'lake' group by _row_hash"), ["7", "7"]);
}

#[test]
fn a_file_that_is_cut_off_is_refused() {
    each(["csv.gz", "json", "parquet", "xlsx"], |scratch, format| {
        send(scratch, "a", format, FIRST);
        let name = format!("drops/a.{format}");
        let whole = std::fs::read(scratch.path(&name)).unwrap();
        scratch.write(&name, &whole[..whole.len() - 30]);
        scratch.load("").exits(DATA).says(&[&name]);
        assert!(!scratch.has_table());
    });
}
