//! Names that are never data.

/// The folder of a table's Delta log.
pub const DELTA_LOG: &str = "_delta_log";
/// The folder of a table's ledger and rejects.
pub const LEDGER_FOLDER: &str = "_driftline";

const SYSTEM_NAMES: [&str; 15] = [
    "Thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    "$RECYCLE.BIN",
    "System Volume Information",
    "__MACOSX",
    "Icon\r",
    "lost+found",
    "@eaDir",
    "_SUCCESS",
    "_temporary",
    "_metadata",
    "_common_metadata",
    DELTA_LOG,
    LEDGER_FOLDER,
];
/// Hidden files, Office's lock files, and the markers of Spark jobs.
const PREFIXES: [&str; 4] = [".", "~$", "_started_", "_committed_"];
const UNFINISHED_EXTENSIONS: [&str; 6] = ["part", "partial", "filepart", "tmp", "crdownload", "_COPYING_"];

/// Whether a file or folder of this name is hidden, system litter or an unfinished upload.
pub fn is_litter(name: &str) -> bool {
    let is_among = |word: &str, words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || is_among(name, &SYSTEM_NAMES)
        || name.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, &UNFINISHED_EXTENSIONS))
}
