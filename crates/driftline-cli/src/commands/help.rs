//! `completions` and `man`.

use std::path::PathBuf;

use clap::{Args, CommandFactory};
use driftline::{Error, ErrorCode, Result};

use super::Cli;
use crate::console::Console;

#[derive(Debug, Args)]
#[command(after_help = "Example:\n  driftline completions bash > ~/.local/share/bash-completion/completions/driftline")]
pub(crate) struct Completions {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self, console: Console<'_>) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "driftline", &mut script);
        console.print(script).map(drop)
    }
}

#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  driftline man | man -l -\n  driftline man ~/.local/share/man/man1")]
pub(crate) struct Man {
    /// The folder
    folder: Option<PathBuf>,
}

impl Man {
    pub(super) fn run(self, console: Console<'_>) -> Result<()> {
        if let Some(folder) = self.folder {
            return std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .map_err(|error| Error::wrap(ErrorCode::OutputFailed, error).in_file(folder.display()));
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page).map_err(Error::internal)?;
        console.print(page).map(drop)
    }
}
