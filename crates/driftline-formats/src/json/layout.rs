//! Tells JSON Lines from a document, by the head of the file.

use driftline_core::{ReadOptions, Result};
use serde_json::value::RawValue;

use crate::Blob;
use crate::encoding::after_mark;
use crate::limits::MAX_RECORD_BYTES;

const HEAD_BYTES: u64 = 64 << 10;
const WORDS_FOR_LINES: [&str; 3] = ["jsonl", "ndjson", "jsonlines"];

/// What sets one record apart from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    Lines,
    Document,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub framing: Framing,
    pub declared: bool,
    /// Where the text starts, after any byte order mark.
    pub start: u64,
    pub wrapper: Option<Wrapper>,
}

/// The opening of an object whose first member is an array of objects. It may have no other.
#[derive(Clone, Debug)]
pub(super) struct Wrapper {
    /// As written, with its quotes.
    pub key: String,
    pub array_start: u64,
}

impl Layout {
    pub(super) async fn find(name: &str, blob: &dyn Blob, options: &ReadOptions) -> Result<Self> {
        let means_lines = |word: &str| WORDS_FOR_LINES.iter().any(|known| word.eq_ignore_ascii_case(known));
        let mut head = blob.read(0..HEAD_BYTES).await?;
        let start = after_mark(&head);
        let mut layout = Self { framing: Framing::Lines, declared: true, start: start as u64, wrapper: None };
        if options.read_as.as_deref().is_some_and(means_lines) {
            return Ok(layout);
        }
        let is_whole = |head: &[u8]| head.len() as u64 == blob.size();
        while !is_whole(&head) && head.len() < MAX_RECORD_BYTES && ends_in_first_object_line(&head[start..]) {
            head = blob.read(0..head.len() as u64 * 8).await?;
        }
        let text = &head[start..];
        // A lone `{"parts": [{…}]}` is as much one line of JSON Lines as a wrapper, and only the name can say.
        let is_named_lines = name.rsplit('.').take(2).any(means_lines);
        layout.declared = false;
        layout.wrapper = find_wrapper(&head, start).filter(|_| !is_named_lines);
        let is_one_line = !text.trim_ascii().contains(&b'\n');
        if (is_one_line && layout.wrapper.is_some()) || is_document(text, is_whole(&head)) {
            layout.framing = Framing::Document;
        }
        Ok(layout)
    }
}

fn ends_in_first_object_line(head: &[u8]) -> bool {
    let head = head.trim_ascii();
    !head.starts_with(b"[") && memchr::memchr(b'\n', head).is_none()
}

fn is_document(head: &[u8], is_whole: bool) -> bool {
    let mut lines = head.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty());
    let is_object = |line: &[u8]| line.starts_with(b"{") && line.ends_with(b"}");
    let Some(first) = lines.next().map(<[u8]>::trim_ascii_start) else { return false };
    let opens_document = matches!(first, b"{" | [.., b'[']) || (first.starts_with(b"[") && !first.ends_with(b"]"));
    opens_document || !(is_object(first) || lines.any(is_object)) || is_concatenated(head, is_whole)
}

/// Whether the head is nothing but sound objects, of which some span lines or share one.
fn is_concatenated(head: &[u8], is_whole: bool) -> bool {
    let mut values = serde_json::Deserializer::from_slice(head).into_iter::<&RawValue>();
    let mut crosses_lines = false;
    loop {
        match values.next() {
            Some(Ok(value)) if value.get().starts_with('{') => {
                let after = head[values.byte_offset()..].iter().find(|byte| !matches!(byte, b' ' | b'\t' | b'\r'));
                crosses_lines |= value.get().contains('\n') || after == Some(&b'{');
            }
            Some(Err(error)) if error.is_eof() && !is_whole => return crosses_lines,
            Some(_) => return false,
            None => return crosses_lines,
        }
    }
}

fn find_wrapper(head: &[u8], start: usize) -> Option<Wrapper> {
    let members = head[start..].trim_ascii_start().strip_prefix(b"{")?;
    let mut values = serde_json::Deserializer::from_slice(members).into_iter::<&RawValue>();
    let key = values.next()?.ok().map(RawValue::get).filter(|key| key.starts_with('"'))?;
    let array = members[values.byte_offset()..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    let first_item = array.strip_prefix(b"[")?.trim_ascii_start();
    // An empty array is a day without rows, and must not become a column.
    matches!(first_item.first()?, b'{' | b']')
        .then(|| Wrapper { key: key.into(), array_start: (head.len() - array.len()) as u64 })
}
