//! What a migration did, or would do.

use driftline::{MigrationKind, MigrationStep, Report, Status};

use super::report::statements;
use super::{counted, printable};

pub(crate) fn migration(report: &Report) -> String {
    let heading = match (report.status, report.load_id) {
        (Status::Migrated, Some(load)) => format!("Load {load} migrated the table"),
        (Status::Passed, _) => "Passed: the table would be migrated".into(),
        (Status::Unchanged, _) => "Nothing to migrate".into(),
        _ => return String::new(),
    };
    let steps: String = report.migration.iter().map(|step| format!("  {}\n", printable(&step_words(step)))).collect();
    format!("{heading}\n{steps}{}", statements(&report.statements))
}

pub(crate) fn step_words(step: &MigrationStep) -> String {
    let MigrationStep { kind, column, .. } = step;
    let from = step.from.as_deref().unwrap_or_default();
    let to = step.to.as_deref().unwrap_or_default();
    let rows = counted(step.rows.unwrap_or(0), "row");
    let what = match kind {
        MigrationKind::Renamed => format!("{from} to {to}"),
        MigrationKind::Joined => format!("{from} into {to}"),
        MigrationKind::Cast => format!("{column} from {from} to {to}"),
        MigrationKind::Added => format!("{column} as {to}"),
        MigrationKind::Filled => format!("{column} with {to} in {rows}"),
        MigrationKind::Derived => format!("{column} by {to} in {rows}"),
        _ => column.clone(),
    };
    let section = step.section.as_ref().map(|section| format!("{section}: ")).unwrap_or_default();
    format!("{section}{kind} {what}")
}
