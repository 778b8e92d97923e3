//! Looking for items in lists, and lists as sets.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, make_comparator};
use arrow::row::{Row, Rows};

use super::rows::{Lists, as_integer, as_list, integer_at, is_list, item_type, keys, picked, pooled, row_in};
use super::shaping::two_lists;
use crate::Result;
use crate::functions::{Call, Library};
use crate::value::Value;
use crate::value::cast::{coerce, type_of_all};
use crate::value::compare::{NULLS_LAST, keys_of};
use crate::value::kernel::{Arguments, Kernel};
use crate::value::types::{BOOLEAN, INTEGER, TEXT, concrete, list_of};

pub(super) fn define(library: &mut Library) {
    library.custom("list_contains(list, item)", contains);
    library.alias("list_contains", &["list_has", "array_contains", "array_has"]);
    library.custom("contains(list, item)", |call| {
        if call.arguments.first().is_some_and(is_list) { contains(call) } else { Ok(None) }
    });
    library.custom("list_position(list, item)", position);
    library.alias("list_position", &["list_indexof", "array_position", "array_indexof"]);
    library.custom("list_has_all(list, items)", |call| overlap(call, "list_has_all", |it| has_items(it, true)));
    library.alias("list_has_all", &["array_has_all"]);
    library.custom("list_has_any(list, items)", |call| overlap(call, "list_has_any", |it| has_items(it, false)));
    library.alias("list_has_any", &["array_has_any", "arrays_overlap"]);
    library.custom("list_intersect(list, other)", intersect);
    library.alias("list_intersect", &["array_intersect"]);
    library.custom("list_distinct(list)", distinct);
    library.alias("list_distinct", &["array_distinct"]);
    library.in_sql("list_unique(list)", "array_length(list_distinct(list))");
    library.alias("list_unique", &["array_unique"]);
    library.section("");
    library.custom("<@", |call| {
        let swapped: Vec<Value> = call.arguments.iter().rev().cloned().collect();
        overlap(&Call { arguments: &swapped, ..*call }, "list_has_all", |it| has_items(it, true))
    });
    library.section("Lists");
}

/// The list, with items of the type that it shares with the item, and the item in that type.
fn with_item(list: &Value, item: &Value) -> Result<Option<[Value; 2]>> {
    let Some(list) = as_list(list) else { return Ok(None) };
    let of_items = item_type(&list);
    let ty = concrete(&type_of_all(&[Value::null_of(&of_items)?, item.clone()])?);
    if of_items == TEXT && ty != TEXT {
        list.refuse_if_in_doubt("compared")?;
    }
    Ok(Some([coerce(list, &list_of(ty.clone()))?, coerce(item.clone(), &ty)?]))
}

fn contains(call: &Call) -> Result<Option<Value>> {
    let [list, item] = call.arguments else { return Ok(None) };
    let kernel = Kernel::new("list_contains", |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        let items = &arguments.values[1];
        let positions = search(&lists, items, arguments.rows, |_| Some(1))?;
        let answer = |row: usize| {
            let is_known = lists.span(row)?.is_empty() || items.is_valid(row_in(items, row));
            is_known.then(|| positions.is_valid(row))
        };
        Ok(Arc::new((0..arguments.rows).map(answer).collect::<BooleanArray>()))
    });
    Ok(with_item(list, item)?.map(|arguments| kernel.safe().call(arguments, BOOLEAN)))
}

/// It finds a null too. As in DataFusion, a third argument is the position to begin at.
fn position(call: &Call) -> Result<Option<Value>> {
    let (list, item, start) = match call.arguments {
        [list, item] => (list, item, Some(Value::literal(1_i64))),
        [list, item, start] => (list, item, as_integer(start)),
        _ => return Ok(None),
    };
    let (Some([list, item]), Some(start)) = (with_item(list, item)?, start) else { return Ok(None) };
    let kernel = Kernel::new("list_position", |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        let start = |row| integer_at(&arguments.values[2], row);
        Ok(Arc::new(search(&lists, &arguments.values[1], arguments.rows, start)?))
    });
    Ok(Some(kernel.safe().call([list, item, start], INTEGER)))
}

/// The first position, from each row's start on, of its item in its list.
fn search(lists: &Lists, sought: &ArrayRef, rows: usize, start: impl Fn(usize) -> Option<i64>) -> Result<Int64Array> {
    let sought = keys_of(sought)?;
    let order = make_comparator(&keys_of(&lists.items)?, &sought, NULLS_LAST)?;
    let find = |row: usize| {
        let start = start(row)?;
        let mut items = (1..).zip(lists.span(row)?);
        items.find(|(at, item)| *at >= start && order(*item, row_in(&sought, row)).is_eq()).map(|(at, _)| at)
    };
    Ok((0..rows).map(find).collect())
}

/// Both lists in one type.
fn alike(call: &Call) -> Result<Option<[Value; 2]>> {
    let [Some(first), Some(second)] = two_lists(call) else { return Ok(None) };
    let ty = type_of_all([&first, &second])?;
    Ok(Some([coerce(first, &ty)?, coerce(second, &ty)?]))
}

/// The lists of two arguments, with their items in one array so that they can be compared.
struct Pair {
    lists: [Lists; 2],
    items: ArrayRef,
    keys: Rows,
}

impl Pair {
    fn of(arguments: &Arguments) -> Result<Self> {
        let lists = [Lists::of(&arguments.values[0])?, Lists::of(&arguments.values[1])?];
        let (items, _) = pooled(lists.iter().map(|lists| &lists.items))?;
        Ok(Self { lists, keys: keys(&items)?, items })
    }

    /// Where the row's items that are not null are in that array. `side` is 0 or 1.
    fn present(&self, side: usize, row: usize) -> Option<impl Iterator<Item = usize>> {
        let lists = &self.lists[side];
        let start = if side == 0 { 0 } else { self.lists[0].items.len() };
        Some(lists.span(row)?.filter(|item| lists.has_value(*item)).map(move |item| start + item))
    }

    fn set(&self, side: usize, row: usize) -> Option<HashSet<Row<'_>>> {
        Some(self.present(side, row)?.map(|item| self.keys.row(item)).collect())
    }
}

fn overlap(call: &Call, name: &str, run: fn(&Arguments) -> Result<ArrayRef>) -> Result<Option<Value>> {
    Ok(alike(call)?.map(|lists| Kernel::new(name, run).safe().call(lists, BOOLEAN)))
}

/// Nulls among the items are passed over.
fn has_items(arguments: &Arguments, needs_all: bool) -> Result<ArrayRef> {
    let pair = Pair::of(arguments)?;
    let mut held = None;
    let answer = |row: usize| {
        if row == 0 || !pair.lists[0].is_constant() {
            held = pair.set(0, row);
        }
        let held = held.as_ref()?;
        let mut are_held = pair.present(1, row)?.map(|item| held.contains(&pair.keys.row(item)));
        Some(if needs_all { are_held.all(|is_held| is_held) } else { are_held.any(|is_held| is_held) })
    };
    Ok(Arc::new((0..arguments.rows).map(answer).collect::<BooleanArray>()))
}

/// As in DuckDB, the order is that of the longer list, and a null for the second list is an empty one.
fn intersect(call: &Call) -> Result<Option<Value>> {
    let kernel = Kernel::new("list_intersect", |arguments| {
        let pair = Pair::of(arguments)?;
        picked(&pair.items, arguments.rows, |row| {
            let Some(first) = pair.lists[0].span(row) else { return Ok(None) };
            let longer = usize::from(pair.lists[1].span(row).unwrap_or_default().len() >= first.len());
            let mut wanted = pair.set(1 - longer, row).unwrap_or_default();
            let items = pair.present(longer, row).into_iter().flatten();
            Ok(Some(items.filter(|item| wanted.remove(&pair.keys.row(*item))).map(Some).collect::<Vec<_>>()))
        })
    });
    let call_with = |lists: [Value; 2]| {
        let ty = lists[0].ty.clone();
        kernel.safe().call(lists, ty)
    };
    Ok(alike(call)?.map(call_with))
}

/// Each item where it first is, without nulls.
fn distinct(call: &Call) -> Result<Option<Value>> {
    let [list] = call.arguments else { return Ok(None) };
    let Some(list) = as_list(list) else { return Ok(None) };
    let kernel = Kernel::new("list_distinct", |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        let keys = keys(&lists.items)?;
        let firsts = |span: Range<usize>| {
            let mut seen = HashSet::new();
            span.filter(|item| lists.has_value(*item) && seen.insert(keys.row(*item))).map(Some).collect::<Vec<_>>()
        };
        picked(&lists.items, arguments.rows, |row| Ok(lists.span(row).map(firsts)))
    });
    let ty = list.ty.clone();
    Ok(Some(kernel.safe().call([list], ty)))
}
