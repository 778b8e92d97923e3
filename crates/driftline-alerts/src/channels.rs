//! Mail, and webhooks.

use std::time::Duration;
use std::{env, fmt};

use driftline_core::{Error, ErrorCode, Result};
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, Mailboxes};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use serde_json::json;
use url::Url;

use super::message::Message;

const TIMEOUT: Duration = Duration::from_secs(15);
const SMTP_URL: &str = "DRIFTLINE_SMTP_URL";
const SMTP_FROM: &str = "DRIFTLINE_SMTP_FROM";

pub(super) enum Channel {
    Mail(Mailboxes),
    Webhook(Url),
}

/// A webhook's path is its secret.
impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mail(to) => to.fmt(f),
            Self::Webhook(url) => write!(f, "the webhook at {}", url.host_str().unwrap_or_default()),
        }
    }
}

impl Channel {
    pub(super) fn parse(alert: &str) -> Result<Self> {
        let channel = match alert.strip_prefix("mailto:") {
            Some(addresses) => addresses.parse().ok().map(Self::Mail),
            None => Url::parse(alert).ok().filter(|url| url.scheme().starts_with("http")).map(Self::Webhook),
        };
        channel.ok_or_else(|| {
            Error::new(ErrorCode::InvalidContract, "an alert is neither a mail address nor a webhook")
                .with_hint("write mailto:NAME@HOST, or an https:// URL")
        })
    }

    pub(super) async fn send(&self, message: &Message) -> Result<()> {
        let sending = async {
            match self {
                Self::Mail(to) => mail(to, message).await,
                Self::Webhook(url) => post(url, message).await,
            }
        };
        tokio::time::timeout(TIMEOUT, sending)
            .await
            .map_err(|_| Error::new(ErrorCode::AlertFailed, format!("no answer in {} s", TIMEOUT.as_secs())))?
    }
}

async fn mail(to: &Mailboxes, message: &Message) -> Result<()> {
    let url = env::var(SMTP_URL).ok().and_then(|url| Url::parse(&url).ok());
    let mut url = url.ok_or_else(|| {
        Error::new(ErrorCode::AlertFailed, format!("set {SMTP_URL} to smtp://USER:PASSWORD@HOST:PORT or smtps://…"))
    })?;
    if url.scheme() == "smtp" && url.query().is_none() {
        // A password never goes out in the clear.
        url.set_query(Some(if url.password().is_some() { "tls=required" } else { "tls=opportunistic" }));
    } else if url.query() == Some("tls=none") {
        url.set_query(None);
    }
    let from = env::var(SMTP_FROM).unwrap_or_else(|_| "Driftline <driftline@localhost>".into());
    let from: Mailbox = from
        .parse()
        .map_err(|error| Error::new(ErrorCode::AlertFailed, format!("{SMTP_FROM} is no address: {error}")))?;
    let mail = to.iter().cloned().fold(lettre::Message::builder(), |mail, to| mail.to(to));
    let mail = mail.from(from).subject(&message.subject).message_id(None).header(ContentType::TEXT_PLAIN);
    let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str())
        .map_err(|_| Error::new(ErrorCode::AlertFailed, format!("{SMTP_URL} is malformed")))?;
    server
        .build::<Tokio1Executor>()
        .send(mail.body(message.body.clone()).map_err(|error| Error::wrap(ErrorCode::AlertFailed, error))?)
        .await
        .map(drop)
        .map_err(|error| Error::wrap(ErrorCode::AlertFailed, error))
}

/// Slack gives these three characters a meaning, as in `<!channel>`.
async fn post(url: &Url, message: &Message) -> Result<()> {
    let text = format!("{}\n{}", message.subject, message.body)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let body = json!({"text": text, "mrkdwn": false, "unfurl_links": false});
    let posted =
        async { reqwest::Client::builder().build()?.post(url.clone()).json(&body).send().await?.error_for_status() };
    posted.await.map(drop).map_err(|error| Error::new(ErrorCode::AlertFailed, error.without_url()))
}
