//! Tables of rejects that have no column `reason_code`.

use driftline_core::RejectCode::{self, InvalidValue, NotUnique, TargetLimit};
use driftline_core::target::{Mode, Target};
use driftline_testing::TestDatabase;
use driftline_warehouse::LoadSpec;
use futures::TryStreamExt;
use futures::future::join_all;

use crate::support::{Staged, databases, target};

async fn stage(url: &str, table: &str, codes: &[RejectCode]) -> Staged {
    Staged::new(url, table, Mode::Append, &[[1, 1]], codes).await
}

async fn codes(url: &str, table: &str) -> Vec<RejectCode> {
    let rejects = target(url, table, LoadSpec::default()).rejects().await.unwrap();
    rejects.map_ok(|reject| reject.reason_code).try_collect().await.unwrap()
}

/// Leaves `t` with one reject, whose code can only be taken for `InvalidValue`.
async fn load_without_codes(url: &str, database: &TestDatabase) {
    stage(url, "t", &[NotUnique]).await.commit().await;
    assert_eq!(codes(url, "t").await, [NotUnique], "{url}");
    database.execute("alter table _driftline_rejects drop column reason_code");
    assert_eq!(codes(url, "t").await, [InvalidValue], "{url}");
}

#[tokio::test]
async fn the_stored_samples_are_read_and_take_codes() {
    let samples = [
        include_str!("../../../../testdata/stored/warehouse-1.sql"),
        include_str!("../../../../testdata/stored/warehouse-2.sql"),
    ];
    for sample in samples {
        let database = TestDatabase::sqlite();
        let url = database.url();
        database.execute(sample);
        assert_eq!(target(&url, "t", LoadSpec::default()).sections().await.unwrap(), [""; 0]);
        assert_eq!(codes(&url, "t").await, [InvalidValue]);
        stage(&url, "u", &[TargetLimit, NotUnique]).await.refuse().await;
        assert_eq!(codes(&url, "t").await, [InvalidValue]);
        assert_eq!(codes(&url, "u").await, [TargetLimit, NotUnique]);

        database.execute("update _driftline_rejects set reason_code = 'of_a_later_release'");
        assert_eq!(codes(&url, "u").await, [InvalidValue, InvalidValue]);
    }
}

#[tokio::test]
async fn the_column_is_added_when_rejects_are_next_written() {
    for (url, database) in databases() {
        load_without_codes(&url, &database).await;
        let before = database.query("select * from _driftline_rejects");
        stage(&url, "t", &[]).await.commit().await;
        assert_eq!(database.query("select * from _driftline_rejects"), before);
        stage(&url, "t", &[TargetLimit]).await.commit().await;
        assert_eq!(codes(&url, "t").await, [InvalidValue, TargetLimit], "{url}");
    }
}

#[tokio::test]
async fn several_loads_may_all_find_it_missing() {
    for database in [TestDatabase::postgres(), TestDatabase::mariadb(), TestDatabase::sqlite()] {
        let url = database.url();
        load_without_codes(&url, &database).await;
        let mut loads = Vec::new();
        for table in ["a", "b", "c"] {
            loads.push(stage(&url, table, &[TargetLimit]).await);
        }
        join_all(loads.into_iter().map(Staged::commit)).await;
        for table in ["a", "b", "c"] {
            assert_eq!(codes(&url, table).await, [TargetLimit], "{url}");
        }
    }
}

#[tokio::test]
async fn a_login_that_may_not_alter_the_table_writes_without_it() {
    for (database, tables) in
        [(TestDatabase::postgres(), "all tables in schema public"), (TestDatabase::mariadb(), "*")]
    {
        load_without_codes(&database.url(), &database).await;
        let user = database.user("hush");
        database.execute(&format!("grant select, insert, update, delete on {tables} to {user}"));
        let url = database.url_as(&user, "hush");
        stage(&url, "t", &[TargetLimit]).await.commit().await;
        stage(&url, "t", &[TargetLimit]).await.refuse().await;
        assert_eq!(codes(&url, "t").await, [InvalidValue; 3]);
        assert_eq!(database.query("select count(*) from t"), ["2"]);
    }
}

#[tokio::test]
async fn a_reader_of_the_table_holds_up_no_load() {
    for database in [TestDatabase::postgres(), TestDatabase::mariadb()] {
        load_without_codes(&database.url(), &database).await;
        for (url, table) in [(database.url(), "a"), (database.odbc(), "b")] {
            let reader = database.session();
            reader.execute("begin; select count(*) from _driftline_rejects");
            stage(&url, table, &[TargetLimit]).await.commit().await;
            reader.execute("commit");
            assert_eq!(codes(&url, table).await, [InvalidValue], "{url}");
        }
    }
}
