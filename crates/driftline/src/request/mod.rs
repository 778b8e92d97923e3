//! What the caller asked for, resolved once: the options, their contract, and the threads and memory to work with.

mod cluster;
mod given;
mod monitor;
mod options;
mod runtime;

use std::sync::Arc;

use driftline_contract::{Contract, Purpose, Section, TableRules, check_verdict};
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result};
use driftline_store::{Location, storage_error};
use object_store::ObjectStoreExt;

pub use self::cluster::{Cluster, FileAddress, Gathering, OpenSettings, RemoteProfile};
pub use self::given::{Given, Parameters, is_database, relative_to};
pub(crate) use self::monitor::Monitor;
pub use self::monitor::{CopyProgress, Phase, Progress, Unfinished};
pub use self::options::{
    CopyOptions, Duplicates, LoadOptions, MigrateOptions, MissingRows, OnBadFile, RejectsOptions, Restated, Settings,
    SourceOptions, TargetFormat,
};
pub(crate) use self::runtime::Runtime;

/// A source's options, with its contract read.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub runtime: Runtime,
    pub options: SourceOptions,
    pub contract: Option<Arc<Contract>>,
}

impl Request {
    /// Reads the contract that the options name.
    pub(crate) async fn read(runtime: &Runtime, options: &SourceOptions) -> Result<Self> {
        let Some(path) = &options.contract else { return Self::new(runtime, options, None) };
        let parse = if options.table.is_some() { Contract::parse_for_table } else { Contract::parse };
        let contract = parse(&read_contract(runtime, path).await?, &Location::parse(path)?.shown)?;
        Self::new(runtime, options, Some(Arc::new(contract)))
    }

    pub(crate) fn new(runtime: &Runtime, options: &SourceOptions, contract: Option<Arc<Contract>>) -> Result<Self> {
        for (kind, verdict) in &options.drift {
            check_verdict(*kind, *verdict)?;
        }
        if options.max_reject_percent.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
            return Err(Error::new(
                ErrorCode::InvalidOption,
                format!("{} must be from 0 to 100", Opt::MaxRejectPercent),
            ));
        }
        Ok(Self { runtime: runtime.clone(), options: options.clone(), contract })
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

    pub(crate) fn table_rules(&self) -> TableRules {
        self.contract.as_ref().map(|contract| contract.table_rules.clone()).unwrap_or_default()
    }

    /// The caller's options, then the contract's, then what the target remembers.
    pub(crate) fn read_options(&self, file: &str, remembered: &ReadOptions) -> ReadOptions {
        let agreed = self.contract.as_ref().and_then(|contract| contract.read_options(file));
        let given = agreed.map_or_else(|| self.options.read.clone(), |agreed| self.options.read.or(agreed));
        // The judge takes these two from the target itself, and refuses a file that contradicts them.
        let mut remembered = remembered.clone();
        remembered.date_order = None;
        remembered.decimal_mark = None;
        given.or(&remembered)
    }

    /// A query has nowhere to keep a reject, so only an option or a contract lets it leave a row out.
    pub(crate) fn max_reject_percent(&self, purpose: Purpose) -> f64 {
        let given = self.options.max_reject_percent.or_else(|| self.contract.as_ref()?.max_reject_percent);
        given.unwrap_or(if purpose == Purpose::Query && self.contract.is_none() { 0.0 } else { 1.0 })
    }
}

pub(crate) async fn read_contract(runtime: &Runtime, path: &str) -> Result<String> {
    match runtime.given.contracts.get(path) {
        Some(text) => Ok(text.clone()),
        None => read_text(path, "contract").await,
    }
}

/// A small text file that the call names, such as a contract.
pub(crate) async fn read_text(path: &str, what: &str) -> Result<String> {
    let location = Location::parse(path)?;
    let path = &location.shown;
    let bytes = match async { location.store.get(&location.path).await?.bytes().await }.await {
        Ok(bytes) => bytes,
        Err(object_store::Error::NotFound { .. }) => {
            let error = Error::new(ErrorCode::NotFound, format!("there is no such {what}"));
            return Err(error.in_file(path).with_hint("check the path"));
        }
        Err(other) => return Err(storage_error(other, path)),
    };
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        let error = Error::new(ErrorCode::InvalidOption, format!("the {what} is not UTF-8: {error}"));
        error.in_file(path).with_hint("save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
