//! A lake table as a source: followed by its commits, and read in its own schema.

use driftline_testing::python;

use crate::support::{DATA, NONE, Run, Scratch, each};

const KEYED: &str = "{name: id, type: int64, key: true}, {name: v, type: string}";

/// Runs Python in the scratch folder. `table()` opens `lake`, and `add(id=[1], …)` appends to it.
pub(crate) fn elsewhere(scratch: &Scratch, script: &str) -> String {
    let head = "import os, sys, glob, json, deltalake, pyarrow as pa, pyarrow.parquet as pq\nos.chdir(sys.argv[1])\n\
                table = lambda: deltalake.DeltaTable('lake')\n\
                def add(by=None, **columns):\n  \
                deltalake.write_deltalake('lake', pa.table(columns), mode='append', schema_mode='merge', partition_by=by)\n";
    python(&format!("{head}{script}"), &[scratch.path("").to_str().unwrap()]).trim().into()
}

const COMPACT: &str = "table().optimize.compact()";
const VACUUM: &str = "table().vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)";

#[track_caller]
fn follow(scratch: &Scratch, flags: &str) -> Run {
    scratch.run(&format!("load lake twin --json {flags}"))
}

#[track_caller]
fn merge(scratch: &Scratch, flags: &str) -> Run {
    scratch.write("keyed.yaml", format!("dataset: twin\ncolumns: [{KEYED}]\n"));
    follow(scratch, &format!("--contract keyed.yaml --mode merge {flags}"))
}

#[track_caller]
fn twin(scratch: &Scratch, columns: &str) -> String {
    scratch.query(&format!("select {columns} from 'twin' order by _load_id, _source_file, _source_row")).join(" ")
}

#[test]
fn a_widening_brings_only_its_new_rows() {
    each([("", false), ("", true), ("--no-audit", false)], |scratch, (flags, is_vacuumed)| {
        for (name, rows) in [("a.csv", "id,fee\n1,2\n1,2\n"), ("b.csv", "id,fee\n2,3\n")] {
            scratch.deliver(name, rows, flags).succeeds();
            follow(scratch, "").succeeds();
        }
        scratch.deliver("c.csv", "id,fee\n1,2\n3,0.5\n", "").succeeds().says(&["rewrites"]);
        if is_vacuumed {
            scratch.run("vacuum lake --retain 0s").succeeds();
        }
        assert_eq!(follow(scratch, "").succeeds().rows(), [2, 2, 0]);
        assert_eq!(twin(scratch, "id, fee"), "1,2.0 1,2.0 2,3.0 1,2.0 3,0.5");
        assert_eq!(follow(scratch, "").succeeds().status(), "unchanged");
    });
}

#[test]
fn a_compaction_brings_nothing_and_equal_appends_bring_their_rows() {
    let scratch = Scratch::new();
    elsewhere(&scratch, "add(id=[1]); add(id=[1])");
    follow(&scratch, "").succeeds();
    elsewhere(&scratch, &format!("{COMPACT}; {VACUUM}"));
    assert_eq!(follow(&scratch, "").succeeds().status(), "unchanged");
    elsewhere(&scratch, &format!("add(id=[1]); add(id=[2], note=['x']); {COMPACT}"));
    assert_eq!(follow(&scratch, "").succeeds().rows(), [2, 2, 0]);
    assert_eq!(twin(&scratch, "id, note"), "1, 1, 1, 2,x");

    // What the target has is in the ledger, and needs no earlier version.
    elsewhere(&scratch, &format!("{VACUUM}; table().create_checkpoint(); add(id=[3])"));
    (0..5).for_each(|version| {
        std::fs::remove_file(scratch.path(&format!("lake/_delta_log/{version:020}.json"))).unwrap()
    });
    assert_eq!(follow(&scratch, "").succeeds().rows(), [1, 1, 0]);
}

#[test]
fn old_and_new_rows_in_one_file_are_told_apart_by_their_loads_or_refused() {
    each(["", "--no-audit"], |scratch, flags| {
        scratch.deliver("a.csv", "id\n1\n", flags).succeeds();
        follow(scratch, "").succeeds();
        scratch.deliver("b.csv", "id\n2\n", "").succeeds();
        elsewhere(scratch, &format!("{COMPACT}; {VACUUM}"));
        follow(scratch, "").exits(if flags.is_empty() { 0 } else { DATA });
        assert_eq!(twin(scratch, "id"), if flags.is_empty() { "1 2" } else { "1" });
    });
}

#[test]
fn rows_that_were_updated_or_deleted_refuse_an_append() {
    each(["delete('id = 1')", "delete()", "update(new_values={'id': 7}, predicate='id = 2')"], |scratch, change| {
        scratch.deliver("a.csv", "id\n1\n2\n", "").succeeds();
        follow(scratch, "").succeeds();
        elsewhere(scratch, &format!("table().{change}"));
        follow(scratch, "").exits(DATA).says(&["load 1", "--mode replace"]);
        follow(scratch, "--restated append").succeeds();
        assert_eq!(twin(scratch, "id"), if change.contains('7') { "1 2 7" } else { "1 2" });
        assert_eq!(follow(scratch, "").succeeds().status(), "unchanged");
    });
}

#[test]
fn a_merge_takes_the_last_version_by_the_audit_columns() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "id,v\n1,open\n2,closed\n2,open\n");
    scratch.deliver("b.csv", "id,v\n1,closed\n", "--partition-by v").succeeds();
    merge(&scratch, "").succeeds();
    assert_eq!(twin(&scratch, "id, v"), "2,open 1,closed");
    scratch.run("unload lake --file drops/b.csv").succeeds();
    merge(&scratch, "").succeeds();
    assert_eq!(twin(&scratch, "id, v"), "1,open 2,open");
}

#[test]
fn a_merge_takes_the_last_version_by_the_commits_or_is_refused() {
    each(["pass", COMPACT, "table().delete('id = 2')"], |scratch, change| {
        elsewhere(scratch, &format!("add(id=[1, 2], v=['0', 'x'])\nfor n in '12345': add(id=[1], v=[n])\n{change}"));
        merge(scratch, "").succeeds();
        assert_eq!(scratch.query("select v from 'twin' where id = 1"), ["5"]);
    });
    let scratch = Scratch::new();
    elsewhere(&scratch, &format!("add(id=[1], v=['a']); add(id=[1], v=['b']); {COMPACT}; {VACUUM}"));
    merge(&scratch, "").exits(DATA).says(&["--merge-order"]);
    merge(&scratch, "--merge-order v").succeeds();
    assert_eq!(twin(&scratch, "v"), "b");
}

#[test]
fn a_path_or_a_glob_inside_a_table_gives_live_rows() {
    each(["lake/p=a", "lake/*=a/*.parquet", "lake/**/*.parquet --exclude p=b"], |scratch, source| {
        scratch.deliver("a.csv", "id,p\n1,a\n", "--partition-by p").succeeds();
        scratch.deliver("a.csv", "id,p\n2,a\n3,b\n", "--mode replace").succeeds();
        let (path, flags) = source.split_once(' ').unwrap_or((source, ""));
        assert_eq!(
            scratch.sql(&format!("select id, p from '{path}'"), &format!("--format csv {flags}")).succeeds().lines(),
            ["2,a"]
        );
        scratch.run(&format!("load {source} twin")).succeeds();
        follow(scratch, "").succeeds();
        assert_eq!(twin(scratch, "id, p"), "2,a 3,b");
    });
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    let replaced = scratch.files("lake").pop().unwrap();
    scratch.deliver("a.csv", "id\n2\n", "--mode replace").succeeds();
    assert_eq!(scratch.query(&format!("select id from '{}'", replaced.display())), NONE);
    scratch.save("lake/export.parquet", "select 9 as id");
    assert_eq!(scratch.query("select id from 'lake/export.parquet'"), ["9"]);
}

#[test]
fn a_table_is_known_where_it_is_moved_to_and_needs_no_ledger() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    follow(&scratch, "").succeeds();
    scratch.deliver("b.csv", "id\n2\n", "").succeeds();
    std::fs::remove_dir_all(scratch.path("lake/_driftline")).unwrap();
    std::fs::rename(scratch.path("lake"), scratch.path("moved")).unwrap();
    assert_eq!(scratch.query("select sum(id) from 'moved'"), ["3"]);
    scratch.run("load moved twin").succeeds();
    assert_eq!(twin(&scratch, "id"), "1 2");
}

#[cfg(unix)]
#[test]
fn a_log_that_cannot_be_looked_at_does_not_make_a_plain_folder() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    let first = scratch.path(&format!("lake/_delta_log/{:020}.json", 0));
    std::fs::remove_file(&first).unwrap();
    std::os::unix::fs::symlink(&first, &first).unwrap();
    scratch.sql("select id from 'lake'", "").exits(1).says(&["_delta_log"]);
    follow(&scratch, "").exits(1).says(&["_delta_log"]);
}

#[test]
fn sparks_timestamps_are_read_loaded_and_written_again_exactly() {
    let scratch = Scratch::new();
    let script = "import datetime\nend = pa.array([datetime.datetime(9999, 12, 31)], pa.timestamp('us', 'UTC'))\n\
                  add(id=[1], until=end, within=pa.StructArray.from_arrays([end], ['a']))\n\
                  (file,), (log,) = glob.glob('lake/*.parquet'), glob.glob('lake/_delta_log/*.json')\n\
                  size, text = os.path.getsize(file), open(log).read()\n\
                  pq.write_table(pq.read_table(file), file, use_deprecated_int96_timestamps=True, store_schema=False)\n\
                  with open(log, 'w') as out: out.write(text.replace(f'\"size\":{size}', f'\"size\":{os.path.getsize(file)}'))";
    elsewhere(&scratch, script);
    follow(&scratch, "").succeeds();
    assert_eq!(scratch.types("twin"), scratch.types("lake"));
    scratch.deliver("a.csv", "id\n1.5\n", "--drift removed=absorb,widened=absorb").succeeds().says(&["rewrites"]);
    for table in ["lake", "twin"] {
        assert_eq!(
            scratch.query(&format!("select year(until), year(\"within\".a) from '{table}' where id = 1")),
            ["9999,9999"]
        );
    }
}

#[test]
fn a_replace_from_the_same_version_is_unchanged() {
    let scratch = Scratch::new();
    for name in ["a.csv", "b.csv"] {
        scratch.deliver(name, &format!("v\n{name}\n"), "").succeeds();
        assert_eq!(follow(&scratch, "--mode replace").succeeds().status(), "loaded");
        assert_eq!(follow(&scratch, "--mode replace").succeeds().status(), "unchanged");
    }
}

#[test]
fn rows_from_a_lake_that_another_program_took_out_are_missed() {
    let scratch = Scratch::new();
    let database = driftline_testing::TestDatabase::sqlite();
    let onward = |flags: &str| scratch.run(&format!("load lake {} --table t {flags}", database.url()));
    for id in 1..=2 {
        scratch.deliver(&format!("{id}.csv"), &format!("id\n{id}\n"), "").succeeds();
        onward("").succeeds();
    }
    database.execute("delete from t where id = 1");
    onward("").exits(4).says(&["lake in load 1", "--missing-rows"]);
    onward("--missing-rows reload").succeeds();
    assert_eq!(onward("--json").succeeds().status(), "unchanged");
    assert_eq!(database.query("select id from t order by id"), ["1", "2"]);
}

#[test]
fn a_file_is_merged_after_the_table_that_filled_its_target() {
    let scratch = Scratch::new();
    let database = driftline_testing::TestDatabase::sqlite();
    database.execute("create table t (id integer primary key, v text); insert into t values (1, 'old')");
    scratch.run(&format!("load {} lake --table t", database.url())).succeeds();
    scratch.deliver("a.csv", "id,v\n1,new\n", "--mode merge").succeeds();
    assert_eq!(scratch.query("select id, v from 'lake'"), ["1,new"]);
}
