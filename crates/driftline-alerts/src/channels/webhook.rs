//! Webhooks, in the form that Slack takes.

use driftline_core::{Error, ErrorCode, Result};
use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode};
use serde_json::json;
use url::Url;

use crate::message::Message;

const MOST_REDIRECTS: usize = 5;

/// Follows redirects itself: the library would turn the request into a GET, whose success delivers nothing.
pub(super) async fn post(url: &Url, message: &Message) -> Result<()> {
    // Slack gives these three characters a meaning, as in `<!channel>`.
    let text = format!("{}\n{}", message.subject, message.body);
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let body = json!({"text": text, "mrkdwn": false, "unfurl_links": false});
    let unanswered = |error: reqwest::Error| Error::new(ErrorCode::AlertFailed, error.without_url()).transient();
    let client = Client::builder().redirect(Policy::none()).build().map_err(unanswered)?;
    let mut url = url.clone();
    for _ in 0..=MOST_REDIRECTS {
        let answer = client.post(url.clone()).json(&body).send().await.map_err(unanswered)?;
        if !answer.status().is_redirection() {
            return outcome(answer.status());
        }
        url = redirected(&url, &answer)?;
    }
    Err(not_followed("in a circle"))
}

fn outcome(status: StatusCode) -> Result<()> {
    let error = Error::new(ErrorCode::AlertFailed, format!("it answered {status}"));
    match status.as_u16() {
        200..300 => Ok(()),
        408 | 429 | 500.. => Err(error.transient()),
        _ => Err(error),
    }
}

fn redirected(from: &Url, answer: &Response) -> Result<Url> {
    let to = answer.headers().get(LOCATION).and_then(|place| from.join(place.to_str().ok()?).ok());
    let to = to.ok_or_else(|| not_followed("to nowhere"))?;
    let is_same_host = to.host() == from.host();
    let stays_plain = is_same_host && to.scheme() == "http" && from.scheme() == "http";
    if to.scheme() != "https" && !stays_plain {
        return Err(not_followed("to plain HTTP"));
    }
    // That is how a login page is reached, which would take the alert and say that all is well.
    if !is_same_host && [StatusCode::FOUND, StatusCode::SEE_OTHER].contains(&answer.status()) {
        return Err(not_followed("to a page of another host"));
    }
    Ok(to)
}

fn not_followed(whither: &str) -> Error {
    Error::new(ErrorCode::AlertFailed, format!("it redirects {whither}; give its final address in `alerts`"))
}
