//! `driftline vacuum`. Its races with loads are tested step by step in `driftline-lake`.

use std::fs::File;
use std::time::{Duration, SystemTime};

use driftline_testing::{Bucket, python};

use crate::support::{DATA, Run, Scratch, WRONG_CALL, fields, numbered};

/// The kind of each file that a vacuum removes.
#[track_caller]
fn vacuum(scratch: &Scratch, words: &str) -> Vec<String> {
    kinds(scratch.run(&format!("vacuum --json {words}")))
}

#[track_caller]
fn kinds(run: Run) -> Vec<String> {
    let summary = run.succeeds().json();
    let files = summary["tables"].as_array().unwrap().iter().flat_map(|table| table["removed"].as_array().unwrap());
    let mut kinds: Vec<_> = files.map(|file| fields(file, "kind")).collect();
    assert_eq!(summary["files"], kinds.len());
    kinds.sort();
    kinds
}

fn age(scratch: &Scratch, folder: &str, days: u64) {
    for file in scratch.files(folder) {
        let then = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
        File::options().write(true).open(file).unwrap().set_modified(then).unwrap();
    }
}

#[test]
fn retention_counts_from_when_a_file_left_the_table() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,shop\n1,x\n", "--partition-by shop").succeeds();
    age(&scratch, "lake", 100);
    scratch.deliver("a.csv", "id,shop\n2,y\n", "--mode replace").succeeds();
    let before = scratch.files("lake");
    assert_eq!(scratch.run("vacuum lake").succeeds().stdout, "Nothing to remove\n");
    let listed = scratch.run("vacuum lake --retain 0s --dry-run").succeeds().stdout;
    assert!(
        listed.starts_with("data      lake/shop=x/load-000001-") && listed.contains("Would remove 1 file"),
        "{listed}"
    );
    assert_eq!(scratch.files("lake"), before);
    assert!(scratch.run("vacuum lake --retain 0s").succeeds().stdout.starts_with("Removed 1 file ("));
    assert!(!scratch.path("lake/shop=x").exists());
    assert_eq!((scratch.stored("id"), scratch.files("lake").len()), (vec!["2".into()], before.len() - 1));
}

#[test]
fn what_is_not_the_tables_stays() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    let own = scratch.files("lake").pop().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
    scratch.load("--mode replace").succeeds();
    for name in ["notes.txt", "part-0.parquet", "day=1/load-final.parquet", &format!("backup/{own}")] {
        scratch.write(&format!("lake/{name}"), "");
    }
    scratch.run("load drops lake/kind=other").succeeds();
    age(&scratch, "lake", 100);
    let mut expected = scratch.files("lake");
    expected.retain(|file| *file != scratch.path(&format!("lake/{own}")));
    assert_eq!(vacuum(&scratch, "lake --retain 0s"), ["data"]);
    assert_eq!(scratch.files("lake"), expected);
}

#[test]
fn a_folder_without_a_table_is_refused() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,n\n1,2,3\n", "").exits(DATA);
    for folder in ["drops", "lake", "nowhere", "drops/a.csv"] {
        scratch.run(&format!("vacuum {folder} --retain 0s")).exits(WRONG_CALL).says(&["no lake table"]);
    }
}

#[test]
fn only_rejects_that_no_longer_stand_go() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,n\n1,1\n2,2,2\n", "--max-reject-percent 50").succeeds();
    scratch.deliver("b.csv", "id,n\n3,3,3\n", "").exits(DATA);
    age(&scratch, "lake", 100);
    scratch.deliver("b.csv", "id,n\n4,4,4\n", "").exits(DATA);
    let history = scratch.run("history lake").succeeds().stdout;
    assert_eq!(vacuum(&scratch, "lake --retain 0s"), ["rejects"]);
    assert_eq!(scratch.rejects("raw_line"), ["2,2,2", "4,4,4"]);
    assert_eq!(scratch.run("history lake").succeeds().stdout, history);
}

#[test]
fn expired_log_entries_go_up_to_a_checkpoint_and_the_ledger_stays() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n0\n", "").succeeds();
    for id in 1..=22 {
        let mode = if id == 1 { "--mode replace" } else { "" };
        scratch.deliver(&format!("{id}.csv"), &format!("id\n{id}\n"), mode).succeeds();
    }
    age(&scratch, "lake", 29);
    assert_eq!(vacuum(&scratch, "lake --retain 0s --dry-run"), ["data"]);
    age(&scratch, "lake", 31);
    assert!(vacuum(&scratch, "lake --retain 60d").is_empty());
    assert_eq!(vacuum(&scratch, "lake"), ["log"; 20]);
    // Only the checkpoint now says when the first file left.
    assert!(vacuum(&scratch, "lake").is_empty());
    assert_eq!(vacuum(&scratch, "lake --retain 0s"), ["data"]);
    assert_eq!(scratch.deliver("z.csv", "id\n23\n", "").succeeds().files(), [1, 23]);
    assert_eq!(scratch.run("history lake --json").succeeds().json().as_array().unwrap().len(), 24);
    let script = "import sys, deltalake; print(deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table().num_rows)";
    assert_eq!(python(script, &[scratch.path("lake").to_str().unwrap()]).trim(), "24");
}

#[test]
fn another_programs_table_has_its_own_retention() {
    let scratch = Scratch::new();
    let script = "import sys, deltalake, pyarrow as pa
rows, short = pa.table({'city': ['a b'], 'id': [1]}), {'delta.deletedFileRetentionDuration': 'interval 0 seconds'}
deltalake.write_deltalake(sys.argv[1], rows, partition_by=['city'], configuration=short)
deltalake.write_deltalake(sys.argv[1], rows, mode='overwrite')";
    python(script, &[scratch.path("lake").to_str().unwrap()]);
    assert!(vacuum(&scratch, "lake --retain 1h").is_empty());
    assert_eq!(vacuum(&scratch, "lake"), ["data"]);
    assert_eq!(scratch.query("select city from 'lake'"), ["a b"]);
}

#[test]
fn a_folder_of_tables_is_vacuumed_past_one_that_fails() {
    let scratch = Scratch::new();
    for (id, table) in ["lake/public/actor", "lake/public/film", "lake/totals"].repeat(2).into_iter().enumerate() {
        scratch.write("drops/a.csv", format!("id\n{}\n", id + 10));
        scratch.run(&format!("load drops {table} --mode replace")).succeeds();
    }
    scratch.write("lake/_driftline/copy.json", "{}");
    assert_eq!(vacuum(&scratch, "lake --retain 0s --dry-run"), ["data"; 3]);
    scratch.write("lake/public/actor/_delta_log/00000000000000000001.json", "{");
    let ended = scratch.run("vacuum lake --retain 0s").exits(1).says(&["lake/public/actor", "1 table could not"]);
    assert!(ended.stdout.contains("lake/totals: 1 file") && ended.stdout.contains("Removed 2 files"), "{ended:?}");
    assert!(scratch.path("lake/_driftline/copy.json").exists());
}

#[test]
fn a_partitioned_table_on_s3_is_vacuumed() {
    let scratch = Scratch::new();
    let bucket = Bucket::s3();
    let run = |words: &str| {
        let mut command = scratch.command(&words.replace("LAKE", &format!("{}/lake", bucket.url())));
        Run::of(command.envs(bucket.environment()).output().unwrap())
    };
    scratch.write("drops/a.csv", "id,shop\n1,50% a/b\n2,Zürich\n");
    run("load drops LAKE --partition-by shop").succeeds();
    run("load drops LAKE --mode replace").succeeds();
    assert_eq!(kinds(run("vacuum LAKE --retain 0s --json")), ["data"; 2]);
    assert!(kinds(run("vacuum LAKE --retain 0s --json")).is_empty());
    let rows = driftline_testing::delta_rows(&format!("{}/lake", bucket.url()), &["id", "shop"], &bucket.environment());
    assert_eq!(rows, ["1|50% a/b", "2|Zürich"]);
}

#[cfg(unix)]
#[test]
fn a_stopped_load_keeps_its_files_and_a_killed_one_does_not() {
    use crate::support::{signal, wait_until};

    for last_signal in ["CONT", "KILL"] {
        let scratch = Scratch::new();
        scratch.deliver("a.csv", "id,shop\n0,0\n", "--partition-by shop").succeeds();
        scratch.write("drops/b.csv", format!("id,shop\n{}", numbered("#,#", 1000)));
        let mut loader = scratch.command("load drops lake").spawn().unwrap();
        wait_until(&mut loader, || scratch.path("lake/shop=3").exists());
        signal(&loader, "STOP");
        age(&scratch, "lake", 100);
        let while_stopped = scratch.run("vacuum lake --retain 0s");
        signal(&loader, last_signal);
        assert_eq!(loader.wait().unwrap().success(), last_signal == "CONT");
        assert_eq!(while_stopped.succeeds().stdout, "lake: left the files of 1 running load\nNothing to remove\n");

        assert_eq!(vacuum(&scratch, "lake --retain 0s").contains(&"leftover".into()), last_signal == "KILL");
        scratch.load("").succeeds();
        assert_eq!(scratch.query("select count(id) from 'lake'"), ["1001"]);
        let in_partitions = scratch.files("lake").into_iter().filter(|file| file.to_str().unwrap().contains("shop="));
        assert_eq!(in_partitions.count(), 1001);
    }
}
