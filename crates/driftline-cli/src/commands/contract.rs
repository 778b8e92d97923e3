//! `contract`: draft, accept, review and exchange.

use clap::{Subcommand, ValueEnum};
use driftline::syntax::option_named;
use driftline::{ContractText, Difference, Engine, Error, ErrorCode, Result, SourceOptions, WarningCode};
use serde_json::json;
use similar::TextDiff;

use crate::console::Console;
use crate::flags::SourceFlags;
use crate::render::{counted, printable, printable_lines};
use crate::review::{Finding, Level, ReviewFlags};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Standard {
    /// The Open Data Contract Standard 3.1
    Odcs,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Contract {
    /// Draft a contract from files or a database table
    #[command(after_help = "Example:\n  driftline contract init drops > customers.yaml", mut_arg("contract", |it| it.hide(true)))]
    Init {
        /// A file, folder, glob or URL, or a database with --table
        source: String,
        #[command(flatten)]
        flags: SourceFlags,
    },
    /// Show the edit that would accept a source's drift, or make it
    #[command(after_help = "Example:\n  driftline contract accept customers.yaml drops --write", mut_arg("contract", |it| it.hide(true)))]
    Accept {
        /// The contract
        file: String,
        /// A file, folder, glob or URL, or a database with --table
        source: String,
        /// Make the edit, and raise the version. Comments and order are kept
        #[arg(long)]
        write: bool,
        #[command(flatten)]
        flags: SourceFlags,
    },
    /// Check contracts and their SQL, without any data
    #[command(after_help = "Example:\n  driftline contract lint contracts/*.yaml --github")]
    Lint {
        /// The contracts
        #[arg(required = true)]
        files: Vec<String>,
        #[command(flatten)]
        review: ReviewFlags,
    },
    /// Sort the changes between two contracts into breaking and safe; exits with 3 on a breaking one
    #[command(after_help = "Example:\n  driftline contract diff main/customers.yaml customers.yaml --junit diff.xml")]
    Diff {
        /// The contract as it was
        old: String,
        /// The contract as it is to be
        new: String,
        #[command(flatten)]
        review: ReviewFlags,
    },
    /// Convert an Open Data Contract Standard file, or a schema exported from Talend Studio
    #[command(after_help = "Example:\n  driftline contract import customers.xml > customers.yaml")]
    Import {
        /// ODCS 3.0 or 3.1, or Talend's XML
        file: String,
        /// Which of its tables, where it has several [default: the first]
        #[arg(long, value_name = "TABLE")]
        table: Option<String>,
    },
    /// Convert a contract to a standard's form
    #[command(after_help = "Example:\n  driftline contract export customers.yaml --to odcs")]
    Export {
        /// The contract
        file: String,
        /// The standard
        #[arg(long, value_enum, ignore_case = true, default_value = "odcs")]
        to: Standard,
    },
    /// Print the JSON Schema of contracts, for editors
    #[command(after_help = "Example:\n  driftline contract schema > contract.schema.json")]
    Schema,
}

impl Contract {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let written = match self {
            Self::Init { source, flags } => engine.draft_contract(&source, &flags.into()).await?,
            Self::Import { file, table } => engine.import_contract(&file, table.as_deref()).await?,
            Self::Export { file, to: Standard::Odcs } => engine.export_contract(&file).await?,
            Self::Schema => {
                let schema = driftline::json_schema();
                return Console { wants_json: false, ..console }.show(&schema, || format!("{schema:#}\n"));
            }
            Self::Lint { files, review } => return lint(&files, &review, engine, console).await,
            Self::Diff { old, new, review } => return diff(&old, &new, &review, engine, console).await,
            Self::Accept { file, source, write, flags } => {
                let mut options = SourceOptions::from(flags);
                options.contract = Some(file.clone());
                return accept(&file, &engine.accept_drift(&source, &options).await?, write, console);
            }
        };
        console.warn(&written.warnings, &written.warning_codes);
        let object =
            json!({"text": written.text, "warnings": written.warnings, "warning_codes": written.warning_codes});
        console.show(&object, || written.text)
    }
}

fn accept(file: &str, edit: &ContractText, write: bool, console: Console<'_>) -> Result<()> {
    console.warn(&edit.warnings, &edit.warning_codes);
    let is_written = write && !edit.changes.is_empty();
    if is_written {
        std::fs::write(file, &edit.text).map_err(|error| {
            Error::wrap(ErrorCode::OutputFailed, error)
                .in_file(file)
                .with_hint("check that it is a local file that can be written")
        })?;
    }
    let object = json!({"text": edit.text, "changes": edit.changes, "written": is_written, "warnings": edit.warnings, "warning_codes": edit.warning_codes});
    let patch = TextDiff::from_lines(edit.before.as_deref().unwrap_or_default(), &edit.text)
        .unified_diff()
        .context_radius(2)
        .header(file, file)
        .to_string();
    let changes: String = edit.changes.iter().map(|change| format!("  {}\n", printable(change))).collect();
    let ending = match (edit.changes.is_empty(), write) {
        (true, _) => "There is no drift to accept\n".into(),
        (false, true) => format!("\nWritten to {file}:\n{changes}"),
        (false, false) => format!("\n{} makes these changes:\n{changes}", option_named("write", None)),
    };
    console.show(&object, || printable_lines(&patch) + &ending)
}

async fn lint(files: &[String], review: &ReviewFlags, engine: &Engine, console: Console<'_>) -> Result<()> {
    let mut findings = Vec::new();
    let mut errors = Vec::new();
    let mut results = Vec::new();
    for file in files {
        match engine.lint_contract(file).await {
            Ok(warnings) => {
                for warning in &warnings {
                    console.warn(&[format!("{file}: {warning}")], &[WarningCode::ContractAdvice]);
                    findings.push(Finding::new(Level::Warning, file, warning));
                }
                results.push(json!({"file": file, "warnings": warnings, "error": null, "error_code": null}));
            }
            Err(error) => {
                let error = error.spelled(console.syntax());
                findings.push(Finding::of_error(&error, file));
                results.push(
                    json!({"file": file, "warnings": [], "error": error.with_remedy(), "error_code": error.code()}),
                );
                errors.push(error);
            }
        }
    }
    review.publish("contract lint", &findings, console)?;
    let (status, text) = match errors.is_empty() {
        true => ("passed", format!("Passed: {}\n", counted(files.len() as u64, "contract"))),
        false => ("failed", String::new()),
    };
    console.summarize(&json!({"status": status, "contracts": results}), || text)?;
    let last = errors.pop();
    errors.iter().for_each(|error| console.error(error));
    last.map_or(Ok(()), Err)
}

async fn diff(old: &str, new: &str, review: &ReviewFlags, engine: &Engine, console: Console<'_>) -> Result<()> {
    let changes = match engine.diff_contracts(old, new).await {
        Ok(changes) => changes,
        Err(error) => {
            return review.publish("contract diff", &[Finding::of_error(&error, new)], console).and(Err(error));
        }
    };
    let finding = |change: &Difference| Finding {
        line: change.line,
        ..Finding::new(if change.breaking { Level::Error } else { Level::Notice }, new, &change.message)
    };
    review.publish("contract diff", &changes.iter().map(finding).collect::<Vec<_>>(), console)?;
    let (breaking, safe): (Vec<&Difference>, Vec<_>) = changes.iter().partition(|change| change.breaking);
    console.show(
        &json!({"status": if breaking.is_empty() { "passed" } else { "refused" }, "changes": changes}),
        || {
            let lines = |label: &str, changes: &[&Difference]| {
                changes.iter().map(|change| format!("{label}: {}\n", printable(&change.message))).collect::<String>()
            };
            let text = lines("breaking", &breaking) + &lines("safe", &safe);
            if text.is_empty() { "No changes\n".into() } else { text }
        },
    )?;
    match breaking.len() {
        0 => Ok(()),
        count => {
            Err(Error::new(ErrorCode::BreakingChange, format!("it has {}", counted(count as u64, "breaking change")))
                .in_file(new))
        }
    }
}
