//! Google Cloud Storage.

use std::path::PathBuf;
use std::sync::Arc;

use driftline_core::{Error, Result};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Key};

use super::credentials::{self, Cloud};
use super::fault::misconfigured;
use super::http::{self, Connector};
use super::{RemoteStore, retry};
use crate::Variables;
use crate::address::Service;
use crate::error::{cause_of, invalid_address};

const GOOGLE: Cloud = Cloud {
    name: "Google Cloud",
    remedy: "name a service account's key file in GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
};
const LOGINS: [Key; 3] = [Key::ServiceAccount, Key::ServiceAccountKey, Key::ApplicationCredentials];

pub(super) fn open(bucket: &str, variables: &Variables) -> Result<RemoteStore> {
    let emulator = variables.get("STORAGE_EMULATOR_HOST");
    let emulator = emulator.map(|host| if host.contains("://") { host.into() } else { format!("http://{host}") });
    let endpoint = variables.get("GOOGLE_BASE_URL").or(emulator.as_deref());
    let builder = GoogleCloudStorageBuilder::new().with_client_options(http::options(endpoint, None)?);
    let mut builder = (variables.settings("GOOGLE_").into_iter())
        .fold(builder, |builder, (key, value)| builder.with_config(key, value))
        .with_http_connector(Connector)
        .with_bucket_name(bucket);
    if let Some(endpoint) = endpoint {
        builder = builder.with_config(Key::BaseUrl, endpoint.trim_end_matches('/'));
    }
    // Google's own clients send an emulator no credentials.
    let is_anonymous = emulator.is_some() || variables.is_on("GOOGLE_SKIP_SIGNATURE");
    let mut uses_metadata = LOGINS.iter().all(|key| builder.get_config_value(key).is_none());
    if let Some(file) = default_credentials(variables).filter(|_| uses_metadata) {
        builder = builder.with_application_credentials(file.to_string_lossy());
        uses_metadata = false;
    }
    if uses_metadata && !is_anonymous && variables.is_on("NO_GCE_CHECK") {
        return Err(GOOGLE.no_credentials("NO_GCE_CHECK rules out the machine's own").error);
    }
    let for_login = builder.clone().with_retry(credentials::retries(uses_metadata)).build().map_err(invalid)?;
    let store = builder
        .with_credentials(credentials::explained(for_login.credentials().clone(), GOOGLE, uses_metadata))
        .with_skip_signature(is_anonymous)
        .with_retry(retry::retries(retry::RETRIES));
    RemoteStore::new(Service::Google, &format!("gs://{bucket}/"), Arc::new(store.build().map_err(invalid)?))
}

/// The file that `gcloud auth application-default login` writes, if it is there.
fn default_credentials(variables: &Variables) -> Option<PathBuf> {
    let (home, below) = if cfg!(windows) { ("APPDATA", "gcloud") } else { ("HOME", ".config/gcloud") };
    let folder = variables.get("CLOUDSDK_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(PathBuf::from(variables.get(home)?).join(below)))?;
    Some(folder.join("application_default_credentials.json")).filter(|file| file.exists())
}

fn invalid(error: object_store::Error) -> Error {
    match cause_of::<serde_json::Error>(&error) {
        // The parser's own words could quote a key.
        Some(_) => invalid_address("the Google Cloud credentials are not those of a service account or a user")
            .with_hint(GOOGLE.remedy),
        None => misconfigured("Google Cloud credentials", &error).with_hint(GOOGLE.remedy),
    }
}
