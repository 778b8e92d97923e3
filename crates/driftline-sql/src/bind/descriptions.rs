//! `DESCRIBE` and `SUMMARIZE`: a row for each column of a query.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringArray};
use arrow::datatypes::DataType;
use driftline_core::{Column, Type};

use super::level::{Clause, Level};
use super::scope::Scope;
use super::{Binder, Bound};
use crate::syntax::ast::Query;
use crate::value::Value;
use crate::value::cast::cast;
use crate::value::types::{FLOAT, TEXT, is_number};
use crate::{Result, functions};

fn type_name(value: &Value) -> String {
    value.origin.as_ref().map_or_else(|| value.type_name(), |field| Column::from_field(field).ty.to_string())
}

impl<'a> Binder<'a> {
    pub(super) fn describe(&mut self, query: &'a Query) -> Result<Bound> {
        let columns = self.query(query)?.columns;
        let described = |(name, value): &(String, Value)| match &value.origin {
            Some(field) if field.name() == name => Column::from_field(field),
            _ => Column::new(name, Type::Null),
        };
        let texts = |texts: Vec<String>| Arc::new(StringArray::from(texts)) as ArrayRef;
        let (rel, vars) = self.constant_rows(vec![
            texts(columns.iter().map(|(name, _)| name.clone()).collect()),
            texts(columns.iter().map(|(_, value)| type_name(value)).collect()),
            Arc::new(columns.iter().map(|column| Some(described(column).nullable)).collect::<BooleanArray>()),
            texts(columns.iter().map(|column| described(column).original_name).collect()),
        ])?;
        let names = ["column_name", "data_type", "is_nullable", "header"].map(String::from);
        Ok(Bound { rel, columns: names.into_iter().zip(vars.iter().map(|var| var.value())).collect() })
    }

    /// In one pass over the rows.
    pub(super) fn summarize(&mut self, query: &'a Query) -> Result<Bound> {
        let Bound { rel, columns } = self.query(query)?;
        self.within(Level::new(rel.clone(), Scope::default(), Clause::Select), |binder| {
            let names = ["column_name", "data_type", "min", "max", "mean", "approx_distinct", "nulls", "rows"];
            let mut lists = names.map(|name| (name.to_owned(), Vec::new()));
            for (name, value) in &columns {
                let measures = binder.measures_of(name, value)?;
                lists.iter_mut().zip(measures).for_each(|((_, list), measure)| list.push(measure));
            }
            let (row, _) = binder.group(rel, Vec::new(), None)?;
            binder.rows_of_lists(row, lists.into())
        })
    }

    fn measures_of(&mut self, name: &str, value: &Value) -> Result<[Value; 8]> {
        let is_scalar = !value.ty.is_nested() && !matches!(value.ty, DataType::Binary | DataType::Null);
        let has_order = is_scalar && value.doubt.is_none();
        let rows = self.aggregate_of("count", Vec::new())?;
        let present = self.aggregate_of("count", vec![value.clone()])?;
        let mut measure = |is_wanted: bool, function: &str, ty: DataType| {
            cast(if is_wanted { self.aggregate_of(function, vec![value.clone()])? } else { Value::null() }, &ty)
        };
        Ok([
            Value::literal(name),
            Value::literal(type_name(value).as_str()),
            measure(has_order, "min", TEXT)?,
            measure(has_order, "max", TEXT)?,
            measure(is_number(&value.ty), "avg", FLOAT)?,
            measure(is_scalar, "approx_count_distinct", crate::value::types::INTEGER)?,
            functions::call("-", [rows.clone(), present])?,
            rows,
        ])
    }
}
