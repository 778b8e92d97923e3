//! S3 and stores that speak its protocol, configured as AWS's own tools are.

mod cache;
mod client;
mod profile;
mod source;

use std::sync::Arc;

use driftline_core::{Error, ErrorCode, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use object_store::{ClientOptions, StaticCredentialProvider};

use self::cache::Cache;
use self::profile::Profile;
use self::source::Source;
use super::credentials::{self, Cloud, Provider};
use super::fault::misconfigured;
use super::http::{self, Connector};
use super::{RemoteStore, retry};
use crate::Variables;
use crate::address::Service;
use crate::error::invalid_address;

const AWS: Cloud = Cloud {
    name: "AWS",
    remedy: "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for a public bucket, AWS_SKIP_SIGNATURE=true",
};

pub(super) fn open(bucket: &str, variables: &Variables) -> Result<RemoteStore> {
    let profile = Profile::read(variables)?;
    let setting = |names: &[&str], key: &str| variables.first(names).or_else(|| profile.get(key));
    let endpoint = profile.s3_setting("endpoint_url");
    let options = http::options(endpoint.as_deref(), setting(&["AWS_CA_BUNDLE"], "ca_bundle"))?;
    let attempts = setting(&["AWS_MAX_ATTEMPTS"], "max_attempts").and_then(|attempts| attempts.parse::<usize>().ok());
    let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region").unwrap_or("us-east-1");
    if !region.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Err(invalid_address("the AWS region is not a name").with_hint("write it as in AWS_REGION=eu-west-1"));
    }

    let builder = AmazonS3Builder::new().with_client_options(options.clone()).with_http_connector(Connector);
    let mut builder = (variables.settings("AWS_").into_iter())
        .fold(builder, |builder, (key, value)| builder.with_config(key, value))
        .with_bucket_name(bucket)
        .with_region(region)
        .with_retry(retry::retries(attempts.map_or(retry::RETRIES, |attempts| attempts.saturating_sub(1))));
    if let Some(mut endpoint) = endpoint {
        if profile.s3_setting("addressing_style").as_deref() == Some("virtual") {
            // `object_store` takes the endpoint of a virtual host to have the bucket in it already.
            endpoint = endpoint.replacen("://", &format!("://{bucket}."), 1);
            builder = builder.with_virtual_hosted_style_request(true);
        }
        builder = builder.with_config(Key::S3Endpoint, endpoint);
    }
    builder = if variables.is_on("AWS_SKIP_SIGNATURE") || variables.is_on("AWS_NO_SIGN_REQUEST") {
        builder.with_skip_signature(true)
    } else {
        let provider = provider(&builder, options, region, variables, &profile)?;
        builder.with_credentials(provider)
    };
    let store = builder.build().map_err(|error| misconfigured("S3", &error))?;
    RemoteStore::new(Service::S3, &format!("s3://{bucket}/"), Arc::new(store))
}

fn provider(
    builder: &AmazonS3Builder,
    options: ClientOptions,
    region: &str,
    variables: &Variables,
    profile: &Profile,
) -> Result<Provider<AwsCredential>> {
    if let Some(keys) = keys(|name| variables.get(&name.to_ascii_uppercase()))? {
        return Ok(Arc::new(StaticCredentialProvider::new(keys)));
    }
    // The SDK would find fault with them only at the first request.
    keys(|name| profile.get(name))?;
    let source = Source::choose(variables, profile);
    tracing::debug!(?source, profile = profile.name(), "chose the source of AWS credentials");
    let uses_metadata = source == Source::Instance;
    if uses_metadata && variables.is_on("AWS_EC2_METADATA_DISABLED") {
        return Err(AWS.no_credentials("AWS_EC2_METADATA_DISABLED rules out an instance role").error);
    }
    // The SDK speaks only the second version of the metadata protocol, and `object_store` the first too.
    if uses_metadata && variables.is_on("AWS_IMDSV1_FALLBACK") {
        let mut builder = builder.clone().with_retry(credentials::retries(true));
        if let Some(address) = source::metadata_endpoint(variables, profile) {
            builder = builder.with_metadata_endpoint(address);
        }
        let store = builder.build().map_err(|error| misconfigured("S3", &error))?;
        return Ok(credentials::explained(store.credentials().clone(), AWS, true));
    }
    let issuer = source.issuer(options, region, variables, profile)?;
    Ok(credentials::explained(Arc::new(Cache::new(issuer)), AWS, uses_metadata))
}

/// The SDK passes over half a pair, and would sign in as someone else.
fn keys<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Result<Option<AwsCredential>> {
    match (get("aws_access_key_id"), get("aws_secret_access_key")) {
        (None, None) => Ok(None),
        (Some(key_id), Some(secret_key)) => credential(key_id, secret_key, get("aws_session_token")).map(Some),
        _ => Err(Error::new(ErrorCode::MissingOption, "only one of the AWS access key and its secret is set")
            .with_hint(AWS.remedy)),
    }
}

/// `object_store` panics on a key that a header cannot hold.
fn credential(key_id: &str, secret_key: &str, token: Option<&str>) -> Result<AwsCredential> {
    if [key_id, token.unwrap_or_default()].iter().any(|text| text.contains(char::is_control)) {
        return Err(invalid_address("the AWS access key or session token holds a line end or control character")
            .with_hint("remove it"));
    }
    Ok(AwsCredential { key_id: key_id.into(), secret_key: secret_key.into(), token: token.map(String::from) })
}
