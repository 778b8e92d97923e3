//! `FileWriter` as its callers see it, with `ArrowWriter` as its plain twin.

#![cfg(test)]

mod arrays;
mod behaviour;
mod files;
mod snappy;
mod twin;
