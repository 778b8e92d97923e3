//! No result depends on the scanner, the sizes of chunks and blocks, the threads or the wanted columns.

use std::sync::LazyLock;

use driftline_core::source::{Offer, Profile, ReadPlan, ReadRequest, Reading};
use driftline_core::{ReadOptions, Result, Type};
use driftline_formats::{Context, Scanner, Tuning, open};
use futures::StreamExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::support::{Table, blob, decode, options, tables};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

const PLAIN_VALUES: &[&str] = &[
    "",
    "7",
    "-12",
    "007",
    "3.25",
    "1e5",
    "12345678901234567890",
    "true",
    "N/A",
    "2031-03-09",
    "04/23/2031",
    "2031-03-09 10:00:00",
    "north",
    "crème",
    "two words",
];
const AWKWARD_VALUES: &[&str] =
    &["1,250.50", "a;b|c\td", "say \"hi\"", "\"", "x\ny", "1,2,3\n4,5,6\n", "x\r\ny", " padded ", "back\\slash"];
const FAULTS: &[&str] = &["\"", "\"\"", "\\", "\\\"", "\n", "\n\n", "\r", "\r\n", " ", ",", ";", "|", "\t", "# "];

#[derive(Clone, Debug)]
struct File {
    delimiter: &'static str,
    line_end: &'static str,
    backslashes: bool,
    quote_all: bool,
    is_ended: bool,
    rows: Vec<Vec<&'static str>>,
}

impl File {
    fn field(&self, value: &str) -> String {
        if !self.quote_all && !AWKWARD_VALUES.contains(&value) {
            value.into()
        } else if self.backslashes {
            format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
        } else {
            format!("\"{}\"", value.replace('"', "\"\""))
        }
    }

    /// The text, and the line on which each row starts.
    fn write(&self) -> (String, Vec<u64>) {
        let header: Vec<String> = (0..self.rows[0].len()).map(|column| format!("c{column}")).collect();
        let mut text = header.join(self.delimiter);
        let mut lines = Vec::new();
        for row in &self.rows {
            text += self.line_end;
            lines.push(1 + text.matches(&self.line_end[self.line_end.len() - 1..]).count() as u64);
            text += &row.iter().map(|value| self.field(value)).collect::<Vec<_>>().join(self.delimiter);
        }
        (text + if self.is_ended { self.line_end } else { "" }, lines)
    }

    /// Keys come and go, as empty values are left out.
    fn as_json_lines(&self) -> String {
        let line = |row: &Vec<&str>| {
            let members = row.iter().enumerate().filter(|(_, value)| !value.is_empty());
            let value = |text: &str| text.parse().unwrap_or_else(|_| Value::from(text));
            format!("{}\n", members.map(|(column, text)| (format!("c{column}"), value(text))).collect::<Value>())
        };
        self.rows.iter().map(line).collect()
    }

    fn options(&self) -> ReadOptions {
        let mut options = options(r#""header": true, "skip": 0, "totals": "keep", "quote": "\"""#);
        options.delimiter = Some(self.delimiter.into());
        options.escape = Some(if self.backslashes { "\\" } else { "none" }.into());
        options
    }
}

fn files() -> impl Strategy<Value = File> {
    let value = || prop_oneof![4 => select(PLAIN_VALUES), 1 => select(AWKWARD_VALUES)];
    let rows = (2..6_usize).prop_flat_map(move |width| vec(vec(value(), width), 1..40));
    let separators = (select(&[",", ";", "\t", "|", "||", "~|~"][..]), select(&["\n", "\r\n", "\r"][..]));
    (separators, any::<[bool; 3]>(), rows).prop_map(|((delimiter, line_end), flags, mut rows)| {
        // A row of nothing is passed over.
        rows.iter_mut().filter(|row| row.concat().is_empty()).for_each(|row| row[0] = "0");
        let [backslashes, quote_all, is_ended] = flags;
        File { delimiter, line_end, backslashes, quote_all, is_ended, rows }
    })
}

/// A file with bytes put in and taken out anywhere.
fn damaged_files() -> impl Strategy<Value = (File, String)> {
    let edits = vec((any::<prop::sample::Index>(), proptest::option::weighted(0.7, select(FAULTS))), 1..12);
    (files(), edits).prop_map(|(file, edits)| {
        let mut text = file.write().0;
        for (place, fault) in edits {
            let at = text.floor_char_boundary(place.index(text.len() + 1));
            match fault {
                Some(fault) => text.insert_str(at, fault),
                None if at < text.len() => drop(text.remove(at)),
                None => {}
            }
        }
        (file, text)
    })
}

fn contexts() -> impl Strategy<Value = Context> {
    let sizes = || prop_oneof![1..40_usize, 40..400_usize, Just(1 << 20)];
    (1..5_usize, sizes(), sizes()).prop_map(|(threads, chunk_bytes, block_bytes)| {
        let mut context = Context::new(threads);
        // Damage can make a row look like the header of another table.
        context.forgiving = true;
        context.tuning = Tuning { chunk_bytes: chunk_bytes as u64, block_bytes, scanner: Scanner::Best };
        context
    })
}

/// What was read, less what only says how the work was shared out.
fn outcome(text: &str, options: &ReadOptions, context: &Context) -> Result<Table> {
    let mut table = RUNTIME.block_on(tables("a.csv", blob(text), options, context))?.remove(0);
    table.profile.splits = Vec::new();
    table.profile.hash = None;
    Ok(Table { profile: with_sorted_examples(table.profile), ..table })
}

fn with_sorted_examples(mut profile: Profile) -> Profile {
    for column in &mut profile.columns {
        if let Offer::Text(evidence) = &mut column.offer {
            evidence.examples.sort_by_key(|example| example.shows);
        }
    }
    profile
}

fn agreed_outcome(text: &str, options: &ReadOptions, mut context: Context) -> Result<Table> {
    let mut plain = Context::new(1);
    plain.tuning.scanner = Scanner::Plain;
    plain.forgiving = context.forgiving;
    let expected = outcome(text, options, &plain);
    for scanner in [Scanner::Best, Scanner::Avx2, Scanner::Portable, Scanner::Plain] {
        context.tuning.scanner = scanner;
        assert_eq!(outcome(text, options, &context), expected, "{scanner:?} on {text:?}");
    }
    expected
}

#[test]
fn any_count_of_separators_in_64_bytes_is_read_alike() {
    let header: Vec<String> = (0..130).map(|at| format!("c{at}")).collect();
    let row = |filled: usize| format!("{}{}\n", "7,".repeat(filled), ",".repeat(129 - filled));
    let text = format!("{}\n{}", header.join(","), (1..130).map(row).collect::<String>());
    agreed_outcome(&text, &ReadOptions::default(), Context::new(1)).unwrap();
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn well_formed_files_give_the_rows_that_were_written(file in files(), context in contexts()) {
        let (text, lines) = file.write();
        let table = agreed_outcome(&text, &file.options(), context).unwrap();
        prop_assert_eq!(table.rows, file.rows);
        prop_assert_eq!(table.lines, lines);
        prop_assert_eq!(table.profile.final_line_end, Some(file.is_ended));
    }

    #[test]
    fn damaged_files_are_read_alike((file, text) in damaged_files(), context in contexts(), sniffed: bool) {
        let options = if sniffed { ReadOptions::default() } else { file.options() };
        let table = agreed_outcome(&text, &options, context).unwrap();
        prop_assert!(table.rejects.iter().all(|reject| text.contains(&reject.raw_line)));
    }

    #[test]
    fn a_sketch_that_is_read_gives_the_same_profile(
        (file, text) in damaged_files(),
        context in contexts(),
        sample_bytes in 1..60_usize,
        [is_json, has_totals] in any::<[bool; 2]>(),
        [is_read, is_wanted] in any::<[u8; 2]>(),
    ) {
        let (name, text, mut options) = match is_json {
            true => ("a.jsonl", file.as_json_lines(), ReadOptions::default()),
            false => ("a.csv", text, file.options()),
        };
        options.totals.take_if(|_| has_totals);
        let [sketched, plain] = [Some(sample_bytes), None].map(|sample_bytes| RUNTIME.block_on(async {
            let source = open(name, blob(&text), &options, &context).await?.sources.remove(0);
            if let Some(bytes) = sample_bytes && let Some(sketch) = source.sketch(bytes).await? {
                let has = |bits: u8, at: usize| bits >> (at % 8) & 1 == 1;
                let columns = vec![Some(Reading::new("text", Type::String(None))); sketch.columns.len()];
                let wanted: Vec<usize> = (0..columns.len()).filter(|column| has(is_wanted, *column)).collect();
                let request = ReadRequest::new(ReadPlan { columns, pad_short_rows: true }, wanted);
                for (_, split) in sketch.splits.iter().enumerate().rev().filter(|(at, _)| has(is_read | 0x33, *at)) {
                    // A wrong guess ends a read early.
                    source.read(split, request.clone()).await?.count().await;
                }
            }
            source.profile().await.map(with_sorted_examples)
        }));
        prop_assert_eq!(sketched, plain);
    }

    #[test]
    fn rejects_do_not_depend_on_the_wanted_columns(
        (file, text) in damaged_files(),
        context in contexts(),
        [is_number, is_wanted] in any::<[u8; 2]>(),
        pad_short_rows: bool,
    ) {
        let [all, some] = RUNTIME.block_on(async {
            let source = open("a.csv", blob(&text), &file.options(), &context).await?.sources.remove(0);
            let profile = source.profile().await?;
            let columns: Vec<usize> = (0..profile.columns.len()).collect();
            let has = |bits: u8, column: usize| bits >> (column % 8) & 1 == 1;
            let reading = |column: &usize| match has(is_number, *column) {
                true => Reading { may_reject: true, ..Reading::new("number", Type::Int64) },
                false => Reading { short_row_type: Some(Type::Date), ..Reading::new("text", Type::String(None)) },
            };
            let plan = ReadPlan { columns: columns.iter().map(reading).map(Some).collect(), pad_short_rows };
            let wanted: Vec<usize> = columns.iter().copied().filter(|column| has(is_wanted, *column)).collect();
            let all = decode(source.as_ref(), profile.clone(), plan.clone(), &columns).await?;
            Result::<_>::Ok([all, decode(source.as_ref(), profile, plan, &wanted).await?])
        }).unwrap();
        prop_assert_eq!((all.lines, all.rejects), (some.lines, some.rejects));
    }
}
