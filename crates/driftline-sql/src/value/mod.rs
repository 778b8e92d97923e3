//! Typed expressions, and what SQL does with any of them: casts, comparisons, conditions and arithmetic.

pub(crate) mod arithmetic;
pub(crate) mod arrays;
pub(crate) mod cast;
pub(crate) mod compare;
pub(crate) mod conditions;
pub(crate) mod convert;
pub(crate) mod from_text;
pub(crate) mod intervals;
pub(crate) mod kernel;
mod narrow;
mod nested_text;
pub(crate) mod rows;
pub(crate) mod to_text;
pub(crate) mod types;

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, ident};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use driftline_contract::explain::awaits_values;
use driftline_core::{Column, ErrorCode, Opt, Type};

use crate::names::name_in_sql;
use crate::{Fault, Result, tree};

/// An expression whose operands all have the types that their operations take, so that DataFusion coerces nothing.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub expr: Expr,
    pub ty: DataType,
    /// The table's column, for as long as the value is just that.
    pub origin: Option<FieldRef>,
    /// The column in doubt whose text it still is.
    pub doubt: Option<Arc<Column>>,
    /// It is text that holds JSON, or a list of such texts.
    pub is_json: bool,
    /// The fields of its structs that hold JSON, each as the names that lead to it.
    pub json_fields: Vec<Vec<String>>,
    /// It is JSON that was made of this type, or a part of that.
    pub json_of: Option<DataType>,
    /// It comes of a cast to an unsigned integer, though its type is the signed one that holds that.
    pub is_unsigned: bool,
}

impl Value {
    /// An operation on constants is done at once. If that fails it is kept, as no row may ever need it.
    pub(crate) fn new(expr: Expr, ty: DataType) -> Self {
        let expr = if ty.is_null() { Expr::Literal(ScalarValue::Null, None) } else { folded(expr) };
        Self {
            expr,
            ty,
            origin: None,
            doubt: None,
            is_json: false,
            json_fields: Vec::new(),
            json_of: None,
            is_unsigned: false,
        }
    }

    pub(crate) fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        let ty = value.data_type();
        Self::new(Expr::Literal(value, None), ty)
    }

    pub(crate) fn null() -> Self {
        Self::literal(ScalarValue::Null)
    }

    pub(crate) fn null_of(ty: &DataType) -> Result<Self> {
        Ok(Self::literal(ScalarValue::try_from(ty)?))
    }

    /// A table's column, which plans know as `name`.
    pub(crate) fn of_field(name: &str, field: &FieldRef) -> Self {
        let column = Column::from_field(field);
        let ty = if column.ty == Type::Null { DataType::Null } else { field.data_type().clone() };
        let is_json = column.ty == Type::Json;
        let is_in_doubt = column.annotations.doubt.as_ref().is_some_and(|doubt| !awaits_values(doubt));
        let doubt = is_in_doubt.then(|| Arc::new(column));
        Self { origin: Some(Arc::clone(field)), doubt, is_json, ..Self::new(ident(name), ty) }
    }

    pub(crate) fn constant(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    pub(crate) fn constant_text(&self) -> Option<&str> {
        self.constant()?.try_as_str()?
    }

    pub(crate) fn constant_integer(&self) -> Option<i64> {
        match self.constant().filter(|_| self.ty.is_integer())?.cast_to(&DataType::Int64) {
            Ok(ScalarValue::Int64(number)) => number,
            _ => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.constant().is_some_and(ScalarValue::is_null)
    }

    pub(crate) fn into_json(self) -> Self {
        Self { is_json: true, ..self }
    }

    /// One document, rather than a list of them.
    pub(crate) fn is_document(&self) -> bool {
        self.is_json && self.ty == types::TEXT
    }

    /// For a result that is, or holds, the values of these operands.
    pub(crate) fn taken_from<'a>(mut self, operands: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut operands = operands.into_iter().filter(|operand| !operand.is_null()).peekable();
        self.is_json = operands.peek().is_some() && *types::innermost(&self.ty) == types::TEXT;
        self.json_fields = operands.peek().map(|first| first.json_fields.clone()).unwrap_or_default();
        for operand in operands {
            self.is_json &= operand.is_json;
            self.is_unsigned |= operand.is_unsigned;
            self.json_fields.retain(|path| operand.json_fields.contains(path));
            self.doubt = self.doubt.or_else(|| operand.doubt.clone());
        }
        self
    }

    /// Those of `paths` that go through the field `name`, without it.
    pub(crate) fn paths_within(paths: &[Vec<String>], name: &str) -> Vec<Vec<String>> {
        let steps = paths.iter().filter_map(|path| path.split_first());
        steps.filter(|(first, _)| *first == name).map(|(_, rest)| rest.to_vec()).collect()
    }

    /// Refuses what would be wrong to do to text that is meant as something else. `verb` is as in "cannot be summed".
    pub(crate) fn refuse_if_in_doubt(&self, verb: &str) -> Result<()> {
        let Some(column) = &self.doubt else { return Ok(()) };
        let Some(doubt) = &column.annotations.doubt else { return Ok(()) };
        let name = name_in_sql(&column.name);
        let remedy = match &doubt.remedy {
            Some(remedy) => remedy.clone(),
            None => format!("try_cast({name} as {}) takes each such value for a null", doubt.meant),
        };
        let cause = format!("the column `{}` cannot be {verb}: it is text because {}", column.name, doubt.cause);
        Err(Fault::new(ErrorCode::TextInDoubt, cause)
            .with_field("column", &column.name)
            .with_hint(format!("{remedy}; cast({name} as text) takes it as the text that it is")))
    }

    fn is_unsettled_date(&self) -> bool {
        let remedy = self.doubt.as_ref().and_then(|column| column.annotations.doubt.as_ref()?.remedy.as_ref());
        // The first release stored the options with hyphens.
        let remedy = remedy.map(|remedy| remedy.replace('-', "_")).unwrap_or_default();
        [Opt::DateOrder, Opt::FirstYear].iter().any(|option| remedy.contains(option.name()))
    }

    pub(crate) fn type_name(&self) -> String {
        if self.is_document() { Type::Json.to_string() } else { types::name_of(&self.ty) }
    }
}

pub(crate) fn compile(expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(create_physical_expr(expr, schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())?)
}

/// For an expression without columns.
pub(crate) fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
    let value = compile(expr, &DFSchema::empty())?.evaluate(&batch)?.into_array(1)?;
    Ok(ScalarValue::try_from_array(&value, 0)?)
}

fn folded(expr: Expr) -> Expr {
    if matches!(expr, Expr::Literal(..) | Expr::Column(_)) || expr.is_volatile_node() {
        return expr;
    }
    let mut is_constant = true;
    tree::for_each_child(&expr, &mut |operand| is_constant &= operand.as_literal().is_some());
    if is_constant { evaluate(&expr).map_or(expr, |value| Expr::Literal(value, None)) } else { expr }
}
