//! Random histories of files, against a map that takes their rows one at a time.

use std::collections::BTreeMap;

use driftline_testing::{Chance, delta_rows};

use super::ID;
use crate::support::{Scratch, each};

const COLUMNS: [&str; 4] = ["seen", "a", "b", "c"];
/// That of the column `c`.
const DEFAULT: u64 = 77;

#[derive(Default)]
struct Row {
    values: [Option<u64>; 4],
    /// The file and line of the winner.
    source: String,
}

struct Model {
    is_ordered: bool,
    rows: BTreeMap<(u64, &'static str), Row>,
}

impl Model {
    /// Makes up a file, and takes in its rows.
    fn next_file(&mut self, name: &str, chance: &mut Chance) -> String {
        let given: Vec<usize> = (0..COLUMNS.len()).filter(|_| chance.below(3) > 0).collect();
        let mut text = format!("id,site{}\n", given.iter().map(|at| format!(",{}", COLUMNS[*at])).collect::<String>());
        let least = chance.below(8);
        for line in 2..3 + chance.below(12) {
            let key = (least + chance.below(5), ["north", "south"][chance.below(2) as usize]);
            let mut values = [None; 4];
            text += &format!("{},{}", key.0, key.1);
            for &at in &given {
                values[at] = Some(chance.below([5, 4, 99, 99][at])).filter(|_| chance.below(5) > 0);
                text += &format!(",{}", values[at].map_or(String::new(), |value| value.to_string()));
            }
            text += "\n";
            let row = self.rows.entry(key).or_default();
            if !self.is_ordered || values[0] >= row.values[0] {
                given.iter().for_each(|&at| row.values[at] = values[at]);
                row.values[3].get_or_insert(DEFAULT);
                row.source = format!("|drops/{name}|{line}");
            }
        }
        text
    }

    fn lines(&self, with_source: bool) -> Vec<String> {
        let line = |((id, site), row): (&(u64, &str), &Row)| {
            let values = row.values.map(|value| value.map_or("null".into(), |value| value.to_string())).join("|");
            format!("{id}|{site}|{values}{}", if with_source { &row.source } else { "" })
        };
        let mut lines: Vec<String> = self.rows.iter().map(line).collect();
        lines.sort();
        lines
    }
}

fn follows_the_model(scratch: &Scratch, seed: u64) {
    let [is_ordered, has_audit, is_partitioned] = [1, 2, 4].map(|bit| seed & bit != 0);
    let optional = |name| format!("{{name: {name}, type: int64, optional: true");
    let [seen, a, b, c] = COLUMNS.map(optional);
    let columns =
        format!("{ID}, {{name: site, type: string, key: true}}, {seen}}}, {a}}}, {b}}}, {c}, default: {DEFAULT}}}");
    scratch.contract(&columns, if is_ordered { "merge_order: seen" } else { "" });
    let flags = [(!has_audit, "--no-audit"), (is_partitioned, "--partition-by a"), (true, "--mode merge --row-hash")];
    let flags = flags.map(|(is_given, flag)| if is_given { flag } else { "" }).join(" ");
    let read = ["id", "site", "seen", "a", "b", "c", "_source_file", "_source_row"];

    let mut chance = Chance(seed);
    let mut model = Model { is_ordered, rows: BTreeMap::new() };
    for load in 0..4 {
        for file in 0..=chance.below(4) {
            let name = format!("{load}{file}.csv");
            scratch.write(&format!("drops/{name}"), model.next_file(&name, &mut chance));
        }
        scratch.load(&format!("{flags} --duplicates load --threads {}", 1 + chance.below(3))).succeeds();
        let found = delta_rows(&scratch.lake(), &read[..if has_audit { 8 } else { 6 }], &[]);
        assert_eq!(found, model.lines(has_audit), "after load {load}");
    }
    // Loading the table afresh hashes each row as it stands.
    scratch.save("rows.parquet", "select id, site, seen, a, b, c from 'lake'");
    scratch.run("load rows.parquet twin --row-hash").succeeds();
    let hashes = |table| scratch.query(&format!("select _row_hash from '{table}' order by id, site"));
    assert_eq!(hashes("lake"), hashes("twin"));
}

/// The seed's low bits choose `merge_order`, audit columns and partitions.
#[test]
fn any_history_gives_the_table_that_one_row_at_a_time_would() {
    each(0..16, follows_the_model);
}
