//! Expressions over one row, as a contract has them. They can reach no table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;

use crate::bind::{BindContext, Binder, check_expr_size};
use crate::changes::{Change, changes_in};
use crate::plan::Vars;
use crate::syntax::{ast, parse_expression};
use crate::value::arithmetic::flattened;
use crate::value::cast::coerce;
use crate::value::compare::compare;
use crate::value::conditions::guarded;
use crate::value::types::{INTERVAL, TEXT, concrete, replace_scalars};
use crate::value::{Value, compile};
use crate::{Result, tree};

/// The names that an expression can use.
#[derive(Clone, Debug, Default)]
pub struct RowScope {
    columns: Vec<(FieldRef, Value)>,
}

#[derive(Clone, Debug)]
pub struct RowExpression {
    value: Value,
    /// The type of its column. An interval is stored as text.
    pub data_type: DataType,
}

impl RowScope {
    pub fn add_column(&mut self, name: &str, data_type: DataType) {
        let field = Arc::new(Field::new(name, data_type, true));
        self.columns.push((Arc::clone(&field), Value::of_field(name, &field)));
    }

    /// Lets later expressions name this one.
    pub fn define(&mut self, name: &str, expression: &RowExpression) {
        self.columns.retain(|(field, _)| field.name() != name);
        self.columns.push((Field::new(name, expression.value.ty.clone(), true).into(), expression.value.clone()));
    }

    pub fn bind(&self, sql: &str) -> Result<RowExpression> {
        let value = self.value_of(&parse_expression(sql)?)?;
        check_expr_size(&value.expr)?;
        Ok(RowExpression::of(value))
    }

    /// How an expression's own text gave other values in DataFusion's dialect, in which the first release stored them.
    pub fn changes_in(&self, sql: &str) -> Result<Vec<Change>> {
        Ok(changes_in(sql, &parse_expression(sql)?, &|part| self.value_of(part).ok()))
    }

    fn value_of(&self, parsed: &ast::Expr) -> Result<Value> {
        Binder::new(&BindContext::default()).row_expr(parsed, &self.columns)
    }

    /// The largest parts of an expression that use some of these columns, and no others.
    pub fn parts_over(&self, expression: &RowExpression, names: &[&str]) -> Result<Vec<RowExpression>> {
        let mut vars = Vars::default();
        vars.types.extend(self.columns.iter().map(|(field, _)| (field.name().clone(), field.data_type().clone())));
        let mut parts = Vec::new();
        let mut waiting = vec![&expression.value.expr];
        while let Some(part) = waiting.pop() {
            let used = part.column_refs();
            if !used.is_empty() && used.iter().all(|column| names.contains(&column.name.as_str())) {
                parts.push(RowExpression::of(vars.typed(part.clone())?));
            } else {
                let first = waiting.len();
                tree::for_each_child(part, &mut |child| waiting.push(child));
                waiting[first..].reverse();
            }
        }
        Ok(parts)
    }

    /// By SQL's rules, so that 2 equals 2.00.
    pub fn are_equal(a: &ScalarValue, b: &ScalarValue) -> bool {
        let comparison = compare(Value::literal(a.clone()), Operator::Eq, Value::literal(b.clone()));
        comparison.is_ok_and(|equal| equal.constant() == Some(&ScalarValue::Boolean(Some(true))))
    }
}

impl RowExpression {
    fn of(value: Value) -> Self {
        let data_type = replace_scalars(&concrete(&value.ty), &|ty| if *ty == INTERVAL { TEXT } else { ty.clone() });
        Self { value, data_type }
    }

    /// A float is rounded to the places of a decimal that is declared for it. Nothing else changes.
    pub fn declared_as(self, ty: &DataType) -> Result<Self> {
        if !self.data_type.is_floating() || !matches!(ty, DataType::Decimal128(..)) {
            return Ok(self);
        }
        crate::value::cast::cast(self.value, ty).map(Self::of)
    }

    pub fn uses(&self, column: &str) -> bool {
        self.value.expr.column_refs().iter().any(|used| used.name == column)
    }

    /// For batches of this schema, which has the columns that it uses.
    pub fn compile(&self, schema: &Schema) -> Result<Arc<dyn PhysicalExpr>> {
        let expr = guarded(flattened(coerce(self.value.clone(), &self.data_type)?.expr)?, false)?;
        compile(&expr, &DFSchema::try_from(schema.clone())?)
    }
}
