//! What is read straight from a workbook's zip, where `calamine` would read a whole sheet for it.

use std::io::Read;

use driftline_core::{Error, Result};
use regex::Regex;
use zip::ZipArchive;

use super::area::Area;
use super::unreadable;
use crate::blocking::BlobReader;
use crate::container::check_expansion;

/// The most that a part may hold if it is kept in memory, as shared strings and all of an ods are.
pub(super) const MAX_WHOLE_PART_BYTES: u64 = 1 << 30;

pub(super) type Parts = ZipArchive<BlobReader>;

#[derive(Clone, Debug)]
pub(super) struct DefinedTable {
    pub name: String,
    /// With its header and totals rows.
    pub area: Area,
    pub has_header: bool,
    pub has_totals: bool,
}

pub(super) fn too_large(what: &str) -> Error {
    Error::data(format!("{what} is larger than the limit of {} GiB", MAX_WHOLE_PART_BYTES >> 30))
        .with_hint("save the sheet as CSV")
}

pub(super) fn check_sizes(parts: &mut Parts, file_size: u64) -> Result<()> {
    let mut total = 0_u64;
    for index in 0..parts.len() {
        let part = parts.by_index_raw(index).map_err(unreadable)?;
        let name = String::from_utf8_lossy(part.name_raw());
        if part.size() > MAX_WHOLE_PART_BYTES && !name.contains("worksheets") {
            return Err(too_large(&format!("the workbook's part `{name}`")));
        }
        total = total.saturating_add(part.size());
    }
    check_expansion(file_size, total)
}

fn table_parts(parts: &Parts) -> Vec<usize> {
    let is_table = |name: String| name.ends_with(".xml") && name.split(['/', '\\']).any(|folder| folder == "tables");
    let names = parts.file_names().enumerate();
    names.filter_map(|(index, name)| is_table(name.ok()?.to_ascii_lowercase()).then_some(index)).collect()
}

/// The tables of an xlsx workbook.
pub(super) fn defined_tables(parts: &mut Parts) -> Result<Vec<DefinedTable>> {
    let mut tables = Vec::new();
    for index in table_parts(parts) {
        let mut xml = String::new();
        parts.by_index(index).map_err(unreadable)?.read_to_string(&mut xml).map_err(unreadable)?;
        let attribute = |name: &str| {
            let pattern = Regex::new(&format!(r#"[<:]table\s(?:[^>]*?\s)?{name}\s*=\s*["']([^"']*)"#)).ok()?;
            Some(pattern.captures(&xml)?.get(1)?.as_str())
        };
        let cells = attribute("ref").unwrap_or_default();
        let area = Area::parse(cells).or_else(|| Area::parse(&format!("{cells}:{cells}")));
        tables.extend(attribute("displayName").zip(area).map(|(name, area)| DefinedTable {
            name: name.into(),
            area,
            has_header: attribute("headerRowCount") != Some("0"),
            has_totals: attribute("totalsRowCount").is_some_and(|count| count != "0"),
        }));
    }
    Ok(tables)
}

/// Whether any part has the tag, which is many times quicker to search for than to parse. Reading
/// each part to its end also verifies its checksum, which `calamine` stops short of.
pub(super) fn verify_and_search(parts: &mut Parts, tag: &str) -> Result<bool> {
    let (mut window, mut found) = (Vec::new(), false);
    for index in 0..parts.len() {
        let mut part = parts.by_index(index).map_err(unreadable)?;
        while part.by_ref().take(256 << 10).read_to_end(&mut window).map_err(unreadable)? > 0 {
            found |= memchr::memmem::find(&window, tag.as_bytes()).is_some();
            window.drain(..window.len().saturating_sub(tag.len()));
        }
    }
    Ok(found)
}
