//! A private certificate authority, and web identity, which works only over TLS.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use driftline_store::{Filter, Listing, Location, list};
use driftline_testing::{certificates, sealed_environment};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::Scratch;

const ROLE: &str = "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
    <AccessKeyId>rolekey</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
    <Expiration>2099-01-01T00:00:00Z</Expiration>\
    </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>";

/// Trades one identity token for a role, and shows that role an empty bucket.
fn serve() -> String {
    let chain = vec![CertificateDer::from_pem_file(certificates().join("server.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(certificates().join("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            let lines = BufReader::new(&mut tls).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match () {
                () if head.contains("WebIdentityToken=token") => (200, ROLE),
                () if head.contains("Credential=rolekey/") => (200, "<ListBucketResult/>"),
                () => (403, ""),
            };
            let _ =
                write!(tls, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        }
    });
    url
}

async fn listed(bucket: &str, authority: &str) -> driftline_core::Result<Listing> {
    let (endpoint, scratch) = (serve(), Scratch::with(&["token"]));
    let variables = [
        ("AWS_ACCESS_KEY_ID", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
        ("AWS_ENDPOINT_URL", &endpoint),
        ("AWS_ENDPOINT_URL_STS", &endpoint),
        ("AWS_CA_BUNDLE", &certificates().join(authority).display().to_string()),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", &scratch.path("token")),
        ("AWS_ROLE_ARN", "arn:aws:iam::1:role/loader"),
    ];
    let variables = variables.map(|(name, value)| (name.into(), value.into()));
    Location::parse_with(bucket, || sealed_environment().into_iter().chain(variables).collect())?;
    list(bucket, &Filter::default()).await
}

#[tokio::test]
async fn a_web_identity_signs_in_only_to_a_server_that_is_trusted() {
    assert!(listed("s3://trusted", "ca.crt").await.unwrap().files.is_empty());
    let error = listed("s3://untrusted", "other-ca.crt").await.unwrap_err();
    let said = error.with_remedy();
    assert!(!error.is_transient() && said.contains("is not trusted") && said.contains("AWS_CA_BUNDLE"), "{said}");
}
