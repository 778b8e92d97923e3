//! An HTTP server on loopback that records what it is asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::Client;
use crate::support::Scratch;

pub(super) struct Mock {
    pub(super) host: String,
    requests: Arc<Mutex<Vec<String>>>,
}

/// The answer of a bucket that holds nothing, and forgets what it is given.
pub(super) fn empty_bucket(request: &str) -> (u16, String) {
    match request.split(' ').next() {
        _ if request.contains("comp=list") => (200, "<EnumerationResults><Blobs/></EnumerationResults>".into()),
        _ if request.contains("list-type=2") => (200, "<ListBucketResult/>".into()),
        Some("POST") => (200, "<DeleteResult/>".into()),
        Some("PUT" | "DELETE") => (200, String::new()),
        Some("HEAD") if request.contains("parquet HTTP") => (200, String::new()),
        _ => (404, String::new()),
    }
}

impl Mock {
    /// A request is its first line, its headers and its body, each on a line.
    pub(super) fn new(mut answer: impl FnMut(&str) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let mut reader = BufReader::new(&socket);
                let head: Vec<_> =
                    (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = Vec::new();
                let _ = reader.take(length.unwrap_or(0)).read_to_end(&mut body);
                let request = format!("{}\n{}", head.join("\n"), String::from_utf8_lossy(&body));
                let (status, body) = answer(&request);
                let mut headers = format!("connection: close\r\netag: \"1\"\r\ncontent-length: {}", body.len());
                headers += "\r\nlast-modified: Wed, 01 Jan 2031 00:00:00 GMT";
                if request.contains("/latest/api/token") {
                    headers += "\r\nx-aws-ec2-metadata-token-ttl-seconds: 21600";
                }
                if status == 206 {
                    headers += &format!("\r\ncontent-range: bytes 0-{}/{}", body.len() - 1, body.len());
                }
                let body = if request.starts_with("HEAD") { "" } else { &body };
                requests.lock().unwrap().push(request);
                let _ = write!(&socket, "HTTP/1.1 {status} -\r\n{headers}\r\n\r\n{body}");
            }
        });
        mock
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}", self.host)
    }

    /// The requests so far that hold all these words.
    pub(super) fn count(&self, words: &[&str]) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| words.iter().all(|word| request.contains(word))).count()
    }

    /// A client for which this is the endpoint of every cloud, and which has a file to load.
    pub(super) fn client(&self) -> Client {
        let client = Client { scratch: Scratch::new(), environment: Vec::new() };
        client.scratch.write("drops/a.csv", "id\n1\n");
        let endpoints = ["AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT", "GOOGLE_BASE_URL"];
        let client = endpoints.iter().fold(client, |client, name| client.with(&[(name, &self.url())]));
        client.with(&[("AZURE_STORAGE_ACCOUNT", "acme")])
    }
}

impl Client {
    /// Takes its keys away, and makes `metadata` the metadata service of every cloud.
    pub(super) fn keyless(self, metadata: &Mock) -> Self {
        let url = &metadata.url();
        let host = &metadata.host;
        self.with(&[
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", url),
            ("AWS_METADATA_ENDPOINT", url),
            ("IDENTITY_ENDPOINT", url),
            ("GCE_METADATA_HOST", host),
            ("GCE_METADATA_IP", host),
            ("AWS_ACCESS_KEY_ID", ""),
            ("AWS_SECRET_ACCESS_KEY", ""),
        ])
    }
}
