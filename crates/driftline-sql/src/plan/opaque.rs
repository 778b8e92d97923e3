//! Hides from DataFusion what it believes of a column.
//!
//! It drops the sort by a column that it takes for constant, and takes one for constant even after an outer join has put
//! nulls among its values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, lit};

use crate::value::kernel::Kernel;
use crate::value::types::BOOLEAN;

/// The same values. A call without arguments is never taken for constant, and the name keeps two columns from being taken
/// for equal.
pub(super) fn opaque(column: Expr, name: &str, ty: &DataType) -> Expr {
    let [identity, unknown] = kernels();
    identity.function(ty.clone()).call(vec![column, lit(name), unknown.function(BOOLEAN).call(Vec::new())])
}

pub(crate) fn kernels() -> [Kernel; 2] {
    [
        Kernel::new("opaque", |arguments| arguments.array(0)).safe(),
        Kernel::new("unknown", |_| Ok(Arc::new(BooleanArray::new_null(1)) as ArrayRef)).safe(),
    ]
}
