//! Azure Blob Storage and Data Lake Storage Gen2.

use std::collections::HashMap;
use std::sync::Arc;

use driftline_core::Result;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::credentials::{self, Cloud};
use super::fault::misconfigured;
use super::http::{self, Connector};
use super::{RemoteStore, retry};
use crate::Variables;
use crate::address::Service;
use crate::error::invalid_address;

const AZURE: Cloud = Cloud {
    name: "Azure",
    remedy: "set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or a service principal's \
             AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
};
const PUBLIC_CLOUD: &str = "core.windows.net";
const EMULATOR_URL: &str = "http://127.0.0.1:10000";
const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
/// Published, and the same for every emulator.
const EMULATOR_KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
/// Any of these is a way to sign in.
const LOGINS: [Key; 6] =
    [Key::AccessKey, Key::SasKey, Key::Token, Key::ClientSecret, Key::FederatedTokenFile, Key::FabricSessionToken];

type Settings = HashMap<Key, String>;

/// `authority` is `container`, or `container@account.dfs.core.windows.net`.
pub(super) fn open(authority: &str, signature: Option<&str>, variables: &Variables) -> Result<RemoteStore> {
    let (mut settings, mut cloud) = read_settings(variables)?;
    let (container, host) = authority.split_once('@').map_or((authority, None), |(name, host)| (name, Some(host)));
    if let Some(host) = host.map(str::to_ascii_lowercase) {
        let mut labels = host.splitn(3, '.');
        let account = labels.next().unwrap_or_default().to_owned();
        cloud = labels.nth(1).map_or(cloud, String::from);
        // What is set for one account is not sent to another.
        if settings.insert(Key::AccountName, account.clone()).is_some_and(|configured| configured != account) {
            settings.retain(|key, _| ![Key::AccessKey, Key::SasKey, Key::Endpoint].contains(key));
        }
    }
    if let Some(signature) = signature {
        settings.retain(|key, _| !LOGINS.contains(key));
        settings.insert(Key::SasKey, signature.into());
    }
    let account = settings.get(&Key::AccountName).cloned().ok_or_else(|| {
        invalid_address("no Azure storage account is named").with_hint(
            "set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING, or write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH",
        )
    })?;
    // The library panics on what a header cannot hold.
    if settings.get(&Key::Token).into_iter().chain([&account]).any(|text| text.contains(char::is_control)) {
        return Err(invalid_address("the Azure account name or token holds a line end or control character")
            .with_hint("remove it"));
    }
    let endpoint = settings.remove(&Key::Endpoint).unwrap_or_else(|| format!("https://{account}.blob.{cloud}"));
    let uses_metadata = !LOGINS.iter().any(|key| settings.contains_key(key)) && !variables.is_on("AZURE_USE_AZURE_CLI");

    let builder = MicrosoftAzureBuilder::new().with_client_options(http::options(Some(&endpoint), None)?);
    let builder = (settings.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value)))
        .with_http_connector(Connector)
        .with_container_name(container)
        .with_endpoint(endpoint.trim_end_matches('/').into());
    // The library's own words would quote a part of the key.
    let invalid = |error: object_store::Error| match error.to_string().contains("Access Key") {
        true => invalid_address("the Azure account key is not Base64").with_hint("copy it again, whole"),
        false => misconfigured("Azure", &error),
    };
    let for_login = builder.clone().with_retry(credentials::retries(uses_metadata)).build().map_err(invalid)?;
    let builder =
        builder.with_credentials(credentials::explained(for_login.credentials().clone(), AZURE, uses_metadata));
    let store = builder.with_retry(retry::retries(retry::RETRIES)).build().map_err(invalid)?;
    RemoteStore::new(Service::Azure, &format!("abfss://{container}@{account}.dfs.{cloud}/"), Arc::new(store))
}

/// Gives the cloud's domain too. A connection string overrides single variables.
fn read_settings(variables: &Variables) -> Result<(Settings, String)> {
    let mut settings: Settings =
        variables.settings("AZURE_").into_iter().map(|(key, value)| (key, value.into())).collect();
    let more = [
        ("AZURE_STORAGE_ACCOUNT", Key::AccountName),
        ("AZURE_STORAGE_KEY", Key::AccessKey),
        ("IDENTITY_ENDPOINT", Key::MsiEndpoint),
    ];
    for (name, key) in more {
        if let Some(value) = variables.get(name) {
            settings.insert(key, value.into());
        }
    }

    let fields = connection_string(variables.get("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default())?;
    let field = |name: &str| fields.get(name).copied();
    let cloud = field("endpointsuffix").unwrap_or(PUBLIC_CLOUD);
    // The library's emulator mode would look for the emulator's address in the process's environment.
    settings.remove(&Key::UseEmulator);
    if variables.is_on("AZURE_STORAGE_USE_EMULATOR")
        || field("usedevelopmentstorage").is_some_and(|on| on.eq_ignore_ascii_case("true"))
    {
        let account = settings.entry(Key::AccountName).or_insert_with(|| EMULATOR_ACCOUNT.into());
        let emulator = variables.get("AZURITE_BLOB_STORAGE_URL").unwrap_or(EMULATOR_URL).trim_end_matches('/');
        let endpoint = format!("{emulator}/{account}");
        settings.insert(Key::Endpoint, endpoint);
        if !LOGINS.iter().any(|key| settings.contains_key(key)) {
            settings.insert(Key::AccessKey, EMULATOR_KEY.into());
        }
    }
    if field("accountkey").or(field("sharedaccesssignature")).is_some() {
        settings.retain(|key, _| !LOGINS.contains(key));
    }
    let endpoint = field("blobendpoint").map(String::from).or_else(|| {
        Some(format!(
            "{}://{}.blob.{cloud}",
            field("defaultendpointsprotocol").unwrap_or("https"),
            field("accountname")?
        ))
    });
    let account = field("accountname").map(String::from).or_else(|| account_of(field("blobendpoint")?));
    let given = [
        (Key::AccountName, account),
        (Key::Endpoint, endpoint),
        (Key::AccessKey, field("accountkey").map(String::from)),
        (Key::SasKey, field("sharedaccesssignature").map(String::from)),
    ];
    settings.extend(given.into_iter().filter_map(|(key, value)| Some((key, value?))));
    Ok((settings, cloud.into()))
}

/// By their names in lower case.
fn connection_string(text: &str) -> Result<HashMap<String, &str>> {
    let fields = text.split(';').map(str::trim).filter(|field| !field.is_empty());
    let fields = fields.map(|field| field.split_once('=').map(|(name, value)| (name.to_ascii_lowercase(), value)));
    fields.collect::<Option<_>>().ok_or_else(|| {
        invalid_address("AZURE_STORAGE_CONNECTION_STRING is not a list of `Name=value;`")
            .with_hint("copy it again, and quote it in the shell")
    })
}

/// An emulator has the account in its path, and Azure in its host.
fn account_of(endpoint: &str) -> Option<String> {
    let url = url::Url::parse(endpoint).ok()?;
    let in_path = url.path_segments()?.next().filter(|segment| !segment.is_empty());
    in_path.or_else(|| url.host_str()?.split('.').next()).map(String::from)
}
