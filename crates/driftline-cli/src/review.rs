//! Findings in the forms that a CI system reads.

use clap::Args;
use driftline::{Error, Report, Result, Verdict};
use maud::{Markup, PreEscaped, html};

use crate::console::{Console, save};
use crate::render::{document, drift_words};
use crate::syntax::SYNTAX;

#[derive(Debug, Args)]
#[command(next_help_heading = "Review in CI")]
pub(crate) struct ReviewFlags {
    /// Write the findings as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<String>,
    /// Print the findings as GitHub annotations, on standard error with --json
    #[arg(long)]
    github: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Error,
    Warning,
    Notice,
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub level: Level,
    pub file: String,
    pub line: Option<u64>,
    pub message: String,
}

impl Finding {
    pub(crate) fn new(level: Level, file: &str, message: impl Into<String>) -> Self {
        Self { level, file: file.into(), line: None, message: message.into() }
    }

    /// `file` is where an error that names none is put.
    pub(crate) fn of_error(error: &Error, file: &str) -> Self {
        let message = error.clone().spelled(SYNTAX).with_remedy();
        Self { line: error.line(), ..Self::new(Level::Error, error.file().unwrap_or(file), message) }
    }

    pub(crate) fn of_check(report: &Report, error: Option<&Error>, contract: &str) -> Vec<Self> {
        let drift = report.drift.iter().map(|drift| {
            let level = if drift.verdict == Verdict::Fail { Level::Error } else { Level::Notice };
            Self::new(level, &drift.file, drift_words(drift))
        });
        let warnings = report.warnings.iter().map(|warning| Self::new(Level::Warning, contract, warning));
        drift.chain(warnings).chain(error.map(|error| Self::of_error(error, contract))).collect()
    }

    fn annotation(&self) -> String {
        let data = |text: &str| {
            text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A").replace(char::is_control, " ")
        };
        let level = match self.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Notice => "notice",
        };
        let file = data(&self.file).replace(':', "%3A").replace(',', "%2C");
        let line = self.line.map(|line| format!(",line={line}")).unwrap_or_default();
        format!("::{level} file={file}{line}::{}", data(&self.message))
    }

    fn test_case(&self) -> Markup {
        let name = self.message.lines().next().unwrap_or_default();
        html! {
            testcase name=(name) classname=(self.file) file=(self.file) line=[self.line] {
                @if self.level == Level::Error {
                    failure message=(name) { (self.message) }
                } @else {
                    system-out { (self.message) }
                }
            }
        }
    }
}

impl ReviewFlags {
    pub(crate) fn publish(&self, suite: &str, findings: &[Finding], console: Console<'_>) -> Result<()> {
        if self.github {
            for annotation in findings.iter().map(Finding::annotation) {
                if console.wants_json {
                    console.tell(&annotation);
                } else {
                    console.print(annotation + "\n")?;
                }
            }
        }
        match &self.junit {
            Some(path) => save(path, &junit(suite, findings)),
            None => Ok(()),
        }
    }
}

fn junit(suite: &str, findings: &[Finding]) -> String {
    let tests = findings.len().max(1);
    let failures = findings.iter().filter(|finding| finding.level == Level::Error).count();
    document(html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites tests=(tests) failures=(failures) {
            testsuite name={ "driftline " (suite) } tests=(tests) failures=(failures) {
                @if findings.is_empty() {
                    testcase name="passed" classname=(suite) {}
                }
                @for finding in findings {
                    "\n" (finding.test_case())
                }
            }
        }
    })
}
