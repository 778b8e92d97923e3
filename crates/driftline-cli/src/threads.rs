//! The threads that a command runs on, and what becomes of a panic in them.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use driftline::{Error, ErrorKind};
use tokio::runtime::{Builder, Runtime};

/// SQL is planned and run by recursion. These hold the deepest that is allowed, and are only touched as needed.
const COMMAND_STACK_BYTES: usize = 64 << 20;
const WORKER_STACK_BYTES: usize = 8 << 20;
/// Stopped tasks get a moment to remove their files; a read of standard input may never end.
const SHUTDOWN: Duration = Duration::from_secs(2);
const SHUTDOWN_WHEN_CANCELLED: Duration = Duration::from_millis(250);

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

pub fn command_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(COMMAND_STACK_BYTES)
}

/// One for each core, unless `count` is given.
pub fn workers(count: Option<usize>) -> Builder {
    let mut builder = Builder::new_multi_thread();
    if let Some(count) = count {
        builder.worker_threads(count);
    }
    builder.thread_stack_size(WORKER_STACK_BYTES).enable_all();
    builder
}

pub fn shut_down(workers: Runtime, error: Option<&Error>) {
    let is_cancelled = error.is_some_and(|error| error.kind() == ErrorKind::Cancelled);
    workers.shutdown_timeout(if is_cancelled { SHUTDOWN_WHEN_CANCELLED } else { SHUTDOWN });
}

/// Readers of other people's formats may panic on a corrupt file. That is caught, and comes back as an error which
/// names the file. With `RUST_BACKTRACE=full`, every panic is shown.
pub fn keep_panics_quiet() {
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

/// For one that nothing has caught.
pub fn panic_as_error() -> Error {
    let cause = LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
    Error::internal(format!("internal error: {cause}")).with_hint("please report it as a bug")
}
