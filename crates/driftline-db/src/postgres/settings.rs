//! libpq's connection options: from the URL, else from the `PG*` variables, else its defaults.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use driftline_core::Result;
use percent_encoding::percent_decode_str;

use crate::errors::invalid_address;

/// Each option with the variable that stands in for it, if any.
const OPTIONS: [(&str, &str); 29] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("fallback_application_name", ""),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
];
/// Options that change neither which database is reached nor how safely.
const IGNORED: [&str; 4] = ["client_encoding", "load_balance_hosts", "sslcompression", "sslsni"];
/// To pass over one of these would reach another database, or check less than was asked for.
const REFUSED_VARIABLES: [&str; 3] = ["PGSERVICE", "PGREQUIREAUTH", "PGREQUIREPEER"];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// It holds the password, so it has no `Debug`, and its errors quote no value.
pub(crate) struct Settings {
    values: HashMap<String, String>,
    home: Option<PathBuf>,
}

/// One of the hosts to try.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    /// A name, an address, or the folder of a Unix socket.
    pub name: String,
    pub address: Option<std::net::IpAddr>,
    pub port: u16,
}

impl Host {
    pub(crate) fn socket(&self) -> Option<PathBuf> {
        let is_folder = self.name.starts_with('/') && self.address.is_none();
        is_folder.then(|| Path::new(&self.name).join(format!(".s.PGSQL.{}", self.port)))
    }

    /// What a password file calls it.
    pub(crate) fn alias(&self) -> &str {
        if SOCKET_FOLDERS.contains(&self.name.as_str()) { "localhost" } else { &self.name }
    }
}

impl Settings {
    pub(crate) fn new(url: &str, variable: impl Fn(&str) -> Option<String>, home: Option<PathBuf>) -> Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        if let Some(name) = REFUSED_VARIABLES.iter().find(|name| variable(name).is_some()) {
            return Err(invalid_address(format!("{name} is set, and is not supported"))
                .with_hint("unset it for this command, and give the connection's options in the URL"));
        }
        let mut values = parse(url)?;
        values.retain(|key, value| !(value.is_empty() || (key == "port" && value.bytes().all(|byte| byte == b','))));
        for (option, name) in OPTIONS.into_iter().filter(|(_, name)| !name.is_empty()) {
            if let Some(value) = variable(name) {
                values.entry(option.into()).or_insert(value);
            }
        }
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            values.entry("sslmode".into()).or_insert_with(|| "require".into());
        }
        Ok(Self { values, home })
    }

    pub(crate) fn get(&self, option: &str) -> Option<&str> {
        self.values.get(option).map(String::as_str)
    }

    pub(crate) fn number<T: FromStr>(&self, option: &str) -> Result<Option<T>> {
        self.get(option).map(|value| number(option, value)).transpose()
    }

    /// What the option's word stands for, if it is given.
    pub(crate) fn choice<T: Copy>(&self, option: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let find = |given: &str| choices.iter().find(|(word, _)| *word == given).map(|(_, choice)| *choice);
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        let wrong = || invalid_address(format!("`{option}` must be one of: {}", words()));
        self.get(option).map(|given| find(given).ok_or_else(wrong)).transpose()
    }

    /// The file that the option names, else the usual one in the home folder if that exists.
    pub(crate) fn file(&self, option: &str, usual: &str) -> Option<PathBuf> {
        let usual = || self.home.as_ref().map(|home| home.join(usual)).filter(|path| path.exists());
        self.get(option).map(PathBuf::from).or_else(usual)
    }

    pub(crate) fn hosts(&self) -> Result<Vec<Host>> {
        let list = |option| self.get(option).map_or(Vec::new(), |list| list.split(',').collect());
        let names = list("host");
        let addresses = list("hostaddr");
        let ports = list("port");
        let count = names.len().max(addresses.len()).max(1);
        if ![0, count].contains(&names.len())
            || ![0, count].contains(&addresses.len())
            || ![0, 1, count].contains(&ports.len())
        {
            return Err(invalid_address("the lists of hosts, addresses and ports differ in length"));
        }
        let host = |at: usize| {
            let [name, address, port] = [names.get(at), addresses.get(at), ports.get(at).or(ports.first())]
                .map(|item| item.copied().filter(|item| !item.is_empty()));
            let port = port.map_or(Ok(5432), |port| number("port", port))?;
            let ip = address.map(|address| number("hostaddr", address)).transpose()?;
            let host = |name: &str| Host { name: name.into(), address: ip, port };
            let local = || SOCKET_FOLDERS.into_iter().find(|name| host(name).socket().is_some_and(|at| at.exists()));
            Ok(host(name.or(address).or_else(local).unwrap_or("localhost")))
        };
        (0..count).map(host).collect()
    }
}

fn number<T: FromStr>(option: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| invalid_address(format!("`{option}` is not a valid number")))
}

fn is_option(key: &str) -> bool {
    ["ssl", "requiressl"].contains(&key) || IGNORED.contains(&key) || OPTIONS.iter().any(|(option, _)| *option == key)
}

/// The `url` crate takes neither several hosts nor an empty one.
fn parse(url: &str) -> Result<HashMap<String, String>> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    // A password may hold a bare `@`, `/` or `?`, and no part of it may be taken for something that errors quote.
    let starts_options = |at: &usize| rest[at + 1..].split_once('=').is_some_and(|(key, _)| is_option(key));
    let options = rest.match_indices('?').map(|(at, _)| at).find(starts_options).unwrap_or(rest.len());
    let (login, rest) = rest[..options].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
    let (names, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(name_and_port).unzip();
    let names = names.join(",");
    let ports = ports.join(",");
    let mut pairs = vec![("user", user), ("password", password), ("dbname", database)];
    pairs.extend([("host", names.as_str()), ("port", ports.as_str())]);
    let mut follows_password = false;
    for option in query.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=').unwrap_or((option, "")) {
            ("ssl", "true") | ("requiressl", "1") => pairs.push(("sslmode", "require")),
            (key, value) if !key.ends_with("ssl") && is_option(key) => pairs.push((key, value)),
            (key, _) => {
                let which = if follows_password { "after the password".into() } else { format!("`{key}`") };
                let known = OPTIONS.map(|(option, _)| option).join(", ");
                return Err(invalid_address(format!("the option {which} is not supported"))
                    .with_hint(format!("write `&` in a value as %26. The options are: {known}")));
            }
        }
        follows_password |= option.starts_with("password=");
    }
    let decode = |(key, value): (&str, &str)| match percent_decode_str(value).decode_utf8() {
        Ok(value) => Ok((key.into(), value.into())),
        Err(_) => Err(invalid_address(format!("`{key}` is not UTF-8")).with_hint("write `%` in a value as %25")),
    };
    pairs.into_iter().map(decode).collect()
}

fn name_and_port(host: &str) -> (&str, &str) {
    match host.strip_prefix('[').and_then(|host| host.split_once(']')) {
        Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
        None => host.split_once(':').unwrap_or((host, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: &str, variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::new(url, |name| variables.iter().find(|(key, _)| *key == name).map(|(_, v)| v.to_string()), None)
    }

    fn hosts(url: &str, variables: &[(&str, &str)]) -> Vec<String> {
        let hosts = settings(url, variables).unwrap().hosts().unwrap();
        hosts.iter().map(|host| format!("{} {}", host.name, host.port)).collect()
    }

    #[test]
    fn the_url_wins_over_variables() {
        let variables = [("PGUSER", "bob"), ("PGPASSWORD", "hush"), ("PGDATABASE", "crm"), ("PGSSLMODE", "require")];
        let found = settings("postgres://ann@db?sslmode=disable&options=-c%20a%3Db", &variables).unwrap();
        let values = ["user", "password", "dbname", "sslmode", "options"].map(|option| found.get(option).unwrap());
        assert_eq!(values, ["ann", "hush", "crm", "disable", "-c a=b"]);
    }

    #[test]
    fn hosts_pair_with_ports() {
        assert_eq!(hosts("postgres://a:1,[::1]:2,c/d", &[]), ["a 1", "::1 2", "c 5432"]);
        assert_eq!(hosts("postgres://a,b/d", &[("PGPORT", "7")]), ["a 7", "b 7"]);
        assert_eq!(hosts("postgres://%2Frun%2Fpg/d", &[]), ["/run/pg 5432"]);
        assert_eq!(hosts("postgres:///d?port=9", &[("PGHOST", "/run/pg")]), ["/run/pg 9"]);
        assert!(settings("postgres://a,b,c/d?port=1,2", &[]).unwrap().hosts().is_err());
    }

    #[test]
    fn a_password_may_hold_bare_punctuation_and_is_never_quoted() {
        let found = settings("postgres://ann:hu@s/h?x=#@db/crm?application_name=a@b", &[]).unwrap();
        assert_eq!([found.get("password"), found.get("host")], [Some("hu@s/h?x=#"), Some("db")]);
        let error = settings("postgres://db/crm?password=hu&zzz", &[]).err().unwrap();
        assert!(!error.with_remedy().contains("zzz"));
    }

    #[test]
    fn what_cannot_be_honoured_is_refused() {
        assert!(settings("postgres://db/crm?service=x", &[]).err().unwrap().to_string().contains("`service`"));
        assert!(settings("postgres://", &[("PGSERVICE", "crm")]).err().unwrap().to_string().contains("PGSERVICE"));
    }
}
