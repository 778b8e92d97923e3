//! A query's rows as text or as a workbook.

mod text;
mod workbook;

pub use self::text::{to_array_items, to_csv, to_json_lines};
pub use self::workbook::to_workbook;
