//! The store crate, through its public API and on a real disk and real servers.
#![cfg(test)]

mod aws;
mod conformance;
mod listing;
mod local;
mod location;
mod s3;

use std::fs;

use driftline_core::Warning;
use driftline_store::Location;
use tempfile::TempDir;

fn texts(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}

struct Scratch(TempDir);

impl Scratch {
    /// Each file holds its own name.
    fn with(files: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        for name in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, name).unwrap();
        }
        Self(folder)
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }

    fn location(&self, name: &str) -> Location {
        Location::parse(&self.path(name)).unwrap()
    }

    fn is_empty(&self) -> bool {
        fs::read_dir(&self.0).unwrap().next().is_none()
    }
}
