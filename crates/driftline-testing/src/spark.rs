//! Spark with Hive, as an independent reader of plain files.

use std::process::Command;

use crate::environment::sealed_environment;
use crate::services::setting;

const SETTINGS: [&str; 6] = [
    "spark.driver.extraJavaOptions=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.master=local[1]",
    "spark.sql.catalogImplementation=hive",
    "spark.sql.session.timeZone=UTC",
    "spark.sql.shuffle.partitions=1",
    "spark.ui.enabled=false",
];

/// Runs statements with an empty metastore. Gives a line for each row, with tabs between values and `NULL` for a null.
///
/// Needs `scripts/test --heavy`. Spark is slow to start, so put many statements in one script. It does not see a table
/// whose folder's name starts with a dot, as those from `tempfile::tempdir` do.
#[track_caller]
pub fn spark_sql(script: &str) -> String {
    let home = setting("SPARK");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("script.sql"), script).unwrap();
    let output = Command::new(format!("{home}/bin/spark-sql"))
        .args(SETTINGS.iter().flat_map(|setting| ["--conf", setting]))
        .args(["-S", "-f", "script.sql"])
        .envs([("SPARK_HOME", &*home), ("SPARK_LOCAL_IP", "127.0.0.1"), ("SPARK_LOCAL_HOSTNAME", "localhost")])
        .env("LC_ALL", "C.UTF-8")
        .envs(sealed_environment())
        .current_dir(&folder)
        .output()
        .expect("Spark starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    let without_frames: Vec<_> = errors.lines().filter(|line| !line.starts_with("\tat ")).collect();
    assert!(output.status.success(), "Spark failed:\n{}", without_frames.join("\n"));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
