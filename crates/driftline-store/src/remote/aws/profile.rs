//! The selected profile of the AWS config and credentials files, as the SDK parses them.

use std::collections::HashMap;
use std::path::PathBuf;

use aws_config::profile::{ProfileFileLoadError, ProfileSet};
use aws_runtime::env_config::EnvConfigValue;
use aws_runtime::env_config::file::{EnvConfigFileKind as Kind, EnvConfigFiles};
use aws_types::os_shim_internal::{Env, Fs};
use driftline_core::{Error, Result};
use futures::FutureExt;

use crate::Variables;
use crate::error::{invalid_address, io_error};
use crate::local::paths::is_absent;

/// Put before a shell's command, it takes its standard input away.
const WITHOUT_INPUT: &str = if cfg!(windows) { "<NUL" } else { "exec </dev/null;" };

pub(super) struct Profile {
    pub(super) files: EnvConfigFiles,
    profiles: ProfileSet,
    /// The variables that override an endpoint.
    overrides: Env,
}

impl Profile {
    pub(super) fn read(variables: &Variables) -> Result<Self> {
        let name = variables.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]).unwrap_or("default");
        let config = path_of(variables, "AWS_CONFIG_FILE", "config");
        let credentials = path_of(variables, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
        let mut files = EnvConfigFiles::builder();
        for (kind, path) in [(Kind::Config, &config), (Kind::Credentials, &credentials)] {
            files = files.with_contents(kind, read_file(path)?);
            // The SDK does not say which file is at fault.
            parse(&files.clone().build(), name).map_err(|error| error.in_file(path.display()))?;
        }
        let files = files.build();
        let profiles = parse(&files, name)?;
        if name != "default" && profiles.get_profile(name).is_none() {
            return Err(invalid_address(format!("there is no AWS profile `{name}`")).with_hint(format!(
                "check AWS_PROFILE against {} and {}",
                config.display(),
                credentials.display()
            )));
        }
        Ok(Self { files, profiles, overrides: endpoint_variables(variables) })
    }

    pub(super) fn name(&self) -> &str {
        self.profiles.selected_profile()
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.profiles.get(key).filter(|value| !value.is_empty())
    }

    /// The variable for S3 alone comes first, then that for all services, the profile's `services`, and the profile.
    pub(super) fn s3_setting(&self, key: &str) -> Option<String> {
        let variable = format!("AWS_{}", key.to_ascii_uppercase());
        let setting = EnvConfigValue::new().env(&variable).profile(key).service_id("s3");
        match setting.load(&self.overrides, Some(&self.profiles)) {
            Some((value, _)) => Some(value.into_owned()),
            None => self.under_s3(key).map(String::from),
        }
    }

    /// A setting that is indented under the profile's own `s3 =`. The SDK keeps those as one text.
    fn under_s3(&self, key: &str) -> Option<&str> {
        let mut settings = self.get("s3")?.lines().filter_map(|line| line.split_once('='));
        settings.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    }
}

fn endpoint_variables(variables: &Variables) -> Env {
    let mut endpoints = HashMap::new();
    // `AWS_ENDPOINT` is `object_store`'s name.
    for names in [&["AWS_ENDPOINT_URL_S3"][..], &["AWS_ENDPOINT_URL", "AWS_ENDPOINT"]] {
        if let Some(url) = variables.first(names) {
            endpoints.insert(names[0].to_owned(), url.to_owned());
        }
    }
    endpoints.into()
}

fn path_of(variables: &Variables, variable: &str, name: &str) -> PathBuf {
    let home = || variables.get("HOME").map(PathBuf::from).or_else(dirs::home_dir).unwrap_or_default();
    match variables.get(variable) {
        Some(path) => path.strip_prefix("~/").map_or_else(|| path.into(), |below| home().join(below)),
        None => home().join(".aws").join(name),
    }
}

/// A file that is not there is empty. The SDK would take an unreadable one for empty too, and miss its endpoint.
fn read_file(path: &std::path::Path) -> Result<String> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if is_absent(&error) => String::new(),
        text => text.map_err(|error| io_error(&error, &path.display().to_string()))?,
    };
    Ok(text.trim_start_matches('\u{feff}').lines().map(prepared).collect::<Vec<_>>().join("\n"))
}

fn prepared(line: &str) -> String {
    // The AWS CLI allows an indented comment, which the SDK takes for part of a value.
    if line.trim_start().starts_with(['#', ';']) {
        return String::new();
    }
    match line.split_once('=') {
        // The SDK lets the program read standard input, which may be the source of the load.
        Some((key, command))
            if key.trim_end().eq_ignore_ascii_case("credential_process") && !command.trim().is_empty() =>
        {
            format!("{key}= {WITHOUT_INPUT} {command}")
        }
        _ => line.into(),
    }
}

fn parse(files: &EnvConfigFiles, name: &str) -> Result<ProfileSet> {
    // With the contents at hand, there is nothing to wait for.
    let parsed = aws_config::profile::load(&Fs::real(), &Env::from_slice(&[]), files, Some(name.to_owned().into()))
        .now_or_never();
    parsed.ok_or_else(|| Error::internal("the AWS profiles were not parsed at once"))?.map_err(|error| {
        let invalid =
            invalid_address("this is neither a `[section]` nor a `key = value`").with_hint("correct the file");
        match line_of(&error) {
            Some(line) => invalid.at_line(line),
            None => invalid,
        }
    })
}

/// The SDK gives it only as text.
fn line_of(error: &ProfileFileLoadError) -> Option<u64> {
    let text = std::error::Error::source(error)?.to_string();
    text.split_once(" on line ")?.1.split_once(':')?.0.parse().ok()
}
