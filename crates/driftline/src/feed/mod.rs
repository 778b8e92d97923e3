//! The way in that every operation shares: list the files, profile them, and judge them.

mod cache;
pub(crate) mod chronology;
mod conformed;
mod controls;
pub(crate) mod database;
pub(crate) mod dialect;
mod files;
mod intake;
mod refusals;
pub(crate) mod replayed;
pub(crate) mod rules;
pub(crate) mod spilled;
mod survey;
mod unique;

use std::sync::Arc;

use driftline_contract::{Contract, Purpose, Section, check_verdict};
use driftline_core::{Error, ReadOptions, Result};
use driftline_store::{Location, storage_error};
use object_store::ObjectStoreExt;

pub(crate) use self::conformed::Conformed;
pub(crate) use self::files::{Content, File, Whereabouts};
pub(crate) use self::intake::{Intake, Stored};
pub(crate) use self::refusals::is_refusal;
pub(crate) use self::survey::{Part, Surveyed};
pub(crate) use self::unique::Repeats;
use crate::{Engine, SourceOptions};

/// A source's options, with its contract read.
#[derive(Clone, Debug)]
pub(crate) struct Feed {
    pub engine: Engine,
    pub options: SourceOptions,
    pub contract: Option<Arc<Contract>>,
}

impl Feed {
    pub(crate) async fn new(engine: &Engine, options: &SourceOptions) -> Result<Self> {
        let parse = if options.table.is_some() { Contract::parse_for_table } else { Contract::parse };
        let contract = match &options.contract {
            Some(path) => Some(Arc::new(parse(&read_text(path, "contract").await?, &Location::parse(path)?.shown)?)),
            None => None,
        };
        Self::under(contract, engine, options).await
    }

    pub(crate) async fn under(
        contract: Option<Arc<Contract>>,
        engine: &Engine,
        options: &SourceOptions,
    ) -> Result<Self> {
        options.drift.iter().try_for_each(|(kind, verdict)| check_verdict(*kind, *verdict))?;
        if options.max_reject_percent.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
            return Err(Error::wrong_call("--max-reject-percent must be from 0 to 100"));
        }
        let feed = Self { engine: engine.clone(), options: options.clone(), contract };
        feed.tables().into_iter().flatten().try_for_each(|contract| rules::without_rows(contract).map(drop))?;
        controls::check_sql(&feed).await?;
        Ok(feed)
    }

    /// The contract of each table that a file fills.
    pub(crate) fn tables(&self) -> Vec<Option<&Contract>> {
        match self.sections() {
            [] => vec![self.contract.as_deref()],
            sections => sections.iter().map(|section| Some(&section.contract)).collect(),
        }
    }

    pub(crate) fn sections(&self) -> &[Section] {
        self.contract.as_ref().map_or(&[], |contract| &contract.sections)
    }

    /// The flags, then the contract, then what the target remembers.
    fn read_options(&self, file: &str, remembered: &ReadOptions) -> ReadOptions {
        let agreed = self.contract.as_ref().and_then(|contract| contract.read_options(file));
        let given = agreed.map_or_else(|| self.options.read.clone(), |agreed| self.options.read.or(agreed));
        // The judge takes these two from the target itself, and refuses a file that contradicts them.
        let mut remembered = remembered.clone();
        remembered.date_order = None;
        remembered.decimal_mark = None;
        given.or(&remembered)
    }

    /// A query has nowhere to keep a reject, so only a flag or a contract lets it leave a row out.
    pub(crate) fn max_reject_percent(&self, purpose: Purpose) -> f64 {
        let given = self.options.max_reject_percent.or_else(|| self.contract.as_ref()?.max_reject_percent);
        given.unwrap_or(if purpose == Purpose::Query && self.contract.is_none() { 0.0 } else { 1.0 })
    }
}

/// A small text file that the call names, such as a contract.
pub(crate) async fn read_text(path: &str, what: &str) -> Result<String> {
    let location = Location::parse(path)?;
    let path = &location.shown;
    let bytes =
        async { location.store.get(&location.path).await?.bytes().await }.await.map_err(|error| match error {
            object_store::Error::NotFound { .. } => {
                Error::wrong_call(format!("there is no such {what}")).in_file(path).with_hint("check the path")
            }
            other => storage_error(other, path),
        })?;
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        Error::wrong_call(format!("the {what} is not UTF-8: {error}")).in_file(path).with_hint("save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
