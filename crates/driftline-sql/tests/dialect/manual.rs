//! The manual's list of functions is that of the code.

use std::path::Path;

const INTRODUCTION: &str = "# SQL functions\n\n\
    They are DuckDB's, and give [its answers](sql.md#where-it-differs-from-duckdb). Any aggregate takes `DISTINCT`, `ORDER BY`, `FILTER` and\n\
    `OVER`. The last section has those that only DataFusion defines, or that it answers alike.\n\n\
    This page is generated: `DRIFTLINE_REWRITE=1 cargo test --test dialect manual` rewrites it.\n\n";

#[test]
fn the_list_of_functions_is_up_to_date() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference/sql-functions.md");
    let expected = INTRODUCTION.to_owned() + &driftline_sql::list_of_functions();
    if std::env::var_os("DRIFTLINE_REWRITE").is_some() {
        std::fs::write(&page, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(page).unwrap() == expected, "{INTRODUCTION}");
}
