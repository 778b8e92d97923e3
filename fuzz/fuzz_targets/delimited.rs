//! Delimited text in a given dialect: every scanner and division of work reads the same.
#![no_main]

use driftline_fuzz::{options, read_alike};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: (u8, &[u8])| {
    let (choice, text) = input;
    let delimiter = [",", ";", "\\t", "||"][usize::from(choice % 4)];
    let escape = ["none", "\\\\"][usize::from(choice >> 2 & 1)];
    let given = format!(r#""read_as": "csv", "skip": 0, "delimiter": "{delimiter}", "escape": "{escape}""#);
    read_alike("a.csv", text, &options(&format!(r#"{given}, "header": {}"#, choice & 8 == 0)), &[]);
});
