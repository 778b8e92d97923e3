//! Joins in the order that the planner chooses, against the same joins in the order in which they are written.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::datasource::MemTable;
use driftline_sql::{Limits, Session, Table, Tables};
use driftline_testing::{Chance, effort};

use crate::records::rows_of;

const SIZES: [u64; 4] = [3, 12, 40, 90];

/// `written_0` and so on do not say how many rows they have. Their copies, `planned_0` and so on, do.
async fn tables(chance: &mut Chance) -> (Session, Tables) {
    let mut host = Tables { tables: Vec::new(), limits: Limits { threads: 2, memory: None } };
    let mut session = Session::default();
    for (number, rows) in SIZES.into_iter().enumerate() {
        let mut values =
            || (0..rows).map(|_| Some(chance.below(20) as i64).filter(|it| *it < 18)).collect::<Int64Array>();
        let batch = RecordBatch::try_from_iter(["a", "b"].map(|name| (name, Arc::new(values()) as ArrayRef))).unwrap();
        let provider = MemTable::try_new(batch.schema(), vec![vec![batch]]).unwrap();
        host.tables.push(Table::new(&format!("written_{number}"), Arc::new(provider)));
        rows_of(&mut session, &format!("create table planned_{number} as from written_{number}"), &host).await.unwrap();
    }
    (session, host)
}

/// `@` stands for the start of a table's name.
fn query(chance: &mut Chance) -> String {
    let count = 2 + chance.below(3);
    let mut tables = format!("@{} t0", chance.below(4));
    let mut tests = vec!["true".to_owned()];
    for at in 1..count {
        let table = format!("@{} t{at}", chance.below(4));
        let key = format!("t{at}.a {} t{}.b", chance.pick(&["=", "=", "is not distinct from"]), chance.below(at));
        match chance.pick(&["cross", "cross", "inner", "inner", "left", "right", "full"]) {
            "cross" => {
                tables += &format!(" cross join {table}");
                tests.push(key);
            }
            kind => tables += &format!(" {kind} join {table} on {key}{}", chance.pick(&["", "", " and t0.a > 4"])),
        }
    }
    for _ in 0..chance.below(4) {
        let [one, other, table] = [count, count, 4].map(|bound| chance.below(bound));
        tests.push(chance.pick(&[
            format!("t{one}.a > 5"),
            format!("t{one}.a = t{other}.a"),
            format!("t{one}.b = 7 and t{other}.a <= (select sum(s.a) from @3 s where s.b = t{one}.a)"),
            format!("(t{one}.b < 9 or t{other}.a is null)"),
            format!("t{one}.b in (select a from @{table} where b > 3)"),
            format!("exists (from @{table} s where s.a = t{one}.a and s.b <> t{other}.b)"),
            format!("not exists (from @{table} s where s.a = t{one}.b and s.b > 9)"),
            format!("t{one}.a <= (select max(s.a) from @{table} s where s.b = t{other}.b)"),
            format!("(select count(*) from @{table} s where s.b = t{one}.a) < 2"),
        ]));
    }
    format!("select * from {tables} where {} order by all", tests.join(" and "))
}

#[tokio::test]
async fn the_order_of_joins_changes_no_answer() {
    let mut chance = Chance(1);
    let (mut session, host) = tables(&mut chance).await;
    let mut with_rows = 0;
    for _ in 0..100 * effort() {
        let query = query(&mut chance);
        let written = rows_of(&mut session, &query.replace('@', "written_"), &host).await.unwrap();
        assert_eq!(rows_of(&mut session, &query.replace('@', "planned_"), &host).await.unwrap(), written, "{query}");
        with_rows += u64::from(!written.is_empty());
    }
    assert!(with_rows > 50 * effort(), "{with_rows}");
}

#[tokio::test]
async fn the_smallest_tables_are_joined_first_and_held() {
    let (mut session, host) = tables(&mut Chance(1)).await;
    let query = "explain select count(*) from planned_3 x, planned_2 y, planned_0 z where x.a = y.a and y.b = z.b";
    let plan = rows_of(&mut session, query, &host).await.unwrap().concat();
    let joins: Vec<&String> = plan.iter().filter(|line| line.contains("HashJoinExec: mode=CollectLeft")).collect();
    assert!(matches!(joins[..], [last, first] if last.contains("on=[(a#") && first.contains("on=[(b#")), "{plan:#?}");
}

#[tokio::test]
async fn a_correlated_aggregate_takes_only_the_keys_that_are_wanted() {
    let (mut session, host) = tables(&mut Chance(1)).await;
    let query =
        "select x.a, (select count(*) from @3 s where s.b = x.a) from @1 x where x.b > 2 and x.b < 17 order by all";
    let planned = query.replace('@', "planned_");
    let plan = rows_of(&mut session, &format!("explain {planned}"), &host).await.unwrap().concat();
    assert!(plan.iter().any(|line| line.contains("Semi")), "{plan:#?}");
    let expected = rows_of(&mut session, &query.replace('@', "written_"), &host).await.unwrap();
    assert_eq!(rows_of(&mut session, &planned, &host).await.unwrap(), expected);
}

#[tokio::test]
async fn a_test_that_can_fail_stays_behind_the_join_that_guards_it() {
    let (mut session, host) = tables(&mut Chance(1)).await;
    let setup = [
        "x as from range(4) r(id)",
        "y as select 0 as id union all from range(100, 200)",
        "z as from (values (0), (3)) v(id)",
    ];
    for table in setup {
        rows_of(&mut session, &format!("create table {table}"), &host).await.unwrap();
    }
    let from = "from x join y on x.id = y.id join z on z.id = x.id";
    // Each fails where the id is 3, which `y` lacks.
    for value in ["z.id % (x.id - 3)", "x.id * 4000000000000000000 + z.id"] {
        for query in [
            format!("select x.id {from} where {value} = 0"),
            format!("select id from (select x.id, {value} as v {from}) where v = 0"),
            format!("select id from (select x.id, {value} as v {from} union all select 1, 1) where v = 0"),
        ] {
            assert_eq!(rows_of(&mut session, &query, &host).await.unwrap(), [["0"]], "{query}");
        }
    }
}
