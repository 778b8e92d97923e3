//! Somewhere to send alerts.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::services::{certificates, setting};

/// `aiosmtpd` on three ports, and a web server. The certificate is for `localhost`, and the password is `letmein`.
/// Mail for `gone@…` is refused.
#[derive(Debug)]
pub struct AlertSink {
    pub smtp: u16,
    pub starttls: u16,
    pub smtps: u16,
    /// It fails for `/broken`, once for `/flaky`, and while a file `FOLDER.down` exists. `/302?URL` redirects.
    pub http: u16,
    pub https: u16,
    folder: PathBuf,
    child: Child,
}

impl AlertSink {
    pub fn start(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let mut command = Command::new(setting("PYTHON"));
        command.args(["-I", "-c", include_str!("alert_sink.py")]).arg(folder).arg(certificates());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut ports = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut ports).unwrap();
        let [smtp, starttls, smtps, http, https] = serde_json::from_str(&ports).expect("aiosmtpd starts");
        Self { smtp, starttls, smtps, http, https, folder: folder.into(), child }
    }

    /// What has come since the last call: a mail's `to`, `headers`, `text` and `tls`, or a webhook's body.
    pub fn take(&self) -> Vec<Value> {
        let mut files: Vec<_> = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        let taken = files.iter().map(|file| serde_json::from_slice(&fs::read(file).unwrap()).unwrap()).collect();
        files.iter().for_each(|file| fs::remove_file(file).unwrap());
        taken
    }
}

impl Drop for AlertSink {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
