//! Opens connections, with a session whose text for dates and numbers is known.

use std::path::{Path, PathBuf};

use arrow::array::{Array, AsArray};
use driftline_core::Result;
use driftline_ddl::Dialect;
use odbc_api::handles::AsStatementRef;
use odbc_api::{ConnectionOptions, Cursor, environment};

use super::buffers::{self, Form};
use super::errors::{explain, explain_connecting};
use super::fetch;
use crate::Address;
use crate::blocking::at_once;
use crate::errors::database_failed;
use crate::postgres::locals::Locals;
use crate::warehouse::Texts;

const LOGIN_SECONDS: u32 = 30;
/// Distributions register drivers by bare file names, which only their own driver manager looks for here.
const DRIVER_FOLDERS: [&str; 5] = [
    "/usr/lib/x86_64-linux-gnu/odbc",
    "/usr/lib/aarch64-linux-gnu/odbc",
    "/usr/lib64",
    "/usr/lib/odbc",
    "/usr/lib64/unixODBC",
];

#[derive(Debug)]
pub(crate) struct Connection {
    pub driver: odbc_api::Connection<'static>,
    /// What the system calls itself.
    pub system: String,
    /// `None` for a system of which only ODBC's own answers are known.
    pub dialect: Option<Dialect>,
    pub catalog: String,
    /// PostgreSQL's.
    pub locals: Locals,
    /// MySQL's `SHOW WARNINGS` works.
    pub(super) shows_warnings: bool,
    quote: Option<char>,
}

impl Connection {
    pub(crate) fn open(address: &Address) -> Result<Self> {
        let driver = connect(&address.reveal()["odbc:".len()..])?;
        let system = driver.database_management_system_name().map_err(explain)?;
        let quote = driver.identifier_quote_char().map_err(explain)?;
        let catalog = driver.current_catalog().unwrap_or_default();
        let dialect = dialect_of(&system);
        tracing::debug!(%address, system, "connected through ODBC");
        let mut connection =
            Self { driver, system, dialect, catalog, locals: Locals::default(), shows_warnings: false, quote };
        // The session keeps its zone, by which views and defaults go.
        let settings: &[&str] = match connection.dialect {
            // The driver has just set this for the session, which may be a pooler's.
            Some(Dialect::Postgres) => &["reset extra_float_digits"],
            Some(Dialect::Oracle) => &["alter session set nls_numeric_characters = '.,' \
                 nls_date_format = 'YYYY-MM-DD HH24:MI:SS' nls_timestamp_format = 'YYYY-MM-DD HH24:MI:SS.FF' \
                 nls_timestamp_tz_format = 'YYYY-MM-DD HH24:MI:SS.FFTZH:TZM'"],
            // Without these, SQL Server cuts long values on their way out and on their way in.
            Some(Dialect::Mssql) => &["set textsize -1", "set ansi_warnings on"],
            _ => &[],
        };
        for sql in settings {
            connection.execute(sql)?;
        }
        match dialect {
            Some(Dialect::Postgres) => connection.locals = at_once(Locals::find(&connection, None, &[]))?,
            Some(Dialect::Mysql) => connection.shows_warnings = connection.set_up_mysql()?,
            _ => {}
        }
        Ok(connection)
    }

    pub(crate) fn quote(&self, name: &str) -> String {
        match (self.dialect, self.quote) {
            (Some(dialect), _) => dialect.quote(name),
            (None, Some(mark)) => format!("{mark}{}{mark}", name.replace(mark, &format!("{mark}{mark}"))),
            (None, None) => name.into(),
        }
    }

    /// Gives the number of rows that the statement matched. In SQL Server, the counts of its triggers come first.
    pub(crate) fn execute(&self, sql: &str) -> Result<u64> {
        let mut statement = self.driver.preallocate().map_err(explain)?;
        Ok(buffers::execute(&mut statement.as_stmt_ref(), self.sendable(sql)?)?.pop().unwrap_or(0))
    }

    pub(crate) fn query(&self, sql: &str) -> Result<Texts> {
        let cursor = self.driver.execute(self.sendable(sql)?, (), None).map_err(explain)?;
        cursor.map_or(Ok(Vec::new()), |cursor| self.rows(cursor))
    }

    /// For a part of the catalogue that older versions lack, or that the login may not read. It then gives nothing.
    pub(crate) fn query_if_known(&self, sql: &str) -> Result<Texts> {
        match self.driver.execute(self.sendable(sql)?, (), None) {
            Err(odbc_api::Error::Diagnostics { record, .. }) if record.state.0.starts_with(b"42") => Ok(Vec::new()),
            outcome => outcome.map_err(explain)?.map_or(Ok(Vec::new()), |cursor| self.rows(cursor)),
        }
    }

    /// All of a small result, each value whole.
    pub(crate) fn rows(&self, mut cursor: impl Cursor) -> Result<Texts> {
        let width = cursor.num_result_cols().map_err(explain)?.cast_unsigned();
        let mut rows = Vec::new();
        fetch::by_values(cursor, &vec![self.text_form(); width.into()], &mut |arrays| {
            let columns: Vec<_> = arrays.iter().map(AsArray::as_string::<i32>).collect();
            for row in 0..columns.first().map_or(0, |column| column.len()) {
                rows.push(columns.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row).into())).collect());
            }
            Ok(())
        })?;
        Ok(rows)
    }

    /// MariaDB's driver takes a UTF-16 unit whose low byte is D8 to DB, as that of `Ø` is, for half of a pair. It then
    /// cuts a value short or reads past its end, so values go as UTF-8.
    pub(crate) fn text_form(&self) -> Form {
        if self.dialect == Some(Dialect::Mysql) { Form::Utf8 } else { Form::Utf16 }
    }

    /// A statement always goes as UTF-16.
    pub(crate) fn sendable<'a>(&self, sql: &'a str) -> Result<&'a str> {
        match sql.chars().find(|letter| self.system == "MariaDB" && matches!(u32::from(*letter) & 0xFF, 0xD8..=0xDB)) {
            Some(letter) => {
                Err(database_failed(format!("MariaDB's ODBC driver garbles a statement that holds `{letter}`"))
                    .with_hint("use a mysql:// address"))
            }
            None => Ok(sql),
        }
    }

    pub(crate) fn value(&self, sql: &str) -> Result<Option<String>> {
        Ok(self.query(sql)?.into_iter().flatten().next().flatten())
    }

    /// The schema in which a bare name is looked for.
    pub(crate) fn own_schema(&self) -> Result<Option<String>> {
        self.value(match self.dialect {
            Some(Dialect::Postgres) => "select pg_catalog.current_schema()",
            Some(Dialect::Redshift | Dialect::Snowflake) => "select current_schema()",
            Some(Dialect::Mysql) => "select database()",
            Some(Dialect::Mssql) => "select schema_name()",
            Some(Dialect::Oracle) => "select sys_context('USERENV', 'CURRENT_SCHEMA') from sys.dual",
            Some(Dialect::Db2) => "select rtrim(current schema) from sysibm.sysdummy1",
            _ => return Ok(None),
        })
    }
}

/// A transaction that is open would keep the driver from disconnecting.
impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.driver.rollback();
    }
}

fn connect(attributes: &str) -> Result<odbc_api::Connection<'static>> {
    let lower = attributes.to_ascii_lowercase();
    // Without this, psqlODBC holds a whole result in memory.
    let streams = lower.contains("postgres") && lower.contains("driver") && !lower.contains("usedeclarefetch");
    let attributes = format!("{}{attributes}", if streams { "UseDeclareFetch=1;Fetch=4096;" } else { "" });
    let attempt = |attributes: &str| {
        let options = ConnectionOptions { login_timeout_sec: Some(LOGIN_SECONDS), ..ConnectionOptions::default() };
        environment()?.connect_with_connection_string(attributes, options)
    };
    let connected = attempt(&attributes).or_else(|error| match find_driver(&error) {
        Some(library) => attempt(&with_driver(&attributes, &library)),
        None => Err(error),
    });
    connected.map_err(|error| explain_connecting(&error, &attributes))
}

/// The library that the driver manager could not open, if it is in one of the usual folders.
fn find_driver(error: &odbc_api::Error) -> Option<PathBuf> {
    let message = error.to_string();
    let (_, rest) = message.split_once("Can't open lib '")?;
    let name = rest.split('\'').next()?;
    DRIVER_FOLDERS.iter().map(|folder| Path::new(folder).join(name)).find(|path| path.is_file())
}

fn with_driver(attributes: &str, library: &Path) -> String {
    let is_driver = |pair: &&str| pair.split('=').next().is_some_and(|key| key.trim().eq_ignore_ascii_case("driver"));
    let others: Vec<&str> = attributes.split(';').filter(|pair| !is_driver(pair)).collect();
    format!("Driver={};{}", library.display(), others.join(";"))
}

fn dialect_of(system: &str) -> Option<Dialect> {
    const NAMES: [(&str, Dialect); 9] = [
        ("postgres", Dialect::Postgres),
        ("mysql", Dialect::Mysql),
        ("mariadb", Dialect::Mysql),
        ("sqlite", Dialect::Sqlite),
        ("microsoft sql server", Dialect::Mssql),
        ("oracle", Dialect::Oracle),
        ("db2", Dialect::Db2),
        ("snowflake", Dialect::Snowflake),
        ("redshift", Dialect::Redshift),
    ];
    let system = system.to_ascii_lowercase();
    NAMES.iter().find(|(name, _)| system.contains(name)).map(|(_, dialect)| *dialect)
}
