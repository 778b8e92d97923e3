//! Each mode in each system's SQL.

use driftline_core::ErrorCode;
use driftline_core::target::{Mode, Target};
use driftline_warehouse::LoadSpec;

use crate::support::{Staged, databases, target};

#[tokio::test]
async fn each_mode_leaves_its_rows_and_a_history() {
    for (url, database) in databases() {
        let reader = target(&url, "t", LoadSpec::default());
        assert_eq!(reader.history().await.unwrap_err().code(), ErrorCode::NotFound);
        for (mode, rows, expected) in [
            (Mode::Append, &[[1, 1], [2, 1]][..], &["1|1", "2|1"][..]),
            (Mode::Merge, &[[2, 2], [3, 2], [2, 3]], &["1|1", "2|3", "3|2"]),
            (Mode::Replace, &[[4, 4]], &["4|4"]),
            (Mode::Recreate, &[[5, 5]], &["5|5"]),
        ] {
            Staged::new(&url, "t", mode, rows, &[]).await.commit().await;
            assert_eq!(database.query("select id, v from t order by id"), expected, "{url}");
        }
        let loads: Vec<u64> = reader.history().await.unwrap().iter().map(|attempt| attempt.load_id).collect();
        assert_eq!(loads, [1, 2, 3, 4]);
        assert_eq!(reader.sections().await.unwrap(), [""; 0]);
    }
}
