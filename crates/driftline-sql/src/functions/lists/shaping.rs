//! Lists that are made of the items of others.

use std::iter::{repeat, repeat_n};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Fields};
use datafusion::common::ScalarValue;

use super::rows::{
    Lists, as_integer, as_list, check_count, integer_at, is_list, is_whole, item_type, picked, pooled, row_in,
};
use crate::functions::{Call, Library, nested};
use crate::value::Value;
use crate::value::arrays::list_array;
use crate::value::cast::{coerce, unify};
use crate::value::kernel::{Arguments, Kernel};
use crate::value::types::{BOOLEAN, INTEGER, item_of, list_of, struct_of, tuple_field};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.custom("list_concat(list, …)", concatenate);
    library.alias("list_concat", &["list_cat", "array_concat", "array_cat"]);
    library.in_sql("list_append(list, item)", "list_concat(list, [item])");
    library.alias("list_append", &["array_append", "array_push_back", "list_push_back"]);
    library.in_sql("list_prepend(item, list)", "list_concat([item], list)");
    library.alias("list_prepend", &["array_prepend", "list_push_front"]);
    library.custom("array_push_front(list, item)", push_front);
    library.custom("array_slice(list, first, last[, step])", slice);
    library.alias("array_slice", &["list_slice"]);
    library.in_sql("array_pop_front(list)", "array_slice(list, 2, -1, 1)");
    library.alias("array_pop_front", &["list_pop_front"]);
    library.in_sql("array_pop_back(list)", "array_slice(list, 1, -2, 1)");
    library.alias("array_pop_back", &["list_pop_back"]);
    library.in_sql("list_reverse(list)", "array_slice(list, -1, 1, -1)");
    library.alias("list_reverse", &["array_reverse"]);
    library.custom("flatten(lists)", flatten);
    library.custom("list_resize(list, length[, filler])", resize);
    library.alias("list_resize", &["array_resize"]);
    library.custom("repeat(list, count)", repeat_list);
    library.in_sql("array_repeat(item, count)", "repeat([item], count)");
    library.alias("array_repeat", &["list_repeat"]);
    library.custom("list_select(list, positions)", select);
    library.alias("list_select", &["array_select"]);
    library.custom("list_where(list, tests)", keep_where);
    library.alias("list_where", &["array_where"]);
    library.custom("list_zip(list, …[, to_shortest])", zip);
    library.alias("list_zip", &["array_zip"]);
    library.section("");
    library.scalar("start of slice", |step: i64| if step < 0 { -1_i64 } else { 1 });
    library.scalar("end of slice", |step: i64| if step < 0 { 1_i64 } else { -1 });
    library.section("Lists");
}

/// A null counts as an empty list.
fn concatenate(call: &Call) -> Result<Option<Value>> {
    let Some(lists) = call.arguments.iter().map(as_list).collect::<Option<Vec<_>>>() else { return Ok(None) };
    if call.arguments.iter().all(|argument| argument.ty.is_null()) {
        return Ok(call.arguments.first().cloned());
    }
    let lists = unify(lists)?;
    let ty = lists[0].ty.clone();
    let kernel = Kernel::new("list_concat", |arguments| {
        let all = arguments.values.iter().map(Lists::of).collect::<Result<Vec<_>>>()?;
        let (items, starts) = pooled(all.iter().map(|lists| &lists.items))?;
        picked(&items, arguments.rows, |row| {
            let spans = all.iter().zip(&starts).map(move |(lists, start)| (lists.span(row).unwrap_or_default(), start));
            Ok(Some(spans.flat_map(|(span, start)| span.map(move |item| Some(start + item)))))
        })
    });
    Ok(Some(kernel.safe().call(lists.clone(), ty).taken_from(&lists)))
}

/// DuckDB has the list first, and DataFusion the item.
fn push_front(call: &Call) -> Result<Option<Value>> {
    let [first, second] = call.arguments else { return Ok(None) };
    let depth = |value: &Value| std::iter::successors(Some(&value.ty), |ty| item_of(ty)).count();
    let is_item_first = !first.ty.is_null() && depth(first) < depth(second);
    let (list, item) = if is_item_first { (second, first) } else { (first, second) };
    let lists = [nested::list(vec![item.clone()])?, list.clone()];
    concatenate(&Call { arguments: &lists, ..*call })
}

fn slice(call: &Call) -> Result<Option<Value>> {
    let (list, bounds) = match call.arguments {
        [list, first, last] if is_list(list) => (list, [first.clone(), last.clone(), Value::literal(1_i64)]),
        [list, first, last, step] => (list, [first.clone(), last.clone(), step.clone()]),
        _ => return Ok(None),
    };
    let bounds = bounds.iter().map(as_integer).collect::<Option<Vec<_>>>();
    let (Some(list), Some(bounds)) = (as_list(list), bounds) else { return Ok(None) };
    let kernel = Kernel::new("list_slice", |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        picked(&lists.items, arguments.rows, |row| {
            let bounds = [1, 2, 3].map(|position| integer_at(&arguments.values[position], row));
            let (Some(span), [Some(first), Some(last), Some(step)]) = (lists.span(row), bounds) else {
                return Ok(None);
            };
            sliced(span, first, last, step).map(Some)
        })
    });
    let ty = list.ty.clone();
    Ok(Some(kernel.call([vec![list], bounds].concat(), ty)))
}

/// Both bounds are in it. They count from 1, or back from -1.
fn sliced(span: Range<usize>, first: i64, last: i64, step: i64) -> Result<impl Iterator<Item = Option<usize>>> {
    if step == 0 {
        return Err(Fault::failed("the step of a slice cannot be 0").with_hint("give 1, or -1 to go backwards"));
    }
    let length = span.len() as i64;
    let [first, last] = [first, last].map(|bound| if bound < 0 { length + bound + 1 } else { bound });
    let (first, last) = if step > 0 { (first.max(1), last.min(length)) } else { (first.min(length), last.max(1)) };
    let is_empty = if step > 0 { first > last } else { first < last };
    let count = if is_empty { 0 } else { (last - first) / step + 1 };
    Ok((0..count).map(move |taken| Some(span.start + (first + taken * step - 1) as usize)))
}

fn flatten(call: &Call) -> Result<Option<Value>> {
    let [lists] = call.arguments else { return Ok(None) };
    let ty = match item_of(&lists.ty) {
        Some(DataType::Null) => list_of(DataType::Null),
        Some(inner @ DataType::List(_)) => inner.clone(),
        _ => return Ok(as_list(lists)),
    };
    let kernel = Kernel::new("flatten", |arguments| {
        let outer = Lists::of(&arguments.values[0])?;
        let inner = Lists::of(&outer.items)?;
        let items_of = |span: Range<usize>| span.flat_map(|list| inner.span(list).unwrap_or_default()).map(Some);
        picked(&inner.items, arguments.rows, |row| Ok(outer.span(row).map(items_of)))
    });
    Ok(Some(kernel.safe().call([coerce(lists.clone(), &list_of(ty.clone()))?], ty)))
}

fn resize(call: &Call) -> Result<Option<Value>> {
    let (list, length, filler) = match call.arguments {
        [list, length] => (list, length, Value::null()),
        [list, length, filler] => (list, length, filler.clone()),
        _ => return Ok(None),
    };
    let (Some(list), Some(length)) = (as_list(list), as_integer(length)) else { return Ok(None) };
    let item = Some(item_type(&list)).filter(|ty| !ty.is_null()).unwrap_or_else(|| filler.ty.clone());
    let kernel = Kernel::new("list_resize", |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        let fillers = &arguments.values[2];
        let (items, _) = pooled([&lists.items, fillers])?;
        picked(&items, arguments.rows, |row| {
            let length = integer_at(&arguments.values[1], row).unwrap_or(0);
            let length = usize::try_from(length)
                .map_err(|_| Fault::failed(format!("a list cannot have {length} items")).with_hint("give 0 or more"))?;
            let filler = lists.items.len() + row_in(fillers, row);
            Ok(lists.span(row).map(|span| span.chain(repeat(filler)).take(length).map(Some)))
        })
    });
    let ty = list_of(item.clone());
    Ok(Some(kernel.call([coerce(list, &ty)?, length, coerce(filler, &item)?], ty)))
}

fn repeat_list(call: &Call) -> Result<Option<Value>> {
    let [list, count] = call.arguments else { return Ok(None) };
    let Some(count) = as_integer(count).filter(|_| is_list(list)) else { return Ok(None) };
    let kernel = Kernel::new("list_repeat", |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        picked(&lists.items, arguments.rows, |row| {
            let Some((span, count)) = lists.span(row).zip(integer_at(&arguments.values[1], row)) else {
                return Ok(None);
            };
            let count = if span.is_empty() { 0 } else { usize::try_from(count).unwrap_or(0) };
            check_count(count.saturating_mul(span.len()))?;
            Ok(Some(repeat_n(span, count).flatten().map(Some)))
        })
    });
    Ok(Some(kernel.call([list.clone(), count], list.ty.clone())))
}

fn select(call: &Call) -> Result<Option<Value>> {
    let [Some(list), Some(positions)] = two_lists(call) else { return Ok(None) };
    if !is_whole(&item_type(&positions)) {
        return Ok(None);
    }
    let kernel = Kernel::new("list_select", |arguments| {
        let (lists, positions) = with_choices(arguments)?;
        picked(&lists.items, arguments.rows, |row| {
            let offset = |choice| usize::try_from(integer_at(&positions.items, choice)?.checked_sub(1)?).ok();
            let spans = lists.span(row).zip(positions.span(row));
            Ok(spans.map(|(span, choices)| choices.map(move |choice| span.clone().nth(offset(choice)?))))
        })
    });
    let ty = list.ty.clone();
    Ok(Some(kernel.call([list, coerce(positions, &list_of(INTEGER))?], ty)))
}

fn keep_where(call: &Call) -> Result<Option<Value>> {
    let [Some(list), Some(tests)] = two_lists(call) else { return Ok(None) };
    let kernel = Kernel::new("list_where", |arguments| {
        let (lists, tests) = with_choices(arguments)?;
        let passes = tests.items.as_boolean();
        picked(&lists.items, arguments.rows, |row| {
            Ok(lists.span(row).zip(tests.span(row)).map(|(span, choices)| {
                let items = span.map(Some).chain(repeat(None));
                items.zip(choices).filter(|(_, choice)| passes.value(*choice)).map(|(item, _)| item)
            }))
        })
    });
    let ty = list.ty.clone();
    Ok(Some(kernel.call([list, coerce(tests, &list_of(BOOLEAN))?], ty)))
}

pub(super) fn two_lists(call: &Call) -> [Option<Value>; 2] {
    if let [first, second] = call.arguments { [first, second].map(as_list) } else { [None, None] }
}

/// The lists, and those that choose among their items.
fn with_choices(arguments: &Arguments) -> Result<(Lists, Lists)> {
    let choices = Lists::of(&arguments.values[1])?;
    if choices.items.null_count() > 0 {
        return Err(Fault::failed("the list that chooses the items holds a null")
            .with_hint("list_filter leaves out the items for which its test is null"));
    }
    Ok((Lists::of(&arguments.values[0])?, choices))
}

fn zip(call: &Call) -> Result<Option<Value>> {
    let (lists, to_shortest) = match call.arguments {
        [lists @ .., last] if last.ty == BOOLEAN && last.constant().is_some() => {
            (lists, last.constant() == Some(&ScalarValue::Boolean(Some(true))))
        }
        lists => (lists, false),
    };
    let lists = lists.iter().map(as_list).collect::<Option<Vec<_>>>();
    let Some(lists) = lists.filter(|lists| !lists.is_empty()) else { return Ok(None) };
    let tuple = struct_of(lists.iter().enumerate().map(|(position, list)| (tuple_field(position), item_type(list))));
    let name = if to_shortest { "list_zip to shortest" } else { "list_zip" };
    let json_fields =
        lists.iter().enumerate().flat_map(|(at, list)| nested::json_paths(&tuple_field(at), list)).collect();
    let kernel = Kernel::new(name, move |arguments| zipped(arguments, to_shortest));
    Ok(Some(Value { json_fields, ..kernel.safe().call(lists, list_of(tuple)) }))
}

fn zipped(arguments: &Arguments, to_shortest: bool) -> Result<ArrayRef> {
    let all = arguments.values.iter().map(Lists::of).collect::<Result<Vec<_>>>()?;
    let length_of = |row: usize| {
        let lengths = all.iter().map(|lists| lists.span(row).unwrap_or_default().len());
        if to_shortest { lengths.min() } else { lengths.max() }.unwrap_or(0)
    };
    let lengths: Vec<usize> = (0..arguments.rows).map(length_of).collect();
    let column = |lists: &Lists| {
        let padded = |row| lists.span(row).unwrap_or_default().map(Some).chain(repeat(None)).take(lengths[row]);
        Ok(Arc::clone(picked(&lists.items, arguments.rows, |row| Ok(Some(padded(row))))?.as_list::<i32>().values()))
    };
    let columns = all.iter().map(column).collect::<Result<_>>()?;
    let fields =
        if let Some(DataType::Struct(fields)) = item_of(arguments.result) { fields.clone() } else { Fields::empty() };
    list_array(OffsetBuffer::from_lengths(lengths), Arc::new(StructArray::try_new(fields, columns, None)?), None)
}
