//! The engine as a library, and its promises when the store under it fails.

#![cfg(test)]

mod library;
mod merge_model;
mod model;
mod row_groups;
mod sweep;
mod world;
