//! A session over the protocol of Snowflake's own drivers, since its SQL API has neither `PUT` nor sessions.

use std::fmt;
use std::time::Duration;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::ipc::reader::StreamReader;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use driftline_core::{Error, ErrorCode, Result};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;
use uuid::Uuid;

use super::http::Http;
use super::login::Login;
use crate::warehouse::Texts;

const STILL_RUNNING: [&str; 2] = ["333333", "333334"];
const SESSION_EXPIRED: &str = "390112";
const POLL_PAUSE: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
struct Answer {
    success: bool,
    code: Option<String>,
    message: Option<String>,
    #[serde(default)]
    data: Value,
}

struct Tokens {
    session: String,
    /// Gets a new session token, which lasts an hour.
    master: String,
    sequence: u64,
}

pub(super) struct Client {
    pub http: Http,
    server: Url,
    tokens: Mutex<Tokens>,
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("server", &self.server.as_str()).finish_non_exhaustive()
    }
}

/// Each attempt has the same `requestId`, by which the server knows a statement that it has run, and gives its result.
async fn send(http: &Http, request: impl Fn() -> RequestBuilder) -> Result<Answer> {
    let id = Uuid::new_v4().to_string();
    let attempt = |retries: u32| {
        let request = request().header("Accept", "application/snowflake").query(&[("requestId", &id)]);
        match retries {
            0 => request,
            _ => request.query(&[("retry", "true"), ("retryCount", &retries.to_string())]),
        }
    };
    serde_json::from_slice(&http.send(attempt).await?).map_err(|error| {
        Error::new(ErrorCode::ConnectionFailed, format!("the answer is not one of Snowflake's: {error}"))
            .with_hint("check the account's name and the network")
            .transient()
    })
}

impl Answer {
    fn into_data(self) -> Result<Value> {
        let Self { success, code, message, data } = self;
        let message = message.unwrap_or_default().replace('\n', " ");
        if success {
            return Ok(data);
        }
        Err(Error::new(ErrorCode::DatabaseFailed, format!("{message} (error {})", code.unwrap_or_default())))
    }
}

pub(super) fn text(data: &Value, key: &str) -> String {
    data[key].as_str().unwrap_or_default().into()
}

impl Client {
    pub(super) async fn log_in(Login { server, query, body, timeout }: Login) -> Result<Self> {
        let http = Http::new(timeout)?;
        let request = || http.client.post(format!("{server}session/v1/login-request")).query(&query).json(&body);
        let answer = send(&http, request).await?;
        let data = answer.into_data().map_err(|error| {
            error.with_code(ErrorCode::AccessDenied).with_hint("check the user, and its key, token or password")
        })?;
        let tokens = Tokens { session: text(&data, "token"), master: text(&data, "masterToken"), sequence: 0 };
        Ok(Self { http, server, tokens: Mutex::new(tokens) })
    }

    fn request(&self, method: reqwest::Method, path: &str, token: &str) -> RequestBuilder {
        let request = self.http.client.request(method, format!("{}{}", self.server, path.trim_start_matches('/')));
        request.header("Authorization", format!("Snowflake Token=\"{token}\""))
    }

    /// Runs a statement to its end, and gives the `data` of the answer.
    pub(super) async fn run(&self, sql: &str) -> Result<Value> {
        let mut tokens = self.tokens.lock().await;
        tokens.sequence += 1;
        let body = json!({"sqlText": sql, "asyncExec": false, "sequenceId": tokens.sequence});
        let mut result_path = None::<String>;
        let mut was_renewed = false;
        loop {
            let request = || match &result_path {
                Some(path) => self.request(reqwest::Method::GET, path, &tokens.session),
                None => self.request(reqwest::Method::POST, "queries/v1/query-request", &tokens.session).json(&body),
            };
            let answer = send(&self.http, request).await?;
            match answer.code.as_deref() {
                Some(code) if STILL_RUNNING.contains(&code) => {
                    result_path = answer.data["getResultUrl"].as_str().map(String::from).or(result_path);
                    was_renewed = false;
                    tokio::time::sleep(POLL_PAUSE).await;
                }
                Some(SESSION_EXPIRED) if !was_renewed => {
                    let renewal = json!({"oldSessionToken": tokens.session, "requestType": "RENEW"});
                    let request =
                        || self.request(reqwest::Method::POST, "session/token-request", &tokens.master).json(&renewal);
                    let data = send(&self.http, request).await?.into_data()?;
                    tokens.session = text(&data, "sessionToken");
                    tokens.master = text(&data, "masterToken");
                    was_renewed = true;
                }
                _ => return answer.into_data(),
            }
        }
    }

    /// All of a result.
    pub(super) async fn rows(&self, data: &Value) -> Result<Texts> {
        let mut rows = Vec::new();
        for page in 0..page_count(data) {
            rows.extend(self.page(data, page).await?);
        }
        Ok(rows)
    }

    /// A result comes as JSON or as Arrow. Its first page is in the answer, and the others are chunks to be fetched.
    pub(super) async fn page(&self, data: &Value, page: usize) -> Result<Texts> {
        let is_arrow = text(data, "queryResultFormat") == "arrow";
        let Some(chunk) = page.checked_sub(1).map(|at| &data["chunks"][at]) else {
            return match is_arrow {
                true => from_arrow(&BASE64_STANDARD.decode(text(data, "rowsetBase64")).map_err(unreadable)?),
                false => Ok(Option::deserialize(&data["rowset"]).map_err(unreadable)?.unwrap_or_default()),
            };
        };
        let request = |_| {
            let headers = data["chunkHeaders"].as_object().into_iter().flatten();
            headers.fold(self.http.client.get(text(chunk, "url")), |request, (name, value)| {
                request.header(name, value.as_str().unwrap_or_default())
            })
        };
        let body = self.http.send(request).await?;
        match is_arrow {
            true => from_arrow(&body),
            false => serde_json::from_slice(&[b"[", &body[..], b"]"].concat()).map_err(unreadable),
        }
    }

    /// The request that ends the session, and with it any transaction.
    pub(super) fn logout_request(&mut self) -> RequestBuilder {
        let token = std::mem::take(&mut self.tokens.get_mut().session);
        self.request(reqwest::Method::POST, "session", &token).query(&[("delete", "true")])
    }
}

pub(super) fn page_count(data: &Value) -> usize {
    1 + data["chunks"].as_array().map_or(0, Vec::len)
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::wrap(ErrorCode::DatabaseFailed, error)
}

fn from_arrow(stream: &[u8]) -> Result<Texts> {
    let mut rows = Vec::new();
    if stream.is_empty() {
        return Ok(rows);
    }
    for batch in StreamReader::try_new(stream, None).map_err(unreadable)? {
        let batch = batch.map_err(unreadable)?;
        let first = rows.len();
        rows.resize(first + batch.num_rows(), Vec::new());
        for column in batch.columns() {
            // Timestamps come as structs. None is ever needed.
            let texts = cast(column, &DataType::Utf8)
                .unwrap_or_else(|_| arrow::array::new_null_array(&DataType::Utf8, column.len()));
            rows[first..]
                .iter_mut()
                .zip(texts.as_string::<i32>())
                .for_each(|(row, text)| row.push(text.map(String::from)));
        }
    }
    Ok(rows)
}
