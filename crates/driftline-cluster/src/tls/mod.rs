//! Mutual TLS between a cluster's processes. Ballista speaks only in the clear, so it is handed the insides of
//! connections that are made here, and has no port of its own.

mod incoming;
mod outgoing;

use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use driftline::{Error, ErrorCode, Opt, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

pub(crate) use self::outgoing::Unreached;

/// For connecting and shaking hands.
const TIMEOUT: Duration = Duration::from_secs(20);
const BUFFER_BYTES: usize = 256 << 10;

/// This process's certificate, and the authority that must have signed its peers'.
#[derive(Clone)]
pub struct Tls {
    server: Arc<ServerConfig>,
    client: Arc<ClientConfig>,
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl Tls {
    /// From PEM files. `None` if none is given.
    pub fn read(certificate: Option<&Path>, key: Option<&Path>, authority: Option<&Path>) -> Result<Option<Self>> {
        match (certificate, key, authority) {
            (None, None, None) => Ok(None),
            (Some(certificate), Some(key), Some(authority)) => Self::from_files(certificate, key, authority).map(Some),
            _ => Err(Error::new(ErrorCode::MissingOption, "mutual TLS needs a certificate, its key and an authority")
                .with_hint(format!("give {}", options()))),
        }
    }

    fn from_files(certificate: &Path, key_file: &Path, authority: &Path) -> Result<Self> {
        let chain = certificates(Opt::ClusterCert, certificate)?;
        // The parser's own error may quote the key.
        let key = PrivateKeyDer::from_pem_file(key_file)
            .map_err(|_| unusable(Opt::ClusterKey, key_file, "it cannot be read as a key without a passphrase"))?;
        let mut roots = RootCertStore::empty();
        for root in certificates(Opt::ClusterCa, authority)? {
            roots.add(root).map_err(|error| unusable(Opt::ClusterCa, authority, error))?;
        }
        let roots = Arc::new(roots);
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(Arc::clone(&roots), Arc::clone(&provider)).build();
        let verifier = verifier.map_err(|error| unusable(Opt::ClusterCa, authority, error))?;
        let unfit = |error: rustls::Error| {
            unusable(Opt::ClusterKey, key_file, format!("it does not fit the certificate: {error}"))
        };
        let versions = [&rustls::version::TLS13];
        let server = ServerConfig::builder_with_provider(Arc::clone(&provider)).with_protocol_versions(&versions);
        let server = server.map_err(Error::internal)?.with_client_cert_verifier(verifier);
        let server = server.with_single_cert(chain.clone(), key.clone_key()).map_err(unfit)?;
        let client = ClientConfig::builder_with_provider(provider).with_protocol_versions(&versions);
        let client = client.map_err(Error::internal)?.with_root_certificates(roots);
        let client = client.with_client_auth_cert(chain, key).map_err(unfit)?;
        Ok(Self { server: Arc::new(server), client: Arc::new(client) })
    }
}

/// Whoever can connect can read and write what the executors can.
pub fn check_listening(address: SocketAddr, tls: Option<&Tls>) -> Result<()> {
    if tls.is_some() || address.ip().to_canonical().is_loopback() {
        return Ok(());
    }
    let error = Error::new(ErrorCode::MissingOption, "a cluster listens beyond loopback only with mutual TLS");
    Err(error.in_file(address).with_hint(format!("give {}", options())))
}

pub(crate) fn options() -> String {
    format!("{}, {} and {}", Opt::ClusterCert, Opt::ClusterKey, Opt::ClusterCa)
}

fn certificates(option: Opt, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(option, file, "it holds no certificate")),
        found => found.map_err(|error| unusable(option, file, error)),
    }
}

fn unusable(option: Opt, file: &Path, why: impl Display) -> Error {
    Error::new(ErrorCode::InvalidOption, format!("it is of no use for {option}: {why}"))
        .in_file(file.display())
        .with_hint("check the path, and that the file is in PEM")
}
