//! Real faults: killed loaders, crashed servers, a full disk, files that change while they are read, and races.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Instant;

use driftline_testing::{Bucket, Chance, OwnServer, TestDatabase, delta_rows, effort};

use crate::support::{Run, Scratch, each, signal, wait_until};

/// A target, which someone else's client reads.
enum Place {
    Folder,
    S3(Bucket),
    Postgres(TestDatabase),
}

struct Feed {
    scratch: Scratch,
    place: Place,
    /// Their ids count from 1.
    rows: usize,
}

impl Feed {
    /// With one row loaded.
    fn to(place: Place) -> Self {
        let mut feed = Self { scratch: Scratch::new(), place, rows: 0 };
        feed.deliver(1);
        feed.finish();
        feed
    }

    fn deliver(&mut self, rows: usize) {
        let ids = self.rows + 1..=self.rows + rows;
        let lines: String = ids.map(|id| format!("{id},{:x}\n", (id as u128).wrapping_mul(u128::MAX / 977))).collect();
        // A running loader must not find half of it.
        self.scratch.write("next.csv", format!("id,code\n{lines}"));
        std::fs::rename(self.scratch.path("next.csv"), self.scratch.path(&format!("drops/{:09}.csv", self.rows)))
            .unwrap();
        self.rows += rows;
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.scratch.command(words);
        match &self.place {
            Place::Folder => command.arg("lake"),
            Place::S3(bucket) => command.arg(bucket.url() + "/lake").envs(bucket.environment()),
            Place::Postgres(database) => command.args([&database.url(), "--table", "t"]),
        };
        command
    }

    fn start(&self) -> Child {
        self.command("load --json drops").spawn().unwrap()
    }

    /// How many rows there are, which must be the first so many, each once.
    #[track_caller]
    fn count(&self) -> usize {
        let ids = match &self.place {
            Place::Folder => delta_rows(self.scratch.path("lake").to_str().unwrap(), &["id"], &[]),
            Place::S3(bucket) => delta_rows(&(bucket.url() + "/lake"), &["id"], &bucket.environment()),
            Place::Postgres(database) => database.query("select id from t"),
        };
        let mut ids: Vec<usize> = ids.iter().map(|id| id.parse().unwrap()).collect();
        ids.sort_unstable();
        assert!(ids.iter().copied().eq(1..=ids.len()), "a row is missing, or is there twice");
        ids.len()
    }

    #[track_caller]
    fn finish(&self) {
        ended(self.start()).succeeds();
        assert_eq!(self.count(), self.rows);
    }

    /// Whether the second load has taken its number in a lake table, which it does before it writes.
    fn has_second_claim(&self) -> bool {
        let claim = format!("lake/_driftline/claims/{:020}", 2);
        let Place::S3(bucket) = &self.place else { return self.scratch.path(&claim).exists() };
        let (_, endpoint) = bucket.environment().into_iter().find(|(name, _)| name == "AWS_ENDPOINT_URL").unwrap();
        let mut curl = Command::new("curl");
        curl.args("-q -sfI --noproxy * --aws-sigv4 aws:amz:us-east-1:s3 --user testkey:testsecret".split(' '));
        curl.args([
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            &format!("{endpoint}/{}/{claim}", &bucket.url()[5..]),
        ]);
        curl.output().unwrap().status.success()
    }

    /// Gives a loader that has begun, and has not committed.
    fn start_until(&self, has_begun: impl Fn() -> bool) -> Child {
        let mut loader = self.start();
        wait_until(&mut loader, has_begun);
        loader
    }
}

#[track_caller]
fn ended(child: Child) -> Run {
    Run::of(child.wait_with_output().unwrap())
}

fn killed_in_mid_load(place: Place) {
    let mut feed = Feed::to(place);
    feed.deliver(100_000);
    let mut blocker = None;
    let mut loader = match &feed.place {
        // A lock on the ledger holds the load up after its rows have gone in.
        Place::Postgres(database) => {
            blocker.insert(database.session()).execute("begin; lock table _driftline_loads in share mode");
            let waiting =
                "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
            feed.start_until(|| database.query(waiting) != ["0"])
        }
        _ => feed.start_until(|| feed.has_second_claim()),
    };
    loader.kill().unwrap();
    assert_eq!(loader.wait().unwrap().signal(), Some(9));
    drop(blocker);
    assert_eq!(feed.count(), 1);
    feed.finish();
}

fn killed_at_seeded_moments(place: Place) {
    let mut feed = Feed::to(place);
    let mut chance = Chance(9);
    feed.deliver(2000);
    let started = Instant::now();
    ended(feed.start()).succeeds();
    let whole = started.elapsed();
    let mut cut_short = 0;
    for _ in 0..8 * effort() {
        let before = feed.count();
        feed.deliver(2000);
        let mut loader = feed.start();
        std::thread::sleep(whole * chance.below(130) as u32 / 100);
        loader.kill().unwrap();
        let status = loader.wait().unwrap();
        let now = feed.count();
        if now != feed.rows {
            assert_eq!((now, status.signal()), (before, Some(9)), "of {} rows", feed.rows);
            cut_short += 1;
        }
        // The next loader may as well meet what this one left.
        if chance.below(2) == 0 {
            feed.finish();
        }
    }
    assert!(cut_short > 0, "every load had ended before its kill");
    feed.finish();
}

fn four_race_beside_a_vacuum(place: Place) {
    let mut feed = Feed::to(place);
    for _ in 0..2 * effort() {
        let before = feed.rows;
        let mut loaders = [(); 4].map(|()| {
            feed.deliver(700);
            feed.start()
        });
        while !matches!(feed.place, Place::Postgres(_)) && loaders.iter_mut().any(|it| it.try_wait().unwrap().is_none())
        {
            ended(feed.command("vacuum --retain 0s").spawn().unwrap()).succeeds();
        }
        let loaded: u64 = loaders.map(|loader| ended(loader).succeeds().rows()[1]).iter().sum();
        assert_eq!((loaded as usize, feed.count()), (feed.rows - before, feed.rows));
    }
}

macro_rules! on_each_place {
    ($($case:ident),+) => {$(
        mod $case {
            use super::*;

            #[test]
            fn in_a_folder() {
                $case(Place::Folder);
            }

            #[test]
            fn on_s3() {
                $case(Place::S3(Bucket::s3()));
            }

            #[test]
            fn in_postgres() {
                $case(Place::Postgres(TestDatabase::postgres()));
            }
        }
    )+};
}
on_each_place!(killed_in_mid_load, killed_at_seeded_moments, four_race_beside_a_vacuum);

#[test]
fn a_database_that_crashes_in_mid_load_keeps_none_of_it() {
    let server = OwnServer::start("postgres");
    let mut feed = Feed::to(Place::Postgres(TestDatabase::postgres_on(server.port())));
    feed.deliver(5000);
    let Place::Postgres(database) = &feed.place else { unreachable!() };
    database.execute(
        "create function stall() returns trigger language plpgsql as 'begin perform pg_sleep(600); return new; end';
         create trigger stall before insert on t for each row when (new.id = 4000) execute function stall()",
    );
    let is_stalled = || database.query("select count(*) from pg_stat_activity where wait_event = 'PgSleep'") == ["1"];
    let loader = feed.start_until(is_stalled);
    server.crash();
    ended(loader).exits(1).says(&["hint"]);
    server.revive();
    assert_eq!(feed.count(), 1);
    database.execute("drop trigger stall on t");
    feed.finish();
}

#[test]
fn a_store_that_crashes_in_mid_load_keeps_none_of_it() {
    let server = OwnServer::start("s3");
    let mut feed = Feed::to(Place::S3(Bucket::s3_on(server.port())));
    feed.deliver(300_000);
    let loader = feed.start_until(|| feed.has_second_claim());
    signal(&loader, "STOP");
    server.crash();
    signal(&loader, "CONT");
    ended(loader).exits(1).says(&["hint"]);
    server.revive();
    assert_eq!(feed.count(), 1);
    feed.finish();
}

#[test]
fn a_file_that_changes_while_it_is_read_is_not_loaded() {
    each(["grows", "shrinks", "vanishes"], |_, fate| {
        let mut feed = Feed::to(Place::Folder);
        feed.deliver(300_000);
        let path = feed.scratch.files("drops").pop().unwrap();
        let whole = std::fs::read(&path).unwrap();
        let loader = feed.start_until(|| feed.has_second_claim());
        let mut file = std::fs::File::options().append(true).open(&path).unwrap();
        match fate {
            "grows" => file.write_all(b"300002,f\n"),
            "shrinks" => file.set_len(1000),
            _ => std::fs::remove_file(&path),
        }
        .unwrap();
        ended(loader).exits(1).says(&["drops/000000001.csv"]);
        assert_eq!(feed.count(), 1);
        std::fs::write(&path, whole).unwrap();
        feed.finish();
    });
}

/// The disk is a small `tmpfs` in a mount namespace of the test's own.
#[test]
fn a_full_disk_fails_the_load_and_leaves_nothing() {
    const SCRIPT: &str = r#"
        mkdir lake && mount -t tmpfs -o size=1m tmpfs lake && "$0" load drops/a.csv lake --quiet || exit
        used() { du -sk lake | cut -f1; }
        count() { "$0" sql "select count(*), count(distinct id) from 'lake'" --format csv | tail -n 1; }
        before=$(used)
        for size in $(seq "$before" 4 $((before + 40))) 1024; do
            mount -o remount,size="$size"k lake && "$0" load drops lake --quiet
            echo "$? $(count) $(($(used) - before))"
        done | sort -u
        mount -o remount,size=64m lake && "$0" load drops lake --quiet && count"#;
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id,code\n0,a\n");
    let lines: String = (1..=100_000_u128).map(|id| format!("{id},{:x}\n", id.wrapping_mul(u128::MAX / 977))).collect();
    scratch.write("drops/b.csv", format!("id,code\n{lines}"));
    let program = scratch.command("");
    let mut shell = Command::new("unshare");
    shell.args(["--map-root-user", "--mount", "sh", "-c", SCRIPT]).arg(program.get_program());
    shell.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(scratch.path(""));
    let ended = Run::of(shell.output().unwrap()).succeeds().says(&["lake", "the disk is full"]);
    assert_eq!(ended.stdout, "1 1,1 0\n100001,100001\n");
}
