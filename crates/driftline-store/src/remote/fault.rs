//! What a remote store's failures mean, in words that hold no secret.

use std::fmt;

use driftline_core::{Error, ErrorCode};

use crate::error::{AnyError, Fault, cause_of, causes, invalid_address};

const CHECK_KEYS: &str = "check the key and its secret, and that they belong to this account or endpoint";
const MOST_QUOTED: usize = 300;

impl Fault {
    pub(super) fn new(code: ErrorCode, cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Error::new(code, cause).with_hint(remedy).into()
    }

    pub(super) fn transient(self) -> Self {
        Self { error: self.error.transient(), ..self }
    }

    pub(super) fn unreachable(server: &str, why: &str) -> Self {
        let remedy = "check the address, the network and any proxy, and run the command again";
        Self::new(ErrorCode::ConnectionFailed, format!("{server} cannot be reached: {why}"), remedy).transient()
    }

    /// The fault that `error` carries, or else its innermost cause.
    pub(super) fn within(error: &AnyError) -> Self {
        cause_of::<Self>(error)
            .cloned()
            .unwrap_or_else(|| Error::new(ErrorCode::StorageFailed, innermost(error)).into())
    }

    /// An answer other than success. `code` is the store's own name for it.
    pub(super) fn of_answer(status: u16, code: &str, message: &str, region: Option<&str>) -> Self {
        let said =
            quoted(format!("{status} {code}: {}", message.trim()).replace(" :", ":").trim_end_matches([':', ' ']));
        let failed = |cause: &str, remedy: &str| Self::new(ErrorCode::StorageFailed, cause, remedy);
        let denied = |cause: &str, remedy: &str| Self::new(ErrorCode::AccessDenied, cause, remedy);
        match (status, code, region) {
            (_, "NoSuchBucket" | "ContainerNotFound" | "FilesystemNotFound", _) => Self {
                lacks_bucket: true,
                ..failed("there is no such bucket or container", "check its name and the endpoint, or create it")
            },
            (301 | 307, _, Some(region)) | (_, "AuthorizationHeaderMalformed", Some(region)) => {
                failed(&format!("the bucket is in the region {region}"), &format!("set AWS_REGION={region}"))
            }
            (301, ..) | (_, "IllegalLocationConstraintException", _) => {
                failed("the bucket is in another region", "set AWS_REGION to the bucket's region")
            }
            // The stores' own messages for these repeat what was signed, tokens included.
            (_, "SignatureDoesNotMatch", _) => denied("the secret key is wrong", CHECK_KEYS),
            (_, "InvalidAccessKeyId", _) => denied("the store does not know the access key", CHECK_KEYS),
            (_, "AuthenticationFailed", _) => denied("the key or signature is wrong, or has expired", CHECK_KEYS),
            (_, "ExpiredToken" | "InvalidToken" | "TokenRefreshRequired" | "InvalidAuthenticationInfo", _) => {
                denied("the token has expired, or is not valid", "sign in again, or renew the token")
            }
            (_, "RequestTimeTooSkewed", _) => failed("this machine's clock is wrong", "set the clock"),
            (401, ..) => denied(&format!("the credentials were not accepted ({said})"), "check or renew them"),
            (403, ..) | (200, "AccessDenied", _) => denied(
                &format!("access denied ({said})"),
                "check the credentials, and that they may list and read a source, and also write and delete in a target",
            ),
            (408 | 429 | 500 | 502..=504, ..)
            | (200, "InternalError" | "SlowDown" | "ServiceUnavailable", _)
            | (_, "ConditionalRequestConflict" | "OperationAborted" | "RequestTimeout", _) => {
                failed(&format!("the store is busy or failing ({said})"), "run the command again later").transient()
            }
            _ => failed(&format!("the store refused the request ({said})"), "check the URL and the store's settings"),
        }
    }
}

/// Gives an error the same kind and a cause that can be shown. The library's own hold whole URLs.
pub(super) fn explained(error: object_store::Error) -> object_store::Error {
    use object_store::Error as Store;
    match error {
        Store::NotFound { path, .. } => Store::NotFound { path, source: "no such file".into() },
        Store::AlreadyExists { path, .. } => Store::AlreadyExists { path, source: "it already exists".into() },
        Store::Precondition { path, .. } => Store::Precondition { path, source: "it has changed".into() },
        Store::InvalidPath { source } => Fault::new(
            ErrorCode::StorageFailed,
            format!("it holds a key that cannot be a file's name: {}", source.to_string().escape_debug()),
            "rename that object, so that it has no doubled slash or control character",
        )
        .into(),
        other => Fault::within(&other).into(),
    }
}

/// A store that could not be set up.
pub(super) fn misconfigured(store: &str, error: &AnyError) -> Error {
    invalid_address(format!("the settings for {store} are not valid: {}", innermost(error)))
        .with_hint("check its environment variables, and the files that they name")
}

pub(super) fn innermost(error: &AnyError) -> String {
    let text = causes(error).last().unwrap_or(error).to_string();
    quoted(text.split(" (os error").next().unwrap_or(&text))
}

/// The start of another program's message, less the query of any URL in it.
pub(super) fn quoted(message: &str) -> String {
    let words = message.trim().lines().next().unwrap_or_default().split(' ');
    let words =
        words.map(|word| word.split_once('?').filter(|(_, query)| query.contains('=')).map_or(word, |url| url.0));
    words.collect::<Vec<_>>().join(" ").chars().filter(|c| !c.is_control()).take(MOST_QUOTED).collect()
}
