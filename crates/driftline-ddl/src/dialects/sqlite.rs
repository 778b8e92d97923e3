//! SQLite.

use driftline_core::Type;

use super::standard;
use crate::spec::*;
use crate::{Definition, Identifier, QualifiedName};

/// A key may spell its parent in any case, and leave out the columns of its primary key. Any key can be deferred.
const FOREIGN_KEYS: &str = r#"
    select k.id, 'main', c.name, k."from", 'main', p.name,
           (select name from pragma_table_xinfo(p.name)
            where name = k."to" collate nocase or (k."to" is null and pk = k.seq + 1)),
           k.on_delete, k.on_update, 1, 1, 1
    from sqlite_schema c
    join pragma_foreign_key_list(c.name) k
    join sqlite_schema p on p.type = 'table' and p.name = k."table" collate nocase
    where c.type = 'table'
    order by c.name, k.id, k.seq"#;

const MIGRATION: Migration = Migration {
    method: MigrationMethod::InPlace { lock: None },
    digest: |_| "pragma data_version".into(),
    rename_column: standard::rename_column,
    alters_default: false,
    rewrite_obstacles,
    drop_obstacles: None,
    rename_obstacles: None,
};

pub(super) struct Sqlite;

impl SqlDialect for Sqlite {
    fn names(&self) -> Names {
        Names {
            quotes: ["\"", "\""],
            longest: Length::Any,
            unquoted: Case::Kept,
            column_case: Case::AsciiLower,
            table_case: TableCase::Ignored,
            allows: |_| true,
            allows_in_table: |_| true,
            system_columns: &[],
            most_parts: 2,
            has_schemas: false,
            search_path: None,
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "BOOLEAN",
            // As a key, INTEGER would turn a null into the next number.
            integers: ["BIGINT"; 3],
            floats: ["REAL"; 2],
            decimal: |_, _| None,
            unsized_decimal: None,
            varchar: |_| None,
            varchar_counts_bytes: false,
            text: "TEXT",
            most_text_bytes: None,
            compares_text: true,
            binary: "BLOB",
            date: "DATE",
            time: Some("TIME"),
            timestamp: "TIMESTAMP",
            timestamp_tz: "TIMESTAMPTZ",
            json: None,
            nested: Nested::Text,
            in_key: |_| None,
            casts_to_text: standard::casts_to_text,
            keeps: Keeps { nul: true, empty_text: true, nan: false, infinity: true },
            stand_ins: StandIns { instants: false, booleans: true, integers: false },
            defaults: Some(standard::DEFAULTS),
            affinity: Some(Affinity { keeps_text, stores, pad_places }),
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Any,
            most_columns: 2000,
            most_key_columns: usize::MAX,
            key_bytes: None,
            rows: &[],
            row_format: None,
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            is_transactional: true,
            has_constraints: true,
            create_schema: |_, _| None,
            if_absent: IfAbsent::Clause,
            table_options: |_| String::new(),
            declare: standard::declare,
            comments: Comments::InSource,
            add_column: standard::add_column,
            drop_not_null: None,
            keep_qualities: |_, _| (),
            keeps_default: |_| true,
            replacement: Some(Replacement {
                steps: Steps::InLoadTransaction,
                convert,
                rename_column: standard::rename_column,
            }),
            reorganize: None,
            // A live column's definition says what uses it.
            obstacles: Obstacles::Listed(|_, _, _| Vec::new()),
            dependent_view: None,
            rename_table: standard::rename_table,
            swap_tables: None,
            migration: Some(MIGRATION),
            lock_timeout: None,
        }
    }

    fn dml(&self) -> Dml {
        Dml {
            first_row: standard::limit_one,
            count: "COUNT",
            prefers_not_in: true,
            lock_own_tables: None,
            allow_deletes: None,
            create_stage: standard::create_stage,
            before_merge: BeforeMerge::ReadCollations,
            update: UpdateSyntax::From,
            update_count: UpdateCount::Exact,
            has_local_timestamps: false,
            exact_text: Some(|text| format!("{text} COLLATE BINARY")),
            padded_length: None,
            point_and_digits,
            odbc: None,
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        Some(ForeignKeys {
            list: FOREIGN_KEYS,
            inheritance: None,
            hidden: None,
            deferral: Deferral::Always("PRAGMA defer_foreign_keys = ON"),
            lock: TableLock::Needless,
            lacks_index: None,
            delete_together: None,
        })
    }

    fn string(&self, text: &str) -> String {
        standard::string(text)
    }

    fn alter_type(&self, _: &TypeChange) -> Option<Vec<String>> {
        None
    }
}

fn rewrite_obstacles(table: &QualifiedName) -> String {
    let name = Sqlite.text(&table.table.name);
    format!(
        r#"select 'the trigger `' || name || '`' from sqlite_schema
           where type = 'trigger' and tbl_name = {name} collate nocase
           union all
           select 'a foreign key of `' || c.name || '`' from sqlite_schema c, pragma_foreign_key_list(c.name) k
           where c.type = 'table' and k."table" = {name} collate nocase"#
    )
}

fn keeps_text(sql_type: &str) -> bool {
    ["CHAR", "CLOB", "TEXT"].iter().any(|word| sql_type.to_ascii_uppercase().contains(word))
}

/// A column of whole numbers keeps 15 digits of a fraction, so it becomes one of text, unless something depends on it.
fn stores(column: &Definition, wide: &Type) -> bool {
    let is_whole = column.kind().contains("INT");
    let must_stay = column.used_by.is_some() && column.fixed_by.is_none();
    if !is_whole && keeps_text(&column.kind()) {
        Sqlite.types().is_text(wide)
    } else if *wide == Type::Timestamp {
        must_stay && !column.primary_key
    } else {
        wide.is_number() && column.holds.is_number() && (must_stay || !is_whole)
    }
}

fn pad_places(table: &QualifiedName, column: &Identifier, places: usize) -> String {
    let zeros = "0".repeat(places);
    format!(
        "UPDATE {table} SET {column} = {column} || substr('.{zeros}', length({column}) - instr({column} || '.', '.') + 2) \
         WHERE {column} GLOB '*[0-9]' AND {column} NOT GLOB '*[^0-9.-]*'"
    )
}

fn convert(new: &Definition, old: &Identifier) -> String {
    if new.holds == Type::Timestamp {
        // `datetime` would give a null for what is not a date.
        return format!("CASE {old} WHEN date({old}) THEN datetime({old}) ELSE {old} END");
    }
    standard::cast(new, old)
}

fn point_and_digits(text: &str) -> [String; 2] {
    [format!("INSTR({text} || '.', '.')"), format!("RTRIM(REPLACE({text}, '.', ''), '0')")]
}
