//! Other tests trust these helpers, so each is checked against its server.
#![cfg(test)]

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use driftline_testing::{Bucket, Proxy, TestDatabase, certificates, delta_rows, python, spark_sql};

fn check_database(database: &TestDatabase) {
    database.execute("create table t (id int, note text); insert into t values (1, 'é;\n<&>'), (2, null), (3, 'NULL')");
    assert_eq!(database.query("select id, note, '' from t order by id"), ["1|é;\n<&>|", "2|null|", "3|NULL|"]);
    assert!(database.query("select id from t where id = 0").is_empty());
    assert!(std::panic::catch_unwind(|| database.execute("select missing from t; select 1")).is_err());

    let session = database.session();
    session.execute("begin; delete from t where id > 1");
    assert_eq!(database.query("select count(*) from t"), ["3"]);
    session.execute("commit;");
    assert_eq!(database.query("select count(*) from t"), ["1"]);
    assert!(std::panic::catch_unwind(|| session.execute("select missing from t")).is_err());

    assert!(succeeds("isql", &["-b", "-k", database.odbc().strip_prefix("odbc:").unwrap()]));
}

fn succeeds(program: &str, args: &[&str]) -> bool {
    Command::new(program).args(args).current_dir(certificates()).output().unwrap().status.success()
}

#[test]
fn sqlite_runs_statements() {
    check_database(&TestDatabase::sqlite());
}

#[test]
fn postgres_runs_statements_checks_logins_and_is_cleaned_up() {
    let database = TestDatabase::postgres();
    check_database(&database);
    let user = database.user(r"p'@\ss");
    let name = database.name().to_owned();
    let connects = |url: &str| succeeds("psql", &["-Xw", url, "-c", ""]);
    assert!(connects(&database.url_as(&user, r"p'@\ss")));
    assert!(!connects(&database.url_as(&user, "wrong")));
    let verified = format!("{}?sslmode=verify-full&sslrootcert=ca.crt", database.url_as("driftline_client", ""));
    let certified = format!("{verified}&sslcert=client.crt&sslkey=client.key");
    assert!(connects(&certified.replace("127.0.0.1", "localhost")));
    assert!(!connects(&certified));
    assert!(!connects(&verified.replace("127.0.0.1", "localhost")));

    database.execute(&format!("begin; delete from t; prepare transaction '{name}'"));
    drop(database);
    let left = format!("select 1 from pg_database, pg_roles where datname = '{name}' or rolname = '{user}'");
    assert!(TestDatabase::postgres().query(&left).is_empty());
}

fn check_mysql(make: fn() -> TestDatabase) {
    let database = make();
    check_database(&database);
    let user = format!("-u{}", database.user(r"p'@\ss"));
    let name = database.name().to_owned();
    let options = format!("--no-defaults --protocol=tcp -hlocalhost -P{} --ssl-verify-server-cert", database.port());
    let connects = |more: &[&str]| succeeds("mariadb", &[&options.split(' ').collect::<Vec<_>>(), more].concat());
    assert!(connects(&["--ssl-ca=ca.crt", &user, r"-pp'@\ss"]));
    assert!(!connects(&["--ssl-ca=ca.crt", &user, "-pwrong"]));
    assert!(!connects(&["--ssl-ca=other-ca.crt", "-uroot"]));
    assert!(connects(&["--ssl-ca=ca.crt", "-udriftline_client", "--ssl-cert=client.crt", "--ssl-key=client.key"]));
    assert!(!connects(&["--ssl-ca=ca.crt", "-udriftline_client"]));

    let session = database.session();
    session.execute("begin; delete from t");
    drop(database);
    assert!(!make().query("show databases").contains(&name));
}

#[test]
fn mariadb_runs_statements_checks_logins_and_is_cleaned_up() {
    check_mysql(TestDatabase::mariadb);
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_mysql8_runs_statements_checks_logins_and_is_cleaned_up() {
    check_mysql(TestDatabase::mysql8);
}

#[test]
fn the_proxy_cuts_once_and_refuses() {
    let echo = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy::to(echo.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for stream in echo.incoming().flatten() {
            std::thread::spawn(move || std::io::copy(&mut &stream, &mut &stream));
        }
    });
    let connect = || TcpStream::connect(("127.0.0.1", proxy.port())).unwrap();
    let echoed = |mut stream: &TcpStream| {
        let mut reply = String::new();
        let _ = stream.write_all(b"0123456789").and_then(|()| stream.take(10).read_to_string(&mut reply));
        reply
    };

    let first = connect();
    let second = connect();
    assert_eq!([echoed(&first), echoed(&second)], ["0123456789"; 2]);
    proxy.cut_after(13);
    assert_eq!([echoed(&first), echoed(&first), echoed(&first)], ["0123456789", "012", ""]);
    assert_eq!([echoed(&second), echoed(&second)], ["0123456789"; 2]);
    proxy.cut_all();
    assert_eq!(echoed(&second), "");
    proxy.refuse(true);
    assert_eq!(echoed(&connect()), "");
    proxy.refuse(false);
    assert_eq!(echoed(&connect()), "0123456789");
    assert_eq!(proxy.most_at_once(), 2);
}

#[test]
fn scripts_share_nothing_and_their_failures_are_seen() {
    assert_eq!(python("import os, sys; os.environ['LEFT'] = '1'; print(sys.argv[1:])", &["a", "é"]), "['a', 'é']\n");
    assert_eq!(python("import os; print(os.environ.get('LEFT'))", &[]), "None\n");
    assert!(std::panic::catch_unwind(|| python("assert False", &[])).is_err());
    assert!(std::panic::catch_unwind(|| python("raise SystemExit(3)", &[])).is_err());
}

fn check_delta(place: &str, environment: &[(String, String)]) {
    let write = "import deltalake, json, os, pyarrow, sys
os.environ.update(json.loads(sys.argv[2]))
deltalake.write_deltalake(sys.argv[1], pyarrow.table({'id': [2, 1], 'ok': [None, True]}))";
    let location = format!("{place}/table");
    python(write, &[&location, &serde_json::to_string(environment).unwrap()]);
    assert_eq!(delta_rows(&location, &[], environment), ["1|true", "2|null"]);
    assert_eq!(delta_rows(&location, &["ok", "id"], environment), ["null|2", "true|1"]);
}

#[test]
fn delta_tables_are_read_from_disk_and_from_s3() {
    check_delta(tempfile::tempdir().unwrap().path().to_str().unwrap(), &[]);
    let bucket = Bucket::s3();
    check_delta(&bucket.url(), &bucket.environment());
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_delta_tables_are_read_from_azure_and_from_hdfs() {
    for bucket in [Bucket::azure(), Bucket::hdfs()] {
        check_delta(&bucket.url(), &bucket.environment());
    }
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_spark_reads_a_hive_table() {
    let folder = tempfile::TempDir::with_prefix("rows").unwrap();
    std::fs::write(folder.path().join("rows"), "1,é\n2,\\N\n").unwrap();
    let script = format!(
        "create external table t (id int, note string) row format delimited fields terminated by ',' location '{}';
         select * from t order by id;",
        folder.path().display()
    );
    assert_eq!(spark_sql(&script), "1\té\n2\tNULL\n");
}
