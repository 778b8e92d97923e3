//! Functions that choose among their arguments, or tell of them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, make_comparator};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;

use super::{Call, Library};
use crate::Result;
use crate::value::Value;
use crate::value::cast::unify;
use crate::value::compare::{NULLS_LAST, compare, keys_of};
use crate::value::conditions::{case, coalesce};
use crate::value::kernel::{Arguments, Kernel};

pub(super) fn define(library: &mut Library) {
    library.section("Conditions");
    library.custom("coalesce(value, …)", |call| {
        (!call.arguments.is_empty()).then(|| coalesce(call.arguments.into())).transpose()
    });
    library.alias("coalesce", &["ifnull", "nvl"]);
    library.custom("nullif(value, other)", |call| {
        let [value, other] = call.arguments else { return Ok(None) };
        case(vec![(compare(value.clone(), Operator::Eq, other.clone())?, Value::null())], value.clone()).map(Some)
    });
    library.in_sql("if(test, yes, no)", "case when test then yes else no end");
    library.alias("if", &["iif"]);
    library.in_sql("nvl2(value, present, missing)", "case when value is not null then present else missing end");
    library.custom("greatest(value, …)", extreme);
    library.custom("least(value, …)", extreme);
    library.custom("typeof(value)", |call| match call.arguments {
        [value] => {
            let name = name_in_duckdb(&value.ty);
            Ok(Some(Value::literal(if value.is_json { name.replace("VARCHAR", "JSON") } else { name }.as_str())))
        }
        _ => Ok(None),
    });
}

/// Nulls are passed over.
fn extreme(call: &Call) -> Result<Option<Value>> {
    call.arguments.iter().try_for_each(|argument| argument.refuse_if_in_doubt("compared"))?;
    let values = unify(call.arguments.into())?;
    let Some(ty) = values.first().map(|first| first.ty.clone()) else { return Ok(None) };
    let is_greatest = call.name == "greatest";
    let run = move |arguments: &Arguments| {
        let mut best = arguments.array(0)?;
        for position in 1..arguments.values.len() {
            let next = arguments.array(position)?;
            let order = make_comparator(&keys_of(&next)?, &keys_of(&best)?, NULLS_LAST)?;
            let beats = |row| if is_greatest { order(row, row).is_gt() } else { order(row, row).is_lt() };
            let wins = (0..arguments.rows).map(|row| Some(next.is_valid(row) && (best.is_null(row) || beats(row))));
            best = zip(&wins.collect::<BooleanArray>(), &next, &Arc::clone(&best))?;
        }
        Ok::<ArrayRef, _>(best)
    };
    Ok(Some(Kernel::new(call.name, run).safe().call(values, ty)))
}

fn name_in_duckdb(ty: &DataType) -> String {
    match ty {
        DataType::Null => "\"NULL\"".into(),
        DataType::Int16 => "SMALLINT".into(),
        DataType::Int32 => "INTEGER".into(),
        DataType::Int64 => "BIGINT".into(),
        DataType::Float32 => "FLOAT".into(),
        DataType::Float64 => "DOUBLE".into(),
        DataType::Utf8 => "VARCHAR".into(),
        DataType::Binary => "BLOB".into(),
        DataType::Timestamp(_, Some(_)) => "TIMESTAMP WITH TIME ZONE".into(),
        DataType::List(item) => format!("{}[]", name_in_duckdb(item.data_type())),
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| format!("{} {}", field.name(), name_in_duckdb(field.data_type())));
            format!("STRUCT({})", fields.collect::<Vec<_>>().join(", "))
        }
        other => crate::value::types::name_of(other).to_uppercase(),
    }
}
