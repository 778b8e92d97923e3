//! A cluster under mutual TLS, on loopback.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use driftline_testing::python;

use crate::cluster::free_port;
use crate::support::{Run, Scratch, WRONG_CALL, numbered, wait_until};

/// What a peer hears when it opens HTTP/2: in the clear, with no certificate, with a stranger's, and with a member's.
const KNOCK: &str = r#"
import socket, ssl, sys
folder, port = sys.argv[1:]
for name in ["clear", None, "stranger", "member"]:
    try:
        link = socket.create_connection(("127.0.0.1", int(port)), timeout=30)
        if name != "clear":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(f"{folder}/ca.crt")
            if name:
                context.load_cert_chain(f"{folder}/{name}.crt", f"{folder}/{name}.key")
            link = context.wrap_socket(link, server_hostname="127.0.0.1")
        link.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        print("let-in" if link.recv(9)[3:4] == b"\x04" else "refused", end=" ")
    except OSError:
        print("refused", end=" ")
"#;

struct Cluster {
    scratch: Scratch,
    /// Of the scheduler, and then of the executors.
    ports: Vec<u16>,
    processes: Vec<Child>,
}

fn flags(name: &str, authority: &str) -> String {
    format!("--cluster-cert {name}.crt --cluster-key {name}.key --cluster-ca {authority}.crt")
}

fn certify(scratch: &Scratch, name: &str, authority: Option<&str>) {
    let mut words = format!(
        "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout {name}.key -out {name}.crt -subj /CN={name}"
    );
    if let Some(authority) = authority {
        words += &format!(" -CA {authority}.crt -CAkey {authority}.key -addext basicConstraints=critical,CA:FALSE");
        words += " -addext subjectAltName=IP:127.0.0.1";
    }
    let made = Command::new("openssl").args(words.split(' ')).current_dir(scratch.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
}

impl Cluster {
    fn start() -> Self {
        let scratch = Scratch::new();
        for (name, authority) in [("ca", None), ("other", None), ("member", Some("ca")), ("stranger", Some("other"))] {
            certify(&scratch, name, authority);
        }
        let mut cluster = Self { scratch, ports: Vec::new(), processes: Vec::new() };
        cluster.serve("scheduler --executor-timeout 10s");
        let executor = format!("executor {} --threads 1", cluster.url());
        (0..2).for_each(|_| cluster.serve(&executor));
        cluster
    }

    fn serve(&mut self, words: &str) {
        let port = free_port();
        let log = File::create(self.scratch.path(&format!("{}.log", self.ports.len()))).unwrap();
        let words = format!("cluster {words} --listen 127.0.0.1:{port} {}", flags("member", "ca"));
        let mut process = self.scratch.command(&words).env("DRIFTLINE_LOG", "info").stderr(log).spawn().unwrap();
        wait_until(&mut process, || TcpStream::connect(("127.0.0.1", port)).is_ok());
        self.ports.push(port);
        self.processes.push(process);
    }

    fn url(&self) -> String {
        format!("df://127.0.0.1:{}", self.ports[0])
    }

    fn as_member(&self) -> String {
        format!("--cluster {} {}", self.url(), flags("member", "ca"))
    }

    fn write_drops(&self, files: usize) {
        for file in 0..files {
            self.scratch
                .write(&format!("drops/{file}.csv"), format!("id,file\n{}", numbered(&format!("#,{file}"), 5000)));
        }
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
fn members_load_and_query_and_an_executor_ends_with_its_scheduler() {
    let mut cluster = Cluster::start();
    cluster.write_drops(8);
    let flags = format!("--threads 8 {}", cluster.as_member());
    assert_eq!(cluster.scratch.load(&flags).succeeds().rows(), [40_000, 40_000, 0]);
    let query = "select count(*), sum(n) from (select id, count(*) as n from 'drops' group by id)";
    let answer = cluster.scratch.sql(query, &format!("--format csv {flags}")).succeeds();
    assert_eq!((answer.lines(), answer.stderr), (vec!["5000,40000".into()], String::new()));
    for log in ["1.log", "2.log"] {
        assert!(cluster.scratch.read(log).contains("Finished task"), "{log}");
    }

    cluster.processes[0].kill().unwrap();
    assert_eq!(cluster.processes[1].wait().unwrap().code(), Some(1));
    assert!(cluster.scratch.read("1.log").contains("the connection to the scheduler was lost"));
}

#[test]
fn a_lost_executor_costs_no_row() {
    let mut cluster = Cluster::start();
    cluster.write_drops(16);
    let query = "select count(*), sum(n) from (select id, count(*) as n from 'drops' group by id)";
    let mut command = cluster.scratch.command(&format!("sql --format csv --threads 16 {}", cluster.as_member()));
    let mut client = command.arg(query).spawn().unwrap();
    wait_until(&mut client, || cluster.scratch.read("1.log").contains("Received task"));
    cluster.processes[1].kill().unwrap();
    assert_eq!(Run::of(client.wait_with_output().unwrap()).succeeds().lines(), ["5000,80000"]);
}

#[test]
fn every_port_turns_away_a_peer_without_a_certificate_of_the_authority() {
    let cluster = Cluster::start();
    let scratch = &cluster.scratch;
    for port in &cluster.ports {
        let heard = python(KNOCK, &[scratch.path("").to_str().unwrap(), &port.to_string()]);
        assert_eq!(heard.trim(), "refused refused refused let-in", "{port}");
    }
    #[cfg(target_os = "linux")]
    for process in &cluster.processes {
        assert_eq!(listening_sockets(process), 1);
    }

    cluster.write_drops(1);
    let url = cluster.url();
    scratch.load(&format!("--cluster {url}")).exits(1).says(&["--cluster-cert"]);
    for outsider in [flags("stranger", "ca"), flags("member", "other")] {
        scratch.load(&format!("--cluster {url} {outsider}")).exits(1).says(&["TLS with the scheduler failed"]);
        let executor = format!("cluster executor {url} --listen 127.0.0.1:{} {outsider}", free_port());
        scratch.run(&executor).exits(1).says(&["TLS with the scheduler failed"]);
    }
    assert!(!scratch.has_table());
}

#[cfg(target_os = "linux")]
fn listening_sockets(process: &Child) -> usize {
    use std::fs::{read_dir, read_link, read_to_string};

    let files = read_dir(format!("/proc/{}/fd", process.id())).unwrap();
    let open: Vec<_> = files.filter_map(|file| read_link(file.ok()?.path()).ok()).collect();
    let tables = ["tcp", "tcp6"].map(|name| read_to_string(format!("/proc/net/{name}")).unwrap_or_default()).concat();
    let rows = tables.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into())).count()
}

#[test]
fn listening_beyond_loopback_needs_all_three_files() {
    let scratch = Scratch::new();
    // While this is held, a server that was not refused could not listen either.
    let held = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = held.local_addr().unwrap().port();
    for server in ["scheduler".into(), format!("executor df://127.0.0.1:{port}")] {
        for (given, said) in [("", "only with mutual TLS"), ("--cluster-ca ca.crt", "its key")] {
            let words = format!("cluster {server} --listen 0.0.0.0:{port} {given}");
            scratch.run(&words).exits(WRONG_CALL).says(&[said, "--cluster-cert, --cluster-key and --cluster-ca"]);
        }
    }
    let words = format!("cluster scheduler --listen 127.0.0.1:{port} {}", flags("none", "ca"));
    scratch.run(&words).exits(WRONG_CALL).says(&["none.crt", "--cluster-cert"]);
}
