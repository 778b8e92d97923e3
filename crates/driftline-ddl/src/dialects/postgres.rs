//! PostgreSQL.

use driftline_core::Type;

use super::standard;
use crate::spec::*;
use crate::{Definition, Identifier, QualifiedName};

/// The keys that partitions take from their table are left out.
const FOREIGN_KEYS: &str = "
    select k.conname, cn.nspname, c.relname, ca.attname, pn.nspname, p.relname, pa.attname, k.confdeltype, k.confupdtype,
           k.condeferrable::int, k.condeferred::int, pg_catalog.pg_has_role(c.relowner, 'usage')::int,
           pg_catalog.format('operator(%s.%s)', o.oprnamespace::pg_catalog.regnamespace, o.oprname)
    from pg_catalog.pg_constraint k
    cross join pg_catalog.generate_subscripts(k.conkey, 1) as place
    join pg_catalog.pg_class c on c.oid = k.conrelid
    join pg_catalog.pg_namespace cn on cn.oid = c.relnamespace
    join pg_catalog.pg_attribute ca on ca.attrelid = c.oid and ca.attnum = k.conkey[place]
    join pg_catalog.pg_class p on p.oid = k.confrelid
    join pg_catalog.pg_namespace pn on pn.oid = p.relnamespace
    join pg_catalog.pg_attribute pa on pa.attrelid = p.oid and pa.attnum = k.confkey[place]
    join pg_catalog.pg_operator o on o.oid = k.conpfeqop[place]
    where k.contype = 'f' and k.conparentid = '0'
    order by k.oid, place";

const INHERITANCE: &str = "
    select cn.nspname, c.relname, pn.nspname, p.relname, c.relispartition::int
    from pg_catalog.pg_inherits i
    join pg_catalog.pg_class c on c.oid = i.inhrelid
    join pg_catalog.pg_namespace cn on cn.oid = c.relnamespace
    join pg_catalog.pg_class p on p.oid = i.inhparent
    join pg_catalog.pg_namespace pn on pn.oid = p.relnamespace
    where (p.relkind = 'r' or p.relkind = 'p') and c.relpersistence <> 't'";

const MIGRATION: Migration = Migration {
    method: MigrationMethod::InPlace { lock: Some(|table| format!("LOCK TABLE {table} IN ACCESS EXCLUSIVE MODE")) },
    // Each version of a row has the number of the transaction that wrote it.
    digest: |table| {
        format!(
            "select pg_catalog.count(*), pg_catalog.sum(xmin::pg_catalog.text::bigint)::pg_catalog.text from {table}"
        )
    },
    rename_column: standard::rename_column,
    alters_default: true,
    rewrite_obstacles,
    drop_obstacles: Some(drop_obstacles),
    rename_obstacles: None,
};

pub(super) struct Postgres;

impl SqlDialect for Postgres {
    fn names(&self) -> Names {
        Names {
            quotes: ["\"", "\""],
            longest: Length::Bytes(63),
            unquoted: Case::AsciiLower,
            column_case: Case::Kept,
            table_case: TableCase::Heeded,
            allows: |_| true,
            allows_in_table: |_| true,
            system_columns: &["cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"],
            most_parts: 3,
            has_schemas: true,
            search_path: Some(SearchPath {
                builtins: "pg_catalog",
                first_schema: "select pg_catalog.current_schema()",
            }),
        }
    }

    fn types(&self) -> Types {
        Types {
            boolean: "BOOLEAN",
            integers: ["SMALLINT", "INTEGER", "BIGINT"],
            floats: ["REAL", "DOUBLE PRECISION"],
            decimal: |precision, scale| Some(format!("NUMERIC({precision},{scale})")),
            unsized_decimal: Some("NUMERIC"),
            varchar: |chars| (chars <= 10_485_760).then(|| format!("VARCHAR({chars})")),
            varchar_counts_bytes: false,
            text: "TEXT",
            most_text_bytes: None,
            compares_text: true,
            binary: "BYTEA",
            date: "DATE",
            time: Some("TIME"),
            timestamp: "TIMESTAMP",
            timestamp_tz: "TIMESTAMPTZ",
            // JSONB would reorder the keys of a document, and drop repeated ones.
            json: Some("JSON"),
            nested: Nested::Arrays { document: "JSONB" },
            in_key: |ty| (*ty == Type::Json).then_some("JSONB"),
            casts_to_text: |ty| *ty != Type::Binary,
            keeps: Keeps { nul: false, empty_text: true, nan: true, infinity: true },
            stand_ins: StandIns { instants: false, booleans: false, integers: false },
            defaults: Some(standard::DEFAULTS),
            affinity: None,
        }
    }

    fn limits(&self) -> Limits {
        Limits {
            longest_comment: Length::Any,
            most_columns: 1600,
            most_key_columns: 32,
            key_bytes: None,
            rows: &[],
            row_format: Some(RowFormat::Heap),
        }
    }

    fn ddl(&self) -> Ddl {
        Ddl {
            is_transactional: true,
            has_constraints: true,
            create_schema,
            if_absent: IfAbsent::Clause,
            table_options: |_| String::new(),
            declare: standard::declare,
            comments: Comments::Statement(standard::comment_on),
            add_column: standard::add_column,
            drop_not_null: Some(standard::drop_not_null),
            keep_qualities,
            keeps_default: |_| true,
            replacement: None,
            reorganize: None,
            obstacles: Obstacles::Dependencies,
            dependent_view: Some(dependent_view),
            rename_table: standard::rename_table,
            swap_tables: None,
            migration: Some(MIGRATION),
            lock_timeout: Some(LockTimeout {
                set: "SET LOCAL lock_timeout = '2s'",
                reset: "SET LOCAL lock_timeout = DEFAULT",
            }),
        }
    }

    fn dml(&self) -> Dml {
        Dml {
            first_row: standard::limit_one,
            count: "COUNT",
            prefers_not_in: false,
            lock_own_tables: None,
            allow_deletes: Some(allow_deletes_when_published),
            create_stage: |sql| format!("CREATE UNLOGGED TABLE {} AS {} {}", sql.stage, sql.select, sql.from),
            before_merge: BeforeMerge::Analyze,
            update: UpdateSyntax::From,
            update_count: UpdateCount::Recheck { differ },
            has_local_timestamps: false,
            exact_text: Some(|text| format!(r#"{text}::pg_catalog.text COLLATE pg_catalog."C""#)),
            padded_length: None,
            point_and_digits: standard::point_and_digits,
            odbc: Some(OdbcDriver::Postgres),
        }
    }

    fn foreign_keys(&self) -> Option<ForeignKeys> {
        Some(ForeignKeys {
            list: FOREIGN_KEYS,
            inheritance: Some(INHERITANCE),
            hidden: None,
            deferral: Deferral::SetConstraints,
            lock: standard::LOCK_TABLE,
            lacks_index: Some(lacks_index),
            delete_together: Some(delete_together),
        })
    }

    fn string(&self, text: &str) -> String {
        if text.contains(['\\', '\n', '\r', '\t']) {
            format!("E{}", standard::escaped_string(text))
        } else {
            standard::string(text)
        }
    }

    fn alter_type(&self, change: &TypeChange) -> Option<Vec<String>> {
        let ColumnSql { name, definition, .. } = &change.new;
        let using = if change.is_empty { " USING NULL" } else { "" };
        Some(vec![change.alter(&format!("ALTER COLUMN {name} TYPE {}{using}", definition.collated_type()))])
    }
}

/// The standard view shows only the schemas that the login owns.
fn create_schema(_: &QualifiedName, schema: &Identifier) -> Option<Probe> {
    (schema.name != "pg_temp").then(|| Probe {
        query: format!("select 1 from pg_catalog.pg_namespace where nspname = {}", Postgres.text(&schema.name)),
        statement: format!("CREATE SCHEMA IF NOT EXISTS {schema}"),
    })
}

fn keep_qualities(old: &Definition, new: &mut Definition) {
    if ["CHARACTER", "CHAR", "BPCHAR"].contains(&old.kind().as_str()) {
        new.sql_type = new.sql_type.replace("VARCHAR(", "CHAR(");
    }
}

fn oid(table: &QualifiedName) -> String {
    format!("{}::pg_catalog.regclass::pg_catalog.oid", Postgres.text(&table.to_string()))
}

fn dependent_view(table: &QualifiedName) -> String {
    format!(
        "select r.ev_class::pg_catalog.regclass::pg_catalog.text
         from pg_catalog.pg_depend d join pg_catalog.pg_rewrite r on r.oid = d.objid and r.tableoid = d.classid
         where d.refobjid = {} and r.ev_class <> d.refobjid limit 1",
        oid(table)
    )
}

fn rewrite_obstacles(table: &QualifiedName) -> String {
    format!(
        "with recursive tree (oid) as (
             select {} union select inhrelid from pg_catalog.pg_inherits join tree on inhparent = tree.oid
         )
         select 'the trigger `' || tgname || '`' from tree join pg_catalog.pg_trigger on tgrelid = tree.oid
         where not tgisinternal and tgenabled <> 'D'
         union all
         select 'the rule `' || rulename || '`' from tree join pg_catalog.pg_rewrite on ev_class = tree.oid
         union all
         select 'the foreign key `' || conname || '`' from tree join pg_catalog.pg_constraint on confrelid = tree.oid
         union all
         select 'row security' from tree where pg_catalog.row_security_active(tree.oid)",
        oid(table)
    )
}

/// Its own default and `NOT NULL` are a part of the column.
fn drop_obstacles(table: &QualifiedName, column: &str) -> String {
    format!(
        "select pg_catalog.pg_describe_object(d.classid, d.objid, d.objsubid)
         from pg_catalog.pg_attribute a
         join pg_catalog.pg_depend d on d.refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass
             and d.refobjid = a.attrelid and d.refobjsubid = a.attnum
         where a.attrelid = {} and a.attname = {}
           and not exists (select from pg_catalog.pg_attrdef f
                           where f.tableoid = d.classid and f.oid = d.objid and f.adnum = a.attnum)
           and not exists (select from pg_catalog.pg_constraint k
                           where k.tableoid = d.classid and k.oid = d.objid and k.contype = 'n')",
        oid(table),
        Postgres.text(column)
    )
}

/// No row of a published table that has no key is deleted or updated, until it is told to publish whole rows.
fn allow_deletes_when_published(table: &QualifiedName) -> Probe {
    let query = format!(
        "select 1 from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
         where c.oid = {} and c.relreplident = 'd'
           and not exists (select from pg_catalog.pg_index where indrelid = c.oid and indisprimary)
           and exists (select from pg_catalog.pg_publication_tables where schemaname = n.nspname and tablename = c.relname)",
        oid(table)
    );
    Probe { query, statement: format!("ALTER TABLE {table} REPLICA IDENTITY FULL") }
}

fn differ(one: &str, other: &str) -> String {
    format!("ROW({one})::pg_catalog.text operator(pg_catalog.<>) ROW({other})::pg_catalog.text")
}

/// A table is read in full even once it has been emptied.
fn lacks_index(table: &QualifiedName, column: &str) -> String {
    const SMALL_BYTES: u32 = 128 << 10;
    format!(
        "select 1 from pg_catalog.pg_class c join pg_catalog.pg_attribute a on a.attrelid = c.oid
         where c.oid = {} and a.attname = {}
           and (c.relkind = 'p' or pg_catalog.pg_relation_size(c.oid) > {SMALL_BYTES})
           and not exists (select from pg_catalog.pg_index
                           where indrelid = c.oid and indkey[0] = a.attnum and indpred is null and indisvalid)",
        oid(table),
        Postgres.text(column)
    )
}

/// `RESTRICT` is never deferred, but it waits for the end of the statement.
fn delete_together(deletes: &[String]) -> String {
    let parts: Vec<String> = deletes.iter().enumerate().map(|(at, delete)| format!("d{at} AS ({delete})")).collect();
    let block =
        format!("DECLARE driftline_done int; BEGIN WITH {} SELECT 1 INTO driftline_done; END", parts.join(", "));
    // The ODBC driver would take the bare statement for a query, and put it in a cursor.
    format!("DO {}", Postgres.text(&block))
}
