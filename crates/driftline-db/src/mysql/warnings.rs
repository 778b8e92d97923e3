//! What a statement has warned of. The server lists only the first `max_error_count` warnings, but counts all.

use driftline_core::Result;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use crate::errors::{database_failed, unreadable_table};

/// A limit cut a result short: that of a regular expression, of `uncompress` (twice), of `group_concat`, of a packet,
/// of rows examined or of recursion (twice), and of the depth of JSON.
const CUT_SHORT: [u16; 8] = [1139, 1256, 1257, 1260, 1301, 1931, 3636, 4040];

pub(crate) struct Warnings {
    /// Each with its code.
    listed: Vec<(u16, String)>,
    count: u16,
}

impl Warnings {
    pub(crate) fn new(listed: Vec<(u16, String)>, count: u64) -> Self {
        Self { listed, count: count.try_into().unwrap_or(u16::MAX) }
    }

    /// Those of the last statement.
    pub(crate) async fn read(driver: &mut Conn) -> mysql_async::Result<Self> {
        let count = driver.get_warnings();
        let rows: Vec<(String, u16, Vec<u8>)> =
            if count > 0 { driver.query("show warnings").await? } else { Vec::new() };
        let listed = rows.into_iter().map(|(_, code, message)| (code, String::from_utf8_lossy(&message).into()));
        Ok(Self { listed: listed.collect(), count })
    }

    /// Says so if some are not listed. The count stops at its greatest value.
    fn unlisted(&self) -> Option<String> {
        let Self { listed, count } = self;
        let first = listed.first().map_or(String::new(), |(_, message)| format!(". The first is: {message}"));
        (listed.len() < usize::from(*count) || *count == u16::MAX).then(|| {
            format!("the server gave more warnings than the {} that it lists (max_error_count){first}", listed.len())
        })
    }

    /// Fails if a SELECT's rows may not be whole. What the query itself makes of a value, as by a cast, is no fault.
    /// Warnings that are not listed count only if it `may_be_cut`.
    pub(crate) fn check_whole(&self, may_be_cut: bool) -> Result<()> {
        let is_cut = |(code, message): &&(u16, String)| CUT_SHORT.contains(code) || message.contains("max_sort_length");
        if let Some((code, message)) = self.listed.iter().find(is_cut) {
            return Err(unreadable_table(format!("the server cut the result short: {message} (warning {code})"))
                .with_field("error_number", code)
                .with_hint("raise that limit on the server, or have the query ask for less"));
        }
        match self.unlisted() {
            Some(cause) if may_be_cut => Err(unreadable_table(format!(
                "the result may have been cut short, as {cause}"
            ))
            .with_hint("write the query so that it gives fewer warnings, or raise the server's max_error_count")),
            _ => Ok(()),
        }
    }

    /// Fails if a statement that writes has left a warning that `is_error`, or one that is not listed.
    pub(crate) fn check_unchanged(&self, is_error: impl Fn(u16) -> bool) -> Result<()> {
        let error = if let Some((code, message)) = self.listed.iter().find(|(code, _)| is_error(*code)) {
            database_failed(format!("{message} (warning {code})")).with_field("error_number", code)
        } else if let Some(cause) = self.unlisted() {
            database_failed(format!("a value may have been changed, as {cause}"))
        } else {
            return Ok(());
        };
        Err(error.with_hint("correct the rows at their source, or change the table so that it takes them"))
    }
}

/// Out of range, truncated, and incorrect for its type.
pub(crate) fn is_changed_value(code: u16) -> bool {
    [1264, 1265, 1292, 1366, 1406].contains(&code)
}
