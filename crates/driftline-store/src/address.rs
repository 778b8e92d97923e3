//! What the text of a location says. No error here repeats that text, which may hold a secret.

use std::path::PathBuf;

use driftline_core::Result;
use driftline_core::urls::fill_variables;
use object_store::path::Path;
use url::Url;

use crate::error::{invalid_address, unusable_name};

const DATABASE_PREFIXES: [&str; 3] = ["odbc:", "jdbc:", "sqlite:"];
const PLACES: &str = "give a local path, or an s3://, az://, abfss://, gs:// or hdfs:// URL";

pub(crate) struct Address {
    /// With its variables filled, and without its secret.
    pub(crate) shown: String,
    pub(crate) place: Place,
}

pub(crate) enum Place {
    /// Not yet resolved.
    Local(PathBuf),
    /// The key is the end of what is shown. Nothing in it is an escape.
    Remote { bucket: Bucket, key: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    S3,
    Azure,
    Google,
    Hdfs,
}

/// A bucket, a container or a cluster, as it was spelled.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Bucket {
    pub(crate) service: Service,
    pub(crate) authority: String,
    /// Azure's shared access signature.
    pub(crate) signature: Option<String>,
}

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        // A file may have `${` in its name.
        let is_literal = !text.contains("${") || std::path::Path::new(text).exists();
        let text = if is_literal { text.into() } else { fill_variables(text)? };
        if text.is_empty() {
            return Err(invalid_address("the path is empty").with_hint("write `.` for the current folder"));
        }
        if let Some(prefix) = DATABASE_PREFIXES.iter().find(|prefix| text.to_ascii_lowercase().starts_with(**prefix)) {
            return Err(invalid_address(format!("`{prefix}` names a database, not files")).with_hint(PLACES));
        }
        let is_scheme =
            |word: &str| word.len() > 1 && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c));
        let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
            return Ok(Self { place: Place::Local(text.clone().into()), shown: text });
        };
        let service = match scheme.to_ascii_lowercase().as_str() {
            "file" => return Ok(Self { place: Place::Local(file_path(&text)?), shown: text }),
            "s3" | "s3a" => Service::S3,
            "az" | "abfs" | "abfss" => Service::Azure,
            "gs" => Service::Google,
            "hdfs" => Service::Hdfs,
            _ => return Err(invalid_address(format!("`{scheme}://` locations are not supported")).with_hint(PLACES)),
        };
        let (rest, signature) = split_signature(rest);
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        let bucket = Bucket { service, authority: authority.into(), signature: signature.map(String::from) };
        bucket.check()?;
        Ok(Self { shown: format!("{scheme}://{rest}"), place: Place::Remote { bucket, key: key.into() } })
    }
}

impl Bucket {
    fn check(&self) -> Result<()> {
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._$".contains(c))
        };
        let authority = self.authority.as_str();
        let (is_valid, form) = match self.service {
            Service::S3 => (is_name(authority), "s3://BUCKET/PATH, with the keys and the endpoint in AWS_ variables"),
            Service::Google => (is_name(authority), "gs://BUCKET/PATH"),
            Service::Azure => (
                authority.splitn(2, '@').all(is_name),
                "az://CONTAINER/PATH or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH",
            ),
            Service::Hdfs => (
                !authority.contains(['@', '?', '#']) && Url::parse(&format!("hdfs://{authority}/")).is_ok(),
                "hdfs://HOST:PORT/PATH or hdfs://NAMESERVICE/PATH, with the user in HADOOP_USER_NAME",
            ),
        };
        if is_valid && (self.signature.is_none() || self.service == Service::Azure) {
            return Ok(());
        }
        Err(invalid_address("the URL names no bucket or cluster, or holds a login or a signature")
            .with_hint(format!("write {form}")))
    }
}

/// A `?` is part of a name or of a glob, unless a signature follows it.
fn split_signature(text: &str) -> (&str, Option<&str>) {
    let signs = |name: &str| name == "sig" || name.to_ascii_lowercase().ends_with("signature");
    let is_signed = |query: &str| query.split('&').filter_map(|pair| pair.split_once('=')).any(|(name, _)| signs(name));
    match text.rsplit_once('?') {
        Some((place, query)) if is_signed(query) => (place, Some(query)),
        _ => (text, None),
    }
}

fn file_path(url: &str) -> Result<PathBuf> {
    // A file has no query or fragment, so these two are part of its name or of a glob.
    let url = Url::parse(&url.replace('?', "%3F").replace('#', "%23"));
    url.ok()
        .and_then(|url| url.to_file_path().ok())
        .ok_or_else(|| invalid_address("this URL names no local path").with_hint("write file:///full/path"))
}

/// Resolves `.`, `..` and doubled slashes, as a file system would.
pub(crate) fn key_path(key: &str, shown: &str) -> Result<Path> {
    let mut parts = Vec::new();
    for part in key.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    Path::parse(parts.join("/")).map_err(|_| unusable_name(shown))
}
