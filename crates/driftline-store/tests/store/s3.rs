//! Folder markers, abandoned parts and network faults, on an S3 server.

use driftline_store::{Filter, list};
use driftline_testing::{Bucket, Proxy, python};
use object_store::ObjectStoreExt;

use crate::conformance::Place;

fn endpoint(bucket: &Bucket) -> String {
    bucket.environment().into_iter().find(|(name, _)| name == "AWS_ENDPOINT_URL").unwrap().1
}

/// Runs statements that see a client `s3` and the name `bucket`.
fn boto(bucket: &Bucket, statements: &str) -> String {
    let head = "import boto3, sys\ns3, bucket = boto3.client('s3', endpoint_url=sys.argv[1]), sys.argv[2][5:]";
    python(&format!("{head}\n{statements}"), &[&endpoint(bucket), &bucket.url()])
}

fn behind_proxy(attempts: &str) -> (Place, Proxy) {
    let bucket = Bucket::s3();
    let proxy = Proxy::to(endpoint(&bucket).rsplit(':').next().unwrap().parse().unwrap());
    let endpoint = format!("http://127.0.0.1:{}", proxy.port());
    (Place::remote(&bucket, &[("AWS_ENDPOINT_URL_S3", &endpoint), ("AWS_MAX_ATTEMPTS", attempts)]), proxy)
}

#[tokio::test]
async fn folder_markers_are_folders_and_not_files() {
    let bucket = Bucket::s3();
    let keys = "'d/', 'd/sub/', 'd/old_$folder$', 'd/sub/empty.csv', 'vacant/'";
    boto(&bucket, &format!("for key in {keys}: s3.put_object(Bucket=bucket, Key=key)"));
    let place = Place::remote(&bucket, &[]);
    for (source, expected) in [("d", vec![place.url("d/sub/empty.csv")]), ("vacant", vec![]), ("vacant/", vec![])] {
        let files = list(&place.url(source), &Filter::default()).await.unwrap().files;
        assert_eq!(files.into_iter().map(|file| file.shown).collect::<Vec<_>>(), expected);
    }
    let vacant = place.root.child("vacant");
    assert!(vacant.store.list_with_delimiter(Some(&vacant.path)).await.unwrap().objects.is_empty());
}

#[tokio::test]
async fn only_a_large_upload_has_parts_and_aborting_removes_them() {
    let bucket = Bucket::s3();
    let open_uploads =
        || boto(&bucket, "print(len(s3.list_multipart_uploads(Bucket=bucket).get('Uploads', [])), end='')");
    let file = Place::remote(&bucket, &[]).root.child("big");
    let mut upload = file.store.put_multipart(&file.path).await.unwrap();
    for (length, expected) in [(1 << 20, "0"), (8 << 20, "1")] {
        upload.put_part(vec![0; length].into()).await.unwrap();
        assert_eq!(open_uploads(), expected);
    }
    upload.abort().await.unwrap();
    assert_eq!(open_uploads(), "0");
}

#[tokio::test]
async fn a_lost_connection_is_made_again() {
    let (place, proxy) = behind_proxy("3");
    let content: Vec<u8> = (0..=250).cycle().take(17 << 20).collect();
    proxy.cut_after(10);
    place.root.store.put(&place.root.child("big").path, content.clone().into()).await.unwrap();
    proxy.cut_after(400);
    let file = list(&place.url(""), &Filter::default()).await.unwrap().files.remove(0);
    proxy.cut_after(100_000);
    assert!(file.read(5..1 << 20).await.unwrap() == content[5..1 << 20]);
    proxy.cut_after(100_000);
    assert!(place.read("big").await == content);
}

#[tokio::test]
async fn an_outage_is_a_transient_fault_and_leaves_no_file_with_a_gap() {
    let (place, proxy) = behind_proxy("2");
    let file = place.root.child("big");
    let mut upload = file.store.put_multipart(&file.path).await.unwrap();
    proxy.refuse(true);
    let error = list(&place.url("drops"), &Filter::default()).await.unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("cannot be reached"), "{error}");
    assert!(upload.put_part(vec![0; 9 << 20].into()).await.is_err());
    proxy.refuse(false);
    assert!(upload.complete().await.is_err() && place.names().await.is_empty());
}
