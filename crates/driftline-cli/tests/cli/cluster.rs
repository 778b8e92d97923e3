//! A scheduler and two executors, as processes on loopback, do what one process does.

use std::fs::File;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::Duration;

use driftline_testing::{Bucket, TestDatabase, delta_rows, python};
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::support::{DATA, DRIFT, Ended, Run, Scratch, numbered, wait_until};

const PASSWORD: &str = "s3cret-word";
const STAYED: &str = "cannot run on a cluster";

/// `${ROOT}` is its bucket.
struct Cluster {
    scratch: Scratch,
    bucket: Bucket,
    url: String,
    /// The scheduler, and then the executors.
    processes: Vec<Child>,
}

/// A free port whose next is free too, below those that the kernel hands out.
pub(crate) fn free_port() -> u16 {
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let random = || 12_000 + (std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) % 20_000) as u16;
    std::iter::repeat_with(random).find(|port| is_free(*port) && is_free(port + 1)).unwrap()
}

impl Cluster {
    fn start() -> Self {
        let port = free_port();
        let url = format!("df://127.0.0.1:{port}");
        let mut cluster =
            Self { scratch: Scratch::new(), bucket: Bucket::s3(), url: url.clone(), processes: Vec::new() };
        cluster.serve("scheduler --executor-timeout 5s", port);
        (0..2).for_each(|_| cluster.serve(&format!("executor {url} --threads 1"), free_port()));
        cluster
    }

    fn serve(&mut self, words: &str, port: u16) {
        let log = File::create(self.scratch.path(&format!("{}.log", self.processes.len()))).unwrap();
        let mut command = self.command(&format!("cluster {words} --listen 127.0.0.1:{port}"));
        command
            .env("DRIFTLINE_LOG", "info,ballista_scheduler=debug,ballista_executor=debug")
            .env("PGPASSWORD", PASSWORD);
        self.processes.push(command.stderr(log).spawn().unwrap());
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(self.processes.iter_mut().all(|process| process.try_wait().unwrap().is_none()), "{}", self.logs());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn log(&self, process: usize) -> String {
        self.scratch.read(&format!("{process}.log"))
    }

    fn logs(&self) -> String {
        (0..self.processes.len()).map(|process| self.log(process)).collect()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.scratch.command(words);
        command.envs(self.bucket.environment()).env("ROOT", self.bucket.url());
        command
    }

    fn boto(&self, statements: &str) -> String {
        let head =
            "import boto3, os, sys\ns3 = boto3.client('s3', endpoint_url=sys.argv[1])\nbucket, drops = sys.argv[2:]";
        let environment = self.bucket.environment();
        let drops = self.scratch.path("drops");
        let endpoint = &environment.iter().find(|(name, _)| name == "AWS_ENDPOINT_URL").unwrap().1;
        python(&format!("{head}\n{statements}"), &[endpoint, &self.bucket.url()[5..], drops.to_str().unwrap()])
    }

    fn upload_drops(&self) {
        self.boto("for name in os.listdir(drops): s3.upload_file(f'{drops}/{name}', bucket, f'drops/{name}')");
    }

    /// Runs a command here and on the cluster, with `@` for a target of each one's own. All of it must go there.
    #[track_caller]
    fn both(&self, words: &str, last: Option<&str>, code: i32) -> [Ended; 2] {
        let flag = format!("--cluster {}", self.url);
        let [here, there] = [("here", ""), ("there", &flag)].map(|(name, flag)| {
            let place = |text: &str| text.replace('@', &format!("{}/{name}", self.bucket.url()));
            let mut command = self.command(&format!("{} --threads 4 --no-cache {flag}", place(words)));
            Run::of(command.args(last).output().unwrap()).exits(code)
        });
        assert!(!there.stderr.contains(STAYED), "{words} {last:?}");
        [here, there]
    }

    #[track_caller]
    fn loads_alike(&self, flags: &str, code: i32) -> Value {
        let [here, there] =
            self.both(&format!("load ${{ROOT}}/drops @ --json --job j {flags}"), None, code).map(|run| {
                let mut report: Value = serde_json::from_str(&run.stdout.replace("there", "here")).unwrap();
                report["seconds"].take();
                report
            });
        assert_eq!(here, there);
        here
    }

    #[track_caller]
    fn holds_alike(&self, table: &str, columns: &[&str]) -> usize {
        let [here, there] = ["here", "there"].map(|name| {
            delta_rows(&format!("{}/{name}{table}", self.bucket.url()), columns, &self.bucket.environment())
        });
        assert!(here == there, "{} rows here, and {} there", here.len(), there.len());
        here.len()
    }

    #[track_caller]
    fn answers_alike(&self, query: &str) -> Vec<String> {
        let query = query.replace("ROOT", &self.bucket.url());
        let [here, there] = self.both("sql --format csv", Some(&query), 0);
        assert!(here.stdout == there.stdout, "{query}");
        assert_eq!(here.stderr, there.stderr);
        here.lines()
    }

    fn rejects(&self, target: &str) -> Vec<String> {
        let query =
            format!("select source_file, row_number, raw_line, reason from rejects('{}/{target}')", self.bucket.url());
        Run::of(self.command("sql --format csv").arg(query).output().unwrap()).succeeds().lines()
    }

    /// Several layouts and formats, large enough for a task each.
    fn deliver(&self) {
        let note = "n".repeat(200);
        self.scratch.write(
            "drops/a.csv",
            format!("id,fee,note\n{}1,heavy,x\n11,5,again\n", numbered(&format!("1#,#,{note}"), 15_000)),
        );
        self.scratch.write(
            "drops/c.jsonl",
            numbered(&format!(r#"{{"ID": 3#, "fee": #, "note": "{note}", "van": "V"}}"#), 9000),
        );
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(format!("Note;Fee;id\n{}", numbered("é;#;2#", 500)).as_bytes()).unwrap();
        self.scratch.write("drops/b.csv.gz", gzip.finish().unwrap());
        self.scratch.save("drops/d.parquet", "select 4 as id, 7 as fee, 'p' as note");
        self.upload_drops();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

#[test]
fn a_load_has_the_same_rows_rejects_and_drift() {
    let cluster = Cluster::start();
    cluster.deliver();
    let columns =
        "{name: id, type: int64, key: true}, {name: fee, type: int64, check: fee <> 77}, {name: note, type: string}";
    let more = "derive: [{name: twice, sql: fee * 2}]\nalerts: ['http://127.0.0.1:9/s3cret-word']";
    cluster.scratch.contract(&format!("{columns}, {{name: depot, type: string, optional: true, default: LDS}}"), more);
    let report = cluster.loads_alike("--contract contract.yaml --row-hash --partition-by van", 0);
    assert_eq!((&report["rows"]["loaded"], &report["rows"]["rejected"]), (&24_499.into(), &4.into()));
    let all = ["id", "fee", "note", "van", "depot", "twice", "_source_file", "_source_row", "_row_hash"];
    assert_eq!(cluster.holds_alike("", &all), 24_499);
    assert_eq!(cluster.rejects("here").len(), 4);
    assert_eq!(cluster.rejects("here"), cluster.rejects("there"));
    assert!(["ProfileExec", "ScanExec", "WriteExec"].iter().all(|node| cluster.log(0).contains(node)));

    cluster.scratch.write("drops/e.csv", "id,fee,note\n11,6,first\n11,8,last\n");
    cluster.upload_drops();
    cluster.loads_alike("--contract contract.yaml --mode merge", 0);
    assert_eq!(cluster.holds_alike("", &all), 24_498, "the key 11 was stored twice");

    for (content, code) in [(&b"id,charge,note\n5,1,x\n"[..], DRIFT), (b"id,fee,note\n5,1,\xE9\n", DATA)] {
        cluster.scratch.write("drops/f.csv", content);
        cluster.upload_drops();
        cluster.loads_alike("--contract contract.yaml", code);
    }
    assert!(!cluster.logs().contains("s3cret") && !cluster.logs().contains("testsecret"));
}

#[test]
fn unique_columns_short_rows_and_sections_come_out_the_same() {
    let cluster = Cluster::start();
    cluster.scratch.write(
        "drops/a.csv",
        format!("id,note\n{}7,again\n9\n0,last\n", numbered(&format!("#,{}", "n".repeat(200)), 20_000)),
    );
    cluster.upload_drops();
    assert!(cluster.loads_alike("", 0)["warnings"].to_string().contains("1 short row(s)"));
    cluster.scratch.contract("{name: id, type: int64, unique: true}, {name: note, type: string}", "");
    assert_eq!(cluster.loads_alike("--contract contract.yaml --mode replace", 0)["rows"]["rejected"], 2);
    assert_eq!(cluster.holds_alike("", &["id", "note"]), 20_001);

    let payments = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/payments");
    cluster.both(&format!("load {payments}/drops @-sections --contract {payments}/contract.yaml"), None, 0);
    assert!(cluster.holds_alike("-sections/body", &["reference", "amount", "_source_row"]) > 3);
}

#[test]
fn a_query_has_the_same_answer() {
    let cluster = Cluster::start();
    cluster.deliver();
    cluster
        .scratch
        .write("drops/a.csv", format!("id,fee,note\n{}", numbered(&format!("1#,#,{}", "n".repeat(200)), 15_000)));
    cluster.upload_drops();
    cluster.loads_alike("", 0);
    assert_eq!(cluster.answers_alike("select id, _source_row from 'ROOT/drops'").len(), 24_501);
    for query in [
        "select van, count(*), sum(fee + 1), count(distinct note) from 'ROOT/drops' group by van order by van",
        "select id from 'ROOT/drops' limit 3",
        "select max(fee::double), min(fee::double) from 'ROOT/there'",
        "select sum(distinct fee), sum(id), count(*) from 'ROOT/drops' where try_cast(fee as int) > 0",
        "select sum(s) from (select sum(distinct fee) over (order by id rows 9 preceding) as s from 'ROOT/there')",
        "select count(*) from (select fee from 'ROOT/drops' except all select fee from 'ROOT/there')",
        "select count(id), sum(id) from 'ROOT/drops' full join 'ROOT/there' using (id)",
        "select count(*), sum(n) from (select fee, count(*) as n from 'ROOT/drops' group by fee)",
        "select count(*), sum(r) from (select rank() over (partition by fee order by id) as r from 'ROOT/there')",
        "select count(*) from (select fee from 'ROOT/drops' union select id from 'ROOT/there')",
        "select count(*) from 'ROOT/drops' where fee in (select id from 'ROOT/there')",
        "select id, rank() over (partition by fee order by id) as r from 'ROOT/there' order by r desc, id limit 9",
        "select count(*), count(b.id) from 'ROOT/drops' a left join 'ROOT/there' b on a.fee = b.id",
        "select count(*) from 'ROOT/drops' where fee > (select avg(fee) from 'ROOT/there')",
    ] {
        assert!(!cluster.answers_alike(query).is_empty());
    }
    let unmatched = "select count(*) from 'drops/d.parquet' a full join 'drops' b on a.fee > b.fee
        union all select count(*) from 'drops' where fee not in (select fee from 'drops/d.parquet') order by 1";
    let answers = ["", "--cluster"].map(|flag| {
        cluster
            .scratch
            .sql(unmatched, &format!("--threads 4 {flag} {}", if flag.is_empty() { "" } else { &cluster.url }))
            .succeeds()
            .stdout
    });
    assert_eq!(answers[0], answers[1]);
}

#[test]
fn a_copy_reads_one_snapshot_and_sends_no_password() {
    let cluster = Cluster::start();
    let database = TestDatabase::postgres();
    let user = database.user(PASSWORD);
    database.execute(&format!(
        "create table t (id int, fee numeric(9,2), due date) partition by hash (id);
         create table t0 partition of t for values with (modulus 2, remainder 0);
         create table t1 partition of t for values with (modulus 2, remainder 1);
         insert into t select g, case when g % 999 = 0 then 'NaN' else g / 4.0 end, '2031-01-01' from generate_series(1, 60000) g;
         create table empty (id int); grant select on all tables in schema public to {user}"
    ));
    let url = database.url_as(&user, PASSWORD);
    let run = |target: &str, flag: &str| {
        let mut command = cluster.command(&format!("copy {url} ${{ROOT}}/{target} --threads 4 {flag}"));
        Run::of(command.output().unwrap()).succeeds().says(&["60 value(s) of NaN"])
    };
    run("here", "");
    assert!(!run("there", &format!("--cluster {}", cluster.url)).stderr.contains(STAYED));
    assert_eq!(cluster.holds_alike("/public/t", &["id", "fee", "due"]), 60_000);
    assert_eq!(cluster.holds_alike("/public/empty", &["id"]), 0);
    assert!(cluster.log(0).contains("WriteExec") && !cluster.logs().contains(PASSWORD));
}

#[test]
fn an_executor_killed_in_mid_load_costs_no_row_and_doubles_none() {
    let mut cluster = Cluster::start();
    cluster.scratch.write("drops/a.csv", format!("id,note\n{}", numbered("#,a note of no great length", 900_000)));
    cluster.upload_drops();
    let load = format!("load ${{ROOT}}/drops ${{ROOT}}/there --json --threads 12 --cluster {}", cluster.url);
    let mut loader = cluster.command(&load).spawn().unwrap();
    let written = || cluster.boto("print(s3.list_objects_v2(Bucket=bucket, Prefix='there/load-').get('KeyCount', 0))");
    wait_until(&mut loader, || written().trim().parse::<u32>().unwrap() >= 3);
    cluster.processes[1].kill().unwrap();
    let commits = cluster.boto("print(s3.list_objects_v2(Bucket=bucket, Prefix='there/_delta_log')['KeyCount'])");
    assert_eq!(commits.trim(), "0", "the load had ended before the kill");
    assert_eq!(Run::of(loader.wait_with_output().unwrap()).succeeds().rows(), [900_000, 900_000, 0]);

    // Tasks that ran twice have left files, which no reader sees and a vacuum removes.
    Run::of(cluster.command("vacuum ${ROOT}/there --retain 0s").output().unwrap()).succeeds();
    let lake = format!("{}/there", cluster.bucket.url());
    let mut ids = delta_rows(&lake, &["id"], &cluster.bucket.environment());
    let count = ids.len();
    ids.dedup();
    assert_eq!((count, ids.len()), (900_000, 900_000));
    let left = cluster.boto("print(s3.list_objects_v2(Bucket=bucket, Prefix='there/load-')['KeyCount'])");
    assert!(left.trim().parse::<u32>().unwrap() <= 12, "{left}");
}

#[test]
fn a_server_logs_ballistas_warnings_unasked() {
    let scratch = Scratch::new();
    let words = format!("cluster executor df://127.0.0.1:{} --listen 127.0.0.1:{}", free_port(), free_port());
    let mut executor = scratch.command(&words).stderr(File::create(scratch.path("log")).unwrap()).spawn().unwrap();
    wait_until(&mut executor, || scratch.read("log").contains(" WARN ballista"));
    executor.kill().unwrap();
    executor.wait().unwrap();
    assert!(!scratch.read("log").contains(" INFO "));
}

#[test]
fn what_cannot_go_there_runs_here_and_a_missing_scheduler_is_named() {
    let cluster = Cluster::start();
    let database = TestDatabase::sqlite();
    cluster.scratch.write("drops/a.csv", "id\n1\n");
    cluster
        .scratch
        .run(&format!("load drops {} --table t --cluster {}", database.url(), cluster.url))
        .succeeds()
        .says(&[STAYED]);
    assert_eq!(database.query("select id from t"), ["1"]);
    assert!(!cluster.logs().contains("ERROR"), "{}", cluster.logs());
    let nobody = format!("df://127.0.0.1:{}", free_port());
    cluster.scratch.load(&format!("--cluster {nobody}")).exits(1).says(&[&nobody, "does not answer"]);
    assert!(!cluster.scratch.has_table());
}
