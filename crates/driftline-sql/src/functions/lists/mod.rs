//! Functions of lists, structs and maps.

mod maps;
mod ordering;
mod rows;
mod searching;
mod series;
mod shaping;
mod structs;
mod vectors;

use std::sync::Arc;

use arrow::array::{Array, Int64Array};

use self::rows::{Lists, as_list, is_list};
use super::{Call, Library, borrowed};
use crate::Result;
use crate::value::Value;
use crate::value::kernel::Kernel;
use crate::value::rows::check_length;
use crate::value::types::INTEGER;

const AGGREGATES: [(&str, &str); 29] = [
    ("list_any_value(list)", "list_aggregate(list, 'any_value')"),
    ("list_approx_count_distinct(list)", "list_unique(list)"),
    ("list_avg(list)", "list_aggregate(list, 'avg')"),
    ("list_bit_and(list)", "list_aggregate(list, 'bit_and')"),
    ("list_bit_or(list)", "list_aggregate(list, 'bit_or')"),
    ("list_bit_xor(list)", "list_aggregate(list, 'bit_xor')"),
    ("list_bool_and(list)", "list_aggregate(list, 'bool_and')"),
    ("list_bool_or(list)", "list_aggregate(list, 'bool_or')"),
    ("list_count(list)", "list_aggregate(list, 'count')"),
    ("list_entropy(list)", "list_aggregate(list, 'entropy')"),
    ("list_first(list)", "list[1]"),
    ("list_histogram(list)", "list_aggregate(list, 'histogram')"),
    ("list_kurtosis(list)", "list_aggregate(list, 'kurtosis')"),
    ("list_kurtosis_pop(list)", "list_aggregate(list, 'kurtosis_pop')"),
    ("list_last(list)", "list[-1]"),
    ("list_mad(list)", "list_aggregate(list, 'mad')"),
    ("list_max(list)", "list_aggregate(list, 'max')"),
    ("list_median(list)", "list_aggregate(list, 'median')"),
    ("list_min(list)", "list_aggregate(list, 'min')"),
    ("list_mode(list)", "list_aggregate(list, 'mode')"),
    ("list_product(list)", "list_aggregate(list, 'product')"),
    ("list_sem(list)", "list_aggregate(list, 'sem')"),
    ("list_skewness(list)", "list_aggregate(list, 'skewness')"),
    ("list_stddev_pop(list)", "list_aggregate(list, 'stddev_pop')"),
    ("list_stddev_samp(list)", "list_aggregate(list, 'stddev_samp')"),
    ("list_string_agg(list)", "list_aggregate(list, 'string_agg')"),
    ("list_sum(list)", "list_aggregate(list, 'sum')"),
    ("list_var_pop(list)", "list_aggregate(list, 'var_pop')"),
    ("list_var_samp(list)", "list_aggregate(list, 'var_samp')"),
];

pub(super) fn define(library: &mut Library) {
    library.section("Lists");
    define_lengths(library);
    define_joining(library);
    shaping::define(library);
    searching::define(library);
    ordering::define(library);
    series::define(library);
    vectors::define(library);
    library.section("Aggregates of a list");
    define_aggregates(library);
    library.section("Structs and maps");
    structs::define(library);
    maps::define(library);
}

fn define_lengths(library: &mut Library) {
    library.custom("length(list)", |call| match call.arguments {
        [list] if is_list(list) => Ok(Some(length(list.clone()))),
        _ => Ok(None),
    });
    library.custom("array_length(list)", array_length);
    library.alias("array_length", &["list_length"]);
    library.in_sql("generate_subscripts(list, dimension)", "unnest(generate_series(1, array_length(list, dimension)))");
}

fn array_length(call: &Call) -> Result<Option<Value>> {
    match call.arguments {
        [_, dimension] if dimension.constant_integer() != Some(1) => {
            borrowed::call("array_length", call.arguments.into()).map(Some)
        }
        [list] | [list, _] => Ok(as_list(list).map(length)),
        _ => Ok(None),
    }
}

fn length(list: Value) -> Value {
    let kernel = Kernel::new("list_length", |arguments| {
        let lists = Lists::of(&arguments.values[0])?;
        let lengths = (0..arguments.values[0].len()).map(|row| lists.span(row).map(|span| span.len() as i64));
        Ok(Arc::new(lengths.collect::<Int64Array>()))
    });
    kernel.safe().call([list], INTEGER)
}

fn define_joining(library: &mut Library) {
    library.scalar("array_to_string(list, separator)", |items: Vec<Option<String>>, separator: Option<&str>| {
        join(items, separator.unwrap_or(","))
    });
    library.scalar(
        "array_to_string(list, separator, for_null)",
        |items: Vec<Option<String>>, separator: &str, for_null: Option<&str>| {
            check_length(items.len() * for_null.map_or(0, str::len))?;
            join(items.into_iter().map(|item| item.or_else(|| for_null.map(String::from))).collect(), separator)
        },
    );
    library.alias("array_to_string", &["list_to_string", "array_join", "list_join"]);
}

/// Nulls are left out, and nothing but nulls gives a null.
fn join(items: Vec<Option<String>>, separator: &str) -> Result<Option<String>> {
    check_length(items.len() * separator.len())?;
    let is_empty = items.is_empty();
    let present: Vec<String> = items.into_iter().flatten().collect();
    Ok((is_empty || !present.is_empty()).then(|| present.join(separator)))
}

fn define_aggregates(library: &mut Library) {
    for (usage, sql) in AGGREGATES {
        library.in_sql(usage, sql);
    }
    library.alias("list_any_value", &["array_any_value"]);
    library.alias("list_avg", &["array_avg"]);
    library.alias("list_max", &["array_max"]);
    library.alias("list_min", &["array_min"]);
    library.alias("list_product", &["array_product"]);
    library.alias("list_sum", &["array_sum"]);
}
