//! A database of a test's own.

use std::sync::Mutex;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tempfile::TempDir;

use crate::client::{Client, Session, System};
use crate::services::{fresh_name, port};

/// A fresh, empty database, which is dropped with the value.
#[derive(Debug)]
pub struct TestDatabase {
    name: String,
    client: Client,
    users: Mutex<Vec<String>>,
    _folder: Option<TempDir>,
}

impl TestDatabase {
    pub fn postgres() -> Self {
        Self::postgres_on(port("POSTGRES"))
    }

    pub fn postgres_on(port: u16) -> Self {
        Self::on_server(System::Postgres, port)
    }

    pub fn mariadb() -> Self {
        Self::mariadb_on(port("MARIADB"))
    }

    pub fn mariadb_on(port: u16) -> Self {
        Self::on_server(System::MySql, port)
    }

    /// Needs `scripts/test --heavy`.
    pub fn mysql8() -> Self {
        Self::on_server(System::MySql, port("MYSQL8"))
    }

    pub fn sqlite() -> Self {
        let name = fresh_name();
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(format!("{name}.db"));
        std::fs::write(&path, "").unwrap();
        let client = Client { system: System::Sqlite, port: 0, database: path.to_str().unwrap().into() };
        Self { name, client, users: Mutex::default(), _folder: Some(folder) }
    }

    /// On fakesnow, which makes a database and its schema `PUBLIC` at the first login. It has no [`Self::session`].
    pub fn snowflake() -> Self {
        let name = fresh_name().to_uppercase();
        let client = Client { system: System::Snowflake, port: port("FAKESNOW"), database: name.clone() };
        Self { name, client, users: Mutex::default(), _folder: None }
    }

    fn on_server(system: System, port: u16) -> Self {
        let name = fresh_name();
        let client = Client { system, port, database: name.clone() };
        let database = Self { name, client, users: Mutex::default(), _folder: None };
        database.server().run(&format!("create database {}", database.name));
        database
    }

    fn server(&self) -> Client {
        let database = if self.client.system == System::Postgres { "postgres" } else { "mysql" };
        Client { database: database.into(), ..self.client }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    #[track_caller]
    pub fn port(&self) -> u16 {
        assert!(self.client.system != System::Sqlite, "SQLite has no port");
        self.client.port
    }

    /// The address for the administrator, who has no password.
    pub fn url(&self) -> String {
        match self.client.system {
            System::Postgres => self.url_with("postgres"),
            System::MySql => self.url_with("root"),
            System::Sqlite => format!("sqlite:{}", self.client.database),
            System::Snowflake => self.url_as("admin", "unchecked"),
        }
    }

    /// The address for another login. The password is percent-encoded here.
    pub fn url_as(&self, user: &str, password: &str) -> String {
        self.url_with(&format!("{user}:{}", utf8_percent_encode(password, NON_ALPHANUMERIC)))
    }

    fn url_with(&self, login: &str) -> String {
        if self.client.system == System::Snowflake {
            return format!("snowflake://{login}@127.0.0.1:{}/{}/public?protocol=http", self.port(), self.name);
        }
        let scheme = if self.client.system == System::Postgres { "postgres" } else { "mysql" };
        format!("{scheme}://{login}@127.0.0.1:{}/{}", self.port(), self.name)
    }

    /// The administrator's `odbc:` address.
    pub fn odbc(&self) -> String {
        let Client { system, port, database } = &self.client;
        let place = format!("Server=127.0.0.1;Port={port};Database={database}");
        match system {
            System::Postgres => format!("odbc:Driver={{PostgreSQL Unicode}};{place};Uid=postgres;CommLog=0"),
            System::MySql => format!("odbc:Driver={{MariaDB Unicode}};{place};Uid=root"),
            System::Sqlite => format!("odbc:Driver={{SQLite3}};Database={database}"),
            System::Snowflake => panic!("fakesnow has no ODBC driver"),
        }
    }

    /// Runs statements on a new connection.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.client.run(sql);
    }

    /// A string for each row, with its values joined by `|`, and `null` for a null.
    ///
    /// The clients cannot pass a NUL on, so select such a value as hexadecimal.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        self.client.run(sql)
    }

    pub fn session(&self) -> Session {
        self.client.session()
    }

    /// The name of a new login that must give its password, and has no privileges yet.
    #[track_caller]
    pub fn user(&self, password: &str) -> String {
        let user = fresh_name();
        let password = password.replace('\\', r"\\").replace('\'', "''");
        self.execute(&match self.client.system {
            System::Postgres => format!("create role {user} login password E'{password}'"),
            System::MySql => format!("create user {user} identified by '{password}'"),
            System::Sqlite | System::Snowflake => panic!("SQLite and fakesnow have no logins"),
        });
        self.users.lock().unwrap().push(user.clone());
        user
    }
}

/// Errors are ignored, as a test may be failing already.
impl Drop for TestDatabase {
    fn drop(&mut self) {
        let name = &self.name;
        let server = self.server();
        let drop_database = match self.client.system {
            // The data of fakesnow goes when it stops, and dropping a database would disturb other tests' queries.
            System::Sqlite | System::Snowflake => return,
            System::Postgres => {
                let prepared = "select format('rollback prepared %L', gid) from pg_prepared_xacts";
                let _ = self.client.try_run(&format!("{prepared} where database = '{name}' \\gexec"));
                format!("drop database if exists {name} with (force);")
            }
            System::MySql => {
                let connections = format!("select id from information_schema.processlist where db = '{name}'");
                for id in server.try_run(&connections).unwrap_or_default() {
                    let _ = server.try_run(&format!("kill {id}"));
                }
                format!("set lock_wait_timeout = 10, foreign_key_checks = 0; drop database if exists {name};")
            }
        };
        let users = self.users.get_mut().unwrap().iter().map(|user| format!("drop user if exists {user};"));
        let _ = server.try_run(&(drop_database + &users.collect::<String>()));
    }
}
