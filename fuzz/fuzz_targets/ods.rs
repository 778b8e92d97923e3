//! The XML of an ods workbook. The input is its content, with any styles.
#![no_main]

use driftline_fuzz::{options, read_alike, zip};
use libfuzzer_sys::fuzz_target;

/// A few bytes can stand for millions of cells, which are within the limits but would take all the time.
const MAX_COUNT_DIGITS: usize = 2;

fn has_long_run(content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    let starts = ["-repeated", "-spanned"].into_iter().flat_map(|name| text.match_indices(name));
    let mut counts = starts.filter_map(|(at, _)| text[at..].split(['"', '\'']).nth(1));
    counts.any(|count| count.bytes().filter(u8::is_ascii_digit).count() > MAX_COUNT_DIGITS)
}

fuzz_target!(|content: &[u8]| {
    if !has_long_run(content) {
        let book = zip(&[("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"), ("content.xml", content)]);
        read_alike("a.ods", &book, &options(r#""merged": "fill""#), &[]);
    }
});
