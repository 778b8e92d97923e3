//! Takes the rows that have a misfit out of a batch.

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::compute::FilterBuilder;
use driftline_core::source::{Decoded, Violation, ReadRequest, Reading};
use driftline_core::{Reject, Result};
use driftline_values::Misfit;

/// The columns that must be decoded, each with its reading and whether its array is wanted.
pub fn columns_to_decode(request: &ReadRequest) -> impl Iterator<Item = (usize, &Reading, bool)> {
    request.plan.columns.iter().enumerate().filter_map(|(index, reading)| {
        let (reading, wanted) = (reading.as_ref()?, request.wanted.binary_search(&index).is_ok());
        (wanted || reading.may_reject).then_some((index, reading, wanted))
    })
}

pub fn as_misfit(objection: &Violation) -> (&str, Misfit) {
    (&objection.column, Misfit { row: objection.row, reason: objection.reason.clone() })
}

/// Each row is rejected for the first of its `misfits`, which come with the names of their columns.
pub fn sift(
    columns: Vec<ArrayRef>,
    lines: Int64Array,
    misfits: Vec<(&str, Misfit)>,
    raw_line: impl Fn(usize) -> String,
) -> Result<Decoded> {
    let mut rejects = Vec::new();
    if misfits.is_empty() {
        return Ok(Decoded { columns, lines, rejects, padded: 0 });
    }
    let mut kept = vec![true; lines.len()];
    for (column, Misfit { row, reason }) in misfits {
        if std::mem::replace(&mut kept[row], false) {
            let row_number = lines.value(row).cast_unsigned();
            rejects.push(Reject { row_number, raw_line: raw_line(row), column_name: Some(column.into()), reason });
        }
    }
    rejects.sort_by_key(|reject| reject.row_number);
    let filter = FilterBuilder::new(&BooleanArray::from(kept)).optimize().build();
    let columns = columns.iter().map(|array| filter.filter(array)).collect::<Result<_, _>>()?;
    Ok(Decoded { columns, lines: filter.filter(&lines)?.as_primitive().clone(), rejects, padded: 0 })
}

#[cfg(test)]
pub(crate) mod testing {
    use std::sync::Arc;

    use driftline_core::source::{ReadPlan, Source};
    use driftline_values::json_texts;
    use futures::TryStreamExt;

    use super::*;

    pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(work)
    }

    pub(crate) fn readings(types: &[&str]) -> ReadPlan {
        let columns = types.iter().map(|ty| Some(Reading::new("column", ty.parse().unwrap())));
        ReadPlan { columns: columns.collect(), pad_short_rows: false }
    }

    /// In order of line, each row as `line: json|json` and each reject as `line! raw -> reason`.
    /// A column that may reject is checked but not wanted.
    pub(crate) fn rows(source: &Arc<dyn Source>, plan: ReadPlan) -> Result<Vec<String>> {
        let is_wanted = |index: &usize| plan.columns[*index].as_ref().is_some_and(|reading| !reading.may_reject);
        let wanted: Vec<usize> = (0..plan.columns.len()).filter(is_wanted).collect();
        let request = ReadRequest::new(plan, wanted);
        let (profile, mut rows) = (block_on(source.profile())?, Vec::new());
        for split in &profile.splits {
            let batches: Vec<Decoded> =
                block_on(async { source.read(split, request.clone()).await?.try_collect().await })?;
            for Decoded { columns, lines, rejects, .. } in batches {
                let texts: Vec<_> = columns.iter().map(|array| json_texts(array, &mut Vec::new()).unwrap()).collect();
                for (row, line) in lines.values().iter().enumerate() {
                    let cells: Vec<_> = texts.iter().map(|texts| texts[row].as_deref().unwrap_or("null")).collect();
                    rows.push((line.cast_unsigned(), format!("{line}: {}", cells.join("|"))));
                }
                for Reject { row_number, raw_line, reason, .. } in rejects {
                    rows.push((row_number, format!("{row_number}! {raw_line} -> {reason}")));
                }
            }
        }
        assert_eq!(rows.len() as u64, profile.rows());
        rows.sort_by_key(|(line, _)| *line);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }
}
