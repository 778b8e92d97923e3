//! The codes of rejects, and the text of kept rows, which a rule may yet reject.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use arrow::ipc::writer::FileWriter;
use driftline_core::sections::{Extent, Fields, SectionRule};
use driftline_core::source::{Decoded, ReadPlan, ReadRequest, Reading};
use driftline_core::{Reject, RejectCode, Type};
use driftline_formats::{Context, open_sections};
use futures::TryStreamExt;
use parquet::file::properties::WriterProperties;

use crate::row_groups::parquet_of;
use crate::sections::{record_type, rule};
use crate::support::{blob, options, run};
use crate::workbooks::workbook;

#[derive(Default)]
struct Outcome {
    rejects: Vec<Reject>,
    /// The line and the text of each kept row.
    kept: Vec<(u64, String)>,
    padded_lines: Vec<i64>,
}

/// Reads only the first column of a file's first table.
fn read(name: &str, content: &[u8], rules: &[SectionRule], first: Reading, keeps_text: bool) -> Outcome {
    run(async {
        let opened = open_sections(name, blob(content), &options(""), rules, &Context::new(1)).await.unwrap();
        let source = &opened.sources[0];
        let profile = source.profile().await.unwrap();
        let mut columns = vec![None; profile.columns.len()];
        columns[0] = Some(first);
        let request = ReadRequest { keeps_text, ..ReadRequest::new(ReadPlan { columns, pad_short_rows: true }, [0]) };
        let mut outcome = Outcome::default();
        for split in &profile.splits {
            let mut batches = source.read(split, request.clone()).await.unwrap();
            while let Some(Decoded { lines, rejects, padded, text, .. }) = batches.try_next().await.unwrap() {
                assert_eq!(text.is_some(), keeps_text);
                if let Some(text) = text {
                    let all: Vec<usize> = (0..lines.len()).collect();
                    let texts = text.raw_lines(&all).await.unwrap();
                    assert_eq!(texts.len(), all.len());
                    let half = all.len() / 2;
                    assert_eq!(text.raw_lines(&all[half..]).await.unwrap(), texts[half..]);
                    outcome.kept.extend(lines.values().iter().map(|line| line.cast_unsigned()).zip(texts));
                }
                outcome.padded_lines.extend(padded.iter().map(|row| lines.value(*row)));
                outcome.rejects.extend(rejects);
            }
        }
        outcome
    })
}

fn as_type(ty: Type) -> Reading {
    Reading { may_reject: true, ..Reading::new("n", ty) }
}

/// Reads the first column as whole numbers. Each kept row must have the text that it has as a reject, which is what
/// reading the column as dates makes it.
#[track_caller]
fn read_with_text(name: &str, content: impl AsRef<[u8]>, rules: &[SectionRule]) -> Outcome {
    let outcome = read(name, content.as_ref(), rules, as_type(Type::Int64), true);
    assert!(!outcome.kept.is_empty() && !outcome.rejects.is_empty());
    let mut rejects = read(name, content.as_ref(), rules, as_type(Type::Date), false).rejects;
    rejects.retain(|reject| outcome.rejects.iter().all(|other| other.row_number != reject.row_number));
    let expected: Vec<_> = rejects.into_iter().map(|reject| (reject.row_number, reject.raw_line)).collect();
    assert!(outcome.kept == expected, "{:?}", outcome.kept.iter().zip(&expected).find(|(ours, theirs)| ours != theirs));
    outcome
}

fn texts(outcome: &Outcome) -> Vec<&str> {
    outcome.kept.iter().map(|(_, text)| text.as_str()).collect()
}

fn codes(outcome: &Outcome) -> Vec<RejectCode> {
    let stored = |reject: &Reject| RejectCode::of_stored_reason(&reject.reason, reject.column_name.is_some());
    assert!(outcome.rejects.iter().all(|reject| stored(reject) == reject.code), "{:?}", outcome.rejects);
    outcome.rejects.iter().map(|reject| reject.code).collect()
}

#[test]
fn delimited_text_keeps_its_lines() {
    use RejectCode::{BrokenQuote, CutOff, InvalidValue, WrongFieldCount};
    let text = "n,note\n1,a\nx,b\n2,\"c\nd\"\r\n3,e,f\n\n4\n5,\"g\"h\n6, i\n7";
    let outcome = read_with_text("a.csv", text, &[]);
    assert_eq!(texts(&outcome), ["1,a", "2,\"c\nd\"", "4", "6, i"]);
    assert_eq!(codes(&outcome), [InvalidValue, WrongFieldCount, BrokenQuote, CutOff]);
    assert_eq!(outcome.padded_lines, [8]);
}

#[test]
fn a_lost_field_a_cut_value_and_a_null_have_their_codes() {
    let text =
        "n,name,fee\n1,Quill,2.50\n2,Marsh,3.25\n3,Reed,1.00\n4,Fenn,8.75\n5,Moss,6.10\n6,4.20\n,Ash,5.00\n8,Elm,7.1";
    let outcome = read("a.csv", text.as_bytes(), &[], Reading { required: true, ..as_type(Type::Int64) }, false);
    assert_eq!(codes(&outcome), [RejectCode::LostField, RejectCode::MissingValue, RejectCode::CutOff]);
}

#[test]
fn a_sheet_keeps_its_rows() {
    let outcome = read_with_text("a.xlsx", workbook("n|note / 1|a / x|b / 2|c / 3|d / 4|e / 5|f"), &[]);
    assert_eq!(texts(&outcome)[..2], [r#"{"n":"1","note":"a"}"#, r#"{"n":"2","note":"c"}"#]);
}

#[test]
fn a_section_keeps_its_lines_and_its_codes() {
    use RejectCode::{BrokenQuote, CutOff, InvalidRecord, InvalidValue, WrongFieldCount};
    let rules = [rule("body", Extent::ToEnd, true, Fields::Delimited(2))];
    let outcome = read_with_text("a.csv", "n,note\n1,a\nx,b\n2,c,d\nn,note\n3,\"e\"f\n4,\"g\"\n5", &rules);
    assert_eq!(texts(&outcome), ["1,a", "4,\"g\""]);
    assert_eq!(codes(&outcome), [InvalidValue, WrongFieldCount, InvalidRecord, BrokenQuote, CutOff]);

    let outcome = read_with_text("a.xlsx", workbook("n|note / x|a / 1|b"), &rules);
    assert_eq!(texts(&outcome), [r#"{"n":"1","note":"b"}"#]);

    let outcome = read_with_text("a.txt", "A101000250\nZ\nA1020002\nAxyz000100\nA103000075\n", &[record_type("A")]);
    assert_eq!(texts(&outcome), ["A101000250", "A103000075"]);
    assert_eq!(codes(&outcome), [InvalidRecord, InvalidValue, InvalidValue]);
}

#[test]
fn json_keeps_its_records() {
    let outcome = read_with_text("a.jsonl", "{\"n\": 1}\n{\"n\": \"x\"}\n{\"n\"\n{\"n\":2, \"b\":[]}\n", &[]);
    assert_eq!(texts(&outcome), [r#"{"n": 1}"#, r#"{"n":2, "b":[]}"#]);
    assert_eq!(codes(&outcome), [RejectCode::InvalidValue, RejectCode::InvalidRecord]);

    let outcome = read_with_text("a.json", "[{\"n\": \"x\"},\n7,\n{\"n\":\n2}]", &[]);
    assert_eq!(texts(&outcome), ["{\"n\":\n2}"]);
}

#[test]
fn columnar_files_keep_whole_rows_that_come_in_smaller_batches() {
    // One long note makes batches of whole rows far shorter than those of the first column alone.
    const ROWS: usize = 10_000;
    let number = |row: usize| if row % 3000 == 2999 { "x".into() } else { row.to_string() };
    let note = |row: usize| if row == 0 { "z".repeat(20_000) } else { "short".into() };
    let numbers: ArrayRef = Arc::new(StringArray::from_iter_values((0..ROWS).map(number)));
    let notes = StringArray::from_iter_values((0..ROWS).map(note));
    let shared = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let notes = arrow::compute::cast(&notes, &shared).unwrap();
    let batch = RecordBatch::try_from_iter([("n", numbers), ("note", notes)]).unwrap();

    let mut arrow = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    arrow.write(&batch).unwrap();
    let parquet = parquet_of(&batch, WriterProperties::default());
    for (name, content) in [("a.arrow", arrow.into_inner().unwrap()), ("a.parquet", parquet)] {
        let outcome = read_with_text(name, content, &[]);
        assert_eq!(outcome.kept.len(), ROWS - 3);
        assert_eq!(outcome.kept[2999], (3001, r#"{"n":"3000","note":"short"}"#.into()));
        assert_eq!(outcome.rejects[2].raw_line, r#"{"n":"x","note":"short"}"#);
    }
}
