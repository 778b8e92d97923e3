//! The columns that a load adds to each row.

use crate::{Column, Type};

pub const LOAD_ID: &str = "_load_id";
pub const LOADED_AT: &str = "_loaded_at";
pub const SOURCE_FILE: &str = "_source_file";
pub const SOURCE_ROW: &str = "_source_row";
/// `_source_file` without its folders. It is never stored.
pub const SOURCE_NAME: &str = "_source_name";
pub const ROW_HASH: &str = "_row_hash";
/// By column, the text of each of a database's values that its column cannot hold.
pub const RESCUED: &str = "_rescued";

/// In a history, when a version began, and when it ended.
pub const VALID_FROM: &str = "_valid_from";
pub const VALID_TO: &str = "_valid_to";
/// When a row that is kept was found to have left its source.
pub const DELETED_AT: &str = "_deleted_at";

/// Audit columns only in a table that has asked for them. Anywhere else, a source may use these names.
pub const VERSIONS: [&str; 3] = [VALID_FROM, VALID_TO, DELETED_AT];

/// Names that no column of a source may take in a target.
pub const NAMES: [&str; 6] = [LOAD_ID, LOADED_AT, SOURCE_FILE, SOURCE_ROW, ROW_HASH, RESCUED];

/// The audit column of this name, which is one of [`NAMES`] or [`VERSIONS`].
pub fn column(name: &str) -> Column {
    let ty = match name {
        LOAD_ID | SOURCE_ROW => Type::Int64,
        LOADED_AT | VALID_FROM | VALID_TO | DELETED_AT => Type::TimestampTz,
        RESCUED => Type::Json,
        _ => Type::TEXT,
    };
    Column::new(name, ty)
}

pub fn is_audit(name: &str) -> bool {
    NAMES.contains(&name)
}
