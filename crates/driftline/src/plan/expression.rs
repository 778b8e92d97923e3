//! A contract's SQL over one row, as a DataFusion expression that the scan evaluates.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, Scalar, StringArray, new_null_array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{concat, is_null};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use datafusion::physical_expr::PhysicalExpr;
use driftline_core::{Result, Type, audit};
use driftline_sql::{Change, RowExpression as Bound, RowScope};

use super::{convert_exactly, from_datafusion};
use crate::feed::Conformed;

/// The names that a contract's SQL can use. It has no tables, so it can reach nothing else.
pub(crate) struct Scope {
    names: RowScope,
    /// The contract's columns, with their positions in the table.
    columns: Vec<(String, usize)>,
}

#[derive(Debug)]
pub(crate) struct RowExpression {
    expression: Arc<dyn PhysicalExpr>,
    /// The table's columns at `places`, and then any audit columns.
    schema: SchemaRef,
    pub places: Vec<usize>,
    defaults: Vec<Option<ArrayRef>>,
    pub data_type: DataType,
}

impl Scope {
    pub(crate) fn new(columns: Vec<(String, usize)>, table: &Conformed) -> Self {
        let mut scope = Self { names: RowScope::default(), columns };
        for field in scope.own_fields(table).collect::<Vec<_>>() {
            scope.names.add_column(field.name(), field.data_type().clone());
        }
        scope
    }

    fn own_fields(&self, table: &Conformed) -> impl Iterator<Item = Field> {
        let own = self.columns.iter().map(|(name, place)| Field::new(name, table.columns[*place].ty.to_arrow(), true));
        let is_free = |name: &&str| self.columns.iter().all(|(own, _)| own != name);
        let added = [audit::SOURCE_FILE, audit::SOURCE_ROW, audit::SOURCE_NAME].into_iter().filter(is_free);
        own.chain(added.map(|name| audit::column(name).to_field()))
    }

    pub(crate) fn compile(&self, sql: &str, table: &Conformed) -> Result<(RowExpression, Bound)> {
        let bound = self.names.bind(sql)?;
        Ok((self.plan(&bound, table)?, bound))
    }

    /// For a column whose type the contract gives.
    pub(crate) fn compile_as(&self, sql: &str, ty: &Type, table: &Conformed) -> Result<(RowExpression, Bound)> {
        let bound = self.names.bind(sql)?.declared_as(&ty.to_arrow())?;
        Ok((self.plan(&bound, table)?, bound))
    }

    /// The largest parts of an expression that depend on the file's path and on nothing else.
    pub(crate) fn parts_of_path(&self, bound: &Bound, table: &Conformed) -> Result<Vec<RowExpression>> {
        let parts = self.names.parts_over(bound, &[audit::SOURCE_FILE, audit::SOURCE_NAME])?;
        parts.iter().map(|part| self.plan(part, table)).collect()
    }

    fn plan(&self, bound: &Bound, table: &Conformed) -> Result<RowExpression> {
        let fields: Vec<Field> = self.own_fields(table).filter(|field| bound.uses(field.name())).collect();
        let schema = Arc::new(Schema::new(fields));
        let expression = bound.compile(&schema)?;
        let places: Vec<usize> =
            self.columns.iter().filter(|(name, _)| bound.uses(name)).map(|(_, place)| *place).collect();
        let default = |place: &usize| {
            table.defaults[*place]
                .as_ref()
                .map(|default| convert_exactly(default, &table.columns[*place].ty))
                .transpose()
        };
        let defaults = places.iter().map(default).collect::<Result<_>>()?;
        Ok(RowExpression { expression, schema, places, defaults, data_type: bound.data_type.clone() })
    }

    /// How this SQL gave other values in the first release.
    pub(crate) fn changes_in(&self, sql: &str) -> Result<Vec<Change>> {
        Ok(self.names.changes_in(sql)?)
    }

    /// Lets later expressions name a derived column.
    pub(crate) fn define(&mut self, name: &str, bound: &Bound) {
        self.names.define(name, bound);
    }
}

fn source_name(source_file: &str) -> &str {
    source_file.rsplit('/').next().unwrap_or(source_file)
}

impl RowExpression {
    pub(crate) fn uses_row_number(&self) -> bool {
        self.schema.column_with_name(audit::SOURCE_ROW).is_some()
    }

    /// For one of [`Scope::parts_of_path`]. `None` if it is null, or cannot be worked out.
    pub(crate) fn value_for_path(&self, path: &str) -> Option<String> {
        let value = self.evaluate(path, &[], &Int64Array::from(vec![1])).ok()?;
        value.is_valid(0).then(|| array_value_to_string(&value, 0).ok())?
    }

    /// As [`Self::evaluate`], with a null for each row that has no value of this type. A rule makes those rows rejects.
    pub(crate) fn evaluate_as(
        &self,
        ty: &Type,
        source: &str,
        values: &[ArrayRef],
        lines: &Int64Array,
    ) -> Result<ArrayRef> {
        let pieces = self.evaluate_in_pieces(Some(ty), source, values, lines).into_iter();
        let pieces: Vec<ArrayRef> =
            pieces.map(|(rows, result)| result.unwrap_or_else(|_| new_null_array(&ty.to_arrow(), rows))).collect();
        Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    /// The results for consecutive runs of rows, each with its length, and in the type `ty` if there is one. Rows are
    /// halved for as long as they cannot be evaluated, so that one bad value fails one row.
    pub(crate) fn evaluate_in_pieces(
        &self,
        ty: Option<&Type>,
        source: &str,
        values: &[ArrayRef],
        lines: &Int64Array,
    ) -> Vec<(usize, Result<ArrayRef>)> {
        let (rows, mut result) = (lines.len(), self.evaluate(source, values, lines));
        if let Some(ty) = ty {
            result = result.and_then(|result| convert_exactly(&result, ty));
        }
        if result.is_ok() || rows <= 1 {
            return vec![(rows, result)];
        }
        let half = |(start, count)| {
            let values: Vec<ArrayRef> = values.iter().map(|values| values.slice(start, count)).collect();
            self.evaluate_in_pieces(ty, source, &values, &lines.slice(start, count))
        };
        [(0, rows / 2), (rows / 2, rows - rows / 2)].into_iter().flat_map(half).collect()
    }

    /// `values` are the columns at [`Self::places`], before their defaults.
    fn evaluate(&self, source: &str, values: &[ArrayRef], lines: &Int64Array) -> Result<ArrayRef> {
        let fill = |(values, default): (&ArrayRef, &Option<ArrayRef>)| match default {
            Some(default) if values.null_count() > 0 => zip(&is_null(values)?, &Scalar::new(default), values),
            _ => Ok(Arc::clone(values)),
        };
        let mut columns = values.iter().zip(&self.defaults).map(fill).collect::<Result<Vec<_>, _>>()?;
        columns.extend(self.schema.fields()[values.len()..].iter().map(|field| match field.name().as_str() {
            audit::SOURCE_FILE => Arc::new(StringArray::new_repeated(source, lines.len())) as ArrayRef,
            audit::SOURCE_NAME => Arc::new(StringArray::new_repeated(source_name(source), lines.len())),
            _ => Arc::new(lines.clone()),
        }));
        let rows = RecordBatchOptions::new().with_row_count(Some(lines.len()));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &rows)?;
        self.expression.evaluate(&batch).and_then(|result| result.into_array(lines.len())).map_err(from_datafusion)
    }
}
