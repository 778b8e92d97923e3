//! Each dialect's statements, against `expected/`. `UPDATE_EXPECTED=1` writes those files anew.

use std::{env, fs};

use driftline_ddl::Dialect;
use driftline_testing::python;

use crate::samples::{changes, fees, script};

fn statements(dialect: &str) -> Vec<String> {
    let mut table = fees(dialect.parse().unwrap());
    [table.create(), table.create_if_absent()[..1].to_vec(), changes(&mut table)].concat()
}

#[test]
fn statements_are_as_expected() {
    for dialect in Dialect::ALL.iter().map(|dialect| dialect.as_str()) {
        let path = format!("{}/tests/ddl/expected/{dialect}.sql", env!("CARGO_MANIFEST_DIR"));
        if env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&path, script(&statements(dialect))).unwrap();
        }
        assert_eq!(script(&statements(dialect)), fs::read_to_string(path).unwrap());
    }
}

/// Prints the first line of each statement that neither parser knows.
const PARSE: &str = r#"
import logging, sys, sqlglot
from sqlfluff.core import Linter
logging.disable()
dialect = sys.argv[1].replace("mssql", "tsql")

def by_sqlglot(statement):
    try:
        return not sqlglot.parse_one(statement, read=dialect).find(sqlglot.exp.Command)
    except (ValueError, sqlglot.errors.SqlglotError):
        return False

linter = Linter(dialect=dialect)
for statement in sys.argv[2:]:
    if not by_sqlglot(statement) and linter.parse_string(statement.rstrip(";") + ";\n").violations:
        print(statement.splitlines()[0])
"#;

#[test]
fn systems_with_no_server_here_get_statements_that_parse() {
    let unknown = ["mssql", "oracle", "db2", "snowflake", "redshift", "hive"].map(|dialect| {
        let statements = statements(dialect);
        python(PARSE, &[dialect].into_iter().chain(statements.iter().map(String::as_str)).collect::<Vec<_>>())
    });
    // sqlglot has no Db2, and sqlfluff's lacks these.
    let is_beyond_both =
        |line: &str| ["SET DATA TYPE", "SET NOT NULL", "RENAME COLUMN"].iter().any(|words| line.contains(words));
    let [mssql, oracle, db2, snowflake, redshift, hive] = unknown;
    assert_eq!([mssql, oracle, snowflake, redshift, hive].concat(), "");
    assert!(db2.lines().all(is_beyond_both), "{db2}");
}
