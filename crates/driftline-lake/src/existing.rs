//! A target that is known only by where it is.

use std::time::Duration;

use async_trait::async_trait;
use driftline_core::ledger::Attempt;
use driftline_core::target::{Session, TableState, Target, TargetState, Vacuumed};
use driftline_core::{ErrorKind, Result};
use driftline_store::Location;

use crate::delta::{DeltaTarget, is_table};
use crate::folder::{self, FileFormat, FolderTarget};
use crate::plain::ParquetTarget;
use crate::rejects::Rejects;

#[derive(Debug)]
pub(crate) struct ExistingTarget(pub(crate) Location);

impl ExistingTarget {
    fn is_parquet_file(&self) -> bool {
        self.0.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"))
    }

    /// It answers for sections too, and says what is wrong with any other place.
    fn as_lake(&self) -> DeltaTarget {
        DeltaTarget::one_table(&self.0)
    }

    async fn detect(&self) -> Result<Box<dyn Target>> {
        let location = &self.0;
        Ok(if is_table(location).await? {
            Box::new(self.as_lake())
        } else if self.is_parquet_file() {
            Box::new(ParquetTarget::new(location.clone()))
        } else if let Some(sections) = DeltaTarget::with_stored_sections(location).await? {
            Box::new(sections)
        } else if folder::is_plain(location).await? {
            // A folder's state is the same whatever its name and format.
            Box::new(FolderTarget::new(location.clone(), "files", FileFormat::Parquet, Vec::new())?)
        } else {
            Box::new(self.as_lake())
        })
    }
}

#[async_trait]
impl Target for ExistingTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        self.detect().await?.open().await
    }

    async fn peek(&self) -> Result<TargetState> {
        self.detect().await?.peek().await
    }

    async fn history(&self) -> Result<Vec<Attempt>> {
        self.as_lake().history().await
    }

    async fn rejects(&self) -> Result<Rejects> {
        if self.is_parquet_file() {
            return ParquetTarget::new(self.0.clone()).rejects().await;
        }
        match self.as_lake().rejects().await {
            Err(error) if error.kind() == ErrorKind::WrongCall => folder::rejects(&self.0).await?.ok_or(error),
            outcome => outcome,
        }
    }

    async fn sections(&self) -> Result<Vec<String>> {
        self.as_lake().sections().await
    }

    async fn as_of(&self, load_id: u64) -> Result<TableState> {
        self.as_lake().as_of(load_id).await
    }

    async fn vacuum(&self, retain: Option<Duration>, is_dry_run: bool) -> Result<Vacuumed> {
        self.as_lake().vacuum(retain, is_dry_run).await
    }
}
