//! The files that a source names.

use std::time::Duration;

use driftline_core::ErrorKind;
use driftline_store::{Filter, Location, list};
use driftline_testing::Bucket;
use object_store::ObjectStoreExt;

use super::{Place, in_every_store};
use crate::texts;

in_every_store![
    a_folder_gives_its_data_in_path_order,
    a_partition_is_not_junk_whatever_its_value,
    sidecars_are_left_out_unless_they_are_asked_for,
    globs_match_files_and_folders,
    nothing_there_is_a_wrong_call_but_an_empty_folder_is_not,
    the_filter_leaves_out_exclusions_young_files_and_the_target,
    a_read_notices_that_the_file_changed_or_vanished,
];

async fn found(place: &Place, source: &str, filter: &Filter) -> Vec<String> {
    let listing = list(&place.url(source), filter).await.unwrap();
    listing.files.iter().map(|file| file.shown.replace(&place.url(""), "")).collect()
}

async fn a_folder_gives_its_data_in_path_order(place: &Place) {
    let data = ["d/_a.csv", "d/b.csv", "d/sub.csv", "d/sub/a#1 +%41é.csv", "d/z"];
    let junk = ["d/.git/x.csv", "d/THUMBS.DB", "d/__MACOSX/b.csv", "d/~$b.xlsx", "d/c.csv.PART", "d/_SUCCESS"];
    place.fill(&[&data[..], &junk, &["d/lake/_delta_log/0.json", "d/lake/a.parquet", "d2/a.csv"]].concat()).await;
    assert_eq!(found(place, "d/", &Filter::default()).await, data);
    for named in ["d/c.csv.PART", data[3]] {
        assert_eq!(found(place, named, &Filter::default()).await, [named]);
    }
    let listing = list(&place.url("d"), &Filter::default()).await.unwrap();
    assert_eq!(texts(&listing.warnings), [place.url("d/lake was left out: it is a lake table")]);
    for (file, name) in listing.files.iter().zip(data) {
        assert_eq!(file.canonical, place.root.child(name).canonical());
        assert_eq!(Location::of(file).unwrap().url(), place.root.child(name).url());
    }
}

async fn a_partition_is_not_junk_whatever_its_value(place: &Place) {
    let data = ["d/_started_at=1/a.csv", "d/file=b.tmp/a.csv"];
    place.fill(&[&data[..], &["d/day=1.csv.part", "d/job.tmp/a.csv"]].concat()).await;
    assert_eq!(found(place, "d", &Filter::default()).await, data);
}

async fn sidecars_are_left_out_unless_they_are_asked_for(place: &Place) {
    let data = ["d/README.csv", "d/a.csv", "d/licence.dat", "d/license_plates.txt", "d/x.pdf/b.txt"];
    let left_out = ["d/.b.csv", "d/LICENSE", "d/Read me.txt", "d/a.csv.sha256", "d/a.ctl", "d/a.done", "d/map.JPG"];
    place.fill(&[&data[..], &left_out, &["d/._a.csv"]].concat()).await;
    for source in ["d", "d/*"] {
        assert_eq!(found(place, source, &Filter::default()).await, data);
        let warnings = list(&place.url(source), &Filter::default()).await.unwrap().warnings;
        let names = left_out.map(|name| place.url(name)).join(", ");
        assert_eq!(texts(&warnings), [format!("left out 7 file(s) that are hidden or are not data: {names}")]);
    }
    for source in ["d/a.ctl", "d/*.ctl", "d/*.{ctl,tsv}"] {
        assert_eq!(found(place, source, &Filter::default()).await, ["d/a.ctl"]);
    }
}

async fn globs_match_files_and_folders(place: &Place) {
    place.fill(&["a.csv", "b.tsv", "x/c.csv", "x/y/d.csv", "v[1]/e.csv", "v[1]/f[2].csv"]).await;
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
        assert_eq!(found(place, glob, &Filter::default()).await, expected, "{glob}");
    }
}

async fn nothing_there_is_a_wrong_call_but_an_empty_folder_is_not(place: &Place) {
    place.fill(&["d/.hidden.csv"]).await;
    for source in ["missing", "d/*.csv", "missing/*.csv", "[a"] {
        let error = list(&place.url(source), &Filter::default()).await.unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::WrongCall, Some(&*place.url(source))));
    }
    assert!(found(place, "d", &Filter::default()).await.is_empty());
}

async fn the_filter_leaves_out_exclusions_young_files_and_the_target(place: &Place) {
    let left_out = ["d/x/a.bak", "d/old/a.csv", "d/x/b.csv", "d/c.csv", "d/t.parquet", "d/t.parquet.rejects.jsonl"];
    place.fill(&[&left_out[..], &["d/x/a.csv"]].concat()).await;
    let exclude = vec!["*.bak".into(), "old/".into(), "x/b.*".into(), place.url("d/c.csv")];
    let without = Some(Location::parse(&place.url("d/x/../t.parquet")).unwrap());
    let filter = Filter { exclude, without, ..Filter::default() };
    assert_eq!(found(place, "d", &filter).await, ["d/x/a.csv"]);
    let listing = list(&place.url("d"), &Filter { min_age: Some(Duration::from_secs(3600)), ..filter }).await.unwrap();
    assert_eq!((listing.files.len(), listing.too_young.len()), (0, 1));
}

async fn a_read_notices_that_the_file_changed_or_vanished(place: &Place) {
    place.fill(&["a%20b.csv"]).await;
    let file = list(&place.url(""), &Filter::default()).await.unwrap().files.remove(0);
    assert_eq!(file.read(1..99).await.unwrap(), "%20b.csv");
    file.store.put(&file.path, "other".into()).await.unwrap();
    for range in [0..2, 7..9] {
        let error = file.read(range).await.unwrap_err().to_string();
        assert!(error.contains("a%20b.csv: the file changed"), "{error}");
    }
    file.store.delete(&file.path).await.unwrap();
    let error = file.read(0..2).await.unwrap_err().to_string();
    assert!(error.contains("a%20b.csv: the file vanished"), "{error}");
}
