use driftline_core::ErrorKind;
use driftline_store::Location;
use driftline_testing::sealed_environment;

use crate::Scratch;

#[test]
fn every_spelling_of_a_place_has_one_url() {
    let scratch = Scratch::with(&["real/a.csv"]);
    let expected = scratch.location("real").child("new/lake #1").url();
    assert!(expected.as_str().ends_with("/real/new/lake%20%231"), "{expected}");
    let mut spellings = vec![scratch.path("real/./gone/../new/lake #1/"), expected.to_string()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("real", scratch.path("link")).unwrap();
        spellings.push(scratch.path("gone/../link/new/lake #1"));
    }
    for spelling in spellings {
        let location = Location::parse(&spelling).unwrap();
        assert_eq!((location.url(), location.shown), (expected.clone(), spelling));
    }
}

#[test]
fn another_scheme_is_a_wrong_call_that_shows_no_password() {
    let error = Location::parse("ftp://user:secret@host/lake").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WrongCall);
    assert_eq!(error.to_string(), "`ftp://` locations are not supported");
}

/// Sends no request.
fn parsed(text: &str, variables: &[(&str, &str)]) -> driftline_core::Result<Location> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
    Location::parse_with(text, || sealed_environment().into_iter().chain(variables).collect())
}

#[cfg(not(feature = "hdfs"))]
#[test]
fn hdfs_needs_its_feature() {
    assert_eq!(parsed("hdfs://localhost/a", &[]).unwrap_err().code(), driftline_core::ErrorCode::MissingFeature);
}

#[cfg(feature = "hdfs")]
#[test]
fn every_spelling_of_an_object_has_one_canonical_name() {
    let hadoop = Scratch::with(&[]);
    let site = "<configuration><property><name>fs.defaultFS</name><value>hdfs://localhost:8020</value></property></configuration>";
    std::fs::write(hadoop.path("core-site.xml"), site).unwrap();
    let variables = [("AZURE_STORAGE_ACCOUNT", "acme"), ("HADOOP_CONF_DIR", &hadoop.path(""))];
    for (canonical, spellings) in [
        ("s3://one/a/b%20 #c", &["s3a://one/a/b%20 #c", "S3://one//a/./x/../b%20 #c/"][..]),
        (
            "abfss://one@acme.dfs.core.windows.net/a",
            &["az://one/a", "abfs://one@acme.blob.core.windows.net/a?sv=1&sig=x"],
        ),
        ("hdfs://localhost:8020/a", &["hdfs://LocalHost/a", "hdfs:///a"]),
    ] {
        for spelling in spellings.iter().chain([&canonical]) {
            assert_eq!(parsed(spelling, &variables).unwrap().canonical(), canonical, "{spelling}");
        }
    }
}

#[test]
fn the_places_in_a_bucket_share_one_store() {
    let [a, b, other] = ["s3://shared/a", "s3a://shared/b", "s3://other/a"].map(|url| parsed(url, &[]).unwrap().store);
    assert!(std::sync::Arc::ptr_eq(&a, &b) && !std::sync::Arc::ptr_eq(&a, &other));
}

#[test]
fn a_signature_is_neither_shown_nor_taken_for_a_glob() {
    let location = parsed("abfss://c@acme.dfs.core.windows.net/d/a?.csv?sv=1&sig=hunter2", &[]).unwrap();
    assert_eq!(location.shown, "abfss://c@acme.dfs.core.windows.net/d/a?.csv");
    assert!(!format!("{location:?} {} {}", location.url(), location.canonical()).contains("hunter2"));
}

#[test]
fn no_secret_in_a_wrong_location_or_setting_is_repeated() {
    let urls = [
        "postgres://user:hunter2@host/db",
        "odbc:DSN=d;PWD=hunter2",
        "jdbc:mysql://host/db?password=hunter2",
        "s3://key:hunter2@bucket/a",
        "s3://key:hunter2/more@bucket/a",
        "s3://bucket/a.csv?X-Amz-Signature=hunter2",
        "az://account:hunter2@container/a",
        "hdfs://user:hunter2@localhost/a",
        "file://user:hunter2@host/a",
    ];
    let settings = [
        ("s3://wrong-endpoint", ("AWS_ENDPOINT_URL", "http://key:hunter2@localhost")),
        ("s3://wrong-key", ("AWS_SESSION_TOKEN", "hunter2\n")),
        ("az://wrong-list", ("AZURE_STORAGE_CONNECTION_STRING", "AccountName=a;hunter2")),
        ("az://wrong-key", ("AZURE_STORAGE_CONNECTION_STRING", "AccountName=a;AccountKey=hunter2!")),
        ("abfss://wrong-token@acme.dfs.core.windows.net", ("AZURE_STORAGE_TOKEN", "hunter2\n")),
        (
            "az://wrong-account",
            ("AZURE_STORAGE_CONNECTION_STRING", "AccountName=a\rb;AccountKey=hunter22;BlobEndpoint=http://127.0.0.1"),
        ),
    ];
    for (url, setting) in urls.map(|url| (url, ("", ""))).into_iter().chain(settings) {
        let error = parsed(url, &[setting]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WrongCall, "{url}");
        assert!(!error.with_remedy().contains("hunter2"), "{error}");
    }
}
