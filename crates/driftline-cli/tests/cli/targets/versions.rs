//! `--history`.

use driftline_testing::{Chance, effort};

use super::{Target, on_targets};

const COLUMNS: &str = "{name: id, type: int64, key: true}, {name: tier, type: int64}";

on_targets!(all [a_late_version_takes_its_place, snapshots_make_versions_of_what_changed]);

fn a_late_version_takes_its_place(target: &Target) {
    target
        .scratch
        .contract(&format!("{COLUMNS}, {{name: day, type: date}}"), "mode: merge\nmerge_order: day\nhistory: true");
    target.deliver("a.csv", "id,tier,day\n1,1,2031-01-01\n1,3,2031-03-01\n", "").succeeds();
    target.deliver("b.csv", "id,tier,day\n1,2,2031-02-01\n1,3,2031-03-01\n", "").succeeds();
    let spans = "select a.tier, b.tier from t a left join t b on a._valid_to = b._valid_from order by 1";
    assert_eq!(target.query(spans), ["1,2", "2,3", "3,"]);
    assert_eq!(target.query("select tier from t where _valid_to is null"), ["3"]);
}

fn snapshots_make_versions_of_what_changed(target: &Target) {
    target.scratch.contract(COLUMNS, "");
    target.deliver("1.csv", "id,tier\n1,1\n2,1\n3,1\n", "--mode snapshot --history").succeeds();
    target.deliver("2.csv", "id,tier\n1,1\n2,2\n", "").succeeds();
    assert_eq!(target.query("select id, tier from t where _valid_to is null order by id"), ["1,1", "2,2"]);
    assert_eq!(target.query("select id, tier from t where _valid_to is not null order by id"), ["2,1", "3,1"]);
}

#[test]
fn rows_from_before_the_history_take_their_place_in_it() {
    let target = Target::lake();
    target.scratch.contract(&format!("{COLUMNS}, {{name: day, type: date}}"), "mode: merge\nmerge_order: day");
    target.deliver("a.csv", "id,tier,day\n1,3,2031-03-01\n", "").succeeds();
    target.deliver("b.csv", "id,tier,day\n1,1,2031-01-01\n", "--history").succeeds();
    assert_eq!(target.query("select tier, month(_valid_from), month(_valid_to) from t order by 1"), ["1,1,3", "3,3,"]);
}

/// Versions and deletes of a few keys, each on a day of its own, come in any order and in any number of loads.
#[test]
fn a_history_does_not_depend_on_the_order_of_arrival() {
    for seed in 0..6 * effort() {
        let mut chance = Chance(seed);
        let is_timed = seed % 2 == 0;
        let events: Vec<(u64, u64, bool)> = (10..=31).map(|day| (chance.below(4), day, chance.below(3) == 0)).collect();
        let mut expected = Vec::new();
        for (at, (id, day, _)) in events.iter().enumerate().filter(|(_, (.., is_delete))| !is_delete) {
            let next = events[at + 1..].iter().find(|later| later.0 == *id).map(|next| next.1);
            let span = if is_timed { format!("{day},{}", next.unwrap_or(0)) } else { next.is_none().to_string() };
            expected.push(format!("{id},{span}"));
        }

        let target = Target::lake();
        let (ty, month, span) = match is_timed {
            true => ("date", "2031-01-", "day(_valid_from), coalesce(day(_valid_to), 0)"),
            false => ("int64", "", "_valid_to is null"),
        };
        let keys = "merge_order: day\nhistory: true\ndelete_when: tier is null";
        target.scratch.contract(&format!("{COLUMNS}, {{name: day, type: {ty}}}"), keys);
        let mut files = vec![String::from("id,tier,day\n"); 5];
        for (id, day, is_delete) in events {
            files[chance.below(5) as usize] += &format!("{id},{},{month}{day}\n", if is_delete { "" } else { "1" });
        }
        for (number, content) in files.iter().enumerate() {
            target.deliver(&format!("{number}.csv"), content, "--allow-empty").succeeds();
        }
        assert_eq!(target.query(&format!("select id, {span} from t order by day")), expected, "seed {seed}");
    }
}

#[test]
fn a_stored_history_still_knows_its_deletes() {
    let target = Target::lake();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/stored/history-1");
    driftline_testing::copy_folder(std::path::Path::new(sample), &target.scratch.path(""));
    target.deliver("2.csv", "id,price,day\n1,11,2031-01-05\n2,20,2031-01-05\n", "").succeeds();
    let versions = target.query("select price, day(_valid_to), day(_deleted_at) from t order by price");
    assert_eq!(versions, ["10,5,", "11,10,", "12,,", "20,10,10"]);
}

#[test]
fn a_source_may_use_the_names_of_a_history_where_there_is_none() {
    let target = Target::lake();
    target.scratch.contract("{name: id, type: int64, key: true}, {name: _deleted_at, type: string}", "mode: snapshot");
    target.deliver("1.csv", "id,_deleted_at\n1,soon\n2,never\n", "").succeeds();
    target.deliver("2.csv", "id,_deleted_at\n1,now\n", "").succeeds();
    assert_eq!(target.query("select id, _deleted_at from t"), ["1,now"]);
    target
        .deliver("3.csv", "id,_deleted_at\n3,x\n", "--deletes mark")
        .exits(crate::support::WRONG_CALL)
        .says(&["`_deleted_at`"]);
}
