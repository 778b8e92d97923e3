//! What Oracle's driver does not tell of a table.

use driftline_core::Result;

use super::describe::CodePages;
use crate::measure::UNSIZED;
use crate::odbc::connection::Connection;
use crate::{Limit, Literal, LiveColumn, LiveTable};

/// What a `NUMBER` of no size keeps.
const DIGITS: u32 = 38;

pub(super) fn amend(_: &Connection, table: &mut LiveTable, _: &mut CodePages) -> Result<()> {
    for LiveColumn { definition, limit, .. } in &mut table.columns {
        if definition.holds == UNSIZED && limit.is_none() && definition.sql_type.eq_ignore_ascii_case("number") {
            definition.is_unsized = true;
            *limit = Some(Limit::Literal(Literal::Digits(DIGITS)));
        }
        // It may be `DEFAULT ON NULL`.
        definition.fills_nulls = !definition.nullable && definition.default.is_some();
    }
    Ok(())
}
