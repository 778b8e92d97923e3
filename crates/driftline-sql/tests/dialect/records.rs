//! Runs a `sqllogictest` file. Its records are parted by empty lines:
//!
//! - `statement ok`, and a statement;
//! - `query LETTERS [rowsort]`, a query, `----`, and a line for each row with tabs between its values;
//! - `query error WORDS` or `statement error WORDS`, and SQL whose error or hint has those words.
//!
//! A value is spelled as a cast to text does, or is `NULL` or `(empty)`. In a column whose letter is `R`, numbers need only be
//! close.

use std::path::Path;

use arrow::array::AsArray;
use driftline_sql::{Fault, Limits, Outcome, Session, Tables, to_text};
use futures::TryStreamExt;

const STACK_BYTES: usize = 8 << 20;
const TOLERANCE: f64 = 1e-9;

type Row = Vec<String>;

/// What went wrong, for each record that failed.
pub(crate) fn run_file(path: &Path) -> Vec<String> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_stack_size(STACK_BYTES).build().unwrap();
    let host = Tables { tables: Vec::new(), limits: Limits { threads: 2, memory: None } };
    let mut session = Session::default();
    let mut failures = Vec::new();
    let mut line = 1;
    for record in std::fs::read_to_string(path).unwrap().split("\n\n") {
        let lines: Vec<&str> = record.lines().skip_while(|line| line.is_empty() || line.starts_with('#')).collect();
        if let Some((head, rest)) = lines.split_first() {
            let mut parts = rest.split(|line| *line == "----");
            let sql = parts.next().unwrap().join("\n");
            let expected =
                parts.next().unwrap_or_default().iter().map(|row| row.split('\t').map(String::from).collect());
            let found = runtime.block_on(rows_of(&mut session, &sql, &host));
            if let Err(problem) = judge(head, expected.collect(), found) {
                failures.push(format!("{}:{line}\n{sql}\n{problem}", path.display()));
            }
        }
        line += record.matches('\n').count() + 2;
    }
    failures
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
            let mut unmatched: Vec<&Row> = found.iter().collect();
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
        _ => a == b,
    };
    pieces(a).len() == pieces(b).len() && pieces(a).iter().zip(&pieces(b)).all(is_close)
}

fn shown(rows: &[Row]) -> String {
    rows.iter().map(|row| row.join("\t")).collect::<Vec<_>>().join("\n")
}
