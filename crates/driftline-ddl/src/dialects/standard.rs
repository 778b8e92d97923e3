//! Answers that several dialects share. None applies unless a dialect names it.

use driftline_core::Type;

use crate::spec::{ColumnSql, Defaults, Length, StageSql, TableLock};
use crate::{Definition, Identifier, QualifiedName};

pub(super) const DEFAULTS: Defaults = Defaults {
    longest: Length::Any,
    booleans: ["FALSE", "TRUE"],
    takes_json: true,
    date: string,
    time: string,
    timestamp: string,
    timestamp_tz: |value| format!("'{value}+00:00'"),
};

pub(super) const LOCK_TABLE: TableLock = TableLock::Statement(|table| format!("LOCK TABLE {table} IN EXCLUSIVE MODE"));

pub(super) fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// For a system in which a backslash is an escape.
pub(super) fn escaped_string(text: &str) -> String {
    string(text).replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r").replace('\t', r"\t")
}

/// Floats would be rounded, and booleans spelled as no file spells them.
pub(super) fn casts_to_text(ty: &Type) -> bool {
    ty.digits().is_some() || matches!(ty, Type::String(_) | Type::Date)
}

pub(super) fn declare(column: &Definition, comment: &str) -> String {
    format!("{}{}{}{comment}", column.collated_type(), column.default_clause(), column.not_null_clause())
}

pub(super) fn comment_on(table: &QualifiedName, column: Option<&Identifier>, comment: &str) -> String {
    match column {
        Some(column) => format!("COMMENT ON COLUMN {table}.{column} IS {comment}"),
        None => format!("COMMENT ON TABLE {table} IS {comment}"),
    }
}

pub(super) fn add_column(declaration: &str) -> String {
    format!("ADD COLUMN {declaration}")
}

pub(super) fn drop_not_null(column: &ColumnSql) -> String {
    format!("ALTER COLUMN {} DROP NOT NULL", column.name)
}

pub(super) fn set_not_null(column: &Identifier) -> String {
    format!("ALTER COLUMN {column} SET NOT NULL")
}

pub(super) fn cast(new: &Definition, old: &Identifier) -> String {
    format!("CAST({old} AS {})", new.sql_type)
}

pub(super) fn rename_column(table: &QualifiedName, from: &Identifier, to: &Identifier) -> String {
    format!("ALTER TABLE {table} RENAME COLUMN {from} TO {to}")
}

pub(super) fn rename_table(from: &QualifiedName, to: &QualifiedName) -> String {
    format!("ALTER TABLE {from} RENAME TO {}", to.table)
}

pub(super) fn limit_one(rows: &str) -> String {
    format!("SELECT 1 FROM {rows} LIMIT 1")
}

pub(super) fn fetch_first(rows: &str) -> String {
    format!("SELECT 1 FROM {rows} FETCH FIRST 1 ROWS ONLY")
}

pub(super) fn create_stage(StageSql { stage, select, from, .. }: &StageSql) -> String {
    format!("CREATE TABLE {stage} AS {select} {from}")
}

pub(super) fn point_and_digits(text: &str) -> [String; 2] {
    [format!("POSITION('.' IN CONCAT({text}, '.'))"), format!("RPAD(REPLACE({text}, '.', ''), 40, '0')")]
}
