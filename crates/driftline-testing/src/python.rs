//! Python, as an independent reader.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use serde_json::json;

use crate::environment::sealed_environment;
use crate::services::setting;

/// Importing pyarrow takes far longer than most scripts do, so interpreters are kept. They end with this process.
static IDLE: Mutex<Vec<Interpreter>> = Mutex::new(Vec::new());

struct Interpreter {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Interpreter {
    fn start() -> Self {
        let mut child = Command::new(setting("PYTHON"))
            .args(["-I", "-X", "utf8", "-c", include_str!("fork_server.py")])
            .env_clear()
            .envs(["PATH", "HOME", "TMPDIR"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(sealed_environment())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("Python starts");
        Self { replies: BufReader::new(child.stdout.take().unwrap()), child }
    }
}

/// Runs a script that may import deltalake, pyarrow, boto3, sqlglot and sqlfluff, and gives its standard output.
///
/// `args` are its `sys.argv[1:]`, and its environment is [`sealed_environment`].
#[track_caller]
pub fn python(script: &str, args: &[&str]) -> String {
    let idle = IDLE.lock().unwrap().pop();
    let mut interpreter = idle.unwrap_or_else(Interpreter::start);
    let mut reply = String::new();
    writeln!(interpreter.child.stdin.as_ref().unwrap(), "{}", json!([script, args])).unwrap();
    interpreter.replies.read_line(&mut reply).unwrap();
    let (status, output, errors): (i32, String, String) = serde_json::from_str(&reply).expect("Python replies");
    IDLE.lock().unwrap().push(interpreter);
    assert!(status == 0, "Python ended with status {status}:\n{output}{errors}");
    output
}

/// As [`python`], for a script that imports `jwt`, `cryptography` or Snowflake's connector.
#[track_caller]
pub fn fakesnow_python(script: &str, args: &[&str]) -> String {
    let mut command = Command::new(setting("FAKESNOW_PYTHON"));
    command.args(["-I", "-X", "utf8", "-c", script]).args(args).env_clear().envs(sealed_environment());
    let output = command.output().expect("Python starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The rows of a Delta table as Python's deltalake reads them: sorted, values joined by `|`, and `null` for a null.
///
/// No `columns` means all of them. `environment` is that of the table's [`Bucket`](crate::Bucket), if it has one.
#[track_caller]
pub fn delta_rows(location: &str, columns: &[&str], environment: &[(String, String)]) -> Vec<String> {
    let environment: BTreeMap<_, _> = environment.iter().cloned().collect();
    let request = json!([location, columns, environment]).to_string();
    serde_json::from_str(&python(include_str!("delta_rows.py"), &[&request])).unwrap()
}
