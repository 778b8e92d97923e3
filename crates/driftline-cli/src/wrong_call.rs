//! Alerts for arguments that are wrong, as after an upgrade that a job has not caught up with.

use clap::CommandFactory;
use driftline::{Engine, Error, Settings, SourceOptions, Syntax};

use crate::commands::Cli;
use crate::console::Console;
use crate::threads::workers;

pub(crate) fn engine(syntax: Syntax) -> Engine {
    let mut settings = Settings::default();
    settings.syntax = syntax;
    Engine::new(settings)
}

/// For a load, a check or a copy. The arguments are searched as they are, since they may not parse.
pub(crate) fn alert(error: &Error, arguments: &[String], engine: Engine, console: Console<'_>) {
    let cli = Cli::command();
    let command = arguments.iter().find(|word| cli.find_subcommand(word).is_some());
    let has_alerts = command.is_some_and(|name| ["load", "check", "copy"].contains(&name.as_str()));
    if !has_alerts || arguments.iter().any(|word| word == "--dry-run") {
        return;
    }
    let Ok(runtime) = workers(Some(1)).build() else { return };
    let mut options = SourceOptions::default();
    options.contract = value_of("--contract", arguments).map(String::from);
    options.state = value_of("--state", arguments).map(String::from);
    let contracts = value_of("--contracts", arguments);
    let (warnings, codes) = runtime.block_on(engine.alert_of_wrong_call(&options, contracts, error));
    console.warn(&warnings, &codes);
}

fn value_of<'a>(flag: &str, arguments: &'a [String]) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(flag)? {
        "" => arguments.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}
