//! Workbooks. A sheet is written to the spool as [`Text`], and from there it is read like any
//! delimited file: the rules for titles, headers, totals and types are the same.
//!
//! `xlsx`, `ods` and `binary` each make a `book` that gives a sheet's rows. `choice` picks the sheets. For each,
//! `sheet` passes the rows through `merged` and `extent` to `lines`, and keeps its `findings` for the profile.

mod area;
mod binary;
mod book;
mod choice;
mod extent;
mod findings;
mod lines;
mod merged;
mod number_format;
mod ods;
mod parts;
mod row;
mod sample;
mod sheet;
mod tally;
mod value;
mod xlsx;
mod xml;

use std::io::BufRead;
use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result};

use self::book::Book;
use self::parts::{MAX_WHOLE_PART_BYTES, Parts};
use self::sheet::Job;
use crate::annotated::Notes;
use crate::blocking::{BlobReader, damaged, read_blocking};
use crate::text::Text;
use crate::workbook_kind::{COMPOUND_FILE, Kind};
use crate::{Blob, Context};

/// The chosen cells of one sheet.
pub(crate) struct Sheet {
    /// What follows the workbook's name in its own. Empty unless a glob chose it.
    pub path: String,
    pub text: Text,
    /// The caller's, and where they are unset, what a defined table says of its header.
    pub options: ReadOptions,
    pub notes: Notes,
}

/// There is at least one, and only a glob gives more.
pub(crate) async fn read_sheets(
    blob: &Arc<dyn Blob>,
    kind: Option<Kind>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Vec<Sheet>> {
    read(blob, kind, Job::new(options, context)).await
}

/// One sheet for sections to divide. A defined table does not stand for it unless the options name that.
pub(crate) async fn read_whole_sheet(
    blob: &Arc<dyn Blob>,
    kind: Option<Kind>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Sheet> {
    let sheets = read(blob, kind, Job { has_sections: true, ..Job::new(options, context) }).await?;
    let Ok([mut sheet]) = <[Sheet; 1]>::try_from(sheets) else {
        return Err(Error::new(
            ErrorCode::AmbiguousLayout,
            "several sheets fit the glob, but sections are read from one",
        )
        .with_hint(format!("give {} one name, or give each section its `sheet`", Opt::Sheet)));
    };
    // A section has columns of its own.
    let columns = std::mem::take(&mut sheet.notes.columns);
    sheet.notes.warnings.extend(columns.into_iter().filter_map(|column| column.warning));
    Ok(sheet)
}

async fn read(blob: &Arc<dyn Blob>, kind: Option<Kind>, job: Job) -> Result<Vec<Sheet>> {
    read_blocking(blob, move |reader| {
        let mut book = open_book(reader, kind, &job.context)?;
        let table = job.options.range.as_deref().filter(|range| !range.contains(':'));
        let mut chosen = choice::choose(&mut *book, job.options.sheet.as_deref(), table, &job.expected)?;
        let mut sheets = Vec::new();
        for position in chosen.sheets {
            let name = book.tabs()[position].name.clone();
            let mut sheet = sheet::read(&mut *book, position, &job).map_err(|error| in_sheet(error, &name))?;
            if chosen.are_files {
                sheet.path = format!("/{name}");
            }
            sheet.notes.warnings.splice(..0, chosen.warning.take());
            sheets.push(sheet);
        }
        Ok(sheets)
    })
    .await
}

pub(crate) async fn has_sheet(blob: &Arc<dyn Blob>, kind: Option<Kind>, wanted: &str) -> Result<bool> {
    let wanted = wanted.to_owned();
    read_blocking(blob, move |reader| {
        Ok(choice::find_sheet(open_book(reader, kind, &Context::new(1))?.tabs(), &wanted).is_some())
    })
    .await
}

fn open_book(mut reader: BlobReader, kind: Option<Kind>, context: &Context) -> Result<Box<dyn Book>> {
    if reader.fill_buf().map_err(unreadable)?.starts_with(COMPOUND_FILE) {
        if reader.size() > MAX_WHOLE_PART_BYTES {
            return Err(parts::too_large("the workbook"));
        }
        return binary::open_xls(reader);
    }
    let parts = Parts::open(reader.clone())?;
    match Kind::of_zip(&parts.archive).or(kind) {
        Some(Kind::Xlsx) => Ok(Box::new(xlsx::Xlsx::open(parts, context)?)),
        Some(Kind::Ods) => Ok(Box::new(ods::Ods::open(parts, reader.size())?)),
        Some(Kind::Xlsb) => binary::open_xlsb(reader, parts),
        Some(Kind::Xls) | None => Err(broken("it is a zip with no sheets")),
    }
}

fn in_sheet(error: Error, name: &str) -> Error {
    error.followed_by(format!(" (sheet `{name}`)")).with_field("sheet", name)
}

fn encrypted() -> Error {
    Error::new(ErrorCode::UnsupportedFile, "the workbook is encrypted").with_hint("save it without a password")
}

fn broken(why: impl std::fmt::Display) -> Error {
    damaged("the workbook", why)
}

/// A library's error, as damage.
fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    broken(&error).with_source(error)
}
