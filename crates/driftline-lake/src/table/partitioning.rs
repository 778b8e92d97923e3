//! Which columns a table is partitioned by, and the folders that its files go to.

use driftline_core::target::{TableChange, TableState};
use driftline_core::{Column, Error, ErrorCode, NewNames, Opt, Result};

use crate::write::partitions::{find_column, folder_name, given_names, partition_positions};

/// File systems allow 255 bytes. Readers take the values from the log, so a name may be cut short.
const MOST_FOLDER_BYTES: usize = 160;

/// How a load wants its table's files divided.
#[derive(Clone, Debug, Default)]
pub struct Partitioning {
    /// As the user spelled them. With none, a table stays divided as it is, and with only a blank one it is undivided.
    pub columns: Vec<String>,
    /// The load replaces every row, so the table may be divided in another way than it was.
    pub may_change: bool,
}

impl Partitioning {
    /// What leaves each table divided by the same values, once its columns have these names.
    pub(crate) fn after_migration(tables: &[TableState], names: &[NewNames]) -> Result<Self> {
        let mut divisions = Vec::new();
        for (table, names) in tables.iter().zip(names) {
            let before = table.files.as_ref().map_or(&[][..], |files| &files.partition_columns);
            let mut after = Vec::new();
            for name in before.iter().filter_map(|name| names.get(name)) {
                if !after.contains(name) {
                    after.push(name.clone());
                }
            }
            divisions.push((after != before, after, names));
        }
        let Some((_, named, _)) = divisions.iter().find(|(changes, ..)| *changes) else { return Ok(Self::default()) };
        let lacks_one = |names: &NewNames| named.iter().any(|name| names.values().all(|own| own != name));
        if !divisions.iter().all(|(changes, after, names)| after == named || (!changes && lacks_one(names))) {
            let cause = "a partition column would be renamed or dropped, and the sections are not partitioned alike";
            return Err(Error::new(ErrorCode::UnsupportedTarget, cause).with_hint(format!(
                "load every file with {} and {}",
                Opt::Mode.with("recreate"),
                Opt::PartitionBy
            )));
        }
        Ok(Self { columns: if named.is_empty() { vec![String::new()] } else { named.clone() }, may_change: true })
    }

    /// The positions of the partition columns, once `table` has these columns. Of several tables, one that lacks
    /// a named column stays as it is.
    pub(crate) fn positions(
        &self,
        table: &TableState,
        columns: &[Column],
        is_one_of_several: bool,
    ) -> Result<Vec<usize>> {
        let held = table.files.as_ref().map(|files| files.partition_columns.as_slice());
        let named = given_names(&self.columns);
        if self.columns.is_empty() || is_one_of_several && !has_all(columns, &named) {
            let held = held.unwrap_or_default();
            return partition_positions(held, columns).map_err(|error| {
                let remedy = format!(
                    "with {}, {} gives it other columns, and {} none",
                    Opt::Mode.with("replace"),
                    Opt::PartitionBy,
                    Opt::PartitionBy.with("''")
                );
                error.with_hint(format!("the table is {}; {remedy}", described(held)))
            });
        }
        let name_of =
            |name: &String| find_column(name, columns).map_or(name, |position| &columns[position].name).clone();
        let named: Vec<String> = named.iter().map(name_of).collect();
        match held.filter(|held| !self.may_change && *held != named) {
            None => partition_positions(&named, columns),
            Some(held) => Err(Error::new(
                ErrorCode::ConflictingOptions,
                format!("the table is {}, and this load would make it {}", described(held), described(&named)),
            )
            .with_hint(format!(
                "leave out {}, or load every file again with {}",
                Opt::PartitionBy,
                Opt::Mode.with("replace")
            ))),
        }
    }

    /// Refuses what the tables cannot be, once they have these columns.
    pub(crate) fn check(&self, tables: &[TableState], changes: &[TableChange]) -> Result<()> {
        // A name that no table has is a mistake.
        let is_lenient =
            changes.len() > 1 && changes.iter().any(|change| has_all(&change.columns, &given_names(&self.columns)));
        tables
            .iter()
            .zip(changes)
            .try_for_each(|(table, change)| self.positions(table, &change.columns, is_lenient).map(drop))
    }

    /// Refuses another partitioning before any file is read, and also if there is none to read.
    pub(crate) fn check_unchanged(&self, tables: &[TableState]) -> Result<()> {
        if self.may_change || self.columns.is_empty() {
            return Ok(());
        }
        let mut existing = tables.iter().filter_map(|table| Some((table, table.columns.as_ref()?)));
        existing.try_for_each(|(table, columns)| self.positions(table, columns, tables.len() > 1).map(drop))
    }
}

fn has_all(columns: &[Column], names: &[String]) -> bool {
    names.iter().all(|name| find_column(name, columns).is_some())
}

fn described(columns: &[String]) -> String {
    if columns.is_empty() { "unpartitioned".into() } else { format!("partitioned by `{}`", columns.join("`, `")) }
}

/// The folders of a partition, each followed by a slash.
pub(crate) fn folders(columns: &[String], values: &[Option<String>]) -> String {
    let folder = |(column, value): (&String, &Option<String>)| {
        let name = folder_name(column, value.as_deref());
        let short = &name[..name.floor_char_boundary(MOST_FOLDER_BYTES)];
        format!("{short}{}/", if short.len() < name.len() { "=" } else { "" })
    };
    columns.iter().zip(values).map(folder).collect()
}

pub(crate) fn is_partition_folder(name: &str) -> bool {
    name.contains('=')
}
