//! A target's rejects as rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::SchemaRef;
use driftline_core::{Column, KeptReject, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};

use super::parse_alone;
use crate::request::RejectsOptions;

const BATCH_ROWS: usize = 1024;

/// Oldest load first.
pub(crate) async fn rejects(
    target: &str,
    options: &RejectsOptions,
) -> Result<(SchemaRef, BoxStream<'static, Result<RecordBatch>>)> {
    let rejects = parse_alone(target, options.table.as_deref())?.existing().await?.rejects().await?;
    let load = options.load;
    let rejects = rejects.try_filter(move |reject| future::ready(load.is_none_or(|load| load == reject.load_id)));
    if options.summary {
        let summary = summary(rejects.boxed()).await?;
        return Ok((summary.schema(), stream::iter([Ok(summary)]).boxed()));
    }
    let batches = rejects.try_chunks(BATCH_ROWS).map(|chunk| to_batch(&chunk.map_err(|error| error.1)?));
    Ok((to_batch(&[])?.schema(), batches.boxed()))
}

/// The columns of every target's rejects.
pub(crate) fn reject_columns() -> Result<Vec<Column>> {
    Ok(to_batch(&[])?.schema().fields().iter().map(|field| Column::from_field(field)).collect())
}

/// A reason without the value that it starts with, or the detail that it ends with.
fn kind_of(reason: &str) -> String {
    let general = reason.split("; ").next().filter(|_| !reason.starts_with('`')).unwrap_or(reason);
    match (general.find('`'), general.rsplit_once("` ")) {
        (Some(start), Some((_, rest))) if start == 0 || general[..start].ends_with(", and ") => {
            format!("{}the value {rest}", &general[..start])
        }
        _ => general.into(),
    }
}

/// The largest groups first.
async fn summary(mut rejects: BoxStream<'static, Result<KeptReject>>) -> Result<RecordBatch> {
    let mut groups = BTreeMap::<(String, Option<String>, String), (i64, KeptReject)>::new();
    while let Some(reject) = rejects.try_next().await? {
        let key = (kind_of(&reject.reason), reject.column_name.clone(), reject.source_file.clone());
        groups.entry(key).or_insert((0, reject)).0 += 1;
    }
    let mut groups: Vec<_> =
        groups.into_iter().map(|((reason, ..), (count, first))| (count, KeptReject { reason, ..first })).collect();
    groups.sort_by_key(|(count, _)| -count);
    let (counts, firsts): (Vec<i64>, Vec<KeptReject>) = groups.into_iter().unzip();
    let firsts = to_batch(&firsts)?;
    let mut columns = vec![("rejects", Arc::new(Int64Array::from(counts)) as ArrayRef)];
    for (name, shown) in [
        ("reason", "reason"),
        ("column_name", "column_name"),
        ("source_file", "source_file"),
        ("row_number", "first_row"),
        ("reason_code", "reason_code"),
    ] {
        columns.extend(firsts.column_by_name(name).map(|values| (shown, Arc::clone(values))));
    }
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, values)| (name, values, true)))?)
}

fn to_batch(rejects: &[KeptReject]) -> Result<RecordBatch> {
    let texts =
        |text: fn(&KeptReject) -> Option<&str>| Arc::new(rejects.iter().map(text).collect::<StringArray>()) as ArrayRef;
    let numbers = |number: fn(&KeptReject) -> u64| {
        Arc::new(rejects.iter().map(|reject| number(reject).cast_signed()).collect::<Int64Array>()) as ArrayRef
    };
    let times =
        TimestampMicrosecondArray::from_iter_values(rejects.iter().map(|reject| reject.loaded_at.timestamp_micros()));
    let columns = [
        ("job", texts(|reject| Some(&reject.job))),
        ("load_id", numbers(|reject| reject.load_id)),
        ("loaded_at", Arc::new(times.with_timezone("UTC"))),
        ("source_file", texts(|reject| Some(&reject.source_file))),
        ("row_number", numbers(|reject| reject.row_number)),
        ("raw_line", texts(|reject| Some(&reject.raw_line))),
        ("column_name", texts(|reject| reject.column_name.as_deref())),
        ("reason", texts(|reject| Some(&reject.reason))),
        ("reason_code", texts(|reject| Some(reject.reason_code.as_str()))),
    ];
    Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true)))?)
}
