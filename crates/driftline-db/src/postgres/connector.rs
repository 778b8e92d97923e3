//! Finds a host that takes the login, and opens connections to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use driftline_core::Result;
use tokio::sync::mpsc;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};

use super::connection::Connection;
use super::settings::{Host, Settings};
use super::tls::{self, Encryption};
use super::wire::{Handshake, WireState};
use super::{errors, passfile};
use crate::Address;
use crate::errors::connection_failed;

const CONNECT_SECONDS: i64 = 15;
const STANDBY: &str = "pg_catalog.pg_is_in_recovery()";
const ANY: &str = "true";
/// For each `target_session_attrs`, the conditions to look for among the hosts, best first.
const ROLES: [(&str, &[&str]); 6] = [
    ("any", &[ANY]),
    ("read-write", &["not pg_catalog.current_setting('transaction_read_only')::boolean"]),
    ("read-only", &["pg_catalog.current_setting('transaction_read_only')::boolean"]),
    ("primary", &["not pg_catalog.pg_is_in_recovery()"]),
    ("standby", &[STANDBY]),
    ("prefer-standby", &[STANDBY, ANY]),
];

pub(crate) struct Connector {
    pub address: Address,
    /// Each host with its login.
    hosts: Vec<(Host, Config)>,
    attempts: Vec<Encryption>,
    roles: &'static [&'static str],
    timeout: Duration,
    /// Why the password file was passed over.
    passfile_fault: Option<String>,
    /// The host that last answered is tried first, so that all connections reach one server.
    last_host: AtomicUsize,
}

impl Connector {
    pub(crate) fn new(address: &Address) -> Result<Self> {
        let settings = Settings::new(address.reveal(), |name| std::env::var(name).ok(), dirs::home_dir());
        settings.and_then(|settings| Self::with(address, &settings)).map_err(|error| error.in_file(address))
    }

    fn with(address: &Address, settings: &Settings) -> Result<Self> {
        settings.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        let passfile = settings.file("passfile", ".pgpass").filter(|_| settings.get("password").is_none());
        let passfile = passfile.map(|path| passfile::read(&path));
        let passwords = passfile.as_ref().and_then(|file| file.as_deref().ok()).unwrap_or_default();
        let hosts = settings.hosts()?.into_iter().map(|host| Ok((host.clone(), config(settings, &host, passwords)?)));
        let hosts = hosts.collect::<Result<Vec<_>>>()?;
        let uses_tcp = hosts.iter().any(|(host, _)| host.socket().is_none());
        let seconds = settings.number("connect_timeout")?.unwrap_or(CONNECT_SECONDS);
        Ok(Self {
            address: address.clone(),
            hosts,
            attempts: if uses_tcp { tls::attempts(settings)? } else { Vec::new() },
            roles: settings.choice("target_session_attrs", &ROLES)?.unwrap_or(&[ANY]),
            timeout: if seconds > 0 { Duration::from_secs(seconds.unsigned_abs()) } else { Duration::MAX },
            passfile_fault: passfile.and_then(Result::err),
            last_host: AtomicUsize::new(0),
        })
    }

    /// The host that last answered.
    pub(crate) fn host(&self) -> String {
        self.hosts.get(self.last_host.load(Ordering::Relaxed)).map_or(String::new(), |(host, _)| name(host))
    }

    /// A connection in the server's own settings: see [`Connection::with_locals`].
    pub(crate) async fn connect(&self) -> Result<Connection> {
        let first = self.last_host.load(Ordering::Relaxed);
        let mut failure = None;
        for role in self.roles {
            for (at, (host, config)) in self.hosts.iter().enumerate().cycle().skip(first).take(self.hosts.len()) {
                let timed_out =
                    || errors::unreachable(&name(host), format!("no answer in {} s", self.timeout.as_secs()));
                let login = tokio::time::timeout(self.timeout, self.log_in(host, config)).await;
                match login.unwrap_or_else(|_| Err(timed_out())) {
                    Ok(connection) if *role == ANY || connection.value::<bool>(role).await? => {
                        tracing::debug!(host = name(host), "connected to PostgreSQL");
                        self.last_host.store(at, Ordering::Relaxed);
                        return Ok(connection);
                    }
                    Ok(_) => {}
                    Err(error) if error.is_transient() => failure = Some(error),
                    Err(error) => return Err(error.in_file(&self.address)),
                }
            }
        }
        let no_such_role = || connection_failed("no host is of the kind that `target_session_attrs` asks for");
        Err(failure.unwrap_or_else(no_such_role).in_file(&self.address))
    }

    async fn log_in(&self, host: &Host, config: &Config) -> Result<Connection> {
        let explain =
            |error: &tokio_postgres::Error| errors::explain_login(error, &name(host), self.passfile_fault.as_deref());
        let (sender, runs) = mpsc::unbounded_channel();
        let encrypted = Arc::<AtomicBool>::default();
        let state = Arc::<WireState>::default();
        let handshake = |encryption: &Encryption| Handshake {
            host: host.name.clone(),
            encryption: encryption.clone(),
            runs: sender.clone(),
            state: Arc::clone(&state),
            encrypted: Arc::clone(&encrypted),
        };
        #[cfg(unix)]
        if let Some(path) = host.socket() {
            let socket = tokio::net::UnixStream::connect(path).await;
            let socket = socket.map_err(|error| errors::unreachable(&name(host), error))?;
            let opened = config.connect_raw(socket, handshake(&Encryption::None)).await;
            return Ok(Connection::start(&self.address, opened.map_err(|error| explain(&error))?, runs, state));
        }
        let mut first_refusal = None;
        for encryption in &self.attempts {
            let error = match config.connect(handshake(encryption)).await {
                Ok(opened) => return Ok(Connection::start(&self.address, opened, runs, state)),
                Err(error) => error,
            };
            // Only TLS itself, or a rule in pg_hba.conf, can go otherwise with the other kind of attempt.
            if !errors::is_tls(&error) && errors::state(&error) != "28000" {
                return Err(explain(&error));
            }
            first_refusal.get_or_insert_with(|| explain(&error));
            if matches!(encryption, Encryption::IfOffered(_)) && !encrypted.load(Ordering::Relaxed) {
                break;
            }
        }
        Err(first_refusal.unwrap_or_else(|| connection_failed("this system has no Unix sockets")))
    }
}

fn name(host: &Host) -> String {
    host.socket().map_or_else(|| format!("{}:{}", host.name, host.port), |path| path.display().to_string())
}

fn config(settings: &Settings, host: &Host, passwords: &str) -> Result<Config> {
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let positive = |option, usual: u32| settings.number(option).map(|given| given.filter(|n| *n > 0).unwrap_or(usual));
    let application = settings.get("application_name").or(settings.get("fallback_application_name"));
    let mut config = Config::new();
    // These two make tokio-postgres hand every socket to our `Handshake` untouched.
    config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
    config
        .host(&host.name)
        .port(host.port)
        .application_name(application.unwrap_or("driftline"))
        .channel_binding(settings.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer))
        .keepalives(settings.number::<u32>("keepalives")? != Some(0))
        .keepalives_idle(Duration::from_secs(positive("keepalives_idle", 30)?.into()))
        .keepalives_interval(Duration::from_secs(positive("keepalives_interval", 10)?.into()))
        .keepalives_retries(positive("keepalives_count", 6)?);
    if let Some(address) = host.address {
        config.hostaddr(address);
    }
    if let Some(millis) = settings.number("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(millis));
    }
    if let Some(user) = settings.get("user") {
        config.user(user);
    }
    if let Some(database) = settings.get("dbname") {
        config.dbname(database);
    }
    if let Some(options) = settings.get("options") {
        config.options(options);
    }

    let system_user = std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).unwrap_or_default();
    let user = settings.get("user").unwrap_or(&system_user);
    let stored = || {
        passfile::find(passwords, [host.alias(), &host.port.to_string(), settings.get("dbname").unwrap_or(user), user])
    };
    if let Some(password) = settings.get("password").map(String::from).or_else(stored) {
        config.password(password);
    }
    Ok(config)
}
