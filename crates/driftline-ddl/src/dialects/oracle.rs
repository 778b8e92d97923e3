//! Oracle.

use driftline_core::Type;

use super::standard;
use crate::QualifiedName;
use crate::spec::*;

/// Altering a key would commit.
const FOREIGN_KEYS: &str = "
    SELECT k.constraint_name, k.owner, k.table_name, c.column_name, p.owner, p.table_name, p.column_name,
           k.delete_rule, 'NO ACTION', DECODE(k.deferrable, 'DEFERRABLE', 1, 0), DECODE(k.deferred, 'DEFERRED', 1, 0), 0
    FROM sys.all_constraints k
    JOIN sys.all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
    JOIN sys.all_cons_columns p
      ON p.owner = k.r_owner AND p.constraint_name = k.r_constraint_name AND p.position = c.position
    WHERE k.constraint_type = 'R' AND k.status = 'ENABLED'
    ORDER BY k.owner, k.constraint_name, c.position";

const IF_REPLACED: &[CatalogueCheck] = &[
    (
        "a redaction policy",
        "redaction_columns
        where object_owner = $schema and object_name = $name and column_name = $column",
    ),
    ("a security policy", "all_policies where object_owner = $schema and object_name = $name"),
    ("encryption", "all_encrypted_columns where owner = $schema and table_name = $name and column_name = $column"),
    ("a grant", "all_col_privs where table_schema = $schema and table_name = $name and column_name = $column"),
    (
        "a constraint",
        "all_cons_columns c join all_constraints k
        on k.owner = c.owner and k.constraint_name = c.constraint_name
        where c.owner = $schema and c.table_name = $name and c.column_name = $column
        and coalesce(k.search_condition_vc, ' ') <> '\"' || $column || '\" IS NOT NULL'",
    ),
    ("an index", "all_ind_columns where table_owner = $schema and table_name = $name and column_name = $column"),
    ("a partition key", "all_part_key_columns where owner = $schema and name = $name and column_name = $column"),
    ("an identity", "all_tab_identity_cols where owner = $schema and table_name = $name and column_name = $column"),
    (
        "a default on null",
        "all_tab_columns
        where owner = $schema and table_name = $name and column_name = $column and default_on_null = 'YES'",
    ),
    (
        "an update trigger",
        "all_triggers where table_owner = $schema and table_name = $name
        and status = 'ENABLED' and triggering_event like '%UPDATE%'",
    ),
];

pub(super) struct Oracle;

impl SqlDialect for Oracle {
    fn names(&self) -> Names {
        Names {
            quotes: ["\"", "\""],
            longest: Length::Bytes(128),
            unquoted: Case::Upper,
            column_case: Case::Kept,
            table_case: TableCase::Heeded,
            allows: |c| c != '"',
            allows_in_table: |_| true,
            system_columns: &["rowid"],
            most_parts: 2,
            // A schema is a user.
            has_schemas: false,
            search_path: None,
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "NUMBER(1)",
            integers: ["NUMBER(5,0)", "NUMBER(10,0)", "NUMBER(19,0)"],
            floats: ["BINARY_FLOAT", "BINARY_DOUBLE"],
            decimal: |precision, scale| Some(format!("NUMBER({precision},{scale})")),
            unsized_decimal: None,
            // Whatever is declared, a value ends at 4,000 bytes.
            varchar: |chars| (chars <= 1000).then(|| format!("VARCHAR2({chars} CHAR)")),
            varchar_counts_bytes: false,
            text: "CLOB",
            most_text_bytes: None,
            compares_text: false,
            binary: "BLOB",
            date: "DATE",
            time: None,
            timestamp: "TIMESTAMP(6)",
            timestamp_tz: "TIMESTAMP(6) WITH TIME ZONE",
            json: None,
            nested: Nested::Text,
            in_key: |ty| (*ty == Type::TimestampTz).then_some("TIMESTAMP(6)"),
            casts_to_text: |ty| standard::casts_to_text(ty) && *ty != Type::Date,
            keeps: Keeps { nul: true, empty_text: false, nan: true, infinity: true },
            stand_ins: StandIns { instants: false, booleans: true, integers: true },
            defaults: Some(Defaults {
                longest: Length::Bytes(4000),
                booleans: ["0", "1"],
                date: |value| format!("DATE '{value}'"),
                timestamp: |value| format!("TIMESTAMP '{value}'"),
                timestamp_tz: |value| format!("TIMESTAMP '{value} +00:00'"),
                ..standard::DEFAULTS
            }),
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Bytes(4000),
            most_columns: 1000,
            most_key_columns: 32,
            key_bytes: Some(KeyBytes { most: 6398, overhead: 5, varbinary: ("RAW", 2000) }),
            rows: &[],
            row_format: None,
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            is_transactional: false,
            has_constraints: true,
            create_schema: |_, _| None,
            if_absent: IfAbsent::Wrapped(if_absent),
            table_options: |_| String::new(),
            declare: standard::declare,
            comments: Comments::Statement(standard::comment_on),
            add_column: |declaration| format!("ADD ({declaration})"),
            drop_not_null: Some(|column| format!("MODIFY ({} NULL)", column.name)),
            keep_qualities: |_, _| (),
            keeps_default: |_| true,
            replacement: Some(Replacement {
                steps: Steps::Renames { set_not_null: |column| format!("MODIFY ({column} NOT NULL)") },
                convert: |new, old| {
                    if new.kind() == "CLOB" { format!("TO_CLOB({old})") } else { standard::cast(new, old) }
                },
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
            first_row: standard::fetch_first,
            count: "COUNT",
            prefers_not_in: false,
            lock_own_tables: None,
            allow_deletes: None,
            create_stage: standard::create_stage,
            before_merge: BeforeMerge::Nothing,
            update: UpdateSyntax::MergeWhere,
            update_count: UpdateCount::Exact,
            has_local_timestamps: false,
            exact_text: None,
            padded_length: None,
            point_and_digits: standard::point_and_digits,
            odbc: Some(OdbcDriver::Oracle),
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        Some(ForeignKeys {
            list: FOREIGN_KEYS,
            inheritance: None,
            hidden: None,
            deferral: Deferral::SetConstraints,
            lock: standard::LOCK_TABLE,
            lacks_index: None,
            delete_together: None,
        })
    }

    fn string(&self, text: &str) -> String {
        standard::string(text)
    }

    fn alter_type(&self, change: &TypeChange) -> Option<Vec<String>> {
        let ColumnSql { name, definition: new, .. } = &change.new;
        let is_possible = !change.is_empty && (change.is_same_kind() || new.holds == Type::Timestamp);
        is_possible.then(|| vec![change.alter(&format!("MODIFY ({name} {})", new.collated_type()))])
    }
}

/// ORA-00955 says that the name is taken.
fn if_absent(_: &QualifiedName, create: &str) -> String {
    format!(
        "BEGIN\nEXECUTE IMMEDIATE {};\nEXCEPTION WHEN OTHERS THEN IF SQLCODE <> -955 THEN RAISE; END IF;\nEND;",
        Oracle.text(create)
    )
}
