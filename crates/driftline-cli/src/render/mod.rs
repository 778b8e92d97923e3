//! Results as text for people.

mod excerpt;
mod grid;
mod page;
mod report;
mod schema;
mod story;

use std::borrow::Cow;

pub(crate) use self::excerpt::Excerpt;
pub(crate) use self::grid::{Grid, Style};
pub(crate) use self::page::Page;
pub(crate) use self::report::{details, drift_lines, drift_words, reasons, report, statements};
pub(crate) use self::schema::schema;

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

/// Text that stays text in XML and HTML, also inside an attribute.
pub(crate) fn escape_markup(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(printable).collect();
    let text = lines.join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}

/// `1 file`, or `2,000 files`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
