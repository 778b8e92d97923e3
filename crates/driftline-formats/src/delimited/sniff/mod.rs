//! Finds a file's dialect and header from its head. Types are never decided here.

mod sample;
mod sections;
mod separators;
mod spool;

use std::sync::Arc;

use driftline_core::source::{MAX_COLUMNS, Naming, Setting};
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result, ShortRows, WarningCode, audit};

use self::sample::Head;
pub(super) use self::sections::sniff_sections;
use self::separators::Chosen;
pub(super) use self::separators::restate;
use super::Layout;
use super::damage::DamageDetector;
use super::structure::{MAX_FIELDS, Preview, Row, header, usual_width};
use super::tokenizer::too_long;
use crate::Context;
use crate::encoding::after_mark;
use crate::limits::MAX_RECORD_BYTES;
use crate::text::{Grid, HEAD_BYTES, Origin, Text};

pub(super) async fn sniff(text: &Text, options: &ReadOptions, context: &Context) -> Result<Layout> {
    let Text { content, origin } = text;
    if let Origin::File { .. } = origin {
        refuse_binary(&content.head)?;
    }
    let mut size = HEAD_BYTES;
    let mut text = content.head.clone();
    loop {
        let mut head = Head {
            text: &text,
            origin,
            expected_names: &context.expected_names,
            is_whole: size >= content.blob.size(),
            start: after_mark(&text),
            line: 0,
        };
        let chosen = separators::choose(&mut head, options)?;
        let sample = &chosen.sample;
        // A few very long records are sample enough.
        let is_enough = sample.is_complete || (size >= 1 << 20 && sample.rows.len() >= 2);
        if is_enough {
            return lay_out(&head, chosen, options, context.forgiving);
        }
        if size > 2 * MAX_RECORD_BYTES as u64 {
            return Err(too_long().at_line(sample.next_line + 1));
        }
        size *= 8;
        text = content.blob.read(0..size).await?;
    }
}

fn refuse_binary(head: &[u8]) -> Result<()> {
    let head = &head[..head.len().min(1024)];
    let is_control = |byte: &&u8| matches!(**byte, 0 | 2..=8 | 0x0E..=0x19);
    let controls = head.iter().filter(is_control).count();
    let first_line = &head[..memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len())];
    if first_line.contains(&0) || (controls >= 4 && controls > head.len() / 32) || head.starts_with(b"%PDF-") {
        return Err(Error::new(ErrorCode::UnsupportedFile, "this is binary data, not delimited text")
            .at_line(1)
            .with_hint(format!(
                "leave it out with {}; if it is UTF-16 text with no byte order mark, give {}",
                Opt::Exclude,
                Opt::Encoding.with("utf-16le")
            )));
    }
    Ok(())
}

fn lay_out(head: &Head, chosen: Chosen, options: &ReadOptions, forgiving: bool) -> Result<Layout> {
    let Chosen { sample, header, is_announced, is_spool, dump_choice } = chosen;
    let (above, rest) = sample.rows.split_at(header.start);
    let (header_rows, body) = rest.split_at(header.len());
    if let Some(row) = rest.first().filter(|row| is_too_wide(row)) {
        let cause = format!("there are {} columns, and the limit is {MAX_COLUMNS}", row.width);
        return Err(Error::new(ErrorCode::LimitExceeded, cause)
            .with_field("limit", MAX_COLUMNS)
            .with_field("found", row.width)
            .at_line(row.line + 1)
            .with_hint(format!("check {}, or split the file's columns", Opt::Delimiter)));
    }
    if options.delimiter.is_none() && !sample.dialect.is_sheet() {
        spool::refuse_aligned(head, &sample.dialect, header_rows.first(), is_spool)?;
    }
    let (start, line) =
        body.first().map_or((sample.next_start, sample.next_line), |row| (row.raw.start as usize, row.line));
    sample.dialect.check_encoding(&head.text[..start]).map_err(|(line, error)| error.at_line(line + 1))?;

    let mut layout = Layout {
        headers: header::join(header_rows, body),
        dump_choice,
        null_values: options.null_values.clone().unwrap_or_default(),
        totals: options.totals,
        start: start as u64,
        first_line: line + 1,
        settings: separators::settings(&sample.dialect, options),
        dialect: sample.dialect,
        ..Layout::default()
    };
    if is_spool {
        layout
            .warn(WarningCode::RowsSetAside, format!("set aside the commands of SQL*Plus, down to line {}", head.line));
    }
    if let Some(first) = above.first() {
        let quoted: Vec<String> = above
            .iter()
            .take(5)
            .map(|row| format!("`{}`", layout.dialect.excerpt(row.raw.of(head.text), 60)))
            .collect();
        let more = if above.len() > quoted.len() { ", …" } else { "" };
        let count = above.len();
        let line = first.line + 1;
        let quoted = quoted.join(", ");
        let text = format!("set aside {count} row(s) above the header, from line {line}: {quoted}{more}");
        layout.warn(WarningCode::RowsSetAside, format!("{text}; {} gives the number of lines", Opt::Skip));
    }
    let skipped =
        rest.first().filter(|_| is_spool || !above.is_empty()).map_or(options.skip.unwrap_or(0), |row| row.line);
    layout.settings.push(Setting::new("header", !header_rows.is_empty(), options.header.is_some()));
    layout.settings.push(Setting::new("skip", skipped, options.skip.is_some()));

    match header_rows {
        [] => {
            layout.naming = Naming::Position;
            layout.needed_fields = layout.headers.len();
            if options.header.is_none() && !body.is_empty() {
                let text = "the first row looks like data, so columns go by position";
                layout.warn(
                    WarningCode::LayoutAssumed,
                    format!("{text}; {} makes it the header", Opt::Header.with("true")),
                );
            }
        }
        [first, .., last] | [first @ last] => {
            if header_rows.len() > 1 {
                let lines = format!("lines {} to {}", first.line + 1, last.line + 1);
                let quoted = layout.dialect.excerpt(last.raw.of(head.text), 60);
                let text = format!("{lines} were taken as the header, down to `{quoted}`");
                layout.warn(
                    WarningCode::LayoutAssumed,
                    format!("{text}; with {} only one line is", Opt::Header.with("true")),
                );
            }
            let is_guessed = options.header.is_none() && options.skip.is_none();
            if header_rows.len() == 1 && is_guessed && header::may_be_title(last, body) {
                let line = last.line + 1;
                return Err(Error::new(
                    ErrorCode::AmbiguousLayout,
                    "this line names only one column, so it may be the header or a title",
                )
                .at_line(line)
                .with_hint(format!(
                    "give {} if it is a title, or {} if not",
                    Opt::Skip.with(line),
                    Opt::Header.with("true")
                )));
            }
            if !layout.dialect.is_sheet() {
                fit_header_to_rows(&mut layout, last, body, forgiving);
            }
        }
    }
    if let Origin::Sheet(grid) = head.origin {
        fit_to_sheet(&mut layout, grid, body);
    }
    // The separators that pad rows add no column.
    let used = header_rows.iter().chain(body).filter(|row| row.width <= layout.headers.len());
    let named = last_named(&layout.headers).map_or(0, |last| last + 1);
    let reach = used.map(|row| row.without_empty_end().len()).fold(named, usize::max);
    let width = if header_rows.is_empty() { layout.headers.len() } else { reach.min(layout.headers.len()) };
    let over_names = &sample.rows[..header.end.saturating_sub(1).max(header.start)];
    layout.preview = Preview::new(over_names, header_rows.last(), body, width, is_announced, is_spool);
    if options.short_rows != Some(ShortRows::Pad) && !layout.dialect.is_sheet() {
        let ended = body.partition_point(|row| (row.raw.end as usize) < head.text.len());
        layout.damage = DamageDetector::new(&body[..ended], layout.needed_fields);
    }
    Ok(layout)
}

fn is_too_wide(row: &Row) -> bool {
    let is_audit = |name: &&Vec<u8>| audit::NAMES.iter().any(|audit| audit.as_bytes() == *name);
    row.width > MAX_COLUMNS
        && row.width - row.values.iter().filter(is_audit).take(audit::NAMES.len()).count() > MAX_COLUMNS
}

/// A sheet's columns end at its last name, or where most of its rows do if that is later.
fn fit_to_sheet(layout: &mut Layout, grid: &Arc<Grid>, body: &[Row]) {
    let mut lengths: Vec<usize> = body.iter().map(|row| row.without_empty_end().len()).collect();
    lengths.sort_unstable();
    let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(0);
    let width = last_named(&layout.headers).map_or(grid.fractions.len(), |last| usual.max(last + 1));
    layout.headers.resize(width, String::new());
    layout.needed_fields = 0;
    layout.grid = Some(Arc::clone(grid));
}

fn last_named(headers: &[String]) -> Option<usize> {
    headers.iter().rposition(|name| !name.is_empty())
}

/// Deals with a header whose count of fields is not that of its rows.
fn fit_header_to_rows(layout: &mut Layout, header: &Row, body: &[Row], forgiving: bool) {
    let width = layout.headers.len();
    let line = header.line + 1;
    let named = layout.headers.iter().filter(|name| !name.is_empty()).count();
    layout.needed_fields = last_named(&layout.headers).map_or(width, |last| last + 1);
    if header.broken {
        layout.damaged_header = Some(format!("a quote in the header on line {line} is not closed"));
    }
    let usual = usual_width(body);
    let agreeing = body.iter().filter(|row| row.width == usual).count();
    if usual == width || usual > MAX_FIELDS || agreeing * 10 < body.len() * 9 {
        return;
    }
    let mismatch = format!("the header on line {line} has {width} field(s), but the rows have {usual}");
    let ends_in_delimiters = body.iter().all(|row| row.values.iter().skip(width).all(Vec::is_empty));
    if usual > width && ends_in_delimiters && (agreeing >= 2 || usual == width + 1) {
        // Every row ends in a separator. With a column for it, they need no closer look.
        layout.headers.resize(usual, String::new());
    } else if usual > width && agreeing >= 2 && forgiving {
        layout.headers.resize(usual, String::new());
        layout.needed_fields = usual;
        layout.damaged_header = Some(mismatch);
    } else if usual > width && agreeing >= 2 {
        layout.warn(
            WarningCode::LayoutAssumed,
            format!("{mismatch}; see {}, {} and {}", Opt::Delimiter, Opt::Skip, Opt::Header),
        );
    } else if usual == named && usual < layout.needed_fields {
        layout.headers.retain(|name| !name.is_empty());
        layout.needed_fields = usual;
        layout.damaged_header = Some(mismatch);
    }
}
