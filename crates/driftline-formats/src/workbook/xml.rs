//! XML as a stream of nodes. Prefixes and namespaces are ignored, so strict workbooks read like any other.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use driftline_core::Result;
use quick_xml::XmlVersion;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesEnd, BytesStart, Event};

use super::{broken, unreadable};

const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Xml<R> {
    reader: quick_xml::Reader<R>,
    buffer: Vec<u8>,
}

/// An empty element both opens and closes.
pub(super) enum Node<'a> {
    Open(Tag<'a>),
    Close(EndTag<'a>),
    Text(Cow<'a, str>),
    /// A comment or a declaration.
    Other,
}

impl<R: Read> Xml<BufReader<R>> {
    pub(super) fn buffered(source: R) -> Self {
        Self::new(BufReader::with_capacity(BUFFER_BYTES, source))
    }
}

impl<R: BufRead> Xml<R> {
    /// The XML may start in the middle of a document.
    pub(super) fn new(source: R) -> Self {
        let mut reader = quick_xml::Reader::from_reader(source);
        let config = reader.config_mut();
        config.expand_empty_elements = true;
        config.check_end_names = false;
        config.allow_unmatched_ends = true;
        Self { reader, buffer: Vec::new() }
    }

    pub(super) fn next_node(&mut self) -> Result<Option<Node<'_>>> {
        self.buffer.clear();
        Ok(Some(match self.reader.read_event_into(&mut self.buffer).map_err(unreadable)? {
            Event::Start(tag) => Node::Open(Tag(tag)),
            Event::End(tag) => Node::Close(EndTag(tag)),
            Event::Text(text) => Node::Text(text.xml10_content()),
            Event::CData(text) => Node::Text(text.xml10_content()),
            Event::GeneralRef(entity) => Node::Text(match entity.resolve_char_ref().map_err(unreadable)? {
                Some(character) => character.to_string().into(),
                None => resolve_predefined_entity(&entity).ok_or_else(|| broken("an entity is unknown"))?.into(),
            }),
            Event::Eof => return Ok(None),
            _ => Node::Other,
        }))
    }

    /// Lets `scan` take whole tags and texts from the bytes at hand, and passes over as many bytes as it says. The last node
    /// must have been one that closes.
    pub(super) fn scan<T>(&mut self, scan: impl FnOnce(&[u8]) -> Result<(usize, T)>) -> Result<T> {
        let source = self.reader.get_mut();
        let (length, outcome) = scan(source.fill_buf().map_err(|cause| unreadable(quick_xml::Error::from(cause)))?)?;
        source.consume(length);
        Ok(outcome)
    }

    /// Shows `visitor` each tag that opens, to the end of the XML.
    pub(super) fn for_each_tag(mut self, mut visitor: impl FnMut(&Tag)) -> Result<()> {
        while let Some(node) = self.next_node()? {
            if let Node::Open(tag) = node {
                visitor(&tag);
            }
        }
        Ok(())
    }
}

pub(super) struct Tag<'a>(BytesStart<'a>);

impl Tag<'_> {
    pub(super) fn name(&self) -> &str {
        self.0.local_name().into_inner()
    }

    /// Each name and value. The values are still escaped.
    pub(super) fn raw_attributes(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let mut attributes = self.0.attributes();
        attributes.with_checks(false);
        attributes.map_while(Result::ok).map(|attribute| (attribute.key.local_name().into_inner(), attribute.value))
    }

    pub(super) fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut attributes = self.0.attributes();
        let mut attributes = attributes.with_checks(false).map_while(Result::ok);
        let found = attributes.find(|attribute| attribute.key.local_name().into_inner() == name)?;
        Some(found.normalized_value(XmlVersion::Implicit1_0).unwrap_or(found.value))
    }

    pub(super) fn string(&self, name: &str) -> Option<String> {
        self.get(name).map(Cow::into_owned)
    }

    pub(super) fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.trim().parse().ok()
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        matches!(self.get(name).as_deref(), Some("1" | "true"))
    }
}

pub(super) struct EndTag<'a>(BytesEnd<'a>);

impl EndTag<'_> {
    pub(super) fn name(&self) -> &str {
        self.0.local_name().into_inner()
    }
}
