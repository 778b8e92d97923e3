//! JSON Lines and JSON documents. `serde_json` must agree about which lines are sound.
#![no_main]

use driftline_fuzz::{options, read_alike};
use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use serde_json::value::RawValue;

fuzz_target!(|input: (bool, &[u8])| {
    let (is_lines, text) = input;
    let format = if is_lines { "jsonl" } else { "json" };
    let tables = read_alike("a", text, &options(&format!(r#""read_as": "{format}""#)), &[]);
    let (true, Some([table]), Ok(text)) = (is_lines, tables.as_deref(), str::from_utf8(text)) else { return };
    for reject in table.rejects.iter().filter(|reject| !reject.reason.contains("twice")) {
        assert!(!serde_json::from_str(&reject.raw_line).is_ok_and(|value: Value| value.is_object()), "{reject:?}");
    }
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').split('\n').collect();
    for line in table.lines.iter().map(|number| lines[*number as usize - 1]) {
        // Python writes these, and so they are read.
        let is_pythons = line.contains("NaN") || line.contains("Infinity");
        assert!(is_pythons || serde_json::from_str::<&RawValue>(line).is_ok(), "{line}");
    }
});
