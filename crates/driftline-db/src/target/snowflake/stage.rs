//! `PUT` and `COPY INTO`, through a temporary stage that the server encrypts.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_ddl::{Dialect, TableName};
use object_store::aws::AmazonS3Builder;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::{ObjectStore, ObjectStoreExt};
use serde_json::Value;
use uuid::Uuid;

use super::Snowflake;
use super::client::text;
use crate::target::parquet_files::Stage;
use crate::target::spelling::spell_as_sql;
use crate::{LiveColumn, Warehouse};

const FORMAT: &str =
    "FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = ()) PURGE = TRUE";

pub(super) struct Folder {
    snowflake: Arc<Snowflake>,
    path: String,
    table: TableName,
    columns: Vec<LiveColumn>,
    /// The files have all the table's columns, and none that must be parsed. If not, they are selected by number:
    /// a match by name would put nulls in the place of defaults, and lift their `NOT NULL` where the table evolves.
    matches_by_name: bool,
}

impl Folder {
    pub(super) fn new(snowflake: Arc<Snowflake>, table: &TableName, columns: &[LiveColumn], is_whole: bool) -> Self {
        let path = format!("@{}/{}/", snowflake.stage, Uuid::new_v4().simple());
        let is_plain = |column: &LiveColumn| {
            !matches!(column.definition.holds, Type::Json | Type::TimestampTz)
                && column.definition.name == column.definition.name.to_uppercase()
        };
        Self {
            snowflake,
            path,
            table: table.clone(),
            columns: columns.into(),
            matches_by_name: is_whole && columns.iter().all(is_plain),
        }
    }

    fn statement(&self) -> String {
        let Self { path, table, columns, .. } = self;
        if self.matches_by_name {
            return format!("COPY INTO {table} FROM {path} {FORMAT} MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE");
        }
        let names: Vec<_> = columns.iter().map(|column| Dialect::Snowflake.quote(&column.definition.name)).collect();
        let value = |(at, LiveColumn { definition, .. }): (usize, &LiveColumn)| match definition.holds {
            Type::Json => format!("PARSE_JSON($1:c{at}::VARCHAR)"),
            Type::TimestampTz => format!("$1:c{at}::VARCHAR::{}", definition.sql_type),
            // A cast to a length would cut.
            Type::String(_) => format!("$1:c{at}::VARCHAR"),
            _ => format!("$1:c{at}::{}", definition.sql_type),
        };
        let values: Vec<_> = columns.iter().enumerate().map(value).collect();
        format!("COPY INTO {table} ({}) FROM (SELECT {} FROM {path}) {FORMAT}", names.join(", "), values.join(", "))
    }

    async fn put(&self, stage: &Value, name: &str, file: Bytes) -> Result<()> {
        if stage["isClientSideEncrypted"] == true {
            return Err(stage_failed("the stage asks for encryption by the client, which Driftline does not do"));
        }
        let location = text(stage, "location");
        let keys = &stage["creds"];
        let http = &self.snowflake.client.http;
        let (bucket, folder) = location.split_once('/').unwrap_or((&location, ""));
        let endpoint = stage["endPoint"].as_str().filter(|endpoint| !endpoint.is_empty());
        let store: Box<dyn ObjectStore> = match text(stage, "locationType").as_str() {
            "S3" => {
                let mut builder = AmazonS3Builder::new()
                    .with_bucket_name(bucket)
                    .with_region(text(stage, "region"))
                    .with_access_key_id(text(keys, "AWS_KEY_ID"))
                    .with_secret_access_key(text(keys, "AWS_SECRET_KEY"))
                    .with_token(text(keys, "AWS_TOKEN"));
                if let Some(host) = endpoint {
                    builder = builder
                        .with_endpoint(format!("https://{bucket}.{host}"))
                        .with_virtual_hosted_style_request(true);
                }
                Box::new(builder.build().map_err(stage_failed)?)
            }
            "AZURE" => {
                let account = text(stage, "storageAccount");
                let builder = MicrosoftAzureBuilder::new()
                    .with_endpoint(format!("https://{account}.{}", endpoint.unwrap_or("blob.core.windows.net")))
                    .with_account(account)
                    .with_container_name(bucket)
                    .with_config(AzureConfigKey::SasKey, text(keys, "AZURE_SAS_TOKEN"));
                Box::new(builder.build().map_err(stage_failed)?)
            }
            "GCS" => {
                let request = || match stage["presignedUrl"].as_str() {
                    Some(url) => http.uploads.put(url),
                    None => http
                        .uploads
                        .put(format!("https://{}/{location}{name}", endpoint.unwrap_or("storage.googleapis.com")))
                        .bearer_auth(text(keys, "GCS_ACCESS_TOKEN")),
                };
                return http.send(|_| request().body(file.clone())).await.map(drop);
            }
            other => return Err(stage_failed(format!("the stage is on storage of an unknown kind, `{other}`"))),
        };
        // The store's own message may quote a signed URL.
        let failed = |_| {
            stage_failed("a file could not be put on the stage").with_hint("check the network, and run the load again")
        };
        store.put(&format!("{folder}{name}").into(), file.into()).await.map(drop).map_err(failed)
    }
}

/// It keeps no source, which might hold the stage's keys.
fn stage_failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::StorageFailed, cause)
}

#[async_trait]
impl Stage for Folder {
    fn shape(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let name =
            |at: usize| if self.matches_by_name { self.columns[at].definition.name.clone() } else { format!("c{at}") };
        // As text, an instant has its own offset, and owes nothing to the session's zone.
        let shape = |(at, values): (usize, &ArrayRef)| {
            let is_instant = self.columns[at].definition.holds == Type::TimestampTz;
            let values = if is_instant { Arc::new(spell_as_sql(values, "+00:00")?) } else { Arc::clone(values) };
            Ok((name(at), values, true))
        };
        let columns: Result<Vec<_>> = batch.columns().iter().enumerate().map(shape).collect();
        Ok(RecordBatch::try_from_iter_with_nullable(columns?)?)
    }

    async fn upload(&self, name: &str, file: Bytes) -> Result<()> {
        let answer = self
            .snowflake
            .run(&format!("PUT 'file:///{name}' {} AUTO_COMPRESS = FALSE OVERWRITE = TRUE", self.path))
            .await?;
        self.put(&answer["stageInfo"], name, file).await.map_err(|error| error.in_file(&self.snowflake.address))
    }

    /// The answer has a row for each file, whose fourth value is the count of rows loaded.
    async fn copy(&self) -> Result<u64> {
        let files = self.snowflake.query(&self.statement()).await?;
        Ok(files.iter().filter_map(|file| file.get(3)?.as_ref()?.parse::<u64>().ok()).sum())
    }
}
