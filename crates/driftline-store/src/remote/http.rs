//! The HTTP client under the cloud stores. It gives up on silence rather than on length, and reads
//! the reason for a refusal, which `object_store` would bury in text.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_trait::async_trait;
use driftline_core::{Error, ErrorCode, Result};
use futures::TryStreamExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{Certificate, ClientConfigKey, ClientOptions};
use tokio::task::JoinSet;
use tokio::time::timeout;
use url::Url;

use super::answer::{self, Expected};
use super::fault::{innermost, misconfigured};
use super::network;
use super::retry::{self, LONG_WORK, Outage, SILENCE};
use crate::error::{Fault, invalid_address};

/// A whole file larger than this is streamed. Any other answer is read to its end here, so that a
/// connection lost halfway is a request to repeat.
const MOST_GATHERED: usize = 16 << 20;

/// `certificates` is a PEM file of authorities to trust besides the system's.
pub(super) fn options(endpoint: Option<&str>, certificates: Option<&str>) -> Result<ClientOptions> {
    let mut options = ClientOptions::new().with_timeout_disabled();
    if let Some(endpoint) = endpoint {
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let url = Url::parse(endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && is_plain(url));
        let url = url.filter(|_| endpoint.bytes().all(|byte| byte.is_ascii_graphic())).ok_or_else(|| {
            invalid_address("the store's endpoint is not a plain URL").with_hint("write it as https://HOST:PORT")
        })?;
        options = options.with_allow_http(url.scheme() == "http");
    }
    if let Some(file) = certificates {
        let invalid = |error: &_| misconfigured(&format!("the certificates in {file}"), error);
        let pem = std::fs::read(file).map_err(|error| invalid(&error))?;
        let bundle = Certificate::from_pem_bundle(&pem).map_err(|error| invalid(&error))?;
        options = bundle.into_iter().fold(options, ClientOptions::with_root_certificate);
    }
    Ok(options)
}

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Client { options: options.clone(), made: OnceLock::new(), outage: Arc::default() }))
    }
}

#[derive(Debug)]
struct Client {
    options: ClientOptions,
    /// Made on first use, since that reads all the system's certificates.
    made: OnceLock<Result<HttpClient>>,
    outage: Arc<Outage>,
}

#[async_trait]
impl HttpService for Client {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.outage.check().map_err(permanent)?;
        let make = || ReqwestConnector::default().connect(&self.options).map_err(|error| misconfigured("HTTP", &error));
        let client = self.made.get_or_init(make).clone().map_err(permanent)?;
        let server = request.uri().authority().map_or("", |authority| authority.as_str()).to_owned();
        if request.uri().scheme_str() == Some("http")
            && self.options.get_config_value(&ClientConfigKey::AllowHttp).as_deref() == Some("false")
        {
            return Err(permanent(Fault::new(
                ErrorCode::ConnectionFailed,
                format!("plain HTTP to {server} is not allowed"),
                "use https://",
            )));
        }
        // A set ends its task when it is dropped.
        let mut task = JoinSet::new();
        let started = Instant::now();
        task.spawn_on(exchange(client, request, server), &network().map_err(permanent)?);
        let fault = match task.join_next().await {
            Some(Ok(Ok(answer))) => {
                self.outage.end();
                match answer {
                    Ok(response) => return Ok(response),
                    Err(refusal) => refusal,
                }
            }
            Some(Ok(Err(unanswered))) => {
                self.outage.note(started, &unanswered);
                self.outage.check().map_err(permanent)?;
                unanswered
            }
            _ => Error::new(ErrorCode::ConnectionFailed, "the request was cut short").into(),
        };
        if fault.error.is_transient() {
            tracing::debug!(%fault, "a request failed, and may be tried again");
        }
        // This kind is retried whatever the method. A repeated put-if-absent can find its own first
        // try in the way, which callers allow for.
        Err(if fault.error.is_transient() { HttpError::new(HttpErrorKind::Request, fault) } else { permanent(fault) })
    }
}

fn permanent(fault: impl Into<Fault>) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, fault.into())
}

/// The outer fault is that no answer came, and the inner one is a refusal.
async fn exchange(
    client: HttpClient,
    request: HttpRequest,
    server: String,
) -> Result<Result<HttpResponse, Fault>, Fault> {
    let is_long_work =
        ["x-amz-copy-source", "x-goog-copy-source"].iter().any(|name| request.headers().contains_key(*name))
            || request.method() == "POST" && request.uri().query().is_some_and(|query| query.contains("uploadId="));
    let (for_head, for_piece) = if is_long_work {
        (LONG_WORK, LONG_WORK)
    } else {
        (retry::for_sending(request.body().content_length()), SILENCE)
    };
    let is_ranged = request.headers().contains_key("range");
    let expected = Expected::of(&request);
    let silent = |_| retry::silent(&server);
    let lost = |error| unanswered(&error, &server);

    let response = timeout(for_head, client.execute(request)).await.map_err(silent)?.map_err(lost)?;
    let length = header(&response, "content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    if length > MOST_GATHERED && !is_ranged && expected.is_none() && response.status().is_success() {
        return Ok(Ok(response));
    }
    let (head, body) = response.into_parts();
    let mut pieces = body.bytes_stream();
    let mut body = Vec::new();
    while let Some(piece) = timeout(for_piece, pieces.try_next()).await.map_err(silent)?.map_err(lost)? {
        if body.is_empty() {
            body.reserve(length.min(MOST_GATHERED));
        }
        body.extend_from_slice(&piece);
    }
    if head.status.is_success()
        && let Some(fault) = expected.and_then(|expected| expected.fault_in(&String::from_utf8_lossy(&body)))
    {
        return Ok(Err(fault));
    }
    let text = if head.status.is_success() { String::new() } else { String::from_utf8_lossy(&body).into_owned() };
    let response = HttpResponse::from_parts(head, body.into());
    Ok(refusal(&response, &text).map_or(Ok(response), Err))
}

fn unanswered(error: &HttpError, server: &str) -> Fault {
    let why = innermost(error);
    if why.contains("certificate") {
        let remedy = "name the authority's certificate in AWS_CA_BUNDLE for S3, or in SSL_CERT_FILE";
        return Fault::new(
            ErrorCode::ConnectionFailed,
            format!("the certificate of {server} is not trusted: {why}"),
            remedy,
        );
    }
    Fault::unreachable(server, &why)
}

/// Gives nothing for success, nor for an answer that says only whether a file is there or as expected.
fn refusal(response: &HttpResponse, body: &str) -> Option<Fault> {
    let element = |name: &str| answer::element(body, name);
    let code = header(response, "x-ms-error-code").or_else(|| element("Code")).unwrap_or_default();
    let region = header(response, "x-amz-bucket-region").or_else(|| element("Region"));
    let status = response.status().as_u16();
    // Services that give tokens answer in JSON.
    let json = serde_json::from_str::<serde_json::Value>(body).unwrap_or_default();
    let message = element("Message").or_else(|| json["error_description"].as_str()).unwrap_or_default();
    let fault = || Fault::of_answer(status, code, message, region);
    match (status, code) {
        (200..300 | 304 | 412, _) | (409, "BlobAlreadyExists") => None,
        (404, _) => Some(fault()).filter(|fault| fault.lacks_bucket),
        _ => Some(fault()),
    }
}

fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
