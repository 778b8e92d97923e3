//! How a workbook is told from other files, and from a zip of data.

use zip::ZipArchive;

use crate::blocking::BlobReader;

/// Starts an xls workbook, and any Office file that is encrypted.
pub(crate) const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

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
    pub(crate) fn of_zip(parts: &ZipArchive<BlobReader>) -> Option<Self> {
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
