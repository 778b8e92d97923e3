//! What a person would see: a terminal, and a browser.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::python;

#[derive(Debug)]
pub struct Screen {
    /// All that the terminal shows.
    pub text: String,
    /// What the program wrote in this step, escape sequences and all.
    pub raw: String,
}

/// Runs the command on a terminal of this width. Each step is keys to type, and a pattern to wait for in the output.
#[track_caller]
pub fn on_terminal(command: &Command, width: u16, steps: &[(&str, &str)]) -> Vec<Screen> {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).map(OsStr::to_str).collect();
    let variables: BTreeMap<_, _> =
        command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?))).collect();
    let request = json!([words, command.get_current_dir(), variables, width, steps]).to_string();
    let shown: Vec<(String, String)> = serde_json::from_str(&python(include_str!("terminal.py"), &[&request])).unwrap();
    shown.into_iter().map(|(text, raw)| Screen { text, raw }).collect()
}

/// A page's document as headless Chromium builds it, with no host name resolving. A screenshot is left beside the page.
#[track_caller]
pub fn in_browser(page: &Path) -> String {
    let mut chromium = Command::new(std::env::var("CHROMIUM").unwrap_or_else(|_| "chromium".into()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    // It does not start as root otherwise.
    if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", page.with_extension("profile").display()));
    chromium.arg(format!("--screenshot={}", page.with_extension("png").display()));
    let output = chromium.arg(page).output().expect("Chromium is on the path, or named by CHROMIUM");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
