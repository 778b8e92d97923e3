//! The statements with which Hive and Spark read a folder.

use driftline_core::names::normalize;
use driftline_core::{Column, Result, Type};
use driftline_ddl::Dialect::Hive;
use driftline_ddl::{Definition, Rules, Table, TableName};
use driftline_store::Location;

use super::FolderTarget;
use super::layout::{Encoding, Layout};
use super::text::{HIVE_DELIMITER, TextFormat, UNUSED_ESCAPE};

/// Ends the name of a table that reads every column as text, under a view that has the types.
const TEXT_SUFFIX: &str = "_text";

impl Layout {
    pub(super) fn statements(&self, target: &FolderTarget) -> Result<Vec<String>> {
        let mut columns = self.stored.clone();
        for &position in &self.partitions {
            // Hive does not read every spelling of a timestamp in a folder's name.
            if matches!(columns[position].ty, Type::Timestamp | Type::TimestampTz) {
                columns[position].ty = Type::TEXT;
            }
        }
        let typed = Table::design(TableName::new(Hive, None, &normalize(&target.table)), &columns, Rules::default())?;
        let mut external = typed.clone();
        let mut view = None;
        if let Encoding::Text(TextFormat::Csv { header, .. }) = target.encoding {
            external.name = typed.name.with_suffix(TEXT_SUFFIX);
            self.kept().into_iter().for_each(|position| external.columns[position].sql_type = "STRING".into());
            view = Some(self.view(&typed, &external.name, header));
        }
        let list = |positions: &[usize]| {
            let spelled: Vec<_> =
                positions.iter().map(|position| external.spell(&external.columns[*position])).collect();
            format!("(\n  {}\n)", spelled.join(",\n  "))
        };
        let is_partitioned = !self.partitions.is_empty();
        let skips_header = matches!(target.encoding, Encoding::Text(TextFormat::Csv { header: true, .. }));
        let clauses = [
            Some(format!("CREATE EXTERNAL TABLE {} {}", external.name, list(&self.kept()))),
            is_partitioned.then(|| format!("PARTITIONED BY {}", list(&self.partitions))),
            Some(storage(target.encoding)),
            Some(format!("LOCATION {}", Hive.text(&hadoop_path(&target.folder)))),
            skips_header.then(|| "TBLPROPERTIES ('skip.header.line.count' = '1')".into()),
        ];
        let create = clauses.into_iter().flatten().collect::<Vec<_>>().join("\n");
        let repair = is_partitioned.then(|| format!("MSCK REPAIR TABLE {}", external.name));
        Ok([create].into_iter().chain(repair).chain(view).collect())
    }

    /// Gives the text its types and nulls, and leaves out the headers, which Spark does not skip.
    fn view(&self, typed: &Table, text: &TableName, has_header: bool) -> String {
        let quoted = |position: usize| Hive.quote(&typed.columns[position].name);
        let header = |position: usize| Hive.text(&self.incoming[position].name);
        let is_distinct = |position: &usize| has_header && is_never_its_name(&self.incoming[*position]);
        let item = |(position, column): (usize, &Definition)| {
            let name = quoted(position);
            // A query's own filter may be run on a header too, where a cast must not fail.
            let is_null = if is_distinct(&position) { format!("IN ('', {})", header(position)) } else { "= ''".into() };
            let value = format!("IF({name} {is_null}, NULL, {name})");
            match column.holds {
                _ if self.partitions.contains(&position) => name,
                Type::String(_) | Type::Json => format!("{value} AS {name}"),
                Type::Boolean => format!("({value} = 'true') AS {name}"),
                Type::Binary => format!("unbase64({value}) AS {name}"),
                Type::TimestampTz => format!("CAST(regexp_replace({value}, '[+].*', '') AS TIMESTAMP) AS {name}"),
                _ => format!("CAST({value} AS {}) AS {name}", column.sql_type),
            }
        };
        let items: Vec<String> = typed.columns.iter().enumerate().map(item).collect();
        let mut view = format!("CREATE VIEW {} AS SELECT\n  {}\nFROM {text}", typed.name, items.join(",\n  "));
        if has_header {
            let positions =
                self.kept().into_iter().find(is_distinct).map_or_else(|| self.kept(), |position| vec![position]);
            let differs: Vec<_> = positions.into_iter().map(|it| format!("{} <> {}", quoted(it), header(it))).collect();
            view += &format!("\nWHERE {}", differs.join(" OR "));
        }
        view
    }
}

/// Whether no value of the column is spelled as its header is.
fn is_never_its_name(column: &Column) -> bool {
    (column.ty.is_number() || column.ty.has_date() || column.ty == Type::Boolean)
        && column.name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !["true", "false", "NaN", "Infinity"].contains(&column.name.as_str())
}

fn storage(encoding: Encoding) -> String {
    let (serde, properties) = match encoding {
        Encoding::Parquet => return "STORED AS PARQUET".into(),
        Encoding::Text(TextFormat::Csv { delimiter, .. }) => (
            "OpenCSVSerde",
            [("separatorChar", delimiter.into()), ("quoteChar", "\"".into()), ("escapeChar", UNUSED_ESCAPE.into())],
        ),
        Encoding::Text(TextFormat::Hive) => (
            "lazy.LazySimpleSerDe",
            [
                ("field.delim", HIVE_DELIMITER.into()),
                ("escape.delim", "\\".into()),
                ("serialization.escape.crlf", "true".into()),
            ],
        ),
    };
    let properties = properties.map(|(key, value): (_, String)| format!("'{key}' = {}", Hive.text(&value))).join(", ");
    format!(
        "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.{serde}'\nWITH SERDEPROPERTIES ({properties})\nSTORED AS TEXTFILE"
    )
}

/// Hadoop takes a path as it stands, with no percent escapes.
fn hadoop_path(folder: &Location) -> String {
    let whole = folder.canonical();
    match whole.strip_prefix("s3://") {
        Some(rest) => format!("s3a://{rest}"),
        None if folder.is_local() => format!("file:///{}", folder.path),
        None => whole,
    }
}
