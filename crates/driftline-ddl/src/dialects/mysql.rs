//! MySQL 8 and MariaDB.

use super::standard;
use crate::spec::*;
use crate::{Definition, Identifier, QualifiedName};

/// The two servers spell their binary collation that heeds trailing spaces differently, and each
/// passes over the other's comment.
const TABLE_OPTIONS: &str = " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 \
                             /*!80017 COLLATE=utf8mb4_0900_bin */ /*M!100202 COLLATE=utf8mb4_nopad_bin */";

const ROW_LIMITS: &[RowLimit] = &[
    // The server's limit, which counts each VARCHAR in full.
    RowLimit {
        bytes: 65_535,
        spare: 4000,
        text: |bytes| bytes.map_or(12, |bytes| bytes.saturating_add(2)),
        is_certain: true,
    },
    // InnoDB's as MySQL reckons it: a value of up to 40 bytes stays in the page, whatever its column.
    RowLimit { bytes: 8100, spare: 1000, text: |bytes| in_page(bytes).unwrap_or(41), is_certain: false },
    // InnoDB's as MariaDB reckons it, less its own columns.
    RowLimit { bytes: 8100, spare: 1000, text: |bytes| in_page(bytes).unwrap_or(21), is_certain: true },
];

/// MariaDB shows the rules only to a login that may change the table. A rule that is not shown is taken for the worst.
const FOREIGN_KEYS: &str = "
    select k.constraint_name, k.table_schema, k.table_name, k.column_name,
           k.referenced_table_schema, k.referenced_table_name, k.referenced_column_name,
           r.delete_rule, r.update_rule, 0, 0, 1
    from information_schema.key_column_usage k
    left join information_schema.referential_constraints r
      on r.constraint_schema = k.table_schema and r.table_name = k.table_name and r.constraint_name = k.constraint_name
    where k.referenced_table_name is not null
    order by k.table_schema, k.table_name, k.constraint_name, k.ordinal_position";

const SEES_ALL_KEYS: &str = "
    select 1 from information_schema.user_privileges
    where privilege_type = 'DELETE' and replace(grantee, '''', '') = current_user()";

const CHECKS_OFF: &str = "SET foreign_key_checks = 0";
const CHECKS_ON: &str = "SET foreign_key_checks = 1";

/// A copy has the table's indexes and checks. Grants and views go by its name.
const MIGRATION: Migration = Migration {
    method: MigrationMethod::OnCopy { create_like: |copy, table| format!("CREATE TABLE {copy} LIKE {table}") },
    digest: |table| format!("CHECKSUM TABLE {table}"),
    rename_column: standard::rename_column,
    alters_default: false,
    rewrite_obstacles,
    drop_obstacles: Some(drop_obstacles),
    rename_obstacles: Some(rename_obstacles),
};

pub(super) struct Mysql;

impl SqlDialect for Mysql {
    fn names(&self) -> Names {
        Names {
            quotes: ["`", "`"],
            longest: Length::Chars(64),
            unquoted: Case::Kept,
            column_case: Case::Lower,
            table_case: TableCase::BySetting("select @@lower_case_table_names"),
            allows: |c| c.len_utf8() < 4,
            allows_in_table: |_| true,
            system_columns: &["db_roll_ptr", "db_row_id", "db_trx_id", "fts_doc_id"],
            most_parts: 2,
            has_schemas: false,
            search_path: None,
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "BOOLEAN",
            integers: ["SMALLINT", "INTEGER", "BIGINT"],
            floats: ["FLOAT", "DOUBLE"],
            decimal: |precision, scale| (scale <= 30).then(|| format!("DECIMAL({precision},{scale})")),
            unsized_decimal: None,
            varchar: |chars| (chars <= 16_383).then(|| format!("VARCHAR({chars})")),
            varchar_counts_bytes: false,
            text: "LONGTEXT",
            most_text_bytes: None,
            compares_text: true,
            binary: "LONGBLOB",
            date: "DATE",
            time: Some("TIME(6)"),
            timestamp: "DATETIME(6)",
            timestamp_tz: "DATETIME(6)",
            // The JSON type would turn exact numbers into floats.
            json: None,
            nested: Nested::Text,
            in_key: |_| None,
            casts_to_text: standard::casts_to_text,
            keeps: Keeps { nul: true, empty_text: true, nan: false, infinity: false },
            stand_ins: StandIns { instants: true, booleans: true, integers: false },
            defaults: Some(Defaults { timestamp_tz: standard::string, ..standard::DEFAULTS }),
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Chars(1024),
            most_columns: 1017,
            most_key_columns: 16,
            key_bytes: Some(KeyBytes { most: 3072, overhead: 0, varbinary: ("VARBINARY", 65_535) }),
            rows: ROW_LIMITS,
            row_format: Some(RowFormat::InnoDb),
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            is_transactional: false,
            has_constraints: true,
            create_schema,
            if_absent: IfAbsent::Clause,
            table_options: |comment| format!("{TABLE_OPTIONS}{comment}"),
            declare,
            comments: Comments::Clause,
            add_column: standard::add_column,
            drop_not_null: Some(modify),
            keep_qualities,
            keeps_default: |_| true,
            replacement: None,
            reorganize: None,
            obstacles: Obstacles::IndexesAndKeys,
            dependent_view: None,
            rename_table: |from, to| format!("ALTER TABLE {from} RENAME TO {to}"),
            swap_tables: Some(|table, old, new| format!("RENAME TABLE {table} TO {old}, {new} TO {table}")),
            migration: Some(MIGRATION),
            lock_timeout: Some(LockTimeout {
                set: "SET lock_wait_timeout = 2",
                reset: "SET lock_wait_timeout = DEFAULT",
            }),
        }
    }

    fn dml(&self) -> Dml {
        Dml {
            first_row: standard::limit_one,
            count: "COUNT",
            prefers_not_in: false,
            lock_own_tables: None,
            allow_deletes: None,
            create_stage,
            before_merge: BeforeMerge::CheckHashJoins,
            update: UpdateSyntax::Join,
            update_count: UpdateCount::OnlyChanged,
            has_local_timestamps: true,
            exact_text: Some(|text| format!("CAST({text} AS BINARY)")),
            padded_length: None,
            point_and_digits: standard::point_and_digits,
            odbc: Some(OdbcDriver::Mysql),
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        Some(ForeignKeys {
            list: FOREIGN_KEYS,
            inheritance: None,
            hidden: Some(HiddenKeys { sees_all: SEES_ALL_KEYS, checks_off: CHECKS_OFF, checks_on: CHECKS_ON }),
            deferral: Deferral::Unchecked { off: CHECKS_OFF, on: CHECKS_ON },
            lock: TableLock::Query(|table| format!("SELECT COUNT(*) FROM {table} FOR UPDATE")),
            lacks_index: None,
            delete_together: None,
        })
    }

    fn string(&self, text: &str) -> String {
        standard::escaped_string(text)
    }

    fn alter_type(&self, change: &TypeChange) -> Option<Vec<String>> {
        Some(vec![change.alter(&modify(&change.new))])
    }
}

/// Only a column that can pass 255 bytes may leave the page.
fn in_page(bytes: Option<u32>) -> Option<u32> {
    bytes.filter(|bytes| *bytes < 256).map(|bytes| bytes + 1)
}

fn create_schema(_: &QualifiedName, schema: &Identifier) -> Option<Probe> {
    Some(Probe {
        query: format!("select 1 from information_schema.schemata where schema_name = {}", Mysql.text(&schema.name)),
        statement: format!("CREATE DATABASE IF NOT EXISTS {schema}"),
    })
}

/// The condition on a table of the catalogue whose two columns begin with `prefix`.
fn is_table(table: &QualifiedName, prefix: &str, name: &str) -> String {
    let schema = table.schema.as_ref().map_or("database()".into(), |schema| Mysql.text(&schema.name));
    format!("{prefix}_schema = {schema} and {prefix}_{name} = {}", Mysql.text(&table.table.name))
}

fn rewrite_obstacles(table: &QualifiedName) -> String {
    let has_trigger = is_table(table, "event_object", "table");
    let is_own = is_table(table, "table", "name");
    let is_referred_to = is_table(table, "referenced_table", "name");
    format!(
        "select concat('the trigger `', trigger_name, '`') from information_schema.triggers where {has_trigger}
         union all
         select concat('the foreign key `', constraint_name, '`') from information_schema.key_column_usage
         where referenced_table_name is not null and ({is_own} or {is_referred_to})
         union all
         select 'its system versioning' from information_schema.tables
         where {is_own} and table_type = 'SYSTEM VERSIONED'"
    )
}

fn drop_obstacles(table: &QualifiedName, column: &str) -> String {
    format!(
        "select concat('the index `', index_name, '`') from information_schema.statistics
         where {} and column_name = {} union all {}",
        is_table(table, "table", "name"),
        Mysql.text(column),
        rename_obstacles(table, column)
    )
}

/// The server keeps a view's text with each name quoted, and each column after its table or that one's alias.
fn rename_obstacles(table: &QualifiedName, column: &str) -> String {
    format!(
        "select concat('the view `', table_name, '`') from information_schema.views
         where instr(view_definition, {}) and instr(view_definition, {})
         union all
         select concat('a grant to ', grantee) from information_schema.column_privileges
         where {} and column_name = {}",
        Mysql.text(&table.to_string()),
        Mysql.text(&format!("`.`{}`", column.replace('`', "``"))),
        is_table(table, "table", "name"),
        Mysql.text(column)
    )
}

/// The collation is among the other attributes, at the end.
fn declare(column: &Definition, comment: &str) -> String {
    let Definition { sql_type, attributes, .. } = column;
    let default = match &column.default {
        // A long type takes a default only as an expression.
        Some(default) if sql_type.to_ascii_uppercase().ends_with("TEXT") => format!(" DEFAULT ({default})"),
        _ => column.default_clause(),
    };
    format!("{sql_type}{default}{}{comment}{attributes}", column.not_null_clause())
}

/// A column is changed only by declaring it again.
fn modify(column: &ColumnSql) -> String {
    format!("MODIFY COLUMN {}", column.declaration)
}

fn keep_qualities(old: &Definition, new: &mut Definition) {
    if new.holds.is_number() {
        let declared = old.sql_type.to_ascii_uppercase();
        // The zeros fill a whole number to the width in its brackets.
        if declared.contains(" ZEROFILL")
            && new.holds.is_integer()
            && let Some(width) = declared.split_inclusive(')').next().and_then(|ty| ty.get(ty.find('(')?..))
        {
            new.sql_type += width;
        }
        new.sql_type.extend([" UNSIGNED", " ZEROFILL"].into_iter().filter(|word| declared.contains(word)));
    } else if old.sql_type.contains("COMPRESSED") {
        new.sql_type += " COMPRESSED";
    }
}

/// A server may refuse any table that has no key.
fn create_stage(StageSql { stage, select, from, number }: &StageSql) -> String {
    format!("CREATE TABLE {stage} (PRIMARY KEY ({number})) ENGINE = InnoDB AS {select} {from}")
}
