//! How a file's format and encoding are settled, and how often it is fetched.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::source::{ReadPlan, ReadRequest};
use driftline_core::{Error, ErrorCode, ErrorKind, ReadOptions, Result};
use driftline_formats::{Blob, Context, open};
use futures::StreamExt;
use parquet::arrow::ArrowWriter;

use crate::containers::{gzip, hash, zip};
use crate::support::{assert_refused, blob, options, read, read_all, refusal, run, tables};

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn every_format_is_known_by_its_content_even_inside_an_archive() {
    let batch = RecordBatch::try_from_iter([("item", Arc::new(StringArray::from(vec!["crème"])) as ArrayRef)]).unwrap();
    let mut parquet = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    parquet.write(&batch).unwrap();
    file.write(&batch).and(stream.write(&batch)).unwrap();
    let contents = [
        parquet.into_inner().unwrap(),
        file.into_inner().unwrap(),
        stream.into_inner().unwrap(),
        "{\"item\": \"crème\"}\n".into(),
        utf16("\u{FEFF}[\n  {\"item\": \"crème\"}\n]", u16::to_le_bytes),
    ];
    for content in contents {
        assert_eq!(read("a.csv", &content, "").shown(), "item / crème");
        let members = read_all("d.zip", zip(&[("a", &content), ("b", &gzip(&content))]), "").unwrap();
        assert_eq!([members[0].shown(), members[1].shown()], ["item / crème"; 2]);
    }
    assert_refused("a.parquet", "", "", "Parquet");
}

#[test]
fn a_name_is_only_a_hint() {
    assert_eq!(read("a.tsv", "a,b\n1,2\n", "").shown(), "a|b / 1|2");
    assert_eq!(read("a.TSV.gz", gzip(b"name\nTanner, Bo\nQuill\n"), "").shown(), "name / Tanner, Bo / Quill");
    assert_eq!(read("export.xls", "a\tb\n1\t2\n", "").shown(), "a|b / 1|2");
    assert_eq!(read("unpacked.csv.gz", "a,b\n1,2\n", "").shown(), "a|b / 1|2");
    for first in ["PAR1", "BZh9", "PK", "[id]", "{id}"] {
        assert_eq!(read("a.csv", format!("{first},b\n1,2\n"), "").shown(), format!("{first}|b / 1|2"));
    }
    assert_refused("export.xls", "<html><table><tr><td>1</td></tr></table></html>", "", "HTML");
    assert_refused("a.xlsx", "", "", "cut off");
}

#[test]
fn read_as_overrules_name_and_content() {
    assert_eq!(read("a.json", "{\"a\",b\n1,2\n", r#""read_as": "csv""#).shown(), "{\"a\"|b / 1|2");
    assert_eq!(read("a.csv", gzip(b"a,b\n1,2\n"), r#""read_as": "TSV""#).shown(), "a,b / 1,2");
    assert_refused("a.csv", "a,b\n1,2\n", r#""read_as": "xlsx""#, "workbook");
    assert_eq!(refusal("a.csv", "a\n", r#""read_as": "xml""#).kind(), ErrorKind::WrongCall);
}

#[test]
fn a_byte_order_mark_comes_before_the_declared_encoding() {
    let text = "\u{FEFF}item\tn\r\ncrème\t6\r\n";
    let saved = [
        ("utf-8", text.into()),
        ("utf-16le", utf16(text, u16::to_le_bytes)),
        ("utf-16be", utf16(text, u16::to_be_bytes)),
    ];
    for (encoding, content) in saved {
        let table = read("a.txt", &content, r#""encoding": "windows-1252""#);
        assert_eq!((table.shown().as_str(), table.setting("encoding")), ("item|n / crème|6", (encoding, false)));
        assert_eq!(hash(&content), hash(&gzip(&content)));
    }
}

#[test]
fn an_encoding_is_declared_and_never_guessed() {
    let content = b"item,price\nbutter,2\ncr\xE8me,4\n";
    assert_refused("a.csv", content, "", "line 3: the byte 0xE8 is not valid UTF-8\nhint: name the file's encoding");
    for label in ["windows-1252", "CP1252", "latin-1"] {
        let table = read("a.csv", content, &format!(r#""encoding": "{label}""#));
        assert_eq!((table.rows[1][0].as_str(), table.setting("encoding")), ("crème", ("windows-1252", true)));
    }
    assert_eq!(read("a.csv", utf16("a\n1\n", u16::to_le_bytes), r#""encoding": "utf-16le""#).shown(), "a / 1");
    assert_eq!(refusal("a.csv", content, r#""encoding": "klingon""#).kind(), ErrorKind::WrongCall);
}

#[test]
fn bytes_that_do_not_decode_are_refused_with_their_line() {
    assert_refused(
        "a.csv",
        b"a\nb\n\x81 \nc\n",
        r#""encoding": "shift_jis""#,
        "line 3: the text is not valid Shift_JIS",
    );
    let whole = utf16("\u{FEFF}a\rb\r", u16::to_le_bytes);
    assert_refused("a.csv", &whole[..whole.len() - 1], "", "line 2: the text is not valid UTF-16LE");
    assert_refused("a.csv", b"\xFF\xFE\0\0a\0\0\0", "", "UTF-32");
}

/// Fails once it has been read so many times.
#[derive(Debug)]
struct Rationed(Bytes, AtomicU32);

#[async_trait]
impl Blob for Rationed {
    fn size(&self) -> u64 {
        self.0.size()
    }

    async fn read_exact(&self, range: Range<u64>) -> Result<Bytes> {
        let left = self.1.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        left.map_err(|_| Error::new(ErrorCode::StorageFailed, "the store is down"))?;
        self.0.read_exact(range).await
    }
}

fn rows_within(reads: u32, content: Vec<u8>) -> Result<usize> {
    let blob = Arc::new(Rationed(content.into(), reads.into()));
    Ok(run(tables("a.csv", blob, &ReadOptions::default(), &Context::new(1)))?[0].rows.len())
}

#[test]
fn a_small_file_is_fetched_once_and_a_larger_one_once_a_pass() {
    let rows = |count| format!("id,name\n{}", "1,the same long name\n".repeat(count)).into_bytes();
    assert_eq!(rows_within(1, rows(4_000)), Ok(4_000));
    assert_eq!(rows_within(3, rows(20_000)), Ok(20_000));
}

#[test]
fn a_failing_store_is_not_blamed_on_the_file() {
    let error = rows_within(2, gzip(b"1\n").repeat(20_000)).unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Failed, "a.csv: the store is down"));
}

#[test]
fn wide_rows_come_as_many_to_a_batch_as_narrower_ones() {
    let batches = |columns: usize| {
        let text = format!("{}7\n", "1234,".repeat(columns - 1)).repeat(200);
        run(async {
            let options = options(r#""header": false"#);
            let context = Context::new(1);
            let source = open("a.csv", blob(text), &options, &context).await.unwrap().sources.remove(0);
            let split = source.profile().await.unwrap().splits[0];
            let first = source.read(&split, ReadRequest::new(ReadPlan::default(), [])).await.unwrap().next().await;
            first.unwrap().unwrap().lines.len()
        })
    };
    assert_eq!(batches(2048), batches(512));
}
