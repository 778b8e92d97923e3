//! The functions that another process can run, since their names say all about them.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};

use crate::aggregates::sums::{exact_mean, exact_sum};
use crate::functions::portable_kernel;
use crate::value::kernel::{BEFORE_TYPE, KernelCall};

/// Only for a physical plan, which knows the type that it gives.
pub fn scalar_function(name: &str) -> Option<ScalarUDF> {
    Some(portable_kernel(name.split(BEFORE_TYPE).next()?)?.function(DataType::Null))
}

pub fn aggregate_function(name: &str) -> Option<AggregateUDF> {
    [exact_sum(), exact_mean()].into_iter().find(|function| function.name() == name)
}

/// Whether it is one of ours that only this process has.
pub fn is_local(function: &ScalarUDF) -> bool {
    function.inner().downcast_ref::<KernelCall>().is_some() && scalar_function(function.name()).is_none()
}

pub fn is_local_aggregate(function: &AggregateUDF) -> bool {
    ["gathered", "sliding"].iter().any(|kind| function.name().starts_with(kind))
}
