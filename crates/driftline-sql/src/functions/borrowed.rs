//! Calls of DataFusion's own scalar functions.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{Expr, ExprSchemable, ScalarUDF, cast, ident};

use super::{Call, mismatch};
use crate::value::Value;
use crate::value::cast::{coerce, in_own_type};
use crate::value::types::{TEXT, own_type};
use crate::{Fault, Result, tree};

static FUNCTIONS: LazyLock<HashMap<String, Arc<ScalarUDF>>> = LazyLock::new(|| {
    let named = |function: Arc<ScalarUDF>| {
        let names: Vec<String> = function.aliases().iter().cloned().chain([function.name().into()]).collect();
        names.into_iter().map(move |name| (name, Arc::clone(&function)))
    };
    SessionStateDefaults::default_scalar_functions().into_iter().flat_map(named).collect()
});

pub(crate) fn exists(name: &str) -> bool {
    FUNCTIONS.contains_key(name)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().map(String::as_str)
}

pub(crate) fn call(name: &str, arguments: Vec<Value>) -> Result<Value> {
    let function = FUNCTIONS.get(name).ok_or_else(|| Fault::invalid(format!("there is no function `{name}`")))?;
    let does_not_fit = || mismatch(&Call { name, arguments: &arguments, names: &[] }, &[]);
    let wanted = fields_with_udf(&fields_of(&arguments), &**function).map_err(|_| does_not_fit())?;
    let fitted = arguments.iter().zip(&wanted).map(|(argument, wanted)| fit(argument.clone(), wanted.data_type()));
    let fitted = fitted.collect::<Result<Vec<_>>>()?;

    // It is planned over stand-ins, as it may look at its arguments' types and constants but not at their columns.
    let schema = Arc::new(DFSchema::try_from(Schema::new(fields_of(&fitted)))?);
    let stand_in = |(position, argument): (usize, &Value)| match argument.constant() {
        Some(_) => argument.expr.clone(),
        None => ident(position.to_string()),
    };
    let stand_ins: Vec<Expr> = fitted.iter().enumerate().map(stand_in).collect();
    let context = SimplifyContext::builder().with_schema(Arc::clone(&schema)).with_current_time().build();
    let planned = match function.simplify(stand_ins, &context)? {
        ExprSimplifyResult::Simplified(expr) => expr,
        ExprSimplifyResult::Original(stand_ins) => function.call(stand_ins),
    };
    let ty = planned.get_type(&schema)?;
    let mut put_back = |part: Expr| {
        let argument = part.try_as_col().and_then(|column| fitted.get(column.name.parse::<usize>().ok()?));
        Ok(argument.map_or_else(|| Transformed::no(part), |argument| Transformed::yes(argument.expr.clone())))
    };
    Ok(in_own_type(Value::new(tree::transform_up(planned, &mut put_back)?.data, ty)))
}

pub(crate) fn fields_of(arguments: &[Value]) -> Vec<FieldRef> {
    let field = |(position, argument): (usize, &Value)| Field::new(position.to_string(), argument.ty.clone(), true);
    arguments.iter().enumerate().map(field).map(Arc::new).collect()
}

/// By our casts as far as they go, and then by Arrow's to a type that only DataFusion has.
pub(crate) fn fit(argument: Value, wanted: &DataType) -> Result<Value> {
    if argument.ty == *wanted {
        return Ok(argument);
    }
    let own = own_type(wanted);
    if !own.is_nested() && own != TEXT {
        argument.refuse_if_in_doubt("computed with")?;
    }
    let argument = coerce(argument.clone(), &own).unwrap_or(argument);
    Ok(if argument.ty == *wanted { argument } else { Value::new(cast(argument.expr, wanted.clone()), wanted.clone()) })
}
