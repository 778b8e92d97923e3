//! Finds number formats and formulas among the records of an xls workbook, as [MS-XLS] lays them out.

use std::collections::HashMap;
use std::io::Read;

use driftline_core::Result;
use encoding_rs::WINDOWS_1252;

use super::{Mark, Marks, number_at, utf16_at};
use crate::blocking::BlobReader;
use crate::workbook::number_format::Styles;
use crate::workbook::{broken, encrypted, unreadable};

const FORMULA: u32 = 0x0006;
const END: u32 = 0x000A;
const PASSWORD: u32 = 0x002F;
const UNCALCULATED: u32 = 0x005E;
const SHEET: u32 = 0x0085;
const SHORT_NUMBERS: u32 = 0x00BD;
const STYLE: u32 = 0x00E0;
/// Names the version of the program that last calculated the workbook.
const CALCULATED_BY: u32 = 0x01C1;
const NUMBER: u32 = 0x0203;
const SHORT_NUMBER: u32 = 0x027E;
const FORMAT: u32 = 0x041E;
const BEGIN: u32 = 0x0809;

const VERSION_WITH_UNICODE: u32 = 0x0600;
const CALCULATE_ON_LOAD: u32 = 0b11;

/// The type and the data of a record, and where it starts.
type Record<'a> = (u32, &'a [u8], usize);

/// The styles, and the marks of each sheet of any kind.
pub(super) fn scan(reader: BlobReader) -> Result<(Styles, Vec<Marks>)> {
    let stream = read_stream(reader)?;
    let mut records = records(&stream);
    let mut styles = Styles::default();
    let mut starts = Vec::new();
    let mut has_unicode = true;
    let mut was_calculated = false;
    for (kind, data, _) in records.by_ref().take_while(|(kind, ..)| *kind != END) {
        match kind {
            BEGIN => has_unicode = number_at(data, 0, 2) >= VERSION_WITH_UNICODE,
            PASSWORD => return Err(encrypted()),
            FORMAT => styles.define(number_at(data, 0, 2), &format_code(data, has_unicode)),
            STYLE => styles.push(number_at(data, 2, 2)),
            SHEET => starts.push(number_at(data, 0, 4) as usize),
            CALCULATED_BY => was_calculated = true,
            _ => {}
        }
    }
    let mut by_start = HashMap::new();
    while let Some((_, _, start)) = records.find(|(kind, ..)| *kind == BEGIN) {
        by_start.insert(start, scan_sheet(&mut records, &styles, was_calculated));
    }
    let marks = starts.iter().map(|start| by_start.remove(start).ok_or_else(|| broken("a sheet has no start")));
    let marks = marks.collect::<Result<_>>()?;
    Ok((styles, marks))
}

fn read_stream(reader: BlobReader) -> Result<Vec<u8>> {
    let mut file = cfb::CompoundFile::open(reader).map_err(unreadable)?;
    if file.exists("EncryptedPackage") {
        return Err(encrypted());
    }
    let name = if file.exists("Workbook") { "Workbook" } else { "Book" };
    let mut stream = Vec::new();
    file.open_stream(name).and_then(|mut content| content.read_to_end(&mut stream)).map_err(unreadable)?;
    Ok(stream)
}

fn records(stream: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        let head = stream.get(start..start + 4)?;
        next = start + 4 + number_at(head, 2, 2) as usize;
        Some((number_at(head, 0, 2), stream.get(start + 4..next)?, start))
    })
}

/// Before Unicode, only a currency's sign could be in the workbook's code page, and any reading keeps two signs apart.
fn format_code(data: &[u8], has_unicode: bool) -> String {
    if !has_unicode {
        return WINDOWS_1252.decode_without_bom_handling(data.get(3..).unwrap_or_default()).0.into_owned();
    }
    let chars = number_at(data, 2, 2);
    if number_at(data, 4, 1) & 1 == 1 {
        utf16_at(data, 5, chars)
    } else {
        data.iter().skip(5).take(chars as usize).map(|byte| char::from(*byte)).collect()
    }
}

/// Takes the records after a sheet's first, to its last.
fn scan_sheet<'a>(records: &mut impl Iterator<Item = Record<'a>>, styles: &Styles, was_calculated: bool) -> Marks {
    let mut marks = Marks { lacks_results: !was_calculated, ..Marks::default() };
    // A chart on the sheet has records of its own.
    let mut depth = 0_usize;
    for (kind, data, _) in records {
        let row = number_at(data, 0, 2);
        let column = number_at(data, 2, 2);
        match kind {
            BEGIN => depth += 1,
            END if depth == 0 => break,
            END => depth -= 1,
            _ if depth > 0 => {}
            UNCALCULATED => marks.awaits_calculation = true,
            NUMBER | SHORT_NUMBER => {
                marks.add(Mark { position: (row, column), style: number_at(data, 4, 2), is_formula: false }, styles);
            }
            SHORT_NUMBERS => {
                for (column, cell) in (column..).zip(data.get(4..).unwrap_or_default().chunks_exact(6)) {
                    marks
                        .add(Mark { position: (row, column), style: number_at(cell, 0, 2), is_formula: false }, styles);
                }
            }
            FORMULA => {
                marks.add(Mark { position: (row, column), style: number_at(data, 4, 2), is_formula: true }, styles);
                marks.lacks_results &= matches!(data.get(6..14), Some([3, .., 0xFF, 0xFF]));
                marks.awaits_calculation |= !was_calculated && number_at(data, 14, 2) & CALCULATE_ON_LOAD != 0;
            }
            _ => {}
        }
    }
    marks.sorted()
}
