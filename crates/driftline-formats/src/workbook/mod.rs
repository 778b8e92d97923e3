//! Workbooks. One sheet is written to the spool as [`Text`], and from there it is read like any
//! delimited file: the rules for titles, headers, totals and types are the same.

mod area;
mod book;
mod cell;
mod choice;
mod lines;
mod parts;

use std::ops::ControlFlow;
use std::sync::Arc;

use driftline_core::source::Setting;
use driftline_core::{Error, ReadOptions, Result};

use self::area::Area;
use self::book::Book;
use self::choice::Choice;
use self::lines::LineWriter;
use crate::annotated::Notes;
use crate::blocking::{damaged, read_blocking};
use crate::spool::SpoolWriter;
use crate::text::{Content, Origin, Text};
use crate::{Blob, Context};

const EVERY_COLUMN: &str = "A:XFD";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Also xlsm.
    Xlsx,
    Xlsb,
    Xls,
    Ods,
}

impl Kind {
    /// The kind of workbook that a zip is, if it is one.
    pub(crate) fn of_zip(parts: &parts::Parts) -> Option<Self> {
        let has = |wanted: &str| {
            parts.file_names().flatten().any(|name| name.replace('\\', "/").eq_ignore_ascii_case(wanted))
        };
        let marks = [
            (Self::Xlsb, ["[Content_Types].xml", "xl/workbook.bin"]),
            (Self::Xlsx, ["[Content_Types].xml", "_rels/.rels"]),
            (Self::Xlsx, ["xl/_rels/workbook.xml.rels", "xl/workbook.xml"]),
            (Self::Ods, ["mimetype", "content.xml"]),
        ];
        marks.into_iter().find(|(_, names)| names.iter().all(|name| has(name))).map(|(kind, _)| kind)
    }
}

/// The chosen cells of a workbook.
pub(crate) struct Sheet {
    pub text: Text,
    /// The caller's, and where they are unset, what a defined table says of its header.
    pub options: ReadOptions,
    pub notes: Notes,
}

pub(crate) async fn read_sheet(
    blob: &Arc<dyn Blob>,
    kind: Option<Kind>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Sheet> {
    let (writer, mut options) = (SpoolWriter::new(&context.spool), options.clone());
    let job = move |reader| {
        let mut book = Book::open(reader, kind)?;
        let mut notes = Notes { is_derived: true, ..Notes::default() };
        let choice = choice::choose(&mut book, &options, &mut notes.warnings)?;
        let mut lines = LineWriter::new(writer, choice.area);
        let _: ControlFlow<()> = book.visit(&choice.sheet, |cell| lines.push(cell).map(ControlFlow::Continue))?;
        notes.warnings.extend(cell_warnings(&lines, &choice, &options));
        notes.warnings.extend(merge_warning(book.merged_areas(&choice.sheet)?, choice.area));
        notes.settings = settle(&choice, &mut options);
        Ok((lines.finish()?, options, notes))
    };
    let ((blob, grid), options, notes) = read_blocking(blob, job).await?;
    let text = Text { content: Content::new(blob).await?, origin: Origin::Sheet(Arc::new(grid)) };
    Ok(Sheet { text, options, notes })
}

/// As [`read_sheet`], but a defined table does not stand for its sheet unless the options name it.
pub(crate) async fn read_whole_sheet(
    blob: &Arc<dyn Blob>,
    kind: Option<Kind>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Sheet> {
    let mut whole = options.clone();
    whole.range.get_or_insert_with(|| EVERY_COLUMN.into());
    let mut sheet = read_sheet(blob, kind, &whole, context).await?;
    sheet.notes.settings.retain(|setting| setting.value != EVERY_COLUMN);
    Ok(sheet)
}

pub(crate) async fn has_sheet(blob: &Arc<dyn Blob>, kind: Option<Kind>, wanted: &str) -> Result<bool> {
    let wanted = wanted.to_owned();
    let job = move |reader| Ok(choice::find_sheet(&Book::open(reader, kind)?.worksheets(), &wanted).is_ok());
    read_blocking(blob, job).await
}

/// Fills in the options that a defined table settles, and gives the settings to show.
fn settle(choice: &Choice, options: &mut ReadOptions) -> Vec<Setting> {
    let mut settings = vec![Setting::new("sheet", &choice.sheet, options.sheet.is_some())];
    let range = choice.table.as_ref().map(|table| &table.name).or(options.range.as_ref());
    settings.extend(range.map(|range| Setting::new("range", range, options.range.is_some())));
    if let Some(table) = &choice.table {
        if options.header.is_none() {
            settings.push(Setting::new("header", options.header.insert(table.has_header), false));
        }
        if options.skip.is_none() {
            settings.push(Setting::new("skip", options.skip.insert(table.area.first.0.into()), false));
        }
    }
    settings
}

fn cell_warnings(lines: &LineWriter, choice: &Choice, options: &ReadOptions) -> impl Iterator<Item = String> {
    let outside = choice.table.as_ref().filter(|_| options.range.is_none()).and_then(|table| {
        let what = format!("outside the rows of the table `{}` ({}) were set aside", table.name, choice.area);
        lines.outside.warning(&what, "--range reads other cells")
    });
    let errors = lines.errors.warning("hold errors, which are read as text", "--null-values makes them null");
    let without_result = lines.without_result.warning(
        "have a formula but no saved result, and are read as null",
        "open the workbook in a spreadsheet and save it",
    );
    [outside, errors, without_result].into_iter().flatten()
}

fn merge_warning(merged: Option<Vec<Area>>, read: Area) -> Option<String> {
    let Some(mut merged) = merged else {
        return Some("the workbook has merged cells, which have their value in the first cell only".into());
    };
    merged.retain(|area| area.overlaps(read));
    let first = merged.iter().min_by_key(|area| area.first)?;
    Some(format!(
        "{} range(s) of merged cells, the first {first}, have their value in the first cell only",
        merged.len()
    ))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    // Each of calamine's four readers has error types of its own, but they share their wording.
    let cause = cause.to_string();
    if cause.contains("password") {
        Error::data("the workbook is encrypted").with_hint("save it without a password")
    } else if cause.to_ascii_lowercase().contains("limit") {
        Error::data(format!("the workbook is too large: {cause}")).with_hint("save the sheet as xlsx or CSV")
    } else {
        damaged("the workbook", cause)
    }
}
