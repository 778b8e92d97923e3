//! An aggregate function over the items of each row's list.

use arrow::array::{ArrayRef, AsArray};
use datafusion::common::ScalarValue;

use super::sliding::prepared;
use super::{Aggregation, Request};
use crate::Result;
use crate::functions::lambdas::{self, Types};
use crate::value::Value;
use crate::value::arrays::array_of;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::types::BOOLEAN;

/// `None` if it is no list. `more` are the function's arguments after the first.
pub(crate) fn aggregate(list: &Value, name: &str, more: &[Value], types: &mut Types) -> Result<Option<Value>> {
    let Some(parameters) = lambdas::item_parameters(list, types) else { return Ok(None) };
    let mut run = |aggregation: Aggregation| {
        let mut rows = list.clone();
        if let Some(filter) = aggregation.filter.clone() {
            rows = lambdas::keep_if(rows, &parameters, Value::new(filter, BOOLEAN), types)?;
        }
        let arguments = aggregation.arguments.iter().zip(&aggregation.types);
        let of_items = |(expr, ty): (&datafusion::logical_expr::Expr, &arrow::datatypes::DataType)| {
            lambdas::transform(rows.clone(), &parameters, Value::new(expr.clone(), ty.clone()), types)
        };
        let lists = arguments.map(of_items).collect::<Result<Vec<_>>>()?;
        let function = prepared(&aggregation)?;
        let name = format!("over lists {}", aggregation.function.name());
        Ok(Kernel::new(&name, move |arguments| for_each_row(&function, arguments)).call(lists, aggregation.ty))
    };
    let arguments = [parameters[0].clone()].into_iter().chain(more.iter().cloned()).collect();
    let request = Request {
        name,
        arguments,
        is_distinct: false,
        filter: None,
        order: Vec::new(),
        ignores_nulls: false,
        is_over_frames: true,
        run: &mut run,
    };
    request.answer().map(Some)
}

fn for_each_row(
    function: &datafusion::physical_expr::aggregate::AggregateFunctionExpr,
    arguments: &Arguments,
) -> Result<ArrayRef> {
    let lists = arguments.arrays()?;
    let mut results = Vec::with_capacity(arguments.rows);
    for row in 0..arguments.rows {
        if lists[0].is_null(row) {
            results.push(ScalarValue::try_from(arguments.result)?);
            continue;
        }
        let mut accumulator = function.create_accumulator()?;
        accumulator.update_batch(&lists.iter().map(|lists| lists.as_list::<i32>().value(row)).collect::<Vec<_>>())?;
        results.push(accumulator.evaluate()?);
    }
    array_of(&results)
}
