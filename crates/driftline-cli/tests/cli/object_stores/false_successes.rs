//! Failures that a store sends with the status 200.

use super::mock::{Mock, empty_bucket};
use crate::support::each;

const FILE: &str = "<Contents><Key>d/a.csv</Key><Size>5</Size><LastModified>2020-01-01T00:00:00Z</LastModified><ETag>1</ETag></Contents>";

#[test]
fn a_listing_that_is_cut_short_fails() {
    let listings = [
        format!("<ListBucketResult><IsTruncated>true</IsTruncated>{FILE}</ListBucketResult>"),
        format!("<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken/>{FILE}</ListBucketResult>"),
        format!("<ListBucketResult><NextContinuationToken>same</NextContinuationToken>{FILE}</ListBucketResult>"),
        format!("<ListBucketResult>{FILE}"),
        "<html><body>Please wait</body></html>".into(),
        "<Error><Code>InternalError</Code></Error>".into(),
    ];
    each(listings, |_, listing| {
        let said = if listing.starts_with("<Error>") { "InternalError" } else { "cut short" };
        let store = Mock::new(move |request| match request {
            _ if request.contains("list-type=2") => (200, listing.clone()),
            _ if request.starts_with("GET /bucket/d/a.csv") => (206, "id\n7\n".into()),
            _ => empty_bucket(request),
        });
        let client = store.client().with(&[("AWS_MAX_ATTEMPTS", "2")]);
        client.run("load s3://bucket/d lake").exits(1).says(&["s3://bucket/d", said]);
        assert!(!client.scratch.has_table());
    });
}

/// A store whose first copies end in this way.
fn failing_copies(body: &'static str, times: usize) -> Mock {
    let mut failures = 0..times;
    Mock::new(move |request| match request {
        _ if request.contains("x-amz-copy-source") && failures.next().is_some() => (200, body.into()),
        _ if request.contains("x-amz-copy-source") => (200, "<CopyObjectResult></CopyObjectResult>".into()),
        _ if request.starts_with("POST") => {
            (200, "<DeleteResult><Deleted><Key>draft</Key></Deleted></DeleteResult>".into())
        }
        _ if request.starts_with("HEAD") && request.contains("/.") => (200, "draft".into()),
        _ => empty_bucket(request),
    })
}

#[test]
fn a_copy_that_fails_inside_a_success_fails_or_is_tried_again() {
    let load = "load drops s3://bucket/all.parquet";
    let cases = [
        ("  \n<?xml version=\"1.0\"?><Error><Code>AccessDenied</Code></Error>", "AccessDenied"),
        ("  \n", "did not say"),
        ("<CopyObjectResult>", "did not say"),
    ];
    each(cases, |_, (body, said)| {
        let store = failing_copies(body, usize::MAX);
        store.client().with(&[("AWS_MAX_ATTEMPTS", "2")]).run(load).exits(1).says(&[said]);
    });
    let store = failing_copies("<Error><Code>ServiceUnavailable</Code></Error>", 1);
    store.client().run(load).succeeds();
    assert_eq!(store.count(&["PUT /bucket/all.parquet ", "x-amz-copy-source"]), 2);
}
