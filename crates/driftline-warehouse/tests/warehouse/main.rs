//! A warehouse as a `Target`, on real servers. The program's own tests cover whole loads.
#![cfg(test)]

mod modes;
mod reason_codes;
mod stored_rows;
mod support;
