//! Opens connections, with TLS and a known session.

use std::time::Duration;

use driftline_core::Result;
use futures::FutureExt;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, DriverError, OptsBuilder, Params, Row, SslOpts};
use rustls::CertificateError;

use super::errors::{explain, explain_connecting, tls_cause, unreachable};
use super::options::Options;
use super::tls::SslMode;
use crate::errors::connection_failed;

/// Lifts the limits that would end a long read or silently cut it short. MariaDB passes over `/*!50708`. The time
/// zone stays the server's, for views, defaults and triggers.
///
/// A sort looks at no more of a value than `max_sort_length`, and needs room for fifteen such keys. MySQL pads each
/// key to that length, so it gets less than MariaDB.
pub(crate) const LIMITS: &str = "set autocommit = 1, sql_quote_show_create = 1, sql_auto_is_null = 0,
        sql_select_limit = 18446744073709551615, sql_big_selects = 1,
        net_write_timeout = 86400, wait_timeout = 604800, lock_wait_timeout = 60,
        max_sort_length = cast(greatest(@@max_sort_length, 65536 /*M!100500 , 262144 */) as unsigned),
        sort_buffer_size = cast(greatest(@@sort_buffer_size, 33554432) as unsigned)
        /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */
        /*M!100300 , idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */
        /*M!100100 , max_error_count = 65535 */";

/// MySQL may deny this. Warnings that it then does not list are still counted.
pub(crate) const MORE_WARNINGS: &str = "set max_error_count = 65535";

/// The protocol's own limit. A row can be longer than the server's `max_allowed_packet`.
const LONGEST_ROW: usize = 1 << 30;

#[derive(Debug, Default)]
pub(crate) struct Server {
    pub is_mariadb: bool,
    pub version: (u16, u16, u16),
    /// Its clocks may go back, and it passes a view's `TIMESTAMP` through local time, as MySQL does.
    pub has_ambiguous_instants: bool,
    /// The same by whatever way it is reached.
    pub name: String,
}

#[derive(Debug)]
pub(crate) struct Connector {
    pub options: Options,
    pub server: Server,
    tls: Option<SslOpts>,
    /// Statements that each session runs first.
    setup: String,
}

impl Connector {
    /// Makes a first connection, which settles how the later ones are made.
    pub(crate) async fn new(options: Options, setup: String) -> Result<(Self, Connection)> {
        let tls = if options.socket.is_some() { None } else { options.tls.for_driver()? };
        let mut connector = Self { tls, options, server: Server::default(), setup };
        let mut attempt = connector.attempt().await?;
        if let Err(error) = &attempt
            && connector.adapt_tls(error)
        {
            attempt = connector.attempt().await?;
        }
        let mut connection = attempt.map_err(explain_connecting)?;
        connector.server = connection.server().await.map_err(explain)?;
        connector.finish_setup(&mut connection).await?;
        Ok((connector, connection))
    }

    pub(crate) fn database(&self) -> Option<&str> {
        self.options.database.as_deref()
    }

    pub(crate) async fn open(&self) -> Result<Connection> {
        let mut connection = self.attempt().await?.map_err(explain_connecting)?;
        self.finish_setup(&mut connection).await?;
        Ok(connection)
    }

    async fn finish_setup(&self, connection: &mut Connection) -> Result<()> {
        if let Some(expected) = self.options.tls.only_version.filter(|_| self.tls.is_some()) {
            let status = connection.rows("show session status like 'Ssl_version'", ()).await.map_err(explain)?.pop();
            let (_, spoken): (String, String) = status.unwrap_or_default();
            if !spoken.eq_ignore_ascii_case(expected) {
                return Err(connection_failed(format!("the server chose {spoken}, which `tls-version` does not list"))
                    .with_hint("add it to the list, or change the server's tls_version"));
            }
        }
        if !self.server.is_mariadb {
            let _ = connection.run(MORE_WARNINGS).await;
        }
        Ok(())
    }

    async fn attempt(&self) -> Result<mysql_async::Result<Connection>> {
        let options = &self.options;
        let builder = OptsBuilder::default()
            .ip_or_hostname(&options.host)
            .tcp_port(options.port)
            .socket(options.socket.as_ref())
            .prefer_socket(false)
            .user(options.user.as_ref())
            .pass(options.password.as_ref())
            .db_name(options.database.as_ref())
            .ssl_opts(self.tls.clone())
            .tcp_keepalive(Some(Duration::from_secs(60)))
            .max_allowed_packet(Some(LONGEST_ROW))
            .init(vec![format!("set names utf8mb4; {LIMITS}; {}", self.setup)]);
        tracing::debug!(host = %options.host, port = options.port, tls = self.tls.is_some(), "connecting to MySQL");
        let connected = tokio::time::timeout(options.connect_timeout, Conn::new(builder)).await;
        let seconds = options.connect_timeout.as_secs();
        let connected = connected.map_err(|_| unreachable(format!("no answer in {seconds} s (`connect-timeout`)")))?;
        Ok(connected.map(|driver| Connection(Some(driver))))
    }

    /// Whether the mode allows another try after this error, for which it changes the settings.
    fn adapt_tls(&mut self, error: &mysql_async::Error) -> bool {
        match (self.options.tls.mode, error) {
            (SslMode::Preferred, mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)) => self.tls = None,
            // The driver's switch for not checking the name looks for a message that rustls no longer gives.
            // So the certificate is asked for a name that it has, and its chain is checked as ever.
            (SslMode::VerifyCa, _) => match name_in_certificate(error) {
                Some(name) => self.tls = self.tls.take().map(|tls| tls.with_danger_tls_hostname_override(Some(name))),
                None => return false,
            },
            _ => return false,
        }
        true
    }
}

fn name_in_certificate(error: &mysql_async::Error) -> Option<String> {
    let rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }) =
        tls_cause(error)?
    else {
        return None;
    };
    presented.iter().find_map(|name| {
        let name = name.strip_prefix("DnsName(").or_else(|| name.strip_prefix("IpAddress("))?;
        Some(name.trim_matches(['"', ')']).replace('*', "any"))
    })
}

/// Closes at once when dropped. The driver's own would first read all that is left of a result.
#[derive(Debug)]
pub(crate) struct Connection(Option<Conn>);

impl Connection {
    pub(crate) fn driver(&mut self) -> mysql_async::Result<&mut Conn> {
        self.0.as_mut().ok_or_else(|| DriverError::ConnectionClosed.into())
    }

    /// For a use that takes the connection over.
    pub(crate) fn into_driver(mut self) -> mysql_async::Result<Conn> {
        self.0.take().ok_or_else(|| DriverError::ConnectionClosed.into())
    }

    /// Takes several statements, so it is not for SQL that a user wrote.
    pub(crate) async fn run(&mut self, sql: &str) -> mysql_async::Result<()> {
        self.driver()?.query_drop(sql).await
    }

    /// The rows of one prepared statement.
    pub(crate) async fn rows<T: FromRow>(
        &mut self,
        sql: &str,
        params: impl Into<Params>,
    ) -> mysql_async::Result<Vec<T>> {
        let params: Params = params.into();
        let rows: Vec<Row> = self.driver()?.exec(sql, params).await?;
        let convert = |row| T::from_row_opt(row).map_err(|error| DriverError::FromRow { row: error.0 }.into());
        rows.into_iter().map(convert).collect()
    }

    /// Has a statement checked and described, and does not run it.
    pub(crate) async fn describe(&mut self, sql: &str) -> mysql_async::Result<mysql_async::Statement> {
        let driver = self.driver()?;
        let statement = driver.prep(sql).await?;
        driver.close(statement.clone()).await?;
        Ok(statement)
    }

    async fn server(&mut self) -> mysql_async::Result<Server> {
        const FACTS: &str = "select version() like '%MariaDB%', concat(@@hostname, ':', @@port)";
        let (is_mariadb, mut name): (bool, String) = self.rows(FACTS, ()).await?.pop().unwrap_or_default();
        let mut has_ambiguous_instants = false;
        if !is_mariadb {
            const MORE: &str = "select @@server_uuid, if(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)";
            let zone: String;
            (name, zone) = self.rows(MORE, ()).await?.pop().unwrap_or_default();
            has_ambiguous_instants = !zone.starts_with(['+', '-']) && !zone.ends_with("UTC");
        }
        Ok(Server { is_mariadb, has_ambiguous_instants, version: self.driver()?.server_version(), name })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // One poll says goodbye on an idle connection, and marks a busy one as closed.
        if let Some(driver) = self.0.take() {
            driver.disconnect().now_or_never();
        }
    }
}
