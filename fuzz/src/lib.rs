//! Reads a file as the engine does: profiles it, has it judged, and decodes it.

mod zip;

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayData};
use bytes::Bytes;
use driftline_contract::{Input, Rules, judge};
use driftline_core::sections::SectionRule;
use driftline_core::source::{Profile, ReadRequest, Source};
use driftline_core::{Column, ReadOptions, Reject, Result, Warning};
use driftline_formats::{Context, Scanner, Tuning, open_sections};
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};

pub use self::zip::zip;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().build().unwrap());

/// All that a user is given of one source.
#[derive(Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<Column>,
    pub values: Vec<ArrayData>,
    pub lines: Vec<i64>,
    pub rejects: Vec<Reject>,
    pub warnings: Vec<Warning>,
    /// Of the rows that are kept.
    pub raw_lines: Vec<String>,
}

/// From the members of a JSON object.
pub fn options(members: &str) -> ReadOptions {
    serde_json::from_str(&format!("{{{members}}}")).unwrap()
}

/// The fast paths, in small pieces and after a guess, must give what the plain ones give in one piece.
pub fn read_alike(name: &str, content: &[u8], options: &ReadOptions, sections: &[SectionRule]) -> Option<Vec<Table>> {
    // The length varies the sizes, so that the fuzzer moves the cuts as it edits.
    let chunk_bytes = 20 + content.len() as u64 % 7 * 40;
    let block_bytes = 10 + content.len() % 5 * 60;
    let scanner = if content.len().is_multiple_of(4) { Scanner::Portable } else { Scanner::Best };
    let tunings =
        [Tuning { chunk_bytes, block_bytes, scanner }, Tuning { scanner: Scanner::Plain, ..Tuning::default() }];
    let [fast, plain] = tunings.map(|tuning| {
        let mut context = Context::new(1);
        context.tuning = tuning;
        let guesses = tuning.scanner != Scanner::Plain && !content.len().is_multiple_of(3);
        let tables = RUNTIME.block_on(async {
            let blob = Arc::new(Bytes::copy_from_slice(content));
            let mut tables = Vec::new();
            for source in open_sections(name, blob, options, sections, &context).await?.sources {
                if guesses {
                    read_under_a_guess(source.as_ref(), options).await?;
                }
                tables.push(read(source.as_ref(), options).await?);
            }
            Result::<_>::Ok(tables)
        });
        tables.ok()
    });
    assert_eq!(fast, plain);
    // A workbook is a zip, and its rows are kept as JSON.
    if let (Some(tables), Ok(text)) = (&plain, str::from_utf8(content))
        && !text.starts_with("PK")
    {
        let altered = tables.iter().flat_map(|table| &table.rejects).find(|reject| !text.contains(&reject.raw_line));
        assert_eq!(altered, None, "a reject keeps its raw text");
        let altered = tables.iter().flat_map(|table| &table.raw_lines).find(|line| !text.contains(*line));
        assert_eq!(altered, None, "a row keeps its raw text");
    }
    plain
}

fn judged(source: &dyn Source, profile: &Profile, options: &ReadOptions) -> Result<(Table, ReadRequest)> {
    let input = Input { name: source.name(), profile, options, has_catalogue: false };
    let mut judgement = judge(&[input], &Rules::default());
    if let Some(refusal) = judgement.refusals.pop() {
        return Err(refusal.error);
    }
    let plan = judgement.files.remove(0).read;
    let wanted: Vec<usize> = (0..plan.columns.len()).filter(|at| plan.columns[*at].is_some()).collect();
    let table = Table { columns: judgement.columns, warnings: judgement.warnings, ..Table::default() };
    Ok((table, ReadRequest { keeps_text: true, ..ReadRequest::new(plan, wanted) }))
}

/// What a load does first. It leaves evidence in the source, which the profile then builds on.
async fn read_under_a_guess(source: &dyn Source, options: &ReadOptions) -> Result<()> {
    if let Some(sketch) = source.sketch(16).await?
        && let Ok((_, request)) = judged(source, &sketch, options)
    {
        for split in &sketch.splits {
            if let Ok(batches) = source.read(split, request.clone()).await {
                batches.count().await;
            }
        }
    }
    Ok(())
}

async fn read(source: &dyn Source, options: &ReadOptions) -> Result<Table> {
    let profile = source.profile().await?;
    let (mut table, request) = judged(source, &profile, options)?;
    let mut pieces = vec![Vec::new(); request.wanted.len()];
    for split in &profile.splits {
        let mut batches = source.read(split, request.clone()).await.unwrap();
        while let Some(batch) = batches.try_next().await.expect("what has been profiled can be read") {
            for (column, pieces) in batch.columns.into_iter().zip(&mut pieces) {
                column.to_data().validate_full().unwrap();
                assert_eq!(column.len(), batch.lines.len());
                if !column.is_empty() {
                    pieces.push(column);
                }
            }
            let rows: Vec<usize> = (0..batch.lines.len()).collect();
            table.raw_lines.extend(batch.text.unwrap().raw_lines(&rows).await.unwrap());
            table.lines.extend_from_slice(batch.lines.values());
            table.rejects.extend(batch.rejects);
        }
    }
    assert_eq!(profile.rows(), (table.lines.len() + table.rejects.len()) as u64, "every row is accounted for");
    for pieces in pieces.iter().filter(|pieces| !pieces.is_empty()) {
        let pieces: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
        table.values.push(arrow::compute::concat(&pieces).unwrap().to_data());
    }
    if profile.short_rows == 0 {
        // A line of fixed width can be at fault before any type is tried.
        let is_cut = |reject: &Reject| ["line ends after", "implied_scale"].iter().any(|it| reject.reason.contains(it));
        let misfit = table.rejects.iter().find(|reject| reject.column_name.is_some() && !is_cut(reject));
        assert_eq!(misfit, None, "types come from every value, so every value fits");
    }
    table.warnings.extend(profile.warnings);
    Ok(table)
}
