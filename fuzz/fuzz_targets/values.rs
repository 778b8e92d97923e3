//! One column's values, a line each. The fast kernels agree with the full parsers, and both with Rust's own.
#![no_main]

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;
use arrow::util::display::array_value_to_string;
use driftline_core::source::Reading;
use driftline_core::{DateOrder, DecimalMark, Type};
use driftline_values::{Decoder, Observer, OwnedCells, Path, Pattern};
use libfuzzer_sys::fuzz_target;

const TYPES: &str =
    "int16 int64 decimal(9,2) decimal(38,20) float32 float64 boolean date time timestamp timestamptz string(5)";

fuzz_target!(|input: (u8, u8, &str)| {
    let (ty, flags, text) = input;
    let has = |bit: u8| flags >> bit & 1 == 1;
    // Each value comes twice, so that the second finds the observer warm.
    let values: Vec<&str> = text.lines().chain(text.lines()).collect();
    let cells: OwnedCells = values.iter().collect();
    let lines: Vec<u64> = (0..values.len() as u64).collect();
    let mut reading = Reading::new("c", TYPES.split(' ').cycle().nth(ty.into()).unwrap().parse().unwrap());
    reading.declared = has(0);
    reading.conventions.orders = [Some(DateOrder::Dmy); _];
    reading.conventions.mark = if has(1) { DecimalMark::Comma } else { DecimalMark::Point };
    // Under a pattern, a year of either century is an error.
    reading.conventions.first_year = (has(2) || has(4)).then_some(1900 + u16::from(ty));
    reading.pattern = values.first().filter(|first| has(2) && Pattern::new(first).is_ok()).map(ToString::to_string);
    let [fast, plain] = [Path::Fast, Path::Plain].map(|path| {
        let mut observer = Observer::new(path, has(3));
        let mut misfits = Vec::new();
        observer.observe(cells.cells(), &lines);
        let array = Decoder::new(&reading, path).unwrap().decode(cells.cells(), &mut misfits).unwrap();
        (observer.finish(), array, misfits)
    });
    assert_eq!(fast, plain);

    let array = plain.1;
    for (row, value) in values.iter().enumerate().filter(|(row, _)| array.is_valid(*row) && !has(1)) {
        let Some(expected) = value.parse::<f64>().ok().filter(|number| !number.is_nan()) else { continue };
        let found = match reading.ty {
            Type::Float64 => array.as_primitive::<Float64Type>().value(row),
            Type::Int16 | Type::Int64 | Type::Decimal(..) => {
                array_value_to_string(&array, row).unwrap().parse().unwrap()
            }
            _ => continue,
        };
        assert_eq!(found, expected, "{value}");
    }
});
