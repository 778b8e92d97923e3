//! Parquet files on S3, and the `COPY` that loads them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::{Result, Type};
use driftline_ddl::{Dialect, TableName};
use driftline_store::{Location, storage_error};
use object_store::ObjectStoreExt;

use super::Redshift;
use crate::target::parquet_files::Stage;
use crate::target::spelling::spell;
use crate::{LiveColumn, Warehouse};

pub(super) struct Folder {
    pub redshift: Arc<Redshift>,
    pub location: Location,
    pub url: String,
    /// Its own name, which a temporary table takes too.
    pub name: String,
    pub table: TableName,
    pub columns: Vec<LiveColumn>,
}

/// `COPY` would keep a document as one string, and takes no time of day from Parquet.
fn goes_as_text(column: &LiveColumn) -> bool {
    matches!(column.definition.holds, Type::Json | Type::Time)
}

impl Folder {
    /// Parquet's instants are in UTC. `COPY` fills every column, so the zone that it runs in moves no default.
    async fn copy_into(&self, table: &str) -> Result<()> {
        let role = self.redshift.iam_role.as_deref().map_or("default".into(), |role| Dialect::Redshift.text(role));
        let copy = format!("COPY {table} FROM {} IAM_ROLE {role} FORMAT AS PARQUET", Dialect::Redshift.text(&self.url));
        // The rollback that follows a failure undoes the setting.
        self.redshift.execute("SET timezone TO 'UTC'").await?;
        self.redshift.execute(&copy).await?;
        self.redshift.execute("RESET timezone").await.map(drop)
    }
}

#[async_trait]
impl Stage for Folder {
    fn shape(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let shape = |(at, (values, column)): (usize, (&ArrayRef, &LiveColumn))| {
            let values = if goes_as_text(column) { Arc::new(spell(values)?) } else { Arc::clone(values) };
            Ok((format!("c{at}"), values, true))
        };
        let columns: Result<Vec<_>> = batch.columns().iter().zip(&self.columns).enumerate().map(shape).collect();
        Ok(RecordBatch::try_from_iter_with_nullable(columns?)?)
    }

    async fn upload(&self, name: &str, bytes: Bytes) -> Result<()> {
        let file = self.location.child(name);
        file.store.put(&file.path, bytes.into()).await.map(drop).map_err(|error| storage_error(error, &file.shown))
    }

    /// `COPY` goes by position, and wants every column. Any other files go through a temporary table.
    async fn copy(&self) -> Result<u64> {
        let Self { redshift, name, table, columns, .. } = self;
        let _turn = redshift.copying.lock().await;
        let is_whole = redshift.describe(table).await?.is_some_and(|live| live.columns == *columns);
        if is_whole && !columns.iter().any(goes_as_text) {
            self.copy_into(&table.to_string()).await?;
            let count = redshift.query("select pg_last_copy_count()").await?.into_iter().flatten().flatten().next();
            return Ok(count.and_then(|count| count.parse().ok()).unwrap_or(0));
        }
        let mut declared = Vec::new();
        let mut names = Vec::new();
        let mut values = Vec::new();
        for (at, column @ LiveColumn { definition, .. }) in columns.iter().enumerate() {
            declared
                .push(format!("c{at} {}", if goes_as_text(column) { "VARCHAR(65535)" } else { &definition.sql_type }));
            names.push(Dialect::Redshift.quote(&definition.name));
            values.push(match definition.holds {
                Type::Json => format!("JSON_PARSE(c{at})"),
                Type::Time => format!("CAST(c{at} AS TIME)"),
                _ => format!("c{at}"),
            });
        }
        redshift.execute(&format!("CREATE TEMPORARY TABLE {name} ({})", declared.join(", "))).await?;
        self.copy_into(name).await?;
        redshift
            .execute(&format!("INSERT INTO {table} ({}) SELECT {} FROM {name}", names.join(", "), values.join(", ")))
            .await
    }

    async fn clear(&self, names: &[String]) {
        for name in names {
            let _ = self.location.store.delete(&self.location.child(name).path).await;
        }
    }
}
