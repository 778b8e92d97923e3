//! Sorting the items of each list.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;

use super::rows::{Lists, as_list, keys, picked};
use crate::functions::{Call, Library};
use crate::value::Value;
use crate::value::compare::NULLS_LAST;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::Output;
use crate::value::types::{INTEGER, list_of};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.custom("list_sort(list[, 'desc'][, 'nulls first'])", |call| sort(call, NULLS_LAST));
    library.alias("list_sort", &["array_sort"]);
    library.custom("list_reverse_sort(list[, 'nulls first'])", |call| sort(call, NULLS_LAST.desc()));
    library.alias("list_reverse_sort", &["array_reverse_sort"]);
    library.custom("list_grade_up(list)", grade);
    library.alias("list_grade_up", &["array_grade_up", "grade_up"]);
}

fn sort(call: &Call, usual: SortOptions) -> Result<Option<Value>> {
    let Some((list, options)) = list_and_options(call, usual)? else { return Ok(None) };
    let kernel = Kernel::new(&format!("list_sort {options}"), move |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        let order_of = sorter(&lists, options)?;
        picked(&lists.items, arguments.rows, |row| Ok(order_of(row).map(|order| order.into_iter().map(Some))))
    });
    let ty = list.ty.clone();
    Ok(Some(kernel.safe().call([list], ty)))
}

/// The positions of the items, in the order that would sort them.
fn grade(call: &Call) -> Result<Option<Value>> {
    let Some((list, options)) = list_and_options(call, NULLS_LAST)? else { return Ok(None) };
    let run = move |arguments: &Arguments| -> Result<ArrayRef> {
        let lists = Lists::of(&arguments.values[0])?;
        let order_of = sorter(&lists, options)?;
        let positions = |row: usize| {
            let start = lists.span(row)?.start;
            Some(order_of(row)?.into_iter().map(|item| Some((item - start + 1) as i64)).collect::<Vec<_>>())
        };
        Output::to_array((0..arguments.rows).map(positions).collect())
    };
    Ok(Some(Kernel::new(&format!("list_grade_up {options}"), run).safe().call([list], list_of(INTEGER))))
}

fn list_and_options(call: &Call, mut options: SortOptions) -> Result<Option<(Value, SortOptions)>> {
    let Some(list) = call.arguments.first().and_then(as_list) else { return Ok(None) };
    list.refuse_if_in_doubt("ordered")?;
    for word in call.arguments.iter().skip(1) {
        options = match word.constant_text().map(str::to_lowercase).as_deref() {
            Some("asc" | "ascending") => options.asc(),
            Some("desc" | "descending") => options.desc(),
            Some("nulls first" | "nulls_first") => options.nulls_first(),
            Some("nulls last" | "nulls_last") => options.nulls_last(),
            _ => {
                return Err(Fault::invalid(format!("`{}` does not know this order", call.name))
                    .with_hint("write 'asc', 'desc', 'nulls first' or 'nulls last'"));
            }
        };
    }
    Ok(Some((list, options)))
}

/// Gives a row's items in order. Within an item, a null is greater than any value whatever the options.
fn sorter(lists: &Lists, options: SortOptions) -> Result<impl Fn(usize) -> Option<Vec<usize>>> {
    let keys = keys(&lists.items)?;
    let compare = move |a: &usize, b: &usize| match (lists.has_value(*a), lists.has_value(*b)) {
        (true, true) if options.descending => keys.row(*b).cmp(&keys.row(*a)),
        (true, true) => keys.row(*a).cmp(&keys.row(*b)),
        (false, false) => Ordering::Equal,
        (is_present, _) if is_present == options.nulls_first => Ordering::Greater,
        _ => Ordering::Less,
    };
    Ok(move |row: usize| {
        let mut order: Vec<usize> = lists.span(row)?.collect();
        order.sort_by(&compare);
        Some(order)
    })
}
