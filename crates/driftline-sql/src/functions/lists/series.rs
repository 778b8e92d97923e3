//! `range`, which leaves its end out, and `generate_series`, as lists.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, IntervalMonthDayNanoType};

use super::rows::{check_count, integer_at, lists_of, row_in};
use crate::functions::Library;
use crate::value::intervals::Interval;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::instant_of;
use crate::value::types::{INTEGER, INTERVAL, TIMESTAMP, item_of, list_of, name_of, timestamptz};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.in_sql("range(stop)", "range(0, stop, 1)");
    library.in_sql("range(start, stop)", "range(start, stop, 1)");
    library.in_sql("generate_series(stop)", "generate_series(0, stop, 1)");
    library.in_sql("generate_series(start, stop)", "generate_series(start, stop, 1)");
    for (usage, has_stop) in [("range(start, stop, step)", false), ("generate_series(start, stop, step)", true)] {
        for (ty, step) in [(INTEGER, INTEGER), (TIMESTAMP, INTERVAL), (timestamptz(), INTERVAL)] {
            let name = format!("{}/{}", if has_stop { "generate_series" } else { "range" }, name_of(&ty));
            let kernel = Kernel::new(&name, move |arguments| series(arguments, has_stop));
            library.kernel_form(usage, &[ty.clone(), ty.clone(), step], list_of(ty), kernel);
        }
    }
}

enum Step {
    Fixed(i128),
    /// Each is taken from the moment before, so a series that meets a short month stays on its last day's number.
    WithMonths(Interval),
}

/// Timestamps are worked out as their microseconds.
fn series(arguments: &Arguments, has_stop: bool) -> Result<ArrayRef> {
    let starts = cast(&arguments.values[0], &INTEGER)?;
    let stops = cast(&arguments.values[1], &INTEGER)?;
    let mut items = Vec::new();
    let mut lengths = Vec::with_capacity(arguments.rows);
    for row in 0..arguments.rows {
        let before = items.len();
        let bounds = integer_at(&starts, row).zip(integer_at(&stops, row));
        let Some(((start, stop), step)) = bounds.zip(step_at(&arguments.values[2], row)?) else {
            lengths.push(None);
            continue;
        };
        match step {
            Step::Fixed(step) => add_fixed(&mut items, start, stop, step, has_stop)?,
            Step::WithMonths(step) => add_by_months(&mut items, start, stop, step, has_stop)?,
        }
        lengths.push(Some(items.len() - before));
    }
    let items: ArrayRef = Arc::new(Int64Array::from(items));
    lists_of(&lengths, cast(&items, item_of(arguments.result).unwrap_or(&DataType::Null))?)
}

fn step_at(steps: &ArrayRef, row: usize) -> Result<Option<Step>> {
    let Some(lengths) = steps.as_primitive_opt::<IntervalMonthDayNanoType>() else {
        return Ok(integer_at(steps, row).map(|step| Step::Fixed(step.into())));
    };
    let row = row_in(lengths, row);
    if lengths.is_null(row) {
        return Ok(None);
    }
    let step = Interval::from(lengths.value(row));
    let signs = [step.months, step.days, step.micros].map(i64::signum);
    if signs.contains(&1) && signs.contains(&-1) {
        return Err(Fault::failed(format!("a series cannot step by {step}, which goes both ways"))
            .with_hint("step by whole months, and subtract the days from each result"));
    }
    Ok(Some(if step.months == 0 { Step::Fixed(step.length()) } else { Step::WithMonths(step) }))
}

fn add_fixed(items: &mut Vec<i64>, start: i64, stop: i64, step: i128, has_stop: bool) -> Result<()> {
    let start = i128::from(start);
    let distance = (i128::from(stop) - start) * step.signum() - i128::from(!has_stop);
    if step == 0 || distance < 0 {
        return Ok(());
    }
    let count = usize::try_from(distance / step.abs() + 1).unwrap_or(usize::MAX);
    check_count(items.len().saturating_add(count))?;
    items.extend((0..count).map(|taken| (start + taken as i128 * step) as i64));
    Ok(())
}

fn add_by_months(items: &mut Vec<i64>, start: i64, stop: i64, step: Interval, has_stop: bool) -> Result<()> {
    let mut next = start;
    while if next == stop { has_stop } else { (next < stop) == (step.months > 0) } {
        items.push(next);
        next = step.after(instant_of(next)?.naive_utc())?.and_utc().timestamp_micros();
    }
    check_count(items.len())
}
