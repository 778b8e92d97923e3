//! Each way to sign in. Every metadata service here is a mock on loopback.

use std::process::Command;

use driftline_testing::{Bucket, python};

use super::Client;
use super::mock::{Mock, empty_bucket};
use crate::support::WRONG_CALL;

const KEYS: &str = r#""AccessKeyId": "testkey", "SecretAccessKey": "testsecret""#;
const TOKEN: &str = r#"{"access_token": "granted", "expires_in": 3600, "expires_on": "4102444800"}"#;

/// A client with no keys and no endpoint but what this config file gives, in which `ENDPOINT` stands for it.
fn configured(config: &str) -> (Client, Mock) {
    let metadata = Mock::new(|_| (404, String::new()));
    let client = Client::of(&Bucket::s3()).keyless(&metadata);
    client.scratch.write("drops/a.csv", "id\n1\n");
    client.scratch.write(".home/.aws/config", config.replace("ENDPOINT", &client.variable("AWS_ENDPOINT_URL")));
    let unset = ["AWS_ENDPOINT_URL", "AWS_ALLOW_HTTP", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];
    // Should the endpoint be missed, a request for the real one ends at the mock.
    (client.with(&unset.map(|name| (name, ""))).with(&[("HTTPS_PROXY", &metadata.url())]), metadata)
}

#[test]
fn a_profile_gives_keys_and_an_endpoint() {
    let (client, metadata) = configured(
        "[default]\nendpoint_url = ENDPOINT\n\n[profile lake]\n  # ours\nservices = near\n\n\
         [services near]\ndynamodb =\n  endpoint_url = http://127.0.0.1:1\ns3 =\n  endpoint_url = ENDPOINT\n",
    );
    let keys =
        |name, secret| format!("[{name}]\r\naws_access_key_id = testkey\r\naws_secret_access_key = {secret}\r\n");
    client.scratch.write(".home/.aws/credentials", keys("default", "hunter2") + &keys("lake", "testsecret"));
    let refused = client.run("load drops ${ROOT}/lake --json").exits(1).says(&["the secret key is wrong"]);
    assert!(!format!("{refused:?}").contains("hunter2"));
    let client = client.with(&[("AWS_PROFILE", "lake")]);
    client.run("load drops ${ROOT}/lake").succeeds();
    client.with(&[("AWS_PROFILE", "lak")]).run("load drops ${ROOT}/lake").exits(WRONG_CALL).says(&["profile `lak`"]);
    assert_eq!(metadata.count(&[]), 0);
}

#[cfg(unix)]
#[test]
fn a_credential_process_runs_again_only_when_its_keys_expire() {
    for (expiry, runs_once) in [("2099-01-01T00:00:00+00:00", true), ("2001-01-01T00:00:00Z", false)] {
        let (client, _metadata) = configured("[default]\nendpoint_url = ENDPOINT\ncredential_process = sh \"my keys\"");
        let answer = format!(r#"{{"Version": 1, {KEYS}, "Expiration": "{expiry}"}}"#);
        client.scratch.write("my keys", format!("echo >> runs; echo '{answer}'"));
        client.sql("select 1 as id", "-o ${ROOT}/a.csv").succeeds();
        client.scratch.write("runs", "");
        client.run("load ${ROOT}/a.csv ${ROOT}/lake").succeeds();
        assert_eq!(client.scratch.read("runs").len() == 1, runs_once);

        client.scratch.write("my keys", "echo hunter2; echo the vault is sealed >&2; exit 3");
        let failed = client.run("schema ${ROOT}/a.csv").exits(1).says(&["credential_process", "the vault is sealed"]);
        assert!(!failed.stderr.contains("hunter2"));
    }
}

#[test]
fn single_sign_on_with_no_session_says_how_to_sign_in() {
    let (client, metadata) = configured(
        "[profile work]\nendpoint_url = ENDPOINT\nsso_session = office\nsso_account_id = 1\nsso_role_name = loader\n\
         [sso-session office]\nsso_region = us-east-1\nsso_start_url = https://localhost/start\n",
    );
    let client = client.with(&[("AWS_PROFILE", "work")]);
    client.sql("select 1", "-o ${ROOT}/a.csv").exits(1).says(&["profile `work`", "aws sso login --profile work"]);
    assert_eq!(metadata.count(&[]), 0);
}

#[test]
fn instance_and_container_roles_are_asked_for_once() {
    let role = format!(r#"{{{KEYS}, "Token": "session", "Expiration": "2099-01-01T00:00:00Z"}}"#);
    let metadata =
        Mock::new(move |request| (200, if request.contains("/loader ") { role.clone() } else { "loader".into() }));
    let store = Mock::new(empty_bucket);
    let client = store.client().keyless(&metadata).with(&[("AWS_EC2_METADATA_DISABLED", "")]);
    client.run("load drops s3://bucket/lake --dry-run").succeeds();
    assert_eq!(metadata.count(&["security-credentials/loader"]), 1);
    let agent = format!("{}/task/loader", metadata.url());
    let client =
        client.with(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &agent), ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod")]);
    client.run("load drops s3://bucket/lake --dry-run").succeeds();
    assert_eq!(metadata.count(&["/task/loader", "authorization: pod"]), 1);
    assert_eq!(store.count(&["Credential=testkey/", "x-amz-security-token: session"]), store.count(&[]));
}

#[test]
fn missing_credentials_are_explained() {
    let metadata = Mock::new(|_| (404, String::new()));
    let store = Mock::new(empty_bucket);
    let client = store.client().keyless(&metadata).with(&[("NO_GCE_CHECK", "true")]);
    client.run("schema s3://bucket/a").exits(1).says(&["s3://bucket/a: no AWS credentials", "AWS_PROFILE"]);
    client.run("schema gs://bucket/a").exits(1).says(&["no Google Cloud credentials"]);
    assert_eq!(metadata.count(&[]), 0, "the metadata service was ruled out");

    let client = client.with(&[("AWS_EC2_METADATA_DISABLED", ""), ("NO_GCE_CHECK", "")]);
    for (scheme, remedy, asked) in [
        ("s3", "AWS_ACCESS_KEY_ID", "/latest/api/token"),
        ("az", "AZURE_STORAGE_CONNECTION_STRING", "storage.azure.com"),
        ("gs", "GOOGLE_APPLICATION_CREDENTIALS", "/computeMetadata/"),
    ] {
        client.run(&format!("schema {scheme}://bucket/a")).exits(1).says(&["credentials were found", remedy]);
        assert!((1..=2).contains(&metadata.count(&[asked])), "{scheme}");
    }
    assert_eq!(store.count(&[]), 0);
}

#[test]
fn a_public_bucket_needs_no_credentials() {
    let metadata = Mock::new(|_| (404, String::new()));
    let store = Mock::new(empty_bucket);
    let switches = ["AWS_SKIP_SIGNATURE", "AZURE_SKIP_SIGNATURE", "GOOGLE_SKIP_SIGNATURE"].map(|name| (name, "true"));
    let client = store.client().keyless(&metadata).with(&switches);
    for scheme in ["s3", "az", "gs"] {
        client.run(&format!("schema {scheme}://bucket/a")).exits(WRONG_CALL).says(&["no such file"]);
    }
    assert_eq!((metadata.count(&[]), store.count(&["authorization"])), (0, 0));
}

#[test]
fn an_azure_service_principal_gets_a_token() {
    let login = Mock::new(|_| (200, TOKEN.into()));
    let store = Mock::new(empty_bucket);
    let principal = [("AZURE_TENANT_ID", "tenant"), ("AZURE_CLIENT_ID", "app"), ("AZURE_CLIENT_SECRET", "dummy")];
    let client = store.client().keyless(&login).with(&principal).with(&[("AZURE_AUTHORITY_HOST", &login.url())]);
    client.run("load drops abfss://box@acme.dfs.core.windows.net/lake --dry-run").succeeds();
    assert_eq!((login.count(&[]), login.count(&["POST /tenant/oauth2/v2.0/token", "client_secret=dummy"])), (1, 1));
    assert_eq!(store.count(&[" /box", "authorization: Bearer granted"]), store.count(&[]));
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_azure_takes_a_connection_string_a_signature_or_the_emulator_switch() {
    const SIGN: &str = "import base64, hmac, sys, urllib.parse as url\n\
        fields = dict(sp='rwdlac', ss='b', srt='sco', st='', se='2099-01-01T00:00:00Z', sip='', spr='', sv='2019-12-12')\n\
        text = '\\n'.join(['devstoreaccount1', *fields.values(), ''])\n\
        fields['sig'] = base64.b64encode(hmac.digest(base64.b64decode(sys.argv[1]), text.encode(), 'sha256'))\n\
        print(url.urlencode({name: value for name, value in fields.items() if value}), end='')";
    let client = Client::of(&Bucket::azure());
    let key = client.variable("AZURE_STORAGE_ACCOUNT_KEY");
    let endpoint = client.variable("AZURE_STORAGE_ENDPOINT");
    let sas = python(SIGN, &[&key]);
    let client = client.with(&[("AZURE_STORAGE_ACCOUNT_KEY", ""), ("AZURE_ALLOW_HTTP", ""), ("SAS", &sas)]);
    client.sql("select 1 as id", "-o ${ROOT}/drops/a.parquet?${SAS}").succeeds();
    let load = "load ${ROOT}/drops?${SAS} ${ROOT}/lake?${SAS} --json";
    let loaded = client.run(load).succeeds();
    let stored = client.query("select * from '${ROOT}/lake?${SAS}'");
    let refused = client.run(&format!("schema ${{ROOT}}/lake?{}", sas.replace("sig=", "sig=AAAA"))).exits(1);
    assert!(!format!("{loaded:?}{stored:?}{refused:?}").contains("sig="));

    // Each finds the file known, though it is spelled without the signature.
    let mut client = client.with(&[("AZURE_STORAGE_ACCOUNT_NAME", ""), ("AZURE_STORAGE_ENDPOINT", "")]);
    client = client.with(&[("AZURITE_BLOB_STORAGE_URL", endpoint.trim_end_matches("/devstoreaccount1"))]);
    for string in [
        format!("DefaultEndpointsProtocol=http;AccountName=devstoreaccount1;AccountKey={key};BlobEndpoint={endpoint};"),
        format!("BlobEndpoint={endpoint}/;SharedAccessSignature={sas}"),
        "UseDevelopmentStorage=true".into(),
    ] {
        client = client.with(&[("AZURE_STORAGE_CONNECTION_STRING", &string)]);
        let again = client.run(&load.replace("?${SAS}", "")).succeeds();
        assert_eq!((again.status(), again.stderr.contains("skipped, as")), ("unchanged".into(), false));
    }
}

/// Azurite fails a batch of deletions under an account's signature, so this one is a container's.
#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_azure_deletes_under_a_signature() {
    const SIGN: &str = "import base64, hmac, sys, urllib.parse as url\n\
        sp, se, sv, box = 'rwdl', '2099-01-01T00:00:00Z', '2019-12-12', '/blob/devstoreaccount1/' + sys.argv[2][5:]\n\
        text = '\\n'.join([sp, '', se, box, '', '', '', sv, 'c', *[''] * 6])\n\
        sig = base64.b64encode(hmac.digest(base64.b64decode(sys.argv[1]), text.encode(), 'sha256'))\n\
        print(url.urlencode(dict(sp=sp, se=se, sv=sv, sr='c', sig=sig)), end='')";
    let client = Client::of(&Bucket::azure());
    let sas = python(SIGN, &[&client.variable("AZURE_STORAGE_ACCOUNT_KEY"), &client.variable("ROOT")]);
    let client = client.with(&[("AZURE_STORAGE_ACCOUNT_KEY", ""), ("AZURE_STORAGE_SAS_TOKEN", &sas)]);
    client.scratch.write("a.csv", "id\n1\n");
    for target in ["one.parquet", "plain --format csv", "plain --format csv"] {
        client.run(&format!("load a.csv ${{ROOT}}/{target}")).succeeds();
    }
    assert_eq!(client.query("select id from '${ROOT}/plain'"), ["1"]);
}

#[test]
fn a_commit_to_google_cloud_storage_asks_for_generation_zero() {
    let mut created = Vec::new();
    let store = Mock::new(move |request| {
        let line = request.lines().next().unwrap_or_default().to_owned();
        if request.contains("x-goog-if-generation-match: 0") && created.contains(&line) {
            return (412, String::new());
        }
        created.push(line);
        empty_bucket(request)
    });
    let metadata = Mock::new(|_| (200, TOKEN.into()));
    store.client().keyless(&metadata).run("load drops gs://bucket/lake").succeeds();
    let commit = "PUT /bucket/lake%2F%5Fdelta%5Flog%2F00000000000000000000%2Ejson ";
    assert_eq!(store.count(&[commit, "x-goog-if-generation-match: 0", "Bearer granted", r#"{"add":"#]), 1);
    assert_eq!((store.count(&[commit]), metadata.count(&[])), (1, 1));
}

#[test]
fn a_google_key_file_is_found_by_its_variable_or_in_the_default_place() {
    let metadata = Mock::new(|_| (404, String::new()));
    let store = Mock::new(empty_bucket);
    let key = Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).output().unwrap().stdout;
    let key = String::from_utf8(key).unwrap();
    let account = serde_json::json!({
        "type": "service_account", "private_key": key, "private_key_id": "1", "client_email": "loader@example.com"
    });
    let named = store.client().keyless(&metadata).with(&[("GOOGLE_APPLICATION_CREDENTIALS", "key.json")]);
    named.run("schema gs://bucket/a").exits(WRONG_CALL).says(&["GOOGLE_APPLICATION_CREDENTIALS"]);
    let unnamed = store.client().keyless(&metadata);
    for (client, file) in [(named, "key.json"), (unnamed, ".home/.config/gcloud/application_default_credentials.json")]
    {
        client.scratch.write(file, account.to_string());
        client.run("load drops gs://bucket/lake --dry-run").succeeds();
    }
    assert_eq!((store.count(&["authorization: Bearer ey"]), metadata.count(&[])), (store.count(&[]), 0));
}
