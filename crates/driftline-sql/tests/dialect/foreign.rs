//! The dialect in a session whose SQL DataFusion plans.

use arrow::array::AsArray;
use datafusion::prelude::SessionContext;
use driftline_sql::{install, to_text};

/// Each query, and its right answer, which DataFusion alone does not give.
const CASES: [(&str, &str); 13] = [
    ("select sum(n) / count(n) from a", "8.75"),
    ("select cast(fee as int) from a where id = 2", "3"),
    ("select median(fee) from a where id in (1, 2)", "1.900"),
    ("select count(*) from a where timestamp '2031-03-06' - timestamp '2031-03-01' > interval '3 days'", "6"),
    ("select year(timestamp '9999-12-31 10:00:00')", "9999"),
    ("select to_char(date '2031-03-09', 'YYYY-MM')", "2031-03"),
    ("select n from a order by n desc limit 1", "10"),
    ("select count(*) from a where n not in (1, 2) or n not in (3, 4)", "4"),
    ("select max(s) from (select sum(x) over (order by i rows 1 preceding) s, i from floats) where i > 2", "2.0"),
    // `bags`, `membership`, `totals` and `conditions`, in turn.
    ("select count(*) from (select n from a except all select 10)", "5"),
    ("select count(*) from a where n not in (select n from b) or id = 1", "1"),
    ("select count(*) from a where exists (select count(*) from b where b.k = a.n)", "6"),
    ("select count(*) from a join b on a.g = b.g and (a.n not in (select n from b where k > 2) or k = 1)", "4"),
];

async fn session() -> SessionContext {
    let session = SessionContext::new();
    let tables = [
        "a (id int, g int, n int, fee decimal(9,2)) as values (1,1,10,1.25), (2,1,10,2.55), (3,2,null,null), (4,2,7,1), \
         (5,null,8,0.05), (6,4,null,1.25)",
        "b (k int, g int, n int) as values (1,1,10), (2,1,null), (3,4,7), (4,null,7), (5,2,9)",
        "floats (i int, x double) as values (1, 1e20), (2, 1), (3, 1), (4, 1)",
    ];
    for table in tables {
        session.sql(&format!("create table {table}")).await.unwrap();
    }
    session
}

async fn answer(session: &SessionContext, sql: &str) -> datafusion::error::Result<String> {
    let batches = session.sql(sql).await?.collect().await?;
    let first = batches.iter().find(|batch| batch.num_rows() > 0).unwrap();
    Ok(to_text(first.column(0))?.as_string::<i32>().value(0).into())
}

#[tokio::test]
async fn an_installed_dialect_gives_our_answers() {
    let session = session().await;
    install(&session);
    install(&session);
    for (sql, expected) in CASES {
        assert_eq!(answer(&session, sql).await.unwrap(), expected, "{sql}");
    }
    for sql in [
        "select 10 ^ 3",
        "select 9223372036854775807 + id from a",
        "select id from a where exists (select 1 from b where k = id offset 1)",
    ] {
        assert!(answer(&session, sql).await.is_err(), "{sql}");
    }
}

#[tokio::test]
async fn each_workaround_is_still_needed() {
    let session = session().await;
    for (sql, expected) in CASES {
        assert_ne!(answer(&session, sql).await.ok().as_deref(), Some(expected), "{sql}");
    }
}
