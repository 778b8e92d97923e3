//! The `driftline` program as its users meet it: files in, exit codes, messages and tables out.

#![cfg(test)]

mod audit;
mod bad_input;
mod conformance;
mod contracts;
mod conventions;
mod drift;
mod ledger;
mod modes;
mod names;
mod processes;
mod rejects;
mod report;
mod row_shapes;
mod sections;
mod sql;
mod support;
mod values;
mod widening;
