//! The interactive shell.

mod typing;

use std::time::Instant;

use clap::ValueEnum;
use driftline::internal::private;
use driftline::{Engine, Error, ErrorCode, Result, Script, SqlSession, Statement, without_passwords};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use self::typing::Typing;
use crate::console::Console;
use crate::output::{Format, Printer, warn_late, warn_of_sources};
use crate::signals::interrupted;

const HISTORY_SIZE: usize = 1000;
const HELP: &str = "\
End each statement with a semicolon. Tab completes tables, columns and paths. Ctrl-C stops a query.

  select * from 'drops/*.csv';      a quoted path is a table
  describe 'drops';                 its columns and types
  summarize 'drops';                and their ranges and nulls
  create view v as select …;        show tables;   drop view v;
  from as_of('lake', 7);            from rejects('lake');   from history('lake');

  .save FILE      save the last query's rows as .xlsx, .csv, .json, .jsonl or .parquet
  .read FILE      run a script
  .format NAME    print rows as table, csv, json, jsonl or markdown
  .rows N         show up to N rows in a table
  .quit           leave, as Ctrl-D does";

struct Shell<'a> {
    session: SqlSession,
    printer: Printer,
    console: Console<'a>,
    last_query: Option<Statement>,
}

pub(crate) async fn run(engine: &Engine, session: SqlSession, printer: Printer, console: Console<'_>) -> Result<()> {
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_SIZE);
    let editor = config.and_then(|config| Editor::<Typing, FileHistory>::with_config(config.build()));
    let mut editor = editor.map_err(terminal_error)?;
    let folder = private::state_folder();
    // A shell without a history is still a shell.
    let history = folder.filter(|folder| private::make_folder(folder).is_ok()).map(|it| it.join("history"));
    if let Some(file) = &history {
        let _ = editor.load_history(file);
    }
    if !console.is_quiet {
        console.tell(concat!("Driftline ", env!("CARGO_PKG_VERSION"), ". Type .help for help."));
    }

    let mut shell = Shell { session, printer, console, last_query: None };
    loop {
        editor.set_helper(Some(Typing(shell.session.clone())));
        let input = match tokio::task::block_in_place(|| editor.readline("driftline> ")) {
            Ok(input) if [".quit", ".exit"].contains(&input.trim()) => return Ok(()),
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(terminal_error(error)),
        };
        if editor.add_history_entry(without_passwords(&input)).is_ok()
            && let Some(file) = &history
        {
            let _ = editor.append_history(file);
        }
        let _bar = console.progress_bar(engine);
        // Dropping a statement stops it.
        let outcome = tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => Err(interrupted()),
            outcome = shell.run_input(&input) => outcome,
        };
        if let Err(error) = outcome {
            console.error(&error);
        }
    }
}

fn terminal_error(error: ReadlineError) -> Error {
    Error::wrap(ErrorCode::OutputFailed, error)
}

impl Shell<'_> {
    async fn run_input(&mut self, input: &str) -> Result<()> {
        let Some(command) = input.trim().trim_end_matches(';').strip_prefix('.') else {
            return self.run_script(Script::new(input, None)).await;
        };
        let (name, argument) = command.split_once(' ').unwrap_or((command, ""));
        match (name, argument.trim().trim_matches(['\'', '"'])) {
            ("help", _) => self.console.tell(HELP),
            ("read", path) if !path.is_empty() => self.run_script(Script::read(path).await?).await?,
            ("save", path) if !path.is_empty() => self.save(path).await?,
            ("format", name) if let Ok(format) = Format::from_str(name, true) => self.printer.format = format,
            ("rows", count) if let Ok(count) = count.parse() => self.printer.max_rows = Some(count),
            _ => {
                let error = Error::new(ErrorCode::InvalidOption, format!("`.{command}` is no command"));
                return Err(error.with_hint("see .help"));
            }
        }
        Ok(())
    }

    async fn run_script(&mut self, script: Script) -> Result<()> {
        let console = self.console;
        for statement in script.statements {
            let started = Instant::now();
            let rows = self.session.run(&statement).await?;
            if let Some(refusal) = warn_of_sources(&mut self.session, rows.as_ref(), console) {
                console.error(&refusal);
            }
            let Some(rows) = rows else { continue };
            let late_warnings = rows.late_warnings();
            self.printer.print(rows, console).await?;
            warn_late(&late_warnings, console);
            self.last_query = Some(statement);
            if !console.is_quiet {
                console.tell(&format!("{:.3} s", started.elapsed().as_secs_f64()));
            }
        }
        Ok(())
    }

    /// Only an excerpt of its rows was kept, so the query runs again.
    async fn save(&mut self, path: &str) -> Result<()> {
        let query = self
            .last_query
            .as_ref()
            .ok_or_else(|| Error::new(ErrorCode::InvalidOption, "no query has been run yet"))?;
        if let Some(rows) = self.session.run(query).await? {
            rows.save(path, self.session.compression).await?;
            self.console.tell("Saved");
        }
        Ok(())
    }
}
