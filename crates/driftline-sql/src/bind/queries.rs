//! A whole query: its body, its order and its limit.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::datasource::MemTable;
use datafusion::logical_expr::lit;

use super::level::{Clause, Level};
use super::scope::Scope;
use super::{Binder, Bound};
use crate::plan::{Node, Origin, Rel, Scanned, Var, ordering};
use crate::syntax::ast::{Body, Expr, Limit, Query};
use crate::value::arrays::array_of;
use crate::value::cast::{cast, coerce, type_of_all};
use crate::value::types::{FLOAT, INTEGER, concrete};
use crate::value::{Value, evaluate};
use crate::{Fault, Result};

/// What a query counts as against the limit of a statement's size.
const OPERATIONS_PER_QUERY: usize = 100;

impl<'a> Binder<'a> {
    /// A statement's query, whose rows come in any order that it has.
    pub(crate) fn statement(&mut self, query: &'a Query) -> Result<Bound> {
        let bound = self.query(query)?;
        Ok(Bound { rel: ordering::in_its_order(bound.rel), columns: bound.columns })
    }

    /// Its rows in an order that is the same for each run.
    pub(crate) fn in_stable_order(&mut self, bound: Bound) -> Result<Bound> {
        self.notes.needs_file_order |= !bound.rel.is_repeatable();
        let mut keys = ordering::sorted_by(&bound.rel);
        if keys.is_empty() && ordering::has_file_order(&bound.rel) {
            return Ok(bound);
        }
        let varying = bound.columns.iter().filter(|(_, value)| {
            value.constant().is_none() && !matches!(value.ty, arrow::datatypes::DataType::Map(..))
        });
        keys.extend(varying.map(|(_, value)| value.expr.clone().sort(true, false)));
        Ok(Bound { rel: bound.rel.sort(keys), columns: bound.columns })
    }

    #[recursive::recursive]
    pub(super) fn query(&mut self, query: &'a Query) -> Result<Bound> {
        self.count_operations(OPERATIONS_PER_QUERY)?;
        let visible = self.ctes.len();
        let starred = self.starred.take();
        let bound = self.declare(&query.with).and_then(|()| self.without_ctes(query));
        self.starred = starred;
        self.ctes.truncate(visible);
        bound
    }

    fn without_ctes(&mut self, query: &'a Query) -> Result<Bound> {
        let mut bound = match &query.body {
            Body::Select(select) => self.select(select, &query.order)?,
            Body::Values(rows) => self.values(rows)?,
            Body::Set { operator, operands, place } => {
                self.set(*operator, operands).map_err(|fault| fault.at(*place))?
            }
            Body::Nested(inner) => self.query(inner)?,
            Body::Describe(inner) => self.describe(inner)?,
            Body::Summarize(inner) => self.summarize(inner)?,
        };
        if !matches!(query.body, Body::Select(_)) && !query.order.is_empty() {
            bound = self.sorted(bound, &query.order)?;
        }
        if query.limit.is_some() || query.offset.is_some() {
            let skip = query.offset.as_ref().map(|offset| self.row_count(offset)).transpose()?.flatten().unwrap_or(0);
            let fetch = query.limit.as_ref().map(|limit| self.limit_of(limit, &bound.rel)).transpose()?.flatten();
            self.notes.needs_file_order |= ordering::has_file_order(&bound.rel);
            bound.rel = self.limited(bound.rel, skip, fetch)?;
        }
        super::check_size(&bound.rel).map(|()| bound)
    }

    fn limited(&mut self, rel: Rel, skip: usize, fetch: Option<usize>) -> Result<Rel> {
        let order = ordering::sorted_by(&rel);
        if skip == 0 || order.is_empty() {
            return Ok(ordering::in_its_order(rel).limit(skip, fetch));
        }
        // DataFusion may drop the sort beneath an offset, so the rows to skip are numbered.
        let enough =
            ordering::in_its_order(rel).limit(0, fetch.map(|fetch| fetch.saturating_add(skip).min(i64::MAX as usize)));
        let (numbered, number) = self.vars.number_rows(enough, Vec::new(), order)?;
        Ok(numbered.filter(vec![number.expr().gt(lit(skip as u64))]))
    }

    /// The value of an expression without columns, which may have subqueries.
    pub(super) fn constant(&mut self, expr: &'a Expr, what: &str) -> Result<Value> {
        let level = Level::new(Rel::one_row(), Scope::default(), Clause::From);
        let constant = self.within(level, |binder| {
            let value = binder.expr(expr)?;
            if value.expr.column_refs().is_empty() {
                return Ok(Value::literal(evaluate(&value.expr)?));
            }
            let rel = binder.prepare(Rel::one_row(), [&value.expr])?;
            let query = binder.with_columns(rel, vec![(String::new(), value)])?;
            Ok(Value::literal(ScalarValue::try_from_array(binder.ask(query, what)?.column(0), 0)?))
        });
        constant.map_err(|fault| fault.at(expr.place))
    }

    /// `None` for a null.
    fn row_count(&mut self, expr: &'a Expr) -> Result<Option<usize>> {
        let count = cast(self.constant(expr, "a limit")?, &INTEGER).map_err(|fault| fault.at(expr.place))?;
        if count.is_null() {
            return Ok(None);
        }
        let count = count.constant_integer().and_then(|count| usize::try_from(count).ok());
        count
            .map(Some)
            .ok_or_else(|| Fault::invalid("a count of rows must be a whole number, and not negative").at(expr.place))
    }

    pub(super) fn percentage(&mut self, expr: &'a Expr) -> Result<f64> {
        match cast(self.constant(expr, "a percentage")?, &FLOAT)?.constant() {
            Some(ScalarValue::Float64(Some(percent))) if (0.0..=100.0).contains(percent) => Ok(*percent),
            _ => Err(Fault::invalid("a percentage must be from 0 to 100").at(expr.place)),
        }
    }

    pub(super) fn limit_of(&mut self, limit: &'a Limit, rel: &Rel) -> Result<Option<usize>> {
        if !limit.is_percent {
            return self.row_count(&limit.count);
        }
        let percent = self.percentage(&limit.count)?;
        let count = self.vars.fresh("count", INTEGER);
        let calls = vec![(count.clone(), crate::aggregates::Aggregation::count_of_rows().into_expr())];
        let query =
            Bound { rel: rel.clone().aggregate(Vec::new(), calls), columns: vec![(String::new(), count.value())] };
        let rows = Value::literal(ScalarValue::try_from_array(self.ask(query, "a percentage")?.column(0), 0)?);
        Ok(rows.constant_integer().map(|rows| (rows as f64 * percent / 100.0) as usize))
    }

    fn values(&mut self, rows: &'a [Vec<Expr>]) -> Result<Bound> {
        let width = rows[0].len();
        if let Some(row) = rows.iter().find(|row| row.len() != width) {
            return Err(Fault::invalid(format!("this row has {} values, and the first has {width}", row.len()))
                .at(row[0].place));
        }
        self.within(Level::new(Rel::one_row(), Scope::default(), Clause::From), |binder| {
            let mut columns = Vec::new();
            for position in 0..width {
                let values = rows.iter().map(|row| binder.expr(&row[position])).collect::<Result<Vec<_>>>()?;
                let ty = type_of_all(&values).map_err(|fault| fault.at(rows[0][position].place))?;
                columns.push(values.into_iter().map(|value| coerce(value, &ty)).collect::<Result<Vec<_>>>()?);
            }
            let (rel, vars) = binder.rows_of(&columns)?;
            let column = |(position, (var, values)): (usize, (Var, &Vec<Value>))| {
                let value = if values[0].ty.is_null() { Value::null() } else { var.value().taken_from(values) };
                (format!("col{position}"), value)
            };
            Ok(Bound { rel, columns: vars.into_iter().zip(&columns).enumerate().map(column).collect() })
        })
    }

    fn rows_of(&mut self, columns: &[Vec<Value>]) -> Result<(Rel, Vec<Var>)> {
        if columns.iter().flatten().all(|value| value.constant().is_some()) {
            let array = |values: &Vec<Value>| {
                let ty = concrete(&values[0].ty);
                let constants = values.iter().map(|value| evaluate_as(value, &ty)).collect::<Result<Vec<_>>>()?;
                array_of(&constants)
            };
            return self.constant_rows(columns.iter().map(array).collect::<Result<_>>()?);
        }
        let mut branches = Vec::new();
        for row in 0..columns[0].len() {
            let rel = self.prepare(Rel::one_row(), columns.iter().map(|values| &values[row].expr))?;
            branches.push(self.vars.columns_for(rel, columns.iter().map(|values| values[row].clone()))?);
        }
        if let [only] = &branches[..] {
            return Ok(only.clone());
        }
        let vars: Vec<Var> = branches[0].1.iter().map(|var| self.vars.fresh("value", var.ty.clone())).collect();
        Ok((Rel::new(Node::Union { branches, vars: vars.clone() }), vars))
    }

    pub(super) fn constant_rows(&mut self, columns: Vec<ArrayRef>) -> Result<(Rel, Vec<Var>)> {
        let vars: Vec<Var> =
            columns.iter().map(|values| self.vars.fresh("value", values.data_type().clone())).collect();
        let fields: Vec<Field> = vars.iter().map(|var| Field::new(&*var.name, var.ty.clone(), true)).collect();
        let batch = RecordBatch::try_new(Schema::new(fields).into(), columns)?;
        let provider = Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?);
        let table = Arc::new(Scanned { name: "values".into(), provider, origin: Origin::Other });
        Ok((Rel::new(Node::Scan { table, vars: vars.clone() }), vars))
    }
}

fn evaluate_as(constant: &Value, ty: &arrow::datatypes::DataType) -> Result<ScalarValue> {
    let value = coerce(constant.clone(), ty)?;
    value.constant().cloned().map_or_else(|| evaluate(&value.expr), Ok)
}
