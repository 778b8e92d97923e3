//! The types that a file declares, and whether its values keep to them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use driftline_core::source::{Bounds, MAX_COLUMNS};
use driftline_core::{Column, Doubt, Error, ErrorCode, Result, Type, audit};
use driftline_values::convert;
use futures::TryStreamExt;

use super::Container;
use super::leaves::map_leaves;
use super::meaning::plain_type;
use crate::Context;
use crate::limits::MAX_LEVELS;

pub(super) fn declared(schema: &Schema) -> Result<Vec<Column>> {
    let columns: Vec<Column> = schema.fields().iter().map(|field| declare(field)).collect();
    let (count, levels) = measure(columns.iter().map(|column| &column.ty));
    let past = |limit: usize, cause: String| {
        Err(Error::new(ErrorCode::LimitExceeded, cause)
            .with_field("limit", limit)
            .with_hint("write the file with fewer or flatter columns"))
    };
    let audit_columns = audit::NAMES.iter().filter(|name| schema.fields().find(name).is_some()).count();
    if count > MAX_COLUMNS + audit_columns {
        past(MAX_COLUMNS, format!("counting nested fields, there are more than the limit of {MAX_COLUMNS} columns"))
    } else if levels > MAX_LEVELS {
        past(MAX_LEVELS, format!("columns are nested deeper than the limit of {MAX_LEVELS} levels"))
    } else {
        Ok(columns)
    }
}

/// How many columns and nested fields there are, and how many levels.
fn measure<'a>(types: impl Iterator<Item = &'a Type>) -> (usize, usize) {
    fn inside(ty: &Type) -> (usize, usize) {
        match ty {
            Type::List(item) => {
                let (count, levels) = inside(item);
                (count, levels + 1)
            }
            Type::Struct(fields) => measure(fields.iter().map(|(_, ty)| ty)),
            _ => (0, 0),
        }
    }
    types.map(inside).fold((0, 1), |(count, levels), inner| (count + 1 + inner.0, levels.max(inner.1 + 1)))
}

fn declare(field: &Field) -> Column {
    let mut column = Column::from_field(field);
    let physical = Type::from_arrow(field.data_type());
    // Other tools carry metadata along when they change a column's type.
    if !is_stored_as(&column.ty, &physical) {
        column.ty = physical;
        column.annotations.untyped = false;
    }
    column.annotations.untyped |= field.data_type().is_null();
    column.annotations.doubt = column.annotations.doubt.or_else(|| doubt_of(field.data_type()));
    column
}

/// Lengths of time and very long numbers have no type but text, which does not sort as they do.
fn doubt_of(ty: &DataType) -> Option<Doubt> {
    let (meant, values) = match plain_type(ty) {
        DataType::Duration(_) | DataType::Interval(_) => ("interval", "lengths of time"),
        decimal if decimal.is_numeric() && Type::from_arrow(decimal) == Type::TEXT => {
            ("double", "numbers of over 38 digits")
        }
        _ => return None,
    };
    let remedy = Some(format!("cast it to {meant}"));
    Some(Doubt { meant: meant.into(), cause: format!("its source has {values}"), remedy, fields: Vec::new() })
}

fn is_stored_as(ty: &Type, physical: &Type) -> bool {
    match (ty, physical) {
        (Type::String(_) | Type::Json | Type::Time | Type::Null, Type::String(None)) => true,
        (Type::List(item), Type::List(physical)) => is_stored_as(item, physical),
        (Type::Struct(fields), Type::Struct(physical)) => {
            fields.len() == physical.len()
                && fields
                    .iter()
                    .zip(physical)
                    .all(|(ours, theirs)| ours.0 == theirs.0 && is_stored_as(&ours.1, &theirs.1))
        }
        _ => ty == physical,
    }
}

/// The columns, with text in place of the dates and times that their types cannot hold.
pub(super) async fn settle(
    container: &Arc<dyn Container>,
    declared: &[Column],
    context: &Context,
) -> Result<Vec<Column>> {
    let doubtful: Vec<usize> =
        (0..declared.len()).filter(|&index| is_in_doubt(container.as_ref(), index, &declared[index].ty)).collect();
    let mut columns = declared.to_vec();
    if doubtful.is_empty() {
        return Ok(columns);
    }
    let types: Arc<[Type]> = doubtful.iter().map(|index| declared[*index].ty.clone()).collect();
    let jobs = container.splits().into_iter().map(|split| {
        let batches = container.batches(&split, &doubtful);
        let types = Arc::clone(&types);
        async move {
            let mut batches = batches?;
            let mut misfits = vec![Vec::new(); types.len()];
            while let Some(batch) = batches.try_next().await? {
                for ((array, ty), misfits) in batch.columns().iter().zip(types.iter()).zip(&mut misfits) {
                    if misfits.is_empty() {
                        convert(array, ty, misfits)?;
                    }
                }
            }
            Ok::<Vec<bool>, Error>(misfits.iter().map(Vec::is_empty).collect())
        }
    });
    let mut splits = context.in_parallel(jobs);
    while let Some(fits) = splits.try_next().await? {
        for (index, _) in doubtful.iter().zip(fits?).filter(|(_, fits)| !fits) {
            columns[*index].ty = with_times_as_text(&declared[*index].ty);
        }
    }
    Ok(columns)
}

fn is_in_doubt(container: &dyn Container, column: usize, ty: &Type) -> bool {
    let mut too_fine = container.hides_digits(column);
    let mut too_far = false;
    map_leaves(container.schema().field(column).data_type(), &mut |leaf| {
        match plain_type(leaf) {
            DataType::Timestamp(TimeUnit::Nanosecond, _)
            | DataType::Time64(TimeUnit::Nanosecond)
            | DataType::Date64 => {
                too_fine = true;
            }
            DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _) => too_far = true,
            _ => {}
        }
        leaf.clone()
    });
    let is_bounded = |bounds: Bounds| bounds.least.null_count() + bounds.greatest.null_count() == 0;
    too_fine || (too_far && !bounds(container, column, ty).is_some_and(is_bounded))
}

fn with_times_as_text(ty: &Type) -> Type {
    match ty {
        Type::List(item) => Type::List(Box::new(with_times_as_text(item))),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|(name, ty)| (name.clone(), with_times_as_text(ty))).collect())
        }
        _ if ty.has_date() || *ty == Type::Time => Type::TEXT,
        _ => ty.clone(),
    }
}

/// A column's bounds in the type that it declares. One that the type cannot hold is unknown.
pub(super) fn bounds(container: &dyn Container, column: usize, ty: &Type) -> Option<Bounds> {
    let Bounds { least, greatest } = container.bounds(column)?;
    let physical = plain_type(container.schema().field(column).data_type());
    // Text does not sort as the values that it spells do.
    if physical.is_string() != (ty.to_arrow() == DataType::Utf8) || ty.is_float() {
        return None;
    }
    let declared = |array| convert(array, ty, &mut Vec::new()).ok();
    Some(Bounds { least: declared(&least)?, greatest: declared(&greatest)? })
}
