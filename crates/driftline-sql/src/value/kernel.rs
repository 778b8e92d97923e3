//! A function over Arrow arrays, as DataFusion calls it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::{ArrayRef, Datum, Scalar, UInt32Array, new_empty_array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};

use super::Value;
use super::types::name_of;
use crate::{Result, tree};

/// How far beneath its root an operation of the query may have put a kernel.
const MOST_STEPS_IN_AN_OPERATION: usize = 4;

/// To learn whether a test leaves out nulls, DataFusion tries it on a column of this name that has no type. If that
/// fails, it assumes nothing.
const TRIAL_COLUMN: &str = "?";
pub(crate) const BEFORE_TYPE: &str = " as ";

static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| {
    Signature::one_of(vec![TypeSignature::VariadicAny, TypeSignature::Nullary], Volatility::Immutable)
});

/// What a kernel is called with.
#[derive(Debug)]
pub(crate) struct Arguments<'a> {
    /// A constant has one value, which stands for all rows.
    pub values: &'a [ArrayRef],
    pub rows: usize,
    pub result: &'a DataType,
}

impl Arguments<'_> {
    /// With a value for each row.
    pub(crate) fn array(&self, position: usize) -> Result<ArrayRef> {
        let values = &self.values[position];
        if values.len() == self.rows {
            return Ok(Arc::clone(values));
        }
        Ok(take(values, &UInt32Array::from_value(0, self.rows), None)?)
    }

    pub(crate) fn arrays(&self) -> Result<Vec<ArrayRef>> {
        (0..self.values.len()).map(|position| self.array(position)).collect()
    }

    /// For Arrow's kernels, which are faster with a constant.
    pub(crate) fn datum(&self, values: &ArrayRef) -> Box<dyn Datum> {
        if values.len() == self.rows { Box::new(Arc::clone(values)) } else { Box::new(Scalar::new(Arc::clone(values))) }
    }
}

type Run = dyn Fn(&Arguments) -> Result<ArrayRef> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Kernel {
    name: Arc<str>,
    run: Arc<Run>,
    can_fail: bool,
}

impl Kernel {
    /// Calls with the same name, arguments and type count as one, so the name must tell whatever `run` has captured.
    pub(crate) fn new(name: &str, run: impl Fn(&Arguments) -> Result<ArrayRef> + Send + Sync + 'static) -> Self {
        Self::of_shared(name, Arc::new(run))
    }

    /// The part of [`Self::new`] that need not be compiled for each of hundreds of closures.
    fn of_shared(name: &str, run: Arc<Run>) -> Self {
        Self { name: name.into(), run, can_fail: true }
    }

    /// It fails on no value, or only by an overflow. So it may be given rows that a condition beside it leaves out.
    pub(crate) fn safe(self) -> Self {
        Self { can_fail: false, ..self }
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn call(&self, arguments: impl Into<Vec<Value>>, result: DataType) -> Value {
        self.call_with(arguments.into(), result)
    }

    fn call_with(&self, arguments: Vec<Value>, result: DataType) -> Value {
        let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
        Value::new(self.function(result.clone()).call(arguments), result)
    }

    /// For a kernel that leaves its work to another.
    pub(crate) fn apply(&self, arguments: &Arguments) -> Result<ArrayRef> {
        (self.run)(arguments)
    }

    pub(crate) fn function(&self, result: DataType) -> ScalarUDF {
        let name = format!("{}{BEFORE_TYPE}{}", self.name, name_of(&result));
        KernelCall { name, kernel: self.clone(), result, place: OnceLock::new() }.into()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Debug)]
pub(crate) struct KernelCall {
    /// It tells the type too, since DataFusion takes calls with the same name and arguments for one.
    name: String,
    pub kernel: Kernel,
    pub result: DataType,
    /// Where in the query a failure is shown.
    place: OnceLock<usize>,
}

impl KernelCall {
    pub(crate) fn of(expr: &Expr) -> Option<&Self> {
        let Expr::ScalarFunction(call) = expr else { return None };
        call.func.inner().downcast_ref()
    }
}

impl PartialEq for KernelCall {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for KernelCall {}

impl Hash for KernelCall {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for KernelCall {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        if call.arg_fields.iter().any(|field| field.name() == TRIAL_COLUMN && field.data_type().is_null()) {
            return datafusion::common::exec_err!("{} takes no column without a type", self.name);
        }
        let is_constant = call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(call.return_type())));
        }
        let values = call.args.iter().map(|argument| argument.to_array(1)).collect::<Result<Vec<_>, _>>()?;
        let rows = if is_constant { 1 } else { call.number_rows };
        let result = (self.kernel.run)(&Arguments { values: &values, rows, result: call.return_type() });
        let result = result.map_err(|fault| fault.at_any(self.place.get().copied()))?;
        if is_constant {
            return ScalarValue::try_from_array(&result, 0).map(ColumnarValue::Scalar);
        }
        Ok(ColumnarValue::Array(result))
    }
}

/// Does nothing but hide its argument from DataFusion's rules.
pub(crate) fn unchanged() -> Kernel {
    Kernel::new("unchanged", |arguments| arguments.array(0)).safe()
}

/// Gives this place to the kernels of the operation at the root. Those of its operands have theirs already.
pub(crate) fn mark_place(expr: &Expr, place: usize) {
    fn mark(expr: &Expr, place: usize, steps_left: usize) {
        if steps_left > 0 && KernelCall::of(expr).is_none_or(|call| call.place.set(place).is_ok()) {
            tree::for_each_child(expr, &mut |operand| mark(operand, place, steps_left - 1));
        }
    }
    mark(expr, place, MOST_STEPS_IN_AN_OPERATION);
}

/// Whether some value may make it fail, as a zero does a division.
pub(crate) fn can_fail(expr: &Expr) -> bool {
    tree::any_part(expr, &mut |part| match part {
        Expr::ScalarFunction(_) => KernelCall::of(part).is_none_or(|call| call.kernel.can_fail),
        other => matches!(other, Expr::Cast(_)),
    })
}
