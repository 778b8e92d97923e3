//! A cast that fails rather than round or cut a value.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use driftline_core::{Error, ErrorCode, Result, Type};

use super::to_datafusion;

/// Fails with [`driftline_core::ErrorKind::Data`] at the first value that `to` does not hold.
pub(crate) fn convert_exactly(array: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    let mut misfits = Vec::new();
    let converted = driftline_values::convert(array, to, &mut misfits)?;
    misfits
        .into_iter()
        .next()
        .map_or(Ok(converted), |misfit| Err(Error::new(ErrorCode::ValueDoesNotFit, misfit.reason)))
}

/// [`convert_exactly`] as a function of one argument.
pub fn converted(to: &Type) -> ScalarUDF {
    Convert { to: to.clone(), signature: Signature::any(1, Volatility::Immutable) }.into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Convert {
    pub to: Type,
    signature: Signature,
}

impl ScalarUDFImpl for Convert {
    fn name(&self) -> &str {
        "driftline_convert"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.to.to_arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        convert_exactly(&values, &self.to).map(ColumnarValue::Array).map_err(to_datafusion)
    }
}
