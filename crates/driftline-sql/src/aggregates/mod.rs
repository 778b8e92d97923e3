//! The aggregate functions. Each is made of aggregations that DataFusion runs, and an expression over their results.

mod collections;
mod gathered;
pub(crate) mod over_lists;
mod picks;
mod quantiles;
pub(crate) mod sliding;
mod statistics;
pub(crate) mod sums;
mod totals;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion::execution::SessionStateDefaults;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{AggregateUDF, Expr, SortExpr, lit};

use self::gathered::{Finish, Gathered};
use crate::functions::{Call, borrowed, mismatch};
use crate::value::Value;
use crate::value::arithmetic::with_unsigned_nans;
use crate::value::cast::{coerce, in_own_type};
use crate::value::conditions::{all, is_present, only_if};
use crate::value::kernel::{Kernel, can_fail};
use crate::value::types::{INTEGER, concrete};
use crate::{Fault, Result};

/// Gives `None` for arguments that it does not take.
type Definition = fn(&mut Request) -> Result<Option<Value>>;

/// Each function's usage, its other names, and its definition.
type Entry = (&'static str, &'static [&'static str], Definition);

static DATAFUSIONS: LazyLock<HashMap<String, Arc<AggregateUDF>>> = LazyLock::new(|| {
    let named = |function: Arc<AggregateUDF>| {
        let names: Vec<String> = function.aliases().iter().cloned().chain([function.name().into()]).collect();
        names.into_iter().map(move |name| (name, Arc::clone(&function)))
    };
    SessionStateDefaults::default_aggregate_functions().into_iter().flat_map(named).collect()
});

pub(crate) fn entries() -> impl Iterator<Item = &'static Entry> {
    [totals::ENTRIES, picks::ENTRIES, collections::ENTRIES, quantiles::ENTRIES, statistics::ENTRIES]
        .into_iter()
        .flatten()
}

fn name_in(entry: &Entry) -> &'static str {
    entry.0.split('(').next().unwrap_or_default()
}

fn find(name: &str) -> Option<&'static Entry> {
    entries().find(|entry| name_in(entry) == name || entry.1.contains(&name))
}

pub(crate) fn exists(name: &str) -> bool {
    find(name).is_some() || DATAFUSIONS.contains_key(name)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let own = entries().flat_map(|entry| [name_in(entry)].into_iter().chain(entry.1.iter().copied()));
    own.chain(DATAFUSIONS.keys().map(String::as_str))
}

/// Those that are DataFusion's as they stand.
pub(crate) fn borrowed_names() -> impl Iterator<Item = &'static str> {
    DATAFUSIONS.keys().map(String::as_str).filter(|name| find(name).is_none())
}

/// A call that DataFusion runs.
#[derive(Clone, Debug)]
pub(crate) struct Aggregation {
    pub function: Arc<AggregateUDF>,
    pub arguments: Vec<Expr>,
    /// The types of the arguments.
    pub types: Vec<DataType>,
    pub is_distinct: bool,
    pub filter: Option<Expr>,
    pub order: Vec<SortExpr>,
    pub ty: DataType,
    /// It has no order of its own, and gives another result for rows in another order.
    pub follows_row_order: bool,
}

impl Aggregation {
    pub(crate) fn new(function: Arc<AggregateUDF>, arguments: Vec<Value>, ty: DataType) -> Self {
        let (arguments, types) = arguments.into_iter().map(|argument| (argument.expr, argument.ty)).unzip();
        Self {
            function,
            arguments,
            types,
            is_distinct: false,
            filter: None,
            order: Vec::new(),
            ty,
            follows_row_order: false,
        }
    }

    pub(crate) fn count_of(value: Value) -> Self {
        Self::new(count_udaf(), vec![value], INTEGER)
    }

    pub(crate) fn count_of_rows() -> Self {
        Self::count_of(Value::new(lit(1_i64), INTEGER))
    }

    /// The value of whichever row comes first.
    pub(crate) fn first_of(value: Value) -> Self {
        let ty = value.ty.clone();
        Self::new(datafusion::functions_aggregate::first_last::first_value_udaf(), vec![value], ty)
    }

    pub(crate) fn into_expr(self) -> Expr {
        let filter = self.filter.map(Box::new);
        let call =
            AggregateFunction::new_udf(self.function, self.arguments, self.is_distinct, filter, self.order, None);
        Expr::AggregateFunction(call)
    }
}

/// The rows for which a `FILTER` is true.
fn chosen_rows(filter: Option<&BooleanArray>) -> Option<NullBuffer> {
    filter.and_then(|filter| NullBuffer::union(Some(&filter.values().clone().into()), filter.nulls()))
}

/// Whether this aggregation gives zero for no rows, where the others give a null.
pub(crate) fn is_count(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(it) if ["count", "regr_count", "approx_distinct"].contains(&it.func.name()))
}

/// Whether the order of its rows is nothing to it. To a sum of floats it is, in the last digits.
pub(crate) fn is_repeatable(call: &Expr) -> bool {
    let names = ["exact_sum", "exact_avg", "min", "max", "bool_and", "bool_or"];
    is_count(call) || matches!(call, Expr::AggregateFunction(it) if names.contains(&it.func.name()))
}

#[derive(Clone, Debug)]
pub(crate) struct OrderKey {
    /// As [`crate::value::compare::order_key`] gives it.
    pub value: Value,
    pub options: SortOptions,
}

impl OrderKey {
    pub(crate) fn to_sort(&self) -> SortExpr {
        self.value.expr.clone().sort(!self.options.descending, self.options.nulls_first)
    }
}

/// A call of an aggregate function, as the query has it.
pub(crate) struct Request<'a> {
    pub name: &'a str,
    pub arguments: Vec<Value>,
    pub is_distinct: bool,
    pub filter: Option<Value>,
    pub order: Vec<OrderKey>,
    pub ignores_nulls: bool,
    /// It is over the frames of a window, or the items of a list, where DataFusion takes no order.
    pub is_over_frames: bool,
    /// Has an aggregation run, and gives its result.
    pub run: &'a mut dyn FnMut(Aggregation) -> Result<Value>,
}

impl Request<'_> {
    pub(crate) fn answer(mut self) -> Result<Value> {
        let entry = find(self.name);
        let definition = entry.map_or(by_datafusion as Definition, |entry| entry.2);
        match definition(&mut self)? {
            Some(value) => Ok(value),
            None => {
                self.arguments.iter().try_for_each(|argument| argument.refuse_if_in_doubt("summed"))?;
                let call = Call { name: self.name, arguments: &self.arguments, names: &[] };
                Err(mismatch(&call, entry.map(|entry| entry.0).as_slice()))
            }
        }
    }

    /// The one argument, if there is just one.
    fn only(&self) -> Option<Value> {
        self.arguments.first().filter(|_| self.arguments.len() == 1).cloned()
    }

    /// Leaves out the rows where this is null.
    fn skip_nulls_of(&mut self, value: &Value) {
        self.filter = Some(all(self.filter.take().into_iter().chain([is_present(value.clone())]).collect()));
    }

    /// With the request's filter and `DISTINCT`.
    fn aggregation(&self, function: Arc<AggregateUDF>, arguments: Vec<Value>, ty: DataType) -> Result<Aggregation> {
        let prepared = |argument: Value| {
            let ty = concrete(&argument.ty);
            let argument = coerce(argument, &ty)?;
            // DataFusion works out the arguments for every row, whatever the filter.
            match &self.filter {
                Some(filter) if can_fail(&argument.expr) => only_if(filter.clone(), argument),
                _ => Ok(argument),
            }
        };
        let arguments = arguments.into_iter().map(prepared).collect::<Result<_>>()?;
        let filter = self.filter.as_ref().map(|filter| filter.expr.clone());
        Ok(Aggregation { is_distinct: self.is_distinct, filter, ..Aggregation::new(function, arguments, ty) })
    }

    /// For a function to which the order of rows is nothing.
    fn native(&mut self, function: Arc<AggregateUDF>, arguments: Vec<Value>) -> Result<Value> {
        let fields = borrowed::fields_of(&arguments);
        let ty = function.return_field(&fields)?.data_type().clone();
        let aggregation = self.aggregation(function, arguments, ty.clone())?;
        let result = in_own_type((self.run)(aggregation)?);
        if !ty.is_floating() {
            return Ok(result);
        }
        Ok(unsigned_nan().call([result], ty))
    }

    /// For a function that needs all of a group's rows at once. `finish` is given at least one, in the request's order,
    /// and makes one value. `name` must tell whatever it has captured.
    fn gathered(
        &mut self,
        name: &str,
        arguments: Vec<Value>,
        ty: DataType,
        finish: impl Fn(&[ArrayRef], &DataType) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Value> {
        self.gather(name, arguments, ty, Arc::new(finish))
    }

    fn gather(&mut self, name: &str, mut arguments: Vec<Value>, ty: DataType, finish: Arc<Finish>) -> Result<Value> {
        let order = self.order.iter().map(|key| key.options).collect();
        let ty = concrete(&ty);
        let function = Gathered::new(name, ty.clone(), order, self.is_distinct, finish);
        arguments.extend(self.order.iter().map(|key| key.value.clone()));
        let aggregation = self.aggregation(Arc::new(function.into()), arguments, ty)?;
        let follows_row_order = self.order.is_empty() && collections::follows_row_order(name);
        (self.run)(Aggregation { is_distinct: false, follows_row_order, ..aggregation })
    }
}

/// The function of DataFusion's that the request names, with the casts that it asks for.
fn by_datafusion(request: &mut Request) -> Result<Option<Value>> {
    // Several of them pass over a `DISTINCT` without a word. To these it makes no difference.
    if request.is_distinct && !["bit_and", "bit_or"].contains(&request.name) {
        return Err(Fault::unsupported(format!("`{}` takes no DISTINCT", request.name))
            .with_hint("select the distinct rows in a subquery"));
    }
    by_name(request, request.name, request.arguments.clone())
}

fn by_name(request: &mut Request, name: &str, arguments: Vec<Value>) -> Result<Option<Value>> {
    let Some(function) = DATAFUSIONS.get(name) else { return Ok(None) };
    let Ok(wanted) = fields_with_udf(&borrowed::fields_of(&arguments), &**function) else { return Ok(None) };
    let fitted =
        arguments.into_iter().zip(&wanted).map(|(argument, wanted)| borrowed::fit(argument, wanted.data_type()));
    request.native(Arc::clone(function), fitted.collect::<Result<_>>()?).map(Some)
}

fn unsigned_nan() -> Kernel {
    Kernel::new("unsigned_nan", |arguments| Ok(with_unsigned_nans(Arc::clone(&arguments.values[0])))).safe()
}

/// Those that aggregates of floats are wrapped in.
pub(crate) fn kernels() -> [Kernel; 3] {
    [unsigned_nan(), picks::float_rank(), picks::float_of_rank()]
}
