//! What only a local listing meets. `conformance` has the rules that hold in every store.

use std::fs::File;
use std::time::{Duration, SystemTime};

use driftline_store::{Filter, list};

use crate::Scratch;

async fn found(scratch: &Scratch, source: &str, filter: &Filter) -> Vec<String> {
    let listing = list(&scratch.path(source), filter).await.unwrap();
    listing.files.iter().map(|file| file.shown.replace(&scratch.path(""), "")).collect()
}

#[tokio::test]
async fn young_files_are_counted_and_held_back() {
    let scratch = Scratch::with(&["new.csv", "old.csv"]);
    let day = Duration::from_secs(86_400);
    File::options()
        .write(true)
        .open(scratch.path("old.csv"))
        .unwrap()
        .set_modified(SystemTime::now() - day * 2)
        .unwrap();
    let filter = Filter { min_age: Some(day), ..Filter::default() };
    assert_eq!(found(&scratch, "", &filter).await, ["old.csv"]);
    assert_eq!(list(&scratch.path("n*"), &filter).await.unwrap().too_young.len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_once() {
    let scratch = Scratch::with(&["d/z.csv", "elsewhere/e.csv", "outside.csv"]);
    let links = [("z.csv", "d/a.csv"), ("..", "d/up"), ("../elsewhere", "d/far"), ("../d", "elsewhere/back")];
    for (to, link) in links.into_iter().chain([("gone", "d/broken.csv")]) {
        std::os::unix::fs::symlink(to, scratch.path(link)).unwrap();
    }
    for source in ["d", "d/**/*.csv"] {
        assert_eq!(found(&scratch, source, &Filter::default()).await, ["d/far/e.csv", "d/z.csv"]);
    }
    let listing = list(&scratch.path("d"), &Filter::default()).await.unwrap();
    assert!(listing.files[0].canonical.ends_with("/elsewhere/e.csv"));
    assert_eq!(
        crate::texts(&listing.warnings),
        [scratch.path("d/broken.csv was left out: it is a link that leads nowhere")]
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_is_read_whatever_bytes_its_name_has() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::with(&["d/.keep"]);
    let names: [&[u8]; 4] = [b"a\tb.csv", b"caf\xE8.csv", b"caf\xE9.csv", "\u{FDD0}\u{FDD9}.csv".as_bytes()];
    for name in names {
        std::fs::write(std::path::Path::new(&scratch.path("d")).join(std::ffi::OsStr::from_bytes(name)), name).unwrap();
    }
    let files = list(&scratch.path("d"), &Filter::default()).await.unwrap().files;
    assert_eq!(files.len(), names.len());
    for (file, name) in files.iter().zip(names) {
        assert_eq!(file.read(0..99).await.unwrap(), name);
    }
    assert!(files[2].shown.ends_with(r"caf\xe9.csv") && files[2].canonical.ends_with(r"caf\xe9.csv"));
}
