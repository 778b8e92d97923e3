//! The columns of a statement's plans, and the steps that make new ones.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, SortExpr, WindowFrame};

use super::spool::Spool;
use super::{Definition, Node, Origin, Rel, Scanned, Var};
use crate::Result;
use crate::functions::lambdas::Types;
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::types::concrete;

/// All columns of a statement's plans.
#[derive(Debug, Default)]
pub(crate) struct Vars {
    pub types: Types,
    spools: usize,
}

impl Vars {
    pub(crate) fn fresh(&mut self, label: &str, ty: DataType) -> Var {
        let name = format!("{label}#{}", self.types.len());
        self.types.insert(name.clone(), ty.clone());
        Var { name: name.into(), ty }
    }

    /// The expression with its type.
    pub(crate) fn typed(&self, expr: Expr) -> Result<Value> {
        crate::functions::lambdas::typed(expr, &self.types)
    }

    /// A new column for a value, and what defines it.
    pub(crate) fn define(&mut self, label: &str, value: Value) -> Result<Definition> {
        let ty = concrete(&value.ty);
        Ok((self.fresh(label, ty.clone()), coerce(value, &ty)?.expr))
    }

    /// The plan with a column for each of these values. Those that are columns of it already stay so.
    pub(crate) fn columns_for(&mut self, rel: Rel, values: impl IntoIterator<Item = Value>) -> Result<(Rel, Vec<Var>)> {
        self.columns_for_all(rel, values.into_iter().collect())
    }

    fn columns_for_all(&mut self, rel: Rel, values: Vec<Value>) -> Result<(Rel, Vec<Var>)> {
        let own: HashMap<&str, &Var> = rel.columns().iter().map(|var| (&*var.name, var)).collect();
        let mut definitions = Vec::new();
        let mut vars = Vec::new();
        for value in values {
            match value.expr.try_as_col().and_then(|column| own.get(column.name.as_str())) {
                Some(var) => vars.push((*var).clone()),
                None => {
                    let definition = self.define("value", value)?;
                    vars.push(definition.0.clone());
                    definitions.push(definition);
                }
            }
        }
        Ok((rel.extend(definitions), vars))
    }

    /// A plan that gives the same rows each time that it is read.
    pub(crate) fn repeatable(&mut self, rel: Rel) -> Rel {
        if rel.is_repeatable() || !rel.free().is_empty() {
            return rel;
        }
        self.spools += 1;
        let fields: Vec<_> = rel.columns().iter().map(|var| Field::new(&*var.name, var.ty.clone(), true)).collect();
        let spool = Arc::new(Spool::new(Schema::new(fields).into()));
        let vars = rel.columns().to_vec();
        let origin = Origin::Shared { number: self.spools, rel, spool: Arc::clone(&spool) };
        Rel::new(Node::Scan { table: Arc::new(Scanned { name: "shared".into(), provider: spool, origin }), vars })
    }

    /// Their keys become columns first, since DataFusion cannot always tell that rows are sorted by an expression.
    pub(crate) fn windows(&mut self, rel: Rel, mut calls: Vec<Definition>) -> Result<Rel> {
        let mut definitions: Vec<Definition> = Vec::new();
        for (_, call) in &mut calls {
            let Expr::WindowFunction(call) = call else { continue };
            let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            for key in call.params.partition_by.iter_mut().chain(order).filter(|key| key.try_as_col().is_none()) {
                let known = definitions.iter().find(|(_, expr)| expr == key).map(|(var, _)| var.expr());
                *key = match known {
                    Some(column) => column,
                    None => {
                        let var = self.fresh("key", self.typed(key.clone())?.ty);
                        definitions.push((var.clone(), key.clone()));
                        var.expr()
                    }
                };
            }
        }
        Ok(rel.extend(definitions).window(calls))
    }

    /// Numbers the rows of each partition from 1.
    pub(crate) fn number_rows(&mut self, rel: Rel, partition: Vec<Expr>, order: Vec<SortExpr>) -> Result<(Rel, Var)> {
        let mut call = WindowFunction::new(row_number_udwf(), Vec::new());
        call.params.window_frame = WindowFrame::new((!order.is_empty()).then_some(true));
        call.params.partition_by = partition;
        call.params.order_by = order;
        let number = self.fresh("row_number", DataType::UInt64);
        Ok((self.windows(rel, vec![(number.clone(), call.into())])?, number))
    }
}
