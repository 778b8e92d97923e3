//! `driftline.yaml`: a team's feeds in one file. A feed's keys are the flags of the command that runs it.

mod document;
mod draft;
mod expect;
mod feed;
mod health;
mod keys;
mod memory;
mod page;
mod running;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::Args;
use driftline::{Error, ErrorCode, Result, choices_hint};

use self::document::{Document, invalid};
pub(crate) use self::draft::draft;
pub(crate) use self::feed::{Feed, Kind};
pub(crate) use self::health::Health;
#[cfg(test)]
pub(crate) use self::keys::json_schema;
pub(crate) use self::page::page;
pub(crate) use self::running::{Ran, check, run_feeds};

#[derive(Debug, Args)]
pub(crate) struct ProjectFlags {
    /// The file of feeds
    #[arg(long, value_name = "FILE", default_value = "driftline.yaml")]
    pub project: String,
    /// Take the variables of this entry of `envs`
    #[arg(long, value_name = "NAME")]
    pub env: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Project {
    pub path: String,
    /// What its local paths are relative to.
    pub folder: PathBuf,
    /// In the file's order.
    pub feeds: Vec<Feed>,
}

impl Project {
    /// Checks all of it. Whether a feed's arguments suit its command is checked by the parser of that.
    pub(crate) fn read(flags: &ProjectFlags) -> Result<Self> {
        let path = &flags.project;
        let text = std::fs::read_to_string(path).map_err(|error| {
            let code = if error.kind() == std::io::ErrorKind::NotFound {
                ErrorCode::NotFound
            } else {
                ErrorCode::InvalidProject
            };
            let hint = format!("{} drafts one", driftline::syntax::command("init"));
            Error::wrap(code, error).in_file(path).with_hint(hint)
        })?;
        Self::parse(&text, flags).map_err(|error| error.in_file(path))
    }

    fn parse(text: &str, flags: &ProjectFlags) -> Result<Self> {
        let document = Document::parse(text)?;
        let folder = Path::new(&flags.project).parent().map(PathBuf::from).unwrap_or_default();
        let variables = document.variables(flags.env.as_deref())?;
        let feeds = document.feeds.0.iter().map(|(name, keys)| Feed::new(name, keys, &document, &variables, &folder));
        let project = Self { path: flags.project.clone(), feeds: feeds.collect::<Result<_>>()?, folder };
        if project.feeds.is_empty() {
            return Err(
                invalid("it has no feeds").with_hint("list them under `feeds`, each with a source and a target")
            );
        }
        project.check_order()?;
        Ok(project)
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        self.feeds.iter().position(|feed| feed.name == name).ok_or_else(|| {
            let names: Vec<&str> = self.feeds.iter().map(|feed| feed.name.as_str()).collect();
            invalid(format!("there is no feed `{name}`")).with_hint(choices_hint(name, &names))
        })
    }

    fn check_order(&self) -> Result<()> {
        let mut waiting = HashMap::new();
        for feed in &self.feeds {
            for name in &feed.after {
                self.position(name).map_err(|error| error.at_line(feed.line_of("after")))?;
            }
            waiting.insert(&feed.name, feed);
        }
        loop {
            let is_ready = |feed: &&&Feed| feed.after.iter().all(|name| !waiting.contains_key(name));
            let ready: Vec<&String> = waiting.values().filter(is_ready).map(|feed| &feed.name).collect();
            if ready.is_empty() {
                break;
            }
            waiting.retain(|name, _| !ready.contains(name));
        }
        let stuck: Vec<&Feed> = self.feeds.iter().filter(|feed| waiting.contains_key(&feed.name)).collect();
        let Some(first) = stuck.first() else { return Ok(()) };
        let names: Vec<String> = stuck.iter().map(|feed| format!("`{}`", feed.name)).collect();
        let error = invalid(format!("`after` leads in a circle, so these could never run: {}", names.join(", ")));
        Err(error.at_line(first.line_of("after")).with_hint("take one of them out of the other's `after`"))
    }
}
