//! The file readers, from the outside.
#![allow(clippy::unwrap_used, clippy::panic)]

mod agreement;
mod containers;
mod opening;
mod other_workbooks;
mod rejects;
mod row_groups;
mod sections;
mod sheet_cells;
mod sheet_choice;
mod sheet_scanner;
mod sniffing;
mod structure;
mod support;
mod workbooks;
