//! The replication slot that holds the log back, and the connection that works it.
//!
//! Its plugin needs no publication. One would make the application's own updates fail, should a table lose its key.

use std::time::Duration;

use driftline_core::{Error, Opt, Result};
use serde::Deserialize;
use tokio_postgres::types::PgLsn;

use crate::Address;
use crate::change_log::unavailable;
use crate::postgres::connection::Connection;
use crate::postgres::connector::Connector;
use crate::postgres::errors;
use crate::postgres::sql::literal;

const SERVER: &str = "
    select current_setting('wal_level') as wal_level, pg_is_in_recovery() as is_standby,
           (select oid::int8 from pg_database where datname = current_database()) as database";
/// The columns that tell of an invalid slot differ between versions.
const SLOT: &str = "
    select confirmed_flush_lsn::text as confirmed,
           coalesce(pg_wal_lsn_diff(pg_current_wal_lsn(), restart_lsn), 0)::int8 as held,
           restart_lsn is null or confirmed_flush_lsn is null or to_jsonb(s) ->> 'invalidation_reason' is not null
               or (to_jsonb(s) ->> 'wal_status' = 'lost') is true as is_lost
    from pg_replication_slots s where slot_name::text = $1";
const ENDS: &str = "
    select pg_current_wal_flush_lsn()::text as flushed, pg_current_wal_insert_lsn()::text as written,
           left(pg_walfile_name(pg_current_wal_lsn()), 8) as timeline, (extract(epoch from clock_timestamp()) * 1e6)::int8 as clock";
/// Longer than a server takes, by default, to flush a commit that did not wait for that.
const FLUSH_TIME: Duration = Duration::from_millis(700);

#[derive(Deserialize)]
struct Server {
    wal_level: String,
    is_standby: bool,
    database: u32,
}

#[derive(Deserialize)]
pub(super) struct SlotState {
    pub confirmed: Option<String>,
    pub held: i64,
    is_lost: bool,
}

/// How far the log goes.
#[derive(Deserialize)]
pub(super) struct End {
    pub flushed: String,
    written: String,
    pub timeline: String,
    pub clock: i64,
}

pub(super) struct Slot {
    pub name: String,
    pub connection: Connection,
    server: Server,
}

impl Slot {
    /// It need not exist. A slot's name is the whole server's, so it takes in the database.
    pub(super) async fn named(address: &Address, name: &str) -> Result<Self> {
        let connection = Connector::new(address)?.connect().await?.with_locals(&[]).await?;
        let server: Option<Server> = in_transaction(&connection, connection.rows(SERVER, &[])).await?.pop();
        let server = server.ok_or_else(|| connection.failed("the server does not describe itself"))?;
        Ok(Self { name: format!("driftline_{name}_{}", server.database), connection, server })
    }

    pub(super) fn check_settings(&self) -> Result<()> {
        let refuse = |cause: &str, hint: &str| {
            Err(unavailable(cause, format!("{hint}; {} needs no setting", Opt::Cursor))
                .in_file(self.connection.address()))
        };
        if self.server.is_standby {
            return refuse("the server is a standby", "follow the log of its primary");
        }
        if self.server.wal_level != "logical" {
            let cause = format!("the server's wal_level is {}, and its log shows no rows", self.server.wal_level);
            return refuse(&cause, "run ALTER SYSTEM SET wal_level = logical, and restart the server");
        }
        Ok(())
    }

    /// Waits for any other reader of the slot. The lock lasts as long as the connection that this gives.
    pub(super) async fn lock(&self) -> Result<Connection> {
        let holder = Connector::new(self.connection.address())?.connect().await?.with_locals(&[]).await?;
        let lock =
            format!("select pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended({}, 0))", literal(&self.name));
        holder.execute(&format!("{} {lock}", begin(&holder))).await.map(|()| holder)
    }

    pub(super) async fn state(&self) -> Result<Option<SlotState>> {
        Ok(in_transaction(&self.connection, self.connection.rows(SLOT, &[&self.name])).await?.pop())
    }

    /// Says whether it had to be made. That waits for the transactions that are writing.
    pub(super) async fn ensure(&self) -> Result<bool> {
        match self.state().await? {
            Some(state) if !state.is_lost => return Ok(false),
            Some(_) => self.remove().await?,
            None => {}
        }
        tracing::info!(slot = self.name, "making a replication slot");
        self.call("pg_create_logical_replication_slot", ", 'test_decoding'").await.map(|()| true)
    }

    pub(super) async fn remove(&self) -> Result<()> {
        self.call("pg_drop_replication_slot", "").await
    }

    pub(super) async fn advance(&self, to: PgLsn) -> Result<()> {
        self.call("pg_replication_slot_advance", &format!(", '{to}'")).await
    }

    async fn call(&self, function: &str, more_arguments: &str) -> Result<()> {
        let connection = &self.connection;
        let call = format!(
            "{} select pg_catalog.{function}({}{more_arguments}); commit",
            begin(connection),
            literal(&self.name)
        );
        connection.client.batch_execute(&call).await.map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &tokio_postgres::Error) -> Error {
        let hint = match errors::state(error) {
            "42501" => "run ALTER ROLE … REPLICATION for this login",
            "53400" | "55000" => "raise max_replication_slots, or drop a slot that nothing uses",
            "58P01" => "install PostgreSQL's contrib modules, which have the plugin test_decoding",
            // The server has yet to notice that the last reader is gone.
            "55006" => return self.connection.explain(error).transient(),
            _ => return self.connection.explain(error),
        };
        let cause = error.as_db_error().map_or("", |refusal| refusal.message());
        unavailable(format!("the replication slot {} cannot be used: {cause}", self.name), hint)
            .in_file(self.connection.address())
    }

    /// Only what is flushed can be read, and a commit need not wait for that.
    pub(super) async fn end(&self) -> Result<End> {
        let end = self.end_now().await?;
        if end.flushed == end.written {
            return Ok(end);
        }
        let flush = "begin read write; set local synchronous_commit = local;
            select pg_catalog.pg_logical_emit_message(true, 'driftline', ''::pg_catalog.text); commit";
        if self.connection.execute(flush).await.is_err() {
            self.connection.execute("rollback").await?;
            tokio::time::sleep(FLUSH_TIME).await;
        }
        self.end_now().await
    }

    async fn end_now(&self) -> Result<End> {
        let end = in_transaction(&self.connection, self.connection.rows(ENDS, &[])).await?.pop();
        end.ok_or_else(|| self.connection.failed("the server does not say how far its log goes"))
    }
}

pub(super) fn begin(connection: &Connection) -> String {
    format!("begin isolation level read committed; {}", connection.locals.opening)
}

async fn in_transaction<T>(connection: &Connection, work: impl Future<Output = Result<T>>) -> Result<T> {
    connection.execute(&begin(connection)).await?;
    let outcome = work.await?;
    connection.execute("commit").await.map(|()| outcome)
}
