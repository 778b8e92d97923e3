//! The `driftline` program: arguments and rendering. The work is done by the `driftline` crate.

mod args;
mod commands;
mod console;
mod flags;
mod output;
mod progress;
mod render;
mod review;
mod shell;
mod write_flags;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use driftline::{Copied, Engine, Error, ErrorKind, Outcome};

use crate::args::{Cli, Command};
use crate::console::Console;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return wrong_usage(&error),
    };
    report_only_uncaught_panics();
    let console = Console::new(cli.global.quiet);
    match run(cli, &console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console.error(&error);
            error.kind().exit_code().into()
        }
    }
}

fn run(cli: Cli, console: &Console) -> driftline::Result<()> {
    let settings = cli.global.settings();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = settings.threads {
        runtime.worker_threads(threads);
    } else if let (Command::Copy(_), Ok(cores)) = (&cli.command, std::thread::available_parallelism()) {
        // Each table's commit holds up a worker while the disk syncs.
        runtime.worker_threads(2 * cores.get());
    }
    let runtime = runtime.enable_all().build().map_err(Error::failed)?;
    let mut engine = Engine::new(settings);
    if let Some(scheduler) = &cli.global.cluster {
        if !matches!(cli.command, Command::Load(_) | Command::Copy(_) | Command::Sql(_)) {
            return Err(Error::wrong_call("--cluster is for load, copy and sql").with_hint("leave it out"));
        }
        engine = on_cluster(engine, scheduler)?;
    }
    // The shell does both of these for each statement.
    if !matches!(&cli.command, Command::Sql(sql) if sql.is_shell()) {
        runtime.spawn(cancel_on_interrupt(engine.clone()));
        console.show_progress_of(&engine);
    }
    let result = runtime.block_on(commands::run(cli, &engine, console));
    if engine.has_stayed_here() {
        console.warn(&["a part of this cannot run on a cluster, and ran here; docs/cluster.md lists what can".into()]);
    }
    // Stopped tasks get a moment to remove their files; a read of standard input may never end.
    runtime.shutdown_timeout(Duration::from_secs(2));
    result
}

#[cfg(feature = "cluster")]
fn on_cluster(engine: Engine, scheduler: &str) -> driftline::Result<Engine> {
    Ok(engine.on_cluster(driftline_cluster::Ballista(scheduler.parse()?)))
}

#[cfg(not(feature = "cluster"))]
fn on_cluster(_: Engine, _: &str) -> driftline::Result<Engine> {
    Err(Error::wrong_call("this build has no --cluster").with_hint("build it with --features cluster"))
}

/// The first Ctrl-C lets a load clean up. A second does not wait for that.
async fn cancel_on_interrupt(engine: Engine) {
    if tokio::signal::ctrl_c().await.is_ok() {
        engine.cancel();
        if tokio::signal::ctrl_c().await.is_ok() {
            std::process::exit(ErrorKind::Cancelled.exit_code().into());
        }
    }
}

/// Readers of other people's formats may panic on a corrupt file. On a worker thread that comes back
/// as an error, which names the file.
fn report_only_uncaught_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() == Some("main") {
            report(panic);
        }
    }));
}

/// With `--json`, `load`, `check` and `copy` print their object even when the call cannot be parsed.
fn wrong_usage(error: &clap::Error) -> ExitCode {
    let has = |word: &str| std::env::args_os().any(|argument| argument == word);
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    // The message may quote any argument.
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let message = arguments.fold(error.render().to_string(), |message, argument| {
        message.replace(&argument, &driftline::without_password(&argument))
    });
    if has("--json") {
        let cause = Error::wrong_call(message.trim().trim_start_matches("error: "));
        if has("load") || has("check") {
            let _ = Console::new(true).json(&Outcome::from(cause).report);
        } else if has("copy") {
            let _ = Console::new(true).json(&Copied::from(cause));
        }
    }
    let _ = std::io::stderr().write_all(message.as_bytes());
    ErrorKind::WrongCall.exit_code().into()
}
