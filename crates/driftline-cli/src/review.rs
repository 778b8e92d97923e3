//! Findings in the forms that a CI system reads.

use clap::Args;
use driftline::{Error, Report, Result, Verdict};

use crate::console::{Console, save};
use crate::render::escape_markup;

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
        Self { line: error.line(), ..Self::new(Level::Error, error.file().unwrap_or(file), error.with_remedy()) }
    }

    pub(crate) fn of_check(report: &Report, error: Option<&Error>, contract: &str) -> Vec<Self> {
        let drift = report.drift.iter().map(|drift| {
            let level = if drift.verdict == Verdict::Fail { Level::Error } else { Level::Notice };
            Self::new(level, &drift.file, crate::render::drift_words(drift))
        });
        let warnings = report.warnings.iter().map(|warning| Self::new(Level::Warning, contract, warning));
        drift.chain(warnings).chain(error.map(|error| Self::of_error(error, contract))).collect()
    }

    fn annotation(&self) -> String {
        let data = |text: &str| {
            text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A").replace(char::is_control, " ")
        };
        let (file, line) =
            (data(&self.file).replace(':', "%3A").replace(',', "%2C"), self.line.map(|line| format!(",line={line}")));
        format!(
            "::{} file={file}{}::{}\n",
            format!("{:?}", self.level).to_lowercase(),
            line.unwrap_or_default(),
            data(&self.message)
        )
    }

    fn test_case(&self) -> String {
        let [name, file, text] =
            [self.message.lines().next().unwrap_or_default(), &self.file, &self.message].map(escape_markup);
        let line = self.line.map(|line| format!(" line=\"{line}\"")).unwrap_or_default();
        let body = if self.level == Level::Error {
            format!("<failure message=\"{name}\">{text}</failure>")
        } else {
            format!("<system-out>{text}</system-out>")
        };
        format!("    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\"{line}>{body}</testcase>\n")
    }
}

impl ReviewFlags {
    pub(crate) fn publish(&self, suite: &str, findings: &[Finding], console: &Console, json: bool) -> Result<()> {
        let annotations: String = findings.iter().filter(|_| self.github).map(Finding::annotation).collect();
        if json {
            annotations.lines().for_each(|line| console.tell(line))
        } else {
            console.print(annotations.as_bytes()).map(drop)?
        }
        let Some(path) = &self.junit else { return Ok(()) };
        let failures = findings.iter().filter(|finding| finding.level == Level::Error).count();
        let passed = if findings.is_empty() {
            format!("    <testcase name=\"passed\" classname=\"{suite}\"/>\n")
        } else {
            String::new()
        };
        let (counts, cases) = (
            format!("tests=\"{}\" failures=\"{failures}\"", findings.len().max(1)),
            findings.iter().map(Finding::test_case).collect::<String>(),
        );
        let xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"driftline {suite}\" {counts}>\n{passed}{cases}  </testsuite>\n</testsuites>\n"
        );
        save(path, &xml)
    }
}
