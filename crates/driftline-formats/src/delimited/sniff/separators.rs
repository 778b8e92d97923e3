//! Chooses the line end, delimiter, quote and escape that best explain a file's first rows.

use std::ops::Range;

use driftline_core::source::Setting;
use driftline_core::{Error, ErrorCode, ReadOptions, Result};
use driftline_values::{Shape, shape};

use super::sample::{Head, Sample};
use super::spool;
use crate::delimited::Dialect;
use crate::delimited::dump::{self, Backslashes};
use crate::delimited::structure::{Row, has_contrast, header, is_typed, usual_width};
use crate::text::Origin;

/// In order of preference: the rarer a character is in text, the more its presence means.
const USUAL: [u8; 4] = [b'\t', b'|', b';', b','];
/// These must explain nearly every row.
const RARE: [u8; 6] = [0x01, 0x1F, b'^', b'~', b':', b' '];
/// These need no header to be believed, since text seldom has them.
const REPEATED: [&[u8]; 7] = [b":::", b"::", b"~~", b"^^", b"@@", b"##", b"%%"];

/// A file's first rows in its dialect.
pub(super) struct Chosen {
    pub sample: Sample,
    pub header: Range<usize>,
    /// A line `sep=` gave the delimiter.
    pub is_announced: bool,
    /// It starts with commands that SQL*Plus has echoed.
    pub is_spool: bool,
    pub dump_choice: Option<dump::Choice>,
}

/// Moves `head` past the lines that are skipped outright, and samples it in the best dialect.
pub(super) fn choose(head: &mut Head, options: &ReadOptions) -> Result<Chosen> {
    let trim = options.trim.unwrap_or(true);
    let skip = options.skip.unwrap_or(0);
    if let Origin::Sheet(_) = head.origin {
        let dialect = Dialect::of_sheet(trim);
        skip_lines(head, dialect.newline, skip);
        let Candidate { sample, header, .. } = Candidate::new(head, dialect, options);
        return Ok(Chosen { sample, header, is_announced: false, is_spool: false, dump_choice: None });
    }
    let declared = options.delimiter.as_deref().map(spelled_delimiter).transpose()?;
    let quote = options.quote.as_deref().map_or(Ok(Some(b'"')), |quote| one_character("quote", quote))?;
    let escape = options.escape.as_deref().map_or(Ok(None), |escape| one_character("escape", escape))?;
    if declared.as_ref().is_some_and(|delimiter| delimiter.iter().any(|byte| [quote, escape].contains(&Some(*byte)))) {
        return Err(Error::new(ErrorCode::ConflictingOptions, "the delimiter cannot also be the quote or the escape"));
    }
    let escape = escape.filter(|_| escape != quote);
    let newline = line_end(&head.text[head.start..], escape);
    let base = Dialect { quote, escape, newline, trim, ..Dialect::default() };
    let announced = skip_lines(head, newline, skip);
    let is_announced = announced.is_some();
    let is_spool = options.skip.is_none() && spool::skip_commands(head, newline);

    let attempt = |dialect: Dialect| Candidate::new(head, dialect, options);
    let mut best = match declared.or(announced) {
        Some(delimiter) => attempt(Dialect { delimiter, ..base }),
        None => guess_delimiter(head, &base, options),
    };
    if options.quote.is_none() && best.uses_single_quotes(head.text) {
        let single = attempt(Dialect { quote: Some(b'\''), ..best.sample.dialect.clone() });
        // Among double quotes, an apostrophe is text unless the rows cannot be read so.
        let is_better = single.explained > best.explained || !best.has_double_quotes(head.text);
        best = if is_better && single.score >= best.score * 0.8 { single } else { best };
    }
    if options.escape.is_none()
        && best.sample.dialect.quote.is_some_and(|quote| memchr::memmem::find(head.text, &[b'\\', quote]).is_some())
    {
        let escaped = attempt(Dialect { escape: Some(b'\\'), ..best.sample.dialect.clone() });
        let broken = |candidate: &Candidate| candidate.sample.rows.iter().filter(|row| row.broken).count();
        best = if broken(&escaped) < broken(&best) || escaped.score > best.score { escaped } else { best };
    }
    let (best, dump_choice) = weigh_dump(head, best, options);
    Ok(Chosen { sample: best.sample, header: best.header, is_announced, is_spool, dump_choice })
}

/// Reads the text as a database's dump if its backslashes show one. The rest of the file may overrule that.
fn weigh_dump(head: &Head, ordinary: Candidate, options: &ReadOptions) -> (Candidate, Option<dump::Choice>) {
    let dialect = &ordinary.sample.dialect;
    let is_declared = options.escape.as_deref() == Some("\\");
    if (options.escape.is_some() && !is_declared) || dialect.delimiter.len() > 1 {
        return (ordinary, None);
    }
    let whole_lines = memchr::memrchr(dialect.newline, head.text).map_or(head.text.len(), |last| last + 1);
    let backslashes = Backslashes::of(&head.text[head.start.min(whole_lines)..whole_lines], dialect);
    // A dump quotes a column in every row, or not at all.
    let has_quotes = ordinary.body().iter().all(|row| ordinary.has_double_quoted_field(row.raw.of(head.text)));
    let quote = dialect.quote.filter(|_| options.quote.is_some() || has_quotes);
    let as_dump = Dialect { quote, escape: Some(b'\\'), is_dump: true, ..dialect.clone() };
    if is_declared && dialect.quote.is_none() {
        return (Candidate::new(head, as_dump, options), None);
    }
    let has_tabs = dialect.delimiter == b"\t";
    let attempt = backslashes.show_dump(has_tabs).then(|| Candidate::new(head, as_dump.clone(), options));
    let is_shaped_as_dump = has_tabs
        && attempt.as_ref().map_or(ordinary.header.is_empty(), |dump| {
            dump.explained >= ordinary.explained && (dump.header.is_empty() || dump.explained > ordinary.explained)
        });
    let choice = dump::Choice { ordinary: dialect.clone(), dump: as_dump, is_shaped_as_dump };
    match attempt.filter(|_| backslashes.show_dump(is_shaped_as_dump)) {
        Some(dump) => (dump, Some(choice)),
        None => (ordinary, has_tabs.then_some(choice)),
    }
}

/// Brings settings in line with another dialect.
pub(in crate::delimited) fn restate(shown: &mut [Setting], dialect: &Dialect) {
    for new in settings(dialect, &ReadOptions::default()) {
        shown.iter_mut().filter(|old| old.name == new.name).for_each(|old| old.value.clone_from(&new.value));
    }
}

pub(super) fn settings(dialect: &Dialect, options: &ReadOptions) -> Vec<Setting> {
    if dialect.is_sheet() {
        return Vec::new();
    }
    let spelled = |byte: Option<u8>| byte.map_or("none".into(), |byte| char::from(byte).to_string());
    vec![
        Setting::new("delimiter", String::from_utf8_lossy(&dialect.delimiter), options.delimiter.is_some()),
        Setting::new("quote", spelled(dialect.quote), options.quote.is_some()),
        Setting::new("escape", spelled(dialect.escape), options.escape.is_some()),
    ]
}

fn spelled_delimiter(text: &str) -> Result<Vec<u8>> {
    let delimiter = match text {
        "tab" => "\t",
        "comma" => ",",
        "semicolon" => ";",
        "pipe" => "|",
        "space" => " ",
        other => &other.replace("\\t", "\t"),
    };
    if delimiter.is_empty() || delimiter.contains(['\n', '\r']) {
        return Err(Error::new(ErrorCode::InvalidOption, "the delimiter must be one or more characters on one line")
            .with_hint("write a tab as \\t"));
    }
    Ok(delimiter.into())
}

fn one_character(setting: &str, text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        b"" | b"none" => Ok(None),
        [byte] if byte.is_ascii_punctuation() => Ok(Some(*byte)),
        _ => Err(Error::new(
            ErrorCode::InvalidOption,
            format!("the {setting} must be one punctuation mark or `none`, not `{text}`"),
        )),
    }
}

/// LF, unless lines end in a CR alone, as on an old Mac.
fn line_end(text: &[u8], escape: Option<u8>) -> u8 {
    let mut quoted = false;
    let mut escaped = false;
    let mut ends = (0..text.len()).filter_map(|at| {
        quoted ^= text[at] == b'"' && !escaped;
        escaped = !escaped && Some(text[at]) == escape;
        match text[at..] {
            _ if quoted => None,
            [b'\r', b'\r' | b'\n', ..] => None,
            [end @ (b'\r' | b'\n'), ..] => Some(end),
            _ => None,
        }
    });
    if ends.next() != Some(b'\r') {
        return b'\n';
    }
    // Pasting CRLF files side by side leaves a CR within each line.
    let (returns, line_feeds): (Vec<u8>, Vec<u8>) = ends.partition(|end| *end == b'\r');
    if line_feeds.len() * 10 <= returns.len() { b'\r' } else { b'\n' }
}

/// Passes `count` lines, and a line such as `sep=;`, whose delimiter it gives.
fn skip_lines(head: &mut Head, newline: u8, count: u64) -> Option<Vec<u8>> {
    let mut announced = None;
    for line in head.text[head.start..].split_inclusive(|byte| *byte == newline) {
        let content = line.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or(line);
        let content = content.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(content);
        match content {
            // A spreadsheet that saves the file again pads this line too.
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, padding @ ..]
                if head.line == 0 && *delimiter != b'"' && padding.iter().all(|byte| byte == delimiter) =>
            {
                announced = Some(vec![*delimiter])
            }
            _ if head.line < count => {}
            _ => break,
        }
        head.start += line.len();
        head.line += 1;
    }
    announced
}

struct Candidate {
    sample: Sample,
    header: Range<usize>,
    width: usize,
    /// The share of rows that are the header or have its count of fields.
    explained: f64,
    /// That, and a little for values that come out as numbers or dates.
    score: f64,
}

impl Candidate {
    fn new(head: &Head, dialect: Dialect, options: &ReadOptions) -> Self {
        let sample = Sample::take(head, dialect);
        let header = header::find(&sample.rows, options, head.expected_names);
        let table = &sample.rows[header.start..];
        let width = if header.is_empty() { usual_width(table) } else { table[0].width };
        let is_comma = sample.dialect.delimiter == b",";
        let fits = |row: &&Row| {
            row.width.abs_diff(width) <= usize::from(ends_blank(row) || ends_blank(&table[0])) && !row.broken
        };
        let explained: Vec<&Row> =
            table.iter().filter(fits).filter(|row| !(is_comma && has_decimal_commas(row.raw.of(head.text)))).collect();
        let shapes = || explained.iter().flat_map(|row| &row.shapes);
        let typed = shapes().filter(|shape| is_typed(**shape)).count() as f64 / shapes().count().max(1) as f64;
        // Titles count for half, so that a short table under a long preamble is still found.
        let explained = (explained.len() as f64 + header.start as f64 / 2.0) / sample.rows.len().max(1) as f64;
        Self { score: explained + typed / 4.0, explained, width, sample, header }
    }

    fn body(&self) -> &[Row] {
        &self.sample.rows[self.header.end..]
    }

    /// Whether a character that is common in text is nonetheless the delimiter.
    fn is_convincing(&self) -> bool {
        let header = self.header.clone().last().map(|at| &self.sample.rows[at]);
        let common_in_text = matches!(self.sample.dialect.delimiter[..], [b' ' | b':']);
        let is_clear =
            self.width >= 3 && self.body().len() >= 2 && header.is_some_and(|row| has_contrast(row, self.body()));
        self.explained >= 0.9 && (is_clear || (!common_in_text && !self.body().is_empty()))
    }

    /// For a repeated separator. One column of names such as `std::vec` has neither many fields nor numbers.
    fn explains_better_than(&self, other: Option<&Self>) -> bool {
        let is_table = self.width >= 3 || self.body().iter().all(|row| row.shapes.iter().copied().any(is_typed));
        is_table && self.explained >= 0.9 && other.is_none_or(|other| self.score > other.score)
    }

    fn uses_single_quotes(&self, text: &[u8]) -> bool {
        let rows = &self.sample.rows;
        let has = |row: &Row, at_edge: fn(&[u8]) -> Option<&u8>| {
            row.values.iter().any(|value| at_edge(value) == Some(&b'\''))
        };
        let quoting = rows.iter().filter(|row| has(row, <[u8]>::first) && has(row, <[u8]>::last)).count();
        let has_double = |row: &&Row| self.has_double_quoted_field(row.raw.of(text));
        quoting > 0
            && (quoting * 2 >= rows.len() || self.explained < 1.0)
            && rows.iter().filter(has_double).count() < quoting
    }

    fn has_double_quotes(&self, text: &[u8]) -> bool {
        self.sample.rows.iter().any(|row| self.has_double_quoted_field(row.raw.of(text)))
    }

    fn has_double_quoted_field(&self, raw: &[u8]) -> bool {
        raw.split(|byte| *byte == self.sample.dialect.delimiter[0]).any(|field| field.starts_with(b"\""))
    }
}

fn ends_blank(row: &Row) -> bool {
    row.width > 1 && row.values.last().is_some_and(Vec::is_empty)
}

/// Whether a line has another separator, and commas only between digits, as in `crème;4,20`.
fn has_decimal_commas(raw: &[u8]) -> bool {
    let is_digit = |at: usize| raw.get(at).is_some_and(u8::is_ascii_digit);
    memchr::memchr3(b';', b'\t', b'|', raw).is_some()
        && memchr::memchr_iter(b',', raw).all(|at| is_digit(at.wrapping_sub(1)) && is_digit(at + 1))
}

fn guess_delimiter(head: &Head, base: &Dialect, options: &ReadOptions) -> Candidate {
    let text = &head.text[head.start..];
    let attempt =
        |delimiter: &[u8]| Candidate::new(head, Dialect { delimiter: delimiter.into(), ..base.clone() }, options);
    let present = |among: &[u8], text: &[u8]| -> Vec<u8> {
        among.iter().copied().filter(|byte| memchr::memchr(*byte, text).is_some()).collect()
    };
    let first_line = &text[..memchr::memchr(base.newline, text).unwrap_or(text.len())];

    // The usual case: the first line has one kind of separator, and it explains every row.
    let obvious = match present(&USUAL, first_line)[..] {
        [only] => Some(attempt(&[only])).filter(|candidate| candidate.width > 1 && candidate.explained == 1.0),
        _ => None,
    };
    let best_of = |delimiters: Vec<u8>, keep: fn(&Candidate) -> bool| {
        let candidates = delimiters.into_iter().map(|delimiter| attempt(&[delimiter]));
        candidates
            .filter(|candidate| candidate.width > 1 && keep(candidate))
            .reduce(|best, next| if next.score > best.score { next } else { best })
    };
    let best = obvious.or_else(|| {
        let usual = best_of(present(&USUAL, text), |_| true);
        if usual.as_ref().is_some_and(|usual| usual.explained >= 0.9 && usual.header.start == 0) {
            return usual;
        }
        match (best_of(present(&RARE, text), Candidate::is_convincing), usual) {
            (Some(rare), Some(usual)) if usual.score >= rare.score => Some(usual),
            (rare, usual) => rare.or(usual),
        }
    });
    let repeated = REPEATED.into_iter().find(|run| memchr::memmem::find(first_line, run).is_some()).map(attempt);
    if let Some(repeated) = repeated.filter(|repeated| repeated.explains_better_than(best.as_ref())) {
        return repeated;
    }
    // A `.tsv` file that no separator explains well has one column.
    if matches!(head.origin, Origin::File { named_for_tabs: true })
        && best.as_ref().is_none_or(|best| best.explained < 0.9)
    {
        return attempt(b"\t");
    }
    let Some(best) = best else {
        // One column. If it holds `4,20` or `Tanner, Bo`, the comma must not cut them.
        let comma = attempt(b",");
        let cut: Vec<&Row> = comma.body().iter().filter(|row| row.width > 1).collect();
        let is_prose = |raw: &[u8]| memchr::memchr_iter(b',', raw).all(|at| raw.get(at + 1) == Some(&b' '));
        let are_whole =
            cut.iter().map(|row| row.raw.of(head.text)).all(|raw| shape(raw) == Shape::Number || is_prose(raw));
        return if are_whole && cut.len() * 2 > comma.body().len() { attempt(b";") } else { comma };
    };
    let header = best.sample.rows[best.header.start].raw.of(head.text);
    match longer_delimiter(header, best.sample.dialect.delimiter[0]).map(attempt) {
        Some(longer) if longer.width > 1 && longer.explained >= best.explained => longer,
        _ => best,
    }
}

/// The run of symbols, such as `||` or `~|~`, in which `byte` stands wherever the header has it.
fn longer_delimiter(header: &[u8], byte: u8) -> Option<&[u8]> {
    let mut runs = header.split(|other| !b"|~^:;,@!=+*".contains(other)).filter(|run| run.contains(&byte));
    let first = runs.next()?;
    // `a,,b` is a column with no name.
    let is_blank_name = first.iter().all(|other| *other == byte) && byte == b',';
    (first.len() > 1 && first.iter().eq(first.iter().rev()) && !is_blank_name && runs.all(|run| run == first))
        .then_some(first)
}
