//! From what a caller names to a `Target`, and what targets remember.

mod folder;
mod history;
mod rejects;
mod warehouse;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::target::Target;
use driftline_core::{Error, ErrorCode, Opt, Result};
use driftline_store::Location;

pub(crate) use self::folder::{Folder, subfolders, tables_below};
pub use self::history::PastLoad;
pub(crate) use self::history::{history, history_of_copy};
pub(crate) use self::rejects::{reject_columns, rejects};
use crate::load::{Load, Transaction};

/// Takes a target and the name of a table in it. Gives `None` for one of another kind.
type Parser = fn(&str, Option<&str>) -> Result<Option<Arc<dyn Destination>>>;

/// The kinds of target, in the order in which they are asked. What none takes is a folder.
const KINDS: &[Parser] = &[warehouse::parse];

/// Where a target is. There need not be one yet.
#[async_trait]
pub(crate) trait Destination: Debug + Send + Sync {
    /// The dataset's name, where no contract gives one.
    fn name(&self) -> String;

    /// As a command takes it, without any password. It may name options.
    fn shown(&self) -> String;

    /// If it is on some storage.
    fn location(&self) -> Option<&Location> {
        None
    }

    /// Refuses the options that it has no use for. `sections` are the tables of the contract's sections, and `name` is
    /// what a statement calls the table.
    fn for_load(&self, load: &Load, sections: Vec<String>, name: &str) -> Result<Box<dyn Target>>;

    /// As earlier loads left it, for its history and its rejects.
    async fn existing(&self) -> Result<Box<dyn Target>>;
}

/// Only a database needs a table, and only there does it count.
pub(crate) fn parse(target: &str, table: Option<&str>) -> Result<Arc<dyn Destination>> {
    for parse in KINDS {
        if let Some(destination) = parse(target, table)? {
            return Ok(destination);
        }
    }
    Ok(Arc::new(Folder(Location::parse(target)?)))
}

/// For an operation in which the table can only be the target's.
pub(crate) fn parse_alone(target: &str, table: Option<&str>) -> Result<Arc<dyn Destination>> {
    let destination = parse(target, table)?;
    if let Some(location) = destination.location().filter(|_| table.is_some()) {
        let cause = format!("{} is for a database, and this is none", Opt::Table);
        let error = Error::new(ErrorCode::ConflictingOptions, cause).in_file(&location.shown);
        return Err(error.with_hint("give the table's own folder"));
    }
    Ok(destination)
}

impl dyn Destination + '_ {
    /// For a load that takes what its options leave open from what the target remembers.
    pub(crate) async fn begin_as_before(&self, load: &mut Load, name: &str) -> Result<Transaction> {
        let transaction = self.begin(load, name).await?;
        if !load.follow(&transaction.state().ledger.settings) {
            return Ok(transaction);
        }
        transaction.close().await;
        self.begin(load, name).await
    }

    /// For the tables of the load's contract.
    pub(crate) async fn begin(&self, load: &Load, name: &str) -> Result<Transaction> {
        let sections = load.request.sections().iter().map(|section| section.table.clone()).collect();
        self.begin_with(load, sections, name).await
    }

    pub(crate) async fn begin_with(&self, load: &Load, sections: Vec<String>, name: &str) -> Result<Transaction> {
        let shown = load.request.runtime.settings.syntax.spell(&self.shown());
        Transaction::open(load, self.for_load(load, sections, name)?, shown, name).await
    }
}
