//! The marks by which people and programs name a copy of a file.

use std::sync::LazyLock;

use regex::Regex;

/// Folders that files are put away in.
const ARCHIVES: [&str; 16] = [
    "archive",
    "archived",
    "archives",
    "archiv",
    "backup",
    "backups",
    "bak",
    "old",
    "done",
    "processed",
    "loaded",
    "imported",
    "complete",
    "completed",
    "finished",
    "trash",
];
/// What compressing a file, or keeping a backup of it, adds to its name.
const SUFFIXES: [&str; 11] = [".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".bak", ".orig", ".old", "~"];

/// Such as `a (2)`, `a - Copy (2)`, `a copy 2` and `Copy of a`. A longer number is more likely a day or a year.
static MARKS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let word = "(?:copy|kopie|copie|copia|cópia)";
    let counted = format!(r"[ _-]+{word}(?: ?[0-9]{{1,2}})?|[ _]?\((?:[0-9]{{1,2}}|(?:\w+ )?{word}(?: [0-9]+)?)\)");
    Regex::new(&format!("(?i)^(?:{word} (?:of|von|van|de|di) )+|(?:{counted})+$")).ok()
});

/// The path that a file would have without those marks. `source` is the name of the first table in it.
pub fn without_copy_marks(path: &str, source: Option<&str>) -> String {
    let (folders, mut name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_zip = ends_with(name, ".zip");
    while let Some(suffix) = SUFFIXES.iter().find(|suffix| ends_with(name, suffix)) {
        name = without_marks(&name[..name.len() - suffix.len()]);
    }
    // `a.zip` is how `a.csv` is most often zipped.
    let inner = source.filter(|_| is_zip).and_then(|source| source.rsplit_once('.')).map(|(_, extension)| extension);
    let (stem, extension) = match (name.rsplit_once('.'), inner) {
        (Some((stem, extension)), _) if inner.is_none_or(|inner| inner == extension) => (stem, Some(extension)),
        _ => (name, inner),
    };
    let name = [Some(without_marks(stem)), extension].into_iter().flatten().collect::<Vec<_>>().join(".");
    let is_archive = |folder: &&str| ARCHIVES.contains(&folder.trim_matches('_').to_lowercase().as_str());
    folders.split('/').filter(|folder| !is_archive(folder)).chain([name.as_str()]).collect::<Vec<_>>().join("/")
}

fn ends_with(name: &str, suffix: &str) -> bool {
    name.len()
        .checked_sub(suffix.len())
        .and_then(|at| name.get(at..))
        .is_some_and(|end| end.eq_ignore_ascii_case(suffix))
}

fn without_marks(stem: &str) -> &str {
    MARKS.iter().flat_map(|marks| marks.split(stem)).find(|part| !part.is_empty()).unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_has_the_path_of_its_original() {
        let copies = [
            "a (1).csv",
            "a(12).csv",
            "a - Copy (2).csv",
            "a copy 2.csv",
            "a_copy.csv",
            "a (another copy).csv",
            "Copy of a.csv",
            "a - Kopie.csv",
            "a.csv.GZ",
            "a.csv (1).gz",
            "a.csv.bak",
            "Archive/a (1).csv.zst",
            "_done/a.csv",
        ];
        for copy in copies {
            assert_eq!(without_copy_marks(&format!("/in/{copy}"), None), "/in/a.csv", "{copy}");
        }
        for zip in ["a.zip", "a.csv.zip", "a (1).zip"] {
            assert_eq!(without_copy_marks(&format!("/in/{zip}"), Some("a.zip/a.csv")), "/in/a.csv", "{zip}");
        }
    }

    #[test]
    fn a_day_a_number_or_another_folder_is_no_mark() {
        for other in
            ["a_2.csv", "a 2.csv", "a (2031).csv", "a.csv.1", "photocopy.csv", "north/a.csv", "archive/01/a.csv"]
        {
            assert_ne!(without_copy_marks(&format!("/in/{other}"), None), "/in/a.csv", "{other}");
        }
    }
}
