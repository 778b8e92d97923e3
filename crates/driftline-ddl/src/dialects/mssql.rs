//! SQL Server.

use super::standard;
use crate::spec::*;
use crate::{Definition, Identifier, QualifiedName};

const FOREIGN_KEYS: &str = "
    SELECT k.name, OBJECT_SCHEMA_NAME(k.parent_object_id), OBJECT_NAME(k.parent_object_id),
           COL_NAME(k.parent_object_id, c.parent_column_id),
           OBJECT_SCHEMA_NAME(k.referenced_object_id), OBJECT_NAME(k.referenced_object_id),
           COL_NAME(k.referenced_object_id, c.referenced_column_id),
           k.delete_referential_action_desc, k.update_referential_action_desc, 0, 0,
           HAS_PERMS_BY_NAME(QUOTENAME(OBJECT_SCHEMA_NAME(k.parent_object_id)) + '.'
               + QUOTENAME(OBJECT_NAME(k.parent_object_id)), 'OBJECT', 'ALTER')
    FROM sys.foreign_keys k
    JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id
    WHERE k.is_disabled = 0
    ORDER BY k.object_id, c.constraint_column_id";

/// `ALTER COLUMN` takes a mask off too.
const IF_ALTERED: &[CatalogueCheck] =
    &[("a mask", "sys.masked_columns where object_id = object_id($table) and name = $column and is_masked = 1")];

/// SQL Server changes nothing but the length of text under these.
const IF_CONVERTED: &[CatalogueCheck] = &[
    ("an index", "sys.index_columns where object_id = object_id($table) and col_name(object_id, column_id) = $column"),
    (
        "a foreign key",
        "sys.foreign_key_columns
        where parent_object_id = object_id($table) and col_name(parent_object_id, parent_column_id) = $column",
    ),
    (
        "a check",
        "sys.check_constraints
        where parent_object_id = object_id($table) and col_name(parent_object_id, parent_column_id) = $column",
    ),
];

const IF_REPLACED: &[CatalogueCheck] = &[(
    "a grant",
    "sys.database_permissions
    where class = 1 and major_id = object_id($table) and col_name(major_id, minor_id) = $column",
)];

pub(super) struct Mssql;

impl SqlDialect for Mssql {
    fn names(&self) -> Names {
        Names {
            quotes: ["[", "]"],
            longest: Length::Utf16(128),
            unquoted: Case::Kept,
            column_case: Case::Lower,
            table_case: TableCase::Ignored,
            allows: |_| true,
            allows_in_table: |_| true,
            system_columns: &[],
            most_parts: 3,
            has_schemas: true,
            search_path: None,
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "BIT",
            integers: ["SMALLINT", "INTEGER", "BIGINT"],
            floats: ["REAL", "FLOAT"],
            decimal: |precision, scale| Some(format!("DECIMAL({precision},{scale})")),
            unsized_decimal: None,
            // A character past U+FFFF counts twice.
            varchar: |chars| (chars <= 2000).then(|| format!("NVARCHAR({})", 2 * chars)),
            varchar_counts_bytes: false,
            text: "NVARCHAR(MAX)",
            most_text_bytes: None,
            compares_text: true,
            binary: "VARBINARY(MAX)",
            date: "DATE",
            time: Some("TIME(6)"),
            timestamp: "DATETIME2(6)",
            timestamp_tz: "DATETIMEOFFSET(6)",
            json: None,
            nested: Nested::Text,
            in_key: |_| None,
            casts_to_text: standard::casts_to_text,
            keeps: Keeps { nul: true, empty_text: true, nan: false, infinity: false },
            stand_ins: StandIns { instants: false, booleans: false, integers: false },
            defaults: Some(Defaults { booleans: ["0", "1"], date: text, time: text, ..standard::DEFAULTS }),
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Utf16(3750),
            most_columns: 1024,
            most_key_columns: 32,
            key_bytes: Some(KeyBytes { most: 900, overhead: 0, varbinary: ("VARBINARY", 8000) }),
            rows: &[],
            row_format: None,
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            is_transactional: true,
            has_constraints: true,
            create_schema,
            if_absent: IfAbsent::Wrapped(|table, create| format!("IF {} IS NULL\n{create}", object_id(table))),
            table_options: |_| String::new(),
            declare: |column, _| format!("{}{}{}", collated_type(column), column.default_clause(), nullability(column)),
            comments: Comments::Statement(extended_property),
            add_column: |declaration| format!("ADD {declaration}"),
            drop_not_null: Some(|column| format!("ALTER COLUMN {} {} NULL", column.name, column.definition.sql_type)),
            keep_qualities: |_, _| (),
            keeps_default: |_| true,
            replacement: Some(Replacement { steps: Steps::InLoadTransaction, convert: standard::cast, rename_column }),
            reorganize: None,
            obstacles: Obstacles::Listed(obstacles),
            dependent_view: None,
            rename_table: |from, to| format!("EXEC sp_rename {}, {}", text(&from.to_string()), text(&to.table.name)),
            swap_tables: None,
            migration: None,
            lock_timeout: None,
        }
    }

    fn dml(&self) -> Dml {
        Dml {
            first_row: |rows| format!("SELECT TOP 1 1 FROM {rows}"),
            count: "COUNT_BIG",
            prefers_not_in: false,
            lock_own_tables: None,
            allow_deletes: None,
            create_stage: |sql| format!("{} INTO {} {}", sql.select, sql.stage, sql.from),
            before_merge: BeforeMerge::Nothing,
            update: UpdateSyntax::From,
            update_count: UpdateCount::Exact,
            has_local_timestamps: false,
            exact_text: Some(|text| format!("CAST({text} AS VARBINARY(8000))")),
            padded_length: Some(|text| format!("DATALENGTH({text})")),
            point_and_digits: standard::point_and_digits,
            odbc: Some(OdbcDriver::Mssql),
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        Some(ForeignKeys {
            list: FOREIGN_KEYS,
            inheritance: None,
            hidden: None,
            deferral: Deferral::PerKey {
                off: |key| format!("NOCHECK CONSTRAINT {key}"),
                on: |key| format!("WITH CHECK CHECK CONSTRAINT {key}"),
            },
            lock: TableLock::Query(|table| format!("SELECT TOP 1 1 FROM {table} WITH (TABLOCKX, HOLDLOCK)")),
            lacks_index: None,
            delete_together: None,
        })
    }

    fn string(&self, text: &str) -> String {
        // The server drops a backslash and the line end after it, so it gets a pair to drop.
        format!("N{}", standard::string(text).replace("\\\n", "\\\\\n\n").replace("\\\r\n", "\\\\\r\n\r\n"))
    }

    fn alter_type(&self, change: &TypeChange) -> Option<Vec<String>> {
        let TypeChange { table, old, new: ColumnSql { name, definition: new, .. }, is_empty } = change;
        let is_lengthened = change.is_same_kind() && self.types().is_text(&new.holds);
        if *is_empty || (old.primary_key && !is_lengthened) {
            return None;
        }
        let alter = change.alter(&format!("ALTER COLUMN {name} {}{}", collated_type(new), nullability(new)));
        // A default, whose name the server chose, is in the way of more than a change of size.
        let is_resized = change.is_same_kind() && !new.sql_type.ends_with("(MAX)");
        Some(match &old.default {
            Some(default) if !is_resized => {
                vec![drop_default(table, name), alter, change.alter(&format!("ADD DEFAULT {default} FOR {name}"))]
            }
            _ => vec![alter],
        })
    }
}

fn text(text: &str) -> String {
    Mssql.text(text)
}

fn create_schema(_: &QualifiedName, schema: &Identifier) -> Option<Probe> {
    let query = format!("select 1 from sys.schemas where name = {}", text(&schema.name));
    Some(Probe { query, statement: format!("CREATE SCHEMA {schema}") })
}

/// The usual collations take `a` and `A` for the same key.
fn collated_type(column: &Definition) -> String {
    let is_text_key = column.primary_key && column.has_text() && column.sql_type.starts_with("NVARCHAR");
    if is_text_key && column.attributes.is_empty() {
        return format!("{} COLLATE Latin1_General_100_BIN2", column.sql_type);
    }
    column.collated_type()
}

/// What holds if neither is said depends on the session.
fn nullability(column: &Definition) -> &'static str {
    if column.nullable { " NULL" } else { " NOT NULL" }
}

/// `sys`, in the table's database.
fn system_schema(table: &QualifiedName) -> String {
    format!("{}sys", table.database_prefix())
}

fn object_id(table: &QualifiedName) -> String {
    format!("OBJECT_ID({})", text(&table.to_string()))
}

fn column_id(table: &QualifiedName, column: &Identifier) -> String {
    let system = system_schema(table);
    let object = object_id(table);
    format!("(SELECT column_id FROM {system}.columns WHERE object_id = {object} AND name = {})", text(&column.name))
}

fn extended_property(table: &QualifiedName, column: Option<&Identifier>, comment: &str) -> String {
    let system = system_schema(table);
    let object = object_id(table);
    let level = column.map(|column| format!(", N'COLUMN', {}", text(&column.name))).unwrap_or_default();
    let schema = table.schema.as_ref().map_or("@schema".into(), |schema| text(&schema.name));
    let mut add = format!(
        "EXEC {system}.sp_addextendedproperty N'MS_Description', {comment}, N'SCHEMA', {schema}, N'TABLE', {}{level}",
        text(&table.table.name)
    );
    if table.schema.is_none() {
        // An argument cannot be a call. In a batch of its own, the variable clashes with no other.
        add = format!("EXEC ({})", text(&format!("DECLARE @schema sysname = OBJECT_SCHEMA_NAME({object}); {add}")));
    }
    let column = column.map_or("0".into(), |column| column_id(table, column));
    format!(
        "IF NOT EXISTS (SELECT 1 FROM {system}.extended_properties WHERE class = 1 AND major_id = {object} \
         AND minor_id = {column} AND name = N'MS_Description')\n{add}"
    )
}

fn drop_default(table: &QualifiedName, column: &Identifier) -> String {
    let find = format!(
        "SELECT {} + QUOTENAME(name) FROM {}.default_constraints WHERE parent_object_id = {} AND parent_column_id = {}",
        text(&format!("ALTER TABLE {table} DROP CONSTRAINT ")),
        system_schema(table),
        object_id(table),
        column_id(table, column)
    );
    format!("EXEC ({})", text(&format!("DECLARE @drop NVARCHAR(MAX) = ({find}); EXEC (@drop)")))
}

fn rename_column(table: &QualifiedName, from: &Identifier, to: &Identifier) -> String {
    let from = text(&format!("{table}.{from}"));
    format!("EXEC {}.sp_rename {from}, {}, N'COLUMN'", system_schema(table), text(&to.name))
}

fn obstacles(old: &Definition, new: &Definition, is_replaced: bool) -> Vec<CatalogueCheck> {
    if is_replaced {
        [IF_ALTERED, IF_CONVERTED, IF_REPLACED].concat()
    } else if old.kind().starts_with("NVARCHAR") && new.declared_bytes().is_some() {
        IF_ALTERED.to_vec()
    } else {
        [IF_ALTERED, IF_CONVERTED].concat()
    }
}
