//! Hive, and Spark with Hive's catalogue. Only its DDL is used: its tables are folders that a load writes itself.

use driftline_core::Type;
use driftline_core::names::{first_free, normalize};

use super::standard;
use crate::spec::*;

pub(super) struct Hive;

impl SqlDialect for Hive {
    fn names(&self) -> Names {
        Names {
            quotes: ["`", "`"],
            longest: Length::Bytes(128),
            unquoted: Case::Lower,
            column_case: Case::Lower,
            table_case: TableCase::Ignored,
            // Names are kept in lists parted by these, and the shells fill in `${…}` and split at `;`.
            allows: |c| !",:;.`{".contains(c),
            allows_in_table: is_plain,
            system_columns: &[],
            most_parts: 2,
            has_schemas: true,
            search_path: None,
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "BOOLEAN",
            integers: ["SMALLINT", "INT", "BIGINT"],
            floats: ["FLOAT", "DOUBLE"],
            decimal: |precision, scale| Some(format!("DECIMAL({precision},{scale})")),
            unsized_decimal: None,
            // VARCHAR cuts longer values without a word.
            varchar: |_| None,
            varchar_counts_bytes: false,
            text: "STRING",
            most_text_bytes: None,
            compares_text: true,
            binary: "BINARY",
            date: "DATE",
            time: None,
            timestamp: "TIMESTAMP",
            timestamp_tz: "TIMESTAMP",
            json: None,
            nested: Nested::Typed(nested_type),
            in_key: |_| None,
            casts_to_text: standard::casts_to_text,
            keeps: Keeps { nul: true, empty_text: true, nan: true, infinity: true },
            stand_ins: StandIns { instants: true, booleans: false, integers: false },
            defaults: None,
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Bytes(256),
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
            has_constraints: false,
            create_schema: |_, _| None,
            if_absent: IfAbsent::Clause,
            table_options: |comment| format!("{comment}\nSTORED AS PARQUET"),
            declare: standard::declare,
            comments: Comments::Clause,
            add_column: |declaration| format!("ADD COLUMNS ({declaration})"),
            drop_not_null: None,
            keep_qualities: |_, _| (),
            keeps_default: |_| true,
            replacement: None,
            reorganize: None,
            obstacles: Obstacles::Listed(|_, _, _| Vec::new()),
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
            update: UpdateSyntax::MergeAnd,
            update_count: UpdateCount::Exact,
            has_local_timestamps: false,
            exact_text: None,
            padded_length: None,
            point_and_digits: standard::point_and_digits,
            odbc: None,
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        None
    }

    fn string(&self, text: &str) -> String {
        // The shells split a script at each `;`, and fill in `${…}`, even inside quotes.
        let escape = |c: char| match c {
            '\\' | '\'' => format!("\\{c}"),
            _ if c.is_ascii_control() || c == ';' => format!("\\{:03o}", u32::from(c)),
            _ => c.into(),
        };
        format!("'{}'", text.chars().map(escape).collect::<String>().replace("${", r"\044{"))
    }

    fn alter_type(&self, change: &TypeChange) -> Option<Vec<String>> {
        let ColumnSql { name, declaration, .. } = &change.new;
        Some(vec![change.alter(&format!("CHANGE COLUMN {name} {declaration}"))])
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn nested_type(ty: &Type) -> String {
    let spell = |ty: &Type| Hive.types().sql_type(ty).sql;
    match ty {
        Type::List(item) => format!("ARRAY<{}>", spell(item)),
        Type::Struct(fields) => {
            let field = |(name, ty): &(String, Type)| format!("{}: {}", Hive.names().identifier(name), spell(ty));
            format!("STRUCT<{}>", plain_fields(fields).iter().map(field).collect::<Vec<_>>().join(", "))
        }
        _ => spell(ty),
    }
}

/// The type with its structs' fields named as in Hive, which takes only ASCII words there.
pub fn with_hive_fields(ty: &Type) -> Type {
    match ty {
        Type::List(item) => Type::List(Box::new(with_hive_fields(item))),
        Type::Struct(fields) => {
            Type::Struct(plain_fields(fields).into_iter().map(|(name, ty)| (name, with_hive_fields(&ty))).collect())
        }
        _ => ty.clone(),
    }
}

fn plain_fields(fields: &[(String, Type)]) -> Vec<(String, Type)> {
    let mut named: Vec<(String, Type)> = Vec::new();
    for (name, ty) in fields {
        let is_word = name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_plain);
        let word = if is_word { name.clone() } else { Hive.names().legal(&normalize(name), is_plain) };
        let free = first_free(&word, |word| named.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(word)));
        named.push((free, ty.clone()));
    }
    named
}
