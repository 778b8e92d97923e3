//! Db2 for Linux, UNIX and Windows.

use super::standard;
use crate::QualifiedName;
use crate::definition::CHAR_BYTES;
use crate::spec::*;

/// With extended rows. A CLOB leaves a descriptor.
const ROW_LIMIT: RowLimit = RowLimit {
    bytes: 1_048_319,
    spare: 40_000,
    text: |bytes| bytes.map_or(316, |bytes| bytes.saturating_add(5)),
    is_certain: true,
};

const FOREIGN_KEYS: &str = "
    SELECT k.constname, RTRIM(k.tabschema), k.tabname, c.colname, RTRIM(k.reftabschema), k.reftabname, p.colname,
           k.deleterule, k.updaterule, 0, 0, CASE WHEN k.owner = SESSION_USER THEN 1 ELSE 0 END
    FROM syscat.references k
    JOIN syscat.tabconst t ON t.tabschema = k.tabschema AND t.tabname = k.tabname AND t.constname = k.constname
    JOIN syscat.keycoluse c ON c.tabschema = k.tabschema AND c.tabname = k.tabname AND c.constname = k.constname
    JOIN syscat.keycoluse p
      ON p.tabschema = k.reftabschema AND p.tabname = k.reftabname AND p.constname = k.refkeyname AND p.colseq = c.colseq
    WHERE t.enforced = 'Y'
    ORDER BY k.tabschema, k.tabname, k.constname, c.colseq";

const IF_REPLACED: &[CatalogueCheck] = &[
    (
        "a mask or a row permission",
        "syscat.controls
        where tabschema = $schema and tabname = $name and (controltype = 'R' or colname = $column)",
    ),
    ("a security policy", "syscat.tables where tabschema = $schema and tabname = $name and secpolicyid <> 0"),
    ("a grant", "syscat.colauth where tabschema = $schema and tabname = $name and colname = $column"),
    ("a check", "syscat.colchecks where tabschema = $schema and tabname = $name and colname = $column"),
    ("a key", "syscat.keycoluse where tabschema = $schema and tabname = $name and colname = $column"),
    (
        "an index",
        "syscat.indexes i join syscat.indexcoluse c on c.indschema = i.indschema and c.indname = i.indname
        where i.tabschema = $schema and i.tabname = $name and c.colname = $column",
    ),
    ("a view", "syscat.tabdep where bschema = $schema and bname = $name"),
    ("a trigger", "syscat.triggers where tabschema = $schema and tabname = $name"),
];

pub(super) struct Db2;

impl SqlDialect for Db2 {
    fn names(&self) -> Names {
        Names {
            quotes: ["\"", "\""],
            longest: Length::Bytes(128),
            unquoted: Case::Upper,
            column_case: Case::Kept,
            table_case: TableCase::Heeded,
            allows: |_| true,
            allows_in_table: |_| true,
            system_columns: &[],
            most_parts: 2,
            has_schemas: true,
            search_path: None,
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "BOOLEAN",
            integers: ["SMALLINT", "INTEGER", "BIGINT"],
            floats: ["REAL", "DOUBLE"],
            decimal,
            unsized_decimal: None,
            varchar: |chars| (chars <= 8168).then(|| format!("VARCHAR({})", CHAR_BYTES * chars)),
            varchar_counts_bytes: true,
            text: "CLOB(1G)",
            most_text_bytes: None,
            compares_text: false,
            binary: "BLOB(1G)",
            date: "DATE",
            time: None,
            timestamp: "TIMESTAMP(6)",
            timestamp_tz: "TIMESTAMP(6)",
            json: None,
            nested: Nested::Text,
            in_key: |_| None,
            casts_to_text: standard::casts_to_text,
            keeps: Keeps { nul: true, empty_text: true, nan: false, infinity: false },
            stand_ins: StandIns { instants: true, booleans: false, integers: false },
            defaults: Some(Defaults {
                longest: Length::Bytes(254),
                timestamp_tz: standard::string,
                ..standard::DEFAULTS
            }),
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Bytes(254),
            most_columns: 1012,
            most_key_columns: 64,
            key_bytes: Some(KeyBytes { most: 1024, overhead: 5, varbinary: ("VARBINARY", 32_672) }),
            rows: &[ROW_LIMIT],
            row_format: None,
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            // It is, but the `REORG` that must follow it commits.
            is_transactional: false,
            has_constraints: true,
            // A schema is made with its first table.
            create_schema: |_, _| None,
            if_absent: IfAbsent::Clause,
            table_options: |_| String::new(),
            declare: standard::declare,
            comments: Comments::Statement(standard::comment_on),
            add_column: standard::add_column,
            drop_not_null: Some(standard::drop_not_null),
            keep_qualities: |_, _| (),
            keeps_default: |_| true,
            replacement: Some(Replacement {
                steps: Steps::Renames { set_not_null: standard::set_not_null },
                convert: standard::cast,
                rename_column: standard::rename_column,
            }),
            reorganize: Some(Reorganize { statement: reorganize, is_pending }),
            obstacles: Obstacles::Listed(
                |_, _, is_replaced| if is_replaced { IF_REPLACED.to_vec() } else { Vec::new() },
            ),
            dependent_view: None,
            rename_table: |from, to| format!("RENAME TABLE {from} TO {}", to.table),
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
            create_stage: |sql| format!("CREATE TABLE {} AS ({} {}) WITH NO DATA", sql.stage, sql.select, sql.from),
            before_merge: BeforeMerge::Nothing,
            update: UpdateSyntax::MergeAnd,
            update_count: UpdateCount::Exact,
            has_local_timestamps: false,
            exact_text: Some(|text| format!("HEX({text})")),
            padded_length: Some(|text| format!("LENGTH({text})")),
            point_and_digits: standard::point_and_digits,
            odbc: Some(OdbcDriver::Standard),
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        Some(ForeignKeys {
            list: FOREIGN_KEYS,
            inheritance: None,
            hidden: None,
            deferral: Deferral::PerKey {
                off: |key| format!("ALTER FOREIGN KEY {key} NOT ENFORCED"),
                on: |key| format!("ALTER FOREIGN KEY {key} ENFORCED"),
            },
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
        if change.is_empty || new.kind() == "CLOB" {
            return None;
        }
        let alter = change.alter(&format!("ALTER COLUMN {name} SET DATA TYPE {}", new.collated_type()));
        let is_lengthened = change.is_same_kind() && self.types().is_text(&new.holds);
        Some(if is_lengthened { vec![alter] } else { vec![alter, reorganize(change.table)] })
    }
}

fn decimal(precision: u8, scale: u8) -> Option<String> {
    match precision {
        ..=31 => Some(format!("DECIMAL({precision},{scale})")),
        32..=34 => Some("DECFLOAT(34)".into()),
        35.. => None,
    }
}

fn reorganize(table: &QualifiedName) -> String {
    format!("CALL SYSPROC.ADMIN_CMD({})", Db2.text(&format!("REORG TABLE {table}")))
}

fn is_pending(table: &QualifiedName) -> String {
    let schema = Db2.text(table.schema.as_ref().map_or("", |schema| &schema.name));
    let name = Db2.text(&table.table.name);
    format!("SELECT 1 FROM TABLE(SYSPROC.ADMIN_GET_TAB_INFO({schema}, {name})) AS t WHERE reorg_pending = 'Y'")
}
