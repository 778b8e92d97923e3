//! One suite for the lake and every warehouse.

mod changes;
mod loading;
mod merge_order;
mod other_programs;
mod replace_by;
mod replay;
mod restating;
mod snapshots;
mod unique;
mod versions;

use driftline_testing::TestDatabase;

use crate::support::{Run, Scratch, fields};

/// A scratch folder, and the table `t` to load its `drops` into.
pub(crate) struct Target {
    pub scratch: Scratch,
    /// `None` for the lake.
    pub database: Option<TestDatabase>,
    address: String,
}

impl Target {
    pub(crate) fn lake() -> Self {
        Self { scratch: Scratch::new(), database: None, address: "lake".into() }
    }

    pub(crate) fn direct(database: TestDatabase) -> Self {
        Self { scratch: Scratch::new(), address: database.url(), database: Some(database) }
    }

    pub(crate) fn through_odbc(database: TestDatabase) -> Self {
        Self { scratch: Scratch::new(), address: database.odbc(), database: Some(database) }
    }

    /// The target follows `before`. The contract is given if there is one and the words ask for it with `+`.
    pub(crate) fn command(&self, before: &str, after: &str) -> std::process::Command {
        let contract = if self.scratch.path("contract.yaml").exists() { "--contract contract.yaml" } else { "" };
        let mut command = self.scratch.command(before);
        command.arg(&self.address).args(after.replace('+', contract).split_whitespace());
        command.args(self.database.iter().filter(|_| !after.contains("--table")).flat_map(|_| ["--table", "t"]));
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, before: &str, after: &str) -> Run {
        Run::of(self.command(before, after).output().unwrap())
    }

    #[track_caller]
    pub(crate) fn load(&self, flags: &str) -> Run {
        self.run("load drops", &format!("--json + {flags}"))
    }

    #[track_caller]
    pub(crate) fn deliver(&self, name: &str, content: &str, flags: &str) -> Run {
        self.scratch.write(&format!("drops/{name}"), content);
        self.load(flags)
    }

    /// The rows of a query of `t`, or of a section's `t_<name>`, with commas between values and nothing for a null.
    #[track_caller]
    pub(crate) fn query(&self, sql: &str) -> Vec<String> {
        let Some(database) = &self.database else {
            let source = |word: &str| {
                if word == "t" {
                    "'lake'".into()
                } else {
                    word.strip_prefix("t_").map_or(word.into(), |section| format!("'lake/{section}'"))
                }
            };
            return self.scratch.query(&sql.split(' ').map(source).collect::<Vec<String>>().join(" "));
        };
        database.query(sql).iter().map(|row| row.replace('|', ",").replace("null", "")).collect()
    }

    #[track_caller]
    pub(crate) fn execute(&self, sql: &str) {
        self.database.as_ref().unwrap().execute(sql);
    }

    /// These fields of each object that a command lists.
    #[track_caller]
    pub(crate) fn listed(&self, command: &str, keys: &str) -> Vec<String> {
        let listed = self.run(command, "--json").succeeds().json();
        listed.as_array().unwrap().iter().map(|object| fields(object, keys)).collect()
    }
}

/// A test of each case on each target.
macro_rules! on_targets {
    ([$($(#[$attribute:meta])* $name:ident = $target:expr),+ $(,)?] $cases:tt) => {
        $(mod $name {
            use super::*;
            $crate::targets::on_targets!(@cases [$(#[$attribute])*] $target; $cases);
        })+
    };
    (@cases $attributes:tt $target:expr; [$($case:ident),+ $(,)?]) => {
        $($crate::targets::on_targets!(@case $attributes $target; $case);)+
    };
    (@case [$(#[$attribute:meta])*] $target:expr; $case:ident) => {
        #[test]
        $(#[$attribute])*
        fn $case() {
            super::$case(&$target);
        }
    };
    (servers $cases:tt $($more:tt)*) => {
        $crate::targets::on_targets!([
            postgres = Target::direct(driftline_testing::TestDatabase::postgres()),
            mariadb = Target::direct(driftline_testing::TestDatabase::mariadb()),
            #[ignore = "needs scripts/test --heavy"]
            mysql8 = Target::direct(driftline_testing::TestDatabase::mysql8()),
            sqlite = Target::direct(driftline_testing::TestDatabase::sqlite()),
            postgres_odbc = Target::through_odbc(driftline_testing::TestDatabase::postgres()),
            mariadb_odbc = Target::through_odbc(driftline_testing::TestDatabase::mariadb()),
            $($more)*
        ] $cases);
    };
    (all $cases:tt) => {
        $crate::targets::on_targets!(servers $cases
            lake = Target::lake(),
            snowflake = Target::direct(driftline_testing::TestDatabase::snowflake()));
    };
}
pub(crate) use on_targets;
