//! Results as text for people.

mod excerpt;
mod migration;
mod page;
mod preview;
mod report;
mod schema;
mod stream;
mod table;
mod timeline;

use std::borrow::Cow;

pub(crate) use self::excerpt::Excerpt;
pub(crate) use self::migration::{migration, step_words};
pub(crate) use self::page::{Page, whole_page};
pub use self::preview::{Preview, preview};
pub(crate) use self::report::{changes, details, drift_lines, drift_words, reasons, report, statements};
pub(crate) use self::schema::schema;
pub(crate) use self::stream::{Style, TableStream};
pub(crate) use self::table::{Align, Table};

/// Those that turn the direction of text count too, since they reorder what follows on the line.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file, with its control characters spelled out so that they cannot drive the terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars().map(|c| if is_control(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// As [`printable`], for text of several lines.
pub(crate) fn printable_lines(text: &str) -> String {
    text.lines().map(|line| format!("{}\n", printable(line))).collect()
}

/// HTML or XML, with no character that either forbids.
pub(crate) fn document(markup: maud::Markup) -> String {
    printable_lines(&markup.into_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// In Markdown, text stays text: it opens no tag, link or emphasis, and ends no cell.
pub(crate) fn escape_markdown(text: &str) -> String {
    let chars: Vec<char> = printable(text).chars().collect();
    let is_in_word = |at: usize| chars.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let is_inside_word = at > 0 && is_in_word(at - 1) && is_in_word(at + 1);
        if "\\|<>[]*`&~".contains(c) || (c == '_' && !is_inside_word) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// `1 file`, or `2,000 files`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
