//! What a store's refusals and faults look like to the user.

use driftline_testing::Bucket;

use super::Client;
use super::mock::{Mock, empty_bucket};
use crate::support::WRONG_CALL;

fn error(code: &str, more: &str) -> String {
    format!("<Error><Code>{code}</Code>{more}</Error>")
}

#[test]
fn a_missing_bucket_or_unknown_key_is_named() {
    let client = Client::of(&Bucket::s3());
    client.scratch.write("drops/a.csv", "id\n1\n");
    client.run("schema ${ROOT}-not/drops").exits(WRONG_CALL).says(&["-not/drops: there is no such bucket"]);
    client.run("load drops ${ROOT}-not/lake").exits(1).says(&["no such bucket"]);
    client.run("schema ${ROOT}/drops").exits(WRONG_CALL).says(&["no such file or folder"]);
    client.run("schema s3://${NOBODY}/drops").exits(WRONG_CALL).says(&["`NOBODY` is not set"]);
    client
        .with(&[("AWS_ACCESS_KEY_ID", "other")])
        .run("schema ${ROOT}/a")
        .exits(1)
        .says(&["does not know the access key"]);
}

#[test]
fn a_refusal_gives_its_cause_and_remedy() {
    for (status, body, words) in [
        (400, error("AuthorizationHeaderMalformed", "<Region>eu-west-1</Region>"), ["region", "AWS_REGION=eu-west-1"]),
        (301, error("PermanentRedirect", ""), ["another region", "AWS_REGION"]),
        (
            403,
            error("AccessDenied", "<Message>Not yours</Message>"),
            ["access denied (403 AccessDenied: Not yours)", "list"],
        ),
        (400, error("ExpiredToken", ""), ["expired", "sign in again"]),
        (503, error("SlowDown", ""), ["busy or failing (503", "again later"]),
    ] {
        let store = Mock::new(move |_| (status, body.clone()));
        store.client().with(&[("AWS_MAX_ATTEMPTS", "2")]).run("load drops s3://bucket/lake").exits(1).says(&words);
    }
}

#[test]
fn a_conflict_between_two_conditional_writes_is_tried_again() {
    let mut conflicts = 0..2;
    let mut claims = 0..1;
    let store = Mock::new(move |request| match request.starts_with("PUT") {
        true if request.contains("/claims/") && claims.next().is_none() => (412, error("PreconditionFailed", "")),
        true if request.contains("/_delta_log/") && conflicts.next().is_some() => {
            (409, error("ConditionalRequestConflict", ""))
        }
        _ => empty_bucket(request),
    });
    store.client().run("load drops s3://bucket/lake").succeeds();
    assert_eq!(store.count(&["PUT /bucket/lake/_delta_log/", "if-none-match: *"]), 3);
}

#[test]
fn a_store_that_ignores_conditions_gets_no_commit() {
    let store = Mock::new(empty_bucket);
    store.client().run("load drops s3://bucket/lake").exits(1).says(&["ignores conditional writes"]);
    assert_eq!(store.count(&["PUT /bucket/lake/_delta_log/"]), 0);
}

#[test]
fn a_small_file_is_fetched_once() {
    let file = "<Key>d/a.csv</Key><Size>5</Size><LastModified>2020-01-01T00:00:00Z</LastModified><ETag>1</ETag>";
    let store = Mock::new(move |request| match request {
        _ if request.contains("prefix=d%2F ") => {
            (200, format!("<ListBucketResult><Contents>{file}</Contents></ListBucketResult>"))
        }
        _ if request.starts_with("GET /bucket/d/a.csv") => (206, "id\n7\n".into()),
        _ => empty_bucket(request),
    });
    assert_eq!(store.client().query("select id from 's3://bucket/d'"), ["7"]);
    assert_eq!((store.count(&["/d/a.csv"]), store.count(&["/d/a.csv", "range: bytes=0-4", "if-match: \"1\""])), (1, 1));
}

#[test]
fn a_secret_in_a_location_is_not_repeated() {
    let store = Mock::new(|_| (403, error("AuthenticationFailed", "")));
    let client = store.client();
    for place in
        ["az://box/a.csv?sv=1&sig=hunter2", "s3://key:hunter2@bucket/a.csv", "ftp://me:hunter2@localhost/a.csv"]
    {
        let commands = [
            "schema #",
            "load # lake --json",
            "load drops # --json",
            "load # # --json",
            "rejects #",
            "schema drops --contract #",
        ];
        for command in commands {
            let output = client.command(&command.replace('#', place)).output().unwrap();
            assert!(!output.status.success() && !format!("{output:?}").contains("hunter2"), "{command}: {output:?}");
        }
    }
}
