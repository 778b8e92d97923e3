//! The file readers, from the outside.
#![allow(clippy::unwrap_used, clippy::panic)]

mod agreement;
mod containers;
mod opening;
mod sections;
mod sniffing;
mod support;
mod workbooks;
