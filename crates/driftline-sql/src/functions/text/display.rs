//! Sizes and bars for people to read, and errors of a query's own.

use arrow::array::{AsArray, new_null_array};
use arrow::datatypes::DataType;

use crate::functions::Library;
use crate::value::Value;
use crate::value::cast::cast;
use crate::value::kernel::Kernel;
use crate::value::types::TEXT;
use crate::{Fault, Result};

const BINARY_UNITS: [&str; 5] = ["KiB", "MiB", "GiB", "TiB", "PiB"];
const DECIMAL_UNITS: [&str; 5] = ["kB", "MB", "GB", "TB", "PB"];
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const USUAL_BAR: f64 = 80.0;
const WIDEST_BAR: f64 = 1000.0;

pub(super) fn define(library: &mut Library) {
    library.scalar("format_bytes(count)", |count: i64| size(count, 1024, BINARY_UNITS));
    library.alias("format_bytes", &["formatreadablesize"]);
    library.scalar("formatreadabledecimalsize(count)", |count: i64| size(count, 1000, DECIMAL_UNITS));
    library.scalar("bar(value, low, high)", |value: f64, low: f64, high: f64| bar(value, low, high, USUAL_BAR));
    library.scalar("bar(value, low, high, width)", bar);
    library.custom("error(message)", |call| match call.arguments {
        [message] => raise(message.clone()).map(Some),
        _ => Ok(None),
    });
}

/// With one place, which is not rounded.
fn size(count: i64, base: u64, units: [&str; 5]) -> String {
    let sign = if count < 0 { "-" } else { "" };
    let mut whole = count.unsigned_abs();
    let mut text = format!("{count} {}", if whole == 1 { "byte" } else { "bytes" });
    for unit in units {
        if whole >= base {
            text = format!("{sign}{}.{} {unit}", whole / base, whole % base * 10 / base);
            whole /= base;
        }
    }
    text
}

fn bar(value: f64, low: f64, high: f64, width: f64) -> Result<String> {
    if !(1.0..=WIDEST_BAR).contains(&width) {
        return Err(Fault::failed(format!("a bar's width must be from 1 to {WIDEST_BAR}, and is {width}")));
    }
    let filled = match value {
        _ if value <= low => 0.0,
        _ if value >= high => width,
        _ => width * (value - low) / (high - low),
    };
    let eighths = (filled.min(width) * 8.0) as usize;
    let eighths = if filled.is_nan() { 0 } else { eighths };
    let blocks = "█".repeat(eighths / 8) + EIGHTHS[eighths % 8];
    Ok(format!("{blocks:0$}", width as usize))
}

/// It has no type, so that it can stand beside any value in a `CASE`.
fn raise(message: Value) -> Result<Value> {
    let kernel =
        Kernel::new("error", |arguments| match arguments.values[0].as_string::<i32>().iter().flatten().next() {
            Some(message) => Err(Fault::failed(message)),
            None => Ok(new_null_array(arguments.result, arguments.rows)),
        });
    // `Value::new` would make a constant null of it.
    let expr = kernel.function(DataType::Null).call(vec![cast(message, &TEXT)?.expr]);
    Ok(Value { expr, ..Value::null() })
}
