//! A contract's SQL over one row, as a DataFusion expression that the scan evaluates.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, Scalar, StringArray};
use arrow::compute::is_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::array_value_to_string;
use datafusion::physical_expr::PhysicalExpr;
use driftline_core::{Column, Result, Type, audit};
use driftline_sql::{Change, RowExpression as Bound, RowScope};

use super::convert::convert_exactly;
use super::from_datafusion;

/// The names that a contract's SQL can use. It has no tables, so it can reach nothing else.
pub(crate) struct Scope {
    names: RowScope,
    columns: Vec<ScopeColumn>,
    /// The audit columns whose names are free.
    audit_fields: Vec<Field>,
}

struct ScopeColumn {
    /// Under the contract's name, in the table's type.
    field: Field,
    place: usize,
    default: Option<ArrayRef>,
}

#[derive(Debug)]
pub(crate) struct RowExpression {
    pub(super) expression: Arc<dyn PhysicalExpr>,
    /// The table's columns at `places`, and then any audit columns.
    schema: SchemaRef,
    pub places: Vec<usize>,
    defaults: Vec<Option<ArrayRef>>,
    pub data_type: DataType,
}

impl Scope {
    /// `agreed` are the contract's columns, with their positions among the table's.
    pub(crate) fn new(agreed: Vec<(String, usize)>, table: &[Column], defaults: &[Option<ArrayRef>]) -> Result<Self> {
        let is_free = |name: &&str| agreed.iter().all(|(own, _)| own != name);
        let added = [audit::SOURCE_FILE, audit::SOURCE_ROW, audit::SOURCE_NAME].into_iter().filter(is_free);
        let audit_fields: Vec<Field> = added.map(|name| audit::column(name).to_field()).collect();
        let mut columns = Vec::new();
        for (name, place) in agreed {
            let ty = &table[place].ty;
            let default = defaults.get(place).and_then(Option::as_ref);
            let default = default.map(|default| convert_exactly(default, ty)).transpose()?;
            columns.push(ScopeColumn { field: Field::new(name, ty.to_arrow(), true), place, default });
        }
        let mut names = RowScope::default();
        for field in columns.iter().map(|column| &column.field).chain(&audit_fields) {
            names.add_column(field.name(), field.data_type().clone());
        }
        Ok(Self { names, columns, audit_fields })
    }

    /// `declared` is the type that the contract gives its result, if it gives one.
    pub(crate) fn compile(&self, sql: &str, declared: Option<&Type>) -> Result<(RowExpression, Bound)> {
        let mut bound = self.names.bind(sql)?;
        if let Some(ty) = declared {
            bound = bound.declared_as(&ty.to_arrow())?;
        }
        Ok((self.plan(&bound)?, bound))
    }

    /// The largest parts of an expression that depend on the file's path and on nothing else.
    pub(crate) fn parts_of_path(&self, bound: &Bound) -> Result<Vec<RowExpression>> {
        let parts = self.names.parts_over(bound, &[audit::SOURCE_FILE, audit::SOURCE_NAME])?;
        parts.iter().map(|part| self.plan(part)).collect()
    }

    fn plan(&self, bound: &Bound) -> Result<RowExpression> {
        let used: Vec<&ScopeColumn> = self.columns.iter().filter(|column| bound.uses(column.field.name())).collect();
        let added = self.audit_fields.iter().filter(|field| bound.uses(field.name()));
        let schema = Schema::new(used.iter().map(|column| &column.field).chain(added).cloned().collect::<Vec<_>>());
        Ok(RowExpression {
            expression: bound.compile(&schema)?,
            schema: Arc::new(schema),
            places: used.iter().map(|column| column.place).collect(),
            defaults: used.iter().map(|column| column.default.clone()).collect(),
            data_type: bound.data_type.clone(),
        })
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

    pub(crate) fn uses_path(&self) -> bool {
        let mut added = self.schema.fields()[self.places.len()..].iter();
        added.any(|field| field.name() != audit::SOURCE_ROW)
    }

    /// For one of [`Scope::parts_of_path`]. `None` if it is null, or cannot be worked out.
    pub(crate) fn value_for_path(&self, path: &str) -> Option<String> {
        let value = self.evaluate(path, &[], &Int64Array::from(vec![1])).ok()?;
        value.is_valid(0).then(|| array_value_to_string(&value, 0).ok())?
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
        let rows = lines.len();
        let mut result = self.evaluate(source, values, lines);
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
