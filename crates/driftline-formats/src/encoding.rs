//! Text in other encodings becomes UTF-8. Nothing is guessed, and nothing is replaced.

use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result};
use encoding_rs::Encoding;
use encoding_rs_rw::DecodingReader;

use crate::blocking::read_blocking;
use crate::spool::SpoolWriter;
use crate::{Blob, Context};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// What the mark becomes when UTF-8 is read as Latin-1, and saved as UTF-8 again.
pub(crate) const TWICE_ENCODED_MARK: &[u8] = "\u{EF}\u{BB}\u{BF}".as_bytes();

fn invalid_text(cause: String) -> Error {
    Error::new(ErrorCode::InvalidEncoding, cause).with_hint(format!(
        "name the file's encoding with {}, such as {}",
        Opt::Encoding,
        Opt::Encoding.with("windows-1252")
    ))
}

/// Where UTF-8 text starts, after any byte order marks.
pub(crate) fn after_mark(text: &[u8]) -> usize {
    let mut rest = text;
    while let Some(after) = rest.strip_prefix(BYTE_ORDER_MARK).or_else(|| rest.strip_prefix(TWICE_ENCODED_MARK)) {
        rest = after;
    }
    text.len() - rest.len()
}

pub(crate) fn not_utf8(byte: u8) -> Error {
    invalid_text(format!("the byte 0x{byte:02X} is not valid UTF-8"))
}

/// The encoding that the options name.
pub(crate) fn declared(options: &ReadOptions) -> Result<Option<&'static Encoding>> {
    let Some(label) = &options.encoding else { return Ok(None) };
    // Other tools write `utf_8` and `latin-1`.
    let spellings = [label.clone(), label.replace('_', "-"), label.replace(['-', '_'], "")];
    let found = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    found.map(Some).ok_or_else(|| {
        Error::new(ErrorCode::InvalidOption, format!("`{label}` is not a known encoding")).with_hint(format!(
            "give {} a name such as utf-8, utf-16le, windows-1252, iso-8859-15 or shift_jis",
            Opt::Encoding
        ))
    })
}

/// The encoding that a byte order mark announces.
pub(crate) fn marked(head: &[u8]) -> Result<Option<&'static Encoding>> {
    if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
        return Err(Error::new(ErrorCode::UnsupportedFile, "the text is in UTF-32, which cannot be read")
            .with_hint("save it as UTF-8"));
    }
    Ok(Encoding::for_bom(head).map(|(encoding, _)| encoding))
}

pub(crate) async fn transcode(
    blob: &Arc<dyn Blob>,
    encoding: &'static Encoding,
    context: &Context,
) -> Result<Arc<dyn Blob>> {
    let mut writer = SpoolWriter::new(&context.spool);
    read_blocking(blob, move |reader| {
        let mut text = DecodingReader::new(reader, encoding.new_decoder_with_bom_removal());
        let mut line_feeds = 0;
        let mut returns = 0;
        let count_lines = |piece: &[u8]| {
            line_feeds += memchr::memchr_iter(b'\n', piece).count() as u64;
            returns += memchr::memchr_iter(b'\r', piece).count() as u64;
            Ok(())
        };
        if writer.copy(&mut std::io::BufReader::with_capacity(64 << 10, &mut text), count_lines)?.is_err() {
            let line = 1 + if line_feeds > 0 { line_feeds } else { returns };
            return Err(invalid_text(format!("the text is not valid {}", encoding.name())).at_line(line));
        }
        Ok(writer.finish()?.blob)
    })
    .await
}
