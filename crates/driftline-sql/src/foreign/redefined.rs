//! Our operators, casts and functions in place of DataFusion's, in plans that it has made.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, not_impl_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, TypePlanner};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Expr, ExprSchemable, LogicalPlan, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility, WindowFunctionDefinition,
    ident,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::sql::sqlparser::ast::{BinaryOperator, DataType as SqlType, TimezoneInfo};

use crate::aggregates::{Aggregation, Request, sliding};
use crate::bind::{BindContext, Binder};
use crate::functions::{LIBRARY, borrowed};
use crate::value::Value;
use crate::value::cast::{cast, in_own_type, try_cast};
use crate::value::kernel::unchanged;
use crate::value::types::{BOOLEAN, INTERVAL, TIME, TIMESTAMP, has_date, is_number, own_type, timestamptz};
use crate::{Fault, tree};

const AGGREGATES: [&str; 3] = ["sum", "avg", "median"];

fn value_of(expr: &Expr, schema: &DFSchema) -> Result<Value> {
    Ok(in_own_type(Value { expr: expr.clone(), ty: expr.get_type(schema)?, ..Value::null() }))
}

fn call(name: &str, arguments: &[Value]) -> crate::Result<Value> {
    Binder::new(&BindContext::default()).scalar_call(name, arguments, &[])
}

/// Times have microseconds, so that they reach from year 1 to 9999.
#[derive(Debug)]
pub(super) struct OwnTypes;

impl TypePlanner for OwnTypes {
    fn plan_type_field(&self, written: &SqlType) -> Result<Option<FieldRef>> {
        let ty = match written {
            SqlType::Time(None, TimezoneInfo::None) => TIME,
            SqlType::Timestamp(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => TIMESTAMP,
            SqlType::Timestamp(None, _) => timestamptz(),
            _ => return Ok(None),
        };
        Ok(Some(Field::new("", ty, true).into()))
    }
}

#[derive(Debug)]
pub(super) struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator as Written;
        let (Ok(left), Ok(right)) = (value_of(&raw.left, schema), value_of(&raw.right, schema)) else {
            return Ok(PlannerResult::Original(raw));
        };
        let has_own_rules = |ty: &DataType| is_number(ty) || has_date(ty) || *ty == INTERVAL;
        let compares_otherwise =
            |ty: &DataType| ty.is_floating() || matches!(ty, DataType::Timestamp(..)) || *ty == INTERVAL;
        let is_ours = match raw.op {
            Written::BitwiseXor | Written::PGExp => {
                let fault = Fault::unsupported("DataFusion's parser does not group `^` as a power");
                return Err(fault.with_hint("write power(a, b), or xor(a, b)").into());
            }
            Written::Plus
            | Written::Minus
            | Written::Multiply
            | Written::Divide
            | Written::DuckIntegerDivide
            | Written::Modulo => has_own_rules(&left.ty) && has_own_rules(&right.ty),
            Written::Eq | Written::NotEq | Written::Lt | Written::LtEq | Written::Gt | Written::GtEq => {
                compares_otherwise(&left.ty) || compares_otherwise(&right.ty)
            }
            _ => false,
        };
        if !is_ours {
            return Ok(PlannerResult::Original(raw));
        }
        Ok(PlannerResult::Planned(call(&raw.op.to_string(), &[left, right])?.expr))
    }
}

/// Stands for one of our functions until [`Redefinitions`] binds the call.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Redefined {
    name: &'static str,
    signature: Signature,
}

impl Redefined {
    fn new(name: &'static str) -> Self {
        let any = vec![TypeSignature::VariadicAny, TypeSignature::Nullary];
        Self { name, signature: Signature::one_of(any, Volatility::Immutable) }
    }
}

fn stand_in(position: usize, ty: &DataType) -> Value {
    in_own_type(Value::new(ident(position.to_string()), ty.clone()))
}

/// DataFusion's planner makes calls of some of its own functions, which therefore stay.
pub(super) fn scalar_functions(known: &HashMap<String, Arc<ScalarUDF>>) -> Vec<Arc<ScalarUDF>> {
    let is_free = |name: &&str| {
        let is_planned = ["get_field", "struct", "row", "make_array", "coalesce", "map"].contains(name);
        !is_planned && (borrowed::exists(name) || !known.contains_key(*name))
    };
    LIBRARY.names().filter(is_free).map(|name| Arc::new(ScalarUDF::from(Redefined::new(name)))).collect()
}

pub(super) fn aggregate_functions() -> impl Iterator<Item = Arc<AggregateUDF>> {
    AGGREGATES.into_iter().map(|name| Arc::new(AggregateUDF::from(Redefined::new(name))))
}

impl ScalarUDFImpl for Redefined {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let arguments: Vec<Value> = types.iter().enumerate().map(|(position, ty)| stand_in(position, ty)).collect();
        Ok(call(self.name, &arguments)?.ty)
    }

    fn return_field_from_args(&self, given: ReturnFieldArgs) -> Result<FieldRef> {
        let argument = |(position, field): (usize, &FieldRef)| match given.scalar_arguments.get(position) {
            Some(Some(constant)) => in_own_type(Value::literal((*constant).clone())),
            _ => stand_in(position, field.data_type()),
        };
        let arguments: Vec<Value> = given.arg_fields.iter().enumerate().map(argument).collect();
        Ok(Field::new(self.name, call(self.name, &arguments)?.ty, true).into())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        not_impl_err!("`{}` can be used only in a query", self.name)
    }
}

impl AggregateUDFImpl for Redefined {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let arguments = types.iter().enumerate().map(|(position, ty)| stand_in(position, ty)).collect();
        Ok(aggregation(self.name, arguments, false, None)?.ty)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        not_impl_err!("`{}` can be used only in a query", self.name)
    }
}

/// The one aggregation that the function is made of.
fn aggregation(
    name: &str,
    arguments: Vec<Value>,
    is_distinct: bool,
    filter: Option<&Expr>,
) -> crate::Result<Aggregation> {
    let mut parts = Vec::new();
    let run = &mut |part: Aggregation| {
        let result = stand_in(0, &part.ty);
        parts.push(part);
        Ok(result)
    };
    let filter = filter.map(|test| Value::new(test.clone(), BOOLEAN));
    Request {
        name,
        arguments,
        is_distinct,
        filter,
        order: Vec::new(),
        ignores_nulls: false,
        is_over_frames: false,
        run,
    }
    .answer()?;
    let only = <[Aggregation; 1]>::try_from(parts).map(|[only]| only);
    only.map_err(|_| {
        Fault::unsupported(format!("in this session `{name}` takes only numbers")).with_hint("use it on their epoch")
    })
}

/// Comes before DataFusion settles types, while each cast is one that the query has asked for.
#[derive(Debug)]
pub(super) struct Redefinitions;

impl AnalyzerRule for Redefinitions {
    fn name(&self) -> &str {
        "driftline_redefinitions"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        tree::transform_plan(plan, &mut in_plan)
    }
}

fn in_plan(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let schema = merge_schema(&plan.inputs());
    let names = NamePreserver::new(&plan);
    let mut rewrite = |expr: Expr| {
        let name = names.save(&expr);
        Ok(tree::transform_up(expr, &mut |part| redefined(part, &schema))?.update_data(|expr| name.restore(expr)))
    };
    // It is the members of a ROLLUP that have names, and not the whole.
    tree::map_expressions(plan, &mut |expr| match expr {
        Expr::GroupingSet(_) => tree::map_children(expr, &mut rewrite),
        _ => rewrite(expr),
    })
}

fn redefined(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let values = |exprs: &[Expr]| exprs.iter().map(|expr| value_of(expr, schema)).collect::<Result<Vec<_>>>();
    let is_own = |field: &FieldRef| own_type(field.data_type()) == *field.data_type();
    let is_ours = |function: &AggregateUDF| function.inner().downcast_ref::<Redefined>().is_some();
    let ours = match &mut expr {
        Expr::ScalarFunction(it) if it.func.inner().downcast_ref::<Redefined>().is_some() => {
            call(it.name(), &values(&it.args)?)?.expr
        }
        Expr::Cast(it)
            if is_own(&it.field)
                && let Ok(ours) = cast(value_of(&it.expr, schema)?, it.field.data_type()) =>
        {
            ours.expr
        }
        Expr::TryCast(it)
            if is_own(&it.field)
                && let Ok(ours) = try_cast(value_of(&it.expr, schema)?, it.field.data_type()) =>
        {
            ours.expr
        }
        Expr::AggregateFunction(it) if is_ours(&it.func) => {
            aggregation(it.func.name(), values(&it.params.args)?, it.params.distinct, it.params.filter.as_deref())?
                .into_expr()
        }
        Expr::WindowFunction(it) if matches!(&it.fun, WindowFunctionDefinition::AggregateUDF(function) if is_ours(function)) =>
        {
            let mut ours =
                aggregation(it.fun.name(), values(&it.params.args)?, it.params.distinct, it.params.filter.as_deref())?;
            if !it.params.window_frame.start_bound.is_unbounded() {
                ours = sliding::over_moving_frames(ours)?;
            }
            it.fun = ours.function.into();
            it.params.args = ours.arguments;
            it.params.distinct = ours.is_distinct;
            it.params.filter = ours.filter.map(Box::new);
            expr
        }
        // Its simplifier takes `x NOT IN (1) OR x NOT IN (2)` for true, even of a null.
        Expr::InList(list) if list.negated => unchanged().function(BOOLEAN).call(vec![expr]),
        _ => return Ok(Transformed::no(expr)),
    };
    Ok(Transformed::yes(ours))
}
