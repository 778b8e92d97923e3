//! Reads xlsx workbooks. `calamine` gives a cell with its style or with its formula but not with both, and
//! never with its digits as written.

mod cells;
mod regular;
mod strings;

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::thread::{self, JoinHandle};

use driftline_core::{Error, Result};

use self::strings::SharedStrings;
use super::area::Area;
use super::book::{Book, DefinedTable, Tab};
use super::number_format::Styles;
use super::parts::{Parts, Relationship};
use super::row::{Gatherer, Visitor};
use super::value::Epoch;
use super::xml::{Node, Xml};
use super::{broken, unreadable};
use crate::read_ahead::read_ahead;
use crate::{Context, Scanner};

const MERGE_TAG: &[u8] = b"mergeCell";
const SEARCH_BYTES: u64 = 256 << 10;

pub(super) struct Xlsx {
    parts: Parts,
    tabs: Vec<Tab>,
    /// The part of each tab.
    sheet_parts: Vec<String>,
    strings: Result<SharedStrings>,
    /// Many are read beside the search for merged areas, and are not needed before the first cell.
    coming_strings: Option<JoinHandle<Result<SharedStrings>>>,
    threads: usize,
    /// Regular cells and texts need not go through the XML reader.
    scans: bool,
    styles: Styles,
    epoch: Epoch,
    awaits_calculation: bool,
}

impl Xlsx {
    pub(super) fn open(mut parts: Parts, context: &Context) -> Result<Self> {
        let root = target_of(&parts.relationships("")?, "officeDocument", "xl/workbook.xml");
        let links = parts.relationships(&root)?;
        let strings_part = target_of(&links, "sharedStrings", "xl/sharedStrings.xml");
        let styles_part = target_of(&links, "styles", "xl/styles.xml");
        let mut book = Self {
            parts,
            tabs: Vec::new(),
            sheet_parts: Vec::new(),
            strings: Ok(SharedStrings::default()),
            coming_strings: None,
            threads: context.threads,
            scans: context.tuning.scanner != Scanner::Plain,
            styles: Styles::default(),
            epoch: Epoch::default(),
            awaits_calculation: false,
        };
        book.read_root(&root, &links)?;
        let scans = book.scans;
        if book.parts.is_worth_a_thread(&strings_part, book.threads) {
            let mut parts = book.parts.clone();
            book.coming_strings = Some(thread::spawn(move || SharedStrings::read(parts.xml(&strings_part)?, scans)));
        } else if book.parts.has(&strings_part) {
            book.strings = Ok(SharedStrings::read(book.parts.xml(&strings_part)?, scans)?);
        }
        if book.parts.has(&styles_part) {
            book.styles = read_styles(book.parts.xml(&styles_part)?)?;
        }
        Ok(book)
    }

    fn read_root(&mut self, root: &str, links: &[Relationship]) -> Result<()> {
        let links: HashMap<&str, &Relationship> = links.iter().map(|link| (link.id.as_str(), link)).collect();
        let mut lost = None;
        self.parts.xml(root)?.for_each_tag(|tag| match tag.name() {
            "workbookPr" if tag.is_true("date1904") => self.epoch = Epoch::Of1904,
            "calcPr" => self.awaits_calculation = tag.is_true("fullCalcOnLoad"),
            "sheet" => {
                let name = tag.string("name").unwrap_or_default();
                match tag.get("id").and_then(|id| links.get(&*id)) {
                    Some(link) if link.kind == "worksheet" => {
                        self.tabs
                            .push(Tab { name, is_hidden: tag.get("state").is_some_and(|state| state != "visible") });
                        self.sheet_parts.push(link.target.clone());
                    }
                    None if tag.get("state").is_none_or(|state| state == "visible") => lost = Some(name),
                    _ => {}
                }
            }
            _ => {}
        })?;
        lost.map_or(Ok(()), |name| Err(broken(format!("the sheet `{name}` has no part"))))
    }

    fn read_table(&mut self, part: &str) -> Result<Option<DefinedTable>> {
        let mut table = None;
        let mut headers = Vec::new();
        self.parts.xml(part)?.for_each_tag(|tag| match tag.name() {
            "table" if table.is_none() => {
                table = tag.get("ref").and_then(|cells| Area::of_reference(&cells)).map(|area| DefinedTable {
                    name: tag.string("displayName").or_else(|| tag.string("name")).unwrap_or_default(),
                    area,
                    headers: Vec::new(),
                    has_header: tag.number("headerRowCount") != Some(0),
                    has_totals: tag.number("totalsRowCount").is_some_and(|count| count > 0),
                });
            }
            "tableColumn" => headers.extend(tag.string("name")),
            _ => {}
        })?;
        Ok(table.map(|table| DefinedTable { headers, ..table }))
    }
}

impl Book for Xlsx {
    fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    fn tables(&mut self, sheet: usize) -> Result<Vec<DefinedTable>> {
        let mut tables = Vec::new();
        for link in self.parts.relationships(&self.sheet_parts[sheet])?.iter().filter(|link| link.kind == "table") {
            tables.extend(self.read_table(&link.target)?);
        }
        Ok(tables)
    }

    /// They come after the cells, which are many times quicker to search past than to parse.
    /// This also verifies the sheet's checksum.
    fn merged_areas(&mut self, sheet: usize) -> Result<Vec<Area>> {
        let mut part = self.parts.read(&self.sheet_parts[sheet])?;
        let mut window = Vec::new();
        let mut areas = Vec::new();
        while part.by_ref().take(SEARCH_BYTES).read_to_end(&mut window).map_err(unreadable)? > 0 {
            if let Some(found) = memchr::memmem::find(&window, MERGE_TAG) {
                let start = memchr::memrchr(b'<', &window[..found]).unwrap_or(found);
                Xml::buffered(window[start..].chain(part)).for_each_tag(|tag| {
                    if tag.name() == "mergeCell" {
                        areas.extend(tag.get("ref").and_then(|cells| Area::of_reference(&cells)));
                    }
                })?;
                break;
            }
            window.drain(..window.len().saturating_sub(MERGE_TAG.len()));
        }
        Ok(areas)
    }

    fn awaits_calculation(&self, _sheet: usize) -> bool {
        self.awaits_calculation
    }

    fn visit(&mut self, sheet: usize, visitor: Visitor) -> Result<()> {
        if let Some(coming) = self.coming_strings.take() {
            self.strings = coming.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        let reader = cells::Reader::new(
            self.strings.as_ref().map_err(Error::clone)?,
            &self.styles,
            Gatherer::new(visitor, self.epoch),
        );
        let part = &self.sheet_parts[sheet];
        let is_ahead = self.parts.is_worth_a_thread(part, self.threads);
        read_ahead(self.parts.read(part)?, is_ahead, |xml| reader.read(Xml::new(xml), self.scans))
    }
}

fn target_of(links: &[Relationship], kind: &str, usual: &str) -> String {
    links.iter().find(|link| link.kind == kind).map_or(usual, |link| &link.target).into()
}

fn read_styles(mut xml: Xml<impl BufRead>) -> Result<Styles> {
    let mut styles = Styles::default();
    // Conditional formats and named styles have lists of the same tags.
    let mut list = "";
    while let Some(node) = xml.next_node()? {
        match node {
            Node::Open(tag) => match (list, tag.name(), tag.number("numFmtId")) {
                (_, "numFmts", _) => list = "numFmts",
                (_, "cellXfs", _) => list = "cellXfs",
                ("numFmts", "numFmt", Some(id)) => styles.define(id, &tag.get("formatCode").unwrap_or_default()),
                ("cellXfs", "xf", id) => styles.push(id.unwrap_or_default()),
                _ => {}
            },
            Node::Close(tag) if tag.name() == list => list = "",
            _ => {}
        }
    }
    Ok(styles)
}
