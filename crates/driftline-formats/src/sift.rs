//! Takes the rows that have a misfit out of a batch.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::compute::FilterBuilder;
use async_trait::async_trait;
use driftline_core::source::{Decoded, ReadRequest, Reading, RowText};
use driftline_core::{Reject, Result};
use driftline_values::Misfit;

/// The columns that must be decoded, each with its reading and whether its array is wanted.
pub fn columns_to_decode(request: &ReadRequest) -> impl Iterator<Item = (usize, &Reading, bool)> {
    request.plan.columns.iter().enumerate().filter_map(|(index, reading)| {
        let reading = reading.as_ref()?;
        let wanted = request.wanted.binary_search(&index).is_ok();
        (wanted || reading.may_reject).then_some((index, reading, wanted))
    })
}

/// Each row is rejected for the first of its `misfits`, which come with the names of their columns. Also gives the
/// positions that the kept rows had, unless all were kept.
pub fn sift(
    columns: Vec<ArrayRef>,
    lines: Int64Array,
    misfits: Vec<(&str, Misfit)>,
    raw_line: impl Fn(usize) -> String,
) -> Result<(Decoded, Option<Vec<usize>>)> {
    let mut decoded = Decoded { columns, lines, rejects: Vec::new(), padded: Vec::new(), text: None };
    if misfits.is_empty() {
        return Ok((decoded, None));
    }
    let mut is_kept = vec![true; decoded.lines.len()];
    for (column, Misfit { row, code, reason }) in misfits {
        if std::mem::replace(&mut is_kept[row], false) {
            let row_number = decoded.lines.value(row).cast_unsigned();
            let column_name = Some(column.into());
            decoded.rejects.push(Reject { row_number, raw_line: raw_line(row), column_name, code, reason });
        }
    }
    decoded.rejects.sort_by_key(|reject| reject.row_number);
    let is_kept = BooleanArray::from(is_kept);
    let filter = FilterBuilder::new(&is_kept).optimize().build();
    decoded.columns = decoded.columns.iter().map(|array| filter.filter(array)).collect::<Result<_, _>>()?;
    decoded.lines = filter.filter(&decoded.lines)?.as_primitive().clone();
    Ok((decoded, Some(is_kept.values().set_indices().collect())))
}

/// The text of the rows that [`sift`] has `kept`, from a `raw_line` that goes by the positions before it.
pub fn row_text(
    kept: Option<Vec<usize>>,
    raw_line: impl Fn(usize) -> String + Send + Sync + 'static,
) -> Arc<dyn RowText> {
    Arc::new(KeptText { kept, raw_line: Box::new(raw_line) })
}

/// The position that a kept row had before [`sift`].
pub(crate) fn original_position(kept: Option<&[usize]>, row: usize) -> usize {
    kept.map_or(row, |kept| kept[row])
}

struct KeptText {
    kept: Option<Vec<usize>>,
    raw_line: Box<dyn Fn(usize) -> String + Send + Sync>,
}

impl fmt::Debug for KeptText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeptText").finish_non_exhaustive()
    }
}

#[async_trait]
impl RowText for KeptText {
    async fn raw_lines(&self, rows: &[usize]) -> Result<Vec<String>> {
        Ok(rows.iter().map(|row| (self.raw_line)(original_position(self.kept.as_deref(), *row))).collect())
    }
}

#[cfg(test)]
pub(crate) mod testing {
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
        let profile = block_on(source.profile())?;
        let mut rows = Vec::new();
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
