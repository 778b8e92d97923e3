//! What a database's terminal saves: the commands that it echoes, and columns that are lined up with spaces.

use driftline_core::{Error, ErrorCode, Opt, Result};

use super::sample::Head;
use crate::delimited::Dialect;
use crate::delimited::structure::{PROMPT, Row};

/// A rule has a run of at least this many dashes.
const DASHES_IN_A_RULE: usize = 3;

/// Passes the commands that open a spool of SQL*Plus, and says whether there were any.
pub(super) fn skip_commands(head: &mut Head, newline: u8) -> bool {
    let first_line = head.line;
    let mut end = head.start;
    let mut next_number = None;
    for (text, line) in head.text[head.start..].split_inclusive(|byte| *byte == newline).zip(first_line..) {
        end += text.len();
        if text.starts_with(PROMPT) {
            next_number = Some(2);
        } else if let Some(number) = next_number.filter(|number| text.starts_with(format!("{number:3}  ").as_bytes())) {
            // The further lines of a command are numbered.
            next_number = Some(number + 1);
        } else if text.trim_ascii().is_empty() {
            next_number = None;
            continue;
        } else {
            break;
        }
        head.start = end;
        head.line = line + 1;
    }
    head.line > first_line
}

/// Refuses a table whose first line is underlined column by column, if no separator gives those columns.
pub(super) fn refuse_aligned(head: &Head, dialect: &Dialect, header: Option<&Row>, is_spool: bool) -> Result<()> {
    let lines = head.text[head.start..].split(|byte| *byte == dialect.newline).zip(head.line..);
    let mut filled = lines.filter(|(text, _)| !text.trim_ascii().is_empty());
    let (Some((_, line)), Some((rule, _))) = (filled.next(), filled.next()) else { return Ok(()) };
    let runs = || rule.split(u8::is_ascii_whitespace).filter(|run| !run.is_empty());
    let is_rule = runs().flatten().all(|byte| *byte == b'-') && runs().any(|run| run.len() >= DASHES_IN_A_RULE);
    let columns = runs().count();
    if !is_rule || columns < 2 || header.is_some_and(|row| row.width == columns) {
        return Ok(());
    }
    let is_blank = matches!(dialect.delimiter[..], [b' ' | b'\t']);
    if is_spool || header.is_some_and(|row| row.line == line && (row.width == 1 || is_blank)) {
        let cause = format!("its {columns} columns are lined up with spaces, and no separator parts them");
        let hint = format!(
            "describe them as fixed-width `sections` in a contract, or save the table with a separator, \
            as `set markup csv on` does in SQL*Plus; with a {} that it lacks, each line is one value",
            Opt::Delimiter
        );
        return Err(Error::new(ErrorCode::AmbiguousLayout, cause).at_line(line + 1).with_hint(hint));
    }
    Ok(())
}
