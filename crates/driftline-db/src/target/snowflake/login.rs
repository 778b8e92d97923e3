//! From a URL to the request that opens a session.

use std::collections::HashMap;
use std::time::Duration;
use std::{env, fs};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use driftline_core::{Error, ErrorCode, Result};
use percent_encoding::percent_decode_str;
use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use serde_json::{Value, json};
use url::Url;

const OPTIONS: [&str; 9] = [
    "warehouse",
    "role",
    "private_key_file",
    "private_key_passphrase",
    "token",
    "authenticator",
    "account",
    "protocol",
    "timeout",
];
const FORM: &str = "write snowflake://USER@ACCOUNT/DATABASE/SCHEMA?warehouse=NAME&private_key_file=PATH";
const JWT_SECONDS: i64 = 60;
/// Within 45 seconds, the server gives a result or says that the statement is still running.
const TIMEOUT_SECONDS: u32 = 60;

type Options = HashMap<String, String>;

enum Credential {
    KeyFile(String),
    Token { token: String, authenticator: Option<String> },
    Password(String),
}

/// Gives the value of an environment variable.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Credential {
    /// The variables may be another account's, so they count only if the URL has none.
    fn choose(options: &Options, password: Option<String>, variable: Variables) -> Option<Self> {
        let option = |name: &str| options.get(name).cloned();
        let token = |token, authenticator| Self::Token { token, authenticator };
        let in_url = (option("private_key_file").map(Self::KeyFile))
            .or_else(|| Some(token(option("token")?, option("authenticator"))))
            .or_else(|| password.map(Self::Password));
        let authenticator = option("authenticator").or_else(|| variable("SNOWFLAKE_AUTHENTICATOR"));
        let key_file = variable("SNOWFLAKE_PRIVATE_KEY_FILE").map(Self::KeyFile);
        let token = variable("SNOWFLAKE_TOKEN").map(|given| token(given, authenticator));
        // To name an authenticator is to ask for a token.
        let in_variables = if options.contains_key("authenticator") { token.or(key_file) } else { key_file.or(token) };
        in_url.or(in_variables).or_else(|| variable("SNOWFLAKE_PASSWORD").map(Self::Password))
    }
}

/// It holds the secret, so it has no `Debug`.
pub(super) struct Login {
    pub server: Url,
    pub query: Vec<(&'static str, String)>,
    pub body: Value,
    pub timeout: Duration,
}

impl Login {
    pub(super) fn new(address: &str) -> Result<Self> {
        Self::with_variables(address, &|name| env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn with_variables(address: &str, variable: Variables) -> Result<Self> {
        let wrong = |cause: &str| Error::new(ErrorCode::InvalidAddress, cause).with_hint(FORM);
        let url = Url::parse(address).map_err(|_| wrong("the URL is malformed"))?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options: Options = url.query_pairs().into_owned().collect();
        if options.keys().any(|key| !OPTIONS.contains(&key.as_str())) {
            let known = OPTIONS.join(", ");
            return Err(Error::new(ErrorCode::InvalidAddress, "the URL has an unknown option")
                .with_hint(format!("the options are {known}")));
        }
        // An option that is given as empty keeps its variable out.
        for (name, variable_name) in [
            ("warehouse", "SNOWFLAKE_WAREHOUSE"),
            ("role", "SNOWFLAKE_ROLE"),
            ("private_key_passphrase", "PRIVATE_KEY_PASSPHRASE"),
        ] {
            options.entry(name.into()).or_insert_with(|| variable(variable_name).unwrap_or_default());
        }
        options.retain(|_, value| !value.is_empty());
        let option = |name: &str| options.get(name).cloned();
        let host = url.host_str().ok_or_else(|| wrong("the URL names no account"))?;
        let user = decode(url.username());
        // Only a relay, which is given with its port, does not name the account.
        let is_relay = url.port().is_some() && !host.contains(".snowflakecomputing.");
        let account = option("account")
            .or_else(|| variable("SNOWFLAKE_ACCOUNT").filter(|_| is_relay))
            .unwrap_or_else(|| host.split('.').next().unwrap_or(host).into())
            .to_uppercase();
        let seconds = option("timeout").map_or(Some(TIMEOUT_SECONDS), |seconds| seconds.parse().ok());
        let seconds = seconds.filter(|seconds| *seconds > 0).ok_or_else(|| {
            Error::new(ErrorCode::InvalidAddress, "the URL's timeout is not a number of seconds")
                .with_hint("write timeout=60")
        })?;
        let place = match url.port() {
            Some(port) => format!("{host}:{port}"),
            None if host.contains(".snowflakecomputing.") => host.into(),
            None => format!("{host}.snowflakecomputing.com"),
        };
        let server = Url::parse(&format!("{}://{place}", option("protocol").as_deref().unwrap_or("https")));
        let mut path = url.path().split('/').filter(|part| !part.is_empty()).map(decode);
        let database = path.next().ok_or_else(|| wrong("the URL names no database"))?;
        let session = [
            ("databaseName", Some(database)),
            ("schemaName", path.next().or(Some("PUBLIC".into()))),
            ("warehouse", option("warehouse")),
            ("roleName", option("role")),
        ];

        let mut data = json!({
            "CLIENT_APP_ID": "Driftline",
            "CLIENT_APP_VERSION": env!("CARGO_PKG_VERSION"),
            "ACCOUNT_NAME": account,
            "LOGIN_NAME": user,
            "SESSION_PARAMETERS": {
                "TIMESTAMP_INPUT_FORMAT": "AUTO",
                "AUTOCOMMIT": true,
                "QUOTED_IDENTIFIERS_IGNORE_CASE": false,
                "TRANSACTION_ABORT_ON_ERROR": true,
            },
        });
        let credential = Credential::choose(&options, url.password().map(decode), variable);
        match credential.ok_or_else(|| wrong("there is no key, token or password to log in with"))? {
            Credential::KeyFile(file) => {
                let key = private_key(&file, option("private_key_passphrase"))?;
                data["AUTHENTICATOR"] = "SNOWFLAKE_JWT".into();
                data["TOKEN"] = signed_token(&key, &format!("{account}.{}", user.to_uppercase()))?.into();
            }
            Credential::Token { token, authenticator } => {
                let authenticator = authenticator.as_deref().unwrap_or("programmatic_access_token");
                data["AUTHENTICATOR"] = authenticator.to_uppercase().into();
                data["TOKEN"] = token.into();
            }
            Credential::Password(password) => data["PASSWORD"] = password.into(),
        }
        Ok(Self {
            server: server.map_err(|_| wrong("the URL is malformed"))?,
            query: session.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            body: json!({ "data": data }),
            timeout: Duration::from_secs(seconds.into()),
        })
    }
}

fn private_key(file: &str, passphrase: Option<String>) -> Result<RsaKeyPair> {
    let unfit = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorCode::InvalidAddress, format!("the private key `{file}` cannot be read: {cause}"))
            .with_hint("give an RSA key in PKCS#8 PEM, and its passphrase in PRIVATE_KEY_PASSPHRASE")
    };
    let pem = fs::read_to_string(file).map_err(|error| unfit(&error))?;
    let (label, mut der) = SecretDocument::from_pem(&pem).map_err(|error| unfit(&error))?;
    if label.starts_with("ENCRYPTED") {
        let sealed = EncryptedPrivateKeyInfoRef::try_from(der.as_bytes()).map_err(|error| unfit(&error))?;
        der = sealed.decrypt(passphrase.unwrap_or_default()).map_err(|_| unfit(&"the passphrase is wrong"))?;
    }
    RsaKeyPair::from_pkcs8(der.as_bytes()).map_err(|error| unfit(&error))
}

/// A JSON Web Token, whose issuer names the key by its fingerprint.
fn signed_token(key: &RsaKeyPair, subject: &str) -> Result<String> {
    let public = key.public_key().as_der().map_err(Error::internal)?;
    let fingerprint = BASE64_STANDARD.encode(digest(&SHA256, public.as_ref()));
    let now = chrono::Utc::now().timestamp();
    let claims =
        json!({"iss": format!("{subject}.SHA256:{fingerprint}"), "sub": subject, "iat": now, "exp": now + JWT_SECONDS});
    let signed = [json!({"alg": "RS256", "typ": "JWT"}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).map_err(Error::internal)?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_variable_changes_the_account_the_protocol_or_the_credential_of_a_url() {
        let variables = |name: &str| Some(if name == "SNOWFLAKE_PROTOCOL" { "http" } else { "other" }.into());
        let login = Login::with_variables("snowflake://ann@acme.eu-west-1/d?token=own", &variables).unwrap();
        assert_eq!(login.server.as_str(), "https://acme.eu-west-1.snowflakecomputing.com/");
        let sent = ["ACCOUNT_NAME", "AUTHENTICATOR", "TOKEN"].map(|key| login.body["data"][key].clone());
        assert_eq!(sent, ["ACME", "PROGRAMMATIC_ACCESS_TOKEN", "own"]);
    }
}
