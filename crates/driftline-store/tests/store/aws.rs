//! Each way to sign in that the AWS SDK gives, against a mock of AWS on loopback.
//!
//! The SDK reads the environment of its process, so each listing is done by a child: the same test, run again.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::Arc;

use driftline_store::{Filter, list};
use driftline_testing::{certificates, sealed_environment};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::Scratch;

const CHILD: &str = "DRIFTLINE_TEST_IS_CHILD";
const OTHER_KEYS: &str = "aws_access_key_id = stored\naws_secret_access_key = hunter2";

fn json_keys(key: &str) -> String {
    let rest = r#""SecretAccessKey": "hunter2", "Token": "hunter2", "Expiration": "2099-01-01T00:00:00Z""#;
    format!(r#"{{"Version": 1, "AccessKeyId": "{key}", {rest}}}"#)
}

fn assumed(action: &str, key: &str) -> String {
    format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{key}</AccessKeyId>\
         <SecretAccessKey>hunter2</SecretAccessKey><SessionToken>hunter2</SessionToken>\
         <Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></{action}Result></{action}Response>"
    )
}

/// Each service issues a key of its own name. The bucket holds one file, which is named by the key that asks.
fn answer(request: &str) -> (u16, String) {
    let has = |words: &[&str]| words.iter().all(|word| request.contains(word));
    let key = request.split_once("Credential=").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default();
    let body = match () {
        () if has(&["list-type=2"]) => format!(
            "<ListBucketResult><Contents><Key>{key}</Key><Size>1</Size><ETag>1</ETag>\
             <LastModified>2020-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>"
        ),
        () if has(&["WebIdentityToken=token"]) => assumed("AssumeRoleWithWebIdentity", "web"),
        () if has(&["Action=AssumeRole&", "loader"]) => assumed("AssumeRole", &format!("role-of-{key}")),
        () if has(&["/federation/credentials", "bearer_token: session"]) => {
            let keys =
                r#""accessKeyId": "sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4102444800000"#;
            format!(r#"{{"roleCredentials": {{{keys}}}}}"#)
        }
        () if has(&["GET /task ", "authorization: pod"]) => json_keys("container"),
        () if has(&["/security-credentials/machine "]) => json_keys("instance"),
        () if has(&["/latest/"]) => "machine".into(),
        () => return (403, "<Error><Code>SignatureDoesNotMatch</Code><Message>hunter2</Message></Error>".into()),
    };
    (200, body)
}

fn respond(mut socket: impl Read + Write) {
    let mut reader = BufReader::new(&mut socket);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut request = head.join("\n");
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
    let (status, body) = answer(&request);
    let headers =
        format!("connection: close\r\nx-aws-ec2-metadata-token-ttl-seconds: 600\r\ncontent-length: {}", body.len());
    let _ = write!(socket, "HTTP/1.1 {status} -\r\n{headers}\r\n\r\n{body}");
}

fn serve(scheme: &'static str) -> String {
    let chain = vec![CertificateDer::from_pem_file(certificates().join("server.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(certificates().join("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{scheme}://localhost:{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            match scheme {
                "https" => respond(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket)),
                _ => respond(socket),
            }
        }
    });
    url
}

/// A home folder with no keys, from which every service of AWS is the mock.
struct Account {
    home: Scratch,
    url: String,
}

impl Account {
    /// In the child it does the listing, and ends the process.
    async fn new(scheme: &'static str) -> Self {
        if std::env::var_os(CHILD).is_some() {
            match list("s3://bucket", &Filter::default()).await {
                Ok(listing) => {
                    eprint!("{}{}", listing.files[0].path, std::io::read_to_string(std::io::stdin()).unwrap())
                }
                Err(error) => eprint!("{}: {}", error.code(), error.with_remedy()),
            }
            std::process::exit(0);
        }
        Self { home: Scratch::with(&["token", "input"]), url: serve(scheme) }
    }

    /// The key that signed the listing, or else the error.
    fn signer(&self, config: &str, variables: &[(&str, &str)]) -> String {
        std::fs::write(self.home.path("config"), config).unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).current_dir(self.home.path(""));
        child.env_clear().envs(sealed_environment()).env("PATH", std::env::var_os("PATH").unwrap());
        child.envs([(CHILD, "1"), ("HOME", &self.home.path("")), ("AWS_CONFIG_FILE", "config")]);
        child.envs([("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", ""), ("AWS_EC2_METADATA_DISABLED", "")]);
        // Should an endpoint be missed, a request for the real one ends at the mock.
        child.envs(["AWS_ENDPOINT_URL", "HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, &self.url)));
        child.envs(variables.iter().copied()).stdin(Stdio::from(std::fs::File::open(self.home.path("input")).unwrap()));
        let said = String::from_utf8(child.output().unwrap().stderr).unwrap();
        assert!(!said.contains("hunter2"), "{said}");
        // A child that has listed repeats its standard input, which nothing else may have read.
        said.strip_suffix("input").map_or_else(|| format!("failed: {said}"), String::from)
    }
}

const WEB_IDENTITY: [(&str, &str); 2] =
    [("AWS_WEB_IDENTITY_TOKEN_FILE", "token"), ("AWS_ROLE_ARN", "arn:aws:iam::1:role/a")];

#[track_caller]
fn assert_says(said: &str, words: &[&str]) {
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}

#[tokio::test]
async fn the_sources_come_in_the_order_of_the_sdk() {
    let account = Account::new("http").await;
    let mut variables = vec![("AWS_EC2_METADATA_SERVICE_ENDPOINT", account.url.as_str())];
    assert_eq!(account.signer("[default]\nregion = eu-west-1", &variables), "instance");
    let agent = format!("{}/task", account.url);
    variables.extend([("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent), ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod")]);
    assert_eq!(account.signer("", &variables), "container");
    variables.extend(WEB_IDENTITY);
    assert_eq!(account.signer("", &variables), "web");
    let config = format!("\u{feff}[default]\n  # ours\n{OTHER_KEYS}");
    assert_eq!(account.signer(&config, &variables), "stored");
    variables.extend([("AWS_ACCESS_KEY_ID", "exported"), ("AWS_SECRET_ACCESS_KEY", "hunter2")]);
    assert_eq!(account.signer(&config, &variables), "exported");
}

#[tokio::test]
async fn the_metadata_service_has_the_names_that_object_store_gives_it() {
    let account = Account::new("http").await;
    let variables = [("AWS_EC2_METADATA_SERVICE_ENDPOINT", ""), ("AWS_METADATA_ENDPOINT", &account.url)];
    assert_eq!(account.signer("", &variables), "instance");
    assert_eq!(account.signer("", &[variables[0], variables[1], ("AWS_IMDSV1_FALLBACK", "true")]), "instance");
    let config = "[default]\nrole_arn = loader\ncredential_source = Ec2InstanceMetadata";
    assert_eq!(account.signer(config, &variables), "role-of-instance");
    assert_says(&account.signer("", &[]), &["access_denied", "the machine's metadata service gave none"]);
}

#[tokio::test]
async fn a_profile_gives_an_endpoint_and_a_chain_of_roles() {
    let account = Account::new("http").await;
    let url = &account.url;
    for endpoint in [
        format!("endpoint_url = {url}"),
        format!("s3 =\n  endpoint_url = {url}"),
        format!("services = near\n[services near]\ns3 =\n  endpoint_url = {url}"),
    ] {
        assert_eq!(
            account.signer(&format!("[default]\n{OTHER_KEYS}\n{endpoint}"), &[("AWS_ENDPOINT_URL", "")]),
            "stored"
        );
    }
    let config = format!(
        "[default]\nrole_arn = loader\nsource_profile = a\n[profile a]\nrole_arn = loader\nsource_profile = b\n\
         [profile b]\n{OTHER_KEYS}"
    );
    assert_eq!(account.signer(&config, &[]), "role-of-role-of-stored");
    let refused = account.signer(&config.replace("loader", "other"), &[]);
    assert_says(&refused, &["access_denied", "the profile `default` failed: the secret key is wrong"]);
}

#[tokio::test]
async fn a_broken_profile_is_not_passed_over() {
    let account = Account::new("http").await;
    for (config, words) in [
        ("[default]\nrole_arn = loader\nsource_profile = gone", "profile `gone` was not defined"),
        ("[default]\naws_secret_access_key = hunter2", "only one of the AWS access key and its secret"),
        ("[default]\n\nhunter2", "config, line 3: this is neither"),
    ] {
        assert_says(&account.signer(config, &WEB_IDENTITY), &[words]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_credential_process_gets_no_input_and_shows_no_output() {
    let account = Account::new("http").await;
    std::fs::write(account.home.path("keys"), json_keys("process")).unwrap();
    let run = |command: &str| account.signer(&format!("[default]\ncredential_process = {command}"), &[]);
    assert_eq!(run("cat >/dev/null && cat keys"), "process");
    assert_says(&run("echo hunter2"), &["credential_process failed", "could not parse"]);
    assert_says(&run("cat keys; echo the vault is sealed >&2; exit 3"), &["credential_process", "the vault is sealed"]);
}

#[tokio::test]
async fn single_sign_on_uses_the_session_that_the_aws_program_left() {
    let account = Account::new("http").await;
    let config = "[default]\nsso_session = office\nsso_account_id = 1\nsso_role_name = loader\n\
                  [sso-session office]\nsso_region = us-east-1\nsso_start_url = https://localhost/start";
    assert_says(&account.signer(config, &[]), &["the profile `default` failed", "aws sso login"]);
    std::fs::create_dir_all(account.home.path(".aws/sso/cache")).unwrap();
    // It is named by the SHA-1 of the session's name.
    let cached = account.home.path(".aws/sso/cache/e6427457497fe0f4f93a7334d2203b8e17ee82df.json");
    std::fs::write(cached, r#"{"accessToken": "session", "expiresAt": "2099-01-01T00:00:00Z"}"#).unwrap();
    assert_eq!(account.signer(config, &[]), "sso");
}

#[tokio::test]
async fn a_web_identity_signs_in_only_to_a_server_that_is_trusted() {
    let account = Account::new("https").await;
    let trusting = |authority: &str| {
        let bundle = certificates().join(authority).display().to_string();
        account.signer("", &[WEB_IDENTITY[0], WEB_IDENTITY[1], ("AWS_CA_BUNDLE", &bundle)])
    };
    assert_eq!(trusting("ca.crt"), "web");
    assert_says(&trusting("other-ca.crt"), &["the web identity failed", "is not trusted", "AWS_CA_BUNDLE"]);
}
