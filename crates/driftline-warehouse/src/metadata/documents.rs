//! The JSON documents of a target: one of each [`Document`], and one for each load.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray, TimestampMicrosecondArray};
use driftline_core::ledger::{Attempt, Versioned};
use driftline_core::{Error, ErrorCode, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::tables::MetadataTables;
use super::{Metadata, parts};
use crate::inserter::Inserter;

/// The version of every whole document here. A change that an older build would misread raises it past that of `parts`.
const FORMAT: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Document {
    Manifest,
    Sightings,
    Copy,
}

impl Document {
    fn kind(self) -> &'static str {
        match self {
            Self::Manifest => "schema",
            Self::Sightings => "sightings",
            Self::Copy => "copy",
        }
    }
}

impl Metadata {
    pub(crate) async fn read<T: DeserializeOwned>(&self, document: Document) -> Result<Option<T>> {
        let Some(MetadataTables { state, .. }) = &self.tables else { return Ok(None) };
        let select =
            format!("SELECT {} FROM {} WHERE {}", self.column("content"), state.name, self.is_kind(document.kind()));
        match self.database.query_own(&select).await?.into_iter().flatten().flatten().next() {
            Some(stored) => self.decode(&self.whole(document.kind(), stored).await?).map(Some),
            None => Ok(None),
        }
    }

    /// Within a transaction. It goes as a row and not as a literal, whose length some systems limit.
    pub(crate) async fn write(&self, document: Document, content: &(impl Serialize + Sync)) -> Result<()> {
        let state = &self.tables()?.state;
        let kind = document.kind();
        let delete =
            format!("DELETE FROM {} WHERE ({}) OR ({})", state.name, self.is_kind(kind), self.is_part_of(kind));
        self.database.execute_own(&delete).await?;
        let stored = self.fit(kind, encode(content)?, state).await?;
        let none: ArrayRef = Arc::new(Int64Array::new_null(1));
        let row = vec![text(&self.table_key), text(kind), Arc::clone(&none), none, text(&stored)];
        Inserter::put(&self.database, state, row).await
    }

    /// Within a transaction.
    pub(crate) async fn record(&self, attempt: &Attempt, revision: u64, is_commit: bool) -> Result<()> {
        let count = |count: u64| Arc::new(Int64Array::from(vec![count.cast_signed()])) as ArrayRef;
        let loaded_at =
            TimestampMicrosecondArray::from(vec![attempt.loaded_at.timestamp_micros()]).with_timezone("UTC");
        let report = &attempt.report;
        let about = [
            text(&self.table_key),
            count(attempt.load_id),
            Arc::new(loaded_at),
            text(&attempt.job),
            text(report.status.as_str()),
        ];
        let counts = [report.rows.loaded, report.rows.rejected, revision, is_commit.into()].map(count);
        let loads = &self.tables()?.loads;
        let stored = self.fit(&attempt.load_id.to_string(), encode(attempt)?, loads).await?;
        let row = about.into_iter().chain(counts).chain([text(&stored)]).collect();
        Inserter::put(&self.database, loads, row).await
    }

    /// The commits from the revision `since` on, oldest first.
    pub(crate) async fn commits(&self, since: u64) -> Result<Vec<Attempt>> {
        self.attempts(&format!(" AND {} = 1 AND {} >= {since}", self.column("committed"), self.column("revision")))
            .await
    }

    pub(crate) async fn history(&self) -> Result<Vec<Attempt>> {
        self.attempts("").await
    }

    async fn attempts(&self, condition: &str) -> Result<Vec<Attempt>> {
        let Some(MetadataTables { loads, .. }) = &self.tables else { return Ok(Vec::new()) };
        let [load_id, record, revision] = ["load_id", "record", "revision"].map(|name| self.column(name));
        let select = format!(
            "SELECT {load_id}, {record} FROM {} WHERE {}{condition} ORDER BY {revision}",
            loads.name,
            self.is_of_target()
        );
        let mut attempts = Vec::new();
        for row in self.database.query_own(&select).await? {
            let [load_id, stored] = <[_; 2]>::try_from(row).unwrap_or_default().map(Option::unwrap_or_default);
            attempts.push(self.decode(&self.whole(&load_id, stored).await?)?);
        }
        Ok(attempts)
    }

    fn decode<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
        }
        let Head { format } = serde_json::from_str(json).map_err(|cause| self.damaged(cause))?;
        if format > FORMAT {
            let newest = parts::FORMAT;
            let cause =
                format!("its ledger is stored in format {format}, and this Driftline knows formats up to {newest}");
            return Err(Error::new(ErrorCode::NewerFormat, cause)
                .with_field("found", format)
                .with_field("limit", newest)
                .in_file(&self.table)
                .with_hint("upgrade Driftline"));
        }
        serde_json::from_str::<Versioned<T>>(json).map(|document| document.content).map_err(|cause| self.damaged(cause))
    }
}

fn text(text: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![text]))
}

fn encode(content: &impl Serialize) -> Result<String> {
    serde_json::to_string(&Versioned { format: FORMAT, content })
        .map_err(|error| Error::wrap(ErrorCode::Internal, error))
}
