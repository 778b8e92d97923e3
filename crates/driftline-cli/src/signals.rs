//! Ctrl-C, SIGTERM and SIGHUP. The first cancels the engine, which then cleans up. A second does not wait for that.

use std::future::poll_fn;
use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant};

use driftline::{Engine, Error, ErrorCode, ErrorKind, Result, Unfinished};

use crate::console::Console;
use crate::progress;

/// How long a stage that cannot be cancelled, such as planning, may hold up the exit.
const GRACE: Duration = Duration::from_millis(700);
/// The same for removing what was written.
const GRACE_TO_CLEAN_UP: Duration = Duration::from_secs(10);
const CANCEL_EVERY: Duration = Duration::from_millis(2);

/// That of the first signal, once one has come.
static EXIT_CODE: OnceLock<u8> = OnceLock::new();
/// Whether the command has ended. It is held while the process is ended without it.
static HAS_ENDED: Mutex<bool> = Mutex::new(false);

/// Prints what `--json` owes for a command that failed.
pub(crate) type FailureReporter = fn(Error);

/// Listens on a thread of its own, since the runtime's may all be busy.
pub(crate) fn watch(engine: Engine, console: Console<'static>, report_failure: FailureReporter) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().map_err(Error::internal)?;
    let mut listeners = runtime.block_on(async { listeners() }).map_err(Error::internal)?;
    let listen = move || {
        let code = runtime.block_on(next(&mut listeners));
        EXIT_CODE.get_or_init(|| code);
        engine.cancel();
        let _ = std::thread::Builder::new().spawn(move || {
            cancel_until_stuck(&engine, || false);
            let has_ended = has_ended();
            if !*has_ended {
                progress::clear();
                report_failure(interrupted());
                console.error(&interrupted());
                std::process::exit(code.into());
            }
        });
        std::process::exit(runtime.block_on(next(&mut listeners)).into())
    };
    std::thread::Builder::new().spawn::<_, ()>(listen).map(drop).map_err(Error::internal)
}

/// Cancelling stops only the operations that are running, and a command may be about to begin another.
pub fn cancel_until_stuck(engine: &Engine, has_ended: impl Fn() -> bool) {
    let signalled_at = Instant::now();
    while !has_ended() {
        engine.cancel();
        let grace = match engine.unfinished() {
            Unfinished::Nothing => GRACE,
            Unfinished::CleanUp => GRACE_TO_CLEAN_UP,
            Unfinished::Commit => Duration::MAX,
        };
        if signalled_at.elapsed() > grace {
            return;
        }
        std::thread::sleep(CANCEL_EVERY);
    }
}

fn has_ended() -> MutexGuard<'static, bool> {
    HAS_ENDED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn note_end() {
    *has_ended() = true;
}

pub(crate) fn interrupted() -> Error {
    Error::new(ErrorCode::Cancelled, "interrupted")
}

/// For the moments between operations, when the engine has nothing to cancel.
pub(crate) fn stop_if_signalled() -> Result<()> {
    if EXIT_CODE.get().is_some() { Err(interrupted()) } else { Ok(()) }
}

pub(crate) fn exit_code(error: &Error) -> u8 {
    let by_signal = EXIT_CODE.get().filter(|_| error.kind() == ErrorKind::Cancelled);
    by_signal.copied().unwrap_or(error.kind().exit_code())
}

/// Gives the exit code for the next signal.
async fn next(listeners: &mut [(Listener, u8)]) -> u8 {
    poll_fn(|context| {
        let arrived = listeners.iter_mut().find_map(|(it, code)| it.poll_recv(context).is_ready().then_some(*code));
        arrived.map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

#[cfg(unix)]
type Listener = tokio::signal::unix::Signal;

#[cfg(unix)]
fn listeners() -> io::Result<Vec<(Listener, u8)>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    if heeds_hangups() {
        kinds.push(SignalKind::hangup());
    }
    kinds.into_iter().map(|kind| Ok((signal(kind)?, 128 + kind.as_raw_value() as u8))).collect()
}

/// Under `nohup` they are ignored, and listening would undo that. Only Linux tells.
#[cfg(unix)]
fn heeds_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 == 0)
}

#[cfg(windows)]
type Listener = tokio::signal::windows::CtrlC;

#[cfg(windows)]
fn listeners() -> io::Result<Vec<(Listener, u8)>> {
    Ok(vec![(tokio::signal::windows::ctrl_c()?, ErrorKind::Cancelled.exit_code())])
}
