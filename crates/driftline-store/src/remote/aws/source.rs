//! Which of the SDK's providers gives the credentials, when no keys are in the environment.

use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{Region, imds};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use driftline_core::{ErrorCode, Result};
use object_store::ClientOptions;

use super::AWS;
use super::client::Client;
use super::profile::Profile;
use crate::Variables;
use crate::error::{Fault, cause_of, causes};
use crate::remote::fault::{misconfigured, quoted};
use crate::remote::retry;

/// Long enough for a person to touch a security key.
const TIMEOUT: Duration = Duration::from_secs(120);
/// A profile with any of these gives credentials.
const LOGIN_KEYS: [&str; 8] = [
    "aws_access_key_id",
    "credential_process",
    "credential_source",
    "login_session",
    "role_arn",
    "sso_session",
    "sso_start_url",
    "web_identity_token_file",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Profile,
    WebIdentity,
    Container,
    Instance,
}

impl Source {
    /// In the order of the SDK's own chain. That passes over some broken profiles, and would sign in as someone else.
    pub(super) fn choose(variables: &Variables, profile: &Profile) -> Self {
        let container = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        if LOGIN_KEYS.iter().any(|key| profile.get(key).is_some()) {
            Self::Profile
        } else if variables.get("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() && variables.get("AWS_ROLE_ARN").is_some() {
            Self::WebIdentity
        } else if variables.first(&container).is_some() {
            Self::Container
        } else {
            Self::Instance
        }
    }

    /// Sends no request.
    pub(super) fn issuer(
        self,
        options: ClientOptions,
        region: &str,
        variables: &Variables,
        profile: &Profile,
    ) -> Result<Issuer> {
        let retries = RetryConfig::standard()
            .with_max_attempts(retry::RETRIES as u32 + 1)
            .with_initial_backoff(retry::FIRST_PAUSE)
            .with_max_backoff(retry::LONGEST_PAUSE);
        let config = ProviderConfig::without_region()
            .with_region(Some(Region::new(region.to_owned())))
            .with_retry_config(retries)
            .with_http_client(Client::new(options)?);
        Ok(match self {
            Self::Profile => {
                let provider = ProfileFileCredentialsProvider::builder()
                    .configure(&config)
                    .profile_files(profile.files.clone())
                    .profile_name(profile.name())
                    .with_custom_provider("Ec2InstanceMetadata", instance_role(variables, profile)?);
                let (name, remedy) = describe(profile);
                Issuer::new(provider.build(), &name, &remedy)
            }
            Self::WebIdentity => {
                let provider = WebIdentityTokenCredentialsProvider::builder().configure(&config).build();
                Issuer::new(provider, "the web identity", "check AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN")
            }
            Self::Container => {
                let provider = EcsCredentialsProvider::builder().configure(&config).build();
                Issuer::new(provider, "the container's role", "check the AWS_CONTAINER_ variables")
            }
            Self::Instance => Issuer::new(instance_role(variables, profile)?, "the instance's role", AWS.remedy),
        })
    }
}

/// What to call a profile's way to sign in, and what to do if it fails.
fn describe(profile: &Profile) -> (String, String) {
    let name = profile.name();
    let has = |keys: &[&str]| keys.iter().any(|key| profile.get(key).is_some());
    let remedy = if has(&["login_session", "mfa_serial"]) {
        format!("use a profile whose credential_process is `aws configure export-credentials --profile {name}`")
    } else if has(&["sso_session", "sso_start_url"]) {
        format!("check the profile, or run `aws sso login --profile {name}`")
    } else if has(&["credential_process"]) && !has(&["role_arn"]) {
        return ("the profile's credential_process".into(), "run it by hand to see why".into());
    } else {
        "check the profile, and any that it names in source_profile".into()
    };
    (format!("the profile `{name}`"), remedy)
}

/// `AWS_METADATA_ENDPOINT` is `object_store`'s name, which the SDK does not know.
pub(super) fn metadata_endpoint<'a>(variables: &'a Variables, profile: &'a Profile) -> Option<&'a str> {
    let address = variables.first(&["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"]);
    address.or_else(|| profile.get("ec2_metadata_service_endpoint")).map(|address| address.trim_end_matches('/'))
}

/// It has the SDK's own HTTP client, which gives a service that is not there one second.
fn instance_role(variables: &Variables, profile: &Profile) -> Result<ImdsCredentialsProvider> {
    let mut client = imds::Client::builder();
    if let Some(address) = metadata_endpoint(variables, profile) {
        client = client.endpoint(address).map_err(|error| misconfigured("the metadata service", error.as_ref()))?;
    }
    Ok(ImdsCredentialsProvider::builder().imds_client(client.build()).build())
}

/// A provider whose failures name it, and hold no secret.
pub(super) struct Issuer {
    provider: SharedCredentialsProvider,
    name: String,
    remedy: String,
}

impl Issuer {
    fn new(provider: impl ProvideCredentials + 'static, name: &str, remedy: &str) -> Self {
        Self { provider: SharedCredentialsProvider::new(provider), name: name.into(), remedy: remedy.into() }
    }

    pub(super) async fn issue(&self) -> Result<Credentials, Fault> {
        let failed =
            |why: &str| Fault::new(ErrorCode::AccessDenied, format!("{} failed: {why}", self.name), &self.remedy);
        let error = match tokio::time::timeout(TIMEOUT, self.provider.provide_credentials()).await {
            Ok(Ok(credentials)) => return Ok(credentials),
            Ok(Err(error)) => error,
            Err(_) => return Err(failed("it did not end")),
        };
        match cause_of::<Fault>(&error) {
            Some(fault) if fault.error.code() == ErrorCode::ConnectionFailed || fault.error.is_transient() => {
                let error = fault.error.clone().reworded(|cause| format!("{} failed: {cause}", self.name));
                Err(error.into())
            }
            Some(refusal) => Err(failed(&refusal.to_string())),
            None => {
                // A program's complaint is quoted whole, and its last line says most.
                let text = causes(&error).last().unwrap_or(&error).to_string();
                let line = text.trim().lines().last().unwrap_or_default();
                Err(failed(&quoted(line.split(" (os error").next().unwrap_or(line))))
            }
        }
    }
}
