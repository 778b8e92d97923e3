//! Text whose dialect, header, titles and totals are all to be found.
#![no_main]

use driftline_fuzz::{options, read_alike};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &[u8]| {
    read_alike("a.csv", text, &options(r#""read_as": "csv""#), &[]);
});
