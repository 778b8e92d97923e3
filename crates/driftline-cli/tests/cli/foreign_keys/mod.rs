//! A load changes no table but its own, however foreign keys and inheritance join it to others.

mod copies;

use driftline_testing::TestDatabase;

use crate::support::{DATA, DRIFT, Scratch};
use crate::targets::{Target, on_targets};

const KEYED: &str = "{name: id, type: int64, key: true}, {name: v, type: string(9)}";

on_targets!(servers [
    a_replace_that_would_reach_other_rows_is_refused, a_table_that_others_refer_to_is_not_recreated,
    taking_a_file_out_leaves_the_rows_that_refer_to_it, a_merge_does_not_cascade_an_update,
    a_table_that_refers_to_itself_takes_its_rows_in_any_order,
]);

fn with_orders(target: &Target, rule: &str) {
    target.execute(&format!(
        "create table orders (id bigint primary key, c bigint, foreign key (c) references t (id) {rule});
         insert into orders values (7, 1)"
    ));
}

fn a_replace_that_would_reach_other_rows_is_refused(target: &Target) {
    target.execute("create table t (id bigint primary key, v varchar(9)); insert into t values (1, 'old')");
    target.scratch.write("drops/a.csv", "id,v\n1,new\n");
    for rule in ["on delete cascade", "on delete set null", "on delete restrict"] {
        with_orders(target, rule);
        for flags in ["--mode replace --dry-run", "--mode replace"] {
            target.load(flags).exits(DATA).says(&["orders", "foreign key"]);
        }
        assert_eq!(target.query("select v, orders.id from t join orders on c = t.id"), ["old,7"]);
        target.execute("drop table orders");
    }
    with_orders(target, "on delete cascade");
    target.execute("update orders set c = null");
    target.load("--mode replace").succeeds();
    assert_eq!(target.query("select v, orders.id from t, orders"), ["new,7"]);
}

fn a_table_that_others_refer_to_is_not_recreated(target: &Target) {
    target.execute("create table t (id bigint primary key, v varchar(9)); insert into t values (1, 'old')");
    with_orders(target, "on delete cascade");
    target.execute("delete from orders");
    target.deliver("a.csv", "id,v\n2,new\n", "--mode recreate --dry-run").exits(DATA).says(&["orders"]);
    target.load("--mode recreate").exits(DATA).says(&["orders"]);
    target.load("").succeeds();
    target.execute("insert into orders values (8, 2)");
    assert_eq!(target.query("select v from t order by id"), ["old", "new"]);
}

fn taking_a_file_out_leaves_the_rows_that_refer_to_it(target: &Target) {
    target.scratch.contract(KEYED, "mode: merge");
    target.deliver("a.csv", "id,v\n1,a\n2,a\n", "").succeeds();
    target.deliver("b.csv", "id,v\n3,b\n", "").succeeds();
    with_orders(target, "on delete cascade");
    target.run("unload", "--file drops/a.csv").exits(DATA).says(&["orders"]);
    target.deliver("a.csv", "id,v\n2,again\n", "--restated replace").exits(DATA).says(&["orders"]);
    target.load("--restated replace --mode append --dry-run").exits(DATA).says(&["orders"]);

    target.deliver("a.csv", "id,v\n1,again\n", "--restated replace").succeeds();
    target.run("unload", "--file drops/b.csv").succeeds();
    assert_eq!(target.query("select t.id, v, orders.id from t, orders"), ["1,again,7"]);
}

fn a_merge_does_not_cascade_an_update(target: &Target) {
    target.execute(
        "create table t (id bigint primary key, v varchar(9) unique); insert into t values (1, 'old');
         create table tags (v varchar(9), foreign key (v) references t (v) on update cascade);
         insert into tags values ('old')",
    );
    target.scratch.contract(KEYED, "mode: merge");
    target.deliver("a.csv", "id,v\n1,new\n", "--dry-run").exits(DATA).says(&["tags", "`v`"]);
    target.load("").exits(DATA);
    assert_eq!(target.query("select v from tags"), ["old"]);
}

fn a_table_that_refers_to_itself_takes_its_rows_in_any_order(target: &Target) {
    target.execute(
        "create table t (id bigint primary key, boss bigint, foreign key (boss) references t (id) on delete restrict)",
    );
    for _ in 0..2 {
        target.deliver("a.csv", "id,boss\n1,2\n2,3\n3,\n", "--mode replace").succeeds();
    }
    target.scratch.contract("{name: id, type: int64, key: true}, {name: boss, type: int64}", "");
    target.deliver("b.csv", "id,boss\n3,4\n4,5\n5,\n", "--mode merge").succeeds();
    let chain = ["1,2", "2,3", "3,4", "4,5", "5,"];
    assert_eq!(target.query("select id, boss from t order by 1"), chain);
    target.deliver("c.csv", "id,boss\n6,99\n", "--mode merge").exits(1);
    assert_eq!(target.query("select id, boss from t order by 1"), chain);
}

#[test]
fn a_key_that_is_checked_at_the_commit_lets_the_same_keys_come_back() {
    for database in [TestDatabase::postgres(), TestDatabase::sqlite()] {
        let target = Target::direct(database);
        target.execute("create table t (id bigint primary key, v varchar(9)); insert into t values (1, 'old')");
        with_orders(&target, "deferrable initially deferred");
        target.deliver("a.csv", "id,v\n1,new\n", "--mode replace").succeeds();
        target.deliver("a.csv", "id,v\n2,other\n", "--mode replace").exits(1);
        assert_eq!(target.query("select v from t"), ["new"]);
    }
}

#[test]
fn a_key_to_a_partitioned_table_guards_each_partition() {
    let target = Target::direct(TestDatabase::postgres());
    target.execute(
        "create table t (id bigint primary key) partition by range (id);
         create table low partition of t for values from (0) to (10);
         create table high partition of t for values from (10) to (20); insert into t values (1), (11)",
    );
    with_orders(&target, "on delete cascade");
    target.deliver("a.csv", "id\n2\n", "--mode replace --table low").exits(DATA).says(&["orders"]);
    target.deliver("a.csv", "id\n12\n", "--mode replace --table high").succeeds();
    target.load("--mode recreate --table high").exits(DATA);
    assert_eq!(target.query("select t.id, orders.id from t, orders order by 1"), ["1,7", "12,7"]);
}

#[test]
fn the_rows_of_an_inheriting_table_stay() {
    for target in [Target::direct(TestDatabase::postgres()), Target::through_odbc(TestDatabase::postgres())] {
        target.scratch.contract(KEYED, "");
        target.deliver("a.csv", "id,v\n1,a\n", "").succeeds();
        target.execute("create table heir () inherits (t); insert into heir select * from t");
        target.scratch.write("drops/b.csv", "id,v\n1,b\n");
        for flags in ["--mode replace", "--mode replace --dry-run", "--mode merge", "--mode recreate"] {
            target.load(flags).exits(DATA).says(&["heir", "inherits"]);
        }
        target.deliver("b.csv", "id,v,w\n1,b,c\n", "--drift added=absorb --dry-run").exits(DRIFT).says(&["heir"]);
        target.run("unload", "--file drops/a.csv").succeeds();
        assert_eq!(target.query("select tableoid::regclass, v from t"), ["heir,a"]);
    }
}

#[test]
fn a_dry_run_does_not_pass_a_recreate_that_a_view_forbids() {
    let target = Target::direct(TestDatabase::postgres());
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.execute("create view report as select id from t");
    target.load("--mode recreate --dry-run").exits(DATA).says(&["view public.report"]);
}

#[test]
fn a_key_that_the_login_cannot_see_does_not_cascade() {
    for (rule, code, value) in [("on delete cascade", 0, "new"), ("on delete restrict", 1, "old")] {
        let scratch = Scratch::new();
        let database = TestDatabase::mariadb();
        let other = TestDatabase::mariadb();
        database.execute("create table t (id bigint primary key, v varchar(9)); insert into t values (1, 'old')");
        let name = database.name();
        other.execute(&format!(
            "create table orders (c bigint, foreign key (c) references {name}.t (id) {rule}); insert into orders values (1)"
        ));
        let user = database.user("hush");
        database.execute(&format!("grant all on {name}.* to {user}"));
        scratch.write("drops/a.csv", "id,v\n1,new\n");
        scratch.run(&format!("load drops {} --table t --mode replace", database.url_as(&user, "hush"))).exits(code);
        assert_eq!(other.query(&format!("select v from orders join {name}.t on id = c")), [value]);
    }
}

#[test]
fn a_table_whose_old_self_a_key_has_followed_still_loads() {
    let target = Target::direct(TestDatabase::mariadb());
    target.deliver("a.csv", "id\n1\n", "").succeeds();
    target.load("--mode recreate").succeeds();
    target.execute(
        "create table t_driftline_old (id bigint primary key);
         create table orders (c bigint, foreign key (c) references t_driftline_old (id))",
    );
    assert_eq!(target.deliver("b.csv", "id\n2\n", "").succeeds().rows(), [1, 1, 0]);
    target.load("--mode recreate").exits(DATA).says(&["t_driftline_old"]);
}
