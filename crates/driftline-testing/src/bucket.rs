//! A place of a test's own in an object store.

use std::process::Command;

use crate::environment::{owned, sealed_environment};
use crate::python::python;
use crate::services::{fresh_name, port};

const AZURE_ACCOUNT: &str = "devstoreaccount1";
/// The key that every Azurite has, as published in its documentation.
const AZURE_KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

/// A fresh, empty place. What is put there stays until the server stops.
#[derive(Debug)]
pub struct Bucket {
    url: String,
    environment: Vec<(String, String)>,
}

impl Bucket {
    pub fn s3() -> Self {
        Self::s3_on(port("S3"))
    }

    pub fn s3_on(port: u16) -> Self {
        let name = fresh_name();
        let endpoint = format!("http://127.0.0.1:{port}");
        let output = Command::new("curl")
            .args("-q -sSf --noproxy * -X PUT --aws-sigv4 aws:amz:us-east-1:s3 --user testkey:testsecret".split(' '))
            .args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", &format!("{endpoint}/{name}")])
            .output()
            .expect("curl starts");
        assert!(output.status.success(), "no bucket was made: {}", String::from_utf8_lossy(&output.stderr));
        Self::new(format!("s3://{name}"), &[("AWS_ENDPOINT_URL", &endpoint), ("AWS_ALLOW_HTTP", "true")])
    }

    /// Needs `scripts/test --heavy`.
    pub fn azure() -> Self {
        let name = fresh_name();
        let endpoint = format!("http://127.0.0.1:{}/{AZURE_ACCOUNT}", port("AZURITE"));
        python(include_str!("azure_container.py"), &[&format!("{endpoint}/{name}"), AZURE_ACCOUNT, AZURE_KEY]);
        let settings = [
            ("AZURE_STORAGE_ACCOUNT_NAME", AZURE_ACCOUNT),
            ("AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY),
            ("AZURE_STORAGE_ENDPOINT", &endpoint),
            ("AZURE_ALLOW_HTTP", "true"),
        ];
        Self::new(format!("az://{name}"), &settings)
    }

    /// Needs `scripts/test --heavy`. The folder is made by the first write to it.
    pub fn hdfs() -> Self {
        Self::new(format!("hdfs://127.0.0.1:{}/{}", port("HDFS"), fresh_name()), &[])
    }

    fn new(url: String, settings: &[(&str, &str)]) -> Self {
        Self { url, environment: [sealed_environment(), owned(settings)].concat() }
    }

    /// The address, with no slash at its end.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The variables that a client needs to get here, with those of [`sealed_environment`].
    pub fn environment(&self) -> Vec<(String, String)> {
        self.environment.clone()
    }
}
