//! The three tables that Driftline keeps beside its targets. Their columns are a stored format.

use driftline_core::{Column, Result, Type};
use driftline_db::{LiveColumn, LiveTable, Warehouse};
use driftline_ddl::{Dialect, Rules, Table, TableName};

#[derive(Clone, Debug)]
pub(super) struct MetadataTables {
    /// For each target, its counters and documents.
    pub state: LiveTable,
    pub loads: LiveTable,
    pub rejects: LiveTable,
}

const NAMES: [&str; 3] = ["_driftline_state", "_driftline_loads", "_driftline_rejects"];
/// As long as every system can index beside the key's other column.
const TABLE_NAME: Type = Type::String(Some(190));

/// Oracle and Db2 cannot compare unbounded text.
pub(crate) fn file_name_type(dialect: Dialect) -> Type {
    if dialect.spec().types().compares_text { Type::TEXT } else { Type::String(Some(1000)) }
}

/// A reject's place among those of its load.
const REJECT_NUMBER: &str = "reject_number";
pub(super) const REASON_CODE: &str = "reason_code";
pub(super) const REASON_CODE_TYPE: Type = Type::String(Some(64));

/// With the names of the key's columns.
fn layout(name: &str, dialect: Dialect) -> (Vec<(&'static str, Type)>, &'static [&'static str]) {
    use Type::{Int64, TimestampTz};
    const TEXT: Type = Type::TEXT;
    const WORD: Type = Type::String(Some(16));
    let table_key = ("table_name", TABLE_NAME);
    match name {
        "_driftline_state" => (
            vec![table_key, ("kind", WORD), ("last_load", Int64), ("revision", Int64), ("content", TEXT)],
            &["table_name", "kind"],
        ),
        "_driftline_loads" => {
            let about = [("load_id", Int64), ("loaded_at", TimestampTz), ("job", TEXT), ("status", WORD)];
            let counts = [("rows_loaded", Int64), ("rows_rejected", Int64), ("revision", Int64), ("committed", Int64)];
            (
                [table_key].into_iter().chain(about).chain(counts).chain([("record", TEXT)]).collect(),
                &["table_name", "load_id"],
            )
        }
        _ => {
            let about = [
                ("job", TEXT),
                ("load_id", Int64),
                ("loaded_at", TimestampTz),
                ("source_file", file_name_type(dialect)),
            ];
            let row = [("row_number", Int64), ("raw_line", TEXT), ("column_name", TEXT), ("reason", TEXT)];
            let rest = [table_key, ("raw_json", TEXT), (REJECT_NUMBER, Int64), (REASON_CODE, REASON_CODE_TYPE)];
            (about.into_iter().chain(row).chain(rest).collect(), &["table_name", "load_id", REJECT_NUMBER])
        }
    }
}

impl MetadataTables {
    /// A table of rejects in format 1 may have no such column, and no key.
    pub(super) fn reject_number(&self) -> Option<&LiveColumn> {
        self.rejects_column(REJECT_NUMBER)
    }

    /// A table of rejects in any format may have no such column.
    pub(super) fn reason_code(&self) -> Option<&LiveColumn> {
        self.rejects_column(REASON_CODE)
    }

    fn rejects_column(&self, name: &str) -> Option<&LiveColumn> {
        self.rejects.columns.iter().find(|column| column.definition.name.eq_ignore_ascii_case(name))
    }

    /// `None` unless all are there.
    pub(super) async fn find(database: &dyn Warehouse, beside: &TableName) -> Result<Option<Self>> {
        let mut found = Vec::new();
        for name in NAMES {
            let Some(table) = database.describe(&beside.beside(name)).await? else { return Ok(None) };
            found.push(table);
        }
        Ok(<[_; 3]>::try_from(found).ok().map(|[state, loads, rejects]| Self { state, loads, rejects }))
    }

    /// Loaders that race here can fail each other's statements, so an error counts only if its object is still missing.
    pub(super) async fn create(database: &dyn Warehouse, beside: &TableName) -> Result<()> {
        if let Some(create) = database.missing_schema(beside).await?
            && let Err(error) = database.execute(&create).await
            && database.missing_schema(beside).await?.is_some()
        {
            return Err(error);
        }
        for name in NAMES {
            let (columns, key) = layout(name, database.dialect());
            let column = |(name, ty): (&str, Type)| {
                let mut column = Column::new(name, ty);
                column.key = key.contains(&name);
                column
            };
            let columns: Vec<_> = columns.into_iter().map(column).collect();
            let table = Table::design(beside.beside(name), &columns, Rules { primary_key: true, ..Rules::default() })?;
            for statement in table.create_if_absent() {
                if let Err(error) = database.execute(&statement).await
                    && database.describe(&table.name).await?.is_none()
                {
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}
