//! `init`.

use std::path::Path;

use clap::Args;
use driftline::{Engine, Error, ErrorCode, Result, WarningCode, relative_to};
use serde_json::json;

use super::project::draft;
use crate::console::{Console, save};
use crate::render::{counted, printable};

#[derive(Debug, Args)]
#[command(after_help = "Example:\n  driftline init incoming")]
pub(crate) struct Init {
    /// A folder or URL that has a subfolder, or some files, of each feed
    folder: String,
    /// The file of feeds to write. The contracts go in a folder beside it
    #[arg(long, value_name = "FILE", default_value = "driftline.yaml")]
    project: String,
}

impl Init {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let home = Path::new(&self.project).parent().unwrap_or(Path::new(""));
        refuse_to_overwrite(&self.project)?;
        let written = match Path::new(&self.folder).strip_prefix(home) {
            Ok(below) if !home.as_os_str().is_empty() => Path::new(".").join(below).to_string_lossy().into(),
            Ok(_) => self.folder.clone(),
            Err(_) => relative_to(&std::env::current_dir().map_err(Error::internal)?, &self.folder),
        };
        let draft = draft(&self.folder, &written, engine).await?;
        for warning in &draft.warnings {
            console.warn(&[warning], &[WarningCode::ContractAdvice]);
        }
        let mut files: Vec<_> = draft.contracts.iter().map(|(path, text)| (relative_to(home, path), text)).collect();
        files.push((self.project.clone(), &draft.project));
        files.iter().try_for_each(|(path, _)| refuse_to_overwrite(path))?;
        for (path, text) in &files {
            // If the folder cannot be made, saving says so.
            let _ = Path::new(path).parent().map(std::fs::create_dir_all);
            save(path, text)?;
        }
        let paths: Vec<&String> = files.iter().map(|(path, _)| path).collect();
        console.summarize(&json!({"feeds": draft.feeds, "files": paths, "warnings": draft.warnings}), || {
            let lines: String = paths.iter().map(|path| format!("  {}\n", printable(path))).collect();
            format!("Drafted {}. Check each guess in these files:\n{lines}", counted(draft.feeds.len() as u64, "feed"))
        })
    }
}

fn refuse_to_overwrite(path: &str) -> Result<()> {
    if !Path::new(path).exists() {
        return Ok(());
    }
    Err(Error::new(ErrorCode::InvalidOption, "it exists already")
        .in_file(path)
        .with_hint("move it away, or work in another folder"))
}
