//! A command that a [`Caller`] runs. It has the program's own arguments, so that each is declared once.

use clap::{Command, CommandFactory};
use driftline::{Copied, Engine, Given, Outcome, Result};
use tokio::runtime::Builder;

use crate::caller::Caller;
use crate::commands::Cli;
use crate::console::Console;
use crate::words::parse;
use crate::wrong_call;

/// Every command, with its arguments.
pub fn definition() -> Command {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    command
}

/// The commands that can be run, without the groups that hold some.
pub fn leaves(command: &Command) -> Vec<&Command> {
    if command.has_subcommands() { command.get_subcommands().flat_map(leaves).collect() } else { vec![command] }
}

#[derive(Debug)]
pub struct Call {
    cli: Cli,
    pub engine: Engine,
}

impl Call {
    /// `words` are as on a command line. A comma does not divide the values of the flags in `undivided`.
    pub fn new(words: &[String], undivided: &[String], given: Given, caller: &dyn Caller) -> Result<Self> {
        let parsed =
            parse(Cli::command(), words, undivided).and_then(|cli: Cli| Ok((cli.engine(caller.syntax())?, cli)));
        match parsed {
            Ok((engine, cli)) => Ok(Self { cli, engine: engine.with_given(given) }),
            Err(error) => {
                let console = Console::of(caller);
                let cause = error.clone().spelled(caller.syntax());
                match words.first().map(String::as_str) {
                    Some("load" | "check") => console.show(&Outcome::from(cause).report, String::new)?,
                    Some("copy") => console.show(&Copied::from(cause), String::new)?,
                    _ => {}
                }
                wrong_call::alert(&error, words, wrong_call::engine(caller.syntax()).with_given(given), console);
                Err(error)
            }
        }
    }

    pub fn workers(&self) -> Builder {
        self.cli.workers()
    }

    pub async fn run(self, caller: &dyn Caller) -> Result<()> {
        self.cli.run(&self.engine, Console::of(caller)).await
    }
}
