//! The files with which a cluster's processes prove themselves to one another.

use std::path::PathBuf;

use clap::Args;

#[derive(Debug, Args)]
pub(crate) struct TlsFlags {
    /// This process's certificate for a cluster's mutual TLS, in PEM
    #[arg(long, global = true, value_name = "FILE", hide = !cfg!(feature = "cluster"))]
    pub cluster_cert: Option<PathBuf>,
    /// The private key of that certificate
    #[arg(long, global = true, value_name = "FILE", hide = !cfg!(feature = "cluster"))]
    pub cluster_key: Option<PathBuf>,
    /// The authority whose certificates, and no others, the cluster accepts
    #[arg(long, global = true, value_name = "FILE", hide = !cfg!(feature = "cluster"))]
    pub cluster_ca: Option<PathBuf>,
}

impl TlsFlags {
    pub(crate) fn is_given(&self) -> bool {
        self.cluster_cert.is_some() || self.cluster_key.is_some() || self.cluster_ca.is_some()
    }
}
