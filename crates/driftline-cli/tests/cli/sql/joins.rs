//! `USING` and `NATURAL` mean what they do in PostgreSQL.

use driftline_testing::TestDatabase;

use super::assert_as_in_postgres;
use crate::support::{Scratch, each};

const SOURCES: &str = "--source old=old.csv --source new=new.csv --source bays=bays.csv --format csv";

/// Each file has a key that another lacks.
fn with_three_files() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("old.csv", "ID,was\n1,10\n2,20\n,30\n");
    scratch.write("new.csv", "id,now\n2,21\n3,31\n");
    scratch.write("bays.csv", "id,bay\n1,7\n3,8\n4,9\n");
    scratch
}

#[test]
fn a_shared_key_comes_from_the_side_that_has_it() {
    let scratch = with_three_files();
    let postgres = TestDatabase::postgres();
    postgres.execute(
        "create table old (id, was) as values (1, 10), (2, 20), (null, 30);
         create table new (id, now) as values (2, 21), (3, 31);
         create table bays (id, bay) as values (1, 7), (3, 8), (4, 9)",
    );
    let shapes = [
        "select * from old KIND join new using (id)",
        "select * from old natural KIND join new",
        "select id, old.id as a, new.id as b from old KIND join new using (id) where id <> 2",
        "select id, count(*) from old KIND join new using (id) group by id having id > 0",
        "select was, now from old KIND join new using (id) order by id desc nulls last limit 1",
        "select now as id from old KIND join new using (id) order by id desc nulls last limit 1",
        "select sum(id) over (order by id) from old KIND join new using (id)",
        "select * from old KIND join new using (id) full join bays using (id)",
        "select * from old full join (new KIND join bays using (id)) using (id)",
        "select t.* from (old KIND join new using (id)) t",
        "select * from old KIND join new using (id) left join (select 3 as n) x on id = n",
        "select id, (select max(id) from bays) from old KIND join new using (id)",
        "with x as (select * from old KIND join new using (id)) select * from x natural full join bays",
        "select id from old KIND join new using (id) union all select id from new left join bays using (id)",
        "select distinct on (id) 0 as id from old KIND join new using (id)",
        "select distinct on (id) id % 2 as id, now from old KIND join new using (id) order by id, now nulls last",
        "select distinct on (id) * from old KIND join new using (id) order by id, was",
        "select distinct id from old KIND join new using (id) order by id desc nulls last limit 1",
        "select id, new.* from old KIND join new using (id)",
        "select * from old KIND join new using (id) order by old.id nulls last, new.id limit 1",
        "select id, count(*) from old KIND join new using (id) group by 1 order by id nulls last limit 1",
        "select max(id) from (select * from old KIND join new using (id)) t where t.id > 1",
        "select * from (select id, was from old) o natural KIND join (select 5 as n) x",
    ];
    let queries = ["left", "right", "full"].into_iter().flat_map(|kind| shapes.map(|it| it.replace("KIND", kind)));
    for query in queries {
        assert_as_in_postgres(&scratch, &postgres, &query, &[SOURCES]);
    }
}

#[test]
fn a_star_has_each_key_once_and_no_hidden_column() {
    let scratch = with_three_files();
    let cases = [
        ("select * from old join new using (id) where old._source_row = 3", "id,was,now 2,20,21"),
        ("select *, old._source_row from old natural join new", "id,was,now,_source_row 2,20,21,3"),
        ("select * from old join new using (_source_row) where was = 10", "id,was,id,now 1,10,2,21"),
        ("select * from new, (select 7 as n) where _source_row = 2", "id,now,n 2,21,7"),
        ("select * from (old join new on old.id = new.id) where new._source_row = 2", "id,was,id,now 2,20,2,21"),
        (
            "select * exclude (was) replace (id * 2 as now) from old right join new using (id) where id = 3",
            "id,now 3,6",
        ),
        ("select * except (_source_row) from new where _source_row = 2", "id,now 2,21"),
        ("select id from old full join new using (\"ID\") where was is null", "id 3"),
        ("from old full join new using (id) order by id limit 1", "id,was,now 1,10,"),
        ("select * from old left anti join new using (id) where _source_row = 2", "id,was 1,10"),
        ("with new as (select 1 as n) select * from new, old where _source_row = 2", "n,id,was 1,1,10"),
        ("select id, count(*) as n from old full join new using (id) where id = 3 group by all", "id,n 3,1"),
        ("select sum(id) from old full join new using (id)", "sum(id) 6"),
        ("select sum(n) from old left join (select 1 as id, 5 as n) using (id)", "sum(n) 5"),
        ("select id, new.id from old full join new using (id) order by id limit 1", "id,id 1,"),
        ("select id, new.id from old left join new using (id) order by id limit 1", "id,id 1,"),
        ("select * from 'old.csv' left join 'new.csv' using (id) where was = 10", "id,was,now 1,10,"),
    ];
    let query = |sql| scratch.sql(sql, SOURCES).succeeds().stdout;
    each(cases, |_, (sql, rows)| assert_eq!(query(sql).trim().replace('\n', " "), rows));
}

#[test]
fn many_tables_share_one_key() {
    let joins: String = (2..=24).map(|n| format!(" full join (select {n} as id) t{n} using (id)")).collect();
    assert_eq!(Scratch::new().query(&format!("select sum(id) from (select 1 as id) t1{joins}")), ["300"]);
}
