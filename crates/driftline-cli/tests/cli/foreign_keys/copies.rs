//! `copy` into a schema that has foreign keys.

use driftline_testing::TestDatabase;

use crate::support::{DATA, Run, Scratch};

/// From SQLite, which here has the tables and none of the keys.
struct Copy {
    source: TestDatabase,
    target: TestDatabase,
    address: String,
}

impl Copy {
    fn new(target: TestDatabase, is_odbc: bool, tables: &str, target_tables: &str) -> Self {
        let source = TestDatabase::sqlite();
        source.execute(tables);
        target.execute(target_tables);
        Self { source, address: if is_odbc { target.odbc() } else { target.url() }, target }
    }

    fn run(&self, flags: &str) -> Run {
        let scratch = Scratch::new();
        let mut command = scratch.command(&format!("copy --json {flags}"));
        Run::of(command.args([&self.source.url(), &self.address]).output().unwrap())
    }

    #[track_caller]
    fn assert_same(&self, tables: &[&str]) {
        for table in tables {
            let select = format!("select * from {table} order by 1");
            assert_eq!(self.target.query(&select), self.source.query(&select), "{table} in {}", self.address);
        }
    }
}

fn targets() -> [(TestDatabase, bool); 5] {
    [
        (TestDatabase::postgres(), false),
        (TestDatabase::postgres(), true),
        (TestDatabase::mariadb(), false),
        (TestDatabase::mariadb(), true),
        (TestDatabase::sqlite(), false),
    ]
}

const SHOPS: &str = "
    create table shops (id bigint primary key, name text);
    create table orders (id bigint primary key, shop bigint, seq bigint);
    create table items (id bigint primary key, of_order bigint, seq bigint);
    insert into shops values (1, 'a'), (2, 'b'); insert into orders values (7, 1, 1); insert into items values (70, 7, 1)";
const ALL: [&str; 3] = ["shops", "orders", "items"];

fn shops((target, is_odbc): (TestDatabase, bool), rule: &str) -> Copy {
    let tables = format!(
        "create table shops (id bigint primary key, name text);
         create table orders (id bigint primary key, shop bigint, seq bigint, foreign key (shop) references shops (id) {rule});
         create table items (id bigint primary key, of_order bigint, seq bigint,
                             foreign key (of_order) references orders (id) {rule})"
    );
    Copy::new(target, is_odbc, SHOPS, &tables)
}

fn is_replaced_in_order(copy: &Copy) {
    assert_eq!(copy.run("").succeeds().tables("status"), ["loaded"; 3]);
    copy.assert_same(&ALL);
    copy.source
        .execute("delete from shops where id = 1; insert into shops values (3, 'c'); update orders set shop = 3");
    copy.run("--dry-run").succeeds();
    copy.run("--connections 1").succeeds();
    copy.assert_same(&ALL);
}

#[test]
fn tables_are_replaced_in_the_order_of_their_keys() {
    for rule in ["on delete cascade", "on delete restrict"] {
        for target in targets() {
            is_replaced_in_order(&shops(target, rule));
        }
    }
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn mysql8_tables_are_replaced_in_the_order_of_their_keys() {
    is_replaced_in_order(&shops((TestDatabase::mysql8(), false), "on delete cascade"));
}

#[test]
fn a_cursor_deletes_children_with_their_parents() {
    for target in targets() {
        let copy = shops(target, "on delete cascade");
        copy.run("--cursor seq").succeeds();
        copy.source.execute(
            "delete from shops where id = 2; update shops set name = 'z'; insert into shops values (3, 'c');
             insert into orders values (8, 3, 2); insert into items values (80, 8, 2)",
        );
        copy.run("--cursor seq").succeeds();
        copy.assert_same(&ALL);

        copy.source.execute(
            "delete from shops where id = 1; delete from orders where id = 7; delete from items where id = 70",
        );
        copy.run("--cursor seq").succeeds();
        copy.assert_same(&ALL);
    }
}

#[test]
fn a_table_that_is_left_out_keeps_its_rows() {
    for target in targets() {
        let copy = shops(target, "on delete cascade");
        copy.run("").succeeds();
        for flags in ["--exclude items --dry-run", "--exclude items"] {
            let ended = copy.run(flags).exits(DATA).says(&["items"]);
            assert_eq!(ended.tables("status")[0], "refused");
        }
        copy.assert_same(&ALL);
    }
}

#[test]
fn linked_tables_land_together_or_not_at_all() {
    for target in targets() {
        let copy = shops(target, "on delete cascade");
        copy.run("").succeeds();
        copy.source.execute(
            "update shops set name = 'z'; insert into items values (71, 99, 1); create table notes as select 1 as id",
        );
        let ended = copy.run("").exits(1).says(&["committed together"]);
        assert_eq!(ended.tables("status"), ["failed", "loaded", "failed", "failed"]);
        assert_eq!(ended.first_table()["rows"]["loaded"], 0);
        assert_eq!(copy.target.query("select name from shops, items order by 1"), ["a", "b"]);

        copy.source.execute("delete from items where id = 71");
        assert_eq!(copy.run("--resume").succeeds().tables("status"), ["loaded", "unchanged", "loaded", "loaded"]);
        copy.assert_same(&ALL);
    }
}

#[test]
fn tables_that_refer_to_each_other_are_copied() {
    let tables = "create table stores (id bigint primary key, manager bigint not null);
                  create table staff (id bigint primary key, store bigint not null)";
    let rows = "insert into stores values (1, 10), (2, 20); insert into staff values (10, 2), (20, 1)";
    for (target, is_odbc) in targets() {
        let keyed = if target.url().starts_with("sqlite") {
            tables
                .replace("manager bigint", "manager bigint references staff on delete restrict")
                .replace("store bigint", "store bigint references stores on delete cascade")
        } else {
            format!(
                "{tables}; alter table stores add foreign key (manager) references staff (id) on delete restrict;
                 alter table staff add foreign key (store) references stores (id) on delete cascade"
            )
        };
        let copy = Copy::new(target, is_odbc, &format!("{tables}; {rows}"), &keyed);
        for _ in 0..2 {
            copy.run("").succeeds();
            copy.assert_same(&["stores", "staff"]);
        }
        copy.source.execute("update staff set store = 9");
        copy.run("").exits(1);
        assert_eq!(copy.target.query("select store from staff order by id"), ["2", "1"]);
        if copy.target.url().starts_with("postgres") {
            assert_eq!(copy.target.query("select count(*) from pg_constraint where condeferrable"), ["0"]);
        }
    }
}

#[test]
fn an_index_that_speeds_the_deletes_is_not_left_behind() {
    let copy = shops((TestDatabase::postgres(), false), "");
    copy.source.execute(
        "with recursive n (i) as (select 100 union all select i + 1 from n where i < 9000) insert into orders select i, 1, 1 from n",
    );
    copy.run("").succeeds();
    copy.target.execute(
        "create table made (name text);
         create function note() returns event_trigger language plpgsql as 'begin insert into public.made values (tg_tag); end';
         create event trigger note on ddl_command_end execute function note()",
    );
    copy.run("").succeeds();
    assert_eq!(
        copy.target.query("select name from made where name like '%INDEX' order by 1"),
        ["CREATE INDEX", "DROP INDEX"]
    );
    assert_eq!(copy.target.query("select count(*) from pg_indexes where tablename = 'orders'"), ["1"]);
}

#[test]
fn a_table_and_its_heir_each_get_their_own_rows() {
    let source = "create table t as select 1 as id; create table u as select 2 as id";
    let copy = Copy::new(
        TestDatabase::postgres(),
        false,
        source,
        "create table t (id bigint); create table u () inherits (t)",
    );
    for _ in 0..2 {
        copy.run("").succeeds();
        assert_eq!(copy.target.query("select tableoid::regclass, id from t order by id"), ["t|1", "u|2"]);
    }
}
