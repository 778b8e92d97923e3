//! A command that a [`Caller`] runs. It has the program's own arguments, so that each is declared once.

use clap::{Arg, Command, CommandFactory, FromArgMatches};
use driftline::syntax::option_named;
use driftline::{Copied, Engine, Error, Given, Outcome, Result};
use tokio::runtime::Builder;

use crate::caller::Caller;
use crate::commands::Cli;
use crate::console::Console;
use crate::wrong_call;

/// Every command, with its arguments.
pub fn definition() -> Command {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    command
}

#[derive(Debug)]
pub struct Call {
    cli: Cli,
    pub engine: Engine,
}

impl Call {
    /// `words` are as on a command line. A comma does not divide the values of the flags in `undivided`.
    pub fn new(words: &[String], undivided: &[String], given: Given, caller: &dyn Caller) -> Result<Self> {
        let parsed = parse(words, undivided).and_then(|cli| Ok((cli.engine(caller.syntax())?, cli)));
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

fn parse(words: &[String], undivided: &[String]) -> Result<Cli> {
    let keep_whole = |argument: Arg| match argument.get_long() {
        Some(flag) if undivided.iter().any(|it| it == flag) => argument.value_delimiter(None),
        _ => argument,
    };
    let command = Cli::command().no_binary_name(true).mut_subcommands(|command| command.mut_args(keep_whole));
    let command = command.mut_subcommands(|group| group.mut_subcommands(|command| command.mut_args(keep_whole)));
    let parsed = command.try_get_matches_from(words).and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.map_err(|error| explain(&error, words))
}

/// The parser's message without its usage, and with its flags left for the caller to spell.
fn explain(error: &clap::Error, words: &[String]) -> Error {
    let rendered = wrong_call::without_passwords(&error.render().to_string(), words);
    let cause = rendered.split("\n\n").next().unwrap_or_default();
    let mut message = cause.lines().map(str::trim).collect::<Vec<_>>().join(" ");

    let whole = definition();
    let command = words.iter().take(2).fold(&whole, |command, word| command.find_subcommand(word).unwrap_or(command));
    let mut arguments: Vec<&Arg> = command.get_arguments().collect();
    // A flag's value may be spelled as a positional argument is.
    arguments.sort_by_key(|argument| argument.is_positional());
    for argument in arguments {
        let name = argument.get_long().map_or(argument.get_id().to_string(), |flag| flag.replace('-', "_"));
        message = match argument.is_positional() {
            true => message.replace(&format!("<{}>", name.to_uppercase()), &name).replace(&argument.to_string(), &name),
            false => message.replace(&argument.to_string(), &option_named(&name, None)),
        };
    }
    wrong_call::error_of(error.kind(), &message)
}
