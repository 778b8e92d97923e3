//! A folder of plain files as a target, for Hive and for readers that glob. `docs/guides/plain-files.md` describes it.

mod contents;
mod layout;
mod lines;
mod publish;
mod reading;
mod recovery;
mod rejects;
mod session;
mod statements;
mod text;
pub(crate) mod workspace;

use async_trait::async_trait;
use driftline_core::Result;
use driftline_core::target::{Session, TableChange, TableState, Target, TargetState};
use driftline_store::Location;
use futures::{StreamExt, stream};

use self::contents::Contents;
use self::layout::{Encoding, Layout};
pub use self::reading::check_whole;
use self::session::FolderSession;
use self::text::TextFormat;
use crate::rejects::Rejects;
use crate::{objects, plain_rejects};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Parquet,
    Csv { header: bool, delimiter: Option<String> },
}

/// A folder whose files each load replaces. Its rejects lie beside it.
#[derive(Clone, Debug)]
pub struct FolderTarget {
    folder: Location,
    table: String,
    encoding: Encoding,
    partition_by: Vec<String>,
}

impl FolderTarget {
    /// `table` is the name that the `CREATE EXTERNAL TABLE` statement gives it.
    pub fn new(folder: Location, table: &str, format: FileFormat, partition_by: Vec<String>) -> Result<Self> {
        let encoding = match format {
            FileFormat::Parquet => Encoding::Parquet,
            FileFormat::Csv { header, delimiter } => Encoding::Text(TextFormat::new(header, delimiter.as_deref())?),
        };
        Ok(Self { folder, table: table.into(), encoding, partition_by })
    }
}

#[async_trait]
impl Target for FolderTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        let state = state_of(&recovery::recover(&self.folder).await?);
        Ok(Box::new(FolderSession::new(self.clone(), state)))
    }

    async fn peek(&self) -> Result<TargetState> {
        Ok(state_of(&Contents::of(&self.folder).await?))
    }

    async fn statements(&self, _: &TargetState, tables: &[TableChange]) -> Result<Vec<String>> {
        tables.first().map_or(Ok(Vec::new()), |table| Layout::new(self, &table.columns)?.statements(self))
    }
}

/// Whether a load has made this a folder of plain files.
pub(crate) async fn is_plain(folder: &Location) -> Result<bool> {
    Ok(has_manifest(&objects::children(folder).await?))
}

fn has_manifest(names: &[String]) -> bool {
    names.iter().any(|name| contents::generation_of(name).is_some())
}

fn state_of(contents: &Contents) -> TargetState {
    let has_rows = contents.latest.as_ref().is_some_and(|manifest| manifest.rows > 0);
    let tables = vec![TableState { has_rows, ..TableState::default() }];
    TargetState { replaced_whole: true, tables, ..TargetState::default() }
}

/// The rejects of a folder of plain files. `None` if this is not such a folder, and no load that was
/// to make one has been refused.
pub(crate) async fn rejects(folder: &Location) -> Result<Option<Rejects>> {
    let names = objects::children(folder).await?;
    let is_plain = has_manifest(&names);
    let is_empty = names.iter().all(|name| name.starts_with('.'));
    if (is_plain || is_empty)
        && let Some(rejects) = plain_rejects::beside(folder).await?
    {
        return Ok(Some(rejects));
    }
    Ok(is_plain.then(|| stream::empty().boxed()))
}
