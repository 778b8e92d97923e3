use arrow::util::display::array_value_to_string;
use bytes::Bytes;
use driftline_core::source::{Offer, ReadPlan, Reading};
use driftline_core::{DecimalMark, ErrorKind, Type};
use driftline_values::{OwnedCells, Path};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::*;
use crate::limits::MAX_RECORD_BYTES;
use crate::sift::testing::{self, block_on, readings};

fn open_with(name: &str, text: &[u8], options: &ReadOptions, chunk_bytes: u64) -> Arc<dyn Source> {
    let mut context = Context::new(2);
    context.tuning.chunk_bytes = chunk_bytes;
    context.tuning.block_bytes = chunk_bytes.div_ceil(2) as usize;
    block_on(open(name, Arc::new(Bytes::copy_from_slice(text)), options, &context)).unwrap()
}

fn source(text: &str) -> Arc<dyn Source> {
    open_with("a.json", text.as_bytes(), &ReadOptions::default(), 1 << 20)
}

fn profile(text: &str) -> Profile {
    block_on(source(text).profile()).unwrap()
}

fn headers(text: &str) -> Vec<String> {
    profile(text).columns.into_iter().map(|column| column.header).collect()
}

fn refusal(text: &[u8]) -> Error {
    let error = block_on(open_with("a.json", text, &ReadOptions::default(), 1 << 20).profile()).unwrap_err();
    assert_eq!((error.kind(), error.file()), (ErrorKind::Data, Some("a.json")));
    error
}

/// The rows and rejects, which must be the same for every size of chunk.
fn rows(text: &str, types: &[&str]) -> Vec<String> {
    let read = |size| {
        let source = open_with("a.json", text.as_bytes(), &ReadOptions::default(), size);
        (testing::rows(&source, readings(types)).unwrap(), block_on(source.profile()).unwrap().columns)
    };
    let whole = read(1 << 20);
    for size in [1, 7, 30] {
        assert_eq!(read(size), whole, "in chunks of {size}");
    }
    whole.0
}

#[test]
fn bad_lines_are_rejects_and_leave_no_keys() {
    let text = "\u{feff}{\"a\":1}\r\n\r\n{\"x\":[1],\"a\":\r\n[2]\n{\"y\":1,\"a\":1,\"a\":2}\n{\"b\":\"\\u00e9\",\"a\":\"z\"}\n{\"b\":0}";
    assert_eq!(headers(text), ["a", "b"]);
    assert_eq!(
        rows(text, &["int64", "string"]),
        [
            "1: 1|null",
            r#"3! {"x":[1],"a": -> the line is not valid JSON: a value is expected at character 14"#,
            "4! [2] -> the record is not a JSON object",
            r#"5! {"y":1,"a":1,"a":2} -> the key `a` occurs twice in one object"#,
            r#"6! {"b":"\u00e9","a":"z"} -> `z` is not a valid int64"#,
            r#"7: null|"0""#,
        ]
    );
    assert_eq!(rows("{\"a\":\n{\"a\":2}\n", &["int64"])[1], "2: 2");
}

#[test]
fn documents_give_the_same_rows_however_they_are_laid_out() {
    for (text, expected) in [
        (r#"[{"a":1},{"a":2}]"#, ["1: 1", "1: 2"]),
        ("\u{feff}[\n{\"a\":1},\n{\"a\":2}\n]\n", ["2: 1", "3: 2"]),
        ("{\n \"a\": 1\n}\n{\n \"a\": 2\n}", ["1: 1", "4: 2"]),
        ("{\"a\":1}\n{\n\"a\":2}\n", ["1: 1", "2: 2"]),
        (r#"{"a":1}{"a":2}"#, ["1: 1", "1: 2"]),
        ("[{\"a\":1}]\n[{\"a\":2}]\n", ["1: 1", "2: 2"]),
        ("{\"rows\":\n[{\"a\":1},\n{\"a\":2}]}", ["2: 1", "3: 2"]),
        (r#"[{"a":1}, "]\""]"#, ["1: 1", r#"1! "]\"" -> the record is not a JSON object"#]),
    ] {
        assert_eq!(rows(text, &["int64"]), expected, "{text}");
    }
    assert_eq!(profile(" [ ] ").rows() + profile("").rows(), 0);
}

fn at_path(text: &str, path: &str) -> Arc<dyn Source> {
    let mut options = ReadOptions::default();
    options.records = Some(path.into());
    open_with("a.json", text.as_bytes(), &options, 16)
}

#[test]
fn a_wrapper_gives_its_one_array_of_objects() {
    for text in [
        r#"{"parts":[{"a":1},{"a":2}]}"#,
        r#"{"title":"Stock","rows":[{"a":1},{"a":2}]}"#,
        r#"{"total":2,"parts":[{"a":1},{"a":2}]}"#,
        r#"{"parts":[{"a":1},{"a":2}],"nextPageToken":"}\"]","errors":[],"request_id":7}"#,
        r#"{"status":"ok","data":{"items":[ {"a":1},{"a":2}],"type":["x"]}}"#,
        r#"{"meta":{"owner":{"id":3}},"unit":"kg","results":[{"a":1},{"a":2}]}"#,
    ] {
        assert_eq!(rows(text, &["int64"]), ["1: 1", "1: 2"], "{text}");
        assert!(profile(text).warnings[0].to_string().contains("; records names"));
    }
    assert_eq!(rows("{\n\"count\": 1,\n\"parts\": [\n{\"a\":1}\n]\n}\n", &["int64"]), ["4: 1"]);
    assert_eq!(profile(r#"{"count":0,"errors":[],"results":[]}"#).rows(), 0);
}

#[test]
fn a_document_that_wraps_nothing_is_the_record() {
    assert_eq!(headers(r#"{"id":4,"tags":["x"],"parts":[]}"#), ["id", "tags", "parts"]);
    let wrapped = "{\"parts\":[{\"ref\":61}]}\n";
    assert_eq!(headers(&wrapped.repeat(2)), ["parts"]);
    assert_eq!(headers(&wrapped.replace(':', ":\n").repeat(2)), ["parts"]);
    for source in [open_with("a.jsonl.gz", wrapped.as_bytes(), &ReadOptions::default(), 64), at_path(wrapped, "$")] {
        assert_eq!(block_on(source.profile()).unwrap().columns[0].header, "parts");
    }
}

#[test]
fn records_that_could_be_in_two_places_are_refused() {
    for (text, path) in [
        (r#"{"parts":[{"ref":61}],"id":4}"#, "parts"),
        (r#"{"orderId":4,"rows":[{"ref":61}]}"#, "rows"),
        (r#"{"status":"paid","total":9,"items":[{"ref":61}]}"#, "items"),
        (r#"{"data":{"vans":[{"ref":61}]},"included":[{"n":1}]}"#, "data.vans"),
    ] {
        let error = refusal(text.as_bytes()).with_remedy();
        assert!(error.contains(&format!("`{path}`")) && error.contains("records='$'"), "{error}");
        assert_eq!(testing::rows(&at_path(text, path), readings(&["int64"])).unwrap(), ["1: 61"]);
    }
}

#[test]
fn a_path_finds_the_records_of_each_page() {
    let pages = "{\"d\":{\"v\":[{\"a\":1},{\"a\":2}]},\"n\":2}\n{\"d\":{\"v\":null}}\n{\"d\":{\"v\":{\"a\":3}}}{\"d\":{\"v\":{\"a\":4}}}";
    for path in ["d.v", "$.d.v[*]"] {
        assert_eq!(
            testing::rows(&at_path(pages, path), readings(&["int64"])).unwrap(),
            ["1: 1", "1: 2", "3: 3", "3: 4"]
        );
    }
    for path in ["v", "n"] {
        assert!(block_on(at_path(pages, path).profile()).unwrap_err().with_remedy().contains("`d.v`"));
    }
}

#[test]
fn a_wrapper_may_be_longer_than_one_read() {
    let padding = "x".repeat(crate::hash::LEAF_BYTES as usize - 30);
    for shift in (0..24).step_by(3) {
        let text = format!(r#"{{"meta":"{padding}{}","data":[{{"a":1}},{{"a":2}}],"page":1}}"#, " ".repeat(shift));
        assert_eq!(profile(&text).rows(), 2);
    }
}

#[test]
fn signs_in_a_nested_key_are_part_of_its_name() {
    let names = ["n>2", "n < 2", "N>=2", "65+", "Margin %", "<b>", "+"].map(driftline_core::names::field_name);
    assert_eq!(names, ["n_gt_2", "n_lt_2", "n_ge_2", "_65_plus", "margin_pct", "b", "+"]);
}

#[test]
fn absent_keys_count_towards_the_size_of_a_batch() {
    let fields: Vec<String> = (0..2000).map(|key| format!("k{key}: boolean")).collect();
    let ty = format!("list<struct<{}>>", fields.join(", "));
    let record = |items: usize| format!("{{\"l\":[{}{{}}]}}\n", "{},".repeat(items - 1));
    let batches = |text: String| {
        let source = open_with("a.jsonl", text.as_bytes(), &ReadOptions::default(), 1 << 20);
        block_on(async {
            let split = source.profile().await?.splits[0];
            let batches = source.read(&split, ReadRequest::new(readings(&[&ty]), [0])).await?;
            batches.map(|batch| Ok(batch?.lines.values().to_vec())).collect::<Vec<_>>().await.into_iter().collect()
        })
    };
    let divided: Result<Vec<_>> = batches(record(1100).repeat(2));
    assert_eq!(divided.unwrap(), [[1], [2]]);
    assert!(batches(record(9000)).unwrap_err().to_string().contains("line 1: a record's lists"));
}

#[test]
fn a_malformed_document_is_refused_with_its_line() {
    for (text, line) in [
        ("[\n{\"a\":1}\n{\"a\":2}]", 3),
        ("[\n{\"a\":1},\n{\"a\":\"x},\n{\"a\":2}\n]", 3),
        ("[\n{\"a\":1},\n]", 3),
        ("[\n{\"a\":1},\n{\"a\":2}", 3),
        ("{\"rows\":[\n{\"a\":1}]", 2),
        ("[\n1x]", 2),
        ("[\n1{}]", 2),
    ] {
        assert_eq!(refusal(text.as_bytes()).line(), Some(line), "{text}");
    }
    let error = refusal(b"{\"a\":1}\n{\"a\":\"caf\xE9\"}\n");
    assert_eq!(error.line(), Some(2));
    assert!(error.with_remedy().contains("encoding=windows-1252"));
}

#[test]
fn limits_are_named() {
    let nested = |levels: usize| format!("{}1{}\n", "{\"a\":".repeat(levels), "}".repeat(levels));
    assert_eq!(profile(&nested(100)).rows(), 1);
    let keyed: String = (0..=MAX_COLUMNS).map(|key| format!("{{\"m\":{{\"k{key}\":1}}}}\n")).collect();
    let long = format!("{{\"a\":1}}\n{{\"a\":\"{}\"}}\n", "x".repeat(MAX_RECORD_BYTES));
    for (text, limit) in
        [(nested(101), "100 levels"), (nested(100_000), "100 levels"), (keyed, "10000 col"), (long, "32 MiB")]
    {
        assert!(refusal(text.as_bytes()).to_string().contains(limit), "{limit}");
    }
}

#[test]
fn spellings_are_one_column_unless_they_meet() {
    let text = "{\"Fee\":1,\"e\":1,\"n\":{\"X\":1,\"x\":2}}\n{\"fee\":2,\"E\":2,\"e\":3,\"N\":{\"X\":3}}\n";
    assert_eq!(headers(text), ["Fee", "e", "n", "E"]);
    assert_eq!(
        rows(text, &["int64", "int64", "struct<x: int64, x_2: int64>", "int64"]),
        [r#"1: 1|1|{"x":2,"x_2":1}|null"#, r#"2: 2|3|{"x":null,"x_2":3}|2"#]
    );
    assert_eq!(headers("{\"Fee ($)\":1}\n{\"fee (€)\":1}\n").len(), 2);
}

#[test]
fn evidence_counts_containers_and_absent_keys() {
    let profile = profile("{\"a\":[{\"Net Fee\":1.234},{}]}\n{\"a\":\"N/A\"}\n{}\n{\"a\":null}\n");
    let Offer::Text(evidence) = &profile.columns[0].offer else { panic!("no evidence") };
    assert_eq!((evidence.values, evidence.markers, evidence.nulls, evidence.longest), (1, 1, 2, 22));
    let (name, fee) = &evidence.nested.as_ref().unwrap().item.nested.as_ref().unwrap().fields[0];
    assert_eq!((name.as_str(), fee.values, fee.nulls, fee.native_fractions), ("net_fee", 1, 1, true));
}

#[test]
fn nested_values_take_the_type_asked_for_or_are_misfits() {
    let text =
        "{\"a\":[{\"n\": 1.50}, null]}\n{\"a\":[{\"z\":1}]}\n{\"a\":[{\"n\":\"x\"}]}\n{\"a\":{}}\n{\"a\":\"NA\"}\n";
    assert_eq!(
        rows(text, &["list<struct<n: decimal(5,2)>>"]),
        [
            r#"1: [{"n":1.50},null]"#,
            r#"2! {"a":[{"z":1}]} -> the column's type has no field `z`"#,
            r#"3! {"a":[{"n":"x"}]} -> in `n`, `x` is not a valid decimal(5,2)"#,
            r#"4! {"a":{}} -> `{}` is not a valid list<struct<n: decimal(5,2)>>"#,
            "5: null",
        ]
    );
    assert_eq!(rows(text, &["string"])[0], r#"1: "[{\"n\": 1.50}, null]""#);
    assert_eq!(rows(text, &["json"])[4], r#"5: "\"NA\"""#);
}

#[test]
fn null_values_and_decimal_commas_are_honoured() {
    let mut options = ReadOptions::default();
    options.null_values = Some(vec!["-".into()]);
    let source = open_with("a", b"{\"a\":1.234}\n{\"a\":\"2,5\"}\n{\"a\":\"-\"}\n", &options, 64);
    let mut plan: ReadPlan = readings(&["decimal(9,3)"]);
    plan.columns.iter_mut().flatten().for_each(|reading| reading.conventions.mark = DecimalMark::Comma);
    assert_eq!(testing::rows(&source, plan).unwrap(), ["1: 1.234", "2: 2.500", "3: null"]);
}

#[test]
fn cells_of_json_text_become_nested_values() {
    let cells: OwnedCells =
        [r#"{"Ids":[1,2]}"#, "", r#"{"ids":[3"#, r#"{"ids":[],"IDS":[]}"#, r#" {"ids":[4]}"#].into_iter().collect();
    let reading = Reading::new("a", "struct<ids: list<int16>>".parse::<Type>().unwrap());
    let mut misfits = Vec::new();
    let array = decode_json_cells(cells.cells(), &reading, Path::Fast, &mut misfits).unwrap();
    assert_eq!(misfits.iter().map(|misfit| misfit.row).collect::<Vec<_>>(), [2, 3]);
    assert_eq!([0, 1, 4].map(|row| array_value_to_string(&array, row).unwrap()), ["{ids: [1, 2]}", "", "{ids: [4]}"]);
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-999..999).prop_map(|quarters| Value::from(f64::from(quarters) / 4.0)),
        "[a-c\"\\\\\n\u{1}é😀{}\\[\\],]{1,20}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), any_object(inner)]
    })
}

fn any_object(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec(("a|b|ab|c\"", values), 0..4).prop_map(Value::from_iter)
}

/// An object, sometimes with one character dropped.
fn any_line() -> impl Strategy<Value = String> {
    (any_object(any_value()), 0..80_usize).prop_map(|(object, dropped)| {
        let line = object.to_string().replace('😀', "\\ud83d\\ude00");
        line.chars().enumerate().filter(|(at, _)| *at != dropped).map(|(_, character)| character).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn records_are_read_as_serde_json_reads_them(
        lines in prop::collection::vec(any_line(), 1..12),
        chunk_bytes in 1..300_u64,
        as_document: bool,
    ) {
        let twin = |line: &String| serde_json::from_str::<Value>(line).ok();
        // Dropping a character can also repeat a key or respell a number, which serde_json does not keep.
        let is_plain = |line: &String| twin(line).is_none_or(|value| value.to_string().replace('😀', "\\ud83d\\ude00") == *line);
        let lines: Vec<_> = lines.into_iter().filter(|line| is_plain(line) && (!as_document || twin(line).is_some())).collect();
        let mut options = ReadOptions::default();
        options.read_as = (!as_document).then(|| "jsonl".into());
        let text = if as_document { format!("[{}]", lines.join(",\n")) } else { lines.join("\n") };
        let source = open_with("a", text.as_bytes(), &options, chunk_bytes);
        let columns = block_on(source.profile()).unwrap().columns;
        let found = testing::rows(&source, readings(&vec!["string"; columns.len()])).unwrap();
        prop_assert_eq!(found.len(), lines.len());
        for ((line, found), number) in lines.iter().zip(found).zip(1..) {
            let Some(object) = twin(line) else {
                prop_assert!(found.starts_with(&format!("{number}! {line} -> ")), "{found}");
                continue;
            };
            let cell = |value: &Value| match value {
                Value::String(text) if text.is_empty() => "null".into(),
                Value::Null | Value::String(_) => value.to_string(),
                _ => Value::from(value.to_string().replace('😀', "\\ud83d\\ude00")).to_string(),
            };
            let cells: Vec<_> = columns.iter().map(|column| cell(&object[&column.header])).collect();
            prop_assert_eq!(found, format!("{number}: {}", cells.join("|")));
        }
    }
}
