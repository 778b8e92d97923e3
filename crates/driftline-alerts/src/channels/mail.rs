//! Mail, through the server that the environment names.

use std::env;
use std::net::IpAddr;

use driftline_core::{Error, ErrorCode, Result};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use url::Url;

use crate::message::Message;

const SMTP_URL: &str = "DRIFTLINE_SMTP_URL";
const SMTP_FROM: &str = "DRIFTLINE_SMTP_FROM";

fn failed(cause: String) -> Error {
    Error::new(ErrorCode::AlertFailed, cause)
}

pub(super) async fn send(to: &Mailbox, message: &Message) -> Result<()> {
    let url = server_url(&env::var(SMTP_URL).unwrap_or_default())?;
    let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str());
    let server = server.map_err(|_| failed(format!("{SMTP_URL} is malformed")))?.build::<Tokio1Executor>();
    let from = env::var(SMTP_FROM).unwrap_or_else(|_| "Driftline <driftline@localhost>".into());
    let from: Mailbox = from.parse().map_err(|error| failed(format!("{SMTP_FROM} is no address: {error}")))?;
    let mail = lettre::Message::builder().from(from).to(to.clone()).subject(&message.subject);
    let mail = mail.message_id(None).header(ContentType::TEXT_PLAIN).body(message.body.clone());
    let mail = mail.map_err(|error| Error::wrap(ErrorCode::AlertFailed, error))?;
    server.send(mail).await.map(drop).map_err(|error| {
        let is_final = error.is_permanent() || error.is_client() || error.is_tls();
        let error = Error::wrap(ErrorCode::AlertFailed, error);
        if is_final { error } else { error.transient() }
    })
}

/// The URL as `lettre` should see it. That passes over what it does not know, and then uses no TLS.
fn server_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| ["smtp", "smtps"].contains(&url.scheme()));
    let mut url =
        url.ok_or_else(|| failed(format!("set {SMTP_URL} to smtp://USER:PASSWORD@HOST:PORT or smtps://…")))?;
    if url.scheme() == "smtps" {
        return Ok(url);
    }
    let query = match (asked_tls(&url), url.password().is_some()) {
        (Some(Tls::Off), true) if !is_loopback(&url) => {
            let cause = format!("{SMTP_URL} turns TLS off, so its password would cross the network in the clear");
            return Err(failed(format!("{cause}; take out the one or the other")));
        }
        (Some(Tls::Off), _) => None,
        (Some(Tls::Required), _) | (_, true) => Some("tls=required"),
        (Some(Tls::IfOffered) | None, false) => Some("tls=opportunistic"),
    };
    url.set_query(query);
    Ok(url)
}

/// From the weakest to the strongest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Tls {
    Off,
    IfOffered,
    Required,
}

/// A parameter that is not known may be meant to ask for TLS, so it does.
fn asked_tls(url: &Url) -> Option<Tls> {
    let asked = url.query_pairs().map(|(key, value)| match (&*key.to_lowercase(), &*value.to_lowercase()) {
        ("tls" | "starttls", "none" | "false") => Tls::Off,
        ("tls" | "starttls", "opportunistic") => Tls::IfOffered,
        _ => Tls::Required,
    });
    asked.max()
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(url: &str) -> Option<String> {
        server_url(url).unwrap().query().map(String::from)
    }

    #[test]
    fn a_password_needs_tls_however_the_url_is_spelled() {
        for ending in ["", "?", "?starttls=true", "?x=1", "?tls=opportunistic", "?TLS=yes", "?tls=none&tls=required"] {
            let url = format!("SMTP://me:word@mail.invalid{ending}");
            assert_eq!(query(&url).as_deref(), Some("tls=required"), "{url}");
        }
    }

    #[test]
    fn only_loopback_gets_a_password_without_tls() {
        for host in ["localhost", "127.0.0.1:25", "[::1]"] {
            assert_eq!(query(&format!("smtp://me:word@{host}?tls=none")), None);
        }
        for host in ["mail.invalid", "localhost.invalid", "127.0.0.1.invalid", "192.0.2.1"] {
            let error = server_url(&format!("smtp://me:letmein@{host}?tls=none")).unwrap_err().to_string();
            assert!(error.contains("in the clear") && !error.contains("letmein"), "{error}");
            assert_eq!(query(&format!("smtp://{host}?tls=none")), None);
        }
    }
}
