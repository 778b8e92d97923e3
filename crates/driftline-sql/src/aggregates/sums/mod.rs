//! Sums that are exact or fail, in place of DataFusion's own, which wrap around.

mod accumulators;
mod total;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature, Volatility,
};
use driftline_core::MAX_DECIMAL_DIGITS;

use self::accumulators::{Distinct, Grouped, Single};
use self::total::{Outcome, Total};
use crate::value::types::digits;

/// As in DataFusion, a sum has this many more digits than its values, as far as the type has them.
const SPARE_DIGITS: u8 = 10;

pub(crate) fn exact_sum() -> AggregateUDF {
    ExactSum::function(false)
}

/// The float nearest to an exact sum, divided by its count.
pub(crate) fn exact_mean() -> AggregateUDF {
    ExactSum::function(true)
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
        let places =
            call.expr_fields.first().and_then(|field| digits(field.data_type())).map_or(0, |(_, places)| places);
        Outcome { ty: call.return_type().clone(), places }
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
            _ if self.is_average => DataType::Float64,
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
