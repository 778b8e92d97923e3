//! Passwords, privileges and TLS.

use driftline_core::{ErrorCode, Result};
use driftline_db::Relation;
use driftline_testing::{Proxy, TestDatabase, certificates};

use crate::support::{connect, everything, read, read_table};

on_both_servers!(a_refusal_names_its_cause_and_no_password, each_tls_mode_checks_what_it_says);

async fn a_refusal_names_its_cause_and_no_password(db: TestDatabase) {
    let password = "hu/sh#@ é";
    let name = db.name();
    let user = db.user(password);
    db.execute(&format!(
        "create table t (n int); insert into t values (1); create table staff (name text, pay int);
         grant select on t to {user}; grant select (name) on staff to {user}"
    ));
    let url = db.url_as(&user, password);
    assert_eq!(read_table(&url, "t").await.unwrap().rows, ["1"]);
    assert_eq!(read_table(&format!("{url}?ssl-mode=DISABLED"), "t").await.unwrap().rows, ["1"]);

    let proxy = Proxy::to(db.port());
    proxy.refuse(true);
    let unreachable = url.replace(&format!(":{}/", db.port()), &format!(":{}/", proxy.port()));
    for (url, table, cause, code, is_transient) in [
        (db.url_as(&user, "hush"), "t", "check the user and the password", ErrorCode::AccessDenied, false),
        (url, "staff", "GRANT SELECT on the whole table", ErrorCode::AccessDenied, false),
        (db.url().replace(name, "missing"), "t", "Unknown database 'missing'", ErrorCode::NotFound, false),
        (unreachable, "t", "the server cannot be reached", ErrorCode::ConnectionFailed, true),
    ] {
        let error = read_table(&url, table).await.unwrap_err();
        let message = error.with_remedy();
        assert!(message.contains(cause) && message.contains("127.0.0.1") && !message.contains(":hu"), "{message}");
        assert_eq!((error.code(), error.is_transient()), (code, is_transient), "{message}");
        assert_eq!(error.fields().contains_key("sqlstate"), code != ErrorCode::ConnectionFailed, "{message}");
    }
}

async fn is_encrypted(url: &str) -> Result<bool> {
    let source = connect(url).await?;
    let schema = if source.identity().matches(':').count() > 1 { "information_schema" } else { "performance_schema" };
    let query = format!("select variable_value from {schema}.session_status where variable_name = 'Ssl_cipher'");
    let table = source.open(&Relation::Query(query)).await?;
    Ok(read(&table, &everything(&table)).await?.rows != [r#""""#])
}

async fn each_tls_mode_checks_what_it_says(db: TestDatabase) {
    let folder = certificates().display().to_string();
    let by_address = db.url();
    let by_name = db.url().replace("127.0.0.1", "localhost");
    for (url, expected) in [
        (by_address.clone(), Some(true)),
        (format!("{by_address}?ssl-mode=DISABLED"), Some(false)),
        (format!("{by_address}?sslmode=require"), Some(true)),
        (format!("{by_address}?ssl-ca={folder}/ca.crt"), Some(true)),
        (format!("{by_address}?ssl-ca={folder}/other-ca.crt"), None),
        (format!("{by_address}?ssl-mode=VERIFY_IDENTITY&ssl-ca={folder}/ca.crt"), None),
        (format!("{by_name}?ssl-mode=VERIFY_IDENTITY&ssl-ca={folder}/ca.crt"), Some(true)),
        (format!("{by_name}?ssl-mode=VERIFY_IDENTITY"), None),
    ] {
        match is_encrypted(&url).await {
            Ok(is_encrypted) => assert_eq!(Some(is_encrypted), expected, "{url}"),
            Err(error) => assert!(expected.is_none() && error.to_string().contains("TLS failed"), "{url}: {error}"),
        }
    }
    let client = format!("mysql://driftline_client@127.0.0.1:{}/", db.port());
    assert!(connect(&client).await.unwrap_err().to_string().contains("Access denied"));
    connect(&format!("{client}?ssl-cert={folder}/client.crt&ssl-key={folder}/client.key")).await.unwrap();
}
