//! The functions that another process can run, since their names say all about them.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};

use crate::aggregates::sums::{exact_mean, exact_sum};
use crate::functions::LIBRARY;
use crate::plan::opaque;
use crate::value::kernel::{BEFORE_TYPE, Kernel, KernelCall};
use crate::value::{arithmetic, cast, compare, conditions};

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

/// A kernel that its name says all about, so that another process can run it.
fn portable_kernel(name: &str) -> Option<Kernel> {
    let operations = arithmetic::Operation::ALL.map(arithmetic::Operation::kernel);
    let others =
        [arithmetic::negation(), compare::key_kernel(), compare::bytes_kernel(), conditions::coalesce_kernel()];
    let mut general = operations
        .into_iter()
        .chain(others)
        .chain(cast::kernels())
        .chain(opaque::kernels())
        .chain(crate::aggregates::kernels());
    general.find(|kernel| kernel.name() == name).or_else(|| LIBRARY.kernel(name))
}
