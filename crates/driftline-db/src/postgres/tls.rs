//! `sslmode` and the certificate options, with libpq's meanings.

use std::path::Path;
use std::sync::Arc;

use driftline_core::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, SupportedProtocolVersion};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::unreadable_pem;
use super::revocation::Revocations;
use super::settings::Settings;
use crate::errors::invalid_address;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

const VERSIONS: [(&str, u8); 4] = [("tlsv1", 0), ("tlsv1.1", 1), ("tlsv1.2", 2), ("tlsv1.3", 3)];

/// How one attempt to connect goes about TLS.
#[derive(Clone)]
pub(super) enum Encryption {
    None,
    IfOffered(MakeRustlsConnect),
    Required(MakeRustlsConnect),
}

/// The attempts to make on each host, in order.
pub(super) fn attempts(settings: &Settings) -> Result<Vec<Encryption>> {
    let system_roots = settings.get("sslrootcert") == Some("system");
    let mode = settings.choice("sslmode", &MODES)?;
    let mode = mode.unwrap_or(if system_roots { Mode::VerifyFull } else { Mode::Prefer });
    if system_roots && mode != Mode::VerifyFull {
        return Err(invalid_address("sslrootcert=system needs sslmode=verify-full")
            .with_hint("anybody can get a certificate from a public authority, so the host's name must be checked"));
    }
    // The handshake that asks first is as safe as a direct one, provided that it cannot end in the clear.
    let is_direct = settings.choice("sslnegotiation", &[("postgres", false), ("direct", true)])?;
    if is_direct == Some(true) && mode < Mode::Require {
        return Err(invalid_address("sslnegotiation=direct needs sslmode=require, verify-ca or verify-full"));
    }
    let tls = || client(settings, mode).map(MakeRustlsConnect::new);
    Ok(match mode {
        Mode::Disable => vec![Encryption::None],
        Mode::Allow => vec![Encryption::None, Encryption::Required(tls()?)],
        Mode::Prefer => vec![Encryption::IfOffered(tls()?), Encryption::None],
        _ => vec![Encryption::Required(tls()?)],
    })
}

fn client(settings: &Settings, mode: Mode) -> Result<ClientConfig> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let authorities = match settings.file("sslrootcert", ".postgresql/root.crt") {
        Some(path) if path == Path::new("system") => Some(rustls_native_certs::load_native_certs().certs),
        Some(path) => Some(certificates("sslrootcert", &path)?),
        None if mode >= Mode::VerifyCa => {
            return Err(invalid_address("there is no authority to verify the server's certificate with")
                .with_hint("give sslrootcert=FILE or sslrootcert=system, or put one in ~/.postgresql/root.crt"));
        }
        None => None,
    };
    let revocations = Revocations::read(settings, authorities.is_some())?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities.iter().flatten().cloned());
    let verifier = Verifier {
        checks_signature: authorities.is_some() || settings.get("channel_binding") == Some("require"),
        checks_name: mode == Mode::VerifyFull,
        authorities,
        roots,
        revocations,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&versions(settings)?);
    let builder = builder.map_err(Error::internal)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    // `require` would have to learn whether the server asked for the certificate.
    let may_send = settings.choice("sslcertmode", &[("disable", false), ("allow", true)])?.unwrap_or(true);
    let Some(certificate) = settings.file("sslcert", ".postgresql/postgresql.crt").filter(|_| may_send) else {
        return Ok(builder.with_no_client_auth());
    };
    let path = settings.file("sslkey", ".postgresql/postgresql.key");
    let path =
        path.ok_or_else(|| invalid_address("the client certificate has no key").with_hint("give sslkey=FILE"))?;
    let key = PrivateKeyDer::from_pem_file(&path).map_err(|error| unreadable_pem("sslkey", &path, error))?;
    let key = aws_lc_rs::sign::any_supported_type(&key).map_err(|error| unreadable_pem("sslkey", &path, error))?;
    let identity = CertifiedKey::new(certificates("sslcert", &certificate)?, key);
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let bound = |option: &str, usual: u8| {
        let Some(given) = settings.get(option) else { return Ok(usual) };
        let found = VERSIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(given));
        let wrong = || invalid_address(format!("`{option}` must be one of: TLSv1, TLSv1.1, TLSv1.2, TLSv1.3"));
        found.map(|(_, minor)| *minor).ok_or_else(wrong)
    };
    let allowed = bound("ssl_min_protocol_version", 0)?..=bound("ssl_max_protocol_version", u8::MAX)?;
    let spoken = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| allowed.contains(minor));
    let versions: Vec<_> = spoken.map(|(_, version)| version).collect();
    if versions.is_empty() {
        return Err(invalid_address("`ssl_min_protocol_version` and `ssl_max_protocol_version` leave no TLS version")
            .with_hint("allow TLSv1.2 or TLSv1.3"));
    }
    Ok(versions)
}

fn certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable_pem(option, path, "it holds no certificate")),
        found => found.map_err(|error| unreadable_pem(option, path, error)),
    }
}

#[derive(Debug)]
struct Verifier {
    /// Without them any certificate passes.
    authorities: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    revocations: Option<Revocations>,
    checks_name: bool,
    /// The signature of a certificate that nothing vouches for proves nothing, and rustls cannot check that of an
    /// X.509 version 1 certificate, which many servers have.
    checks_signature: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl Verifier {
    fn if_checked(&self, check: impl FnOnce() -> Signed) -> Signed {
        if self.checks_signature { check() } else { Ok(HandshakeSignatureValid::assertion()) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(authorities) = &self.authorities {
            let parsed = ParsedCertificate::try_from(certificate)?;
            match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all) {
                // A self-signed certificate may be its own authority. Its dates are checked before this fault.
                Err(error) if authorities.contains(certificate) && error.to_string().contains("CaUsedAsEndEntity") => {}
                verdict => verdict?,
            }
            if let Some(revocations) = &self.revocations {
                revocations
                    .check(certificate, chain, authorities, self.algorithms.all)
                    .map_err(rustls::Error::General)?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, text: &[u8], by: &CertificateDer<'_>, sign: &DigitallySignedStruct) -> Signed {
        self.if_checked(|| verify_tls12_signature(text, by, sign, &self.algorithms))
    }

    fn verify_tls13_signature(&self, text: &[u8], by: &CertificateDer<'_>, sign: &DigitallySignedStruct) -> Signed {
        self.if_checked(|| verify_tls13_signature(text, by, sign, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
