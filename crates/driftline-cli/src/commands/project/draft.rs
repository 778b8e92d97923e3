//! Drafts a file of feeds from a folder that holds their files.

use std::collections::BTreeMap;
use std::path::Path;

use driftline::{Engine, Error, ErrorCode, Result, SourceOptions, normalize};
use serde_json::Value;

#[derive(Debug, Default)]
pub(crate) struct Draft {
    pub project: String,
    /// Each with its path, which is relative to the file of feeds.
    pub contracts: Vec<(String, String)>,
    pub feeds: Vec<String>,
    pub warnings: Vec<String>,
}

/// `written` is how the file of feeds is to spell the folder.
pub(crate) async fn draft(folder: &str, written: &str, engine: &Engine) -> Result<Draft> {
    let mut draft = Draft::default();
    draft.project += "# `driftline run` loads what is new, and `driftline status` says how each feed stands.\n";
    draft.project +=
        "# Give a feed `expect: 26h` to have it called late, and add `alerts: [\"mailto:…\"]` to be told.\n";
    draft.project += "vars: {lake: lake}\nfeeds:\n";
    let below =
        |folder: &str, part: &str| [folder.trim_end_matches('/'), part].join("/").trim_end_matches('/').to_owned();
    for (part, usual_name) in sources(&engine.files_of(folder).await?) {
        let stem = if usual_name.is_empty() { normalize(driftline::stem(folder)) } else { usual_name };
        let mut name = stem.clone();
        for number in 2.. {
            if !draft.feeds.contains(&name) {
                break;
            }
            name = format!("{stem}_{number}");
        }
        let quoted = |text: String| Value::from(text).to_string();
        let key = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name.clone() } else { quoted(name.clone()) };
        draft.project += &format!("  {key}:\n    source: {}\n", quoted(below(written, &part)));
        draft.project += &format!("    target: {}\n", quoted(format!("${{lake}}/{name}")));
        match engine.draft_contract(&below(folder, &part), &SourceOptions::default()).await {
            Ok(contract) => {
                let path = format!("contracts/{name}.yaml");
                draft.project += &format!("    contract: {path}\n");
                let named = |line: &str| {
                    if line.starts_with("dataset: ") { format!("dataset: {key}\n") } else { format!("{line}\n") }
                };
                draft.contracts.push((path, contract.text.lines().map(named).collect()));
                draft.warnings.extend(contract.warnings.iter().map(|warning| format!("{name}: {warning}")));
            }
            Err(error) if error.is_refusal() => draft.warnings.push(format!("{name} has no contract: {error}")),
            Err(error) => return Err(error),
        }
        draft.feeds.push(name);
    }
    if draft.feeds.is_empty() {
        let error = Error::new(ErrorCode::NotFound, "it holds no file to read").in_file(folder);
        return Err(error.with_hint("give the folder that has a subfolder, or some files, of each feed"));
    }
    Ok(draft)
}

/// By the path or glob below the folder, a name for its feed. A subfolder is a feed, and so are files whose names are
/// the same up to a number. Where a date or a partition comes first, the whole folder is one.
fn sources(files: &[String]) -> BTreeMap<String, String> {
    let mut sources = BTreeMap::new();
    for file in files {
        let (part, name) = match file.split_once('/') {
            Some((folder, _)) => (folder.to_owned(), folder),
            None => {
                match Path::new(file).file_stem().and_then(|stem| stem.to_str()?.find(|c: char| c.is_ascii_digit())) {
                    Some(at) => (format!("{}[0-9]*", literal(&file[..at])), &file[..at]),
                    None => (file.clone(), file.split('.').next().unwrap_or(file)),
                }
            }
        };
        if name.contains('=') || !name.contains(char::is_alphabetic) {
            return BTreeMap::from([(String::new(), String::new())]);
        }
        sources.insert(part, normalize(name.trim_end_matches(['_', '-', '.', ' '])));
    }
    sources
}

fn literal(text: &str) -> String {
    text.chars().map(|c| if "*?[]{}".contains(c) { format!("[{c}]") } else { c.into() }).collect()
}
