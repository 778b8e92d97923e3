//! Record types of fixed width and of delimited fields, in one file.
#![no_main]

use libfuzzer_sys::fuzz_target;
use std::sync::LazyLock;

use driftline_contract::Contract;
use driftline_core::sections::SectionRule;
use driftline_fuzz::{options, read_alike};

const CONTRACT: &str = r#"
dataset: payments
sections:
  - {name: batches, match: "^5", columns: [{name: company, type: string, start: 2, length: 6}]}
  - name: entries
    match: "^6"
    parent: batches
    columns:
      - {name: code, type: string, start: 2, length: 2}
      - {name: amount, type: "decimal(10,2)", start: 4, length: 7, implied_scale: 2}
  - {name: notes, match: "^7", header: false, columns: [{name: kind, type: int64}, {name: note, type: string}]}
"#;

static RULES: LazyLock<Vec<SectionRule>> = LazyLock::new(|| {
    Contract::parse(CONTRACT, "contract").unwrap().sections.into_iter().map(|section| section.rule).collect()
});

fuzz_target!(|text: &[u8]| {
    read_alike("a.txt", text, &options(r#""read_as": "csv""#), &RULES);
});
