//! PostgreSQL as a target. A `writer` encodes its rows in the `binary` form of `COPY`, or as `text` if the server must
//! parse a column, and the `session` sends those of all writers down one running `COPY`.

mod binary;
pub(super) mod describe;
mod session;
mod text;
pub(super) mod type_details;
mod writer;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::Result;
use driftline_ddl::{Dialect, TableName};
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio_postgres::types::{Kind, Type as Pg};

use self::session::Session;
use self::writer::Writer;
use super::LEAST_MARKED_BYTES;
use crate::postgres::connector::Connector;
use crate::postgres::locals::Settings;
use crate::sql::starts_with_any;
use crate::warehouse::Texts;
use crate::{Address, BulkWriter, LiveColumn, LiveTable, Warehouse};

pub(super) const SERVER: &str = "
    select scale(0::money::numeric) as money_places, substring(1.5::money::text from '1([^0-9])5') as money_mark";

#[derive(Debug, Default, Deserialize)]
pub(super) struct Server {
    pub money_places: u8,
    /// The decimal mark by which it reads `money`.
    money_mark: Option<String>,
}

struct Postgres {
    address: Address,
    server: Server,
    session: Mutex<Session>,
}

pub(crate) async fn connect(address: &Address) -> Result<Arc<dyn Warehouse>> {
    let session = Session::new(Connector::new(address)?.connect().await?.with_locals(&[]).await?);
    let server = session.enclosed(session.connection.rows(SERVER, &[])).await?.pop().unwrap_or_default();
    Ok(Arc::new(Postgres { address: address.clone(), server, session: Mutex::new(session) }))
}

#[async_trait]
impl Warehouse for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn inserts_in_one_statement(&self) -> bool {
        true
    }

    async fn execute(&self, sql: &str) -> Result<u64> {
        self.session.lock().await.count(sql, settings_for(sql)).await
    }

    async fn query(&self, sql: &str) -> Result<Texts> {
        self.session.lock().await.texts(sql, Settings::OurSpellings).await
    }

    async fn execute_own(&self, sql: &str) -> Result<u64> {
        self.session.lock().await.count(sql, Settings::Ours).await
    }

    async fn query_own(&self, sql: &str) -> Result<Texts> {
        self.session.lock().await.texts(sql, Settings::Ours).await
    }

    async fn begin(&self) -> Result<()> {
        self.session.lock().await.begin().await
    }

    async fn commit(&self) -> Result<()> {
        self.session.lock().await.commit().await
    }

    async fn rollback(&self) -> Result<()> {
        self.session.lock().await.rollback().await
    }

    /// A session's lock would stay behind in a pooler's session.
    async fn lock(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    async fn describe(&self, table: &TableName) -> Result<Option<LiveTable>> {
        let mut session = self.session.lock().await;
        session.idle().await?;
        let found = session.enclosed(describe::table(&session.connection, table, self.server.money_places)).await?;
        drop(session);
        type_details::add(self, found).await
    }

    /// `TRUNCATE` gives a table another file. The counters may be seconds behind, and start again after a crash or a reset.
    async fn deletion_mark(&self, table: &TableName) -> Result<Option<String>> {
        let query = format!(
            "with recursive parts (id) as (
                 select {}::regclass::oid union select inhrelid from pg_inherits join parts on inhparent = id)
             select concat_ws(' ', extract(epoch from pg_postmaster_start_time()),
                 (select extract(epoch from stats_reset) from pg_stat_database where datname = current_database()),
                 hashtextextended(string_agg(concat(pg_relation_filenode(id), ':', pg_stat_get_tuples_deleted(id)), ' ' order by id), 0))
             from parts
             having current_setting('track_counts')::boolean and sum(pg_relation_size(id)) >= {LEAST_MARKED_BYTES}",
            Dialect::Postgres.text(&table.to_string())
        );
        Ok(self.query_own(&query).await?.concat().pop().flatten())
    }

    fn writer(self: Arc<Self>, table: &TableName, columns: &[LiveColumn]) -> Result<Box<dyn BulkWriter>> {
        Ok(Box::new(Writer::new(self, table, columns)))
    }
}

/// A statement that writes rows may run a table's defaults and triggers. Any other may turn stored values into text, or give
/// them a zone, and must do that as the rows that are loaded have it.
pub(super) fn settings_for(sql: &str) -> Settings {
    let writes_rows = starts_with_any(sql, &["insert", "update", "delete", "merge", "with", "do", "set"]);
    if writes_rows { Settings::Theirs } else { Settings::OurSpellings }
}

fn under_domains(ty: &Pg) -> &Pg {
    if let Kind::Domain(base) = ty.kind() { under_domains(base) } else { ty }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").field("address", &self.address).finish()
    }
}
