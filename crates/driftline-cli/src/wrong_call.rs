//! Arguments that are wrong, as after an upgrade that a job has not caught up with: their error, and its alerts.

use clap::CommandFactory;
use clap::error::ErrorKind;
use driftline::{Engine, Error, ErrorCode, Settings, SourceOptions, Syntax, without_password};

use crate::commands::Cli;
use crate::console::Console;
use crate::threads::workers;

pub(crate) fn error_of(kind: ErrorKind, message: &str) -> Error {
    let code = match kind {
        ErrorKind::ArgumentConflict => ErrorCode::ConflictingOptions,
        ErrorKind::MissingRequiredArgument => ErrorCode::MissingOption,
        _ => ErrorCode::InvalidOption,
    };
    Error::new(code, message.trim().trim_start_matches("error: "))
}

/// The parser's message may quote any argument, or the value of one such as `--source=…`.
pub(crate) fn without_passwords(message: &str, arguments: &[String]) -> String {
    let values = arguments.iter().filter_map(|argument| Some(argument.strip_prefix("--")?.split_once('=')?.1));
    let quoted = arguments.iter().map(String::as_str).chain(values);
    quoted.fold(message.into(), |message: String, text| message.replace(text, &without_password(text)))
}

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
