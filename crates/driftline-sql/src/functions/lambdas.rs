//! Functions that work out an expression for each item of a list, and `try`.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat, filter, interleave, prep_null_mask_filter, take};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, ExprSchemable, ident};
use datafusion::physical_expr::PhysicalExpr;

use crate::value::arrays::{items_of, list_array};
use crate::value::cast::coerce;
use crate::value::conditions::{guarded, truth};
use crate::value::kernel::{Arguments, Kernel, can_fail};
use crate::value::types::{INTEGER, item_of, list_of};
use crate::value::{Value, compile};
use crate::{Result, tree};

/// The type of each column that an expression may name.
pub(crate) type Types = HashMap<String, DataType>;

/// The expression with its type.
pub(crate) fn typed(expr: Expr, types: &Types) -> Result<Value> {
    let field = |name: &str| Some(Field::new(name, types.get(name)?.clone(), true));
    let fields: Vec<Field> = expr.column_refs().into_iter().filter_map(|column| field(&column.name)).collect();
    let ty = expr.get_type(&DFSchema::try_from(Schema::new(fields))?)?;
    Ok(Value::new(expr, ty))
}

/// A column that stands for a lambda's parameter.
pub(crate) fn parameter(ty: DataType, types: &mut Types) -> Value {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("parameter#{}", COUNT.fetch_add(1, Ordering::Relaxed));
    types.insert(name.clone(), ty.clone());
    Value::new(ident(name), ty)
}

/// An expression over parameters, and then over the columns of the row that it names.
#[derive(Debug)]
pub(crate) struct Lambda {
    body: Arc<dyn PhysicalExpr>,
    /// Tells it from any other.
    text: String,
    captured: Vec<Value>,
    ty: DataType,
}

impl Lambda {
    pub(crate) fn new(parameters: &[Value], body: Value, types: &Types) -> Result<Self> {
        let mut inputs: Vec<Value> = parameters.into();
        // What names no parameter is worked out beside the lambda, where it may be the key of a group.
        let is_outside = |part: &Expr| {
            let columns = part.column_refs();
            let names_parameter = parameters.iter().flat_map(|it| it.expr.try_as_col()).any(|it| columns.contains(it));
            !columns.is_empty() && !names_parameter && !can_fail(part) && !part.is_volatile()
        };
        let mut by_position = |part: Expr| {
            if part.try_as_col().is_none() && !is_outside(&part) {
                return Ok(Transformed::no(part));
            }
            let position = match inputs.iter().position(|input| input.expr == part) {
                Some(position) => position,
                None => {
                    inputs.push(typed(part, types)?);
                    inputs.len() - 1
                }
            };
            Ok(Transformed::yes(ident(position.to_string())))
        };
        let expr = guarded(tree::transform_down(body.expr, &mut by_position)?.data, false)?;
        let schema = DFSchema::try_from(Schema::new(super::borrowed::fields_of(&inputs)))?;
        let compiled = compile(&expr, &schema)?;
        Ok(Self {
            text: fingerprint(&*compiled),
            body: compiled,
            captured: inputs.split_off(parameters.len()),
            ty: body.ty,
        })
    }

    fn evaluate(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        let field = |(at, values): (usize, &ArrayRef)| Field::new(at.to_string(), values.data_type().clone(), true);
        let schema = Schema::new(columns.iter().enumerate().map(field).collect::<Vec<_>>());
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(self
            .body
            .evaluate(&RecordBatch::try_new_with_options(schema.into(), columns, &options)?)?
            .into_array(rows)?)
    }

    /// Over each item and its position. The list is the first argument, and the captured columns follow.
    fn for_items(&self, arguments: &Arguments) -> Result<Items> {
        let lists = arguments.array(0)?;
        let (offsets, items) = items_of(lists.as_list())?;
        let positions: Int64Array = offsets.lengths().flat_map(|length| 1..=length as i64).collect();
        let rows = offsets.lengths().enumerate().flat_map(|(row, length)| std::iter::repeat_n(row as i32, length));
        let rows: Int32Array = rows.collect();
        let mut columns = vec![Arc::clone(&items), Arc::new(positions)];
        for position in 1..arguments.values.len() {
            columns.push(take(&arguments.array(position)?, &rows, None)?);
        }
        Ok(Items { results: self.evaluate(columns, items.len())?, lists, offsets, items })
    }

    fn call(
        self,
        name: &str,
        first: Vec<Value>,
        result: DataType,
        run: fn(&Self, &Arguments) -> Result<ArrayRef>,
    ) -> Value {
        let arguments: Vec<Value> = first.into_iter().chain(self.captured.clone()).collect();
        Kernel::new(&format!("{name} {}", self.text), move |arguments| run(&self, arguments)).call(arguments, result)
    }
}

fn fingerprint(expr: &dyn PhysicalExpr) -> String {
    let mut hasher = DefaultHasher::new();
    expr.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

struct Items {
    lists: ArrayRef,
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    results: ArrayRef,
}

/// The parameters of a lambda over this list: an item, and its position.
pub(crate) fn item_parameters(list: &Value, types: &mut Types) -> Option<[Value; 2]> {
    let item = parameter(item_of(&list.ty)?.clone(), types).taken_from([list]);
    Some([item, parameter(INTEGER, types)])
}

pub(crate) fn transform(list: Value, parameters: &[Value; 2], body: Value, types: &Types) -> Result<Value> {
    if body.expr == parameters[0].expr {
        return Ok(Value { doubt: None, ..list }.taken_from([&body]));
    }
    let lambda = Lambda::new(parameters, body.clone(), types)?;
    let ty = list_of(lambda.ty.clone());
    let lists = lambda.call("list_transform", vec![list], ty, |lambda, arguments| {
        let Items { lists, offsets, results, .. } = lambda.for_items(arguments)?;
        list_array(offsets, results, lists.nulls().cloned())
    });
    Ok(lists.taken_from([&body]))
}

pub(crate) fn keep_if(list: Value, parameters: &[Value; 2], test: Value, types: &Types) -> Result<Value> {
    let ty = list.ty.clone();
    let lists = Lambda::new(parameters, truth(test)?, types)?.call(
        "list_filter",
        vec![list.clone()],
        ty,
        |lambda, arguments| {
            let Items { lists, offsets, items, results } = lambda.for_items(arguments)?;
            let tests = results.as_boolean();
            let kept = if tests.null_count() > 0 { prep_null_mask_filter(tests) } else { tests.clone() };
            let length = |ends: &[i32]| kept.slice(ends[0] as usize, (ends[1] - ends[0]) as usize).true_count();
            list_array(
                OffsetBuffer::from_lengths(offsets.windows(2).map(length)),
                filter(&items, &kept)?,
                lists.nulls().cloned(),
            )
        },
    );
    Ok(lists.taken_from([&list]))
}

/// `parameters` are the result so far, an item and its position. An empty list gives a null.
pub(crate) fn reduce(list: Value, parameters: &[Value; 3], body: Value, types: &Types) -> Result<Value> {
    let ty = parameters[0].ty.clone();
    let lambda = Lambda::new(parameters, coerce(body, &ty)?, types)?;
    Ok(lambda.call("list_reduce", vec![list], ty, |lambda, arguments| {
        let lists = arguments.array(0)?;
        let (offsets, items) = items_of(lists.as_list())?;
        let captured = arguments.arrays()?.split_off(1);
        let firsts: Int32Array = offsets.windows(2).map(|ends| (ends[0] < ends[1]).then_some(ends[0])).collect();
        // Each step's results, and for each row which of them is its latest.
        let mut steps = vec![take(&items, &firsts, None)?];
        let mut latest: Vec<(usize, usize)> = (0..arguments.rows).map(|row| (0, row)).collect();
        let mut open: Vec<usize> = (0..arguments.rows).collect();
        for step in 1.. {
            open.retain(|row| offsets[*row] + step < offsets[row + 1]);
            if open.is_empty() {
                break;
            }
            let indices = |index: &dyn Fn(usize) -> i32| open.iter().map(|row| index(*row)).collect::<Int32Array>();
            let mut columns = vec![
                take(&steps[steps.len() - 1], &indices(&|row| latest[row].1 as i32), None)?,
                take(&items, &indices(&|row| offsets[row] + step), None)?,
                Arc::new(Int64Array::from_value(i64::from(step) + 1, open.len())),
            ];
            for values in &captured {
                columns.push(take(values, &indices(&|row| row as i32), None)?);
            }
            open.iter().enumerate().for_each(|(at, row)| latest[*row] = (steps.len(), at));
            steps.push(lambda.evaluate(columns, open.len())?);
        }
        Ok(interleave(&steps.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &latest)?)
    }))
}

/// A null for each row for which the expression fails.
pub(crate) fn or_null(body: Value, types: &Types) -> Result<Value> {
    let ty = body.ty.clone();
    Ok(Lambda::new(&[], body, types)?
        .call("try", Vec::new(), ty, |lambda, arguments| try_in_halves(lambda, arguments.arrays()?, arguments.rows)))
}

fn try_in_halves(lambda: &Lambda, columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
    if let Ok(results) = lambda.evaluate(columns.clone(), rows) {
        return Ok(results);
    } else if rows <= 1 {
        return Ok(new_null_array(&lambda.ty, rows));
    }
    let part = |start, count| try_in_halves(lambda, columns.iter().map(|it| it.slice(start, count)).collect(), count);
    Ok(concat(&[&part(0, rows / 2)?, &part(rows / 2, rows - rows / 2)?])?)
}
