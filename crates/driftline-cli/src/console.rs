//! Standard output for results, and standard error for everything else.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use driftline::{Engine, Error, ErrorCode, Result, Syntax};
use serde::Serialize;
use serde_json::{Value, json};

use crate::caller::{Caller, Output};
use crate::logging::{LogFormat, write_lines};
use crate::progress::{self, Bar};
use crate::render::{is_control, printable};
use crate::syntax::SYNTAX;

/// Guarded by the lock of standard output.
static HAS_PRINTED_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Open,
    /// The reader has seen enough, as `head` does. That is no error.
    Closed,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Console<'a> {
    pub is_quiet: bool,
    /// Whether results are to be printed as JSON.
    pub wants_json: bool,
    pub log_format: LogFormat,
    /// It gets everything, and the streams nothing.
    pub caller: Option<&'a dyn Caller>,
}

impl<'a> Console<'a> {
    pub(crate) fn of(caller: &'a dyn Caller) -> Self {
        Self { caller: Some(caller), ..Self::default() }
    }

    pub(crate) fn syntax(self) -> Syntax {
        self.caller.map_or(SYNTAX, Caller::syntax)
    }

    /// A command's result, as JSON or as text for people.
    pub(crate) fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let text = || self.syntax().spell(&text());
        match self.caller {
            Some(caller) => {
                let json = serde_json::to_string(value).map_err(Error::internal)?;
                caller.take(Output::Result { json, text: text() });
                Ok(())
            }
            None if self.wants_json => self.json(value).map(drop),
            None => self.print(text()).map(drop),
        }
    }

    /// As [`Self::show`], for text that only tells what was done, and so is not for a quiet console.
    pub(crate) fn summarize(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        self.show(value, || if self.is_quiet { String::new() } else { text() })
    }

    /// A bar that is shown until it is dropped, if a person is watching.
    pub(crate) fn progress_bar(self, engine: &Engine) -> Option<Bar> {
        let is_wanted = !self.is_quiet && self.log_format == LogFormat::Text && io::stderr().is_terminal();
        is_wanted.then(|| Bar::follow(engine.clone()))
    }

    /// A terminal gets no control character but line ends and tabs. A pipe gets the text as it is.
    pub(crate) fn print(self, text: impl AsRef<[u8]>) -> Result<Flow> {
        if let Some(caller) = self.caller {
            caller.take(Output::Printed(String::from_utf8_lossy(text.as_ref()).into()));
            return Ok(Flow::Open);
        } else if !io::stdout().is_terminal() {
            return self.print_raw(text.as_ref());
        }
        let text = String::from_utf8_lossy(text.as_ref());
        let safe =
            |c: char| if is_control(c) && !"\n\t".contains(c) { c.escape_default().to_string() } else { c.into() };
        self.print_raw(text.chars().map(safe).collect::<String>().as_bytes())
    }

    /// For text that has been made printable, and then coloured.
    pub(crate) fn print_raw(self, text: &[u8]) -> Result<Flow> {
        let mut output = io::stdout().lock();
        if !text.is_empty() && output.is_terminal() {
            progress::clear();
        }
        match output.write_all(text).and_then(|()| output.flush()) {
            Ok(()) => Ok(Flow::Open),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Flow::Closed),
            Err(error) => Err(Error::wrap(ErrorCode::OutputFailed, error).in_file("standard output")),
        }
    }

    fn json(self, value: &impl Serialize) -> Result<Flow> {
        let _output = io::stdout().lock();
        HAS_PRINTED_JSON.store(true, Ordering::Relaxed);
        self.print(serde_json::to_string(value).map_err(Error::internal)? + "\n")
    }

    /// For the process's last words: standard output stays locked, so that no other thread adds a second object.
    pub(crate) fn json_unless_printed(value: &impl Serialize) {
        std::mem::forget(io::stdout().lock());
        if !HAS_PRINTED_JSON.load(Ordering::Relaxed) {
            let _ = Self::default().json(value);
        }
    }

    /// Each warning has the code in its place.
    pub(crate) fn warn(self, warnings: &[impl AsRef<str>], codes: &[impl Display]) {
        if self.is_quiet {
            return;
        }
        for (at, warning) in warnings.iter().map(AsRef::as_ref).enumerate() {
            let code = codes.get(at).map(ToString::to_string);
            if let Some(caller) = self.caller {
                caller.take(Output::Warning { message: printable(warning).into(), code });
                continue;
            }
            let object = json!({"level": "WARN", "message": warning, "code": code});
            self.say(&format!("warning: {}", printable(warning)), object);
        }
    }

    pub(crate) fn error(self, error: &Error) {
        let error = error.clone().spelled(self.syntax());
        if let Some(caller) = self.caller {
            return caller.take(Output::Error(error));
        }
        let object = json!({
            "level": "ERROR",
            "message": error.to_string(),
            "code": error.code(),
            "hint": error.hint(),
            "file": error.file(),
            "line": error.line(),
            "fields": error.fields(),
        });
        self.say(&format!("error: {}", error.with_remedy()), object);
    }

    pub(crate) fn tell(self, text: &str) {
        match self.caller {
            Some(caller) => caller.take(Output::Note(text.into())),
            None => self.say(text, json!({"level": "INFO", "message": text})),
        }
    }

    /// The object has the keys of the log's own lines, and passes no filter.
    fn say(self, text: &str, mut object: Value) {
        match self.log_format {
            LogFormat::Text => write_lines(text, self.log_format),
            LogFormat::Json => {
                object["timestamp"] = humantime::format_rfc3339_micros(SystemTime::now()).to_string().into();
                write_lines(&object.to_string(), self.log_format);
            }
        }
    }
}

/// For a report that a flag asks for.
pub(crate) fn save(path: &str, text: &str) -> Result<()> {
    std::fs::write(path, text).map_err(|error| {
        let error = Error::wrap(ErrorCode::OutputFailed, error).in_file(path);
        error.with_hint("check that its folder exists, and can be written")
    })
}
