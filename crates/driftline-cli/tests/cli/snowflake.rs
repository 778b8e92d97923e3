//! Snowflake's client, through a relay in front of fakesnow.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use driftline_testing::TestDatabase;
use serde_json::{Value, json};

use crate::support::{Run, Scratch};

#[derive(Clone, Debug)]
struct Request {
    /// With its query.
    path: String,
    head: String,
    body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map(Result::unwrap);
        let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let length = lines.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        Self { path: lines[0].split(' ').nth(1).unwrap().into(), head: lines.join("\r\n"), body }
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    fn sql(&self) -> String {
        self.json()["sqlText"].as_str().unwrap_or_default().into()
    }

    /// What a first attempt and its retries have in common.
    fn identity(&self) -> &str {
        self.path.split("&retry=true").next().unwrap()
    }

    /// The server's whole answer.
    fn pass_to(&self, port: u16) -> Vec<u8> {
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        server.write_all(&[self.head.as_bytes(), b"\r\nconnection: close\r\n\r\n", &self.body].concat()).unwrap();
        let mut answer = Vec::new();
        server.read_to_end(&mut answer).unwrap();
        answer
    }
}

fn answer(status: u16, body: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
}

struct Relay {
    scratch: Scratch,
    database: TestDatabase,
    port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Relay {
    /// `serve` is given a request, the number of times that it has come before, and fakesnow's port.
    fn new(serve: impl Fn(&Request, usize, u16) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let database = TestDatabase::snowflake();
        let server = database.port();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = Arc::clone(&requests);
        let serve = Arc::new(serve);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = Request::read(&stream);
                let mut seen = seen.lock().unwrap();
                let earlier = seen.iter().filter(|earlier| earlier.identity() == request.identity()).count();
                seen.push(request.clone());
                let serve = Arc::clone(&serve);
                thread::spawn(move || stream.write_all(&serve(&request, earlier, server)));
            }
        });
        let scratch = Scratch::new();
        scratch.write("drops/a.csv", "id\n1\n2\n");
        Self { scratch, database, port, requests }
    }

    fn url(&self) -> String {
        self.database.url().replace(&format!(":{}/", self.database.port()), &format!(":{}/", self.port))
    }

    /// How many requests have come that pass the test.
    fn count(&self, test: impl Fn(&Request) -> bool) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| test(request)).count()
    }

    fn load(&self, options: &str) -> Run {
        self.scratch.run(&format!("load drops {}{options} --table t", self.url()))
    }
}

#[test]
fn a_login_a_statement_and_an_upload_are_sent_again_to_a_busy_server() {
    let relay = Relay::new(|request, earlier, server| match earlier {
        0 if request.path.contains("login") => answer(429, ""),
        0 if request.head.starts_with("PUT") => answer(500, ""),
        0 | 1 if request.sql() == "COMMIT" => answer(503, ""),
        _ => request.pass_to(server),
    });
    relay.load("").succeeds();
    assert!(relay.count(|request| request.path.contains("login")) >= 2);
    assert!(relay.count(|request| request.head.starts_with("PUT")) >= 2);
    assert!(relay.count(|request| request.sql() == "COMMIT") >= 3);
    assert_eq!(relay.database.query("select id from t order by id"), ["1", "2"]);
}

/// fakesnow would run a statement again, so the relay remembers its answers as Snowflake does.
#[test]
fn a_statement_whose_answer_is_lost_is_run_once() {
    let answers = Mutex::new(HashMap::new());
    let relay = Relay::new(move |request, earlier, server| {
        if !request.sql().starts_with("COPY") {
            return request.pass_to(server);
        }
        if request.path.contains("retry=true") {
            return answers.lock().unwrap().remove(request.identity()).unwrap();
        }
        assert_eq!(earlier, 0);
        answers.lock().unwrap().insert(request.identity().to_owned(), request.pass_to(server));
        Vec::new()
    });
    relay.load("").succeeds();
    assert!(relay.count(|request| request.sql().starts_with("COPY") && request.path.contains("retry=true")) > 0);
    assert_eq!(relay.database.query("select id from t order by id"), ["1", "2"]);
}

#[test]
fn a_chunk_of_a_result_is_fetched_again() {
    let relay = Relay::new(|request, earlier, server| {
        let host = request.head.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        if request.path == "/chunk" {
            return if earlier == 0 { answer(503, "") } else { answer(200, r#"["PUBLIC", "VIEW"]"#) };
        }
        if !request.sql().contains("table_name = 'T'") {
            return request.pass_to(server);
        }
        let data = json!({"rowset": [], "chunks": [{"url": format!("http://{host}/chunk")}]});
        answer(200, &json!({"success": true, "data": data}).to_string())
    });
    relay.load("").exits(2).says(&["is a view"]);
}

#[test]
fn a_silent_server_is_given_up() {
    let relay = Relay::new(|_, _, _| {
        thread::sleep(Duration::from_secs(600));
        Vec::new()
    });
    relay.load("&timeout=1").exits(1).says(&["did not answer", "timeout="]);
}

#[test]
fn variables_give_way_to_the_url_and_the_session_keeps_its_zone() {
    let relay = Relay::new(|_, _, _| answer(403, ""));
    let log_in = |url: String| {
        let mut history = relay.scratch.command(&format!("history {url} --table t"));
        history.envs([("SNOWFLAKE_ACCOUNT", "other"), ("SNOWFLAKE_TOKEN", "other's"), ("SNOWFLAKE_ROLE", "loader")]);
        Run::of(history.output().unwrap()).exits(1);
        let request = relay.requests.lock().unwrap().pop().unwrap();
        assert!(request.path.contains("roleName=loader"), "{}", request.path);
        request.json()["data"].clone()
    };
    let data = log_in(format!("{}&account=own", relay.url()));
    assert_eq!(
        [&data["ACCOUNT_NAME"], &data["PASSWORD"], &data["TOKEN"]],
        [&json!("OWN"), &json!("unchecked"), &Value::Null]
    );
    assert_eq!(data["SESSION_PARAMETERS"]["TIMEZONE"], Value::Null);
    assert_eq!(log_in(relay.url().replace(":unchecked", ""))["TOKEN"], "other's");
}
