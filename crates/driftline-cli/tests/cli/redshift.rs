//! Loads into Redshift, for which PostgreSQL stands in behind a relay that knows `COPY` from S3.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;
use std::thread;

use driftline_testing::{Bucket, TestDatabase, python};

use crate::support::{Run, Scratch, WRONG_CALL, wait_until};

const ROLE: &str = "arn:aws:iam::1:role/loader";
/// Prints each staged row as SQL. As for Redshift, columns go by position.
const READ_STAGE: &str = r#"
import boto3, io, sys, pyarrow.parquet as pq
s3 = boto3.client("s3", endpoint_url=sys.argv[1])
bucket, folder = sys.argv[2].removeprefix("s3://").split("/", 1)
literal = lambda value: "null" if value is None else "'" + str(value).replace("'", "''") + "'"
for item in s3.list_objects_v2(Bucket=bucket, Prefix=folder).get("Contents", []):
    for row in pq.read_table(io.BytesIO(s3.get_object(Bucket=bucket, Key=item["Key"])["Body"].read())).to_pylist():
        print("(" + ", ".join(map(literal, row.values())) + ")")
"#;

struct Redshift {
    scratch: Scratch,
    database: TestDatabase,
    bucket: Bucket,
    endpoint: String,
    url: String,
}

impl Redshift {
    fn start() -> Self {
        let database = TestDatabase::postgres();
        let bucket = Bucket::s3();
        let (_, endpoint) = bucket.environment().into_iter().find(|(name, _)| name == "AWS_ENDPOINT_URL").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("redshift://postgres@{}/{}?sslmode=disable", listener.local_addr().unwrap(), database.name());
        let port = database.port();
        let s3 = endpoint.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                let s3 = s3.clone();
                thread::spawn(move || relay(&client, &server, &s3));
            }
        });
        Self { scratch: Scratch::new(), database, bucket, endpoint, url }
    }

    fn start_load(&self) -> Child {
        let address = format!("{}&stage={}/stage&iam_role={ROLE}", self.url, self.bucket.url());
        let contract = if self.scratch.path("contract.yaml").exists() { "--contract contract.yaml" } else { "" };
        let mut command = self.scratch.command(&format!("load drops {address} --table t --json {contract}"));
        command.envs(self.bucket.environment()).spawn().unwrap()
    }

    #[track_caller]
    fn deliver(&self, name: &str, content: &str) -> Run {
        self.scratch.write(&format!("drops/{name}"), content);
        Run::of(self.start_load().wait_with_output().unwrap())
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, endpoint: &str) {
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut server, &mut client));
        let passing = scope.spawn(move || pass_requests(client, server, endpoint));
        // However that ends, the loader must not wait for an answer.
        let _ = passing.join();
        let _ = server.shutdown(Shutdown::Both);
        let _ = client.shutdown(Shutdown::Both);
    });
}

/// Each message but the first has a letter for its kind, and then its length.
fn pass_requests(mut client: &TcpStream, mut server: &TcpStream, endpoint: &str) -> io::Result<()> {
    let mut kind = Vec::new();
    let mut last_copy_count = 0;
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        client.read_exact(&mut body)?;
        if kind == b"Q" {
            let mut sql =
                String::from_utf8(body).unwrap().replace("pg_last_copy_count()", &last_copy_count.to_string());
            if let Some((table, source)) = sql.strip_prefix("COPY ").and_then(|rest| rest.split_once(" FROM '")) {
                let folder = source.strip_suffix(&format!("' IAM_ROLE '{ROLE}' FORMAT AS PARQUET\0")).expect(source);
                let staged = python(READ_STAGE, &[endpoint, folder]);
                last_copy_count = staged.lines().count();
                sql = format!("insert into {table} values {}\0", staged.trim().replace('\n', ", "));
            }
            body = sql.into_bytes();
        }
        server.write_all(&[&kind[..], &(body.len() as u32 + 4).to_be_bytes(), &body].concat())?;
        kind = vec![0];
        client.read_exact(&mut kind)?;
    }
}

#[test]
fn rows_go_by_way_of_the_stage_which_is_left_empty() {
    let redshift = Redshift::start();
    assert_eq!(redshift.deliver("a.csv", "id,note\n1,it's\n2,\n").succeeds().rows(), [2, 2, 0]);
    // A time of day goes through a temporary table.
    assert_eq!(redshift.deliver("b.csv", "id,note,opens\n3,é,09:30:00\n").succeeds().drift(), ["added opens absorb"]);
    assert_eq!(
        redshift.database.query("select id, note, opens, _load_id from t order by id"),
        ["1|it's|null|1", "2|null|null|1", "3|é|09:30:00|2"]
    );
    assert_eq!(redshift.deliver("b.csv", "id,note,opens\n3,é,09:30:00\n").succeeds().status(), "unchanged");
    assert_eq!(python(READ_STAGE, &[&redshift.endpoint, &format!("{}/stage", redshift.bucket.url())]), "");
}

#[test]
fn stored_rows_are_read_back_a_page_at_a_time() {
    let redshift = Redshift::start();
    redshift.scratch.contract(
        "{name: id, type: int64}, {name: at, type: timestamptz, unique: true}",
        "rejects: {max_percent: 100}",
    );
    redshift.deliver("a.csv", "id,at\n1,2031-03-04T05:06:07.000008Z\n").succeeds();
    redshift.database.execute("insert into t (id) select generate_series(2, 2500); update t set id = 0 where id = 1");
    let rows = "id,at\n2,2031-03-04T06:06:07.000008+01:00\n3,2031-03-04T05:06:07Z\n";
    assert_eq!(redshift.deliver("b.csv", rows).succeeds().rows(), [2, 1, 1]);
}

#[test]
fn a_load_needs_a_stage() {
    let redshift = Redshift::start();
    redshift.scratch.write("drops/a.csv", "id\n1\n");
    redshift.scratch.run(&format!("load drops {} --table t", redshift.url)).exits(WRONG_CALL).says(&["stage=s3://"]);
}

/// A transaction's first statement waits for a writer of the ledger, and so sees that one's work.
#[test]
fn transactions_take_turns() {
    let redshift = Redshift::start();
    let database = &redshift.database;
    database.execute(&format!("alter database {} set default_transaction_isolation = serializable", database.name()));
    redshift.deliver("a.csv", "id\n1\n").succeeds();

    let rival = database.session();
    rival.execute("begin; update _driftline_state set last_load = last_load + 1");
    redshift.scratch.write("drops/b.csv", "id\n2\n");
    let mut loader = redshift.start_load();
    let waiting =
        "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    wait_until(&mut loader, || database.query(waiting) != ["0"]);
    rival.execute("commit");

    assert_eq!(Run::of(loader.wait_with_output().unwrap()).succeeds().json()["load_id"], 3);
    assert_eq!(database.query("select id, _load_id from t order by id"), ["1|1", "2|3"]);
}
