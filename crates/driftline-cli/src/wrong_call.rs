//! Alerts for a load, a check or a copy whose arguments are wrong, as after an upgrade that a job has not caught up with.

use clap::CommandFactory;
use driftline::{Engine, Error, Settings, SourceOptions};

use crate::commands::Cli;
use crate::console::Console;
use crate::syntax::SYNTAX;

/// The arguments are searched as they are, since they may not parse.
pub(crate) fn alert(error: &Error, console: Console) {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let cli = Cli::command();
    let command = arguments.iter().find(|word| cli.find_subcommand(word).is_some());
    let has_alerts = command.is_some_and(|name| ["load", "check", "copy"].contains(&name.as_str()));
    if !has_alerts || arguments.iter().any(|word| word == "--dry-run") {
        return;
    }
    let Ok(runtime) = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build() else {
        return;
    };
    let mut settings = Settings::default();
    settings.syntax = SYNTAX;
    let mut options = SourceOptions::default();
    options.contract = value_of("--contract", &arguments).map(String::from);
    options.state = value_of("--state", &arguments).map(String::from);
    let contracts = value_of("--contracts", &arguments);
    let (warnings, codes) = runtime.block_on(Engine::new(settings).alert_of_wrong_call(&options, contracts, error));
    console.warn(&warnings, &codes);
}

fn value_of<'a>(flag: &str, arguments: &'a [String]) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(flag)? {
        "" => arguments.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}
