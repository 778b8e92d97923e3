//! Whether a file's last row is the total of the rows above it.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Decimal128Type;
use driftline_core::evidence::{Conventions, Evidence};
use driftline_core::source::{ReadPlan, ReadRequest, Reading, Split};
use driftline_core::{DecimalMark, MAX_DECIMAL_DIGITS, Result, Totals, Type};
use driftline_values::{Decoder, OwnedCells, Path, Shape, shape};

use super::Table;
use super::chunk::LastRow;
use super::decode::SplitDecoder;

const WORDS: [&str; 12] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "totaal",
    "totale",
    "somme",
    "suma",
    "итого",
];
/// With no word for total, fewer rows than this could add up by chance.
const ROWS_WITHOUT_A_WORD: u64 = 5;

#[derive(Default)]
pub(super) struct Verdict {
    pub set_aside: bool,
    pub warning: Option<String>,
}

/// A row of nothing but numbers, empty cells and a word for total.
#[derive(Default)]
struct Candidate {
    numbers: Vec<usize>,
    gaps: Vec<usize>,
    has_word: bool,
}

impl Candidate {
    fn of(table: &Table, last: &LastRow) -> Option<Self> {
        let mut found = Self::default();
        for column in 0..table.layout.headers.len() {
            let value = last.values.get(column).map_or(&[][..], Vec::as_slice);
            match shape(value) {
                Shape::Number => found.numbers.push(column),
                Shape::Text if is_word_for_total(value) => found.has_word = true,
                Shape::Null if value.is_empty() => found.gaps.push(column),
                _ => return None,
            }
        }
        (table.layout.totals != Some(Totals::Keep) && !found.numbers.is_empty()).then_some(found)
    }
}

/// Whether [`judge`] could have anything to say, going by the evidence of some of the rows.
pub(super) fn is_possible(table: &Table, last: &LastRow, sample: &[Evidence]) -> bool {
    let may_be_filled_above = |column: &usize| sample[*column].nulls + sample[*column].markers <= 1;
    Candidate::of(table, last).is_some_and(|found| found.has_word || found.gaps.iter().any(may_be_filled_above))
}

/// `evidence` and `splits` include the last row.
pub(super) async fn judge(
    table: &Arc<Table>,
    last: &LastRow,
    evidence: &[Evidence],
    splits: &[Split],
) -> Result<Verdict> {
    let rows_above = splits.iter().map(|split| split.rows).sum::<u64>() - 1;
    let Some(Candidate { numbers, has_word, gaps }) = Candidate::of(table, last) else { return Ok(Verdict::default()) };
    let has_gap = gaps.iter().any(|column| evidence[*column].values >= rows_above);
    let declared = table.layout.totals;
    let looks_like_one = has_word || (has_gap && (rows_above >= ROWS_WITHOUT_A_WORD || declared.is_some()));
    if !looks_like_one || rows_above == 0 {
        return Ok(Verdict::default());
    }
    let LastRow { line, raw, .. } = last;
    let set_aside = declared == Some(Totals::Skip) || adds_up(table, last, &numbers, evidence, splits).await?;
    let warning = if set_aside {
        Some(format!("set aside the totals row on line {line}: `{raw}`; --totals keep reads it as data"))
    } else {
        let kept = "was read as data, since it is not the sum of the rows above; --totals skip sets it aside";
        has_word.then(|| format!("the last row, `{raw}` on line {line}, {kept}"))
    };
    Ok(Verdict { set_aside, warning })
}

/// Such as `Total`, `Grand total:` or `Total for March`. The sums tell it from a customer's name.
pub(super) fn is_word_for_total(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value).to_lowercase();
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).take(2).any(|word| WORDS.contains(&word))
}

async fn adds_up(
    table: &Arc<Table>,
    last: &LastRow,
    columns: &[usize],
    evidence: &[Evidence],
    splits: &[Split],
) -> Result<bool> {
    let mut plan = ReadPlan { columns: vec![None; evidence.len()], pad_short_rows: true };
    let mut differences = Vec::new();
    for &column in columns {
        let reading = as_decimal(&evidence[column]);
        let cells = OwnedCells::from_iter([&last.values[column]]);
        let total = Decoder::new(&reading, Path::Plain)?.decode(cells.cells(), &mut Vec::new())?;
        let Some(total) = total.as_primitive::<Decimal128Type>().iter().next().flatten() else { return Ok(false) };
        // A spreadsheet's own sum of floats is off in its last digits.
        let tolerance = if matches!(reading.ty, Type::Decimal(_, 10..)) { total.abs() / 10_i128.pow(12) } else { 0 };
        differences.push((total, tolerance));
        plan.columns[column] = Some(reading);
    }
    let request = ReadRequest::new(plan, columns);
    for split in splits {
        let text = table.blob.read(split.start..split.end.min(last.start)).await?;
        for decoded in SplitDecoder::new(Arc::clone(table), text, split, request.clone(), None)? {
            for (array, (difference, _)) in decoded?.columns.iter().zip(&mut differences) {
                *difference =
                    array.as_primitive::<Decimal128Type>().iter().flatten().fold(*difference, i128::saturating_sub);
            }
        }
    }
    Ok(differences.iter().all(|(difference, tolerance)| difference.saturating_abs() <= *tolerance))
}

fn as_decimal(evidence: &Evidence) -> Reading {
    let [point, comma] = evidence.numbers.map(|numbers| numbers.count);
    let mark = if comma > point { DecimalMark::Comma } else { DecimalMark::Point };
    let ty = Type::Decimal(MAX_DECIMAL_DIGITS, evidence.numbers(mark).needed_places);
    Reading { conventions: Conventions { mark, ..Conventions::default() }, declared: true, ..Reading::new("", ty) }
}
