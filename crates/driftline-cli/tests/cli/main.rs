//! The `driftline` program as its users meet it: files in, exit codes, messages and tables out.

#![cfg(test)]

mod alert_delivery;
mod alerts;
mod archive;
mod audit;
mod bad_input;
#[cfg(feature = "cluster")]
mod cluster;
#[cfg(all(feature = "cluster", unix))]
mod cluster_tls;
mod columnar;
mod columns;
mod conformance;
mod contract_life;
mod contracts;
mod conventions;
mod copy;
mod copy_faults;
mod cursors;
mod databases;
mod delta_protocol;
mod doubts;
mod drift;
mod earlier_derivations;
mod exchange;
#[cfg(target_os = "linux")]
mod faults;
mod foreign_keys;
mod guessing;
#[cfg(target_os = "linux")]
mod hardship;
mod history;
mod hive;
mod lake_sources;
mod ledger;
#[cfg(target_os = "linux")]
mod limits;
mod logging;
mod manual;
mod merge;
mod messages;
mod migrate;
mod mirrors;
mod modes;
mod names;
mod object_stores;
mod odbc;
mod odcs;
mod partitions;
mod paths;
#[cfg(unix)]
mod pipelines;
mod privacy;
mod processes;
mod pushdown;
mod redshift;
mod rejects;
mod renames;
mod report;
mod rescued;
mod row_rules;
mod row_shapes;
mod sections;
mod shell;
mod snowflake;
mod sources;
mod spellings;
mod sql;
mod sql_tables;
mod stored_rejects;
mod support;
mod tar;
mod targets;
mod text_in_doubt;
mod timeline;
mod vacuum;
mod values;
mod warehouse_ledger;
mod warehouse_merges;
mod warehouses;
mod widening;
