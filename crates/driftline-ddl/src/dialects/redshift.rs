//! Amazon Redshift.

use super::standard;
use crate::definition::CHAR_BYTES;
use crate::spec::*;
use crate::{Identifier, QualifiedName};

const IF_REPLACED: &[CatalogueCheck] = &[
    (
        "a masking policy",
        "svv_attached_masking_policy where schema_name = $schema and table_name = $name
        and position($column in input_columns || output_columns) > 0",
    ),
    ("row-level security", "svv_rls_relation where relschema = $schema and relname = $name and is_rls_on"),
    (
        "a grant",
        "svv_column_privileges
        where namespace_name = $schema and relation_name = $name and column_name = $column",
    ),
    (
        "a constraint",
        "pg_catalog.pg_constraint, pg_catalog.pg_attribute
        where attrelid = $table::regclass and attname = $column and conrelid = attrelid and attnum = any (conkey)",
    ),
    (
        "a view or a policy",
        "pg_catalog.pg_depend, pg_catalog.pg_attribute where attrelid = $table::regclass
        and attname = $column and refobjid = attrelid and refobjsubid = attnum and deptype = 'n'",
    ),
    (
        "a distribution or sort key",
        "pg_catalog.pg_attribute
        where attrelid = $table::regclass and attname = $column and (attisdistkey or attsortkeyord <> 0)",
    ),
];

pub(super) struct Redshift;

impl SqlDialect for Redshift {
    fn names(&self) -> Names {
        Names {
            quotes: ["\"", "\""],
            longest: Length::Bytes(127),
            unquoted: Case::AsciiLower,
            column_case: Case::AsciiLower,
            table_case: TableCase::Heeded,
            allows: |_| true,
            allows_in_table: |_| true,
            system_columns: &["cmax", "cmin", "ctid", "deletexid", "insertxid", "oid", "tableoid", "xmax", "xmin"],
            most_parts: 3,
            has_schemas: true,
            search_path: None,
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "BOOLEAN",
            integers: ["SMALLINT", "INTEGER", "BIGINT"],
            floats: ["REAL", "DOUBLE PRECISION"],
            decimal: |precision, scale| (scale <= 37).then(|| format!("DECIMAL({precision},{scale})")),
            unsized_decimal: None,
            varchar: |chars| (chars <= 16_383).then(|| format!("VARCHAR({})", CHAR_BYTES * chars)),
            varchar_counts_bytes: true,
            text: "VARCHAR(65535)",
            most_text_bytes: Some(65_535),
            compares_text: true,
            binary: "VARBYTE(16777216)",
            date: "DATE",
            time: Some("TIME"),
            timestamp: "TIMESTAMP",
            timestamp_tz: "TIMESTAMPTZ",
            json: Some("SUPER"),
            nested: Nested::Documents { list: "SUPER", record: "SUPER" },
            in_key: |_| None,
            casts_to_text: standard::casts_to_text,
            keeps: Keeps { nul: false, empty_text: true, nan: true, infinity: true },
            stand_ins: StandIns { instants: false, booleans: false, integers: false },
            defaults: Some(Defaults { takes_json: false, ..standard::DEFAULTS }),
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Any,
            most_columns: 1600,
            most_key_columns: usize::MAX,
            key_bytes: None,
            rows: &[],
            row_format: None,
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            // Most is, but a column can be made longer only outside a transaction.
            is_transactional: false,
            has_constraints: true,
            create_schema,
            if_absent: IfAbsent::Clause,
            table_options: |_| String::new(),
            declare: standard::declare,
            comments: Comments::Statement(standard::comment_on),
            add_column: standard::add_column,
            drop_not_null: None,
            keep_qualities: |_, _| (),
            keeps_default: |_| true,
            replacement: Some(Replacement {
                steps: Steps::InOwnTransaction,
                convert: standard::cast,
                rename_column: standard::rename_column,
            }),
            reorganize: None,
            obstacles: Obstacles::Listed(
                |_, _, is_replaced| if is_replaced { IF_REPLACED.to_vec() } else { Vec::new() },
            ),
            dependent_view: None,
            rename_table: standard::rename_table,
            swap_tables: None,
            migration: None,
            lock_timeout: None,
        }
    }

    fn dml(&self) -> Dml {
        Dml {
            first_row: standard::limit_one,
            count: "COUNT",
            prefers_not_in: false,
            // Two transactions that read and write a table, even in different rows, must take turns or one is aborted.
            lock_own_tables: Some(|tables| format!("LOCK {tables}")),
            allow_deletes: None,
            create_stage: standard::create_stage,
            before_merge: BeforeMerge::Nothing,
            update: UpdateSyntax::From,
            update_count: UpdateCount::Exact,
            has_local_timestamps: false,
            exact_text: Some(|text| format!("MD5({text} || '.')")),
            padded_length: Some(|text| format!("OCTET_LENGTH({text})")),
            point_and_digits: standard::point_and_digits,
            odbc: None,
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        None
    }

    fn string(&self, text: &str) -> String {
        standard::escaped_string(text)
    }

    fn alter_type(&self, change: &TypeChange) -> Option<Vec<String>> {
        let TypeChange { old, new: ColumnSql { name, definition: new, .. }, is_empty, .. } = change;
        let is_lengthened = self.types().is_text(&old.holds) && self.types().is_text(&new.holds);
        let is_possible = !is_empty && is_lengthened && old.default.is_none() && !old.primary_key;
        is_possible.then(|| vec![change.alter(&format!("ALTER COLUMN {name} TYPE {}", new.collated_type()))])
    }
}

/// The standard view shows only the schemas that the login owns.
fn create_schema(table: &QualifiedName, schema: &Identifier) -> Option<Probe> {
    Some(Probe {
        query: format!("select 1 from pg_catalog.pg_namespace where nspname = {}", Redshift.text(&schema.name)),
        statement: format!("CREATE SCHEMA IF NOT EXISTS {}{schema}", table.database_prefix()),
    })
}
