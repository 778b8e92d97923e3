use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use driftline_core::ErrorKind;
use driftline_store::{Filter, list};

use crate::Scratch;

async fn found(scratch: &Scratch, source: &str, filter: &Filter) -> Vec<String> {
    let listing = list(&scratch.path(source), filter).await.unwrap();
    listing.files.iter().map(|file| file.shown.replace(&scratch.path(""), "")).collect()
}

#[tokio::test]
async fn a_folder_gives_its_data_in_path_order() {
    let data = ["d/_a.csv", "d/b.csv", "d/sub/a#1.csv", "d/z"];
    let litter = ["d/.git/x.csv", "d/THUMBS.DB", "d/__MACOSX/b.csv", "d/~$b.xlsx", "d/c.csv.PART", "d/_SUCCESS"];
    let scratch = Scratch::with(&[&data[..], &litter, &["d/lake/_delta_log/0.json", "d/lake/a.parquet"]].concat());
    assert_eq!(found(&scratch, "d/", &Filter::default()).await, data);
    assert_eq!(found(&scratch, "d/c.csv.PART", &Filter::default()).await, ["d/c.csv.PART"]);
    let warnings = list(&scratch.path("d"), &Filter::default()).await.unwrap().warnings;
    assert_eq!(warnings, [scratch.path("d/lake was left out: it is a lake table")]);
}

#[tokio::test]
async fn globs_match_files_and_folders() {
    let scratch = Scratch::with(&["a.csv", "b.tsv", "x/c.csv", "x/y/d.csv", "v[1]/e.csv", "v[1]/f[2].csv"]);
    for (glob, expected) in [
        ("*.csv", &["a.csv"][..]),
        ("?.{csv,tsv}", &["a.csv", "b.tsv"]),
        ("x/**/*.csv", &["x/c.csv", "x/y/d.csv"]),
        ("*/[c-d].csv", &["x/c.csv"]),
        ("{x/y/d,a}.csv", &["a.csv", "x/y/d.csv"]),
        ("x*/", &["x/c.csv", "x/y/d.csv"]),
        ("v[1]/e*", &["v[1]/e.csv"]),
        ("v[1]/f[2].csv", &["v[1]/f[2].csv"]),
    ] {
        assert_eq!(found(&scratch, glob, &Filter::default()).await, expected, "{glob}");
    }
}

#[tokio::test]
async fn nothing_there_is_a_wrong_call_but_an_empty_folder_is_not() {
    let scratch = Scratch::with(&[".hidden.csv"]);
    for source in ["missing", "*.csv", "missing/*.csv", "[a"] {
        let error = list(&scratch.path(source), &Filter::default()).await.unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::WrongCall, Some(&*scratch.path(source))));
    }
    assert!(found(&scratch, "", &Filter::default()).await.is_empty());
}

#[tokio::test]
async fn the_filter_leaves_out_exclusions_and_the_target() {
    let left_out = ["d/x/a.bak", "d/old/a.csv", "d/x/b.csv", "d/c.csv", "d/t.parquet", "d/t.parquet.rejects.jsonl"];
    let scratch = Scratch::with(&[&left_out[..], &["d/x/a.csv"]].concat());
    let exclude = vec!["*.bak".into(), "old/".into(), "x/b.*".into(), scratch.path("d/c.csv")];
    let filter = Filter { exclude, without: Some(scratch.location("d/x/../t.parquet")), ..Filter::default() };
    assert_eq!(found(&scratch, "d", &filter).await, ["d/x/a.csv"]);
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
    assert_eq!(list(&scratch.path("n*"), &filter).await.unwrap().too_young, 1);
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
    assert_eq!(listing.warnings, [scratch.path("d/broken.csv was left out: it is a link that leads nowhere")]);
}

#[tokio::test]
async fn a_read_notices_that_the_file_changed_or_vanished() {
    let scratch = Scratch::with(&["a%20b.csv"]);
    let file = list(&scratch.path(""), &Filter::default()).await.unwrap().files.remove(0);
    assert_eq!(file.read(1..99).await.unwrap(), "%20b.csv");
    fs::write(&file.shown, "other and longer").unwrap();
    assert!(file.read(0..2).await.unwrap_err().to_string().contains("a%20b.csv: the file changed"));
    fs::remove_file(&file.shown).unwrap();
    assert!(file.read(0..2).await.unwrap_err().to_string().contains("a%20b.csv: the file vanished"));
}
