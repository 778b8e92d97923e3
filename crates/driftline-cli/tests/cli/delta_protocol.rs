//! A lake table that other programs read and write too.

use crate::lake_sources::elsewhere;
use crate::support::{Scratch, WRONG_CALL, each};

const KEYED: &str = "{name: id, type: int64, key: true}, {name: v, type: int64}";

fn set_property(scratch: &Scratch, key: &str, value: &str) {
    elsewhere(scratch, &format!("table().alter.set_table_properties({{'{key}': '{value}'}})"));
}

#[test]
fn a_commit_names_its_operation_and_carries_its_counts() {
    let scratch = Scratch::new();
    scratch.contract(KEYED, "");
    scratch.deliver("a.csv", "id,v\n1,1\n2,1\n", "").succeeds();
    scratch.run("unload lake --load 1").succeeds();
    scratch.load("--mode replace").succeeds();
    scratch.deliver("b.csv", "id,v\n2,5\n3,1\n4,1\n", "--mode merge").succeeds();
    let script = "for c in list(table().history())[::-1]:\n  \
                  names = 'numSourceRows numDeletedRows numTargetRowsInserted numTargetRowsUpdated'.split()\n  \
                  print(c['operation'], c['operationParameters'].get('mode'), *(c['operationMetrics'].get(n, '-') for n in names))";
    let expected = ["WRITE Append 2 0 - -", "DELETE None - 2 - -", "WRITE Overwrite 2 0 - -", "MERGE None 3 - 2 1"];
    assert_eq!(elsewhere(&scratch, script).lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_change_data_feed_stays_true_or_the_load_is_refused() {
    let scratch = Scratch::new();
    scratch.contract(KEYED, "");
    scratch.deliver("a.csv", "id,v\n1,1\n2,1\n", "").succeeds();
    set_property(&scratch, "delta.enableChangeDataFeed", "true");
    for flags in ["--mode merge --dry-run", "--mode merge"] {
        scratch.deliver("b.csv", "id,v\n2,5\n", flags).exits(WRONG_CALL).says(&["delta.enableChangeDataFeed"]);
    }
    scratch.load("").succeeds();
    scratch.run("unload lake --file drops/b.csv").succeeds();
    let script = "rows = pa.table(table().load_cdf(starting_version=2).read_all()).to_pylist()\n\
                  print(sorted((row['_commit_version'], row['_change_type'], row['v']) for row in rows))";
    assert_eq!(elsewhere(&scratch, script), "[(2, 'insert', 5), (3, 'delete', 5)]");
}

#[test]
fn a_dry_run_is_refused_where_the_load_is() {
    let append_only = "table().alter.set_table_properties({'delta.appendOnly': 'true'})";
    let cases = [
        (append_only, "--mode replace", "append-only"),
        (append_only, "--mode merge", "append-only"),
        ("table().alter.add_constraint({'positive': 'id > 0'})", "", "`positive`"),
    ];
    each(cases, |scratch, (change, flags, words)| {
        scratch.contract(KEYED, "");
        scratch.deliver("a.csv", "id,v\n1,1\n", "").succeeds();
        elsewhere(scratch, change);
        for dry_run in ["--dry-run", ""] {
            scratch.deliver("b.csv", "id,v\n1,2\n", &format!("{flags} {dry_run}")).exits(WRONG_CALL).says(&[words]);
        }
    });
}

#[test]
fn a_column_that_another_program_filled_keeps_its_values() {
    // The log has statistics only for the first 32 columns.
    each([(0, true), (0, false), (40, true), (40, false)], |scratch, (before, is_filled)| {
        let head: String = (0..before).map(|n| format!("c{n},")).collect();
        let row = "1,".repeat(before);
        scratch.deliver("a.csv", &format!("{head}id,note\n{row}1,\n"), "").succeeds();
        elsewhere(
            scratch,
            &format!("table().update(new_values={})", if is_filled { "{'note': 'ok'}" } else { "{'id': 1}" }),
        );
        scratch.deliver("b.csv", &format!("{head}id,note\n{row}2,7\n"), "").succeeds();
        assert_eq!(scratch.stored("note"), [if is_filled { "ok" } else { "" }, "7"]);
        assert_eq!(scratch.types("lake").pop().unwrap(), if is_filled { "note string" } else { "note int64" });
    });
}

#[test]
fn another_program_finds_a_nan_among_the_floats() {
    let scratch = Scratch::new();
    scratch.save("drops/a.parquet", "select 1::double as x union all select 'NaN'::double");
    scratch.load("").succeeds();
    let script = "rows = deltalake.QueryBuilder().register('t', table()).execute('select x from t where x <> 1')\n\
                  print(pa.table(rows.read_all())['x'].to_pylist())";
    assert_eq!(elsewhere(&scratch, script), "[nan]");
}
