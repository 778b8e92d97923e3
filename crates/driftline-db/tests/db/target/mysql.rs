use std::process::Command;

use driftline_core::Type;
use driftline_testing::{OwnServer, TestDatabase};

use super::conformance::{self as cases, Subject, array, conformance, connect, describe, load};

mod mariadb {
    super::conformance!(super::TestDatabase::mariadb());
}

mod mysql8 {
    super::conformance!([#[ignore = "needs scripts/test --heavy"]] super::TestDatabase::mysql8());
}

#[tokio::test]
async fn a_value_that_the_server_would_change_is_an_error() {
    let database = TestDatabase::mariadb();
    database.execute("create table names (name varchar(9) charset latin1)");
    let warehouse = connect(&database.url()).await;
    let names = describe(&warehouse, "names").await;
    let error = load(&warehouse, &names, vec![array(&Type::TEXT, &["Zoë", "Łódź"])]).await.unwrap_err();
    assert!(error.to_string().contains("name"), "{error}");
    assert_eq!(database.query("select count(*) from names"), ["0"]);
}

/// A server that forbids `LOAD DATA LOCAL`. That is set for all its sessions, so it is not the shared one.
struct NoLocalFiles(OwnServer);

impl NoLocalFiles {
    fn run(&self, sql: &str) -> String {
        let options = "--no-defaults --skip-ssl --default-character-set=utf8mb4 -h127.0.0.1 -uroot -Ns";
        let mut client = Command::new("mariadb");
        client.env_remove("MYSQL_PWD").args(options.split(' ')).arg(format!("--port={}", self.0.port()));
        let output = client.args(["-e", sql]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Subject for NoLocalFiles {
    fn address(&self) -> String {
        format!("mysql://root@127.0.0.1:{}/own", self.0.port())
    }

    fn query(&self, sql: &str) -> Vec<String> {
        let unescaped = |part: &str| part.replace('\t', "|").replace(r"\t", "\t").replace(r"\n", "\n");
        let row = |line: &str| line.split(r"\\").map(unescaped).collect::<Vec<_>>().join(r"\");
        self.run(&format!("use own; {sql}")).lines().map(row).collect()
    }
}

#[tokio::test]
async fn rows_are_inserted_where_the_server_forbids_local_files() {
    let server = NoLocalFiles(OwnServer::start("mariadb"));
    server.run("create database own charset utf8mb4; set global local_infile = 0");
    cases::values_arrive_unchanged(&server).await;
    cases::text_stays_text(&server).await;
    cases::columns_go_by_name_and_the_rest_take_defaults(&server).await;
    cases::writers_share_a_transaction(&server).await;
    cases::only_a_commit_keeps_rows(&server).await;
    cases::a_refused_row_is_an_error(&server).await;
    assert_ne!(server.query("show global status like 'Com_insert'"), ["Com_insert|0"]);
}
