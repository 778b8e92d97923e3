//! The variables that keep a test's processes away from real clouds.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::LazyLock;

/// Dummy cloud keys, and every metadata service pointed at a dead port on loopback.
///
/// A cloud client without keys asks its cloud's metadata address, so give this to every process that has one.
pub fn sealed_environment() -> Vec<(String, String)> {
    // Nothing listens on the port of a connection's outgoing end, and nobody else is given it while that is open.
    static DEAD: LazyLock<(TcpStream, TcpListener)> = LazyLock::new(|| {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener)
    });
    let host = DEAD.0.local_addr().unwrap().to_string();
    let url = format!("http://{host}");
    owned(&[
        ("AWS_ACCESS_KEY_ID", "testkey"),
        ("AWS_SECRET_ACCESS_KEY", "testsecret"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url),
        ("AWS_METADATA_ENDPOINT", &url),
        ("IDENTITY_ENDPOINT", &url),
        ("GCE_METADATA_HOST", &host),
        ("GCE_METADATA_IP", &host),
        ("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true"),
        ("NO_PROXY", "127.0.0.1,localhost"),
        ("no_proxy", "127.0.0.1,localhost"),
    ])
}

pub(crate) fn owned(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}
