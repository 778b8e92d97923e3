//! Snowflake.

use driftline_core::Type;

use super::standard;
use crate::spec::*;
use crate::{Definition, Identifier, QualifiedName};

pub(super) struct Snowflake;

impl SqlDialect for Snowflake {
    fn names(&self) -> Names {
        Names {
            quotes: ["\"", "\""],
            longest: Length::Chars(255),
            unquoted: Case::Upper,
            column_case: Case::Kept,
            table_case: TableCase::Heeded,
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
            boolean: "BOOLEAN",
            integers: ["NUMBER(5,0)", "NUMBER(10,0)", "NUMBER(19,0)"],
            floats: ["FLOAT"; 2],
            decimal: |precision, scale| (scale <= 37).then(|| format!("NUMBER({precision},{scale})")),
            unsized_decimal: None,
            varchar: |chars| (chars <= 16_777_216).then(|| format!("VARCHAR({chars})")),
            varchar_counts_bytes: false,
            text: "VARCHAR",
            most_text_bytes: None,
            compares_text: true,
            binary: "BINARY",
            date: "DATE",
            time: Some("TIME(6)"),
            timestamp: "TIMESTAMP_NTZ(6)",
            timestamp_tz: "TIMESTAMP_TZ(6)",
            json: Some("VARIANT"),
            nested: Nested::Documents { list: "ARRAY", record: "OBJECT" },
            in_key: |_| None,
            casts_to_text: standard::casts_to_text,
            keeps: Keeps { nul: true, empty_text: true, nan: true, infinity: true },
            stand_ins: StandIns { instants: false, booleans: false, integers: true },
            defaults: Some(Defaults {
                takes_json: false,
                date: |value| format!("DATE '{value}'"),
                time: |value| format!("TIME '{value}'"),
                timestamp: |value| format!("'{value}'::TIMESTAMP_NTZ"),
                timestamp_tz: |value| format!("'{value} +00:00'::TIMESTAMP_TZ"),
                ..standard::DEFAULTS
            }),
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Any,
            most_columns: usize::MAX,
            most_key_columns: usize::MAX,
            key_bytes: None,
            rows: &[],
            row_format: None,
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            is_transactional: false,
            has_constraints: true,
            create_schema,
            if_absent: IfAbsent::Clause,
            table_options: |comment| comment.replacen("COMMENT", "COMMENT =", 1),
            declare: standard::declare,
            comments: Comments::Clause,
            add_column: standard::add_column,
            drop_not_null: Some(standard::drop_not_null),
            keep_qualities: |_, _| (),
            // A default must be of the column's own type, and for a new column a bare constant.
            keeps_default: |old| old.holds != Type::Date,
            replacement: Some(Replacement {
                steps: Steps::Renames { set_not_null: standard::set_not_null },
                convert: standard::cast,
                rename_column: standard::rename_column,
            }),
            reorganize: None,
            obstacles: Obstacles::PoliciesAndTags,
            dependent_view: None,
            rename_table: |from, to| format!("ALTER TABLE {from} RENAME TO {to}"),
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
            lock_own_tables: None,
            allow_deletes: None,
            create_stage: standard::create_stage,
            before_merge: BeforeMerge::Nothing,
            update: UpdateSyntax::From,
            update_count: UpdateCount::Exact,
            has_local_timestamps: false,
            exact_text: Some(|text| format!("MD5({text} || '.')")),
            padded_length: None,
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
        let ColumnSql { name, definition: new, .. } = &change.new;
        let scale = |column: &Definition| column.holds.digits().map(|(_, places)| places);
        let only_grows = change.is_same_kind() && (self.types().is_text(&new.holds) || scale(change.old) == scale(new));
        let action = format!("ALTER COLUMN {name} SET DATA TYPE {}", new.collated_type());
        (!change.is_empty && only_grows).then(|| vec![change.alter(&action)])
    }
}

fn create_schema(table: &QualifiedName, schema: &Identifier) -> Option<Probe> {
    let database = table.database_prefix();
    let name = Snowflake.text(&schema.name);
    Some(Probe {
        query: format!("select 1 from {database}information_schema.schemata where schema_name = {name}"),
        statement: format!("CREATE SCHEMA IF NOT EXISTS {database}{schema}"),
    })
}
