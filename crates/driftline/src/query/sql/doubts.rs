//! Says what settles a doubt for good, where it is a stored table's.

use driftline_core::{Error, ErrorCode, Opt, command};

use crate::query::table::Table;

pub(super) fn with_migration_hint(error: Error, tables: &[Table]) -> Error {
    let column = error.fields().get("column").filter(|_| error.code() == ErrorCode::TextInDoubt);
    let mut stored = tables.iter().filter(|table| table.is_lake()).flat_map(|table| &table.schema().columns);
    let is_stored = stored.any(|stored| Some(&stored.name) == column && stored.annotations.doubt.is_some());
    let migrate = command(format!("migrate {}", Opt::Contract));
    match error.marked_hint().filter(|hint| is_stored && !hint.contains(&migrate)) {
        Some(hint) => {
            let hint = format!("{hint}; {migrate} gives the stored column its type");
            error.with_hint(hint)
        }
        None => error,
    }
}
