//! What the options of MySQL's and of MariaDB's clients ask of TLS. Each is honoured, or refused by name.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use driftline_core::Result;
use mysql_async::{ClientIdentity, SslOpts};

use super::option_file::files_in;
use super::option_values::{must_be, normalized, switch};
use crate::errors::invalid_address;

/// Those that the driver offers. It cannot be made to offer only one.
const VERSIONS: [&str; 2] = ["tlsv1.2", "tlsv1.3"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disabled,
    #[default]
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

#[derive(Debug, Default)]
pub(crate) struct Tls {
    pub mode: SslMode,
    authority_file: Option<String>,
    authority_folder: Option<String>,
    /// The client's certificate and its key.
    identity: Option<(String, String)>,
    /// The one version that is allowed, in lower case.
    pub only_version: Option<&'static str>,
}

pub(super) fn is_tls_option(key: &str) -> bool {
    key == "ssl" || key.starts_with("ssl-") || key.starts_with("tls-")
}

impl Tls {
    /// `settings` are all the options for TLS. Where a file's disagree, the strictest holds.
    pub(super) fn new(mut settings: HashMap<String, String>, is_mode_in_url: bool) -> Result<Self> {
        settings.retain(|_, value| !value.is_empty());
        let mut take = |key: &str| settings.remove(key);
        let authority_file = take("ssl-ca");
        let authority_folder = take("ssl-capath");
        let has_authority = authority_file.is_some() || authority_folder.is_some();
        let identity = match (take("ssl-cert"), take("ssl-key")) {
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, Some(_)) => return Err(must_be("ssl-cert", "given with `ssl-key`")),
            (None, None) => None,
        };
        let versions = take("tls-version");
        let named = take("ssl-mode").map(|mode| parse_mode(&mode, has_authority)).transpose()?;
        let is_on = switch("ssl", take("ssl"))?;
        let verifies = switch("ssl-verify-server-cert", take("ssl-verify-server-cert"))?;

        let demanded = match (verifies, is_on) {
            (Some(true), _) => Some(SslMode::VerifyIdentity),
            (_, Some(true)) => Some(SslMode::Required),
            _ => None,
        };
        let implied = match is_on {
            Some(false) => SslMode::Disabled,
            _ if has_authority => SslMode::VerifyCa,
            _ if identity.is_some() || versions.is_some() => SslMode::Required,
            _ => SslMode::Preferred,
        };
        let mode = match named {
            Some(named) if is_mode_in_url => named,
            _ => demanded.unwrap_or(SslMode::Disabled).max(named.unwrap_or(implied)),
        };
        if mode == SslMode::Disabled {
            return Ok(Self { mode, ..Self::default() });
        }
        let asks_nothing = |key: &str, value: &str| {
            key.starts_with("ssl-session-data") || (key == "ssl-fips-mode" && value.eq_ignore_ascii_case("off"))
        };
        if let Some(other) = settings.iter().filter(|(key, value)| !asks_nothing(key, value)).map(|(key, _)| key).min()
        {
            return Err(invalid_address(format!("`{other}` in ~/.my.cnf is not supported")).with_hint(
                "to pass over it would check less than it asks for: move it to a group for other programs, such as \
                 [mysqldump], or run this command with another HOME",
            ));
        }
        let only_version = versions.map(|versions| only_version(&versions)).transpose()?.flatten();
        Ok(Self { mode, authority_file, authority_folder, identity, only_version })
    }

    /// `None` for no TLS.
    pub(super) fn for_driver(&self) -> Result<Option<SslOpts>> {
        if self.mode == SslMode::Disabled {
            return Ok(None);
        }
        // Two providers are linked, so rustls has no default. This fails only if one is installed already.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let identity = match &self.identity {
            Some((certificate, key)) => Some(ClientIdentity::new(read(certificate)?.into(), read(key)?.into())),
            None => None,
        };
        let tls = SslOpts::default().with_client_identity(identity);
        if self.mode < SslMode::VerifyCa {
            return Ok(Some(tls.with_danger_accept_invalid_certs(true)));
        }
        let mut roots = Vec::new();
        if let Some(file) = &self.authority_file {
            roots.push(read(file)?);
        }
        let is_named = self.authority_file.is_some() || self.authority_folder.is_some();
        let mut found = if is_named { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
        if let Some(folder) = &self.authority_folder {
            for file in files_in(Path::new(folder))? {
                found.extend(rustls_native_certs::load_certs_from_paths(Some(&file), None).certs);
            }
        }
        // The driver fails on a root that it cannot parse, and a store often has one.
        found.retain(|root| rustls::RootCertStore::empty().add(root.clone()).is_ok());
        roots.extend(found.iter().map(|root| root.to_vec()));
        Ok(Some(
            tls.with_root_certs(roots.into_iter().map(Into::into).collect())
                .with_disable_built_in_roots(is_named)
                .with_danger_skip_domain_validation(self.mode == SslMode::VerifyCa),
        ))
    }
}

fn parse_mode(mode: &str, has_authority: bool) -> Result<SslMode> {
    match normalized(mode).as_str() {
        "preferred" | "prefer" => Ok(SslMode::Preferred),
        "disabled" | "disable" => Ok(SslMode::Disabled),
        "required" | "require" => Ok(SslMode::Required),
        "verify-ca" if has_authority => Ok(SslMode::VerifyCa),
        "verify-ca" => Err(must_be("ssl-ca", "given with VERIFY_CA")),
        "verify-identity" | "verify-full" => Ok(SslMode::VerifyIdentity),
        _ => Err(must_be("ssl-mode", "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")),
    }
}

/// `None` if the list has all that the driver offers.
fn only_version(list: &str) -> Result<Option<&'static str>> {
    let is_listed = |version: &&str| list.split(',').any(|listed| listed.trim().eq_ignore_ascii_case(version));
    match VERSIONS.into_iter().filter(is_listed).collect::<Vec<_>>()[..] {
        [] => Err(must_be("tls-version", "a list with TLSv1.2 or TLSv1.3")),
        [only] => Ok(Some(only)),
        _ => Ok(None),
    }
}

fn read(path: &str) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| invalid_address(format!("cannot read `{path}`: {error}")).with_source(error))
}
