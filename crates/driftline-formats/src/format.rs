//! Which format a file is in: by `read_as`, else by its content, else by its name.

use driftline_core::ignored::COMPRESSED_EXTENSIONS;
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result};

use crate::container::Container;
use crate::encoding::after_mark;
use crate::workbook_kind::{COMPOUND_FILE, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Csv,
    Tsv,
    Json,
    Parquet,
    Arrow,
    /// With no kind, the content says which.
    Workbook(Option<Kind>),
}

const WORDS: [(&str, Format); 10] = [
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("json", Format::Json),
    ("jsonl", Format::Json),
    ("parquet", Format::Parquet),
    ("arrow", Format::Arrow),
    ("xlsx", Format::Workbook(Some(Kind::Xlsx))),
    ("xls", Format::Workbook(Some(Kind::Xls))),
    ("xlsb", Format::Workbook(Some(Kind::Xlsb))),
    ("ods", Format::Workbook(Some(Kind::Ods))),
];
const MARKUP_STARTS: [&str; 5] = ["<!doctype", "<html", "<?xml", "<table>", "<table "];

impl Format {
    pub(crate) fn declared(options: &ReadOptions) -> Result<Option<Self>> {
        let unknown = |word| {
            Error::new(ErrorCode::InvalidOption, format!("`{word}` is not a format that can be read"))
                .with_hint(format!("give {} one of: {}", Opt::ReadAs, WORDS.map(|(word, _)| word).join(", ")))
        };
        options.read_as.as_ref().map(|word| Self::called(word).ok_or_else(|| unknown(word))).transpose()
    }

    fn called(word: &str) -> Option<Self> {
        WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word)).map(|(_, format)| *format)
    }

    /// The binary format of a file that is not a container.
    pub(crate) fn of_binary(name: &str, head: &[u8]) -> Option<Self> {
        let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        // `PAR1` could also be the name of a column.
        if (head.starts_with(b"PAR1") || head.starts_with(b"PARE")) && head.iter().take(64).any(is_control) {
            Some(Self::Parquet)
        } else if head.starts_with(b"ARROW1\0") || head.starts_with(b"\xFF\xFF\xFF\xFF") {
            Some(Self::Arrow)
        } else if head.starts_with(COMPOUND_FILE) || Container::of(head) == Some(Container::Zip) {
            Some(Self::Workbook(None))
        } else {
            let is_cut_off = b"PK\x03\x04".starts_with(head) || COMPOUND_FILE.starts_with(head);
            // Many programs export text under a workbook's name.
            let is_text = || !is_cut_off && (head.starts_with(b"\xFF\xFE") || !head.iter().any(is_control));
            Self::of_name(name)
                .filter(|format| !(format.is_text() || (matches!(format, Self::Workbook(_)) && is_text())))
        }
    }

    /// The format of UTF-8 text.
    pub(crate) fn of_text(name: &str, head: &[u8]) -> Result<Self> {
        let text = head[after_mark(head)..].trim_ascii_start();
        let opens = |tag: &str| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()));
        // Programs that export a page under a workbook's name start it with any tag, or as a mail.
        let is_export = matches!(Self::of_name(name), Some(Self::Workbook(_)))
            && ((opens("<") && memchr::memmem::find(text, b"</").is_some()) || opens("mime-version:"));
        if is_export || MARKUP_STARTS.into_iter().any(opens) {
            return Err(Error::new(
                ErrorCode::UnsupportedFile,
                "this is an HTML or XML page, not a table that can be read",
            )
            .with_hint(format!(
                "if a spreadsheet opens it, save it as xlsx; if not, leave it out with {}",
                Opt::Exclude
            )));
        }
        let marks: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
        if matches!(marks[..], [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"' | b'}']) {
            return Ok(Self::Json);
        }
        Ok(Self::of_name(name).filter(|format| format.is_text()).unwrap_or(Self::Csv))
    }

    fn of_name(name: &str) -> Option<Self> {
        let extension = extensions(name).find(|extension| !is_packed(extension))?;
        Self::called(match extension.as_str() {
            "tab" => "tsv",
            "ndjson" => "jsonl",
            "feather" | "arrows" | "ipc" => "arrow",
            "xlsm" => "xlsx",
            other => other,
        })
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Json)
    }
}

pub(crate) fn is_named_as_packed(name: &str) -> bool {
    extensions(name).next().is_some_and(|extension| is_packed(&extension))
}

fn is_packed(extension: &str) -> bool {
    ["zip", "tar", "tgz"].contains(&extension) || COMPRESSED_EXTENSIONS.contains(&extension)
}

/// In lower case, the last first.
fn extensions(name: &str) -> impl Iterator<Item = String> {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.split_once('.').into_iter().flat_map(|(_, rest)| rest.rsplit('.')).map(str::to_ascii_lowercase)
}
