//! Sources and targets in object stores.

mod credentials;
mod false_successes;
mod mock;
mod refusals;

use std::process::Command;

use driftline_testing::{Bucket, TestDatabase, delta_rows, python};

use crate::support::{DATA, Run, Scratch, WRONG_CALL, numbered};

/// Runs the program with a store's variables, among which `${ROOT}` is a place of the test's own.
struct Client {
    scratch: Scratch,
    environment: Vec<(String, String)>,
}

impl Client {
    fn of(bucket: &Bucket) -> Self {
        Self { scratch: Scratch::new(), environment: bucket.environment() }.with(&[("ROOT", &bucket.url())])
    }

    /// An empty value unsets a variable.
    fn with(mut self, variables: &[(&str, &str)]) -> Self {
        self.environment.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
        self
    }

    fn variable(&self, name: &str) -> String {
        self.environment.iter().rfind(|(known, _)| known == name).unwrap().1.clone()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.scratch.command(words);
        for (name, value) in &self.environment {
            if value.is_empty() {
                command.env_remove(name)
            } else {
                command.env(name, value)
            };
        }
        command
    }

    #[track_caller]
    fn run(&self, words: &str) -> Run {
        Run::of(self.command(words).output().unwrap())
    }

    #[track_caller]
    fn sql(&self, query: &str, flags: &str) -> Run {
        Run::of(self.command(&format!("sql {flags}")).arg(query).output().unwrap())
    }

    #[track_caller]
    fn query(&self, query: &str) -> Vec<String> {
        self.sql(query, "--format csv").succeeds().lines()
    }

    /// Runs Python statements that see an S3 client `s3` and the name `bucket`.
    #[track_caller]
    fn boto(&self, statements: &str) -> String {
        let head = "import boto3, sys\ns3 = boto3.client('s3', endpoint_url=sys.argv[1])\nbucket = sys.argv[2][5:]";
        python(&format!("{head}\n{statements}"), &[&self.variable("AWS_ENDPOINT_URL"), &self.variable("ROOT")])
    }

    #[track_caller]
    fn upload(&self, key: &str, content: &str) {
        self.boto(&format!("s3.put_object(Bucket=bucket, Key={key:?}, Body={content:?})"));
    }
}

/// Everything that takes a path, and loaders that race.
fn serves_as_source_and_target(client: &Client) {
    client.sql("select 1 as id, 'a' as code", "-o ${ROOT}/drops/a+%41#é.csv").succeeds();
    client.sql("select 2 as id, 'b' as code", "-o ${ROOT}/drops/sub/b.parquet").succeeds();
    let load = "load ${ROOT}/drops ${ROOT}/drops/lake --json";
    assert_eq!(client.run(load).succeeds().files(), [2, 0]);
    let again = client.run(&load.replace("drops ", "./drops/ ")).succeeds();
    assert_eq!((again.status(), again.files()), ("unchanged".into(), [0, 2]));
    let source_file = format!("{}/drops/a+%41#é.csv", client.variable("ROOT"));
    assert_eq!(client.query("select _source_file from '${ROOT}/drops/lake' where id = 1"), [source_file]);

    for target in ["${ROOT}/one.parquet", "${ROOT}/one.parquet", "${ROOT}/second"] {
        client.run(&format!("load ${{ROOT}}/drops/lake {target}")).succeeds();
        assert_eq!(client.query(&format!("select id, code from '{target}' order by id")), ["1,a", "2,b"]);
    }

    for round in 1..=2 {
        for file in 0..3 {
            let rows = numbered(&format!("{round}{file}#"), 100);
            client.scratch.write(&format!("drops/{round}{file}.csv"), format!("id\n{rows}"));
        }
        let loaders = [(); 4].map(|()| client.command("load drops ${ROOT}/raced --json").spawn().unwrap());
        let runs = loaders.map(|loader| Run::of(loader.wait_with_output().unwrap()));
        assert_eq!(runs.map(|run| run.succeeds().rows()[1]).iter().sum::<u64>(), 300);
    }
    assert_eq!(client.query("select count(*), count(distinct id) from '${ROOT}/raced'"), ["600,600"]);
    is_copied_to_and_cared_for(client);
}

/// A partitioned copy, a merge into it, and what they leave behind.
fn is_copied_to_and_cared_for(client: &Client) {
    let database = TestDatabase::sqlite();
    database.execute("create table t (id integer primary key, p text, n integer)");
    let copy = format!("copy {} ${{ROOT}}/copy --cursor n --partition-by p", database.url());
    for rows in ["(1, 'a/b', 1), (2, '50%', 1)", "(1, 'c', 2), (3, null, 2)"] {
        database.execute(&format!("replace into t values {rows}"));
        client.run(&copy).succeeds();
    }
    let vacuumed = client.run("vacuum ${ROOT}/copy --retain 0s --json").succeeds().json();
    assert!(vacuumed["tables"][0]["removed"].to_string().contains("p=a%2Fb/"), "{vacuumed}");
    assert_eq!(client.run("history ${ROOT}/copy/main/t --json").succeeds().json().as_array().unwrap().len(), 2);
    assert_eq!(client.query("select id, p from '${ROOT}/copy/main/t' order by id"), ["1,c", "2,50%", "3,"]);
}

#[test]
fn s3_serves_as_source_and_target() {
    let bucket = Bucket::s3();
    serves_as_source_and_target(&Client::of(&bucket).with(&[("AWS_ALLOW_HTTP", "")]));
    let lake = format!("{}/drops/lake", bucket.url());
    assert_eq!(delta_rows(&lake, &["id", "code"], &bucket.environment()), ["1|a", "2|b"]);
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_azure_serves_as_source_and_target() {
    let bucket = Bucket::azure();
    serves_as_source_and_target(&Client::of(&bucket));
    let lake = format!("{}/drops/lake", bucket.url());
    assert_eq!(delta_rows(&lake, &["id", "code"], &bucket.environment()), ["1|a", "2|b"]);
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn heavy_hdfs_serves_as_source_and_target() {
    let client = Client::of(&Bucket::hdfs());
    serves_as_source_and_target(&client);
    let stranger = client.with(&[("HADOOP_USER_NAME", "stranger")]);
    stranger.run("load drops ${ROOT}/theirs").exits(1).says(&["access denied", "HADOOP_USER_NAME"]);
}

#[test]
fn contracts_and_rejects_are_kept_in_a_bucket() {
    let client = Client::of(&Bucket::s3());
    client.upload("c.yaml", "dataset: d\nversion: 1\ncolumns: [{name: id, type: int64}]\nrejects: {max_percent: 50}");
    client.upload("drops/week 1.csv", "id\n1\ntwo\n3\n");
    assert_eq!(client.run("check ${ROOT}/drops --contract ${ROOT}/c.yaml --json").succeeds().status(), "passed");
    assert_eq!(client.run("schema ${ROOT}/drops/w*.csv --json").succeeds().json()["columns"][0]["name"], "id");
    let load = |target: &str| client.run(&format!("load ${{ROOT}}/drops {target} --contract ${{ROOT}}/c.yaml --json"));
    for target in ["${ROOT}/lake", "${ROOT}/one.parquet"] {
        assert_eq!(load(target).succeeds().rows(), [3, 2, 1]);
        assert_eq!(client.run(&format!("rejects {target} --format json")).succeeds().json()[0]["raw_line"], "two");
    }
    client.upload("drops/week 1.csv", "id\n1\n222\n3\n");
    load("${ROOT}/lake").exits(DATA).says(&["week 1.csv", "--restated"]);
    load("${ROOT}/drops/").exits(WRONG_CALL);
    load("${ROOT}").exits(WRONG_CALL).says(&["Driftline did not write"]);
}

#[test]
fn a_large_file_goes_up_in_parts_and_comes_down_in_ranges() {
    let bucket = Bucket::s3();
    let client = Client::of(&bucket);
    let rows = "select value as id, concat(value, repeat('x', 4000)) as text from range(5000)";
    client.sql(rows, "-o ${ROOT}/big.csv").succeeds();
    client.run("load ${ROOT}/big.csv ${ROOT}/lake --compression none --threads 1").succeeds();
    let parts = "for file in s3.list_objects_v2(Bucket=bucket)['Contents']:\n  \
                 if file['Size'] > 1e6: print(file['ETag'].strip('\"').split('-')[1])";
    assert_eq!(client.boto(parts), "3\n3\n");
    let mut ids: Vec<_> = (0..5000).map(|id| id.to_string()).collect();
    ids.sort();
    assert!(delta_rows(&format!("{}/lake", bucket.url()), &["id"], &bucket.environment()) == ids);
}

#[test]
fn a_query_that_fails_midway_leaves_no_parts() {
    let client = Client::of(&Bucket::s3());
    let rows = "select repeat('x', 1200), 1 / (value - 9000) from range(10000)";
    client.sql(rows, "-o ${ROOT}/big.csv --threads 1").exits(1).says(&["zero"]);
    let left = "print(s3.list_multipart_uploads(Bucket=bucket).get('Uploads'), s3.list_objects_v2(Bucket=bucket).get('Contents'))";
    assert_eq!(client.boto(left), "None None\n");
}

#[test]
fn files_are_archived_on_s3() {
    let client = Client::of(&Bucket::s3());
    for id in 1..=2 {
        client.upload("drops/a.csv", &format!("id\n{id}\n"));
        assert_eq!(client.run("load ${ROOT}/drops lake --archive done --json").succeeds().rows(), [1, 1, 0]);
    }
    let keys = client.boto("for file in s3.list_objects_v2(Bucket=bucket)['Contents']: print(file['Key'][:12])");
    assert_eq!(keys, "drops/done/a\n".repeat(2));
}
