//! Arithmetic on numbers, which is exact or fails, except on floats.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Datum, PrimitiveArray};
use arrow::compute::kernels::numeric;
use arrow::compute::try_binary;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow::error::ArrowError;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, Operator};
use driftline_core::MAX_DECIMAL_DIGITS;

use super::Value;
use super::cast::{coerce, digits_of, is_quoted_text, type_of_all};
use super::convert::rescale;
use super::kernel::{Arguments, Kernel, KernelCall, can_fail};
use super::narrow::narrow;
use super::rows::unsigned_nan;
use super::types::{FLOAT, INTEGER, decimal, digits, is_number};
use crate::{Fault, Result, tree};

/// The kernels that take any number of operands.
const CHAINS: [&str; 3] = ["add", "subtract", "multiply"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Drops the remainder.
    DivideWhole,
    Remainder,
}

impl Operation {
    pub(crate) const ALL: [Self; 6] =
        [Self::Add, Self::Subtract, Self::Multiply, Self::Divide, Self::DivideWhole, Self::Remainder];

    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::DivideWhole => "//",
            Self::Remainder => "%",
        }
    }

    pub(crate) fn kernel(self) -> Kernel {
        match self {
            Self::Add => Kernel::new("add", |arguments| chain(arguments, Operator::Plus, numeric::add)).safe(),
            Self::Subtract => {
                Kernel::new("subtract", |arguments| chain(arguments, Operator::Minus, numeric::sub)).safe()
            }
            Self::Multiply => Kernel::new("multiply", |it| chain(it, Operator::Multiply, numeric::mul)).safe(),
            Self::Divide => Kernel::new("divide", |arguments| divide::<Float64Type>(arguments, |a, b| Some(a / b))),
            Self::DivideWhole => Kernel::new("divide_whole", divide_whole),
            Self::Remainder => Kernel::new("remainder", remainder),
        }
    }
}

/// The type in which it is done. `None` unless both are numbers.
pub(crate) fn shared_type(left: &Value, operation: Operation, right: &Value) -> Result<Option<DataType>> {
    let is_untyped = |value: &Value| value.ty.is_null() || is_quoted_text(value);
    let fits = |value: &Value| is_number(&value.ty) || is_untyped(value);
    if !fits(left) || !fits(right) {
        return Ok(None);
    }
    let shared = type_of_all([left, right])?;
    Ok(Some(match shared {
        _ if operation == Operation::Divide => FLOAT,
        DataType::Float32 if matches!(operation, Operation::DivideWhole | Operation::Remainder) => FLOAT,
        _ if shared.is_floating() || matches!(shared, DataType::Decimal128(..)) => shared,
        _ => INTEGER,
    }))
}

/// `shared` is what [`shared_type`] gave.
pub(crate) fn apply(left: Value, operation: Operation, right: Value, shared: DataType) -> Result<Value> {
    let Some(all_digits) = digits(&shared).filter(|_| !shared.is_integer()) else {
        return Ok(operation.kernel().call([coerce(left, &shared)?, coerce(right, &shared)?], shared));
    };
    let (left_whole, left_places) = digits_of(&left).unwrap_or(all_digits);
    let (right_whole, right_places) = digits_of(&right).unwrap_or(all_digits);
    let result = match operation {
        Operation::Multiply if left_places + right_places > MAX_DECIMAL_DIGITS => {
            let cause = format!("the product would have more than {MAX_DECIMAL_DIGITS} places");
            return Err(Fault::unsupported(cause).with_hint("round the factors, or cast them to double"));
        }
        Operation::Multiply => decimal(left_whole + right_whole, left_places + right_places),
        Operation::DivideWhole => decimal(left_whole + right_places, 0),
        Operation::Remainder => shared,
        _ => decimal(left_whole.max(right_whole) + 1, left_places.max(right_places)),
    };
    let left = coerce(left, &decimal(left_whole, left_places))?;
    Ok(operation.kernel().call([left, coerce(right, &decimal(right_whole, right_places))?], result))
}

pub(crate) fn negated(value: Value) -> Result<Value> {
    let ty = if value.ty.is_integer() || value.ty.is_null() { INTEGER } else { value.ty.clone() };
    Ok(negation().call([coerce(value, &ty)?], ty))
}

pub(crate) fn negation() -> Kernel {
    Kernel::new("negate", |arguments| Ok(with_unsigned_nans(numeric::neg(&arguments.values[0])?))).safe()
}

/// As [`can_fail`], but an overflow counts too.
pub(crate) fn can_fail_or_overflow(expr: &Expr) -> bool {
    let can_overflow = |call: &KernelCall| {
        let has_limit = call.result.is_integer() || matches!(call.result, DataType::Decimal128(MAX_DECIMAL_DIGITS, _));
        has_limit && (CHAINS.contains(&call.kernel.name()) || call.kernel.name() == negation().name())
    };
    can_fail(expr) || tree::any_part(expr, &mut |part| KernelCall::of(part).is_some_and(can_overflow))
}

/// Makes `a + b + c` one call, since DataFusion asks each level of calls for the types of all beneath it.
pub(crate) fn flattened(expr: Expr) -> datafusion::error::Result<Expr> {
    let mut flatten = |expr: Expr| {
        let name_of = |expr: &Expr| {
            CHAINS.into_iter().find(|name| KernelCall::of(expr).is_some_and(|it| it.kernel.name() == *name))
        };
        let name = name_of(&expr);
        let Expr::ScalarFunction(mut call) = expr else { return Ok(Transformed::no(expr)) };
        if name.is_some() && call.args.first().and_then(name_of) == name {
            let later = call.args.split_off(1);
            if let Some(Expr::ScalarFunction(first)) = call.args.pop() {
                call.args = first.args;
            }
            call.args.extend(later);
        }
        Ok(Transformed::yes(Expr::ScalarFunction(call)))
    };
    Ok(tree::transform_up(expr, &mut flatten)?.data)
}

type ArrowKernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

fn chain(arguments: &Arguments, operator: Operator, plain: ArrowKernel) -> Result<ArrayRef> {
    let mut result = Arc::clone(&arguments.values[0]);
    for next in &arguments.values[1..] {
        // Two constants give one value.
        let pair = Arguments { rows: result.len().max(next.len()), ..*arguments };
        let left = pair.datum(&result);
        let right = pair.datum(next);
        result = match (digits(result.data_type()), digits(next.data_type())) {
            (Some((_, ours)), Some((_, theirs))) if !result.data_type().is_integer() => {
                let places = if operator == Operator::Multiply { ours + theirs } else { ours.max(theirs) };
                let ty = decimal(MAX_DECIMAL_DIGITS, places);
                narrow(&*left, operator, &*right, &ty).map_or_else(|| within_digits(plain(&*left, &*right)?), Ok)?
            }
            _ => plain(&*left, &*right)?,
        };
    }
    Ok(match result.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => Arc::new(decimals.clone().with_data_type(arguments.result.clone())),
        None => with_unsigned_nans(result),
    })
}

/// Arrow holds a decimal to 128 bits, which have room for some numbers of 39 digits.
fn within_digits(result: ArrayRef) -> Result<ArrayRef> {
    const TOO_LARGE: u128 = 10_u128.pow(MAX_DECIMAL_DIGITS as u32);
    if result.as_primitive::<Decimal128Type>().iter().flatten().any(|value| value.unsigned_abs() >= TOO_LARGE) {
        return Err(Fault::overflow(format!("a decimal of more than {MAX_DECIMAL_DIGITS} digits")));
    }
    Ok(result)
}

pub(crate) fn with_unsigned_nans(values: ArrayRef) -> ArrayRef {
    if let Some(floats) = values.as_primitive_opt::<Float64Type>().filter(|it| it.values().iter().any(|it| it.is_nan()))
    {
        Arc::new(floats.unary::<_, Float64Type>(unsigned_nan))
    } else if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
        Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value }))
    } else {
        values
    }
}

/// `operation` gives `None` on an overflow.
fn divide<T: ArrowPrimitiveType>(
    arguments: &Arguments,
    operation: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let checked = |a: T::Native, b: T::Native| {
        if b == T::Native::default() {
            return Err(ArrowError::DivideByZero);
        }
        operation(a, b).ok_or_else(|| ArrowError::ArithmeticOverflow(String::new()))
    };
    let result: PrimitiveArray<T> =
        try_binary(arguments.array(0)?.as_primitive::<T>(), arguments.array(1)?.as_primitive::<T>(), checked)?;
    Ok(with_unsigned_nans(Arc::new(result.with_data_type(arguments.result.clone()))))
}

fn divide_whole(arguments: &Arguments) -> Result<ArrayRef> {
    match arguments.result {
        DataType::Float64 => divide::<Float64Type>(arguments, |a, b| Some((a / b).trunc())),
        DataType::Int64 => divide::<Int64Type>(arguments, i64::checked_div),
        _ => within_digits(divide_decimals(arguments, i128::checked_div)?),
    }
}

fn remainder(arguments: &Arguments) -> Result<ArrayRef> {
    match arguments.result {
        DataType::Float64 => divide::<Float64Type>(arguments, |a, b| Some(a % b)),
        DataType::Int64 => divide::<Int64Type>(arguments, |a, b| Some(a.wrapping_rem(b))),
        _ => divide_decimals(arguments, i128::checked_rem),
    }
}

fn divide_decimals(arguments: &Arguments, operation: fn(i128, i128) -> Option<i128>) -> Result<ArrayRef> {
    let [ours, theirs] = [0, 1].map(|side| digits(arguments.values[side].data_type()).map_or(0, |(_, places)| places));
    let places = ours.max(theirs);
    divide::<Decimal128Type>(arguments, |a, b| operation(rescale(a, ours, places)?, rescale(b, theirs, places)?))
}
