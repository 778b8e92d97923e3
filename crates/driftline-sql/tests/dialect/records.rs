//! Runs a `sqllogictest` file. Its records are parted by empty lines:
//!
//! - `statement ok`, and a statement;
//! - `query LETTERS [rowsort]`, a query, `----`, and a line for each row with tabs between its values;
//! - `query error WORDS` or `statement error WORDS`, and SQL whose error or hint has those words;
//! - `control memory BYTES` or `control memory unlimited`, which holds for the records after it;
//! - `control refusals allowed`, after which a query may fail with one of [`REFUSALS`].
//!
//! A value is spelled as a cast to text does, or is `NULL` or `(empty)`. In a column whose letter is `R`, numbers need only be
//! close.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow::array::AsArray;
use driftline_sql::{Fault, Limits, Outcome, Session, Tables, to_text};
use futures::TryStreamExt;

const STACK_BYTES: usize = 8 << 20;
const TOLERANCE: f64 = 1e-9;
/// Words of the errors by which the dialect refuses on purpose what DuckDB answers.
const REFUSALS: [&str; 6] = [
    "division by zero",
    "does not fit its type",
    "an interval is too long",
    "must use a column of that subquery",
    "the columns of only one side",
    "more memory than it may use",
];

type Row = Vec<String>;

/// How records came out.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub agreed: usize,
    pub refused: usize,
    pub errors: usize,
    pub wrong: usize,
    /// What went wrong, for each error and each wrong answer.
    pub failures: Vec<String>,
}

impl Tally {
    pub(crate) fn check(&self) {
        let Self { agreed, refused, errors, wrong, failures } = self;
        let counts = format!("{agreed} agreed, {refused} refused on purpose, {errors} other errors, {wrong} wrong");
        assert!(failures.is_empty(), "{}\n\n{counts}", failures.join("\n\n"));
        println!("{counts}");
    }
}

/// A file, or each in a folder.
pub(crate) fn run(path: &Path) -> Tally {
    let mut files: Vec<PathBuf> = match path.read_dir() {
        Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![path.into()],
    };
    files.retain(|file| file.extension().is_some_and(|extension| extension == "slt"));
    files.sort();
    assert!(!files.is_empty());
    let mut tally = Tally::default();
    files.iter().for_each(|file| run_file(file, &mut tally));
    tally
}

fn run_file(path: &Path, tally: &mut Tally) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_stack_size(STACK_BYTES).build().unwrap();
    let mut host = Tables { tables: Vec::new(), limits: Limits { threads: 2, memory: None } };
    let mut session = Session::default();
    let mut may_refuse = false;
    let mut next_line = 1;
    for record in std::fs::read_to_string(path).unwrap().split("\n\n") {
        let line = next_line;
        next_line += record.matches('\n').count() + 2;
        let lines: Vec<&str> = record.lines().skip_while(|line| line.is_empty() || line.starts_with('#')).collect();
        let Some((head, rest)) = lines.split_first() else { continue };
        if let Some(bytes) = head.strip_prefix("control memory ") {
            host.limits.memory = bytes.parse().ok();
            continue;
        } else if *head == "control refusals allowed" {
            may_refuse = true;
            continue;
        }
        let mut parts = rest.split(|line| *line == "----");
        let sql = parts.next().unwrap().join("\n");
        let expected = parts.next().unwrap_or_default().iter().map(|row| row.split('\t').map(String::from).collect());
        let found = catch_unwind(AssertUnwindSafe(|| runtime.block_on(rows_of(&mut session, &sql, &host))));
        let Ok(found) = found else {
            tally.errors += 1;
            tally.failures.push(format!("{}:{line}\n{sql}\nerror: a panic", path.display()));
            continue;
        };
        let is_query = head.starts_with("query");
        if may_refuse && is_query && found.as_ref().is_err_and(is_on_purpose) {
            tally.refused += 1;
            continue;
        }
        let count = if found.is_ok() { &mut tally.wrong } else { &mut tally.errors };
        match judge(head, expected.collect(), found) {
            Ok(()) => tally.agreed += usize::from(is_query),
            Err(problem) => {
                *count += 1;
                tally.failures.push(format!("{}:{line}\n{sql}\n{problem}", path.display()));
            }
        }
    }
}

fn is_on_purpose(fault: &Fault) -> bool {
    let message = fault.to_string();
    REFUSALS.iter().any(|words| message.contains(words))
}

pub(crate) async fn rows_of(session: &mut Session, sql: &str, host: &Tables) -> Result<Vec<Row>, Fault> {
    let Outcome::Rows(mut answer) = session.run(sql, host).await? else { return Ok(Vec::new()) };
    let mut rows = Vec::new();
    while let Some(batch) = answer.batches.try_next().await? {
        let columns = batch.columns().iter().map(to_text).collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            rows.push(
                columns
                    .iter()
                    .map(|texts| spelled(texts.is_valid(row).then(|| texts.as_string::<i32>().value(row))))
                    .collect(),
            );
        }
    }
    Ok(rows)
}

fn spelled(text: Option<&str>) -> String {
    match text {
        None => "NULL".into(),
        Some("") => "(empty)".into(),
        Some(text) => text.replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t"),
    }
}

fn judge(head: &str, expected: Vec<Row>, found: Result<Vec<Row>, Fault>) -> Result<(), String> {
    let words: Vec<&str> = head.splitn(3, ' ').collect();
    let found = match (&words[1..], found) {
        (["error", said @ ..], Err(fault)) if fault.error.with_remedy().contains(&said.concat()) => return Ok(()),
        (_, Err(fault)) => return Err(format!("error: {}", fault.error.with_remedy())),
        (["error", ..], Ok(found)) => return Err(format!("no error, but:\n{}", shown(&found))),
        (["ok"], Ok(_)) => return Ok(()),
        (_, Ok(found)) => found,
    };
    let letters = words[1].as_bytes();
    let agree = |a: &Row, b: &Row| {
        a.len() == b.len()
            && a.iter()
                .zip(b)
                .enumerate()
                .all(|(at, (a, b))| a == b || (letters.get(at) == Some(&b'R') && are_close(a, b)))
    };
    let is_right = found.len() == expected.len()
        && if words.get(2) == Some(&"rowsort") {
            // The expected rows are sorted, so that a match is then mostly the first.
            let mut unmatched: Vec<&Row> = found.iter().collect();
            unmatched.sort();
            expected.iter().all(|row| {
                unmatched.iter().position(|other| agree(row, other)).map(|at| unmatched.remove(at)).is_some()
            })
        } else {
            found.iter().zip(&expected).all(|(a, b)| agree(a, b))
        };
    if is_right { Ok(()) } else { Err(format!("expected:\n{}\nfound:\n{}", shown(&expected), shown(&found))) }
}

/// The same text, but for the last digits of the numbers in it.
fn are_close(a: &str, b: &str) -> bool {
    let pieces = |text: &str| text.split(['[', ']', '{', '}', ',', ' ']).map(String::from).collect::<Vec<_>>();
    let is_close = |(a, b): (&String, &String)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(x), Ok(y)) if x.is_finite() && y.is_finite() => (x - y).abs() <= TOLERANCE * x.abs().max(y.abs()).max(1e-3),
        // The sign of a NaN depends on the processor.
        (Ok(x), Ok(y)) if x.is_nan() => y.is_nan(),
        _ => a == b,
    };
    pieces(a).len() == pieces(b).len() && pieces(a).iter().zip(&pieces(b)).all(is_close)
}

fn shown(rows: &[Row]) -> String {
    rows.iter().map(|row| row.join("\t")).collect::<Vec<_>>().join("\n")
}
