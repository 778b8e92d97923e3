//! Gives stored values another type. Text is read as a load would read it, by what all of it shows.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{not, nullif};
use arrow::datatypes::Int64Type;
use driftline_contract::{ColumnRule, Contract, Input, Purpose, Rules, judge};
use driftline_core::evidence::Evidence;
use driftline_core::ledger::Attempt;
use driftline_core::source::{Offer, Profile, Reading, SourceColumn, Split};
use driftline_core::{Column, DriftKind, Error, ReadOptions, Result, Type, Verdict, audit};
use driftline_values::{Cells, Decoder, Misfit, Observer, Path, Span, convert};

#[derive(Debug)]
pub(super) enum Cast {
    /// Between types that have values in common, and to text.
    Exact,
    /// By the values' text.
    Parsed(Box<Decoder>, StoredText),
}

/// Which values of a column are not as a file wrote them.
#[derive(Clone, Debug, Default)]
pub(super) struct StoredText {
    pub null_values: Vec<String>,
    /// The column held numbers until this load made it text. Those have a point, whatever mark the files have.
    pub printed_before: Option<u64>,
}

/// Whether the column's values are read from their text to become `to`.
pub(super) fn is_read(from: &Type, to: &Type) -> bool {
    matches!(from, Type::String(_)) && !to.is_textual() && !matches!(to, Type::List(_) | Type::Struct(_))
}

/// The load that last made a column of numbers one of text.
pub(super) fn printed_before(history: &[Attempt], section: Option<&str>, name: &str) -> Option<u64> {
    let changes = history.iter().flat_map(|attempt| attempt.columns.iter().map(|change| (attempt.load_id, change)));
    let mut own = changes.filter(|(_, change)| change.name == name && change.section.as_deref() == section).rev();
    let (load_id, last) = own.next()?;
    (last.ty == Type::TEXT && own.next()?.1.ty.is_number()).then_some(load_id)
}

impl Cast {
    /// For a column that is not text. `20310304` can be a date, `1` true, and a timestamp an instant in a zone.
    pub(super) fn of_typed(from: &Type, to: &Column, first_year: Option<u16>) -> Result<Self> {
        let is_spelled = from.is_integer() && (to.ty.has_date() || matches!(to.ty, Type::Boolean | Type::Time));
        let gains_zone = matches!(from, Type::Date | Type::Timestamp) && to.ty == Type::TimestampTz;
        if !is_spelled && !gains_zone {
            return Ok(Self::Exact);
        }
        let mut reading = Reading::new(&to.name, to.ty.clone());
        reading.pattern = to.pattern.clone().filter(|_| is_spelled);
        reading.conventions.first_year = first_year;
        Self::of_text(reading, to, StoredText::default())
    }

    pub(super) fn of_text(reading: Reading, to: &Column, text: StoredText) -> Result<Self> {
        let reading = Reading {
            ty: to.ty.clone(),
            time_zone: to.annotations.time_zone.clone(),
            // A number would lose its leading zeros for good.
            declared: !to.ty.is_number(),
            required: false,
            ..reading
        };
        // Dates that were once stored as such are in ISO form, whatever the pattern.
        Ok(Self::Parsed(Box::new(Decoder::new(&reading, Path::Fast)?.with_native_dates()), text))
    }

    /// The values of the batch's column at `place`. Those that `to` does not hold are null, and are added to `misfits`.
    pub(super) fn apply(
        &self,
        batch: &RecordBatch,
        place: usize,
        to: &Type,
        misfits: &mut Vec<Misfit>,
    ) -> Result<ArrayRef> {
        let Self::Parsed(decoder, text) = self else { return convert(batch.column(place), to, misfits) };
        let texts = convert(batch.column(place), &Type::TEXT, misfits)?;
        let is_printed = text.printed_rows(batch);
        let spans = text.written(texts.as_string(), is_printed.as_ref());
        let decoded = decoder.decode(Cells { text: texts.as_string::<i32>().value_data(), spans: &spans }, misfits)?;
        let Some(is_printed) = is_printed else { return Ok(decoded) };
        let printed = convert(&nullif(&texts, &not(&is_printed)?)?, to, misfits)?;
        Ok(zip(&is_printed, &printed, &decoded)?)
    }
}

impl StoredText {
    fn printed_rows(&self, batch: &RecordBatch) -> Option<BooleanArray> {
        let before = self.printed_before?.cast_signed();
        let loads = batch.column_by_name(audit::LOAD_ID)?.as_primitive_opt::<Int64Type>()?;
        Some(loads.iter().map(|load| Some(load.is_some_and(|load| load < before))).collect())
    }

    /// With an empty span for each other value.
    fn written(&self, texts: &StringArray, is_printed: Option<&BooleanArray>) -> Vec<Span> {
        let is_written = |row: usize| {
            texts.is_valid(row)
                && !is_printed.is_some_and(|is_printed| is_printed.value(row))
                && self.null_values.iter().all(|null| null != texts.value(row))
        };
        let span = |(row, ends): (usize, &[i32])| match is_written(row) {
            true => Span { start: ends[0].cast_unsigned(), end: ends[1].cast_unsigned() },
            false => Span::default(),
        };
        texts.value_offsets().windows(2).enumerate().map(span).collect()
    }

    /// Looks at the batch's column of text at `place`.
    pub(super) fn observe(&self, batch: &RecordBatch, place: usize, observer: &mut Observer) {
        let texts = batch.column(place).as_string::<i32>();
        let spans = self.written(texts, self.printed_rows(batch).as_ref());
        observer.observe(Cells { text: texts.value_data(), spans: &spans }, &vec![0; spans.len()]);
    }
}

/// What the judge makes of stored text under one of a contract's rules: the column, and how to read it.
pub(super) fn judge_text(
    contract: &Contract,
    rule: &ColumnRule,
    evidence: Evidence,
    options: &ReadOptions,
    remembered: &ReadOptions,
) -> Result<(Column, Reading)> {
    let mut contract = contract.clone();
    contract.columns = vec![rule.clone()];
    contract.curated = false;
    let profile = Profile {
        splits: vec![Split { rows: evidence.values + evidence.nulls + evidence.markers, ..Split::default() }],
        columns: vec![SourceColumn { header: rule.column.name.clone(), offer: Offer::Text(Box::new(evidence)) }],
        // Nothing tells any more what separated the values.
        allows_decimal_commas: true,
        ..Profile::default()
    };
    let rules = Rules {
        purpose: Purpose::Load,
        contract: Some(&contract),
        verdicts: &[(DriftKind::Widened, Verdict::Reject)],
        remembered: Some(remembered),
        ..Rules::default()
    };
    let mut judgement = judge(&[Input { name: "", profile: &profile, options, has_catalogue: false }], &rules);
    if let Some(refusal) = judgement.refusals.into_iter().next() {
        return Err(refusal.error.reworded(|cause| cause.trim_start_matches("line 0: ").into()));
    }
    let reading = judgement.files.first().and_then(|file| file.read.columns.first()?.clone());
    judgement.columns.pop().zip(reading).ok_or_else(|| Error::internal("the judge has left out a stored column"))
}
