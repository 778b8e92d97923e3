//! Distances between lists of numbers.

use arrow::array::{Array, AsArray, ListArray};
use arrow::datatypes::{DataType, Float64Type};

use crate::functions::Library;
use crate::value::rows::Input;
use crate::value::types::{FLOAT, list_of};
use crate::{Fault, Result};

type Measure = fn(&[f64], &[f64]) -> Option<f64>;

const MEASURES: [(&str, Measure); 5] = [
    ("list_distance(list, other)", |a, b| Some(sum(a, b, |a, b| (a - b) * (a - b)).sqrt())),
    ("list_inner_product(list, other)", |a, b| Some(inner_product(a, b))),
    ("list_negative_inner_product(list, other)", |a, b| Some(-inner_product(a, b))),
    ("list_cosine_similarity(list, other)", cosine),
    ("list_cosine_distance(list, other)", |a, b| Some(1.0 - cosine(a, b)?)),
];

pub(super) fn define(library: &mut Library) {
    for (usage, measure) in MEASURES {
        library.scalar(usage, move |a: Vector, b: Vector| {
            if a.0.len() == b.0.len() {
                return Ok(measure(&a.0, &b.0));
            }
            Err(Fault::failed(format!("lists of {} and of {} numbers cannot be paired", a.0.len(), b.0.len()))
                .with_hint("list_resize(list, length, 0) gives them one length"))
        });
    }
    library.alias("list_distance", &["array_distance"]);
    library.alias("list_inner_product", &["list_dot_product", "array_inner_product", "array_dot_product"]);
    library.alias(
        "list_negative_inner_product",
        &["list_negative_dot_product", "array_negative_inner_product", "array_negative_dot_product"],
    );
    library.alias("list_cosine_similarity", &["array_cosine_similarity"]);
    library.alias("list_cosine_distance", &["array_cosine_distance"]);
}

/// Numbers without a null among them.
struct Vector(Vec<f64>);

impl Input for Vector {
    type Array = ListArray;
    type Item<'a> = Self;

    fn ty() -> DataType {
        list_of(FLOAT)
    }

    fn read(lists: &ListArray, row: usize) -> Result<Self> {
        let numbers = lists.value(row);
        if numbers.null_count() > 0 {
            return Err(Fault::failed("a list of numbers to be paired holds a null")
                .with_hint("fill it first: list_transform(list, lambda x: coalesce(x, 0))"));
        }
        Ok(Self(numbers.as_primitive::<Float64Type>().values().to_vec()))
    }
}

fn sum(a: &[f64], b: &[f64], term: fn(f64, f64) -> f64) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + term(*a, *b))
}

fn inner_product(a: &[f64], b: &[f64]) -> f64 {
    sum(a, b, |a, b| a * b)
}

fn cosine(a: &[f64], b: &[f64]) -> Option<f64> {
    let lengths = (inner_product(a, a) * inner_product(b, b)).sqrt();
    (!a.is_empty()).then(|| (inner_product(a, b) / lengths).clamp(-1.0, 1.0))
}
