//! Widening under PostgreSQL's views.

use driftline_testing::TestDatabase;

use super::{WIDEN, both_ways_to_postgres, is_refused};
use crate::support::DRIFT;
use crate::targets::Target;

/// All that the views have, but for their queries.
const BELONGINGS: &str = "
    select c.oid::regclass, relkind, relowner::regrole, reloptions, relispopulated, obj_description(c.oid, 'pg_class'),
           coalesce(relacl, acldefault('r', relowner)),
           array(select (attname, attacl, col_description(attrelid, attnum), attstattarget) from pg_attribute
                 where attrelid = c.oid and attnum > 0 order by attnum),
           array(select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = c.oid),
           array(select (tgname, obj_description(oid, 'pg_trigger')) from pg_trigger where tgrelid = c.oid),
           array(select rulename from pg_rewrite where ev_class = c.oid order by 1)
    from pg_class c where relkind in ('v', 'm', 'i') and relname !~ 'driftline'
    and relnamespace in ('public'::regnamespace, 'reports'::regnamespace) order by c.oid::regclass::text";

#[test]
fn views_keep_all_that_they_have() {
    for target in both_ways_to_postgres() {
        let [owner, reader, other] = ["a", "b", "c"].map(|password| target.database.as_ref().unwrap().user(password));
        target.execute(&format!(
            r#"create table t (id int primary key, code varchar(2), doc jsonb); insert into t values (1, 'a');
            create schema reports; grant usage on schema reports to public; grant select on t to {owner};
            create view top as select null::varchar as code, 0::bigint as n;
            create view "Plain $name" with (security_barrier) as select id, code from t where id > 0 with check option;
            create view reports.t as select x.id, x.code, doc ? 'k' as has from public.t x group by x.id;
            create view untouched as select doc from t;
            create materialized view reports.m with (fillfactor = 70) as select code, count(*) from reports.t group by 1;
            create materialized view reports.unfilled as select * from t with no data;
            create or replace view top as select code::varchar, count as n from reports.m;
            create unique index by_code on reports.m (code); comment on index reports.by_code is 'i';
            alter materialized view reports.m alter code set statistics 7;
            alter view reports.t owner to {owner}; alter materialized view reports.m owner to {owner};
            grant select, insert on "Plain $name" to {reader} with grant option; grant select (code) on top to public;
            revoke delete on reports.t from {owner};
            set role {reader}; grant select on "Plain $name" to {other}; reset role;
            comment on view top is 'it''s\'; comment on column top.n is 'n'; alter view top alter n set default 5;
            create function pass() returns trigger language plpgsql as 'begin return new; end';
            create trigger pass instead of insert on top for each row execute function pass();
            comment on trigger pass on top is 't';
            create rule gone as on delete to "Plain $name" do instead select n from top;
            alter default privileges grant select on tables to {other}"#
        ));
        let before = target.query(BELONGINGS);
        assert_eq!(before.len(), 8, "six views and two indexes");
        let dry = target.deliver("a.csv", "id,code\n5000000000,ABC\n", &format!("{WIDEN} --dry-run")).succeeds();
        let shown = dry.json()["statements"].to_string();
        assert!(shown.contains("DROP MATERIALIZED VIEW reports.m") && !shown.contains("untouched"), "{shown}");
        assert_eq!(target.load(WIDEN).succeeds().json()["statements"].to_string(), shown);
        assert_eq!(target.query(BELONGINGS), before);
        assert_eq!(target.query("select id, code from reports.t order by 1"), ["1,a", "5000000000,ABC"]);
        assert_eq!(target.query("select * from top"), ["a,1"]);
    }
}

#[test]
fn a_load_that_fails_leaves_the_views() {
    let target = Target::direct(TestDatabase::postgres());
    target.execute("create table t (code varchar(2) check (code <> 'bad')); create view v as select code from t");
    let before = target.query("select 'v'::regclass::oid");
    target.deliver("a.csv", "code\nbad\n", WIDEN).exits(1);
    assert_eq!(target.query("select 'v'::regclass::oid"), before);
}

#[test]
fn a_view_that_cannot_be_made_again_refuses_the_load() {
    for (views, why) in [
        ("create view v as select current_date + id as day from t", "view public.v could not be made again"),
        ("create view v as select id from t; create view w as select chr(v.id) from v", "view public.w"),
        ("create view v as select id from t; create function f() returns setof v language sql as 'table v'", "f()"),
        (
            "create view v as select id from t; create table u (); create policy p on u using (exists (table v))",
            "policy p",
        ),
    ] {
        for target in both_ways_to_postgres() {
            target.execute(&format!("create table t (id int); {views}"));
            is_refused(&target, "id\n5000000000\n", &[why]);
        }
    }
}

#[test]
fn only_an_owner_alters() {
    let target = Target::direct(TestDatabase::postgres());
    let database = target.database.as_ref().unwrap();
    let loader = database.user("secret");
    target.execute(&format!(
        "create table t (id int); create view v as select id from t;
         grant all on t to {loader}; grant create on schema public to {loader}"
    ));
    target.scratch.write("drops/a.csv", "id\n5000000000\n");
    let url = database.url_as(&loader, "secret");
    let load = |flags: &str| target.scratch.run(&format!("load drops {url} --table t {WIDEN} {flags}"));
    load("--dry-run").exits(DRIFT).says(&["its owner is postgres", "ALTER TABLE"]);
    target.execute(&format!("alter table t owner to {loader}"));
    load("--dry-run").exits(DRIFT).says(&["the view public.v", "its owner is postgres"]);
    target.execute(&format!("alter view v owner to {loader}"));
    load("").succeeds();
    assert_eq!(target.query("select id from v"), ["5000000000"]);
}
