//! The targets, through the traits that the engine uses.
#![cfg(test)]

mod bounds;
mod commits;
mod conformance;
mod expiry;
mod faulty;
mod folder;
mod following;
mod foreign;
mod ledger;
mod partitions;
mod paused;
mod plain;
mod recovery;
mod schemas;
mod sections;
mod stored;
mod support;
mod vacuum;
