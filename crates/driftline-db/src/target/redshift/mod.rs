//! Amazon Redshift as a target: PostgreSQL's protocol, and rows by way of S3.

mod stage;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{Error, ErrorCode, Result, Type};
use driftline_ddl::{Definition, Dialect, QualifiedName, TableName};
use driftline_store::Location;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::sync::Mutex;
use url::Url;

use self::stage::Folder;
use super::information_schema::{self, Spellings};
use super::parquet_files;
use crate::postgres::connection::Connection;
use crate::postgres::connector::Connector;
use crate::warehouse::Texts;
use crate::{Address, BulkWriter, LiveColumn, LiveTable, Warehouse};

const PORT: u16 = 5439;
/// A cluster of one node fetches no more at a time.
const FETCHED_ROWS: usize = 1000;
const SPELLINGS: Spellings = Spellings { decimal: "DECIMAL", longest_text: 65_535, counts_bytes: true };

struct Redshift {
    connection: Connection,
    /// The `s3://` folder for files that are being loaded.
    stage: Option<String>,
    iam_role: Option<String>,
    /// Writers take turns, since the zone and the count of the last `COPY` are the session's.
    copying: Mutex<()>,
}

pub(crate) async fn connect(address: &Address) -> Result<Arc<dyn Warehouse>> {
    let mut url = Url::parse(address.reveal()).map_err(|_| {
        Error::new(ErrorCode::InvalidAddress, "the URL is malformed")
            .in_file(address)
            .with_hint("write redshift://USER@HOST/DATABASE?stage=s3://BUCKET/FOLDER")
    })?;
    let option = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
    let stage = option("stage");
    let iam_role = option("iam_role");
    let is_for_server = |option: &&str| !option.starts_with("stage=") && !option.starts_with("iam_role=");
    let options = url.query().unwrap_or_default().split('&').filter(is_for_server).collect::<Vec<_>>().join("&");
    url.set_query(Some(&options));
    let _ = url.set_port(url.port().or(Some(PORT)));
    let connection = Connector::new(&address.respelled(url.into()))?.connect().await?;
    Ok(Arc::new(Redshift { connection, stage, iam_role, copying: Mutex::default() }))
}

impl fmt::Debug for Redshift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redshift").field("address", self.connection.address()).finish()
    }
}

impl Redshift {
    fn stage(&self) -> Result<&str> {
        self.stage.as_deref().filter(|stage| stage.starts_with("s3://")).ok_or_else(|| {
            Error::new(ErrorCode::InvalidAddress, "Redshift loads from S3, and no folder there is named")
                .in_file(self.connection.address())
                .with_hint("add stage=s3://BUCKET/FOLDER to the URL, in the cluster's region")
        })
    }
}

/// The session's own formats may leave digits out.
fn as_text(column: &Definition) -> String {
    let name = Dialect::Redshift.quote(&column.name);
    let moment = |value: &str| format!("to_char({value}, 'YYYY-MM-DD HH24:MI:SS.US')");
    match column.holds {
        Type::Boolean => format!("case when {name} then 1 when not {name} then 0 end"),
        Type::Date => format!("to_char({name}, 'YYYY-MM-DD')"),
        Type::Timestamp => moment(&name),
        Type::TimestampTz => moment(&format!("{name} at time zone 'UTC'")),
        _ => name,
    }
}

#[async_trait]
impl Warehouse for Redshift {
    fn dialect(&self) -> Dialect {
        Dialect::Redshift
    }

    fn inserts_in_one_statement(&self) -> bool {
        false
    }

    async fn execute(&self, sql: &str) -> Result<u64> {
        self.connection.count(sql).await
    }

    async fn query(&self, sql: &str) -> Result<Texts> {
        self.connection.texts(sql).await
    }

    async fn begin(&self) -> Result<()> {
        self.stage()?;
        self.connection.execute("begin").await
    }

    async fn commit(&self) -> Result<()> {
        // To a bare `commit` of a broken transaction, the server rolls back and reports no error.
        self.connection.execute("select 1; commit").await
    }

    async fn rollback(&self) -> Result<()> {
        self.connection.execute("rollback").await
    }

    async fn lock(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    async fn describe(&self, table: &TableName) -> Result<Option<LiveTable>> {
        let Some((name, named)) = information_schema::find(self, table).await? else { return Ok(None) };
        let in_database = QualifiedName { database: None, ..name.parts().clone() };
        let list = format!(
            "select column_name, data_type, character_maximum_length, numeric_precision, numeric_scale, datetime_precision,
                    is_nullable, column_default,
                    pg_catalog.col_description({}::regclass::oid, ordinal_position::integer)
             from information_schema.columns where {named} order by ordinal_position",
            Dialect::Redshift.text(&in_database.to_string())
        );
        let rows = self.query(&list).await?.into_iter().filter_map(|row| row.try_into().ok());
        let columns = rows.map(|row| information_schema::column(row, &SPELLINGS)).collect();
        Ok(Some(LiveTable { name, columns, is_transactional: true }))
    }

    async fn rows_as_text(
        self: Arc<Self>,
        table: &TableName,
        columns: &[Definition],
    ) -> Result<BoxStream<'static, Result<Texts>>> {
        let list: Vec<String> = columns.iter().map(as_text).collect();
        let declare = format!("declare driftline_rows cursor for select {} from {table}", list.join(", "));
        for statement in ["begin", "set extra_float_digits to 2", &declare] {
            self.connection.execute(statement).await?;
        }
        let fetch = |session: Arc<Self>| async move {
            let rows = session.query(&format!("fetch forward {FETCHED_ROWS} from driftline_rows")).await?;
            Ok((!rows.is_empty()).then_some((rows, session)))
        };
        Ok(stream::try_unfold(self, fetch).boxed())
    }

    fn writer(self: Arc<Self>, table: &TableName, columns: &[LiveColumn]) -> Result<Box<dyn BulkWriter>> {
        let name = format!("driftline_{}", uuid::Uuid::new_v4().simple());
        let url = format!("{}/{name}/", self.stage()?.trim_end_matches('/'));
        let folder = Folder {
            location: Location::parse(&url)?,
            url,
            name,
            table: table.clone(),
            columns: columns.into(),
            redshift: self,
        };
        Ok(Box::new(parquet_files::Writer::new(folder)))
    }
}
