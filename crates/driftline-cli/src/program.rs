//! A command as a process: with its signals, its terminal and its exit code.

use std::ffi::OsString;

use clap::Parser;
use driftline::{Copied, Engine, Error, ErrorKind, Outcome, Result};
use tokio::runtime::Runtime;

use crate::commands::{Cli, Command};
use crate::console::Console;
use crate::logging::{self, LogFormat};
use crate::signals::{self, FailureReporter};
use crate::syntax::SYNTAX;
use crate::threads::{command_thread, keep_panics_quiet, panic_as_error, shut_down};
use crate::words::{error_of, without_passwords};
use crate::wrong_call;

/// Takes the process's arguments, its name included, and gives its exit code.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let words: Vec<String> = arguments.iter().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => return wrong_usage(&error, &words),
    };
    keep_panics_quiet();
    let console = cli.global.console();
    let report_failure = failure_reporter(&cli);
    let result = std::thread::scope(|scope| {
        let command = command_thread().spawn_scoped(scope, || run(cli, &words, console)).map_err(Error::internal)?;
        command.join().unwrap_or_else(|_| {
            let error = panic_as_error();
            report_failure(error.clone());
            Err(error)
        })
    });
    match result {
        Ok(()) => 0,
        Err(error) => {
            console.error(&error);
            signals::exit_code(&error)
        }
    }
}

fn run(cli: Cli, words: &[String], console: Console<'static>) -> Result<()> {
    let report_failure = failure_reporter(&cli);
    let (workers, engine) = start(&cli).inspect_err(|error| {
        report_failure(error.clone());
        wrong_call::alert(error, words, wrong_call::engine(SYNTAX), console);
    })?;
    let mut bar = None;
    if !cli.command.handles_its_own_signals() {
        signals::watch(engine.clone(), console, report_failure)?;
        // A run tells of each feed as it ends.
        bar = (!matches!(cli.command, Command::Run(_))).then(|| console.progress_bar(&engine)).flatten();
    }
    let result = workers.block_on(cli.run(&engine, console));
    signals::note_end();
    drop(bar);
    shut_down(workers, result.as_ref().err());
    result
}

/// Starts the log, the threads and the engine.
fn start(cli: &Cli) -> Result<(Runtime, Engine)> {
    logging::start(cli.global.verbose, cli.global.log_format, cli.is_server())?;
    Ok((cli.workers().build().map_err(Error::internal)?, cli.engine(SYNTAX)?))
}

fn failure_reporter(cli: &Cli) -> FailureReporter {
    match cli.command {
        Command::Load(_) | Command::Check(_) if cli.global.json => print_failed_load,
        Command::Copy(_) if cli.global.json => print_failed_copy,
        _ => drop,
    }
}

fn print_failed_load(cause: Error) {
    Console::json_unless_printed(&Outcome::from(cause.spelled(SYNTAX)).report);
}

fn print_failed_copy(cause: Error) {
    Console::json_unless_printed(&Copied::from(cause.spelled(SYNTAX)));
}

/// `--json` and `--log-format json` hold even when the call cannot be parsed.
fn wrong_usage(error: &clap::Error, words: &[String]) -> u8 {
    if !error.use_stderr() {
        let _ = error.print();
        return 0;
    }
    let has = |word: &str| words.iter().any(|argument| argument == word);
    let message = without_passwords(&SYNTAX.spell(&error.render().to_string()), words);
    let cause = error_of(error.kind(), &message);
    if has("--json") && (has("load") || has("check")) {
        print_failed_load(cause.clone());
    } else if has("--json") && has("copy") {
        print_failed_copy(cause.clone());
    }
    let mut console = Console::default();
    if has("--log-format=json") || words.windows(2).any(|pair| pair == ["--log-format", "json"]) {
        console.log_format = LogFormat::Json;
        console.error(&cause);
    } else {
        console.tell(message.trim_end());
    }
    wrong_call::alert(&cause, words, wrong_call::engine(SYNTAX), console);
    ErrorKind::WrongCall.exit_code()
}
