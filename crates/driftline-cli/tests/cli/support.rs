//! A scratch folder in which the real program runs.

use std::fmt::Debug;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const WRONG_CALL: i32 = 2;
pub(crate) const DRIFT: i32 = 3;
pub(crate) const DATA: i32 = 4;
pub(crate) const NONE: [&str; 0] = [];

const AUDIT_COLUMNS: [&str; 5] = ["_load_id", "_loaded_at", "_source_file", "_source_row", "_row_hash"];

/// By custom it holds the source `drops`, the target `lake` and the contract `contract.yaml`.
pub(crate) struct Scratch(TempDir);

/// Gives each case a folder of its own, and goes on past a failure to name them all.
#[track_caller]
pub(crate) fn each<T: Debug>(cases: impl IntoIterator<Item = T>, test: impl Fn(&Scratch, T)) {
    let attempt = |case: T| {
        let label = format!("{case:?}");
        let failed = catch_unwind(AssertUnwindSafe(|| test(&Scratch::new(), case))).is_err();
        failed.then_some(label)
    };
    let cases: Vec<T> = cases.into_iter().collect();
    assert!(!cases.is_empty(), "there are no cases");
    let failures: Vec<String> = cases.into_iter().filter_map(attempt).collect();
    assert!(failures.is_empty(), "these cases failed:\n{}", failures.join("\n"));
}

/// `count` lines, with `#` standing for the numbers from 1.
pub(crate) fn numbered(line: &str, count: usize) -> String {
    (1..=count).map(|number| line.replace('#', &number.to_string()) + "\n").collect()
}

/// Fails if the process ends first.
#[track_caller]
pub(crate) fn wait_until(process: &mut Child, is_ready: impl Fn() -> bool) {
    while !is_ready() {
        if let Some(status) = process.try_wait().unwrap() {
            panic!("it ended too soon, with {status}: {:?}", process.stderr.take().map(std::io::read_to_string));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[cfg(unix)]
#[track_caller]
pub(crate) fn signal(process: &Child, name: &str) {
    assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", process.id())).status().unwrap().success());
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let scratch = Self(tempfile::Builder::new().prefix("driftline").tempdir().unwrap());
        fs::create_dir(scratch.path("drops")).unwrap();
        scratch
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file below a folder, in order.
    pub(crate) fn files(&self, folder: &str) -> Vec<PathBuf> {
        fn walk(folder: &Path) -> Vec<PathBuf> {
            let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            paths.flat_map(|path| if path.is_dir() { walk(&path) } else { vec![path] }).collect()
        }
        let mut files = walk(&self.path(folder));
        files.sort();
        files
    }

    pub(crate) fn contract(&self, columns: &str, other_keys: &str) {
        let head = "dataset: parcels\nversion: 2\nowner: depot@example.com";
        self.write("contract.yaml", format!("{head}\ncolumns: [{columns}]\n{other_keys}\n"));
    }

    /// Saves the result of a query, which for Parquet makes a source that declares its types.
    #[track_caller]
    pub(crate) fn save(&self, name: &str, query: &str) {
        self.sql(query, &format!("-o {name}")).succeeds();
    }

    /// `words` are split at spaces.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_driftline"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command
            .envs(driftline_testing::sealed_environment())
            .env("HOME", self.path(".home"))
            .env_remove("DRIFTLINE_LOG");
        command.env("XDG_CACHE_HOME", self.path(".cache")).env("XDG_STATE_HOME", self.path(".state"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, words: &str) -> Run {
        Run::of(self.command(words).output().unwrap())
    }

    #[track_caller]
    pub(crate) fn sql(&self, query: &str, flags: &str) -> Run {
        Run::of(self.command(&format!("sql {flags}")).arg(query).output().unwrap())
    }

    /// Loads `drops` into `lake`, under the contract if there is one.
    #[track_caller]
    pub(crate) fn load(&self, flags: &str) -> Run {
        let contract = if self.path("contract.yaml").exists() { "--contract contract.yaml" } else { "" };
        self.run(&format!("load drops lake --json {contract} {flags}"))
    }

    /// Puts one more file in `drops`, and loads.
    #[track_caller]
    pub(crate) fn deliver(&self, name: &str, content: &str, flags: &str) -> Run {
        self.write(&format!("drops/{name}"), content);
        self.load(flags)
    }

    /// The rows of a query as lines of CSV.
    #[track_caller]
    pub(crate) fn query(&self, query: &str) -> Vec<String> {
        self.sql(query, "--format csv").succeeds().lines()
    }

    /// These columns of `lake`, in the order of their arrival.
    #[track_caller]
    pub(crate) fn stored(&self, columns: &str) -> Vec<String> {
        self.query(&format!("select {columns} from 'lake' order by _load_id, _source_file, _source_row"))
    }

    /// Whether `lake` has ever had a commit.
    pub(crate) fn has_table(&self) -> bool {
        !self.files("lake/_delta_log").is_empty()
    }

    /// Each column as `name type`, leaving out the audit columns.
    #[track_caller]
    pub(crate) fn types(&self, source_and_flags: &str) -> Vec<String> {
        let schema = self.run(&format!("schema --json {source_and_flags}")).succeeds().json();
        let columns = schema["columns"].as_array().unwrap().iter();
        let own = columns.filter(|column| !AUDIT_COLUMNS.contains(&column["name"].as_str().unwrap()));
        own.map(|column| fields(column, "name type")).collect()
    }

    /// These fields of each of `lake`'s rejects.
    #[track_caller]
    pub(crate) fn rejects(&self, keys: &str) -> Vec<String> {
        let rejects = self.run("rejects lake --format json").succeeds().json();
        rejects.as_array().unwrap().iter().map(|reject| fields(reject, keys)).collect()
    }
}

/// The values under `keys`, parted by spaces. Nulls are left out.
pub(crate) fn fields(object: &Value, keys: &str) -> String {
    let values = keys.split(' ').map(|key| &object[key]).filter(|value| !value.is_null());
    values.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect::<Vec<_>>().join(" ")
}

/// A run of the program that has ended without a panic, and with every option in its messages spelled.
#[must_use = "its exit code is still to be checked"]
pub(crate) struct Run {
    code: Option<i32>,
    ended: Ended,
}

/// A run whose exit code was as expected.
#[derive(Debug)]
pub(crate) struct Ended {
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub(crate) fn of(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ended = Ended { stdout: text(output.stdout), stderr: text(output.stderr) };
        assert!(!ended.stderr.contains("panicked"), "{}", ended.stderr);
        for said in [&ended.stdout, &ended.stderr] {
            let has_mark = said.contains(|c| ('\u{fdd0}'..='\u{fdd3}').contains(&c)) || said.contains(r"\u{fdd");
            assert!(!has_mark, "an option is not spelled in: {said:?}");
        }
        Self { code: output.status.code(), ended }
    }

    #[track_caller]
    pub(crate) fn code(&self) -> i32 {
        self.code.expect("no signal ended it")
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Ended {
        assert_eq!(self.code, Some(code), "{}{}", self.ended.stderr, self.ended.stdout);
        self.ended
    }

    #[track_caller]
    pub(crate) fn succeeds(self) -> Ended {
        self.exits(0)
    }
}

impl Ended {
    /// Standard error holds each of these.
    #[track_caller]
    pub(crate) fn says(self, words: &[&str]) -> Self {
        assert!(!words.is_empty() && !words.contains(&""), "any message says nothing");
        for word in words {
            assert!(self.stderr.contains(word), "`{word}` is not in: {}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Standard error under `--log-format json`.
    #[track_caller]
    pub(crate) fn log(&self) -> Vec<Value> {
        let parse =
            |line| serde_json::from_str(line).map(Value::Object).unwrap_or_else(|error| panic!("{error}: {line}"));
        self.stderr.lines().map(parse).collect()
    }

    /// The lines after the header. A lone null, which CSV must quote, is an empty line.
    pub(crate) fn lines(&self) -> Vec<String> {
        self.stdout.lines().skip(1).map(|line| if line == "\"\"" { "" } else { line }.to_owned()).collect()
    }

    pub(crate) fn status(&self) -> String {
        fields(&self.json(), "status")
    }

    /// Rows read, loaded and rejected.
    pub(crate) fn rows(&self) -> [u64; 3] {
        ["read", "loaded", "rejected"].map(|key| self.json()["rows"][key].as_u64().unwrap())
    }

    /// Files loaded and skipped.
    pub(crate) fn files(&self) -> [u64; 2] {
        ["loaded", "skipped"].map(|key| self.json()["files"][key].as_u64().unwrap())
    }

    /// Each drift as `kind column verdict`.
    pub(crate) fn drift(&self) -> Vec<String> {
        self.drift_with("kind column verdict")
    }

    pub(crate) fn drift_with(&self, keys: &str) -> Vec<String> {
        self.json()["drift"].as_array().unwrap().iter().map(|drift| fields(drift, keys)).collect()
    }
}
