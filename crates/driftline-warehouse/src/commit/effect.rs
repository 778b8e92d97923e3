//! What a load does to the rows that one table already has.

use std::collections::BTreeMap;

use driftline_core::ledger::LedgerEntry;
use driftline_ddl::{Definition, Dialect, TableName};

use crate::merge::{constant, same_value};
use crate::sql::MOST_LISTED;

#[derive(Debug)]
pub(crate) struct Effect {
    /// As the catalogue has it, if it exists.
    pub table: TableName,
    pub removed: Removed,
    pub merge: Option<Staging>,
    pub listed: Option<Listed>,
    /// Its columns change.
    pub is_altered: bool,
}

/// New rows go to a staging table first, and are matched with the stored ones by key.
#[derive(Debug)]
pub(crate) struct Staging {
    pub stage: TableName,
    /// As the catalogue has them.
    pub key: Vec<Definition>,
}

/// The values of the rows that are deleted go to a staging table of their own.
#[derive(Debug)]
pub(crate) struct Listed {
    pub staging: Staging,
    /// For each of its columns, whether a value is null.
    pub has_nulls: Vec<bool>,
    /// `None` until that table is filled.
    pub phase: Option<Phase>,
}

impl Listed {
    fn condition(&self, dialect: Dialect, alias: &str) -> String {
        let Staging { stage, key } = &self.staging;
        let names: Vec<String> = key.iter().map(|column| dialect.quote(&column.name)).collect();
        if dialect.spec().dml().prefers_not_in && !self.has_nulls.contains(&true) {
            let stored: Vec<String> = names.iter().map(|name| format!("{alias}.{name}")).collect();
            return format!("({}) IN (SELECT {} FROM {stage})", stored.join(", "), names.join(", "));
        }
        let is_same = |((column, name), has_nulls): ((&Definition, &String), &bool)| {
            let same = same_value(dialect, column, &format!("{alias}.{name}"), &format!("listed.{name}"));
            if *has_nulls { format!("({same} OR {alias}.{name} IS NULL AND listed.{name} IS NULL)") } else { same }
        };
        let equal: Vec<String> = key.iter().zip(&names).zip(&self.has_nulls).map(is_same).collect();
        format!("EXISTS (SELECT 1 FROM {stage} listed WHERE {})", equal.join(" AND "))
    }
}

#[derive(Debug)]
pub(crate) enum Removed {
    Nothing,
    /// The rows of restated or unloaded files.
    Retired(Retired),
    AllRows,
    /// Those whose keys are not in the staging table. So a table is replaced while other rows refer to it.
    Unmatched,
    Table,
}

/// When rows are deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    BeforeInserting,
    AfterInserting,
}

#[derive(Debug)]
pub(crate) struct Retired {
    load_column: String,
    /// A row from a database has no `_source_file`.
    file_column: Option<String>,
    files_by_load: BTreeMap<u64, Vec<String>>,
}

impl Retired {
    pub(crate) fn new(entries: &[&LedgerEntry], load_column: &str, file_column: Option<&str>) -> Self {
        let mut files_by_load: BTreeMap<u64, Vec<String>> = BTreeMap::new();
        for entry in entries {
            files_by_load.entry(entry.load_id).or_default().extend(entry.source_files.iter().cloned());
        }
        Self { load_column: load_column.into(), file_column: file_column.map(String::from), files_by_load }
    }

    /// Between them, these conditions hold for the retired rows of `alias`.
    pub(crate) fn conditions(&self, dialect: Dialect, alias: &str) -> Vec<String> {
        let mut conditions = Vec::new();
        for (load_id, files) in &self.files_by_load {
            let is_of_load =
                format!("{alias}.{} {} {load_id}", dialect.quote(&self.load_column), dialect.operator("="));
            let Some(file_column) = &self.file_column else {
                conditions.push(is_of_load);
                continue;
            };
            for files in files.chunks(MOST_LISTED) {
                let list: Vec<String> = files.iter().map(|name| dialect.text(name)).collect();
                let column = dialect.quote(file_column);
                let is_listed = match dialect.spec().names().search_path {
                    // `IN` would take its `=` from the path.
                    Some(_) => format!("{} ANY (ARRAY[{}])", dialect.operator("="), list.join(", ")),
                    None => format!("IN ({})", list.join(", ")),
                };
                conditions.push(format!("{is_of_load} AND {alias}.{column} {is_listed}"));
            }
        }
        conditions
    }
}

impl Effect {
    /// Between them, these conditions hold for the rows of `alias` that are deleted in this phase.
    pub(crate) fn deleted(&self, phase: Phase, alias: &str) -> Vec<String> {
        let listed = self.listed.iter().filter(|listed| listed.phase == Some(phase));
        listed.map(|listed| listed.condition(self.table.dialect(), alias)).chain(self.removed(phase, alias)).collect()
    }

    fn removed(&self, phase: Phase, alias: &str) -> Vec<String> {
        let dialect = self.table.dialect();
        match (&self.removed, &self.merge, phase) {
            (Removed::AllRows, _, Phase::BeforeInserting) => vec![constant(dialect, true)],
            // In a merge, retired rows first pass on the columns that the new ones lack.
            (Removed::Retired(retired), None, Phase::BeforeInserting)
            | (Removed::Retired(retired), Some(_), Phase::AfterInserting) => retired.conditions(dialect, alias),
            (Removed::Unmatched, Some(Staging { stage, key }), Phase::AfterInserting) => {
                let names: Vec<String> = key.iter().map(|column| dialect.quote(&column.name)).collect();
                let is_same =
                    |(column, name)| same_value(dialect, column, &format!("{alias}.{name}"), &format!("staged.{name}"));
                let equal: Vec<String> = key.iter().zip(&names).map(is_same).collect();
                vec![if dialect.spec().dml().prefers_not_in {
                    let stored: Vec<String> = names.iter().map(|name| format!("{alias}.{name}")).collect();
                    format!("({}) NOT IN (SELECT {} FROM {stage})", stored.join(", "), names.join(", "))
                } else {
                    format!("NOT EXISTS (SELECT 1 FROM {stage} staged WHERE {})", equal.join(" AND "))
                }]
            }
            _ => Vec::new(),
        }
    }

    /// Whether any stored row may be deleted or updated.
    pub(crate) fn changes_rows(&self) -> bool {
        self.merge.is_some() || self.listed.is_some() || !matches!(self.removed, Removed::Nothing)
    }
}
