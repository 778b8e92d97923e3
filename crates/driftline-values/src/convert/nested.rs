//! Lists and structs, whose misfits are those of their parts.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, Fields};
use driftline_core::names::normalize;
use driftline_core::{Result, Type};

use super::convert;
use crate::Misfit;

pub(super) fn map_as_list(array: &ArrayRef) -> Result<ArrayRef> {
    let map = array.as_map();
    let entries: ArrayRef = Arc::new(map.entries().clone());
    list_of(map.offsets().clone(), entries, map)
}

pub(super) fn list(array: &ArrayRef, item: &Type, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let (offsets, items) = own_items(array);
    let mut found = Vec::new();
    let items = convert(&items, item, &mut found)?;
    misfits.extend(of_lists(found, &offsets, array));
    list_of(offsets, items, array)
}

/// The offsets and items of a list array, without the items of the array that it is a slice of.
pub(super) fn own_items(array: &ArrayRef) -> (OffsetBuffer<i32>, ArrayRef) {
    let lists = array.as_list::<i32>();
    let first = lists.value_offsets()[0] as usize;
    let last = lists.value_offsets()[lists.len()] as usize;
    (OffsetBuffer::from_lengths(lists.offsets().lengths()), lists.values().slice(first, last - first))
}

/// The misfits of items as misfits of the lists that hold them.
pub(super) fn of_lists(found: Vec<Misfit>, offsets: &[i32], lists: &ArrayRef) -> impl Iterator<Item = Misfit> {
    found.into_iter().map(|misfit| misfit.of_list(offsets)).filter(|misfit| lists.is_valid(misfit.row))
}

/// The misfits of a field as misfits of the structs that hold it.
pub(super) fn of_structs(found: Vec<Misfit>, field: &str, structs: &ArrayRef) -> impl Iterator<Item = Misfit> {
    found.into_iter().filter(|misfit| structs.is_valid(misfit.row)).map(|misfit| misfit.in_field(field))
}

fn list_of(offsets: OffsetBuffer<i32>, items: ArrayRef, original: &dyn Array) -> Result<ArrayRef> {
    let field = Arc::new(Field::new("element", items.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, items, original.nulls().cloned())?))
}

pub(super) fn structure(array: &ArrayRef, fields: &[(String, Type)], misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let structs = array.as_struct();
    let names = structs.column_names();
    let mut is_claimed = vec![false; names.len()];
    let mut sources = vec![None; fields.len()];
    for spell in [str::to_owned, normalize] {
        let open = (0..names.len()).rev().filter(|at| !is_claimed[*at]);
        let mut by_name: HashMap<String, usize> = open.map(|at| (spell(names[at]), at)).collect();
        for ((name, _), source) in fields.iter().zip(&mut sources).filter(|(_, source)| source.is_none()) {
            *source = by_name.remove(name);
            if let Some(at) = *source {
                is_claimed[at] = true;
            }
        }
    }
    let mut columns = Vec::with_capacity(fields.len());
    for ((name, ty), source) in fields.iter().zip(sources) {
        let mut found = Vec::new();
        columns.push(match source {
            Some(at) => convert(structs.column(at), ty, &mut found)?,
            None => new_null_array(&ty.to_arrow(), array.len()),
        });
        misfits.extend(of_structs(found, name, array));
    }
    for ((name, column), _) in names.iter().zip(structs.columns()).zip(is_claimed).filter(|(_, claimed)| !claimed) {
        let nulls = column.logical_nulls();
        let is_filled = |row: &usize| array.is_valid(*row) && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        misfits.extend((0..array.len()).filter(is_filled).map(|row| Misfit::unknown_field(row, name)));
    }
    let fields: Fields = fields.iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true)).collect();
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, array.nulls().cloned(), array.len())?))
}
