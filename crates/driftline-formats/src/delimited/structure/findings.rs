//! What a walk found, as a [`Structure`] and its warnings, or as a refusal.

use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};

use super::totals::Verdict;
use super::{Place, Structure};
use crate::delimited::Table;

const EXCERPT_CHARS: usize = 80;

fn totals_hint() -> String {
    format!(
        "give {} to set rows like these aside, or {} to read them as data",
        Opt::Totals.with("skip"),
        Opt::Totals.with("keep")
    )
}

/// Where another table starts.
pub(super) struct Opening {
    pub header: Place,
    pub titles: Vec<Place>,
    /// How many rows of data come before those.
    pub rows_above: u64,
}

pub(super) struct Findings {
    pub verdict: Verdict,
    pub notes: Vec<Place>,
    pub titles: Vec<Place>,
    pub other_table: Option<Opening>,
}

impl Findings {
    pub(super) async fn conclude(self, table: &Table) -> Result<(Structure, Vec<Warning>)> {
        let Self { verdict, mut notes, mut titles, other_table } = self;
        let mut warnings = Vec::new();
        let mut set_aside = Vec::new();
        if let Some(other) = &other_table {
            let cause = format!("another table starts here, with the header `{}`", excerpt(table, other.header).await?);
            if !table.context.forgiving {
                return Err(Error::new(ErrorCode::AmbiguousLayout, cause).at_line(other.header.line).with_hint(
                    format!(
                        "choose one with {} or {}, or describe them as `sections` in a contract",
                        Opt::Skip,
                        Opt::Range
                    ),
                ));
            }
            let text = format!("the rows beneath line {} are rejects: {cause}", other.header.line);
            warnings.push(Warning::new(WarningCode::LayoutAssumed, text));
            notes.retain(|note| note.start < other.header.start);
            titles.extend(&other.titles);
            set_aside.push(other.header.start);
        }
        let totals = settle(table, verdict, &mut warnings).await?;
        let keep_totals = format!("; {} reads them as data", Opt::Totals.with("keep"));
        for (places, what, remedy) in
            [(totals, "totals row(s)", keep_totals.as_str()), (notes, "note(s)", ""), (titles, "title(s)", "")]
        {
            if let Some(first) = places.iter().min_by_key(|place| place.start) {
                let quoted = quote(table, *first).await?;
                let text = format!("set aside {} {what}, the first {quoted}{remedy}", places.len());
                warnings.push(Warning::new(WarningCode::RowsSetAside, text));
            }
            set_aside.extend(places.iter().map(|place| place.start));
        }
        set_aside.sort_unstable();
        Ok((Structure { set_aside, other_table: other_table.map(|other| other.header) }, warnings))
    }
}

/// The totals, unless the verdict refuses the file.
async fn settle(table: &Table, verdict: Verdict, warnings: &mut Vec<Warning>) -> Result<Vec<Place>> {
    let (cause, place) = match verdict {
        Verdict::Totals(totals) => return Ok(totals),
        Verdict::Doubtful(row) => {
            let cause = format!("`{}` sums other rows as a total would, but may be data", excerpt(table, row).await?);
            return Err(Error::new(ErrorCode::AmbiguousLayout, cause).at_line(row.line).with_hint(totals_hint()));
        }
        Verdict::Exceeded(total) => {
            let quoted = excerpt(table, total).await?;
            let cause = format!("the rows above `{quoted}` hold it several times over, so some must be subtotals");
            let hint = format!(
                "save the table without subtotals, or give {} and leave them out in a query",
                Opt::Totals.with("keep")
            );
            return Err(Error::new(ErrorCode::AmbiguousLayout, cause).at_line(total.line).with_hint(hint));
        }
        Verdict::None { last } => {
            if let Some(last) = last {
                let kept = format!(
                    "was read as data, since it is not the sum of the rows above; {} sets it aside",
                    Opt::Totals.with("skip")
                );
                let text = format!("the last row, {}, {kept}", quote(table, last).await?);
                warnings.push(Warning::new(WarningCode::LayoutAssumed, text));
            }
            return Ok(Vec::new());
        }
        Verdict::Mixed { sums, misses } => {
            (format!("does not sum the rows above it, though {} does", quote(table, sums).await?), misses)
        }
        Verdict::Unexplained(last) => ("is unlike the rows above it, but does not sum them".into(), last),
    };
    let cause = format!("`{}` has a word for total and {cause}", excerpt(table, place).await?);
    Err(Error::new(ErrorCode::AmbiguousLayout, cause).at_line(place.line).with_hint(totals_hint()))
}

async fn excerpt(table: &Table, place: Place) -> Result<String> {
    let raw = table.blob.read(place.start..place.start + u64::from(place.length)).await?;
    Ok(table.layout.dialect.excerpt(&raw, EXCERPT_CHARS))
}

async fn quote(table: &Table, place: Place) -> Result<String> {
    Ok(format!("`{}` on line {}", excerpt(table, place).await?, place.line))
}
