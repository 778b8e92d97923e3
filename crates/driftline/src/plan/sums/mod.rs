//! Sums that are exact or fail, in place of DataFusion's own, which wrap around.

mod accumulators;
mod total;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ExprSchemable, GroupsAccumulator, ReversedUDAF, Signature,
    Volatility, WindowFunctionDefinition,
};
use driftline_core::MAX_DECIMAL_DIGITS;

use self::accumulators::{Distinct, Grouped, Single};
use self::total::{Outcome, Total};

/// As in DataFusion, a sum has this many more digits than its values, as far as the type has them.
const SPARE_DIGITS: u8 = 10;

/// Rewrites one call, whose type stays the same.
pub(super) fn exact(mut call: Expr, input: &DFSchema) -> Result<Transformed<Expr>> {
    let (function, arguments) = match &mut call {
        Expr::AggregateFunction(call) => (&mut call.func, &call.params.args),
        Expr::WindowFunction(window) => match (&mut window.fun, &window.params.args) {
            (WindowFunctionDefinition::AggregateUDF(function), arguments) => (function, arguments),
            _ => return Ok(Transformed::no(call)),
        },
        _ => return Ok(Transformed::no(call)),
    };
    let (name @ ("sum" | "avg"), [value]) = (function.name(), &arguments[..]) else { return Ok(Transformed::no(call)) };
    let is_average = match (name, value.get_type(input)?) {
        ("sum", DataType::Int64 | DataType::UInt64 | DataType::Decimal128(..) | DataType::Duration(_)) => false,
        // Any other average is made in a wider type already.
        ("avg", DataType::Duration(_)) => true,
        _ => return Ok(Transformed::no(call)),
    };
    *function = Arc::new(ExactSum::function(is_average));
    Ok(Transformed::yes(call))
}

/// Either of the functions that [`exact`] puts in a plan.
pub fn exact_aggregate(name: &str) -> Option<AggregateUDF> {
    [false, true].map(ExactSum::function).into_iter().find(|function| function.name() == name)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ExactSum {
    is_average: bool,
    signature: Signature,
}

impl ExactSum {
    fn function(is_average: bool) -> AggregateUDF {
        Self { is_average, signature: Signature::any(1, Volatility::Immutable) }.into()
    }

    fn outcome(&self, call: &AccumulatorArgs) -> Outcome {
        Outcome { ty: call.return_type().clone(), is_average: self.is_average }
    }
}

impl AggregateUDFImpl for ExactSum {
    fn name(&self) -> &str {
        if self.is_average { "exact_avg" } else { "exact_sum" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(match arguments[0] {
            DataType::Decimal128(digits, places) => {
                DataType::Decimal128(MAX_DECIMAL_DIGITS.min(digits + SPARE_DIGITS), places)
            }
            ref other => other.clone(),
        })
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let parts = if call.is_distinct { vec![Distinct::part()] } else { Total::PARTS.into() };
        Ok(parts
            .into_iter()
            .map(|(name, ty)| Field::new(format_state_name(call.name, name), ty, true).into())
            .collect())
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let outcome = self.outcome(&call);
        Ok(if call.is_distinct { Box::new(Distinct::new(outcome)) } else { Box::new(Single::new(outcome)) })
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        !call.is_distinct
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Grouped::new(self.outcome(&call))))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}
