//! Chooses among the typed forms of a function.

use arrow::datatypes::DataType;

use crate::Result;
use crate::value::Value;
use crate::value::cast::{coerce, constant_as, is_quoted_text};
use crate::value::kernel::Kernel;
use crate::value::types::{is_number, item_of};

#[derive(Debug)]
pub(super) struct Typed {
    pub parameters: Vec<DataType>,
    pub implementation: Implementation,
}

#[derive(Debug)]
pub(super) enum Implementation {
    Kernel(Kernel, DataType),
    Borrowed(&'static str),
}

/// The one that needs the least casting, or else the first.
pub(super) fn best<'a>(forms: &'a [Typed], arguments: &[Value]) -> Option<&'a Typed> {
    let cost = |form: &Typed| {
        let costs = arguments.iter().zip(&form.parameters).map(|(argument, parameter)| cost(argument, parameter));
        costs.sum::<Option<u32>>().filter(|_| form.parameters.len() == arguments.len())
    };
    forms.iter().filter_map(|form| Some((cost(form)?, form))).min_by_key(|(cost, _)| *cost).map(|(_, form)| form)
}

pub(super) fn fitted(arguments: &[Value], parameters: &[DataType]) -> Result<Vec<Value>> {
    arguments.iter().zip(parameters).map(|(argument, parameter)| coerce(argument.clone(), parameter)).collect()
}

fn cost(argument: &Value, parameter: &DataType) -> Option<u32> {
    if is_quoted_text(argument) && argument.ty != *parameter {
        // A date would take a timestamp's text too, and drop its time.
        let cost = if *parameter == DataType::Date32 { 6 } else { 5 };
        return constant_as(argument, parameter).map(|_| cost);
    }
    cost_of_type(&argument.ty, parameter)
}

fn cost_of_type(from: &DataType, to: &DataType) -> Option<u32> {
    Some(match (from, to) {
        _ if from == to => 0,
        (DataType::Null, _) => 1,
        (_, DataType::Int64) if from.is_integer() => 1,
        (DataType::Timestamp(_, None), DataType::Timestamp(..)) => 1,
        (DataType::Date32, DataType::Timestamp(_, zone)) => 2 + u32::from(zone.is_some()),
        (DataType::Decimal128(_, 0), DataType::Int64) => 2,
        (_, DataType::Float64) if is_number(from) => 3,
        // The session's zone is UTC.
        (DataType::Timestamp(..), DataType::Timestamp(_, None)) => 4,
        // A code or a day is text in one folder, and a number or a date in the next.
        (_, DataType::Utf8) if from.is_integer() || *from == DataType::Date32 => 20,
        (DataType::List(_), DataType::List(_)) => {
            cost_of_type(item_of(from)?, item_of(to)?).or((item_of(to)? == &DataType::Utf8).then_some(20))?
        }
        _ => return None,
    })
}
