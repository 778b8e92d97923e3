//! Where an alert goes: to one mailbox, or to a webhook.

mod mail;
mod webhook;

use std::fmt;
use std::time::Duration;

use driftline_core::urls::fill_variables;
use driftline_core::{Error, ErrorCode, Result};
use lettre::message::{Mailbox, Mailboxes};
use url::Url;

use crate::message::Message;

/// For all the tries together.
const TIMEOUT: Duration = Duration::from_secs(15);
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

#[derive(Clone)]
pub(crate) enum Channel {
    Mail(Mailbox),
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
    /// The channels of one entry of `alerts`, each with a text that tells it from others.
    ///
    /// Each recipient is one, since a server that refuses one recipient of a mail gets it to none.
    pub(crate) fn parse(alert: &str) -> Vec<Result<(String, Self)>> {
        let alert = match fill_variables(alert) {
            Ok(filled) => filled,
            Err(error) => return vec![Err(error)],
        };
        let Some(addresses) = alert.strip_prefix("mailto:") else {
            let url = Url::parse(&alert).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            return vec![url.map(|url| (alert, Self::Webhook(url))).ok_or_else(malformed)];
        };
        let mail = |to: Mailbox| (format!("mailto:{to}"), Self::Mail(to));
        match addresses.parse::<Mailboxes>() {
            Ok(all) if all.iter().next().is_some() => all.into_iter().map(mail).map(Ok).collect(),
            _ => addresses.split(',').map(|one| one.trim().parse().map(mail).map_err(|_| malformed())).collect(),
        }
    }

    pub(crate) async fn send(&self, message: &Message) -> Result<()> {
        let sending = async {
            for pause in PAUSES {
                match self.send_once(message).await {
                    Err(error) if error.is_transient() => tokio::time::sleep(pause).await,
                    ended => return ended,
                }
            }
            self.send_once(message).await
        };
        let silent =
            |_| Error::new(ErrorCode::AlertFailed, format!("no answer in {} s", TIMEOUT.as_secs())).transient();
        tokio::time::timeout(TIMEOUT, sending).await.map_err(silent)?
    }

    async fn send_once(&self, message: &Message) -> Result<()> {
        match self {
            Self::Mail(to) => mail::send(to, message).await,
            Self::Webhook(url) => webhook::post(url, message).await,
        }
    }
}

fn malformed() -> Error {
    Error::new(ErrorCode::InvalidContract, "an alert is neither a mail address nor a webhook")
        .with_hint("write mailto:NAME@HOST, or an https:// URL")
}
