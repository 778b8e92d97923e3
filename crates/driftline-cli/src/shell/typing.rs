//! Help at the prompt: completion, and knowing when a statement has ended.

use std::time::Duration;

use driftline::{Script, SqlSession};
use rustyline::completion::{Completer, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};
use tokio::runtime::Handle;

use crate::render::is_control;

/// How long the prompt may wait for the headers of a source.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(2);
const KEYWORDS: &str = "as_of between create describe distinct explain from group having history join limit order \
                        rejects select summarize tables union using view where _source_file _source_row";
const COMMANDS: [&str; 6] = [".format", ".help", ".quit", ".read", ".rows", ".save"];

pub(super) struct Typing(pub SqlSession);

/// The entries of the folder that `typed` is in.
fn paths(typed: &str) -> Vec<String> {
    let folder = &typed[..typed.rfind('/').map_or(0, |at| at + 1)];
    let entries = std::fs::read_dir(if folder.is_empty() { "." } else { folder }).into_iter().flatten().flatten();
    let path = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_hidden = name.starts_with('.') && !typed[folder.len()..].starts_with('.');
        (!is_hidden).then(|| format!("{folder}{name}{}", if entry.path().is_dir() { "/" } else { "" }))
    };
    entries.filter_map(path).collect()
}

impl Completer for Typing {
    type Candidate = Pair;

    fn complete(&self, line: &str, position: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..position];
        let (start, mut words) = if before.starts_with('.') {
            before
                .split_once(' ')
                .map_or_else(|| (0, COMMANDS.map(String::from).into()), |(name, path)| (name.len() + 1, paths(path)))
        } else if before.matches('\'').count() % 2 == 1 {
            let start = before.rfind('\'').map_or(0, |at| at + 1);
            (start, paths(&before[start..]))
        } else {
            let known = Handle::current()
                .block_on(async { tokio::time::timeout(COMPLETION_TIMEOUT, self.0.words(line)).await });
            let words = known.unwrap_or_default().into_iter().chain(KEYWORDS.split(' ').map(String::from));
            (before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len(), words.collect())
        };
        let typed = before[start..].to_lowercase();
        words.retain(|word| word.to_lowercase().starts_with(&typed) && !word.contains(is_control));
        words.sort();
        words.dedup();
        Ok((start, words.into_iter().map(|word| Pair { display: word.clone(), replacement: word }).collect()))
    }
}

impl Validator for Typing {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_ended = context.input().trim_start().starts_with('.') || Script::new(context.input(), None).is_ended;
        Ok(if is_ended { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Typing {
    type Hint = String;
}

impl Highlighter for Typing {}

impl Helper for Typing {}
