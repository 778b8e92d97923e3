//! Names that are never data: junk, and the sidecar files that come with a delivery.

use crate::{Warning, WarningCode};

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

/// Whether a file or folder of this name is hidden, a system's own or an unfinished upload.
pub fn is_junk(name: &str) -> bool {
    let is_among = |word: &str, words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || is_among(name, &SYSTEM_NAMES)
        || name.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, &UNFINISHED_EXTENSIONS))
}

/// They may follow the extension that says what a file is.
pub const COMPRESSED_EXTENSIONS: [&str; 6] = ["gz", "gzip", "zst", "zstd", "bz2", "xz"];
const DATA_EXTENSIONS: &str =
    "arrow arrows csv dat feather ipc json jsonl ndjson ods parquet psv tab tar tgz tsv txt xls xlsb xlsm xlsx zip";
/// Documents, pictures, checksums, signatures, and the files that say that a delivery is whole.
const SIDECAR_EXTENSIONS: &str = "doc docx markdown md odt pdf ppt pptx rst rtf \
    bmp gif heic ico jpeg jpg png svg tif tiff webp \
    checksum cksum crc md5 md5sum sfv sha sha1 sha1sum sha224 sha256 sha256sum sha384 sha512 sha512sum sig \
    ctl done";
/// With these, or with no extension, a file is known by the rest of its name.
const PROSE_EXTENSIONS: &str = "1st htm html text txt";
const SIDECAR_NAMES: &str = "changelog checksum checksums copying copyright licence license liesmich lisezmoi \
    md5sum md5sums sha1sum sha1sums sha256sum sha256sums sha512sum sha512sums";
const LICENCE_KINDS: &str = "apache bsd cc gpl mit";
/// The most names that a warning lists.
const MAX_LISTED: usize = 10;

fn is_in(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// The stem and the extension of a name in lower case, without any extension of compression.
fn split_name(name: &str) -> (&str, &str) {
    match name.rsplit_once('.') {
        Some((stem, extension)) if COMPRESSED_EXTENSIONS.contains(&extension) => {
            stem.rsplit_once('.').unwrap_or((stem, ""))
        }
        split => split.unwrap_or((name, "")),
    }
}

/// Whether a file of this name is a README, a licence, a checksum, a control file, a document or a picture.
pub fn is_sidecar(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let (stem, extension) = split_name(&name);
    if !extension.is_empty() && !is_in(extension, PROSE_EXTENSIONS) {
        return is_in(extension, SIDECAR_EXTENSIONS);
    }
    let words: Vec<&str> = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    match words[..] {
        ["read", "me", ..] | ["readme", ..] | [.., "readme"] => true,
        [only] => is_in(only, SIDECAR_NAMES),
        // `license_plates.txt` is data.
        ["licence" | "license", kind, ..] => is_in(kind, LICENCE_KINDS),
        _ => false,
    }
}

/// Whether a name is that of data which someone has hidden, and not of a system's own file.
pub fn is_hidden_data(name: &str) -> bool {
    name.starts_with('.') && !name.starts_with("._") && is_in(split_name(&name.to_ascii_lowercase()).1, DATA_EXTENSIONS)
}

/// The one warning about the sidecar and hidden files of a folder or an archive.
pub fn left_out_warning(mut names: Vec<String>) -> Option<Warning> {
    if names.is_empty() {
        return None;
    }
    // What could be data comes first, so that it is never among those that are only counted.
    names.sort_by_cached_key(|name| (!name.rsplit('/').next().is_some_and(is_hidden_data), name.clone()));
    let listed = names.iter().take(MAX_LISTED).map(String::as_str).collect::<Vec<_>>().join(", ");
    let more = if names.len() > MAX_LISTED { ", …" } else { "" };
    let text = format!("left out {} file(s) that are hidden or are not data: {listed}{more}", names.len());
    Some(Warning::new(WarningCode::FileLeftOut, text))
}
