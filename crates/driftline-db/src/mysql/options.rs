//! How to connect: from the URL, then `~/.my.cnf`, then the environment.

use std::collections::HashMap;
use std::time::Duration;
use std::{env, fmt};

use driftline_core::Result;
use percent_encoding::percent_decode_str;
use url::{ParseError, Url};

use super::option_file::{self, Setting};
use super::option_values::{must_be, normalized, switch};
use super::tls::{Tls, is_tls_option};
use crate::Address;
use crate::errors::invalid_address;

const KEYS: [&str; 9] =
    ["user", "password", "socket", "connect-timeout", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "snapshot-lock"];

/// The groups that every client reads.
const CLIENT_GROUPS: [&str; 3] = ["client", "client-server", "client-mariadb"];
/// Those of the interactive client. Only what they ask of TLS counts, and only where the others are silent.
const SHELL_GROUPS: [&str; 2] = ["mysql", "mariadb-client"];

pub(crate) struct Options {
    pub host: String,
    pub port: u16,
    pub socket: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    pub connect_timeout: Duration,
    pub tls: Tls,
    pub may_lock: bool,
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("host", &self.host).field("port", &self.port).finish_non_exhaustive()
    }
}

impl Options {
    pub(crate) fn new(address: &Address) -> Result<Self> {
        let file = dirs::home_dir().map(|home| option_file::read(&home.join(".my.cnf"))).transpose()?;
        Self::merge(address, &file.unwrap_or_default(), |name| env::var(name).ok())
    }

    fn merge(address: &Address, file: &[Setting], variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut given = from_url(address)?;
        let mut settings = from_file(file, &variable("MYSQL_GROUP_SUFFIX").unwrap_or_default());
        if given.contains_key("host") {
            settings.remove("socket");
        }
        let database = given.remove("database");
        let is_mode_in_url = given.contains_key("ssl-mode");
        settings.extend(given);
        let tls = Tls::new(settings.extract_if(|key, _| is_tls_option(key)).collect(), is_mode_in_url)?;
        let mut take = |key: &str| settings.remove(key).filter(|value| !value.is_empty());
        let may_lock = switch("snapshot-lock", take("snapshot-lock"))?.unwrap_or(true);
        let seconds = take("connect-timeout").map_or(Some(10), |seconds| seconds.parse().ok());
        let seconds = seconds.ok_or_else(|| must_be("connect-timeout", "a whole number of seconds"))?;
        Ok(Self {
            host: take("host").unwrap_or_else(|| "localhost".into()),
            port: take("port").map_or(Ok(3306), |port| port.parse()).map_err(|_| must_be("port", "a port's number"))?,
            socket: take("socket"),
            user: take("user").or_else(|| variable("USER")),
            password: settings.remove("password").or_else(|| variable("MYSQL_PWD")),
            database,
            connect_timeout: if seconds == 0 { Duration::MAX } else { Duration::from_secs(seconds) },
            tls,
            may_lock,
        })
    }
}

/// A later setting overrides an earlier one. Each group is also read with `suffix` after its name.
fn from_file(file: &[Setting], suffix: &str) -> HashMap<String, String> {
    let within = |groups: &[&str]| {
        let names: Vec<String> = groups.iter().flat_map(|name| [name.to_string(), format!("{name}{suffix}")]).collect();
        let is_read = |setting: &&Setting| names.iter().any(|name| name.eq_ignore_ascii_case(&setting.group));
        file.iter().filter(is_read).filter_map(name_and_value).collect::<HashMap<_, _>>()
    };
    let mut settings = within(&SHELL_GROUPS);
    let turns_off = |name: &str, value: &str| match name {
        "ssl" => switch(name, Some(value.into())) == Ok(Some(false)),
        _ => name == "ssl-mode" && normalized(value).starts_with("disable"),
    };
    settings.retain(|name, value| is_tls_option(name) && !turns_off(name, value));
    settings.extend(within(&CLIENT_GROUPS));
    settings
}

/// A setting without the prefixes and the bare form that a switch may have.
fn name_and_value(setting: &Setting) -> Option<(String, String)> {
    let name = normalized(&setting.key);
    let name = name.strip_prefix("loose-").unwrap_or(&name);
    let value = setting.value.clone();
    if let Some(name) = name.strip_prefix("skip-").or_else(|| name.strip_prefix("disable-")) {
        let is_negated_twice = switch(name, value) == Ok(Some(false));
        let is_switch = ["ssl", "ssl-verify-server-cert"].contains(&name);
        return is_switch.then(|| (name.into(), is_negated_twice.to_string()));
    }
    let name = name.strip_prefix("enable-").unwrap_or(name);
    Some((name.into(), value.or_else(|| is_tls_option(name).then(|| "true".into()))?))
}

/// No message quotes the URL, as any part of a malformed one may be the password.
fn from_url(address: &Address) -> Result<HashMap<String, String>> {
    let malformed = || {
        invalid_address("the URL is malformed").with_hint(
            "write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with / ? # and % in a password as %2F %3F %23 %25",
        )
    };
    let text = address.reveal();
    let (url, has_host) = match Url::parse(text) {
        Err(ParseError::EmptyHost) => (Url::parse(&text.replacen("@/", "@localhost/", 1)), false),
        parsed => (parsed, true),
    };
    let url = url.ok().filter(|url| url.fragment().is_none() && !url.path().contains('@')).ok_or_else(malformed)?;
    let decode = |text: &str| percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| malformed());
    let port = url.port().map(|port| port.to_string());
    let parts = [
        ("host", url.host_str().filter(|_| has_host).map(|host| host.trim_matches(['[', ']']))),
        ("port", port.as_deref()),
        ("user", Some(url.username())),
        ("password", url.password()),
        ("database", Some(url.path().trim_matches('/'))),
    ];
    let mut settings = HashMap::new();
    for (key, value) in parts {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            settings.insert(key.into(), decode(value)?);
        }
    }
    for option in url.query().unwrap_or_default().split('&').filter(|option| !option.is_empty()) {
        let (written, value) = option.split_once('=').ok_or_else(malformed)?;
        match normalized(written) {
            key if KEYS.contains(&key.as_str()) => settings.insert(key, decode(value)?),
            // URLs made for other programs often have it. The session is always in utf8mb4.
            key if key == "charset" => None,
            _ if address.to_string().contains(&format!("{written}=")) => {
                let hint = format!("the options are {}", KEYS.join(", "));
                return Err(invalid_address(format!("`{written}` is not an option")).with_hint(hint));
            }
            _ => return Err(malformed()),
        };
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mysql::tls::SslMode;

    const FILE: &str = "!includedir /etc/x\n[mysqld]\nport=1\n[client] # all\ncompress\nuser = ann # me\n\
        password = \"a #\\\\b\\q \"\nsocket=/run/s\nport=3307\nssl_ca=/ca.pem\n[mysqldump]\nuser=bob\n";

    fn merge(url: &str, file: &str) -> Result<Options> {
        Options::merge(&Address::parse(url)?.unwrap(), &option_file::parse(file, 0)?, |name| Some(format!("${name}")))
    }

    fn login(options: &Options) -> (&str, &str) {
        (options.user.as_deref().unwrap(), options.password.as_deref().unwrap())
    }

    #[test]
    fn the_url_comes_before_the_file_and_the_file_before_the_environment() {
        let options = merge("mariadb://e%40f:p@ss%2F@[::1]:9/a%20b?SSL_MODE=verify_identity", FILE).unwrap();
        assert_eq!((login(&options), options.host.as_str(), options.port), (("e@f", "p@ss/"), "::1", 9));
        assert_eq!((options.database.as_deref(), options.socket), (Some("a b"), None));
        assert_eq!(options.tls.mode, SslMode::VerifyIdentity);

        let options = merge("mysql:///crm", FILE).unwrap();
        assert_eq!((login(&options), options.port), (("ann", "a #\\b\\q "), 3307));
        assert_eq!((options.socket.as_deref(), options.tls.mode), (Some("/run/s"), SslMode::VerifyCa));

        let options = merge("mysql://root@/?socket=/tmp/s&charset=utf8", "").unwrap();
        assert_eq!((login(&options), options.tls.mode), (("root", "$MYSQL_PWD"), SslMode::Preferred));
        assert_eq!((options.socket.as_deref(), options.database), (Some("/tmp/s"), None));
    }

    #[test]
    fn each_spelling_of_a_wish_for_tls_is_heard() {
        for (file, mode) in [
            ("[client]\nssl # always", SslMode::Required),
            ("[client-server]\nloose_enable_ssl", SslMode::Required),
            ("[client-mariadb]\nSSL = on\nssl_ca=/ca.pem", SslMode::VerifyCa),
            ("[client]\nloose-ssl-verify-server-cert\nloose-ssl-mode=REQUIRED", SslMode::VerifyIdentity),
            ("[client$MYSQL_GROUP_SUFFIX]\nssl_verify_server_cert=1", SslMode::VerifyIdentity),
            ("[client]\nssl-verify-server-cert\ndisable-ssl-verify-server-cert", SslMode::Preferred),
            ("[client]\nssl\nskip-ssl\nssl-crl=/crl.pem", SslMode::Disabled),
            ("[client]\ntls-version=TLSv1.2,TLSv1.3", SslMode::Required),
            ("[mysql]\nssl-mode=VERIFY_IDENTITY", SslMode::VerifyIdentity),
            ("[mysql]\nskip-ssl\n[mysqld]\nssl-crl=/crl.pem", SslMode::Preferred),
        ] {
            assert_eq!(merge("mysql://db/crm", file).unwrap().tls.mode, mode, "{file}");
        }
        let overridden = merge("mysql://db/crm?ssl-mode=DISABLED", "[client]\nssl-verify-server-cert");
        assert_eq!(overridden.unwrap().tls.mode, SslMode::Disabled);
        for option in ["ssl-crl", "ssl-crlpath", "ssl-cipher", "tls-ciphersuites", "ssl-fp", "tls-version", "ssl"] {
            let error = merge("mysql://db/crm", &format!("[client]\nloose-{option}=x")).unwrap_err();
            assert!(error.to_string().contains(&format!("`{option}`")), "{error}");
        }
    }

    #[test]
    fn a_wrong_url_is_refused_without_its_password() {
        for (url, cause) in [
            ("mysql://ann:12/hush@db/crm", "malformed"),
            ("mysql://ann:12?hush=1@db/crm", "malformed"),
            ("mysql://ann:12#hush@db/crm", "malformed"),
            ("mysql://db/crm?password=a&hush=1", "malformed"),
            ("mysql://ann:hush@db/crm?tls=1", "`tls` is not an option"),
            ("mysql://db/crm?sslmode=hush", "`ssl-mode` must be"),
            ("mysql://db/crm?sslmode=VERIFY_CA", "`ssl-ca` must be"),
        ] {
            let message = merge(url, "").unwrap_err().with_remedy();
            assert!(message.contains(cause) && !message.contains("hush"), "{url}: {message}");
        }
    }
}
