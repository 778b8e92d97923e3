//! Between Driftline's columns and a Delta schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType as ArrowType, Field, Schema, SchemaRef};
use deltalake_core::kernel::engine::arrow_conversion::{TryFromArrow, TryFromKernel};
use deltalake_core::kernel::{ArrayType, DataType, MetadataValue, StructField, StructType};
use driftline_core::{Column, Error, ErrorCode, Opt, Result, Type};

/// Readers parse a schema as JSON of at most 128 levels, and a struct takes three.
const MAX_NESTING: usize = 40;

/// The type under which values are stored. Lengths are only metadata, and Delta has no time of day.
fn storage_type(ty: &Type) -> Type {
    match ty {
        Type::Time | Type::Json | Type::Null | Type::String(_) => Type::TEXT,
        Type::List(item) => Type::List(Box::new(storage_type(item))),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|(name, ty)| (name.clone(), storage_type(ty))).collect())
        }
        other => other.clone(),
    }
}

pub(super) fn to_arrow(schema: &StructType) -> Result<SchemaRef> {
    Ok(Arc::new(Schema::try_from_kernel(schema)?))
}

pub(super) fn to_columns(stored: &Schema) -> Vec<Column> {
    stored.fields().iter().map(|field| to_column(field)).collect()
}

/// Where another program has changed a field and left our metadata on it, the field is right.
pub(super) fn to_column(field: &Field) -> Column {
    let mut column = Column::from_field(field);
    let actual = Type::from_arrow(field.data_type());
    if storage_type(&column.ty) != storage_type(&actual) {
        column.ty = actual;
    }
    column.nullable &= field.is_nullable();
    column
}

/// The schema for these columns, keeping what `existing` says of those that it has.
pub(super) fn to_delta(columns: &[Column], existing: Option<&StructType>) -> Result<StructType> {
    check_fields(columns.iter().map(|column| (&column.name, &column.ty)), None, 0)?;
    let fields = columns.iter().map(|column| to_field(column, existing.and_then(|schema| schema.field(&column.name))));
    let unusable = |cause: String| {
        Error::new(ErrorCode::ValueDoesNotFit, format!("these columns do not make a Delta schema: {cause}"))
    };
    let schema = StructType::try_new(fields.collect::<Result<Vec<_>>>()?).map_err(|e| unusable(e.to_string()))?;
    // A commit whose schema readers cannot parse would end the table.
    let text = serde_json::to_string(&schema).map_err(Error::internal)?;
    serde_json::from_str(&text).map_err(|cause| unusable(cause.to_string()))
}

fn to_field(column: &Column, existing: Option<&StructField>) -> Result<StructField> {
    let stored = storage_type(&column.ty);
    let mut field = StructField::new(&column.name, DataType::try_from_arrow(&stored.to_arrow())?, true);
    if let Some(existing) = existing {
        let was = to_column(&Field::try_from_kernel(existing)?);
        if was == *column {
            return Ok(existing.clone());
        }
        field.data_type = keeping_rules(field.data_type, &existing.data_type)?;
        field.nullable = existing.nullable;
        let ours = was.to_field();
        field.metadata = existing.metadata.clone();
        field.metadata.retain(|key, _| !ours.metadata().contains_key(key));
    }
    let described = column.to_field();
    field
        .metadata
        .extend(described.metadata().iter().map(|(key, text)| (key.clone(), MetadataValue::from(text.clone()))));
    Ok(field)
}

/// The new type, with all that the old one says of the parts that both have, such as `NOT NULL`.
fn keeping_rules(new: DataType, old: &DataType) -> Result<DataType> {
    let stored =
        |ty: &DataType| -> Result<Type> { Ok(storage_type(&Type::from_arrow(&ArrowType::try_from_kernel(ty)?))) };
    if stored(&new)? == stored(old)? {
        return Ok(old.clone());
    }
    Ok(match (new, old) {
        (DataType::Array(new), DataType::Array(old)) => {
            ArrayType::new(keeping_rules(new.element_type, &old.element_type)?, old.contains_null).into()
        }
        (DataType::Struct(new), DataType::Struct(old)) => {
            let field = |field: &StructField| -> Result<StructField> {
                let Some(was) = old.field(&field.name) else { return Ok(field.clone()) };
                Ok(StructField { data_type: keeping_rules(field.data_type.clone(), &was.data_type)?, ..was.clone() })
            };
            StructType::try_new(new.fields().map(field).collect::<Result<Vec<_>>>()?).map_err(Error::internal)?.into()
        }
        (new, _) => new,
    })
}

fn check_fields<'a>(
    fields: impl ExactSizeIterator<Item = (&'a String, &'a Type)>,
    within: Option<&str>,
    depth: usize,
) -> Result<()> {
    let place = within.map_or("the table".into(), |column| format!("column `{column}`"));
    if fields.len() == 0 {
        return Err(Error::new(
            ErrorCode::ValueDoesNotFit,
            format!("{place} has no fields, which Parquet cannot store"),
        )
        .with_hint("name the columns and their types in a contract"));
    }
    let mut seen = HashMap::new();
    for (name, ty) in fields {
        if let Some(other) = seen.insert(name.to_lowercase(), name) {
            return Err(Error::new(
                ErrorCode::ValueDoesNotFit,
                format!("{place} has both `{other}` and `{name}`, and Delta ignores case in names"),
            )
            .with_column(within.unwrap_or(name))
            .with_hint(format!("rename one of them, or use {}", Opt::Names.with("normalized"))));
        }
        check_type(ty, within.unwrap_or(name), depth)?;
    }
    Ok(())
}

fn check_type(ty: &Type, column: &str, depth: usize) -> Result<()> {
    match ty {
        Type::List(_) | Type::Struct(_) if depth == MAX_NESTING => Err(Error::new(
            ErrorCode::LimitExceeded,
            format!("column `{column}` nests more than the {MAX_NESTING} levels that a lake table holds"),
        )
        .with_field("limit", MAX_NESTING)
        .with_column(column)
        .with_hint("give it the type `json` in a contract")),
        Type::List(item) => check_type(item, column, depth + 1),
        Type::Struct(fields) => check_fields(fields.iter().map(|(name, ty)| (name, ty)), Some(column), depth + 1),
        _ => Ok(()),
    }
}

/// Checks that a file of these columns may join the table.
pub(super) fn check_file(file: &Schema, table: &Schema) -> Result<()> {
    let mut written: HashMap<_, _> = file.fields().iter().map(|field| (field.name(), field)).collect();
    for field in table.fields() {
        let name = field.name();
        match written.remove(name) {
            Some(held) if held.data_type() != field.data_type() => {
                let held = held.data_type();
                let wanted = field.data_type();
                return Err(Error::new(
                    ErrorCode::CommitConflict,
                    format!("column `{name}` was written as {held}, but the table's is {wanted}"),
                )
                .with_column(name)
                .with_hint("run the load again"));
            }
            held if !field.is_nullable() && held.is_none_or(|held| held.is_nullable()) => {
                return Err(Error::new(
                    ErrorCode::ValueDoesNotFit,
                    format!("column `{name}` is NOT NULL in this table, and the new rows lack it"),
                )
                .with_column(name)
                .with_hint("give it a `default` in a contract"));
            }
            _ => {}
        }
    }
    written.into_keys().min().map_or(Ok(()), |name| {
        Err(Error::new(ErrorCode::CommitConflict, format!("column `{name}` was written, but the table lacks it"))
            .with_column(name)
            .with_hint("run the load again"))
    })
}
