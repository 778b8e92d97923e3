//! The `driftline` program: arguments and rendering. The work is done by the `driftline` crate.

mod commands;
mod console;
mod flags;
mod logging;
mod output;
mod progress;
#[cfg(test)]
mod reference;
mod render;
mod review;
mod shell;
mod signals;
mod syntax;
mod wrong_call;

use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use clap::Parser;
use driftline::{Copied, Engine, Error, ErrorCode, ErrorKind, Outcome, Result, WarningCode};
use tokio::runtime::Runtime;

use crate::commands::{Cli, Command};
use crate::console::Console;
use crate::logging::LogFormat;
use crate::signals::FailureReporter;
use crate::syntax::SYNTAX;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// SQL is planned and run by recursion. These hold the deepest that is allowed, and are only touched as needed.
const COMMAND_STACK_BYTES: usize = 64 << 20;
const WORKER_STACK_BYTES: usize = 8 << 20;
/// Stopped tasks get a moment to remove their files; a read of standard input may never end.
const SHUTDOWN: Duration = Duration::from_secs(2);
const SHUTDOWN_WHEN_CANCELLED: Duration = Duration::from_millis(250);
const RAN_LOCALLY: &str = "a part of this cannot run on a cluster, and ran here; docs/guides/cluster.md lists what can";

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return wrong_usage(&error),
    };
    keep_panics_quiet();
    let console = cli.global.console();
    let report_failure = failure_reporter(&cli);
    let result = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(COMMAND_STACK_BYTES);
        let command = thread.spawn_scoped(scope, || run(cli, console)).map_err(Error::internal)?;
        command.join().unwrap_or_else(|_| {
            let cause = LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
            let error = Error::internal(format!("internal error: {cause}")).with_hint("please report it as a bug");
            report_failure(error.clone());
            Err(error)
        })
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console.error(&error);
            signals::exit_code(&error).into()
        }
    }
}

fn run(cli: Cli, console: Console) -> Result<()> {
    let report_failure = failure_reporter(&cli);
    let (runtime, engine) = start(&cli).inspect_err(|error| {
        report_failure(error.clone());
        wrong_call::alert(error, console);
    })?;
    driftline::internal::private::close_folders();
    let mut bar = None;
    if !cli.command.handles_its_own_signals() {
        signals::watch(engine.clone(), console, report_failure)?;
        bar = console.progress_bar(&engine);
    }
    let result = runtime.block_on(cli.run(&engine, console));
    signals::note_end();
    drop(bar);
    if engine.ran_locally() {
        console.warn(&[RAN_LOCALLY], &[WarningCode::RanLocally]);
    }
    let is_cancelled = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled);
    runtime.shutdown_timeout(if is_cancelled { SHUTDOWN_WHEN_CANCELLED } else { SHUTDOWN });
    result
}

/// Starts the log, the threads and the engine.
fn start(cli: &Cli) -> Result<(Runtime, Engine)> {
    let is_server = matches!(cli.command, Command::Cluster(_));
    logging::start(cli.global.verbose, cli.global.log_format, is_server)?;

    let settings = cli.global.settings();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = settings.threads {
        runtime.worker_threads(threads);
    } else if let (Command::Copy(_), Ok(cores)) = (&cli.command, std::thread::available_parallelism()) {
        // Each table's commit holds up a worker while the disk syncs.
        runtime.worker_threads(2 * cores.get());
    }
    let runtime = runtime.thread_stack_size(WORKER_STACK_BYTES).enable_all().build().map_err(Error::internal)?;

    let mut engine = Engine::new(settings);
    if let Some(scheduler) = &cli.global.cluster {
        if !matches!(cli.command, Command::Load(_) | Command::Copy(_) | Command::Sql(_)) {
            let error = Error::new(ErrorCode::ConflictingOptions, "--cluster is for load, copy and sql");
            return Err(error.with_hint("leave it out"));
        }
        engine = commands::on_cluster(engine, scheduler, &cli.global.tls)?;
    } else if cli.global.tls.is_given() && !is_server {
        let error = Error::new(ErrorCode::MissingOption, "a cluster's certificates are given, but no cluster");
        return Err(error.with_hint("name its scheduler with --cluster"));
    }
    Ok((runtime, engine))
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

/// Readers of other people's formats may panic on a corrupt file. That is caught, and comes back as an error which
/// names the file. With `RUST_BACKTRACE=full`, every panic is shown.
fn keep_panics_quiet() {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(|place| format!(", at {place}")).unwrap_or_default();
        let cause = panic.payload_as_str().unwrap_or_default();
        *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = format!("{cause}{place}");
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|setting| setting == "full") {
            show(panic);
        }
    }));
}

/// `--json` and `--log-format json` hold even when the call cannot be parsed.
fn wrong_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    let arguments: Vec<String> = std::env::args_os().map(|argument| argument.to_string_lossy().into()).collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let mut message = SYNTAX.spell(&error.render().to_string());
    // The message may quote any argument.
    for argument in &arguments {
        message = message.replace(argument, &driftline::without_password(argument));
    }
    let code = match error.kind() {
        clap::error::ErrorKind::ArgumentConflict => ErrorCode::ConflictingOptions,
        clap::error::ErrorKind::MissingRequiredArgument => ErrorCode::MissingOption,
        _ => ErrorCode::InvalidOption,
    };
    let cause = Error::new(code, message.trim().trim_start_matches("error: "));
    if has("--json") && (has("load") || has("check")) {
        print_failed_load(cause.clone());
    } else if has("--json") && has("copy") {
        print_failed_copy(cause.clone());
    }
    let mut console = Console::default();
    if has("--log-format=json") || arguments.windows(2).any(|pair| pair == ["--log-format", "json"]) {
        console.log_format = LogFormat::Json;
        console.error(&cause);
    } else {
        console.tell(message.trim_end());
    }
    wrong_call::alert(&cause, console);
    ErrorKind::WrongCall.exit_code().into()
}
