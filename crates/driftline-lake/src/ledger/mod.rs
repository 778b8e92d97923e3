//! What a lake target keeps under `_driftline/`, whatever the format of its tables.

pub(crate) mod document;
pub(crate) mod journal;
pub(crate) mod lease;
pub(crate) mod record;
pub(crate) mod records;
